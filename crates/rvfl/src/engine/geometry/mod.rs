//! Coordinates in which the posterior is close to a standard normal. MAP, ADVI and NUTS all work
//! in them.
//!
//! Parameters are split into a few *scales* and many *weights*. Given the scales, the weights are
//! nearly Gaussian, with a precision that is a sum over the model's statements. A [`Whitening`]
//! finds a basis that makes each statement's part nearly diagonal, and how each part grows with each
//! scale. A [`Transport`] then maps standard coordinates to scales, and to weights with the right
//! mean and spread for those scales: centred where the data are strong, non-centred where weak.

mod curvature;
mod initial;
mod prior_curvature;
mod roles;
mod scales;
mod sensitivity;
mod transport;
mod warm_start;
mod whitening;

pub(crate) use roles::Roles;
pub(crate) use transport::Transport;
pub(crate) use warm_start::{around_draws, refine_on_all_rows, warm_start};
use whitening::Whitening;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::density::tests::{MODELS, assert_is_gradient, with_density};
    use crate::random::{noise, stream};
    use rvfl_linalg::{Lower, Matrix};

    #[test]
    fn the_transport_has_the_right_gradient_and_volume() {
        for (target, source) in MODELS {
            with_density(target, source, |density| {
                let rng = &mut stream(0, "test", 0);
                let transport =
                    warm_start(density, &Roles::new(density), &crate::Options::new(), rng).unwrap();
                let size = transport.size();
                let point = Matrix::column(
                    noise(size, 1, rng).values().iter().map(|value| 0.3 * value).collect(),
                );
                assert_is_gradient(
                    |points| transport.evaluate(density, points).values,
                    &transport.evaluate(density, &point),
                    &point,
                    source,
                );

                let moved = |step: f64| {
                    transport
                        .forward(&Matrix::from_fn(size, size, |i, j| {
                            point[(i, 0)] + if i == j { step } else { 0.0 }
                        }))
                        .points
                };
                let (ahead, behind) = (moved(1e-5), moved(-1e-5));
                let jacobian =
                    Matrix::from_fn(size, size, |i, j| (ahead[(i, j)] - behind[(i, j)]) / 2e-5);
                let expected = Lower::cholesky(jacobian.view().gram()).unwrap().log_determinant();
                assert!(
                    (transport.forward(&point).log_determinants[0] - expected).abs() < 1e-5,
                    "{source}"
                );
            });
        }
    }
}
