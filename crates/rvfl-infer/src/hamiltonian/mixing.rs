//! Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

use rvfl_core::stats::{mean, median, normal_quantile, sorted, variance};
use rvfl_linalg::dot;

/// Each chain's halves, with the pooled values replaced by normal scores.
fn split_scores(chains: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let pooled = sorted(chains.concat());
    let score = |value: &f64| {
        let rank = 0.5
            * (pooled.partition_point(|other| other < value)
                + pooled.partition_point(|other| other <= value)
                + 1) as f64;
        normal_quantile((rank - 0.375) / (pooled.len() as f64 + 0.25))
    };
    chains
        .iter()
        .flat_map(|chain| chain.chunks_exact(chain.len() / 2))
        .map(|half| half.iter().map(score).collect())
        .collect()
}

/// The mean variance within chains, and the estimate of the overall variance.
fn variances(chains: &[Vec<f64>]) -> (f64, f64) {
    let (count, length) = (chains.len() as f64, chains[0].len() as f64);
    let within = mean(&chains.iter().map(|chain| variance(chain)).collect::<Vec<_>>());
    let between = variance(&chains.iter().map(|chain| mean(chain)).collect::<Vec<_>>()) * count
        / (count - 1.0);
    (within * length / (length - 1.0), within + between)
}

/// The larger of the R-hats for the location and for the spread; infinite for stuck chains.
pub fn r_hat(chains: &[Vec<f64>]) -> f64 {
    let middle = median(chains.concat());
    let folded: Vec<Vec<f64>> = chains
        .iter()
        .map(|chain| chain.iter().map(|value| (value - middle).abs()).collect())
        .collect();
    let ratio = |chains: &[Vec<f64>]| {
        let (within, overall) = variances(&split_scores(chains));
        if within > 0.0 { (overall / within).sqrt() } else { f64::INFINITY }
    };
    ratio(chains).max(ratio(&folded))
}

pub fn effective_size(chains: &[Vec<f64>]) -> f64 {
    let mut chains = split_scores(chains);
    let ((within, overall), length) = (variances(&chains), chains[0].len());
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
            assert!((effective_size(&autoregressive(memory)) / expected - 1.0).abs() < 0.12);
        }
    }

    #[test]
    fn r_hat_sees_a_shifted_or_a_stretched_chain() {
        let changed = |change: fn(f64) -> f64| {
            let mut chains = autoregressive(0.0);
            chains[0].iter_mut().for_each(|value| *value = change(*value));
            r_hat(&chains)
        };
        assert!(changed(|value| value) < 1.002);
        assert!(changed(|value| value + 1.0) > 1.05);
        assert!(changed(|value| value * 3.0) > 1.05);
    }
}
