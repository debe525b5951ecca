//! Sorts parameters into scales and weights.

use super::graph::{locations, multipliers, read_through};
use crate::eval::Layout;
use rvfl_lang::{Axis, Family, Law, Op, Program, Unary};
use std::ops::Range;

/// A vector of scales that each serve many weights is searched with the global ones up to this
/// length. The search's cost is quadratic in their number.
const MOST_SHARED_SCALES: usize = 16;

/// One global scale, or a whole vector of local ones.
#[derive(Debug, Clone)]
pub struct Scale {
    pub parameter: usize,
    pub coordinates: Range<usize>,
    /// Whether it multiplies a vector of parameters, as in a non-centred model.
    pub multiplies: bool,
    /// Whether it is a positive number that shifts the mean, and so acts linearly, not by its log.
    pub is_linear: bool,
    /// Whether it is an entry of an `LKJ`.
    pub is_correlation: bool,
}

#[derive(Default)]
pub(super) struct Roles {
    pub globals: Vec<Scale>,
    pub locals: Vec<Scale>,
    pub weights: Vec<usize>,
}

/// A scale sets the spread of something else, or is a single number with a skewed posterior.
pub(super) fn roles(program: &Program, layout: &Layout) -> Roles {
    let mut sets_spread = vec![false; program.parameters.len()];
    let mut shifts = sets_spread.clone();
    let mut serves_other_axis = sets_spread.clone();
    let priors =
        program.parameters.iter().map(|parameter| (&parameter.prior, parameter.shape.axis));
    let likelihood = program.observations.iter().map(|observation| (&observation.law, Axis::Rows));
    for (law, axis) in priors.chain(likelihood) {
        let locations = locations(law);
        program.parameters_in(&locations).into_iter().for_each(|read| shifts[read] = true);
        let mut others = law.arguments();
        // What shapes the noise row by row is itself a regression, with weights.
        others.retain(|&node| {
            !locations.contains(&node)
                && (axis != Axis::Rows || program.nodes[node].shape.axis == Axis::Scalar)
        });
        for read in program.parameters_in(&others) {
            let is_aligned = [Axis::Scalar, axis].contains(&program.parameters[read].shape.axis);
            sets_spread[read] |= is_aligned;
            serves_other_axis[read] |=
                !is_aligned && program.parameters[read].log_jacobian.is_some();
        }
    }
    let multiplies = multipliers(program);
    let repeated =
        read_through(program, &program.density_terms(), |op| matches!(op, Op::Repeat(..)));
    let mut roles = Roles::default();
    for (index, parameter) in program.parameters.iter().enumerate() {
        let is_bounded = parameter.log_jacobian.is_some();
        let is_positive = matches!(program.nodes[parameter.value].op,
Op::Parameter(_, own) if matches!(program.nodes[own].op, Op::Unary(Unary::Exp, _)));
        let is_scalar = parameter.shape.axis == Axis::Scalar;
        let is_thresholds = parameter.shape.axis == Axis::Thresholds;
        let multiplies = multiplies[index] && is_bounded && !is_thresholds;
        let is_shared = serves_other_axis[index] || multiplies && repeated.contains(&index);
        let is_global =
            is_thresholds || is_shared && layout.range(index).len() <= MOST_SHARED_SCALES;
        let is_skewed = is_positive || is_bounded && !shifts[index];
        let is_linear = is_positive && shifts[index] && !multiplies && !sets_spread[index];
        let is_correlation = matches!(parameter.prior, Law::Family(Family::Correlation, _));
        let scale = |coordinates| Scale {
            parameter: index,
            coordinates,
            multiplies,
            is_linear,
            is_correlation,
        };
        match is_global || sets_spread[index] || multiplies && !is_shared || is_scalar && is_skewed
        {
            false => roles.weights.push(index),
            true if is_scalar || is_global => {
                roles.globals.extend(layout.range(index).map(|i| scale(i..i + 1)))
            }
            true => roles.locals.push(scale(layout.range(index))),
        }
    }
    roles
}
