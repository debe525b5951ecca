//! The likelihood's curvature in the weights, as J'WJ: burn has no second derivatives.

use super::Roles;
use super::roles::Block;
use crate::density::{Density, Site};
use crate::distribution::Distribution;
use crate::eval::{Array, Linear};
use crate::schema::Rows;
use crate::stats::softmax;
use rvfl_lang::{Law, MAX_ARGUMENTS, NodeId};
use rvfl_linalg::{Eigen, Matrix, Moments, add_scaled, dot};

/// The positive half of four-point Gauss-Hermite quadrature.
const HERMITE: [(f64, f64); 2] = [
    (0.741_963_784_302_725_9, 0.454_124_145_231_931_5),
    (2.334_414_218_338_977_3, 0.045_875_854_768_068_5),
];
/// A row keeps at least this share of its family's own positive curvature.
const CURVATURE_FLOOR: f64 = 0.02;

/// Where curvature is measured: a point, and perhaps draws of the weights around it.
#[derive(Debug, Clone)]
pub(super) struct Cloud {
    pub centre: Vec<f64>,
    pub draws: Option<Matrix>,
}

/// One argument of the likelihood that depends on weights, for one class.
struct Channel {
    node: NodeId,
    class: usize,
    /// Each row's W.
    weights: Vec<f64>,
    /// The argument's variance over the cloud, in each row.
    variances: Vec<f64>,
    /// For a Categorical, the class's probability in each row.
    probabilities: Vec<f64>,
}

/// A block's curvature: the sum of some raw moments and a diagonal.
pub(super) struct Curvature {
    pub moments: Vec<Moments>,
    pub diagonal: Vec<f64>,
}

impl Curvature {
    pub fn add_rows(&mut self, slot: usize, mut rows: Matrix, weights: &[f64]) {
        let width = rows.cols();
        self.moments.resize_with(self.moments.len().max(slot + 1), || Moments::new(width));
        self.moments[slot].add(&mut rows, weights);
    }
}

fn variances(centre: &Array, draws: Option<&Array>, class: usize, rows: usize) -> Vec<f64> {
    let mut variances = vec![0.0; rows];
    for (draws, draw) in
        draws.into_iter().flat_map(|draws| (0..draws.dims[2]).map(move |draw| (draws, draw)))
    {
        let (centre, lane) = (centre.lane(class, 0), draws.lane(class, draw));
        variances.iter_mut().enumerate().for_each(|(row, sum)| {
            *sum += (lane.at(row) - centre.at(row)).powi(2) / draws.dims[2] as f64
        });
    }
    variances
}

fn channels(density: &Density, roles: &Roles, rows: &Rows, cloud: &Cloud) -> Vec<Channel> {
    let Some(observation) = &density.program.observation else { return Vec::new() };
    let (nodes, count) = (observation.law.arguments(), rows.frame.len);
    let at = |points: &Matrix| {
        density.evaluator(&rows.frame, &density.layout.split(points)).values(&nodes)
    };
    let (centres, draws) =
        (at(&Matrix::column(cloud.centre.clone())), cloud.draws.as_ref().map(at));
    let Some(mut distribution) = Distribution::new(&observation.law) else {
        return class_channels(nodes[0], rows, &centres[0], draws.as_ref().map(|draws| &draws[0]));
    };
    let locations = distribution.locations();
    let is_first_use = |position: &usize| {
        !nodes[..*position].contains(&nodes[*position])
            && !roles.weights_in(density.program, &[nodes[*position]]).is_empty()
    };
    let channel = |position: usize| {
        let uses: Vec<usize> =
            (0..nodes.len()).filter(|&other| nodes[other] == nodes[position]).collect();
        let variances =
            variances(&centres[position], draws.as_ref().map(|draws| &draws[position]), 0, count);
        let (mut arguments, mut scratch) = (vec![0.0; nodes.len()], [0.0; 1 + MAX_ARGUMENTS]);
        let weight = |row: usize| {
            arguments
                .iter_mut()
                .zip(&centres)
                .for_each(|(argument, centre)| *argument = centre.at(row, 0, 0));
            distribution.curvature(rows.observed[row], &arguments, &mut scratch);
            let own: f64 = uses.iter().map(|&position| scratch[position]).sum();
            let (centre, sd) = (arguments[position], variances[row].sqrt());
            if !(locations.contains(&position) && sd > 1e-9 * centre.abs()) {
                return own;
            }
            // The expected curvature, by Stein's identity. It sees through kinks, flat tails and
            // outliers, where the curvature at one point misleads.
            let mut slope_at = |offset: f64| {
                uses.iter().for_each(|&position| arguments[position] = centre + offset * sd);
                distribution.log_density(rows.observed[row], &arguments, &mut scratch);
                uses.iter().map(|&position| scratch[1 + position]).sum::<f64>()
            };
            let expected: f64 = HERMITE
                .iter()
                .map(|&(offset, weight)| {
                    weight * offset * (slope_at(-offset) - slope_at(offset)) / sd
                })
                .sum();
            // A wide cloud through an exponential link would claim any curvature at all.
            expected.min(10.0 * own.max(1.0 / (sd * sd))).max(CURVATURE_FLOOR * own)
        };
        let weights = (0..count)
            .map(weight)
            .zip(&rows.weights)
            .map(|(own, weight)| if own.is_finite() { own * weight } else { 0.0 })
            .collect();
        Channel { node: nodes[position], class: 0, weights, variances, probabilities: Vec::new() }
    };
    (0..nodes.len()).filter(is_first_use).map(channel).collect()
}

