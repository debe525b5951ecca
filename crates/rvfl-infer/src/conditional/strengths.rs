//! The factor by which the scales multiply the rows' curvature, and each part's.

use super::part::positions;
use super::{Origin, Parts, correlated};
use rvfl_lang::{Axis, Correlated, NodeId, Program};
use rvfl_linalg::Matrix;
use rvfl_model::eval::Evaluators;
use rvfl_model::field::Field;
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::{Plan, Power, Scaled, Term};
use rvfl_model::schema::Frames;
use std::sync::Arc;

/// What has a strength of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Resolution {
    Entries,
    /// As in [pooled](Parts::pooled) parts.
    Terms,
}

pub struct Strengths {
    program: Arc<Program>,
    frames: Frames,
    /// Each parameter, and for a scale its first position among the scales.
    centre: Vec<(Array, Option<usize>)>,
    /// The rows', then each part's.
    each: Vec<Strength>,
    /// A non-centred weight is divided by its multipliers, so that the rows' curvature in it is constant.
    multipliers: Vec<(Ratio, Arc<[usize]>)>,
}

enum Strength {
    Constant,
    /// The sd's ratio to the power −2.
    Declared(Ratio, Option<Decentring>),
    Correlated(Correlated),
    /// Its field's strengths at these arguments, under any multipliers.
    Process(Arc<Field>, Vec<NodeId>, Option<Ratio>),
    /// The exponential of this row times the changes in the scales, for a law that declares no sd.
    Measured(Arc<Matrix>),
}

/// That of a product of powers to its value at the centre.
struct Ratio {
    axis: Axis,
    powers: Vec<Power>,
    log_at_centre: Array,
}

/// Where a term has one strength for many local scales, each weight follows its own scale as far as its prior bounds
/// it (Papaspiliopoulos, Roberts and Sköld 2007, section 4). Both fields have every coordinate.
struct Decentring {
    positions: Arc<[usize]>,
    shares: Array,
}

pub struct Followed<T> {
    pub strengths: T,
    /// The log of a factor on each coordinate, if there is any.
    pub log_gains: Option<T>,
}

impl Ratio {
    fn new(axis: Axis, powers: Vec<Power>, centre: &mut Evaluators<Array>) -> Self {
        let plain = Self { axis, powers, log_at_centre: 0.0.into() };
        Self { log_at_centre: plain.log(centre), ..plain }
    }

    /// With its entries and classes along one axis.
    fn log<T: Tensor>(&self, evaluators: &mut Evaluators<T>) -> T {
        let logs = self
            .powers
            .iter()
            .map(|power| evaluators.on(self.axis).value(power.base).ln() * power.exponent);
        let sum = logs.reduce(|sum, log| sum + log).expect("a ratio has a power");
        let [entries, classes, draws] = sum.dims();
        let flat = if classes == 1 { sum } else { sum.reshape([entries * classes, 1, draws]) };
        flat - T::from(self.log_at_centre.clone())
    }
}

/// For each coordinate, its position among values of this `size` for one parameter; out of range for other parameters.
fn positions_in(plan: &Plan, parameter: usize, size: [usize; 2]) -> Arc<[usize]> {
    let mut all = vec![usize::MAX; plan.size()];
    all.splice(plan.layout.range(parameter), positions(size, plan.layout.sizes[parameter]));
    all.into()
}

/// The slope of the log of some terms' curvature by each global scale.
pub type Exponents<'a> = &'a dyn Fn(&[&Term]) -> Vec<f64>;

