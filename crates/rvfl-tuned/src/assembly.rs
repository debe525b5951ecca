//! From the pilot to the finished map.
//!
//! The model is shown a few hundred of the pool's features. A grown node adds what the others and
//! the trees know beyond those, so a read-out costs the same however large the pool is.

use crate::blocks::Blocks;
use crate::budget::Budget;
use crate::doubt::{self, LinkFloors, Sources};
use crate::growth::{Grower, Growth, LEAST_GAIN};
use crate::held_out::{Scores, Simpler};
use crate::metric::Learnt;
use crate::pool::{self, Layout, Limits};
use crate::regressions::{MOST_WEIGHTS, Regression, Regressions};
use crate::sample::{Encoded, Sample};
use crate::{remote, unknown};
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_linalg::{Matrix, Precision, add_scaled};
use rvfl_model::features::{
    Basis, Coding, Encoder, Expert, FOLDS, FittedMap, Folds, Grown, LeftOut, Request,
};

/// Beside the grown nodes', all outputs together have about this many weights of each faint kind: a condensed map's
/// nodes and links, the pilot's draws, and the links for unknown values.
const FAINT_WEIGHTS: usize = 100;
/// That of a condensed map's features. They leave a little freedom for a custom model, and for later rows.
const CONDENSED_GAIN: f64 = 0.1;
/// Their squares then sum to a row's variance, to within a third.
const MOST_DRAWS: usize = 24;
/// A line that leaves less than this share of the variance, outliers included, is trusted beyond the data.
const STRAIGHT: f64 = 0.05;

pub struct Assembly<'a> {
    pub request: &'a Request<'a>,
    pub layout: Layout,
    pub learnt: Learnt,
    pub sample: &'a Sample,
    pub folds: Folds,
    pub budget: &'a Budget,
    pub report: &'a dyn Fn() -> Result<()>,
}

pub struct Finished {
    pub map: FittedMap,
    /// As [`rvfl_model::features::Fitted::condensed`].
    pub condensed: Option<FittedMap>,
    pub scores: Scores,
}

/// What the full and the condensed map share.
struct Frame {
    encoder: Encoder,
    floors: LinkFloors,
    /// For unknown values.
    links: Vec<(usize, f64)>,
    /// In the outputs' units: those of the standardised target, or logits.
    noise_sd: f64,
    /// As [`rvfl_model::features::Response::model_unit`].
    gain: f64,
}

impl Frame {
    /// The basis is in units of the noise.
    fn map(&self, mut grown: Option<Grown>, mut basis: Basis) -> FittedMap {
        self.floors.add_to(&mut basis);
        let bias = basis.links.pop();
        basis.links.extend(self.links.iter().copied().chain(bias));
        basis.scale_all_but_bias(self.gain * self.noise_sd);
        grown
            .iter_mut()
            .flat_map(|grown| &mut grown.nodes)
            .for_each(|(_, gain)| *gain *= self.gain);
        FittedMap { grown, is_tuned: true, ..FittedMap::of(self.encoder.clone(), basis) }
    }
}

