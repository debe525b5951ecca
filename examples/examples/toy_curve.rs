//! The toy curve of Scardapane, Wang and Uncini's Figure 1, with 15 nodes: B-RVFL sets its own
//! regularisation, where ridge needs a line search. The inputs shrink to [−1, 1], hence the scope.

use rvfl::{Baseline, Model, model};
use rvfl_examples::{Simulator, curve};

fn main() -> rvfl::Result<()> {
    let truth = |t: f64| (t / 2.0).cos() + 0.001 * t.powi(3);
    let mut random = Simulator::new(0);
    let training =
        curve(&random.uniforms(5_000, -15.0, 15.0), |t| truth(t) + 0.84 * random.normal())?;
    let test = curve(&random.uniforms(1_000, -15.0, 15.0), truth)?;

    let bayesian = model! {
        let h = classic_rvfl(x, nodes = 15, scope = 5);
        gamma ~ Gamma(1e-6, 1e-6);
        tau ~ Gamma(1e-6, 1e-6);
        beta[h] ~ Normal(0, precision = gamma);
        observe y ~ Normal(dot(h, beta), precision = tau);
    };
    let ridge = Model::baseline(Baseline::Ridge, "classic_rvfl(x, nodes = 15, scope = 5)")?;
    for (name, model) in
        [("ridge", ridge), ("B-RVFL", bayesian), ("gaussian preset", Model::preset("gaussian")?)]
    {
        let rmse = model.fit(&training)?.score(&test, 0.9)?.rmse.unwrap_or(f64::NAN);
        println!("{name:16} is {rmse:.3} from the true curve");
    }
    Ok(())
}
