//! What an engine says about its own work.

use crate::Engine;

/// How a fit was found, and how far to trust it. A figure that its engine lacks is `None`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The engine that ran.
    pub engine: Engine,
    /// Why that one.
    pub reason: String,
    /// Whether the engine reached its stopping rule.
    pub converged: bool,
    /// Whether it also passed its own checks. If it failed them, a warning says what to try.
    pub trustworthy: bool,
    /// Whether the fit is too large for a check that would see an error of 0.3 sd, and a weaker one saw none. It is then not
    /// [`trustworthy`](Self::trustworthy), but has not [failed](Self::has_failed) either.
    pub unchecked: bool,
    /// Evidence updates, ADVI steps or NUTS draws.
    pub iterations: usize,
    /// At each iteration: the log evidence, the ELBO, or for the `scn` baseline the training RMSE.
    pub trace: Vec<f64>,
    /// In the target's own units: B-RVFL's or ARD's at the fitted precisions, or else that which importance sampling
    /// found, where the draws are its own.
    pub log_evidence: Option<f64>,
    /// ADVI's final lower bound on the log evidence, in the target's own units.
    pub elbo: Option<f64>,
    /// The tail shape of the importance weights that checked ADVI's draws, if the verdict rests on it.
    pub pareto_k: Option<f64>,
    /// How and why ADVI's draws were changed from its guide's, if they were.
    pub correction: Option<String>,
    /// How many chains NUTS ran.
    pub chains: Option<usize>,
    /// NUTS transitions that diverged.
    pub divergences: Option<usize>,
    /// By coordinate, where the engine has them.
    #[doc(hidden)]
    pub r_hats: Vec<f64>,
    #[doc(hidden)]
    pub effective_sizes: Vec<f64>,
    #[doc(hidden)]
    pub tail_effective_sizes: Vec<f64>,
    /// For NUTS, how each stored draw was reached.
    #[doc(hidden)]
    pub transitions: Vec<Transition>,
}

/// How NUTS reached one draw.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Transition {
    /// Whether its trajectory diverged. Where the chain was thinned, so does any before the next draw.
    pub diverged: bool,
    /// The Hamiltonian at the draw.
    pub energy: f64,
    /// The log density at the draw, in the sampler's coordinates.
    pub log_density: f64,
    /// The mean chance of accepting a state of the trajectory.
    pub acceptance: f64,
    /// The integrator's.
    pub step_size: f64,
    /// How many steps the trajectory took.
    pub steps: u32,
}

impl Diagnostics {
    #[doc(hidden)]
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            reason: String::new(),
            converged: false,
            trustworthy: false,
            unchecked: false,
            iterations: 0,
            trace: Vec::new(),
            log_evidence: None,
            elbo: None,
            pareto_k: None,
            correction: None,
            chains: None,
            divergences: None,
            tail_effective_sizes: Vec::new(),
            r_hats: Vec::new(),
            effective_sizes: Vec::new(),
            transitions: Vec::new(),
        }
    }

    /// Whether something is known against the fit. A warning then says what.
    pub fn has_failed(&self) -> bool {
        !self.trustworthy && !self.unchecked
    }

    #[doc(hidden)]
    pub fn fail(&mut self) {
        self.trustworthy = false;
        self.unchecked = false;
    }

    /// For NUTS, the largest R-hat of any parameter.
    pub fn r_hat(&self) -> Option<f64> {
        self.r_hats.iter().copied().reduce(f64::max)
    }

    /// For NUTS, the smallest effective sample size of any parameter's 5% or 95% quantile.
    pub fn tail_effective_size(&self) -> Option<f64> {
        self.tail_effective_sizes.iter().copied().reduce(f64::min)
    }

    /// For NUTS or reweighted draws, the smallest bulk effective sample size of any parameter.
    pub fn effective_size(&self) -> Option<f64> {
        self.effective_sizes.iter().copied().reduce(f64::min)
    }
}

/// The verdict in words, with the figures behind it.
impl std::fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut parts = vec![match (self.converged, self.trustworthy) {
            _ if self.engine == Engine::Prior => "nothing was fitted".to_owned(),
            (true, true) if self.engine.is_point_estimate() => {
                "converged; a point estimate".to_owned()
            }
            (true, true) => "converged, trustworthy".to_owned(),
            (true, false) if self.unchecked => {
                "converged, unchecked: it is too large for a full check".to_owned()
            }
            (true, false) => "converged, but NOT trustworthy".to_owned(),
            (false, _) => "NOT converged, NOT trustworthy".to_owned(),
        }];
        parts.extend((self.engine == Engine::Advi).then(|| format!("{} steps", self.iterations)));
        let figures = [
            ("log evidence", self.log_evidence, 2),
            ("ELBO", self.elbo, 2),
            ("Pareto k-hat", self.pareto_k, 2),
            ("largest R-hat", self.r_hat(), 3),
            ("least effective size", self.effective_size(), 0),
            ("in the tails", self.tail_effective_size(), 0),
            ("divergences", self.divergences.map(|count| count as f64), 0),
        ];
        parts.extend(
            figures.into_iter().filter_map(|(name, value, decimals)| {
                Some(format!("{name} {:.decimals$}", value?))
            }),
        );
        f.write_str(&parts.join("; "))
    }
}

/// The chain and the position of each stored draw. Any leading part is a thinned sample of every chain.
pub fn interleaving(chains: usize, length: usize) -> impl Iterator<Item = (usize, usize)> {
    const THINNING: usize = 4;
    let positions = (0..THINNING).flat_map(move |first| (first..length).step_by(THINNING));
    positions.flat_map(move |draw| (0..chains).map(move |chain| (chain, draw)))
}
