//! Forecasts next quarter's total sales, with an interval. The days share their parameters, so their
//! errors do not average out, and only joint draws give the total its true width.

use rvfl::{Data, model};
use rvfl_examples::Simulator;

const DRAWS: usize = 4_000;

/// Each day's number, and whether it is a weekend.
fn days(range: std::ops::Range<u32>) -> Vec<[f64; 2]> {
    range.map(|day| [f64::from(day), f64::from(day % 7 >= 5)]).collect()
}

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let mut sell =
        |&[day, weekend]: &[f64; 2]| random.poisson((3.0 + 0.002 * day + 0.4 * weekend).exp());
    let (past, future) = (days(0..120), days(120..210));
    let sales: Vec<f64> = past.iter().map(&mut sell).collect();
    let model = model! {
        data day, weekend;
        let h = terms([day / 100, weekend]);
        b[h] ~ Normal(0, 5);
        observe y ~ Poisson(log_rate = dot(h, b));
    };
    let fit = model.fit(&Data::from_rows(["day", "weekend"], &past)?.with_target(&sales)?)?;

    let quarter = Data::from_rows(["day", "weekend"], &future)?;
    let by_day = fit.joint_draws(DRAWS, 0)?.observations(&quarter)?;
    let mut totals: Vec<f64> =
        (0..DRAWS).map(|draw| by_day.iter().map(|day| day[draw]).sum()).collect();
    totals.sort_by(f64::total_cmp);
    let [lower, median, upper] = [5, 50, 95].map(|per_cent| totals[DRAWS * per_cent / 100]);
    println!("the quarter's total: {median}, with a 90% interval from {lower} to {upper}");

    let variance: f64 = fit.predict(&quarter)?.sds().iter().flatten().map(|sd| sd * sd).sum();
    println!("taking the days as independent would claim ± {:.0}", 1.645 * variance.sqrt());
    println!("it turned out to be {}", future.iter().map(sell).sum::<f64>());
    Ok(())
}
