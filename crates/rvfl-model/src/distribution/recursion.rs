//! Quantiles of a mixture of Poissons or of negative binomials, by Panjer's (1981) recursion for all components at once.

use super::Distribution;
use super::composite::Form;
use rvfl_lang::Family;
use rvfl_linalg::{Matrix, exp_each, ln_1p_each, sum};

/// Beyond this count, a search on the incomplete beta function is quicker.
const LARGEST_COUNT: f64 = 500.0;
/// A running sum keeps no digits of a smaller upper tail.
const LEAST_TAIL: f64 = 1e-9;

impl Distribution {
    /// Each column of `arguments` is an equally likely component. `None` where the recursion does not apply.
    pub fn quantile_by_recursion(&self, arguments: &Matrix, probability: f64) -> Option<f64> {
        let shapes = match self.form {
            Form::Family(Family::Poisson) => vec![f64::INFINITY; arguments.cols()],
            Form::Family(Family::NegativeBinomial) => arguments.row(1),
            _ => return None,
        };
        let means = exp_each(&arguments.row(0));
        if means.iter().any(|mean| *mean > LARGEST_COUNT) || probability > 1.0 - LEAST_TAIL {
            return None;
        }
        let excesses: Vec<f64> =
            means.iter().zip(shapes).map(|(mean, shape)| mean / shape).collect();
        let mut log_zeros = ln_1p_each(&excesses);
        for ((log, excess), mean) in log_zeros.iter_mut().zip(&excesses).zip(&means) {
            *log = if *excess == 0.0 { -mean } else { -mean * *log / excess };
        }
        // p(k + 1) = p(k) (rate + growth · k) / (k + 1)
        let (rates, growths): (Vec<f64>, Vec<f64>) = means
            .iter()
            .zip(excesses)
            .map(|(mean, excess)| (mean / (1.0 + excess), excess / (1.0 + excess)))
            .unzip();
        let mut masses = exp_each(&log_zeros);
        let (mut count, mut total) = (0.0, sum(&masses));
        while total < probability * masses.len() as f64 && count < LARGEST_COUNT {
            let step = 1.0 / (count + 1.0);
            for ((mass, rate), growth) in masses.iter_mut().zip(&rates).zip(&growths) {
                *mass *= (rate + growth * count) * step;
            }
            count += 1.0;
            total += sum(&masses);
        }
        (count < LARGEST_COUNT).then_some(count)
    }
}

#[test]
fn it_agrees_with_the_components_own_tails() {
    for family in [Family::Poisson, Family::NegativeBinomial] {
        let distribution = Distribution::of(family);
        let arguments =
            Matrix::from_fn(2, 30, |argument, draw| [0.15, 0.4][argument] * (draw + 1) as f64);
        let cdf = |count: f64| {
            arguments.columns().map(|column| distribution.tails(count, column)[0]).sum::<f64>()
                / 30.0
        };
        for probability in [0.01, 0.3, 0.5, 0.95, 0.999] {
            let count = distribution.quantile_by_recursion(&arguments, probability).unwrap();
            assert!(cdf(count - 1.0) < probability && probability <= cdf(count));
        }
    }
}
