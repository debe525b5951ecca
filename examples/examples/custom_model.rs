//! A model with no feature map at all: saturating growth, with a Rust value in a prior.

use rvfl::model;
use rvfl_examples::{Simulator, curve};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let data = curve(&random.uniforms(60, 0.5, 30.0), |t| {
        12.0 * t / (4.0 + t) * (0.08 * random.normal()).exp()
    })?;

    let guess: f64 = 10.0;
    let model = model! {
        data t;
        ceiling ~ LogNormal({guess.ln()}, 1);
        half_time ~ LogNormal(1, 1);
        sigma ~ HalfNormal(0.5);
        let first_slope = ceiling / half_time;
        observe log(y) ~ Normal(log(ceiling * t / (half_time + t)), sigma);
    };
    println!("{}", model.fit(&data)?.summary());
    Ok(())
}
