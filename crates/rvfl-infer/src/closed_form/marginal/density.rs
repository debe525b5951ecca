//! The scales' exact marginal density, with the weights integrated out (Bates et al. 2015, section 3.4).

use crate::closed_form::Statistics;
use crate::conditional::precision::RowSums;
use crate::conditional::{Exact, Parts, Resolution, Strengths};
use crate::density::{Evaluation, differentiate, evaluate, log_prior, program_work};
use rayon::prelude::*;
use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_lang::{Axis, Law};
use rvfl_linalg::{Matrix, Operator, add_scaled, dot};
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::{LinearModel, Plan, Site, Term};
use std::sync::Arc;

/// It is a function of the scales' changes from a centre, in their unconstrained coordinates.
pub struct Marginal<'a> {
    pub plan: &'a Plan,
    model: &'a LinearModel,
    statistics: &'a Statistics,
    /// Its weights are zero.
    pub centre: Vec<f64>,
    pub scales: Vec<usize>,
    pub rows: RowSums,
    pub parts: Parts,
    pub strengths: Strengths,
    pub exact: Arc<Exact>,
    /// At the centre.
    noise_precision: f64,
}

impl<'a> Marginal<'a> {
    /// About the scales in `point`.
    pub fn new(
        plan: &'a Plan,
        model: &'a LinearModel,
        statistics: &'a Statistics,
        point: &[f64],
    ) -> Self {
        let scales = plan.scale_coordinates();
        let mut centre = vec![0.0; plan.size()];
        scales.iter().for_each(|&scale| centre[scale] = point[scale]);
        let parameters = plan.layout.arrays(&Matrix::column(centre.clone()));
        let noise_sd = model.noise.map_or(1.0, |node| {
            plan.evaluators(&parameters).on(Axis::Scalar).value(node).values()[0]
        });
        let noise_precision = noise_sd.powi(-2);

        let (response, coordinates) = (statistics.response(), &model.columns.coordinates);
        let mut gram = statistics.gram.pick(&(0..response).collect::<Vec<_>>());
        gram.scale(noise_precision);
        let rows = RowSums::of(&model.columns, vec![gram]);
        let on_response = Matrix::from_fn(coordinates.len() + 1, 1, |column, _| {
            noise_precision * f64::from(column == response)
        });
        let mut products = statistics.gram.operator().apply(on_response.view()).into_values();
        products.remove(response);
        let mut pull = vec![0.0; plan.size()];
        coordinates
            .iter()
            .zip(products)
            .for_each(|(&coordinate, product)| pull[coordinate] = product);

        // Every prior on a weight is Normal or flat, and any noise is declared, so nothing is measured.
        let parts = Parts::new(plan, &centre, &|_| Vec::new());
        let strengths = Strengths::new(plan, &centre, &parts, 1.0, &|_| Vec::new());
        let exact = Exact::new(plan, &[&rows], Some(pull), &parts).into();
        Self {
            plan,
            model,
            statistics,
            centre,
            scales,
            rows,
            parts,
            strengths,
            exact,
            noise_precision,
        }
    }

    pub fn moved(self, changes: &[f64]) -> Self {
        let Self { plan, model, statistics, mut centre, scales, .. } = self;
        scales.iter().zip(changes).for_each(|(&scale, change)| centre[scale] += change);
        Self::new(plan, model, statistics, &centre)
    }

    /// That of a value, as [`crate::density::Density::work`].
    pub fn work(&self) -> usize {
        self.exact.work() + program_work(self.plan)
    }

    pub fn log_density<T: Tensor>(&self, changes: T) -> T {
        let Plan { program, priors, layout, weights, .. } = self.plan;
        let parameters = self.strengths.parameters(&changes);
        let evaluators = &mut self.plan.evaluators(&parameters);
        let flat = weights.iter().filter(|&&weight| priors.scaled[weight].is_none());
        let flat_count: usize = flat.map(|&weight| layout.range(weight).len()).sum();
        let Statistics { count, log_constant, .. } = *self.statistics;
        let mut total = self
            .integral(self.strengths.by(evaluators, &changes, Resolution::Entries).strengths)
            + (log_constant + (flat_count as f64 - count) * LN_SQRT_TAU);
        if let Some(noise) = self.model.noise {
            total = total - evaluators.on(Axis::Scalar).value(noise).ln() * count;
        }
        for (index, parameter) in program.parameters.iter().enumerate() {
            let evaluator = evaluators.on(parameter.shape.axis);
            if let Law::Process { index: process, arguments, .. } = &parameter.prior {
                total = total
                    + self.plan.schema.fields[*process]
                        .log_normalizer(&evaluator.values(arguments));
            } else if let Some(prior) = &priors.scaled[index] {
                let sds = evaluator.value(prior.sd);
                let repeats = layout.range(index).len() / (sds.dims()[0] * sds.dims()[1]);
                total = total - sds.ln().totals() * repeats as f64;
            } else if !weights.contains(&index) {
                total = total + log_prior(parameter, evaluator, true).totals();
            }
        }
        total
    }

