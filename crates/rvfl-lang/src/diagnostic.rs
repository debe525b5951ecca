//! An error at a token, and its rendering for a file.

use proc_macro2::Span;

/// Characters of a long line shown on each side of the caret.
const CONTEXT: usize = 100;

/// What is wrong with a model, and where.
#[derive(Debug, Clone)]
pub struct Diagnostic {
    /// The same words for `model!` and for a file.
    pub message: String,
    /// The token at fault.
    pub span: Span,
}

pub(crate) type Checked<T> = Result<T, Diagnostic>;

pub(crate) fn error<T>(span: Span, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic { message: message.into(), span })
}

impl Diagnostic {
    pub(crate) fn render(&self, text: &str, origin: &str) -> String {
        let (start, end) = (self.span.start(), self.span.end());
        let width =
            if end.line == start.line { end.column.saturating_sub(start.column) } else { 1 };
        pointing_at(&self.message, text, origin, [start.line, start.column, width])
    }
}

/// The message, with a line of the text and carets under some of its characters. Lines count from 1, and columns from 0.
pub fn pointing_at(
    message: &str,
    text: &str,
    origin: &str,
    [number, column, width]: [usize; 3],
) -> String {
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
    let skipped = column.saturating_sub(CONTEXT);
    let shown: String = line.chars().skip(skipped).take(2 * CONTEXT).collect();
    let indent: String =
        shown.chars().take(column - skipped).map(|c| if c == '\t' { c } else { ' ' }).collect();
    let gutter = " ".repeat(number.to_string().len());
    format!(
        "{message}\n{gutter}--> {origin}:{number}:{}\n{gutter} |\n{number} | {shown}\n{gutter} | {indent}{}",
        column + 1,
        "^".repeat(width.clamp(1, CONTEXT)),
    )
}

/// "; did you mean …?" with the candidate nearest to `word`, or nothing if none is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let plain = |text: &str| -> String {
        text.to_lowercase().chars().filter(|c| !matches!(c, '_' | ' ')).take(CONTEXT).collect()
    };
    let typed = plain(word);
    let length = typed.chars().count();
    let allowed = if length < 3 { 0 } else { length.div_ceil(4) };
    (candidates.into_iter())
        .map(|candidate| (strsim::osa_distance(&typed, &plain(candidate)), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map_or_else(String::new, |(_, nearest)| format!("; did you mean `{nearest}`?"))
}

/// "`a`, `b`, `c`".
pub(crate) fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
