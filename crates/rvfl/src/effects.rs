//! Average predictive comparisons (Gelman and Pardoe 2007): the predicted mean over a table, with one
//! column set to each of some values.

use crate::predict::{Subject, check_probability};
use crate::{Data, Finding, Fit, Interval, Result, Warning};
use rvfl_core::fail;
use rvfl_core::listed;
use rvfl_core::stats::{Running, evenly_spaced, mean, sd, sorted};
use rvfl_data::{Column, Levels, Table, Values};
use rvfl_linalg::{Matrix, add_scaled};
use rvfl_model::features::Role;

const USUAL_ROWS: usize = 20_000;
/// Rows times values: a few seconds' work.
const MOST_PREDICTIONS: usize = 220_000;
const LEAST_ROWS: usize = 20;

/// How to find the effect of a column. The defaults suit a table that is to be read.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let rows = (0..60).map(|i| [f64::from(i % 2), f64::from(i), f64::from(5 * (i % 2) + i % 3)]);
/// # let data = rvfl::Data::from_rows(["treated", "age", "level"], rows)?.target("level")?;
/// # let fit = rvfl::Model::preset("gaussian")?.fit(&data)?;
/// let found = rvfl::Effects::new().of("treated", &fit, &data)?;
/// assert!(found.effects[1].difference.interval.contains(5.0));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Effects {
    level: f64,
    points: usize,
    rows: Option<usize>,
    draws: usize,
    at: Vec<String>,
    by: Option<String>,
    weights: Option<String>,
    is_slope: bool,
}

/// What [`Effects::of`] found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ColumnEffects {
    /// How many rows were averaged over.
    pub rows: usize,
    /// One for each value of the column, class after class where there are several.
    pub effects: Vec<Effect>,
    /// Notes on the rows, as a prediction has them.
    pub warnings: Vec<Warning>,
}

/// The average prediction with the column at one value.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// The value, as text.
    pub label: String,
    /// The value, if the column is a quantity. A date is in days since 1970.
    pub value: Option<f64>,
    /// The class whose probability is averaged, if the target is a class.
    pub class: Option<String>,
    /// The subgroup's label, if the averages are [by](Effects::by) a column.
    pub group: Option<String>,
    /// The predicted mean or its [slope](Effects::slope), averaged over the rows.
    pub average: Estimate,
    /// That, less the average at the first value.
    pub difference: Estimate,
    /// That, over the average at the first value, if that is positive in every draw.
    pub ratio: Option<Estimate>,
    /// That, less the mean of the averages at all values.
    pub centred: Estimate,
}

/// One number's posterior.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
    /// Its central interval.
    pub interval: Interval,
}

impl Estimate {
    pub(crate) fn new(draws: impl Iterator<Item = f64>, level: f64) -> Self {
        let draws: Vec<f64> = draws.collect();
        Self { mean: mean(&draws), sd: sd(&draws), interval: Interval::of_draws(draws, level) }
    }
}

impl Default for Effects {
    fn default() -> Self {
        Self {
            level: 0.9,
            points: 11,
            rows: None,
            draws: usize::MAX,
            at: Vec::new(),
            by: None,
            weights: None,
            is_slope: false,
        }
    }
}

impl Effects {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The level of the intervals; 0.9 by default.
    pub fn level(mut self, level: f64) -> Self {
        self.level = level;
        self
    }

    /// The size of the even grid over a quantity's range; 11 by default. One with no more distinct values
    /// than this is set to each of them.
    pub fn points(mut self, points: usize) -> Self {
        self.points = points;
        self
    }

    /// The most rows to average over, evenly spaced. By default that is 20,000, or fewer for a column with many values.
    pub fn rows(mut self, rows: usize) -> Self {
        self.rows = Some(rows);
        self
    }

    /// The most posterior draws to use; by default as many as predictions do.
    pub fn draws(mut self, draws: usize) -> Self {
        self.draws = draws;
        self
    }

    /// The numbers or the labels to set the column to, in place of a grid. The first is the one that the others are compared with.
    pub fn at(mut self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.at = values.into_iter().map(|value| value.to_string()).collect();
        self
    }

