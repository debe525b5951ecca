//! What the chains say about themselves, with warnings in proportion to the trouble.

use crate::hamiltonian::Run;
use crate::hamiltonian::mixing::Mixing;
use crate::{Diagnostics, Engine};
use rayon::prelude::*;
use rvfl_core::stats::{arg_max, mean};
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
    /// In all chains, before any thinning.
    transitions: usize,
    pub target_acceptance: f64,
}

impl Sample {
    pub fn new(size: usize, chains: usize, target_acceptance: f64) -> Self {
        let none = Matrix::zeros(size, 0);
        Self {
            chains: vec![none.clone(); chains],
            divergent: none,
            transitions: 0,
            target_acceptance,
        }
    }

    /// `constrain` takes the run's positions to the model's own values.
    pub fn add(&mut self, run: Run, constrain: impl Fn(Matrix) -> Matrix) {
        self.transitions += run.draws.iter().map(Matrix::cols).sum::<usize>();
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
    }

    pub fn count(&self) -> usize {
        self.chains.iter().map(Matrix::cols).sum()
    }

    fn series(&self, coordinate: usize) -> Vec<Vec<f64>> {
        self.chains.iter().map(|chain| chain.row(coordinate)).collect()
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
            ..Diagnostics::new(Engine::Nuts)
        }
    }

    pub fn warnings(&self, diagnostics: &Diagnostics, plan: &Plan) -> Vec<String> {
        poor_mixing(diagnostics, plan).into_iter().chain(self.divergences(plan)).collect()
    }

    fn divergences(&self, plan: &Plan) -> Option<String> {
        /// The mean rank of divergent draws is this far from the middle only if they cluster.
        const CLUSTERED: f64 = 0.25;
        let (count, total) = (self.divergent.cols(), self.transitions);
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
        let place = match leans[most] {
            lean if lean.abs() < CLUSTERED => String::new(),
            lean => {
                let side = if lean < 0.0 { "low" } else { "high" };
                format!(", mostly where `{}` is {side}", plan.coordinate_name(most))
            }
        };
        let advice = match self.target_acceptance < super::HIGHEST_ACCEPTANCE {
            true => format!("--target-accept {}, or tighter priors", super::HIGHEST_ACCEPTANCE),
            false => "tighter priors".to_owned(),
        };
        Some(format!(
            "{count} of {total} transitions diverged{place}, so part of the posterior may be missed; try {advice}"
        ))
    }
}

fn poor_mixing(diagnostics: &Diagnostics, plan: &Plan) -> Option<String> {
    /// Chains that are merely slow seldom differ by more.
    const SEPARATE_MODES: f64 = 1.2;
    if !diagnostics.converged {
        let worst = arg_max(&diagnostics.r_hats);
        let r_hat = diagnostics.r_hats[worst];
        let advice = match r_hat < SEPARATE_MODES {
            true => "they mix slowly, so raise --samples",
            false => "the posterior may have several modes, so try tighter priors",
        };
        let name = plan.coordinate_name(worst);
        return Some(format!("the chains disagree about `{name}` (R-hat {r_hat:.2}); {advice}"));
    }
    let shortage = |(sizes, rough): (&Vec<f64>, &str)| {
        let least = arg_max(&sizes.iter().map(|size| -size).collect::<Vec<_>>());
        (sizes[least] < LEAST_EFFECTIVE_SIZE).then(|| {
            format!(
                "the draws of `{}` are worth only {:.0} independent ones for its {rough}; raise --samples",
                plan.coordinate_name(least),
                sizes[least]
            )
        })
    };
    [(&diagnostics.effective_sizes, "mean"), (&diagnostics.tail_effective_sizes, "tails")]
        .into_iter()
        .find_map(shortage)
}