impl Strengths {
    /// Only `share_of_rows` of the rows' curvature follows the scales.
    pub fn new(
        plan: &Plan,
        centre: &[f64],
        parts: &Parts,
        share_of_rows: f64,
        exponents: Exponents,
    ) -> Self {
        let parameters = plan.layout.arrays(&Matrix::column(centre.to_vec()));
        let at_centre = &mut plan.evaluators(&parameters);
        let scales = plan.scale_coordinates();
        let measured = |terms: &[&Term], share: f64| {
            let mut row: Vec<f64> =
                exponents(terms).iter().map(|exponent| share * exponent).collect();
            if row.iter().all(|exponent| *exponent == 0.0) {
                return Strength::Constant;
            }
            row.resize(scales.len(), 0.0);
            Strength::Measured(Matrix::new(1, scales.len(), row).into())
        };
        let mut each = vec![match plan.priors.noise {
            Some(base) => Strength::Declared(
                Ratio::new(Axis::Scalar, vec![Power { base, exponent: share_of_rows }], at_centre),
                None,
            ),
            None => measured(
                &plan.terms.iter().filter(|term| term.is_by_row()).collect::<Vec<_>>(),
                share_of_rows,
            ),
        }];
        each.extend(parts.0.iter().map(|part| {
            match part.origin {
                Origin::Correlated(index) => {
                    Strength::Correlated(plan.priors.correlated[index].clone())
                }
                Origin::Process(index) => {
                    let parameter = plan.program.processes[index].parameter;
                    let powers = plan.priors.scaled[parameter]
                        .as_ref()
                        .map(Scaled::powers)
                        .filter(|powers| !powers.is_empty());
                    let ratio = powers.map(|powers| Ratio::new(Axis::Scalar, powers, at_centre));
                    Strength::Process(
                        plan.schema.fields[index].clone(),
                        plan.program.parameters[parameter].prior.arguments(),
                        ratio,
                    )
                }
                Origin::Term(index) => match plan
                    .priors
                    .scaled
                    .get(index)
                    .and_then(Option::as_ref)
                    .map(|prior| prior.powers())
                {
                    Some(powers) if powers.is_empty() => Strength::Constant,
                    Some(powers) => Strength::Declared(
                        Ratio::new(plan.terms[index].axis, powers, at_centre),
                        None,
                    ),
                    None => measured(&[&plan.terms[index]], 1.0),
                },
            }
        }));
        let mut multipliers = Vec::new();
        for (parameter, prior) in plan.priors.scaled.iter().enumerate() {
            for &power in prior.iter().flat_map(|prior| &prior.multipliers) {
                let size = plan.schema.size(plan.program.nodes[power.base].shape);
                multipliers.push((
                    Ratio::new(plan.terms[parameter].axis, vec![power], at_centre),
                    positions_in(plan, parameter, size),
                ));
            }
        }
        let first = |parameter: usize| {
            scales.iter().position(|&scale| scale == plan.layout.range(parameter).start)
        };
        let centre = parameters.iter().cloned().zip((0..parameters.len()).map(first)).collect();
        Self {
            program: plan.program.clone(),
            frames: plan.frames.clone(),
            centre,
            each,
            multipliers,
        }
    }

    /// Lets weights follow their local scales at the [`Resolution::Terms`]. They have these `variances`, by coordinate.
    pub fn decentre(&mut self, plan: &Plan, parts: &Parts, variances: &[f64]) {
        for (index, (part, strength)) in parts.0.iter().zip(&mut self.each[1..]).enumerate() {
            let (Origin::Term(parameter), Strength::Declared(ratio, decentring)) =
                (part.origin, strength)
            else {
                continue;
            };
            let read = plan
                .program
                .parameters_in(&ratio.powers.iter().map(|power| power.base).collect::<Vec<_>>());
            let Some(prior) = &plan.priors.scaled[parameter] else { continue };
            if plan.locals.iter().any(|scale| read.contains(&scale.parameter)) {
                let range = plan.layout.range(parameter);
                let mut shares = vec![0.0; plan.size()];
                shares.splice(range.clone(), parts.leverages(index, &variances[range]));
                *decentring = Some(Decentring {
                    positions: positions_in(plan, parameter, prior.size),
                    shares: Array::column(shares),
                });
            }
        }
    }

    pub fn has_multipliers(&self) -> bool {
        !self.multipliers.is_empty()
    }

