//! Tables II to IV of Scardapane, Wang and Uncini, "Bayesian Random Vector Functional-Link Networks
//! for Robust Data Modeling". Errors are standard errors over the folds.

use super::{Settings, each};
use crate::datasets::{Junk, fold, load, spoil};
use crate::tally::{Tally, mean, with_error};
use anyhow::Result;
use rvfl::{Baseline, Data, Fit, Guide, Init, Model, Optimizer, Options, Scores, model};

const FOLDS: usize = 10;
pub const SETS: [&str; 5] = ["boston", "concrete", "airfoil", "communities", "abalone"];
// The paper's figures, in the order of the sets above.
const RIDGE_R2: [f64; 5] = [0.8743, 0.8318, 0.7137, 0.6590, 0.5630];
const BAYES_R2: [f64; 5] = [0.8758, 0.8672, 0.7843, 0.6600, 0.5646];
/// Explained variance, and per cent sparsity.
const ARD: [[f64; 2]; 5] =
    [[0.8611, 17.51], [0.8095, 40.89], [0.6623, 42.64], [0.6378, 72.81], [0.5668, 15.24]];
const LASSO: [[[f64; 2]; 3]; 5] = [
    [[0.7068, 97.28], [0.8336, 56.94], [0.8519, 4.53]],
    [[0.5942, 98.02], [0.7403, 56.00], [0.7663, 0.71]],
    [[0.4954, 97.65], [0.6056, 70.08], [0.6315, 0.97]],
    [[0.6460, 91.11], [0.6542, 84.78], [0.6542, 84.78]],
    [[0.4117, 99.18], [0.5431, 83.72], [0.5487, 7.10]],
];
/// With junk rows: ridge, B-RVFL and VAR-RVFL.
#[expect(clippy::approx_constant, reason = "0.6366 is a score, not 2 / π")]
const WITH_JUNK: [[f64; 3]; 5] = [
    [0.4799, 0.8694, 0.7828],
    [0.2628, 0.7549, 0.8371],
    [0.1964, 0.5428, 0.6433],
    [0.6302, 0.6366, 0.5456],
    [0.3341, 0.4869, 0.5122],
];

/// `precision` is `gamma` for B-RVFL, and `gamma[h]` for ARD-RVFL.
pub fn conjugate(features: &str, precision: &str) -> Result<Model> {
    Ok(Model::parse(&format!(
        "let h = {features}; {precision} ~ Gamma(1e-6, 1e-6); tau ~ Gamma(1e-6, 1e-6);
        beta[h] ~ Normal(0, precision = gamma); observe standardize(y) ~ Normal(dot(h, beta), precision = tau);"
    ))?)
}

/// Section V-E. The paper gives no prior on the scale and no step size: these two are ours.
pub fn var_rvfl() -> (Model, Options) {
    let model = model! {
        let h = classic_rvfl(x);
        sigma ~ HalfCauchy(1);
        nu ~ Uniform(1, 100);
        beta[h] ~ Normal(0, precision = 1e-3);
        observe minmax(y) ~ StudentT(nu, dot(h, beta), sigma);
    };
    (
        model,
        Options::new()
            .guide(Guide::MeanField)
            .init(Init::Map)
            .optimizer(Optimizer::Adagrad)
            .learning_rate(0.1)
            .steps(6_000)
            .tolerance(0.0),
    )
}

fn sets(settings: &Settings) -> impl Iterator<Item = (usize, &'static str)> {
    let is_wanted =
        |set: &str| settings.sets.is_empty() || settings.sets.iter().any(|wanted| wanted == set);
    let wanted = SETS.into_iter().enumerate().filter(move |(_, set)| is_wanted(set));
    wanted.take(if settings.quick { 2 } else { SETS.len() })
}

/// Two figures from each fold's fit and scores.
fn folds(
    settings: &Settings,
    set: &str,
    (model, options): (Model, Options),
    has_junk: bool,
    measure: fn(&Fit, &Scores) -> Option<[f64; 2]>,
) -> Result<[Vec<f64>; 2]> {
    let data: Data = load(&settings.data, &format!("{set}.csv"))?;
    let results = each(set, settings.trials(FOLDS), |index| {
        let (training, test) = fold(&data, index % FOLDS, FOLDS, (index / FOLDS) as u64)?;
        let training =
            if has_junk { spoil(&training, Junk::ExtraRows, index as u64)? } else { training };
        let fit = model.fit_with(&training, &options.clone().seed(index as u64))?;
        measure(&fit, &fit.score(&test, 0.9)?).ok_or_else(|| anyhow::anyhow!("a score is missing"))
    })?;
    Ok([0, 1].map(|figure| results.iter().map(|result| result[figure]).collect()))
}

fn plain(model: Model) -> (Model, Options) {
    (model, Options::new())
}

fn accuracy(_: &Fit, scores: &Scores) -> Option<[f64; 2]> {
    Some([scores.r2?, scores.explained_variance?])
}

/// Explained variance, and the per cent of nodes removed.
fn sparsity(fit: &Fit, scores: &Scores) -> Option<[f64; 2]> {
    let map = &fit.summary().maps[0];
    Some([scores.explained_variance?, 100.0 * (1.0 - map.active as f64 / map.features as f64)])
}

fn heading(settings: &Settings, title: &str, columns: &[&str]) {
    println!(
        "\n{title}, over {} folds\n\n| data | {} |\n|---|{}",
        settings.trials(FOLDS),
        columns.join(" | "),
        "---:|".repeat(columns.len())
    );
}

