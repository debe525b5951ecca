//! A gauge that stops at 8. Saying so recovers the true slope of 1; ignoring it does not.

use rvfl::Model;
use rvfl_examples::{Simulator, curve};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let data = curve(&random.uniforms(200, 0.0, 10.0), |t| (2.0 + t + random.normal()).min(8.0))?;
    for likelihood in ["Normal(a + b * t, sigma)", "Censored(Normal(a + b * t, sigma), upper = 8)"]
    {
        let priors = "data t; a ~ Normal(0, 10); b ~ Normal(0, 10); sigma ~ HalfNormal(5);";
        let summary =
            Model::parse(&format!("{priors} observe y ~ {likelihood};"))?.fit(&data)?.summary();
        println!(
            "slope {:.2} under {likelihood}",
            summary.parameter("b").map_or(f64::NAN, |slope| slope.mean)
        );
    }
    Ok(())
}
