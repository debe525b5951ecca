//! Measures next wherever the function is least certain, and compares that with measuring at random.
//! An argument sets the number of runs.

use rvfl::{Data, Fit, Model, Options};
use rvfl_examples::Simulator;
use std::f64::consts::PI;

const RANDOM_STARTS: usize = 10;
const ROWS: usize = 50;
const CANDIDATES: usize = 400;
const TEST_ROWS: usize = 2_000;
const NOISE: f64 = 0.02;

type Point = [f64; 2];
/// On the unit square, with an sd of about 1.
type Function = fn(Point) -> f64;

const FUNCTIONS: [(&str, Function); 3] = [
    ("Branin", |[a, b]| {
        let (a, b) = (15.0 * a - 5.0, 15.0 * b);
        let valley = b - 5.1 * (a / (2.0 * PI)).powi(2) + 5.0 * a / PI - 6.0;
        (valley.powi(2) + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * a.cos()) / 50.0
    }),
    ("Franke", |[a, b]| {
        let (a, b) = (9.0 * a, 9.0 * b);
        let bump =
            |x: f64, y: f64, width: f64| (-((a - x).powi(2) + (b - y).powi(2)) / width).exp();
        let slope = (-(a + 1.0).powi(2) / 49.0 - (b + 1.0) / 10.0).exp();
        3.5 * (0.75 * (bump(2.0, 2.0, 4.0) + slope) + 0.5 * bump(7.0, 3.0, 4.0)
            - 0.2 * bump(4.0, 7.0, 1.0))
    }),
    ("waves", |[a, b]| 2.0 * (2.0 * PI * a).sin() * (1.5 * PI * b).cos()),
];

fn points(count: usize, random: &mut Simulator) -> Vec<Point> {
    (0..count).map(|_| [0; 2].map(|_| random.uniform(0.0, 1.0))).collect()
}

fn table(points: &[Point]) -> rvfl::Result<Data> {
    Data::from_rows(["a", "b"], points)
}

fn least_certain(fit: &Fit, candidates: &[Point]) -> rvfl::Result<Point> {
    let function = fit.predict_mean(&table(candidates)?)?;
    let sds = function.sds().iter().flatten().zip(candidates);
    Ok(*sds.max_by(|p, q| p.0.total_cmp(q.0)).expect("there are candidates").1)
}

/// Against the function itself, after measuring [`ROWS`] rows.
fn rmse(function: Function, is_active: bool, seed: u64) -> rvfl::Result<f64> {
    let mut random = Simulator::new(seed);
    let test = points(TEST_ROWS, &mut random);
    let mut next = points(if is_active { RANDOM_STARTS } else { ROWS }, &mut random);
    let mut rows = Vec::new();
    loop {
        rows.extend(next.iter().map(|&[a, b]| [a, b, function([a, b]) + NOISE * random.normal()]));
        let data = Data::from_rows(["a", "b", "y"], &rows)?.target("y")?;
        let fit = Model::preset("gaussian")?.fit_with(&data, &Options::new().seed(seed))?;
        if rows.len() == ROWS {
            let errors = fit.predict(&table(&test)?)?.points()?.into_iter().zip(&test);
            let squares: f64 =
                errors.map(|(found, point)| (found - function(*point)).powi(2)).sum();
            return Ok((squares / TEST_ROWS as f64).sqrt());
        }
        next = vec![least_certain(&fit, &points(CANDIDATES, &mut random))?];
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runs = std::env::args().nth(1).map_or(Ok(3), |text| text.parse())?;
    for (name, function) in FUNCTIONS {
        let mean = |is_active| {
            (0..runs).map(|seed| rmse(function, is_active, seed)).sum::<rvfl::Result<f64>>()
        };
        let [active, random] = [mean(true)?, mean(false)?].map(|sum| sum / runs as f64);
        println!(
            "{name:8} RMSE at {ROWS} rows: {active:.3} by the function's variance, {random:.3} at random"
        );
    }
    Ok(())
}