    /// The unconstrained parameters after these `changes` in the scales. The weights stay at the centre.
    pub fn parameters<T: Tensor>(&self, changes: &T) -> Vec<T> {
        let parameter = |(centre, first): &(Array, Option<usize>)| {
            let [entries, classes, _] = centre.dims;
            let Some(first) = *first else { return T::from(centre.clone()) };
            let flat = changes.entries(first..first + entries * classes);
            let change = if classes == 1 {
                flat
            } else {
                flat.reshape([entries, classes, changes.dims()[2]])
            };
            change + T::from(centre.clone())
        };
        self.centre.iter().map(parameter).collect()
    }

    pub fn at<T: Tensor>(&self, changes: &T, resolution: Resolution) -> Followed<T> {
        let parameters = self.parameters(changes);
        self.by(
            &mut Evaluators::new(&self.program, &self.frames, None, &parameters),
            changes,
            resolution,
        )
    }

    /// As [`Self::at`], by evaluators of [`Self::parameters`].
    pub fn by<T: Tensor>(
        &self,
        evaluators: &mut Evaluators<T>,
        changes: &T,
        resolution: Resolution,
    ) -> Followed<T> {
        let draws = changes.dims()[2];
        let mut log_gains: Vec<T> = self
            .multipliers
            .iter()
            .map(|(ratio, positions)| -ratio.log(evaluators).pick(positions))
            .collect();
        let value = |strength: &Strength| match strength {
            Strength::Constant => Array::from(1.0).expanded([1, 1, draws]).into(),
            Strength::Measured(exponents) => changes.mapped_by(exponents).exp(),
            Strength::Correlated(prior) => correlated::precisions(prior, evaluators, draws),
            Strength::Process(field, arguments, ratio) => {
                let strengths =
                    field.strengths(&evaluators.on(Axis::Scalar).values(arguments), draws);
                ratio.iter().fold(strengths, |strengths, ratio| {
                    strengths * (ratio.log(evaluators) * -2.0).exp()
                })
            }
            Strength::Declared(ratio, decentring) => {
                let mut logs = ratio.log(evaluators);
                if resolution == Resolution::Terms && logs.dims()[0] > 1 {
                    let mean = logs.totals() / logs.dims()[0] as f64;
                    log_gains.extend(decentring.iter().map(|Decentring { positions, shares }| {
                        (logs.clone() - mean.clone()).pick(positions) * T::from(shares.clone())
                    }));
                    logs = mean;
                }
                (logs * -2.0).exp()
            }
        };
        let strengths = T::stack(&self.each.iter().map(value).collect::<Vec<_>>());
        Followed { strengths, log_gains: log_gains.into_iter().reduce(|sum, logs| sum + logs) }
    }

    /// The slope of each log strength at the centre: a row for the rows and for each part, and a column for each of the
    /// first `count` among `scales`. A correlated prior has none.
    pub fn exponents(&self, parts: &Parts, count: usize, scales: usize) -> Matrix {
        /// Most are straight lines, for which any step is exact.
        const STEP: f64 = 0.1;
        let steps =
            Array::from_fn([scales, 1, count], |scale, _, moved| STEP * f64::from(scale == moved));
        let strengths = self.at(&steps, Resolution::Terms).strengths;
        let pooled = parts.pooled();
        let at_centre = pooled.at_centre();
        let firsts: Vec<usize> =
            std::iter::once(0).chain(pooled.numbered().map(|(first, _)| first)).collect();
        Matrix::from_fn(firsts.len(), count, |row, scale| match self.each[row] {
            Strength::Correlated(_) => 0.0,
            _ => (strengths.at(firsts[row], 0, scale) / at_centre[firsts[row]]).ln() / STEP,
        })
    }
}

/// From [`Strengths::exponents`], how fast a scale raises the log of the weights' prior sd, where it does so most.
pub fn loosening(exponents: &Matrix, scale: usize) -> f64 {
    let of_priors = exponents.col(scale)[1..].iter().map(|exponent| -0.5 * exponent);
    of_priors.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
}
