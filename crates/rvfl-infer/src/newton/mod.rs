//! Natural-gradient (Newton) steps on the ELBO, which give every engine its start and coordinates.
//!
//! Each round sets the weights' precision to the expected curvature, moves their mean to its best,
//! and then moves the scales with the weights following. The scales so climb their marginal, not
//! the joint density, whose mode has every hierarchical weight at zero.

mod coreset;

mod expand;
mod initial;
mod merged;
mod modes;

mod quantile;
mod scales;
mod search;
mod streaming;

pub use coreset::{Coreset, Sampling, Ticket};
pub use initial::bulk;
pub use modes::Modes;
pub use streaming::{held_rows, on_all_rows, start, start_exactly};

use crate::conditional::Basis;
use crate::conditional::curvature::{Neighbourhood, information};
use crate::conditional::precision::{Accuracy, Conditional};
use crate::density::{Density, differentiate};
use crate::transport::{ScaleSpread, Start, Transport};
use rvfl_core::optimize::{Search, maximize};
use rvfl_core::random::{Rng, matched_noise, noise};
use rvfl_core::stats::mean;
use rvfl_core::{Context, Result, Stage, fail};
use rvfl_data::Table;
use rvfl_linalg::{Matrix, Precision, dot};
use rvfl_model::number::{Array, Taped, Tensor};
use rvfl_model::plan::Plan;

/// Their covariance takes 3 GB, and a round holds several such matrices.
const MAX_JOINT_WEIGHTS: usize = 20_000;
const MAX_ROUNDS: usize = 40;
/// A sample's linear correction holds only nearby. Followed further where the likelihood is flat, as for a class
/// that is absent from a region, it would carry the weights and their scale off without end.
const CORRECTED_ROUNDS: usize = 3;
/// A search stops when it could gain less than this for each weight, which leaves them 0.045 sd from their best.
const LEAST_GAIN: f64 = 1e-3;
/// A correction cost a pass over all rows, so it is followed to within 0.0045 sd.
const CORRECTED_GAIN: f64 = 1e-5;
/// Rows that the Gram matrix samples for each determined weight, while the scales are still moving
/// and at the end. A predictor's variance is then off by about one over these.
const ROUGH: f64 = 4.0;
const FINE: f64 = 40.0;
/// Rows enough to tell how the curvature changes with a scale.
const PROBED_ROWS: usize = 512;

/// A density, and what every round on it shares.
pub struct Newton<'a> {
    pub density: Density<'a>,
    thinned: Density<'a>,
    /// The rows and their weights, if the density has merged identical ones.
    unmerged: Option<(Table, Vec<f64>)>,
    /// Fixed draws for the weights, so that each search sees a smooth objective.
    noise: Matrix,
    gram_precision: Precision,
}

impl<'a> Newton<'a> {
    /// `weights` replace the table's own. `precision` is the least that the engine allows.
    pub fn on(
        plan: &'a Plan,
        table: Table,
        weights: Option<Vec<f64>>,
        precision: Precision,
        rng: &mut Rng,
    ) -> Result<Self> {
        let entries: usize =
            plan.blocks.iter().map(|block| block.columns.partition.dense.pow(2)).sum();
        if entries > MAX_JOINT_WEIGHTS.pow(2) {
            fail!(
                Model,
                "the covariance of this model's weights is as large as that of {} in one predictor, and the limit is {MAX_JOINT_WEIGHTS}; use fewer nodes",
                entries.isqrt()
            );
        }
        let precision = Precision::for_product(
            table.len() * plan.schema.width(),
            precision == Precision::Single,
        );
        let density = Density::new(plan, table, weights, precision)?;
        let weights = density.plan.size() - density.plan.scale_coordinates().len();
        // The predictors' variances come from these, and set the curvature of rows that saturate.
        let draws = if weights == 0 {
            1
        } else {
            density.draws_for(8_000_000, 4..=(4 * weights).clamp(32, 128))
        };
        Ok(Self {
            thinned: density.thinned(PROBED_ROWS)?,
            noise: matched_noise(weights, draws, rng),
            gram_precision: precision,
            unmerged: None,
            density,
        })
    }

