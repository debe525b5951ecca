//! The values behind an error, and its text.

use crate::{ErrorKind, Message, listed, shown};

/// Why an [`Error`](crate::Error) arose. A `place` is such as "row 5 (line 6 of a.csv)".
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The table lacks a column. The `hint` offers a near name, or lists those that it has.
    #[error("{table} has no column `{column}`{hint}")]
    MissingColumn { table: String, column: String, hint: String },
    /// A cell that the model needs is empty.
    #[error("column `{column}` has no value in {place}")]
    MissingValue { column: String, place: String },
    /// A cell holds a word where a number is needed.
    #[error("column `{column}` must hold numbers, but {place} has `{}`", shown(value))]
    NotANumber { column: String, place: String, value: String },
    /// A column of numerals was given as labels, where numbers are needed.
    #[error("column `{column}` must hold numbers, but it was given as text")]
    NumbersAsText { column: String },
    /// A column of times or unclear dates stands where numbers are needed.
    #[error(
        "column `{column}` must hold numbers, but it has times, or dates whose order is unclear; give --dates dmy, mdy or ymd"
    )]
    UnclearDates { column: String },
    /// The target holds labels, and the `statement` that observes it needs numbers.
    #[error(
        "the target `{target}` holds text ({}), but `{statement}` needs numbers; for classes use the `classify` model",
        listed(labels)
    )]
    TextTarget { target: String, labels: Vec<String>, statement: String },
    /// A row's class is none of the `known` ones.
    #[error(
        "the class `{}` in {place} is not one of those trained on: {}",
        shown(class),
        listed(known)
    )]
    UnknownClass { class: String, place: String, known: Vec<String> },
    /// The model observes `y`, and none of these columns was named for it.
    #[error(
        "no target was named; give --target, or call `Data::target`, with one of {}",
        listed(columns)
    )]
    NoTarget { columns: Vec<String> },
    /// No row counts.
    #[error("{table} has no rows to use: none has both a target and a positive weight")]
    NoRows { table: String },
    /// A saved fit is from a later release.
    #[error(
        "{origin} has format version {version}, and this rvfl reads up to {latest}; upgrade rvfl"
    )]
    LaterFormat { origin: String, version: u32, latest: u32 },
    /// An update has a level of these columns that the fit has no parameters for.
    #[error(
        "`{}` in {place} is a new level of `{}`, which would need a parameter of its own; fit the model again on all rows",
        shown(level), columns.join("` by `")
    )]
    NewLevel { columns: Vec<String>, level: String, place: String },
    /// The fit has neither its rows nor a summary that can stand in for them.
    #[error(
        "this fit has kept none of its rows, and has no summary of them that is good enough for an update; fit again on all rows, with --keep-rows (`keep_rows` in Rust and Python) if it is to take more"
    )]
    RowsNotKept,
    /// One that a program has no way to put right, so that only its words matter.
    #[error("{0}")]
    Other(String),
}

impl Cause {
    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::MissingColumn { .. } => ErrorKind::MissingColumn,
            Self::MissingValue { .. } => ErrorKind::MissingValue,
            Self::NotANumber { .. }
            | Self::NumbersAsText { .. }
            | Self::UnclearDates { .. }
            | Self::TextTarget { .. } => ErrorKind::NotANumber,
            Self::UnknownClass { .. } => ErrorKind::UnknownClass,
            Self::NoTarget { .. } => ErrorKind::NoTarget,
            Self::NoRows { .. } => ErrorKind::NoRows,
            Self::LaterFormat { .. } => ErrorKind::LaterFormat,
            Self::NewLevel { .. } => ErrorKind::NewLevel,
            Self::RowsNotKept => ErrorKind::RowsNotKept,
            Self::Other(_) => ErrorKind::Other,
        }
    }
}

impl From<String> for Message<Cause> {
    fn from(text: String) -> Self {
        Cause::Other(text).into()
    }
}

impl From<&str> for Message<Cause> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}
