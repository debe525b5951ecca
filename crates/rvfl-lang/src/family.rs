//! The table of distributions: names, arguments and supports.

use crate::Unary;

/// A distribution of one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is its name in the language")]
pub enum Family {
    Normal,
    StudentT,
    Laplace,
    Cauchy,
    AsymmetricLaplace,
    Gamma,
    /// `Gamma(shape, mean = m)`
    GammaByMean,
    InverseGamma,
    Exponential,
    LogNormal,
    HalfNormal,
    HalfCauchy,
    Uniform,
    Beta,
    /// `Beta(mean = m, precision = p)`
    BetaByMean,
    Flat,
    HalfFlat,
    Bernoulli,
    Poisson,
    NegativeBinomial,
}

/// The values that a distribution can take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// Any number.
    Real,
    /// Above zero.
    Positive,
    /// Between 0 and 1.
    Unit,
    /// Between its two arguments.
    Interval,
    /// 0, 1, 2 and so on.
    Count,
    /// One of the target's labels.
    Class,
}

/// The values that an argument can take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Domain {
    Real,
    Positive,
    NonNegative,
    Probability,
    OpenUnit,
}

impl Domain {
    /// What `value` would have to be, if it is outside the domain.
    pub fn complaint(self, value: f64) -> Option<&'static str> {
        let (inside, requirement) = match self {
            Self::Real => (true, ""),
            Self::Positive => (value > 0.0, "positive"),
            Self::NonNegative => (value >= 0.0, "zero or positive"),
            Self::Probability => ((0.0..=1.0).contains(&value), "from 0 to 1"),
            Self::OpenUnit => (value > 0.0 && value < 1.0, "strictly between 0 and 1"),
        };
        (!inside).then_some(requirement)
    }
}

/// One way to write an argument, and the function that brings it to the form that engines use.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Form {
    pub name: &'static str,
    pub domain: Domain,
    pub conversion: Option<Unary>,
}

pub(crate) struct Signature {
    pub name: &'static str,
    pub family: Family,
    pub support: Support,
    /// For each argument its forms, the positional one first.
    pub arguments: &'static [&'static [Form]],
}

const fn form(name: &'static str, domain: Domain, conversion: Option<Unary>) -> Form {
    Form { name, domain, conversion }
}

const fn real(name: &'static str) -> Form {
    form(name, Domain::Real, None)
}

const fn positive(name: &'static str) -> Form {
    form(name, Domain::Positive, None)
}

macro_rules! signatures {
    ($($family:ident $(as $name:ident)?: $support:ident, $([$($form:expr),+]),*;)+) => {
        pub(crate) const SIGNATURES: &[Signature] = &[$(Signature {
            name: [$(stringify!($name),)? stringify!($family)][0],
            family: Family::$family,
            support: Support::$support,
            arguments: &[$(&[$($form),+]),*],
        }),+];
    };
}

signatures! {
    Normal: Real, [real("mean")], [positive("sd"), form("precision", Domain::Positive, Some(Unary::InverseSqrt))];
    StudentT: Real, [positive("nu")], [real("location")], [positive("scale")];
    Laplace: Real, [real("location")], [positive("scale")];
    Cauchy: Real, [real("location")], [positive("scale")];
    AsymmetricLaplace: Real, [real("location")], [positive("scale")], [form("quantile", Domain::OpenUnit, None)];
    Gamma: Positive, [positive("shape")], [positive("rate")];
    GammaByMean as Gamma: Positive, [positive("shape")], [form("mean", Domain::Positive, Some(Unary::Log))];
    InverseGamma: Positive, [positive("shape")], [positive("scale")];
    Exponential: Positive, [positive("rate")];
    LogNormal: Positive, [real("log_mean")], [positive("log_sd")];
    HalfNormal: Positive, [positive("scale")];
    HalfCauchy: Positive, [positive("scale")];
    Uniform: Interval, [real("low")], [real("high")];
    Beta: Unit, [positive("a")], [positive("b")];
    BetaByMean as Beta: Unit, [form("mean", Domain::OpenUnit, Some(Unary::Logit))], [positive("precision")];
    Flat: Real, ;
    HalfFlat: Positive, ;
    Bernoulli: Class, [form("p", Domain::Probability, Some(Unary::Logit)), real("logit")];
    Poisson: Count, [form("rate", Domain::NonNegative, Some(Unary::Log)), real("log_rate")];
    NegativeBinomial: Count, [form("mean", Domain::Positive, Some(Unary::Log))], [positive("shape")];
}

impl Family {
    fn signature(self) -> &'static Signature {
        SIGNATURES.iter().find(|row| row.family == self).expect("every family has a row")
    }

    /// Every family.
    pub fn all() -> impl Iterator<Item = Self> {
        SIGNATURES.iter().map(|row| row.family)
    }

    /// How many arguments it has.
    pub fn arity(self) -> usize {
        self.signature().arguments.len()
    }

    /// The values that it can take.
    pub fn support(self) -> Support {
        self.signature().support
    }

    /// Whether its density has no finite integral.
    pub fn is_improper(self) -> bool {
        matches!(self, Self::Flat | Self::HalfFlat)
    }
}
