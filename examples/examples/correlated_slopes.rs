//! Growth curves: children who start taller also grow faster.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let (mut random, mut rows) = (Simulator::new(0), Vec::new());
    for child in 0..40 {
        let (first, second) = (random.normal(), random.normal());
        let (start, slope) = (100.0 + 4.0 * first, 6.0 + 0.6 * first + 0.8 * second);
        let visit = |age: f64| [f64::from(child), age, start + slope * age + random.normal()];
        rows.extend([0.0, 1.0, 2.0, 3.0, 4.0].map(visit));
    }
    let model = model! {
        data child, years, y = "height";
        let t = terms([years]);
        b[t] ~ Normal(0, 200);
        sd_start ~ HalfNormal(10);
        sd_slope ~ HalfNormal(3);
        sigma ~ HalfNormal(3);
        rho ~ LKJ(2, 1);
        (start[child], slope[child]) ~ MultiNormal([0, 0], [sd_start, sd_slope], rho);
        observe y ~ Normal(dot(t, b) + start[child] + slope[child] * years, sigma);
    };
    let fit = model.fit(&Data::from_rows(["child", "years", "height"], rows)?)?;
    show(&fit, &[("b[years]", 6.0), ("sd_start", 4.0), ("rho[0,1]", 0.6)]);
    Ok(())
}
