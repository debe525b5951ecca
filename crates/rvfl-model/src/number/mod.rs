//! The kinds of number that a density or a guide is written over, once.
//!
//! | | plain | with derivatives |
//! |---|---|---|
//! | [`Scalar`] | `f64` | [`Dual`] |
//! | [`Tensor`] | [`Array`] | [`Taped`], and burn's tensors in ADVI |

mod array;
mod dual;
mod tape;
mod tensor;

pub use array::{Array, Dims, broadcast, lanes};
pub use dual::Dual;
pub use tape::Taped;
pub use tensor::{Tensor, binary_by_rule, entrywise_by_duals, unary_by_rule};

use rvfl_lang::{Binary, Unary};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The language's functions and operators, entry by entry.
pub trait Elementwise: Clone {
    fn unary(&self, function: Unary) -> Self;
    fn binary(&self, operator: Binary, other: &Self) -> Self;
}

/// The four operators, with `Right` on their right.
pub trait Arithmetic<Right>:
    Sized
    + Add<Right, Output = Self>
    + Sub<Right, Output = Self>
    + Mul<Right, Output = Self>
    + Div<Right, Output = Self>
{
}

impl<T, R> Arithmetic<R> for T where
    T: Add<R, Output = T> + Sub<R, Output = T> + Mul<R, Output = T> + Div<R, Output = T>
{
}

/// One real number, or an array of them that broadcasts.
pub trait Real:
    Elementwise + From<f64> + Neg<Output = Self> + Arithmetic<Self> + Arithmetic<f64>
{
    /// Whether every entry passes the test.
    fn all(&self, test: impl Fn(f64) -> bool) -> bool;

    /// `function` of the operands' entries, one at a time.
    fn entrywise(function: &impl Entrywise, operands: &[Self]) -> Self;

    fn exp(&self) -> Self {
        self.unary(Unary::Exp)
    }

    fn ln(&self) -> Self {
        self.unary(Unary::Log)
    }

    fn ln_1p(&self) -> Self {
        self.unary(Unary::Log1p)
    }

    fn sqrt(&self) -> Self {
        self.unary(Unary::Sqrt)
    }

    fn abs(&self) -> Self {
        self.unary(Unary::Abs)
    }

    fn squared(&self) -> Self {
        self.clone() * self.clone()
    }
}

/// One number, which code may branch on.
pub trait Scalar: Real + Copy {
    fn value(self) -> f64;
    /// Its derivative, which is zero for a plain number.
    fn slope(self) -> f64;

    /// A number with this derivative, if it can carry one.
    fn with_slope(value: f64, slope: f64) -> Self;

    /// The size of the value and of any derivative together, for stopping a series.
    fn magnitude(self) -> f64 {
        self.value().abs() + self.slope().abs()
    }
    fn ln_gamma(self) -> Self;
    fn erfc(self) -> Self;
    fn atan(self) -> Self;
}

/// A function that branches or iterates, and so takes one entry of each operand at a time.
pub trait Entrywise: Clone + Send + Sync + 'static {
    fn at<S: Scalar>(&self, operands: &[S]) -> S;
}

/// Implements the operators of an [`Elementwise`] type, given its generic parameters in brackets.
#[macro_export]
macro_rules! operators {
    ($generics:tt $number:ty) => {
        $crate::operators!($generics $number, Add add Add);
        $crate::operators!($generics $number, Sub sub Subtract);
        $crate::operators!($generics $number, Mul mul Multiply);
        $crate::operators!($generics $number, Div div Divide);
        $crate::operators!($generics $number, Neg);
    };
    ([$($generics:tt)*] $number:ty, Neg) => {
        impl<$($generics)*> std::ops::Neg for $number {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                self.unary(rvfl_lang::Unary::Negate)
            }
        }
    };
    ([$($generics:tt)*] $number:ty, $operation:ident $method:ident $operator:ident) => {
        impl<Right: Into<Self>, $($generics)*> std::ops::$operation<Right> for $number {
            type Output = Self;

            #[inline]
            fn $method(self, other: Right) -> Self {
                self.binary(rvfl_lang::Binary::$operator, &other.into())
            }
        }
    };
}

impl Elementwise for f64 {
    #[inline]
    fn unary(&self, function: Unary) -> Self {
        function.apply(*self)
    }

    #[inline]
    fn binary(&self, operator: Binary, other: &Self) -> Self {
        operator.apply(*self, *other)
    }
}

impl Real for f64 {
    fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        test(*self)
    }

    fn entrywise(function: &impl Entrywise, operands: &[Self]) -> Self {
        function.at(operands)
    }
}

impl Scalar for f64 {
    fn value(self) -> f64 {
        self
    }

    fn slope(self) -> f64 {
        0.0
    }

    fn with_slope(value: f64, _: f64) -> Self {
        value
    }

    fn ln_gamma(self) -> Self {
        if self > 0.0 { libm::lgamma(self) } else { f64::NAN }
    }

    fn erfc(self) -> Self {
        libm::erfc(self)
    }

    fn atan(self) -> Self {
        f64::atan(self)
    }
}
