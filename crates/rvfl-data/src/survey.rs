//! The first pass over training rows: which count, what each column holds, and a sample of them.

use super::{Clock, Column, Doubt, Labelled, MISSING, Notation, Table, Values};
use crate::labelled::digest_beside;
use indexmap::IndexMap;
use rayon::prelude::*;
use rvfl_core::Result;
use rvfl_core::fail;
use rvfl_core::random::scramble;
use rvfl_core::stats::Running;
use std::sync::Arc;

/// The most labels that are counted in one column.
pub const MAX_LEVELS: usize = 100_000;
/// The sample is the whole table up to this many cells, and a random part beyond.
const SAMPLE_CELLS: usize = 8_000_000;
const SAMPLE_ROWS: usize = 40_000;

/// Row-weighted facts about one column.
#[derive(Debug, Clone, Default)]
pub struct ColumnSurvey {
    pub name: String,
    pub is_text: bool,
    pub notation: Notation,
    pub doubt: Option<Doubt>,
    pub order: Option<Arc<[String]>>,
    pub is_index: bool,
    pub clock: Option<Clock>,
    pub numbers: Running,
    pub has_fractions: bool,
    pub missing: f64,
    /// Each label's weight; one more than `MAX_LEVELS` are kept at most.
    pub labels: IndexMap<String, f64>,
    /// Its part in [`Labelled::input_digest`].
    pub digest: u64,
    /// A hash of its values in their order, which only a copy of it shares.
    pub sequence: u64,
}

impl ColumnSurvey {
    fn add(&mut self, column: &Column, weights: &[f64], as_labels: bool) {
        if !matches!(self.doubt, Some(Doubt::Unreadable(_))) && column.doubt.is_some() {
            self.doubt = column.doubt.clone();
        }
        if let Some(zoned) = &column.zoned {
            self.clock = Some(Clock::including(self.clock.take(), zoned));
        }
        match &column.values {
            Values::Numbers(numbers) => {
                for (&number, &weight) in numbers.iter().zip(weights) {
                    if number.is_nan() {
                        self.missing += weight;
                    } else {
                        self.numbers.add(number, weight);
                        self.has_fractions = self.has_fractions || number.fract() != 0.0;
                    }
                }
            }
            Values::Text { codes, .. } => {
                self.is_text = true;
                self.missing += codes
                    .iter()
                    .zip(weights)
                    .filter(|(code, _)| **code == MISSING)
                    .map(|(_, weight)| weight)
                    .sum::<f64>();
            }
        }
        if self.is_text || as_labels {
            self.count_labels(&column.values, weights);
        }
    }

    fn count_labels(&mut self, values: &Values, weights: &[f64]) {
        let (labels, codes) = values.coded();
        let mut totals = vec![0.0; labels.len()];
        for (&code, weight) in codes.iter().zip(weights).filter(|(code, _)| **code != MISSING) {
            totals[code as usize] += weight;
        }
        for (label, total) in labels.iter().zip(totals).filter(|(_, total)| *total > 0.0) {
            if let Some(known) = self.labels.get_mut(label) {
                *known += total;
            } else if self.labels.len() <= MAX_LEVELS {
                self.labels.insert(label.clone(), total);
            }
        }
    }

    /// Whether every row has the same value, or none has any.
    pub fn is_constant(&self) -> bool {
        let values = match self.is_text {
            true => self.labels.len(),
            false => {
                usize::from(self.numbers.weight > 0.0)
                    + usize::from(self.numbers.most > self.numbers.least)
            }
        };
        values + usize::from(self.missing > 0.0) <= 1
    }

    /// Fails if the reader could not make sense of the column.
    pub fn readable(&self) -> Result<&Self> {
        match &self.doubt {
            Some(Doubt::Unreadable(message)) => fail!(Data, "{message}"),
            _ if !self.numbers.spread().is_finite() => fail!(
                Data,
                "the numbers in column `{}` are too large to square; rescale it",
                self.name
            ),
            _ if self.numbers.spread() == 0.0 => fail!(
                Data,
                "the numbers in column `{}` are too small to square; rescale it",
                self.name
            ),
            _ => Ok(self),
        }
    }

