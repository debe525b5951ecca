//! ARD by the sequential updates of Tipping and Faul (2003): one weight at a time is added,
//! re-estimated or pruned, whichever gains most evidence. No threshold is involved, so the units of
//! the target do not matter.

use super::Statistics;
use super::evidence::{Trace, Unknowns};
use super::system::{Precisions, Solution};
use rvfl_linalg::{Matrix, add_scaled, dot};

const MAX_ROUNDS: usize = 5_000;
/// Rank-one updates between fresh factorisations, which stop rounding error from building up.
const UPDATES_PER_ROUND: usize = 40;
/// The least gain in log evidence that is worth a move.
const LEAST_GAIN: f64 = 1e-3;
/// A candidate with less of its energy outside the active weights' span is lost in rounding.
const LEAST_NEW_SHARE: f64 = 1e-11;

/// `candidates` are the weights that have a precision each; the noise must start near its level.
/// The error is an undetermined weight.
pub(super) fn fit(
    statistics: &Statistics,
    candidates: &[usize],
    others: &Unknowns,
    precisions: &mut Precisions,
) -> Result<Trace, usize> {
    let gram = statistics.gram.dense.raw();
    candidates.iter().for_each(|&weight| precisions.weights[weight] = f64::INFINITY);
    // Fitted to the first few nodes, the noise would be large enough to keep the others out.
    let noise_rounds = if others.noise.is_some() { 30 } else { 0 };
    let mut trace = Trace::default();
    while !trace.converged && trace.values.len() < MAX_ROUNDS {
        let solution = Solution::new(statistics, precisions)?;
        trace.values.push(solution.log_evidence);
        let mut state = State::new(&gram, &solution, precisions.noise);
        let mut next = precisions.clone();
        let change = others.update(statistics, &solution, &mut next);
        let moves = (0..UPDATES_PER_ROUND)
            .take_while(|_| state.make_best_move(candidates, precisions))
            .count();
        if moves == 0 || trace.values.len() > noise_rounds {
            candidates.iter().for_each(|&weight| next.weights[weight] = precisions.weights[weight]);
            *precisions = next;
        }
        trace.converged = moves == 0 && change < LEAST_GAIN;
    }
    Ok(trace)
}

/// The posterior, and the paper's sparsity and quality factors S and Q for every weight.
struct State<'a> {
    gram: &'a Matrix,
    noise: f64,
    active: Vec<usize>,
    /// The Gram matrix's columns for the active weights.
    overlaps: Matrix,
    covariance: Vec<Vec<f64>>,
    mean: Vec<f64>,
    sparsity: Vec<f64>,
    quality: Vec<f64>,
}

impl<'a> State<'a> {
    fn new(gram: &'a Matrix, solution: &Solution, noise: f64) -> Self {
        let (response, overlaps) = (gram.rows() - 1, gram.pick_cols(&solution.active));
        let (spanned, fitted) = (
            solution.root.dense_row_variances(overlaps.view()),
            overlaps.view().apply(&solution.mean),
        );
        Self {
            gram,
            noise,
            active: solution.active.clone(),
            overlaps,
            covariance: solution
                .root
                .dense()
                .view()
                .gram()
                .columns()
                .map(<[f64]>::to_vec)
                .collect(),
            mean: solution.mean.clone(),
            sparsity: (0..response).map(|i| noise * (gram[(i, i)] - noise * spanned[i])).collect(),
            quality: (0..response).map(|i| noise * (gram[(i, response)] - fitted[i])).collect(),
        }
    }

    /// Whether some move was worth making.
    fn make_best_move(&mut self, candidates: &[usize], precisions: &mut Precisions) -> bool {
        let mut positions = vec![None; self.sparsity.len()];
        self.active
            .iter()
            .enumerate()
            .for_each(|(position, &weight)| positions[weight] = Some(position));
        let assess = |&weight: &usize| {
            let precision = precisions.weights[weight];
            // s and q leave the weight itself out. For an active one, S and Q would cancel.
            let (s, q) = match positions[weight].filter(|_| precision.is_finite()) {
                Some(at) => (
                    1.0 / self.covariance[at][at] - precision,
                    self.mean[at] / self.covariance[at][at],
                ),
                None if positions[weight].is_some() => return None,
                None if self.sparsity[weight]
                    <= LEAST_NEW_SHARE * self.noise * self.gram[(weight, weight)] =>
                {
                    return None;
                }
                None => (self.sparsity[weight], self.quality[weight]),
            };
            let best = if q * q > s && s > 0.0 { s * s / (q * q - s) } else { f64::INFINITY };
            let evidence = |precision: f64| {
                if precision.is_finite() {
                    0.5 * (q * q / (precision + s) - (s / precision).ln_1p())
                } else {
                    0.0
                }
            };
            let gain = evidence(best) - evidence(precision);
            (gain > LEAST_GAIN || best.is_infinite() && precision.is_finite())
                .then_some((gain, weight, best))
        };
        let Some((_, weight, best)) =
            candidates.iter().filter_map(assess).max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return false;
        };
        match positions[weight] {
            Some(position) => self.change(position, best - precisions.weights[weight]),
            None => self.add(weight, best),
        }
        precisions.weights[weight] = best;
        true
    }

    /// Raises an active weight's precision by `increase`; infinity prunes it.
    fn change(&mut self, position: usize, increase: f64) {
        let column = self.covariance[position].clone();
        let factor = 1.0 / (column[position] + 1.0 / increase);
        self.update(&column, -factor, -factor * self.mean[position]);
    }

    fn add(&mut self, weight: usize, precision: f64) {
        let overlap = self.overlaps.row(weight);
        let mut column: Vec<f64> =
            self.covariance.iter().map(|row| -self.noise * dot(row, &overlap)).collect();
        column.push(1.0);
        self.covariance.iter_mut().for_each(|row| row.push(0.0));
        self.covariance.push(vec![0.0; column.len()]);
        self.mean.push(0.0);
        self.active.push(weight);
        self.overlaps.append(self.gram.col(weight));
        let variance = 1.0 / (precision + self.sparsity[weight]);
        self.update(&column, variance, variance * self.quality[weight]);
    }

    /// Adds `factor` · column · column' to the covariance and `shift` · column to the mean.
    fn update(&mut self, column: &[f64], factor: f64, shift: f64) {
        self.covariance
            .iter_mut()
            .zip(column)
            .for_each(|(row, entry)| add_scaled(row, factor * entry, column));
        add_scaled(&mut self.mean, shift, column);
        for ((sparsity, quality), overlap) in
            self.sparsity.iter_mut().zip(&mut self.quality).zip(self.overlaps.view().apply(column))
        {
            *sparsity -= factor * (self.noise * overlap).powi(2);
            *quality -= shift * self.noise * overlap;
        }
    }
}
