//! Figures 1 to 3, 7 and 8: the published rule, as the parameters of its draws vary.

use super::tasks::{Digits, Trial, UNIFORM, count_finished, each_figure, on_bumps};
use crate::papers::plot::{Line, lines};
use crate::papers::{Settings, heading};
use crate::tally::{mean, with_error};
use anyhow::Result;

struct Sweep {
    family: &'static str,
    parameter: &'static str,
    values: &'static [f64],
    /// There is a line for each scale, if the family has one.
    scales: &'static [Option<f64>],
}

const LEVY: Sweep =
    Sweep { family: "Levy", parameter: "index", values: &[0.5, 1.1, 1.6, 2.0], scales: &[None] };
const CAUCHY: Sweep = Sweep {
    family: "Cauchy",
    parameter: "location",
    values: &[0.0, 0.2, 0.9, 2.0],
    scales: &[Some(0.1), Some(0.3), Some(1.0)],
};
const WEIBULL: Sweep = Sweep {
    family: "Weibull",
    parameter: "shape",
    values: &[0.2, 0.5, 1.0, 1.9, 3.0],
    scales: &[Some(0.2), Some(1.9)],
};

impl Sweep {
    fn line(&self, scale: Option<f64>, measure: &impl Fn(&str) -> Result<f64>) -> Result<Line> {
        let family = self.family;
        let point = |&value: &f64| {
            let draw = match scale {
                Some(scale) => format!("{family}({value}, {scale})"),
                None => format!("{family}({value})"),
            };
            Ok((value, measure(&draw)?))
        };
        let name = scale.map_or(family.to_owned(), |scale| format!("scale {scale}"));
        Ok((name, self.values.iter().map(point).collect::<Result<_>>()?))
    }
}

/// A plot for each sweep, with uniform draws as a level line to compare with.
fn plot(
    settings: &Settings,
    [task, measured]: [&str; 2],
    sweeps: &[Sweep],
    measure: impl Fn(&str) -> Result<f64>,
) -> Result<()> {
    let uniform = measure(UNIFORM)?;
    for sweep in sweeps {
        let level = sweep.values.iter().map(|&value| (value, uniform)).collect();
        let mut curves = vec![("uniform".to_owned(), level)];
        for &scale in sweep.scales {
            curves.push(sweep.line(scale, &measure)?);
        }
        lines(
            &settings.out.join(format!("{task}-{}.svg", sweep.family.to_lowercase())),
            &format!("{} draws on the {task}", sweep.family),
            [sweep.parameter, measured],
            &curves,
        )?;
    }
    Ok(())
}

pub fn run(settings: &Settings) -> Result<()> {
    let count = settings.trials(5);
    heading(
        &format!("Sweeps on three bumps, over {count} trials"),
        &["draw"],
        &["finished", "nodes"],
    );
    plot(settings, ["bumps", "mean nodes"], &[LEVY, CAUCHY, WEIBULL], |draw| {
        let trials = on_bumps("published", draw, count)?;
        let nodes = each_figure(&trials, Trial::nodes);
        println!("| `{draw}` | {} | {} |", count_finished(&trials), with_error(&nodes, 1));
        Ok(mean(&nodes))
    })?;

    let digits = Digits::load(settings)?;
    heading(
        &format!("Sweeps on digits, over {} splits", digits.splits),
        &["draw"],
        &["nodes", "training RMSE", "test accuracy"],
    );
    plot(settings, ["digits", "training RMSE"], &[LEVY, CAUCHY], |draw| {
        let trials = digits.by_published_rule(draw)?;
        let errors = each_figure(&trials, |trial| trial.error_at(usize::MAX));
        println!(
            "| `{draw}` | {:.0} | {} | {} |",
            mean(&each_figure(&trials, Trial::nodes)),
            with_error(&errors, 3),
            with_error(&each_figure(&trials, |trial| trial.test_score), 3)
        );
        Ok(mean(&errors))
    })
}
