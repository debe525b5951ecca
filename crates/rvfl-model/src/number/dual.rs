//! Forward-mode differentiation of one number, along one direction.

use super::{Elementwise, Entrywise, Real, Scalar};
use rvfl_lang::{Binary, Unary};
use std::f64::consts::FRAC_2_SQRT_PI;

#[derive(Debug, Clone, Copy)]
pub struct Dual {
    pub value: f64,
    pub slope: f64,
}

impl Dual {
    /// The chain rule. A constant stays one even where the function's own slope is infinite.
    #[inline]
    fn chained(self, outer: impl FnOnce() -> f64) -> f64 {
        if self.slope == 0.0 { 0.0 } else { self.slope * outer() }
    }
}

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self { value, slope: 0.0 }
    }
}

impl Elementwise for Dual {
    #[inline]
    fn unary(&self, function: Unary) -> Self {
        let value = function.apply(self.value);
        Self { value, slope: self.chained(|| function.slope(self.value, value)) }
    }

    #[inline]
    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let [by_self, by_other] = operator.slopes(self.value, other.value);
        Self {
            value: operator.apply(self.value, other.value),
            slope: self.chained(|| by_self) + other.chained(|| by_other),
        }
    }
}

crate::operators!([] Dual);

impl Real for Dual {
    fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        test(self.value)
    }

    fn entrywise(function: &impl Entrywise, operands: &[Self]) -> Self {
        function.at(operands)
    }
}

impl Scalar for Dual {
    fn value(self) -> f64 {
        self.value
    }

    fn slope(self) -> f64 {
        self.slope
    }

    fn with_slope(value: f64, slope: f64) -> Self {
        Self { value, slope }
    }

    fn ln_gamma(self) -> Self {
        let slope = self.chained(|| statrs::function::gamma::digamma(self.value));
        Self { value: Scalar::ln_gamma(self.value), slope }
    }

    fn erfc(self) -> Self {
        let slope = self.chained(|| -FRAC_2_SQRT_PI * (-self.value * self.value).exp());
        Self { value: Scalar::erfc(self.value), slope }
    }

    fn atan(self) -> Self {
        Self { value: self.value.atan(), slope: self.chained(|| 1.0 / (1.0 + self.value.powi(2))) }
    }
}
