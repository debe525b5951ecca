//! Grows one tree, best leaf first, by the second-order gain of Chen and Guestrin (2016).

use super::bins::Binned;
use rvfl_model::features::{Branch, Ramp, Tree};
use std::ops::Range;

/// Fewer rows than this say too little of a leaf's value.
const LEAST_ROWS: f32 = 5.0;
/// Added to each leaf's curvature: a prior that is worth one row of a number.
const PENALTY: f32 = 1.0;
/// Splits that part the same rows gain the same but for rounding, and the first must always win.
const TIE: f32 = 1.0 + 1e-4;

/// Over some rows: the loss's slope, its curvature and their number, padded to one SIMD register.
pub(super) type Sums = [f32; 4];

fn plus(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|i| a[i] + b[i])
}

fn minus(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|i| a[i] - b[i])
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub leaves: usize,
    /// The share of each leaf's Newton step that is taken.
    pub rate: f32,
    /// The share of the inputs that each tree may use, which makes the trees differ.
    pub candidates: f64,
    /// The most, for one output. It bounds the time, and the size of a saved fit.
    pub rounds: usize,
}

#[derive(Clone, Copy)]
struct Split {
    gain: f32,
    input: usize,
    /// The last bin with rows below the split, and the first above.
    bins: [usize; 2],
    below: Sums,
}

struct Leaf {
    branch: usize,
    /// Among the search's rows.
    rows: Range<usize>,
    total: Sums,
    /// Each candidate input's bins in turn.
    histogram: Vec<Sums>,
    best: Option<Split>,
}

pub(super) struct Search<'a> {
    pub shape: Shape,
    pub binned: &'a [Binned],
    pub candidates: &'a [usize],
    /// By row.
    pub sums: &'a [Sums],
    /// The rows to fit, which end up grouped by leaf.
    pub rows: Vec<u32>,
}

impl Search<'_> {
    /// Adds the tree to its rows' `scores`, and each split's gain to its input's.
    pub fn grow(mut self, output: usize, scores: &mut [f64], gains: &mut [f64]) -> Tree {
        let all = 0..self.rows.len();
        let total =
            self.rows.iter().fold([0.0; 4], |total, &row| plus(total, self.sums[row as usize]));
        let mut leaves = vec![self.leaf(0, all.clone(), total, self.histogram(all))];
        let mut branches = vec![Branch::Leaf(0.0)];
        while leaves.len() < self.shape.leaves {
            let splits =
                leaves.iter().enumerate().filter_map(|(own, leaf)| Some((own, leaf.best?)));
            let Some((position, split)) =
                splits.reduce(|best, own| if own.1.gain > TIE * best.1.gain { own } else { best })
            else {
                break;
            };
            let parent = leaves.swap_remove(position);
            let [from, to] =
                split.bins.map(|bin| f64::from(self.binned[split.input].centres[bin] as f32));
            let low = branches.len();
            branches[parent.branch] =
                Branch::Split { ramp: Ramp { input: split.input, from, to }, low };
            branches.extend([Branch::Leaf(0.0); 2]);
            gains[split.input] += f64::from(split.gain);
            leaves.extend(self.divide(parent, split, low));
        }
        for Leaf { branch, rows, total: [slope, curvature, ..], .. } in leaves {
            let value = f64::from(-self.shape.rate * slope / (curvature + PENALTY));
            branches[branch] = Branch::Leaf(value);
            self.rows[rows].iter().for_each(|&row| scores[row as usize] += value);
        }
        Tree { output, branches }
    }

    /// Only the smaller side's histogram is summed; the other is what remains of the parent's.
    fn divide(&mut self, parent: Leaf, split: Split, low: usize) -> [Leaf; 2] {
        let codes = &self.binned[split.input].codes;
        let rows = &mut self.rows[parent.rows.clone()];
        let mut above = vec![0; rows.len()];
        let mut count_below = 0;
        for index in 0..rows.len() {
            // Writing to both sides avoids a branch that cannot be predicted.
            let row = rows[index];
            above[index - count_below] = row;
            rows[count_below] = row;
            count_below += usize::from(usize::from(codes[row as usize]) <= split.bins[0]);
        }
        let count_above = rows.len() - count_below;
        rows[count_below..].copy_from_slice(&above[..count_above]);

        let middle = parent.rows.start + count_below;
        let sides = [parent.rows.start..middle, middle..parent.rows.end];
        let smaller = usize::from(count_above < count_below);
        let mut histograms = [self.histogram(sides[smaller].clone()), parent.histogram];
        let [summed, rest] = &mut histograms;
        rest.iter_mut().zip(summed).for_each(|(rest, own)| *rest = minus(*rest, *own));
        histograms.rotate_left(smaller);
        let [lower, upper] = histograms;
        [
            self.leaf(low, sides[0].clone(), split.below, lower),
            self.leaf(low + 1, sides[1].clone(), minus(parent.total, split.below), upper),
        ]
    }

    fn histogram(&self, range: Range<usize>) -> Vec<Sums> {
        let rows = &self.rows[range];
        let sums: Vec<Sums> = rows.iter().map(|&row| self.sums[row as usize]).collect();
        let bins = |&input: &usize| self.binned[input].centres.len();
        let mut histogram = Vec::with_capacity(self.candidates.iter().map(bins).sum());
        // Two inputs at a time, so that one's additions need not wait for the other's.
        for pair in self.candidates.chunks(2) {
            let codes = [&self.binned[pair[0]].codes, &self.binned[pair[pair.len() - 1]].codes];
            let mut totals = [[[0.0; 4]; 256]; 2];
            for (&row, &own) in rows.iter().zip(&sums) {
                for (totals, codes) in totals.iter_mut().zip(codes) {
                    let bin = &mut totals[usize::from(codes[row as usize])];
                    *bin = plus(*bin, own);
                }
            }
            for (input, totals) in pair.iter().zip(&totals) {
                histogram.extend_from_slice(&totals[..bins(input)]);
            }
        }
        histogram
    }

    fn leaf(&self, branch: usize, rows: Range<usize>, total: Sums, histogram: Vec<Sums>) -> Leaf {
        let unsplit = total[0] * total[0] / (total[1] + PENALTY);
        let mut best = None;
        let mut to_beat = TIE * unsplit;
        let mut rest = &histogram[..];
        for &input in self.candidates {
            let bins;
            (bins, rest) = rest.split_at(self.binned[input].centres.len());
            let mut below = [0.0; 4];
            let mut last = 0;
            for (bin, &own) in bins.iter().enumerate().filter(|(_, own)| own[2] > 0.0) {
                let above = minus(total, below);
                let [first, second] = [below, above].map(|side| side[1].max(0.0) + PENALTY);
                // The sum of slope² / curvature over the sides, without a division for each bin.
                let numerator = below[0] * below[0] * second + above[0] * above[0] * first;
                if numerator > to_beat * first * second && below[2].min(above[2]) >= LEAST_ROWS {
                    let gain = numerator / (first * second) - unsplit;
                    to_beat = unsplit + TIE * gain;
                    best = Some(Split { gain, input, bins: [last, bin], below });
                }
                below = plus(below, own);
                last = bin;
            }
        }
        Leaf { branch, rows, total, histogram, best }
    }
}
