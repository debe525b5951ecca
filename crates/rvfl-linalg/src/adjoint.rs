//! Reverse-mode differentiation of a sparse Cholesky factorisation (Smith 1995). It stays on the factor's pattern. For the
//! log determinant it is Takahashi's recursion, and gives the inverse's entries there.

use crate::kernel::{inner_product, vectorised};
use crate::{Lower, Matrix, SparseLower};

impl SparseLower {
    /// The diagonal of the matrix's inverse.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let none = Matrix::zeros(self.size(), 0);
        let inverse = self.pull_back(2.0, [&none, &none]);
        self.pattern.pivots.iter().map(|&col| inverse[self.pattern.starts[col]]).collect()
    }

    /// On the factor's pattern, the symmetric gradient by the matrix of
    /// `by_log_determinant` · log det L − trace(`left`' L `white`).
    pub(crate) fn pull_back(
        &self,
        by_log_determinant: f64,
        [left, white]: [&Matrix; 2],
    ) -> Vec<f64> {
        let pattern = &*self.pattern;
        let left = left.pick_rows(&pattern.order);
        let first_full =
            (0..self.size()).rfind(|&col| !pattern.is_full(col)).map_or(0, |col| col + 1);
        let mut gradient = vec![0.0; pattern.starts[first_full]];
        gradient.extend(
            self.of_full_columns(first_full, by_log_determinant, [&left, white]).lower_triangle(),
        );

        let [left, white] = [&left, white].map(|columns| columns.t().to_matrix());
        // There is seldom more than one column, which a call to a kernel would cost more than.
        let by_factor = |row: usize, col: usize| {
            -left.col(row).iter().zip(white.col(col)).map(|(a, b)| a * b).sum::<f64>()
        };
        let mut through_rest = Vec::new();
        for col in (0..first_full).rev() {
            let (range, pivot) = (pattern.below(col), self.pivot(col));
            let (rows, values) = (&pattern.rows[range.clone()], &self.values[range.clone()]);
            self.multiply_rest(&gradient, rows, values, &mut through_rest);
            let mut by_pivot = by_factor(col, col) + by_log_determinant / pivot;
            for (position, entry) in range.enumerate() {
                let by_value = by_factor(rows[position], col) - 2.0 * through_rest[position];
                gradient[entry] = 0.5 * by_value / pivot;
                by_pivot -= by_value * values[position] / pivot;
            }
            gradient[pattern.starts[col]] = 0.5 * by_pivot / pivot;
        }
        gradient
    }

    /// Sets `product` to the symmetric `gradient`, on these rows and columns, times `values`.
    fn multiply_rest(
        &self,
        gradient: &[f64],
        rows: &[usize],
        values: &[f64],
        product: &mut Vec<f64>,
    ) {
        let pattern = &*self.pattern;
        product.clear();
        product.resize(rows.len(), 0.0);
        // Features make the factor's last rows full, and those need no search.
        let in_full_rows = (rows.iter().rev().zip((0..self.size()).rev()))
            .take_while(|(row, last)| *row == last)
            .count();
        vectorised(
            #[inline(always)]
            || {
                for (first, &col) in rows.iter().enumerate() {
                    // Fill-in makes a column's rows a subset of those of each later column that it names.
                    let (below, later) = (pattern.below(col), rows.len() - first - 1);
                    let aligned =
                        if below.len() == later { later } else { in_full_rows.min(later) };
                    let first_aligned = rows.len() - aligned;
                    let (diagonal, is_full) = (pattern.starts[col], pattern.is_full(col));
                    let mut sum = gradient[diagonal] * values[first];
                    let mut entry = diagonal;
                    for second in first + 1..first_aligned {
                        if is_full {
                            entry = diagonal + rows[second] - col;
                        }
                        while pattern.rows[entry] < rows[second] {
                            entry += 1;
                        }
                        sum += gradient[entry] * values[second];
                        product[second] += gradient[entry] * values[first];
                    }
                    let entries = &gradient[below.end - aligned..below.end];
                    for (total, entry) in product[first_aligned..].iter_mut().zip(entries) {
                        *total += entry * values[first];
                    }
                    product[first] += sum + inner_product::<8>(entries, &values[first_aligned..]);
                }
            },
        );
    }

    /// The same for the dense triangle that ends the factor, as L'⁻¹ Φ(L' L̄) L⁻¹ (Murray 2016, section 3).
    fn of_full_columns(
        &self,
        first: usize,
        by_log_determinant: f64,
        [left, white]: [&Matrix; 2],
    ) -> Matrix {
        let (rows, size) = (first..self.size(), self.size() - first);
        let lower = Matrix::from_lower_triangle(size, &self.values[self.pattern.starts[first]..]);
        let whitened = lower.t().times_on_this_thread(left.view().rows(rows.clone()));
        let products = whitened.view().times_on_this_thread(white.view().rows(rows).t());
        let inner = Matrix::from_fn(size, size, |i, j| {
            0.5 * (by_log_determinant * f64::from(i == j) - products[(i.max(j), i.min(j))])
        });
        let lower = Lower(lower);
        lower.solve_transposed(lower.solve_transposed(inner).t().to_matrix())
    }
}
