//! Two measurements of one growth curve. Only some fish were weighed, so lengths inform the masses.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let fish = |_| {
        let age = random.uniform(1.0, 10.0);
        let size = 50.0 * (1.0 - (-0.3 * age).exp());
        let mass = 0.01 * size.powi(3) * (0.1 * random.normal()).exp();
        [age, size + 2.0 * random.normal(), if random.chance(0.2) { mass } else { f64::NAN }]
    };
    let data = Data::from_rows(["age", "length", "mass"], (0..200).map(fish))?;
    let model = model! {
        data age, length, mass;
        top ~ LogNormal(4, 1);
        rate ~ LogNormal(-1, 1);
        condition ~ LogNormal(-4, 2);
        let size = top * (1 - exp(-rate * age));
        observe length ~ Normal(size, 2);
        observe log(mass) ~ Normal(log(condition) + 3 * log(size), 0.1);
    };
    let fit = model.fit(&data)?;
    show(&fit, &[("top", 50.0), ("rate", 0.3), ("condition", 0.01)]);

    let mass =
        fit.for_target("mass")?.predict(&Data::new().column("age", [5.0])?)?.intervals(0.9)?[0];
    println!("at five years, a fish weighs {:.0} to {:.0}", mass.lower, mass.upper);
    Ok(())
}
