//! How well the map's pilot predicts rows that it never saw.

use crate::features::Response;
use rvfl_core::stats::Running;
use rvfl_linalg::Matrix;

/// The error on rows that neither tuning nor fitting saw, beside those of two simple models. It is
/// a root mean squared error in the target's units, or a log loss for classes.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct HeldOutError {
    /// Whether the errors are log losses.
    pub is_log_loss: bool,
    /// How many distinct rows were scored.
    pub rows: usize,
    /// Of a quick fit on the same features: least squares, recalibrated for classes.
    pub features: f64,
    /// The standard error of that.
    pub standard_error: f64,
    /// Of a ridge regression on the inputs; `None` if they are too many for direct links.
    pub linear: Option<f64>,
    /// Of the mean, or of the classes' shares.
    pub constant: f64,
}

impl HeldOutError {
    #[doc(hidden)]
    pub fn new(
        is_log_loss: bool,
        rows: usize,
        [features, standard_error, constant]: [f64; 3],
        linear: Option<f64>,
    ) -> Self {
        Self { is_log_loss, rows, features, standard_error, linear, constant }
    }
}

/// What fitting a map leaves for `auto`, for the summary, and for a later map of the noise.
#[derive(Debug, Clone)]
pub struct HeldOut {
    /// For each row of the survey's sample: the response's first output less its held-out score.
    pub residuals: Vec<f64>,
    /// A row's mean say in its own fitted value.
    pub leverage: f64,
    /// `None` for a response on another scale than the target's.
    pub error: Option<HeldOutError>,
}

/// Each row's held-out scores under three models.
pub(super) struct Scores {
    pub features: Matrix,
    pub linear: Option<Matrix>,
    pub constant: Matrix,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Simpler {
    Linear,
    Constant,
}

impl Scores {
    /// The last guard: the model that takes the features' place, if any. Tuning flatters them on most
    /// rows, so over all rows they must be clearly better than a line. On the `unseen` rows, they must
    /// not be clearly worse than either model.
    pub fn fall_back(&mut self, response: &Response, unseen: &[usize]) -> Option<Simpler> {
        /// In log likelihood: odds of about seven to one.
        const CLEARLY: f64 = 2.0;
        /// The rows that a line and the tuning use up. A gain on hardly more than these is chance.
        const SPENT_ROWS: f64 = 6.5;
        let credit = (1.0 - SPENT_ROWS / response.count).max(0.0);
        let count = response.count * unseen.len() as f64 / self.features.rows() as f64;
        let on_unseen = |scores: &Matrix| {
            response.log_likelihood(response.total_loss(scores, unseen.iter().copied()), count)
        };
        let mut simpler = None;
        if let Some(linear) = &self.linear
            && (credit * (response.score(&self.features) - response.score(linear)) < CLEARLY
                || on_unseen(linear) > on_unseen(&self.features) + CLEARLY)
        {
            self.features.clone_from(linear);
            simpler = Some(Simpler::Linear);
        }
        if on_unseen(&self.constant) > on_unseen(&self.features) + CLEARLY {
            self.features.clone_from(&self.constant);
            simpler = Some(Simpler::Constant);
        }
        simpler
    }

    /// Over these rows.
    pub fn error(&self, response: &Response, rows: &[usize]) -> Option<HeldOutError> {
        let unit = response.unit.filter(|_| rows.len() > 1)?;
        let losses = |scores: &Matrix| {
            let mut losses = Running::default();
            response.for_each_loss(scores, rows.iter().copied(), |row, loss| {
                let weight = response.weights[row] + f64::MIN_POSITIVE;
                losses.add(loss / weight, weight);
            });
            losses
        };
        let is_log_loss = response.classes > 0;
        let reported = |loss: f64| if is_log_loss { loss } else { unit * loss.sqrt() };
        let own = losses(&self.features);
        let error_of_mean = (own.variance() / (rows.len() - 1) as f64).sqrt();
        Some(HeldOutError {
            is_log_loss,
            rows: rows.len(),
            features: reported(own.mean),
            standard_error: reported(own.mean + error_of_mean) - reported(own.mean),
            linear: self.linear.as_ref().map(|scores| reported(losses(scores).mean)),
            constant: reported(losses(&self.constant).mean),
        })
    }
}
