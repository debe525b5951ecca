//! Checks distributions and their arguments.

use super::Checker;
use super::arguments::{Given, bind, exactly, slots};
use crate::diagnostic::{Checked, did_you_mean, error};
use crate::family::{Domain, SIGNATURES, Signature};
use crate::syntax::{Call, Expr, ExprKind};
use crate::token::SPLICE;
use crate::{Axis, CustomLaw, Family, Law, MAX_ARGUMENTS, NodeId, Op, ProcessKind, Shape, Support};
use std::sync::Arc;

const WHOLE_LIKELIHOODS: [&str; 6] =
    ["Cox", "Categorical", "OrderedLogistic", "Censored", "ZeroInflated", "Hurdle"];

/// Where a distribution stands, which decides the shapes that its arguments may have.
pub(super) enum Place {
    Prior(Shape),
    /// With the `event` of a Bernoulli, once one is seen.
    Likelihood(Option<String>),
}

impl Checker<'_> {
    /// Every name that may stand after `~`.
    pub(super) fn distributions(&self) -> impl Iterator<Item = &str> {
        let built_in = SIGNATURES.iter().map(|row| row.name).chain(WHOLE_LIKELIHOODS);
        let custom = self.registry.laws.iter().map(|own| own.name());
        custom.chain(
            built_in
                .chain([
                    "Mixture",
                    "Truncated",
                    "Dirichlet",
                    "Ordered",
                    "MultiNormal",
                    "Matern",
                    "SquaredExponential",
                ])
                .chain(ProcessKind::NAMES)
                .map(|name| name as &str),
        )
    }

    pub(super) fn law(&mut self, expr: &Expr, place: &mut Place) -> Checked<Law> {
        let call = distribution_call(expr)?;
        let name = call.name.text.as_str();
        if let Some(custom) = self.registry.law(name) {
            return self.custom(custom, call, place);
        }
        // Of two spellings, the one that knows more of the arguments' names, or else the first.
        let unknown_names = |row: &&Signature| {
            let forms = || row.arguments.iter().copied().flatten();
            let given = call.arguments.iter().filter_map(|argument| argument.name.as_ref());
            given.filter(|own| forms().all(|form| form.name != own.text)).count()
        };
        if let Some(signature) = SIGNATURES
            .iter()
            .filter(|row| {
                row.name == name && !matches!(row.family, Family::Correlation | Family::Cox)
            })
            .min_by_key(unknown_names)
        {
            return self.family(signature, call, place);
        }
        let message = match name {
            "Mixture" if call.arguments.len() == 2 => return self.mixture_of_entries(call, place),
            "Mixture" => return self.mixture(call, place),
            "Dirichlet" | "Ordered" => format!("`{name}` can only be the whole prior of a vector, as in `v[3] ~ {name}(…);`"),
            "Truncated" => return self.truncated(call, place),
"Matern" | "SquaredExponential" => return self.kernel(call, place),
_ if ProcessKind::NAMES.contains(&name) => format!("`{name}` can only be a whole prior, as in `a[t] ~ {name}(…);`"),
SPLICE => return self.unknown_law(call, place),
_ if WHOLE_LIKELIHOODS.contains(&name) => format!("`{name}` can only be the whole likelihood"),
"Levy" => "`Levy` can only be a feature map's `draw`".into(),
"LKJ" | "LKJCorr" => "a correlation matrix is declared as `rho ~ LKJ(2, 1);`".into(),
"MvNormal" | "MultiNormal" | "MultivariateNormal" => {
    "correlated parameters are declared as `(a[group], b[group]) ~ MultiNormal(means, sds, rho);`".into()
}
_ => format!("unknown distribution `{name}`{}", did_you_mean(name, self.distributions())),
};
        error(expr.span, message)
    }

    fn family(&mut self, signature: &Signature, call: &Call, place: &mut Place) -> Checked<Law> {
        let (name, span) = (signature.name, call.name.span);
        check_place(call, signature.support, place)?;
        if matches!(place, Place::Prior(_)) && signature.family == Family::Tweedie {
            return error(span, "`Tweedie` has a mass at zero, so it can only be a likelihood");
        }
        if matches!(place, Place::Likelihood(_)) && signature.family.is_improper() {
            return error(span, format!("`{name}` is improper, so it can only be a prior"));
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
            let node = match form.domain {
                Domain::Count => self.known_argument(expr, name, form.name, form.domain, place)?,
                domain => self.argument(expr, name, form.name, domain, place)?,
            };
            arguments.push(form.conversion.map_or(node, |function| self.unary(function, node)));
        }
        if let Some(Some((_, event))) = given.get(required) {
            *place = Place::Likelihood(Some(label(event, "event")?));
        }
        if signature.support == Support::Interval {
            self.ordered(arguments[0], arguments[1], call, ["low", "high"])?;
        }
        Ok(Law::Family(signature.family, arguments))
    }

    fn custom(&mut self, custom: Arc<dyn CustomLaw>, call: &Call, place: &Place) -> Checked<Law> {
        check_place(call, custom.support(), place)?;
        let names = custom.arguments();
        let mut arguments = Vec::new();
        for (name, (_, expr)) in
            names.iter().zip(bind(call, &slots(names), names.len())?.into_iter().flatten())
        {
            arguments.push(self.argument(expr, custom.name(), name, Domain::Real, place)?);
        }
        within_limit(Law::Custom(custom, arguments), call)
    }

    /// While `model!` checks its body, a Rust value stands for any distribution that its place allows.
    fn unknown_law(&mut self, call: &Call, place: &Place) -> Checked<Law> {
        self.has_unknown_law = true;
        let mut arguments = Vec::new();
        for argument in &call.arguments {
            arguments.push(self.argument(
                &argument.value,
                "{…}",
                "an argument",
                Domain::Real,
                place,
            )?);
        }
        Ok(Law::Family(Family::Normal, arguments))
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

    pub(super) fn argument(
        &mut self,
        expr: &Expr,
        callee: &str,
        name: &str,
        domain: Domain,
        place: &Place,
    ) -> Checked<NodeId> {
        if let (ExprKind::List(items), Place::Prior(Shape { axis: Axis::Features(map), .. })) =
            (&expr.kind, place)
        {
            let mut entries = Vec::new();
            for item in items {
                let node =
                    self.argument(item, callee, name, domain, &Place::Prior(Shape::SCALAR))?;
                if !self.is_constant(node) {
                    return error(
                        item.span,
                        "a list with an entry for each feature must hold constants",
                    );
                }
                // A spliced value is checked again once it is known.
                entries.push(self.program.constant(node).unwrap_or(1.0).to_bits());
            }
            return Ok(self.node(
                Op::Entries(*map, entries),
                Shape { axis: Axis::Features(*map), classes: false },
            ));
        }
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
        if matches!(place, Place::Prior(_))
            && self.program.time.is_some()
            && self.program.reads(node, Op::is_lag)
        {
            return complain("may not use `lag`, which belongs to rows".into());
        }
        self.admit_to_density(node)?;
        let wanted = match place {
            Place::Prior(shape) => *shape,
            Place::Likelihood(_) => Shape { axis: Axis::Rows, classes: callee == "Categorical" },
        };
        let node = self.repeated(node, wanted.axis);
        let found = self.shape(node);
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

    /// One that may read no parameter.
    pub(super) fn known_argument(
        &mut self,
        expr: &Expr,
        callee: &str,
        name: &str,
        domain: Domain,
        place: &Place,
    ) -> Checked<NodeId> {
        let node = self.argument(expr, callee, name, domain, place)?;
        if self.program.nodes[node].is_random {
            return error(
                expr.span,
                format!("`{name}` of `{callee}` must be a constant or come from columns"),
            );
        }
        Ok(node)
    }

    fn mixture(&mut self, call: &Call, place: &mut Place) -> Checked<Law> {
        let [weight, first, second] = exactly(call, ["weight", "first", "second"])?;
        let weight = self.argument(weight, "Mixture", "weight", Domain::Probability, place)?;
        let components = [self.law(first, place)?, self.law(second, place)?];
        if components.iter().any(|law| law.is_improper()) {
            return error(call.name.span, "an improper distribution has no share in a `Mixture`");
        }
        let supports = components.each_ref().map(Law::support);
        if supports[0] != supports[1]
            && supports.into_iter().any(Support::is_discrete)
            && !self.has_unknown_law
        {
            return error(
                second.span,
                "the parts of a `Mixture` must both be continuous, both counts or both classes",
            );
        }
        let [first, second] = components.map(Box::new);
        within_limit(Law::Mixture(weight, first, second), call)
    }

    fn truncated(&mut self, call: &Call, place: &mut Place) -> Checked<Law> {
        let given = bind(call, &slots(&["distribution", "lower", "upper"]), 1)?;
        let [Some((_, inner)), lower, upper] = given[..] else {
            unreachable!("the first slot is required")
        };
        let law = self.law(inner, place)?;
        if law.is_improper() || law.support() == Support::Class {
            return error(inner.span, "`Truncated` needs a proper distribution of numbers");
        }
        let [lower, upper] = self.bounds_given(call, [lower, upper], place, Self::argument)?;
        within_limit(Law::Truncated(Box::new(law), lower, upper), call)
    }

    /// The arguments `lower` and `upper`, each infinite unless it is given.
    pub(super) fn bounds_given(
        &mut self,
        call: &Call,
        given: [Option<Given>; 2],
        place: &Place,
        read: fn(&mut Self, &Expr, &str, &str, Domain, &Place) -> Checked<NodeId>,
    ) -> Checked<[NodeId; 2]> {
        const NAMES: [&str; 2] = ["lower", "upper"];
        let callee = &call.name.text;
        if given.iter().all(Option::is_none) {
            return error(call.name.span, format!("`{callee}` needs `lower`, `upper` or both"));
        }
        let mut bounds = [self.number(f64::NEG_INFINITY), self.number(f64::INFINITY)];
        for (side, given) in given.into_iter().enumerate() {
            if let Some((_, expr)) = given {
                bounds[side] = read(self, expr, callee, NAMES[side], Domain::Real, place)?;
            }
        }
        self.ordered(bounds[0], bounds[1], call, NAMES)?;
        Ok(bounds)
    }
}

fn check_place(call: &Call, support: Support, place: &Place) -> Checked<()> {
    if matches!(place, Place::Prior(_)) && support.is_discrete() {
        return error(
            call.name.span,
            format!("`{}` is discrete, so it can only be a likelihood", call.name.text),
        );
    }
    Ok(())
}

/// A label, which may be written as a number. `name` is the argument's.
pub(super) fn label(expr: &Expr, name: &str) -> Checked<String> {
    match &expr.kind {
        ExprKind::Text(text) => Ok(text.clone()),
        ExprKind::Number(number) => Ok(number.to_string()),
        ExprKind::Negate(inner) if let ExprKind::Number(number) = inner.kind => {
            Ok((-number).to_string())
        }
        _ => error(expr.span, format!("`{name}` takes a label, such as `\"case\"`")),
    }
}

pub(super) fn within_limit(law: Law, call: &Call) -> Checked<Law> {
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
