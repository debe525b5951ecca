//! Checks `observe`, and the distributions that can only be a whole likelihood.

use super::arguments::{Given, bind, exactly, slots};
use super::law::{Place, distribution_call, label, within_limit};
use super::{Binding, Checker};
use crate::diagnostic::{Checked, did_you_mean, error};
use crate::family::Domain;
use crate::syntax::{Call, Expr, ExprKind, Statement};
use crate::{
    Binary, FAR, Family, Law, NodeId, Observation, Op, Shape, Statistic, Support, TargetTransform,
    Unary, Zeros,
};

const TRANSFORMS: [(&str, TargetTransform); 3] = [
    ("log", TargetTransform::Log),
    ("standardize", TargetTransform::Standardize),
    ("minmax", TargetTransform::MinMax),
];

impl Checker<'_> {
    pub(super) fn observation(
        &mut self,
        observed: &Expr,
        written: &Expr,
        statement: &Statement,
    ) -> Checked<()> {
        let (column, transform) = self.observed(observed)?;
        if self.program.observations.iter().any(|own| own.column == column) {
            return error(observed.span, "this target already has an `observe`");
        }
        let call = distribution_call(written)?;
        let mut place = Place::Likelihood(None);
        let mut order = Vec::new();
        let law = match call.name.text.as_str() {
            name if self.registry.law(name).is_some() => self.law(written, &mut place)?,
            "Categorical" => self.categorical(call)?,
            "OrderedLogistic" => self.ordered_logistic(call, &mut order)?,
            "Censored" => self.censored(call, &mut place)?,
            "Cox" => self.cox(call, column, statement)?,
            "ZeroInflated" => self.with_zeros(Zeros::Inflated, call, &mut place)?,
            "Hurdle" => self.with_zeros(Zeros::Hurdle, call, &mut place)?,
            _ => self.law(written, &mut place)?,
        };
        if transform != TargetTransform::Identity {
            if law.support().is_discrete() {
                return error(
                    observed.span,
                    "classes and counts cannot be transformed; write `observe y ~ …`",
                );
            }
            if matches!(law, Law::CensoredBetween(..)) || call.name.text == "Cox" {
                return error(
                    observed.span,
                    "this likelihood reads the target in its own units; write `observe y ~ …`",
                );
            }
            if matches!(law, Law::WithZeros(..) | Law::Family(Family::Tweedie, _)) {
                return error(
                    observed.span,
                    "a transform would move the zeros; write `observe y ~ …`",
                );
            }
        }
        if column.is_some_and(|column| self.reads_column(&law.predicted().arguments(), column)) {
            return error(written.span, "a target's distribution may not use that target");
        }
        let event = if let Place::Likelihood(event) = place { event } else { None };
        let statement = statement.text.clone();
        self.program.observations.push(Observation {
            column,
            transform,
            law,
            event,
            order,
            statement,
        });
        Ok(())
    }

    /// The target's column, unless it is `y`, and its transform.
    fn observed(&self, observed: &Expr) -> Checked<(Option<usize>, TargetTransform)> {
        const RULE: &str =
            "observe `y` or a `data` column, as it is or inside `log`, `standardize` or `minmax`";
        let (target, transform) = match &observed.kind {
            ExprKind::Call(Call { name, arguments }) if let [only] = &arguments[..] => {
                let Some((_, transform)) = TRANSFORMS.iter().find(|(known, _)| *known == name.text)
                else {
                    let hint = did_you_mean(&name.text, TRANSFORMS.map(|(known, _)| known));
                    return error(observed.span, format!("{RULE}{hint}"));
                };
                (&only.value, *transform)
            }
            _ => (observed, TargetTransform::Identity),
        };
        match self.plain_name(target)? {
            Some(Binding::Target) => Ok((None, transform)),
            Some(Binding::Column(column)) => Ok((Some(column), transform)),
            _ => error(target.span, RULE),
        }
    }

    pub(super) fn reads_column(&self, roots: &[NodeId], column: usize) -> bool {
        self.program.ancestors(roots, |node| self.program.nodes[node].op.is_lag()).into_iter().any(
            |node| match self.program.nodes[node].op {
                Op::Column(own) | Op::Compare(own, ..) => own == column,
                Op::Dot(map, _) => self.program.maps[map].columns.contains(&column),
                _ => false,
            },
        )
    }

    fn with_zeros(&mut self, zeros: Zeros, call: &Call, place: &mut Place) -> Checked<Law> {
        let (part, wanted) = match zeros {
            Zeros::Inflated => ("counts", "counts; for amounts, use `Hurdle`"),
            Zeros::Hurdle => ("positive", "counts or of positive amounts"),
        };
        let [chance, inner] = exactly(call, ["p", part])?;
        let chance = self.argument(chance, &call.name.text, "p", Domain::OpenUnit, place)?;
        let law = self.law(inner, place)?;
        let is_above_zero =
            matches!(law, Law::Truncated(_, lower, _) if self.program.constant(lower) >= Some(0.0));
        let is_suited = match law.support() {
            Support::Count => true,
            Support::Positive | Support::Unit => zeros == Zeros::Hurdle,
            support => zeros == Zeros::Hurdle && is_above_zero && !support.is_discrete(),
        };
        if !is_suited && !self.has_unknown_law {
            return error(
                inner.span,
                format!("`{}` needs a distribution of {wanted}", call.name.text),
            );
        }
        within_limit(Law::WithZeros(zeros, self.unary(Unary::Logit, chance), Box::new(law)), call)
    }

    fn categorical(&mut self, call: &Call) -> Checked<Law> {
        if let Some(unnamed) = call.arguments.iter().find(|argument| argument.name.is_none()) {
            return error(
                unnamed.value.span,
                "`Categorical` takes logits, by name: `Categorical(logit = …)`",
            );
        }
        let [logit] = exactly(call, ["logit"])?;
        let node =
            self.argument(logit, "Categorical", "logit", Domain::Real, &Place::Likelihood(None))?;
        if !self.shape(node).classes {
            return error(
                logit.span,
                "`Categorical` needs one logit per class; declare the weights as `w[h, classes]`",
            );
        }
        Ok(Law::Categorical(node))
    }

    fn ordered_logistic(&mut self, call: &Call, order: &mut Vec<String>) -> Checked<Law> {
        const NAME: &str = "OrderedLogistic";
        let given = bind(call, &slots(&["f", "cuts", "order"]), 2)?;
        let [Some((_, predictor)), Some((_, cuts)), labels] = given[..] else {
            unreachable!("two slots are required")
        };
        let predictor =
            self.argument(predictor, NAME, "f", Domain::Real, &Place::Likelihood(None))?;
        let thresholds =
            self.argument(cuts, NAME, "cuts", Domain::Real, &Place::Prior(Shape::THRESHOLDS))?;
        if self.shape(thresholds) != Shape::THRESHOLDS {
            return error(
                cuts.span,
                "`cuts` needs one value per threshold; declare it as `cuts[thresholds] ~ …;`",
            );
        }
        if let Some((_, list)) = labels {
            let ExprKind::List(items) = &list.kind else {
                return error(
                    list.span,
                    "`order` lists the classes, lowest first, as in `[\"Low\", \"High\"]`",
                );
            };
            for item in items {
                let label = label(item, "order")?;
                if order.contains(&label) {
                    return error(item.span, "this class is listed twice");
                }
                order.push(label);
            }
            if order.len() < 2 {
                return error(list.span, "`order` needs at least two classes");
            }
        }
        Ok(Law::Ordered(predictor, thresholds))
    }

    fn censored(&mut self, call: &Call, place: &mut Place) -> Checked<Law> {
        let given = bind(
            call,
            &slots(&["distribution", "lower", "upper", "left", "right", "interval"]),
            1,
        )?;
        let [Some((_, inner)), lower, upper, left, right, interval] = given[..] else {
            unreachable!("the first slot is required")
        };
        let law = Box::new(self.law(inner, place)?);
        if law.support() == Support::Class {
            return error(inner.span, "classes cannot be censored");
        }
        let law = match (lower.or(upper), left.or(right), interval) {
            (None, None, Some((_, ends))) => {
                let [low, high] = self.interval(ends)?;
                Law::CensoredBetween(law, low, high)
            }
            (Some(_), None, None) => {
                let [lower, upper] =
                    self.bounds_given(call, [lower, upper], place, Self::known_argument)?;
                Law::Censored(law, lower, upper)
            }
            (None, Some(_), None) => {
                Law::CensoredWhere(law, self.condition(left)?, self.condition(right)?)
            }
            _ => {
                return error(
                    call.name.span,
                    "`Censored` needs either bounds (`lower`, `upper`), conditions (`left`, `right`) or an `interval`",
                );
            }
        };
        within_limit(law, call)
    }

    /// `(low, high)`. An end that is a column may be missing, and is then open.
    fn interval(&mut self, ends: &Expr) -> Checked<[NodeId; 2]> {
        const RULE: &str =
            "`interval` takes two columns, or arithmetic on columns, as in `(low, high)`";
        let ExprKind::List(items) = &ends.kind else { return error(ends.span, RULE) };
        let [low, high] = &items[..] else { return error(ends.span, RULE) };
        let mut end = |expr: &Expr, open: f64| match self.plain_name(expr)? {
            Some(Binding::Column(column)) => {
                Ok(self.node(Op::OrElse(column, open.to_bits()), Shape::ROWS))
            }
            _ => {
                let node = self.value(expr)?;
                if self.shape(node) == Shape::ROWS && !self.program.nodes[node].is_random {
                    Ok(node)
                } else {
                    error(expr.span, RULE)
                }
            }
        };
        Ok([end(low, -FAR)?, end(high, FAR)?])
    }

    /// Declares the baseline: its log integral up to the last time, and the weights of its shape.
    fn cox(&mut self, call: &Call, column: Option<usize>, statement: &Statement) -> Checked<Law> {
        /// The weights' logs are a random walk, so the hazard may double or halve over an eighth of its span.
        const STEP_SD: f64 = 0.6;
        let (given, span) =
            (bind(call, &slots(&["log_hazard", "left", "right"]), 1)?, call.name.span);
        let [Some((_, predictor)), left, right] = given[..] else {
            unreachable!("the first slot is required")
        };
        let predictor =
            self.argument(predictor, "Cox", "log_hazard", Domain::Real, &Place::Likelihood(None))?;
        let prefix = column
            .map_or(String::new(), |column| format!("{}_", self.program.columns[column].name));
        let flat = Law::Family(Family::Flat, Vec::new());
        let level =
            self.parameter(&format!("{prefix}log_baseline"), Shape::SCALAR, flat, statement, span)?;
        let time = self.node(column.map_or(Op::Target, Op::Column), Shape::ROWS);
        let mut arguments = vec![
            self.binary(Binary::Add, level, predictor, span)?,
            self.statistic(Statistic::Mean, time),
            self.statistic(Statistic::Most, time),
        ];
        let mut log_weight = self.number(0.0);
        arguments.push(self.number(1.0));
        for step in 0..Family::Cox.arity() - arguments.len() {
            let prior = Law::Family(Family::Normal, vec![self.number(0.0), self.number(STEP_SD)]);
            let step = self.parameter(
                &format!("{prefix}baseline_shape[{step}]"),
                Shape::SCALAR,
                prior,
                statement,
                span,
            )?;
            log_weight = self.binary(Binary::Add, log_weight, step, span)?;
            arguments.push(self.unary(crate::Unary::Exp, log_weight));
        }
        let law = Law::Family(Family::Cox, arguments);
        Ok(match left.or(right) {
            Some(_) => {
                Law::CensoredWhere(law.into(), self.condition(left)?, self.condition(right)?)
            }
            None => law,
        })
    }

    /// One that is not given never holds.
    fn condition(&mut self, given: Option<Given>) -> Checked<NodeId> {
        let Some((_, expr)) = given else { return Ok(self.number(0.0)) };
        let node = self.value(expr)?;
        if self.shape(node) != Shape::ROWS || self.program.nodes[node].is_random {
            return error(
                expr.span,
                "censoring needs a condition on columns, such as `status == 1`",
            );
        }
        Ok(node)
    }
}