/// The softmax's curvature has the shape diag(p) − pp' at the mean probabilities, and the trace
/// that it has on average over the cloud.
fn class_channels(
    node: NodeId,
    rows: &Rows,
    centre: &Array,
    draws: Option<&Array>,
) -> Vec<Channel> {
    let (logits, count) = (draws.unwrap_or(centre), rows.frame.len);
    let [_, classes, draw_count] = logits.dims;
    let blank = |class| Channel {
        node,
        class,
        weights: Vec::new(),
        variances: variances(centre, draws, class, count),
        probabilities: Vec::new(),
    };
    let mut channels: Vec<Channel> = (0..classes).map(blank).collect();
    for row in 0..count {
        let (mut mean, mut trace) = (vec![0.0; classes], 0.0);
        for draw in 0..draw_count {
            let mut probabilities: Vec<f64> =
                (0..classes).map(|class| logits.at(row, class, draw)).collect();
            softmax(&mut probabilities);
            add_scaled(&mut mean, 1.0 / draw_count as f64, &probabilities);
            trace += (1.0 - dot(&probabilities, &probabilities)).max(0.0) / draw_count as f64;
        }
        let factor = rows.weights[row] * trace / (1.0 - dot(&mean, &mean)).max(1e-12);
        for (channel, probability) in channels.iter_mut().zip(mean) {
            channel.weights.push(factor * probability * (1.0 - probability).max(0.0));
            channel.probabilities.push(probability);
        }
    }
    channels
}

/// On the first block of rows: the total of W, and of W times the variance over the cloud.
pub(super) fn information(density: &Density, roles: &Roles, cloud: &Cloud) -> [f64; 2] {
    let channels = (0..density.block_count().min(1))
        .flat_map(|block| channels(density, roles, &density.block(block), cloud));
    channels.fold([0.0; 2], |[plain, weighted], channel| {
        [
            plain + channel.weights.iter().sum::<f64>(),
            weighted + dot(&channel.weights, &channel.variances),
        ]
    })
}

/// The curvature of the likelihood and of any factors, for each block of weights.
pub(super) fn of_likelihood(density: &Density, roles: &Roles, cloud: &Cloud) -> Vec<Curvature> {
    let layout = &density.layout;
    let mut curvatures: Vec<Curvature> = roles
        .blocks
        .iter()
        .map(|block| Curvature { moments: Vec::new(), diagonal: vec![0.0; block.columns.len()] })
        .collect();
    let parameters =
        Linear::parameters(layout, &cloud.centre, |parameter| roles.weights.contains(&parameter));
    let is_categorical = density
        .program
        .observation
        .as_ref()
        .is_some_and(|observation| matches!(observation.law, Law::Categorical(_)));
    for rows in (0..density.block_count()).map(|block| density.block(block)) {
        let (channels, count) = (channels(density, roles, &rows, cloud), rows.frame.len);
        let mut evaluator = density.evaluator(&rows.frame, &parameters);
        for (block, curvature) in roles.blocks.iter().zip(&mut curvatures) {
            let is_read = |channel: &&Channel| {
                block.class.is_none_or(|class| class == channel.class)
                    && density
                        .program
                        .parameters_in(&[channel.node])
                        .iter()
                        .any(|read| block.parameters.contains(read))
            };
            let channels: Vec<&Channel> = channels.iter().filter(is_read).collect();
            if is_categorical && channels.len() > 1 && !block.is_diagonal {
                add_across_classes(
                    density,
                    block,
                    &channels,
                    &evaluator.value(channels[0].node),
                    curvature,
                );
                continue;
            }
            for (slot, channel) in channels.into_iter().enumerate() {
                let argument = evaluator.value(channel.node);
                if block.is_diagonal {
                    argument.add_squares(
                        &channel.weights,
                        channel.class,
                        layout,
                        &block.columns,
                        &mut curvature.diagonal,
                    );
                } else {
                    curvature.add_rows(
                        slot,
                        argument.jacobian(count, channel.class, layout, &block.columns),
                        &channel.weights,
                    );
                }
            }
        }
    }
    roles
        .blocks
        .iter()
        .zip(&mut curvatures)
        .for_each(|(block, curvature)| add_factors(density, block, cloud, curvature));
    curvatures
}

