//! Shapley values of a prediction, with a background's values in place of the inputs that are left out.
//!
//! They are sampled by orders of the inputs (Štrumbelj and Kononenko 2014). Each order is also walked backwards, which makes
//! them exact for main effects and for pairs of inputs (Mitchell et al. 2022).

mod background;

use crate::predict::Means;
use crate::{Data, Fit, Result, Warning};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rvfl_core::stats::{arg_max, evenly_spaced};
use rvfl_core::{fail, listed};
use rvfl_data::{Source, Table, UNSEEN};
use rvfl_linalg::{Matrix, add_scaled};

/// About so many predictions explain one row.
const PREDICTIONS: usize = 200;
/// Of orders, and so of the background's rows that each row is set against.
const PAIRS: [usize; 2] = [2, 32];
/// More rows than this change the baseline by under a hundredth of the predictions' sd.
const MOST_BACKGROUND: usize = 20_000;

/// How to explain predictions.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let rows = (0..60).map(|i| [f64::from(i % 2), f64::from(i * 7 % 11), f64::from(5 * (i % 2) + i % 3)]);
/// # let data = rvfl::Data::from_rows(["treated", "age", "level"], rows)?.target("level")?;
/// # let fit = rvfl::Model::preset("gaussian")?.fit(&data)?;
/// let found = rvfl::Explain::new().background(&data).of(&fit, &data)?;
/// let row = &found.rows[0];
/// assert!((row.baseline + row.contributions.iter().sum::<f64>() - row.mean).abs() < 1e-9);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Explain {
    background: Option<Data>,
    class: Option<String>,
}

/// What [`Explain::of`] found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanations {
    /// The columns that predictions read, in the table's order.
    pub inputs: Vec<String>,
    /// One for each row.
    pub rows: Vec<Explanation>,
    /// Notes on the rows, as a prediction has them.
    pub warnings: Vec<Warning>,
}

/// Why one row got its prediction.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The class whose probability is explained, if the target is a class.
    pub class: Option<String>,
    /// The mean prediction for the background.
    pub baseline: f64,
    /// One for each of the inputs.
    pub contributions: Vec<f64>,
    /// The prediction, which is the sum of those.
    pub mean: f64,
}

impl Explain {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rows to compare with. By default they are those that the fit keeps or, failing that, one of the training means.
    pub fn background(self, rows: &Data) -> Self {
        Self { background: Some(rows.clone()), ..self }
    }

    /// The class whose probability to explain; by default each row's most probable.
    pub fn class(self, label: impl Into<String>) -> Self {
        Self { class: Some(label.into()), ..self }
    }

    /// Explains the predicted mean of each row of `data`.
    pub fn of(&self, fit: &Fit, data: &Data) -> Result<Explanations> {
        fit.require_independent_rows("an explanation")?;
        let target = fit.only_target()?;
        let class = self.class.as_ref().map(|label| {
            match fit.schema().targets[target].levels().position(label) {
                UNSEEN => fail!(
                    Usage,
                    "`{label}` is not a class of the target, which has {}",
                    listed(fit.classes())
                ),
                class => Ok(class),
            }
        });
        let class = class.transpose()?;
        let table = fit.table_of(data)?;
        let mut positions: Vec<usize> =
            fit.columns().into_iter().map(|name| table.position(name)).collect::<Result<_>>()?;
        positions.sort_unstable();
        let inputs: Vec<String> =
            positions.iter().map(|&position| table.columns[position].name.clone()).collect();
        let (background, weights) = match &self.background {
            Some(rows) => (fit.reread(rows).table()?, fit.schema().labelled(rows).weights),
            None => (background::held(fit, &table, &inputs)?, fit.schema().weights.as_deref()),
        };
        let background = background.take(evenly_spaced(background.len(), MOST_BACKGROUND));
        let weights =
            background.row_weights(weights.filter(|name| background.find(name).is_some()))?;
        let total: f64 = weights.iter().sum();
        if total <= 0.0 {
            fail!(Data, "the background has no rows");
        }
        let game = Game::new(
            Means::new(fit, target),
            class.is_some() || !fit.predicts_numbers(),
            &table,
            &positions,
            &background,
        )?;

        // Each row is set against a few of the background's. What those few contribute beyond all of them is then taken back.
        let of_background =
            |row: usize| Ok(game.walked(table.len() + row, &[game.pairs[0].clone()])?.0);
        let all: Vec<Matrix> =
            (0..background.len()).into_par_iter().map(of_background).collect::<Result<_>>()?;
        let mut correction = Matrix::zeros(all[0].rows(), all[0].cols());
        let few =
            game.pairs.iter().map(|(row, _)| (row - table.len(), 1.0 / game.pairs.len() as f64));
        for (row, share) in few.chain(weights.iter().map(|weight| -weight / total).enumerate()) {
            add_scaled(correction.values_mut(), share, all[row].values());
        }
        let explain = |row: usize| {
            let (mut contributions, predicted) = game.walked(row, &game.pairs)?;
            add_scaled(contributions.values_mut(), 1.0, correction.values());
            let outcome = class.unwrap_or_else(|| arg_max(&predicted));
            let (contributions, mean) = (contributions.row(outcome), predicted[outcome]);
            let class = game.has_classes.then(|| fit.classes()[outcome].clone());
            Ok(Explanation {
                class,
                baseline: mean - contributions.iter().sum::<f64>(),
                contributions,
                mean,
            })
        };
        let rows = (0..table.len()).into_par_iter().map(explain).collect::<Result<_>>()?;
        Ok(Explanations { inputs, rows, warnings: fit.novelty_warnings(&table)? })
    }
}

