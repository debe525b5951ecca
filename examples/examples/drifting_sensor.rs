//! Keeps a sensor calibrated while its gain drifts, by forgetting part of the past at each update.

use rvfl::{Data, Options, model};
use rvfl_examples::Simulator;

const WEEKS: u32 = 30;
const READINGS: usize = 40;

fn gain(week: u32) -> f64 {
    2.0 + 0.02 * f64::from(week)
}

/// Readings of known loads, a few of them wild.
fn readings(week: u32, random: &mut Simulator) -> rvfl::Result<Data> {
    let reading = |_| {
        let load = random.uniform(0.0, 10.0);
        let noise = if random.chance(0.05) { 5.0 } else { 0.3 };
        [load, 1.0 + gain(week) * load + noise * random.normal()]
    };
    Data::from_rows(["load", "reading"], (0..READINGS).map(reading))?.target("reading")
}

fn main() -> rvfl::Result<()> {
    let model = model! {
        data load;
        offset ~ Normal(0, 5);
        gain ~ Normal(2, 1);
        sigma ~ HalfNormal(1);
        observe y ~ StudentT(3, offset + gain * load, sigma);
    };
    let mut random = Simulator::new(0);
    let mut remembering = model.fit(&readings(0, &mut random)?)?;
    let mut forgetting = remembering.clone();
    for week in 1..=WEEKS {
        let new = readings(week, &mut random)?;
        remembering = remembering.update(&new)?;
        forgetting = forgetting.update_with(&new, &Options::new().forgetting(0.5))?;
        if week % 5 == 0 {
            let [all, recent] = [remembering.moments(&["gain"])?, forgetting.moments(&["gain"])?]
                .map(|own| own.means[0]);
            println!(
                "week {week}: the gain is {:.2}; with forgetting {recent:.2}, without {all:.2}",
                gain(week)
            );
        }
    }
    Ok(())
}
