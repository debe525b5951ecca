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

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// Its place among the model's tokens.
    pub tokens: std::ops::Range<usize>,
}

#[derive(Debug)]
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

#[derive(Debug)]
pub(crate) struct Call {
    pub name: Name,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub(crate) struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}
