//! One row of [`cases`] enrols a distribution in every test here.

use super::*;
use crate::number::{Array, Dual};
use rvfl_core::random::stream;
use rvfl_lang::{CustomLaw, Law, Support, Zeros};
use statrs::distribution as reference;
use statrs::distribution::{Continuous, ContinuousCDF, Discrete, DiscreteCDF};
use std::sync::Arc;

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

/// The CDF by Simpson's rule.
fn skew_normal(x: f64, shape: f64) -> [f64; 2] {
    let normal = reference::Normal::standard();
    let density = |z: f64| 2.0 * normal.pdf(z) * normal.cdf(shape * z);
    let z = (x - 0.4) / 1.5;
    let step = (z + 12.0) / 4_000.0;
    let panel = |panel: i32| {
        [(0.0, 1.0), (0.5, 4.0), (1.0, 1.0)]
            .map(|(offset, weight)| weight * density(-12.0 + step * (f64::from(panel) + offset)))
    };
    [(density(z) / 1.5).ln(), (0..4_000).flat_map(panel).sum::<f64>() * step / 6.0]
}

/// With a power of 1.4, from every term of the Poisson mixture of Gammas.
fn tweedie(x: f64, log_mean: f64, dispersion: f64) -> [f64; 2] {
    let events = reference::Poisson::new((0.6 * log_mean).exp() / (0.6 * dispersion)).unwrap();
    let amount = |count: u64| {
        reference::Gamma::new(1.5 * count as f64, (-0.4 * log_mean).exp() / (0.4 * dispersion))
            .unwrap()
    };
    let density: f64 =
        (1..1_000).map(|count| (events.ln_pmf(count) + amount(count).ln_pdf(x)).exp()).sum();
    [
        density.ln(),
        events.pmf(0)
            + (1..1_000).map(|count| events.pmf(count) * amount(count).cdf(x)).sum::<f64>(),
    ]
}

const BASELINE: [f64; 8] = [0.5, 2.0, 1.0, 0.2, 0.8, 1.5, 0.3, 1.7];

/// A Bernstein polynomial is a mixture of Beta densities.
fn cox(x: f64) -> [f64; 2] {
    let (within, span) = (x.min(5.0), (5.0_f64 / 1.2).ln_1p());
    let position = ((within / 1.2).ln_1p() / span).min(1.0 - 1e-15);
    let mixed = |of: fn(&reference::Beta, f64) -> f64| {
        let part = |(k, weight): (i32, f64)| {
            weight * of(&reference::Beta::new(f64::from(k), f64::from(9 - k)).unwrap(), position)
        };
        0.9_f64.exp() * (1..).zip(BASELINE).map(part).sum::<f64>() / 8.0
    };
    let hazard = mixed(reference::Beta::pdf) / (span * (1.2 + within));
    let cumulative = mixed(reference::Beta::cdf) + hazard * (x - within);
    [hazard.ln() - cumulative, -(-cumulative).exp_m1()]
}

/// By Bayes's rule at one value of the probability.
fn beta_binomial(count: f64) -> f64 {
    let beta = |a, b| reference::Beta::new(a, b).unwrap().pdf(0.5);
    reference::Binomial::new(0.5, 12).unwrap().pmf(count as u64) * beta(1.5, 3.5)
        / beta(1.5 + count, 15.5 - count)
}

fn summed(probability: impl Fn(f64) -> f64 + 'static) -> Reference {
    Box::new(move |x| {
        [probability(x).ln(), (0..=x as u32).map(|count| probability(count.into())).sum()]
    })
}

/// `below` is the value under whose CDF lies all that is cut off on the left.
fn truncated(whole: Reference, below: f64, upper: f64) -> Reference {
    let (cut_off, kept) = (whole(below)[1], whole(upper)[1] - whole(below)[1]);
    Box::new(move |x| [whole(x)[0] - kept.ln(), (whole(x)[1] - cut_off) / kept])
}

/// A built-in family's log density alone, as a user would give it.
struct OnlyDensity(Family);

