//! Loops over slices, compiled for several instruction sets and chosen at run time.

use crate::Matrix;
use pulp::Arch;

/// Runs `work` with the widest instructions. Its bound makes a closure `FnOnce`: any other is called through a shim, which
/// may not be inlined, and is then compiled without them.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

/// The inner product.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || inner_product::<16>(a, b),
    )
}

/// In so many running totals, for a caller that has chosen its instruction set.
#[inline(always)]
pub(crate) fn inner_product<const LANES: usize>(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) =
        (a[..length].as_chunks::<LANES>(), b[..length].as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The sum, in several running totals so that it vectorises.
pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += value);
    }
    sums.iter().chain(rest).sum()
}

/// Adds `factor` times `values` to `sum`.
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for (sum, value) in sum.iter_mut().zip(values) {
                *sum += factor * value;
            }
        },
    );
}

/// Adds some of the `columns` to `sum`, each times its factor.
pub fn add_combination(sum: &mut [f64], columns: &Matrix, terms: &[(usize, f64)]) {
    /// So many running totals stay in registers.
    const LANES: usize = 32;
    let (runs, rest) = sum.as_chunks_mut::<LANES>();
    for (row, total) in (LANES * runs.len()..).zip(rest) {
        *total =
            terms.iter().fold(*total, |total, &(col, factor)| total + factor * columns[(row, col)]);
    }
    for (run, totals) in runs.iter_mut().enumerate() {
        *totals = vectorised(
            #[inline(always)]
            || {
                let mut totals = *totals;
                for &(col, factor) in terms {
                    let values = &columns.col(col).as_chunks::<LANES>().0[run];
                    for lane in 0..LANES {
                        totals[lane] += factor * values[lane];
                    }
                }
                totals
            },
        );
    }
}

/// Replaces each value by `gain` times its logistic sigmoid.
pub fn sigmoid_in_place(values: &mut [f64], gain: f64) {
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                *value = gain / (1.0 + exp(-*value));
            }
        },
    );
}

/// Replaces each value by `gain` times its exponential.
pub fn exp_in_place(values: &mut [f64], gain: f64) {
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                *value = gain * exp(*value);
            }
        },
    );
}

/// Rounds a cone's tip, where the root would magnify a square's rounding error.
pub const CONE_BLUNTING: f64 = 1e-6;

/// Replaces each squared distance by the exponential of minus the distance.
pub fn cone_in_place(values: &mut [f64]) {
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                *value = exp(-(value.max(0.0) + CONE_BLUNTING).sqrt());
            }
        },
    );
}

/// eˣ of each value, over the whole range.
pub fn exp_each(values: &[f64]) -> Vec<f64> {
    each(values, exp, |x| x.abs() < LARGEST_EXPONENT, f64::exp)
}

/// The natural logarithm of each value.
pub fn ln_each(values: &[f64]) -> Vec<f64> {
    each(values, ln, |x| (f64::MIN_POSITIVE..f64::MAX).contains(&x), f64::ln)
}

/// ln(1 + x) of each value, by a logarithm and a correction for the rounding of 1 + x.
pub fn ln_1p_each(values: &[f64]) -> Vec<f64> {
    #[inline(always)]
    fn fast(x: f64) -> f64 {
        let sum = 1.0 + x;
        ln(sum) + (x - (sum - 1.0)) / sum
    }
    each(values, fast, |x| x > -1.0 && x < f64::MAX, f64::ln_1p)
}

/// Applies `fast` to all values in one vectorised loop, then `slow` to those that it does not suit.
#[inline(always)]
fn each(
    values: &[f64],
    fast: impl Fn(f64) -> f64,
    suits: impl Fn(f64) -> bool,
    slow: fn(f64) -> f64,
) -> Vec<f64> {
    let mut results = values.to_vec();
    let all_suit = vectorised(
        #[inline(always)]
        || {
            let mut all_suit = true;
            for value in &mut results {
                all_suit &= suits(*value);
                *value = fast(*value);
            }
            all_suit
        },
    );
    if !all_suit {
        let others = results.iter_mut().zip(values).filter(|(_, value)| !suits(**value));
        others.for_each(|(result, value)| *result = slow(*value));
    }
    results
}

/// ln x without branches, for a positive normal x.
#[inline(always)]
fn ln(x: f64) -> f64 {
    // x = 2ᵏ m with m from √½ to √2, and ln m = 2 atanh((m − 1) / (m + 1)).
    const LEAST_MANTISSA: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    const TWO_TO_52: f64 = 4_503_599_627_370_496.0;
    let shifted = x.to_bits().wrapping_add(1.0_f64.to_bits() - LEAST_MANTISSA);
    let twos = f64::from_bits(TWO_TO_52.to_bits() | (shifted >> 52)) - (TWO_TO_52 + 1023.0);
    let mantissa = f64::from_bits((shifted & ((1 << 52) - 1)) + LEAST_MANTISSA);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let s4 = s2 * s2;
    let pair = |odd: f64| 2.0 / odd + 2.0 / (odd + 2.0) * s2;
    let series =
        pair(1.0) + s4 * (pair(5.0) + s4 * (pair(9.0) + s4 * (pair(13.0) + s4 * pair(17.0))));
    twos * std::f64::consts::LN_2 + s * series
}

/// Arguments are clamped here, so that products of two results are never subnormal, and slow.
const LARGEST_EXPONENT: f64 = 150.0;

/// eˣ without branches or table look-ups, so that loops over it vectorise.
#[inline(always)]
fn exp(x: f64) -> f64 {
    // Adding 1.5 · 2⁵² rounds to a whole number and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    // ln 2 in two parts, the first exact in any product with a small whole number.
    const LN_2_HIGH: f64 = 0.693_145_751_953_125;
    const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;
    const TAYLOR: [f64; 13] = {
        let (mut terms, mut n) = ([1.0; 13], 1);
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let x = x.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let r = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    // Estrin's scheme: short dependency chains.
    let (r2, c) = (r * r, &TAYLOR);
    let r4 = r2 * r2;
    let quartet = |i: usize| (c[i] + c[i + 1] * r) + (c[i + 2] + c[i + 3] * r) * r2;
    let series = quartet(0) + r4 * (quartet(4) + r4 * (quartet(8) + r4 * c[12]));
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}
