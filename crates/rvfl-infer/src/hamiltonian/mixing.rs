//! Rank-normalised split R-hat, and bulk and tail effective sample sizes (Vehtari et al. 2021).

use rvfl_core::stats::{mean, normal_quantile, quantile, sorted, variance};
use rvfl_linalg::dot;

/// How well the chains of one coordinate have mixed.
pub struct Mixing {
    /// The larger of those for the location and for the spread; infinite for stuck chains.
    pub r_hat: f64,
    pub bulk_size: f64,
    /// The smaller of those for the 5% and the 95% quantile.
    pub tail_size: f64,
}

impl Mixing {
    /// The normal score of each rank among so many draws.
    pub fn scores(count: usize) -> Vec<f64> {
        let score = |rank| normal_quantile((rank as f64 + 0.625) / (count as f64 + 0.25));
        (0..count).map(score).collect()
    }

    pub fn new(chains: &[Vec<f64>], scores: &[f64]) -> Self {
        let length = chains[0].len();
        let halves = |pooled: &[f64]| -> Vec<Vec<f64>> {
            let halves = pooled.chunks(length).flat_map(|own| own.chunks_exact(length / 2).take(2));
            halves.map(<[f64]>::to_vec).collect()
        };
        let pooled = chains.concat();
        let in_order = sorted(pooled.clone());
        let changed = |change: &dyn Fn(f64) -> f64| -> Vec<f64> {
            pooled.iter().map(|&value| change(value)).collect()
        };
        let middle = quantile(&in_order, 0.5);
        let located = halves(&ranked(&pooled, scores));
        let folded = halves(&ranked(&changed(&|value| (value - middle).abs()), scores));
        let [lower, upper] = [0.05, 0.95].map(|share| {
            let bound = quantile(&in_order, share);
            effective_size(halves(&changed(&|value| f64::from(value <= bound))))
        });
        Self {
            r_hat: r_hat(&located).max(r_hat(&folded)),
            bulk_size: effective_size(located),
            tail_size: lower.min(upper),
        }
    }
}

/// Each value's score. Equal values share the middle one of theirs.
fn ranked(values: &[f64], scores: &[f64]) -> Vec<f64> {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut ranked = vec![0.0; values.len()];
    let mut below = 0;
    for tied in order.chunk_by(|a, b| a.0 == b.0) {
        tied.iter().for_each(|&(_, place)| ranked[place] = scores[below + tied.len() / 2]);
        below += tied.len();
    }
    ranked
}

/// The mean variance within chains, and the estimate of the overall variance.
fn variances(chains: &[Vec<f64>]) -> (f64, f64) {
    let (count, length) = (chains.len() as f64, chains[0].len() as f64);
    let within = mean(&chains.iter().map(|chain| variance(chain)).collect::<Vec<_>>());
    let between = variance(&chains.iter().map(|chain| mean(chain)).collect::<Vec<_>>()) * count
        / (count - 1.0);
    (within * length / (length - 1.0), within + between)
}

fn r_hat(chains: &[Vec<f64>]) -> f64 {
    let (within, overall) = variances(chains);
    if within > 0.0 { (overall / within).sqrt() } else { f64::INFINITY }
}

fn effective_size(mut chains: Vec<Vec<f64>>) -> f64 {
    let (within, overall) = variances(&chains);
    let length = chains[0].len();
    for chain in &mut chains {
        let centre = mean(chain);
        chain.iter_mut().for_each(|value| *value -= centre);
    }
    let total = (chains.len() * length) as f64;
    let correlation = |lag: usize| {
        1.0 - (within - chains.iter().map(|chain| dot(chain, &chain[lag..])).sum::<f64>() / total)
            / overall
    };
    // Geyer's initial monotone sequence of paired autocorrelations.
    let pairs = (0..length / 2)
        .map(|pair| correlation(2 * pair) + correlation(2 * pair + 1))
        .take_while(|sum| *sum > 0.0);
    let monotone = pairs.scan(f64::INFINITY, |least, sum| {
        *least = sum.min(*least);
        Some(*least)
    });
    if within > 0.0 {
        total / (2.0 * monotone.sum::<f64>() - 1.0).max(1.0 / total.log10())
    } else {
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rvfl_core::random::{normal, stream};

    fn mixing(chains: &[Vec<f64>]) -> Mixing {
        Mixing::new(chains, &Mixing::scores(40_000))
    }

    fn autoregressive(memory: f64) -> Vec<Vec<f64>> {
        let chain = |index| {
            let (mut rng, mut value) = (stream(0, "test", index), 0.0);
            (0..10_000)
                .map(|_| {
                    value = memory * value + normal(&mut rng);
                    value
                })
                .collect()
        };
        (0..4).map(chain).collect()
    }

    #[test]
    fn effective_size_matches_the_autoregressive_formula() {
        for memory in [0.0, 0.8] {
            let expected = 40_000.0 * (1.0 - memory) / (1.0 + memory);
            assert!((mixing(&autoregressive(memory)).bulk_size / expected - 1.0).abs() < 0.12);
        }
    }

    #[test]
    fn tail_size_sees_chains_that_stick_in_one_tail() {
        let mut chains = autoregressive(0.0);
        assert!((mixing(&chains).tail_size / 40_000.0 - 1.0).abs() < 0.12);
        for stretch in chains.iter_mut().flat_map(|chain| chain.chunks_mut(500)) {
            stretch[..25].iter_mut().for_each(|value| *value -= 10.0);
        }
        let stuck = mixing(&chains);
        assert!(stuck.tail_size < 2_500.0 && stuck.bulk_size > 2.0 * stuck.tail_size);
    }

    #[test]
    fn r_hat_sees_a_shifted_or_a_stretched_chain() {
        let changed = |change: fn(f64) -> f64| {
            let mut chains = autoregressive(0.0);
            chains[0].iter_mut().for_each(|value| *value = change(*value));
            mixing(&chains).r_hat
        };
        assert!(changed(|value| value) < 1.002);
        assert!(changed(|value| value + 1.0) > 1.05);
        assert!(changed(|value| value * 3.0) > 1.05);
    }
}
