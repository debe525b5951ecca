//! Checks expressions.

use super::arguments::exactly;
use super::{Binding, Checker};
use crate::diagnostic::{Checked, did_you_mean, error};
use crate::family::SIGNATURES;
use crate::syntax::{Call, Expr, ExprKind, Name};
use crate::{Axis, Binary, Comparison, Constant, MapKind, NodeId, Op, Shape, Unary};
use proc_macro2::Span;

impl Checker {
    pub(super) fn value(&mut self, expr: &Expr) -> Checked<NodeId> {
        let node = match &expr.kind {
            ExprKind::Number(number) => self.number(*number),
            ExprKind::Splice => self.node(Op::Splice, Shape::SCALAR),
            ExprKind::Name(name) => self.named(name, expr.span)?,
            ExprKind::Index(name, axes) => self.indexed(name, axes)?,
            ExprKind::Call(call) => self.call(call)?,
            ExprKind::Compare(left, comparison, right) => {
                self.comparison(left, *comparison, right, expr.span)?
            }
            ExprKind::Negate(inner) => {
                let inner = self.value(inner)?;
                self.unary(Unary::Negate, inner)
            }
            ExprKind::Chain(first, rest) => {
                let mut left = self.value(first)?;
                for (operator, span, right) in rest {
                    let right = self.value(right)?;
                    left = self.binary(*operator, left, right, *span)?;
                }
                left
            }
            ExprKind::Text(_) => {
                return error(
                    expr.span,
                    "text is not a number; compare a column with it, as in `sex == \"male\"`",
                );
            }
            ExprKind::List(_) => {
                return error(
                    expr.span,
                    "a list can only give a feature map's columns; the language has no vectors or correlated slopes",
                );
            }
        };
        match self.program.constant(node) {
            Some(value) if !value.is_finite() => {
                error(expr.span, format!("this works out to {value}, not a finite number"))
            }
            _ => Ok(node),
        }
    }

    fn named(&mut self, name: &str, span: Span) -> Checked<NodeId> {
        match self.resolve(name, span)? {
            Binding::Value(node) => Ok(node),
            Binding::Column(column) => Ok(self.node(Op::Column(column), Shape::ROWS)),
            Binding::Target => Ok(self.node(Op::Target, Shape::ROWS)),
            Binding::Map(_) => {
                error(span, format!("`{name}` is a feature map; use it as `dot({name}, weights)`"))
            }
            Binding::RemainingColumns => error(
                span,
                "`x` stands for all remaining columns; give it to a feature map such as `linear(x)`, or name one column with `data`",
            ),
        }
    }

    fn indexed(&mut self, name: &Name, axes: &[Name]) -> Checked<NodeId> {
        let node = self.named(&name.text, name.span)?;
        let (shape, index) = (self.shape(node), self.declared_shape(axes)?);
        if index.classes && !shape.classes {
            return error(name.span, format!("`{}` does not have one value per class", name.text));
        }
        match index.axis {
            Axis::Levels(_) if index.axis == shape.axis => {
                Ok(self.node(Op::OwnLevel(node), Shape { axis: Axis::Rows, ..shape }))
            }
            axis if axis == shape.axis || axis == Axis::Scalar => Ok(node),
            axis => error(
                axes[0].span,
                format!(
                    "`{}` has {}, not {}",
                    name.text,
                    self.describe(shape.axis),
                    self.describe(axis)
                ),
            ),
        }
    }

    fn call(&mut self, call: &Call) -> Checked<NodeId> {
        let Name { text: name, span } = &call.name;
        if let Some((_, function)) = Unary::NAMED.iter().find(|(known, _)| known == name) {
            let [argument] = exactly(call, ["value"])?;
            let argument = self.value(argument)?;
            return Ok(self.unary(*function, argument));
        }
        match name.as_str() {
            "dot" => self.dot(call),
            "pow" => {
                let [base, exponent] = exactly(call, ["base", "exponent"])?;
                let (base, exponent) = (self.value(base)?, self.value(exponent)?);
                self.binary(Binary::Power, base, exponent, *span)
            }
            "standardize" | "minmax" => {
                error(*span, format!("`{name}` applies only to `y`, on the left of `observe`"))
            }
            _ if MapKind::named(name).is_some() => {
                error(*span, format!("name the feature map first: `let h = {name}(…);`"))
            }
            _ if SIGNATURES.iter().any(|row| row.name == name) => {
                error(*span, format!("`{name}` is a distribution; it goes after `~`"))
            }
            _ => {
                let functions =
                    Unary::NAMED.map(|(name, _)| name).into_iter().chain(["dot", "pow"]);
                let hint = did_you_mean(name, functions.chain(MapKind::ALL.map(MapKind::name)));
                error(*span, format!("unknown function `{name}`{hint}"))
            }
        }
    }

    fn dot(&mut self, call: &Call) -> Checked<NodeId> {
        let [features, weights] = exactly(call, ["features", "weights"])?;
        let Some(Binding::Map(map)) = self.plain_name(features)? else {
            return error(features.span, "the first argument of `dot` must be a feature map");
        };
        let node = self.value(weights)?;
        let shape = self.shape(node);
        if shape.axis != Axis::Features(map) {
            let (wanted, found) = (self.describe(Axis::Features(map)), self.describe(shape.axis));
            return error(weights.span, format!("`dot` needs {wanted}, but this has {found}"));
        }
        Ok(self.node(Op::Dot(map, node), Shape { axis: Axis::Rows, ..shape }))
    }

    /// What the expression stands for, if it is just a name.
    pub(super) fn plain_name(&self, expr: &Expr) -> Checked<Option<Binding>> {
        match &expr.kind {
            ExprKind::Name(name) => self.resolve(name, expr.span).map(Some),
            _ => Ok(None),
        }
    }

    fn comparison(
        &mut self,
        left: &Expr,
        comparison: Comparison,
        right: &Expr,
        span: Span,
    ) -> Checked<NodeId> {
        const RULE: &str =
            "a comparison needs a `data` column on one side and a constant on the other";
        let (column, comparison, other) = match (self.plain_name(left)?, self.plain_name(right)?) {
            (Some(Binding::Column(column)), _) => (column, comparison, right),
            (_, Some(Binding::Column(column))) => (column, comparison.mirrored(), left),
            _ => return error(span, RULE),
        };
        let constant = match (&other.kind, comparison) {
            (ExprKind::Text(text), Comparison::Equal | Comparison::NotEqual) => {
                Constant::Text(text.clone())
            }
            (ExprKind::Text(_), _) => {
                return error(span, "text can be compared only with `==` or `!=`");
            }
            _ => {
                let node = self.value(other)?;
                if !self.is_constant(node) {
                    return error(other.span, RULE);
                }
                Constant::Number(node)
            }
        };
        Ok(self.node(Op::Compare(column, comparison, constant), Shape::ROWS))
    }
}
