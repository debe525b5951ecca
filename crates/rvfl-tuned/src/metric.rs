//! Learns the cones' metric from the average outer product of a fit's own gradients, over a few
//! rounds (the recursive feature machine of Radhakrishnan et al. 2024).

use crate::blocks::{Blocks, CONES};
use crate::design::{BIAS, support};
use crate::sample::Encoded;
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{arg_max, variance};
use rvfl_linalg::{Eigen, Matrix, Precision, dot};
use rvfl_model::features::{Basis, Cones, Metric};

const ROUNDS: usize = 3;
/// A cone falls to 1/e over this many typical distances between rows. Losses barely depend on it.
const WIDTH: f64 = 1.5;
/// A direction's length is its root-mean-square slope to this power. Below 1, a round's errors fade
/// in the next instead of growing.
const TEMPERING: f64 = 0.7;
/// Each input also keeps this share of its own length, so that no direction is lost for good.
const OWN_SHARE: f64 = 0.45;
const MOST_DIRECTIONS: usize = 48;
const GRADIENT_ROWS: usize = 1_200;
/// Random sums of the gradients stand in for them all, which bounds the eigenproblem in a wide table.
const MOST_SKETCHES: usize = 192;
/// The log likelihood that a metric must gain on unseen rows, where the rows are plenty.
const LEAST_GAIN: f64 = 1.0;

pub struct Learnt {
    pub metric: Metric,
    /// The ridge penalty that suited its cones.
    pub penalty: f64,
}

/// Starts from each input's `scales`.
pub fn learn(
    scales: Vec<f64>,
    centres: usize,
    [seen, unseen]: [&Encoded; 2],
    rng: &mut Rng,
) -> Learnt {
    let needed = LEAST_GAIN / support(seen.len(), scales.len());
    let directions = Matrix::zeros(scales.len(), 0);
    let mut metric = normalized(Metric { scales, directions }, seen);
    let centres = seen.centres(centres, &metric, rng);
    let mut best = Learnt { metric: metric.clone(), penalty: 0.1 };
    let mut best_score = f64::NEG_INFINITY;
    for round in 0..=ROUNDS {
        let cones = Cones::new(metric.clone(), &centres);
        let basis =
            Basis { cones: Some(cones.clone()), links: vec![(0, BIAS)], ..Basis::default() };
        let mut blocks = Blocks::new(basis, &[]);
        blocks.penalties[CONES] = best.penalty;
        let Some(weights) = blocks.fit(seen, 4).map(|fit| fit.weights) else { break };
        let predict =
            |rows| blocks.basis.apply(rows, Precision::Double).view().times(weights.view());
        let score = unseen
            .response
            .least_squares_score(&unseen.response.residuals(&predict(&unseen.inputs)));
        if score > best_score + needed {
            best.penalty = blocks.penalties[CONES];
            best.metric = metric;
            best_score = score;
        } else if round > 1 {
            break;
        }
        let rows = seen.inputs.view().rows(0..seen.len().min(GRADIENT_ROWS)).to_matrix();
        let Some(next) = from_gradients(&cones.gradients(&rows, &weights), rng) else { break };
        metric = normalized(next, seen);
    }
    best
}

fn normalized(mut metric: Metric, rows: &Encoded) -> Metric {
    let spread: f64 = metric.project(&rows.inputs).columns().map(variance).sum();
    let factor = if spread > 1e-20 { 1.0 / (WIDTH * (2.0 * spread).sqrt()) } else { 1.0 };
    metric.scales.iter_mut().chain(metric.directions.values_mut()).for_each(|own| *own *= factor);
    metric
}

/// `None` if the fit is flat.
fn from_gradients(gradients: &[Matrix], rng: &mut Rng) -> Option<Metric> {
    let inputs = gradients[0].cols();
    let sketches = MOST_SKETCHES.min(16 * inputs);
    let mut sketch = Matrix::zeros(sketches, inputs);
    let mixing = noise(sketches, gradients[0].rows(), rng);
    let mut squares = vec![0.0; inputs];
    for (output, own) in gradients.iter().enumerate() {
        // Turning the rows gives each output its own random sums, without drawing more.
        let turned: Vec<usize> = (0..sketches).map(|row| (row + output) % sketches).collect();
        sketch.add_product(
            (sketches as f64).sqrt().recip(),
            mixing.pick_rows(&turned).view(),
            own.view(),
        );
        squares.iter_mut().zip(own.columns()).for_each(|(sum, own)| *sum += dot(own, own));
    }
    let Eigen { values, vectors } = Eigen::new(&sketch.t().gram())?;
    let top = values.last().copied().filter(|top| top.is_normal())?;
    let mut directions = Matrix::zeros(inputs, 0);
    let leading = values.iter().zip(0..sketches).rev().take(MOST_DIRECTIONS.min(inputs));
    for (value, own) in leading.filter(|(value, _)| **value > 1e-8 * top) {
        let mut direction = sketch.t().apply(vectors.col(own));
        let sizes: Vec<f64> = direction.iter().map(|entry| entry.abs()).collect();
        // An eigenvector's sign is arbitrary, and must not depend on rounding.
        let factor = value.powf(0.5 * (TEMPERING - 1.0)).copysign(direction[arg_max(&sizes)]);
        direction.iter_mut().for_each(|entry| *entry *= factor);
        directions.append(&direction);
    }
    let scales = squares.iter().map(|own| OWN_SHARE * own.powf(0.5 * TEMPERING)).collect();
    Some(Metric { scales, directions })
}
