//! A fifth of the targets are junk. A Student-t likelihood ignores them; a Normal one cannot.

use rvfl::Model;
use rvfl_examples::{Simulator, curve};

fn main() -> rvfl::Result<()> {
    let mut random = Simulator::new(0);
    let training = curve(&random.uniforms(300, 0.0, 10.0), |t| {
        if random.chance(0.2) { random.uniform(-2.0, 8.0) } else { t.sin() + 0.1 * random.normal() }
    })?;
    let clean = curve(&random.uniforms(200, 0.0, 10.0), f64::sin)?;
    for preset in ["gaussian", "robust"] {
        let rmse =
            Model::preset(preset)?.fit(&training)?.score(&clean, 0.9)?.rmse.unwrap_or(f64::NAN);
        println!("{preset:8} is {rmse:.3} from the true curve");
    }
    Ok(())
}
