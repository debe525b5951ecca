//! Quantile regression: the location of an asymmetric Laplace follows the chosen quantile.

use rvfl::model;
use rvfl_examples::{Simulator, curve};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let data =
        curve(&random.uniforms(500, 0.0, 6.0), |t| t.sin() + 0.2 * t * random.normal().abs())?;
    for quantile in [0.1, 0.5, 0.9] {
        let model = model! {
            let h = rvfl(x, nodes = 40);
            spread ~ HalfNormal(3);
            scale ~ HalfNormal(1);
            beta[h] ~ Normal(0, spread);
            let level = dot(h, beta);
            observe y ~ AsymmetricLaplace(level, scale, {quantile});
        };
        let levels = model.fit(&data)?.predict_value("level", &data)?.points()?;
        let below = data.numbers("y")?.iter().zip(&levels).filter(|(y, level)| y < level).count();
        println!("quantile {quantile}: {below} of 500 targets lie below the curve");
    }
    Ok(())
}
