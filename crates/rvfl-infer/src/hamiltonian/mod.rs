//! The one Hamiltonian sampler: the No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial
//! draws from each trajectory (Betancourt 2017). Chains advance in step, so that one evaluation,
//! and one reading of the features, serves them all.

pub mod mixing;
mod trajectory;

use crate::Transition;
use crate::density::Evaluation;
use rvfl_core::random::{Rng, normal};
use rvfl_core::{Result, fail};
use rvfl_linalg::Matrix;
use std::rc::Rc;
use trajectory::{State, Trajectory};

/// Split HMC (Shahbaba et al. 2014). Between two kicks a position rotates, which is exact for one
/// diagonal Gaussian, so a target close to that needs very few steps.
#[derive(Debug, Clone)]
pub struct Integrator {
    pub step_size: f64,
    /// A trajectory has fewer than 2 to this power steps.
    pub max_depth: u32,
    pub means: Vec<f64>,
    pub sds: Vec<f64>,
}

impl Integrator {
    /// About the standard normal.
    pub fn standard(size: usize, step_size: f64, max_depth: u32) -> Self {
        Self { step_size, max_depth, means: vec![0.0; size], sds: vec![1.0; size] }
    }

    fn kick(&self, state: &mut State, time: f64) {
        for (i, momentum) in state.momentum.iter_mut().enumerate() {
            let standard = (state.position[i] - self.means[i]) / self.sds[i];
            *momentum += time * (self.sds[i] * state.gradient[i] + standard);
        }
    }

    fn rotate(&self, state: &mut State, time: f64) {
        let (sin, cos) = time.sin_cos();
        for (i, momentum) in state.momentum.iter_mut().enumerate() {
            let standard = (state.position[i] - self.means[i]) / self.sds[i];
            state.position[i] = self.means[i] + self.sds[i] * (cos * standard + sin * *momentum);
            *momentum = cos * *momentum - sin * standard;
        }
    }
}

/// A log density and its gradient at each column.
pub type Target<'a> = &'a dyn Fn(&Matrix) -> Evaluation;

pub struct Chains<'a> {
    target: Target<'a>,
    states: Vec<Rc<State>>,
    /// How many gradients they have taken in all.
    pub gradients: usize,
    /// Beyond this many, they give up.
    pub most_gradients: usize,
}

/// Where chains went.
pub struct Run {
    /// For each chain, a column for each transition.
    pub draws: Vec<Matrix>,
    /// For each chain, how it reached each of those.
    pub transitions: Vec<Vec<Transition>>,
    /// The mean acceptance probability over all steps of all trajectories.
    pub acceptance: f64,
    /// The draw from each trajectory that diverged.
    pub divergent: Matrix,
}

impl<'a> Chains<'a> {
    /// A chain starts at each column.
    pub fn new(target: Target<'a>, starts: &Matrix) -> Self {
        let found = target(starts);
        let state = |chain: usize| State {
            position: starts.col(chain).to_vec(),
            momentum: Vec::new(),
            gradient: found.gradients.col(chain).to_vec(),
            log_density: if found.is_finite(chain) {
                found.values[chain]
            } else {
                f64::NEG_INFINITY
            },
        };
        let states = (0..starts.cols()).map(state).map(Rc::new).collect();
        Self { target, states, gradients: 0, most_gradients: usize::MAX }
    }

    pub fn count(&self) -> usize {
        self.states.len()
    }

    /// The gradient where each chain is.
    pub fn slopes(&self) -> impl Iterator<Item = &[f64]> {
        self.states.iter().map(|state| &state.gradient[..])
    }

    /// Takes this many transitions in every chain. Before each step, `report` is told how many have
    /// ended in all, and its error stops every chain.
    pub fn run(
        &mut self,
        integrator: &Integrator,
        transitions: usize,
        rng: &mut Rng,
        report: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Run> {
        let size = self.states[0].position.len();
        let launch = |state: &State, rng: &mut Rng| {
            Trajectory::new(
                State { momentum: (0..size).map(|_| normal(rng)).collect(), ..state.clone() },
                rng,
            )
        };
        let mut run = Run {
            draws: vec![Matrix::zeros(size, 0); self.states.len()],
            transitions: vec![Vec::new(); self.states.len()],
            acceptance: 0.0,
            divergent: Matrix::zeros(size, 0),
        };
        let mut live: Vec<(usize, Trajectory)> =
            self.states.iter().map(|state| launch(state, rng)).enumerate().collect();
        while !live.is_empty() {
            report(run.draws.iter().map(Matrix::cols).sum())?;
            if self.gradients > self.most_gradients {
                fail!(Numerical, "the chains need more steps than they can afford");
            }
            let mut positions = Matrix::zeros(size, 0);
            let mut moved = Vec::new();
            for (_, trajectory) in &live {
                let time = integrator.step_size * trajectory.direction();
                let mut state = trajectory.tip().clone();
                integrator.kick(&mut state, 0.5 * time);
                integrator.rotate(&mut state, time);
                positions.append(&state.position);
                moved.push((state, time));
            }
            let found = (self.target)(&positions);
            self.gradients += live.len();
            for (column, ((chain, trajectory), (mut state, time))) in
                live.iter_mut().zip(moved).enumerate()
            {
                state.gradient.copy_from_slice(found.gradients.col(column));
                state.log_density = found.values[column];
                integrator.kick(&mut state, 0.5 * time);
                if let Some((drawn, transition)) = trajectory.extend(state, integrator, rng) {
                    run.draws[*chain].append(&drawn.position);
                    run.transitions[*chain].push(transition);
                    run.acceptance +=
                        transition.acceptance / (transitions * self.states.len()) as f64;
                    if transition.diverged {
                        run.divergent.append(&drawn.position);
                    }
                    *trajectory = launch(&drawn, rng);
                    self.states[*chain] = drawn;
                }
            }
            live.retain(|(chain, _)| run.draws[*chain].cols() < transitions);
        }
        Ok(run)
    }
}
