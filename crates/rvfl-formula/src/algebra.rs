//! The algebra of terms (Wilkinson and Rogers 1973), as R has it.

use crate::syntax::{Expr, Kind};
use indexmap::{IndexMap, IndexSet};
use rvfl_core::Result;

/// That of the columns of `terms`.
const MAX_TERMS: usize = 10_000;

/// Positions among the variables, in increasing order.
pub type Term = Vec<usize>;
type Terms = IndexSet<Term>;

/// One side of a formula, multiplied out.
pub struct Expansion {
    /// In order of appearance. A group's `(x | g)` is one.
    pub variables: Vec<Expr>,
    /// By degree, and then in order of appearance.
    pub terms: Vec<Term>,
    pub has_intercept: bool,
}

struct Expander<'a> {
    /// By their text without spaces.
    variables: IndexMap<String, Expr>,
    has_intercept: bool,
    /// What `.` stands for.
    others: &'a [String],
}

impl Expansion {
    pub fn new(expr: &Expr, others: &[String]) -> Result<Self> {
        let mut expander = Expander { variables: IndexMap::new(), has_intercept: true, others };
        let mut terms: Vec<Term> = expander.expand(expr, true)?.into_iter().collect();
        terms.sort_by_key(Vec::len);
        Ok(Self {
            variables: expander.variables.into_values().collect(),
            terms,
            has_intercept: expander.has_intercept,
        })
    }

    /// Whether a factor's reference level is redundant in a term, because an earlier term spans the rest of it
    /// (Chambers and Hastie 1992, section 2.4.1).
    pub fn has_margin(&self, term: usize, factor: usize) -> bool {
        let rest = || self.terms[term].iter().filter(|&&variable| variable != factor);
        rest().next().is_none()
            || self.terms[..term]
                .iter()
                .any(|earlier| rest().all(|variable| earlier.contains(variable)))
    }
}

fn joined(a: &[usize], b: &[usize]) -> Term {
    let mut term = [a, b].concat();
    term.sort_unstable();
    term.dedup();
    term
}

fn within_limit(count: usize, expr: &Expr) -> Result<()> {
    if count > MAX_TERMS {
        expr.span.fail(format!("a formula may have at most {MAX_TERMS} terms"))
    } else {
        Ok(())
    }
}

fn products(left: &Terms, right: &Terms, expr: &Expr) -> Result<Terms> {
    within_limit(left.len() * right.len(), expr)?;
    Ok(left.iter().flat_map(|a| right.iter().map(|b| joined(a, b))).collect())
}

/// Each of the `inner` terms, with all the variables of the `outer` ones.
fn nested(inner: &Terms, outer: &Terms) -> Terms {
    let all: Term = outer.iter().flatten().copied().collect();
    inner.iter().map(|term| joined(term, &all)).collect()
}

impl Expander<'_> {
    /// Unless it `is_added`, a 1 takes the intercept away and a 0 puts it back.
    fn expand(&mut self, expr: &Expr, is_added: bool) -> Result<Terms> {
        match &expr.kind {
            Kind::Number(number @ (0.0 | 1.0)) => {
                self.has_intercept = (*number == 1.0) == is_added;
                Ok(Terms::new())
            }
            Kind::Number(_) | Kind::Text(_) => expr.span.fail("a term is a column; arithmetic goes inside `I(…)`, and a name with spaces between backticks"),
            Kind::Name(name) if name == "." => {
                let named = |name: &String| Expr { kind: Kind::Name(name.clone()), span: expr.span.clone() };
                Ok(self.others.iter().map(|name| self.variable(named(name))).collect())
            }
            Kind::Bracketed(inner) if inner.split(&["|", "||"]).len() == 1 => self.expand(inner, is_added),
            Kind::Prefix("+", inner) => self.expand(inner, is_added),
            Kind::Prefix("-", inner) => self.expand(inner, !is_added).map(|_| Terms::new()),
            Kind::Power(base, exponent) => {
                let base = self.expand(base, is_added)?;
                let degree = exponent.count(MAX_TERMS)?.min(base.len());
                (1..degree).try_fold(base.clone(), |terms, _| products(&base, &terms, expr))
            }
            Kind::Chain(first, rest) if ["+", "-", "*", "/", ":", "%in%"].contains(&rest[0].0) => {
                let mut terms = self.expand(first, is_added)?;
                for (operator, operand) in rest {
                    let right = self.expand(operand, is_added != (*operator == "-"))?;
                    match *operator {
                        "+" => terms.extend(right),
                        "-" => terms.retain(|term| !right.contains(term)),
                        _ if terms.is_empty() || right.is_empty() => return operand.span.fail("a number cannot interact; arithmetic goes inside `I(…)`"),
                        "*" => {
                            let interactions = products(&terms, &right, expr)?;
                            terms.extend(right.into_iter().chain(interactions));
                        }
                        "/" => terms.extend(nested(&right, &terms)),
                        ":" => terms = products(&terms, &right, expr)?,
                        _ => terms = nested(&terms, &right),
                    }
                    within_limit(terms.len(), expr)?;
                }
                Ok(terms)
            }
            Kind::Chain(_, rest) if rest[0].0.starts_with('|') => expr.span.fail("a group's term goes in brackets, as in `(1 | g)`"),
            _ => Ok([self.variable(expr.clone())].into()),
        }
    }

    fn variable(&mut self, expr: Expr) -> Term {
        let key = match &expr.kind {
            Kind::Name(name) => name.clone(),
            _ => expr.span.text().split_whitespace().collect(),
        };
        let entry = self.variables.entry(key);
        let index = entry.index();
        entry.or_insert(expr);
        vec![index]
    }
}
