//! Standard output and standard error.

use crate::destination::Destination;
use anyhow::Result;

use rvfl::Warning;
use std::io::Write;

/// One line to standard error, whose being closed is no reason to stop.
pub fn note(kind: &str, text: &str) {
    /// Between its backticks, only a user's text makes a message this long.
    const LONGEST_PART: usize = 1_000;
    let shortened = |part: &str| match part.char_indices().nth(LONGEST_PART) {
        Some((end, _)) if !part.contains('\n') => format!("{}…", &part[..end]),
        _ => part.to_owned(),
    };
    let parts: Vec<String> = text.split('`').map(shortened).collect();
    let _ = writeln!(std::io::stderr(), "{kind}: {}", escaped(&parts.join("`")));
}

/// With the characters that a terminal would obey written out, as JSON writes them.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && !matches!(c, '\n' | '\t') {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped
}

pub fn warn(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| note("warning", warning));
}

/// The distinct warnings of a table's blocks.
#[derive(Default)]
pub struct Warnings(Vec<Warning>);

impl Warnings {
    pub fn extend(&mut self, warnings: &[Warning]) {
        /// A streamed table could otherwise have some for every block.
        const MOST: usize = 20;
        for warning in warnings {
            if self.0.len() < MOST && !self.0.contains(warning) {
                self.0.push(warning.clone());
            }
        }
    }

    pub fn list(&self) -> &[Warning] {
        &self.0
    }

    pub fn print(&self) {
        warn(&self.0);
    }
}

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    Destination::open(None, &[])?.write_whole(escaped(&text.to_string()).as_bytes())
}

/// Whether whoever was reading, such as `head`, has all that they wanted.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format_args!("{value:#}\n"))
}

/// Four significant digits.
pub fn figure(value: f64) -> String {
    figure_beside(value, None)
}

/// With as many more digits as it takes to show a difference of this `resolution`.
pub fn figure_beside(value: f64, resolution: Option<f64>) -> String {
    if value == 0.0 { "0".into() } else { rvfl_core::figure(value, resolution) }
}
