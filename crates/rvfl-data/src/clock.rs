//! Time zones. A time's value is that of its own local clock, since that is what people's habits follow. A fit
//! remembers the clock that it was trained on, and sets later times to it.

use crate::read::{MILLISECONDS_PER_DAY, days};
use crate::{Column, Doubt, Values};
use jiff::tz::TimeZone;
use std::collections::BTreeSet;

/// In seconds. Clocks change by no more than this for the summer.
const DAYLIGHT_SAVING: i32 = 3_600;

/// What a column's times state of their zone.
#[derive(Debug, Clone)]
pub struct Zoned {
    /// Such as `Europe/Berlin`.
    pub name: Option<String>,
    /// For each row that states one, in seconds east of UTC.
    pub offsets: Vec<Option<i32>>,
}

/// The clock of a training column.
#[derive(Debug, Clone, PartialEq)]
pub enum Clock {
    Named(String),
    /// Those that its rows had, where nothing named their zone.
    Offsets(BTreeSet<i32>),
}

/// At an instant in milliseconds since 1970; `None` beyond the years that a zone has rules for.
pub(crate) fn offset_at(zone: &TimeZone, instant: i64) -> Option<i32> {
    Some(zone.to_offset(jiff::Timestamp::from_millisecond(instant).ok()?).seconds())
}

/// Such as `+01:00`.
pub(crate) fn offset_text(offset: i32) -> String {
    let minutes = offset.abs() / 60;
    format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
}

impl Clock {
    pub fn utc() -> Self {
        Self::Offsets([0].into())
    }

    /// That of the rows so far, and of these.
    pub(crate) fn including(earlier: Option<Self>, zoned: &Zoned) -> Self {
        let offsets = zoned.offsets.iter().flatten().copied();
        match (earlier, &zoned.name) {
            (Some(Self::Offsets(earlier)), _) => {
                Self::Offsets(earlier.into_iter().chain(offsets).collect())
            }
            (Some(named), _) => named,
            (None, Some(name)) => Self::Named(name.clone()),
            (None, None) => Self::Offsets(offsets.collect()),
        }
    }

    /// The column with its times by this clock. One that states no zone is taken to be so already.
    pub(crate) fn set(&self, column: &Column) -> Option<Column> {
        let (Some(zoned), Values::Numbers(times)) = (&column.zoned, &column.values) else {
            return None;
        };
        let zone = if let Self::Named(name) = self { TimeZone::get(name).ok() } else { None };
        let (mut times, mut offsets) = (times.to_vec(), zoned.offsets.clone());
        for (time, offset) in times.iter_mut().zip(&mut offsets) {
            let Some(stated) = offset else { continue };
            let instant =
                (*time * MILLISECONDS_PER_DAY).round() as i64 - 1_000 * i64::from(*stated);
            let trained = match self {
                Self::Named(_) => zone.as_ref().and_then(|zone| offset_at(zone, instant)),
                Self::Offsets(known) => likely_offset(known, *stated),
            };
            let Some(trained) = trained else {
                return Some(Column {
                    doubt: Some(self.refusal(&column.name, *stated)),
                    ..column.clone()
                });
            };
            (*time, *stated) = (days(instant + 1_000 * i64::from(trained)), trained);
        }
        Some(Column {
            zoned: Some(Zoned { name: None, offsets }),
            ..column.with_values(times.into())
        })
    }

    fn refusal(&self, column: &str, stated: i32) -> Doubt {
        let trained = match self {
            Self::Named(name) => format!("the clock of {name}, whose rules are unknown there"),
            Self::Offsets(known) => {
                let known: Vec<String> = known.iter().copied().map(offset_text).collect();
                format!("a local clock at {}, whose zone it does not know", known.join(" and "))
            }
        };
        Doubt::Unreadable(format!(
            "column `{column}` has times at {}, but the fit was trained on {trained}; write them by that clock, with its offset or with none",
            offset_text(stated)
        ))
    }
}

/// The offset of a clock that has had the `known` ones, at a time that was written with the `stated` one.
fn likely_offset(known: &BTreeSet<i32>, stated: i32) -> Option<i32> {
    if known.contains(&stated) {
        return Some(stated);
    }
    let only = *known.first().filter(|_| known.len() == 1)?;
    // Zero is UTC, which has no summer time and says nothing of a local clock.
    let is_other_season = only != 0 && stated != 0 && (stated - only).abs() <= DAYLIGHT_SAVING;
    Some(if is_other_season { stated } else { only })
}
