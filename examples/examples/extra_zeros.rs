//! Catches by anglers, some of whom never fished, with an effect for each lake in each year.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let (mut random, mut rows) = (Simulator::new(0), Vec::new());
    for pair in 0..30 {
        let stock = 0.5 * random.normal();
        for _ in 0..15 {
            let hours = random.uniform(1.0, 6.0);
            let caught = random.poisson(hours * stock.exp()) * f64::from(random.chance(0.7));
            rows.push([f64::from(pair % 6), f64::from(2020 + pair / 6), hours, caught]);
        }
    }
    let model = model! {
        data lake, year, hours, y = "caught";
        idle ~ Beta(1, 1);
        level ~ Normal(0, 2);
        between ~ HalfNormal(1);
        stock[lake, year] ~ Normal(level, between);
        observe y ~ ZeroInflated(idle, Poisson(log_rate = log(hours) + stock[lake, year]));
    };
    let data = Data::from_rows(["lake", "year", "hours", "caught"], rows)?;
    show(&model.fit(&data)?, &[("idle", 0.3), ("between", 0.5)]);
    Ok(())
}
