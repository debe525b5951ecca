//! Three rings that no straight line separates.

use rvfl::{Data, Model};
use rvfl_examples::Simulator;

fn main() -> rvfl::Result<()> {
    let (mut random, rings) = (Simulator::new(0), ["inner", "middle", "outer"]);
    let points = (0..240).map(|row| {
        let (radius, angle) = (
            f64::from(1 + row % 3) + 0.25 * random.normal(),
            random.uniform(0.0, std::f64::consts::TAU),
        );
        [radius * angle.cos(), radius * angle.sin()]
    });
    let data = Data::from_rows(["east", "north"], points)?
        .text_column("ring", rings.iter().cycle().take(240))?;
    let fit = Model::preset("classify")?.fit(&data.target("ring")?)?;

    let asked = [[1.0, 0.0], [0.0, 1.5], [-3.0, 0.0]];
    let prediction = fit.predict(&Data::from_rows(["east", "north"], asked)?)?;
    println!("probabilities of {:?}", fit.classes());
    for (point, probabilities) in asked.iter().zip(prediction.probabilities()?) {
        println!("at {point:?}: {probabilities:.2?}");
    }
    Ok(())
}
