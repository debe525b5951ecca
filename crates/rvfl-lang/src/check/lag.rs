//! Checks `time` and `lag`.

use super::{Binding, Checker};
use crate::diagnostic::{Checked, error};
use crate::shape::MAX_GROUPED;
use crate::syntax::{Call, Expr, ExprKind, Name};
use crate::token::spell;
use crate::{Column, Grouping, NodeId, Op, Recurrence, Shape};
use proc_macro2::Span;
use std::collections::HashMap;

/// Ten years of days. A fit keeps this many rows of each series.
const MAX_ROWS: usize = 4_000;
/// Each is an operand of one operation, of which a backend allows only so many.
const MAX_RECURRENCES: usize = crate::MAX_ARGUMENTS;

/// A lag of something that is not defined yet.
pub(super) struct Deferred {
    recurrence: usize,
    source: Expr,
    locals: HashMap<String, Binding>,
}

impl Checker<'_> {
    /// It names any of its columns that `data` has not.
    pub(super) fn time(&mut self, names: &[(Name, Option<String>)], span: Span) -> Checked<()> {
        let mut columns = Vec::new();
        for (name, header) in names {
            if header.is_some() || !matches!(self.lookup(&name.text), Some(Binding::Column(_))) {
                self.column(name, header.as_deref())?;
            }
            match self.lookup(&name.text) {
                Some(Binding::Column(column)) if !columns.contains(&column) => columns.push(column),
                _ => {
                    return error(
                        name.span,
                        "`time` takes a column of times, then any other columns that tell series apart",
                    );
                }
            }
        }
        match (self.program.time, Grouping::new(&columns)) {
            (Some(_), _) => error(span, "the model already has a `time`"),
            (_, None) => error(span, format!("`time` takes at most {MAX_GROUPED} columns")),
            (_, time) => {
                self.program.time = time;
                Ok(())
            }
        }
    }

    pub(super) fn require_time(&self, name: &Name) -> Checked<()> {
        match self.program.time {
            Some(_) => Ok(()),
            None => error(
                name.span,
                format!(
                    "`{}` needs the rows' order; name their time above, as in `time day;`",
                    name.text
                ),
            ),
        }
    }

    pub(super) fn lag(&mut self, call: &Call) -> Checked<NodeId> {
        self.require_time(&call.name)?;
        let (source, rows, first) = arguments(call)?;
        let rows = rows.map_or(Ok(1), |rows| self.count("rows", rows, MAX_ROWS))?;
        let first = first.map(|first| self.by_row(first)).transpose()?;
        if let Some(first) =
            first.filter(|&first| self.is_recurrent(first) || self.program.nodes[first].uses_target)
        {
            let what = if self.is_recurrent(first) {
                "a value that reads its own past"
            } else {
                "the target"
            };
            return error(call.name.span, format!("`first` may not use {what}"));
        }
        let known = (!self.reads_later_let(source)).then(|| self.by_row(source)).transpose()?;
        if let Some(source) = known.filter(|&source| !self.is_recurrent(source)) {
            let lagged = self.node(Op::Lag(source, rows), Shape::ROWS);
            let needed = self.program.rows_needed()[lagged];
            return Ok(first.map_or(lagged, |first| {
                self.node(Op::Otherwise(lagged, first, needed), Shape::ROWS)
            }));
        }
        let Some(first) = first else {
            return error(
                call.name.span,
                "a value that reads its own past needs a start, as in `lag(variance, first = 1)`",
            );
        };
        let recurrence = self.program.recurrences.len();
        if recurrence == MAX_RECURRENCES {
            return error(
                call.name.span,
                format!("at most {MAX_RECURRENCES} lags may be of values that read their own past"),
            );
        }
        let value = self.node(Op::Recurrent(recurrence), Shape::ROWS);
        self.program.recurrences.push(Recurrence {
            source: known.unwrap_or(first),
            rows,
            first,
            value,
        });
        if known.is_none() {
            self.deferred.push(Deferred {
                recurrence,
                source: source.clone(),
                locals: self.functions.locals.clone(),
            });
        }
        Ok(value)
    }

    /// Once every `let` is defined.
    pub(super) fn resolve_deferred(&mut self) -> Checked<()> {
        while let Some(Deferred { recurrence, source, locals }) = self.deferred.pop() {
            self.functions.locals = locals;
            self.program.recurrences[recurrence].source = self.by_row(&source)?;
        }
        Ok(())
    }

    /// If a map's input has a lag in it, a column that will be computed by it and is named as it is written.
    pub(super) fn lagged_column(&mut self, expr: &Expr) -> Checked<Option<usize>> {
        let Some(node) = self.value(expr).ok().filter(|&node| self.program.reads(node, Op::is_lag))
        else {
            return Ok(None);
        };
        let own = &self.program.nodes[node];
        if own.is_random || own.uses_target || own.shape != Shape::ROWS {
            return error(
                expr.span,
                "a feature map can read a lag only of columns and of `y`, with no parameter in it",
            );
        }
        let columns = &mut self.program.columns;
        Ok(Some(columns.iter().position(|column| column.formula == Some(node)).unwrap_or_else(
            || {
                let name = spell(&self.tokens[expr.tokens.clone()]).concat();
                columns.push(Column { header: name.clone(), name, formula: Some(node) });
                columns.len() - 1
            },
        )))
    }

    fn by_row(&mut self, expr: &Expr) -> Checked<NodeId> {
        let node = self.value(expr)?;
        self.admit_to_density(node)?;
        let shape = self.shape(node);
        if ![Shape::SCALAR, Shape::ROWS].contains(&shape) {
            let found = if shape.classes {
                "one value per class".into()
            } else {
                self.describe(shape.axis)
            };
            return error(
                expr.span,
                format!(
                    "`lag` takes one value per row, but this has {found}{}",
                    self.advice_for_rows(shape.axis)
                ),
            );
        }
        Ok(node)
    }

    fn is_recurrent(&self, node: NodeId) -> bool {
        self.program.reads(node, |op| matches!(op, Op::Recurrent(_)))
    }

    fn reads_later_let(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Name(name) => {
                self.lookup(name).is_none() && self.lets.contains(name.as_str())
            }
            _ => expr.parts().into_iter().any(|part| self.reads_later_let(part)),
        }
    }
}

/// The value, how many rows back, and `first`.
fn arguments(call: &Call) -> Checked<(&Expr, Option<&Expr>, Option<&Expr>)> {
    let mut found = [None; 3];
    for (position, argument) in call.arguments.iter().enumerate() {
        let slot = match argument.name.as_ref().map(|name| name.text.as_str()) {
            None if position < 2 => Some(position),
            Some("first") => Some(2),
            _ => None,
        };
        if slot.is_none_or(|slot| found[slot].replace(&argument.value).is_some()) {
            return error(argument.value.span, USAGE);
        }
    }
    match found {
        [Some(source), rows, first] => Ok((source, rows, first)),
        _ => error(call.name.span, USAGE),
    }
}

const USAGE: &str = "write a lag as `lag(v)`, `lag(v, 7)` or `lag(v, 7, first = 0)`";
