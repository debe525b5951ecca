//! Checks a guide by running short Hamiltonian chains from its own draws (after Wang, Kasprzak and
//! Huggins 2023). If the guide is the posterior, nothing moves on average. Unlike importance
//! weights, this stays informative in hundreds of dimensions.

use super::approximation::Approximation;
use crate::density::{Density, Evaluation};
use crate::random::{Rng, noise};
use crate::stats::{mean, median, sd};
use crate::{Options, Result, Stage};
use rand::RngExt;
use rvfl_linalg::{Matrix, add_scaled, dot};
use std::f64::consts::FRAC_PI_2;

/// Errors beyond these, plus two standard errors of the check itself, are reported.
const TOLERATED_SHIFT: f64 = 0.55;
/// Among the many entries of a vector, the worst is largely the luck of the chains.
const TOLERATED_ENTRY_SHIFT: f64 = 0.8;
const TOLERATED_RATIO: f64 = 1.45;
const FEW_ENTRIES: usize = 20;
const FIRST_STEPS: usize = 3;
const LEAST_ACCEPTANCE: f64 = 0.45;
const COMPARED_ROWS: usize = 200;

/// Draws that are closer to the posterior than the guide's.
pub(super) struct Reference {
    pub points: Matrix,
    /// The same, as the guide's noise.
    pub noise: Matrix,
    /// How many independent draws they are worth, at most.
    pub worth: f64,
    /// Whether the chains got anywhere.
    pub has_mixed: bool,
}

/// log p − log q, and its gradient by the guide's noise.
fn residual(density: &Density, approximation: &Approximation, noise: &Matrix) -> Evaluation {
    let guide = &approximation.guide;
    let groups = density.map_draws(noise, &|noise| {
        let (draws, mut evaluation) = approximation.evaluate(density, noise);
        let mut unused = vec![0.0; guide.parameters.len()];
        for (index, draw) in draws.iter().enumerate() {
            let gradient = evaluation.gradients.col_mut(index);
            guide.subtract_score(draw, gradient);
            gradient.copy_from_slice(&guide.pull_back(draw, gradient, &mut unused));
        }
        evaluation
    });
    groups.into_iter().reduce(Evaluation::followed_by).expect("there are chains")
}

/// Chains in the guide's noise, where the target is a standard normal times exp(residual). The
/// normal part is integrated exactly, as a rotation (Shahbaba et al. 2014), so a good guide needs
/// very few steps.
pub(super) struct Chains<'a> {
    density: &'a Density<'a>,
    approximation: &'a Approximation,
    positions: Matrix,
    current: Evaluation,
    steps: usize,
    is_cheap: bool,
}

impl<'a> Chains<'a> {
    pub fn new(density: &'a Density, approximation: &'a Approximation, rng: &mut Rng) -> Self {
        let size = density.layout.len();
        let is_cheap = density.table.len().max(50) * (size + 100) < 200_000;
        let positions = noise(size, if is_cheap { 64 } else { 16 }, rng);
        Self {
            density,
            approximation,
            current: residual(density, approximation, &positions),
            positions,
            steps: FIRST_STEPS,
            is_cheap,
        }
    }

    /// Moves the chains on, and returns where they went after the first `discarded` transitions.
    pub fn run(
        &mut self,
        [discarded, used]: [usize; 2],
        options: &Options,
        rng: &mut Rng,
    ) -> Result<Reference> {
        let (transitions, most_steps) =
            if self.is_cheap { (discarded + used.max(12), 32) } else { (discarded + used, 16) };
        let (mut acceptances, mut kept) = (Vec::new(), Matrix::zeros(self.positions.rows(), 0));
        while acceptances.len() < transitions {
            options.report(Stage::Check, acceptances.len(), transitions)?;
            let acceptance = self.transition(rng);
            if acceptance < LEAST_ACCEPTANCE && self.steps < most_steps {
                self.steps = most_steps.min(self.steps * 3 / 2 + 1);
                continue;
            }
            acceptances.push(acceptance);
            if acceptances.len() > discarded {
                kept.append(self.positions.values());
            }
        }
        let acceptance = mean(&acceptances);
        let worth = (kept.cols() as f64 * acceptance / (2.0 - acceptance))
            .max(self.positions.cols() as f64);
        Ok(Reference {
            points: self.approximation.points(&kept),
            noise: kept,
            worth,
            has_mixed: acceptance > 0.5 * LEAST_ACCEPTANCE,
        })
    }

