//! Cases in the districts of a grid, whose risks are smoothed by BYM2 (Riebler et al. 2016).

use rvfl::{Data, model};
use rvfl_examples::Simulator;

const SIDE: usize = 15;

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let districts = 0..SIDE * SIDE;
    let log_risk = |district: usize| {
        0.4 * (((district / SIDE) as f64 / 3.0).sin() + ((district % SIDE) as f64 / 4.0).cos())
    };
    let expected = random.uniforms(districts.len(), 2.0, 20.0);
    let cases: Vec<f64> =
        districts.clone().map(|own| random.poisson(expected[own] * log_risk(own).exp())).collect();

    let east = districts.clone().filter(|own| own % SIDE > 0).map(|own| [own - 1, own]);
    let south = (SIDE..districts.end).map(|own| [own - SIDE, own]);
    let borders = Data::from_rows(
        ["first", "second"],
        east.chain(south).map(|pair| pair.map(|own| own as f64)),
    )?;
    let rows = districts.map(|own| [own as f64, expected[own], cases[own]]);
    let data = Data::from_rows(["district", "expected", "cases"], rows)?
        .with_side_table("borders", &borders)?;

    let model = model! {
        data district, expected, y = "cases";
        table borders;
        base ~ Normal(0, 2);
        sd ~ HalfNormal(1);
        share ~ Beta(1, 1);
        u[district] ~ ICAR(borders, sd * sqrt(share), scaled = true);
        v[district] ~ Normal(0, sd * sqrt(1 - share));
        let risk = exp(base + u[district] + v[district]);
        observe y ~ Poisson(expected * risk);
    };
    let risks = model.fit(&data)?.predict_value("risk", &data)?.points()?;

    let error = |risk: &dyn Fn(usize) -> f64| {
        let squares = (0..cases.len()).map(|own| (risk(own) - log_risk(own).exp()).powi(2));
        (squares.sum::<f64>() / cases.len() as f64).sqrt()
    };
    let (smoothed, raw) = (error(&|own| risks[own]), error(&|own| cases[own] / expected[own]));
    println!(
        "the error of the relative risks is {smoothed:.2}, and {raw:.2} for each district's own ratio"
    );
    assert!(smoothed < raw);
    Ok(())
}
