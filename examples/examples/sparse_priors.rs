//! Two of ten inputs matter. A horseshoe and a mixture prior both shrink the rest towards zero.
//! Such posteriors are hard for any variational family, so read the verdicts.

use rvfl::{Data, model};
use rvfl_examples::Simulator;

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let rows: Vec<Vec<f64>> = (0..80).map(|_| random.uniforms(10, -2.0, 2.0)).collect();
    let targets: Vec<f64> =
        rows.iter().map(|row| 2.0 * row[0] - row[1] + 0.7 * random.normal()).collect();
    let data = Data::from_rows((0..10).map(|input| format!("input {input}")), rows)?
        .column("y", targets)?
        .target("y")?;

    let horseshoe = model! {
        let h = linear(x, standardize = false, bias = false);
        global ~ HalfCauchy(0.3);
        local[h] ~ HalfCauchy(1);
        z[h] ~ Normal(0, 1);
        let beta = z * local * global;
        sigma ~ HalfNormal(2);
        observe y ~ Normal(dot(h, beta), sigma);
    };
    let mixture = model! {
        let h = linear(x, standardize = false, bias = false);
        beta[h] ~ Mixture(0.8, Normal(0, 0.05), Normal(0, 2));
        sigma ~ HalfNormal(2);
        observe y ~ Normal(dot(h, beta), sigma);
    };
    for (name, model) in [("horseshoe", horseshoe), ("mixture", mixture)] {
        let summary = model.fit(&data)?.summary();
        let slopes =
            summary.parameters.iter().filter(|parameter| parameter.name.starts_with("beta"));
        println!(
            "{name}: {:.2?}\n  {}",
            slopes.map(|slope| slope.mean).collect::<Vec<_>>(),
            summary.verdict()
        );
        summary.warnings.iter().for_each(|warning| println!("  {warning}"));
    }
    Ok(())
}
