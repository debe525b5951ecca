//! The summary as text.

use super::{MapSummary, ParameterSummary, Summary};
use crate::Engine;
use rvfl_core::{figure, shown};
use std::fmt::{Display, Formatter, Result};

/// A longer vector is shown by its first few entries.
const LONGEST_IN_FULL: usize = 12;
/// A regression's coefficients are what its reader came for, so they may fill a screen.
const MOST_COEFFICIENTS: usize = 60;
const SHOWN_OF_LONG: usize = 3;
const SHOWN_INPUTS: usize = 20;

impl Summary {
    /// The verdict in words, with the figures behind it.
    pub fn verdict(&self) -> String {
        self.diagnostics.to_string()
    }

    /// The table of parameters as text, with a heading row. Long vectors are cut short, and hidden nodes' weights are left out.
    pub fn table(&self) -> Vec<Vec<String>> {
        let has_chains =
            self.diagnostics.chains.is_some() || self.diagnostics.engine == Engine::Nuts;
        let [lower, upper] =
            [-1.0, 1.0].map(|side| format!("{}%", (5e5 * (1.0 + side * self.level)).round() / 1e4));
        let headings = ["parameter", "mean", "sd", &lower, "50%", &upper, "R-hat", "ESS"];
        let mut rows = vec![
            headings[..if has_chains { 8 } else { 6 }]
                .iter()
                .map(|heading| heading.to_string())
                .collect(),
        ];
        let stem =
            |parameter: &ParameterSummary| parameter.name.split('[').next().map(str::to_owned);
        let is_listed = |vector: &&[ParameterSummary]| {
            stem(&vector[0]).is_none_or(|stem| !self.hidden.contains(&stem))
        };
        for vector in self.parameters.chunk_by(|a, b| stem(a) == stem(b)).filter(is_listed) {
            let most = if vector[0].label.is_some() { MOST_COEFFICIENTS } else { LONGEST_IN_FULL };
            let count = if vector.len() > most { SHOWN_OF_LONG } else { vector.len() };
            for parameter in &vector[..count] {
                let values = [
                    Some(parameter.mean),
                    parameter.sd,
                    parameter.lower,
                    parameter.q50,
                    parameter.upper,
                ];
                let name = &parameter.name;
                let label =
                    parameter.label.as_ref().filter(|label| !name.contains(&format!("[{label}")));
                let mut row = vec![shown(
                    &label.map_or_else(|| name.clone(), |label| format!("{name} {label}")),
                )];
                row.extend(values.map(|value| {
                    value.map_or_else(String::new, |value| figure(value, parameter.sd))
                }));
                row.extend(
                    parameter
                        .r_hat
                        .zip(parameter.effective_size)
                        .into_iter()
                        .flat_map(|(r_hat, size)| [format!("{r_hat:.3}"), format!("{size:.0}")]),
                );
                row.extend(
                    parameter.undefined.map(|share| format!("({:.1}% undefined)", 100.0 * share)),
                );
                rows.push(row);
            }
            rows.extend(
                (count < vector.len()).then(|| vec![format!("… {} more", vector.len() - count)]),
            );
        }
        rows
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "model    {}", self.model)?;
        self.choice
            .iter()
            .try_for_each(|choice| write!(f, " (chosen by auto)\nbecause  {choice}"))?;
        if !self.targets.is_empty() {
            write!(f, "\ntarget   {}, {} rows", shown(&self.targets.join(", ")), self.rows)?;
        }
        if self.kept_rows > 0 {
            write!(f, ", of which the fit holds {}", self.kept_rows)?;
        }
        if self.last_rows > 0 {
            write!(f, "\nkeeps    the last {} of them, for its lags", self.last_rows)?;
        }
        for (target, event) in &self.events {
            write!(
                f,
                "\nevent    the probability is that of {} = {}",
                shown(target),
                shown(event)
            )?;
        }
        writeln!(f, "\nengine   {} ({})", self.diagnostics.engine, self.diagnostics.reason)?;
        writeln!(f, "verdict  {}", self.verdict())?;
        self.diagnostics.correction.iter().try_for_each(|own| writeln!(f, "draws    {own}"))?;
        if let Some(error) = &self.held_out {
            let measure = if error.is_log_loss { "log loss" } else { "RMSE" };
            let [own, doubt, constant] =
                [error.features, error.standard_error, error.constant].map(|own| figure(own, None));
            write!(
                f,
                "error    {measure} about {own} ± {doubt} on {} {}; ",
                error.rows,
                if error.is_forward { "rows forecast from earlier ones" } else { "held-out rows" }
            )?;
            error
                .linear
                .iter()
                .try_for_each(|own| write!(f, "a linear model {}, ", figure(*own, None)))?;
            writeln!(f, "a constant {constant}")?;
        }
        if let Some([count, judged]) = self.outliers {
            writeln!(f, "outliers {count} of {judged} rows; `residuals` names them")?;
        }
        let rows = Some(self.table()).filter(|rows| rows.len() > 1).unwrap_or_default();
        rows.first().iter().try_for_each(|_| writeln!(f))?;
        let width = |column: usize| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0)
        };
        for row in &rows {
            let figures: String = row
                .iter()
                .enumerate()
                .skip(1)
                .map(|(column, cell)| format!("  {cell:>0$}", width(column)))
                .collect();
            writeln!(f, "{}", format!("{:<1$}{figures}", row[0], width(0)).trim_end())?;
        }
        for (index, prior) in self.priors.iter().take(MOST_COEFFICIENTS).enumerate() {
            writeln!(
                f,
                "{}{}",
                if index == 0 { "\npriors   " } else { "         " },
                shown(prior)
            )?;
        }
        self.maps.iter().try_for_each(|map| write!(f, "\n{map}"))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "\nwarning: {warning}"))
    }
}

impl Display for MapSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} = {}: {} features", self.name, self.kind, self.features)?;
        if self.active < self.features {
            write!(f, ", {} left after pruning", self.active)?;
        }
        writeln!(f, "; inputs by relevance")?;
        let mut inputs: Vec<_> = self.inputs.iter().collect();
        inputs.sort_by(|a, b| b.relevance.unwrap_or(0.0).total_cmp(&a.relevance.unwrap_or(0.0)));
        let hidden = inputs.len().saturating_sub(SHOWN_INPUTS);
        inputs.truncate(SHOWN_INPUTS);
        let width =
            inputs.iter().map(|input| shown(&input.name).chars().count()).max().unwrap_or(0);
        for input in inputs {
            let share = input.relevance.map_or_else(String::new, |share| {
                format!("{:5.1}%  {}", 100.0 * share, "#".repeat((30.0 * share).round() as usize))
            });
            writeln!(f, "{}", format!("  {:<width$}  {share}", shown(&input.name)).trim_end())?;
        }
        if hidden > 0 { writeln!(f, "  … {hidden} more") } else { Ok(()) }
    }
}