impl Assembly<'_> {
    pub fn finish(
        self,
        regressions: Regressions,
        mut rows: Encoded,
        rng: &mut Rng,
    ) -> Result<Finished> {
        let Regressions {
            pilot, mut shown, linear, fit_of_pilot, fit_of_shown, gram_of_shown, ..
        } = regressions;
        let residuals = rows.response.residuals(&pilot.predictions);
        rows.response.reweight(&LeftOut { inflations: vec![1.0; rows.len()], residuals });
        let (response, outputs) = (&rows.response, rows.response.targets.cols());
        let grower = Grower {
            rows: &rows,
            folds: &self.sample.folds,
            inputs: self.layout.node_inputs,
            label_columns: &self.layout.positions,
            ensembles: &self.budget.ensembles,
        };
        let growth = grower.grow(&pilot.predictions, rng, self.report)?;
        let calibration = response.calibration(&shown.predictions);
        let by_shown = calibration.apply(&shown.predictions);
        // Least squares on class indicators is no guide to a classifier's weights, so its map is always condensed.
        let has_classes = response.classes > 0;
        let has_grown =
            has_classes || response.score(&growth.scores) > response.score(&by_shown) + LEAST_GAIN;
        let mut scores = Scores {
            features: if has_grown { growth.scores.clone() } else { by_shown },
            linear: (linear.blocks.basis.width() > 1)
                .then(|| response.calibration(&linear.predictions).apply(&linear.predictions)),
            constant: response.constant_scores(),
        };
        let error = |regression: &Regression| {
            response.mean_square(&response.residuals(&regression.predictions))
        };
        let whole = self.grown(&growth, &pilot, &shown, 0.0);
        let noise_sd = fit_of_shown.noise_variance.sqrt() * calibration.slope;
        let frame = self.frame(
            &whole,
            &rows,
            noise_sd,
            response.counted_in_full().mean_square(&response.residuals(&linear.predictions))
                < STRAIGHT,
        )?;

        let slope = response.calibration(&pilot.predictions).slope;
        let sources = Sources {
            pilot: &fit_of_pilot,
            draws: MOST_DRAWS.min(FAINT_WEIGHTS / outputs),
            carried: 0.0,
            rejected: None,
            slope,
            // Calibration has put all of a classifier's error into its probabilities.
            held_out_variance: if has_classes {
                slope * slope
            } else {
                response.mean_square(&response.residuals(&scores.features))
            },
        };
        let doubted = |grown: Grown, sources: Sources, rng: &mut Rng| {
            Some(doubt::added(grown, &sources, &rows, &frame.floors, rng))
        };

        // What the model's other terms explain looks like noise here, and could hide the map's part.
        let unseen = self.sample.unseen_rows();
        if let Some(simpler) =
            self.request.is_alone.then(|| scores.fall_back(response, &unseen)).flatten()
        {
            shown.blocks.penalties.clone_from(&linear.blocks.penalties);
            shown.blocks.silence(&gram_of_shown, |block| {
                Blocks::is_node(block) || simpler == Simpler::Constant
            });
            let basis = if has_classes {
                self.few(&shown.blocks, &fit_of_shown.determined, MOST_WEIGHTS)
            } else {
                shown.blocks.whitened()
            };
            let mut rejected = fit_of_pilot.weights.col(0).to_vec();
            linear
                .weights
                .iter()
                .for_each(|weights| add_scaled(&mut rejected, -1.0 / FOLDS as f64, weights.col(0)));
            let grown = doubted(
                whole.without_outputs(),
                Sources { rejected: Some(&rejected), ..sources },
                rng,
            );
            return Ok(Finished { map: frame.map(grown, basis), condensed: None, scores });
        }

        // A line that does worse than a constant leaves no more than the response's variance of 1.
        let nonlinear_variance = error(&linear).min(1.0) - error(&pilot);
        let remote = (nonlinear_variance > 0.0).then(|| {
            let fit = |rows: &Matrix| {
                pilot
                    .blocks
                    .basis
                    .apply(rows, Precision::Double)
                    .view()
                    .times(fit_of_pilot.weights.view())
            };
            // In a gap the fit bends too, and tends to overshoot, so its error has about four times the truth's variance.
            let amplitude = (4.0 * nonlinear_variance / fit_of_shown.noise_variance).sqrt();
            remote::place(
                self.layout.unwarped(&self.learnt.metric),
                &rows.inputs,
                fit,
                amplitude,
                rng,
            )
        });

        let condensed = has_grown.then(|| {
            // With few other weights, the grown nodes' own set any learnt prior scale. This gain leaves that near 1.
            let gain = (outputs as f64 + 1.0).sqrt().recip();
            let grown =
                Grown { nodes: (0..outputs).map(|output| (output, gain)).collect(), ..whole };
            let mut few = self.few(&shown.blocks, &fit_of_shown.determined, FAINT_WEIGHTS);
            few.scale_all_but_bias(CONDENSED_GAIN);
            // Its folds' departures include the pilot's, though that is less of a classifier's.
            let sources = Sources { carried: if has_classes { 0.7 } else { 1.5 }, ..sources };
            frame.map(doubted(grown, sources, rng), Basis { remote: remote.clone(), ..few })
        });
        if let Some(map) = condensed.clone().filter(|_| has_classes) {
            return Ok(Finished { map, condensed: None, scores });
        }

        let [by_shown, by_pilot] =
            [&fit_of_shown, &fit_of_pilot].map(|fit| fit.determined.iter().sum::<f64>());
        let beyond_shown = self.grown(&growth, &pilot, &shown, -1.0);
        let grown = if has_grown { beyond_shown } else { beyond_shown.without_outputs() };
        let grown =
            doubted(grown, Sources { carried: (by_shown / by_pilot).min(1.0), ..sources }, rng);
        Ok(Finished {
            map: frame.map(grown, Basis { remote, ..shown.blocks.whitened() }),
            condensed,
            scores,
        })
    }

    fn frame(
        &self,
        function: &Grown,
        rows: &Encoded,
        noise_sd: f64,
        is_straight: bool,
    ) -> Result<Frame> {
        let mut encoder = self.layout.encoder.clone();
        for input in encoder.inputs.iter_mut().filter(|_| is_straight && !self.request.is_linked) {
            if let Coding::Number { warp: None, is_clamped, .. } = &mut input.coding {
                *is_clamped = false;
            }
        }
        let outputs = rows.response.targets.cols();
        let mut links = Vec::new();
        for (input, spread) in unknown::inputs(
            function,
            (&encoder, self.request.survey),
            rows,
            noise_sd,
            FAINT_WEIGHTS / outputs,
        )? {
            links.extend(
                (0..input.slots.len()).map(|slot| (1 + encoder.width() + slot, spread / noise_sd)),
            );
            encoder.inputs.push(input);
        }
        // Classes have a weight for each pair of grown nodes too.
        let most_links = MOST_WEIGHTS / outputs.pow(2);
        let floors = LinkFloors::new(rows, self.layout.node_inputs, most_links);
        Ok(Frame { encoder, floors, links, noise_sd, gain: rows.response.model_unit })
    }

    /// The most telling of the shown features, with about `weights` on its links.
    fn few(&self, shown: &Blocks, determined: &[f64], weights: usize) -> Basis {
        let outputs = self.sample.response.targets.cols();
        let nodes = self.request.map.options.nodes.unwrap_or(FAINT_WEIGHTS / outputs);
        shown.whitened().pick(&pool::shown(
            shown,
            determined,
            Limits { nodes, cones: nodes, links: weights / outputs },
        ))
    }

    /// The pilot and its growth, plus `of_shown` times the shown features' own fit. Less that fit, it is about
    /// orthogonal to those features, so the read-out cannot play one against the other to recover a row's own target.
    fn grown(
        &self,
        growth: &Growth,
        pilot: &Regression,
        shown: &Regression,
        of_shown: f64,
    ) -> Grown {
        let combined = |in_pilot: &Matrix, in_shown: &Matrix| {
            let mut sum = Matrix::zeros(in_pilot.rows(), in_pilot.cols());
            add_scaled(sum.values_mut(), growth.of_pilot, in_pilot.values());
            add_scaled(sum.values_mut(), of_shown, in_shown.values());
            sum
        };
        let expert = |fold: usize| Expert {
            pilot: pilot.weights[fold].clone(),
            direct: combined(&pilot.weights[fold], &shown.weights[fold]),
            labels: growth.labels[fold].clone(),
            trees: growth.trees[fold].clone(),
        };
        Grown {
            experts: (0..FOLDS).map(expert).collect(),
            basis: pilot.blocks.basis.clone(),
            inputs: self.layout.node_inputs,
            folds: self.folds.clone(),
            refit: Some(combined(&pilot.refit, &shown.refit)),
            doubt: None,
            nodes: (0..pilot.refit.cols()).map(|output| (output, 1.0)).collect(),
        }
    }
}
