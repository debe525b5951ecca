//! Labelled intervals on a common axis. The page draws them itself, so that labels stay text.

use super::figure;
use super::plot::extent;
use serde::Serialize;

const LONGEST_LABEL: usize = 80;

/// A label with its lower end, its estimate and its upper end.
pub type Labelled = (String, [f64; 3]);

/// Positions are per cent of the axis.
#[derive(Serialize)]
pub struct Intervals {
    rows: Vec<Row>,
    zero: Option<f64>,
    ends: [String; 2],
}

#[derive(Serialize)]
struct Row {
    label: String,
    positions: [f64; 3],
    figures: [String; 3],
}

impl Intervals {
    pub fn new(mut rows: Vec<Labelled>) -> Self {
        rows.retain(|(_, own)| own.iter().all(|value| value.is_finite()));
        let (mut least, mut most) = extent(rows.iter().flat_map(|(_, own)| *own));
        // Zero is worth showing unless it would squeeze the intervals into a corner.
        if least.max(-most) < 2.0 * (most - least) {
            (least, most) = (least.min(0.0), most.max(0.0));
        }
        let position = |value: f64| {
            if most > least {
                (1e3 * (value - least) / (most - least)).round() / 10.0
            } else {
                50.0
            }
        };
        let row = |(label, own): Labelled| Row {
            label: label.chars().take(LONGEST_LABEL).collect(),
            positions: own.map(position),
            figures: own.map(figure),
        };
        Self {
            zero: (least..=most).contains(&0.0).then(|| position(0.0)),
            ends: [least, most]
                .map(|end| if end.is_finite() { figure(end) } else { String::new() }),
            rows: rows.into_iter().map(row).collect(),
        }
    }
}
