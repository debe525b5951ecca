//! Ridge regression at any penalty in linear time, after one reduction to tridiagonal form.
//! That reduction is the cheap first third of an eigendecomposition.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::{Mat, Par};

/// A Gram matrix G and a vector b, rotated together until G is tridiagonal.
#[derive(Debug, Clone)]
pub struct Tridiagonal {
    diagonal: Vec<f64>,
    below: Vec<f64>,
    vector: Vec<f64>,
}

/// What the evidence needs of m = (G + penalty · I)⁻¹ b.
#[derive(Debug, Clone, Copy)]
pub struct RidgeTerms {
    /// m'm
    pub squared_norm: f64,
    /// b'm
    pub explained: f64,
    /// The trace of (G + penalty · I)⁻¹.
    pub inverse_trace: f64,
    /// The log determinant of G + penalty · I.
    pub log_determinant: f64,
}

impl Tridiagonal {
    /// Reduces the Gram matrix of [H y], whose last column holds b = H'y, from its entries.
    pub fn new(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        // With y first, the first reflection turns b into a multiple of the first axis.
        let place = |i: usize| i.checked_sub(1).unwrap_or(size - 1);
        let [mut diagonal, mut below] = tridiagonalize(size, |i, j| entry(place(i), place(j)));
        let mut vector = vec![0.0; size - 1];
        vector[0] = below.remove(0);
        diagonal.remove(0);
        Self { diagonal, below, vector }
    }

    /// `None` if rounding has left G + penalty · I indefinite.
    pub fn ridge(&self, penalty: f64) -> Option<RidgeTerms> {
        // LDL', carrying each pivot's derivative by the penalty: their ratios sum to the trace.
        let (mut pivots, mut solution) =
            (Vec::with_capacity(self.vector.len()), self.vector.clone());
        let (mut slope, mut inverse_trace) = (1.0, 0.0);
        for (i, entry) in self.diagonal.iter().enumerate() {
            let mut pivot = entry + penalty;
            if i > 0 {
                let multiplier: f64 = self.below[i - 1] / pivots[i - 1];
                pivot -= multiplier * self.below[i - 1];
                slope = 1.0 + multiplier * multiplier * slope;
                solution[i] -= multiplier * solution[i - 1];
            }
            if pivot <= 0.0 {
                return None;
            }
            inverse_trace += slope / pivot;
            pivots.push(pivot);
        }
        for i in (0..solution.len()).rev() {
            let coupled = self.below.get(i).map_or(0.0, |below| below * solution[i + 1]);
            solution[i] = (solution[i] - coupled) / pivots[i];
        }
        Some(RidgeTerms {
            squared_norm: crate::dot(&solution, &solution),
            explained: crate::dot(&solution, &self.vector),
            inverse_trace,
            log_determinant: pivots.iter().map(|pivot| pivot.ln()).sum(),
        })
    }
}

/// The diagonal, and the entries just below it. The first axis stays where it is.
fn tridiagonalize(size: usize, entry: impl Fn(usize, usize) -> f64) -> [Vec<f64>; 2] {
    let mut matrix =
        Mat::from_fn(size, size, |row, col| if row >= col { entry(row, col) } else { 0.0 });
    // The reflections are not wanted again, so their blocks are as small as can be.
    let mut reflections = Mat::zeros(1, size - 1);
    // On one thread, since faer's sums depend on how many there are.
    let mut scratch =
        MemBuffer::new(tridiag_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    tridiag_in_place(
        matrix.as_mut(),
        reflections.as_mut(),
        Par::Seq,
        MemStack::new(&mut scratch),
        Default::default(),
    );
    [0, 1].map(|below| (0..size - below).map(|col| matrix[(col + below, col)]).collect())
}
