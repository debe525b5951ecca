//! Loops over slices, compiled for several instruction sets and chosen at run time.

use pulp::Arch;

/// The inner product.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 16;
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) =
        (a[..length].as_chunks::<LANES>(), b[..length].as_chunks::<LANES>());
    let sums = Arch::new().dispatch(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..LANES {
                    sums[lane] += a[lane] * b[lane];
                }
            }
            sums
        },
    );
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Adds `factor` times `values` to `sum`.
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for (sum, value) in sum.iter_mut().zip(values) {
                *sum += factor * value;
            }
        },
    );
}

/// Replaces each value by `gain` times its logistic sigmoid.
pub fn sigmoid_in_place(values: &mut [f64], gain: f64) {
    Arch::new().dispatch(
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
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for value in values {
                *value = gain * exp(*value);
            }
        },
    );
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
