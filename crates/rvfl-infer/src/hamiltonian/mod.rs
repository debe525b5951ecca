//! The one Hamiltonian sampler: the No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial
//! draws from each trajectory (Betancourt 2017). Chains advance in step, so that one evaluation,
//! and one reading of the features, serves them all.

pub mod mixing;
mod trajectory;

use crate::density::Evaluation;
use rvfl_core::random::{Rng, normal};
use rvfl_linalg::Matrix;
use std::rc::Rc;
use trajectory::{State, Trajectory};

/// How a trajectory is integrated.
#[derive(Debug, Clone)]
pub struct Integrator {
    pub step_size: f64,
    /// A trajectory has fewer than 2 to this power steps.
    pub max_depth: u32,
    pub flow: Flow,
}

/// What moves a position between two kicks of the gradient.
#[derive(Debug, Clone)]
pub enum Flow {
    /// The leapfrog's straight line, under a diagonal mass matrix whose inverse has these roots.
    Straight(Vec<f64>),
    /// A rotation, which is exact for a standard normal, so that a target close to one needs very
    /// few steps (Shahbaba et al. 2014).
    Rotation,
}

impl Integrator {
    fn kick(&self, state: &mut State, time: f64) {
        for (i, momentum) in state.momentum.iter_mut().enumerate() {
            *momentum += time
                * match &self.flow {
                    Flow::Straight(sds) => sds[i] * state.gradient[i],
                    Flow::Rotation => state.gradient[i] + state.position[i],
                };
        }
    }

    fn drift(&self, state: &mut State, time: f64) {
        let (sin, cos) = time.sin_cos();
        for (i, (position, momentum)) in
            state.position.iter_mut().zip(&mut state.momentum).enumerate()
        {
            match &self.flow {
                Flow::Straight(sds) => *position += time * sds[i] * *momentum,
                Flow::Rotation => {
                    (*position, *momentum) =
                        (cos * *position + sin * *momentum, cos * *momentum - sin * *position)
                }
            }
        }
    }
}

/// A log density and its gradient at each column.
pub type Target<'a> = &'a dyn Fn(&Matrix) -> Evaluation;

pub struct Chains<'a> {
    target: Target<'a>,
    states: Vec<Rc<State>>,
}

/// Where chains went.
pub struct Run {
    /// For each chain, a column for each transition.
    pub draws: Vec<Matrix>,
    /// The mean acceptance probability over all steps of all trajectories.
    pub acceptance: f64,
    pub divergences: usize,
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
        Self { target, states: (0..starts.cols()).map(state).map(Rc::new).collect() }
    }

    /// Takes this many transitions in every chain.
    pub fn run(&mut self, integrator: &Integrator, transitions: usize, rng: &mut Rng) -> Run {
        let size = self.states[0].position.len();
        let launch = |state: &State, rng: &mut Rng| {
            Trajectory::new(
                State { momentum: (0..size).map(|_| normal(rng)).collect(), ..state.clone() },
                rng,
            )
        };
        let mut run = Run {
            draws: vec![Matrix::zeros(size, 0); self.states.len()],
            acceptance: 0.0,
            divergences: 0,
        };
        let mut live: Vec<(usize, Trajectory)> =
            self.states.iter().map(|state| launch(state, rng)).enumerate().collect();
        while !live.is_empty() {
            let mut positions = Matrix::zeros(size, 0);
            let mut moved = Vec::new();
            for (_, trajectory) in &live {
                let time = integrator.step_size * trajectory.direction();
                let mut state = trajectory.tip().clone();
                integrator.kick(&mut state, 0.5 * time);
                integrator.drift(&mut state, time);
                positions.append(&state.position);
                moved.push((state, time));
            }
            let found = (self.target)(&positions);
            for (column, ((chain, trajectory), (mut state, time))) in
                live.iter_mut().zip(moved).enumerate()
            {
                state.gradient.copy_from_slice(found.gradients.col(column));
                state.log_density = found.values[column];
                integrator.kick(&mut state, 0.5 * time);
                if let Some(transition) = trajectory.extend(state, integrator.max_depth, rng) {
                    run.draws[*chain].append(&transition.state.position);
                    run.acceptance +=
                        transition.acceptance / (transitions * self.states.len()) as f64;
                    run.divergences += usize::from(transition.has_diverged);
                    *trajectory = launch(&transition.state, rng);
                    self.states[*chain] = transition.state;
                }
            }
            live.retain(|(chain, _)| run.draws[*chain].cols() < transitions);
        }
        run
    }
}
