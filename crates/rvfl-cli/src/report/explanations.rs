//! Why a few rows got their predictions.

use super::{Panel, figure};
use rvfl::{Data, Explain, Fit};

const SHOWN_INPUTS: usize = 8;
/// Each of the background's rows costs two predictions for each input.
const BACKGROUND_ROWS: usize = 50;

/// Of the rows with the lowest, the middle and the highest prediction. `rows` are the sample's positions in the user's table.
/// `None` for a model that cannot be explained so.
pub fn panel(fit: &Fit, sample: &Data, rows: &[usize]) -> Option<Panel> {
    let prediction =
        fit.predict(sample).ok().filter(|_| fit.columns().len() > 1 && !rows.is_empty())?;
    let heights = prediction
        .points()
        .or_else(|_| prediction.probabilities().map(|all| all.iter().map(|own| own[0]).collect()))
        .ok()?;
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by(|&a, &b| heights[a].total_cmp(&heights[b]));
    let chosen = [0, order.len() / 2, order.len() - 1].map(|rank| order[rank]);
    let background =
        sample.select((0..rows.len()).step_by(rows.len().div_ceil(BACKGROUND_ROWS))).ok()?;
    let found =
        Explain::new().background(&background).of(fit, &sample.select(chosen).ok()?).ok()?;

    let mut inputs: Vec<usize> = (0..found.inputs.len()).collect();
    let size =
        |input: usize| found.rows.iter().map(|row| row.contributions[input].abs()).sum::<f64>();
    inputs.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
    let others = inputs.split_off(inputs.len().min(SHOWN_INPUTS));
    let line = |label: &str, of: &dyn Fn(&rvfl::Explanation) -> f64| {
        [label.to_owned()].into_iter().chain(found.rows.iter().map(|row| figure(of(row)))).collect()
    };
    let heading = |(own, row): (&usize, &rvfl::Explanation)| {
        format!(
            "row {}{}",
            rows[*own] + 1,
            row.class.as_ref().map_or(String::new(), |class| format!(": {class}"))
        )
    };
    let mut table = vec![
        [String::new()].into_iter().chain(chosen.iter().zip(&found.rows).map(heading)).collect(),
        line("baseline", &|row| row.baseline),
    ];
    table.extend(
        inputs.iter().map(|&input| line(&found.inputs[input], &|row| row.contributions[input])),
    );
    table.extend((!others.is_empty()).then(|| {
        line("the others", &|row| others.iter().map(|&input| row.contributions[input]).sum())
    }));
    table.push(line("prediction", &|row| row.mean));
    let note = "Each input's Shapley contribution to a low, a middle and a high prediction, against this table's rows.";
    Some(Panel { table, ..Panel::new("Three rows explained", note) })
}
