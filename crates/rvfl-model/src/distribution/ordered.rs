//! `OrderedLogistic(f, cuts)`, under which P(y ≤ k) = sigmoid(cuts\[k\] − f) (McCullagh 1980).

use crate::number::{Array, Tensor};
use rvfl_lang::{FAR, Unary::Softplus};
use std::sync::Arc;

/// `observed` holds each row's class. With a and b its thresholds less f, the probability is written as
/// sigmoid(b) · sigmoid(−a) · (1 − exp(a − b)), which cancels in neither tail.
pub(super) fn log_density<T: Tensor>(observed: &Array, predictor: T, cuts: T) -> T {
    let last = cuts.dims()[0];
    let beyond = |class: usize, end: f64| {
        T::from(Array::from_fn([last + 1, 1, 1], |own, _, _| if own == class { end } else { 0.0 }))
    };
    let lower =
        cuts.pick(&(0..=last).map(|class| class.saturating_sub(1)).collect()) + beyond(0, -FAR);
    let upper =
        cuts.pick(&(0..=last).map(|class| class.min(last - 1)).collect()) + beyond(last, FAR);
    let by_gap = (-(lower.clone() - upper.clone()).exp()).ln_1p();

    let classes: Arc<[usize]> = observed.values().iter().map(|&class| class as usize).collect();
    let too_low = (lower.pick(&classes) - predictor.clone()).unary(Softplus);
    let too_high = (predictor - upper.pick(&classes)).unary(Softplus);
    by_gap.pick(&classes) - too_low - too_high
}

/// Of every class in turn, as in `log_density`.
pub fn log_probabilities(predictor: f64, cuts: &[f64]) -> impl Iterator<Item = f64> {
    (0..=cuts.len()).map(move |class| {
        let lower = class.checked_sub(1).map_or(-FAR, |own| cuts[own]);
        let upper = cuts.get(class).copied().unwrap_or(FAR);
        (-(lower - upper).exp_m1()).ln()
            - Softplus.apply(lower - predictor)
            - Softplus.apply(predictor - upper)
    })
}