    /// Climbs from typical values of the priors.
    pub fn climb(&mut self, context: &Context, rng: &mut Rng) -> Result<Transport> {
        let centre =
            initial::near_the_target(&self.thinned, initial::typical(&self.density, rng)?)?;
        // A nudge breaks the symmetry of mixtures and of products of weights.
        let nudge =
            noise(self.noise.rows(), 1, rng).values().iter().map(|value| 0.1 * value).collect();
        self.climb_from(centre, Some(nudge), context)
    }

    fn climb_from(
        &mut self,
        mut centre: Vec<f64>,
        mut nudge: Option<Vec<f64>>,
        context: &Context,
    ) -> Result<Transport> {
        let plan = self.density.plan;
        let row_terms = || plan.terms.iter().filter(|term| term.is_by_row());
        // Steps without noise come first, until the curvature stops changing by large factors.
        for round in 1.. {
            let before = Neighbourhood { centre, draws: None };
            let conditional = self.factor(&before, ROUGH)?;
            let basis = self.basis(&conditional);
            centre = self
                .move_mean(
                    &basis,
                    &before.centre,
                    &Matrix::zeros(self.noise.rows(), 1),
                    nudge.take(),
                )?
                .0;
            let after = Neighbourhood { centre: centre.clone(), draws: None };
            let [old, new] =
                [&before, &after].map(|around| information(&self.thinned, row_terms(), around));
            let is_outdated =
                (new / old).ln().abs() > 1.0 || conditional.undetermined().is_some() && round < 3;
            if !is_outdated || round == MAX_ROUNDS / 2 {
                context.report(Stage::Search, 0, MAX_ROUNDS)?;
                let noise = self.tolerable_noise(&basis, &centre);
                let start = Start { conditional, basis, centre, noise: &noise };
                let mut transport = Transport::new(
                    [&self.density, &self.thinned],
                    start,
                    ScaleSpread::first(plan),
                    false,
                );
                scales::fit(&self.density, &mut transport, &noise);
                return self.refine(transport, noise, context);
            }
        }
        unreachable!("the last round returns")
    }

    /// Rounds from `transport`, where `noise` is tolerable, until neither the weights nor the scales move.
    fn refine(
        &mut self,
        mut transport: Transport,
        mut noise: Matrix,
        context: &Context,
    ) -> Result<Transport> {
        // Under proper priors only rounding makes the curvature singular, and damping copes.
        let parameters = &self.density.plan.program.parameters;
        let may_be_improper = parameters.iter().any(|own| own.prior.is_improper());
        let mut is_close = false;
        let mut last_move = Vec::new();
        let is_corrected = self.density.tangent.is_some();
        let rounds = if is_corrected { CORRECTED_ROUNDS } else { MAX_ROUNDS - 1 };
        for round in 1..=rounds {
            context.report(Stage::Search, round, MAX_ROUNDS)?;
            let around = transport.neighbourhood(&noise);
            let conditional = self.factor(&around, if is_close { FINE } else { ROUGH })?;
            let undetermined = conditional.undetermined();
            if let Some(coordinate) = undetermined.filter(|_| round > 2 && may_be_improper) {
                let name = self.density.plan.coordinate_name(coordinate);
                fail!(
                    Numerical,
                    "nothing determines `{name}` apart from the other parameters, so the posterior is improper; give it a proper prior"
                );
            }
            let is_exact =
                is_close || !conditional.gaussians.iter().any(|gaussian| gaussian.rows.is_sampled);
            let basis = self.basis(&conditional);
            noise = self.tolerable_noise(&basis, &around.centre);
            let (centre, moved) = self.move_mean(&basis, &around.centre, &noise, None)?;
            let start = Start { conditional, basis, centre, noise: &noise };
            transport =
                Transport::new([&self.density, &self.thinned], start, transport.spread, is_exact);
            let scales_moved = scales::fit(&self.density, &mut transport, &noise);
            // In squared sds, a small share of the weights' own spread.
            let weights_moved = moved / (2.0 + 0.03 * noise.rows() as f64);
            if is_exact && weights_moved < 1.0 && scales_moved < 1.0 && undetermined.is_none() {
                if is_corrected || !scales::leave_local_mode(&self.density, &mut transport, &noise)
                {
                    break;
                }
                last_move.clear();
                continue;
            }
            is_close |= weights_moved < 10.0 && scales_moved < 6.0;
            last_move = scales::extrapolate(&mut transport.offset, &last_move);
        }
        Ok(transport)
    }

