//! Internal to `rvfl`, with no stable interface: turns model text or tokens into a checked
//! [`Program`]. It holds no numerics beyond folding constants.

mod check;
mod custom;
mod diagnostic;
mod family;
mod feature_map;
mod function;
mod law;
mod missing;
mod parser;
mod process;
mod program;
mod rebuild;
mod series;
mod shape;
mod syntax;
mod token;

pub use custom::{CustomLaw, CustomMap, Registry};
pub use diagnostic::{Diagnostic, did_you_mean, pointing_at};
pub use family::{Family, Support};
pub use feature_map::{
    Activation, Draw, FeatureMap, Kernel, MAX_NODES, MapKind, MapOptions, ScnRule, ScnVariant,
    Scope, TermFactor,
};
pub use function::{Binary, Comparison, Unary};
pub use law::{FAR, Law, MAX_ARGUMENTS, Zeros};
pub use process::{Process, ProcessKind};
pub use program::{
    Column, Constant, Correlated, Factor, Node, NodeId, Observation, Op, Parameter, Program, ROW,
    Reduction, Statistic, TargetTransform,
};
pub use series::Recurrence;
pub use shape::{Axis, Grouping, Shape};
pub use token::{Splice, Tokens};

/// The longest model text accepted, in bytes.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;

/// Parses and checks tokens. A Rust value in braces passes wherever some number, distribution or map
/// would.
pub fn check_tokens(tokens: &Tokens, registry: &Registry) -> Result<Program, Diagnostic> {
    check::check(&parser::parse(tokens)?, &tokens.list, registry)
}

/// Parses and checks text. The error is ready to print, with the line and a caret.
pub fn check_text(text: &str, origin: &str, registry: &Registry) -> Result<Program, String> {
    if text.len() > MAX_SOURCE_BYTES {
        return Err(format!(
            "{origin} has {} bytes, and a model may have at most {MAX_SOURCE_BYTES}",
            text.len()
        ));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // proc-macro2 keeps every text that it lexes until its thread ends.
    std::thread::scope(|scope| {
        let checked = scope.spawn(|| {
            let checked = Tokens::lex(text).and_then(|tokens| check_tokens(&tokens, registry));
            checked.map_err(|diagnostic| diagnostic.render(text, origin))
        });
        checked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
