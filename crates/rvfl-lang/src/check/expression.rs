//! Checks expressions.

use super::arguments::exactly;
use super::graph::Restriction;
use super::law::Place;
use super::{Binding, Checker};
use crate::diagnostic::{Checked, did_you_mean, error};
use crate::syntax::{Call, Expr, ExprKind, Name};
use crate::{
    Axis, Binary, Comparison, Constant, Law, MapKind, NodeId, Op, Reduction, Shape, Unary,
};
use proc_macro2::Span;

pub(super) fn built_in_functions<'a>() -> impl Iterator<Item = &'a str> {
    Unary::NAMED.map(|(name, _)| name).into_iter().chain([
        "dot",
        "pow",
        "min",
        "max",
        "mean",
        "sum",
        "lag",
        "log10",
        "log_sum_exp",
        "log_density",
        "center",
        "standardize",
    ])
}

impl Checker<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Checked<NodeId> {
        let node = match &expr.kind {
            ExprKind::Number(number) => self.number(*number),
            ExprKind::Splice => self.node(Op::Splice, Shape::SCALAR),
            ExprKind::Name(name) => self.named(name, expr.span)?,
            ExprKind::Index(name, axes) => self.indexed(name, axes)?,
            ExprKind::Entry(name, labels) => self.entry(name, labels)?,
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
                    "a list is not a value; it can give a feature map's inputs, the means and sds of `MultiNormal`, or a number for each feature in a prior",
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
            Binding::Vector(vector) => self.current_entry(vector, name, span),
            Binding::Column(column) => Ok(self.node(Op::Column(column), Shape::ROWS)),
            Binding::Target => Ok(self.node(Op::Target, Shape::ROWS)),
            Binding::Map(_) => {
                error(span, format!("`{name}` is a feature map; use it as `dot({name}, weights)`"))
            }
            Binding::Table(_) => {
                error(span, format!("`{name}` is a table; give it to `ICAR` or `KnownCovariance`"))
            }
            Binding::Correlations(_) => error(
                span,
                format!(
                    "`{name}` is a correlation matrix; give it to `MultiNormal`, or pick an entry such as `{name}[0, 1]`"
                ),
            ),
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
            // `dot` picks each row's own curve.
            Axis::Levels(grouping) if shape.axis.grouping() == Some(grouping) => Ok(node),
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

    fn entry(&mut self, name: &Name, labels: &[Name]) -> Checked<NodeId> {
        match self.resolve(&name.text, name.span)? {
            Binding::Correlations(matrix) => return self.correlation(matrix, labels),
            Binding::Vector(vector) => return self.picked_entry(vector, labels),
            _ => {}
        }
        let node = self.named(&name.text, name.span)?;
        let shape = self.shape(node);
        if matches!(shape.axis, Axis::Scalar | Axis::Rows) {
            let found = self.describe(shape.axis);
            return error(
                labels[0].span,
                format!("`{}` has {found}, so it has no labelled entries", name.text),
            );
        }
        let labels = labels.iter().map(|label| label.text.clone()).collect();
        Ok(self.node(
            Op::Reduce(Reduction::Entry(labels), node),
            Shape { axis: Axis::Scalar, ..shape },
        ))
    }

    fn total(&mut self, reduction: Reduction, call: &Call) -> Checked<NodeId> {
        let [vector] = exactly(call, ["value"])?;
        if let Some(entries) = self.entry_values(vector)? {
            let count =
                self.number(if reduction == Reduction::Mean { entries.len() as f64 } else { 1.0 });
            let sum = self.sum_of(&entries, vector.span)?;
            return self.binary(Binary::Divide, sum, count, vector.span);
        }
        let operand = self.value(vector)?;
        let shape = self.shape(operand);
        if shape.axis == Axis::Scalar {
            return error(
                vector.span,
                format!(
                    "`{}` needs a value for each row or level, but this is a single one",
                    call.name.text
                ),
            );
        }
        let node = self.node(Op::Reduce(reduction, operand), Shape { axis: Axis::Scalar, ..shape });
        if shape.axis == Axis::Rows {
            let reason = "a mean or a sum over the rows is found after the fit, so it can only be in a `let` that no prior, likelihood or `factor` reads";
            self.restrict(
                node,
                Restriction { span: call.name.span, reason, spares_factors: false },
            );
        }
        Ok(node)
    }

    fn of_two(&mut self, operator: Binary, call: &Call, names: [&str; 2]) -> Checked<NodeId> {
        let [first, second] = exactly(call, names)?;
        let (first, second) = (self.value(first)?, self.value(second)?);
        self.binary(operator, first, second, call.name.span)
    }

    fn call(&mut self, call: &Call) -> Checked<NodeId> {
        let Name { text: name, span } = &call.name;
        if let Some(function) = self.functions.named(name) {
            return self.expand(function, call);
        }
        if let Some((_, function)) = Unary::NAMED.iter().find(|(known, _)| known == name) {
            let [argument] = exactly(call, ["value"])?;
            let argument = self.value(argument)?;
            return Ok(self.unary(*function, argument));
        }
        match name.as_str() {
            "dot" => self.dot(call),
            "lag" => self.lag(call),
            "calendar" => {
                error(*span, "`calendar` applies only to a column among a feature map's inputs")
            }
            "pow" => self.of_two(Binary::Power, call, ["base", "exponent"]),
            "min" => self.of_two(Binary::Min, call, ["a", "b"]),
            "max" => self.of_two(Binary::Max, call, ["a", "b"]),
            "mean" => self.total(Reduction::Mean, call),
            "sum" => self.total(Reduction::Sum, call),
            "labels" => error(*span, "`labels` applies only to a column inside `terms`"),
            "center" | "standardize" => self.rescaled(call),
            "log_sum_exp" => self.log_sum_exp(call),
            "log_density" => self.log_density(call),
            "log10" => {
                let [argument] = exactly(call, ["value"])?;
                let (argument, base) =
                    (self.value(argument)?, self.number(std::f64::consts::LN_10));
                let log = self.unary(Unary::Log, argument);
                self.binary(Binary::Divide, log, base, *span)
            }
            "minmax" => {
                error(*span, format!("`{name}` applies only to a target, on the left of `observe`"))
            }
            _ if self.map_kind(name).is_some() => {
                error(*span, format!("name the feature map first: `let h = {name}(…);`"))
            }
            _ if self.distributions().any(|known| known == name) => {
                error(*span, format!("`{name}` is a distribution; it goes after `~`"))
            }
            _ => {
                let functions = built_in_functions().chain(self.functions.names());
                let hint = did_you_mean(name, functions.chain(MapKind::ALL.map(MapKind::name)));
                error(*span, format!("unknown function `{name}`{hint}"))
            }
        }
    }

    /// Of several values, or of one vector's entries.
    fn log_sum_exp(&mut self, call: &Call) -> Checked<NodeId> {
        let span = call.name.span;
        let terms = match &call.arguments[..] {
            [] => return error(span, "`log_sum_exp` needs two or more values, or a vector"),
            [only] if let Some(entries) = self.entry_values(&only.value)? => entries,
            [only] => {
                let node = self.value(&only.value)?;
                let shape = self.shape(node);
                if matches!(shape.axis, Axis::Scalar | Axis::Rows) {
                    return error(span, "`log_sum_exp` needs two or more values, or a vector");
                }
                // About their mean, since no operation finds their largest.
                let total = Shape { axis: Axis::Scalar, ..shape };
                let mean = self.node(Op::Reduce(Reduction::Mean, node), total);
                let excess = self.binary(Binary::Subtract, node, mean, span)?;
                let ratios = self.unary(Unary::Exp, excess);
                let sum = self.node(Op::Reduce(Reduction::Sum, ratios), total);
                let log = self.unary(Unary::Log, sum);
                return self.binary(Binary::Add, mean, log, span);
            }
            several => several.iter().map(|own| self.value(&own.value)).collect::<Checked<_>>()?,
        };
        terms[1..].iter().try_fold(terms[0], |sum, &term| {
            let (larger, smaller) = (
                self.binary(Binary::Max, sum, term, span)?,
                self.binary(Binary::Min, term, sum, span)?,
            );
            let gap = self.binary(Binary::Subtract, smaller, larger, span)?;
            let excess = self.unary(Unary::Softplus, gap);
            self.binary(Binary::Add, larger, excess, span)
        })
    }

    fn log_density(&mut self, call: &Call) -> Checked<NodeId> {
        let [value, written] = exactly(call, ["value", "distribution"])?;
        let node = self.value(value)?;
        let mut shape = self.shape(node);
        let mut place = match shape.axis {
            Axis::Scalar | Axis::Rows if !shape.classes => Place::Likelihood(None),
            _ => Place::Prior(shape),
        };
        let Law::Family(family, arguments) = self.law(written, &mut place)? else {
            return error(
                written.span,
                "`log_density` takes a plain distribution; `log_sum_exp` makes a mixture of them",
            );
        };
        for &argument in &arguments {
            shape =
                shape.joined(self.shape(argument)).expect("the place allows only such arguments");
        }
        Ok(self.node(Op::LogDensity(family, [vec![node], arguments].concat()), shape))
    }

    fn dot(&mut self, call: &Call) -> Checked<NodeId> {
        let [features, weights] = exactly(call, ["features", "weights"])?;
        let Some(Binding::Map(map)) = self.plain_name(features)? else {
            return error(features.span, "the first argument of `dot` must be a feature map");
        };
        let node = self.value(weights)?;
        let shape = self.shape(node);
        if shape.axis.map() != Some(map) {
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
        for (subject, other) in [(left, right), (right, left)] {
            if let ExprKind::Text(label) = &other.kind {
                return self.has_label(subject, comparison, label, span);
            }
        }
        let (left, right) = (self.value(left)?, self.value(right)?);
        for (column, comparison, other) in
            [(left, comparison, right), (right, comparison.mirrored(), left)]
        {
            if let Op::Column(column) = self.program.nodes[column].op
                && self.is_constant(other)
            {
                return Ok(self
                    .node(Op::Compare(column, comparison, Constant::Number(other)), Shape::ROWS));
            }
        }
        let node = self.binary(Binary::Compare(comparison), left, right, span)?;
        let own = &self.program.nodes[node];
        if own.is_random {
            let reason = "comparing a parameter makes a step that no gradient can see, so it can only be in a `let` that no prior, likelihood or `factor` reads; `sigmoid` makes a smooth step";
            self.restrict(node, Restriction { span, reason, spares_factors: own.uses_target });
        }
        Ok(node)
    }

    fn has_label(
        &mut self,
        subject: &Expr,
        comparison: Comparison,
        label: &str,
        span: Span,
    ) -> Checked<NodeId> {
        if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            return error(span, "text can be compared only with `==` or `!=`");
        }
        match self.plain_name(subject)? {
            Some(Binding::Column(column)) => Ok(self
                .node(Op::Compare(column, comparison, Constant::Text(label.into())), Shape::ROWS)),
            Some(Binding::Target) => {
                let matches = self.node(Op::TargetIs(label.into()), Shape::ROWS);
                let one = self.number(1.0);
                self.binary(Binary::Compare(comparison), matches, one, span)
            }
            _ => error(span, "text can be compared only with a `data` column or `y`"),
        }
    }
}
