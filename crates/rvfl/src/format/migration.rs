//! What formats 1 and 2 recorded in another way than fits do now.

use crate::fit::{Record, Relevance};
use crate::predict::Profiles;
use crate::{Engine, Finding, Warning, WarningKind};
use rvfl_data::{Clock, Table};
use std::sync::Arc;

/// They saved only a warning's text, whose kind is known by words that it always had.
const PHRASES: &[(&str, WarningKind)] = &[
    ("a new fit on all of them is due", WarningKind::NewFitDue),
    ("had not converged", WarningKind::Unconverged),
    ("were still moving", WarningKind::Unconverged),
    ("the chains disagree", WarningKind::Unconverged),
    ("this ADVI fit ", WarningKind::Untrustworthy),
    ("could not be integrated over", WarningKind::Untrustworthy),
    ("transitions diverged", WarningKind::Divergences),
    ("independent ones", WarningKind::FewDraws),
    ("draws were dropped", WarningKind::DroppedDraws),
    ("mode is degenerate", WarningKind::DegenerateMode),
    ("do not fit in memory", WarningKind::SampledCurvature),
    ("rows, where the target", WarningKind::RowsLeftOut),
    ("rows, where every target", WarningKind::RowsLeftOut),
    ("were not scored", WarningKind::RowsLeftOut),
    ("` out of the inputs: ", WarningKind::InputLeftOut),
    ("looks like a row number", WarningKind::Identifier),
    ("the distinct rows count", WarningKind::CopiedRows),
    ("far outside its training range", WarningKind::Extrapolation),
    ("training average stands in", WarningKind::MissingInput),
    ("a label that training never saw", WarningKind::NewLabel),
    ("which no training row has", WarningKind::NewLabel),
    ("a level that training never saw", WarningKind::NewLevel),
    ("leave-one-out is ", WarningKind::DoubtfulLeaveOneOut),
    ("has another mode", WarningKind::SeveralModes),
    ("no mode exists", WarningKind::NoMode),
    ("precisions are optimised", WarningKind::OptimisedPrecisions),
    ("will miss its share", WarningKind::QuantileCoverage),
    ("the data cannot inform", WarningKind::DeadText),
    ("holds in no training row", WarningKind::DeadText),
    ("was constant in training", WarningKind::NewlyVarying),
];

pub fn warnings(texts: Vec<String>) -> Vec<Warning> {
    let warning = |text: String| {
        let kind = PHRASES
            .iter()
            .find(|(phrase, _)| text.contains(phrase))
            .map_or(WarningKind::Other, |(_, kind)| *kind);
        Finding::Recorded { kind, column: text.split('`').nth(1).map(String::from), text }.into()
    };
    texts.into_iter().map(warning).collect()
}

/// Takes what a fit needs from the `sample` of training rows that they saved, and corrects their diagnostics.
pub fn complete(record: &mut Record, sample: Table, is_baseline: bool) {
    record.profiles = Profiles::new(&sample, sample.names());
    for (name, convention) in &mut Arc::make_mut(&mut record.conventions).columns {
        if convention.notation.is_date() {
            // They read every time in UTC.
            convention.clock = Some(Clock::utc());
            record
                .profiles
                .0
                .entry(name.clone())
                .and_modify(|profile| profile.numbers = Default::default());
        }
    }
    record.relevance = Relevance::Pending(sample);

    let diagnostics = &mut record.diagnostics;
    if is_baseline {
        diagnostics.engine = Engine::LeastSquares;
    }
    if diagnostics.reason == "these are draws from the priors" {
        diagnostics.engine = Engine::Prior;
        (diagnostics.converged, diagnostics.trustworthy) = (true, true);
    }
    if diagnostics
        .correction
        .as_ref()
        .is_some_and(|text| text.starts_with("the draws were reweighted"))
    {
        diagnostics.log_evidence = diagnostics.elbo.take();
    }
}
