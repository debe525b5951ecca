//! Checks the inputs of `terms` and `smooth`, which may be arithmetic on columns.

use super::arguments::{bind, slots};
use super::law::label;
use super::map::{BOOLEANS, choice};
use super::{Binding, Checker};
use crate::diagnostic::{Checked, error};
use crate::syntax::{Call, Expr, ExprKind};
use crate::token::spell;
use crate::{Binary, FeatureMap, MapKind, Shape, TermFactor};

impl Checker<'_> {
    pub(super) fn term(&mut self, expr: &Expr, map: &mut FeatureMap) -> Checked<()> {
        let mut factors = Vec::new();
        for part in if map.kind == MapKind::Terms { self.interacting(expr) } else { vec![expr] } {
            let factor = self.term_factor(part, map.kind)?;
            let columns = match factor {
                TermFactor::Column(column) | TermFactor::Labels(column, ..) => vec![column],
                TermFactor::Value(node, _) => self.program.columns_in(node),
            };
            columns
                .into_iter()
                .for_each(|own| map.columns.extend((!map.columns.contains(&own)).then_some(own)));
            factors.push(factor);
        }
        let is_same = |known: &Vec<TermFactor>| {
            known.len() == factors.len()
                && known.iter().all(|own| factors.contains(own))
                && factors.iter().all(|own| known.contains(own))
        };
        if map.terms.iter().any(is_same) {
            return error(expr.span, "this term is listed twice");
        }
        map.terms.push(factors);
        Ok(())
    }

    /// The factors of an interaction. Any other expression, `2 * age` included, is its own only factor.
    fn interacting<'e>(&mut self, expr: &'e Expr) -> Vec<&'e Expr> {
        let ExprKind::Chain(first, rest) = &expr.kind else { return vec![expr] };
        let parts: Vec<&Expr> =
            [&**first].into_iter().chain(rest.iter().map(|(_, _, own)| own)).collect();
        let is_product = rest.iter().all(|(operator, ..)| *operator == Binary::Multiply);
        let mut is_constant =
            |part: &&Expr| self.value(part).is_ok_and(|node| self.is_constant(node));
        if is_product && !parts.iter().any(&mut is_constant) { parts } else { vec![expr] }
    }

    fn term_factor(&mut self, expr: &Expr, kind: MapKind) -> Checked<TermFactor> {
        if let ExprKind::Call(call) = &expr.kind
            && call.name.text == "labels"
            && kind == MapKind::Terms
        {
            return self.labels(call);
        }
        if let Some(Binding::Column(column)) = self.plain_name(expr)? {
            return Ok(TermFactor::Column(column));
        }
        if let Some(column) = self.lagged_column(expr)? {
            return Ok(TermFactor::Column(column));
        }
        let node = self.value(expr)?;
        let own = &self.program.nodes[node];
        if own.shape != Shape::ROWS || own.is_random || own.uses_target {
            return error(
                expr.span,
                format!(
                    "an input of `{}` is a `data` column, or arithmetic on such columns",
                    kind.name()
                ),
            );
        }
        Ok(TermFactor::Value(node, spell(&self.tokens[expr.tokens.clone()]).concat()))
    }

    fn labels(&self, call: &Call) -> Checked<TermFactor> {
        let given = bind(call, &slots(&["column", "reference", "all"]), 1)?;
        let [Some((_, column)), reference, all] = given[..] else {
            unreachable!("the first slot is required")
        };
        let Some(Binding::Column(index)) = self.plain_name(column)? else {
            return error(column.span, "`labels` needs a `data` column");
        };
        let reference = reference.map(|(_, expr)| label(expr, "reference")).transpose()?;
        Ok(TermFactor::Labels(
            index,
            reference,
            all.map(|(_, expr)| choice("all", expr, &BOOLEANS)).transpose()?,
        ))
    }
}
