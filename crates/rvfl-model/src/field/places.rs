//! The processes over labels: on a graph of neighbours, or with a known covariance.

use super::Builder;
use rvfl_core::stats::mean;
use rvfl_core::{Result, fail, shown};
use rvfl_data::{Levels, Table, UNSEEN};
use rvfl_lang::{ProcessKind, did_you_mean};
use rvfl_linalg::{Analysis, Lower, Matrix, Sparse};
use std::ops::Range;

/// The prior's precision is dense, and each factorisation of it is cubic.
const MAX_COVARIANCE: usize = 2_000;

#[derive(Debug, Clone)]
pub struct Places {
    pub labels: Levels,
    pub relation: Relation,
}

#[derive(Debug, Clone)]
pub enum Relation {
    /// Each pair once, with the lesser first.
    Neighbours(Vec<[usize; 2]>),
    Covariance(Matrix),
}

impl Places {
    /// From the first two columns of the table that a model calls `name`. The `labels` are those of the data's `column`.
    pub fn of_borders(name: &str, table: &Table, column: &str, labels: Levels) -> Result<Self> {
        let [first, second, ..] = &table.columns[..] else {
            fail!(
                Data,
                "the table `{name}` needs two columns, with a pair of neighbours in each row"
            );
        };
        let ends = labels.indices(&first.values).into_iter().zip(labels.indices(&second.values));
        let mut pairs = Vec::new();
        for (row, pair) in ends.map(<[usize; 2]>::from).enumerate() {
            if let Some((_, side)) = pair
                .iter()
                .zip([first, second])
                .find(|(end, side)| **end == UNSEEN && !side.values.is_missing(row))
            {
                let label = side.values.label(row);
                let hint = did_you_mean(&label, labels.iter().map(String::as_str));
                fail!(
                    Data,
                    "the table `{name}` names `{}` in {}, but `{column}` has no such area{hint}; for an area without data, add a row with an empty target",
                    shown(&label),
                    table.place(row)
                );
            }
            pairs.extend(
                (!pair.contains(&UNSEEN) && pair[0] != pair[1])
                    .then_some([pair[0].min(pair[1]), pair[0].max(pair[1])]),
            );
        }
        pairs.sort_unstable();
        pairs.dedup();
        if pairs.is_empty() {
            fail!(Data, "the table `{name}` has no pair of neighbours");
        }
        Ok(Self { labels, relation: Relation::Neighbours(pairs) })
    }

    /// From a table with a column of labels, and a column for each. It must have all the `needed` labels of the data's `column`.
    pub fn of_covariance(name: &str, table: &Table, column: &str, needed: &Levels) -> Result<Self> {
        /// A matrix that was rounded for printing is this far from symmetric, relative to its diagonal.
        const ROUNDING: f64 = 1e-6;
        let Some((first, others)) = table.columns.split_first() else {
            return Err(table.no_rows());
        };
        let labels: Levels = (0..table.len()).map(|row| first.values.label(row)).collect();
        if labels.len() < table.len() || labels.len() > MAX_COVARIANCE {
            fail!(
                Data,
                "the first column of the table `{name}` must have a different label in each row, and at most {MAX_COVARIANCE}"
            );
        }
        if let Some(label) = needed.iter().find(|label| labels.position(label) == UNSEEN) {
            fail!(Data, "the table `{name}` lacks `{}`, which `{column}` has", shown(label));
        }
        let mut matrix = Matrix::zeros(labels.len(), 0);
        let headers: Vec<usize> = others.iter().map(|own| labels.position(&own.name)).collect();
        for (place, label) in labels.iter().enumerate() {
            let Some(own) = headers.iter().position(|&header| header == place) else {
                fail!(Data, "the table `{name}` has a row for `{}`, but no column", shown(label));
            };
            matrix.append(
                table.complete(&others[own].name).and_then(|own| table.numbers(&own.name))?,
            );
        }
        let is_lopsided = |&(i, j): &(usize, usize)| {
            (matrix[(i, j)] - matrix[(j, i)]).abs()
                > ROUNDING * (matrix[(i, i)] * matrix[(j, j)]).abs().sqrt()
        };
        if let Some((i, j)) =
            (0..labels.len()).flat_map(|i| (0..i).map(move |j| (i, j))).find(is_lopsided)
        {
            fail!(
                Data,
                "the table `{name}` is not symmetric: its two entries for `{}` and `{}` differ",
                shown(&labels[i]),
                shown(&labels[j])
            );
        }
        if Lower::cholesky(matrix.clone()).is_none() {
            fail!(
                Data,
                "the table `{name}` is not positive definite, so it is no covariance; if it is only singular, add a little to its diagonal"
            );
        }
        Ok(Self { labels, relation: Relation::Covariance(matrix) })
    }

