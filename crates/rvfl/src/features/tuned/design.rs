//! The random part of `rvfl(x)`, and how a few hyperparameters shape it.
//!
//! Nodes come in groups. Each node is centred on a training row, and reads a random subset of the
//! inputs with a random steepness. What is tuned is shared by many nodes: a scope for each group
//! and input, a gain for each group, and a relevance for each input.

use crate::features::map::{Activation, Layer};
use crate::features::{Encoder, FittedMap};
use crate::random::{Rng, normal};
use rand::seq::IndexedRandom;
use rand_distr::{Distribution, weighted::WeightedIndex};
use rvfl_linalg::{Matrix, dot};
use std::ops::Range;

/// The constant feature's value: large, so that a prior shared with the nodes barely shrinks it.
pub(super) const BIAS: f64 = 30.0;

/// A kind of node.
#[derive(Debug, Clone, Copy)]
pub(super) struct Group {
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
pub(super) const GROUPS: [Group; 5] = [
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
#[derive(Debug, Clone)]
pub(super) struct Knobs {
    pub groups: &'static [Group],
    pub inputs: usize,
    pub has_links: bool,
}

impl Knobs {
    pub const OVERALL_GAIN: usize = 0;

    /// The direct links count as one more group.
    pub fn gain(&self, group: usize) -> usize {
        1 + group
    }

    pub fn group_scope(&self, group: usize) -> usize {
        2 + self.groups.len() + group
    }

    pub fn relevance(&self, input: usize) -> usize {
        2 + 2 * self.groups.len() + input
    }

    pub fn input_scope(&self, input: usize) -> usize {
        self.relevance(self.inputs) + input
    }

    pub fn own_scope(&self, group: usize, input: usize) -> usize {
        self.input_scope(self.inputs) + group * self.inputs + input
    }

    pub fn len(&self) -> usize {
        self.own_scope(self.groups.len(), 0)
    }

    /// The hyperparameters whose sum is the log scope of one input in one group.
    pub fn scope_terms(&self, group: usize, input: usize) -> [usize; 3] {
        [self.group_scope(group), self.input_scope(input), self.own_scope(group, input)]
    }
}

/// Drawn nodes, still free to be reshaped.
pub(super) struct Design<'a> {
    knobs: &'a Knobs,
    encoder: &'a Encoder,
    /// The input that each encoded column comes from.
    owners: Vec<usize>,
    nodes: Vec<Vec<Node>>,
}

impl<'a> Design<'a> {
    /// Draws `counts[group]` nodes, centred on rows of `encoded` in proportion to `row_weights`.
    /// Nodes with a small fan-in prefer the inputs that `setting` makes relevant.
    pub fn draw(
        knobs: &'a Knobs,
        encoder: &'a Encoder,
        encoded: &Matrix,
        row_weights: &[f64],
        setting: &[f64],
        counts: &[usize],
        rng: &mut Rng,
    ) -> Self {
        let (ranges, all): (Vec<Range<usize>>, Vec<usize>) =
            (encoder.ranges(), (0..knobs.inputs).collect());
        let rows = WeightedIndex::new(row_weights).expect("some row has a positive weight");
        let draw_group = |(index, (group, &count)): (usize, (&Group, &usize))| {
            let appeal = |&input: &usize| {
                (setting[knobs.relevance(input)]
                    + 0.5
                        * (setting[knobs.input_scope(input)]
                            + setting[knobs.own_scope(index, input)]))
                .exp()
            };
            let draw_node = |_| {
                let inputs: Vec<usize> = match group.fan_in.filter(|&fan_in| fan_in < all.len()) {
                    Some(fan_in) => all
                        .sample_weighted(rng, fan_in, appeal)
                        .expect("the weights are positive")
                        .copied()
                        .collect(),
                    None => all.clone(),
                };
                let (row, steepness) = (
                    rows.sample(rng),
                    group.scope * (group.variety * normal(rng)).exp()
                        / (inputs.len() as f64).sqrt(),
                );
                let is_directed = group.activation != Activation::Bump
                    && (inputs.len() > 1 || ranges[inputs[0]].len() > 1);
                let tap = |column: usize| {
                    (
                        column,
                        if is_directed { steepness * normal(rng) } else { steepness },
                        encoded[(row, 1 + column)],
                    )
                };
                Node {
                    taps: inputs.iter().flat_map(|&input| ranges[input].clone()).map(tap).collect(),
                    inputs,
                }
            };
            (0..count).map(draw_node).collect()
        };
        let nodes = knobs.groups.iter().zip(counts).enumerate().map(draw_group).collect();
        let owners = ranges
            .iter()
            .enumerate()
            .flat_map(|(input, range)| range.clone().map(move |_| input))
            .collect();
        Self { knobs, encoder, owners, nodes }
    }

    fn scopes(&self, setting: &[f64], group: usize) -> Vec<f64> {
        let scope = |input| {
            self.knobs
                .scope_terms(group, input)
                .iter()
                .map(|&knob| setting[knob])
                .sum::<f64>()
                .exp()
        };
        (0..self.knobs.inputs).map(scope).collect()
    }