/// J'(diag(p) − pp')J is the p-weighted scatter of the classes' Jacobians about their mean.
fn add_across_classes(
    density: &Density,
    block: &Block,
    channels: &[&Channel],
    logits: &Linear,
    curvature: &mut Curvature,
) {
    let count = channels[0].weights.len();
    let jacobian =
        |channel: &Channel| logits.jacobian(count, channel.class, &density.layout, &block.columns);
    let mut mean = Matrix::zeros(count, block.columns.len());
    for channel in channels {
        let mut part = jacobian(channel);
        part.scale_rows(&channel.probabilities);
        add_scaled(mean.values_mut(), 1.0, part.values());
    }
    for channel in channels {
        let mut rows = jacobian(channel);
        add_scaled(rows.values_mut(), -1.0, mean.values());
        let weights: Vec<f64> = channel
            .weights
            .iter()
            .zip(&channel.probabilities)
            .map(|(weight, p)| weight / (1.0 - p).max(1e-12))
            .collect();
        curvature.add_rows(0, rows, &weights);
    }
}

/// A factor has no family to ask, so its curvature comes from differences of its gradient.
fn add_factors(density: &Density, block: &Block, cloud: &Cloud, curvature: &mut Curvature) {
    let program = density.program;
    let is_read = |factor: &usize| {
        program
            .parameters_in(&[program.factors[*factor].value])
            .iter()
            .any(|read| block.parameters.contains(read))
    };
    let sites: Vec<Site> = (0..program.factors.len()).filter(is_read).map(Site::Factor).collect();
    if sites.is_empty() || block.is_diagonal {
        return;
    }
    let (coordinates, size) = (&block.columns.coordinates, block.columns.len());
    let steps: Vec<f64> =
        coordinates.iter().map(|&coordinate| cloud.sd(coordinate) / size as f64).collect();
    let [behind, ahead] = [-1.0, 1.0].map(|sign| {
        let moved = Matrix::from_fn(cloud.centre.len(), size, |i, j| {
            cloud.centre[i] + if i == coordinates[j] { sign * steps[j] } else { 0.0 }
        });
        density.evaluate_sites(&moved, &sites).gradients.pick_rows(coordinates)
    });
    let scaled = |i: usize, j: usize| (behind[(i, j)] - ahead[(i, j)]) * steps[i] / 2.0;
    if let Some(eigen) =
        Eigen::new(&Matrix::from_fn(size, size, |i, j| 0.5 * (scaled(i, j) + scaled(j, i))))
    {
        let mut root = eigen.root(&f64::abs);
        root.change_columns(&|column, entries| {
            entries.iter_mut().for_each(|entry| *entry /= steps[column])
        });
        curvature.add_rows(curvature.moments.len(), root, &vec![1.0; size]);
    }
}

impl Cloud {
    /// One coordinate's spread over the draws, or a guess while there are none.
    pub fn sd(&self, coordinate: usize) -> f64 {
        let centre = self.centre[coordinate];
        let square = |draws: &Matrix| {
            draws.columns().map(|draw| (draw[coordinate] - centre).powi(2)).sum::<f64>()
                / draws.cols() as f64
        };
        self.draws
            .as_ref()
            .map(square)
            .filter(|square| *square > 0.0)
            .map_or(0.1 * centre.abs().max(1.0), f64::sqrt)
    }
}