    /// Returns each site's knots.
    pub(super) fn build(
        &self,
        kind: ProcessKind,
        sites: usize,
        builder: &mut Builder,
    ) -> Result<Vec<Range<usize>>> {
        let count = self.labels.len();
        builder.positions = (0..sites * count).map(|knot| (knot % count) as f64).collect();
        builder.basis.extend(sites * count);
        let firsts = (0..sites).map(|site| site * count);
        match (&self.relation, kind) {
            (Relation::Neighbours(pairs), ProcessKind::Neighbours(_, is_scaled))
                if pairs.iter().flatten().all(|&end| end < count)
                    && let Some(graph) = Graph::new(count, pairs) =>
            {
                firsts.clone().for_each(|first| graph.add_to(builder, first, is_scaled));
            }
            (Relation::Covariance(matrix), ProcessKind::Covariance(_))
                if [matrix.rows(), matrix.cols()] == [count; 2]
                    && let Some(factor) = Lower::cholesky(matrix.clone()) =>
            {
                builder.density.log_constant -= sites as f64 * factor.log_determinant();
                builder.density.ranks[0] += sites * count;
                let whitening = factor.into_inverse();
                for (first, row) in
                    firsts.clone().flat_map(|first| (0..count).map(move |row| (first, row)))
                {
                    builder.add_residual(
                        0,
                        (0..=row).map(|col| (first + col, whitening.matrix()[(row, col)])),
                    );
                }
            }
            _ => fail!(Data, "a process's table does not suit it"),
        }
        Ok(firsts.map(|first| first..first + count).collect())
    }
}

struct Graph<'a> {
    pairs: &'a [[usize; 2]],
    /// The connected parts, each in an order where successive areas are nearly always neighbours.
    parts: Vec<Vec<usize>>,
    /// For each area, the geometric mean of the marginal variances in its part (Sørbye and Rue 2014).
    typical_variances: Vec<f64>,
    /// Of the Laplacian, with one area of each part held.
    log_determinant: f64,
}

impl<'a> Graph<'a> {
    fn new(count: usize, pairs: &'a [[usize; 2]]) -> Option<Self> {
        let parts = connected_parts(count, pairs);
        let of_pairs =
            pairs.iter().flat_map(|&[a, b]| [(a, a, 1.0), (b, b, 1.0), (a.min(b), a.max(b), -1.0)]);
        let held = parts.iter().map(|part| (part[0], part[0], 1.0));
        let analysis = Analysis::new(Sparse::new(count, count, of_pairs.chain(held)));
        let factor = analysis.factor(analysis.upper().values()).ok()?;
        let variances = factor.inverse_diagonal();
        let totals =
            factor.solve_transposed(factor.solve(Matrix::column(vec![1.0; count]).view()).view());
        let mut typical_variances = vec![1.0; count];
        for part in parts.iter().filter(|part| part.len() > 1) {
            // The variance about the part's mean does not depend on which area was held.
            let with_mean: Vec<f64> =
                part.iter().map(|&area| totals[(area, 0)] / part.len() as f64).collect();
            let of_mean = mean(&with_mean);
            let logs: Vec<f64> = part
                .iter()
                .zip(&with_mean)
                .map(|(&area, with_mean)| (variances[area] - 2.0 * with_mean + of_mean).ln())
                .collect();
            let typical = mean(&logs).exp();
            part.iter().for_each(|&area| typical_variances[area] = typical);
        }
        Some(Self {
            pairs,
            parts,
            typical_variances,
            log_determinant: 2.0 * factor.log_determinant(),
        })
    }

    fn add_to(&self, builder: &mut Builder, first: usize, is_scaled: bool) {
        let precision = |area: usize| if is_scaled { self.typical_variances[area] } else { 1.0 };
        for &[a, b] in self.pairs {
            builder.add_residual(
                0,
                [(first + a, precision(a).sqrt()), (first + b, -precision(a).sqrt())],
            );
        }
        builder.density.log_constant += 0.5 * self.log_determinant;
        for part in &self.parts {
            let knots: Vec<usize> = part.iter().map(|area| first + area).collect();
            // An island has the typical variance too (Freni-Sterrantino, Ventrucci and Rue 2018).
            if is_scaled && part.len() == 1 {
                builder.add_residual(0, [(knots[0], 1.0)]);
                builder.density.ranks[0] += 1;
                continue;
            }
            builder.basis.centre(&knots, knots.len());
            let rank = part.len() - 1;
            builder.density.ranks[0] += rank;
            builder.density.log_constant +=
                (part.len() as f64).ln() + 0.5 * rank as f64 * precision(part[0]).ln();
        }
    }
}

/// Each in depth-first order.
fn connected_parts(count: usize, pairs: &[[usize; 2]]) -> Vec<Vec<usize>> {
    let mut neighbours = vec![Vec::new(); count];
    for &[a, b] in pairs {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let mut is_reached = vec![false; count];
    let part_from = |start: usize| {
        let (mut part, mut pending) = (Vec::new(), vec![start]);
        while let Some(area) = pending.pop() {
            if !std::mem::replace(&mut is_reached[area], true) {
                part.push(area);
                pending.extend(neighbours[area].iter().rev());
            }
        }
        part
    };
    (0..count).map(part_from).filter(|part| !part.is_empty()).collect()
}
