//! The table's columns as a graph reads them: numbers, labels and ISO dates, and a map's encoding of those.

use crate::proto::{Attribute, DOUBLE, STRING, ValueInfo};
use crate::value::Value;
use indexmap::IndexMap;
use rvfl_data::Steps;
use rvfl_lang::{Comparison, Unary};
use rvfl_linalg::Matrix;
use rvfl_model::features::{Coding, Encoder, Input, Slot, Warp, near};
use rvfl_model::number::Elementwise;
use std::f64::consts::TAU;

/// What a column holds. Numbers go in as doubles, and the others as strings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Numbers,
    Labels,
    Dates,
}

struct Column {
    kind: Kind,
    raw: Value,
    /// NaN is missing.
    numbers: Value,
    /// For dates: the day of the month, and how many days of that are left.
    days: [Value; 2],
    /// For dates: twelve times the year, plus the month.
    months: Value,
}

pub struct Inputs {
    columns: IndexMap<String, Column>,
    pub ones: Value,
}

impl Inputs {
    /// There is at least one.
    pub fn new(kinds: &[(&str, Kind)]) -> Self {
        let column = |&(name, kind): &(&str, Kind)| {
            let (raw, other) =
                (Value::input(name), Value::refused(format!("this reading of `{name}`")));
            let (numbers, days, months) = match kind {
                Kind::Numbers => (raw.clone(), [other.clone(), other.clone()], other),
                Kind::Labels => (other.clone(), [other.clone(), other.clone()], other),
                Kind::Dates => iso_date(&raw),
            };
            (name.to_owned(), Column { kind, raw, numbers, days, months })
        };
        Self { columns: kinds.iter().map(column).collect(), ones: Value::input(kinds[0].0).ones() }
    }

    pub fn declarations(&self) -> Vec<ValueInfo> {
        self.columns
            .iter()
            .map(|(name, column)| {
                ValueInfo::new(name, if column.kind == Kind::Numbers { DOUBLE } else { STRING }, 1)
            })
            .collect()
    }

    pub fn numbers(&self, name: &str) -> Value {
        self.columns[name].numbers.clone()
    }

    /// As [`Steps::position`]: the nearest whole step, and 1 where the time is on it.
    pub fn position(&self, name: &str, steps: &Steps) -> (Value, Value) {
        let Column { numbers, months, .. } = &self.columns[name];
        let times = if steps.is_in_months { months } else { numbers };
        let position = (times.clone() - steps.in_own_units(steps.origin)) / steps.length;
        let nearest = (position.clone() + 0.5).floor();
        let is_whole =
            (position - &nearest).unary(Unary::Abs).compare(Comparison::Less, Steps::ROUNDING);
        (nearest, is_whole)
    }

    /// A column of 0 and 1 for each label.
    pub fn indicators<'a>(&self, name: &str, labels: impl Iterator<Item = &'a str>) -> Value {
        let column = &self.columns[name];
        match column.kind {
            Kind::Labels => column.raw.equals(&Value::texts(labels.map(String::from).collect())),
            _ => column
                .numbers
                .equals(&Value::row(labels.map(|label| label.parse().unwrap_or(f64::NAN)))),
        }
        .as_numbers()
    }

    fn is_missing(&self, name: &str) -> Value {
        let column = &self.columns[name];
        if column.kind == Kind::Labels {
            column.raw.equals(&Value::text(""))
        } else {
            column.numbers.is_nan()
        }
    }

    /// As [`Encoder::encode`].
    pub fn encode(&self, encoder: &Encoder) -> Value {
        Value::beside(
            &[self.ones.clone()]
                .into_iter()
                .chain(encoder.inputs.iter().map(|input| self.slots(input)))
                .collect::<Vec<_>>(),
        )
    }

    fn slots(&self, Input { name, coding, slots }: &Input) -> Value {
        let is_missing = self.is_missing(name);
        let (numbers, absence) =
            (is_missing.choose(0.0, self.numbers(name)), is_missing.as_numbers());
        let of_slots = |field: fn(&Slot) -> f64| Value::row(slots.iter().map(field));
        let scaled =
            |values: Value| (values - of_slots(|slot| slot.shift)) / of_slots(|slot| slot.scale);
        let filled = |values: Value, unknown: &Value| {
            scaled(values * (-unknown.clone() + 1.0) + of_slots(|slot| slot.fill) * unknown)
        };
        let indicators =
            |levels: &rvfl_data::Levels| self.indicators(name, levels.iter().map(String::as_str));
        match coding {
            Coding::Number { warp, range, is_clamped } => {
                let [low, high] = near(*range);
                let held = if *is_clamped { numbers.max(low).min(high) } else { numbers };
                let value = is_missing.choose(
                    slots[0].fill,
                    warp.as_ref().map_or(held.clone(), |warp| warped(warp, &held)),
                );
                scaled(Value::beside(&[value, absence][..slots.len()]))
            }
            &Coding::Cycle { period, step } => {
                let turns =
                    if step > 0.0 { (numbers / step).floor() * step } else { numbers } / period;
                let phase = (turns.clone() - turns.floor()) * TAU;
                filled(
                    Value::beside(&[Unary::Cos, Unary::Sin].map(|wave| phase.unary(wave))),
                    &absence,
                )
            }
            Coding::DayOfMonth => filled(Value::beside(&self.columns[name].days), &absence),
            Coding::Position { levels } => {
                let indicators = indicators(levels);
                let positions =
                    indicators.times(Matrix::from_fn(levels.len(), 1, |level, _| level as f64));
                filled(positions, &(-indicators.reduced("ReduceSum") + 1.0))
            }
            Coding::Labels { levels, slots: of_levels, missing } => {
                let slot_of = |level: usize| of_levels.get(level).unwrap_or(missing);
                let to_slots = Matrix::from_fn(levels.len() + 1, slots.len(), |level, slot| {
                    f64::from(*slot_of(level) == Some(slot))
                });
                let chosen = Value::beside(&[indicators(levels), absence]).times(to_slots);
                filled(chosen.clone(), &(-chosen.reduced("ReduceSum") + 1.0))
            }
            &Coding::UnknownNumber { had_missing, held } => {
                let excess = held.map_or(0.0.into(), |[low, high]| {
                    (numbers.clone() - high).max(-numbers + low).max(0.0)
                });
                is_missing.choose(f64::from(!had_missing), scaled(excess).unary(Unary::Tanh))
            }
            // The signs that a fit gives a new label only keep two such labels apart, which no single row shows.
            Coding::UnknownLabel { had_missing, levels } => {
                let unknown = -indicators(levels).reduced("ReduceSum") + 1.0
                    - absence * f64::from(*had_missing);
                scaled(1.0.into()) * unknown
            }
        }
    }
}

