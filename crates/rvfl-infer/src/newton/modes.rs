//! The Newton start at the posterior's best mode, and at any other that matters.

use super::streaming::LEVERAGE_DRAWS;
use super::{Newton, expand, quantile, scales, search};
use crate::density::{Density, evaluate};
use crate::transport::Transport;
use crate::{Kept, Memory, Outcome, Problem};
use rvfl_core::random::Rng;
use rvfl_core::random::{matched_noise, stream};
use rvfl_core::stats::{arg_max, largest, mean, sd};
use rvfl_core::{Context, Error, Finding, Result, Warning};
use rvfl_lang::Axis;
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;
use rvfl_model::plan::{Site, Term};
use std::cell::LazyCell;

/// Each takes Newton steps of its own.
const MOST_CLIMBS: usize = 8;
/// A summit this far below the highest could matter only if it were e^10 times as wide.
const TOO_LOW: f64 = 15.0;
/// A mode with less of the mass than this moves no 5% quantile.
const NEGLIGIBLE_SHARE: f64 = 0.005;
/// Between two points of one mode, the log density falls less than this below the lower.
const VALLEY: f64 = 3.0;

pub struct Modes<'a> {
    pub newton: Newton<'a>,
    pub best: Transport,
    /// The heaviest first.
    pub rivals: Vec<Mode>,
    /// What does not depend on the engine.
    pub warnings: Vec<Warning>,
}

pub struct Mode {
    pub transport: Transport,
    /// By Laplace's approximation; for a rival, less the best mode's.
    pub log_mass: f64,
}

impl<'a> Newton<'a> {
    /// Climbs from typical values of the priors, and from what a search finds.
    pub fn modes(mut self, context: &Context, rng: &mut Rng) -> Result<Modes<'a>> {
        // An expansion holds only about the mode where it was made.
        if let Some(earlier) = self.density.earlier.clone() {
            let best = self.climb_from(earlier.expansion.point.clone(), None, context)?;
            return Ok(Modes { newton: self, best, rivals: Vec::new(), warnings: Vec::new() });
        }
        let first = self.climb(context, rng).and_then(|first| self.or_rougher(first, context));
        let mut modes = Vec::new();
        let failure = match first {
            Ok(transport) => {
                modes.push(Mode::new(&self.density, transport));
                None
            }
            Err(error @ Error::Numerical(_)) => Some(error),
            Err(other) => return Err(other),
        };
        if search::is_worthwhile(self.density.plan) {
            self.search(&mut modes, context)?;
        }
        if let Some(error) = failure.filter(|_| modes.is_empty()) {
            return Err(error);
        }

        modes.sort_by(|a, b| b.log_mass.total_cmp(&a.log_mass));
        let best = modes.remove(0);
        let mut rivals: Vec<Mode> = Vec::new();
        for Mode { transport, log_mass } in modes {
            let log_mass = log_mass - best.log_mass;
            let known = rivals.iter().chain([&best]).map(|own| own.transport.origin());
            if log_mass > NEGLIGIBLE_SHARE.ln()
                && is_apart(&self.density, &transport.origin(), known)
            {
                rivals.push(Mode { transport, log_mass });
            }
        }
        Ok(Modes { newton: self, best: best.transport, rivals, warnings: Vec::new() })
    }

    fn unmerged_density(&self) -> Result<Density<'a>> {
        self.unmerged.clone().map_or_else(
            || Ok(self.density.clone()),
            |(table, weights)| self.density.with_rows(table, weights, self.density.precision),
        )
    }

    /// Adds the modes above the search's highest summits.
    fn search(&mut self, modes: &mut Vec<Mode>, context: &Context) -> Result<()> {
        let summits = search::summits(&self.density, context)?;
        let Some(highest) = summits.first().map(|own| own.log_density) else { return Ok(()) };
        let mut known: Vec<Vec<f64>> = modes.iter().map(|own| own.transport.origin()).collect();
        // A climb that stalled on a slope has no valley between it and the summit above.
        let stalled = |point: &Vec<f64>| {
            self.density.values(&Matrix::column(point.clone()))[0] < highest - VALLEY
        };
        known.retain(|point| !stalled(point));
        let mut climbs = 0;
        for summit in
            summits.into_iter().take_while(|summit| summit.log_density > highest - TOO_LOW)
        {
            if climbs == MOST_CLIMBS
                || !is_apart(&self.density, &summit.point, known.iter().cloned())
            {
                continue;
            }
            climbs += 1;
            known.push(summit.point.clone());
            match self.climb_from(summit.point, None, context) {
                Err(Error::Numerical(_)) => {}
                transport => {
                    let mode = Mode::new(&self.density, transport?);
                    known.push(mode.transport.origin());
                    modes.push(mode);
                }
            }
        }
        Ok(())
    }

    /// The better of `first` and a climb from far larger weights. Random features can fit
    /// a smooth function and much noise, or with huge weights a rough one and little.
    fn or_rougher(&mut self, first: Transport, context: &Context) -> Result<Transport> {
        /// In the log of the weights' scale; the probes of `leave_local_mode` reach 2.5.
        const LEAP: f64 = 3.5;
        /// A fall in the log prior that no likelihood is expected to make up.
        const RULED_OUT: f64 = 20.0;
        let plan = self.density.plan;
        let is_random = |term: &&Term| matches!(term.axis, Axis::Features(map) if !plan.program.maps[map].kind.is_design());
        let mut rougher = first.clone();
        for (index, scale) in plan.globals.iter().enumerate() {
            if plan
                .terms
                .iter()
                .filter(is_random)
                .any(|term| term.parameters.contains(&scale.parameter))
            {
                rougher.offset[index] += Some(LEAP / first.loosening(index))
                    .filter(|own| own.is_finite())
                    .unwrap_or(0.0);
            }
        }
        let is_of_scale = |term: &Term| {
            plan.globals.iter().any(|scale| term.site == Site::Prior(scale.parameter))
        };
        let [here, there] = [&first, &rougher].map(|transport| {
            self.density.sum(&Array::column(transport.origin()), is_of_scale).values()[0]
        });
        if rougher.offset == first.offset || there < here - RULED_OUT || !self.density.is_cheap() {
            return Ok(first);
        }
        let second = match self.climb_from(rougher.origin(), None, context) {
            Err(Error::Numerical(_)) => return Ok(first),
            second => second?,
        };
        let elbo = |transport| scales::elbo(&self.density, transport, &self.noise);
        Ok(if elbo(&second) > elbo(&first) + scales::CLEAR_GAIN { second } else { first })
    }
}

