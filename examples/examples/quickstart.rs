//! Fits a table with outliers, and predicts new rows with intervals.

use rvfl::{Data, model};

fn main() -> rvfl::Result<()> {
    let model = model! {
        let h = rvfl(x);
        spread ~ HalfNormal(2);
        sigma ~ HalfNormal(1);
        nu ~ Uniform(3, 100);
        beta[h] ~ Normal(0, spread);
        observe standardize(y) ~ StudentT(nu, dot(h, beta), sigma);
    };
    let kiln = Data::from_csv(concat!(env!("CARGO_MANIFEST_DIR"), "/data/kiln.csv"))?;
    let fit = model.fit(&kiln.target("strength")?)?;
    println!("{}", fit.summary());

    let new = Data::from_csv(concat!(env!("CARGO_MANIFEST_DIR"), "/data/kiln-new.csv"))?;
    let prediction = fit.predict(&new)?;
    for (strength, interval) in prediction.points()?.iter().zip(prediction.intervals(0.9)?) {
        println!(
            "strength {strength:.1}, 90% interval {:.1} to {:.1}",
            interval.lower, interval.upper
        );
    }
    Ok(())
}
