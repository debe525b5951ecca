//! Model text that is written for a user to read.

/// Starts the text that a formula stands for.
pub const FORMULA_HEADING: &str = "// The formula ";

/// Rounded to two digits of the `unit` on which it matters.
pub fn literal(value: f64, unit: f64) -> String {
    let decimals = 1 - unit.abs().min(value.abs().max(1e-3 * unit.abs())).log10().floor() as i32;
    let rounded = match usize::try_from(decimals) {
        Ok(decimals) => format!("{value:.decimals$}").parse().unwrap_or(value),
        Err(_) => (value * 10_f64.powi(decimals)).round() * 10_f64.powi(-decimals),
    };
    (rounded + 0.0).to_string()
}

/// A prior for a scale. It is a Gaussian in the scale's log, so the posterior has no long tail towards zero.
pub fn log_normal(median: f64, log_sd: f64) -> String {
    format!("LogNormal(log({}), {log_sd})", literal(median, median))
}
