//! Answers on a scale of three, where only the order means anything.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let waits = random.uniforms(400, 0.0, 10.0);
    let answers = waits.iter().map(|wait| match 3.0 - 0.5 * wait + random.logistic() {
        ..0.0 => "poor",
        ..2.0 => "fair",
        _ => "good",
    });
    let data = Data::new().text_column("answer", answers)?.column("wait", waits)?;
    let model = model! {
        data wait, y = "answer";
        let t = terms([wait], bias = false);
        b[t] ~ Normal(0, 5);
        cuts[thresholds] ~ Normal(0, 10);
        observe y ~ OrderedLogistic(dot(t, b), cuts, order = ["poor", "fair", "good"]);
    };
    let fit = model.fit(&data)?;
    show(&fit, &[("b[wait]", -0.5), ("cuts[0]", -3.0), ("cuts[1]", -1.0)]);

    let prediction = fit.predict(&Data::new().column("wait", [8.0])?)?;
    println!(
        "after 8 minutes, {:?} have chances {:.2?}",
        fit.classes(),
        prediction.probabilities()?[0]
    );
    Ok(())
}
