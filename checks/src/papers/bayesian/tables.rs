//! Tables II to IV. Errors are standard errors over the folds.

use super::methods::{self, CLASSIC, Method};
use super::protocol::{Extra, FOLDS, Outcome, Protocol};
use super::published::{Accuracy, LASSO_EXPONENTS, SETS, Set, Sparsity};
use crate::datasets::{Junk, fold, load, spoil};
use crate::papers::{Settings, heading};
use crate::tally::{Tally, mean, median, with_error};
use anyhow::{Context, Result};
use rvfl::Model;

fn sets(settings: &Settings) -> impl Iterator<Item = &'static Set> {
    let is_wanted = |set: &&Set| {
        settings.sets.is_empty() || settings.sets.iter().any(|wanted| wanted == set.name)
    };
    SETS.iter().filter(is_wanted).take(if settings.quick { 2 } else { SETS.len() })
}

fn title(settings: &Settings, subject: &str) -> String {
    format!("{subject}, over {} folds", settings.trials(FOLDS))
}

fn explained_variances(outcomes: &[Outcome]) -> Vec<f64> {
    outcomes.iter().map(|outcome| outcome.explained_variance).collect()
}

fn r2s(outcomes: &[Outcome]) -> Vec<f64> {
    outcomes.iter().map(|outcome| outcome.r2).collect()
}

pub fn table_2(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(
        &title(settings, "Table II"),
        &["data", "method"],
        &[
            "R²",
            "paper",
            "R², training ranges",
            "explained variance",
            "paper",
            "MSE",
            "paper",
            "ms",
        ],
    );
    for set in sets(settings) {
        let protocol = Protocol::new(settings, set.name, Extra::Ranges)?;
        let strict = Protocol::new(settings, set.name, Extra::Nothing)?;
        let row = |name: &str, model: Model, [r2, explained, squared_error]: Accuracy| {
            let method = Method::from(model);
            let outcomes = protocol.run(&method)?;
            let errors: Vec<f64> = outcomes.iter().map(|outcome| outcome.squared_error).collect();
            println!(
                "| {} | {name} | {} | {r2:.3} | {} | {:.3} | {explained:.3} | {:.4} | {squared_error:.4} | {:.0} |",
                set.name,
                with_error(&r2s(&outcomes), 3),
                with_error(&r2s(&strict.run(&method)?), 3),
                mean(&explained_variances(&outcomes)),
                mean(&errors),
                1e3 * strict.seconds(&method)?
            );
            anyhow::Ok(mean(&r2s(&outcomes)) - r2)
        };
        row("ridge", methods::ridge()?, set.accuracy[0])?;
        let lead = row("B-RVFL", methods::b_rvfl(CLASSIC)?, set.accuracy[1])?;
        tally.require(lead >= -0.01, format!("B-RVFL is within 0.01 of Table II on {}", set.name));
    }
    Ok(())
}

fn sparsity_heading(settings: &Settings, subject: &str) {
    heading(
        &title(settings, subject),
        &["data", "method"],
        &["explained variance", "paper", "nodes removed, %", "paper"],
    );
}

/// Prints a row of Table III, and returns our figures.
fn sparsity_row(
    settings: &Settings,
    set: &Set,
    name: &str,
    model: Model,
    [paper_explained, paper_removed]: Sparsity,
) -> Result<Sparsity> {
    let outcomes = Protocol::new(settings, set.name, Extra::Ranges)?.run(&model.into())?;
    let explained = explained_variances(&outcomes);
    let removed = mean(&outcomes.iter().map(|outcome| outcome.percent_removed).collect::<Vec<_>>());
    println!(
        "| {} | {name} | {} | {paper_explained:.3} | {removed:.0} | {paper_removed:.0} |",
        set.name,
        with_error(&explained, 3)
    );
    Ok([mean(&explained), removed])
}

pub fn table_3(settings: &Settings, tally: &mut Tally) -> Result<()> {
    sparsity_heading(settings, "Table III");
    for set in sets(settings) {
        let [explained, removed] =
            sparsity_row(settings, set, "ARD-RVFL", methods::ard_rvfl()?, set.ard)?;
        tally.require(
            explained >= set.ard[0] - 0.015 && removed >= set.ard[1],
            format!("ARD-RVFL matches Table III on {}", set.name),
        );
    }
    Ok(())
}

pub fn lasso(settings: &Settings) -> Result<()> {
    sparsity_heading(settings, "Table III's LASSO rows, by least penalty");
    for set in sets(settings) {
        for (exponent, paper) in LASSO_EXPONENTS.into_iter().zip(set.lasso) {
            let name = format!("LASSO, 2^{exponent}");
            sparsity_row(settings, set, &name, methods::lasso(exponent)?, paper)?;
        }
    }
    Ok(())
}

