//! Values moved to the nearer bound when they fall outside two bounds.

use super::{Distribution, Numerics};
use crate::number::{Entrywise, Scalar};
use rvfl_lang::{Family, Support};

/// The density between the bounds, and the probability of the whole tail at or beyond one. The
/// operands are the value, the inner distribution's arguments, and the bounds.
#[derive(Debug, Clone)]
pub(super) struct Censored(pub Distribution);

impl Entrywise for Censored {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [x, ref arguments @ .., lower, upper] = *operands else {
            unreachable!("there is a value and two bounds")
        };
        match x.value() {
            x if x <= lower.value() => self.0.log_tails(lower, arguments)[0],
            x if x >= upper.value() => {
                let below =
                    if self.0.is_discrete { S::from(upper.value().ceil() - 1.0) } else { upper };
                self.0.log_tails(below, arguments)[1]
            }
            _ => self.0.log_density(x, arguments),
        }
    }
}

/// The means of `measure` of the censored value, and of its square.
pub(super) fn moments(
    family: Family,
    arguments: &[f64],
    [lower, upper]: [f64; 2],
    measure: &dyn Fn(f64) -> f64,
) -> [f64; 2] {
    let density = |x: f64| family.log_density(x, arguments).exp();
    let mut sums = [0.0; 2];
    let mut add = |x: f64, mass: f64| {
        if mass > 0.0 {
            let value = measure(x);
            sums = [sums[0] + mass * value, sums[1] + mass * value * value];
        }
    };
    let is_count = family.support() == Support::Count;
    let [centre, width] = family.bulk(arguments);
    if lower.is_finite() {
        add(lower, family.tails(lower, arguments)[0]);
    }
    if upper.is_finite() {
        add(upper, family.tails(if is_count { upper.ceil() - 1.0 } else { upper }, arguments)[1]);
    }
    if is_count {
        let (first, last) = (
            (lower.floor() + 1.0).max((centre - 10.0 * width).floor()),
            (upper.ceil() - 1.0).min(centre + 40.0 * width + 10.0),
        );
        (first.max(0.0) as i64..=last as i64)
            .for_each(|count| add(count as f64, density(count as f64)));
        return sums;
    }
    let [start, end] = match family.support() {
        Support::Positive => [0.0, f64::INFINITY],
        Support::Unit => [0.0, 1.0],
        Support::Interval => [arguments[0], arguments[1]],
        _ => [f64::NEG_INFINITY, f64::INFINITY],
    };
    // x = centre + width · sinh(t) reaches far into the tails; any kink is at t = 0.
    let [from, to] = [lower.max(start), upper.min(end)]
        .map(|x| ((x - centre) / width).asinh().clamp(-REACH, REACH));
    for (from, to) in [(from, to.min(0.0)), (from.max(0.0), to)] {
        let panels = ((to - from) / PANEL).ceil();
        let half = 0.5 * (to - from) / panels;
        for panel in 0..panels.max(0.0) as usize {
            for (offset, weight) in GAUSS_LEGENDRE {
                let t = from + half * (2.0 * panel as f64 + 1.0 + offset);
                let x = centre + width * t.sinh();
                add(x, half * weight * width * t.cosh() * density(x));
            }
        }
    }
    sums
}

const REACH: f64 = 9.0;
const PANEL: f64 = 0.75;
const GAUSS_LEGENDRE: [(f64, f64); 4] = [
    (-0.861_136_311_594_052_6, 0.347_854_845_137_453_8),
    (-0.339_981_043_584_856_3, 0.652_145_154_862_546_1),
    (0.339_981_043_584_856_3, 0.652_145_154_862_546_1),
    (0.861_136_311_594_052_6, 0.347_854_845_137_453_8),
];
