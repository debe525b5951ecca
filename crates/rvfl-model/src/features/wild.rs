//! Targets that lie so far beyond all others that they must be slips.

use rvfl_core::stats::median;

/// More than this many are a part of the distribution, for the likelihood to model.
const MOST: usize = 3;
/// For each. Fewer show too little of the tails.
const LEAST_ROWS: usize = 20;
/// In root mean squares of the other rows.
const LEAST_DISTANCE: f64 = 10.0;
/// A skewed amount has far values too, but its log has none beyond this.
const LEAST_LOG_DISTANCE: f64 = 6.0;

/// Their positions. Each has over a third of the sum of squares that it and the sound rows make.
pub fn wild_rows(targets: &[f64]) -> Vec<usize> {
    let mut rows = beyond(targets, LEAST_DISTANCE.max((0.5 * targets.len() as f64).sqrt()));
    if !rows.is_empty() && targets.iter().all(|&y| y >= 0.0) {
        // The offset lets zeros have a log.
        let offset = 0.1 * median(targets.iter().copied().filter(|&y| y > 0.0).collect());
        let logs: Vec<f64> = targets.iter().map(|y| (y + offset).ln()).collect();
        let far_in_logs = beyond(&logs, LEAST_LOG_DISTANCE);
        rows.retain(|row| far_in_logs.contains(row));
    }
    rows
}

fn beyond(values: &[f64], distance: f64) -> Vec<usize> {
    let most = MOST.min(values.len() / LEAST_ROWS);
    if most == 0 {
        return Vec::new();
    }
    let centre = median(values.to_vec());
    let mut squares: Vec<(f64, usize)> =
        values.iter().map(|value| (value - centre).powi(2)).zip(0..).collect();
    squares.sort_by(|a, b| b.0.total_cmp(&a.0));
    let stands_apart = |&count: &usize| {
        let rest = &squares[count..];
        let mean_square = rest.iter().map(|(square, _)| square).sum::<f64>() / rest.len() as f64;
        // Where most rows are tied, the others are the signal.
        rest[rest.len() / 4].0 > 0.0 && squares[count - 1].0 > distance * distance * mean_square
    };
    let count = (1..=most).rfind(stands_apart).unwrap_or(0);
    let mut rows: Vec<usize> = squares[..count].iter().map(|(_, row)| *row).collect();
    rows.sort_unstable();
    rows
}
