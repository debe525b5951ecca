//! One row of [`cases`] enrols a family in every test here.

use super::*;
use crate::number::Dual;
use rvfl_core::random::stream;
use statrs::distribution as reference;
use statrs::distribution::{Continuous, ContinuousCDF, Discrete, DiscreteCDF};

/// The log density and the CDF, from elsewhere.
type Reference = Box<dyn Fn(f64) -> [f64; 2]>;

fn continuous<D: Continuous<f64, f64> + ContinuousCDF<f64, f64> + 'static, E: std::fmt::Debug>(
    known: Result<D, E>,
) -> Reference {
    let known = known.unwrap();
    Box::new(move |x| [known.ln_pdf(x), known.cdf(x)])
}

fn discrete<D: Discrete<u64, f64> + DiscreteCDF<u64, f64> + 'static, E: std::fmt::Debug>(
    known: Result<D, E>,
) -> Reference {
    let known = known.unwrap();
    Box::new(move |x| [known.ln_pmf(x as u64), known.cdf(x as u64)])
}

fn folded(whole: Reference) -> Reference {
    Box::new(move |x| [whole(x)[0] + 2.0_f64.ln(), 2.0 * whole(x)[1] - 1.0])
}

/// Two exponential sides, holding 0.3 and 0.7 of the mass.
fn asymmetric_laplace(x: f64) -> [f64; 2] {
    let (left, right) =
        (reference::Exp::new(0.7 / 1.5).unwrap(), reference::Exp::new(0.3 / 1.5).unwrap());
    match x - 0.4 {
        gap if gap < 0.0 => [0.3_f64.ln() + left.ln_pdf(-gap), 0.3 * left.sf(-gap)],
        gap => [0.7_f64.ln() + right.ln_pdf(gap), 0.3 + 0.7 * right.cdf(gap)],
    }
}

fn cases() -> Vec<(Family, Vec<f64>, Vec<f64>, Reference)> {
    let (real, positive, counts) = (vec![-3.0, 0.1, 2.5], vec![0.2, 1.1, 6.0], vec![0.0, 2.0, 9.0]);
    vec![
        (
            Family::Normal,
            vec![0.4, 1.5],
            real.clone(),
            continuous(reference::Normal::new(0.4, 1.5)),
        ),
        (
            Family::StudentT,
            vec![7.5, 0.4, 1.5],
            real.clone(),
            continuous(reference::StudentsT::new(0.4, 1.5, 7.5)),
        ),
        (
            Family::StudentT,
            vec![250.0, 0.4, 1.5],
            real.clone(),
            continuous(reference::StudentsT::new(0.4, 1.5, 250.0)),
        ),
        (
            Family::Laplace,
            vec![0.4, 0.3],
            real.clone(),
            continuous(reference::Laplace::new(0.4, 0.3)),
        ),
        (
            Family::Cauchy,
            vec![0.4, 1.5],
            real.clone(),
            continuous(reference::Cauchy::new(0.4, 1.5)),
        ),
        (
            Family::AsymmetricLaplace,
            vec![0.4, 1.5, 0.3],
            real.clone(),
            Box::new(asymmetric_laplace),
        ),
        (
            Family::Gamma,
            vec![2.5, 4.5],
            positive.clone(),
            continuous(reference::Gamma::new(2.5, 4.5)),
        ),
        (
            Family::GammaByMean,
            vec![2.5, 0.3],
            positive.clone(),
            continuous(reference::Gamma::new(2.5, 2.5 / 0.3_f64.exp())),
        ),
        (
            Family::BetaByMean,
            vec![(0.7_f64 / 0.3).ln(), 4.0],
            vec![0.05, 0.5, 0.95],
            continuous(reference::Beta::new(2.8, 1.2)),
        ),
        (
            Family::InverseGamma,
            vec![7.0, 4.0],
            positive.clone(),
            continuous(reference::InverseGamma::new(7.0, 4.0)),
        ),
        (Family::Exponential, vec![3.5], positive.clone(), continuous(reference::Exp::new(3.5))),
        (
            Family::LogNormal,
            vec![0.4, 0.5],
            positive.clone(),
            continuous(reference::LogNormal::new(0.4, 0.5)),
        ),
        (
            Family::HalfNormal,
            vec![1.5],
            positive.clone(),
            folded(continuous(reference::Normal::new(0.0, 1.5))),
        ),
        (
            Family::HalfCauchy,
            vec![1.5],
            positive,
            folded(continuous(reference::Cauchy::new(0.0, 1.5))),
        ),
        (Family::Uniform, vec![-4.0, 3.0], real, continuous(reference::Uniform::new(-4.0, 3.0))),
        (
            Family::Beta,
            vec![2.5, 0.8],
            vec![0.05, 0.5, 0.9],
            continuous(reference::Beta::new(2.5, 0.8)),
        ),
        (
            Family::Bernoulli,
            vec![(0.3_f64 / 0.7).ln()],
            vec![0.0, 1.0],
            discrete(reference::Bernoulli::new(0.3)),
        ),
        (
            Family::Poisson,
            vec![3.5_f64.ln()],
            counts.clone(),
            discrete(reference::Poisson::new(3.5)),
        ),
        (
            Family::NegativeBinomial,
            vec![3.5_f64.ln(), 2.5],
            counts.clone(),
            discrete(reference::NegativeBinomial::new(2.5, 2.5 / 6.0)),
        ),
        (
            Family::NegativeBinomial,
            vec![3.5_f64.ln(), 150.0],
            counts,
            discrete(reference::NegativeBinomial::new(150.0, 150.0 / 153.5)),
        ),
    ]
}