impl CustomLaw for OnlyDensity {
    fn name(&self) -> &str {
        "OnlyDensity"
    }
    fn arguments(&self) -> &[&str] {
        &["a", "b", "c"][..self.0.arity()]
    }
    fn support(&self) -> Support {
        self.0.support()
    }
    fn log_density(&self, operands: &[f64]) -> f64 {
        self.0.log_density(operands[0], &operands[1..])
    }
    fn log_density_and_slope(&self, operands: &[[f64; 2]]) -> [f64; 2] {
        let duals: Vec<Dual> =
            operands.iter().map(|&[value, slope]| Dual { value, slope }).collect();
        let found = self.0.log_density(duals[0], &duals[1..]);
        [found.value, found.slope]
    }
    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        self.0.bulk(arguments)
    }
}

fn law(family: Family) -> Box<Law> {
    Law::Family(family, vec![0; family.arity()]).into()
}

struct Case {
    name: String,
    law: Law,
    distribution: Distribution,
    arguments: Vec<f64>,
    points: Vec<f64>,
    reference: Reference,
}

/// Every family, the same as a user's own, and the compositions.
fn cases() -> Vec<Case> {
    let case = |law: Law, arguments: Vec<f64>, points: Vec<f64>, reference: Reference| Case {
        name: format!("{law:?} of {arguments:?}"),
        distribution: Distribution::new(&law).unwrap(),
        law,
        arguments,
        points,
        reference,
    };
    let mut cases: Vec<Case> = families()
        .into_iter()
        .map(|(family, arguments, points, reference)| {
            case(*law(family), arguments, points, reference)
        })
        .collect();
    for (family, arguments, points, reference) in families() {
        if matches!(
            family,
            Family::Normal | Family::Gamma | Family::BetaByMean | Family::NegativeBinomial
        ) {
            cases.push(case(
                Law::Custom(Arc::new(OnlyDensity(family)), vec![0; family.arity()]),
                arguments,
                points,
                reference,
            ));
        }
    }
    let (log_rate, logit, counts) = (3.5_f64.ln(), (0.3_f64 / 0.7).ln(), vec![0.0, 2.0, 9.0]);
    let poisson = |count: f64| reference::Poisson::new(3.5).unwrap().pmf(count as u64);
    cases.extend([
        case(
            Law::Truncated(law(Family::Normal), 0, 0),
            vec![0.4, 1.5, -0.5, 3.5],
            vec![-0.3, 0.1, 2.5],
            truncated(continuous(reference::Normal::new(0.4, 1.5)), -0.5, 3.5),
        ),
        case(
            Law::Truncated(law(Family::Gamma), 0, 0),
            vec![2.5, 4.5, 0.3, 9.0],
            vec![0.4, 1.1, 2.0],
            truncated(continuous(reference::Gamma::new(2.5, 4.5)), 0.3, 9.0),
        ),
        case(
            Law::Truncated(law(Family::Poisson), 0, 0),
            vec![log_rate, 0.5, 10.5],
            vec![1.0, 2.0, 9.0],
            truncated(discrete(reference::Poisson::new(3.5)), 0.0, 10.0),
        ),
        case(
            Law::WithZeros(Zeros::Inflated, 0, law(Family::Poisson)),
            vec![logit, log_rate],
            counts.clone(),
            summed(move |count| 0.3 * f64::from(count == 0.0) + 0.7 * poisson(count)),
        ),
        case(
            Law::WithZeros(Zeros::Hurdle, 0, law(Family::Poisson)),
            vec![logit, log_rate],
            counts,
            summed(
                move |count| {
                    if count == 0.0 { 0.3 } else { 0.7 * poisson(count) / (1.0 - poisson(0.0)) }
                },
            ),
        ),
    ]);
    cases
}

