//! A saved fit holds no training row, unless it was asked to.

use crate::support::*;
use ciborium::Value;
use rvfl::{Data, Fit, Model, Options};
use rvfl_examples::Simulator;

const ROWS: usize = 150;
const INPUTS: [&str; 3] = ["a", "b", "c"];

/// Each row's inputs, which have so many digits that nothing else equals them.
fn planted(seed: u64) -> Vec<[f64; 3]> {
    let mut random = Simulator::new(seed);
    (0..ROWS)
        .map(|_| [random.uniform(100.0, 200.0), random.normal(), random.normal().exp()])
        .collect()
}

/// With a target that suits the preset.
fn table_for(preset: &str, inputs: &[[f64; 3]]) -> Data {
    let mut random = Simulator::new(7);
    let row = |&[a, b, c]: &[f64; 3]| {
        let signal = (a - 150.0) / 50.0 + 0.5 * b + 0.5 * random.normal();
        let y = match preset {
            "binary" => f64::from(signal > 0.0),
            "classify" | "ordinal" => signal.round().clamp(-1.0, 1.0),
            "count" | "zero_inflated" => random.poisson(signal.exp()),
            "positive" => signal.exp(),
            "hurdle" => signal.max(0.0),
            "proportion" => 1.0 / (1.0 + (-signal).exp()),
            "bounded" => signal.clamp(-1.0, 1.0),
            _ => signal,
        };
        [a, b, c, y]
    };
    table(["a", "b", "c", "y"], &inputs.iter().map(row).collect::<Vec<_>>())
}

/// Every number in the file under the name of its array, or of `manifest`, those in text included.
fn numbers(fit: &Fit) -> Vec<(String, Vec<f64>)> {
    fn walk(value: &Value, found: &mut Vec<f64>) {
        match value {
            Value::Float(number) => found.push(*number),
            Value::Text(text) => {
                found.extend(text.split(['`', ' ']).filter_map(|word| word.parse::<f64>().ok()))
            }
            Value::Bytes(bytes) => {
                found.extend(bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
                found.extend(
                    bytes.as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes))),
                );
            }
            Value::Array(items) => items.iter().for_each(|item| walk(item, found)),
            Value::Map(entries) => entries.iter().for_each(|(_, item)| walk(item, found)),
            _ => {}
        }
    }
    let body: Value = ciborium::from_reader(&fit.to_bytes()[24..]).unwrap();
    let [manifest, (_, arrays)] = &body.as_map().unwrap()[..] else {
        panic!("the body has other parts")
    };
    let of_part = |(name, part): &(Value, Value)| {
        let mut found = Vec::new();
        walk(part, &mut found);
        (name.as_text().unwrap().to_owned(), found)
    };
    arrays.as_map().unwrap().iter().chain([manifest]).map(of_part).collect()
}

/// How many rows have all their inputs anywhere in the file, in either precision: as they are, or standardised.
fn rows_found(fit: &Fit, rows: &[[f64; 3]]) -> usize {
    let held: std::collections::HashSet<u32> = numbers(fit)
        .into_iter()
        .flat_map(|(_, numbers)| numbers)
        .map(|number| (number as f32).to_bits())
        .collect();
    let moments = [0, 1, 2].map(|input| {
        let average = |of: &dyn Fn(f64) -> f64| {
            rows.iter().map(|row| of(row[input])).sum::<f64>() / rows.len() as f64
        };
        let mean = average(&|value| value);
        (mean, average(&|value| (value - mean).powi(2)).sqrt())
    });
    let is_held = |row: &[f64; 3], moments: [(f64, f64); 3]| {
        row.iter()
            .zip(moments)
            .all(|(value, (mean, sd))| held.contains(&(((value - mean) / sd) as f32).to_bits()))
    };
    rows.iter().filter(|row| is_held(row, [(0.0, 1.0); 3]) || is_held(row, moments)).count()
}

/// A cone or a bump has its tip at its centre, so a node that is centred on a row is highest there.
#[test]
fn no_node_is_centred_on_a_row() {
    let rows = planted(0);
    let source = "let h = rvfl(x, tune = false, nodes = 200); w[h] ~ Normal(0, 1); observe standardize(y) ~ Normal(dot(h, w), 1);";
    let fit = fit(source, &table_for("gaussian", &rows));
    let features = |step: f64| {
        let moved = rows.iter().map(|&[a, b, c]| [a + 30.0 * step, b + step, c + step]);
        fit.features("h", &Data::from_rows(INPUTS, moved).unwrap()).unwrap().concat()
    };
    let [before, here, after] = [-1e-4, 0.0, 1e-4].map(features);
    let tips = (0..here.len()).filter(|&i| {
        here[i] > before[i].max(after[i])
            && (before[i] - after[i]).abs() < 0.01 * (here[i] - after[i])
    });
    assert_eq!(tips.count(), 0);
}

#[test]
#[ignore = "slow"]
fn no_preset_saves_a_row_before_or_after_an_update() {
    let (first, later) = (planted(0), planted(1));
    // These rows are no series.
    for name in Model::presets().into_iter().filter(|name| *name != "series") {
        let fit = preset(name, &table_for(name, &first));
        assert_eq!((rows_found(&fit, &first), fit.kept_rows()), (0, 0), "{name}");
        if fit.has_uncertainty() {
            let updated =
                Fit::from_bytes(&fit.to_bytes()).unwrap().update(&table_for(name, &later)).unwrap();
            assert_eq!(
                (rows_found(&updated, &first), rows_found(&updated, &later)),
                (0, 0),
                "{name}"
            );
            assert_eq!(updated.summary().rows, 2 * ROWS);
        }
    }
}

#[test]
fn rows_are_saved_when_asked_for_and_can_be_stripped() {
    let (first, later) = (planted(0), planted(1));
    for name in ["gaussian", "robust"] {
        let options = Options::new().keep_rows(true);
        let fit =
            Model::preset(name).unwrap().fit_with(&table_for(name, &first), &options).unwrap();
        assert_eq!((rows_found(&fit, &first), fit.kept_rows()), (ROWS, ROWS));
        assert_eq!(rows_found(&fit.without_kept_rows(), &first), 0);
        let more = table_for(name, &later);
        assert_eq!(rows_found(&fit.update(&more).unwrap(), &later), ROWS);
        let stripped = fit.update_with(&more, &Options::new().keep_rows(false)).unwrap();
        assert_eq!(rows_found(&stripped, &first) + rows_found(&stripped, &later), 0);
    }
}

#[test]
fn the_warnings_of_an_update_do_not_quote_its_rows() {
    let strange = [9_876.543_21, -765.432_19, 8_765.432_98];
    let updated = preset("gaussian", &table_for("gaussian", &planted(0)))
        .update(&table_for("gaussian", &[strange]))
        .unwrap();
    for name in INPUTS {
        assert!(warns(updated.warnings(), &format!("`{name}` is far outside")));
    }
    assert!(
        numbers(&updated)
            .iter()
            .all(|(_, numbers)| strange.iter().all(|value| !numbers.contains(value)))
    );
}

#[test]
fn a_fit_in_an_earlier_format_loses_its_sample_of_rows_when_it_is_saved_again() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-2/preset-gaussian.fit");
    let fit = Fit::load(path).unwrap();
    assert!(
        numbers(&fit)
            .iter()
            .all(|(name, _)| !name.starts_with("sample") && !name.starts_with("kept"))
    );
    let again = Fit::from_bytes(&fit.to_bytes()).unwrap();
    assert!(
        again.summary().maps == fit.summary().maps
            && fit.summary().maps[0].inputs[0].relevance.is_some()
    );
}