/// The straight line between the ends, and a hinge at each knot.
fn warped(Warp { from, to }: &Warp, values: &Value) -> Value {
    let slope = |start: usize, end: usize| (to[end] - to[start]) / (from[end] - from[start]);
    let overall = slope(0, from.len() - 1);
    let slopes: Vec<f64> = [overall]
        .into_iter()
        .chain((1..from.len()).map(|knot| slope(knot - 1, knot)))
        .chain([overall])
        .collect();
    let bends = Matrix::from_fn(from.len(), 1, |knot, _| slopes[knot + 1] - slopes[knot]);
    (values.clone() - from[0]) * overall
        + to[0]
        + (values.clone() - Value::row(from.iter().copied())).max(0.0).times(bends)
}

/// The first `N` pieces between these separators, which are empty where there are fewer.
fn pieces<const N: usize>(text: &Value, separator: &str) -> [Value; N] {
    let padded = text.apply("StringConcat", &[&Value::text(&(separator.repeat(N) + "."))], &[]);
    let all = padded
        .apply("StringSplit", &[], &[Attribute::of_text("delimiter", separator)])
        .apply("Flatten", &[], &[]);
    std::array::from_fn(|piece| all.columns([piece]))
}

/// `2024-03-01`, perhaps with a time of day, which is read by its own clock. Gives the numbers, the days and the months of a
/// [`Column`].
fn iso_date(text: &Value) -> (Value, [Value; 2], Value) {
    let is_empty = |text: &Value| text.equals(&Value::text(""));
    let number = |text: Value| is_empty(&text).choose(Value::text("0"), &text).as_numbers();
    let [year, month, rest] = pieces(text, "-");
    let ([day, after_t], [_, after_space]) = (pieces(&rest, "T"), pieces(&rest, " "));
    let [day] = pieces(&day, " ");
    let [time] = pieces(&after_t.apply("StringConcat", &[&after_space], &[]), "+");
    let [time] = pieces(&time, "Z");
    let [hours, minutes, seconds] = pieces(&time, ":").map(number);
    let [year, month, day] = [year, month, day].map(number);
    let start = first_of_month(&year, &month);
    let length = first_of_month(&year, &(month.clone() + 1.0)) - &start;
    let days = start + &day - 1.0 + (seconds + minutes * 60.0 + hours * 3_600.0) / 86_400.0;
    (is_empty(text).choose(f64::NAN, days), [day.clone(), length - day], year * 12.0 + month)
}

/// In days since 1970. Years are counted from March, which puts a leap day last (Zeller 1886).
fn first_of_month(year: &Value, month: &Value) -> Value {
    const DAYS_BEFORE_1970: f64 = 719_468.0;
    let is_early = month.compare(Comparison::Less, 3.0);
    let (year, month) = (year.clone() - &is_early, month.clone() - 3.0 + is_early * 12.0);
    let leap_days = (year.clone() / 4.0).floor() - (year.clone() / 100.0).floor()
        + (year.clone() / 400.0).floor();
    year * 365.0 + leap_days + ((month * 153.0 + 2.0) / 5.0).floor() - DAYS_BEFORE_1970
}
