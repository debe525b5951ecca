//! Tunes the distribution of the random nodes to the evidence.

use crate::design::{Design, GROUPS, Hyperparameters};
use crate::evidence::{Evidence, energies};
use crate::sample::Encoded;
use rvfl_core::Result;
use rvfl_core::optimize::{Search, maximize};
use rvfl_core::random::Rng;
use rvfl_core::stats::mean;
use rvfl_linalg::{Precision, dot};
use rvfl_model::features::{Basis, Encoder, Layer, Response};

/// The multiply-adds of all evaluations' Gram matrices and nodes: about half a second.
const MOST_WORK: usize = 7_000_000_000;
/// Beyond this many, the weights of direct links are better spent on nodes.
const MOST_LINK_WEIGHTS: usize = 1_500;

#[derive(Clone)]
pub struct Tuner {
    pub encoder: Encoder,
    hyperparameters: Hyperparameters,
    prior_means: Vec<f64>,
    setting: Vec<f64>,
    /// Each group's share of the nodes.
    shares: Vec<f64>,
}

impl Tuner {
    /// `importances` of the inputs, with mean 1, say where their scopes and relevances start.
    pub fn new(encoder: Encoder, response: &Response, importances: Option<&[f64]>) -> Self {
        /// Keeps an input that the trees passed over within the tuning's reach.
        const FLOOR: f64 = 0.02;
        /// Trees favour their first splits, so their ranking is taken to this power.
        const TEMPERING: f64 = 0.7;
        let has_links = encoder.width() * response.targets.cols() <= MOST_LINK_WEIGHTS;
        let hyperparameters = Hyperparameters { inputs: encoder.inputs.len(), has_links };
        let mut prior_means = vec![0.0; hyperparameters.len()];
        let squared_scopes: Vec<f64> = importances
            .unwrap_or_default()
            .iter()
            .map(|own| (own + FLOOR).powf(TEMPERING))
            .collect();
        let typical = mean(&squared_scopes);
        for (input, square) in squared_scopes.iter().enumerate() {
            let log_scope = 0.5 * (square / typical).ln();
            prior_means[hyperparameters.input_scope(input)] = log_scope;
            prior_means[hyperparameters.relevance(input)] = log_scope;
        }
        Self {
            setting: prior_means.clone(),
            shares: GROUPS.iter().map(|group| group.share).collect(),
            prior_means,
            hyperparameters,
            encoder,
        }
    }

    /// Fresh nodes from the distribution so far, centred on these rows, with the links and the bias.
    pub fn draw(&self, nodes: usize, rows: &Encoded, rng: &mut Rng) -> Basis {
        self.design(nodes, rows, rng).realize(&self.setting)
    }

    /// As [`Self::draw`], from the broad bumps alone.
    pub fn broad(mut self, nodes: usize, rows: &Encoded, rng: &mut Rng) -> Basis {
        self.shares[1..].fill(0.0);
        self.draw(nodes, rows, rng)
    }

    /// Each encoded input's scope, in the geometric mean of the groups that read all inputs.
    pub fn scopes(&self) -> Vec<f64> {
        let of_input = |(input, slots): (usize, std::ops::Range<usize>)| {
            let own: Vec<f64> = (0..GROUPS.len())
                .filter(|&group| GROUPS[group].fan_in.is_none())
                .map(|group| self.setting[self.hyperparameters.own_scope(group, input)])
                .collect();
            vec![
                (self.setting[self.hyperparameters.input_scope(input)] + mean(&own)).exp();
                slots.len()
            ]
        };
        self.encoder.ranges().into_iter().enumerate().flat_map(of_input).collect()
    }

    fn design(&self, nodes: usize, rows: &Encoded, rng: &mut Rng) -> Design {
        let total: f64 = self.shares.iter().sum();
        let ends = self.shares.iter().scan(0.0, |sum, share| {
            *sum += share;
            Some((nodes as f64 * *sum / total).round() as usize)
        });
        let counts: Vec<usize> =
            ends.scan(0, |start, end| Some(end - std::mem::replace(start, end))).collect();
        // An outlier's inputs are still a fair place for a node.
        let row_weights: Vec<f64> = rows.response.weights.iter().map(|own| own + 1e-3).collect();
        Design::draw(
            self.hyperparameters,
            &self.encoder,
            &rows.inputs,
            &row_weights,
            &self.setting,
            &counts,
            rng,
        )
    }

