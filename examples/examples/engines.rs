//! One model by three engines. They agree; the closed form is fastest, and NUTS the yardstick.

use rvfl::{Data, Engine, Options, model};
use rvfl_examples::{Simulator, curve};
use std::time::Instant;

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let data = curve(&random.uniforms(150, -3.0, 3.0), |t| t.sin() + 0.2 * random.normal())?;
    let model = model! {
        let h = classic_rvfl(x, nodes = 50, scope = 3);
        gamma ~ Gamma(1e-3, 1e-3);
        tau ~ Gamma(1e-3, 1e-3);
        beta[h] ~ Normal(0, precision = gamma);
        let f = dot(h, beta);
        observe y ~ Normal(f, precision = tau);
    };
    for engine in [Engine::ClosedForm, Engine::Advi, Engine::Nuts] {
        let start = Instant::now();
        let fit = model.fit_with(&data, &Options::new().engine(engine))?;
        let (seconds, f) = (
            start.elapsed().as_secs_f64(),
            fit.predict_value("f", &Data::new().column("t", [1.0])?)?,
        );
        let (mean, sd) = (f.points()?[0], f.sds()[0].unwrap_or(f64::NAN));
        println!(
            "{:12} f(1) = {mean:.3} ± {sd:.3} in {seconds:.3} s; {}",
            engine.to_string(),
            fit.summary().verdict()
        );
    }
    Ok(())
}
