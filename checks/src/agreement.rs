//! Whether a posterior agrees with a reference, beyond the Monte Carlo error of both.

use crate::tally::mean;
use anyhow::Result;
use rvfl::{Data, Fit, ParameterSummary};

const STATISTICS: [&str; 4] = ["mean", "sd", "5% quantile", "95% quantile"];
/// For each statistic, in the reference's sds.
const TOLERANCES: [f64; 4] = [0.1, 0.1, 0.2, 0.2];
/// The share of a vector's entries that must be within them.
const SHARE: f64 = 0.95;
/// A mean or a quantile that is off by this many sds, or an sd by this factor, is grossly wrong.
const GROSS_SHIFT: f64 = 0.3;
const GROSS_RATIO: f64 = 1.3;

/// One number's posterior.
pub struct Marginal {
    /// Each of the [`STATISTICS`].
    pub values: [f64; 4],
    /// Their Monte Carlo errors, where they are known.
    pub errors: [f64; 4],
    /// How many independent draws they are worth; infinite for an approximation that is not sampled.
    pub size: f64,
}

impl Marginal {
    fn new(values: [Option<f64>; 4], size: Option<f64>) -> Self {
        Self {
            values: values.map(|value| value.unwrap_or(f64::NAN)),
            errors: [0.0; 4],
            size: size.unwrap_or(f64::INFINITY),
        }
    }

    pub fn of_parameter(fit: &Fit, own: &ParameterSummary) -> Self {
        let size = own.effective_size.or(fit.diagnostics().effective_size());
        let mut marginal = Self::new([Some(own.mean), own.sd, own.q05, own.q95], size);
        // Under a heavy tail, one draw can set an sd. Its error follows from the draws' kurtosis.
        if let (Some(size), Some(sd), Ok(draws)) = (size, own.sd, fit.draws(&own.name)) {
            let kurtosis = mean(
                &draws.iter().map(|draw| ((draw - own.mean) / sd).powi(4)).collect::<Vec<_>>(),
            );
            marginal.errors[1] = sd * ((kurtosis - 1.0) / (4.0 * size)).sqrt();
        }
        marginal
    }

    /// A `let`'s, at each row.
    pub fn of_rows(fit: &Fit, name: &str, rows: &Data) -> Result<Vec<Self>> {
        let prediction = fit.predict_value(name, rows)?;
        let of_row = |(row, interval): (usize, &rvfl::Interval)| {
            let (mean, sd) = (prediction.means()[row], prediction.sds()[row]);
            let values = [mean, sd, Some(interval.lower), Some(interval.upper)];
            Self::new(values, fit.diagnostics().effective_size())
        };
        Ok(prediction.intervals(0.9)?.iter().enumerate().map(of_row).collect())
    }

    /// Each statistic's distance from the reference's, less twice the error of that, in its sds.
    fn gaps(&self, reference: &Self) -> [f64; 4] {
        std::array::from_fn(|own| {
            let error = reference.errors[own] * (1.0 + reference.size / self.size).sqrt();
            let error = error.max(self.errors[own]);
            let gap = (self.values[own] - reference.values[own]).abs() - 2.0 * error;
            if gap.is_nan() { f64::INFINITY } else { gap.max(0.0) / reference.values[1] }
        })
    }
}

/// How far a fit is from its reference, where it is furthest.
#[derive(Default)]
pub struct Agreement {
    /// As a multiple of what is tolerated.
    pub excess: f64,
    pub is_gross: bool,
    place: String,
}

impl Agreement {
    /// Takes in the entries of one parameter.
    pub fn add(&mut self, name: &str, found: &[Marginal], expected: &[Marginal]) {
        let mut excesses = Vec::new();
        for (found, expected) in found.iter().zip(expected) {
            let gaps = found.gaps(expected);
            let [mean, sd, lower, upper] = gaps;
            let is_narrow = found.values[1] < expected.values[1];
            let ratio = if is_narrow { 1.0 / (1.0 - sd).max(0.0) } else { 1.0 + sd };
            self.is_gross |= mean.max(lower).max(upper) > GROSS_SHIFT || ratio > GROSS_RATIO;
            let own = (0..4).map(|own| (gaps[own] / TOLERANCES[own], own));
            excesses.extend(own.max_by(|a, b| a.0.total_cmp(&b.0)));
        }
        excesses.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (excess, statistic) = excesses[(SHARE * excesses.len() as f64).ceil() as usize - 1];
        if excess > self.excess {
            self.excess = excess;
            let gap = excess * TOLERANCES[statistic];
            self.place = format!("{gap:.2} sd in the {} of `{name}`", STATISTICS[statistic]);
        }
    }

    pub fn is_right(&self) -> bool {
        self.excess <= 1.0
    }
}

impl std::fmt::Display for Agreement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(values: [f64; 4]) -> Agreement {
        let reference = Marginal { values: [0.0, 1.0, -1.6, 1.6], errors: [0.01; 4], size: 1e4 };
        let mut agreement = Agreement::default();
        agreement.add("a", &[Marginal::new(values.map(Some), None)], &[reference]);
        agreement
    }

    #[test]
    fn each_statistic_can_fail_alone() {
        assert!(judged([0.11, 0.89, -1.81, 1.39]).is_right());
        for values in [[0.13, 1.0, -1.6, 1.6], [0.0, 0.87, -1.6, 1.6], [0.0, 1.0, -1.32, 1.6]] {
            assert!(!judged(values).is_right() && !judged(values).is_gross);
        }
        assert!(judged([0.0, 0.6, -1.6, 1.6]).is_gross);
        assert!(judged([0.0, f64::NAN, -1.6, 1.6]).is_gross);
    }
}
