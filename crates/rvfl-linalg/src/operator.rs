//! Constant linear maps, as autodiff needs them: forwards and transposed.

use crate::panels::{PANEL, Panels};
use crate::product::rounded;
use crate::{Lower, Matrix, Precision, View, add_scaled};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

/// A linear map. It never yields to the thread pool, so it may run while a lock is held.
pub trait Operator: Send + Sync {
    /// The map applied to each column.
    fn apply(&self, columns: View<'_>) -> Matrix;
    /// Its transpose applied to each column.
    fn apply_transposed(&self, columns: View<'_>) -> Matrix;
}

impl Operator for Matrix {
    fn apply(&self, columns: View<'_>) -> Matrix {
        self.view().times_on_this_thread(columns)
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        self.t().times_on_this_thread(columns)
    }
}

/// The inverse of a triangle, applied by solving.
#[derive(Debug, Clone)]
pub struct Inverse(pub Lower);

impl Operator for Inverse {
    fn apply(&self, columns: View<'_>) -> Matrix {
        self.0.solve(columns.to_matrix())
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        self.0.solve_transposed(columns.to_matrix())
    }
}

/// A large matrix in blocks of rows, which threads multiply side by side.
#[derive(Debug, Clone)]
pub struct Blocked {
    cols: usize,
    blocks: Arc<Vec<Block>>,
}

#[derive(Debug, Clone)]
struct Block {
    rows: Range<usize>,
    /// Columns on the right that are all zero may be left off.
    entries: Entries,
}

#[derive(Debug, Clone)]
enum Entries {
    Single(Panels),
    Double(Matrix),
}

impl Blocked {
    /// Enough rows for SIMD loops to pay, and enough entries to be worth handing to a thread.
    pub fn block_rows(cols: usize) -> usize {
        (160_000 / cols.max(1)).max(384)
    }

    /// One block.
    pub fn new(matrix: Matrix, precision: Precision) -> Self {
        let (rows, cols) = (0..matrix.rows(), matrix.cols());
        let entries = match precision {
            Precision::Single => Entries::Single(matrix.view().into()),
            Precision::Double => Entries::Double(matrix),
        };
        Self { cols, blocks: Arc::new(vec![Block { rows, entries }]) }
    }

    /// The rows of `parts`, one part under another.
    pub fn stacked(parts: Vec<Self>, cols: usize) -> Self {
        let mut blocks: Vec<Block> = Vec::new();
        for block in parts.into_iter().flat_map(|part| Arc::unwrap_or_clone(part.blocks)) {
            let first = blocks.last().map_or(0, |last| last.rows.end);
            blocks.push(Block { rows: first..first + block.rows.len(), ..block });
        }
        Self { cols, blocks: Arc::new(blocks) }
    }

    /// A copy that skips the zeros of a lower triangle.
    pub(crate) fn cut(matrix: View<'_>, precision: Precision) -> Self {
        let (rows, cols) = matrix.0.shape();
        let count = rows.div_ceil(Self::block_rows(cols));
        let block = |index: usize| {
            let part = matrix.rows(index * rows / count..(index + 1) * rows / count);
            let is_used = |&col: &usize| part.0.col(col).iter().any(|entry| *entry != 0.0);
            let used = (0..cols).rfind(is_used).map_or(0, |last| last + 1);
            match precision {
                Precision::Single => {
                    let entries = Entries::Single(part.cols(0..used).into());
                    Self {
                        cols,
                        blocks: Arc::new(vec![Block { rows: 0..part.0.nrows(), entries }]),
                    }
                }
                Precision::Double => Self::new(part.cols(0..used).to_matrix(), precision),
            }
        };
        Self::stacked((0..count).map(block).collect(), cols)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.rows.end)
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Adds one column's entries in `rows`, which increase, to `sums`. Each is multiplied by its own
    /// row's factor and by the column's.
    pub fn add_column(
        &self,
        col: usize,
        rows: &[usize],
        by_row: &[f64],
        factor: f64,
        sums: &mut [f64],
    ) {
        let mut done = 0;
        let skipped = rows
            .first()
            .map_or(0, |first| self.blocks.partition_point(|block| block.rows.end <= *first));
        for block in &self.blocks[skipped..] {
            let count = rows[done..].partition_point(|row| *row < block.rows.end);
            let picks = rows[done..][..count].iter().map(|row| row - block.rows.start);
            let terms = sums[done..].iter_mut().zip(picks).zip(&by_row[done..]);
            match &block.entries {
                Entries::Single(single) => {
                    terms.for_each(|((sum, row), own)| {
                        *sum += factor * own * f64::from(single.at(row, col))
                    });
                }
                Entries::Double(matrix) => {
                    let column = matrix.col(col);
                    terms.for_each(|((sum, row), own)| *sum += factor * own * column[row]);
                }
            }
            done += count;
            if done == rows.len() {
                break;
            }
        }
    }

    /// All entries; without a copy if they are one block that nothing else holds.
    pub fn into_matrix(mut self) -> Matrix {
        if self.blocks.len() == 1
            && let Entries::Double(matrix) = &mut Arc::make_mut(&mut self.blocks)[0].entries
        {
            return std::mem::take(matrix);
        }
        let rows: Vec<usize> = (0..self.rows()).collect();
        let mut matrix = Matrix::zeros(rows.len(), self.cols);
        let ones = vec![1.0; rows.len()];
        matrix.change_columns(&|col, entries| self.add_column(col, &rows, &ones, 1.0, entries));
        matrix
    }

    fn block_products(&self, right: View<'_>, transposed: bool) -> Vec<Matrix> {
        let is_single =
            matches!(self.blocks.first(), Some(Block { entries: Entries::Single(_), .. }));
        let by_rows = match is_single && !transposed {
            true => right.t().to_matrix().values().iter().copied().map(rounded).collect(),
            false => Vec::new(),
        };
        let product = move |block: &Block, right: View<'_>| match transposed {
            false => block.times(right, &by_rows),
            true => block.transposed_times(right),
        };
        let helpers = self.blocks.len().min(rayon::current_num_threads()).saturating_sub(1);
        if helpers == 0 {
            return self.blocks.iter().map(|block| product(block, right)).collect();
        }
        let (blocks, right) = (self.blocks.clone(), right.to_matrix());
        share_out(blocks.len(), helpers, move |index| product(&blocks[index], right.view()))
    }
}

impl Block {
    /// `by_rows` is `right` in single precision, row after row, if the block is in that.
    fn times(&self, right: View<'_>, by_rows: &[f32]) -> Matrix {
        match &self.entries {
            Entries::Double(own) => own.view().times_on_this_thread(right.rows(0..own.cols())),
            Entries::Single(own) => {
                let (product, height) =
                    (own.times(by_rows, right.width()), own.rows.next_multiple_of(PANEL));
                let mut values = Vec::with_capacity(own.rows * right.width());
                product.chunks(height).for_each(|column| {
                    values.extend(column[..own.rows].iter().copied().map(f64::from))
                });
                Matrix::new(own.rows, right.width(), values)
            }
        }
    }

