//! Stochastic configuration networks (Wang and Li 2017): nodes are added one at a time, each the
//! best of many random candidates for the current residual.

use super::encoder::Scaling;

use super::{Activation, Deep, FittedMap, Layer, Request, Response, draw};
use rand::seq::SliceRandom;
use rvfl_core::fail;
use rvfl_core::random::Rng;
use rvfl_core::stats::{Running, arg_max};
use rvfl_core::{Result, Stage};
use rvfl_lang::{MapOptions, ScnRule, ScnVariant};
use rvfl_linalg::{Matrix, add_scaled, dot};

const DEFAULT_NODES: usize = 100;
const SCOPES: [f64; 10] = [0.5, 1.0, 5.0, 10.0, 30.0, 50.0, 100.0, 150.0, 200.0, 250.0];
/// The values of 1 − r in the supervisory inequality, tried in turn.
const REQUIRED_SHARES: [f64; 6] = [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6];
const PUBLISHED_CANDIDATES: usize = 200;
/// Multiply-adds that the exact rule spends on one scope's candidates, by default.
const WORK_PER_SCOPE: usize = 8_000_000;
/// The least share of a candidate's energy that must be new. Least squares can use a sliver, but
/// under a prior the huge weights that it needs would be shrunk away.
const NEW_SHARE_ALONE: f64 = 1e-11;
const NEW_SHARE_UNDER_PRIOR: f64 = 1e-4;

/// A network with the output weights that its own algorithm gave it.
pub struct Grown {
    pub map: FittedMap,
    /// A row for each feature, a column for each output.
    pub weights: Matrix,
    /// The training RMSE after each node.
    pub errors: Vec<f64>,
}

/// `scn(x)` under a model. Without a tolerance, nodes are chosen on half of the rows and counted on
/// the other half, since a read-out trusts nodes that were picked for its own rows too much.
pub(super) fn fit(request: &Request) -> Result<FittedMap> {
    let Some(response) = &request.response else {
        fail!(
            Model,
            "`scn` grows its nodes to fit the target, so `{}` must set the location of a likelihood",
            request.map.name
        );
    };
    let mut response = response.clone();
    if response.expects_outliers() {
        let encoded =
            request.plain_encoder(Scaling::Range(-1.0))?.encode(&request.survey.sample)?;
        let weights = draw::weights(
            &request.map.options.draw,
            0.5,
            encoded.cols(),
            2 * DEFAULT_NODES,
            &mut request.rng(),
        );
        response.discount_outliers(&nodes(&encoded, &weights));
    }
    let mut range = Running::default();
    response.targets.values().iter().for_each(|&value| range.add(value, 1.0));
    response
        .targets
        .values_mut()
        .iter_mut()
        .for_each(|value| *value = (*value - range.least) / range.width());
    Ok(grow(request, &response, request.map.options.tolerance.is_none())?.map)
}

/// Grows a network on the survey's sample, for targets scaled to [0, 1].
pub fn grow(request: &Request, response: &Response, holds_out: bool) -> Result<Grown> {
    let (options, mut rng) = (&request.map.options, request.rng());
    let encoder = request.plain_encoder(Scaling::Range(0.0))?;
    let encoded = encoder.encode(&request.survey.sample)?;
    let mut rows: Vec<usize> = (0..encoded.rows()).collect();
    rows.shuffle(&mut rng);
    let (held, seen) = rows.split_at(if holds_out { rows.len() / 2 } else { 0 });
    let least_new_share = if holds_out { NEW_SHARE_UNDER_PRIOR } else { NEW_SHARE_ALONE };
    let start = || {
        Network::new(Matrix::zeros(seen.len(), 0), &response.take(seen), options, least_new_share)
    };
    let mut network = start();
    let held_response = response.take(held);
    let mut held_features = Matrix::from_fn(held.len(), usize::from(options.bias), |_, _| 1.0);
    let (mut inputs, mut kept_outputs) = (encoded, Vec::new());
    let (mut layers, mut errors, mut least_error) =
        (Vec::<Layer>::new(), Vec::new(), f64::INFINITY);
    let most = options.nodes.unwrap_or(DEFAULT_NODES);
    for depth in 0..options.layers {
        network.inputs = inputs.pick_rows(seen);
        let (held_inputs, earlier_features) = (inputs.pick_rows(held), held_features.cols());
        let (mut hidden, mut count) = (Matrix::zeros(inputs.cols(), 0), 0);
        while hidden.cols() < most
            && (errors.is_empty() || network.rmse() > options.tolerance.unwrap_or(0.0))
        {
            request.context.report(
                Stage::Features,
                depth * most + hidden.cols(),
                options.layers * most,
            )?;
            let Some(node) = network.choose(&mut rng) else { break };
            network.add(network.outputs(&node).into_values());
            hidden.append(node.values());
            errors.push(network.rmse());
            if held.is_empty() {
                count += 1;
                continue;
            }
            held_features.append(nodes(&held_inputs, &node).values());
            let error = misfit(&held_features, &network.weights.t().to_matrix(), &held_response);
            if error < least_error {
                (least_error, count) = (error, hidden.cols());
            }
        }
        let layer = Layer {
            activation: Activation::Sigmoid,
            weights: hidden.view().cols(0..count).to_matrix(),
            gains: vec![1.0; count],
        };
        if count == 0 && depth > 0 {
            break;
        }
        kept_outputs.push(network.outputs(&layer.weights));
        // The next layer goes on from the nodes that were kept.
        if count < hidden.cols() && depth + 1 < options.layers {
            network = start();
            kept_outputs
                .iter()
                .flat_map(Matrix::columns)
                .for_each(|output| network.add(output.to_vec()));
            held_features = held_features.view().cols(0..earlier_features + count).to_matrix();
        }
        inputs = layer.outputs(&inputs).after_ones();
        layers.push(layer);
    }
    let count: usize = layers.iter().map(Layer::nodes).sum();
    if count == 0 && !options.bias {
        fail!(
            Numerical,
            "`{}` found no node that reduces the error; the target may be constant",
            request.map.name
        );
    }
    // The bias was fitted first, but comes last among the features.
    let bias = usize::from(options.bias);
    let weights = network
        .weights
        .pick_cols(&(bias..bias + count).chain(0..bias).collect::<Vec<_>>())
        .t()
        .to_matrix();
    Ok(Grown {
        map: FittedMap { is_tuned: true, ..Deep::map(encoder, layers, options) },
        weights,
        errors,
    })
}