    /// The log of ∫ exp(−½ Σ strength · squares(w)) dw, less log √2π for each weight. At the weights' mean the squares
    /// are stationary, so their gradient by the strengths needs no other term.
    fn integral<T: Tensor>(&self, strengths: T) -> T {
        let given = strengths.array();
        let solve = |draw: usize| {
            let factored = self.exact.factor(given.lane(0, draw))?;
            let mean = self.exact.mean(&factored);
            let weights = mean.pick_rows(&self.model.columns.coordinates);
            let mut squares =
                vec![self.noise_precision * self.statistics.squared_residuals(weights.values())];
            squares.extend(self.parts.squares(&mean));
            let value =
                self.exact.log_determinant(&factored) - 0.5 * dot(given.lane(0, draw), &squares);
            Some((value, factored, squares))
        };
        let all: Vec<_> = (0..given.dims[2]).map(solve).collect();
        let values =
            all.iter().map(|found| found.as_ref().map_or(f64::NAN, |(value, ..)| *value)).collect();
        let exact = self.exact.clone();
        T::custom(&[strengths], Array::new([1, 1, all.len()], values), move |_, gradient| {
            let slopes = all.iter().flat_map(|found| {
                let Some((_, factored, squares)) = found else {
                    return vec![f64::NAN; given.dims[0]];
                };
                let mut slopes = exact.log_determinant_gradient(factored);
                add_scaled(&mut slopes, -0.5, squares);
                slopes
            });
            Array::new(given.dims, slopes.collect()) * gradient.clone()
        })
    }

    /// At each column.
    pub fn values(&self, changes: &Matrix) -> Vec<f64> {
        evaluate(changes, |changes| self.log_density(changes))
    }

    pub fn value(&self, changes: &[f64]) -> f64 {
        self.log_density(Array::column(changes.to_vec())).values()[0]
    }

    pub fn gradients(&self, changes: &Matrix) -> Evaluation {
        differentiate(changes, |changes| self.log_density(changes))
    }

    /// Unconstrained points, from the weights' white `noise`. Each column of the changes serves an equal run of that.
    pub fn points(&self, changes: &Matrix, noise: &Matrix) -> Matrix {
        /// Few enough for their factors to stay in the cache.
        const GROUP: usize = 16;
        let run = noise.cols() / changes.cols();
        let of_group = |(changes, noise): (Matrix, Matrix)| {
            let strengths =
                self.strengths.at(&Array::from(changes.clone()), Resolution::Entries).strengths;
            let mut points = self.exact.displace(strengths, noise.into()).values.into_matrix();
            points.change_columns(&|draw, point| {
                self.scales
                    .iter()
                    .zip(changes.col(draw / run))
                    .for_each(|(&scale, change)| point[scale] = self.centre[scale] + change);
            });
            points.into_values()
        };
        let groups =
            changes.column_groups(GROUP).into_par_iter().zip(noise.column_groups(GROUP * run));
        Matrix::new(
            self.plan.size(),
            noise.cols(),
            groups.map(of_group).collect::<Vec<_>>().concat(),
        )
    }

    pub fn weight_count(&self) -> usize {
        self.plan.size() - self.scales.len()
    }

    /// Roughly each scale's sd if the weights were known: that of a log sd from as many values as it spreads.
    pub fn least_sds(&self) -> Vec<f64> {
        let Plan { terms, layout, .. } = self.plan;
        let count = |term: &Term| match term.site {
            Site::Prior(parameter) => layout.range(parameter).len() as f64,
            _ => self.statistics.count,
        };
        let sd = |&scale: &usize| {
            let owner = layout.owner(scale);
            let most = terms
                .iter()
                .filter(|term| term.parameters.contains(&owner))
                .map(count)
                .fold(0.0, f64::max);
            (1.0 + 2.0 * most / layout.range(owner).len() as f64).sqrt().recip()
        };
        self.scales.iter().map(sd).collect()
    }

    /// As [`Strengths::exponents`].
    pub fn exponents(&self) -> Matrix {
        self.strengths.exponents(&self.parts, self.scales.len(), self.scales.len())
    }
}
