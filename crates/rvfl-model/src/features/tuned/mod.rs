//! `rvfl(x)`: random nodes whose distribution is tuned to the evidence of a ridge regression.

mod design;
mod evidence;
mod inputs;
mod tuner;

use super::{Encoder, FittedMap, Request};
use design::BIAS;
use rvfl_core::stats::{evenly_spaced, variance};
use rvfl_core::{Result, Stage};
use rvfl_linalg::Matrix;
use tuner::{Round, Tuner};

/// A small first round finds the scopes cheaply; the second refines them nearer full size.
const ROUNDS: [Round; 2] = [
    Round { rows: 3_000, share: 0.0, evaluations: 30 },
    Round { rows: 8_000, share: 1.0 / 3.0, evaluations: 20 },
];
const MANY_INPUTS: usize = 50;
const FEW_NODES: usize = 300;
/// Beyond this many nodes for each weight that the data determine, more only cost time.
const NODES_PER_DETERMINED: f64 = 6.0;

/// A map on its way. `auto` looks at it after the first round, and hands it on if it can.
pub struct Tuning {
    tuner: Tuner,
    nodes: usize,
}

impl Tuning {
    /// Encodes the inputs and runs the first round.
    pub fn start(request: &Request) -> Result<Self> {
        let encoder = choose_encoder(request)?;
        let encoded = encoder.encode(&request.survey.sample)?;
        let tuner = Tuner::new(encoder, encoded, classes(request), request.rng());
        let nodes = request.map.options.nodes.unwrap_or(most_nodes(request, &tuner.encoder));
        Self { tuner, nodes }.after_round(0, request)
    }

    fn after_round(mut self, index: usize, request: &Request) -> Result<Self> {
        let has_inputs = !self.tuner.encoder.inputs.is_empty();
        let Some(response) = request.response.as_ref().filter(|_| has_inputs) else {
            return Ok(self);
        };
        let budget = |rounds: &[Round]| rounds.iter().map(|round| round.evaluations).sum::<usize>();
        let report = |done| {
            request.context.report(
                Stage::Features,
                budget(&ROUNDS[..index]) + done,
                budget(&ROUNDS),
            )
        };
        let round = &ROUNDS[index];
        let size = self.nodes.min(((round.share * self.nodes as f64) as usize).max(FEW_NODES));
        let determined = self.tuner.tune(response, round, size, &report)?;
        // What the data determine grows about as the root of the rows.
        let growth =
            (request.survey.rows as f64 / round.rows.min(self.tuner.encoded.rows()) as f64).sqrt();
        let wanted = ((NODES_PER_DETERMINED * determined * growth) as usize).max(FEW_NODES);
        self.nodes = request
            .map
            .options
            .nodes
            .unwrap_or(wanted.min(most_nodes(request, &self.tuner.encoder)));
        Ok(self)
    }

    /// How many nodes the finished map would have.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// The map as it stands, with at most this many nodes.
    pub fn draft(&self, most: usize) -> FittedMap {
        let nodes = if self.tuner.encoder.inputs.is_empty() { 0 } else { self.nodes.min(most) };
        let mut map = self.tuner.draw_map(nodes);
        normalize(&mut map, &self.tuner.encoded);
        map
    }

    pub fn finish(self, request: &Request) -> Result<FittedMap> {
        let mut map = self.after_round(1, request)?.draft(usize::MAX);
        map.is_tuned = request.response.is_some() && map.nodes() > 0;
        if !request.map.options.bias {
            map.links.retain(|link| *link != (0, BIAS));
            // Constant inputs leave nothing else, and a map must have a feature.
            if map.width() == 0 {
                map.links.push((0, 0.0));
            }
        }
        Ok(map)
    }
}

fn classes(request: &Request) -> usize {
    request.response.as_ref().map_or(0, |response| response.classes)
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
        let tuner =
            Tuner::new(encoder.clone(), encoder.encode(&table)?, classes(request), request.rng());
        let map = tuner.draw_map(FEW_NODES);
        Ok(map.apply(&map.expand(tuner.encoded)))
    };
    let by_range = inputs::by_range(&warped, request)?;
    let candidates = [features(&warped)?, features(&by_range)?];
    response.discount_outliers(&candidates[0]);
    let [first, second] = candidates.map(|features| response.evidence_for(&features));
    Ok(if second > first { by_range } else { warped })
}

/// Grows with the root of the row count. Few inputs need few nodes, and a class says less about a
/// row than a number does, while each class multiplies the weights.
fn most_nodes(request: &Request, encoder: &Encoder) -> usize {
    let rows = request.survey.rows;
    let inputs = encoder.inputs.len();
    let (per_root, most) = match classes(request) {
        0 => (25.0, 2_500.0),
        classes => {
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
