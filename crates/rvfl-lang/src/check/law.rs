//! Checks distributions and their arguments.

use super::Checker;
use super::arguments::{bind, exactly, slots};
use crate::diagnostic::{Checked, did_you_mean, error};
use crate::family::{Domain, SIGNATURES, Signature};
use crate::syntax::{Call, Expr, ExprKind};
use crate::{Axis, Family, Law, MAX_ARGUMENTS, NodeId, Shape, Support, Unary, Zeros};

/// Where a distribution stands, which decides the shapes that its arguments may have.
pub(super) enum Place {
    Prior(Shape),
    /// With the `event` of a Bernoulli, once one is seen.
    Likelihood(Option<String>),
}

impl Checker {
    pub(super) fn likelihood(&mut self, expr: &Expr) -> Checked<(Law, Option<String>)> {
        let call = distribution_call(expr)?;
        let mut place = Place::Likelihood(None);
        let law = match call.name.text.as_str() {
            "Categorical" => self.categorical(call)?,
            "Censored" => self.censored(call, &mut place)?,
            "ZeroInflated" => self.with_zeros(Zeros::Inflated, call, &mut place)?,
            "Hurdle" => self.with_zeros(Zeros::Hurdle, call, &mut place)?,
            _ => self.law(expr, &mut place)?,
        };
        let event = if let Place::Likelihood(event) = place { event } else { None };
        Ok((law, event))
    }

    pub(super) fn law(&mut self, expr: &Expr, place: &mut Place) -> Checked<Law> {
        let call = distribution_call(expr)?;
        let name = call.name.text.as_str();
        // Of two spellings, the one that knows more of the arguments' names, or else the first.
        let unknown_names = |row: &&Signature| {
            let forms = || row.arguments.iter().copied().flatten();
            let given = call.arguments.iter().filter_map(|argument| argument.name.as_ref());
            given.filter(|own| forms().all(|form| form.name != own.text)).count()
        };
        if let Some(signature) =
            SIGNATURES.iter().filter(|row| row.name == name).min_by_key(unknown_names)
        {
            return self.family(signature, call, place);
        }
        let message = match name {
            "Mixture" => return self.mixture(call, place),
            "Categorical" | "Censored" | "ZeroInflated" | "Hurdle" => {
                format!("`{name}` can only be the whole likelihood")
            }
            "Levy" | "Weibull" => format!("`{name}` can only be a feature map's `draw`"),
            "MvNormal" | "MultiNormal" | "MultivariateNormal" | "LKJ" | "LKJCorr" => {
                "the language has no multivariate distributions, and so no correlated slopes".into()
            }
            _ => {
                let known = SIGNATURES.iter().map(|row| row.name).chain([
                    "Mixture",
                    "Categorical",
                    "Censored",
                    "ZeroInflated",
                    "Hurdle",
                ]);
                format!("unknown distribution `{name}`{}", did_you_mean(name, known))
            }
        };
        error(expr.span, message)
    }

    fn family(&mut self, signature: &Signature, call: &Call, place: &mut Place) -> Checked<Law> {
        let (name, span) = (signature.name, call.name.span);
        match place {
            Place::Prior(_) if is_discrete(signature.support) => {
                return error(
                    span,
                    format!("`{name}` is discrete, so it can only be a likelihood"),
                );
            }
            Place::Likelihood(_) if signature.family.is_improper() => {
                return error(span, format!("`{name}` is improper, so it can only be a prior"));
            }
            _ => {}
        }
        let mut names: Vec<Vec<&str>> = signature
            .arguments
            .iter()
            .map(|forms| forms.iter().map(|form| form.name).collect())
            .collect();
        let required = names.len();
        if signature.family == Family::Bernoulli {
            names.push(vec!["event"]);
        }
        let given = bind(call, &names, required)?;
        let mut arguments = Vec::new();
        for (forms, &(form, expr)) in signature.arguments.iter().zip(given.iter().flatten()) {
            let form = forms[form];
            let node = self.argument(expr, name, form.name, form.domain, place)?;
            arguments.push(form.conversion.map_or(node, |function| self.unary(function, node)));
        }
        if let Some(Some((_, label))) = given.get(required) {
            *place = Place::Likelihood(Some(match &label.kind {
                ExprKind::Text(text) => text.clone(),
                ExprKind::Number(number) => number.to_string(),
                _ => return error(label.span, "`event` is a label, such as `\"case\"`"),
            }));
        }
        if signature.support == Support::Interval {
            self.ordered(arguments[0], arguments[1], call, ["low", "high"])?;
        }
        Ok(Law::Family(signature.family, arguments))
    }

    fn ordered(
        &self,
        low: NodeId,
        high: NodeId,
        call: &Call,
        [lower, upper]: [&str; 2],
    ) -> Checked<()> {
        match (self.program.constant(low), self.program.constant(high)) {
            (Some(low), Some(high)) if low >= high => error(
                call.name.span,
                format!(
                    "`{lower}` of `{}` must be below `{upper}`, but they are {low} and {high}",
                    call.name.text
                ),
            ),
            _ => Ok(()),
        }
    }

