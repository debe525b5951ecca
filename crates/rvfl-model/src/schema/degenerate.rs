//! Warns of tables that any model fits well, and that none can learn from.

use super::{Target, Training};
use rvfl_core::stats::Running;
use rvfl_core::{Finding, Result, Warning};
use rvfl_data::{ColumnSurvey, MISSING, Values};
use std::collections::HashMap;

/// Among fewer rows, columns may agree by chance.
const LEAST_ROWS: usize = 20;
/// The most of a target's variance that rounding leaves, when it is written in other units to five digits.
const ROUNDING: f64 = 1e-8;

impl Training<'_> {
    /// The maps must be in the schema.
    pub fn degeneracies(&self) -> Result<Vec<Warning>> {
        let mut inputs = Vec::new();
        // An interval's ends are the target itself, as far as it is known.
        let mut ends = Vec::new();
        for observation in &self.program.observations {
            if let rvfl_lang::Law::CensoredBetween(_, low, high) = observation.law {
                ends.extend([low, high].into_iter().flat_map(|end| self.program.columns_in(end)));
            }
        }
        for (_, column) in
            self.program.columns.iter().enumerate().filter(|(index, _)| !ends.contains(index))
        {
            inputs.push(self.survey.column(&column.header)?);
        }
        for map in 0..self.program.maps.len() {
            inputs.extend(self.inputs(map)?);
        }
        let is_target = |name: &str| self.schema.targets.iter().any(|target| target.name == name);
        let mut seen = std::collections::HashSet::new();
        inputs.retain(|input| {
            !input.is_constant() && !is_target(&input.name) && seen.insert(&input.name)
        });
        if self.survey.sample.len() < LEAST_ROWS {
            inputs.clear();
        }
        let mut findings = Vec::from_iter(duplicate(&inputs));
        for target in &self.schema.targets[..self.program.observations.len()] {
            findings.extend(self.of_target(target, &inputs)?);
        }
        Ok(findings.into_iter().map(Warning::from).collect())
    }

    fn of_target(&self, target: &Target, inputs: &[&ColumnSurvey]) -> Result<Vec<Finding>> {
        let (column, sample) = (self.survey.column(&target.name)?, &self.survey.sample);
        let name = || target.name.clone();
        let has_one_value = if column.is_text {
            column.labels.len() == 1
        } else {
            column.numbers.least == column.numbers.most
        };
        if has_one_value && self.survey.rows > 1 {
            return Ok(vec![Finding::ConstantTarget { target: name() }]);
        }
        let values = &sample.column(&target.name)?.values;
        let mut findings = Vec::new();
        for input in inputs {
            let other = &sample.column(&input.name)?.values;
            let is_copy = match (values, other) {
                (Values::Numbers(target), Values::Numbers(input)) if column.labels.is_empty() => {
                    is_affine(target, input)
                }
                _ => are_paired(values, other),
            };
            if is_copy {
                findings.push(Finding::TargetCopiesInput {
                    target: name(),
                    column: input.name.clone(),
                });
                break;
            }
        }
        // The weights are of all the rows, and the counts only of the sample.
        let (labels, codes) =
            if target.classes.is_empty() { Default::default() } else { values.coded() };
        let mut counts = vec![0_usize; labels.len()];
        codes.iter().filter(|code| **code != MISSING).for_each(|&code| counts[code as usize] += 1);
        let count_of: HashMap<&String, usize> = labels.iter().zip(counts).collect();
        let is_lone = |(label, weight): &(&String, &f64)| {
            count_of.get(label).is_none_or(|count| *count <= 1) && **weight <= 1.0
        };
        let classes: Vec<String> =
            column.labels.iter().filter(is_lone).map(|(label, _)| label.clone()).collect();
        if !classes.is_empty() && !target.classes.is_empty() {
            findings.push(Finding::LoneClasses { target: name(), classes });
        }
        Ok(findings)
    }
}

/// The first input that has the same values as an earlier one.
fn duplicate(inputs: &[&ColumnSurvey]) -> Option<Finding> {
    let mut firsts = HashMap::new();
    let mut copies = inputs.iter().filter_map(|input| {
        let original = *firsts.entry(input.sequence).or_insert(&input.name);
        (*original != input.name).then_some((&input.name, original))
    });
    let (column, original) = copies.next()?;
    Some(Finding::DuplicateInput {
        column: column.clone(),
        original: original.clone(),
        others: copies.count(),
    })
}

/// Whether one is a straight line in the other, wherever both have a value.
fn is_affine(first: &[f64], second: &[f64]) -> bool {
    let pairs = || first.iter().zip(second).filter(|(a, b)| !a.is_nan() && !b.is_nan());
    let [mut of_first, mut of_second] = [Running::default(); 2];
    for (&a, &b) in pairs() {
        of_first.add(a, 1.0);
        of_second.add(b, 1.0);
    }
    let products = pairs().map(|(a, b)| {
        (a - of_first.mean) / of_first.spread() * (b - of_second.mean) / of_second.spread()
    });
    let correlation = products.sum::<f64>() / of_first.weight;
    of_first.weight >= LEAST_ROWS as f64 && 1.0 - correlation.powi(2) < ROUNDING
}

/// Whether each value of one goes with one value of the other, and the reverse, and they do repeat.
fn are_paired(first: &Values, second: &Values) -> bool {
    let [mut forward, mut backward] = [HashMap::new(), HashMap::new()];
    let mut pairs = first.hashes().into_iter().zip(second.hashes());
    pairs.all(|(a, b)| *forward.entry(a).or_insert(b) == b && *backward.entry(b).or_insert(a) == a)
        && 2 * forward.len() <= first.len()
}
