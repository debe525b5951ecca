//! L-BFGS with a budget of evaluations, which backs away from points that are not finite.

use crate::Result;
use rvfl_linalg::{add_scaled, dot};
use std::collections::VecDeque;

const MEMORY: usize = 20;
/// Armijo's constant.
const SUFFICIENT_GAIN: f64 = 1e-4;

pub struct Search {
    pub evaluations: usize,
    /// The search ends when a full step promises to gain less than this.
    pub tolerance: f64,
    /// The most that one step may change any coordinate.
    pub longest_step: f64,
}

pub struct Maximum {
    pub point: Vec<f64>,
    pub value: f64,
    pub converged: bool,
}

/// A value and its gradient.
pub type Objective<'a> = dyn FnMut(&[f64]) -> Result<(f64, Vec<f64>)> + 'a;

/// The first step assumes unit curvature, which is right in whitened coordinates.
pub fn maximize(
    objective: &mut Objective,
    mut point: Vec<f64>,
    search: &Search,
) -> Result<Maximum> {
    let is_finite = |value: f64, gradient: &[f64]| {
        value.is_finite() && gradient.iter().all(|slope| slope.is_finite())
    };
    let (mut value, mut gradient) = objective(&point)?;
    let (mut history, mut evaluations, mut stretch) = (VecDeque::<[Vec<f64>; 2]>::new(), 1, 1.0);
    while is_finite(value, &gradient) && evaluations < search.evaluations {
        let direction = direction(&gradient, &history);
        let rate = dot(&direction, &gradient);
        if rate < 2.0 * search.tolerance {
            return Ok(Maximum { point, value, converged: true });
        }
        let longest = crate::stats::largest(direction.iter().map(|part| part.abs()));
        let mut length = (search.longest_step / longest).min(stretch);
        while evaluations < search.evaluations {
            let mut trial = point.clone();
            add_scaled(&mut trial, length, &direction);
            let (trial_value, trial_gradient) = objective(&trial)?;
            evaluations += 1;
            if is_finite(trial_value, &trial_gradient)
                && trial_value >= value + SUFFICIENT_GAIN * length * rate
            {
                let step: Vec<f64> = direction.iter().map(|part| length * part).collect();
                let change: Vec<f64> =
                    gradient.iter().zip(&trial_gradient).map(|(old, new)| old - new).collect();
                // Where the objective is not concave there is no curvature to learn: stride out.
                let is_concave = dot(&step, &change) > 1e-10 * length * rate;
                stretch = if is_concave { 1.0 } else { 3.0 * length };
                history.extend(is_concave.then_some([step, change]));
                history.drain(..history.len().saturating_sub(MEMORY));
                (point, value, gradient) = (trial, trial_value, trial_gradient);
                break;
            }
            let parabola_peak = 0.5 * length * rate / (value + length * rate - trial_value);
            length *= if parabola_peak.is_finite() { parabola_peak.clamp(0.1, 0.5) } else { 0.1 };
            if length * rate < 0.1 * search.tolerance {
                return Ok(Maximum { point, value, converged: true });
            }
        }
    }
    Ok(Maximum { point, value, converged: false })
}

/// Nocedal's two-loop recursion.
fn direction(gradient: &[f64], history: &VecDeque<[Vec<f64>; 2]>) -> Vec<f64> {
    let (mut direction, mut amounts) = (gradient.to_vec(), Vec::new());
    for [step, change] in history.iter().rev() {
        amounts.push(dot(step, &direction) / dot(step, change));
        add_scaled(&mut direction, -amounts[amounts.len() - 1], change);
    }
    if let Some([step, change]) = history.back() {
        let scale = dot(step, change) / dot(change, change);
        direction.iter_mut().for_each(|part| *part *= scale);
    }
    for ([step, change], amount) in history.iter().zip(amounts.iter().rev()) {
        let correction = amount - dot(change, &direction) / dot(step, change);
        add_scaled(&mut direction, correction, step);
    }
    direction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn climbs_rosenbrocks_ridge_past_a_forbidden_region() {
        let mut objective = |point: &[f64]| {
            let (x, gap) = (point[0], point[1] - point[0] * point[0]);
            let value = if x > 1.5 { f64::NAN } else { -(1.0 - x).powi(2) - 100.0 * gap * gap };
            Ok((value, vec![2.0 * (1.0 - x) + 400.0 * x * gap, -200.0 * gap]))
        };
        let found = maximize(
            &mut objective,
            vec![-1.2, 1.0],
            &Search { evaluations: 200, tolerance: 1e-14, longest_step: 10.0 },
        )
        .unwrap();
        assert!(
            found.converged && found.point.iter().all(|value| (value - 1.0).abs() < 1e-5),
            "{:?}",
            found.point
        );
    }
}
