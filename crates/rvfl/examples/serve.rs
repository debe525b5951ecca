//! Predicts from a saved fit, which needs none of the default features.
//!
//! `cargo run --profile small -p rvfl --no-default-features --example serve -- kiln.fit examples/data/kiln-new.csv`

use rvfl::{Data, Fit};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [fit, table] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: serve FIT TABLE".into());
    };
    let prediction = Fit::load(fit)?.predict(&Data::from_csv(table)?)?;
    for (point, interval) in prediction.points()?.into_iter().zip(prediction.intervals(0.9)?) {
        println!("{point:.3} ({:.3} to {:.3})", interval.lower, interval.upper);
    }
    Ok(())
}
