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

/// "`a`, `b` and 7 more", for messages.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<String> =
        names.into_iter().map(|name| format!("`{}`", shown(name.as_ref()))).collect();
    match names.len() {
        0 => "none".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}
