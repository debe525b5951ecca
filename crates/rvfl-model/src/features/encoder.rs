//! Turns a map's input columns into a matrix of numbers.

use super::warp::Warp;
use rvfl_core::Result;
use rvfl_core::random::scramble;
use rvfl_data::{ColumnSurvey, Levels, Table, UNSEEN, day_of_month};
use rvfl_linalg::Matrix;
use std::ops::Range;

/// How encoded columns are scaled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scaling {
    None,
    Standard,
    /// The training range becomes this low end up to 1.
    Range(f64),
}

#[derive(Debug, Clone, Default)]
pub struct Encoder {
    pub inputs: Vec<Input>,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub coding: Coding,
    pub slots: Vec<Slot>,
}

#[derive(Debug, Clone)]
pub enum Coding {
    /// One slot, and a second for "is missing" if there are two.
    /// If it `is_clamped`, a value far outside the training `range` counts as one just that far.
    Number { warp: Option<Warp>, range: [f64; 2], is_clamped: bool },
    /// The cosine and the sine of a number's phase, after rounding down to any positive `step`.
    Cycle { period: f64, step: f64 },
    /// A date's day of the month, and how many days of that month are left.
    DayOfMonth,
    /// One slot, for a label's position among these.
    Position { levels: Levels },
    /// The slot of each level, and of a missing label. A label without one gets every slot's fill.
    Labels { levels: Levels, slots: Vec<Option<usize>>, missing: Option<usize> },
    /// Zero for a number like those in training. It is 1 for a missing one, unless training `had_missing` too, and tends to
    /// 1 as one goes past where the other inputs are `held`.
    UnknownNumber { had_missing: bool, held: Option<[f64; 2]> },
    /// Zero for these labels. Any other gets a unit vector of its own.
    UnknownLabel { had_missing: bool, levels: Levels },
}

/// One encoded column: (value − shift) / scale, with `fill` for an unknown value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Slot {
    pub fill: f64,
    pub shift: f64,
    pub scale: f64,
}

/// The values within half a range's width of it. Beyond, a prediction is an extrapolation.
pub fn near([least, most]: [f64; 2]) -> [f64; 2] {
    let margin = 0.5 * (most - least);
    [least - margin, most + margin]
}

impl Slot {
    pub fn new(mean: f64, sd: f64, [least, most]: [f64; 2], scaling: Scaling) -> Self {
        let (shift, scale) = match scaling {
            Scaling::None => (0.0, 1.0),
            _ if most <= least || sd == 0.0 => (mean, 1.0),
            Scaling::Standard => (mean, sd),
            Scaling::Range(low) => {
                let scale = (most - least) / (1.0 - low);
                (least - low * scale, scale)
            }
        };
        Self { fill: mean, shift, scale }
    }

    fn encode(&self, value: f64) -> f64 {
        (if value.is_nan() { self.fill } else { value } - self.shift) / self.scale
    }
}

impl Input {
    /// A number as it is, or one slot for each label.
    pub fn plain(column: &ColumnSurvey, scaling: Scaling) -> Result<Self> {
        if column.is_text {
            Self::labels(column, scaling)
        } else {
            Ok(Self::number(column, scaling))
        }
    }

    pub fn number(column: &ColumnSurvey, scaling: Scaling) -> Self {
        let (numbers, range) = (&column.numbers, [column.numbers.least, column.numbers.most]);
        Self {
            name: column.name.clone(),
            coding: Coding::Number { warp: None, range, is_clamped: false },
            slots: vec![Slot::new(numbers.mean, numbers.spread(), range, scaling)],
        }
    }

    /// A number column's labels must have been surveyed.
    pub fn labels(column: &ColumnSurvey, scaling: Scaling) -> Result<Self> {
        let name = column.name.clone();
        let (levels, total) = (column.levels()?, column.labels.values().sum::<f64>());
        let slot = |label: &String| {
            let share = column.labels[label] / total;
            Slot::new(share, (share * (1.0 - share)).sqrt(), [0.0, 1.0], scaling)
        };
        let slots = levels.iter().map(slot).collect();
        Ok(Self {
            name,
            coding: Coding::Labels {
                slots: (0..levels.len()).map(Some).collect(),
                levels,
                missing: None,
            },
            slots,
        })
    }

    /// The levels of an input that has one slot for each.
    pub fn levels(&self) -> Option<&Levels> {
        if let Coding::Labels { levels, .. } = &self.coding { Some(levels) } else { None }
    }

    /// `age`, or `sex=male`, for each slot of a plain input.
    pub fn slot_names(&self) -> Vec<String> {
        match self.levels() {
            Some(levels) => levels.iter().map(|label| format!("{}={label}", self.name)).collect(),
            None => match self.coding {
                Coding::Cycle { period, .. } => {
                    ["cos", "sin"].map(|wave| format!("{wave}({}/{period})", self.name)).into()
                }
                Coding::DayOfMonth => {
                    ["day", "days_left"].map(|part| format!("{part}({})", self.name)).into()
                }
                _ => vec![self.name.clone()],
            },
        }
    }

    pub fn cycle(name: &str, period: f64, step: f64) -> Self {
        let slot = Slot { fill: 0.0, shift: 0.0, scale: std::f64::consts::FRAC_1_SQRT_2 };
        Self { name: name.to_owned(), coding: Coding::Cycle { period, step }, slots: vec![slot; 2] }
    }

