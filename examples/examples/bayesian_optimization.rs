//! Minimises Branin's function in 40 evaluations, each where the expected improvement is largest
//! (Jones, Schonlau and Welch 1998). An argument sets the number of runs.

use rvfl::{Data, model};
use rvfl_examples::Simulator;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};
use std::f64::consts::PI;

const RANDOM_STARTS: usize = 10;
const EVALUATIONS: usize = 40;
const CANDIDATES: usize = 1_000;
const BOUNDS: [[f64; 2]; 2] = [[-5.0, 10.0], [0.0, 15.0]];
const MINIMUM: f64 = 5.0 / (4.0 * PI);

type Point = [f64; 2];

fn branin([a, b]: Point) -> f64 {
    let valley = b - 5.1 * (a / (2.0 * PI)).powi(2) + 5.0 * a / PI - 6.0;
    valley.powi(2) + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * a.cos() + 10.0
}

fn anywhere(random: &mut Simulator) -> Point {
    BOUNDS.map(|[low, high]| random.uniform(low, high))
}

/// At a distance of between a hundredth and one.
fn near(point: Point, random: &mut Simulator) -> Point {
    let reach = 10_f64.powf(random.uniform(-2.0, 0.0));
    [0, 1]
        .map(|axis| (point[axis] + reach * random.normal()).clamp(BOUNDS[axis][0], BOUNDS[axis][1]))
}

fn expected_improvement(best: f64, mean: f64, sd: f64) -> f64 {
    let (standard, z) = (Normal::standard(), (best - mean) / sd);
    sd * (z * standard.cdf(z) + standard.pdf(z))
}

/// How far the best value found lies above the minimum.
fn regret(seed: u64) -> rvfl::Result<f64> {
    // On the log scale, the valleys' floors are not lost beside the walls.
    let model = model! {
        let h = rvfl(x);
        gamma ~ Gamma(1e-6, 1e-6);
        tau ~ Gamma(1e-6, 1e-6);
        beta[h] ~ Normal(0, precision = gamma);
        let log_value = dot(h, beta);
        observe log(y) ~ Normal(log_value, precision = tau);
    };
    let mut random = Simulator::new(seed);
    let evaluate = |point: Point| [point[0], point[1], branin(point)];
    let mut rows: Vec<_> = (0..RANDOM_STARTS).map(|_| evaluate(anywhere(&mut random))).collect();
    loop {
        let [a, b, best] =
            *rows.iter().min_by(|p, q| p[2].total_cmp(&q[2])).expect("there are rows");
        if rows.len() == EVALUATIONS {
            return Ok(best - MINIMUM);
        }
        let fit = model.fit(&Data::from_rows(["a", "b", "y"], &rows)?.target("y")?)?;
        let candidate =
            |index| if index % 2 == 0 { anywhere(&mut random) } else { near([a, b], &mut random) };
        let candidates: Vec<Point> = (0..CANDIDATES).map(candidate).collect();
        let prediction =
            fit.predict_value("log_value", &Data::from_rows(["a", "b"], &candidates)?)?;
        let moments = prediction.means().iter().flatten().zip(prediction.sds().iter().flatten());
        let gains = moments.map(|(&mean, &sd)| expected_improvement(best.ln(), mean, sd));
        let chosen = gains.zip(candidates).max_by(|p, q| p.0.total_cmp(&q.0));
        rows.push(evaluate(chosen.expect("there are candidates").1));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runs = std::env::args().nth(1).map_or(Ok(5), |text| text.parse())?;
    let mut regrets = (0..runs.max(1)).map(regret).collect::<rvfl::Result<Vec<f64>>>()?;
    regrets.sort_by(f64::total_cmp);
    println!("regrets after {EVALUATIONS} evaluations: {regrets:.4?}");
    println!("median {:.4}", regrets[regrets.len() / 2]);
    Ok(())
}
