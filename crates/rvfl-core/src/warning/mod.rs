//! Warnings: what was found, with its values. `text` puts each into words.

mod kind;
mod text;

pub use kind::WarningKind;

/// Something to know before relying on a result. It reads as its text, which says what to try.
///
/// ```
/// # use rvfl_core as rvfl;
/// use rvfl::{Finding, Warning, WarningKind};
///
/// fn wants_more_steps(warning: &Warning) -> bool {
///     matches!(warning.values(), Finding::StepsRanOut { steps, .. } if *steps < 1_000)
/// }
///
/// let warning = Warning::from(Finding::StepsRanOut { steps: 50 });
/// assert!(wants_more_steps(&warning) && WarningKind::of(&warning) == WarningKind::Unconverged);
/// ```
pub type Warning = crate::Message<Finding>;

/// What a [`Warning`] found. A `parameter` is named as in the summary.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// ADVI reached its cap before it settled.
    StepsRanOut { steps: usize },
    /// ADVI's steps left the region where the density is finite, so the fit is their start.
    AscentDiverged { steps: usize },
    /// The closed form's updates of its precisions reached their cap.
    PrecisionsUnsettled,
    /// The search for the mode reached its cap.
    ModeUnsettled,
    /// The last pass over a large table still moved the fit by so many sds.
    PassesUnsettled { moved: f64, passes: usize },
    /// NUTS's chains did not mix.
    ChainsDisagree { parameter: String, r_hat: f64 },
    /// ADVI's guide failed its check.
    GuideFailed { discrepancy: Discrepancy, likely_cause: &'static str, is_textbook: bool },
    /// ADVI's guide could not be checked.
    GuideUnconfirmed { is_textbook: bool },
    /// Importance sampling of the closed form's precisions failed.
    PrecisionsNotIntegrated,
    /// The fit that is being used has warnings of its own about its posterior.
    UntrustedFit,
    /// So many of NUTS's transitions diverged. `region` has the parameter by which they cluster, and whether it is
    /// low there.
    Divergences {
        count: usize,
        transitions: usize,
        region: Option<(String, bool)>,
        higher_acceptance: Option<f64>,
    },
    /// The draws are worth few independent ones, in the bulk or in the tails.
    FewDraws { parameter: String, effective_size: f64, is_in_tails: bool },
    /// Draws with no finite density were dropped, for the reason that this error gives.
    DroppedDraws { cause: String },
    /// The joint mode has a scale at zero or infinity.
    DegenerateMode { parameter: String },
    /// The density has no maximum.
    NoMode { parameter: String },
    /// The curvature comes from only so many rows.
    SampledCurvature { rows: usize },
    /// The draws leave out a mode, which has `relative_mass` times as much as theirs.
    MissedMode { parameter: String, value: f64, relative_mass: f64, is_mixture: bool },
    /// A weight's mean and sd at the best precisions differ from those averaged over them.
    OptimisedPrecisions { parameter: String, optimised: [f64; 2], averaged: [f64; 2] },
    /// A quantile regression will have another share of new rows below it.
    QuantileCoverage { quantile: f64, expected_share: f64 },
    /// So many rows have none of the targets.
    MissingTargets { rows: usize, targets: Vec<String> },
    /// So many rows lack one of these inputs of a formula.
    IncompleteRows { rows: usize, columns: Vec<String> },
    /// Squaring a weight's prior would move its mean by about so many posterior sds.
    PriorSensitive { parameter: String, shift: f64 },
    /// So many readings, the first at `place`, are above or below all of the curve in this column.
    BeyondCurve { column: String, rows: usize, place: String },
    /// Some rows' class was absent from their fold's training rows.
    UnscoredClasses,
    /// A feature map does not read a column.
    InputLeftOut { column: String, reason: Unusable },
    /// An input looks like a row number.
    Identifier { column: String },
    /// Rows are copied or weighted beyond chance.
    CopiedRows { mean_weight: f64, has_weights: bool, is_rescaled: bool },
    /// Weights that cannot be counts were rescaled to their effective number of rows.
    SamplingWeights { column: String, effective_rows: f64 },
    /// The target is far beyond all its other values in these places.
    WildTargets { target: String, places: Vec<String> },
    /// The target has one value.
    ConstantTarget { target: String },
    /// The target repeats an input, perhaps in other units or under other labels.
    TargetCopiesInput { target: String, column: String },
    /// An input has the same values as an earlier one. So many `others` repeat an input too.
    DuplicateInput { column: String, original: String, others: usize },
    /// Each of these classes has one row.
    LoneClasses { target: String, classes: Vec<String> },
    /// So many rows are unlike the training rows in these columns. The first of them is at `place`, and a warning
    /// that a fit keeps does not have its `value`.
    Unfamiliar {
        how: Unfamiliarity,
        columns: Vec<String>,
        rows: usize,
        place: String,
        value: Option<String>,
    },
    /// A column's share of missing values is far from that in training.
    MissingShareMoved { column: String, trained: f64, found: f64 },
    /// A column's mean is far from that in training, where it had this `sd`.
    CentreMoved { column: String, trained: f64, sd: f64, found: f64 },
    /// The model compares a column with a label that no row has. The `hint` offers a near one.
    UnknownLabel { column: String, label: String, hint: String },
    /// No likelihood reads these parameters.
    UnreadParameters { parameters: Vec<String> },
    /// No training row satisfies this comparison.
    EmptyComparison { comparison: String },
    /// A `let` is undefined under at most this share of the draws, in so many rows if it has any.
    UndefinedDraws { name: String, share: f64, rows: Option<usize> },
    /// A column that the features leave out has begun to vary.
    NewlyVarying { column: String },
    /// The rows far outnumber those that the features were tuned on.
    OutgrownFeatures { tuned_on: usize, rows: usize },
    /// Many of an update's rows are beyond the features' reach.
    UnfamiliarUpdate { column: String, unfamiliar: usize, rows: usize },
    /// An update misses its rows by far more than the earlier ones.
    MissedUpdate,
    /// An update moved the fit by so many of its earlier sds, where the expansion of the earlier rows' likelihood
    /// does not hold.
    FarFromExpansion { moved: f64 },
    /// The earlier rows' likelihood was far from Gaussian, so its expansion stood in for them only roughly.
    RoughExpansion,
    /// Successive residuals, in order of this column, have this correlation.
    Autocorrelated { column: String, correlation: f64 },
    /// So many rows lack the earlier ones that a `lag` reads. The first of them is at `place`.
    NoPast { rows: usize, place: String },
    /// A `gp`'s basis leaves out this share of its variance.
    CoarseBasis { map: String, share: f64 },
    /// Importance sampling cannot leave out so many of the rows.
    InfluentialRows { count: usize, rows: usize },
    /// Leave-one-out cannot undo the tuning of the features.
    TunedOnLeftOutRows,
    /// Leave-one-out leaves a row's copies in.
    CopiesLeftIn,
    /// Some rows have the training targets, but other inputs.
    OtherInputs,
    /// An average is over only some of the rows.
    SampledAverage { sampled: usize, rows: usize },
    /// One from a saved fit or from statistics, which keep its kind, its column and its words.
    Recorded { kind: WarningKind, column: Option<String>, text: String },
}

