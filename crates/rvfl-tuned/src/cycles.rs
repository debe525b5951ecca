//! Cycles in an input: peaks in the residuals' periodogram.

use rvfl_core::stats::{Running, arg_max, median};

use std::f64::consts::TAU;

/// Cells across an input's range. The transform is four times as long, so no peak falls between bins.
const CELLS: usize = 4_096;
const PADDING: usize = 4;
/// Slower waves are curves, which the nodes fit without assuming that they repeat.
const LEAST_TURNS: f64 = 3.5;
/// The chance that noise alone gives some input a peak.
const FALSE_ALARM: f64 = 1e-3;
/// Turns on each side of a peak whose power is its background. An edge or a kink raises them all.
const BACKGROUND: usize = 20;
const MOST_IN_INPUT: usize = 3;
/// Nodes on a cycle's phase give its first few harmonics.
const HARMONICS: f64 = 6.0;

/// One row, with its input as a share of the range.
struct Point {
    position: f64,
    residual: f64,
}

/// The periods that stand out of `residuals` along one of `inputs` inputs, apart from the `known`.
pub fn periods(values: &[f64], residuals: &[f64], known: &[f64], inputs: usize) -> Vec<f64> {
    let mut range = Running::default();
    values.iter().filter(|value| !value.is_nan()).for_each(|&value| range.add(value, 1.0));
    let point = |(value, &residual): (&f64, &f64)| {
        (!value.is_nan())
            .then(|| Point { position: (value - range.least) / range.width(), residual })
    };
    let mut points: Vec<Point> = values.iter().zip(residuals).filter_map(point).collect();
    let mut turns: Vec<f64> = known.iter().map(|period| range.width() / period).collect();
    for _ in 0..2 * MOST_IN_INPUT {
        let Some(peak) = highest_peak(&points, inputs).map(|rough| refined(&points, rough)) else {
            break;
        };
        let wave = Wave::fit(&points, peak);
        points.iter_mut().for_each(|point| point.residual -= wave.at(point.position));
        let is_harmonic = |base: &f64| {
            let multiple = (peak / base).round();
            (1.0..=HARMONICS).contains(&multiple) && (peak - multiple * base).abs() < 0.5
        };
        if !turns.iter().any(is_harmonic) {
            turns.push(peak);
        }
    }
    turns.iter().skip(known.len()).take(MOST_IN_INPUT).map(|turns| range.width() / turns).collect()
}

/// In turns over the range. Noise's power is exponential about its background (Schuster 1898).
fn highest_peak(points: &[Point], inputs: usize) -> Option<f64> {
    let mut cells = [0.0_f32; PADDING * CELLS];
    let mut is_used = [false; CELLS + 1];
    for point in points {
        let cell = (point.position * CELLS as f64).round() as usize;
        cells[cell] += point.residual as f32;
        is_used[cell] = true;
    }
    // Evenly spaced values cannot show more turns than half their number, and cells blur faster ones.
    let most_turns = (is_used.iter().filter(|own| **own).count() / 2).min(CELLS / 3);
    if most_turns < BACKGROUND {
        return None;
    }
    let spectrum = microfft::real::rfft_16384(&mut cells);
    let powers: Vec<f64> =
        spectrum[..PADDING * most_turns].iter().map(|own| f64::from(own.norm_sqr())).collect();
    let peak = PADDING + arg_max(&powers[PADDING..]);
    let slowest = (PADDING as f64 * LEAST_TURNS) as usize;
    let peak = if peak < slowest { slowest + arg_max(&powers[slowest..]) } else { peak };
    // A band in proportion to the frequency follows a background that falls with it.
    let reach = (peak / 2).clamp(2 * PADDING, PADDING * BACKGROUND);
    let band = &powers[peak - reach..powers.len().min(peak + reach)];
    let background = [band, &powers[..]].map(|own| median(own.to_vec()) / std::f64::consts::LN_2);
    let threshold = ((most_turns * inputs) as f64 / FALSE_ALARM).ln();
    let is_peak =
        peak > slowest && powers[peak] > threshold * background[1].max(0.5 * background[0]);
    is_peak.then(|| peak as f64 / PADDING as f64)
}

/// The turns near `rough` whose wave explains most, by two ever finer grids.
fn refined(points: &[Point], rough: f64) -> f64 {
    [0.04, 0.004].into_iter().fold(rough, |centre, step| {
        let grid: Vec<f64> = (-5..=5).map(|own| centre + step * f64::from(own)).collect();
        let explained: Vec<f64> =
            grid.iter().map(|&turns| Wave::fit(points, turns).explained).collect();
        grid[arg_max(&explained)]
    })
}

/// A least-squares sinusoid (Lomb 1976).
struct Wave {
    turns: f64,
    of_sine: f64,
    of_cosine: f64,
    explained: f64,
}

impl Wave {
    fn fit(points: &[Point], turns: f64) -> Self {
        let [mut ss, mut sc, mut cc, mut sr, mut cr] = [0.0; 5];
        for point in points {
            let (sine, cosine) = (TAU * turns * point.position).sin_cos();
            ss += sine * sine;
            sc += sine * cosine;
            cc += cosine * cosine;
            sr += sine * point.residual;
            cr += cosine * point.residual;
        }
        let determinant = (ss * cc - sc * sc).max(1e-9);
        let of_sine = (sr * cc - cr * sc) / determinant;
        let of_cosine = (cr * ss - sr * sc) / determinant;
        Self { turns, of_sine, of_cosine, explained: of_sine * sr + of_cosine * cr }
    }

    fn at(&self, position: f64) -> f64 {
        let (sine, cosine) = (TAU * self.turns * position).sin_cos();
        self.of_sine * sine + self.of_cosine * cosine
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;
    use rvfl_core::random::{normal, stream};

    fn found(seed: u64, signal: fn(f64) -> f64) -> Vec<f64> {
        let rng = &mut stream(seed, "test", 0);
        let values: Vec<f64> = (0..500).map(|_| rng.random_range(0.0..100.0)).collect();
        let residuals: Vec<f64> = values.iter().map(|&t| signal(t) + normal(rng)).collect();
        periods(&values, &residuals, &[], 1)
    }

    #[test]
    fn finds_two_cycles_and_not_their_harmonics() {
        let periods = found(0, |t| {
            2.0 * (TAU * t / 7.3).sin() + (TAU * t / 3.65).cos() + (TAU * t / 0.61).sin()
        });
        assert_eq!(periods.len(), 2, "{periods:?}");
        assert!((periods[0] / 7.3 - 1.0).abs() < 0.01 && (periods[1] / 0.61 - 1.0).abs() < 0.001);
    }

    #[test]
    fn neither_noise_nor_an_edge_is_a_cycle() {
        for seed in 0..20 {
            assert_eq!(found(seed, |_| 0.0), [0.0; 0]);
            assert_eq!(
                found(seed, |t| (t - 40.0).signum() * (-(t - 40.0).abs() / 8.0).exp() * 4.0),
                [0.0; 0]
            );
        }
    }
}
