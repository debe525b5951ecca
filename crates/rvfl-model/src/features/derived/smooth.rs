//! `smooth`: a thin plate regression spline (Wood 2003) or a Fourier series, in the basis where its
//! roughness penalty is the sum of the squared weights. One sd is then the smoothing parameter.

use rvfl_core::stats::Running;
use rvfl_core::{Result, fail};
use rvfl_lang::FeatureMap;
use rvfl_linalg::{Eigen, Lower, Matrix};
use std::f64::consts::TAU;

/// The default number of wiggly features in one input and in several. A third of them is about the
/// whole of mgcv's basis.
const NODES: [usize; 2] = [24, 60];
/// Past one part in this many of the features, the penalty is mostly on the third derivative. A basis
/// that just ends hides any finer detail from the smoothing parameter, and forecasts are then too sure.
/// A long one with no such fading widens the bands of curves that have no finer detail.
const UNFADED_PART: usize = 3;
/// The leading eigenfunctions of this many knots are those of all the rows, to plotting accuracy.
const KNOTS: usize = 200;
/// The sd of a linear feature, where the wiggles have sd 1 in all. The penalty leaves lines free,
/// and this is wide enough for a steep line to force no wiggles.
const LINEAR_GAIN: f64 = 30.0;

/// The features are `weights` on the shape's raw functions, of which the first is the constant.
#[derive(Debug, Clone)]
pub struct Smooth {
    pub shape: Shape,
    pub weights: Matrix,
}

#[derive(Debug, Clone)]
pub enum Shape {
    Cyclic {
        period: f64,
        harmonics: usize,
    },
    ThinPlate {
        /// Each input's mean.
        centre: Vec<f64>,
        /// Each input's sd.
        scale: Vec<f64>,
        /// One in each row, standardised.
        knots: Matrix,
        /// Each standardised input's least and greatest training value.
        ranges: Vec<[f64; 2]>,
    },
}

/// The Green's function of the thin plate penalty, from a squared distance.
fn kernel(squared: f64, inputs: usize) -> f64 {
    match inputs {
        1 => squared * squared.sqrt(),
        2 if squared == 0.0 => 0.0,
        2 => 0.5 * squared * squared.ln(),
        _ => -squared.sqrt(),
    }
}

fn kernels(points: &Matrix, knots: &Matrix) -> Matrix {
    Matrix::from_fn(points.rows(), knots.rows(), |row, knot| {
        let gaps = (0..knots.cols()).map(|input| points[(row, input)] - knots[(knot, input)]);
        kernel(gaps.map(|gap| gap * gap).sum(), knots.cols())
    })
}

/// The prior sd that the spline gains at this distance past the data. With one input it is an
/// integrated Wiener process, whose variance for this kernel is 4·distance³ (Wahba 1978).
fn sd_beyond(distance: f64, inputs: usize) -> f64 {
    if inputs == 1 { 2.0 * distance * distance.sqrt() } else { distance }
}

/// The prior sds of functions whose variances under the second derivative's penalty are these, in
/// falling order. Those fall as a frequency's fourth power, and the third derivative adds its square.
fn faded(variances: &[f64]) -> impl Iterator<Item = f64> {
    let sd = |&own: &f64| {
        let squared_frequency = (variances[variances.len() / UNFADED_PART] / own).sqrt();
        (own / (1.0 + squared_frequency)).sqrt()
    };
    variances.iter().map(sd)
}

fn standardized(inputs: &Matrix, centre: &[f64], scale: &[f64]) -> Matrix {
    Matrix::from_fn(inputs.rows(), inputs.cols(), |row, input| {
        (inputs[(row, input)] - centre[input]) / scale[input]
    })
}

fn statistics(values: &[f64], weights: &[f64]) -> Running {
    let mut running = Running::default();
    values.iter().zip(weights).for_each(|(&value, &weight)| running.add(value, weight));
    running
}

/// The weighted least-squares coefficients of each of `targets` on `design`.
fn regression(design: &Matrix, targets: &Matrix, weights: &[f64]) -> Option<Matrix> {
    let mut weighted = design.clone();
    weighted.scale_rows(weights);
    let factor = Lower::cholesky(weighted.t().times(design.view()))?;
    Some(factor.solve_transposed(factor.solve(weighted.t().times(targets.view()))))
}

