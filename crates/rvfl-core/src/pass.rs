//! The one way that work on many rows is shared out: as a sum over blocks.

use crate::Result;
use rayon::prelude::*;
use std::ops::Range;

/// A result for some rows, which can take in that for others.
pub trait Merge: Send {
    fn merge(&mut self, more: Self);
}

impl Merge for () {
    fn merge(&mut self, (): Self) {}
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, more: Self) {
        self.0.merge(more.0);
        self.1.merge(more.1);
    }
}

impl Merge for rvfl_linalg::Gram {
    fn merge(&mut self, more: Self) {
        self.add_gram(&more);
    }
}

/// Adds `over(block)` for each block to `total`, holding one block for each thread at a time.
/// Blocks are merged in their own order, so the number of threads changes nothing.
pub fn sum_into<B: Send, S: Merge>(
    total: &mut Option<S>,
    blocks: impl Iterator<Item = B>,
    over: impl Fn(B) -> Result<S> + Sync,
) -> Result<()> {
    let mut blocks = blocks.peekable();
    while blocks.peek().is_some() {
        let wave: Vec<B> = blocks.by_ref().take(rayon::current_num_threads()).collect();
        for sum in wave.into_par_iter().map(&over).collect::<Vec<_>>() {
            match total {
                Some(total) => total.merge(sum?),
                None => *total = Some(sum?),
            }
        }
    }
    Ok(())
}

/// [`sum_into`] for work that cannot fail; `None` if there are no blocks.
pub fn sum<B: Send, S: Merge>(
    blocks: impl Iterator<Item = B>,
    over: impl Fn(B) -> S + Sync,
) -> Option<S> {
    let mut total = None;
    sum_into(&mut total, blocks, |block| Ok(over(block))).ok().and(total)
}

/// Cuts `0..rows` into nearly equal ranges of at most `most`. Beyond one, their number is even,
/// so that two threads finish together.
pub fn ranges(rows: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let count = if rows <= most { rows.min(1) } else { rows.div_ceil(most).next_multiple_of(2) };
    let count = count.min(rows);
    (0..count).map(move |block| block * rows / count..(block + 1) * rows / count)
}

/// Rows for one block of a Gram matrix with this many columns: few enough to stay in cache where
/// it is narrow, and enough that a merge costs little beside the product where it is wide.
pub fn gram_block_rows(width: usize) -> usize {
    (2 * width).clamp(512, 4_096)
}
