//! Numbers as people read them.

/// Four significant digits, or as many more as `resolution` calls for.
pub fn figure(value: f64, resolution: Option<f64>) -> String {
    let magnitude =
        |value: f64| if value.is_normal() { value.abs().log10().floor() as i32 } else { 0 };
    let digits =
        (2 + magnitude(value) - resolution.map_or(magnitude(value), magnitude)).clamp(4, 12);
    match magnitude(value) {
        exponent @ -4..=6 => format!("{value:.*}", (digits - 1 - exponent).max(0) as usize),
        _ => format!("{value:.*e}", digits as usize - 1),
    }
}