    /// Whether the posterior was far enough from the guide to need shorter steps.
    pub fn have_struggled(&self) -> bool {
        self.steps > FIRST_STEPS
    }

    /// A quarter turn or so for every chain; returns the share that was accepted.
    fn transition(&mut self, rng: &mut Rng) -> f64 {
        let count = self.positions.cols();
        let angles: Vec<f64> = (0..count)
            .map(|_| FRAC_PI_2 / self.steps as f64 * rng.random_range(0.6..1.3))
            .collect();
        let (mut proposals, mut momenta) =
            (self.positions.clone(), noise(self.positions.rows(), count, rng));
        let energy = |positions: &Matrix, momenta: &Matrix, at: &Evaluation, chain: usize| {
            0.5 * (dot(positions.col(chain), positions.col(chain))
                + dot(momenta.col(chain), momenta.col(chain)))
                - at.values[chain]
        };
        let before: Vec<f64> =
            (0..count).map(|chain| energy(&proposals, &momenta, &self.current, chain)).collect();
        let kick = |momenta: &mut Matrix, at: &Evaluation| {
            momenta.change_columns(&|chain, momentum| {
                add_scaled(momentum, 0.5 * angles[chain], at.gradients.col(chain))
            })
        };
        let mut proposed = self.current.clone();
        for _ in 0..self.steps {
            kick(&mut momenta, &proposed);
            for (chain, (sin, cos)) in angles.iter().map(|angle| angle.sin_cos()).enumerate() {
                proposals
                    .col_mut(chain)
                    .iter_mut()
                    .zip(momenta.col_mut(chain))
                    .for_each(|(x, p)| (*x, *p) = (cos * *x + sin * *p, cos * *p - sin * *x));
            }
            proposed = residual(self.density, self.approximation, &proposals);
            kick(&mut momenta, &proposed);
        }
        let mut accepted = 0;
        for (chain, before) in before.into_iter().enumerate() {
            let after = energy(&proposals, &momenta, &proposed, chain);
            if proposed.is_finite(chain)
                && (before.is_nan() || rng.random::<f64>().ln() < before - after)
            {
                self.positions.col_mut(chain).copy_from_slice(proposals.col(chain));
                self.current
                    .gradients
                    .col_mut(chain)
                    .copy_from_slice(proposed.gradients.col(chain));
                self.current.values[chain] = proposed.values[chain];
                accepted += 1;
            }
        }
        f64::from(accepted) / count as f64
    }
}

/// A shift and a stretch of the noise behind each global scale.
///
/// Where the weights are not quite Gaussian, the ELBO's best scales are biased: a Student-t's scale
/// comes out too large, for one. The chains show by how much, and the scales are few enough to
/// correct from them. The weights follow through the transport.
#[derive(Default)]
pub(super) struct Correction(Vec<[f64; 2]>);

impl Correction {
    /// Whether it is larger than the noise in the draws that it came from.
    pub fn is_clear(&self, reference: &Reference) -> bool {
        let is_off = |[shift, stretch]: &[f64; 2]| {
            shift.abs().max(stretch.ln().abs() * 2.0_f64.sqrt()) > 2.5 / reference.worth.sqrt()
        };
        self.0.iter().any(is_off)
    }

    /// Whether the chains came so far that they were probably still on their way.
    pub fn is_large(&self) -> bool {
        self.0.iter().any(|[shift, _]| shift.abs() > TOLERATED_SHIFT)
    }