    /// The labels that occur: in their stated order, or else sorted.
    pub fn levels(&self) -> Result<super::Levels> {
        if self.labels.len() > MAX_LEVELS {
            fail!(
                Data,
                "column `{}` has more than {MAX_LEVELS} levels, which is the limit",
                self.name
            );
        }
        let Some(order) = &self.order else {
            return Ok(super::Levels::new(self.labels.keys().cloned()));
        };
        let levels: super::Levels =
            order.iter().filter(|label| self.labels.contains_key(*label)).cloned().collect();
        match self.labels.keys().find(|label| levels.position(label) == super::UNSEEN) {
            Some(label) => fail!(
                Data,
                "the parts of the table state different categories for `{}`, so `{}` has no place in their order; give them all the same",
                self.name,
                rvfl_core::shown(label)
            ),
            None => Ok(levels),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Survey {
    pub columns: Vec<ColumnSurvey>,
    pub rows: usize,
    /// Rows left out for want of a target.
    pub unlabelled: usize,
    pub digest: u64,
    pub sample: Table,
}

impl Survey {
    /// `as_labels` names number columns whose distinct values are wanted too.
    pub fn new(labelled: &Labelled, as_labels: &[&str], seed: u64) -> Result<Self> {
        let head = &labelled.data.head;
        let blank = |column: &Arc<Column>| ColumnSurvey {
            name: column.name.clone(),
            notation: column.notation.clone(),
            order: column.order.clone(),
            is_index: column.is_index,
            ..Default::default()
        };
        let mut columns: Vec<_> = head.columns.iter().map(blank).collect();
        let most = (SAMPLE_CELLS / columns.len().max(1)).clamp(1000, SAMPLE_ROWS);
        let (mut rows, mut sample, mut share) = (0, Vec::<Table>::new(), u64::MAX);
        let mut digest = 0_u64;
        // Halving the share keeps the sample uniform over a file of unknown length.
        let thin = |table: &Table, share: u64| {
            table.filter(|row| scramble(scramble(seed) ^ u64::from(table.places[row][0])) <= share)
        };
        let unlabelled = labelled.for_each(&mut |table| {
            let weights = table.row_weights(labelled.weights)?;
            let targets = labelled.target_hashes(table)?;
            let pairs = columns
                .par_iter_mut()
                .zip(&table.columns[..])
                .with_min_len(crate::columns_per_task(table.len()));
            pairs.for_each(|(survey, column)| {
                survey.add(column, &weights, as_labels.contains(&&*column.name));
                let hashes = column.values.hashes();
                survey.digest = survey.digest.wrapping_add(digest_beside(&hashes, &targets));
                // FNV's step: each hash is already scrambled.
                survey.sequence = hashes
                    .iter()
                    .fold(survey.sequence, |sum, hash| (sum ^ hash).wrapping_mul(0x0100_0000_01b3));
            });
            rows += table.len();
            digest = targets.into_iter().fold(digest, u64::wrapping_add);
            let before = share;
            while rows as f64 * (share as f64 / u64::MAX as f64) > most as f64 {
                share /= 2;
            }
            if share < before {
                sample = sample.iter().map(|part| thin(part, share)).collect();
            }
            sample.push(thin(table, share));
            Ok(())
        })?;
        Ok(Self { columns, rows, unlabelled, digest, sample: Table::joined(&sample) })
    }

    /// As if every row's weight were divided by `unit`.
    pub fn rescale(&mut self, unit: f64) {
        for column in &mut self.columns {
            column.numbers = column.numbers.discounted(unit.recip());
            column.missing /= unit;
            column.labels.values_mut().for_each(|weight| *weight /= unit);
        }
    }

    pub fn column(&self, name: &str) -> Result<&ColumnSurvey> {
        Ok(&self.columns[self.sample.position(name)?])
    }
}
