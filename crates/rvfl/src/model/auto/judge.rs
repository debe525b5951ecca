//! Scores likelihoods without fitting each, which would multiply the time. Every row has a prediction
//! that did not see it, and each likelihood is scored about those.
//!
//! A score is the log probability of a short interval around the target, never less than its rounding.
//! Unlike a density, that is bounded on tied values, and is the same measure for counts and amounts.

use rvfl_core::stats::{Running, mean, median, quantile, sd, sorted};
use rvfl_lang::{Family, Law, Unary, Zeros};
use rvfl_linalg::Matrix;
use rvfl_model::distribution::Distribution;
use rvfl_model::features::Response;

/// The interval's least width, as a share of the typical error. No one asks for finer predictions.
const WINDOW: f64 = 0.1;
/// Whole numbers that never come down to this are rounded amounts, such as prices, and not counts.
const SMALL_COUNT: f64 = 100.0;
/// A likelihood that can narrow on one value may collapse onto it, if this share of rows has it.
const MOST_TIED: f64 = 0.2;
/// An end of the range with this share of the rows is a bound.
const PILED_UP: f64 = 0.02;
/// Beyond this quartile skewness of its errors, a symmetric likelihood that discounts large ones
/// misses the mean. A tenth of wild values on one side gives 0.07, and exponential noise 0.26.
const MOST_SKEW: f64 = 0.12;

/// In median absolute errors. A Normal goes so far once in a thousand rows.
const FAR: f64 = 5.0;
/// One wild row must not decide the choice alone.
const LEAST_PROBABILITY: f64 = 1e-12;
/// A rating scale spans at most this much, as one from 0 to 10 or 1 to 13 does. Ordered classes give
/// no chance to a value that training lacked, which only such a scale can afford.
const WIDEST_RATING: f64 = 12.0;
/// With a rarer value than this, the scale probably has others that no row shows.
const LEAST_ROWS_PER_RATING: usize = 5;

pub(super) struct Candidate {
    pub preset: &'static str,
    /// For each row.
    pub scores: Vec<f64>,
}

pub(super) struct Judge<'a> {
    targets: &'a [f64],
    weights: Vec<f64>,
    /// Each row's held-out prediction.
    means: Vec<f64>,
    /// Untuned ones, and those predictions.
    features: Matrix,
    typical_error: f64,
    is_whole: bool,
    window: f64,
}

fn law(family: Family) -> Law {
    Law::Family(family, vec![0; family.arity()])
}

