//! brms's families and links.

use crate::syntax::{Expr, Kind};
use rvfl_core::{Result, listed};
use rvfl_lang::did_you_mean;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Link {
    Identity,
    Log,
    Logit,
    Probit,
    Cloglog,
    Inverse,
    Sqrt,
    Softplus,
}

const LINKS: [(&str, Link); 8] = [
    ("identity", Link::Identity),
    ("log", Link::Log),
    ("logit", Link::Logit),
    ("probit", Link::Probit),
    ("cloglog", Link::Cloglog),
    ("inverse", Link::Inverse),
    ("sqrt", Link::Sqrt),
    ("softplus", Link::Softplus),
];
const OF_AMOUNTS: &[Link] = &[Link::Log, Link::Identity, Link::Inverse, Link::Sqrt, Link::Softplus];
const OF_NUMBERS: &[Link] = &[Link::Identity, Link::Log, Link::Inverse, Link::Sqrt, Link::Softplus];
const OF_CHANCES: &[Link] = &[Link::Logit, Link::Probit, Link::Cloglog];

impl Link {
    /// As model text.
    pub fn inverse(self, predictor: &str) -> String {
        match self {
            Self::Identity => predictor.into(),
            Self::Log => format!("exp({predictor})"),
            Self::Logit => format!("sigmoid({predictor})"),
            Self::Probit => format!("normal_cdf({predictor})"),
            Self::Cloglog => format!("(1 - exp(-exp({predictor})))"),
            Self::Inverse => format!("(1 / {predictor})"),
            Self::Sqrt => format!("pow({predictor}, 2)"),
            Self::Softplus => format!("softplus({predictor})"),
        }
    }

    pub fn is_of_chances(self) -> bool {
        OF_CHANCES.contains(&self)
    }
}

/// Each one's links, the default first, and its likelihood. `{eta}` is the linear predictor and `{mu}` its inverse link.
const FAMILIES: [(&str, &[Link], &str); 19] = [
    ("gaussian", OF_NUMBERS, "Normal({mu}, {sigma})"),
    ("student", OF_NUMBERS, "StudentT({nu}, {mu}, {sigma})"),
    // brms's arguments are the mean and the sd.
    (
        "skew_normal",
        OF_NUMBERS,
        "SkewNormal({mu} - {sigma} * skew({alpha}), {sigma} * sqrt(1 + pow(skew({alpha}), 2)), {alpha})",
    ),
    ("asym_laplace", OF_NUMBERS, "AsymmetricLaplace({mu}, {sigma}, {quantile})"),
    ("lognormal", &[Link::Identity], "LogNormal({mu}, {sigma})"),
    ("gamma", OF_AMOUNTS, "Gamma({shape}, mean = {mu})"),
    ("exponential", OF_AMOUNTS, "Gamma(1, mean = {mu})"),
    ("weibull", OF_AMOUNTS, "Weibull({shape}, exp(log({mu}) - lgamma(1 + 1 / {shape})))"),
    ("tweedie", OF_AMOUNTS, "Tweedie({mu}, {dispersion}, {power})"),
    ("cox", &[Link::Log], "Cox({eta})"),
    ("poisson", OF_AMOUNTS, "Poisson({mu})"),
    ("negbinomial", OF_AMOUNTS, "NegativeBinomial({mu}, {shape})"),
    ("geometric", OF_AMOUNTS, "NegativeBinomial({mu}, 1)"),
    ("bernoulli", OF_CHANCES, "Bernoulli({mu})"),
    ("binomial", OF_CHANCES, "Binomial({trials}, {mu})"),
    ("beta_binomial", OF_CHANCES, "BetaBinomial({trials}, {mu}, {phi})"),
    ("beta", OF_CHANCES, "Beta(mean = {mu}, precision = {phi})"),
    ("categorical", &[Link::Logit], "Categorical(logit = {eta})"),
    ("cumulative", &[Link::Logit], "OrderedLogistic({eta}, {cuts})"),
];
/// Each prefix, the families that take it, and the likelihood's start.
const WITH_ZEROS: [(&str, &[&str], &str); 2] = [
    (
        "zero_inflated_",
        &["poisson", "negbinomial", "binomial", "beta_binomial"],
        "ZeroInflated({zi}",
    ),
    ("hurdle_", &["poisson", "negbinomial", "gamma", "lognormal"], "Hurdle({hu}"),
];

#[derive(Debug, Clone)]
pub struct Family {
    /// Without any prefix for its zeros.
    pub name: &'static str,
    pub link: Link,
    /// With a name in braces for each argument.
    pub likelihood: String,
}

impl Family {
    /// From `poisson`, `"poisson"` or `bernoulli(link = "probit")`.
    pub fn new(expr: &Expr) -> Result<Self> {
        let (written, link) = match &expr.kind {
            Kind::Call(call) => (call.name.clone(), call.bind(["link"])?[0]),
            _ => (expr.word()?, None),
        };
        let Some((mut family, links)) = Self::named(&written.to_lowercase()) else {
            let with_zeros = WITH_ZEROS.iter().flat_map(|(prefix, names, _)| {
                names.iter().map(move |name| format!("{prefix}{name}"))
            });
            let names: Vec<String> =
                FAMILIES.iter().map(|(name, ..)| (*name).to_owned()).chain(with_zeros).collect();
            let hint = did_you_mean(&written, names.iter().map(String::as_str));
            return expr.span.fail(format!(
                "there is no family `{written}`{hint}\nthere are {}",
                names.join(", ")
            ));
        };
        if let Some(link) = link {
            let (word, allowed) =
                (link.word()?, || LINKS.into_iter().filter(|(_, link)| links.contains(link)));
            let Some((_, found)) = allowed().find(|(name, _)| *name == word) else {
                return link.span.fail(format!(
                    "the links of `{written}` are {}",
                    listed(allowed().map(|(name, _)| name))
                ));
            };
            family.link = found;
        }
        Ok(family)
    }

    /// With the links that it allows.
    pub fn named(name: &str) -> Option<(Self, &'static [Link])> {
        let zeros = WITH_ZEROS.iter().find(|(prefix, names, _)| {
            name.strip_prefix(prefix).is_some_and(|rest| names.contains(&rest))
        });
        let plain = zeros.map_or(name, |(prefix, ..)| &name[prefix.len()..]);
        let (name, links, likelihood) = FAMILIES.into_iter().find(|(known, ..)| *known == plain)?;
        let likelihood =
            zeros.map_or(likelihood.into(), |(.., start)| format!("{start}, {likelihood})"));
        Some((Self { name, link: links[0], likelihood }, links))
    }

    pub fn takes(&self, argument: &str) -> bool {
        self.likelihood.contains(&format!("{{{argument}}}"))
    }
}
