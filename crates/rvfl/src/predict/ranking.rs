//! The area under the ROC curve.

/// Rows with their probabilities of each class.
#[derive(Debug, Clone, Default)]
pub(super) struct Ranking {
    /// By class: each row's probability of it, whether it has it, and its weight. Of two classes, the second is enough.
    classes: Vec<Vec<(f64, bool, f64)>>,
}

impl Ranking {
    pub fn add(&mut self, probabilities: &[f64], observed: usize, weight: f64) {
        self.classes.resize(probabilities.len(), Vec::new());
        for (class, &probability) in
            probabilities.iter().enumerate().skip(usize::from(probabilities.len() == 2))
        {
            self.classes[class].push((probability, class == observed, weight));
        }
    }

    /// Fits that lack a class number the others differently, so only those with as many as the first are pooled.
    pub fn merge(&mut self, more: &Self) {
        if self.classes.is_empty() {
            self.classes.clone_from(&more.classes);
        } else if self.classes.len() == more.classes.len() {
            self.classes.iter_mut().zip(&more.classes).for_each(|(rows, more)| rows.extend(more));
        }
    }

    /// The mean over the classes that some rows have and others lack, each against the rest.
    pub fn area(&self) -> Option<f64> {
        let areas: Vec<f64> =
            self.classes.iter().cloned().map(area).filter(|area| !area.is_nan()).collect();
        (!areas.is_empty()).then(|| rvfl_core::stats::mean(&areas))
    }
}

/// The Mann-Whitney statistic, where a tie counts as a half.
fn area(mut rows: Vec<(f64, bool, f64)>) -> f64 {
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut totals, mut ordered_pairs) = ([0.0; 2], 0.0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        let mut weights = [0.0; 2];
        tied.iter().for_each(|&(_, has_class, weight)| weights[usize::from(has_class)] += weight);
        ordered_pairs += weights[1] * (totals[0] + 0.5 * weights[0]);
        totals = [totals[0] + weights[0], totals[1] + weights[1]];
    }
    ordered_pairs / (totals[0] * totals[1])
}