/// At most `most` distinct rows, evenly spaced in sorted order.
fn knots(points: &Matrix, most: usize) -> Matrix {
    let mut rows: Vec<Vec<f64>> = (0..points.rows()).map(|row| points.row(row)).collect();
    rows.sort_by(|a, b| a.partial_cmp(b).expect("the inputs are finite"));
    rows.dedup();
    let count = rows.len().min(most);
    Matrix::from_fn(count, points.cols(), |knot, input| {
        rows[knot * (rows.len() - 1) / (count - 1).max(1)][input]
    })
}

/// The smoothest `count` combinations of the knots' kernels, each with a penalty of 1.
fn eigenfunctions(knots: &Matrix, count: usize) -> Option<Matrix> {
    // The kernel is positive definite only on coefficients that are orthogonal to all lines.
    let (lines, identity) = (knots.after_ones(), vec![1.0; knots.rows()]);
    let onto_lines =
        lines.view().times(regression(&lines, &Matrix::diagonal(&identity), &identity)?.view());
    let rest = Matrix::from_fn(knots.rows(), knots.rows(), |row, col| {
        f64::from(row == col) - onto_lines[(row, col)]
    });
    let Eigen { values, vectors } =
        Eigen::new(&rest.view().times(kernels(knots, knots).view()).view().times(rest.view()))?;
    // Smaller eigenvalues are lost in the rounding of the largest.
    let floor = 1e-11 * values.last()?;
    let most = count.min(knots.rows().saturating_sub(lines.cols()));
    let leading: Vec<usize> =
        (0..values.len()).rev().take(most).filter(|&own| values[own] > floor).collect();
    let variances: Vec<f64> = leading.iter().map(|&own| values[own]).collect();
    let sds: Vec<f64> = faded(&variances).collect();
    Some(Matrix::from_fn(knots.rows(), leading.len(), |knot, own| {
        vectors[(knot, leading[own])] * sds[own] / variances[own]
    }))
}

impl Shape {
    /// How many functions the penalty leaves free: the constant, and any lines.
    fn unpenalized(&self) -> usize {
        match self {
            Self::Cyclic { .. } => 1,
            Self::ThinPlate { knots, .. } => 1 + knots.cols(),
        }
    }

    /// The number of raw functions of so many inputs, if it takes that many.
    pub fn raw_width(&self, inputs: usize) -> Option<usize> {
        match self {
            Self::Cyclic { harmonics, .. } => {
                (inputs == 1).then(|| harmonics.saturating_mul(2).saturating_add(1))
            }
            Self::ThinPlate { centre, scale, knots, ranges } => {
                ([centre.len(), scale.len(), knots.cols(), ranges.len()] == [inputs; 4])
                    .then(|| 1 + 3 * inputs + knots.rows())
            }
        }
    }

    /// The free functions, the penalised ones, and one for beyond each end of each input.
    fn raw(&self, inputs: &Matrix) -> Matrix {
        match self {
            Self::Cyclic { period, harmonics } => {
                Matrix::from_fn(inputs.rows(), 2 * harmonics, |row, wave| {
                    let phase = TAU * (inputs[(row, 0)] / period).fract() * (1 + wave / 2) as f64;
                    if wave % 2 == 0 { phase.cos() } else { phase.sin() }
                })
                .after_ones()
            }
            Self::ThinPlate { centre, scale, knots, ranges } => {
                let points = standardized(inputs, centre, scale);
                let mut raw = points.after_ones();
                raw.append(kernels(&points, knots).values());
                let beyond = Matrix::from_fn(points.rows(), 2 * ranges.len(), |row, end| {
                    let (point, [least, most]) = (points[(row, end / 2)], ranges[end / 2]);
                    let distance = if end % 2 == 0 { least - point } else { point - most };
                    sd_beyond(distance.max(0.0), ranges.len())
                });
                raw.append(beyond.values());
                raw
            }
        }
    }
}

impl Smooth {
    /// The wiggly features that a map asks for.
    pub fn nodes(map: &FeatureMap) -> usize {
        map.options.nodes.unwrap_or(NODES[usize::from(map.terms.len() > 1)])
    }