fn families() -> Vec<(Family, Vec<f64>, Vec<f64>, Reference)> {
    let (real, positive, counts) = (vec![-3.0, 0.1, 2.5], vec![0.2, 1.1, 6.0], vec![0.0, 2.0, 9.0]);
    vec![
        (
            Family::SkewNormal,
            vec![0.4, 1.5, 2.5],
            vec![-1.0, 0.1, 2.5],
            Box::new(|x| skew_normal(x, 2.5)),
        ),
        (
            Family::SkewNormal,
            vec![0.4, 1.5, -0.7],
            real.clone(),
            Box::new(|x| skew_normal(x, -0.7)),
        ),
        (
            Family::Tweedie,
            vec![0.5, 0.8, 1.4],
            positive.clone(),
            Box::new(|x| tweedie(x, 0.5, 0.8)),
        ),
        (
            Family::Tweedie,
            vec![0.5, 0.004, 1.4],
            vec![1.5, 1.7],
            Box::new(|x| tweedie(x, 0.5, 0.004)),
        ),
        (Family::Cox, [&[0.9, 1.2, 5.0][..], &BASELINE].concat(), positive.clone(), Box::new(cox)),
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
        (
            Family::HalfStudentT,
            vec![9.5, 1.5],
            vec![0.2, 1.1, 6.0],
            folded(continuous(reference::StudentsT::new(0.0, 1.5, 9.5))),
        ),
        (
            Family::Weibull,
            vec![1.7, 0.4],
            vec![0.2, 1.1, 6.0],
            continuous(reference::Weibull::new(1.7, 0.4_f64.exp())),
        ),
        (
            Family::Correlation,
            vec![-0.5, 3.5, 2.5],
            vec![-0.3, 0.4, 3.2],
            Box::new(|x| {
                let [log_density, cdf] =
                    continuous(reference::Beta::new(2.5, 2.5))((x + 0.5) / 4.0);
                [log_density - 4.0_f64.ln(), cdf]
            }),
        ),
        (
            Family::Binomial,
            vec![12.0, (0.3_f64 / 0.7).ln()],
            vec![0.0, 2.0, 9.0, 12.0],
            discrete(reference::Binomial::new(0.3, 12)),
        ),
        (
            Family::BetaBinomial,
            vec![12.0, (0.3_f64 / 0.7).ln(), 5.0],
            vec![0.0, 2.0, 9.0, 12.0],
            summed(beta_binomial),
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
            .all(|family| family.is_improper() || families().iter().any(|case| case.0 == family))
    );
}

#[test]
fn densities_and_tails_match_statrs() {
    for Case { name, distribution, arguments, points, reference, .. } in cases() {
        for x in points {
            let ([log_density, cdf], what) = (reference(x), format!("{name} at {x}"));
            assert_close(distribution.log_density(x, &arguments), log_density, 1e-10, &what);
            let [below, above] = distribution.tails(x, &arguments);
            assert_close(below, cdf, 1e-8, &what);
            assert_close(below + above, 1.0, 1e-12, &what);
        }
    }
}

/// Of the log density, and of the CDF or else of the log of the tail on the side `in_logs`.
fn assert_slopes(name: &str, law: &Law, operands: &[f64], in_logs: Option<usize>) {
    fn both<S: Scalar>(own: &Distribution, operands: &[S], in_logs: Option<usize>) -> [S; 2] {
        let (x, arguments) = (operands[0], &operands[1..]);
        let tail = in_logs
            .map_or_else(|| own.tails(x, arguments)[0], |side| own.log_tails(x, arguments)[side]);
        [own.log_density(x, arguments), tail]
    }
    let distribution = Distribution::new(law).unwrap();
    // Counts and trials are whole numbers.
    let has_trials = matches!(law, Law::Family(Family::Binomial | Family::BetaBinomial, _));
    for index in usize::from(distribution.is_discrete()) + usize::from(has_trials)..operands.len() {
        if operands[index].is_infinite() {
            continue;
        }
        let mut duals: Vec<Dual> = operands.iter().copied().map(Dual::from).collect();
        duals[index].slope = 1.0;
        let step = 1e-5 * operands[index].abs();
        let [ahead, behind] = [step, -step].map(|step| {
            let mut moved = operands.to_vec();
            moved[index] += step;
            both(&distribution, &moved, in_logs)
        });
        for (kind, found) in both(&distribution, &duals, in_logs).into_iter().enumerate() {
            let what = format!("{name} at {}, operand {index}, kind {kind}", operands[0]);
            assert_close(found.slope, (ahead[kind] - behind[kind]) / (2.0 * step), 1e-6, &what);
        }
    }
}

#[test]
fn slopes_of_densities_and_tails_match_finite_differences() {
    for Case { name, law, arguments, points, .. } in cases() {
        for x in points {
            assert_slopes(&name, &law, &[&[x], &arguments[..]].concat(), None);
        }
    }
}

/// The log density and the logs of both tails, from mpmath at 400 digits.
#[test]
fn far_tails_keep_their_digits_and_their_slopes() {
    let weibull = (*law(Family::Weibull), vec![1.7, 0.4]);
    let half_t = (*law(Family::HalfStudentT), vec![4.5, 1.5]);
    let binomial = (*law(Family::Binomial), vec![400.0, -0.5]);
    let beta_binomial = (*law(Family::BetaBinomial), vec![400.0, -0.5, 300.0]);
    let truncated =
        (Law::Truncated(law(Family::Normal), 0, 0), vec![0.5, 1.0, 40.5, f64::INFINITY]);
    let correlation = (*law(Family::Correlation), vec![-1.0, 1.0, 3.0]);
    let rows = [
        (&weibull, 1e-30, [-48.503658701813, -118.1118397427, -5.0661699236559e-52]),
        (&weibull, 60.0, [-531.27794616301, -1.2276797023447e-232, -533.99461560762]),
        (&half_t, 1e-9, [-0.68637861683852, -21.409644453785, -5.0339576123586e-10]),
        (&half_t, 1e12, [-146.29072381872, -6.5092863666987e-53, -120.16378009956]),
        (&binomial, 3.0, [-174.95567517199, -174.94322235599, -1.0546877078133e-76]),
        (&binomial, 390.0, [-339.93396209805, -3.6754668768822e-150, -344.08608378318]),
        (&beta_binomial, 3.0, [-99.871186344472, -99.832767861195, -4.3972363026432e-44]),
        (&beta_binomial, 390.0, [-172.55976233275, -7.9914559693547e-77, -175.22067919341]),
        (&truncated, 40.501, [3.6495029805492, -3.2381852976598, -0.040025468535785]),
        (&truncated, 45.5, [-208.81049651945, -4.5848684790488e-93, -212.6176522282]),
        (&correlation, -0.999999, [-26.309266275889, -41.223388872492, -1.249999062608e-18]),
    ];
    for ((law, arguments), x, [log_density, below, above]) in rows {
        let (distribution, what) = (Distribution::new(law).unwrap(), format!("{law:?} at {x}"));
        assert_close(distribution.log_density(x, arguments), log_density, 1e-9, &what);
        let found = distribution.log_tails(x, arguments);
        assert_close(found[0], below, 1e-8, &what);
        assert_close(found[1], above, 1e-8, &what);
        if above < -100.0 {
            assert_slopes(&what, law, &[&[x], &arguments[..]].concat(), Some(1));
        }
    }
}

#[test]
fn a_condition_turns_the_density_into_a_tail() {
    let censored = Distribution::new(&Law::CensoredWhere(law(Family::Weibull), 0, 0)).unwrap();
    let known = reference::Weibull::new(1.7, 0.4_f64.exp()).unwrap();
    for (conditions, expected) in [
        ([0.0, 0.0], known.ln_pdf(2.0)),
        ([1.0, 0.0], known.cdf(2.0).ln()),
        ([0.0, 1.0], known.sf(2.0).ln()),
    ] {
        assert_close(
            censored.log_density(2.0, &[[1.7, 0.4], conditions].concat()),
            expected,
            1e-10,
            "Weibull",
        );
    }
    // A count that is censored on the right is more than what was seen, as in brms.
    let censored = Distribution::new(&Law::CensoredWhere(law(Family::Poisson), 0, 0)).unwrap();
    let expected = reference::Poisson::new(3.5).unwrap().sf(5).ln();
    assert_close(censored.log_density(5.0, &[3.5_f64.ln(), 0.0, 1.0]), expected, 1e-10, "Poisson");
}

#[test]
fn ordered_classes_are_differences_of_sigmoids_and_linear_far_out() {
    let cuts = [-1.0, 0.2, 3.0];
    let both_ways = |predictor: f64| {
        let classes = Array::column(vec![0.0, 1.0, 2.0, 3.0]);
        let found = log_density(
            &Law::Ordered(0, 0),
            classes,
            &[predictor.into(), Array::column(cuts.to_vec())],
        );
        for (own, other) in found.values().iter().zip(ordered_log_probabilities(predictor, &cuts)) {
            assert_close(*own, other, 1e-12, "the two forms");
        }
        found.into_values()
    };
    let below = |class: usize| cuts.get(class).map_or(1.0, |cut| 1.0 / (1.0 + (0.7 - cut).exp()));
    for (class, found) in both_ways(0.7).into_iter().enumerate() {
        assert_close(
            found.exp(),
            below(class) - class.checked_sub(1).map_or(0.0, below),
            1e-12,
            "near",
        );
    }
    assert_close(
        both_ways(900.0)[1],
        (0.2_f64.exp() - (-1.0_f64).exp()).ln() - 900.0,
        1e-12,
        "far above",
    );
    assert_close(both_ways(-900.0)[3], -903.0, 1e-12, "far below");
}

/// Fewer where each draw inverts an integral, with tolerances that widen as the root of that.
fn draws(case: &Case) -> (Vec<f64>, f64) {
    let count = if case.distribution.has_numerical_tails() { 12_500 } else { 200_000 };
    let rng = &mut stream(0, "test", 0);
    let draws = (0..count).map(|_| case.distribution.sample(&case.arguments, rng)).collect();
    (draws, (200_000.0 / f64::from(count)).sqrt())
}

#[test]
fn samples_match_the_cdf_and_the_moments() {
    for case in cases() {
        let ((draws, widening), what) = (draws(&case), &case.name);
        for &x in &case.points {
            let share = draws.iter().filter(|&&draw| draw <= x).count() as f64 / draws.len() as f64;
            assert!((share - (case.reference)(x)[1]).abs() < 0.005 * widening, "{what} at {x}");
        }
        if let [mean, square] = case.distribution.moments_about(0.0, false, &case.arguments)
            && square.is_finite()
        {
            let variance = square - mean * mean;
            assert!(
                (rvfl_core::stats::mean(&draws) - mean).abs() < 0.01 * widening * variance.sqrt(),
                "{what}"
            );
            assert_close(rvfl_core::stats::variance(&draws), variance, 0.04 * widening, what);
        }
        if let Law::Family(family, _) = case.law
            && let cumulant = family.cumulant(0.05, &case.arguments)
            && !cumulant.is_nan()
        {
            let exponentials: Vec<f64> = draws.iter().map(|draw| (0.05 * draw).exp()).collect();
            assert_close(rvfl_core::stats::mean(&exponentials), cumulant.exp(), 0.005, what);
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
    for (family, arguments, ..) in families().into_iter().filter(|case| case.0 != Family::Bernoulli)
    {
        let (bounds, rng) = (
            if family == Family::Beta { [0.3, 0.9] } else { [0.5, 3.0] },
            &mut stream(0, "test", 0),
        );
        let draws: Vec<f64> = (0..200_000)
            .map(|_| family.sample(&arguments, rng).clamp(bounds[0], bounds[1]))
            .collect();
        let censored = Distribution::new(&Law::Censored(law(family), 0, 0)).unwrap();
        let [mean, square] =
            censored.moments_about(0.0, false, &[&arguments[..], &bounds].concat());
        assert_close(mean, rvfl_core::stats::mean(&draws), 0.01, &format!("{family:?}"));
        assert_close(
            square - mean * mean,
            rvfl_core::stats::variance(&draws),
            0.04,
            &format!("{family:?}"),
        );
    }
}
