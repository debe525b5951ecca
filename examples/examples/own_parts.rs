//! A distribution and a feature map from outside the library: yearly floods, which rise and fall.

use rvfl::{Distribution, FeatureMap, Fit, Number, Parts, model};
use rvfl_examples::{Simulator, curve};

struct Gumbel;

impl Distribution for Gumbel {
    fn name(&self) -> &str {
        "Gumbel"
    }
    fn arguments(&self) -> &[&str] {
        &["location", "scale"]
    }
    fn log_density<N: Number>(&self, x: N, arguments: &[N]) -> N {
        let z = (x - arguments[0]) / arguments[1];
        -z - (-z).exp() - arguments[1].ln()
    }
    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0], arguments[1]]
    }
}

struct Bumps;

impl FeatureMap for Bumps {
    fn name(&self) -> &str {
        "bumps"
    }
    fn features(&self, inputs: &[f64]) -> Vec<f64> {
        (-4..=4)
            .map(|centre| (-(2.0 * inputs[0] - f64::from(centre)).powi(2) / 2.0).exp())
            .collect()
    }
}

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let years = random.uniforms(300, 0.0, 6.0);
    let data = curve(&years, |t| t.sin() - 0.5 * (-random.uniform(0.0, 1.0).ln()).ln())?;
    let model = model! {
        let h = {Bumps}(x);
        scale ~ HalfNormal(1);
        w[h] ~ Normal(0, 1);
        observe y ~ {Gumbel}(dot(h, w), scale);
    };
    let saved = model.fit(&data)?.to_bytes();

    // The fit holds only the parts' names, so it needs them back.
    assert!(Fit::from_bytes(&saved).is_err());
    let fit = Fit::from_bytes_with(&saved, &Parts::new().distribution(Gumbel).feature_map(Bumps))?;
    let flood = fit.predict(&curve(&[1.5], |_| 0.0)?)?.quantiles(0.99)?[0];
    println!("the hundred-year flood is {flood:.2}; the truth is 3.30");
    assert!((flood - 3.30).abs() < 0.4);
    Ok(())
}