/// Whether a valley lies between `point` and each of the others (Ursem 1999).
fn is_apart(density: &Density, point: &[f64], mut others: impl Iterator<Item = Vec<f64>>) -> bool {
    const PARTS: usize = 7;
    others.all(|other| {
        let between =
            |i: usize, part| point[i] + (other[i] - point[i]) * part as f64 / PARTS as f64;
        let values = density.values(&Matrix::from_fn(point.len(), PARTS + 1, between));
        let floor = values[0].min(values[PARTS]) - VALLEY;
        !values.iter().all(|value| *value > floor)
    })
}

impl Mode {
    fn new(density: &Density, transport: Transport) -> Self {
        let origin = Matrix::zeros(transport.size(), 1);
        let height = evaluate(&origin, |standard| transport.log_density(density, standard))[0];
        Self { transport, log_mass: if height.is_nan() { f64::NEG_INFINITY } else { height } }
    }

    /// If these draws do not reach the mode, the coordinate in which it is furthest from them.
    pub fn missed_by(&self, density: &Density, draws: &Matrix) -> Option<usize> {
        let point = density.plan.constrain(Matrix::column(self.transport.origin()));
        let beyond = |(value, draws): (&f64, &[f64])| {
            let centre = mean(draws);
            let gap = value - centre;
            let reach = largest(draws.iter().map(|draw| gap.signum() * (draw - centre)));
            (gap.abs() - reach) / sd(draws).max(1e-9 * gap.abs())
        };
        let gaps: Vec<f64> =
            point.values().iter().zip(draws.t().to_matrix().columns()).map(beyond).collect();
        Some(arg_max(&gaps)).filter(|&furthest| gaps[furthest] > 0.0)
    }

    pub fn warning(&self, density: &Density, coordinate: usize) -> Warning {
        let plan = density.plan;
        Warning::from(Finding::MissedMode {
            parameter: plan.coordinate_name(coordinate),
            value: plan.constrain(Matrix::column(self.transport.origin()))[(coordinate, 0)],
            relative_mass: self.log_mass.exp(),
            is_mixture: plan.has_mixture(),
        })
    }
}

impl Modes<'_> {
    /// A warning of the heaviest rival that these constrained draws do not reach.
    pub(super) fn missed_rival(&self, draws: impl FnOnce() -> Matrix) -> Option<Warning> {
        let (density, draws) = (&self.newton.density, LazyCell::new(draws));
        let missed = |rival: &Mode| Some(rival.warning(density, rival.missed_by(density, &draws)?));
        self.rivals.iter().find_map(missed)
    }

    /// Adds the start's warnings, one if the posterior misses a mode, and what to remember of the rows.
    pub fn conclude(&self, mut outcome: Outcome, problem: &Problem) -> Result<Outcome> {
        let density = &self.newton.density;
        // Each update must thin the rows by luck of its own.
        let seed = problem.context.seed
            ^ density.weights.values().iter().sum::<f64>().to_bits()
            ^ problem.survey.digest;
        let around = || {
            self.best.neighbourhood(&matched_noise(
                self.newton.noise.rows(),
                LEVERAGE_DRAWS,
                &mut stream(seed, "kept", 0),
            ))
        };
        if problem.plan.has_row_terms() {
            let rng = &mut stream(seed, "expansion", 0);
            outcome.memory = Memory {
                rows: problem
                    .keeps_rows
                    .then(|| Kept::new(&self.newton.unmerged_density()?, around, seed))
                    .transpose()?,
                expansion: expand::expansion(
                    &self.newton,
                    &self.best,
                    !self.rivals.is_empty(),
                    rng,
                ),
                statistics: None,
            };
        }
        if self.best.suits_single {
            outcome.posterior.round(density.plan);
        }
        let strain = expand::strain(density, &self.best).map(Warning::from);
        let missed = self.missed_rival(|| outcome.posterior.draws(density.plan, 0));
        let undercoverage = quantile::undercoverage(&self.newton, &self.best);
        for warning in
            self.warnings.iter().cloned().chain(missed).chain(undercoverage).chain(strain)
        {
            outcome.distrust(warning);
        }
        Ok(outcome)
    }
}
