//! An additive model: a trend, a yearly cycle, and each site's own departure from the trend.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};
use std::f64::consts::TAU;

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let reading = |row: i32| {
        let (site, year) = (f64::from(row % 3), random.uniform(0.0, 10.0));
        let signal =
            (year / 3.0).powi(2) + 2.0 * (TAU * year).sin() + site + (site - 1.0) * year.sin();
        [site, year, signal + 0.5 * random.normal()]
    };
    let data = Data::from_rows(["site", "year", "level"], (0..450).map(reading))?;
    let model = model! {
        data site, year, y = "level";
        let trend = smooth(year);
        let cycle = smooth(year, period = 1);
        level ~ Normal(0, 20);
        sd_trend ~ HalfNormal(3);
        sd_cycle ~ HalfNormal(3);
        sd_level ~ HalfNormal(3);
        sd_site ~ HalfNormal(3);
        sigma ~ HalfNormal(1);
        a[site] ~ Normal(level, sd_level);
        u[trend] ~ Normal(0, sd_trend);
        v[cycle] ~ Normal(0, sd_cycle);
        w[trend, site] ~ Normal(0, sd_site);
        let season = dot(cycle, v);
        observe y ~ Normal(a[site] + dot(trend, u) + dot(trend, w[site]) + season, sigma);
    };
    let fit = model.fit(&data)?;
    show(&fit, &[("sigma", 0.5)]);

    let peak =
        fit.predict_value("season", &Data::new().column("year", [0.25])?)?.intervals(0.9)?[0];
    println!("the season's peak is {:.2} to {:.2}; the truth is 2", peak.lower, peak.upper);
    Ok(())
}
