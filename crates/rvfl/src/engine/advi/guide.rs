//! The variational family: a triangular map of standard normal noise.
//!
//! Coordinate i is mean + exp(log sd + Σ bend · t) · tᵢ + Σ slope · t, with sums over earlier
//! coordinates. Here t is the noise, or Jones and Pewsey's sinh-arcsinh warp of it, which adds skew
//! and tail weight. Mean-field and full-rank Gaussians are special cases.

use crate::distribution::LN_SQRT_TAU;
use rvfl_linalg::{Matrix, add_scaled, dot};

/// To first order, these keep the warp's mean at 0 and its sd at 1, so that skew and tail weight
/// do not trade off against them: E√(1 + ε²) and E[ε √(1 + ε²) asinh ε].
const SKEW_SHIFT: f64 = 1.354;
const TAIL_STRETCH: f64 = 1.53;

/// What one coordinate has besides a mean and an sd.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Freedom {
    pub is_warped: bool,
    /// How many of the first coordinates shift it.
    pub slopes: usize,
    /// How many of the first coordinates stretch it.
    pub bends: usize,
}

#[derive(Debug, Clone)]
pub(super) struct Guide {
    /// Each coordinate's freedom, and where its parameters start.
    rows: Vec<(Freedom, usize)>,
    /// For each coordinate: mean, log sd, slopes, bends, and perhaps skew and log tail weight.
    pub parameters: Vec<f64>,
}

struct Row<'a> {
    mean: f64,
    log_sd: f64,
    slopes: &'a [f64],
    bends: &'a [f64],
    warp: Option<[f64; 2]>,
}

/// The warp at one value of the noise.
#[derive(Clone, Copy)]
struct Warped {
    slope: f64,
    /// The derivative of the log slope by the noise.
    bend: f64,
    by_skew: f64,
    by_tail: f64,
}

/// One draw, with what its gradient needs.
pub(super) struct Draw {
    pub point: Vec<f64>,
    pub log_density: f64,
    noise: Vec<f64>,
    warped: Vec<f64>,
    warps: Vec<Warped>,
    sds: Vec<f64>,
}

impl Guide {
    /// Independent normals with this mean and sd.
    pub fn new(mean: &[f64], sd: f64, freedom: impl Fn(usize) -> Freedom) -> Self {
        let mut guide = Self { rows: Vec::new(), parameters: Vec::new() };
        for (i, &mean) in mean.iter().enumerate() {
            let freedom = Freedom {
                slopes: freedom(i).slopes.min(i),
                bends: freedom(i).bends.min(i),
                ..freedom(i)
            };
            guide.rows.push((freedom, guide.parameters.len()));
            guide.parameters.extend([mean, sd.ln()]);
            guide.parameters.extend(std::iter::repeat_n(
                0.0,
                freedom.slopes + freedom.bends + 2 * usize::from(freedom.is_warped),
            ));
        }
        guide
    }

    pub fn move_to(&mut self, mean: &[f64]) {
        self.rows.iter().zip(mean).for_each(|((_, start), &mean)| self.parameters[*start] = mean);
    }

    pub fn size(&self) -> usize {
        self.rows.len()
    }

    fn row(&self, i: usize) -> Row<'_> {
        let (freedom, start) = self.rows[i];
        let (slopes, rest) = self.parameters[start + 2..].split_at(freedom.slopes);
        let (bends, rest) = rest.split_at(freedom.bends);
        Row {
            mean: self.parameters[start],
            log_sd: self.parameters[start + 1],
            slopes,
            bends,
            warp: freedom.is_warped.then(|| [rest[0], rest[1]]),
        }
    }

    pub fn draw(&self, noise: &[f64]) -> Draw {
        let size = noise.len();
        let empty = || Vec::with_capacity(size);
        let mut draw = Draw {
            point: empty(),
            log_density: 0.0,
            noise: noise.to_vec(),
            warped: empty(),
            warps: Vec::with_capacity(size),
            sds: empty(),
        };
        for (i, &noise) in noise.iter().enumerate() {
            let row = self.row(i);
            let (t, warp) = row.warp.map_or(
                (noise, Warped { slope: 1.0, bend: 0.0, by_skew: 0.0, by_tail: 0.0 }),
                |shape| warp(noise, shape),
            );
            let log_sd = row.log_sd + short_dot(row.bends, &draw.warped);
            let sd = log_sd.exp();
            draw.point.push(row.mean + sd * t + short_dot(row.slopes, &draw.warped));
            draw.log_density -= 0.5 * noise * noise
                + LN_SQRT_TAU
                + log_sd
                + row.warp.map_or(0.0, |_| warp.slope.ln());
            draw.warped.push(t);
            draw.warps.push(warp);
            draw.sds.push(sd);
        }
        draw
    }

    /// A draw for each column of noise, and their points.
    pub fn draws(&self, noise: &Matrix) -> (Vec<Draw>, Matrix) {
        let draws: Vec<Draw> = noise.columns().map(|noise| self.draw(noise)).collect();
        let points = Matrix::from_fn(noise.rows(), noise.cols(), |i, j| draws[j].point[i]);
        (draws, points)
    }

    pub fn points(&self, noise: &Matrix) -> Matrix {
        let mut points = noise.clone();
        points.change_columns(&|_, column| column.copy_from_slice(&self.draw(column).point));
        points
    }

    /// Turns the gradient of log p by the point into that of log p − log q, at fixed parameters.
    /// It vanishes where the guide is exact: Roeder, Wu and Duvenaud's "sticking the landing".
    pub fn subtract_score(&self, draw: &Draw, gradient: &mut [f64]) {
        let mut by_warped: Vec<f64> = draw
            .noise
            .iter()
            .zip(&draw.warps)
            .map(|(noise, warp)| -(noise + warp.bend) / warp.slope)
            .collect();
        for i in (0..self.size()).rev() {
            let (row, score) = (self.row(i), by_warped[i] / draw.sds[i]);
            short_add(&mut by_warped, -score, row.slopes);
            short_add(&mut by_warped, -score * draw.sds[i] * draw.warped[i] - 1.0, row.bends);
            gradient[i] -= score;
        }
    }

    /// Carries a gradient by the point back to the noise, and adds that by the parameters to `sum`.
    pub fn pull_back(&self, draw: &Draw, gradient: &[f64], sum: &mut [f64]) -> Vec<f64> {
        let mut by_warped = vec![0.0; self.size()];
        for i in (0..self.size()).rev() {
            let (row, own) = (self.row(i), &mut sum[self.rows[i].1..]);
            let by_log_sd = gradient[i] * draw.sds[i] * draw.warped[i];
            by_warped[i] += gradient[i] * draw.sds[i];
            short_add(&mut by_warped, gradient[i], row.slopes);
            short_add(&mut by_warped, by_log_sd, row.bends);
            own[0] += gradient[i];
            own[1] += by_log_sd;
            let (slopes, rest) = own[2..].split_at_mut(row.slopes.len());
            let (bends, rest) = rest.split_at_mut(row.bends.len());
            short_add(slopes, gradient[i], &draw.warped);
            short_add(bends, by_log_sd, &draw.warped);
            if row.warp.is_some() {
                rest[0] += by_warped[i] * draw.warps[i].by_skew;
                rest[1] += by_warped[i] * draw.warps[i].by_tail;
            }
        }
        by_warped.iter().zip(&draw.warps).map(|(slope, warp)| slope * warp.slope).collect()
    }

    /// Adds the exact gradient of a plain Gaussian's entropy.
    pub fn add_entropy_gradient(&self, sum: &mut [f64]) {
        self.rows.iter().for_each(|(_, start)| sum[start + 1] += 1.0);
    }
}

