//! `terms`, `smooth` and user functions.

use crate::support::*;
use rvfl::{Data, Engine, Model};
use rvfl_examples::{Simulator, curve};
use std::f64::consts::TAU;

fn patients() -> Data {
    let row = |index: i32| {
        let (male, period) = (f64::from(index % 2), f64::from(index % 3));
        let (age, dose) = (f64::from(20 + index * index % 37), f64::from(1 + index % 7));
        let level = 5.0 - 2.0 * male + 0.1 * age + 3.0 * dose.ln() + 0.05 * male * age;
        [age, dose, period, level + [1.0, 0.0, -4.0][period as usize]]
    };
    let sexes = (0..42).map(|index| ["female", "male"][index % 2]);
    let rows: Vec<[f64; 4]> = (0..42).map(row).collect();
    table(["age", "dose", "period", "y"], &rows).text_column("sex", sexes).unwrap()
}

fn regression(declared: &str, map: &str) -> String {
    format!("{declared} let t = {map}; b[t] ~ Flat(); observe y ~ Normal(dot(t, b), 0.01);")
}

#[test]
fn coefficients_have_names_references_and_the_datas_units() {
    let map = "terms([sex, age, log(dose), labels(period, reference = 1), sex * age])";
    let expected = [
        ("b[Intercept]", 5.0),
        ("b[sex=male]", -2.0),
        ("b[age]", 0.1),
        ("b[log(dose)]", 3.0),
        ("b[period=0]", 1.0),
        ("b[period=2]", -4.0),
        ("b[sex=male:age]", 0.05),
    ];
    for engine in [Engine::ClosedForm, Engine::Map, Engine::Advi, Engine::Nuts] {
        let fit = fit_by(engine, &regression("data sex, age, dose, period;", map), &patients());
        assert_eq!(names(&fit), expected.map(|(name, _)| name));
        expected.iter().for_each(|(name, truth)| near(parameter(&fit, name).mean, *truth, 1e-3));
        let second = &fit.features("t", &patients()).unwrap()[1];
        assert_eq!(second, &[1.0, 1.0, 21.0, 2.0_f64.ln(), 0.0, 0.0, 21.0]);
    }
}

#[test]
fn terms_of_x_takes_the_remaining_columns_and_linear_gains_labels() {
    let named = fit(&regression("data dose;", "terms(x)"), &patients());
    assert_eq!(names(&named), ["b[Intercept]", "b[age]", "b[period]", "b[sex=male]"]);
    let numbered = fit(&regression("data age;", "linear(age)"), &patients());
    assert_eq!(parameter(&numbered, "b[0]").label.as_deref(), Some("age"));
}

