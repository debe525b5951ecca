//! Monthly sales with a wandering level and a season. The default sees that the rows are a series.

use rvfl::{Data, Model};
use rvfl_examples::Simulator;
use std::f64::consts::TAU;

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let mut level = 100.0;
    let month = |month: i32| {
        level += 0.5 + 2.0 * random.normal();
        [
            f64::from(month),
            level + 12.0 * (TAU * f64::from(month) / 12.0).sin() + 2.0 * random.normal(),
        ]
    };
    let all = Data::from_rows(["month", "sales"], (0..132).map(month))?.target("sales")?;
    let (past, future) = (all.select(0..120)?, all.select(120..132)?);

    let fit = Model::auto().fit(&past)?;
    println!("{}", fit.source());
    let forecast = fit.predict(&fit.next_times(&past, 12)?)?.intervals(0.9)?;
    for (ahead, (interval, sales)) in (1..).zip(forecast.iter().zip(future.numbers("sales")?)) {
        println!(
            "{ahead:2} months ahead: {:.0} to {:.0}; it was {sales:.0}",
            interval.lower, interval.upper
        );
    }
    assert!(fit.components().contains(&"season"));
    Ok(())
}
