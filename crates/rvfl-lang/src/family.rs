//! The table of distributions: names, arguments and supports.

use crate::Unary;

/// A distribution of one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
    HalfStudentT,
    Weibull,
    Uniform,
    /// One correlation of an `LKJ` given the earlier ones: a symmetric Beta between two bounds.
    Correlation,
    Beta,
    /// `Beta(mean = m, precision = p)`
    BetaByMean,
    Flat,
    HalfFlat,
    Bernoulli,
    Binomial,
    BetaBinomial,
    Poisson,
    NegativeBinomial,
    SkewNormal,
    Tweedie,
    /// With the times and the weights of its baseline, which the checker supplies.
    Cox,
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
    /// Between its first two arguments.
    Interval,
    /// 0, 1, 2 and so on.
    Count,
    /// One of the target's labels.
    Class,
    /// Any whole number.
    Integer,
}

impl Support {
    /// Whether values have probabilities, not densities.
    pub fn is_discrete(self) -> bool {
        matches!(self, Self::Count | Self::Class | Self::Integer)
    }
}

/// The values that an argument can take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Domain {
    Real,
    Positive,
    NonNegative,
    Probability,
    OpenUnit,
    Count,
    Correlation,
    /// A Tweedie's.
    Power,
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
            Self::Count => (value >= 0.0 && value.fract() == 0.0, "a whole number from 0 up"),
            Self::Correlation => (value.abs() < 1.0, "strictly between -1 and 1"),
            Self::Power => (value > 1.0 && value < 2.0, "strictly between 1 and 2"),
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

const TRIALS: Form = form("trials", Domain::Count, None);
const WEIGHT: Form = positive("weight");
const CHANCE: Form = form("p", Domain::Probability, Some(Unary::Logit));
const PROBIT: Form = form("probit", Domain::Real, Some(Unary::ProbitToLogit));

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
    HalfStudentT: Positive, [positive("nu")], [positive("scale")];
    Weibull: Positive, [positive("shape")], [form("scale", Domain::Positive, Some(Unary::Log))];
    Correlation as LKJ: Interval, [real("low")], [real("high")], [positive("shape")];
    Uniform: Interval, [real("low")], [real("high")];
    Beta: Unit, [positive("a")], [positive("b")];
    BetaByMean as Beta: Unit, [form("mean", Domain::OpenUnit, Some(Unary::Logit))], [positive("precision")];
    Flat: Real, ;
    HalfFlat: Positive, ;
    Bernoulli: Class, [CHANCE, real("logit"), PROBIT];
    Binomial: Count, [TRIALS], [CHANCE, real("logit"), PROBIT];
    BetaBinomial: Count, [TRIALS], [form("mean", Domain::OpenUnit, Some(Unary::Logit))], [positive("precision")];
    Poisson: Count, [form("rate", Domain::NonNegative, Some(Unary::Log)), real("log_rate")];
    NegativeBinomial: Count, [form("mean", Domain::Positive, Some(Unary::Log))], [positive("shape")];
    SkewNormal: Real, [real("location")], [positive("scale")], [real("shape")];
    Tweedie: Positive, [form("mean", Domain::Positive, Some(Unary::Log))], [positive("dispersion")], [form("power", Domain::Power, None)];
    Cox: Positive, [real("log_hazard")], [positive("typical")], [positive("last")], [WEIGHT], [WEIGHT], [WEIGHT], [WEIGHT], [WEIGHT], [WEIGHT], [WEIGHT], [WEIGHT];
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
