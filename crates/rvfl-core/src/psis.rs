//! Pareto-smoothed importance sampling (Vehtari et al. 2024).

use crate::stats::{largest, softmax};

const LEAST_TAIL: usize = 5;

/// Replaces the largest log weights by quantiles of a generalised Pareto fitted to them, and
/// returns its shape k-hat. `None` if there are too few weights, or they hardly differ.
pub fn smooth(log_weights: &mut [f64]) -> Option<f64> {
    let count = log_weights.len();
    let tail = (count / 5).min((3.0 * (count as f64).sqrt()) as usize);
    if tail < LEAST_TAIL {
        return None;
    }
    let mut order: Vec<usize> = (0..count).collect();
    order.select_nth_unstable_by(count - tail - 1, |&a, &b| {
        log_weights[a].total_cmp(&log_weights[b])
    });
    order[count - tail..].sort_unstable_by(|&a, &b| log_weights[a].total_cmp(&log_weights[b]));
    let top = largest(log_weights.iter().copied());
    let threshold = (log_weights[order[count - tail - 1]] - top).exp();
    let excesses: Vec<f64> = order[count - tail..]
        .iter()
        .map(|&draw| ((log_weights[draw] - top).exp() - threshold).max(1e-150))
        .collect();
    if excesses[tail - 1] < 1e-7 {
        return None;
    }
    let (shape, scale) = fit_pareto(&excesses);
    for (rank, &draw) in order[count - tail..].iter().enumerate() {
        let survival = 1.0 - (rank as f64 + 0.5) / tail as f64;
        log_weights[draw] =
            top + (threshold + scale * (survival.powf(-shape) - 1.0) / shape).ln().min(0.0);
    }
    Some(shape)
}

/// Zhang and Stephens's (2009) estimate for sorted excesses, with the shape shrunk towards 0.5.
fn fit_pareto(excesses: &[f64]) -> (f64, f64) {
    let (count, grid) = (excesses.len() as f64, 30 + (excesses.len() as f64).sqrt() as usize);
    let (last, quartile) =
        (excesses[excesses.len() - 1], excesses[(count / 4.0 + 0.5) as usize - 1]);
    let shape_at =
        |rate: f64| excesses.iter().map(|excess| (-rate * excess).ln_1p()).sum::<f64>() / count;
    let rates: Vec<f64> = (1..=grid)
        .map(|point| {
            1.0 / last + (1.0 - (grid as f64 / (point as f64 - 0.5)).sqrt()) / (3.0 * quartile)
        })
        .collect();
    let profile = |&rate: &f64| {
        Some(shape_at(rate))
            .map(|shape| count * ((-rate / shape).ln() - shape - 1.0))
            .filter(|value| !value.is_nan())
    };
    let mut weights: Vec<f64> =
        rates.iter().map(|rate| profile(rate).unwrap_or(f64::NEG_INFINITY)).collect();
    softmax(&mut weights);
    let rate = rvfl_linalg::dot(&rates, &weights);
    ((count * shape_at(rate) + 5.0) / (count + 10.0), -shape_at(rate) / rate)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    #[test]
    fn recovers_the_shape_of_pareto_weights() {
        for shape in [0.2, 0.9] {
            let mut rng = crate::random::stream(0, "test", 0);
            let mut log_weights: Vec<f64> =
                (0..400_000).map(|_| -shape * rng.random::<f64>().ln()).collect();
            assert!((smooth(&mut log_weights).unwrap() - shape).abs() < 0.12);
        }
    }
}