/// Predicts rows that have some of one row's inputs and the rest of another's.
struct Game {
    means: Means,
    has_classes: bool,
    /// The rows to explain, then the background's. Its first columns are the inputs.
    rows: Table,
    inputs: usize,
    /// Each order of the inputs, with its row of the background.
    pairs: Vec<(usize, Vec<usize>)>,
}

impl Game {
    fn new(
        means: Means,
        has_classes: bool,
        table: &Table,
        positions: &[usize],
        background: &Table,
    ) -> Result<Self> {
        let joined = |&position: &usize| {
            let column = &table.columns[position];
            Ok(column
                .with_values(rvfl_data::Values::joined(&[
                    &column.values,
                    &background.column(&column.name)?.values,
                ]))
                .into())
        };
        let places = [&table.places[..], &background.places[..]].concat().into();
        let rows = Table {
            columns: positions.iter().map(joined).collect::<Result<_>>()?,
            places,
            ..Table::default()
        };
        let count = (PREDICTIONS / (2 * positions.len()).max(1)).clamp(PAIRS[0], PAIRS[1]);
        let rng = &mut rvfl_core::random::stream(means.fit.0.record.seed, "explain", 0);
        let mut pair = |pair: usize| {
            let mut order: Vec<usize> = (0..positions.len()).collect();
            order.shuffle(rng);
            (table.len() + (2 * pair + 1) * background.len() / (2 * count), order)
        };
        let pairs = (0..count).map(&mut pair).collect();
        Ok(Self { means, has_classes, rows, inputs: positions.len(), pairs })
    }

    /// The mean change in each outcome as each input joins, with a column for each input; and the row's own outcomes.
    fn walked(&self, row: usize, pairs: &[(usize, Vec<usize>)]) -> Result<(Matrix, Vec<f64>)> {
        // Along a pair, the inputs change to the row's in order, and then back to the background's in the same order.
        let length = (2 * self.inputs).max(1);
        let source = |input: usize, step: usize| {
            let (other, order) = &pairs[step / length];
            let (place, step) =
                (order.iter().position(|&own| own == input).unwrap_or(0), step % length);
            if place < step && step <= place + self.inputs { row } else { *other }
        };
        let steps = 0..pairs.len() * length;
        let columns = self
            .rows
            .columns
            .map(|input, column| column.take(steps.clone().map(|step| source(input, step))).into());
        let mixed = Table {
            columns,
            places: vec![self.rows.places[row]; steps.len()].into(),
            ..Table::default()
        };
        let mixed = self.means.fit.table_of(&Data::new().with_table(mixed))?;
        let outcomes = match self.has_classes {
            true => self.means.probabilities(&mixed)?,
            false => self.means.of(&mixed)?.into_iter().map(|mean| vec![mean]).collect(),
        };
        let mut contributions = Matrix::zeros(outcomes[0].len(), self.inputs);
        for ((_, order), walk) in pairs.iter().zip(outcomes.chunks(length)) {
            for (step, &input) in order.iter().chain(order).enumerate() {
                let share = if step < self.inputs { 0.5 } else { -0.5 } / pairs.len() as f64;
                add_scaled(contributions.col_mut(input), share, &walk[(step + 1) % length]);
                add_scaled(contributions.col_mut(input), -share, &walk[step]);
            }
        }
        Ok((contributions, outcomes[self.inputs].clone()))
    }
}
