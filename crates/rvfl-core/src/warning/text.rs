//! Each warning in words: what was found, and what to try.

use super::{Discrepancy, Finding, Statistic, Unfamiliarity, Unusable};
use crate::{figure, listed, shown};
use std::fmt::{Display, Formatter, Result};

const NEW_FIT_IS_DUE: &str =
    "the features no longer suit the rows, so a new fit on all of them is due";

/// Chains that are merely slow seldom have a larger R-hat.
const SEPARATE_MODES: f64 = 1.2;

fn better_than(is_textbook_guide: bool) -> &'static str {
    if is_textbook_guide { "the default guide, or --engine nuts" } else { "--engine nuts" }
}

/// With a decimal where a whole number would hide a small share.
fn per_cent(share: f64) -> String {
    let decimals = if share > 0.0 && share < 0.01 { 2 } else { 0 };
    format!("{:.decimals$}%", 100.0 * share)
}

impl Display for Finding {
    #[rustfmt::skip]
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::StepsRanOut { steps } =>
                write!(f, "ADVI had not converged after {steps} steps; raise --steps, or use --engine nuts"),
            Self::AscentDiverged { steps } =>
                write!(f, "ADVI diverged after {steps} steps, so the fit is the guide that it started from; lower --learning-rate, or use --engine nuts"),
            Self::PrecisionsUnsettled =>
                write!(f, "the precisions were still moving when their updates ran out; try firmer Gamma priors"),
            Self::ModeUnsettled =>
                write!(f, "the search for the mode had not converged; use --engine advi"),
            Self::PassesUnsettled { moved, passes } =>
                write!(f, "the parameters were still moving, by {moved:.1} sds, after {passes} passes over the table; on one machine, a --batch as large as the table holds every row"),
            Self::ChainsDisagree { parameter, r_hat } => {
                let advice = match *r_hat < SEPARATE_MODES {
                    true => "they mix slowly, so raise --samples",
                    false => "the posterior may have several modes, so try tighter priors",
                };
                write!(f, "the chains disagree about `{parameter}` (R-hat {r_hat:.2}); {advice}")
            }
            Self::GuideFailed { discrepancy, likely_cause, is_textbook } =>
                write!(f, "this ADVI fit is not trustworthy: short MCMC runs show that {discrepancy}, probably because {likely_cause}; use {}", better_than(*is_textbook)),
            Self::GuideUnconfirmed { is_textbook } =>
                write!(f, "this ADVI fit could not be confirmed: the posterior is too irregular for short MCMC runs; use {}", better_than(*is_textbook)),
            Self::PrecisionsNotIntegrated =>
                write!(f, "the precisions could not be integrated over, so Laplace's approximation stands in for their posterior; give them firmer Gamma priors, or use --engine nuts"),
            Self::UntrustedFit =>
                write!(f, "this fit did not pass its own checks; its summary, as `rvfl summary` prints it, says why"),
            Self::Divergences { count, transitions, region, higher_acceptance } => {
                write!(f, "{count} of {transitions} transitions diverged")?;
                if let Some((parameter, is_low)) = region {
                    write!(f, ", mostly where `{parameter}` is {}", if *is_low { "low" } else { "high" })?;
                }
                let option = higher_acceptance.map_or_else(String::new, |rate| format!("--target-accept {rate}, or "));
                write!(f, ", so part of the posterior may be missed; try {option}tighter priors")
            }
            Self::FewDraws { parameter, effective_size, is_in_tails } => {
                let part = if *is_in_tails { "tails" } else { "mean" };
                write!(f, "the draws of `{parameter}` are worth only {effective_size:.0} independent ones for its {part}; raise --samples")
            }
            Self::DroppedDraws { cause } =>
                write!(f, "{cause}; those draws were dropped, which biases the fit"),
            Self::DegenerateMode { parameter } =>
                write!(f, "the joint mode is degenerate: `{parameter}` ran to an extreme, as a scale does when the values under it can all be equal; use --engine advi"),
            Self::NoMode { parameter } =>
                write!(f, "no mode exists: the density keeps rising as `{parameter}` runs off, as when classes are separable; give it a proper prior"),
            Self::SampledCurvature { rows } =>
                write!(f, "the features of all rows do not fit in memory, so the curvature comes from {rows} of them"),
            Self::MissedMode { parameter, value, relative_mass, is_mixture } => {
                let advice = match is_mixture {
                    true => "if the components can swap places, put them in order, as with `let second = first + gap;` and a positive `gap`",
                    false => "priors that rule one of them out would settle it",
                };
                write!(f, "the posterior has another mode, where `{parameter}` is near {}, with about {relative_mass:.2} times the mass; the summary leaves it out; {advice}", figure(*value, None))
            }
            Self::OptimisedPrecisions { parameter, optimised, averaged } => {
                let [here, there] = [optimised, averaged].map(|moments| moments.map(|value| figure(value, Some(optimised[1]))).join(" ± "));
                write!(f, "the precisions are optimised, but the data leave them uncertain: `{parameter}` is {here} here, and {there} averaged over them; use --engine auto")
            }
            Self::QuantileCoverage { quantile, expected_share } =>
                write!(f, "the {quantile} quantile will miss its share: it bends to too few rows in its tail, so expect about {expected_share:.2} of new rows below it; use fewer features, or take the quantile from a model of the whole distribution, such as `heteroscedastic`"),
            Self::MissingTargets { rows, targets } => match &targets[..] {
                [target] => write!(f, "left out {rows} of the rows, where the target `{target}` is missing"),
                _ => write!(f, "left out {rows} of the rows, where every target is missing"),
            },
            Self::UnscoredClasses =>
                write!(f, "rows whose class was missing from their fold's training rows were not scored"),
            Self::InputLeftOut { column, reason } => {
                write!(f, "left `{column}` out of the inputs: ")?;
                match reason {
                    Unusable::UnclearDates => write!(f, "it holds times, or dates whose order is unclear; give --dates dmy, mdy or ymd to use dates as numbers, or --text \"{column}\" to use them as labels"),
                    Unusable::LocalDates => write!(f, "it holds dates that are not in ISO form; name it with `data`, or give --dates dmy, mdy or ymd, to use them as numbers"),
                    Unusable::Empty => write!(f, "it has no values"),
                    Unusable::Identifier => write!(f, "nearly every row has its own label, like an identifier"),
                }
            }
            Self::Identifier { column } =>
                write!(f, "`{column}` looks like a row number or an identifier; leave it out with --ignore unless it is a real input"),
            Self::CopiedRows { mean_weight, has_weights, is_rescaled } => {
                let cause = if *has_weights { "weights and copies" } else { "copies" };
                let effect = match is_rescaled {
                    true => "`auto` rescaled them to count once, and a named --model would not",
                    false => "the features may interpolate their noise, and intervals will be too narrow; remove the copies, rescale the weights to a mean of 1, or use `auto`",
                };
                write!(f, "with their {cause}, the distinct rows count {} times on average, which chance does not explain for a continuous target; {effect}", figure(*mean_weight, None))
            }
            Self::SamplingWeights { column, effective_rows } =>
                write!(f, "the weights in `{column}` cannot be counts of rows, so they were taken as sampling weights, worth {effective_rows:.0} rows in all; --weight-kind says which they are"),
            Self::WildTargets { target, places } =>
                write!(f, "`{target}` is far beyond all its other values in {}; the fit takes that for a slip, and discounts it", places.join(" and ")),
            Self::ConstantTarget { target } =>
                write!(f, "the target `{target}` is constant, so the table says nothing of what moves it or of its noise; is it the right column?"),
            Self::TargetCopiesInput { target, column } =>
                write!(f, "the target `{target}` is a copy of the input `{column}`, apart from any units or labels, so the fit only repeats that; leave it out with --ignore unless new rows will have it"),
            Self::DuplicateInput { column, original, others } => {
                write!(f, "the input `{column}` is a copy of `{original}`, so their effects cannot be told apart; leave one out with --ignore")?;
                if *others > 0 { write!(f, " ({others} more inputs are copies too)") } else { Ok(()) }
            }
            Self::LoneClasses { target, classes } =>
                write!(f, "the target `{target}` has only one row of {}, which is too few to learn a class from; correct it if it is a slip, or merge rare classes", listed(classes)),
            Self::Unfamiliar { how, columns, rows, place, value } => {
                let (fault, effect) = match how {
                    Unfamiliarity::Far => ("is far outside its training range", "predictions there are extrapolations"),
                    Unfamiliarity::Missing => ("is missing", "its training average stands in"),
                    Unfamiliarity::NewLabel => ("has a label that training never saw", "it counts as none of the known labels in particular"),
                    Unfamiliarity::NewLevel => ("has a level that training never saw", "its parameters are drawn from their prior"),
                };
                let value = value.as_ref().map_or_else(String::new, |value| format!("`{}` ", shown(value)));
                write!(f, "`{}` {fault} in {rows} of the rows, first {value}in {place}; {effect}", columns.join("` by `"))
            }
            Self::MissingShareMoved { column, trained, found } =>
                write!(f, "`{column}` is missing in {} of these rows, and was in {} of the training rows; check that it is recorded as it was", per_cent(*found), per_cent(*trained)),
            Self::CentreMoved { column, trained, sd, found } => {
                let [trained, sd, found] = [trained, sd, found].map(|value| figure(*value, Some(*sd)));
                write!(f, "the mean of `{column}` has moved to {found}, from {trained} (sd {sd}) in training; check that its units and its meaning are the same")
            }
            Self::UnknownLabel { column, label, hint } =>
                write!(f, "the model compares `{column}` with \"{label}\", which no training row has{hint}"),
            Self::UnreadParameters { parameters } =>
                write!(f, "no likelihood reads {}, which the data cannot inform; is a term missing?", listed(parameters)),
            Self::EmptyComparison { comparison } =>
                write!(f, "`{comparison}` holds in no training row, so it is always 0"),
            Self::UndefinedDraws { name, share, rows } => {
                match rows {
                    None => write!(f, "`{name}` is undefined in {} of the draws", per_cent(*share))?,
                    Some(rows) => write!(f, "in {rows} of the rows, `{name}` is undefined in up to {} of the draws", per_cent(*share))?,
                }
                write!(f, ", as the root or the log of a negative number is; those draws are left out")
            }
            Self::NewlyVarying { column } =>
                write!(f, "`{column}` was constant in training, so the features leave it out, but it varies now; fit again on all rows to use it"),
            Self::OutgrownFeatures { tuned_on, rows } =>
                write!(f, "the features were tuned on {tuned_on} rows, and there are now {rows}; {NEW_FIT_IS_DUE}"),
            Self::UnfamiliarUpdate { column, unfamiliar, rows } =>
                write!(f, "in {unfamiliar} of {rows} new rows, `{column}` is unlike anything that the features were built on; {NEW_FIT_IS_DUE}"),
            Self::MissedUpdate =>
                write!(f, "even after the update, the new rows are missed by far more than the earlier ones; if they drift, forget some of the past; otherwise {NEW_FIT_IS_DUE}"),
            Self::FarFromExpansion { moved } =>
                write!(f, "an update moved the fit by about {moved:.0} of its sds, where its summary of the earlier rows does not hold; fit again on all rows, with --keep-rows for exact updates, or forget the past with --forget"),
            Self::RoughExpansion =>
                write!(f, "an update had only a rough summary of the earlier rows, as where they are few or their classes are separable; fit again on all rows, with --keep-rows for exact updates"),
            Self::InfluentialRows { count, rows } =>
                write!(f, "leave-one-out is unreliable for {count} of {rows} rows, which weigh too much in the fit; cross-validate instead"),
            Self::TunedOnLeftOutRows =>
                write!(f, "the features were tuned on these rows, so leave-one-out is optimistic; cross-validation tunes them again in each fold"),
            Self::CopiesLeftIn =>
                write!(f, "rows are copied or weighted, and only one copy of each is left out, so leave-one-out is optimistic; cross-validation keeps copies together"),
            Self::IncompleteRows { rows, columns } =>
                write!(f, "{rows} of the rows lack {}, and were left out; `mi(…)` keeps such rows", listed(columns)),
            Self::PriorSensitive { parameter, shift } =>
                write!(f, "`{parameter}` hangs on its prior: one twice as informative would move it by about {shift:.1} sd; the data may separate the classes or say little of it, or the prior may be too narrow"),
            Self::BeyondCurve { column, rows, place } =>
                write!(f, "{rows} of the readings, the first being in {place}, lie beyond all that the curve reaches, so `{column}` may be outside its training range, which its interval keeps to"),
            Self::OtherInputs =>
                write!(f, "these rows have the training targets but other inputs, so they were scored as held-out rows"),
            Self::SampledAverage { sampled, rows } =>
                write!(f, "the average is over {sampled} evenly spaced rows of the {rows}"),
            Self::Autocorrelated { column, correlation } =>
                write!(f, "successive residuals in order of `{column}` have an autocorrelation of {correlation:.2}, so intervals are too narrow; add a `RandomWalk`, an `AR1` or a `lag`, or try --model series"),
            Self::NoPast { rows, place } =>
                write!(f, "{rows} of the rows, the first being {place}, lack the earlier rows that a `lag` reads, so typical values stand in for those; give the lag a `first`, or add the rows"),
            Self::CoarseBasis { map, share } =>
                write!(f, "the basis of `{map}` leaves out the finest {} of the process's variance, so the fit is too smooth and takes that for noise; give the `gp` more `nodes`", per_cent((share * 1e3).round() / 1e3)),
            Self::Recorded { text, .. } => f.write_str(text),
        }
    }
}

impl Display for Discrepancy {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let subject = self
            .parameter
            .as_ref()
            .map_or("the fitted function".into(), |name| format!("`{name}`"));
        let size = self.error.abs();
        match self.statistic {
            Statistic::Mean => write!(f, "the mean of {subject} is off by about {size:.2} sd"),
            Statistic::Spread => {
                let side = if self.error < 0.0 { "small" } else { "large" };
                write!(f, "the sd of {subject} is about {:.2} times too {side}", size.exp())
            }
            Statistic::Quantile(share) => {
                let side = if self.error < 0.0 { "low" } else { "high" };
                write!(
                    f,
                    "the {} quantile of {subject} is about {size:.2} sd too {side}",
                    per_cent(share)
                )
            }
        }
    }
}
