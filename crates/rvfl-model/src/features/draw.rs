//! Random hidden weights.

use crate::distribution::Numerics;
use rand::RngExt;
use rvfl_core::random::{Rng, normal};
use rvfl_lang::Draw;
use rvfl_linalg::Matrix;

/// Any node saturates long before this, and a heavy tail could otherwise overflow.
const LARGEST_WEIGHT: f64 = 1e12;

/// A column of `fan` weights for each node.
pub(super) fn weights(draw: &Draw, scope: f64, fan: usize, nodes: usize, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(fan, nodes, |_, _| {
        (scope * sample(draw, rng)).clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
    })
}

fn sample(draw: &Draw, rng: &mut Rng) -> f64 {
    match draw {
        Draw::Family(family, arguments) => family.sample(arguments, rng),
        // Mantegna's ratio, as in equation (3) of the heavy-tailed SCN paper.
        Draw::Levy(index) => normal(rng) / normal(rng).abs().powf(1.0 / index),
        Draw::Weibull(shape, scale) => {
            let size = scale * (-(1.0 - rng.random::<f64>()).ln()).powf(1.0 / shape);
            if rng.random() { size } else { -size }
        }
        Draw::Mixture(weight, first, second) => {
            sample(if rng.random::<f64>() < *weight { first } else { second }, rng)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rvfl_core::random::stream;
    use rvfl_lang::Family;
    use statrs::distribution::{Cauchy, ContinuousCDF, Laplace, Normal, Weibull};

    fn assert_follows(draw: &Draw, cdf: impl Fn(f64) -> f64) {
        let drawn = weights(draw, 2.0, 200, 200, &mut stream(0, "test", 0));
        for x in [-5.0, -1.0, -0.2, 0.3, 2.0] {
            let share = drawn.values().iter().filter(|&&weight| weight <= 2.0 * x).count() as f64
                / 40_000.0;
            assert!((share - cdf(x)).abs() < 0.01, "{draw:?} at {x}: {share} against {}", cdf(x));
        }
    }

    #[test]
    fn draws_follow_their_distributions() {
        assert_follows(&Draw::Levy(1.0), |x| Cauchy::new(0.0, 1.0).unwrap().cdf(x));
        assert_follows(&Draw::Weibull(0.6, 1.5), |x| {
            0.5 + 0.5 * x.signum() * Weibull::new(0.6, 1.5).unwrap().cdf(x.abs())
        });
        let part = |family, scale| Box::new(Draw::Family(family, vec![0.0, scale]));
        assert_follows(
            &Draw::Mixture(0.3, part(Family::Normal, 0.2), part(Family::Laplace, 2.0)),
            |x| {
                0.3 * Normal::new(0.0, 0.2).unwrap().cdf(x)
                    + 0.7 * Laplace::new(0.0, 2.0).unwrap().cdf(x)
            },
        );
    }
}
