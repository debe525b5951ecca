//! `rvfl(x)`: random nodes whose distribution is tuned to the evidence of a ridge regression.

mod design;
mod inputs;

use super::ridge::{Ridge, best_evidence};
use super::{Encoder, FittedMap, Request, Response};
use crate::optimize::{Search, maximize};
use crate::random::Rng;
use crate::stats::{evenly_spaced, variance};
use crate::{Result, Stage};
use design::{BIAS, Design, Knobs};
use rand::seq::index::sample;
use rvfl_linalg::{Matrix, dot};

/// One round of tuning.
struct Round {
    rows: usize,
    /// The share of the nodes that it uses, beyond a few.
    share: f64,
    /// How many times it may evaluate the evidence.
    evaluations: usize,
}

/// A small first round finds the scopes cheaply; the second refines them nearer full size.
const ROUNDS: [Round; 2] = [
    Round { rows: 3_000, share: 0.0, evaluations: 30 },
    Round { rows: 8_000, share: 1.0 / 3.0, evaluations: 20 },
];
/// Beyond this many, the weights of direct links are better spent on nodes.
const MOST_LINK_WEIGHTS: usize = 1_500;
const MANY_INPUTS: usize = 50;
const FEW_NODES: usize = 300;
/// Beyond this many nodes for each weight that the data determine, more only cost time.
const NODES_PER_DETERMINED: f64 = 6.0;

pub(super) fn fit(request: &Request) -> Result<FittedMap> {
    let (options, encoder) = (&request.map.options, choose_encoder(request)?);
    if encoder.inputs.is_empty() {
        return Ok(FittedMap {
            links: vec![(0, if options.bias { BIAS } else { 0.0 })],
            ..FittedMap::new(encoder, Vec::new(), options)
        });
    }
    let encoded = encoder.encode(&request.survey.sample)?;
    let classes = request.response.as_ref().map_or(0, |response| response.classes);
    let most = most_nodes(request.survey.rows, encoder.inputs.len(), classes);
    let mut nodes = options.nodes.unwrap_or(most);
    let knobs = knobs(&encoder, classes);
    let mut tuner = Tuner::new(&knobs, &encoder, &encoded, request.rng());
    if let Some(response) = &request.response {
        let (mut before, total) = (0, ROUNDS.iter().map(|round| round.evaluations).sum());
        for round in &ROUNDS {
            let report = |done| request.options.report(Stage::Features, before + done, total);
            let size = nodes.min(((round.share * nodes as f64) as usize).max(FEW_NODES));
            let determined = tuner.tune(response, round, size, &report)?;
            // What the data determine grows about as the root of the rows.
            let growth =
                (request.survey.rows as f64 / round.rows.min(encoded.rows()) as f64).sqrt();
            let wanted = (NODES_PER_DETERMINED * determined * growth) as usize;
            nodes = options.nodes.unwrap_or(wanted.max(FEW_NODES).min(most));
            before += round.evaluations;
        }
    }
    let mut map = tuner.draw(nodes).realize(&tuner.setting);
    normalize(&mut map, &encoded);
    if !options.bias {
        map.links.pop();
    }
    Ok(FittedMap { is_tuned: request.response.is_some(), ..map })
}

fn knobs(encoder: &Encoder, classes: usize) -> Knobs {
    let has_links = encoder.width() * classes.max(1) <= MOST_LINK_WEIGHTS;
    Knobs { groups: &design::GROUPS, inputs: encoder.inputs.len(), has_links }
}

