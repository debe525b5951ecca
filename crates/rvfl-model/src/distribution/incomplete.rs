//! The incomplete gamma and beta functions. They are written over any scalar because censoring
//! needs their derivatives by a shape, which have no closed form.

use super::special::{by_side, normal_tails};
use crate::number::Scalar;

/// Series and fractions stop when a term changes them by less than this share.
const TOLERANCE: f64 = 1e-14;
/// They need about the root of the largest shape.
const MAX_TERMS: u32 = 20_000;
/// From this shape on, Wilson and Hilferty's cube root is as good as a series, whose log-gammas cancel.
const NEARLY_NORMAL: f64 = 1e6;

/// The tails of a Gamma with this shape and rate 1 (DLMF 8.7.1 and 8.9.2).
pub(super) fn gamma_tails<S: Scalar>(shape: S, x: S) -> [S; 2] {
    let front = || (shape * x.ln() - x - shape.ln_gamma()).exp();
    match x.value() {
        ..=0.0 => [0.0, 1.0].map(S::from),
        f64::INFINITY => [1.0, 0.0].map(S::from),
        _ if shape.value() > NEARLY_NORMAL => {
            let cube_root = ((x / shape).ln() / 3.0).exp();
            normal_tails((cube_root - 1.0 + S::from(1.0 / 9.0) / shape) * shape.sqrt() * 3.0)
        }
        value if value < shape.value() + 1.0 => {
            let mut term = S::from(1.0) / shape;
            let mut sum = term;
            for n in (1..MAX_TERMS).map(f64::from) {
                term = term * x / (shape + n);
                sum = sum + term;
                if is_negligible(term / sum.value()) {
                    break;
                }
            }
            by_side(-1.0, front() * sum)
        }
        _ => {
            let first = x - shape + 1.0;
            by_side(
                1.0,
                front() / continued_fraction(first, |n| [(shape - n) * n, first + 2.0 * n]),
            )
        }
    }
}

/// The tails of Beta(a, b) at `x`, where `rest` is 1 − x (DLMF 8.17.22).
pub(super) fn beta_tails<S: Scalar>(a: S, b: S, x: S, rest: S) -> [S; 2] {
    /// With one shape this many times the other, the gamma limit is off by less than a millionth.
    const LOPSIDED: f64 = 1e4;
    if a.value() > b.value() {
        let [above, below] = beta_tails(b, a, rest, x);
        return [below, above];
    }
    if b.value() > NEARLY_NORMAL && x.value() > 0.0 && rest.value() > 0.0 {
        if b.value() > LOPSIDED * a.value() {
            let log_rest = if x.value() < 0.5 { (-x).ln_1p() } else { rest.ln() };
            return gamma_tails(a, -(b + (a - 1.0) * 0.5) * log_rest);
        }
        // The cube root of a ratio of two gammas is nearly normal (Paulson 1942).
        if a.value() > NEARLY_NORMAL {
            let root = ((x * b / (rest * a)).ln() / 3.0).exp();
            let [of_a, of_b] = [a, b].map(|shape| S::from(1.0 / 9.0) / shape);
            return normal_tails(
                (root - 1.0 - root * of_b + of_a) / (root.squared() * of_b + of_a).sqrt(),
            );
        }
    }
    // The fraction converges quickly only below the mean.
    match x.value() < ((a + 1.0) / (a + b + 2.0)).value() {
        true => by_side(-1.0, lower_beta(a, b, x, rest)),
        false => by_side(1.0, lower_beta(b, a, rest, x)),
    }
}

fn lower_beta<S: Scalar>(a: S, b: S, x: S, rest: S) -> S {
    if x.value() <= 0.0 {
        return S::from(0.0);
    }
    // Each step takes two of the DLMF's terms at once: the fraction's odd part.
    let odd = |m: f64| -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + (2.0 * m + 1.0)));
    let even = |m: f64| (b - m) * m * x / ((a + (2.0 * m - 1.0)) * (a + 2.0 * m));
    let fraction =
        continued_fraction(odd(0.0) + 1.0, |m| [-odd(m - 1.0) * even(m), even(m) + odd(m) + 1.0]);
    let ln_beta = a.ln_gamma() + b.ln_gamma() - (a + b).ln_gamma();
    (a * x.ln() + b * rest.ln() - ln_beta).exp() / (a * fraction)
}

/// first + a₁ / (b₁ + a₂ / (b₂ + …)) by Lentz's method, where `term(n)` gives aₙ and bₙ.
fn continued_fraction<S: Scalar>(first: S, term: impl Fn(f64) -> [S; 2]) -> S {
    let mut value = first;
    let mut numerators = first;
    let mut denominators = S::from(0.0);
    for n in (1..MAX_TERMS).map(f64::from) {
        let [a, b] = term(n);
        numerators = b + a / numerators;
        denominators = S::from(1.0) / (b + a * denominators);
        value = value * numerators * denominators;
        if is_negligible(numerators * denominators - 1.0) {
            break;
        }
    }
    value
}

/// NaN also ends a sum.
fn is_negligible(change: impl Scalar) -> bool {
    change.magnitude() < TOLERANCE || change.value().is_nan()
}

#[test]
fn the_incomplete_beta_holds_at_huge_shapes() {
    for b in [1e5, 1e7, 1e12, 1e18] {
        // Beta(2, b) has a closed form.
        let x: f64 = 1.5 / b;
        let above = (b * (-x).ln_1p()).exp() * (1.0 + b * x);
        assert!((beta_tails(2.0, b, x, 1.0 - x)[1] - above).abs() < 1e-8, "{b}");
    }
    for a in [1e5_f64, 1e7, 1e12, 1e16] {
        // Beta(a, a) is normal to within 1 / a.
        let x = 0.5 + 0.5 / (2.0 * a + 1.0).sqrt();
        assert!((beta_tails(a, a, x, 1.0 - x)[0] - 0.841_344_746).abs() < 1e-5, "{a}");
    }
}