pub fn table_2(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(settings, "Table II: R²", &["ridge", "paper", "B-RVFL", "paper"]);
    for (index, set) in sets(settings) {
        let [ridge, _] = folds(settings, set, plain(Model::preset("ridge")?), false, accuracy)?;
        let [bayes, _] =
            folds(settings, set, plain(conjugate("classic_rvfl(x)", "gamma")?), false, accuracy)?;
        println!(
            "| {set} | {} | {:.3} | {} | {:.3} |",
            with_error(&ridge, 3),
            RIDGE_R2[index],
            with_error(&bayes, 3),
            BAYES_R2[index]
        );
        tally.require(
            mean(&bayes) >= BAYES_R2[index] - 0.01,
            format!("B-RVFL is within 0.01 of Table II on {set}"),
        );
    }
    Ok(())
}

pub fn table_3(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(
        settings,
        "Table III: ARD-RVFL",
        &["explained variance", "paper", "nodes removed, %", "paper"],
    );
    for (index, set) in sets(settings) {
        let ([explained, removed], [paper, paper_removed]) = (
            folds(
                settings,
                set,
                plain(conjugate("classic_rvfl(x)", "gamma[h]")?),
                false,
                sparsity,
            )?,
            ARD[index],
        );
        println!(
            "| {set} | {} | {paper:.3} | {:.0} | {paper_removed:.0} |",
            with_error(&explained, 3),
            mean(&removed)
        );
        tally.require(
            mean(&explained) >= paper - 0.015 && mean(&removed) >= paper_removed,
            format!("ARD-RVFL matches Table III on {set}"),
        );
    }
    Ok(())
}

pub fn lasso(settings: &Settings) -> Result<()> {
    heading(
        settings,
        "Table III: LASSO's explained variance (% removed), by least penalty",
        &["2⁻¹⁰", "paper", "2⁻¹⁵", "paper", "2⁻²⁰", "paper"],
    );
    for (index, set) in sets(settings) {
        let cell = |(least_exponent, [paper, paper_removed]): (i8, [f64; 2])| {
            let [explained, removed] = folds(
                settings,
                set,
                plain(Model::baseline(Baseline::Lasso { least_exponent }, "classic_rvfl(x)")?),
                false,
                sparsity,
            )?;
            Ok(format!(
                "{} ({:.0}) | {paper:.3} ({paper_removed:.0})",
                with_error(&explained, 3),
                mean(&removed)
            ))
        };
        println!(
            "| {set} | {} |",
            [-10, -15, -20]
                .into_iter()
                .zip(LASSO[index])
                .map(cell)
                .collect::<Result<Vec<_>>>()?
                .join(" | ")
        );
    }
    Ok(())
}

pub fn table_4(settings: &Settings) -> Result<()> {
    heading(
        settings,
        "Table IV: explained variance with 25% junk rows",
        &["ridge", "paper", "B-RVFL", "paper", "VAR-RVFL", "paper"],
    );
    for (index, set) in sets(settings) {
        let methods = [
            plain(Model::preset("ridge")?),
            plain(conjugate("classic_rvfl(x)", "gamma")?),
            var_rvfl(),
        ];
        let cell = |(method, paper)| {
            Ok(format!(
                "{} | {paper:.3}",
                with_error(&folds(settings, set, method, true, accuracy)?[1], 3)
            ))
        };
        println!(
            "| {set} | {} |",
            methods
                .into_iter()
                .zip(WITH_JUNK[index])
                .map(cell)
                .collect::<Result<Vec<_>>>()?
                .join(" | ")
        );
    }
    Ok(())
}

pub fn robust(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(
        settings,
        "Table IV: explained variance with 25% junk rows",
        &["robust", "paper's VAR-RVFL", "paper's best"],
    );
    for (index, set) in sets(settings) {
        let [_, explained] = folds(settings, set, plain(Model::preset("robust")?), true, accuracy)?;
        let (variational, best) =
            (WITH_JUNK[index][2], WITH_JUNK[index].into_iter().fold(0.0, f64::max));
        println!("| {set} | {} | {variational:.3} | {best:.3} |", with_error(&explained, 3));
        tally.require(
            mean(&explained) >= (variational - 0.01).max(best - 0.03),
            format!("robust matches Table IV on {set}"),
        );
    }
    if sets(settings).all(|(_, set)| set != "concrete") {
        return Ok(());
    }
    let (training, test) = fold(&load(&settings.data, "concrete.csv")?, 0, FOLDS, 0)?;
    let training = spoil(&training, Junk::Targets, 0)?;
    let rmse = |preset| {
        anyhow::Ok(
            Model::preset(preset)?.fit(&training)?.score(&test, 0.9)?.rmse.unwrap_or(f64::NAN),
        )
    };
    let (robust, gaussian) = (rmse("robust")?, rmse("gaussian")?);
    println!(
        "\nConcrete with a quarter of its targets replaced, on clean rows of one fold: RMSE {robust:.2} for robust, {gaussian:.2} for gaussian"
    );
    tally.require(robust < 0.8 * gaussian, "robust clearly beats gaussian under junk targets");
    Ok(())
}

pub fn scn_coverage(settings: &Settings, tally: &mut Tally) -> Result<()> {
    heading(settings, "B-RVFL's priors over scn(x)", &["coverage of 90% intervals", "R²"]);
    for (_, set) in sets(settings) {
        let [coverage, r2] =
            folds(settings, set, plain(conjugate("scn(x)", "gamma")?), false, |_, scores| {
                Some([scores.coverage?, scores.r2?])
            })?;
        println!("| {set} | {} | {} |", with_error(&coverage, 3), with_error(&r2, 3));
        tally.require(
            (0.86..=0.94).contains(&mean(&coverage)),
            format!("intervals over scn(x) hold on {set}"),
        );
    }
    Ok(())
}
