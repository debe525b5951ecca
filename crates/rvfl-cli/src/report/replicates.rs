//! Posterior predictive checks: tables simulated from the fit, beside the real one.

use super::Panel;
use super::plot::{Mark, Plot, Span, css_colour};
use anyhow::Result;

pub const REPLICATES: usize = 100;
const MOST_BINS: usize = 30;

/// The nearest of some sorted values.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[(share * (sorted.len() - 1) as f64).round() as usize]
}

/// The 5% quantile, the mean and the 95% quantile.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [
        quantile(&values, 0.05),
        values.iter().sum::<f64>() / values.len() as f64,
        quantile(&values, 0.95),
    ]
}

/// Of equal width, side by side.
pub struct Bins {
    start: f64,
    pub width: f64,
    count: usize,
}

impl Bins {
    pub fn new(start: f64, end: f64, count: usize) -> Self {
        Self {
            start,
            width: (end - start).max(1e-9 * start.abs()).max(1e-300) / count as f64,
            count,
        }
    }

    pub fn centres(&self) -> impl Iterator<Item = f64> {
        (0..self.count).map(|bin| self.start + (bin as f64 + 0.5) * self.width)
    }

    pub fn counts(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut counts = vec![0.0; self.count];
        let positions = values.map(|value| (value - self.start) / self.width);
        positions
            .filter(|own| (0.0..self.count as f64).contains(own))
            .for_each(|own| counts[own as usize] += 1.0);
        counts
    }

    /// The [`spread`] of each bin's count over the replicates.
    fn replicated(&self, by_row: &[Vec<f64>]) -> Vec<[f64; 3]> {
        let counts: Vec<_> =
            (0..REPLICATES).map(|draw| self.counts(by_row.iter().map(|own| own[draw]))).collect();
        (0..self.count).map(|bin| spread(counts.iter().map(|own| own[bin]))).collect()
    }
}

fn with_legend(mut panel: Panel) -> Panel {
    panel.legend =
        vec![("replicated, 90%".into(), css_colour(0)), ("observed".into(), css_colour(1))];
    panel
}

/// `by_row` has each row's replicates, and `censoring` whether it is censored on the left and on the right.
pub fn panels(
    observed: &[f64],
    censoring: &[[bool; 2]],
    by_row: &[Vec<f64>],
) -> Result<Vec<Panel>> {
    // Replicates are not censored, and no simple curve allows for censoring on the left.
    if censoring.iter().any(|[left, _]| *left) {
        return Ok(Vec::new());
    }
    if censoring.iter().any(|[_, right]| *right) {
        return Ok(vec![survival(observed, censoring, by_row)?]);
    }
    let mut sorted = observed.to_vec();
    sorted.sort_by(f64::total_cmp);
    let [low, high] = [0.01, 0.99].map(|share| quantile(&sorted, share));
    if by_row.iter().flatten().all(|own| own.fract() == 0.0) {
        let span = high - low + 1.0;
        let width = (span / MOST_BINS as f64).ceil();
        let bins = Bins { start: low - 0.5, width, count: (span / width).ceil() as usize };
        return Ok(vec![histogram(&bins, observed, by_row)?, rootogram(&bins, observed, by_row)?]);
    }
    let count = (observed.len().isqrt() + 4).min(MOST_BINS);
    let margin = 0.1 * (high - low);
    Ok(vec![histogram(&Bins::new(low - margin, high + margin, count), observed, by_row)?])
}

fn histogram(bins: &Bins, observed: &[f64], by_row: &[Vec<f64>]) -> Result<Panel> {
    let band =
        bins.centres().zip(bins.replicated(by_row)).map(|(at, [low, _, high])| (at, low, high));
    let real: Vec<_> = bins.centres().zip(bins.counts(observed.iter().copied())).collect();
    let marks = vec![Mark::Band(band.collect()), Mark::Line(real.clone(), 1), Mark::Dots(real, 1)];
    let note = "Tables simulated from the fit should look like the real one, so the line should mostly stay in the band.";
    with_legend(Panel::new("Replicated data", note)).plot(&Plot {
        across: "target",
        up: "rows",
        marks,
    })
}

/// Tukey's hanging rootogram (Kleiber and Zeileis 2016).
fn rootogram(bins: &Bins, observed: &[f64], by_row: &[Vec<f64>]) -> Result<Panel> {
    let expected: Vec<_> = bins
        .centres()
        .zip(bins.replicated(by_row))
        .map(|(at, [_, mean, _])| (at, mean.sqrt()))
        .collect();
    let hang = |(&(at, top), count): (&(f64, f64), f64)| (at, top - count.sqrt(), top);
    let bars: Vec<Span> =
        expected.iter().zip(bins.counts(observed.iter().copied())).map(hang).collect();
    let ground = [(bins.start, 0.0), (bins.start + bins.width * bins.count as f64, 0.0)];
    let marks = vec![Mark::Bars(bars, bins.width), Mark::Ideal(ground), Mark::Line(expected, 1)];
    let note = "Observed frequencies hang from the expected ones. A bar that passes zero is a count that occurs more often than the fit expects.";
    Panel::new("Rootogram", note).plot(&Plot {
        across: "count",
        up: "square root of frequency",
        marks,
    })
}

/// Kaplan and Meier's curve, beside the shares of the replicates that outlast each time.
fn survival(observed: &[f64], censoring: &[[bool; 2]], by_row: &[Vec<f64>]) -> Result<Panel> {
    let mut rows: Vec<(f64, bool)> =
        observed.iter().zip(censoring).map(|(&time, [_, right])| (time, *right)).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut curve = Vec::new();
    let mut share = 1.0;
    for (gone, &(time, is_censored)) in rows.iter().enumerate() {
        curve.push((time, share));
        if !is_censored {
            share *= 1.0 - 1.0 / (rows.len() - gone) as f64;
            curve.push((time, share));
        }
    }
    let outlasting = |time: f64| {
        let share = |draw: usize| {
            by_row.iter().filter(|own| own[draw] > time).count() as f64 / by_row.len() as f64
        };
        let [low, _, high] = spread((0..REPLICATES).map(share));
        (time, low, high)
    };
    let (first, last) = (rows[0].0, rows[rows.len() - 1].0);
    let times = (0..=MOST_BINS).map(|step| first + (last - first) * step as f64 / MOST_BINS as f64);
    let marks = vec![Mark::Band(times.map(outlasting).collect()), Mark::Line(curve, 1)];
    let note = "The Kaplan–Meier curve should mostly stay in the band. It wanders at its end, where few rows are left.";
    with_legend(Panel::new("Survival curves", note)).plot(&Plot {
        across: "time",
        up: "share surviving",
        marks,
    })
}