fn nodes(encoded: &Matrix, weights: &Matrix) -> Matrix {
    let mut outputs = encoded.view().times(weights.view());
    outputs.change_columns(&|_, sums| Activation::Sigmoid.apply(sums, 1.0));
    outputs
}

fn misfit(features: &Matrix, weights: &Matrix, response: &Response) -> f64 {
    let mut residuals = response.targets.clone();
    residuals.add_product(-1.0, features.view(), weights.view());
    residuals
        .values()
        .iter()
        .zip(response.weights.iter().cycle())
        .map(|(residual, weight)| weight * residual * residual)
        .sum()
}

/// Least squares over the latest nodes, kept up by Gram-Schmidt. Rows carry their weights' roots.
struct Network<'a> {
    options: &'a MapOptions,
    inputs: Matrix,
    roots: Vec<f64>,
    least_new_share: f64,
    residuals: Matrix,
    /// A row for each output, a column for each node so far.
    weights: Matrix,
    /// The outputs of the nodes that are still refitted, if older ones are not.
    window: Vec<Vec<f64>>,
    /// An orthonormal basis of those nodes, and each basis vector as a combination of them.
    basis: Matrix,
    recipes: Vec<Vec<f64>>,
}

impl<'a> Network<'a> {
    fn new(
        inputs: Matrix,
        response: &Response,
        options: &'a MapOptions,
        least_new_share: f64,
    ) -> Self {
        let roots: Vec<f64> = response.weights.iter().map(|weight| weight.sqrt()).collect();
        let mut residuals = response.targets.clone();
        residuals.scale_rows(&roots);
        let (weights, basis) = (Matrix::zeros(residuals.cols(), 0), Matrix::zeros(roots.len(), 0));
        let mut network = Self {
            options,
            inputs,
            roots,
            least_new_share,
            residuals,
            weights,
            window: Vec::new(),
            basis,
            recipes: Vec::new(),
        };
        if options.bias {
            network.add(network.roots.clone());
        }
        network
    }

    fn rmse(&self) -> f64 {
        (dot(self.residuals.values(), self.residuals.values()) / dot(&self.roots, &self.roots))
            .sqrt()
    }

    fn outputs(&self, weights: &Matrix) -> Matrix {
        let mut outputs = nodes(&self.inputs, weights);
        outputs.scale_rows(&self.roots);
        outputs
    }

    /// The energy of each candidate that the refitted nodes do not already span, or `None` if too little.
    fn new_energies(&self, outputs: &Matrix) -> Vec<Option<f64>> {
        let known = self.basis.t().times(outputs.view());
        // A node that is nearly off on every row here could be enormous on others.
        let least = 1e-8 * dot(&self.roots, &self.roots) / self.roots.len() as f64;
        let new_energy = |(output, known): (&[f64], &[f64])| {
            let energy = dot(output, output);
            Some(energy - dot(known, known))
                .filter(|new| *new > (self.least_new_share * energy).max(least))
        };
        outputs.columns().zip(known.columns()).map(new_energy).collect()
    }