impl<'a> Judge<'a> {
    /// `None` if the predictions are exact.
    pub fn new(
        targets: &'a [f64],
        weights: Vec<f64>,
        means: Vec<f64>,
        mut features: Matrix,
    ) -> Option<Self> {
        let errors: Vec<f64> = targets.iter().zip(&means).map(|(y, mean)| y - mean).collect();
        let typical_error = Some(sd(&errors)).filter(|own| *own > 1e-7 * sd(targets))?;
        let least = targets.iter().copied().fold(f64::INFINITY, f64::min);
        let logs = means.iter().map(|own| ((own - least).max(0.0) + 0.2 * typical_error).ln());
        for column in [means.clone(), logs.collect()] {
            let (centre, spread) = (mean(&column), sd(&column).max(f64::MIN_POSITIVE));
            features.append(&column.iter().map(|own| (own - centre) / spread).collect::<Vec<_>>());
        }
        let values = sorted(targets.to_vec());
        let gaps = values.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0);
        let rounding = gaps.fold(f64::INFINITY, f64::min);
        // An odd number of rounding steps, so that the interval ends between possible values.
        let steps = 2.0 * (0.5 * WINDOW * typical_error / rounding).floor() + 1.0;
        let is_whole = targets.iter().all(|y| y.fract() == 0.0);
        Some(Self {
            targets,
            weights,
            means,
            features,
            typical_error,
            is_whole,
            window: steps * rounding,
        })
    }

    /// Those that suit the target's values, `gaussian` first.
    pub fn candidates(&self) -> Vec<Candidate> {
        let mut range = Running::default();
        self.targets.iter().for_each(|&y| range.add(y, 1.0));
        let share_at = |value: f64| mean(&self.each(|row| f64::from(self.targets[row] == value)));
        let is_tied = tied_share(self.targets) > MOST_TIED;
        let is_count = self.is_whole && (0.0..=SMALL_COUNT).contains(&range.least);
        let is_small_count = is_count && range.most <= SMALL_COUNT;
        let has_zeros = range.least == 0.0;
        let is_bounded =
            share_at(range.least).min(share_at(range.most)) >= PILED_UP.max(2.5 / range.weight);

        let even = vec![self.typical_error; self.targets.len()];
        let offer = |preset, is_eligible: bool, scores: &dyn Fn() -> Option<Vec<f64>>| {
            Some(Candidate { preset, scores: is_eligible.then(scores)?? })
        };
        let about_bulk = self.errors_about_bulk();
        let is_shocked = about_bulk.as_deref().is_some_and(is_lopsided);
        let has_symmetric_bulk = about_bulk
            .clone()
            .into_iter()
            .chain([self.each(|row| self.error(row))])
            .any(is_symmetric);
        let offered = [
            offer("gaussian", true, &|| Some(self.normal(&even, None))),
            offer("count", is_count, &|| self.count()),
            offer("zero_inflated", is_count && has_zeros, &|| self.zero_inflated()),
            offer("positive", range.least > 0.0, &|| self.positive()),
            offer("hurdle", has_zeros && share_at(0.0) >= PILED_UP && !is_small_count, &|| {
                self.hurdle()
            }),
            offer("proportion", range.least > 0.0 && range.most < 1.0, &|| self.proportion()),
            offer("bounded", is_bounded, &|| {
                Some(self.normal(&even, Some([range.least, range.most])))
            }),
            offer("ordinal", self.is_whole && range.width() <= WIDEST_RATING, &|| self.ordinal()),
            offer("robust", !is_tied && has_symmetric_bulk && !is_shocked, &|| Some(self.robust())),
            offer("shocks", !is_tied && has_symmetric_bulk && is_shocked, &|| {
                about_bulk.as_deref().map(|errors| self.shocks(errors))
            }),
            offer("heteroscedastic", !is_tied, &|| self.heteroscedastic()),
        ];
        offered.into_iter().flatten().collect()
    }

    fn each(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        (0..self.targets.len()).map(value).collect()
    }

    fn error(&self, row: usize) -> f64 {
        self.targets[row] - self.means[row]
    }

    /// Leave-one-out predictions of `values`, from the rows that `is_counted`.
    fn predict(&self, values: Vec<f64>, is_counted: impl Fn(f64) -> bool) -> Option<Vec<f64>> {
        let weights = self.each(|row| self.weights[row] * f64::from(is_counted(self.targets[row])));
        self.left_out(&values, weights)
    }

    fn left_out(&self, values: &[f64], weights: Vec<f64>) -> Option<Vec<f64>> {
        let centre = rvfl_linalg::dot(values, &weights) / weights.iter().sum::<f64>();
        let response =
            Response::plain(Matrix::column(self.each(|row| values[row] - centre)), weights);
        let residuals = response.left_out(&self.features)?.residuals;
        Some(self.each(|row| values[row] - residuals[(row, 0)]))
    }

    /// Held-out means of the rows that `is_counted`, from a fit to the log of the target plus `offset`.
    fn log_means(&self, offset: f64, is_counted: fn(f64) -> bool) -> Option<Vec<f64>> {
        let is_own = |row: usize| is_counted(self.targets[row]);
        let logs =
            self.each(|row| if is_own(row) { (self.targets[row] + offset).ln() } else { 0.0 });
        let logs = self.predict(logs, is_counted)?;
        let rough = self.each(|row| (logs[row].exp() - 0.7 * offset).max(0.1 * offset));
        let ratio = |row: usize| f64::from(is_own(row)) * self.targets[row] / (rough[row] + offset);
        let expected = |row: usize| f64::from(is_own(row)) * rough[row] / (rough[row] + offset);
        let factor = mean(&self.each(ratio)) / mean(&self.each(expected));
        Some(self.each(|row| (factor * rough[row]).ln()))
    }

    fn chances_of_zero(&self) -> Option<Vec<f64>> {
        let chances =
            self.predict(self.each(|row| f64::from(self.targets[row] == 0.0)), |_| true)?;
        Some(self.each(|row| chances[row].clamp(0.01, 0.99)))
    }

    /// Each row's score, at the best value of one free argument within a factor of `reach` of 1.
    /// At `bounds`, the interval takes in the whole tail.
    fn best_over<const N: usize>(
        &self,
        law: &Law,
        bounds: Option<[f64; 2]>,
        reach: f64,
        arguments: impl Fn(usize, f64) -> [f64; N],
    ) -> Vec<f64> {
        let distribution = Distribution::new(law).expect("it is of one number");
        let at = |log_free: f64| {
            self.each(|row| {
                let (y, arguments) = (self.targets[row], arguments(row, log_free.exp()));
                let [from, to] =
                    [-0.5, 0.5].map(|side| distribution.tails(y + side * self.window, &arguments));
                let probability = match bounds {
                    Some([least, _]) if y == least => to[0],
                    Some([_, most]) if y == most => from[1],
                    _ if to[0] < 0.5 => to[0] - from[0],
                    _ => from[1] - to[1],
                };
                probability.max(LEAST_PROBABILITY).ln()
            })
        };
        at(golden_section(|own| rvfl_linalg::dot(&at(own), &self.weights), reach.ln()))
    }

    fn normal(&self, sds: &[f64], bounds: Option<[f64; 2]>) -> Vec<f64> {
        self.best_over(&law(Family::Normal), bounds, 5.0, |row, factor| {
            [self.means[row], factor * sds[row]]
        })
    }

    fn robust(&self) -> Vec<f64> {
        let errors = sorted(self.each(|row| self.error(row)));
        let centre = quantile(&errors, 0.5);
        self.best_over(&law(Family::StudentT), None, 10.0, |row, factor| {
            [3.0, self.means[row] + centre, 0.2 * factor * self.typical_error]
        })
    }

    fn heteroscedastic(&self) -> Option<Vec<f64>> {
        let size = |row: usize| self.error(row).abs() / self.typical_error;
        let log_sizes = self.predict(self.each(|row| (size(row) + 0.15).ln()), |_| true)?;
        let sds = self.each(|row| self.typical_error * log_sizes[row].exp());
        is_symmetric(self.each(|row| self.error(row) / sds[row])).then(|| self.normal(&sds, None))
    }

    /// A mixture of two Normals, fitted to these errors by EM.
    fn shocks(&self, errors: &[f64]) -> Vec<f64> {
        const STEPS: usize = 20;
        let centre = median(errors.to_vec());
        let reach = FAR * median(errors.iter().map(|error| (error - centre).abs()).collect());
        let mut shocked = self.each(|row| f64::from((errors[row] - centre).abs() > reach));
        let normal = law(Family::Normal);
        let normal = Distribution::new(&normal).expect("it is of one number");
        let mut scores = Vec::new();
        for _ in 0..STEPS {
            let mut parts = [Running::from_moments(f64::EPSILON, centre, 0.0); 2];
            for (row, &error) in errors.iter().enumerate() {
                parts[0].add(error, (1.0 - shocked[row]) * self.weights[row]);
                parts[1].add(error, shocked[row] * self.weights[row]);
            }
            let [usual, shock] = parts.map(|part| {
                let share = part.weight / (parts[0].weight + parts[1].weight);
                // No part is narrower than the window, so its density there is the window's mean.
                let arguments = [part.mean, part.variance().sqrt().max(self.window)];
                self.each(|row| {
                    share * self.window * normal.log_density(errors[row], &arguments).exp()
                        + LEAST_PROBABILITY
                })
            });
            shocked = self.each(|row| shock[row] / (usual[row] + shock[row]));
            scores = self.each(|row| (usual[row] + shock[row]).ln());
        }
        scores
    }

    /// Outliers pull the predictions about, so these errors are about a fit that discounts them.
    fn errors_about_bulk(&self) -> Option<Vec<f64>> {
        const REWEIGHTINGS: usize = 3;
        let mut errors = self.each(|row| self.error(row));
        for _ in 0..REWEIGHTINGS {
            // Cauchy's weights, at their usual scale of about three median errors.
            let scale =
                3.0 * median(errors.iter().map(|own| own.abs()).collect()) + f64::MIN_POSITIVE;
            let weights =
                self.each(|row| self.weights[row] / (1.0 + (errors[row] / scale).powi(2)));
            let means = self.left_out(self.targets, weights)?;
            errors = self.each(|row| self.targets[row] - means[row]);
        }
        Some(errors)
    }

    fn count(&self) -> Option<Vec<f64>> {
        let log_means = self.log_means(1.0, |_| true)?;
        let law = law(Family::NegativeBinomial);
        Some(self.best_over(&law, None, 100.0, |row, shape| [log_means[row], 3.0 * shape]))
    }

    /// The extra zeros are those beyond what the positive counts would give.
    fn zero_inflated(&self) -> Option<Vec<f64>> {
        let (log_means, chances) = (self.log_means(1.0, |y| y > 0.0)?, self.chances_of_zero()?);
        let law = Law::WithZeros(Zeros::Inflated, 0, law(Family::NegativeBinomial).into());
        Some(self.best_over(&law, None, 100.0, |row, shape| {
            let own = (1.0 + log_means[row].exp() / (3.0 * shape)).powf(-3.0 * shape);
            let extra = ((chances[row] - own) / (1.0 - own)).max(1e-3);
            [Unary::Logit.apply(extra), log_means[row], 3.0 * shape]
        }))
    }

    fn positive(&self) -> Option<Vec<f64>> {
        let log_means = self.log_means(0.0, |_| true)?;
        Some(self.best_over(&law(Family::GammaByMean), None, 200.0, |row, shape| {
            [10.0 * shape, log_means[row]]
        }))
    }

    fn hurdle(&self) -> Option<Vec<f64>> {
        let (log_means, chances) = (self.log_means(0.0, |y| y > 0.0)?, self.chances_of_zero()?);
        let law = Law::WithZeros(Zeros::Hurdle, 0, law(Family::GammaByMean).into());
        Some(self.best_over(&law, None, 200.0, |row, shape| {
            [Unary::Logit.apply(chances[row]), 10.0 * shape, log_means[row]]
        }))
    }

    /// A cumulative logit in the held-out predictions, with thresholds that give each value its share.
    fn ordinal(&self) -> Option<Vec<f64>> {
        let in_order = sorted(self.targets.to_vec());
        let runs: Vec<&[f64]> = in_order.chunk_by(|a, b| a == b).collect();
        if runs.len() < 3 || runs.iter().any(|run| run.len() < LEAST_ROWS_PER_RATING) {
            return None;
        }
        let values: Vec<f64> = runs.iter().map(|run| run[0]).collect();
        let at = |log_factor: f64| {
            // A logistic's sd is about 1.8 of its scale.
            let scale = log_factor.exp() * self.typical_error / 1.8;
            let inner =
                values[..values.len() - 1].iter().map(|&value| self.threshold(value, scale));
            let cuts: Vec<f64> =
                [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect();
            self.each(|row| {
                let class = values.partition_point(|&value| value < self.targets[row]);
                let below = |cut: f64| Unary::Sigmoid.apply((cut - self.means[row]) / scale);
                (below(cuts[class + 1]) - below(cuts[class])).max(LEAST_PROBABILITY).ln()
            })
        };
        Some(at(golden_section(|own| rvfl_linalg::dot(&at(own), &self.weights), 5.0_f64.ln())))
    }

    /// The cut under which logistic errors of this scale put as many rows as are at most `value`.
    fn threshold(&self, value: f64, scale: f64) -> f64 {
        /// They find it to a thousandth of a step between ratings.
        const HALVINGS: usize = 15;
        let mut ends = [value - WIDEST_RATING, value + WIDEST_RATING];
        for _ in 0..HALVINGS {
            let cut = 0.5 * (ends[0] + ends[1]);
            let excess = self.each(|row| {
                Unary::Sigmoid.apply((cut - self.means[row]) / scale)
                    - f64::from(self.targets[row] <= value)
            });
            ends[usize::from(rvfl_linalg::dot(&excess, &self.weights) > 0.0)] = cut;
        }
        0.5 * (ends[0] + ends[1])
    }

    fn proportion(&self) -> Option<Vec<f64>> {
        let logits =
            self.predict(self.each(|row| Unary::Logit.apply(self.targets[row])), |_| true)?;
        let law = law(Family::BetaByMean);
        Some(self.best_over(&law, None, 100.0, |row, precision| [logits[row], 30.0 * precision]))
    }
}

