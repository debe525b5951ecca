//! Tunes the distribution of the nodes to the evidence, in rounds.

use super::design::{Design, GROUPS, Hyperparameters};
use super::evidence::{Evidence, energies};
use crate::features::{Encoder, FittedMap, Response};
use rand::seq::index::sample;
use rvfl_core::Result;
use rvfl_core::optimize::{Search, maximize};
use rvfl_core::random::Rng;
use rvfl_linalg::{Matrix, Precision, dot};

/// One round of tuning.
pub(super) struct Round {
    pub rows: usize,
    /// The share of the nodes that it uses, beyond a few.
    pub share: f64,
    /// How many times it may evaluate the evidence.
    pub evaluations: usize,
}

#[derive(Clone)]
pub(super) struct Tuner {
    pub encoder: Encoder,
    pub encoded: Matrix,
    hyperparameters: Hyperparameters,
    setting: Vec<f64>,
    /// Each group's share of the nodes.
    shares: Vec<f64>,
    /// Each row's chance of being a node's centre.
    row_weights: Vec<f64>,
    rng: Rng,
}

impl Tuner {
    pub fn new(encoder: Encoder, encoded: Matrix, classes: usize, rng: Rng) -> Self {
        /// Beyond this many, the weights of direct links are better spent on nodes.
        const MOST_LINK_WEIGHTS: usize = 1_500;
        let has_links = encoder.width() * classes.max(1) <= MOST_LINK_WEIGHTS;
        let hyperparameters = Hyperparameters { inputs: encoder.inputs.len(), has_links };
        Self {
            setting: vec![0.0; hyperparameters.len()],
            shares: GROUPS.iter().map(|group| group.share).collect(),
            row_weights: vec![1.0; encoded.rows()],
            hyperparameters,
            encoder,
            encoded,
            rng,
        }
    }

    /// A map with fresh nodes from the distribution so far.
    pub fn draw_map(&self, nodes: usize) -> FittedMap {
        self.draw(nodes, &mut self.rng.clone()).realize(&self.setting)
    }

    fn draw(&self, nodes: usize, rng: &mut Rng) -> Design<'_> {
        let total: f64 = self.shares.iter().sum();
        let ends = self.shares.iter().scan(0.0, |sum, share| {
            *sum += share;
            Some((nodes as f64 * *sum / total).round() as usize)
        });
        let counts: Vec<usize> =
            ends.scan(0, |start, end| Some(end - std::mem::replace(start, end))).collect();
        Design::draw(
            self.hyperparameters,
            &self.encoder,
            &self.encoded,
            &self.row_weights,
            &self.setting,
            &counts,
            rng,
        )
    }

    /// Returns how many weights the data determine.
    pub fn tune(
        &mut self,
        response: &Response,
        round: &Round,
        nodes: usize,
        report: &dyn Fn(usize) -> Result<()>,
    ) -> Result<f64> {
        let mut rng = self.rng.clone();
        let rows =
            sample(&mut rng, self.encoded.rows(), round.rows.min(self.encoded.rows())).into_vec();
        let design = self.draw(nodes, &mut rng);
        let mut response = response.take(&rows);
        let start = design.realize(&self.setting);
        let expanded = start.expand(self.encoded.pick_rows(&rows));
        let features = start.apply(&expanded);
        response.discount_outliers(&features);
        // The overall gain takes the place of the penalty, which is 1 from here on.
        let gram = response.gram(&features, Precision::Double);
        let penalty = response.best_penalty(&gram);
        let energies: Vec<f64> =
            energies(&gram, start.width()).iter().map(|own| own / penalty.value).collect();
        let mut setting = self.setting.clone();
        setting[Hyperparameters::OVERALL_GAIN] -= 0.5 * penalty.value.ln();
        drop((features, gram));

        let mut evidence = Evidence::new(&design, &expanded, &response, &energies);
        let setting = self.climb(&mut evidence, &setting, round.evaluations, report)?;
        let map = design.realize(&setting);
        let determined = evidence.determined(&setting);
        let pilot = if response.expects_outliers() { evidence.pilot(&map) } else { None };
        (self.setting, self.rng) = (setting, rng);
        let Some(determined) = determined else { return Ok(nodes as f64) };
        self.reallocate(&map, &determined);
        if let Some(pilot) = pilot {
            response.reweight(&pilot.left_out(&map.apply(&expanded), &response));
            self.row_weights.fill(0.0);
            for (&row, weight) in rows.iter().zip(&response.weights) {
                self.row_weights[row] = weight + f64::MIN_POSITIVE;
            }
        }
        Ok(determined.iter().sum())
    }

    /// The setting with most evidence under the hyperparameters' priors, as far as the budget goes.
    fn climb(
        &self,
        evidence: &mut Evidence,
        start: &[f64],
        evaluations: usize,
        report: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let sds = self.hyperparameters.prior_sds();
        // Searching in units of these widths evens out the curvature.
        let widths: Vec<f64> = sds.iter().map(|sd| sd.min(0.7)).collect();
        let setting_at = |point: &[f64]| -> Vec<f64> {
            point.iter().zip(&widths).map(|(value, width)| value * width).collect()
        };
        let mut done = 0;
        let mut objective = |point: &[f64]| {
            done += 1;
            report(done)?;
            let setting = setting_at(point);
            let Some((log_evidence, slopes)) = evidence.with_gradient(&setting) else {
                return Ok((f64::NEG_INFINITY, Vec::new()));
            };
            let scores: Vec<f64> = setting.iter().zip(&sds).map(|(value, sd)| value / sd).collect();
            let gradient =
                (0..slopes.len()).map(|i| (slopes[i] - scores[i] / sds[i]) * widths[i]).collect();
            Ok((log_evidence - 0.5 * dot(&scores, &scores), gradient))
        };
        let from = start.iter().zip(&widths).map(|(value, width)| value / width).collect();
        let search = Search { evaluations, tolerance: 0.05, longest_step: 1.5 };
        Ok(setting_at(&maximize(&mut objective, from, &search)?.point))
    }

    /// Gives more nodes to the groups whose weights the data determine.
    fn reallocate(&mut self, map: &FittedMap, determined: &[f64]) {
        let mut determined = determined.iter();
        let of_layer = |count: usize| determined.by_ref().take(count).sum::<f64>().max(0.0);
        let used: Vec<f64> =
            map.layers.iter().map(|layer| layer.gains.len()).map(of_layer).collect();
        // No group is starved for good.
        let floor = 0.05 * used.iter().sum::<f64>() + 1e-3;
        self.shares = used.iter().map(|used| used + floor).collect();
    }
}