    pub fn from_noise(noise: &Matrix, scales: usize) -> Self {
        Self(
            (0..scales)
                .map(|scale| noise.row(scale))
                .map(|values| [mean(&values), sd(&values)])
                .collect(),
        )
    }

    pub fn apply(&self, noise: &Matrix) -> Matrix {
        let mut corrected = noise.clone();
        corrected.change_columns(&|_, draw| {
            draw.iter_mut()
                .zip(&self.0)
                .for_each(|(value, [shift, stretch])| *value = shift + stretch * *value)
        });
        corrected
    }
}

/// What is most wrong with the guide's `points`, in words, if anything is beyond tolerance.
pub(super) fn worst_error(
    density: &Density,
    points: &Matrix,
    reference: &Reference,
) -> Option<String> {
    let allowance = 2.0 / reference.worth.sqrt();
    let most_log_ratio = TOLERATED_RATIO.ln() + allowance / 2.0_f64.sqrt();
    let most_shift = |coordinate: Option<usize>| {
        let is_entry = coordinate
            .is_some_and(|i| density.layout.range(density.layout.owner(i)).len() > FEW_ENTRIES);
        allowance + if is_entry { TOLERATED_ENTRY_SHIFT } else { TOLERATED_SHIFT }
    };
    let errors = |ours: &[f64], theirs: &[f64]| {
        [(mean(ours) - mean(theirs)).abs() / sd(theirs), (sd(ours) / sd(theirs)).ln()]
    };
    let mut findings: Vec<(Option<usize>, [f64; 2])> = (0..points.rows())
        .map(|i| (Some(i), errors(&points.row(i), &reference.points.row(i))))
        .collect();
    if density.block_count() > 0 {
        let rows = density
            .table
            .take((0..density.table.len()).step_by(density.table.len().div_ceil(COMPARED_ROWS)));
        let block = density.on(rows, 1.0).ok()?.block(0).into_owned();
        let terms: Vec<_> = density
            .program
            .row_terms()
            .into_iter()
            .filter(|&node| density.program.nodes[node].is_random)
            .collect();
        let [ours, theirs] = [points, &reference.points].map(|points| {
            density.evaluator(&block.frame, &density.layout.split(points)).values(&terms)
        });
        for (ours, theirs) in ours.iter().zip(&theirs).filter(|(ours, _)| ours.dims[0] > 1) {
            let draws = |values: &crate::eval::Array, row| {
                (0..values.dims[2]).map(|draw| values.at(row, 0, draw)).collect::<Vec<_>>()
            };
            let by_row: Vec<[f64; 2]> = (0..ours.dims[0])
                .map(|row| errors(&draws(ours, row), &draws(theirs, row)))
                .filter(|[shift, _]| !shift.is_nan())
                .collect();
            findings.extend((!by_row.is_empty()).then(|| {
                (
                    None,
                    [0, 1].map(|kind| median(by_row.iter().map(|errors| errors[kind]).collect())),
                )
            }));
        }
    }
    let excess = |&(coordinate, [shift, log_ratio]): &(Option<usize>, [f64; 2])| {
        (shift / most_shift(coordinate)).max(log_ratio.abs() / most_log_ratio)
    };
    let (coordinate, [shift, log_ratio]) = findings
        .into_iter()
        .filter(|finding| excess(finding) > 1.0)
        .max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
    let subject = coordinate.map_or("the fitted function".into(), |coordinate| {
        format!("`{}`", density.schema.coordinate_name(density.program, coordinate))
    });
    Some(match log_ratio.exp() {
        _ if shift / most_shift(coordinate) > log_ratio.abs() / most_log_ratio => {
            format!("the mean of {subject} is off by about {shift:.1} sd")
        }
        ratio if ratio < 1.0 => {
            format!("the sd of {subject} is about {:.1} times too small", 1.0 / ratio)
        }
        ratio => format!("the sd of {subject} is about {ratio:.1} times too large"),
    })
}