    fn transposed_times(&self, right: View<'_>) -> Matrix {
        match &self.entries {
            Entries::Double(own) => own.t().times_on_this_thread(right.rows(self.rows.clone())),
            Entries::Single(own) => {
                let height = own.rows.next_multiple_of(PANEL);
                let mut padded = vec![0.0; height * right.width()];
                let right = right.rows(self.rows.clone()).to_matrix();
                for (out, column) in padded.chunks_mut(height).zip(right.columns()) {
                    out.iter_mut().zip(column).for_each(|(out, entry)| *out = rounded(*entry));
                }
                let product = own.transposed_times(&padded, right.cols());
                Matrix::new(own.cols, right.cols(), product.into_iter().map(f64::from).collect())
            }
        }
    }
}

impl Operator for Blocked {
    fn apply(&self, columns: View<'_>) -> Matrix {
        let mut parts = self.block_products(columns, false);
        match parts.len() {
            0 => Matrix::zeros(0, columns.width()),
            1 => parts.remove(0),
            _ => Matrix::stacked(&parts.iter().collect::<Vec<_>>()),
        }
    }

    fn apply_transposed(&self, columns: View<'_>) -> Matrix {
        let mut sum = Matrix::zeros(self.cols, columns.width());
        for part in self.block_products(columns, true) {
            (0..part.cols()).for_each(|col| add_scaled(sum.col_mut(col), 1.0, part.col(col)));
        }
        sum
    }
}

/// Does `count` jobs on this thread and on up to `helpers` of the pool's that are idle.
///
/// While it waits, a thread in one of rayon's own joins takes on other work. burn's backward pass
/// holds a lock that every other backward pass waits for, so that could deadlock. This cannot.
fn share_out(
    count: usize,
    helpers: usize,
    job: impl Fn(usize) -> Matrix + Send + Sync + 'static,
) -> Vec<Matrix> {
    let (sender, finished) = mpsc::channel();
    let next = AtomicUsize::new(0);
    let work = Arc::new(move || {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in claimed.take_while(|index| *index < count) {
            sender.send((index, job(index))).expect("the caller waits for every job");
        }
    });
    for _ in 0..helpers {
        // A helper that starts too late must not keep the operands alive.
        let work = Arc::downgrade(&work);
        rayon::spawn(move || work.upgrade().into_iter().for_each(|work| work()));
    }
    work();
    let mut results = vec![Matrix::default(); count];
    finished.iter().take(count).for_each(|(index, result)| results[index] = result);
    results
}