fn warp(noise: f64, [skew, log_tail]: [f64; 2]) -> (f64, Warped) {
    let (tail, stretch, hypotenuse) =
        (log_tail.exp(), (-TAIL_STRETCH * log_tail).exp(), (1.0 + noise * noise).sqrt());
    let angle = tail * noise.asinh();
    let (rising, skewing) = ((angle + skew).exp(), skew.exp());
    let (sinh, cosh) = (0.5 * (rising - 1.0 / rising), 0.5 * (rising + 1.0 / rising));
    let value = stretch * (sinh - SKEW_SHIFT * 0.5 * (skewing - 1.0 / skewing));
    let warped = Warped {
        slope: stretch * cosh * tail / hypotenuse,
        bend: sinh / cosh * tail / hypotenuse - noise / (hypotenuse * hypotenuse),
        by_skew: stretch * (cosh - SKEW_SHIFT * 0.5 * (skewing + 1.0 / skewing)),
        by_tail: stretch * cosh * angle - TAIL_STRETCH * value,
    };
    (value, warped)
}

/// Most rows have no slopes or bends, and should not pay for a SIMD dispatch.
#[inline]
fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    if a.is_empty() { 0.0 } else { dot(a, b) }
}

#[inline]
fn short_add(sum: &mut [f64], factor: f64, values: &[f64]) {
    if !sum.is_empty() && !values.is_empty() {
        add_scaled(sum, factor, values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{noise, stream};

    fn bent_guide() -> Guide {
        let mut guide =
            Guide::new(&[0.0; 4], 1.0, |_| Freedom { is_warped: true, slopes: 4, bends: 2 });
        let values = noise(guide.parameters.len(), 1, &mut stream(0, "test", 0));
        guide.parameters = values.values().iter().map(|value| 0.3 * value).collect();
        guide
    }

    fn slope(at: &[f64], index: usize, function: impl Fn(&[f64]) -> f64) -> f64 {
        let moved = |step: f64| {
            function(
                &at.iter()
                    .enumerate()
                    .map(|(i, value)| if i == index { value + step } else { *value })
                    .collect::<Vec<_>>(),
            )
        };
        (moved(1e-6) - moved(-1e-6)) / 2e-6
    }

    #[test]
    fn gradients_match_finite_differences() {
        let (guide, noise, direction) =
            (bent_guide(), [0.7, -1.2, 0.1, 2.0], [1.0, -2.0, 0.5, 3.0]);
        let (draw, mut by_parameter) = (guide.draw(&noise), vec![0.0; guide.parameters.len()]);
        guide.pull_back(&draw, &direction, &mut by_parameter);
        for (index, found) in by_parameter.iter().enumerate() {
            let expected = slope(&guide.parameters, index, |parameters| {
                dot(
                    &Guide { parameters: parameters.to_vec(), ..guide.clone() }.draw(&noise).point,
                    &direction,
                )
            });
            assert!(
                (found - expected).abs() < 1e-7,
                "parameter {index}: {found} against {expected}"
            );
        }
        let mut residual = direction;
        guide.subtract_score(&draw, &mut residual);
        for (index, found) in
            guide.pull_back(&draw, &residual, &mut by_parameter).into_iter().enumerate()
        {
            let expected = slope(&noise, index, |noise| {
                dot(&guide.draw(noise).point, &direction) - guide.draw(noise).log_density
            });
            assert!((found - expected).abs() < 1e-7, "noise {index}: {found} against {expected}");
        }
    }
}
