//! The kinds of warning, each with its stable code.

use super::Warning;

macro_rules! kinds {
    ($($(#[$doc:meta])+ $kind:ident $code:literal,)+) => {
        /// What a warning is about, to match on in place of its words.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum WarningKind {
            $($(#[$doc])+ $kind,)+
        }

        impl WarningKind {
            /// Its word in the command's JSON, which never changes.
            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$kind => $code,)+
                }
            }

            /// The kind with this [code](Self::code).
            pub fn from_code(code: &str) -> Option<Self> {
                match code {
                    $($code => Some(Self::$kind),)+
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    /// The engine stopped before it had settled.
    Unconverged "unconverged",
    /// An approximation failed its check, or could not be checked.
    Untrustworthy "untrustworthy",
    /// Some of NUTS's transitions diverged.
    Divergences "divergences",
    /// The draws are worth few independent ones.
    FewDraws "few-draws",
    /// Draws with no finite density were dropped.
    DroppedDraws "dropped-draws",
    /// The joint mode has a scale at zero or infinity.
    DegenerateMode "degenerate-mode",
    /// The curvature comes from a sample of the rows.
    SampledCurvature "sampled-curvature",
    /// Rows were not fitted or not scored.
    RowsLeftOut "rows-left-out",
    /// A column was left out of a feature map.
    InputLeftOut "input-left-out",
    /// An input looks like a row number.
    Identifier "identifier",
    /// Rows are copied or weighted beyond chance.
    CopiedRows "copied-rows",
    /// An input is far outside its training range.
    Extrapolation "extrapolation",
    /// A training average stood in for a missing input.
    MissingInput "missing-input",
    /// A label is one that training never saw.
    NewLabel "new-label",
    /// A new level's parameters came from their prior.
    NewLevel "new-level",
    /// Leave-one-out is unreliable or optimistic here.
    DoubtfulLeaveOneOut "doubtful-leave-one-out",
    /// The posterior has a mode that the draws leave out.
    SeveralModes "several-modes",
    /// The density has no maximum.
    NoMode "no-mode",
    /// A closed form's optimised precisions misstate its weights.
    OptimisedPrecisions "optimised-precisions",
    /// A quantile regression will miss its share of new rows.
    QuantileCoverage "quantile-coverage",
    /// Part of the model has no effect on the fit.
    DeadText "dead-text",
    /// A column that the features leave out has begun to vary.
    NewlyVarying "newly-varying",
    /// After an update, the features no longer suit the rows.
    NewFitDue "new-fit-due",
    /// A column's share of missing values, or its centre, is far from that in training.
    ShiftedInput "shifted-input",
    /// The target is constant, a column copies another, or a class has one row.
    DegenerateTable "degenerate-table",
    /// A `let` has no value under some draws.
    UndefinedDraws "undefined-draws",
    /// An update without the earlier rows stood in for them only roughly.
    RoughUpdate "rough-update",
    /// Row weights that cannot be counts were taken as sampling weights.
    SamplingWeights "sampling-weights",
    /// A few targets lie far beyond all the others.
    WildTargets "wild-targets",
    /// Successive residuals are alike, which the model does not allow for.
    Autocorrelated "autocorrelated",
    /// A `gp` has too few features for its length.
    CoarseBasis "coarse-basis",
    /// A weight would be clearly different under a somewhat different prior.
    PriorSensitive "prior-sensitive",
    /// Anything else.
    Other "other",
}

impl WarningKind {
    /// That of a warning from a fit, a prediction, a comparison or a cross-validation.
    pub fn of(warning: &Warning) -> Self {
        warning.values().kind()
    }
}
