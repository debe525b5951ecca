//! What the chains say about themselves, with warnings in proportion to the trouble.

use crate::hamiltonian::Run;
use crate::hamiltonian::mixing::Mixing;
use crate::{Diagnostics, Engine, Transition};
use rayon::prelude::*;
use rvfl_core::stats::{arg_max, mean, sd};
use rvfl_core::{Finding, Warning};
use rvfl_linalg::Matrix;
use rvfl_model::plan::Plan;

/// Below this, a mean's error passes 0.07 sd and a 5% quantile's 0.15.
const LEAST_EFFECTIVE_SIZE: f64 = 200.0;
/// Trajectories that diverge more rarely than this come from a region too small to move a 5%
/// quantile. They are counted, but not warned of.
const HARMLESS_DIVERGENCES: f64 = 0.0025;

/// The kept draws, as the model has them.
pub(super) struct Sample {
    /// For each chain, a column for each draw.
    pub chains: Vec<Matrix>,
    /// Those that came from a trajectory that diverged.
    pub divergent: Matrix,
    /// For each chain, how it reached each draw.
    transitions: Vec<Vec<Transition>>,
    /// In all chains, before any thinning.
    taken: usize,
    pub target_acceptance: f64,
}

impl Sample {
    pub fn new(size: usize, chains: usize, target_acceptance: f64) -> Self {
        let none = Matrix::zeros(size, 0);
        Self {
            chains: vec![none.clone(); chains],
            divergent: none,
            transitions: vec![Vec::new(); chains],
            taken: 0,
            target_acceptance,
        }
    }

    /// `constrain` takes the run's positions to the model's own values.
    pub fn add(&mut self, run: Run, mut constrain: impl FnMut(Matrix) -> Matrix) {
        self.taken += run.draws.iter().map(Matrix::cols).sum::<usize>();
        self.transitions
            .iter_mut()
            .zip(run.transitions)
            .for_each(|(chain, more)| chain.extend(more));
        let all = self.chains.iter_mut().chain([&mut self.divergent]);
        for (own, more) in all
            .zip(run.draws.into_iter().chain([run.divergent]))
            .filter(|(_, more)| more.cols() > 0)
        {
            constrain(more).columns().for_each(|draw| own.append(draw));
        }
    }

    /// To at most this many evenly spaced draws in each chain.
    pub fn thin(&mut self, most: usize) {
        let length = self.chains[0].cols();
        let count = most.min(length);
        let kept: Vec<usize> = (0..count).map(|draw| draw * length / count).collect();
        self.chains.iter_mut().for_each(|chain| *chain = chain.pick_cols(&kept));
        for chain in &mut self.transitions {
            let ends = kept[1..].iter().copied().chain([length]);
            let merged = |(&draw, end): (&usize, usize)| Transition {
                diverged: chain[draw..end].iter().any(|own| own.diverged),
                ..chain[draw]
            };
            *chain = kept.iter().zip(ends).map(merged).collect();
        }
    }

    pub fn count(&self) -> usize {
        self.chains.iter().map(Matrix::cols).sum()
    }

    fn series(&self, coordinate: usize) -> Vec<Vec<f64>> {
        self.chains.iter().map(|chain| chain.row(coordinate)).collect()
    }

    pub fn kurtosis(&self, coordinate: usize) -> f64 {
        let draws = self.series(coordinate).concat();
        let (centre, spread) = (mean(&draws), sd(&draws));
        draws.iter().map(|draw| ((draw - centre) / spread).powi(4)).sum::<f64>()
            / draws.len() as f64
    }

    pub fn mixing(&self, coordinates: &[usize]) -> Vec<Mixing> {
        let scores = Mixing::scores(self.count());
        coordinates.par_iter().map(|&own| Mixing::new(&self.series(own), &scores)).collect()
    }

    pub fn diagnose(&self) -> Diagnostics {
        let mixing = self.mixing(&(0..self.chains[0].rows()).collect::<Vec<_>>());
        // Chains that agree have an R-hat of about 1 + chains / effective size.
        let largest_r_hat = 1.0 + self.chains.len().max(4) as f64 / LEAST_EFFECTIVE_SIZE;
        Diagnostics {
            converged: mixing.iter().all(|own| own.r_hat <= largest_r_hat),
            iterations: self.count(),
            chains: Some(self.chains.len()),
            divergences: Some(self.divergent.cols()),
            r_hats: mixing.iter().map(|own| own.r_hat).collect(),
            effective_sizes: mixing.iter().map(|own| own.bulk_size).collect(),
            tail_effective_sizes: mixing.iter().map(|own| own.tail_size).collect(),
            transitions: crate::interleaving(self.chains.len(), self.chains[0].cols())
                .map(|(chain, draw)| self.transitions[chain][draw])
                .collect(),
            ..Diagnostics::new(Engine::Nuts)
        }
    }

    pub fn warnings(&self, diagnostics: &Diagnostics, plan: &Plan) -> Vec<Warning> {
        poor_mixing(diagnostics, plan)
            .into_iter()
            .chain(self.divergences(plan))
            .map(Warning::from)
            .collect()
    }

    fn divergences(&self, plan: &Plan) -> Option<Finding> {
        /// The mean rank of divergent draws is this far from the middle only if they cluster.
        const CLUSTERED: f64 = 0.25;
        let (count, total) = (self.divergent.cols(), self.taken);
        if count as f64 <= HARMLESS_DIVERGENCES * total as f64 {
            return None;
        }
        let lean = |coordinate: usize| {
            let all = rvfl_core::stats::sorted(self.series(coordinate).concat());
            let rank =
                |value: &f64| all.partition_point(|own| own < value) as f64 / all.len() as f64;
            mean(&self.divergent.row(coordinate).iter().map(rank).collect::<Vec<_>>()) - 0.5
        };
        let leans: Vec<f64> = (0..plan.size()).map(lean).collect();
        let most = arg_max(&leans.iter().map(|lean| lean.abs()).collect::<Vec<_>>());
        let region = (leans[most].abs() >= CLUSTERED)
            .then(|| (plan.coordinate_name(most), leans[most] < 0.0));
        let higher_acceptance =
            Some(super::HIGHEST_ACCEPTANCE).filter(|highest| self.target_acceptance < *highest);
        Some(Finding::Divergences { count, transitions: total, region, higher_acceptance })
    }
}

fn poor_mixing(diagnostics: &Diagnostics, plan: &Plan) -> Option<Finding> {
    if !diagnostics.converged {
        let worst = arg_max(&diagnostics.r_hats);
        return Some(Finding::ChainsDisagree {
            parameter: plan.coordinate_name(worst),
            r_hat: diagnostics.r_hats[worst],
        });
    }
    let shortage = |(sizes, is_in_tails): (&Vec<f64>, bool)| {
        let least = arg_max(&sizes.iter().map(|size| -size).collect::<Vec<_>>());
        (sizes[least] < LEAST_EFFECTIVE_SIZE).then(|| Finding::FewDraws {
            parameter: plan.coordinate_name(least),
            effective_size: sizes[least],
            is_in_tails,
        })
    };
    [(&diagnostics.effective_sizes, false), (&diagnostics.tail_effective_sizes, true)]
        .into_iter()
        .find_map(shortage)
}
