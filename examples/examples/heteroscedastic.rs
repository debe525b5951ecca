//! Noise that grows with the input: a second feature map learns its log sd.

use rvfl::{Data, Model};
use rvfl_examples::{Simulator, curve};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let data =
        curve(&random.uniforms(400, 0.0, 10.0), |t| t.sin() + (0.05 + 0.1 * t) * random.normal())?;
    let fit = Model::preset("heteroscedastic")?.fit(&data)?;

    let inputs = [1.0, 5.0, 9.0];
    let prediction = fit.predict(&Data::new().column("t", inputs)?)?;
    for (t, sd) in inputs.iter().zip(prediction.sds().iter().flatten()) {
        println!("at {t}: predictive sd {sd:.2}, true noise {:.2}", 0.05 + 0.1 * t);
    }
    Ok(())
}
