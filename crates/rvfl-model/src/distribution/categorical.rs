//! `Categorical(logit)`, whose one argument has a value for each class.

use crate::number::{Array, Tensor};

/// `observed` holds each row's class.
pub(super) fn log_density<T: Tensor>(observed: &Array, logits: T) -> T {
    let [entries, classes, draws] = logits.dims();
    let given = logits.array();
    // Subtracting the largest logit changes nothing, and keeps the exponentials in range.
    let largest = Array::from_fn([entries, 1, draws], |entry, _, draw| {
        rvfl_core::stats::largest((0..classes).map(|class| given.at(entry, class, draw)))
    });
    let gaps = logits - T::from(largest);
    let rows = observed.dims[0];
    let is_own = Array::from_fn([rows, classes, 1], |row, class, _| {
        f64::from(observed.values()[row] == class as f64)
    });
    let own = (gaps.clone() * T::from(is_own)).sum_to([rows, 1, draws]);
    own - gaps.exp().sum_to([entries, 1, draws]).ln()
}
