//! How a column's values were written, and how a fit has new rows read in the same way.

use crate::read::{is_missing, largest};
use crate::{Clock, Column, ColumnSurvey, Doubt, Values, fold};
use std::collections::{BTreeMap, HashSet};

const SPREADSHEET_DAYS_TO_1970: f64 = 25_569.0;

/// The order of the numbers in a date such as `01/02/03`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// `31/03/2024`
    DayMonthYear,
    /// `03/31/2024`
    MonthDayYear,
    /// `2024/03/31`
    YearMonthDay,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Notation {
    Numbers(Numerals),
    /// Values are days since 1970. The order is `None` for ISO dates and those that a file stores as dates.
    Dates(Option<DateOrder>),
    /// Dates whose order the cells leave open. They stay text.
    UnorderedDates,
    Labels {
        keeps_case: bool,
        keeps_na: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Numerals {
    /// `None` where nothing shows it.
    pub decimal: Option<char>,
    pub unit: Option<Unit>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Unit {
    /// `40%` is 0.4.
    PerCent,
    /// `40%` is 40, as fits in format 1 have it.
    Points,
    Currency(char),
    /// What follows each number, such as `kg`.
    Word(String),
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::PerCent | Self::Points => write!(f, "%"),
            Self::Currency(sign) => write!(f, "{sign}"),
            Self::Word(word) => write!(f, "{word}"),
        }
    }
}

impl Default for Notation {
    fn default() -> Self {
        Self::Numbers(Numerals::default())
    }
}

impl Notation {
    pub const LABELS: Self = Self::Labels { keeps_case: false, keeps_na: false };

    pub fn is_date(&self) -> bool {
        matches!(self, Self::Dates(_))
    }

    /// Whether cells such as `5 mg` or `31 Mar 2024` should keep their text where they name levels.
    pub fn suits_labels(&self) -> bool {
        matches!(
            self,
            Self::Dates(Some(_)) | Self::Numbers(Numerals { unit: Some(Unit::Word(_)), .. })
        )
    }

    fn unit(&self) -> Option<&Unit> {
        if let Self::Numbers(numerals) = self { numerals.unit.as_ref() } else { None }
    }
}

/// What a fit remembers of how its training rows were read.
#[derive(Debug, Clone, Default)]
pub struct Conventions {
    pub columns: BTreeMap<String, Convention>,
    /// The user's own spellings of a missing value.
    pub missing: Vec<String>,
    /// Format 1 remembers no columns. It took `40%` for 40, units and local dates for labels, and times in UTC.
    pub is_format_1: bool,
}

#[derive(Debug, Clone)]
pub struct Convention {
    pub notation: Notation,
    /// Of the sizes of the column's numbers.
    pub largest: f64,
    /// If its times stated a zone.
    pub clock: Option<Clock>,
}

impl Convention {
    pub fn new(column: &ColumnSurvey) -> Self {
        let labels = || column.labels.keys();
        let notation = match column.is_text {
            true => Notation::Labels {
                keeps_case: labels().map(|label| fold(label)).collect::<HashSet<_>>().len()
                    < labels().len(),
                keeps_na: labels().any(|label| is_missing(label)),
            },
            false => column.notation.clone(),
        };
        Self {
            notation,
            largest: largest(&[column.numbers.least, column.numbers.most]),
            clock: column.clock.clone(),
        }
    }

    /// For new cells that look like `own` by themselves. What they show for certain stands.
    pub(crate) fn notation_for(&self, own: &Notation) -> Notation {
        match (&self.notation, own) {
            (Notation::Numbers(known), Notation::Numbers(own)) => Notation::Numbers(Numerals {
                decimal: own.decimal.or(known.decimal),
                unit: own.unit.clone(),
            }),
            (Notation::Numbers(_), Notation::Labels { .. })
            | (Notation::Dates(Some(_)), Notation::UnorderedDates)
            | (Notation::Labels { .. }, _) => self.notation.clone(),
            _ => own.clone(),
        }
    }

    /// Why a column's numbers may not be in the units that were trained on.
    pub(crate) fn mismatch(&self, column: &Column) -> Option<Doubt> {
        let Values::Numbers(numbers) = &column.values else { return None };
        let name = &column.name;
        // Bare numbers pass for fractions unless they exceed both 1 and twice the largest percentage.
        let exceeds = |bare: f64, per_cent: f64| bare > (2.0 * per_cent).max(1.0);
        let message = match (self.notation.unit(), column.notation.unit()) {
            _ if self.notation.is_date()
                && !column.notation.is_date()
                && largest(numbers) > self.largest + 0.5 * SPREADSHEET_DAYS_TO_1970 =>
            {
                format!(
                    "the fit read `{name}` as dates, and these rows have bare numbers, perhaps a spreadsheet's; format them as dates"
                )
            }
            (Some(known), Some(own)) if known != own => {
                format!(
                    "column `{name}` is in `{own}`, but the fit was trained on `{known}`; convert it"
                )
            }
            (Some(Unit::PerCent), None) if exceeds(largest(numbers), self.largest) => format!(
                "the fit read `{name}` with per cent signs, and these rows have none; write forty per cent as `40%` or `0.4`"
            ),
            (None, Some(Unit::PerCent)) if exceeds(self.largest, largest(numbers)) => format!(
                "column `{name}` has per cent signs, but the fit was trained on bare numbers up to {}; write these as those were",
                self.largest
            ),
            _ => return None,
        };
        Some(Doubt::Unreadable(message))
    }
}

impl Conventions {
    /// As [`Convention::notation_for`], for a fit in format 1.
    pub(crate) fn format_1_notation(own: &Notation) -> Notation {
        match own {
            Notation::Numbers(Numerals { decimal, unit: Some(Unit::PerCent) }) => {
                Notation::Numbers(Numerals { decimal: *decimal, unit: Some(Unit::Points) })
            }
            _ if own.suits_labels() => Notation::LABELS,
            _ => own.clone(),
        }
    }
}
