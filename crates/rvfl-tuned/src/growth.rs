//! What the pilot misses: the effects of rare labels, and trees.

use crate::boosting;
use crate::budget::Ensemble;
use crate::sample::Encoded;
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_core::stats::arg_max;
use rvfl_linalg::{Matrix, add_scaled};
use rvfl_model::features::{FOLDS, Grown, LabelEffects, Response, Tree};

/// The held-out log likelihood that an addition must gain. Its settings were chosen on the same
/// rows, which is worth a nat or two by chance.
pub const LEAST_GAIN: f64 = 3.0;

/// The noise's variance over the labels', in rows.
const LABEL_PENALTIES: [f64; 6] = [0.1, 0.3, 1.0, 3.0, 10.0, 40.0];

pub struct Growth {
    /// The factor on the pilot's predictions.
    pub of_pilot: f64,
    /// By fold.
    pub labels: Vec<Vec<LabelEffects>>,
    pub trees: Vec<Vec<Tree>>,
    /// Each row's, by the parts that never saw it.
    pub scores: Matrix,
}

pub struct Grower<'a> {
    pub rows: &'a Encoded,
    pub folds: &'a [usize],
    /// As [`Grown::inputs`].
    pub inputs: usize,
    /// The encoded columns that hold rare labels' positions, and how many labels each has.
    pub label_columns: &'a [(usize, usize)],
    pub ensembles: &'a [Ensemble],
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

        let inputs = Grown::tree_inputs(&self.rows.inputs, self.inputs, pilot.view());
        let mut ensembles = Vec::new();
        for &Ensemble { of_pilot, shape } in self.ensembles {
            let mut start = growth.scores.clone();
            add_scaled(start.values_mut(), of_pilot - 1.0, calibrated.values());
            add_scaled(start.values_mut(), 1.0 - of_pilot, response.constant_scores().values());
            ensembles.push((
                of_pilot,
                boosting::cross_fit(&inputs, response, self.folds, &start, shape, rng, report)?,
            ));
        }
        let members: Vec<&Matrix> = [&growth.scores]
            .into_iter()
            .chain(ensembles.iter().map(|(_, boosted)| &boosted.scores))
            .collect();
        let (shares, scores) = stack(response, &members);
        if response.score(&scores) > response.score(&growth.scores) + LEAST_GAIN {
            growth.scores = scores;
            growth.of_pilot *= shares[0];
            for ((of_pilot, boosted), &share) in
                ensembles.into_iter().zip(&shares[1..]).filter(|(_, share)| **share > 0.0)
            {
                growth.of_pilot += share * of_pilot * calibration.slope;
                for (kept, mut trees) in growth.trees.iter_mut().zip(boosted.trees) {
                    trees.iter_mut().for_each(|tree| tree.scale(share));
                    kept.extend(trees);
                }
            }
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
        let best = arg_max(&tried);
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

/// Each member's share in the average that scores best, and that average. Members are added one at a time, and may
/// repeat (Caruana et al. 2004).
fn stack(response: &Response, members: &[&Matrix]) -> (Vec<f64>, Matrix) {
    /// Finer shares would only fit the noise.
    const PICKS: usize = 10;
    let mut shares = vec![0.0; members.len()];
    let mut average = Matrix::zeros(members[0].rows(), members[0].cols());
    for count in 1..=PICKS {
        let with = |member: &&Matrix| {
            Matrix::from_fn(member.rows(), member.cols(), |row, output| {
                average[(row, output)]
                    + (member[(row, output)] - average[(row, output)]) / count as f64
            })
        };
        let mut tried: Vec<Matrix> = members.iter().map(with).collect();
        let best = arg_max(&tried.iter().map(|scores| response.score(scores)).collect::<Vec<_>>());
        shares[best] += 1.0 / PICKS as f64;
        average = tried.swap_remove(best);
    }
    (shares, average)
}
