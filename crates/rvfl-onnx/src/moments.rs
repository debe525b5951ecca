//! A likelihood's mean and variance, from its arguments as the engines have them.

use crate::value::Value;
use rvfl_lang::{Family, Law, NodeId, Unary, Zeros};
use rvfl_model::number::Elementwise;

pub struct Moments {
    pub mean: Value,
    pub variance: Value,
}

impl Moments {
    /// Of the target or, if `is_log`, of its exponential.
    pub fn of(law: &Law, is_log: bool, value: &mut dyn FnMut(NodeId) -> Value) -> Self {
        let mut part = |law: &Law| Self::of(law, is_log, value);
        match law {
            Law::Family(Family::Normal, arguments) if is_log => {
                part_of(Family::LogNormal, arguments, value)
            }
            Law::Mixture(share, first, second) => part(first).mixed(part(second), value(*share)),
            _ if is_log => Self::refused("a likelihood of `log(y)` other than a Normal"),
            Law::Family(family, arguments) => part_of(*family, arguments, value),
            Law::WithZeros(zeros, logit, inner)
                if *zeros == Zeros::Inflated || !inner.support().is_discrete() =>
            {
                Self { mean: 0.0.into(), variance: 0.0.into() }
                    .mixed(part(inner), value(*logit).unary(Unary::Sigmoid))
            }
            Law::Censored(inner, lower, upper)
                if let Law::Family(Family::Normal, arguments) = &**inner =>
            {
                censored_normal([arguments[0], arguments[1], *lower, *upper].map(value))
            }
            Law::WithZeros(..) => Self::refused("a `Hurdle` of counts"),
            Law::Censored(..) => Self::refused("`Censored` at bounds, of anything but a Normal,"),
            Law::Custom(custom, _) => {
                Self::refused(&format!("the distribution `{}`", custom.name()))
            }
            _ => Self::refused("a `Truncated` likelihood"),
        }
    }

    pub fn refused(what: &str) -> Self {
        Self { mean: Value::refused(what), variance: 0.0.into() }
    }

    /// With this `share` for itself.
    fn mixed(self, other: Self, share: Value) -> Self {
        let (rest, gap) = (-share.clone() + 1.0, self.mean.clone() - &other.mean);
        Self {
            variance: self.variance * &share
                + other.variance * &rest
                + gap.squared() * &share * rest,
            mean: other.mean + gap * share,
        }
    }
}

fn part_of(
    family: Family,
    arguments: &[NodeId],
    value: &mut dyn FnMut(NodeId) -> Value,
) -> Moments {
    let arguments: Vec<Value> = arguments.iter().map(|&node| value(node)).collect();
    let [a, b, c] =
        [0, 1, 2].map(|position| arguments.get(position).cloned().unwrap_or(0.0.into()));
    let rest = |share: &Value| -share.clone() + 1.0;
    let (mean, variance) = match family {
        Family::Normal => (a, b.squared()),
        Family::Laplace => (a, b.squared() * 2.0),
        // A root makes NaN of what does not exist.
        Family::StudentT => {
            (b + (a.clone() - 1.0).sqrt() * 0.0, (c / (a.clone() - 2.0).sqrt()).squared() * a)
        }
        Family::LogNormal => {
            let mean = (a + b.squared() * 0.5).exp();
            (mean.clone(), mean.squared() * (b.squared().exp() - 1.0))
        }
        Family::Exponential => (Value::from(1.0) / &a, Value::from(1.0) / a.squared()),
        Family::Gamma => (a.clone() / &b, a / b.squared()),
        Family::GammaByMean => (b.exp(), b.exp().squared() / a),
        Family::Tweedie => (a.exp(), b * (a * c).exp()),
        Family::Weibull => {
            let [first, second] = [1.0, 2.0].map(|power| {
                ((Value::from(power) / &a + 1.0).unary(Unary::LnGamma) + b.clone() * power).exp()
            });
            (first.clone(), second - first.squared())
        }
        Family::Beta => {
            let mean = a.clone() / (a.clone() + &b);
            (mean.clone(), rest(&mean) * mean / (a + b + 1.0))
        }
        Family::BetaByMean => {
            let mean = a.unary(Unary::Sigmoid);
            (mean.clone(), rest(&mean) * mean / (b + 1.0))
        }
        Family::Poisson => (a.exp(), a.exp()),
        Family::NegativeBinomial => (a.exp(), a.exp() + a.exp().squared() / b),
        Family::Bernoulli => (a.unary(Unary::Sigmoid), 0.0.into()),
        Family::Binomial | Family::BetaBinomial => {
            let chance = b.unary(Unary::Sigmoid);
            let excess =
                if family == Family::Binomial { 1.0.into() } else { (c.clone() + &a) / (c + 1.0) };
            (a.clone() * &chance, a * rest(&chance) * chance * excess)
        }
        other => return Moments::refused(&format!("the likelihood `{other:?}`")),
    };
    Moments { mean, variance }
}

/// From the mean, the sd and the bounds (Greene 2012, theorem 19.3).
fn censored_normal([mean, sd, lower, upper]: [Value; 4]) -> Moments {
    /// In sds: as good as no bound, and finite.
    const FAR: f64 = 1e6;
    let [low, high] = [lower, upper].map(|bound| ((bound - &mean) / &sd).max(-FAR).min(FAR));
    let (below, above) = (low.unary(Unary::NormalCdf), (-high.clone()).unary(Unary::NormalCdf));
    let shift =
        low.clone() * &below + high.clone() * &above + low.normal_density() - high.normal_density();
    let square = (low.squared() - 1.0) * below
        + (high.squared() - 1.0) * above
        + 1.0
        + low.normal_density() * low
        - high.normal_density() * high;
    Moments {
        variance: (square - shift.squared()).max(0.0) * sd.squared(),
        mean: mean + shift * sd,
    }
}
