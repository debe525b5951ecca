//! What each level of effort spends.

use crate::boosting::Shape;

use rvfl_core::Effort;

/// At the usual rate.
const ROUNDS: f64 = 500.0;

pub struct Budget {
    /// Enough to settle what many nodes share, at a small part of the cost of all rows.
    pub tuning_rows: usize,
    /// The least and the most evaluations of the evidence.
    pub evaluations: [usize; 2],
    /// In the trials that tune the random nodes, and the cones' metric.
    pub trial_nodes: usize,
    pub trial_cones: usize,
    /// The pilot's cost is cubic in its nodes.
    pub pool_nodes: usize,
    /// The least that the model is shown. A grown node makes up for the rest.
    pub shown_nodes: usize,
    /// Ensembles of trees, which are grown apart and then averaged.
    pub ensembles: Vec<Ensemble>,
}

#[derive(Clone, Copy)]
pub struct Ensemble {
    /// Trees start from this share of the pilot and learn the rest again in their own way, which averages two kinds of
    /// error.
    pub of_pilot: f64,
    pub shape: Shape,
}

impl Budget {
    pub fn new(effort: Effort, has_classes: bool) -> Self {
        // A class says less about a row than a number does.
        let (leaves, rate) = if has_classes { (16.0, 0.07) } else { (32.0, 0.15) };
        let ensemble = |of_pilot: f64, size: f64, pace: f64, candidates: f64| Ensemble {
            of_pilot,
            shape: Shape {
                leaves: (size * leaves) as usize,
                rate: (pace * rate) as f32,
                candidates,
                rounds: (ROUNDS / pace) as usize,
            },
        };
        match effort {
            Effort::Quick => Self {
                tuning_rows: 800,
                evaluations: [5, 5],
                trial_nodes: 120,
                trial_cones: 160,
                pool_nodes: 400,
                shown_nodes: 100,
                ensembles: vec![ensemble(0.5, 0.5, 3.0, 0.6)],
            },
            Effort::Normal => Self {
                tuning_rows: 3_000,
                evaluations: [10, 50],
                trial_nodes: 300,
                trial_cones: 400,
                pool_nodes: 2_000,
                shown_nodes: 400,
                ensembles: vec![ensemble(0.5, 1.0, 1.0, 0.6), ensemble(0.0, 0.35, 1.3, 1.0)],
            },
            Effort::Best => Self {
                tuning_rows: 6_000,
                evaluations: [30, 80],
                trial_nodes: 500,
                trial_cones: 700,
                pool_nodes: 4_000,
                shown_nodes: 400,
                ensembles: vec![
                    ensemble(0.5, 1.0, 0.4, 0.6),
                    ensemble(0.0, 0.3, 0.6, 1.0),
                    ensemble(0.0, 2.0, 0.4, 0.35),
                    ensemble(0.8, 0.5, 0.4, 1.0),
                ],
            },
        }
    }
}
