//! Elementwise operations with their derivatives.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// A function of one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Unary {
    Negate,
    Exp,
    Log,
    Log1p,
    Sqrt,
    Abs,
    Sigmoid,
    Softplus,
    Tanh,
    Sin,
    Cos,
    LnGamma,
    NormalCdf,
    /// The logit of the normal CDF, exact in both tails; only the checker writes it.
    ProbitToLogit,
    /// From a probability to log odds.
    Logit,
    /// From a precision to an sd; only the checker writes it.
    InverseSqrt,
}

impl Unary {
    pub(crate) const NAMED: [(&str, Self); 13] = [
        ("logit", Self::Logit),
        ("exp", Self::Exp),
        ("log", Self::Log),
        ("log1p", Self::Log1p),
        ("sqrt", Self::Sqrt),
        ("abs", Self::Abs),
        ("sigmoid", Self::Sigmoid),
        ("softplus", Self::Softplus),
        ("tanh", Self::Tanh),
        ("sin", Self::Sin),
        ("cos", Self::Cos),
        ("lgamma", Self::LnGamma),
        ("normal_cdf", Self::NormalCdf),
    ];

    /// The value at `x`.
    #[inline]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Negate => -x,
            Self::Exp => x.exp(),
            Self::Log => x.ln(),
            Self::Log1p => x.ln_1p(),
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Tanh => x.tanh(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::LnGamma => libm::lgamma(x),
            Self::NormalCdf => 0.5 * libm::erfc(-FRAC_1_SQRT_2 * x),
            Self::ProbitToLogit => ln_normal_cdf(x) - ln_normal_cdf(-x),
            Self::Logit => x.ln() - (-x).ln_1p(),
            Self::InverseSqrt => 1.0 / x.sqrt(),
        }
    }

    /// The derivative at `x`, where the function has `value`.
    #[inline]
    pub fn slope(self, x: f64, value: f64) -> f64 {
        match self {
            Self::Negate => -1.0,
            Self::Exp => value,
            // A rate of 0, or a probability of 0 or 1, is a certain outcome, which says nothing of the parameters.
            Self::Log | Self::Logit if value.is_infinite() => 0.0,
            Self::Log => 1.0 / x,
            Self::Log1p => 1.0 / (1.0 + x),
            Self::Sqrt => 0.5 / value,
            Self::Abs => x.signum(),
            Self::Sigmoid => value * Self::Sigmoid.apply(-x),
            Self::Softplus => Self::Sigmoid.apply(x),
            Self::Tanh => 1.0 - value * value,
            Self::Sin => x.cos(),
            Self::Cos => -x.sin(),
            Self::LnGamma => statrs::function::gamma::digamma(x),
            Self::NormalCdf => ln_normal_density(x).exp(),
            Self::ProbitToLogit => {
                (ln_normal_density(x) - ln_normal_cdf(x) - ln_normal_cdf(-x)).exp()
            }
            Self::Logit => 1.0 / (x * (1.0 - x)),
            Self::InverseSqrt => -0.5 * value / x,
        }
    }
}

fn ln_normal_density(z: f64) -> f64 {
    -0.5 * (z * z + TAU.ln())
}

fn ln_normal_cdf(z: f64) -> f64 {
    /// Not far below this the CDF underflows, and Mills's ratio (DLMF 7.12.1) is exact to rounding.
    const FAR: f64 = -35.0;
    if z > FAR {
        return Unary::NormalCdf.apply(z).ln();
    }
    let inverse = (z * z).recip();
    let series = inverse * (inverse * (inverse * (inverse * 105.0 - 15.0) + 3.0) - 1.0);
    ln_normal_density(z) - (-z).ln() + series.ln_1p()
}

/// A function of two values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    /// 1 where the relation holds, else 0.
    Compare(Comparison),
}

impl Binary {
    /// The value at `a` and `b`.
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Compare(comparison) => f64::from(comparison.holds(a, b)),
        }
    }

    /// The derivatives by `a` and by `b`.
    #[inline]
    pub fn slopes(self, a: f64, b: f64) -> [f64; 2] {
        match self {
            Self::Add => [1.0, 1.0],
            Self::Subtract => [1.0, -1.0],
            Self::Multiply => [b, a],
            Self::Divide => [1.0 / b, -a / (b * b)],
            Self::Power => [b * a.powf(b - 1.0), if a == 0.0 { 0.0 } else { a.powf(b) * a.ln() }],
            Self::Min => [a <= b, a > b].map(f64::from),
            Self::Max => [a >= b, a < b].map(f64::from),
            Self::Compare(_) => [0.0; 2],
        }
    }
}

/// How two values are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    const ALL: [Self; 6] = [
        Self::Equal,
        Self::NotEqual,
        Self::Less,
        Self::LessOrEqual,
        Self::Greater,
        Self::GreaterOrEqual,
    ];

    /// As a model writes it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }

    pub(crate) fn from_symbol(symbol: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|own| own.symbol() == symbol)
    }

    /// The same comparison with its sides swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    /// Whether `a` stands in this relation to `b`.
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
        }
    }
}
