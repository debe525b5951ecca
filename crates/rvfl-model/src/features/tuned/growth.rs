//! What the pilot misses: the effects of rare labels, and trees.

use super::boosting;
use super::sample::Encoded;
use crate::features::{FOLDS, Grown, LabelEffects, Tree};
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_linalg::{Matrix, add_scaled};

/// The held-out log likelihood that an addition must gain. Its settings were chosen on the same
/// rows, which is worth a nat or two by chance.
pub(super) const LEAST_GAIN: f64 = 3.0;
/// Trees start from this share of the pilot and learn the rest again in their own way, which
/// averages two kinds of error.
const PILOT_SHARE: f64 = 0.5;
/// Least squares on indicators gives poor logits far from the boundary, so those start from less.
const PILOT_SHARE_OF_LOGITS: f64 = 0.2;
/// The noise's variance over the labels', in rows.
const LABEL_PENALTIES: [f64; 6] = [0.1, 0.3, 1.0, 3.0, 10.0, 40.0];

pub(super) struct Growth {
    /// The factor on the pilot's predictions.
    pub of_pilot: f64,
    /// By fold.
    pub labels: Vec<Vec<LabelEffects>>,
    pub trees: Vec<Vec<Tree>>,
    /// Each row's, by the parts that never saw it.
    pub scores: Matrix,
}

pub(super) struct Grower<'a> {
    pub rows: &'a Encoded,
    pub folds: &'a [usize],
    /// As [`Grown::inputs`].
    pub inputs: usize,
    /// The encoded columns that hold rare labels' positions, and how many labels each has.
    pub label_columns: &'a [(usize, usize)],
}

impl Grower<'_> {
    /// `pilot` holds each row's held-out predictions.
    pub fn grow(
        &self,
        pilot: &Matrix,
        rng: &mut Rng,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<Growth> {
        let response = &self.rows.response;
        let calibration = response.calibration(pilot);
        let calibrated = calibration.apply(pilot);
        let mut growth = Growth {
            of_pilot: calibration.slope,
            labels: vec![Vec::new(); FOLDS],
            trees: vec![Vec::new(); FOLDS],
            scores: calibrated.clone(),
        };
        for &(column, count) in self.label_columns {
            self.add_labels(&mut growth, column, count);
        }

        let share = if response.classes > 0 { PILOT_SHARE_OF_LOGITS } else { PILOT_SHARE };
        let mut start = growth.scores.clone();
        add_scaled(start.values_mut(), share - 1.0, calibrated.values());
        add_scaled(start.values_mut(), 1.0 - share, response.constant_scores().values());
        let inputs = Grown::tree_inputs(&self.rows.inputs, self.inputs, pilot.view());
        let boosted = boosting::cross_fit(&inputs, response, self.folds, &start, rng, report)?;
        if response.score(&boosted.scores) > response.score(&growth.scores) + LEAST_GAIN {
            growth.of_pilot *= share;
            growth.trees = boosted.trees;
            growth.scores = boosted.scores;
        }
        Ok(growth)
    }

    /// One Newton step for each label, shrunk by the penalty that predicts best.
    fn add_labels(&self, growth: &mut Growth, column: usize, count: usize) {
        let Encoded { inputs, response } = self.rows;
        let outputs = growth.scores.cols();
        let level = |row: usize| {
            Some(inputs[(row, column)]).filter(|own| *own >= 0.0).map(|own| own as usize)
        };
        // For each fold, sums over the other folds' rows.
        let mut slopes = vec![Matrix::zeros(count, outputs); FOLDS];
        let mut curvatures = slopes.clone();
        response.for_each_derivative(&growth.scores, 0..self.rows.len(), |row, output, own| {
            let Some(level) = level(row) else { return };
            for fold in (0..FOLDS).filter(|&fold| fold != self.folds[row]) {
                slopes[fold][(level, output)] += own.slope;
                curvatures[fold][(level, output)] += own.curvature;
            }
        });
        let effect = |penalty: f64, fold: usize, at: (usize, usize)| {
            -slopes[fold][at] / (curvatures[fold][at] + penalty)
        };
        let scores_at = |penalty: f64| {
            Matrix::from_fn(self.rows.len(), outputs, |row, output| {
                let own = level(row).map(|level| effect(penalty, self.folds[row], (level, output)));
                growth.scores[(row, output)] + own.unwrap_or(0.0)
            })
        };
        let tried = LABEL_PENALTIES.map(|penalty| response.score(&scores_at(penalty)));
        let best = rvfl_core::stats::arg_max(&tried);
        if tried[best] > response.score(&growth.scores) + LEAST_GAIN {
            let penalty = LABEL_PENALTIES[best];
            growth.scores = scores_at(penalty);
            for (fold, labels) in growth.labels.iter_mut().enumerate() {
                let effects = Matrix::from_fn(count, outputs, |i, j| effect(penalty, fold, (i, j)));
                labels.push(LabelEffects { column, effects });
            }
        }
    }
}
