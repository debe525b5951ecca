//! The paper's methods, each an ordinary model with ordinary options.

use anyhow::Result;
use rvfl::{Baseline, Guide, Init, Model, Optimizer, Options, model};

pub const CLASSIC: &str = "classic_rvfl(x)";

pub struct Method {
    pub model: Model,
    pub options: Options,
}

impl From<Model> for Method {
    fn from(model: Model) -> Self {
        Self { model, options: Options::new() }
    }
}

pub fn ridge() -> Result<Model> {
    Ok(Model::baseline(Baseline::Ridge, CLASSIC)?)
}

pub fn lasso(least_exponent: i8) -> Result<Model> {
    Ok(Model::baseline(Baseline::Lasso { least_exponent }, CLASSIC)?)
}

pub fn b_rvfl(features: &str) -> Result<Model> {
    conjugate(features, "gamma")
}

pub fn ard_rvfl() -> Result<Model> {
    conjugate(CLASSIC, "gamma[h]")
}

fn conjugate(features: &str, precision: &str) -> Result<Model> {
    Ok(Model::parse(&format!(
        "let h = {features};
        {precision} ~ Gamma(1e-6, 1e-6);
        tau ~ Gamma(1e-6, 1e-6);
        beta[h] ~ Normal(0, precision = gamma);
        observe standardize(y) ~ Normal(dot(h, beta), precision = tau);"
    ))?)
}

/// Section V-E. The paper gives no prior on the scale and no step size: these two are ours.
pub fn var_rvfl() -> Method {
    let model = model! {
        let h = classic_rvfl(x);
        sigma ~ HalfCauchy(1);
        nu ~ Uniform(1, 100);
        beta[h] ~ Normal(0, precision = 1e-3);
        observe minmax(y) ~ StudentT(nu, dot(h, beta), sigma);
    };
    let options = Options::new()
        .guide(Guide::MeanField)
        .init(Init::Map)
        .optimizer(Optimizer::Adagrad)
        .learning_rate(0.1)
        .steps(6_000)
        .tolerance(0.0);
    Method { model, options }
}