fn assert_close(found: f64, expected: f64, tolerance: f64, what: &str) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs().max(1e-3),
        "{what}: {found} against {expected}"
    );
}

#[test]
fn every_proper_family_has_a_case() {
    assert!(
        Family::all()
            .all(|family| family.is_improper() || cases().iter().any(|case| case.0 == family))
    );
}

#[test]
fn densities_and_tails_match_statrs() {
    for (family, arguments, points, reference) in cases() {
        for x in points {
            let ([log_density, cdf], what) = (reference(x), format!("{family:?} at {x}"));
            assert_close(family.log_density(x, &arguments), log_density, 1e-10, &what);
            let [below, above] = family.tails(x, &arguments);
            assert_close(below, cdf, 1e-8, &what);
            assert_close(below + above, 1.0, 1e-12, &what);
        }
    }
}

#[test]
fn slopes_of_densities_and_tails_match_finite_differences() {
    fn both<S: Scalar>(family: Family, operands: &[S]) -> [S; 2] {
        let (x, arguments) = (operands[0], &operands[1..]);
        [family.log_density(x, arguments), family.tails(x, arguments)[0]]
    }
    for (family, arguments, points, _) in cases() {
        for x in points {
            let operands = [&[x], &arguments[..]].concat();
            for index in usize::from(Distribution::of(family).is_discrete)..operands.len() {
                let mut duals: Vec<Dual> = operands.iter().copied().map(Dual::from).collect();
                duals[index].slope = 1.0;
                let step = 1e-5 * operands[index].abs();
                let [ahead, behind] = [step, -step].map(|step| {
                    let mut moved = operands.clone();
                    moved[index] += step;
                    both(family, &moved)
                });
                for (kind, found) in both(family, &duals).into_iter().enumerate() {
                    let what = format!("{family:?} at {x}, operand {index}, kind {kind}");
                    assert_close(
                        found.slope,
                        (ahead[kind] - behind[kind]) / (2.0 * step),
                        1e-6,
                        &what,
                    );
                }
            }
        }
    }
}

#[test]
fn samples_match_the_cdf_and_the_moments() {
    const COUNT: usize = 200_000;
    for (family, arguments, points, reference) in cases() {
        let (numerics, rng, what) = (family, &mut stream(0, "test", 0), format!("{family:?}"));
        let draws: Vec<f64> = (0..COUNT).map(|_| numerics.sample(&arguments, rng)).collect();
        for x in points {
            assert!(
                (draws.iter().filter(|&&draw| draw <= x).count() as f64 / COUNT as f64
                    - reference(x)[1])
                    .abs()
                    < 0.005,
                "{what} at {x}"
            );
        }
        if let [mean, variance] = numerics.moments(&arguments)
            && !variance.is_nan()
        {
            assert!(
                (rvfl_core::stats::mean(&draws) - mean).abs() < 0.01 * variance.sqrt(),
                "{what}"
            );
            assert_close(rvfl_core::stats::variance(&draws), variance, 0.04, &what);
        }
        if let Some(cumulant) =
            Some(numerics.cumulant(0.05, &arguments)).filter(|cumulant| !cumulant.is_nan())
        {
            assert_close(
                rvfl_core::stats::mean(
                    &draws.iter().map(|draw| (0.05 * draw).exp()).collect::<Vec<_>>(),
                ),
                cumulant.exp(),
                0.005,
                &what,
            );
        }
    }
}

#[test]
fn a_saturated_logit_keeps_its_density_and_gradient() {
    let found =
        Family::Bernoulli.log_density(Dual::from(1.0), &[Dual { value: -800.0, slope: 1.0 }]);
    assert_eq!((found.value, found.slope), (-800.0, 1.0));
}

#[test]
fn log_gammas_do_not_cancel_at_huge_degrees_of_freedom() {
    assert_close(Family::StudentT.log_density(1.0, &[1e15, 0.0, 1.0]), -1.418_938_5, 1e-7, "t");
}

#[test]
fn the_normal_tail_is_smooth_where_its_formula_changes() {
    let [inside, outside] = [-29.999_999_f64, -30.000_001].map(|z| special::log_normal_tails(z)[0]);
    assert_close(inside - outside, 2e-6 * (30.0 + 1.0 / 30.0), 1e-5, "Mills's ratio");
}

#[test]
fn censored_moments_match_simulation() {
    for (family, arguments, ..) in cases().into_iter().filter(|case| case.0 != Family::Bernoulli) {
        let (bounds, rng) = (
            if family == Family::Beta { [0.3, 0.9] } else { [0.5, 3.0] },
            &mut stream(0, "test", 0),
        );
        let draws: Vec<f64> = (0..200_000)
            .map(|_| family.sample(&arguments, rng).clamp(bounds[0], bounds[1]))
            .collect();
        let [mean, square] = censored::moments(family, &arguments, bounds, &|x| x);
        assert_close(mean, rvfl_core::stats::mean(&draws), 0.01, &format!("{family:?}"));
        assert_close(
            square - mean * mean,
            rvfl_core::stats::variance(&draws),
            0.04,
            &format!("{family:?}"),
        );
    }
}
