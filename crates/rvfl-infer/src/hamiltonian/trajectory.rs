//! A trajectory that doubles until it turns back, built one step at a time.

use super::Integrator;
use crate::Transition;
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_core::stats::log_sum_exp;
use rvfl_linalg::dot;
use std::rc::Rc;

/// An error in the energy beyond this is a divergence, as in Stan.
const DIVERGENCE: f64 = 1_000.0;

#[derive(Clone)]
pub(super) struct State {
    pub position: Vec<f64>,
    pub momentum: Vec<f64>,
    pub gradient: Vec<f64>,
    pub log_density: f64,
}

impl State {
    fn energy(&self) -> f64 {
        0.5 * dot(&self.momentum, &self.momentum) - self.log_density
    }
}

/// 2 to the power `depth` consecutive states. It grows at `last`.
struct Tree {
    depth: u32,
    first: Rc<State>,
    last: Rc<State>,
    /// One of its states, drawn by weight.
    drawn: Rc<State>,
    log_weight: f64,
    momentum_sum: Vec<f64>,
}

impl Tree {
    fn leaf(state: State) -> Self {
        let state = Rc::new(state);
        Self {
            depth: 0,
            log_weight: -state.energy(),
            momentum_sum: state.momentum.clone(),
            first: state.clone(),
            last: state.clone(),
            drawn: state,
        }
    }

    /// Appends `next`, and returns whether the whole has turned back. The whole trajectory
    /// `favours_next`, which moves further, and a part of it draws evenly.
    fn append(&mut self, next: Self, favours_next: bool, rng: &mut Rng) -> bool {
        let sum =
            |a: &[f64], b: &[f64]| -> Vec<f64> { a.iter().zip(b).map(|(a, b)| a + b).collect() };
        let turns =
            |sum: &[f64], ends: [&State; 2]| ends.iter().any(|end| dot(sum, &end.momentum) <= 0.0);
        // The spans across the join catch turns that neither half nor the whole shows.
        let turns_at_join =
            turns(&sum(&self.momentum_sum, &next.first.momentum), [&self.first, &next.first])
                || turns(&sum(&next.momentum_sum, &self.last.momentum), [&self.last, &next.last]);
        let total = log_sum_exp(&[self.log_weight, next.log_weight]);
        if rng.random::<f64>().ln()
            < next.log_weight - if favours_next { self.log_weight } else { total }
        {
            self.drawn = next.drawn;
        }
        self.depth += 1;
        self.log_weight = total;
        self.momentum_sum = sum(&self.momentum_sum, &next.momentum_sum);
        self.last = next.last;
        turns_at_join || turns(&self.momentum_sum, [&self.first, &self.last])
    }
}

pub(super) struct Trajectory {
    whole: Tree,
    /// The parts of the next doubling, each smaller than the one before.
    parts: Vec<Tree>,
    is_forward: bool,
    first_energy: f64,
    acceptances: Vec<f64>,
}

impl Trajectory {
    pub fn new(start: State, rng: &mut Rng) -> Self {
        Self {
            first_energy: start.energy(),
            whole: Tree::leaf(start),
            parts: Vec::new(),
            is_forward: rng.random(),
            acceptances: Vec::new(),
        }
    }

    /// The state to step from.
    pub fn tip(&self) -> &State {
        &self.parts.last().unwrap_or(&self.whole).last
    }

    pub fn direction(&self) -> f64 {
        if self.is_forward { 1.0 } else { -1.0 }
    }

    /// Takes the next state. If that ends the trajectory, returns the state drawn and how it was reached.
    pub fn extend(
        &mut self,
        state: State,
        integrator: &Integrator,
        rng: &mut Rng,
    ) -> Option<(Rc<State>, Transition)> {
        let error = state.energy() - self.first_energy;
        let diverged = !state.energy().is_finite() || error > DIVERGENCE;
        self.acceptances.push(if diverged { 0.0 } else { (-error).exp().min(1.0) });
        let has_ended = diverged || self.grow(Tree::leaf(state), integrator.max_depth, rng);
        has_ended.then(|| {
            let drawn = self.whole.drawn.clone();
            let transition = Transition {
                diverged,
                energy: drawn.energy(),
                log_density: drawn.log_density,
                acceptance: rvfl_core::stats::mean(&self.acceptances),
                step_size: integrator.step_size,
                steps: self.acceptances.len() as u32,
            };
            (drawn, transition)
        })
    }

    fn grow(&mut self, mut tree: Tree, max_depth: u32, rng: &mut Rng) -> bool {
        while let Some(mut earlier) = self.parts.pop_if(|earlier| earlier.depth == tree.depth) {
            if earlier.append(tree, false, rng) {
                return true;
            }
            tree = earlier;
        }
        if tree.depth < self.whole.depth {
            self.parts.push(tree);
            return false;
        }
        let has_turned = self.whole.append(tree, true, rng);
        if rng.random() {
            self.is_forward = !self.is_forward;
            std::mem::swap(&mut self.whole.first, &mut self.whole.last);
        }
        has_turned || self.whole.depth == max_depth
    }
}
