//! The syntax tree: what the parser hands to the checker.

use crate::{Binary, Comparison};
use proc_macro2::Span;

#[derive(Debug, Clone)]
pub(crate) struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) struct Statement {
    pub kind: StatementKind,
    pub span: Span,
    /// The statement written out, for messages at fitting time.
    pub text: String,
}

#[derive(Debug)]
pub(crate) enum StatementKind {
    /// Each name, with the column's header where the two differ.
    Data(Vec<(Name, Option<String>)>),
    /// As `Data`: the time, then any sites.
    Time(Vec<(Name, Option<String>)>),
    Tables(Vec<Name>),
    Let(Name, Expr),
    Function(Function),
    /// Several parameters share a multivariate prior.
    Prior {
        declared: Vec<Declared>,
        law: Expr,
    },
    Observe {
        observed: Expr,
        law: Expr,
    },
    Factor(Expr),
}

/// `name[axes]`, on the left of `~`.
#[derive(Debug)]
pub(crate) struct Declared {
    pub name: Name,
    pub axes: Vec<Name>,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub lets: Vec<(Name, Expr)>,
    pub result: Expr,
}

#[derive(Debug, Clone)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// Its place among the model's tokens.
    pub tokens: std::ops::Range<usize>,
}

#[derive(Debug, Clone)]
pub(crate) enum ExprKind {
    Number(f64),
    Text(String),
    Splice,
    Name(String),
    Index(Name, Vec<Name>),
    /// One entry, by its labels.
    Entry(Name, Vec<Name>),
    Call(Call),
    List(Vec<Expr>),
    Negate(Box<Expr>),
    /// Operators of one precedence, kept flat so that a long sum is not a deep tree.
    Chain(Box<Expr>, Vec<(Binary, Span, Expr)>),
    Compare(Box<Expr>, Comparison, Box<Expr>),
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub name: Name,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Clone)]
pub(crate) struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

impl Expr {
    /// The expressions directly inside it.
    pub fn parts(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Call(call) => call.arguments.iter().map(|argument| &argument.value).collect(),
            ExprKind::List(items) => items.iter().collect(),
            ExprKind::Negate(inner) => vec![inner],
            ExprKind::Compare(left, _, right) => vec![left, right],
            ExprKind::Chain(first, rest) => {
                rest.iter().map(|(_, _, own)| own).chain([&**first]).collect()
            }
            _ => Vec::new(),
        }
    }
}
