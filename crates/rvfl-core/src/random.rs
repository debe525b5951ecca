//! Seeded random streams, and Gaussian noise with less Monte Carlo error than independent draws.

use crate::stats::normal_quantile;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};
use rvfl_linalg::{Lower, Matrix};

pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// An independent stream for each purpose and index, so that no use of randomness disturbs another.
pub fn stream(seed: u64, purpose: &str, index: usize) -> Rng {
    let words = purpose.bytes().map(u64::from).chain([index as u64]);
    Rng::seed_from_u64(words.fold(scramble(seed), |state, word| scramble(state ^ word)))
}

/// SplitMix64's finaliser.
pub fn scramble(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

pub fn normal(rng: &mut Rng) -> f64 {
    StandardNormal.sample(rng)
}

/// Independent standard normal draws, one per column.
pub fn noise(size: usize, draws: usize, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(size, draws, |_, _| normal(rng))
}

/// Draws in pairs of opposite sign, which cancels every odd term; an odd one out stands alone.
pub fn paired_noise(size: usize, draws: usize, rng: &mut Rng) -> Matrix {
    mirrored(&noise(size, draws.div_ceil(2), rng), draws)
}

/// Paired draws whose variances are exactly 1, and whose leading coordinates, as many as the
/// number of pairs allows, are exactly uncorrelated.
pub fn matched_noise(size: usize, draws: usize, rng: &mut Rng) -> Matrix {
    mirrored(&matched_half(size, draws.div_ceil(2), rng), draws)
}

/// The first of each of those pairs.
pub fn matched_half(size: usize, pairs: usize, rng: &mut Rng) -> Matrix {
    // A Latin hypercube: each coordinate has one draw in each slice of equal probability.
    let mut sizes: Vec<f64> = (0..pairs)
        .map(|slice| normal_quantile((slice as f64 + 0.5) / (2 * pairs) as f64))
        .collect();
    let mut half = Matrix::zeros(size, pairs);
    for coordinate in 0..size {
        sizes.shuffle(rng);
        sizes.iter().enumerate().for_each(|(pair, &size)| {
            half[(coordinate, pair)] = if rng.random() { size } else { -size }
        });
    }
    let matched = size.min(pairs * 9 / 10);
    let leading = half.view().rows(0..matched).to_matrix();
    if let Some(factor) = Lower::cholesky(leading.t().gram()) {
        let whitened = factor.solve(leading);
        half.change_columns(&|pair, draw| draw[..matched].copy_from_slice(whitened.col(pair)));
    }
    let mut squares = vec![0.0; size];
    for draw in half.columns() {
        squares.iter_mut().zip(draw).for_each(|(sum, value)| *sum += value * value);
    }
    half.scale_rows(&squares.iter().map(|sum| (pairs as f64 / sum).sqrt()).collect::<Vec<_>>());
    half
}

/// So many draws, in which each column is followed by its negative.
pub fn mirrored(half: &Matrix, draws: usize) -> Matrix {
    Matrix::from_fn(half.rows(), draws, |i, draw| {
        if draw % 2 == 0 { half[(i, draw / 2)] } else { -half[(i, draw / 2)] }
    })
}