    fn encode(&self, table: &Table, encoded: &mut Vec<f64>) -> Result<()> {
        match &self.coding {
            Coding::Cycle { period, step } => {
                let numbers = table.numbers(&self.name)?;
                let rounded =
                    |value: f64| if *step > 0.0 { (value / step).floor() * step } else { value };
                for (slot, wave) in self.slots.iter().zip([f64::cos, f64::sin]) {
                    let phase =
                        |value: f64| std::f64::consts::TAU * (rounded(value) / period).fract();
                    encoded.extend(numbers.iter().map(|&value| slot.encode(wave(phase(value)))));
                }
            }
            Coding::DayOfMonth => {
                let days: Vec<_> =
                    table.numbers(&self.name)?.iter().map(|&date| day_of_month(date)).collect();
                for (end, slot) in self.slots.iter().enumerate() {
                    encoded.extend(
                        days.iter()
                            .map(|day| slot.encode(day.map_or(f64::NAN, |day| day[end].into()))),
                    );
                }
            }
            &Coding::UnknownNumber { had_missing, held } => {
                let [low, high] = held.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
                let strangeness = |&value: &f64| match value.is_nan() {
                    true => f64::from(!had_missing),
                    false => self.slots[0].encode((value - high).max(low - value).max(0.0)).tanh(),
                };
                encoded.extend(table.numbers(&self.name)?.iter().map(strangeness));
            }
            Coding::UnknownLabel { had_missing, levels } => {
                let values = &table.column(&self.name)?.values;
                let (levels, hashes) = (levels.indices(values), values.hashes());
                let is_unknown =
                    |row: usize| levels[row] == UNSEEN && !(*had_missing && values.is_missing(row));
                for (index, slot) in self.slots.iter().enumerate() {
                    let sign = |row: usize| {
                        if scramble(hashes[row] ^ index as u64).is_multiple_of(2) {
                            1.0
                        } else {
                            -1.0
                        }
                    };
                    encoded.extend(
                        (0..table.len())
                            .map(|row| if is_unknown(row) { slot.encode(sign(row)) } else { 0.0 }),
                    );
                }
            }
            Coding::Position { levels } => {
                let position = |level| if level == UNSEEN { f64::NAN } else { level as f64 };
                let levels = levels.indices(&table.column(&self.name)?.values);
                encoded
                    .extend(levels.into_iter().map(|level| self.slots[0].encode(position(level))));
            }
            Coding::Number { warp, range, is_clamped } => {
                let numbers = table.numbers(&self.name)?;
                let [low, high] =
                    if *is_clamped { near(*range) } else { [f64::NEG_INFINITY, f64::INFINITY] };
                encoded.extend(numbers.iter().map(|&value| {
                    let value = if value < low {
                        low
                    } else if value > high {
                        high
                    } else {
                        value
                    };
                    self.slots[0].encode(warp.as_ref().map_or(value, |warp| warp.apply(value)))
                }));
                if let Some(flag) = self.slots.get(1) {
                    encoded
                        .extend(numbers.iter().map(|value| flag.encode(f64::from(value.is_nan()))));
                }
            }
            Coding::Labels { levels, slots, missing } => {
                let values = &table.column(&self.name)?.values;
                let slot = |(row, level): (usize, usize)| match level {
                    UNSEEN => missing.filter(|_| values.is_missing(row)),
                    level => slots[level],
                };
                let chosen: Vec<Option<usize>> =
                    levels.indices(values).into_iter().enumerate().map(slot).collect();
                for (index, slot) in self.slots.iter().enumerate() {
                    encoded.extend(chosen.iter().map(|chosen| {
                        slot.encode(chosen.map_or(f64::NAN, |chosen| f64::from(chosen == index)))
                    }));
                }
            }
        }
        Ok(())
    }

    pub fn is_consistent(&self) -> bool {
        match &self.coding {
            Coding::Number { warp, .. } => {
                matches!(self.slots.len(), 1 | 2) && warp.as_ref().is_none_or(Warp::is_consistent)
            }
            Coding::Labels { levels, slots, .. } => levels.len() == slots.len(),
            Coding::Cycle { .. } | Coding::DayOfMonth => self.slots.len() == 2,
            Coding::Position { .. } | Coding::UnknownNumber { .. } => self.slots.len() == 1,
            Coding::UnknownLabel { .. } => true,
        }
    }
}

impl Encoder {
    /// The columns that it reads, each once.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let mut seen = std::collections::HashSet::new();
        self.inputs.iter().map(|input| input.name.as_str()).filter(move |name| seen.insert(*name))
    }

    /// Each column's plain reading, without its cycles and extra links.
    pub fn first_of_each_column(&self) -> impl Iterator<Item = &Input> {
        let mut seen = std::collections::HashSet::new();
        let is_plain =
            |input: &&Input| matches!(input.coding, Coding::Number { .. } | Coding::Labels { .. });
        self.inputs.iter().filter(is_plain).filter(move |input| seen.insert(&input.name))
    }

    pub fn width(&self) -> usize {
        self.inputs.iter().map(|input| input.slots.len()).sum()
    }

    /// The encoded inputs of a row in which all are unknown: the training means.
    pub fn typical_row(&self) -> Vec<f64> {
        self.inputs
            .iter()
            .flat_map(|input| &input.slots)
            .map(|slot| slot.encode(f64::NAN))
            .collect()
    }

    /// Each input's encoded columns.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let advance = |start: &mut usize, input: &Input| {
            Some(std::mem::replace(start, *start + input.slots.len())..*start)
        };
        self.inputs.iter().scan(0, advance).collect()
    }

    /// A column of ones, then the encoded inputs.
    pub fn encode(&self, table: &Table) -> Result<Matrix> {
        let mut encoded = Vec::with_capacity(table.len() * (1 + self.width()));
        encoded.resize(table.len(), 1.0);
        self.inputs.iter().try_for_each(|input| input.encode(table, &mut encoded))?;
        Ok(Matrix::new(table.len(), 1 + self.width(), encoded))
    }
}