    fn argument(
        &mut self,
        expr: &Expr,
        callee: &str,
        name: &str,
        domain: Domain,
        place: &Place,
    ) -> Checked<NodeId> {
        let node = self.value(expr)?;
        let complain = |fault: String| error(expr.span, format!("`{name}` of `{callee}` {fault}"));
        if let Some(value) = self.program.constant(node)
            && let Some(requirement) = domain.complaint(value)
        {
            return complain(format!("must be {requirement}, but it is {value}"));
        }
        if self.program.nodes[node].uses_target {
            return complain("may not use the target `y`".into());
        }
        let found = self.shape(node);
        let wanted = match place {
            Place::Prior(shape) => *shape,
            Place::Likelihood(_) => Shape { axis: Axis::Rows, classes: callee == "Categorical" },
        };
        if found.classes && !wanted.classes {
            return complain("has one value per class, but what it describes does not".into());
        }
        match (found.axis, wanted.axis) {
            (Axis::Scalar, _) | (Axis::Rows, Axis::Levels(_)) => Ok(node),
            (found, wanted) if found == wanted => Ok(node),
            (found, wanted) => {
                let advice =
                    if wanted == Axis::Rows { self.advice_for_rows(found) } else { String::new() };
                complain(format!(
                    "has {}, but what it describes has {}{advice}",
                    self.describe(found),
                    self.describe(wanted)
                ))
            }
        }
    }

    fn mixture(&mut self, call: &Call, place: &mut Place) -> Checked<Law> {
        let [weight, first, second] = exactly(call, ["weight", "first", "second"])?;
        let weight = self.argument(weight, "Mixture", "weight", Domain::Probability, place)?;
        let components = [self.law(first, place)?, self.law(second, place)?];
        if components.iter().any(|law| law.is_improper()) {
            return error(call.name.span, "an improper distribution has no share in a `Mixture`");
        }
        let supports = components.each_ref().map(Law::support);
        if supports[0] != supports[1] && supports.into_iter().any(is_discrete) {
            return error(
                second.span,
                "the parts of a `Mixture` must both be continuous, both counts or both classes",
            );
        }
        let [first, second] = components.map(Box::new);
        within_limit(Law::Mixture(weight, first, second), call)
    }

    fn with_zeros(&mut self, zeros: Zeros, call: &Call, place: &mut Place) -> Checked<Law> {
        let (part, wanted) = match zeros {
            Zeros::Inflated => ("counts", "counts; for amounts, use `Hurdle`"),
            Zeros::Hurdle => ("positive", "counts or of positive amounts"),
        };
        let [chance, inner] = exactly(call, ["p", part])?;
        let chance = self.argument(chance, &call.name.text, "p", Domain::OpenUnit, place)?;
        let law = self.law(inner, place)?;
        match (zeros, law.support()) {
            (_, Support::Count) | (Zeros::Hurdle, Support::Positive | Support::Unit) => {}
            _ => {
                return error(
                    inner.span,
                    format!("`{}` needs a distribution of {wanted}", call.name.text),
                );
            }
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

    fn censored(&mut self, call: &Call, place: &mut Place) -> Checked<Law> {
        let given = bind(call, &slots(&["distribution", "lower", "upper"]), 1)?;
        let [Some((_, inner)), lower, upper] = given[..] else {
            unreachable!("the first slot is required")
        };
        let law = self.law(inner, place)?;
        if law.support() == Support::Class {
            return error(inner.span, "classes cannot be censored");
        }
        if lower.is_none() && upper.is_none() {
            return error(call.name.span, "`Censored` needs `lower`, `upper` or both");
        }
        let mut bounds = [self.number(f64::NEG_INFINITY), self.number(f64::INFINITY)];
        for (bound, (name, given)) in bounds.iter_mut().zip([("lower", lower), ("upper", upper)]) {
            let Some((_, expr)) = given else { continue };
            *bound = self.argument(expr, "Censored", name, Domain::Real, place)?;
            if self.program.nodes[*bound].is_random {
                return error(
                    expr.span,
                    format!("`{name}` of `Censored` must be a constant or come from columns"),
                );
            }
        }
        self.ordered(bounds[0], bounds[1], call, ["lower", "upper"])?;
        within_limit(Law::Censored(Box::new(law), bounds[0], bounds[1]), call)
    }
}

fn is_discrete(support: Support) -> bool {
    matches!(support, Support::Class | Support::Count)
}

fn within_limit(law: Law, call: &Call) -> Checked<Law> {
    if law.arguments().len() > MAX_ARGUMENTS {
        return error(
            call.name.span,
            format!("a distribution and its parts may have at most {MAX_ARGUMENTS} arguments"),
        );
    }
    Ok(law)
}

pub(super) fn distribution_call(expr: &Expr) -> Checked<&Call> {
    match &expr.kind {
        ExprKind::Call(call) => Ok(call),
        _ => error(expr.span, "expected a distribution, such as `Normal(0, 1)`"),
    }
}