    /// The inputs whose mean relevance scales a node: its own, if it reads only some.
    fn judged_by<'n>(&self, node: &'n Node) -> &'n [usize] {
        if node.inputs.len() < self.knobs.inputs { &node.inputs } else { &[] }
    }

    fn gain(&self, setting: &[f64], group: usize, inputs: &[usize], peers: usize) -> f64 {
        let relevance: f64 = inputs
            .iter()
            .map(|&input| setting[self.knobs.relevance(input)] / inputs.len() as f64)
            .sum();
        (setting[Knobs::OVERALL_GAIN] + setting[self.knobs.gain(group)] + relevance).exp()
            / (peers as f64).sqrt()
    }

    pub fn realize(&self, setting: &[f64]) -> FittedMap {
        let width = self.owners.len();
        let layer = |(group, nodes): (usize, &Vec<Node>)| {
            let (activation, scopes) =
                (self.knobs.groups[group].activation, self.scopes(setting, group));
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
                    4 * self.knobs.inputs,
                ),
            )
        };
        let links =
            (0..width).filter(|_| self.knobs.has_links).map(link).chain([(0, BIAS)]).collect();
        FittedMap {
            encoder: self.encoder.clone(),
            layers: self.nodes.iter().enumerate().map(layer).collect(),
            links,
            is_tuned: false,
            kept: None,
        }
    }

    /// Carries a gradient by the features back to the hyperparameters.
    pub fn pull_back(
        &self,
        setting: &[f64],
        map: &FittedMap,
        expanded: &Matrix,
        features: &Matrix,
        mut by_feature: Matrix,
    ) -> Vec<f64> {
        let (knobs, width, mut gradient) =
            (self.knobs, self.owners.len(), vec![0.0; self.knobs.len()]);
        let nodes =
            self.nodes.iter().enumerate().flat_map(|(group, nodes)| {
                nodes.iter().map(move |node| (group, self.judged_by(node)))
            });
        let links = self
            .owners
            .chunks(1)
            .filter(|_| self.knobs.has_links)
            .map(|input| (self.nodes.len(), input));
        for (feature, (group, inputs)) in nodes.chain(links).enumerate() {
            let by_log_gain = dot(by_feature.col(feature), features.col(feature));
            gradient[Knobs::OVERALL_GAIN] += by_log_gain;
            gradient[knobs.gain(group)] += by_log_gain;
            inputs.iter().for_each(|&input| {
                gradient[knobs.relevance(input)] += by_log_gain / inputs.len() as f64
            });
        }
        let kinds: Vec<_> = map
            .layers
            .iter()
            .flat_map(|layer| layer.gains.iter().map(|&gain| (layer.activation, gain)))
            .collect();
        by_feature.change_columns(&|feature, slopes| {
            let pairs = slopes.iter_mut().zip(features.col(feature));
            match kinds.get(feature) {
                Some((Activation::Bump, _)) => pairs.for_each(|(slope, value)| *slope *= value),
                Some((_, gain)) => {
                    pairs.for_each(|(slope, value)| *slope *= gain - value * value / gain)
                }
                None => {}
            }
        });
        let mut first = 0;
        for (group, (nodes, layer)) in self.nodes.iter().zip(&map.layers).enumerate() {
            let by_weight = expanded
                .view()
                .cols(0..layer.weights.rows())
                .t()
                .times(by_feature.view().cols(first..first + nodes.len()));
            let (scopes, mut by_scope) = (self.scopes(setting, group), vec![0.0; knobs.inputs]);
            for (node, by_weight) in nodes.iter().zip(by_weight.columns()) {
                for &(column, weight, centre) in &node.taps {
                    let (slope, linear) = (
                        weight * scopes[self.owners[column]],
                        by_weight[1 + column] - centre * by_weight[0],
                    );
                    by_scope[self.owners[column]] += match layer.activation {
                        Activation::Bump => {
                            -slope
                                * slope
                                * (by_weight[1 + width + column]
                                    - centre * (linear + by_weight[1 + column]))
                        }
                        _ => slope * linear,
                    };
                }
            }
            for (input, slope) in by_scope.into_iter().enumerate() {
                knobs
                    .scope_terms(group, input)
                    .into_iter()
                    .for_each(|knob| gradient[knob] += slope);
            }
            first += nodes.len();
        }
        gradient
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::encoder::{Scaling, Slot};
    use crate::features::{Coding, Input, Response, Ridge};
    use crate::random::{noise, stream};

    #[test]
    fn the_evidence_gradient_matches_finite_differences() {
        let rng = &mut stream(0, "test", 0);
        let input = |slots| Input {
            name: String::new(),
            coding: Coding::Number { warp: None, range: [0.0, 1.0] },
            slots: vec![Slot::new(0.0, 1.0, [0.0, 1.0], Scaling::None); slots],
        };
        let (encoder, knobs) = (
            Encoder { inputs: [1, 2, 1, 1].map(input).to_vec() },
            Knobs { groups: &GROUPS, inputs: 4, has_links: true },
        );
        let mut encoded = Matrix::column(vec![1.0; 40]);
        encoded.append(noise(40, 5, rng).values());
        let response =
            Response::plain(noise(40, 2, rng), (0..40).map(|row| f64::from(1 + row % 3)).collect());
        let setting: Vec<f64> =
            noise(knobs.len(), 1, rng).values().iter().map(|value| 0.3 * value).collect();
        let design =
            Design::draw(&knobs, &encoder, &encoded, &[1.0; 40], &setting, &[4; GROUPS.len()], rng);
        let map = design.realize(&setting);
        let expanded = map.expand(encoded);
        let features = map.apply(&expanded);
        let by_feature =
            Ridge::new(&features, &response, 1.0).unwrap().gradient(&features, &response);
        for (knob, found) in design
            .pull_back(&setting, &map, &expanded, &features, by_feature)
            .into_iter()
            .enumerate()
        {
            let [ahead, behind] = [1e-5, -1e-5].map(|step| {
                let mut moved = setting.clone();
                moved[knob] += step;
                Ridge::new(&design.realize(&moved).apply(&expanded), &response, 1.0)
                    .unwrap()
                    .log_evidence
            });
            assert!((found - (ahead - behind) / 2e-5).abs() < 1e-5, "knob {knob}");
        }
    }
}
