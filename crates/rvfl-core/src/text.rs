//! Users' text as it is shown in messages and summaries.

/// About a line of a terminal.
const LONGEST_SHOWN: usize = 100;

/// A label or a name, shortened, and with its control characters written out so that a terminal
/// does not obey them.
pub fn shown(text: &str) -> String {
    let mut shown = String::new();
    for (position, c) in text.chars().enumerate() {
        match c {
            _ if position == LONGEST_SHOWN => return shown + "…",
            _ if c.is_control() => shown += &format!("\\u{:04x}", u32::from(c)),
            _ => shown.push(c),
        }
    }
    shown
}
