//! How well a fit, and its map, predict rows that were left out.

/// The error on training rows that were each left out in turn, beside those of two simple models. It is
/// a root mean squared error in the target's units, or a log loss for classes.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct HeldOutError {
    /// Whether the errors are log losses.
    pub is_log_loss: bool,
    /// Whether the rows were the last of a series, each forecast from earlier ones, and not left out singly.
    pub is_forward: bool,
    /// How many rows were scored.
    pub rows: usize,
    /// Of the fitted model.
    pub features: f64,
    /// The standard error of that.
    pub standard_error: f64,
    /// Of a ridge regression on the inputs; `None` if they are too many for direct links.
    pub linear: Option<f64>,
    /// Of the mean, or of the classes' shares.
    pub constant: f64,
}

impl HeldOutError {
    #[doc(hidden)]
    pub fn new(
        is_log_loss: bool,
        rows: usize,
        [features, standard_error, constant]: [f64; 3],
        linear: Option<f64>,
    ) -> Self {
        Self { is_log_loss, is_forward: false, rows, features, standard_error, linear, constant }
    }
}

/// What fitting a map leaves for `auto`, for the summary, and for a later map of the noise.
#[derive(Debug, Clone)]
pub struct HeldOut {
    /// For each row of the survey's sample: the response's first output less its held-out score.
    pub residuals: Vec<f64>,
    /// A row's mean say in its own fitted value.
    pub leverage: f64,
    /// As [`HeldOutError::linear`]; `None` also for a response on another scale than the target's.
    pub linear_error: Option<f64>,
}
