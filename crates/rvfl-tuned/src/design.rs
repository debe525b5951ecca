//! The random part of `rvfl(x)`, and how a few hyperparameters shape it.
//!
//! Nodes come in groups. Each node is centred between training rows, and reads a random subset of the
//! inputs with a random steepness. What is tuned is shared by many nodes: a scope for each group
//! and input, a gain for each group, and a relevance for each input.

use crate::centres::between_neighbours;
use rand::seq::IndexedRandom;
use rand_distr::{Distribution, weighted::WeightedIndex};
use rvfl_core::random::{Rng, normal};
use rvfl_linalg::{Matrix, dot};
use rvfl_model::features::{Activation, Basis, Encoder, Layer};
use std::ops::Range;

/// The constant feature's value: large, so that a prior shared with the nodes barely shrinks it.
pub const BIAS: f64 = 30.0;

/// A kind of node.
#[derive(Debug, Clone, Copy)]
pub struct Group {
    pub activation: Activation,
    /// How many inputs a node reads; `None` for all.
    pub fan_in: Option<usize>,
    /// The starting scope, for inputs of unit variance and per root of the fan-in.
    pub scope: f64,
    /// The sd of a node's log steepness.
    pub variety: f64,
    /// Its starting share of the nodes.
    pub share: f64,
}

const fn group(
    activation: Activation,
    fan_in: Option<usize>,
    scope: f64,
    variety: f64,
    share: f64,
) -> Group {
    Group { activation, fan_in, scope, variety, share }
}

/// Broad and sharp bumps for smooth and local structure, bumps in three inputs for interactions,
/// steps in one input for additive effects, and ridges for trends along a direction.
pub const GROUPS: [Group; 5] = [
    group(Activation::Bump, None, 0.8, 0.3, 3.0),
    group(Activation::Bump, None, 2.0, 0.3, 3.0),
    group(Activation::Bump, Some(3), 2.0, 0.5, 2.0),
    group(Activation::Tanh, Some(1), 2.0, 0.8, 1.5),
    group(Activation::Tanh, None, 0.7, 0.5, 1.0),
];

#[derive(Debug, Clone)]
struct Node {
    inputs: Vec<usize>,
    /// An encoded column, the node's random weight on it, and its centre there.
    taps: Vec<(usize, f64, f64)>,
}

/// Where each hyperparameter lies in one vector. All are logarithms with a prior centred on zero.
#[derive(Debug, Clone, Copy)]
pub struct Hyperparameters {
    pub inputs: usize,
    pub has_links: bool,
}

impl Hyperparameters {
    pub const OVERALL_GAIN: usize = 0;

    /// The direct links count as one more group.
    pub fn gain(&self, group: usize) -> usize {
        1 + group
    }

    pub fn group_scope(&self, group: usize) -> usize {
        2 + GROUPS.len() + group
    }

    pub fn relevance(&self, input: usize) -> usize {
        2 + 2 * GROUPS.len() + input
    }

    pub fn input_scope(&self, input: usize) -> usize {
        self.relevance(self.inputs) + input
    }

    pub fn own_scope(&self, group: usize, input: usize) -> usize {
        self.input_scope(self.inputs) + group * self.inputs + input
    }

    pub fn len(&self) -> usize {
        self.own_scope(GROUPS.len(), 0)
    }

    /// With many inputs, each is trusted less to stand out.
    pub fn prior_sds(&self, rows: usize) -> Vec<f64> {
        let of_input = support(rows, self.inputs) / crowding(self.inputs).sqrt();
        let sd = |place: usize| match place {
            Self::OVERALL_GAIN => 3.0,
            _ if place < self.group_scope(0) => 1.0,
            _ if place < self.relevance(0) => 0.7,
            _ if place < self.own_scope(0, 0) => 0.7 * of_input,
            _ => 0.5 * of_input,
        };
        (0..self.len()).map(sd).collect()
    }

