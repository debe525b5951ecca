//! Daily returns whose variance follows GARCH(1, 1), and a forecast of their risk.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let (mut variance, mut change): (f64, f64) = (1.0, 0.0);
    let day = |day: i32| {
        variance = 0.1 + 0.2 * change.powi(2) + 0.7 * variance;
        change = variance.sqrt() * random.normal();
        [f64::from(day), change]
    };
    let data = Data::from_rows(["day", "return"], (0..1_000).map(day))?.target("return")?;
    let model = model! {
        time day;
        omega ~ HalfNormal(1);
        alpha ~ Uniform(0, 1);
        beta ~ Uniform(0, 1 - alpha);
        let variance = omega + alpha * pow(lag(y, first = 0), 2) + beta * lag(variance, first = 1);
        observe y ~ Normal(0, sqrt(variance));
    };
    let fit = model.fit(&data)?;
    show(&fit, &[("omega", 0.1), ("alpha", 0.2), ("beta", 0.7)]);

    let losses = fit.predict(&fit.next_times(&data, 20)?)?.quantiles(0.01)?;
    println!(
        "the 1% quantile of the return is {:.2} tomorrow, and {:.2} in twenty days",
        losses[0], losses[19]
    );
    Ok(())
}
