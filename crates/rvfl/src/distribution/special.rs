//! Special functions, in forms that neither cancel nor panic.

use statrs::function::{beta, erf, gamma};
use std::f64::consts::SQRT_2;

pub(crate) const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// From here on, Stirling's series is exact to rounding and a difference of log-gammas is not.
const ASYMPTOTIC: f64 = 100.0;

pub(super) fn ln_gamma(x: f64) -> f64 {
    if x > 0.0 { libm::lgamma(x) } else { f64::NAN }
}

pub(super) fn digamma(x: f64) -> f64 {
    if x > 0.0 { gamma::digamma(x) } else { f64::NAN }
}

/// To about three digits, which is all that a curvature needs.
pub(super) fn trigamma(x: f64) -> f64 {
    1.0 / (x * x) + 1.0 / (x + 1.0).powi(2) + 1.0 / (x + 1.5) - 1.0 / (12.0 * (x + 1.5).powi(3))
}

/// ln(Γ(x + step) / (Γ(x) · x^step)) and its derivative by x; both vanish as x grows.
pub(super) fn ln_gamma_ratio(x: f64, step: f64) -> [f64; 2] {
    let end = x + step;
    if x < ASYMPTOTIC {
        return [ln_gamma(end) - ln_gamma(x) - step * x.ln(), digamma(end) - digamma(x) - step / x];
    }
    let series = |z: f64| (1.0 / 12.0 - 1.0 / (360.0 * z * z)) / z;
    let series_slope = |z: f64| (1.0 / (120.0 * z * z) - 1.0 / 12.0) / (z * z);
    let growth = (step / x).ln_1p();
    [
        (end - 0.5) * growth - step + series(end) - series(x),
        growth - step / x + 0.5 * step / (x * end) + series_slope(end) - series_slope(x),
    ]
}

pub(super) fn normal_tails(z: f64) -> [f64; 2] {
    let small = 0.5 * libm::erfc(z.abs() / SQRT_2);
    by_side(z, small)
}

pub(super) fn log_normal_tails(z: f64) -> [f64; 2] {
    if z.abs() < 30.0 {
        return normal_tails(z).map(f64::ln);
    }
    // Mills's ratio, where the tail itself would underflow.
    let inverse = 1.0 / (z * z);
    let small = -0.5 * z * z - z.abs().ln() - LN_SQRT_TAU
        + (inverse * (-1.0 + inverse * (3.0 - 15.0 * inverse))).ln_1p();
    if z < 0.0 { [small, 0.0] } else { [0.0, small] }
}

pub(crate) fn normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * erf::erfc_inv(2.0 * probability)
}

/// Both tails at `z`, given the one that points away from zero.
pub(super) fn by_side(z: f64, outer: f64) -> [f64; 2] {
    if z < 0.0 { [outer, 1.0 - outer] } else { [1.0 - outer, outer] }
}

/// The tails of a Gamma with this shape and rate 1.
pub(super) fn gamma_tails(shape: f64, x: f64) -> [f64; 2] {
    // statrs sums about √shape terms; by then Wilson and Hilferty's cube root is as good.
    const NEARLY_NORMAL: f64 = 1e6;
    match x {
        ..=0.0 => [0.0, 1.0],
        f64::INFINITY => [1.0, 0.0],
        _ if shape > NEARLY_NORMAL => {
            normal_tails(((x / shape).cbrt() - 1.0 + 1.0 / (9.0 * shape)) * 3.0 * shape.sqrt())
        }
        _ if x < shape => by_side(-1.0, gamma::checked_gamma_lr(shape, x).unwrap_or(f64::NAN)),
        _ => by_side(1.0, gamma::checked_gamma_ur(shape, x).unwrap_or(f64::NAN)),
    }
}

/// The tails of Beta(a, b) at `x`, where `rest` is 1 − x.
pub(super) fn beta_tails(a: f64, b: f64, x: f64, rest: f64) -> [f64; 2] {
    if x < (a + 1.0) / (a + b + 2.0) {
        by_side(-1.0, beta::checked_beta_reg(a, b, x).unwrap_or(f64::NAN))
    } else {
        by_side(1.0, beta::checked_beta_reg(b, a, rest).unwrap_or(f64::NAN))
    }
}

/// ln(1 + x) for x ≥ 0, by a logarithm and a correction for the rounding of 1 + x. The C library's
/// own takes three times as long.
#[inline]
pub(super) fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    sum.ln() + if x < 1.0 { (x - (sum - 1.0)) / sum } else { 0.0 }
}