    /// Two rounds on fresh nodes, so that the setting suits their distribution and not one draw.
    pub fn tune(
        &mut self,
        rows: &Encoded,
        nodes: usize,
        [least, most]: [usize; 2],
        rng: &mut Rng,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let work = rows.len() * nodes * (nodes + 2 * self.encoder.width());
        let evaluations = ((rows.response.share_of_budget() * MOST_WORK as f64) as usize
            / work.max(1))
        .clamp(least, most);
        let second = 2 * evaluations / 5;
        self.round(rows, nodes, evaluations - second, rng, report)?;
        self.round(rows, nodes, second, rng, report)
    }

    fn round(
        &mut self,
        rows: &Encoded,
        nodes: usize,
        evaluations: usize,
        rng: &mut Rng,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let design = self.design(nodes, rows, rng);
        let mut response = rows.response.clone();
        let start = design.realize(&self.setting);
        let features = start.apply(&rows.inputs, Precision::Double);
        response.discount_outliers(&features);
        // The overall gain takes the place of the penalty, which is 1 from here on.
        let gram = response.gram(&features, Precision::Double);
        let penalty = response.best_penalty(&gram);
        let energies: Vec<f64> =
            energies(&gram, start.width()).iter().map(|own| own / penalty.value).collect();
        self.setting[Hyperparameters::OVERALL_GAIN] -= 0.5 * penalty.value.ln();
        drop((features, gram));

        let mut evidence = Evidence::new(&design, &rows.inputs, &response, &energies);
        self.setting = self.climb(&mut evidence, rows.len(), evaluations, report)?;
        if let Some(determined) = evidence.determined(&self.setting) {
            let mut determined = determined.iter();
            let of_layer = |count: usize| determined.by_ref().take(count).sum::<f64>();
            let used: Vec<f64> = start.layers.iter().map(Layer::nodes).map(of_layer).collect();
            self.reallocate(&used);
        }
        Ok(())
    }

    /// The setting with most evidence under the hyperparameters' priors, as far as the budget goes.
    fn climb(
        &self,
        evidence: &mut Evidence,
        rows: usize,
        evaluations: usize,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<f64>> {
        let sds = self.hyperparameters.prior_sds(rows);
        // Searching in units of these widths evens out the curvature.
        let widths: Vec<f64> = sds.iter().map(|sd| sd.min(0.7)).collect();
        let setting_at = |point: &[f64]| -> Vec<f64> {
            point.iter().zip(&widths).map(|(value, width)| value * width).collect()
        };
        let mut objective = |point: &[f64]| {
            report()?;
            let setting = setting_at(point);
            let Some((log_evidence, slopes)) = evidence.with_gradient(&setting) else {
                return Ok((f64::NEG_INFINITY, Vec::new()));
            };
            let scores: Vec<f64> =
                (0..sds.len()).map(|i| (setting[i] - self.prior_means[i]) / sds[i]).collect();
            let gradient =
                (0..slopes.len()).map(|i| (slopes[i] - scores[i] / sds[i]) * widths[i]).collect();
            Ok((log_evidence - 0.5 * dot(&scores, &scores), gradient))
        };
        let from = self.setting.iter().zip(&widths).map(|(value, width)| value / width).collect();
        let search = Search { evaluations, tolerance: 0.05, longest_step: 1.5 };
        Ok(setting_at(&maximize(&mut objective, from, &search)?.point))
    }

    /// Gives more nodes to the groups with more weights that the data have `determined`.
    pub fn reallocate(&mut self, determined: &[f64]) {
        // No group is starved for good.
        let floor = 0.05 * determined.iter().sum::<f64>().max(0.0) + 1e-3;
        self.shares = determined.iter().map(|own| own.max(0.0) + floor).collect();
    }
}