    /// The hyperparameters whose sum is the log scope of one input in one group.
    pub fn scope_terms(&self, group: usize, input: usize) -> [usize; 3] {
        [self.group_scope(group), self.input_scope(input), self.own_scope(group, input)]
    }
}

/// Divides each input's prior variances, so that their sum is bounded in a wide table.
fn crowding(inputs: usize) -> f64 {
    1.0 + inputs as f64 / 30.0
}

/// From 0 to 1: how far so many rows support a setting for each input. With few, such settings would
/// fit the noise, and intervals would be too narrow.
pub fn support(rows: usize, inputs: usize) -> f64 {
    /// Where support is a half. With fewer, tuned nodes predicted no better than untuned ones.
    const ROWS_PER_INPUT: f64 = 15.0;
    let odds = (rows as f64 * crowding(inputs) / (ROWS_PER_INPUT * inputs as f64)).powi(2);
    odds / (1.0 + odds)
}

/// Drawn nodes, still free to be reshaped.
pub struct Design {
    places: Hyperparameters,

    /// The input that each encoded column comes from.
    owners: Vec<usize>,
    nodes: Vec<Vec<Node>>,
}

impl Design {
    /// Draws `counts[group]` nodes, centred near rows of `encoded` in proportion to `row_weights`.
    /// Nodes with a small fan-in prefer the inputs that `setting` makes relevant.
    pub fn draw(
        places: Hyperparameters,
        encoder: &Encoder,
        encoded: &Matrix,
        row_weights: &[f64],
        setting: &[f64],
        counts: &[usize],
        rng: &mut Rng,
    ) -> Self {
        let (ranges, all): (Vec<Range<usize>>, Vec<usize>) =
            (encoder.ranges(), (0..places.inputs).collect());
        let rows = WeightedIndex::new(row_weights).expect("some row has a positive weight");
        let near: Vec<usize> = (0..counts.iter().sum()).map(|_| rows.sample(rng)).collect();
        let inputs = encoded.view().cols(1..1 + encoder.width()).to_matrix();
        let centres = between_neighbours(&inputs, &inputs, &near, rng).t().to_matrix();
        let mut centres = centres.columns();
        let draw_group = |(index, (group, &count)): (usize, (&Group, &usize))| {
            let preference = |&input: &usize| {
                (setting[places.relevance(input)]
                    + 0.5
                        * (setting[places.input_scope(input)]
                            + setting[places.own_scope(index, input)]))
                .exp()
            };
            let draw_node = |_| {
                let inputs: Vec<usize> = match group.fan_in.filter(|&fan_in| fan_in < all.len()) {
                    Some(fan_in) => all
                        .sample_weighted(rng, fan_in, preference)
                        .expect("the weights are positive")
                        .copied()
                        .collect(),
                    None => all.clone(),
                };
                let centre = centres.next().expect("each node has a centre");
                let steepness = group.scope * (group.variety * normal(rng)).exp()
                    / (inputs.len() as f64).sqrt();
                let is_directed = group.activation != Activation::Bump
                    && (inputs.len() > 1 || ranges[inputs[0]].len() > 1);
                let tap = |column: usize| {
                    (
                        column,
                        if is_directed { steepness * normal(rng) } else { steepness },
                        centre[column],
                    )
                };
                Node {
                    taps: inputs.iter().flat_map(|&input| ranges[input].clone()).map(tap).collect(),
                    inputs,
                }
            };
            (0..count).map(draw_node).collect()
        };
        let nodes = GROUPS.iter().zip(counts).enumerate().map(draw_group).collect();
        let owners = ranges
            .iter()
            .enumerate()
            .flat_map(|(input, range)| range.clone().map(move |_| input))
            .collect();
        Self { places, owners, nodes }
    }