    /// Coordinates at typical values of the priors, with no step taken.
    pub fn cold(&mut self, rng: &mut Rng) -> Result<Transport> {
        let centre = initial::typical(&self.density, rng)?;
        self.whiten(Neighbourhood { centre, draws: None }, ScaleSpread::first(self.density.plan))
    }

    /// Coordinates that suit a neighbourhood, with no step taken.
    pub fn whiten(&mut self, around: Neighbourhood, spread: ScaleSpread) -> Result<Transport> {
        let conditional = self.factor(&around, FINE)?;
        let basis = self.basis(&conditional);
        let noise = self.tolerable_noise(&basis, &around.centre);
        let start = Start { conditional, basis, centre: around.centre, noise: &noise };
        Ok(Transport::new([&self.density, &self.thinned], start, spread, true))
    }

    /// Also picks the precision of the next round's products, from this one's conditioning.
    fn factor(&mut self, around: &Neighbourhood, oversampling: f64) -> Result<Conditional> {
        let accuracy = Accuracy { oversampling, precision: self.gram_precision };
        let conditional = Conditional::new(&self.density, around, accuracy)?;
        let gaussians = &conditional.gaussians;
        if self.density.precision == Precision::Double {
            return Ok(conditional);
        }
        let suits_gram = gaussians.iter().all(|gaussian| gaussian.suits_single_gram);
        self.gram_precision = if suits_gram { Precision::Single } else { Precision::Double };
        if !gaussians.iter().all(|gaussian| gaussian.suits_single_products) {
            self.density = self.density.in_double_precision()?;
            self.gram_precision = Precision::Double;
        } else if suits_gram || accuracy.precision == Precision::Double {
            return Ok(conditional);
        }
        self.factor(around, oversampling)
    }

    fn basis(&self, conditional: &Conditional) -> Basis {
        Basis::new(self.density.plan.size(), &conditional.gaussians, self.density.precision)
    }

    /// The noise, shrunk until the density falls no more than whitened draws can explain.
    fn tolerable_noise(&self, basis: &Basis, centre: &[f64]) -> Matrix {
        let mut noise = self.noise.clone();
        for _ in 0..40 {
            let mut amounts = noise.clone();
            amounts.append(&vec![0.0; noise.rows()]);
            let values =
                self.density.values(&basis.displace(centre, Array::from(amounts)).into_matrix());
            let (top, drawn) = values.split_last().expect("the centre is among them");
            if mean(drawn) > top - 10.0 - 2.0 * noise.rows() as f64 {
                break;
            }
            noise.values_mut().iter_mut().for_each(|value| *value *= 0.6);
        }
        noise
    }

    /// The centre with its weights at their best on average over the noise, and the squared length
    /// of their whitened move. L-BFGS's first step is the Newton step, and its others correct that.
    fn move_mean(
        &self,
        basis: &Basis,
        centre: &[f64],
        noise: &Matrix,
        nudge: Option<Vec<f64>>,
    ) -> Result<(Vec<f64>, f64)> {
        let mut objective = |shift: &[f64]| {
            let amounts =
                (Array::from(noise.clone()) + Array::column(shift.to_vec())).into_matrix();
            let found = differentiate(&amounts, |amounts: Taped| {
                self.density.log_density(&basis.displace(centre, amounts))
            });
            Ok((mean(&found.values), found.gradients.mean_column()))
        };
        let start = nudge
            .filter(|nudge| objective(nudge).is_ok_and(|(value, _): (f64, _)| value.is_finite()));
        let gain = if self.density.tangent.is_some() { CORRECTED_GAIN } else { LEAST_GAIN };
        let search = Search {
            evaluations: 30,
            tolerance: 2.0 * gain + gain * noise.rows() as f64,
            longest_step: f64::INFINITY,
        };
        let shift =
            maximize(&mut objective, start.unwrap_or_else(|| vec![0.0; noise.rows()]), &search)?
                .point;
        let moved = dot(&shift, &shift);
        Ok((basis.displace(centre, Array::column(shift)).array().into_values(), moved))
    }
}
