//! Kinds of warning. Warnings are text, in released types and in saved fits, so each kind is known by
//! words that its messages always have.

/// What a warning is about, to match on in place of its words.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # use rvfl::{Data, Model, WarningKind};
/// # let rows = (0..40).map(|i| [f64::from(i % 20), f64::from(i % 20 + i % 3)]);
/// # let fit = Model::auto().fit(&Data::from_rows(["dose", "level"], rows)?.target("level")?)?;
/// let prediction = fit.predict(&Data::new().column("dose", [900.0])?)?;
/// assert_eq!(WarningKind::of(&prediction.warnings()[0]), WarningKind::Extrapolation);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// The engine stopped before it had settled.
    Unconverged,
    /// An approximation failed its check, or could not be checked.
    Untrustworthy,
    /// Some of NUTS's transitions diverged.
    Divergences,
    /// The draws are worth few independent ones.
    FewDraws,
    /// Draws with no finite density were dropped.
    DroppedDraws,
    /// The joint mode has a scale at zero or infinity.
    DegenerateMode,
    /// The curvature comes from a sample of the rows.
    SampledCurvature,
    /// Rows were not fitted or not scored.
    RowsLeftOut,
    /// A column was left out of a feature map.
    InputLeftOut,
    /// An input looks like a row number.
    Identifier,
    /// Rows are copied or weighted beyond chance.
    CopiedRows,
    /// An input is far outside its training range.
    Extrapolation,
    /// A training average stood in for a missing input.
    MissingInput,
    /// A label is one that training never saw.
    NewLabel,
    /// A new level's parameters came from their prior.
    NewLevel,
    /// Leave-one-out is unreliable or optimistic here.
    DoubtfulLeaveOneOut,
    /// The posterior has a mode that the draws leave out.
    SeveralModes,
    /// The density has no maximum.
    NoMode,
    /// A closed form's optimised precisions misstate its weights.
    OptimisedPrecisions,
    /// A quantile regression will miss its share of new rows.
    QuantileCoverage,
    /// Part of the model has no effect on the fit.
    DeadText,
    /// A column that the features leave out has begun to vary.
    NewlyVarying,
    /// After an update, the features no longer suit the rows.
    NewFitDue,
    /// Anything else.
    Other,
}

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

impl WarningKind {
    /// That of a warning from a fit, a prediction, a comparison or a cross-validation.
    pub fn of(warning: &str) -> Self {
        PHRASES
            .iter()
            .find(|(phrase, _)| warning.contains(phrase))
            .map_or(Self::Other, |(_, kind)| *kind)
    }

    /// Whether each fit or update judges this afresh.
    pub(crate) fn is_from_engine(self) -> bool {
        use WarningKind::*;
        matches!(
            self,
            Unconverged
                | Untrustworthy
                | Divergences
                | FewDraws
                | DroppedDraws
                | DegenerateMode
                | SampledCurvature
                | SeveralModes
                | NoMode
                | OptimisedPrecisions
                | QuantileCoverage
                | NewFitDue
        )
    }

    /// Its word in the command's JSON, which never changes.
    pub fn code(self) -> &'static str {
        match self {
            Self::Unconverged => "unconverged",
            Self::Untrustworthy => "untrustworthy",
            Self::Divergences => "divergences",
            Self::FewDraws => "few-draws",
            Self::DroppedDraws => "dropped-draws",
            Self::DegenerateMode => "degenerate-mode",
            Self::SampledCurvature => "sampled-curvature",
            Self::RowsLeftOut => "rows-left-out",
            Self::InputLeftOut => "input-left-out",
            Self::Identifier => "identifier",
            Self::CopiedRows => "copied-rows",
            Self::Extrapolation => "extrapolation",
            Self::MissingInput => "missing-input",
            Self::NewLabel => "new-label",
            Self::NewLevel => "new-level",
            Self::DoubtfulLeaveOneOut => "doubtful-leave-one-out",
            Self::SeveralModes => "several-modes",
            Self::NoMode => "no-mode",
            Self::OptimisedPrecisions => "optimised-precisions",
            Self::QuantileCoverage => "quantile-coverage",
            Self::DeadText => "dead-text",
            Self::NewlyVarying => "newly-varying",
            Self::NewFitDue => "new-fit-due",
            Self::Other => "other",
        }
    }
}