/// Why a feature map leaves a column out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unusable {
    /// It holds times, or dates whose order is unclear.
    UnclearDates,
    /// It holds dates that are not in ISO form.
    LocalDates,
    /// It has no values.
    Empty,
    /// Nearly every row has its own label.
    Identifier,
}

/// How a row is unlike the training rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Unfamiliarity {
    /// A number is far outside the training range.
    Far,
    /// A value is missing where none was.
    Missing,
    /// An input has a new label.
    NewLabel,
    /// A level has no parameters yet.
    NewLevel,
}

/// What is compared between two sets of draws.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Statistic {
    /// The mean.
    Mean,
    /// The log of the spread.
    Spread,
    /// The quantile at this probability.
    Quantile(f64),
}

/// How a guide differs from better draws.
#[derive(Debug, Clone, PartialEq)]
pub struct Discrepancy {
    /// `None` for the fitted function.
    pub parameter: Option<String>,
    /// What differs.
    pub statistic: Statistic,
    /// The guide's less the better draws', in sds unless it is of the spread.
    pub error: f64,
}

impl Finding {
    /// Its kind.
    pub fn kind(&self) -> WarningKind {
        use WarningKind as Kind;
        match self {
            Self::StepsRanOut { .. }
            | Self::AscentDiverged { .. }
            | Self::PrecisionsUnsettled
            | Self::ModeUnsettled
            | Self::PassesUnsettled { .. }
            | Self::ChainsDisagree { .. } => Kind::Unconverged,
            Self::GuideFailed { .. }
            | Self::GuideUnconfirmed { .. }
            | Self::PrecisionsNotIntegrated
            | Self::UntrustedFit => Kind::Untrustworthy,
            Self::Divergences { .. } => Kind::Divergences,
            Self::FewDraws { .. } => Kind::FewDraws,
            Self::DroppedDraws { .. } => Kind::DroppedDraws,
            Self::DegenerateMode { .. } => Kind::DegenerateMode,
            Self::NoMode { .. } => Kind::NoMode,
            Self::SampledCurvature { .. } => Kind::SampledCurvature,
            Self::MissedMode { .. } => Kind::SeveralModes,
            Self::OptimisedPrecisions { .. } => Kind::OptimisedPrecisions,
            Self::QuantileCoverage { .. } => Kind::QuantileCoverage,
            Self::MissingTargets { .. } | Self::IncompleteRows { .. } | Self::UnscoredClasses => {
                Kind::RowsLeftOut
            }
            Self::PriorSensitive { .. } => Kind::PriorSensitive,
            Self::InputLeftOut { .. } => Kind::InputLeftOut,
            Self::Identifier { .. } => Kind::Identifier,
            Self::CopiedRows { .. } => Kind::CopiedRows,
            Self::SamplingWeights { .. } => Kind::SamplingWeights,
            Self::WildTargets { .. } => Kind::WildTargets,
            Self::ConstantTarget { .. }
            | Self::TargetCopiesInput { .. }
            | Self::DuplicateInput { .. }
            | Self::LoneClasses { .. } => Kind::DegenerateTable,
            Self::Unfamiliar { how: Unfamiliarity::Far, .. } | Self::BeyondCurve { .. } => {
                Kind::Extrapolation
            }
            Self::Unfamiliar { how: Unfamiliarity::Missing, .. } => Kind::MissingInput,
            Self::Unfamiliar { how: Unfamiliarity::NewLabel, .. } | Self::UnknownLabel { .. } => {
                Kind::NewLabel
            }
            Self::Unfamiliar { how: Unfamiliarity::NewLevel, .. } => Kind::NewLevel,
            Self::MissingShareMoved { .. } | Self::CentreMoved { .. } => Kind::ShiftedInput,
            Self::UnreadParameters { .. } | Self::EmptyComparison { .. } => Kind::DeadText,
            Self::UndefinedDraws { .. } => Kind::UndefinedDraws,
            Self::NewlyVarying { .. } => Kind::NewlyVarying,
            Self::OutgrownFeatures { .. } | Self::UnfamiliarUpdate { .. } | Self::MissedUpdate => {
                Kind::NewFitDue
            }
            Self::FarFromExpansion { .. } | Self::RoughExpansion => Kind::RoughUpdate,
            Self::InfluentialRows { .. } | Self::TunedOnLeftOutRows | Self::CopiesLeftIn => {
                Kind::DoubtfulLeaveOneOut
            }
            Self::Autocorrelated { .. } => Kind::Autocorrelated,
            Self::NoPast { .. } => Kind::MissingInput,
            Self::CoarseBasis { .. } => Kind::CoarseBasis,
            Self::OtherInputs | Self::SampledAverage { .. } => Kind::Other,
            Self::Recorded { kind, .. } => *kind,
        }
    }

    /// The column of the table that it is about, or the first of several.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::InputLeftOut { column, .. }
            | Self::Identifier { column }
            | Self::SamplingWeights { column, .. }
            | Self::DuplicateInput { column, .. }
            | Self::MissingShareMoved { column, .. }
            | Self::CentreMoved { column, .. }
            | Self::UnknownLabel { column, .. }
            | Self::NewlyVarying { column }
            | Self::BeyondCurve { column, .. }
            | Self::Autocorrelated { column, .. }
            | Self::UnfamiliarUpdate { column, .. } => Some(column),
            Self::ConstantTarget { target }
            | Self::TargetCopiesInput { target, .. }
            | Self::WildTargets { target, .. }
            | Self::LoneClasses { target, .. } => Some(target),
            Self::MissingTargets { targets: columns, .. }
            | Self::IncompleteRows { columns, .. }
            | Self::Unfamiliar { columns, .. } => columns.first().map(String::as_str),
            Self::Recorded { column, .. } => column.as_deref(),
            _ => None,
        }
    }
}