/// That of the commonest value.
pub(super) fn tied_share(targets: &[f64]) -> f64 {
    let commonest = sorted(targets.to_vec()).chunk_by(|a, b| a == b).map(<[f64]>::len).max();
    commonest.unwrap_or(0) as f64 / targets.len() as f64
}

/// Whether the far errors lie so much to one side that discounting them would miss the mean.
fn is_lopsided(errors: &[f64]) -> bool {
    /// Standard errors. A handful of far rows never reach it, and so count as slips.
    const CLEARLY: f64 = 2.5;
    let centre = median(errors.to_vec());
    let reach = FAR * median(errors.iter().map(|error| (error - centre).abs()).collect());
    let far: Vec<f64> =
        errors.iter().map(|error| error - centre).filter(|error| error.abs() > reach).collect();
    far.iter().sum::<f64>().abs() > CLEARLY * rvfl_linalg::dot(&far, &far).sqrt()
}

fn is_symmetric(errors: Vec<f64>) -> bool {
    let errors = sorted(errors);
    let [lower, median, upper] = [0.25, 0.5, 0.75].map(|share| quantile(&errors, share));
    // That of the quartile skewness, for Normal errors.
    let standard_error = 1.4 / (errors.len() as f64).sqrt();
    (upper + lower - 2.0 * median).abs() <= (MOST_SKEW + standard_error) * (upper - lower)
}

/// The peak of `height` within `reach` of zero, to about a hundredth of that.
fn golden_section(height: impl Fn(f64) -> f64, reach: f64) -> f64 {
    const RATIO: f64 = std::f64::consts::GOLDEN_RATIO - 1.0;
    let mut ends = [-reach, reach];
    let mut best = ends[0] + RATIO * (ends[1] - ends[0]);
    let mut highest = height(best);
    for _ in 0..9 {
        let tried = ends[0] + ends[1] - best;
        let found = height(tried);
        let worse = if found > highest { std::mem::replace(&mut best, tried) } else { tried };
        ends[usize::from(worse > best)] = worse;
        highest = highest.max(found);
    }
    best
}
