//! Ranks fits by how well they predict the same rows.

use crate::predict::{RowScore, RowScores, total};
use crate::{Data, Finding, Fit, Result, Warning};
use rvfl_core::fail;
use rvfl_core::stats::{arg_max, softmax};
use std::collections::{BTreeMap, BTreeSet};

/// Fits ranked by expected log predictive density, best first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the rows were the training rows, and so were left out one at a time.
    pub is_leave_one_out: bool,
    /// The fits.
    pub ranking: Vec<Ranked>,
}

/// One fit's place in a [`Comparison`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Ranked {
    /// Its position among the fits given.
    pub index: usize,
    /// Its log predictive density, summed over the rows.
    pub elpd: f64,
    /// That sum's standard error.
    pub standard_error: f64,
    /// How far it is below the best fit's; zero or negative.
    pub difference: f64,
    /// The standard error of that difference, from the row-by-row differences.
    pub difference_error: f64,
    /// Its share in the mixture of all the fits that predicts these rows best.
    pub stacking_weight: f64,
    /// Reasons to doubt its figure.
    pub warnings: Vec<Warning>,
}

/// Each target's column and classes, in sorted order. Ordered numbers can be compared with counts.
fn modelled(fit: &Fit) -> BTreeMap<&str, BTreeSet<&String>> {
    let targets =
        fit.chosen_targets().unwrap_or_default().map(|target| &fit.schema().targets[target]);
    targets
        .map(|own| {
            (
                own.name.as_str(),
                own.classes.iter().filter(|_| own.class_values().is_none()).collect(),
            )
        })
        .collect()
}

fn names(fit: &Fit) -> String {
    rvfl_core::listed(modelled(fit).keys())
}

fn differ<T: PartialEq>(scores: &[RowScores], part: fn(&RowScore) -> T) -> bool {
    scores.iter().any(|own| !own.rows.iter().map(part).eq(scores[0].rows.iter().map(part)))
}

/// Compares fits of the same targets: by leave-one-out if `data` holds their training rows, and by
/// held-out log likelihood if it holds other rows.
///
/// A density cannot be ranked against a probability. Where the fits differ so, as a Normal and a
/// Poisson do, each is scored by its probability of the whole number observed. Other targets are refused.
pub fn compare(fits: &[Fit], data: &Data) -> Result<Comparison> {
    let [first, _, ..] = fits else { fail!(Usage, "a comparison needs at least two fits") };
    if let Some(other) = fits.iter().find(|fit| modelled(fit) != modelled(first)) {
        fail!(
            Model,
            "the fits must have the same targets, each of one kind, but they model {} and {}",
            names(first),
            names(other)
        );
    }
    if let Some(baseline) = fits.iter().find(|fit| !fit.has_uncertainty()) {
        fail!(
            Model,
            "`{}` has no predictive density to compare; score it instead",
            baseline.0.model.name
        );
    }
    let trained = fits.iter().map(|fit| fit.was_trained_on(data)).collect::<Result<Vec<bool>>>()?;
    if trained.contains(&!trained[0]) {
        fail!(
            Data,
            "only some of the fits were trained on these rows, so no comparison on them is fair"
        );
    }
    let judge = |rounds: bool| -> Result<Vec<RowScores>> {
        let of = if trained[0] { Fit::left_out_scores } else { Fit::held_out_scores };
        fits.iter().map(|fit| of(fit, data, rounds)).collect()
    };
    let mut scores = judge(false)?;
    let weights: Vec<f64> = scores[0].rows.iter().map(|row| row.weight).collect();
    if differ(&scores, |row| row.weight) {
        fail!(Data, "the fits weight the rows differently, so their totals cannot be compared");
    }
    let rounds = differ(&scores, |row| row.is_mass);
    if rounds {
        scores = judge(true)?;
    }
    let value = |row: &RowScore| if rounds { row.log_probability } else { Some(row.log_density) };
    let Some(rows) = scores
        .iter()
        .map(|own| own.rows.iter().map(value).collect())
        .collect::<Option<Vec<Vec<f64>>>>()
    else {
        fail!(
            Model,
            "some rows get a probability from one fit and a density from another, as an exact zero or a censored value does, and those cannot be ranked; compare their errors and coverage with `score`"
        );
    };
    let totals: Vec<(f64, f64)> =
        rows.iter().map(|values| total(values.iter().copied(), &weights)).collect();
    let best = &rows[arg_max(&totals.iter().map(|(elpd, _)| *elpd).collect::<Vec<_>>())];
    let shares = stacking_weights(&rows, &weights);
    let rank = |(index, mut warnings): (usize, Vec<Warning>)| {
        warnings
            .extend(fits[index].diagnostics().has_failed().then(|| Finding::UntrustedFit.into()));
        let (difference, difference_error) =
            total(rows[index].iter().zip(best).map(|(own, best)| own - best), &weights);
        Ranked {
            index,
            elpd: totals[index].0,
            standard_error: totals[index].1,
            difference,
            difference_error,
            stacking_weight: shares[index],
            warnings,
        }
    };
    let mut ranking: Vec<Ranked> =
        scores.into_iter().map(|own| own.warnings).enumerate().map(rank).collect();
    ranking.sort_by(|a, b| b.elpd.total_cmp(&a.elpd));
    Ok(Comparison { is_leave_one_out: trained[0], ranking })
}

/// Stacking (Yao et al. 2018), from each fit's log density of each row. The objective is that of a mixture's shares, so EM climbs it.
fn stacking_weights(log_densities: &[Vec<f64>], weights: &[f64]) -> Vec<f64> {
    /// No share could then gain this much in the log score of a typical row (Lindsay 1983).
    const TOLERANCE: f64 = 1e-7;
    const MOST_STEPS: usize = 5_000;
    let relative = |row: usize| {
        let mut densities: Vec<f64> = log_densities.iter().map(|own| own[row]).collect();
        softmax(&mut densities).is_finite().then_some((densities, weights[row]))
    };
    let rows: Vec<(Vec<f64>, f64)> = (0..weights.len()).filter_map(relative).collect();
    let total: f64 = rows.iter().map(|(_, weight)| weight).sum();
    let mut shares = vec![1.0 / log_densities.len() as f64; log_densities.len()];
    for _ in (0..MOST_STEPS).take_while(|_| total > 0.0) {
        let mut growths = vec![0.0; shares.len()];
        for (densities, weight) in &rows {
            rvfl_linalg::add_scaled(
                &mut growths,
                weight / total / rvfl_linalg::dot(densities, &shares),
                densities,
            );
        }
        shares.iter_mut().zip(&growths).for_each(|(share, growth)| *share *= growth);
        if growths.iter().all(|growth| *growth < 1.0 + TOLERANCE) {
            break;
        }
    }
    shares
}
