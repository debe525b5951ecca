//! Checks a feature map's inputs and options.

use super::arguments::{bind, exactly, slots};
use super::law::{Place, distribution_call};
use super::{Binding, Checker};
use crate::diagnostic::{Checked, did_you_mean, error, quoted};
use crate::syntax::{Call, Expr, ExprKind};
use crate::{
    Activation, Draw, FeatureMap, Law, MAX_NODES, MapKind, MapOptions, ScnRule, ScnVariant, Scope,
    Shape,
};

const BOOLEANS: [(&str, bool); 2] = [("true", true), ("false", false)];
const RULES: [(&str, ScnRule); 2] = [("exact", ScnRule::Exact), ("published", ScnRule::Published)];
const VARIANTS: [ScnVariant; 3] =
    [ScnVariant::Constructive, ScnVariant::Windowed, ScnVariant::Global];
const ACTIVATIONS: [(&str, Activation); 4] = [
    ("sigmoid", Activation::Sigmoid),
    ("tanh", Activation::Tanh),
    ("relu", Activation::Relu),
    ("cos", Activation::Cos),
];

impl Checker<'_> {
    pub(super) fn feature_map(
        &mut self,
        name: &str,
        kind: MapKind,
        call: &Call,
    ) -> Checked<FeatureMap> {
        let names = [&["inputs"], kind.option_names()].concat();
        let mut map = FeatureMap::new(name.into(), kind);
        map.custom = self.registry.map(&call.name.text);
        for (option, given) in names.iter().zip(bind(call, &slots(&names), 1)?) {
            match (*option, given) {
                (_, None) => {}
                ("inputs", Some((_, inputs))) => self.inputs(inputs, &mut map)?,
                (option, Some((_, value))) => self.option(option, value, &mut map.options)?,
            }
        }
        if map.options.period.is_some() && (map.uses_remaining || map.terms.len() > 1) {
            return error(call.name.span, "a `smooth` with a `period` takes one input");
        }
        Ok(map)
    }

    fn inputs(&mut self, inputs: &Expr, map: &mut FeatureMap) -> Checked<()> {
        let listed = match &inputs.kind {
            ExprKind::List(items) if !items.is_empty() => items.as_slice(),
            _ => std::slice::from_ref(inputs),
        };
        for input in listed {
            match self.plain_name(input)? {
                Some(Binding::RemainingColumns) if !map.uses_remaining => map.uses_remaining = true,
                _ if matches!(map.kind, MapKind::Terms | MapKind::Smooth) => {
                    self.term(input, map)?
                }
                Some(Binding::Column(column)) if !map.columns.contains(&column) => {
                    map.columns.push(column)
                }
                _ => {
                    return error(
                        input.span,
                        "a feature map's inputs are `x` and columns named by `data`, each listed once",
                    );
                }
            }
        }
        Ok(())
    }

    fn option(&mut self, name: &str, value: &Expr, options: &mut MapOptions) -> Checked<()> {
        match name {
            "nodes" => options.nodes = Some(self.count(name, value, MAX_NODES)?),
            "window" => options.window = self.count(name, value, MAX_NODES)?,
            "candidates" => options.candidates = Some(self.count(name, value, MAX_NODES)?),
            "variant" => options.variant = VARIANTS[self.count(name, value, VARIANTS.len())? - 1],
            "bias" => options.bias = choice(name, value, &BOOLEANS)?,
            "direct" => options.direct = choice(name, value, &BOOLEANS)?,
            "tune" => options.tune = choice(name, value, &BOOLEANS)?,
            "standardize" => options.standardize = choice(name, value, &BOOLEANS)?,
            "activation" => options.activation = choice(name, value, &ACTIVATIONS)?,
            "rule" => options.rule = choice(name, value, &RULES)?,
            "draw" => options.draw = self.draw(value)?,
            "tolerance" => {
                options.tolerance =
                    Some(self.setting(name, value, "zero or positive", |v| v >= 0.0)?)
            }
            "period" => options.period = Some(self.setting(name, value, "positive", |v| v > 0.0)?),
            "scope" if word(value) == Some("auto") => options.scope = Scope::Auto,
            "scope" => {
                options.scope = Scope::Fixed(self.setting(name, value, "positive", |v| v > 0.0)?)
            }
            _ => unreachable!("`{name}` is listed as an option but never read"),
        }
        Ok(())
    }

    fn setting(
        &mut self,
        name: &str,
        expr: &Expr,
        requirement: &str,
        allows: impl Fn(f64) -> bool,
    ) -> Checked<f64> {
        let node = self.value(expr)?;
        if !self.is_constant(node) {
            return error(expr.span, format!("`{name}` must be a constant"));
        }
        match self.program.constant(node) {
            Some(value) if !allows(value) => {
                error(expr.span, format!("`{name}` must be {requirement}, but it is {value}"))
            }
            // A spliced value is checked again once it is known; 1 suits every setting until then.
            value => Ok(value.unwrap_or(1.0)),
        }
    }

    fn count(&mut self, name: &str, expr: &Expr, most: usize) -> Checked<usize> {
        let allows = |value: f64| value.fract() == 0.0 && (1.0..=most as f64).contains(&value);
        Ok(self.setting(name, expr, &format!("a whole number from 1 to {most}"), allows)? as usize)
    }

    fn draw(&mut self, expr: &Expr) -> Checked<Draw> {
        let call = distribution_call(expr)?;
        match call.name.text.as_str() {
            "Levy" => {
                let [index] = exactly(call, ["index"])?;
                Ok(Draw::Levy(
                    self.setting("index", index, "above 0 and at most 2", |v| v > 0.0 && v <= 2.0)?,
                ))
            }
            "Weibull" => {
                let [shape, scale] = exactly(call, ["shape", "scale"])?;
                let shape = self.setting("shape", shape, "positive", |v| v > 0.0)?;
                Ok(Draw::Weibull(shape, self.setting("scale", scale, "positive", |v| v > 0.0)?))
            }
            "Mixture" => {
                let [weight, first, second] = exactly(call, ["weight", "first", "second"])?;
                let weight =
                    self.setting("weight", weight, "from 0 to 1", |v| (0.0..=1.0).contains(&v))?;
                Ok(Draw::Mixture(weight, Box::new(self.draw(first)?), Box::new(self.draw(second)?)))
            }
            _ => match self.law(expr, &mut Place::Prior(Shape::SCALAR))? {
                Law::Family(family, arguments)
                    if !family.is_improper() && arguments.iter().all(|&a| self.is_constant(a)) =>
                {
                    let values = arguments.iter().map(|&a| self.program.constant(a).unwrap_or(1.0));
                    Ok(Draw::Family(family, values.collect()))
                }
                _ => {
                    error(expr.span, "`draw` must be a proper distribution with constant arguments")
                }
            },
        }
    }
}

fn word(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Name(word) | ExprKind::Text(word) => Some(word),
        _ => None,
    }
}

fn choice<T: Copy>(name: &str, expr: &Expr, choices: &[(&str, T)]) -> Checked<T> {
    let given = word(expr).unwrap_or_default();
    if let Some((_, chosen)) = choices.iter().find(|(word, _)| *word == given) {
        return Ok(*chosen);
    }
    let words = || choices.iter().map(|(word, _)| *word);
    error(
        expr.span,
        format!("`{name}` must be one of {}{}", quoted(words()), did_you_mean(given, words())),
    )
}
