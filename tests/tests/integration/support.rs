use rvfl::{Data, Engine, Fit, Model, Options, ParameterSummary};
use rvfl_examples::Simulator;

#[track_caller]
pub fn near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

/// The last column is the target.
pub fn table<const N: usize>(names: [&str; N], rows: &[[f64; N]]) -> Data {
    Data::from_rows(names, rows).unwrap().target(names[N - 1]).unwrap()
}

pub fn fit(source: &str, data: &Data) -> Fit {
    Model::parse(source).unwrap().fit(data).unwrap()
}

pub fn fit_by(engine: Engine, source: &str, data: &Data) -> Fit {
    Model::parse(source).unwrap().fit_with(data, &Options::new().engine(engine)).unwrap()
}

pub fn preset(name: &str, data: &Data) -> Fit {
    Model::preset(name).unwrap().fit(data).unwrap()
}

pub fn parameter(fit: &Fit, name: &str) -> ParameterSummary {
    fit.summary().parameter(name).unwrap().clone()
}

/// Asserts the mean to 0.1 sd and the sd to 10%.
#[track_caller]
pub fn has_moments(fit: &Fit, name: &str, mean: f64, sd: f64) {
    let found = parameter(fit, name);
    near(found.mean, mean, 0.1 * sd);
    near(found.sd.unwrap(), sd, 0.1 * sd);
}

pub fn means_and_sds(prediction: &rvfl::Prediction) -> Vec<(f64, f64)> {
    prediction
        .means()
        .iter()
        .zip(prediction.sds())
        .map(|(mean, sd)| (mean.unwrap(), sd.unwrap()))
        .collect()
}

/// Asserts that means agree to `shift` sds, and sds to a share `ratio`, in every row.
#[track_caller]
pub fn agree(found: &rvfl::Prediction, expected: &rvfl::Prediction, shift: f64, ratio: f64) {
    for ((mean, sd), (expected_mean, expected_sd)) in
        means_and_sds(found).into_iter().zip(means_and_sds(expected))
    {
        near(mean, expected_mean, shift * expected_sd);
        near(sd, expected_sd, ratio * expected_sd);
    }
}

/// A smooth function of `a` and `b`, not of `c`, with noise of sd 0.2.
pub fn surface_rows(count: usize, seed: u64) -> Vec<[f64; 4]> {
    let mut random = Simulator::new(seed);
    let row = |_| {
        let [a, b, c] = [0; 3].map(|_| random.uniform(-2.0, 2.0));
        [a, b, c, (2.0 * a).sin() + 0.4 * a * b + 0.2 * random.normal()]
    };
    (0..count).map(row).collect()
}

pub fn surface(count: usize, seed: u64) -> Data {
    table(["a", "b", "c", "y"], &surface_rows(count, seed))
}

/// B-RVFL, or with `gamma[h]` ARD-RVFL.
pub fn conjugate(features: &str, gamma: &str) -> String {
    format!(
        "let h = {features}; {gamma} ~ Gamma(1e-6, 1e-6); tau ~ Gamma(1e-6, 1e-6); beta[h] ~ Normal(0, precision = gamma);
        let f = dot(h, beta); observe standardize(y) ~ Normal(f, precision = tau);"
    )
}

/// The engines that give a whole posterior, where there is a closed form.
pub const EXACT_ENGINES: [Engine; 3] = [Engine::ClosedForm, Engine::Advi, Engine::Nuts];

pub fn names(fit: &Fit) -> Vec<String> {
    fit.summary().parameters.into_iter().map(|parameter| parameter.name).collect()
}

/// Asserts that the truth is within three sds.
#[track_caller]
pub fn recovers(fit: &Fit, name: &str, truth: f64) {
    let found = parameter(fit, name);
    near(found.mean, truth, 3.0 * found.sd.unwrap());
}

/// The mean and sd of an unnormalised density on an interval, by the midpoint rule.
pub fn moments_on([low, high]: [f64; 2], log_density: impl Fn(f64) -> f64) -> (f64, f64) {
    let grid = || (0..4_000).map(|step| low + (high - low) * (f64::from(step) + 0.5) / 4_000.0);
    let peak = grid().map(&log_density).fold(f64::MIN, f64::max);
    let moment = |power| grid().map(|x| x.powi(power) * (log_density(x) - peak).exp()).sum::<f64>();
    let mean = moment(1) / moment(0);
    (mean, (moment(2) / moment(0) - mean * mean).sqrt())
}

/// A generated table from `tests/cases`.
pub fn case(name: &str) -> Data {
    let path = format!("{}/cases/{name}.csv", env!("CARGO_MANIFEST_DIR"));
    Data::from_csv(path).unwrap().target("y").unwrap()
}

pub fn warns(warnings: &[rvfl::Warning], words: &str) -> bool {
    warnings.iter().any(|warning| warning.contains(words))
}

pub fn kinds(warnings: &[rvfl::Warning]) -> Vec<rvfl::WarningKind> {
    warnings.iter().map(rvfl::WarningKind::of).collect()
}

/// The model that goes with a generated table.
pub fn case_model(name: &str) -> String {
    std::fs::read_to_string(format!("{}/cases/{name}.rvfl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A table from delimited text, whose target is `y` if it has one.
pub fn from_text(text: &str) -> Data {
    let data =
        rvfl::Reader::new().read_from(std::io::Cursor::new(text.to_owned()), "text").unwrap();
    data.clone().target("y").unwrap_or(data)
}

/// A default fit for each seed, none of which may warn.
pub fn trusted(model: &Model, data: &Data) -> Vec<Fit> {
    let fit = |seed| model.fit_with(data, &Options::new().seed(seed)).unwrap();
    let fits: Vec<Fit> = (0..5).map(fit).collect();
    for fit in &fits {
        assert!(fit.diagnostics().trustworthy && fit.warnings().is_empty(), "{}", fit.summary());
    }
    fits
}
