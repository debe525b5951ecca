//! The numbers that a user's log density is written over.

use rvfl_lang::{Binary, Unary};
use rvfl_model::number::{Dual, Elementwise, Scalar};
use std::ops::{Add, Div, Mul, Neg, Sub};

mod sealed {
    pub trait Sealed {}
    impl Sealed for f64 {}
    impl Sealed for super::Dual {}
}

macro_rules! number {
    ($($(#[$doc:meta])* $name:ident($x:ident) = $value:expr;)+) => {
        /// A real number that may carry a derivative, so that a [`Distribution`](crate::Distribution)
        /// needs none by hand. An `f64` may stand on the right of an operator; on the left, write
        /// `N::from(1.0)`.
        pub trait Number:
            sealed::Sealed
            + Copy
            + From<f64>
            + Neg<Output = Self>
            + Add<Output = Self>
            + Sub<Output = Self>
            + Mul<Output = Self>
            + Div<Output = Self>
            + Add<f64, Output = Self>
            + Sub<f64, Output = Self>
            + Mul<f64, Output = Self>
            + Div<f64, Output = Self>
        {
            /// The plain value, to branch on. No derivative passes through it.
            fn value(self) -> f64;
            /// This to a power.
            fn pow(self, exponent: impl Into<Self>) -> Self;
            $($(#[$doc])* fn $name(self) -> Self;)+
        }
        number!(f64: $($name($x) = $value;)+);
        number!(Dual: $($name($x) = $value;)+);
    };
    ($number:ty: $($name:ident($x:ident) = $value:expr;)+) => {
        impl Number for $number {
            fn value(self) -> f64 {
                Scalar::value(self)
            }
            fn pow(self, exponent: impl Into<Self>) -> Self {
                self.binary(Binary::Power, &exponent.into())
            }
            $(fn $name(self) -> Self {
                let $x = self;
                $value
            })+
        }
    };
}

number! {
    /// eˣ.
    exp(x) = x.unary(Unary::Exp);
    /// The natural logarithm.
    ln(x) = x.unary(Unary::Log);
    /// ln(1 + x), accurate near zero.
    ln_1p(x) = x.unary(Unary::Log1p);
    /// ln(1 + eˣ), which never overflows.
    softplus(x) = x.unary(Unary::Softplus);
    /// The square root.
    sqrt(x) = x.unary(Unary::Sqrt);
    /// The absolute value.
    abs(x) = x.unary(Unary::Abs);
    /// The sine.
    sin(x) = x.unary(Unary::Sin);
    /// The cosine.
    cos(x) = x.unary(Unary::Cos);
    /// The hyperbolic tangent.
    tanh(x) = x.unary(Unary::Tanh);
    /// The arctangent.
    atan(x) = Scalar::atan(x);
    /// The log of the gamma function, above zero.
    ln_gamma(x) = Scalar::ln_gamma(x);
    /// The standard normal's distribution function.
    normal_cdf(x) = x.unary(Unary::NormalCdf);
}
