//! The pool of features that the pilot draws on, and the part of it that the model is shown.

use crate::blocks::{Blocks, CONES, FIRST_LINKS};
use crate::budget::Budget;
use crate::growth::LEAST_GAIN;
use crate::inputs::Extra;
use crate::metric::Learnt;
use crate::sample::Encoded;
use crate::tuner::Tuner;
use rvfl_core::random::Rng;
use rvfl_linalg::{Matrix, Precision};
use rvfl_model::features::{Basis, Coding, Cones, Encoder, Metric};

/// Beyond this many nodes for each weight that the data determine, more only cost time.
const NODES_PER_DETERMINED: f64 = 5.0;
/// A kind of node with no use gets this many, in case more rows come.
const FEWEST_NODES: f64 = 40.0;

/// A label's variance starts at about a fifth of the noise's.
const LABEL_GAIN: f64 = 0.3;

/// The blocks of links. Each column with many labels adds one more.
const ON_INPUTS: usize = 0;
const ON_LINES: usize = 1;
pub const ON_LABELS: usize = 2;

/// All the inputs of a map: those of the nodes, then the extras.
pub struct Layout {
    pub encoder: Encoder,
    /// How many of the leading encoded inputs the nodes read.
    pub node_inputs: usize,
    /// An extra link's encoded column, and that of the warped input that it stands for.
    lines: Vec<(usize, usize)>,
    /// Whether they are worth their links.
    has_line_links: bool,
    /// The encoded columns of each column of labels.
    labels: Vec<std::ops::Range<usize>>,
    /// An encoded column of positions, and its number of labels.
    pub positions: Vec<(usize, usize)>,
}

impl Layout {
    pub fn new(of_nodes: &Encoder, extras: Vec<Extra>) -> Self {
        let ranges = of_nodes.ranges();
        let mut layout = Self {
            encoder: of_nodes.clone(),
            node_inputs: of_nodes.width(),
            lines: Vec::new(),
            has_line_links: true,
            labels: Vec::new(),
            positions: Vec::new(),
        };
        let mut column = 1 + of_nodes.width();
        for extra in extras {
            let input = match extra {
                Extra::Line(warped, input) => {
                    layout.lines.push((column, 1 + ranges[warped].start));
                    input
                }
                Extra::Labels(input) => {
                    layout.labels.push(column..column + input.slots.len());
                    input
                }
                Extra::Positions(input) => {
                    if let Coding::Position { levels } = &input.coding {
                        layout.positions.push((column, levels.len()));
                    }
                    input
                }
            };
            column += input.slots.len();
            layout.encoder.inputs.push(input);
        }
        layout
    }

    /// Keeps the links on unwarped inputs only if they help a linear fit to predict left-out rows. The
    /// evidence would keep them even where one wild value then ruins a prediction.
    pub fn weigh_lines(&mut self, tuner: &Tuner, rows: &Encoded, rng: &mut Rng) {
        if self.lines.is_empty() {
            return;
        }
        let plain = tuner.draw(0, rows, rng);
        let [without, with] = [plain.clone(), self.blocks(plain, false).basis].map(|basis| {
            let left_out = rows.response.left_out(&basis.apply(&rows.inputs, Precision::Double));
            left_out
                .map_or(f64::NEG_INFINITY, |own| rows.response.least_squares_score(&own.residuals))
        });
        self.has_line_links = with >= without + LEAST_GAIN;
    }

    /// The metric on each warped input's own number, since normal scores close up gaps.
    pub fn unwarped(&self, metric: &Metric) -> Metric {
        let mut sources: Vec<Option<usize>> = (0..metric.scales.len()).map(Some).collect();
        for &(column, warped) in &self.lines {
            sources.resize(sources.len().max(column), None);
            sources.swap(column - 1, warped - 1);
        }
        let scale = |source: &Option<usize>| source.map_or(0.0, |input| metric.scales[input]);
        let directions = Matrix::from_fn(sources.len(), metric.directions.cols(), |input, own| {
            sources[input].map_or(0.0, |input| metric.directions[(input, own)])
        });
        Metric { scales: sources.iter().map(scale).collect(), directions }
    }

    /// Adds the extras' links to a basis from the tuner. Links on labels need all the rows.
    pub fn blocks(&self, mut basis: Basis, has_labels: bool) -> Blocks {
        let bias = basis.links.pop();
        let mut of_links = vec![ON_INPUTS; basis.links.len()];
        // The tuner's links are in the order of their columns, or absent.
        let has_lines = self.has_line_links && !of_links.is_empty();
        for &(column, warped) in self.lines.iter().filter(|_| has_lines) {
            basis.links.push((column, basis.links[warped - 1].1));
            of_links.push(ON_LINES);
        }
        for (index, columns) in self.labels.iter().enumerate().filter(|_| has_labels) {
            basis.links.extend(columns.clone().map(|column| (column, LABEL_GAIN)));
            of_links.resize(basis.links.len(), ON_LABELS + index);
        }
        basis.links.extend(bias);
        Blocks::new(basis, &of_links)
    }
}

pub struct Pool {
    pub blocks: Blocks,
    /// What suits its Gram matrix.
    pub precision: Precision,
}

/// How many nodes there are of each kind.
#[derive(Debug, Clone, Copy)]
struct Counts {
    random: usize,
    cones: usize,
}

