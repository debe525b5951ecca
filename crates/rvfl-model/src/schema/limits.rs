//! Checks targets against the limits that other columns set: trials, truncation and censoring.
//! Left to the density, each of these would be an infinity with no row to blame.

use super::Schema;
use rvfl_core::{Result, fail};
use rvfl_data::Table;
use rvfl_lang::{Family, Law, NodeId, Program};

/// What is wrong with a row, given its target and two of its law's arguments.
type Fault = fn(f64, f64, f64) -> Option<String>;

fn trials_fault(y: f64, trials: f64, _: f64) -> Option<String> {
    if trials < 0.0 || trials.fract() != 0.0 {
        return Some(format!("a whole number of trials, but there are {trials}"));
    }
    (y > trials).then(|| format!("no more successes than trials, but there are {y} of {trials}"))
}

fn truncation_fault(y: f64, lower: f64, upper: f64) -> Option<String> {
    (y < lower || y > upper).then(|| format!("a target from {lower} to {upper}, but it is {y}"))
}

fn censoring_fault(_: f64, left: f64, right: f64) -> Option<String> {
    if let Some(other) = [left, right].into_iter().find(|own| ![0.0, 1.0].contains(own)) {
        return Some(format!(
            "conditions that are 0 or 1, such as `status == 1`, but one is {other}"
        ));
    }
    (left * right == 1.0).then(|| "at most one of `left` and `right` to hold, but both do".into())
}

fn interval_fault(_: f64, low: f64, high: f64) -> Option<String> {
    (low > high)
        .then(|| format!("an interval whose ends are in order, but they are {low} and {high}"))
}

impl Schema {
    /// What the rows' log likelihood gains when a target is counted in its own units. A row that has a
    /// probability and not a density, as a censored one does, gains nothing.
    pub fn log_jacobian(
        &self,
        program: &Program,
        target: usize,
        table: &Table,
        observed: &[f64],
        weights: &[f64],
    ) -> Result<f64> {
        let law = &program.observations[target].law;
        let mut has_density: Vec<bool> = observed.iter().map(|y| !y.is_nan()).collect();
        for law in std::iter::successors(Some(law), |law| law.inner()) {
            let (is_exact, nodes): (fn(f64, f64, f64) -> bool, _) = match *law {
                Law::Censored(_, lower, upper) => {
                    (|y, lower, upper| lower < y && y < upper, [lower, upper])
                }
                Law::CensoredWhere(_, left, right) => {
                    (|_, left, right| left == 0.0 && right == 0.0, [left, right])
                }
                Law::CensoredBetween(_, low, high) => (|_, low, high| low == high, [low, high]),
                Law::WithZeros(..) => {
                    has_density.iter_mut().zip(observed).for_each(|(has, y)| *has &= *y != 0.0);
                    continue;
                }
                _ => continue,
            };
            let (first, second) =
                (self.known(program, nodes[0], table)?, self.known(program, nodes[1], table)?);
            for (row, has) in has_density.iter_mut().enumerate() {
                *has &= is_exact(observed[row], first.at(row, 0, 0), second.at(row, 0, 0));
            }
        }
        let gain =
            |row: usize| weights[row] * self.targets[target].scale.log_jacobian(observed[row]);
        Ok((0..observed.len()).filter(|&row| has_density[row]).map(gain).sum())
    }
    pub(super) fn check_limits(
        &self,
        program: &Program,
        target: usize,
        table: &Table,
        observed: &[f64],
    ) -> Result<()> {
        let observation = &program.observations[target];
        let has_own_zeros = matches!(observation.law, Law::WithZeros(..));
        for law in std::iter::successors(Some(&observation.law), |law| law.inner()) {
            let (fault, nodes): (Fault, [NodeId; 2]) = match law {
                Law::Family(Family::Binomial | Family::BetaBinomial, own) => {
                    (trials_fault, [own[0]; 2])
                }
                Law::Truncated(_, lower, upper) => (truncation_fault, [*lower, *upper]),
                Law::CensoredWhere(_, left, right) => (censoring_fault, [*left, *right]),
                Law::CensoredBetween(_, low, high) => (interval_fault, [*low, *high]),
                _ => continue,
            };
            if nodes.iter().any(|&node| program.nodes[node].is_random) {
                continue;
            }
            let (first, second) =
                (self.known(program, nodes[0], table)?, self.known(program, nodes[1], table)?);
            for (row, &y) in observed.iter().enumerate() {
                let is_exempt = y.is_nan() || has_own_zeros && y == 0.0;
                if !is_exempt
                    && let Some(fault) = fault(y, first.at(row, 0, 0), second.at(row, 0, 0))
                {
                    fail!(
                        Data,
                        "`{}` needs {fault} in {}",
                        observation.statement,
                        table.place(row)
                    );
                }
            }
        }
        Ok(())
    }
}