pub fn table_4(settings: &Settings) -> Result<()> {
    heading(
        &title(settings, "Table IV: explained variance with 25% junk rows"),
        &["data", "method"],
        &["mean", "paper", "median", "fits that warn"],
    );
    let methods = [
        ("ridge", methods::ridge()?.into()),
        ("B-RVFL", methods::b_rvfl(CLASSIC)?.into()),
        ("VAR-RVFL", methods::var_rvfl()),
    ];
    for set in sets(settings) {
        let protocol = Protocol::new(settings, set.name, Extra::JunkRows)?;
        for ((name, method), paper) in methods.iter().zip(set.with_junk) {
            let outcomes = protocol.run(method)?;
            println!(
                "| {} | {name} | {} | {paper:.3} | {:.3} | {} |",
                set.name,
                with_error(&explained_variances(&outcomes), 3),
                median(explained_variances(&outcomes)),
                outcomes.iter().filter(|outcome| !outcome.is_trustworthy).count()
            );
        }
    }
    Ok(())
}

pub fn robust(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(
        &title(settings, "Table IV: explained variance with 25% junk rows"),
        &["data"],
        &["robust", "paper's VAR-RVFL", "paper's best"],
    );
    let method = Model::preset("robust")?.into();
    for set in sets(settings) {
        let outcomes = Protocol::new(settings, set.name, Extra::JunkRows)?.run(&method)?;
        let explained = explained_variances(&outcomes);
        let (variational, best) = (set.with_junk[2], set.with_junk.into_iter().fold(0.0, f64::max));
        println!("| {} | {} | {variational:.3} | {best:.3} |", set.name, with_error(&explained, 3));
        tally.require(
            mean(&explained) >= (variational - 0.01).max(best - 0.03),
            format!("robust matches Table IV on {}", set.name),
        );
    }
    if sets(settings).any(|set| set.name == "concrete") {
        junk_targets(settings, tally)?;
    }
    Ok(())
}

/// The paper's junk lies away from the real rows, where a flexible map can set it aside. Junk
/// targets lie among them, so only the likelihood can.
fn junk_targets(settings: &Settings, tally: &mut Tally) -> Result<()> {
    let (training, test) = fold(&load(&settings.data, "concrete.csv")?, 0, FOLDS, 0)?;
    let training = spoil(&training, Junk::Targets, 0)?;
    let rmse =
        |preset| Model::preset(preset)?.fit(&training)?.score(&test, 0.9)?.rmse.context("no RMSE");
    let (robust, gaussian) = (rmse("robust")?, rmse("gaussian")?);
    println!(
        "\nConcrete with a quarter of its targets replaced, on clean rows of one fold: RMSE {robust:.2} for robust, {gaussian:.2} for gaussian"
    );
    tally.require(robust < 0.8 * gaussian, "robust clearly beats gaussian under junk targets");
    Ok(())
}

pub fn scn_coverage(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(
        &title(settings, "B-RVFL's priors over scn(x)"),
        &["data"],
        &["coverage of 90% intervals", "R²"],
    );
    let method = methods::b_rvfl("scn(x)")?.into();
    for set in sets(settings) {
        let outcomes = Protocol::new(settings, set.name, Extra::Nothing)?.run(&method)?;
        let coverage: Option<Vec<f64>> = outcomes.iter().map(|outcome| outcome.coverage).collect();
        let coverage = coverage.context("no intervals")?;
        let r2 = r2s(&outcomes);
        println!("| {} | {} | {} |", set.name, with_error(&coverage, 3), with_error(&r2, 3));
        tally.require(
            (0.86..=0.94).contains(&mean(&coverage)),
            format!("intervals over scn(x) hold on {}", set.name),
        );
    }
    Ok(())
}

pub fn depth(settings: &Settings) -> Result<()> {
    heading(&title(settings, "R² by depth"), &["data", "map"], &["1 layer", "2", "3"]);
    for set in sets(settings) {
        let protocol = Protocol::new(settings, set.name, Extra::Ranges)?;
        for (map, nodes) in [("classic_rvfl", 480), ("scn", 96)] {
            let r2 = |layers: usize| {
                let method = methods::b_rvfl(&format!(
                    "{map}(x, nodes = {}, layers = {layers})",
                    nodes / layers
                ))?
                .into();
                Ok(with_error(&r2s(&protocol.run(&method)?), 3))
            };
            println!(
                "| {} | `{map}` | {} |",
                set.name,
                (1..=3).map(r2).collect::<Result<Vec<_>>>()?.join(" | ")
            );
        }
    }
    Ok(())
}
