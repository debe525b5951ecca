//! How well the map's pilot predicts rows that it never saw.

use rvfl_model::features::Response;

use rvfl_linalg::Matrix;

/// Each row's held-out scores under three models.
pub struct Scores {
    pub features: Matrix,
    pub linear: Option<Matrix>,
    pub constant: Matrix,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Simpler {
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

    /// The line's root mean squared error in the target's units, or its log loss.
    pub fn linear_error(&self, response: &Response) -> Option<f64> {
        let unit = response.unit?;
        let counted = response.counted_in_full();
        let loss = counted.total_loss(self.linear.as_ref()?, 0..counted.weights.len())
            / counted.weights.iter().sum::<f64>();
        Some(if response.classes > 0 { loss } else { unit * loss.sqrt() })
    }
}
