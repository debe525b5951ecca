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

/// Signals have faded long before this depth.
const MAX_LAYERS: usize = 50;
pub(super) const BOOLEANS: [(&str, bool); 2] = [("true", true), ("false", false)];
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
        let mut signs = Vec::new();
        for (option, given) in names.iter().zip(bind(call, &slots(&names), 1)?) {
            match (*option, given) {
                (_, None) => {}
                ("increasing" | "decreasing", Some((_, value))) => signs.extend(
                    choice(option, value, &BOOLEANS)?.then_some(if *option == "increasing" {
                        1.0
                    } else {
                        -1.0
                    }),
                ),
                ("inputs", Some((_, inputs))) => self.inputs(inputs, &mut map)?,
                (option, Some((_, value))) => self.option(option, value, &mut map.options)?,
            }
        }
        if kind == MapKind::Reservoir {
            self.require_time(&call.name)?;
            if map.options.scope == Scope::Auto {
                return error(call.name.span, "a reservoir's `scope` must be a number");
            }
        }
        if map.options.nodes.is_some_and(|nodes| nodes * map.options.layers > MAX_NODES) {
            return error(
                call.name.span,
                format!("all the layers together may have at most {MAX_NODES} nodes"),
            );
        }
        if map.options.period.is_some() && (map.uses_remaining || map.terms.len() > 1) {
            return error(call.name.span, "a `smooth` with a `period` takes one input");
        }
        match signs[..] {
            [] => {}
            [sign] => self.make_monotone(&mut map, sign, call.name.span)?,
            _ => return error(call.name.span, "a curve cannot be both increasing and decreasing"),
        }
        Ok(map)
    }

    fn inputs(&mut self, inputs: &Expr, map: &mut FeatureMap) -> Checked<()> {
        let listed = match &inputs.kind {
            ExprKind::List(items) if !items.is_empty() || map.kind == MapKind::Terms => {
                items.as_slice()
            }
            _ => std::slice::from_ref(inputs),
        };
        for input in listed {
            match self.plain_name(input)? {
                Some(Binding::RemainingColumns) if !map.uses_remaining => map.uses_remaining = true,
                _ if map.kind.reads_terms() => self.term(input, map)?,
                Some(Binding::Column(column)) if !map.columns.contains(&column) => {
                    map.columns.push(column)
                }
                None if let Some(column) = self.calendar(input)? => map.calendars.push(column),
                None | Some(Binding::Value(_))
                    if let Some(column) = self.lagged_column(input)?
                        && !map.columns.contains(&column) =>
                {
                    map.columns.push(column)
                }
                _ => {
                    if let ExprKind::Call(call) = &input.kind
                        && call.name.text == "lag"
                    {
                        self.lag(call)?;
                    }
                    return error(
                        input.span,
                        "a feature map's inputs are `x`, columns named by `data` and lags of those, each listed once",
                    );
                }
            }
        }
        Ok(())
    }

    /// The column in `calendar(date)`, if that is what this is.
    fn calendar(&self, input: &Expr) -> Checked<Option<usize>> {
        let ExprKind::Call(call) = &input.kind else { return Ok(None) };
        if call.name.text != "calendar" {
            return Ok(None);
        }
        let [date] = exactly(call, ["date"])?;
        match self.plain_name(date)? {
            Some(Binding::Column(column)) => Ok(Some(column)),
            _ => error(date.span, "`calendar` needs a `data` column of dates"),
        }
    }

    fn option(&mut self, name: &str, value: &Expr, options: &mut MapOptions) -> Checked<()> {
        match name {
            "nodes" => options.nodes = Some(self.count(name, value, MAX_NODES)?),
            "layers" => options.layers = self.count(name, value, MAX_LAYERS)?,
            "radius" => {
                options.radius = self.setting(name, value, "zero or positive", |v| v >= 0.0)?
            }
            "leak" => {
                options.leak =
                    self.setting(name, value, "above 0 and at most 1", |v| v > 0.0 && v <= 1.0)?
            }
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

    pub(super) fn setting(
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

    pub(super) fn count(&mut self, name: &str, expr: &Expr, most: usize) -> Checked<usize> {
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

pub(super) fn choice<T: Copy>(name: &str, expr: &Expr, choices: &[(&str, T)]) -> Checked<T> {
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
