//! Adaptive importance sampling of a density that is close to a standard normal.
//!
//! The leading coordinates are drawn from a mixture with heavy tails, which is fitted again to the
//! weighted draws after each round (Cappé et al. 2008). That finds the long tail of a scale near zero,
//! or the plateau of a vague prior, which no variational family reaches.

mod proposal;

use proposal::Proposal;

use rand::seq::SliceRandom;
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{LN_SQRT_TAU, arg_max, log_sum_exp, softmax};
use rvfl_core::{Result, psis};
use rvfl_linalg::{Matrix, dot};

/// Draws to fit a proposal from.
const PILOT: usize = 600;
/// Weights with a lighter tail than this have a finite variance, and those up to the second can still
/// be trusted once smoothed (Vehtari et al. 2024).
const GOOD_K: f64 = 0.5;
const LARGEST_K: f64 = 0.7;

/// The log of a density over the standard normal's, at each column.
pub type LogRatio<'a> = &'a dyn Fn(&Matrix) -> Result<Vec<f64>>;

/// How long to sample.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Draws in the first round. Each later one that adapts has twice as many.
    pub first: usize,
    /// Draws in all rounds.
    pub most: usize,
    /// Effective sizes: that to aim at, and that without which the weights are no use.
    pub enough: f64,
    pub least: f64,
    pub learning: Learning,
}

/// Which draws the next proposal is fitted to, and the result may be made of.
#[derive(Clone, Copy)]
pub enum Learning {
    /// Their weights' tail then shows whether the proposal still misses a part of the density, as a check needs.
    LatestRound,
    /// This follows a curved ridge from far fewer draws.
    AllRounds,
}

impl Learning {
    /// Effective ones, for each number of the proposal. Earlier proposals still cover what an overfitted one misses.
    fn draws_per_parameter(self) -> f64 {
        match self {
            Self::LatestRound => 8.0,
            Self::AllRounds => 3.0,
        }
    }
}

impl Effort {
    /// For a proposal that must first adapt.
    pub fn within(most: usize, least: f64) -> Self {
        /// A mean's error is then under 0.02 sd, and a 5% quantile's 0.04.
        const ENOUGH: f64 = 3_000.0;
        Self {
            first: PILOT.min(most / 3),
            most,
            enough: ENOUGH,
            least,
            learning: Learning::LatestRound,
        }
    }
}

pub struct Weighted {
    pub draws: Matrix,
    /// How many of their leading coordinates a proposal gave.
    adapted: usize,
    /// Pareto-smoothed; they sum to 1.
    pub probabilities: Vec<f64>,
    pub pareto_k: Option<f64>,
    pub log_evidence: f64,
}

impl Weighted {
    /// `None` if the density is zero at every draw.
    pub fn new(draws: Matrix, mut log_weights: Vec<f64>) -> Option<Self> {
        log_weights.iter_mut().filter(|own| !own.is_finite()).for_each(|own| *own = f64::MIN);
        let log_evidence = log_sum_exp(&log_weights) - (draws.cols() as f64).ln();
        let pareto_k = psis::smooth(&mut log_weights);
        softmax(&mut log_weights);
        (log_evidence > 0.5 * f64::MIN).then_some(Self {
            draws,
            adapted: 0,
            probabilities: log_weights,
            pareto_k,
            log_evidence,
        })
    }

    /// How many independent draws they are worth (Kish).
    pub fn effective_size(&self) -> f64 {
        dot(&self.probabilities, &self.probabilities).recip()
    }

    pub fn efficiency(&self) -> f64 {
        self.effective_size() / self.draws.cols() as f64
    }

    /// The tail shape, if it is small enough to vouch for the weights. Few draws need a lighter tail.
    pub fn trusted_k(&self) -> Option<f64> {
        let limit = LARGEST_K.min(1.0 - (self.draws.cols() as f64).log10().recip());
        self.pareto_k.filter(|shape| *shape < limit)
    }

    /// Whether the proposal reaches all that matters. Weights with a long tail hint at a region that it has yet to
    /// find, unless they are nearly even.
    pub fn has_settled(&self) -> bool {
        /// The proposal's heavy tails alone leave about 0.75.
        const NEARLY_EVEN: f64 = 0.7;
        /// Where those tails cover every coordinate, they bound the weights unless something is missed.
        const BOUNDED_K: f64 = 0.25;
        let limit = if self.adapted == self.draws.rows() { BOUNDED_K } else { GOOD_K };
        self.pareto_k.is_none_or(|shape| shape < limit) || self.efficiency() > NEARLY_EVEN
    }

    /// Weights this even can have any tail shape, since their tail is too short to matter.
    fn has_light_tail(&self) -> bool {
        const HARMLESS_WEIGHT: f64 = 0.003;
        self.pareto_k.is_none()
            || self.trusted_k().is_some()
            || self.probabilities.iter().all(|own| *own < HARMLESS_WEIGHT)
    }

    /// Equally likely draws in a random order. A scale's sd hangs on a few far draws, so each tail of each adapted
    /// coordinate is resampled systematically, from its far end.
    pub fn resample(&self, count: usize, rng: &mut Rng) -> Matrix {
        let mut tails = vec![Vec::new(); 1 + 2 * self.adapted];
        for (index, draw) in self.draws.columns().enumerate() {
            let furthest =
                (0..self.adapted).max_by(|&a, &b| draw[a].abs().total_cmp(&draw[b].abs()));
            let tail = furthest.map_or(0, |axis| 1 + 2 * axis + usize::from(draw[axis] > 0.0));
            tails[tail].push((furthest.map_or(0.0, |axis| draw[axis].abs()), index));
        }
        let mut picked = Vec::with_capacity(count);
        for mut tail in tails {
            tail.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut reached = picked.len() as f64 + 0.5;
            for (_, draw) in tail {
                reached += self.probabilities[draw] * count as f64;
                picked.resize(reached as usize, draw);
            }
        }
        // Rounding each tail may leave a few too many, or too few.
        picked.shuffle(rng);
        picked.push(arg_max(&self.probabilities));
        self.draws.pick_cols(&picked.into_iter().cycle().take(count).collect::<Vec<_>>())
    }
}

