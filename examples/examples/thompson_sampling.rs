//! Finds the best dose from yes-or-no outcomes. Each patient gets the dose that is best under one draw
//! from the posterior, and the fit takes in each day's results.

use rvfl::{Data, model};
use rvfl_examples::Simulator;

const DAYS: u64 = 20;
const PATIENTS: u64 = 25;

/// The chance of a cure, which peaks at a dose of 6.5.
fn truth(dose: f64) -> f64 {
    0.15 + 0.65 * (-((dose - 6.5) / 1.8).powi(2)).exp()
}

fn treat(doses: &[f64], random: &mut Simulator) -> rvfl::Result<Data> {
    let outcome = |&dose: &f64| [dose, f64::from(random.chance(truth(dose)))];
    Data::from_rows(["dose", "cured"], doses.iter().map(outcome))?.target("cured")
}

fn main() -> rvfl::Result<()> {
    let model = model! {
        data dose;
        let h = smooth(dose);
        base ~ Normal(0, 2);
        wiggle ~ HalfNormal(2);
        w[h] ~ Normal(0, wiggle);
        observe y ~ Bernoulli(logit = base + dot(h, w));
    };
    let mut random = Simulator::new(0);
    let doses: Vec<f64> = (0..=40).map(|step| f64::from(step) / 4.0).collect();
    let candidates = Data::new().column("dose", doses.clone())?;
    let mut fit = model.fit(&treat(&doses, &mut random)?)?;
    for day in 0..DAYS {
        let mut chosen = Vec::new();
        for patient in 0..PATIENTS {
            let chances = fit.draw_function(day * PATIENTS + patient)?.at(&candidates)?;
            let best = chances.iter().zip(&doses).max_by(|a, b| a.0.total_cmp(b.0));
            chosen.extend(best.map(|(_, dose)| *dose));
        }
        fit = fit.update(&treat(&chosen, &mut random)?)?;
        let cure_rate = chosen.iter().map(|&dose| truth(dose)).sum::<f64>() / PATIENTS as f64;
        println!(
            "day {:2}: the doses given cure {cure_rate:.2}, and the best would cure 0.80",
            day + 1
        );
    }
    Ok(())
}
