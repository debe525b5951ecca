//! Successes out of trials, with a function of one's own, a contrast and its probability.

use rvfl::{Data, model};
use rvfl_examples::{Simulator, show};

fn main() -> rvfl::Result<()> {
    let (mut random, mut drugs, mut rows) = (Simulator::new(0), Vec::new(), Vec::new());
    for (drug, half) in [("old", 4.0), ("new", 2.0)] {
        for dose in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0] {
            let cured = (0..50).filter(|_| random.chance(0.9 * dose / (half + dose))).count();
            drugs.push(drug);
            rows.push([dose, 50.0, cured as f64]);
        }
    }
    let model = model! {
        data drug, dose, treated, y = "cured";
        fn hill(dose, top, half) { top * dose / (half + dose) }
        top ~ Beta(2, 2);
        half[drug] ~ LogNormal(1, 1);
        let gap = half["new"] - half["old"];
        let is_stronger = gap < 0;
        observe y ~ Binomial(treated, hill(dose, top, half[drug]));
    };
    let data = Data::from_rows(["dose", "treated", "cured"], rows)?.text_column("drug", drugs)?;
    show(&model.fit(&data)?, &[("top", 0.9), ("gap", -2.0), ("is_stronger", 1.0)]);
    Ok(())
}