/// Weighted draws of `size` coordinates, of which the first few are `adapted`. `None` unless their weights can be
/// trusted.
pub fn sample(
    log_ratio: LogRatio,
    [size, adapted]: [usize; 2],
    effort: Effort,
    rng: &mut Rng,
) -> Result<Option<Weighted>> {
    let mut proposal = Proposal::standard(adapted);
    let mut rounds = Vec::new();
    let mut left = effort.most;
    let mut count = effort.first;
    loop {
        if let Learning::LatestRound = effort.learning {
            rounds.clear();
        }
        rounds.push(Round::new(log_ratio, size, proposal.clone(), count, rng)?);
        left -= count;
        let Some(round) = weigh(&rounds[rounds.len() - 1..]) else { return Ok(None) };
        let is_enough = |own: &Weighted| {
            own.effective_size() > 0.7 * effort.enough && own.has_light_tail() && own.has_settled()
        };
        if is_enough(&round) {
            return Ok(Some(round));
        }
        let (efficiency, has_settled) = (round.efficiency(), round.has_settled());
        let pool = if rounds.len() == 1 { Some(round) } else { weigh(&rounds) };
        let Some(pool) = pool else { return Ok(None) };
        let worth = pool.effective_size();
        if left < count || is_enough(&pool) {
            return Ok(Some(pool).filter(|own| worth >= effort.least && own.has_light_tail()));
        }
        let leading = |draws: &Matrix| draws.view().rows(0..adapted).to_matrix();
        let seeds = leading(&pool.resample(PILOT, rng));
        let most_parameters = worth / effort.learning.draws_per_parameter();
        proposal = Proposal::fit(
            &leading(&pool.draws),
            &pool.probabilities,
            worth,
            most_parameters,
            &seeds,
        )
        .unwrap_or(proposal);
        let enough = (effort.enough / efficiency) as usize;
        count = if has_settled && efficiency > 0.3 { enough } else { enough.min(2 * count) };
        // What would be left could not pay for a larger round.
        if 2 * count > left {
            count = left.min(count.max(enough));
        }
    }
}

/// Draws from one proposal.
struct Round {
    proposal: Proposal,
    adapted: usize,
    draws: Matrix,
    /// The density's, over a standard normal's in the coordinates that are not adapted.
    log_densities: Vec<f64>,
}

impl Round {
    fn new(
        log_ratio: LogRatio,
        size: usize,
        proposal: Proposal,
        count: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let leading = proposal.draw(count, rng);
        let draws =
            Matrix::stacked(&[&leading, &noise(size - leading.rows(), leading.cols(), rng)]);
        let mut log_densities = log_ratio(&draws)?;
        for (log_density, draw) in log_densities.iter_mut().zip(leading.columns()) {
            *log_density -= 0.5 * dot(draw, draw) + draw.len() as f64 * LN_SQRT_TAU;
        }
        Ok(Self { proposal, adapted: leading.rows(), draws, log_densities })
    }
}

/// As draws from the mixture of their proposals, so that a region which any of them covers has small weights (Cornuet et al. 2012).
fn weigh(rounds: &[Round]) -> Option<Weighted> {
    let Round { adapted, ref draws, .. } = rounds[0];
    let mut draws = Matrix::zeros(draws.rows(), 0);
    rounds.iter().for_each(|round| draws.append(round.draws.values()));
    let mixture = Proposal::mixture(
        rounds
            .iter()
            .map(|round| (round.draws.cols() as f64 / draws.cols() as f64, &round.proposal)),
    );
    let log_proposals = mixture.log_densities(&draws.view().rows(0..adapted).to_matrix());
    let log_densities = rounds.iter().flat_map(|round| &round.log_densities);
    let log_weights =
        log_densities.zip(log_proposals).map(|(density, proposal)| density - proposal);
    Weighted::new(draws, log_weights.collect()).map(|weighted| Weighted { adapted, ..weighted })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rvfl_core::random::stream;
    use rvfl_core::stats::{mean, quantile, sorted};

    /// The log of an exponential variable has a long lower tail, which a normal's draws would miss.
    #[test]
    fn recovers_a_long_tail_and_the_evidence() {
        let log_ratio = |draws: &Matrix| {
            let of = |z: f64| 3.0 + z - z.exp() + 0.5 * z * z + LN_SQRT_TAU;
            Ok(draws.row(0).into_iter().map(of).collect())
        };
        let rng = &mut stream(0, "test", 0);
        let weighted =
            sample(&log_ratio, [3, 1], Effort::within(10_000, 1_000.0), rng).unwrap().unwrap();
        let draws = sorted(weighted.resample(4_000, rng).row(0));
        assert!((weighted.log_evidence - 3.0).abs() < 0.01);
        assert!((mean(&draws) + std::f64::consts::EULER_GAMMA).abs() < 0.04);
        assert!((quantile(&draws, 0.01) - 0.01_f64.ln()).abs() < 0.3);
    }
}
