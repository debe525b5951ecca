//! The choice of engine, and each engine's options.

use rvfl_core::{Result, fail};

/// Each draw adds a copy of every row's values to a step.
const MAX_DRAWS: usize = 1_000;

/// A way to find the posterior.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Exact Gaussian weights, given the scales. If it is named, Gamma precisions are those that maximise the evidence.
    ClosedForm,
    /// The posterior's mode, in the model's own coordinates.
    Map,
    /// Automatic differentiation variational inference.
    Advi,
    /// The No-U-Turn sampler.
    Nuts,
    /// A baseline's own solver. It is reported, and cannot be chosen.
    LeastSquares,
    /// Independent draws from the priors. It is reported, and cannot be chosen.
    Prior,
}

impl Engine {
    /// Whether it finds one value for each parameter, with no doubt about it.
    pub fn is_point_estimate(self) -> bool {
        matches!(self, Self::Map | Self::LeastSquares)
    }
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::ClosedForm => "closed-form",
            Self::Map => "map",
            Self::Advi => "advi",
            Self::Nuts => "nuts",
            Self::LeastSquares => "least-squares",
            Self::Prior => "prior",
        })
    }
}

/// The family of distributions that ADVI searches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guide {
    /// Whitened weights, conditional on skewed scales.
    #[default]
    Auto,
    /// Textbook ADVI: independent Gaussians in the model's own coordinates.
    MeanField,
    /// One Gaussian with a full covariance, in the model's own coordinates.
    FullRank,
}

/// How ADVI turns gradients into steps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimizer {
    /// Adam, with a step size that shrinks each time the step count doubles.
    #[default]
    Adam,
    /// Adagrad.
    Adagrad,
}

/// Where ADVI starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Init {
    /// Where natural-gradient (Newton) steps on the ELBO lead.
    #[default]
    Auto,
    /// At the mode of the weights, given the scales that those steps find.
    Map,
    /// At typical values of the priors, so that the optimiser does all the climbing.
    Cold,
}

/// What is `None` depends on the model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AdviOptions {
    pub guide: Guide,
    pub optimizer: Optimizer,
    pub init: Init,
    pub learning_rate: Option<f64>,
    pub steps: Option<usize>,
    pub tolerance: Option<f64>,
    pub draws: Option<usize>,
    pub batch: Option<usize>,
}

impl AdviOptions {
    pub fn check(&self) -> Result<()> {
        if let Some(rate) = self.learning_rate.filter(|rate| !(rate.is_finite() && *rate > 0.0)) {
            fail!(Usage, "the learning rate must be positive, but it is {rate}");
        }
        if let Some(tolerance) =
            self.tolerance.filter(|tolerance| !(tolerance.is_finite() && *tolerance >= 0.0))
        {
            fail!(Usage, "the tolerance must be zero or positive, but it is {tolerance}");
        }
        if let Some(draws) = self.draws.filter(|draws| !(1..=MAX_DRAWS).contains(draws)) {
            fail!(Usage, "draws per step must be from 1 to {MAX_DRAWS}, but there are {draws}");
        }
        match (self.steps, self.batch) {
            (Some(0), _) => fail!(Usage, "steps must be at least 1"),
            (_, Some(0)) => fail!(Usage, "a batch must have at least 1 row"),
            _ => Ok(()),
        }
    }
}

/// What is `None` has its default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NutsOptions {
    pub chains: Option<usize>,
    pub samples: Option<usize>,
    pub warmup: Option<usize>,
    pub target_accept: Option<f64>,
}

impl NutsOptions {
    pub fn check(&self) -> Result<()> {
        /// Each half of a chain needs two draws for a variance.
        const LEAST_SAMPLES: usize = 4;
        const MOST_CHAINS: usize = 1_000;
        const MOST_TRANSITIONS: usize = 10_000_000;
        let counts = [
            ("chains", self.chains, 1..=MOST_CHAINS),
            ("samples", self.samples, LEAST_SAMPLES..=MOST_TRANSITIONS),
            ("warmup", self.warmup, 0..=MOST_TRANSITIONS),
        ];
        for (name, count, range) in counts {
            if let Some(count) = count.filter(|count| !range.contains(count)) {
                fail!(
                    Usage,
                    "{name} must be from {} to {}, but it is {count}",
                    range.start(),
                    range.end()
                );
            }
        }
        match self.target_accept {
            Some(share) if !(share > 0.0 && share < 1.0) => {
                fail!(Usage, "the target acceptance must be between 0 and 1, but it is {share}")
            }
            _ => Ok(()),
        }
    }
}

/// All that a user may choose about inference.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub engine: Option<Engine>,
    pub advi: AdviOptions,
    pub nuts: NutsOptions,
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        self.advi.check()?;
        self.nuts.check()?;
        self.chosen().map(|_| ())
    }

    /// The engine that was named or whose options were given, and which of the two.
    pub fn chosen(&self) -> Result<Option<(Engine, &'static str)>> {
        let given = [
            (Engine::Advi, "ADVI", self.advi != AdviOptions::default()),
            (Engine::Nuts, "NUTS", self.nuts != NutsOptions::default()),
        ];
        let mut chosen = self.engine.map(|engine| (engine, "it was asked for"));
        for (own, name, _) in given.into_iter().filter(|(.., is_given)| *is_given) {
            let (engine, _) = *chosen.get_or_insert((own, "its options were given"));
            if engine != own {
                fail!(Usage, "{name}'s options do not apply to the engine `{engine}`");
            }
        }
        Ok(chosen)
    }
}

/// A way to fit output weights without a posterior.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Baseline {
    /// Least squares with an ℓ₂ penalty, chosen from 2⁻¹⁰ to 2¹⁰ by 3-fold cross-validation.
    Ridge,
    /// Least squares with an ℓ₁ penalty, by coordinate descent. The penalty per row is chosen by
    /// 3-fold cross-validation, from 2 to the power `least_exponent` up to 2¹⁰.
    Lasso {
        /// The first paper tries −10, −15 and −20.
        least_exponent: i8,
    },
    /// A stochastic configuration network with the output weights that its own algorithm gives it.
    Scn,
}

impl Baseline {
    /// The `lasso` preset: the middle one of the first paper's three ranges.
    pub const LASSO: Self = Self::Lasso { least_exponent: -15 };
}
