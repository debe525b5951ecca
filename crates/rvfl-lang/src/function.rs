//! Elementwise operations with their derivatives.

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
    /// From a probability to log odds; only the checker writes it.
    Logit,
    /// From a precision to an sd; only the checker writes it.
    InverseSqrt,
}

impl Unary {
    pub(crate) const NAMED: [(&str, Self); 10] = [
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
            Self::Log => 1.0 / x,
            Self::Log1p => 1.0 / (1.0 + x),
            Self::Sqrt => 0.5 / value,
            Self::Abs => x.signum(),
            Self::Sigmoid => value * Self::Sigmoid.apply(-x),
            Self::Softplus => Self::Sigmoid.apply(x),
            Self::Tanh => 1.0 - value * value,
            Self::Sin => x.cos(),
            Self::Cos => -x.sin(),
            Self::Logit => 1.0 / (x * (1.0 - x)),
            Self::InverseSqrt => -0.5 * value / x,
        }
    }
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
        }
    }
}

/// How a column is compared with a constant.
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
    pub(crate) fn from_symbol(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "==" => Self::Equal,
            "!=" => Self::NotEqual,
            "<" => Self::Less,
            "<=" => Self::LessOrEqual,
            ">" => Self::Greater,
            ">=" => Self::GreaterOrEqual,
            _ => return None,
        })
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
