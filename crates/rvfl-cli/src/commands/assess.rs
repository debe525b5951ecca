//! `score`, `cv` and `compare`.

use crate::arguments::{Applied, Fitting};
use crate::json::{self, named_scores};
use crate::output::{figure, note, print, print_json, warn};
use crate::progress::with_progress;
use anyhow::Result;
use rvfl::{CrossValidation, Data, Fit, Scores, Split};
use serde_json::json;
use std::path::PathBuf;

const MOST_WARNINGS: usize = 8;

fn table(scores: &Scores, sds: Option<&Scores>) -> String {
    let line = |(index, (name, value)): (usize, (&str, Option<f64>))| {
        let sd = sds
            .and_then(|sds| named_scores(sds)[index].1)
            .map_or_else(String::new, |sd| format!(" ± {}", figure(sd)));
        Some(format!("{name:20}{:>12}{sd}\n", figure(value?)))
    };
    named_scores(scores).into_iter().enumerate().filter_map(line).collect()
}

pub fn score(applied: &Applied, level: f64, as_json: bool) -> Result<()> {
    let (fit, data) = applied.load()?;
    let scores = fit.score(&data, level)?;
    let warnings = fit.warnings_on(&data)?;
    warn(&warnings);
    if !fit.has_uncertainty() {
        note("note", "a baseline has no posterior, so it has no log likelihood or coverage");
    }
    let each = if fit.targets().len() > 1 { fit.score_each(&data, level)? } else { Vec::new() };
    // Classes, censored rows and point estimates have none.
    let bayes_r2 =
        fit.bayes_r2(&data, level).ok().filter(|_| !fit.diagnostics().engine.is_point_estimate());
    if as_json {
        let mut value = json::scores(&scores);
        value["bayes_r2"] = json!(bayes_r2.map(|own| json!({"mean": own.mean, "sd": own.sd, "lower": own.interval.lower, "upper": own.interval.upper})));
        value["warnings"] = json!(warnings);
        value["warning_codes"] = json::warning_codes(&warnings);
        each.iter().for_each(|(name, own)| value["targets"][name] = json::scores(own));
        return print_json(&value);
    }
    let text =
        |scores: &Scores| format!("{:20}{:>12}\n{}", "rows", scores.rows, table(scores, None));
    print(text(&scores))?;
    bayes_r2.iter().try_for_each(|own| {
        print(format_args!("{:20}{:>12} ± {}\n", "bayes_r2", figure(own.mean), figure(own.sd)))
    })?;
    each.iter().try_for_each(|(name, own)| print(format_args!("\n{name}\n{}", text(own))))
}

fn split_name(split: &Split) -> &'static str {
    match split {
        Split::Forward => "forward",
        Split::Group(_) => "grouped",
        _ => "random",
    }
}

pub fn cross_validate(fitting: &Fitting, settings: &CrossValidation, as_json: bool) -> Result<()> {
    let (model, data) = (fitting.model()?, fitting.data()?);
    let found = with_progress(fitting.options(), fitting.verbose, |options| {
        settings.run(&model, &data, options)
    })?;
    warn(&found.warnings[..found.warnings.len().min(MOST_WARNINGS)]);
    if !as_json {
        let (model, engine, folds) = (&found.model, found.engine, found.folds.len());
        print(format_args!(
            "{model}, by {engine}: all held-out rows together, ± the sd over {folds} {} folds\n{}",
            split_name(&found.split),
            table(&found.mean, Some(&found.sd))
        ))?;
        return found.targets.iter().try_for_each(|(name, own)| {
            print(format_args!("\n{name}\n{}", table(&own.mean, Some(&own.sd))))
        });
    }
    let mut value = json::scores(&found.mean);
    value["model"] = json!(found.model);
    value["engine"] = json!(found.engine.to_string());
    value["split"] = json!(split_name(&found.split));
    value["converged"] = json!(found.converged);
    value["warnings"] = json!(found.warnings);
    value["warning_codes"] = json::warning_codes(&found.warnings);
    found.targets.iter().for_each(|(name, own)| value["targets"][name] = json::scores(&own.mean));
    value["folds"] = found.folds.iter().map(json::scores).collect();
    print_json(&value)
}

pub fn compare(data: &Data, paths: &[PathBuf], as_json: bool) -> Result<()> {
    let comparison =
        rvfl::compare(&paths.iter().map(Fit::load).collect::<rvfl::Result<Vec<_>>>()?, data)?;
    let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
    for ranked in &comparison.ranking {
        ranked
            .warnings
            .iter()
            .for_each(|warning| note("warning", &format!("{}: {warning}", names[ranked.index])));
    }
    let method = if comparison.is_leave_one_out { "leave-one-out" } else { "held-out" };
    if as_json {
        let entry = |ranked: &rvfl::Ranked| {
            json!({
                "fit": names[ranked.index],
                "elpd": ranked.elpd,
                "standard_error": ranked.standard_error,
                "difference": ranked.difference,
                "difference_error": ranked.difference_error,
                "stacking_weight": ranked.stacking_weight,
                "warnings": ranked.warnings,
                "warning_codes": json::warning_codes(&ranked.warnings),
            })
        };
        return print_json(
            &json!({"method": method, "fits": comparison.ranking.iter().map(entry).collect::<Vec<_>>()}),
        );
    }
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).max(3);
    print(format_args!(
        "{method} log predictive density, best first\n{:width$}{:>12}{:>9}{:>12}{:>9}{:>10}\n",
        "fit", "elpd", "se", "difference", "se", "stacking"
    ))?;
    comparison.ranking.iter().try_for_each(|ranked| {
        let rvfl::Ranked { index, elpd, standard_error, difference, difference_error, .. } = ranked;
        print(format_args!(
            "{:width$}{elpd:12.2}{standard_error:9.2}{difference:12.2}{difference_error:9.2}{:10.3}\n", names[*index], ranked.stacking_weight
        ))
    })
}
