//! Special functions, in forms that neither cancel nor panic.

pub(super) use super::incomplete::{beta_tails, gamma_tails};
use crate::number::{Entrywise, Real, Scalar};
use rvfl_core::stats::LN_SQRT_TAU;
use std::f64::consts::SQRT_2;

pub(super) fn ln_gamma<T: Real>(x: T) -> T {
    #[derive(Clone)]
    struct LnGamma;

    impl Entrywise for LnGamma {
        fn at<S: Scalar>(&self, operands: &[S]) -> S {
            operands[0].ln_gamma()
        }
    }
    T::entrywise(&LnGamma, &[x])
}

/// ln(Γ(x + step) / (Γ(x) · x^step)), which vanishes as x grows. A difference of log-gammas would
/// lose all its digits there.
pub(super) fn ln_gamma_ratio<T: Real>(x: T, step: T) -> T {
    T::entrywise(&LnGammaRatio, &[x, step])
}

#[derive(Clone)]
struct LnGammaRatio;

impl Entrywise for LnGammaRatio {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        /// From here on, five terms of Stirling's series are exact to rounding.
        const ASYMPTOTIC: f64 = 12.0;
        let [x, step] = super::unpack(operands);
        if !(x.value() > 0.0 && step.value() >= 0.0) {
            return S::from(f64::NAN);
        }
        let series = |z: S| {
            let inverse = S::from(1.0) / z;
            let terms = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
            inverse
                * terms.into_iter().fold(S::from(0.0), |sum, term| sum * inverse.squared() + term)
        };
        let stirling =
            |x: S| (x + step - 0.5) * (step / x).ln_1p() - step + series(x + step) - series(x);
        if x.value() >= ASYMPTOTIC {
            return stirling(x);
        }
        // Γ(z + 1) = z Γ(z) carries a small x up to there.
        let (mut raised, mut starts, mut ends) = (x, S::from(1.0), S::from(1.0));
        while raised.value() < ASYMPTOTIC {
            starts = starts * raised;
            ends = ends * (raised + step);
            raised = raised + 1.0;
        }
        stirling(raised) + step * (raised / x).ln() + (starts / ends).ln()
    }
}

/// `count` times a logarithm, where none of a zero is zero. Zero inflation has such a rate.
pub(super) fn times_log<T: Real>(count: T, log: T) -> T {
    #[derive(Clone)]
    struct TimesLog;

    impl Entrywise for TimesLog {
        fn at<S: Scalar>(&self, operands: &[S]) -> S {
            if operands[0].value() == 0.0 { S::from(0.0) } else { operands[0] * operands[1] }
        }
    }
    if log.all(f64::is_finite) { count * log } else { T::entrywise(&TimesLog, &[count, log]) }
}

/// ln(1 − eˣ) for x ≤ 0, accurate at both ends (Mächler 2012).
pub(super) fn ln_1m_exp<S: Scalar>(x: S) -> S {
    if x.value() < -std::f64::consts::LN_2 {
        return (-x.exp()).ln_1p();
    }
    let tanh = (x * -0.5).unary(rvfl_lang::Unary::Tanh);
    (tanh * 2.0 / (tanh + 1.0)).ln()
}

pub(super) fn normal_tails<S: Scalar>(z: S) -> [S; 2] {
    by_side(z.value(), (z.abs() / SQRT_2).erfc() * 0.5)
}

pub(super) fn log_normal_tails<S: Scalar>(z: S) -> [S; 2] {
    /// Not far beyond this, the tail itself underflows.
    const FAR: f64 = 30.0;
    if z.value().abs() < FAR {
        return normal_tails(z).map(|tail| tail.ln());
    }
    let inverse = S::from(1.0) / z.squared();
    let mills_ratio = (inverse * (inverse * (inverse * -15.0 + 3.0) - 1.0)).ln_1p() - z.abs().ln();
    let small = z.squared() * -0.5 - LN_SQRT_TAU + mills_ratio;
    if z.value() < 0.0 { [small, S::from(0.0)] } else { [S::from(0.0), small] }
}

/// Both tails at `z`, given the one that points away from zero.
pub(super) fn by_side<S: Scalar>(z: f64, outer: S) -> [S; 2] {
    if z.is_sign_negative() { [outer, -outer + 1.0] } else { [-outer + 1.0, outer] }
}
