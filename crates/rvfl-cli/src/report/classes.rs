//! How well a fit predicts classes: a confusion matrix and a reliability plot.

use super::Panel;
use super::plot::{Mark, Plot};
use super::replicates::{REPLICATES, spread};
use anyhow::{Context, Result};
use rvfl::{Data, Fit};

const BINS: usize = 10;

pub fn panels(fit: &Fit, data: &Data, target: &str) -> Result<Vec<Panel>> {
    let (classes, prediction) = (fit.classes(), fit.predict(data)?);
    let position = |label: &str| {
        let is_alike = |class: &String| {
            class.to_lowercase() == label.to_lowercase()
                || class.parse::<f64>().is_ok_and(|number| label.parse() == Ok(number))
        };
        classes
            .iter()
            .position(|class| class == label)
            .or_else(|| classes.iter().position(is_alike))
            .with_context(|| format!("unknown class `{label}`"))
    };
    let observed =
        data.labels(target)?.iter().map(|label| position(label)).collect::<Result<Vec<_>>>()?;
    let mut counts = vec![vec![0_usize; classes.len()]; classes.len()];
    for (&truth, guess) in observed.iter().zip(prediction.classes()?) {
        counts[truth][position(guess)?] += 1;
    }
    let heading = [String::new()].into_iter().chain(classes.iter().cloned()).collect();
    let lines = classes.iter().zip(&counts).map(|(class, counts)| {
        [class.clone()].into_iter().chain(counts.iter().map(usize::to_string)).collect()
    });
    let table = [heading].into_iter().chain(lines).collect();
    let mut panels = vec![Panel {
        table,
        ..Panel::new("Confusion matrix", "Observed classes down the side, predicted ones across.")
    }];
    if fit.has_uncertainty() {
        if !fit.predicts_numbers() {
            panels.push(replicated(fit, data, &observed)?);
        }
        // Rows, their total probability, and how many came true.
        let mut bins = [[0.0; 3]; BINS];
        for (&truth, probabilities) in observed.iter().zip(prediction.probabilities()?) {
            for (class, &probability) in probabilities.iter().enumerate() {
                let bin = &mut bins[((probability * BINS as f64) as usize).min(BINS - 1)];
                *bin = [bin[0] + 1.0, bin[1] + probability, bin[2] + f64::from(class == truth)];
            }
        }
        let points: Vec<_> = bins
            .iter()
            .filter(|bin| bin[0] > 0.0)
            .map(|[count, probability, hits]| (probability / count, hits / count))
            .collect();
        let marks = vec![
            Mark::Ideal([(0.0, 0.0), (1.0, 1.0)]),
            Mark::Line(points.clone(), 0),
            Mark::Dots(points, 0),
        ];
        let note = "Honest probabilities lie on the diagonal.";
        panels.push(Panel::new("Reliability", note).plot(&Plot {
            across: "predicted probability",
            up: "share that came true",
            marks,
        })?);
    }
    Ok(panels)
}

/// How often each class occurs, really and in tables simulated from the fit.
fn replicated(fit: &Fit, data: &Data, observed: &[usize]) -> Result<Panel> {
    let rows: Vec<usize> =
        (0..observed.len()).step_by(observed.len().div_ceil(super::PLOTTED_ROWS)).collect();
    let by_row =
        fit.joint_draws(REPLICATES, 0)?.observations(&data.select(rows.iter().copied())?)?;
    let line = |(class, label): (usize, &String)| {
        let count =
            |draw: usize| by_row.iter().filter(|own| own[draw] as usize == class).count() as f64;
        let [low, _, high] = spread((0..REPLICATES).map(count));
        let real = rows.iter().filter(|&&row| observed[row] == class).count();
        vec![label.clone(), real.to_string(), format!("{low} to {high}")]
    };
    let heading = ["", "observed", "replicated, 90%"].map(String::from).to_vec();
    let table = [heading].into_iter().chain(fit.classes().iter().enumerate().map(line)).collect();
    Ok(Panel {
        table,
        ..Panel::new(
            "Replicated data",
            "Tables simulated from the fit should have about as many of each class.",
        )
    })
}
