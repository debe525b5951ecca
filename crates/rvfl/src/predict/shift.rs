//! Spots a column that has changed as a whole, though each of its rows may look ordinary.

use crate::{Finding, Warning};
use rvfl_core::stats::Running;
use rvfl_data::{Table, Values};
use std::collections::BTreeMap;

/// Fewer rows say little of their column.
const LEAST_ROWS: f64 = 20.0;
/// In training sds. An even spread has nine tenths of its rows nearer to its mean than this.
const GROSS_SHIFT: f64 = 1.5;
/// Numbers that have shrunk by this factor are in other units, however long their tail made the sd.
const OTHER_UNITS: f64 = 10.0;
/// A change in the share of missing values that is beyond everyday variation, and so many standard errors.
const GROSS_SHARE: f64 = 0.2;
const STANDARD_ERRORS: f64 = 4.0;

/// What some rows hold in each column, by its name.
#[derive(Debug, Clone, Default)]
pub(crate) struct Profiles(pub BTreeMap<String, Profile>);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Profile {
    /// Of 1 for a missing value, and 0 for any other.
    pub missing: Running,
    /// Of a quantity; empty for labels and dates.
    pub numbers: Running,
    /// Whether they never fall, as a count of days does not. Later rows are then expected to be larger.
    pub is_increasing: bool,
}

impl Profiles {
    /// Of those of these columns that the table has.
    pub fn new<'a>(table: &Table, names: impl IntoIterator<Item = &'a str>) -> Self {
        let profile = |name: &str| {
            let column = table.find(name)?;
            let mut profile = Profile::default();
            let missing =
                (0..table.len()).filter(|&row| column.values.is_missing(row)).count() as f64;
            let share = missing / table.len().max(1) as f64;
            profile.missing =
                Running::from_moments(table.len() as f64, share, share * (1.0 - share));
            if let Values::Numbers(numbers) = &column.values
                && !column.notation.is_date()
            {
                let present = || numbers.iter().filter(|number| !number.is_nan());
                present().for_each(|&number| profile.numbers.add(number, 1.0));
                profile.is_increasing = present().is_sorted();
            }
            Some((name.to_owned(), profile))
        };
        Self(names.into_iter().filter_map(profile).collect())
    }

    /// Of the same columns in other rows.
    pub fn like(&self, table: &Table) -> Self {
        Self::new(table, self.0.keys().map(String::as_str))
    }

    /// Takes in later rows, after which each of its own counts for this `share` of what it did.
    pub fn add(&mut self, share: f64, later: Self) {
        for (name, later) in later.0 {
            let profile =
                self.0.entry(name).or_insert(Profile { is_increasing: true, ..Profile::default() });
            profile.missing = profile.missing.discounted(share).merged(later.missing);
            profile.numbers = profile.numbers.discounted(share).merged(later.numbers);
            profile.is_increasing &= later.is_increasing;
        }
    }

    /// Whether a table is long enough for [`Self::shifts`] to find any.
    pub fn can_judge(table: &Table) -> bool {
        table.len() as f64 >= LEAST_ROWS
    }

    /// From these, the training rows', to those `found` in others.
    pub fn shifts(&self, found: &Self) -> Vec<Warning> {
        let of_column = |(name, found): (&String, &Profile)| {
            let trained = self.0.get(name)?;
            Some(
                trained
                    .missing_shift(found, name)
                    .into_iter()
                    .chain(trained.centre_shift(found, name)),
            )
        };
        found.0.iter().filter_map(of_column).flatten().map(Warning::from).collect()
    }
}

impl Profile {
    fn missing_shift(&self, found: &Self, column: &str) -> Option<Finding> {
        let (trained, found) = (self.missing, found.missing);
        let variance =
            trained.merged(found).variance() * (trained.weight.recip() + found.weight.recip());
        let change = (found.mean - trained.mean).abs();
        let is_gross = found.weight >= LEAST_ROWS
            && change > GROSS_SHARE.max(STANDARD_ERRORS * variance.sqrt());
        is_gross.then(|| Finding::MissingShareMoved {
            column: column.into(),
            trained: trained.mean,
            found: found.mean,
        })
    }

    fn centre_shift(&self, found: &Self, column: &str) -> Option<Finding> {
        let (trained, found) = (self.numbers, found.numbers);
        let sd = trained.variance().sqrt();
        let shift = (found.mean - trained.mean) / sd;
        // A column that is set to one value is a question of what would happen there.
        let is_judged =
            trained.weight.min(found.weight) >= LEAST_ROWS && sd > 0.0 && found.variance() > 0.0;
        let is_expected = self.is_increasing && shift > 0.0;
        let has_shrunk =
            OTHER_UNITS * (found.mean.abs() + found.variance().sqrt()) < trained.mean.abs();
        (is_judged && !is_expected && (shift.abs() > GROSS_SHIFT || has_shrunk)).then(|| {
            Finding::CentreMoved {
                column: column.into(),
                trained: trained.mean,
                sd,
                found: found.mean,
            }
        })
    }
}