    /// The next node's weights, or `None` if no candidate passes.
    fn choose(&self, rng: &mut Rng) -> Option<Matrix> {
        let (rows, fan) = (self.inputs.rows(), self.inputs.cols());
        let count = self.options.candidates.unwrap_or(match self.options.rule {
            ScnRule::Published => PUBLISHED_CANDIDATES,
            ScnRule::Exact => (WORK_PER_SCOPE / (rows * (fan + 30))).clamp(8, PUBLISHED_CANDIDATES),
        });
        let mut best = (0.0, None);
        for scope in SCOPES {
            let candidates = draw::weights(&self.options.draw, scope, fan, count, rng);
            let outputs = self.outputs(&candidates);
            let overlaps = self.residuals.t().times(outputs.view());
            if self.options.rule == ScnRule::Published {
                match self.supervised_choice(&outputs, &overlaps) {
                    Some(chosen) => return Some(candidates.pick_cols(&[chosen])),
                    None => continue,
                }
            }
            let drop = |(overlap, energy): (&[f64], Option<f64>)| {
                energy.map_or(0.0, |energy| dot(overlap, overlap) / energy)
            };
            let drops: Vec<f64> =
                overlaps.columns().zip(self.new_energies(&outputs)).map(drop).collect();
            let chosen = arg_max(&drops);
            if drops[chosen] > best.0 {
                best = (drops[chosen], Some(candidates.pick_cols(&[chosen])));
            }
        }
        best.1
    }

    /// The best candidate with ξ = (e'g)² / g'g − (1 − r − μ) e'e positive for every output, where
    /// μ = (1 − r) / (L + 1), at the first r that admits any.
    fn supervised_choice(&self, outputs: &Matrix, overlaps: &Matrix) -> Option<usize> {
        let node = (self.weights.cols() + 1 - usize::from(self.options.bias)) as f64;
        let errors: Vec<f64> =
            self.residuals.columns().map(|residual| dot(residual, residual)).collect();
        let energies: Vec<f64> = outputs.columns().map(|output| dot(output, output)).collect();
        REQUIRED_SHARES.iter().find_map(|share| {
            let score = |candidate: usize| {
                let gains = overlaps
                    .col(candidate)
                    .iter()
                    .map(|overlap| overlap * overlap / energies[candidate]);
                let margins = gains
                    .zip(&errors)
                    .map(|(gain, error)| gain - share * node / (node + 1.0) * error);
                Some((
                    margins.map(|margin| (margin > 0.0).then_some(margin)).sum::<Option<f64>>()?,
                    candidate,
                ))
            };
            let mut passing: Vec<(f64, usize)> = (0..outputs.cols()).filter_map(score).collect();
            passing.sort_by(|a, b| b.0.total_cmp(&a.0));
            passing
                .into_iter()
                .map(|(_, candidate)| candidate)
                .find(|&candidate| self.new_energies(&outputs.pick_cols(&[candidate]))[0].is_some())
        })
    }

    fn add(&mut self, output: Vec<f64>) {
        self.extend_basis(&output);
        let (direction, recipe) =
            (self.basis.col(self.basis.cols() - 1), &self.recipes[self.recipes.len() - 1]);
        let amounts = self.residuals.t().apply(direction);
        self.residuals
            .change_columns(&|index, residual| add_scaled(residual, -amounts[index], direction));
        self.weights.append(&vec![0.0; amounts.len()]);
        let first = self.weights.cols() - recipe.len();
        recipe.iter().enumerate().for_each(|(node, share)| {
            add_scaled(self.weights.col_mut(first + node), *share, &amounts)
        });
        let refitted = match self.options.variant {
            ScnVariant::Constructive => 1,
            ScnVariant::Windowed => self.options.window,
            ScnVariant::Global => return,
        };
        self.window.push(output);
        if self.window.len() == refitted {
            self.window.remove(0);
            (self.basis, self.recipes) = (Matrix::zeros(self.roots.len(), 0), Vec::new());
            self.window.clone().iter().for_each(|output| self.extend_basis(output));
        }
    }

    fn extend_basis(&mut self, output: &[f64]) {
        let (mut direction, mut recipe) =
            (Matrix::column(output.to_vec()), vec![0.0; self.recipes.len()]);
        recipe.push(1.0);
        // One pass loses orthogonality when the node is nearly in the span; two are enough.
        for _ in 0..2 {
            let known = self.basis.t().times(direction.view());
            direction.add_product(-1.0, self.basis.view(), known.view());
            self.recipes
                .iter()
                .zip(known.values())
                .for_each(|(earlier, amount)| add_scaled(&mut recipe, -amount, earlier));
        }
        let length = dot(direction.values(), direction.values()).sqrt();
        direction.values_mut().iter_mut().chain(&mut recipe).for_each(|value| *value /= length);
        self.basis.append(direction.values());
        self.recipes.push(recipe);
    }
}