pub struct Recipe<'a> {
    pub layout: &'a Layout,
    pub tuner: Tuner,
    pub learnt: &'a Learnt,
    /// The number of nodes, if the model gives it.
    pub nodes: Option<usize>,
    pub budget: &'a Budget,
}

impl Recipe<'_> {
    fn draw(&self, counts: Counts, rows: &Encoded, has_labels: bool, rng: &mut Rng) -> Blocks {
        let centres = rows.centres(counts.cones, &self.learnt.metric, rng);
        let random = counts.random + self.nodes.map_or(0, |_| counts.cones - centres.rows());
        let mut basis = self.tuner.draw(random, rows, rng);
        basis.cones =
            (centres.rows() > 0).then(|| Cones::new(self.learnt.metric.clone(), &centres));
        self.layout.blocks(basis, has_labels)
    }

    /// A trial on the `seen` rows shares out the nodes, by the weights that each kind determines.
    pub fn pool(mut self, seen: &Encoded, all: &Encoded, rng: &mut Rng) -> Pool {
        let &Budget { trial_nodes, trial_cones, pool_nodes, .. } = self.budget;
        let affordable = (pool_nodes as f64 * all.response.share_of_budget()) as usize;
        let most = self
            .nodes
            .unwrap_or(most_nodes(all.len(), self.tuner.encoder.inputs.len()).min(affordable));
        let mut counts = Counts { random: trial_nodes.min(most), cones: trial_cones.min(most) };
        let mut trial = self.draw(counts, seen, false, rng);
        trial.penalties[CONES] = self.learnt.penalty;
        let fit = trial.fit(seen, updates(trial.basis.width()));
        let determined = fit.as_ref().map_or(vec![1.0; FIRST_LINKS], |fit| fit.determined.clone());
        self.tuner.reallocate(&determined[..CONES]);

        // What the data determine grows about as the root of the rows.
        let growth = all.len() as f64 / seen.len() as f64;
        let wanted = [determined[..CONES].iter().sum(), determined[CONES]]
            .map(|own| FEWEST_NODES + NODES_PER_DETERMINED * own * growth.sqrt());
        let total = wanted[0] + wanted[1];
        let size = self.nodes.unwrap_or(most.min((total as usize).max(trial_nodes)));
        counts.cones = (size as f64 * wanted[1] / total) as usize;
        // A model that gives the number of nodes is shown them all.
        if self.nodes.is_some() {
            counts.cones = counts.cones.min(most_shown_cones(all.len()));
        }
        counts.random = size - counts.cones;
        let mut blocks = self.draw(counts, all, true, rng);
        blocks.penalties[..trial.penalties.len()].copy_from_slice(&trial.penalties);
        let suits_single = fit.is_some_and(|fit| Blocks::suits_single(growth * fit.signal));
        Pool {
            precision: Precision::for_product(all.len() * blocks.basis.width(), suits_single),
            blocks,
        }
    }
}

/// Two for each row can fit any target, and few inputs need few nodes.
pub fn most_nodes(rows: usize, inputs: usize) -> usize {
    (2 * rows).max(50).min(200 * inputs * inputs)
}

/// The model reads all of these, so their number grows only with the root of the row count.
pub fn untuned_nodes(rows: usize, inputs: usize) -> usize {
    most_nodes(rows, inputs).min((25.0 * (rows as f64).sqrt()).clamp(50.0, 2_000.0) as usize)
}

/// As many updates of the penalties as take about a fifth of a second, at two thirds of a cube each.
pub fn updates(features: usize) -> usize {
    (5_000_000_000 / features.pow(3)).clamp(1, 60)
}

/// A cone can absorb the noise of the row that it is centred on, but not that of a new row. So the
/// model sees cones on few rows, and learns the noise from the others. With one on every row, 90%
/// intervals covered as little as a half.
pub fn most_shown_cones(rows: usize) -> usize {
    rows / 5
}

/// The most features that the model may read.
pub struct Limits {
    pub nodes: usize,
    /// Among the nodes.
    pub cones: usize,
    pub links: usize,
}

/// The features for the model to read: nodes shared out by what the data have `determined` in each
/// block, and the whole blocks of links that fit.
pub fn shown(blocks: &Blocks, determined: &[f64], most: Limits) -> Vec<usize> {
    let mut quotas = vec![0; determined.len()];
    blocks.of_feature.iter().for_each(|&block| quotas[block] += 1);
    if blocks.basis.nodes() > most.nodes {
        let claims: Vec<f64> = determined[..=CONES].iter().map(|own| own + 1.0).collect();
        let total: f64 = claims.iter().sum();
        for (quota, claim) in quotas.iter_mut().zip(claims) {
            *quota = (*quota).min((most.nodes as f64 * claim / total).ceil() as usize);
        }
    }
    quotas[CONES] = quotas[CONES].min(most.cones);
    let mut links_left = most.links;
    for (block, (quota, determined)) in
        quotas.iter_mut().zip(determined).skip(FIRST_LINKS).enumerate()
    {
        // Links on many labels are dear, and left out unless they determine a weight.
        let is_wanted = *quota <= links_left && (block < ON_LABELS || *determined >= 1.0);
        *quota *= usize::from(is_wanted);
        links_left -= *quota;
    }
    let has_room = |feature: &usize| {
        let quota = &mut quotas[blocks.of_feature[*feature]];
        std::mem::replace(quota, quota.saturating_sub(1)) > 0
    };
    (0..blocks.of_feature.len()).filter(has_room).collect()
}