    /// Averages within each subgroup of the rows that this column makes.
    pub fn by(mut self, column: impl Into<String>) -> Self {
        self.by = Some(column.into());
        self
    }

    /// Weights the rows by this column. With a census's cells as the rows and their counts here, that is post-stratification.
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.weights = Some(column.into());
        self
    }

    /// Averages the mean's slope by the column: where each row has it, or [at](Self::at) the values given.
    pub fn slope(mut self, is_slope: bool) -> Self {
        self.is_slope = is_slope;
        self
    }

    /// Averages what [`Fit::predict_mean`] predicts, or each class's probability, over the rows of
    /// `data` by their weights. Labels are those that the fit was trained on, from
    /// any `reference` that the model gives.
    pub fn of(&self, column: &str, fit: &Fit, data: &Data) -> Result<ColumnEffects> {
        check_probability("level", self.level)?;
        if !(2..=10_000).contains(&self.points) || self.rows == Some(0) || self.draws == 0 {
            fail!(Usage, "effects need from 2 to 10000 points, and at least one row and one draw");
        }
        let target = fit.only_target()?;
        fit.require_independent_rows("an average effect")?;
        let all = fit.table_of(data)?;
        let position = all.position(column)?;
        if !fit.columns().iter().any(|own| all.columns.positions(own) == [position]) {
            fail!(
                Usage,
                "predictions do not depend on `{column}`; they read {}",
                listed(fit.columns())
            );
        }
        let grid = self.grid(fit, &all.columns[position], &all)?;
        let weights = self.weights.as_deref().or(fit.schema().labelled(data).weights);
        let groups = self.groups(&all)?;
        let affordable =
            (MOST_PREDICTIONS / (grid.labels.len() * groups.len()).max(1)).max(LEAST_ROWS);
        let own = &fit.schema().targets[target];
        let class = |outcome: usize| {
            own.classes
                .get(own.event.unwrap_or(outcome))
                .filter(|_| !fit.predicts_numbers())
                .cloned()
        };

        let (mut effects, mut averaged) = (Vec::new(), Vec::new());
        for (group, rows) in groups {
            let table = rows
                .take(evenly_spaced(rows.len(), self.rows.unwrap_or(affordable.min(USUAL_ROWS))));
            let weights = table.row_weights(weights)?;
            if weights.iter().sum::<f64>() == 0.0 || grid.labels.is_empty() {
                fail!(
                    Data,
                    "there are no rows with a value of `{column}` and a positive weight to average over"
                );
            }
            let average = |point: usize| {
                let set = grid.values.as_ref().map(|values| {
                    table
                        .with_values(position, values.take(std::iter::repeat_n(point, table.len())))
                });
                let set = set.as_ref().unwrap_or(&table);
                if self.is_slope {
                    self.average_slope(fit, set, &all, position, &weights)
                } else {
                    self.average(fit, set, &weights, weights.iter().sum())
                }
            };
            let averages: Vec<Matrix> =
                (0..grid.labels.len()).map(average).collect::<Result<_>>()?;
            for outcome in 0..averages[0].rows() {
                let found = self.compare(
                    &grid,
                    averages.iter().map(|own| own.row(outcome)).collect(),
                    class(outcome),
                );
                effects.extend(
                    found.into_iter().map(|effect| Effect { group: group.clone(), ..effect }),
                );
            }
            averaged.push(table);
        }
        if averaged.is_empty() {
            return Err(all.no_rows());
        }
        let table = Table::joined(&averaged);
        let mut warnings = fit.novelty_warnings(&table)?;
        warnings.extend(
            (table.len() < all.len())
                .then(|| Finding::SampledAverage { sampled: table.len(), rows: all.len() }.into()),
        );
        Ok(ColumnEffects { rows: table.len(), effects, warnings })
    }

    /// Each one's label and rows.
    fn groups(&self, table: &Table) -> Result<Vec<(Option<String>, Table)>> {
        /// More are a quantity, not subgroups.
        const MOST_GROUPS: usize = 1_000;
        let Some(name) = &self.by else { return Ok(vec![(None, table.clone())]) };
        let values = &table.complete(name)?.values;
        let levels = Levels::new((0..table.len()).map(|row| values.label(row)));
        if levels.len() > MOST_GROUPS {
            fail!(
                Usage,
                "`{name}` has {} values, and there may be at most {MOST_GROUPS} subgroups",
                levels.len()
            );
        }
        let indices = levels.indices(values);
        Ok(levels
            .iter()
            .enumerate()
            .map(|(level, label)| (Some(label.clone()), table.filter(|row| indices[row] == level)))
            .collect())
    }

    /// The rows' means times their weights, over the `total`. It has a row for each outcome, and a column for each draw.
    fn average(&self, fit: &Fit, table: &Table, weights: &[f64], total: f64) -> Result<Matrix> {
        let (parameters, subject) =
            (fit.predictive_parameters().first(self.draws), Subject::Mean(fit.only_target()?));
        let mut sum = Matrix::default();
        // A few blocks at a time keep every thread busy, and the rows' draws from piling up.
        for rows in rvfl_core::pass::ranges(table.len(), 8 * fit.block_rows(table)) {
            let means = fit.map_under(
                &parameters,
                &table.take(rows.clone()),
                subject,
                Role::Function,
                |own, _| own.arguments.clone(),
            )?;
            for (own, weight) in means.iter().zip(&weights[rows]) {
                sum = plus(sum, weight / total, own);
            }
        }
        Ok(sum)
    }

    /// By differences that stay within the range of `all` the rows, where the model is known to be defined.
    fn average_slope(
        &self,
        fit: &Fit,
        table: &Table,
        all: &Table,
        position: usize,
        weights: &[f64],
    ) -> Result<Matrix> {
        /// As a share of the range. Central differences then keep about eight digits.
        const STEP: f64 = 1e-5;
        let name = &table.columns[position].name;
        let numbers = table.complete(name).and_then(|_| table.numbers(name))?;
        let mut range = Running::default();
        all.numbers(name)?
            .iter()
            .chain(numbers)
            .filter(|number| !number.is_nan())
            .for_each(|&number| range.add(number, 1.0));
        let [lower, upper]: [Vec<f64>; 2] = [-STEP, STEP].map(|step| match range.width() {
            0.0 => numbers
                .iter()
                .map(|number| number + step.max(0.0) * number.abs().max(1.0))
                .collect(),
            width => numbers
                .iter()
                .map(|number| (number + step * width).clamp(range.least, range.most))
                .collect(),
        });
        let per_unit: Vec<f64> =
            (0..table.len()).map(|row| weights[row] / (upper[row] - lower[row])).collect();
        let [lower, upper] = [lower, upper].map(|moved| {
            self.average(
                fit,
                &table.with_values(position, moved.into()),
                &per_unit,
                weights.iter().sum(),
            )
        });
        Ok(plus(upper?, -1.0, &lower?))
    }

    /// From the draws of the average at each value.
    fn compare(&self, grid: &Grid, averages: Vec<Vec<f64>>, class: Option<String>) -> Vec<Effect> {
        let count = averages.iter().map(Vec::len).max().unwrap_or(0);
        let at = |point: usize, draw: usize| averages[point][draw % averages[point].len()];
        let overall: Vec<f64> = (0..count)
            .map(|draw| {
                (0..averages.len()).map(|point| at(point, draw)).sum::<f64>()
                    / averages.len() as f64
            })
            .collect();
        let effect = |point: usize| {
            let less = |base: &dyn Fn(usize) -> f64| {
                Estimate::new((0..count).map(|draw| at(point, draw) - base(draw)), self.level)
            };
            Effect {
                label: grid.labels[point].clone(),
                value: grid.quantities.get(point).copied(),
                class: class.clone(),
                group: None,
                ratio: (0..count).all(|draw| at(0, draw) > 0.0).then(|| {
                    Estimate::new((0..count).map(|draw| at(point, draw) / at(0, draw)), self.level)
                }),
                average: less(&|_| 0.0),
                difference: less(&|draw| at(0, draw)),
                centred: less(&|draw| overall[draw]),
            }
        };
        (0..averages.len()).map(effect).collect()
    }

    fn grid(&self, fit: &Fit, column: &Column, table: &Table) -> Result<Grid> {
        let is_text = matches!(column.values, Values::Text { .. });
        let present = || is_text.then(|| Levels::new(column.values.coded().0.to_vec()));
        if let Some(levels) = fit
            .levels_of(&column.name)
            .cloned()
            .or_else(|| present().filter(|_| column.doubt.is_none()))
        {
            if self.is_slope {
                fail!(Usage, "`{}` is read as labels, so it has no slope", column.name);
            }
            let mut labels: Vec<String> = levels.iter().cloned().collect();
            if let Some(reference) =
                fit.reference_of(&column.name).map(|label| levels.position(label))
                && reference < labels.len()
            {
                labels[..=reference].rotate_right(1);
            }
            if !self.at.is_empty() {
                let known = |label: &String| match levels.position(label) {
                    rvfl_data::UNSEEN => fail!(
                        Usage,
                        "`{label}` is not a label of `{}`, which has {}",
                        column.name,
                        listed(levels.iter())
                    ),
                    level => Ok(levels[level].clone()),
                };
                labels = self.at.iter().map(known).collect::<Result<_>>()?;
            }
            // A column of numbers may be read both as labels and as a quantity.
            let numbers = labels
                .iter()
                .map(|own| own.parse().ok().filter(|_| !is_text))
                .collect::<Option<Vec<f64>>>();
            let values = numbers.map_or_else(|| Values::text(&labels), Values::from);
            return Ok(Grid { values: Some(values), labels, quantities: Vec::new() });
        }
        if !self.at.is_empty() {
            let number = |text: &String| match text.trim().parse() {
                Ok(number) if f64::is_finite(number) => Ok(number),
                _ => fail!(
                    Usage,
                    "`{}` holds numbers, and `{text}` is not one; a date is in days since 1970",
                    column.name
                ),
            };
            let quantities: Vec<f64> = self.at.iter().map(number).collect::<Result<_>>()?;
            return Ok(Grid {
                values: Some(quantities.clone().into()),
                labels: self.at.clone(),
                quantities,
            });
        }
        if self.is_slope {
            return Ok(Grid {
                values: None,
                labels: vec!["as it is".into()],
                quantities: Vec::new(),
            });
        }
        let mut quantities = sorted(
            table.numbers(&column.name)?.iter().copied().filter(|own| !own.is_nan()).collect(),
        );
        quantities.dedup();
        if let (&[least, .., most], true) = (&quantities[..], quantities.len() > self.points) {
            // Whole numbers may be counts, between which the model need not be defined.
            let are_whole = quantities.iter().all(|own| own.fract() == 0.0);
            let point =
                |step: usize| least + (most - least) * step as f64 / (self.points - 1) as f64;
            quantities = (0..self.points)
                .map(point)
                .map(|own| if are_whole { own.round() } else { own })
                .collect();
        }
        let spacing = quantities.get(1).map(|second| second - quantities[0]);
        let label = |&value: &f64| match () {
            () if column.notation.is_date() => rvfl_data::iso_text(value),
            () if value.fract() == 0.0 && value.abs() < 1e15 => (value + 0.0).to_string(),
            () => rvfl_core::figure(value, spacing),
        };
        Ok(Grid {
            labels: quantities.iter().map(label).collect(),
            values: Some(quantities.clone().into()),
            quantities,
        })
    }
}

/// What the column is set to.
struct Grid {
    /// `None` leaves each row its own.
    values: Option<Values>,
    labels: Vec<String>,
    /// Empty for labels.
    quantities: Vec<f64>,
}

/// `sum` plus a multiple of `more`. Either may have one column that stands for all draws.
fn plus(mut sum: Matrix, factor: f64, more: &Matrix) -> Matrix {
    if sum.cols() < more.cols() {
        sum = Matrix::from_fn(more.rows(), more.cols(), |row, _| {
            sum.values().get(row).copied().unwrap_or(0.0)
        });
    }
    sum.values_mut()
        .chunks_mut(more.values().len())
        .for_each(|own| add_scaled(own, factor, more.values()));
    sum
}
