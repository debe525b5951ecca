//! Priors that regress one vector of weights on others, with coefficients that the scales set. A
//! `MultiNormal` is a chain of these. No exponent describes them as a correlation nears ±1.
//!
//! The prior's standardised residual is Σ gₐ(scales) · wₐ, where w₀ is the constant 1. Its precision
//! and its pull are then fixed matrices times the products of two gains.

use super::Basis;
use super::coupled::Source;
use rvfl_lang::{Axis, Family, Law, NodeId, Program};
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Evaluator, Frame, Layout, Space};
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::{Plan, Predictor, Site, Term, degree};
use std::sync::Arc;

pub(super) struct CorrelatedPrior {
    pub site: Site,
    program: Arc<Program>,
    layout: Layout,
    frame: Frame,
    predictor: Predictor,
    sd: NodeId,
    /// The parameters behind w₁, w₂ and so on.
    weights: Vec<usize>,
    entries: usize,
}

impl CorrelatedPrior {
    /// `None` unless the term is of this kind, with the same gains for all its entries.
    pub fn recognize(plan: &Plan, term: &Term) -> Option<Self> {
        let program = &plan.program;
        let (Site::Prior(own), &[predictor]) = (term.site, &term.predictors[..]) else {
            return None;
        };
        let Law::Family(Family::Normal, arguments) = &program.parameters[own].prior else {
            return None;
        };
        let (location, sd) = (predictor.location?, arguments[1]);
        let (weights, scales): (Vec<usize>, Vec<usize>) =
            term.parameters.iter().partition(|read| plan.weights.contains(read));
        let is_plain = |&read: &usize| {
            let parameter = &program.parameters[read];
            [Axis::Scalar, term.axis].contains(&parameter.shape.axis)
                && parameter.log_jacobian.is_none()
                && plan.layout.sizes[read][1] == 1
        };
        let is_scalar = |&read: &usize| plan.layout.range(read).len() == 1;
        let reads = |node: NodeId, among: &[usize]| degree(program, node, among) > 0;
        let is_correlated = reads(location, &scales)
            && degree(program, location, &weights) == 1
            && !reads(sd, &weights)
            && weights.iter().all(is_plain)
            && scales.iter().all(is_scalar)
            && [location, sd].iter().all(|&node| program.columns_in(node).is_empty())
            && program.nodes[location].shape.axis == term.axis
            && program
                .ancestors(&[location], |_| false)
                .into_iter()
                .all(|node| program.inner_levels(node).is_none());
        is_correlated.then(|| Self {
            site: term.site,
            program: program.clone(),
            layout: plan.layout.clone(),
            frame: plan.frames.of(term.axis).clone(),
            entries: plan.layout.range(own).len(),
            predictor,
            sd,
            weights,
        })
    }

    /// Each a ≤ b.
    fn pairs(&self) -> impl Iterator<Item = [usize; 2]> {
        (1..=self.weights.len()).flat_map(|b| (0..=b).map(move |a| [a, b]))
    }

    /// gₐ · g_b for each pair, at these unconstrained points. Their weights are not read.
    pub fn strengths<T: Tensor>(&self, points: &T) -> Vec<T> {
        let mut parameters = self.layout.split(points);
        let mut residual = |raised: Option<usize>| {
            for &weight in &self.weights {
                let level = Array::from(f64::from(Some(weight) == raised));
                parameters[weight] = level.expanded([self.layout.range(weight).len(), 1, 1]).into();
            }
            let mut evaluator =
                Evaluator::new(&self.program, &self.frame, &parameters, Space::Unconstrained);
            self.predictor.residual(&mut evaluator).entries(0..1) / evaluator.value(self.sd)
        };
        let constant = residual(None);
        let mut gains = vec![constant.clone()];
        gains.extend(self.weights.iter().map(|&own| residual(Some(own)) - constant.clone()));
        self.pairs().map(|[a, b]| gains[a].clone() * gains[b].clone()).collect()
    }

    /// What each of [`Self::strengths`] multiplies.
    pub fn sources(&self, basis: &Basis, centre: &[f64], size: usize) -> Vec<Source> {
        let identity = Array::from(Matrix::diagonal(&vec![1.0; size]));
        let vectors = basis.displace(&vec![0.0; centre.len()], identity).into_matrix();
        // Each wₐ as its values at the centre, and its slopes along the basis.
        let mut affine = vec![(vec![1.0; self.entries], Matrix::zeros(self.entries, size))];
        affine.extend(self.weights.iter().map(|&weight| {
            let coordinates: Vec<usize> =
                self.layout.range(weight).cycle().take(self.entries).collect();
            (coordinates.iter().map(|&i| centre[i]).collect(), vectors.pick_rows(&coordinates))
        }));
        let source = |[a, b]: [usize; 2]| {
            let mut source = Source::none(size);
            for [(_, slopes), (values, other_slopes)] in
                [[&affine[a], &affine[b]], [&affine[b], &affine[a]]]
            {
                let share = if a == b { 0.5 } else { 1.0 };
                source.add(
                    share,
                    &Source {
                        precision: slopes.t().times(other_slopes.view()),
                        pull: slopes.t().apply(values).iter().map(|own| -own).collect(),
                    },
                );
            }
            source
        };
        self.pairs().map(source).collect()
    }
}
