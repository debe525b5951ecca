//! `rvfl(x)`: random nodes whose distribution is tuned to the evidence of a ridge regression.

mod design;
mod inputs;

use super::ridge::{Ridge, best_evidence};
use super::{Encoder, FittedMap, Request, Response};
use crate::optimize::{Search, maximize};
use crate::random::Rng;
use crate::stats::variance;
use crate::{Result, Stage, knob};
use design::{BIAS, Design, Knobs};
use rand::seq::index::sample;
use rvfl_linalg::{Matrix, dot};

/// One round of tuning: its sizes, and how many times it may evaluate the evidence.
struct Round {
    rows: usize,
    nodes: usize,
    evaluations: usize,
}

pub(super) fn fit(request: &Request) -> Result<FittedMap> {
    let (options, encoder) = (&request.map.options, inputs::encoder(request)?);
    if encoder.inputs.is_empty() {
        return Ok(FittedMap {
            links: vec![(0, if options.bias { BIAS } else { 0.0 })],
            ..FittedMap::new(encoder, Vec::new(), options)
        });
    }
    let encoded = encoder.encode(&request.survey.sample)?;
    let outputs = request.response.as_ref().map_or(1, |response| response.targets.cols());
    let nodes = options
        .nodes
        .unwrap_or_else(|| suitable_nodes(request.survey.rows, encoder.inputs.len(), outputs));
    let knobs = Knobs { groups: design::groups(), inputs: encoder.inputs.len() };
    let mut tuner = Tuner {
        setting: vec![0.0; knobs.len()],
        shares: knobs.groups.iter().map(|group| group.share).collect(),
        row_weights: vec![1.0; encoded.rows()],
        knobs: &knobs,
        encoder: &encoder,
        encoded: &encoded,
        rng: request.rng(),
    };
    if let Some(response) = &request.response {
        let rounds = [
            Round {
                rows: knob("R1", 3000.0) as usize,
                nodes: nodes.min(knob("D1", 300.0) as usize),
                evaluations: knob("E1", 30.0) as usize,
            },
            Round {
                rows: knob("R2", 8000.0) as usize,
                nodes: nodes.min((knob("D2", 0.4) * nodes as f64).max(300.0) as usize),
                evaluations: knob("E2", 20.0) as usize,
            },
        ];
        for (index, round) in rounds.iter().enumerate() {
            tuner.tune(response, round, &|done| {
                request.options.report(
                    Stage::Features,
                    index * round.evaluations + done,
                    rounds.len() * round.evaluations,
                )
            })?;
        }
    }
    let mut map = tuner.draw(nodes).realize(&tuner.setting);
    normalize(&mut map, &encoded);
    if !options.bias {
        map.links.pop();
    }
    Ok(FittedMap { is_tuned: request.response.is_some(), ..map })
}

fn suitable_nodes(rows: usize, inputs: usize, outputs: usize) -> usize {
    let by_rows = (knob("NODES", 25.0) * (rows as f64).sqrt())
        .min(1.5 * rows as f64)
        .clamp(50.0, knob("MAXN", 2500.0));
    let by_inputs = 150.0 * (inputs * inputs) as f64;
    (by_rows.min(by_inputs) / (outputs as f64).powf(0.3)) as usize
}

/// Scales all features but the bias so that their variances over the rows sum to 1. A prior with
/// sd s on the weights then lets the function vary by about s, at any number of nodes.
fn normalize(map: &mut FittedMap, encoded: &Matrix) {
    const ROWS: usize = 1_000;
    let rows: Vec<usize> = (0..encoded.rows()).step_by(encoded.rows().div_ceil(ROWS)).collect();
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
        let (knobs, crowding) =
            (self.knobs, (1.0 + self.knobs.inputs as f64 / knob("CROWD", 30.0)).sqrt());
        let sd = |knob_: usize| match knob_ {
            Knobs::OVERALL_GAIN => 3.0,
            _ if knob_ < knobs.group_scope(0) => knob("PG", 1.0),
            _ if knob_ < knobs.relevance(0) => knob("PS", 0.7),
            _ if knob_ < knobs.input_scope(0) => knob("PR", 0.7) / crowding,
            _ if knob_ < knobs.own_scope(0, 0) => knob("PI", 0.7) / crowding,
            _ => knob("PO", 0.5) / crowding,
        };
        (0..knobs.len()).map(sd).collect()
    }

    fn tune(
        &mut self,
        response: &Response,
        round: &Round,
        report: &dyn Fn(usize) -> Result<()>,
    ) -> Result<()> {
        let rows = sample(&mut self.rng, self.encoded.rows(), round.rows.min(self.encoded.rows()))
            .into_vec();
        let (design, mut response) = (self.draw(round.nodes), response.take(&rows));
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
        if let Some(ridge) = Ridge::new(&features, &response, 1.0) {
            self.reallocate(&map, &ridge.determined());
            let residuals = ridge.residuals(&features, &response);
            let size = |row: usize| residuals.row(row).iter().map(|r| r * r).sum::<f64>().sqrt();
            let typical =
                (0..rows.len()).map(size).sum::<f64>() / rows.len() as f64 + f64::MIN_POSITIVE;
            response.reweight(&ridge, &features);
            self.row_weights.fill(if response.expects_outliers() { 0.0 } else { 1.0 });
            rows.iter().enumerate().for_each(|(i, &row)| {
                self.row_weights[row] =
                    response.weights[i] * (0.5 + 0.5 * size(i) / typical).powf(knob("RES", 0.0))
            });
            if knob("SHOW", 0.0) > 0.0 {
                eprintln!("ev {:.1} shares {:.0?}", ridge.log_evidence, self.shares);
                for g in 0..self.knobs.groups.len() {
                    eprintln!(
                        "  gain {:.2} {:.1?}",
                        self.setting[1 + g],
                        (0..self.knobs.inputs.min(14))
                            .map(|i| self
                                .knobs
                                .scope_terms(g, i)
                                .iter()
                                .map(|&k| self.setting[k])
                                .sum::<f64>())
                            .collect::<Vec<_>>()
                    );
                }
            }
        }
        Ok(())
    }

    /// Gives more nodes to the groups whose weights the data determine.
    fn reallocate(&mut self, map: &FittedMap, determined: &[f64]) {
        let mut determined = determined.iter();
        let used: Vec<f64> = map
            .layers
            .iter()
            .map(|layer| determined.by_ref().take(layer.gains.len()).sum::<f64>().max(0.0))
            .collect();
        let floor = knob("FLOOR", 0.05) * used.iter().sum::<f64>() + 1e-3;
        self.shares = used.iter().map(|used| used + floor).collect();
    }
}