#[test]
fn a_term_that_cannot_be_computed_is_named() {
    let refusal = |map: &str| {
        let model = Model::parse(&regression("data sex, period;", map)).unwrap();
        model.fit(&patients()).unwrap_err().to_string()
    };
    assert!(refusal("terms([log(period)])").contains("log(period)"));
    assert!(refusal(r#"terms([labels(sex, reference = "other")])"#).contains("other"));
    let fit = fit(&regression("data sex;", "terms([sex])"), &patients());
    let unseen = fit.predict(&Data::new().text_column("sex", ["unknown"]).unwrap()).unwrap();
    assert!(unseen.warnings()[0].contains("unknown"));
}

fn additive(map: &str) -> String {
    format!(
        "data t; let s = {map}; level ~ Normal(0, 20); wiggle ~ HalfNormal(3); sigma ~ HalfNormal(1);
        w[s] ~ Normal(0, wiggle); let f = dot(s, w); observe y ~ Normal(level + f, sigma);"
    )
}

#[test]
fn a_smooth_is_centred_and_its_band_is_narrow_and_holds_the_curve() {
    let mut random = Simulator::new(0);
    let inputs = random.uniforms(300, 0.0, 6.0);
    let data = curve(&inputs, |t| 10.0 + t.sin() + 0.5 * t + 0.3 * random.normal()).unwrap();
    let truths: Vec<f64> = inputs.iter().map(|t| t.sin() + 0.5 * t).collect();
    let centre = truths.iter().sum::<f64>() / 300.0;
    let fit = fit(&additive("smooth(t)"), &data);
    let found = means_and_sds(&fit.predict_value("f", &data).unwrap());
    near(found.iter().map(|(mean, _)| mean).sum(), 0.0, 1e-3);
    // Centred, the term leaves the level as sure as a plain mean.
    near(parameter(&fit, "level").sd.unwrap(), 0.3 / 300.0_f64.sqrt(), 0.003);
    for ((mean, sd), truth) in found.into_iter().zip(truths) {
        near(mean, truth - centre, 3.5 * sd);
        assert!(sd < 0.12, "{sd}");
    }
    let sd_at = |t| fit.predict_value("f", &curve(&[t], |_| 0.0).unwrap()).unwrap().sds()[0];
    assert!(sd_at(12.0).unwrap() > 10.0 * sd_at(6.0).unwrap());
}

#[test]
fn a_cyclic_smooth_repeats_exactly() {
    let (mut random, season) = (Simulator::new(1), |t: f64| (TAU * t / 365.25).sin().exp());
    let data = curve(&random.uniforms(200, 0.0, 700.0), |t| season(t) + 0.1 * random.normal());
    let fit = fit(&additive("smooth(t, period = 365.25)"), &data.unwrap());
    let days = curve(&[90.0, 90.0 + 3652.5, 90.0 - 365.25], season).unwrap();
    let found = fit.predict(&days).unwrap().points().unwrap();
    near(found[0], season(90.0), 0.08);
    found.iter().for_each(|&other| near(other, found[0], 1e-9));
}

#[test]
fn a_smooth_of_two_inputs_finds_their_interaction() {
    let source = additive("smooth([a, b])").replace("data t;", "data a, b;");
    let rmse = fit(&source, &surface(400, 0)).score(&surface(400, 1), 0.9).unwrap().rmse.unwrap();
    assert!(rmse < 0.25, "{rmse}");
}

#[test]
fn a_function_is_its_body_written_out() {
    let mut random = Simulator::new(2);
    let doses = random.uniforms(50, 0.0, 10.0);
    let data = curve(&doses, |t| 4.0 * t / (2.0 + t) + 0.1 * random.normal()).unwrap();
    let with = |mean: &str| {
        let source = format!(
            "data t; fn share(dose, half) {{ dose / (half + dose) }}
            fn hill(dose, top, half) {{ let part = share(dose, half); top * part }}
            top ~ HalfNormal(10); k ~ HalfNormal(10); observe y ~ Normal({mean}, 0.1);"
        );
        fit(&source, &data)
    };
    let (called, inline) = (with("hill(t, top, k)"), with("top * (t / (k + t))"));
    assert_eq!(called.draws("k").unwrap(), inline.draws("k").unwrap());
    recovers(&called, "k", 2.0);
}

#[test]
fn the_special_functions_have_their_known_values() {
    let source = "data t; a ~ Normal(0, 1); observe y ~ Normal(a, 1);
        let g = lgamma(t); let p = normal_cdf(t); let held = min(max(t, 1), 4);";
    let data = curve(&[0.5, 5.0], |_| 0.0).unwrap();
    let fit = fit(source, &data);
    let expected = [
        ("g", [0.5 * std::f64::consts::PI.ln(), 24.0_f64.ln()]),
        ("p", [0.691_462_461, 0.999_999_713]),
        ("held", [1.0, 4.0]),
    ];
    for (name, values) in expected {
        let found = fit.predict_value(name, &data).unwrap().points().unwrap();
        found.into_iter().zip(values).for_each(|(found, value)| near(found, value, 1e-8));
    }
}