/// Many inputs are too many to learn a scope for each, so their starting proportions matter. The
/// evidence then picks between two encodings.
fn choose_encoder(request: &Request) -> Result<Encoder> {
    let warped = inputs::encoder(request)?;
    let Some(response) = request.response.as_ref().filter(|_| warped.inputs.len() >= MANY_INPUTS)
    else {
        return Ok(warped);
    };
    let table = &request.survey.sample;
    let rows: Vec<usize> = evenly_spaced(table.len(), ROUNDS[0].rows).collect();
    let (table, mut response) = (table.take(rows.iter().copied()), response.take(&rows));
    let features = |encoder: &Encoder| -> Result<Matrix> {
        let (encoded, knobs) = (encoder.encode(&table)?, knobs(encoder, response.classes));
        let mut tuner = Tuner::new(&knobs, encoder, &encoded, request.rng());
        let map = tuner.draw(FEW_NODES).realize(&tuner.setting);
        Ok(map.apply(&map.expand(encoded)))
    };
    let by_range = inputs::by_range(&warped, request)?;
    let candidates = [features(&warped)?, features(&by_range)?];
    response.discount_outliers(&candidates[0]);
    let [first, second] = candidates.map(|features| best_evidence(&features, &response).0);
    Ok(if second > first { by_range } else { warped })
}

/// Grows with the root of the row count. Few inputs need few nodes, and a class says less about a
/// row than a number does, while each class multiplies the weights.
fn most_nodes(rows: usize, inputs: usize, classes: usize) -> usize {
    let (per_root, most) = match classes {
        0 => (25.0, 2_500.0),
        _ => {
            let bits = (classes as f64).log2().max(1.0);
            (12.0 * bits.sqrt(), (12_000.0 / classes as f64).clamp(100.0, 1_500.0))
        }
    };
    let by_rows = (per_root * (rows as f64).sqrt()).min(1.5 * rows as f64).clamp(50.0, most);
    by_rows.min(150.0 * (inputs * inputs) as f64) as usize
}

/// Scales all features but the bias so that their variances over the rows sum to 1. A prior with
/// sd s on the weights then lets the function vary by about s, at any number of nodes.
fn normalize(map: &mut FittedMap, encoded: &Matrix) {
    const ROWS: usize = 1_000;
    let rows: Vec<usize> = evenly_spaced(encoded.rows(), ROWS).collect();
    let total: f64 = map.apply(&map.expand(encoded.pick_rows(&rows))).columns().map(variance).sum();
    let links = map.links.iter_mut().filter(|(column, _)| *column > 0).map(|(_, gain)| gain);
    for gain in map
        .layers
        .iter_mut()
        .flat_map(|layer| &mut layer.gains)
        .chain(links)
        .filter(|_| total > 0.0)
    {
        *gain /= total.sqrt();
    }
}

struct Tuner<'a> {
    knobs: &'a Knobs,
    encoder: &'a Encoder,
    encoded: &'a Matrix,
    setting: Vec<f64>,
    /// Each group's share of the nodes.
    shares: Vec<f64>,
    /// Each row's chance of being a node's centre.
    row_weights: Vec<f64>,
    rng: Rng,
}

impl<'a> Tuner<'a> {
    fn new(knobs: &'a Knobs, encoder: &'a Encoder, encoded: &'a Matrix, rng: Rng) -> Self {
        Self {
            setting: vec![0.0; knobs.len()],
            shares: knobs.groups.iter().map(|group| group.share).collect(),
            row_weights: vec![1.0; encoded.rows()],
            knobs,
            encoder,
            encoded,
            rng,
        }
    }

