//! Tables 2 and 3, and the curves of error against nodes.

use super::tasks::{Digits, Trial, UNIFORM, count_finished, each_figure, on_bumps};
use crate::papers::plot::{Line, lines, numbered};
use crate::papers::{Settings, heading};
use crate::tally::{Tally, mean, median, with_error};
use anyhow::Result;

/// The paper does not give the mixture's parameters.
const MIXTURE: &str = "Mixture(0.5, Normal(0, 1), Laplace(0, 1))";
/// Each draw, with the paper's node count and RMSE. The paper calls the Weibull's 1.9 a location,
/// which it has none of, so both orders of shape and scale are tried.
const TABLE_2: [(&str, [&str; 2]); 6] = [
    (UNIFORM, ["75", "0.0025"]),
    ("Levy(1.1)", ["70", "0.0010"]),
    ("Cauchy(0.9, 0.1)", ["59", "0.0057"]),
    ("Weibull(1.9, 0.2)", ["63", "0.0037"]),
    ("Weibull(0.2, 1.9)", ["63", "0.0037"]),
    (MIXTURE, ["70", "0.0020"]),
];
/// Each draw, with the paper's training and test accuracy.
const TABLE_3: [(&str, [&str; 2]); 4] = [
    (UNIFORM, ["0.940", "0.912"]),
    ("Levy(1.6)", ["0.949", "0.917"]),
    ("Cauchy(0.2, 0.3)", ["0.954", "0.924"]),
    (MIXTURE, ["0.947", "0.915"]),
];

/// The mean training error against the number of nodes.
fn curve(rule: &str, draw: &str, trials: &[Trial], most: usize, scale: fn(f64) -> f64) -> Line {
    let name = match (rule, draw) {
        ("exact", _) => "exact rule",
        (_, UNIFORM) => "uniform",
        (_, MIXTURE) => "mixture",
        _ => draw,
    };
    let error = |nodes| mean(&each_figure(trials, |trial| trial.error_at(nodes)));
    numbered(name, (1..=most).map(error).map(scale))
}

pub fn bumps(settings: &Settings, tally: &mut Tally) -> Result<()> {
    let (count, mut curves) = (settings.trials(100), Vec::new());
    heading(
        &format!("Table 2: three bumps, over {count} trials"),
        &["rule", "draw"],
        &["finished", "nodes", "paper", "test RMSE", "median", "paper"],
    );
    let mut row = |rule: &str, draw: &str, [paper_nodes, paper_rmse]: [&str; 2]| {
        let trials = on_bumps(rule, draw, count)?;
        let nodes = each_figure(&trials, Trial::nodes);
        let errors = each_figure(&trials, |trial| trial.test_score);
        println!(
            "| {rule} | `{draw}` | {} | {} | {paper_nodes} | {} | {:.4} | {paper_rmse} |",
            count_finished(&trials),
            with_error(&nodes, 1),
            with_error(&errors, 4),
            median(errors.clone())
        );
        curves.push(curve(rule, draw, &trials, 100, f64::log10));
        anyhow::Ok((mean(&nodes), mean(&errors)))
    };
    for (draw, paper) in TABLE_2 {
        row("published", draw, paper)?;
    }
    let (nodes, rmse) = row("exact", UNIFORM, ["", ""])?;
    tally
        .require(rmse <= 0.003 && nodes <= 25.0, "the default rule fits three bumps with 25 nodes");
    lines(&settings.out.join("bumps.svg"), "Three bumps", ["nodes", "log₁₀ training RMSE"], &curves)
}

pub fn digits(settings: &Settings, tally: &mut Tally) -> Result<()> {
    let (digits, mut curves) = (Digits::load(settings)?, Vec::new());
    heading(
        &format!("Table 3: digits, over {} splits", digits.splits),
        &["rule", "draw"],
        &["nodes", "training accuracy", "paper", "test accuracy", "paper"],
    );
    let mut row = |rule, draw, trials: Vec<Trial>, [paper_training, paper_test]: [&str; 2]| {
        let accuracies = each_figure(&trials, |trial| trial.test_score);
        println!(
            "| {rule} | `{draw}` | {:.0} | {} | {paper_training} | {} | {paper_test} |",
            mean(&each_figure(&trials, Trial::nodes)),
            with_error(&each_figure(&trials, |trial| trial.training_score), 3),
            with_error(&accuracies, 3)
        );
        curves.push(curve(rule, draw, &trials, digits.published_nodes, |error| error));
        mean(&accuracies)
    };
    for (draw, paper) in TABLE_3 {
        row("published", draw, digits.by_published_rule(draw)?, paper);
    }
    let exact = digits.run(if settings.quick { "nodes = 20" } else { "nodes = 700" })?;
    let accuracy = row("exact", UNIFORM, exact, ["", ""]);
    tally.require(accuracy >= 0.924, "an SCN classifies 92.4% of digits");
    lines(&settings.out.join("digits.svg"), "Digits", ["nodes", "training RMSE"], &curves)
}
