//! From the pilot to the finished map.
//!
//! The model is shown a few hundred of the pool's features. A grown node adds what the others and
//! the trees know beyond those, so a read-out costs the same however large the pool is.

use super::blocks::Blocks;
use super::growth::{Grower, Growth, LEAST_GAIN};
use super::held_out::{Scores, Simpler};
use super::metric::Learnt;
use super::pool::{self, Layout, Limits};
use super::regressions::{Regression, Regressions};
use super::sample::{Encoded, Sample};
use crate::features::{Basis, Expert, FOLDS, FittedMap, Folds, Grown, LeftOut, Remote, Request};
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_linalg::{Matrix, add_scaled};

/// In a condensed map, all outputs together have about this many weights beside the grown nodes'.
const CONDENSED_WEIGHTS: usize = 100;
/// Their features' gain. They only add doubt, and a little freedom for a custom model.
const CONDENSED_GAIN: f64 = 0.1;

pub(super) struct Assembly<'a> {
    pub request: &'a Request<'a>,
    pub layout: Layout,
    pub learnt: Learnt,
    pub sample: &'a Sample,
    pub folds: Folds,
    pub report: &'a dyn Fn() -> Result<()>,
}

pub(super) struct Finished {
    pub map: FittedMap,
    /// As [`crate::features::Fitted::condensed`].
    pub condensed: Option<FittedMap>,
    pub scores: Scores,
}

impl Assembly<'_> {
    pub fn finish(
        self,
        regressions: Regressions,
        mut rows: Encoded,
        rng: &mut Rng,
    ) -> Result<Finished> {
        let Regressions { pilot, mut shown, linear, fit_of_shown: fit, gram_of_shown, .. } =
            regressions;
        let residuals = rows.response.residuals(&pilot.predictions);
        rows.response.reweight(&LeftOut { inflations: vec![1.0; rows.len()], residuals });
        let response = &rows.response;
        let grower = Grower {
            rows: &rows,
            folds: &self.sample.folds,
            inputs: self.layout.node_inputs,
            label_columns: &self.layout.positions,
        };
        let growth = grower.grow(&pilot.predictions, rng, self.report)?;

        let calibrated =
            |own: &Regression| response.calibration(&own.predictions).apply(&own.predictions);
        let calibration = response.calibration(&shown.predictions);
        let by_shown = calibration.apply(&shown.predictions);
        let has_grown = response.score(&growth.scores) > response.score(&by_shown) + LEAST_GAIN;
        let mut scores = Scores {
            features: if has_grown { growth.scores.clone() } else { by_shown },
            linear: (linear.blocks.basis.width() > 1).then(|| calibrated(&linear)),
            constant: response.constant_scores(),
        };
        // What the model's other terms explain looks like noise here, and could hide the map's part.
        let may_simplify = self.request.is_alone;
        let unseen = self.sample.unseen_rows();
        if let Some(simpler) = may_simplify.then(|| scores.fall_back(response, &unseen)).flatten() {
            shown.blocks.penalties = linear.blocks.penalties;
            let is_silenced = |block| Blocks::is_node(block) || simpler == Simpler::Constant;
            shown.blocks.silence(&gram_of_shown, is_silenced);
            return Ok(Finished {
                map: self.map(None, shown.blocks.whitened()),
                condensed: None,
                scores,
            });
        }

        // The weights' prior sd is the noise's, so that is the unit of every gain.
        let noise_sd = fit.noise_variance.sqrt();
        let error = |own: &Regression| response.mean_square(&response.residuals(&own.predictions));
        // A line that does worse than a constant leaves no more than the response's variance of 1.
        let nonlinear_variance = error(&linear).min(1.0) - error(&pilot);
        let remote = (nonlinear_variance > 0.0).then(|| {
            let Learnt { metric, length, .. } = &self.learnt;
            let amplitude = nonlinear_variance.sqrt() / noise_sd;
            Remote::new(metric.clone(), &rows.inputs, *length, amplitude, rng)
        });
        let basis = Basis { remote: remote.clone(), ..shown.blocks.whitened() };
        if !has_grown {
            return Ok(Finished { map: self.map(None, basis), condensed: None, scores });
        }

        let outputs = response.targets.cols();
        // A grown node's weight on its own output is then about one prior sd, as a root mean square.
        let gain = 1.0 / (noise_sd * calibration.slope * (outputs as f64).sqrt());
        let grown = |of_shown: f64| Grown {
            experts: experts(&growth, &pilot, &shown, of_shown),
            basis: pilot.blocks.basis.clone(),
            inputs: self.layout.node_inputs,
            folds: self.folds.clone(),
            nodes: (0..outputs).map(|output| (output, gain)).collect(),
        };
        let few = Basis { remote, ..self.condense(&shown.blocks, &fit.determined) };
        let condensed = self.map(Some(grown(0.0)), few);
        // Least squares on class indicators is no guide to a classifier's weights.
        if response.classes > 0 {
            return Ok(Finished { map: condensed, condensed: None, scores });
        }
        let map = self.map(Some(grown(-calibration.slope)), basis);
        Ok(Finished { map, condensed: Some(condensed), scores })
    }

    fn map(&self, grown: Option<Grown>, basis: Basis) -> FittedMap {
        FittedMap { grown, is_tuned: true, ..FittedMap::of(self.layout.encoder.clone(), basis) }
    }

    fn condense(&self, shown: &Blocks, determined: &[f64]) -> Basis {
        let affordable = CONDENSED_WEIGHTS / self.sample.response.targets.cols();
        let count = self.request.map.options.nodes.unwrap_or(affordable);
        let most = Limits { nodes: count, cones: count, links: count };
        let mut basis = shown.whitened().pick(&pool::shown(shown, determined, most));
        basis.scale_all_but_bias(CONDENSED_GAIN);
        basis
    }
}

/// Each gives its pilot and growth, plus `of_shown` times the shown features' own fit. Less that fit,
/// it is about orthogonal to those features, so the read-out cannot play one against the other to
/// recover a row's own target.
fn experts(growth: &Growth, pilot: &Regression, shown: &Regression, of_shown: f64) -> Vec<Expert> {
    let expert = |fold: usize| {
        let pilot: Matrix = pilot.weights[fold].clone();
        let mut direct = Matrix::zeros(pilot.rows(), pilot.cols());
        add_scaled(direct.values_mut(), growth.of_pilot, pilot.values());
        add_scaled(direct.values_mut(), of_shown, shown.weights[fold].values());
        Expert {
            pilot,
            direct,
            labels: growth.labels[fold].clone(),
            trees: growth.trees[fold].clone(),
        }
    };
    (0..FOLDS).map(expert).collect()
}