    fn draw(&mut self, nodes: usize) -> Design<'a> {
        let total: f64 = self.shares.iter().sum();
        let ends = self.shares.iter().scan(0.0, |sum, share| {
            *sum += share;
            Some((nodes as f64 * *sum / total).round() as usize)
        });
        let counts: Vec<usize> =
            ends.scan(0, |start, end| Some(end - std::mem::replace(start, end))).collect();
        Design::draw(
            self.knobs,
            self.encoder,
            self.encoded,
            &self.row_weights,
            &self.setting,
            &counts,
            &mut self.rng,
        )
    }

    /// The prior sd of each hyperparameter. With many inputs, each is trusted less to stand out.
    fn prior_sds(&self) -> Vec<f64> {
        let (knobs, crowding) = (self.knobs, (1.0 + self.knobs.inputs as f64 / 30.0).sqrt());
        let sd = |knob: usize| match knob {
            Knobs::OVERALL_GAIN => 3.0,
            _ if knob < knobs.group_scope(0) => 1.0,
            _ if knob < knobs.relevance(0) => 0.7,
            _ if knob < knobs.input_scope(0) => 0.7 / crowding,
            _ if knob < knobs.own_scope(0, 0) => 0.7 / crowding,
            _ => 0.5 / crowding,
        };
        (0..knobs.len()).map(sd).collect()
    }

    /// Returns how many weights the data determine.
    fn tune(
        &mut self,
        response: &Response,
        round: &Round,
        nodes: usize,
        report: &dyn Fn(usize) -> Result<()>,
    ) -> Result<f64> {
        let rows = sample(&mut self.rng, self.encoded.rows(), round.rows.min(self.encoded.rows()))
            .into_vec();
        let (design, mut response) = (self.draw(nodes), response.take(&rows));
        let start = design.realize(&self.setting);
        let expanded = start.expand(self.encoded.pick_rows(&rows));
        let features = start.apply(&expanded);
        response.discount_outliers(&features);
        self.setting[Knobs::OVERALL_GAIN] -= 0.5 * best_evidence(&features, &response).1.ln();
        let (sds, mut evaluations) = (self.prior_sds(), 0);
        // Searching in units of these widths evens out the curvature.
        let widths: Vec<f64> = sds.iter().map(|sd| sd.min(0.7)).collect();
        let setting_at = |point: &[f64]| -> Vec<f64> {
            point.iter().zip(&widths).map(|(value, width)| value * width).collect()
        };
        let mut objective = |point: &[f64]| {
            evaluations += 1;
            report(evaluations)?;
            let setting = setting_at(point);
            let map = design.realize(&setting);
            let features = map.apply(&expanded);
            let Some(ridge) = Ridge::new(&features, &response, 1.0) else {
                return Ok((f64::NEG_INFINITY, Vec::new()));
            };
            let slopes = design.pull_back(
                &setting,
                &map,
                &expanded,
                &features,
                ridge.gradient(&features, &response),
            );
            let scores: Vec<f64> = setting.iter().zip(&sds).map(|(value, sd)| value / sd).collect();
            let gradient = (0..slopes.len())
                .map(|knob| (slopes[knob] - scores[knob] / sds[knob]) * widths[knob])
                .collect();
            Ok((ridge.log_evidence - 0.5 * dot(&scores, &scores), gradient))
        };
        let from = self.setting.iter().zip(&widths).map(|(value, width)| value / width).collect();
        let search = Search { evaluations: round.evaluations, tolerance: 0.05, longest_step: 1.5 };
        self.setting = setting_at(&maximize(&mut objective, from, &search)?.point);
        let map = design.realize(&self.setting);
        let features = map.apply(&expanded);
        let Some(ridge) = Ridge::new(&features, &response, 1.0) else { return Ok(nodes as f64) };
        let determined = ridge.determined();
        self.reallocate(&map, &determined);
        if response.expects_outliers() {
            response.reweight(&ridge, &features);
            self.row_weights.fill(0.0);
            rows.iter()
                .zip(&response.weights)
                .for_each(|(&row, &weight)| self.row_weights[row] = weight + f64::MIN_POSITIVE);
        }
        Ok(determined.iter().sum())
    }

    /// Gives more nodes to the groups whose weights the data determine.
    fn reallocate(&mut self, map: &FittedMap, determined: &[f64]) {
        let mut determined = determined.iter();
        let used: Vec<f64> = map
            .layers
            .iter()
            .map(|layer| determined.by_ref().take(layer.gains.len()).sum::<f64>().max(0.0))
            .collect();
        let floor = 0.05 * used.iter().sum::<f64>() + 1e-3;
        self.shares = used.iter().map(|used| used + floor).collect();
    }
}
