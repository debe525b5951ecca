//! Sparse Cholesky by faer: a pattern is analysed once, and then factored for any values.

use crate::factor::TRUSTED_PIVOT;
use crate::sparse::HAS_MEMORY;
use crate::sparse_lower::Pattern;
use crate::{Entry, Matrix, Partition, Sparse, SparseLower};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltError;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::supernodal::{
    SupernodalLltRef, SymbolicSupernodalCholesky, factorize_supernodal_numeric_llt,
    factorize_supernodal_numeric_llt_scratch,
};
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Par, Side};
use std::sync::Arc;

/// The work of assembling, copying and solving with one entry of a factor.
const PER_ENTRY: usize = 60;

/// An order that keeps the fill-in small (Amestoy, Davis and Duff 1996), and the factor's pattern under it.
#[derive(Debug)]
pub struct Analysis {
    upper: Sparse,
    symbolic: SymbolicCholesky<usize>,
    pattern: Arc<Pattern>,
    /// Where each entry of `upper` lies in the factor, and whether that is on the diagonal.
    places: Vec<(usize, bool)>,
}

impl Analysis {
    /// Of a symmetric matrix's upper triangle, which must have the whole diagonal. Its values are not read.
    pub fn new(upper: Sparse) -> Self {
        /// Dense kernels pay from a quarter of the fill-in that faer asks for by default, since features make full columns.
        const SUPERNODAL: SupernodalThreshold = SupernodalThreshold(0.25);
        let parameters = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SUPERNODAL,
            ..Default::default()
        };
        let symbolic = factorize_symbolic_cholesky(
            upper.0.symbolic(),
            Side::Upper,
            SymmetricOrdering::Amd,
            parameters,
        );
        let symbolic = symbolic.expect(HAS_MEMORY);
        let order = symbolic.perm().expect("AMD gives an order").arrays().0.to_vec();
        let pattern = match symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(by_column) => {
                Pattern::new(order, by_column.col_ptr().to_vec(), by_column.row_idx().to_vec())
            }
            SymbolicCholeskyRaw::Supernodal(by_supernode) => pattern_by_column(order, by_supernode),
        };
        let place = |(row, col, _)| {
            let [a, b] = [row, col].map(|column: usize| pattern.pivots[column]);
            let (row, col) = (a.max(b), a.min(b));
            let rows = &pattern.rows[pattern.starts[col]..pattern.starts[col + 1]];
            (pattern.starts[col] + rows.partition_point(|other| *other < row), row == col)
        };
        let places = upper.entries().map(place).collect();
        Self { upper, symbolic, pattern: pattern.into(), places }
    }

    /// The triangle that was analysed.
    pub fn upper(&self) -> &Sparse {
        &self.upper
    }

    /// A lower bound on the [work](Self::work) for a matrix whose dense columns are full.
    pub fn least_work(Partition { dense, sparse }: Partition) -> usize {
        PER_ENTRY * dense * (dense / 2 + sparse)
    }

    /// Roughly what one factorisation costs, in multiply-adds of a matrix's product with a few columns.
    pub fn work(&self) -> usize {
        /// Full columns go at a square product's speed, and others at that of indexed loops.
        const COSTS: [f64; 2] = [0.3, 4.0];
        let of_column = |col| {
            let products = self.pattern.below(col).len().pow(2) as f64 / 2.0;
            products * COSTS[usize::from(!self.pattern.is_full(col))]
        };
        let products: f64 = (0..self.pattern.size()).map(of_column).sum();
        products as usize + PER_ENTRY * self.pattern.rows.len()
    }

    /// For these values of the triangle's entries. The error is a column that the others determine.
    pub fn factor(&self, entries: &[f64]) -> Result<SparseLower, usize> {
        let order = &self.pattern.order;
        let values = match self.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(_) => self.by_columns(entries),
            SymbolicCholeskyRaw::Supernodal(symbolic) => self.by_supernodes(symbolic, entries),
        };
        let values = values.map_err(|col| order[col])?;
        let lower = SparseLower { pattern: self.pattern.clone(), values };
        // Each column of the triangle ends on the diagonal.
        let diagonal = |column: usize| entries[self.upper.0.col_ptr()[column + 1] - 1];
        let is_sound =
            |&col: &usize| lower.pivot(col).powi(2) > TRUSTED_PIVOT * diagonal(order[col]);
        (0..order.len()).find(|col| !is_sound(col)).map_or(Ok(lower), |col| Err(order[col]))
    }

    /// The factor's values, or else its first column without a positive pivot.
    fn by_columns(&self, entries: &[f64]) -> Result<Vec<f64>, usize> {
        let needed =
            self.symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let mut values = vec![0.0; self.symbolic.len_val()];
        let factored = self.symbolic.factorize_numeric_llt(
            &mut values,
            SparseColMatRef::new(self.upper.0.symbolic(), entries),
            Side::Upper,
            Default::default(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(needed)),
            Default::default(),
        );
        // faer's simplicial factorisation counts columns from 1.
        factored.map_err(|LltError::NonPositivePivot { index }| index - 1)?;
        Ok(values)
    }

    /// The same. The entries go straight to their places, since faer would take as long to permute them as to factor.
    fn by_supernodes(
        &self,
        symbolic: &SymbolicSupernodalCholesky<usize>,
        entries: &[f64],
    ) -> Result<Vec<f64>, usize> {
        let (size, Pattern { starts, rows, .. }) = (self.pattern.size(), &*self.pattern);
        let mut lower = vec![0.0; rows.len()];
        self.places.iter().zip(entries).for_each(|(&(place, _), &entry)| lower[place] = entry);
        let needed = factorize_supernodal_numeric_llt_scratch::<usize, f64>(
            symbolic,
            Par::Seq,
            Default::default(),
        );
        let mut values = vec![0.0; symbolic.len_val()];
        let factored = factorize_supernodal_numeric_llt(
            &mut values,
            SparseColMatRef::new(
                SymbolicSparseColMatRef::new_checked(size, size, starts, None, rows),
                &lower,
            ),
            Default::default(),
            symbolic,
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(needed)),
            Default::default(),
        );
        factored.map_err(|LltError::NonPositivePivot { index }| index)?;
        lower.clear();
        for index in 0..symbolic.n_supernodes() {
            let supernode = SupernodalLltRef::new(symbolic, &values).supernode(index);
            for (col, entries) in supernode.val().col_iter().enumerate() {
                lower.extend(entries.iter().skip(col));
            }
        }
        Ok(lower)
    }

    /// The diagonal of L⁻¹ `part` L⁻ᵀ, where L is the factor of the triangle's own values. It is the derivative of the
    /// squared pivots' logs along `part`, and so takes one more factorisation.
    pub fn pivot_shares(&self, lower: &SparseLower, part: &[Entry]) -> Vec<f64> {
        /// A difference over this relative change has about six digits right.
        const STEP: f64 = 1e-7;
        let relative = |&(row, col, value): &Entry| {
            value.abs() / (self.upper.at(row, row) * self.upper.at(col, col)).sqrt()
        };
        let step = STEP / part.iter().map(relative).fold(f64::MIN_POSITIVE, f64::max);
        let mut entries = self.upper.values().to_vec();
        for &(row, col, value) in part {
            self.upper
                .position(row, col)
                .into_iter()
                .for_each(|position| entries[position] += step * value);
        }
        let moved = self.factor(&entries).unwrap_or_else(|_| lower.clone());
        (0..lower.size())
            .map(|col| 2.0 * (moved.pivot(col) / lower.pivot(col)).ln() / step)
            .collect()
    }

    /// The gradient by the triangle's entries of `by_log_determinant` · log det L − trace(`left`' L `white`), where L is
    /// their factor.
    pub fn gradient(
        &self,
        lower: &SparseLower,
        by_log_determinant: f64,
        [left, white]: [&Matrix; 2],
    ) -> Vec<f64> {
        let by_matrix = lower.pull_back(by_log_determinant, [left, white]);
        // An entry above the diagonal stands for two.
        let of_entry = |&(place, is_diagonal): &(usize, bool)| {
            by_matrix[place] * if is_diagonal { 1.0 } else { 2.0 }
        };
        self.places.iter().map(of_entry).collect()
    }
}

fn pattern_by_column(order: Vec<usize>, symbolic: &SymbolicSupernodalCholesky<usize>) -> Pattern {
    let (mut starts, mut rows) = (vec![0], Vec::new());
    for (index, &end) in symbolic.supernode_end().iter().enumerate() {
        let supernode = symbolic.supernode(index);
        for col in supernode.start()..end {
            rows.extend((col..end).chain(supernode.pattern().iter().copied()));
            starts.push(rows.len());
        }
    }
    Pattern::new(order, starts, rows)
}
