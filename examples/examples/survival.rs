//! Times to failure, where the test ends before some parts have failed.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let part = |_| {
        let (load, watched) = (random.uniform(0.0, 2.0), random.uniform(20.0, 150.0));
        let life = (5.0 - load).exp() * (-random.uniform(0.0, 1.0).ln()).powf(1.0 / 1.5);
        [load, f64::from(life < watched), life.min(watched)]
    };
    let data = Data::from_rows(["load", "failed", "hours"], (0..300).map(part))?;
    let model = model! {
        data load, failed, y = "hours";
        let t = terms([load]);
        b[t] ~ Normal(0, 10);
        shape ~ HalfNormal(5);
        observe y ~ Censored(Weibull(shape, exp(dot(t, b))), right = failed == 0);
    };
    let fit = model.fit(&data)?;
    show(&fit, &[("b[Intercept]", 5.0), ("b[load]", -1.0), ("shape", 1.5)]);

    let tenth = fit.predict(&Data::new().column("load", [1.0])?)?.quantiles(0.1)?[0];
    println!("under a load of 1, a tenth have failed by {tenth:.0} hours");
    Ok(())
}