    fn scopes(&self, setting: &[f64], group: usize) -> Vec<f64> {
        let scope = |input| {
            self.places
                .scope_terms(group, input)
                .iter()
                .map(|&place| setting[place])
                .sum::<f64>()
                .exp()
        };
        (0..self.places.inputs).map(scope).collect()
    }

    /// The inputs whose mean relevance scales a node: its own, if it reads only some.
    fn judged_by<'n>(&self, node: &'n Node) -> &'n [usize] {
        if node.inputs.len() < self.places.inputs { &node.inputs } else { &[] }
    }

    fn gain(&self, setting: &[f64], group: usize, inputs: &[usize], peers: usize) -> f64 {
        let relevance: f64 = inputs
            .iter()
            .map(|&input| setting[self.places.relevance(input)] / inputs.len() as f64)
            .sum();
        (setting[Hyperparameters::OVERALL_GAIN] + setting[self.places.gain(group)] + relevance)
            .exp()
            / (peers as f64).sqrt()
    }

    pub fn realize(&self, setting: &[f64]) -> Basis {
        let width = self.owners.len();
        let layer = |(group, nodes): (usize, &Vec<Node>)| {
            let (activation, scopes) = (GROUPS[group].activation, self.scopes(setting, group));
            let mut weights = Matrix::zeros(activation.fan(width), nodes.len());
            weights.change_columns(&|node, weights| {
                for &(column, weight, centre) in &nodes[node].taps {
                    let slope = weight * scopes[self.owners[column]];
                    if activation == Activation::Bump {
                        // −½ slope² (input − centre)², multiplied out.
                        weights[0] -= 0.5 * (slope * centre).powi(2);
                        (weights[1 + column], weights[1 + width + column]) =
                            (slope * slope * centre, -0.5 * slope * slope);
                    } else {
                        weights[0] -= slope * centre;
                        weights[1 + column] = slope;
                    }
                }
            });
            Layer {
                activation,
                weights,
                gains: nodes
                    .iter()
                    .map(|node| self.gain(setting, group, self.judged_by(node), nodes.len()))
                    .collect(),
            }
        };
        let link = |column: usize| {
            (
                1 + column,
                self.gain(
                    setting,
                    self.nodes.len(),
                    &self.owners[column..=column],
                    4 * self.places.inputs,
                ),
            )
        };
        let links =
            (0..width).filter(|_| self.places.has_links).map(link).chain([(0, BIAS)]).collect();
        Basis {
            layers: self.nodes.iter().enumerate().map(layer).collect(),
            links,
            ..Basis::default()
        }
    }

    /// Carries a gradient by the features back to the hyperparameters. `by_feature` gives it for a
    /// range of features at a time, which then stay in cache.
    pub fn pull_back(
        &self,
        setting: &[f64],
        map: &Basis,
        expanded: &Matrix,
        features: &Matrix,
        by_feature: &dyn Fn(Range<usize>) -> Matrix,
    ) -> Vec<f64> {
        const STRIP: usize = 96;
        let mut gradient = vec![0.0; self.places.len()];
        let mut first = 0;
        for (group, (nodes, layer)) in self.nodes.iter().zip(&map.layers).enumerate() {
            let scopes = self.scopes(setting, group);
            let mut by_scope = vec![0.0; self.places.inputs];
            for (nodes, gains) in nodes.chunks(STRIP).zip(layer.gains.chunks(STRIP)) {
                let mut by_sum = by_feature(first..first + nodes.len());
                for (own, (node, gain)) in nodes.iter().zip(gains).enumerate() {
                    let values = features.col(first + own);
                    self.add_to_gains(
                        &mut gradient,
                        group,
                        self.judged_by(node),
                        dot(by_sum.col(own), values),
                    );
                    let pairs = by_sum.col_mut(own).iter_mut().zip(values);
                    match layer.activation {
                        Activation::Bump => pairs.for_each(|(slope, value)| *slope *= value),
                        _ => pairs.for_each(|(slope, value)| {
                            *slope *= gain - value * value * gain.recip()
                        }),
                    }
                }
                let by_weight =
                    expanded.view().cols(0..layer.weights.rows()).t().times(by_sum.view());
                for (node, by_weight) in nodes.iter().zip(by_weight.columns()) {
                    self.add_to_scopes(&mut by_scope, &scopes, layer.activation, node, by_weight);
                }
                first += nodes.len();
            }
            for (input, slope) in by_scope.into_iter().enumerate() {
                self.places
                    .scope_terms(group, input)
                    .into_iter()
                    .for_each(|place| gradient[place] += slope);
            }
        }
        let links = if self.places.has_links { self.owners.len() } else { 0 };
        for (link, slopes) in by_feature(first..first + links).columns().enumerate() {
            let by_log_gain = dot(slopes, features.col(first + link));
            self.add_to_gains(&mut gradient, GROUPS.len(), &self.owners[link..=link], by_log_gain);
        }
        gradient
    }

    fn add_to_gains(&self, gradient: &mut [f64], group: usize, inputs: &[usize], by_log_gain: f64) {
        gradient[Hyperparameters::OVERALL_GAIN] += by_log_gain;
        gradient[self.places.gain(group)] += by_log_gain;
        for &input in inputs {
            gradient[self.places.relevance(input)] += by_log_gain / inputs.len() as f64;
        }
    }

    /// From the gradient by one node's weights to that by each input's log scope.
    fn add_to_scopes(
        &self,
        by_scope: &mut [f64],
        scopes: &[f64],
        activation: Activation,
        node: &Node,
        by_weight: &[f64],
    ) {
        for &(column, weight, centre) in &node.taps {
            let slope = weight * scopes[self.owners[column]];
            let linear = by_weight[1 + column] - centre * by_weight[0];
            by_scope[self.owners[column]] += match activation {
                Activation::Bump => {
                    let by_square = by_weight[1 + self.owners.len() + column];
                    -slope * slope * (by_square - centre * (linear + by_weight[1 + column]))
                }
                _ => slope * linear,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Evidence;
    use rvfl_core::random::{noise, stream};
    use rvfl_model::features::{Coding, Input, Response};
    use rvfl_model::features::{Scaling, Slot};

    #[test]
    fn the_evidence_gradient_matches_finite_differences() {
        let rng = &mut stream(0, "test", 0);
        let input = |slots| Input {
            name: String::new(),
            coding: Coding::Number { warp: None, range: [0.0, 1.0], is_clamped: false },
            slots: vec![Slot::new(0.0, 1.0, [0.0, 1.0], Scaling::None); slots],
        };
        let (encoder, places) = (
            Encoder { inputs: [1, 2, 1, 1].map(input).to_vec() },
            Hyperparameters { inputs: 4, has_links: true },
        );
        let mut encoded = Matrix::column(vec![1.0; 40]);
        encoded.append(noise(40, 5, rng).values());
        let response =
            Response::plain(noise(40, 2, rng), (0..40).map(|row| f64::from(1 + row % 3)).collect());
        let setting: Vec<f64> =
            noise(places.len(), 1, rng).values().iter().map(|value| 0.3 * value).collect();
        let design =
            Design::draw(places, &encoder, &encoded, &[1.0; 40], &setting, &[4; GROUPS.len()], rng);
        let map = design.realize(&setting);

        let mut evidence = Evidence::new(&design, &encoded, &response, &vec![1.0; map.width()]);
        for (place, found) in evidence.with_gradient(&setting).unwrap().1.into_iter().enumerate() {
            let [ahead, behind] = [1e-5, -1e-5].map(|step| {
                let mut moved = setting.clone();
                moved[place] += step;
                evidence.with_gradient(&moved).unwrap().0
            });
            assert!((found - (ahead - behind) / 2e-5).abs() < 1e-5, "hyperparameter {place}");
        }
    }
}