    /// The inputs in the units of its penalty: standardised, or as a phase.
    pub fn positions(&self, inputs: &Matrix) -> Matrix {
        match &self.shape {
            Shape::Cyclic { period, .. } => Matrix::column(
                inputs.values().iter().map(|input| input.rem_euclid(*period)).collect(),
            ),
            Shape::ThinPlate { centre, scale, .. } => standardized(inputs, centre, scale),
        }
    }
    pub(super) fn fit(map: &FeatureMap, inputs: &Matrix, weights: &[f64]) -> Result<Self> {
        if map.options.period.is_some() && inputs.cols() != 1 {
            fail!(
                Data,
                "a `smooth` with a period takes one input, but `{}` has {}",
                map.name,
                inputs.cols()
            );
        }
        let nodes = Self::nodes(map);
        let penalized = match map.options.period {
            Some(period) => Some(Self::cyclic(period, nodes.div_ceil(2))),
            None => Self::thin_plate(inputs, weights, nodes),
        };
        match penalized.and_then(|own| own.centred(inputs, weights)) {
            Some(smooth) => Ok(smooth),
            None => fail!(
                Data,
                "the inputs of `{}` are constant or follow from one another, so there is nothing to smooth over",
                map.name
            ),
        }
    }

    /// The squared second derivative of a harmonic grows as the fourth power of its frequency.
    fn cyclic(period: f64, harmonics: usize) -> Self {
        let variances: Vec<f64> =
            (0..2 * harmonics).map(|wave| ((1 + wave / 2) as f64).powi(-4)).collect();
        let amplitudes: Vec<f64> = faded(&variances).collect();
        Self { shape: Shape::Cyclic { period, harmonics }, weights: Matrix::diagonal(&amplitudes) }
    }

    fn thin_plate(inputs: &Matrix, weights: &[f64], nodes: usize) -> Option<Self> {
        let columns: Vec<Running> = inputs.columns().map(|own| statistics(own, weights)).collect();
        if columns.iter().any(|own| own.least >= own.most) {
            return None;
        }
        let (centre, scale): (Vec<f64>, Vec<f64>) =
            columns.iter().map(|own| (own.mean, own.spread())).unzip();
        let ranges = columns
            .iter()
            .map(|own| [own.least, own.most].map(|end| (end - own.mean) / own.spread()))
            .collect();
        let knots = knots(&standardized(inputs, &centre, &scale), KNOTS.max(2 * nodes));
        Some(Self {
            weights: eigenfunctions(&knots, nodes)?,
            shape: Shape::ThinPlate { centre, scale, knots, ranges },
        })
    }

    /// From weights on the penalised functions alone to the final ones: the lines, the wiggles less
    /// their fit by the free functions and with variance 1 in all, and those beyond the ends.
    fn centred(self, inputs: &Matrix, weights: &[f64]) -> Option<Self> {
        let (raw, free) = (self.shape.raw(inputs), self.shape.unpenalized());
        let penalized = free..free + self.weights.rows();
        let wiggles = raw.view().cols(penalized.clone()).times(self.weights.view());
        let fitted = regression(&raw.view().cols(0..free).to_matrix(), &wiggles, weights)?;
        let (lines, ends) = (free - 1, raw.cols() - penalized.end);
        let mut combined = Matrix::zeros(raw.cols(), lines + wiggles.cols() + ends);
        for wiggle in 0..wiggles.cols() {
            let own = combined.col_mut(lines + wiggle);
            own.iter_mut().zip(fitted.col(wiggle)).for_each(|(own, fitted)| *own = -fitted);
            own[penalized.clone()].copy_from_slice(self.weights.col(wiggle));
        }
        let centred = raw.view().times(combined.view());
        let variance = |own: &[f64]| {
            own.iter().zip(weights).map(|(own, weight)| weight * own * own).sum::<f64>()
        };
        let total = centred.columns().map(variance).sum::<f64>() / weights.iter().sum::<f64>();
        (0..ends)
            .for_each(|end| combined[(penalized.end + end, lines + wiggles.cols() + end)] = 1.0);
        // Rows at one phase, or at two points, leave only rounding error.
        if total > f64::EPSILON {
            combined.values_mut().iter_mut().for_each(|own| *own /= total.sqrt());
        }
        (0..lines).for_each(|line| combined[(1 + line, line)] = LINEAR_GAIN);
        Some(Self { shape: self.shape, weights: combined })
    }

    pub(super) fn apply(&self, inputs: &Matrix) -> Matrix {
        self.shape.raw(inputs).view().times(self.weights.view())
    }
}
