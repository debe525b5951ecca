//! The rows that count, and passes over them.

use crate::{Data, Table};
use rvfl_core::pass::{self, Merge};
use rvfl_core::random::scramble;
use rvfl_core::{Context, Result, Stage, fail};

/// The rows of a table that count: those with any of the targets, and a positive weight.
#[derive(Debug, Clone)]
pub struct Labelled<'a> {
    pub data: &'a Data,
    pub targets: Vec<&'a str>,
    pub weights: Option<&'a str>,
}

impl Labelled<'_> {
    /// Returns how many rows had no target.
    pub fn for_each(&self, visit: &mut dyn FnMut(&Table) -> Result<()>) -> Result<usize> {
        let mut unlabelled = 0;
        self.data.for_each_block(|block| {
            let mut table = block.head.clone();
            if !self.targets.is_empty() {
                let targets = self
                    .targets
                    .iter()
                    .map(|name| table.column(name))
                    .collect::<Result<Vec<_>>>()?;
                let labelled =
                    table.filter(|row| targets.iter().any(|own| !own.values.is_missing(row)));
                unlabelled += table.len() - labelled.len();
                table = labelled;
            }
            if self.weights.is_some() {
                let weights = table.row_weights(self.weights)?;
                table = table.filter(|row| weights[row] > 0.0);
            }
            visit(&table)
        })?;
        Ok(unlabelled)
    }

    /// That of every target in one block of the rows. Blocks' digests add up, with wrapping.
    pub fn digest(&self, table: &Table) -> Result<u64> {
        self.targets.iter().try_fold(0_u64, |sum, name| Ok(sum.wrapping_add(table.digest(name)?)))
    }

    /// For each row, a hash of its targets.
    pub(crate) fn target_hashes(&self, table: &Table) -> Result<Vec<u64>> {
        let mut hashes = vec![0_u64; table.len()];
        for name in &self.targets {
            let own = table.column(name)?.values.hashes();
            hashes.iter_mut().zip(own).for_each(|(hash, own)| *hash = hash.wrapping_add(own));
        }
        Ok(hashes)
    }

    /// As [`Self::digest`], for how these columns' values are paired with the targets'.
    pub fn input_digest(&self, table: &Table, inputs: &[&str]) -> Result<u64> {
        let targets = self.target_hashes(table)?;
        let add = |sum: u64, name: &&str| {
            Ok(sum.wrapping_add(digest_beside(&table.column(name)?.values.hashes(), &targets)))
        };
        inputs.iter().try_fold(0, add)
    }

    /// Sums `over` the rows, in blocks of at most `block_rows`. `expected` is for progress.
    pub fn sum<S: Merge>(
        &self,
        block_rows: usize,
        expected: usize,
        context: &Context,
        over: impl Fn(Table) -> Result<S> + Sync,
    ) -> Result<Option<S>> {
        let mut total = None;
        let mut done = 0;
        self.for_each(&mut |table| {
            let blocks = table.blocks(block_rows).map(|block| {
                let reported = context.report(Stage::Rows, done, expected.max(done));
                done += block.len();
                reported.map(|()| block)
            });
            pass::sum_into(&mut total, blocks, |block| over(block?))
        })?;
        Ok(total)
    }

    pub fn table(&self) -> Result<Table> {
        let mut parts = Vec::new();
        self.for_each(&mut |table| {
            parts.push(table.clone());
            Ok(())
        })?;
        Ok(Table::joined(&parts))
    }
}

pub(crate) fn digest_beside(hashes: &[u64], target_hashes: &[u64]) -> u64 {
    let pairs = hashes.iter().zip(target_hashes);
    pairs.map(|(hash, target)| scramble(hash.rotate_left(1) ^ target)).fold(0, u64::wrapping_add)
}

impl Table {
    pub fn row_weights(&self, column: Option<&str>) -> Result<Vec<f64>> {
        let Some(name) = column else { return Ok(vec![1.0; self.len()]) };
        self.complete(name)?;
        let weights = self.numbers(name)?;
        match weights.iter().position(|&weight| weight < 0.0) {
            Some(row) => fail!(
                Data,
                "a row weight cannot be negative, but `{name}` is {} in {}",
                weights[row],
                self.place(row)
            ),
            None => Ok(weights.to_vec()),
        }
    }
}
