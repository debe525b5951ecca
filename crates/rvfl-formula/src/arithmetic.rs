//! R's arithmetic on columns, as model text.

use crate::syntax::{Call, Expr, Kind};
use crate::writer::{Writer, plain};
use rvfl_core::Result;
use rvfl_core::stats::{mean, sd};
use rvfl_lang::did_you_mean;

/// Each one's name in R, and what stands before and after its argument in the language.
const FUNCTIONS: [(&str, &str, &str); 16] = [
    ("I", "", ""),
    ("as.numeric", "", ""),
    ("exp", "exp(", ")"),
    ("expm1", "(exp(", ") - 1)"),
    ("log10", "log10(", ")"),
    ("log1p", "log1p(", ")"),
    ("log2", "(log(", ") / log(2))"),
    ("sqrt", "sqrt(", ")"),
    ("abs", "abs(", ")"),
    ("sin", "sin(", ")"),
    ("cos", "cos(", ")"),
    ("tanh", "tanh(", ")"),
    ("qlogis", "logit(", ")"),
    ("plogis", "sigmoid(", ")"),
    ("pnorm", "normal_cdf(", ")"),
    ("lgamma", "lgamma(", ")"),
];
const TERMS: [&str; 17] = [
    "log", "pmin", "pmax", "ifelse", "scale", "factor", "relevel", "poly", "offset", "s", "t2",
    "gp", "mo", "me", "mi", "car", "rvfl",
];

/// Whether R would take its value for a factor of FALSE and TRUE.
pub fn is_logical(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Chain(_, rest) => !["+", "-", "*", "/"].contains(&rest[0].0),
        Kind::Prefix(operator, _) => *operator == "!",
        Kind::Bracketed(inner) => is_logical(inner),
        Kind::Call(call) => call.name == "I" && call.only().is_ok_and(is_logical),
        _ => false,
    }
}

/// In brackets, unless it has no operator outside any.
pub fn bracketed(text: &str) -> String {
    let mut depth = 0;
    let is_bare_space = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ' ' && depth == 0
    };
    if text.contains('"') || text.chars().any(is_bare_space) {
        format!("({text})")
    } else {
        text.into()
    }
}

impl Writer<'_> {
    pub fn arithmetic(&mut self, expr: &Expr) -> Result<String> {
        Ok(match &expr.kind {
            Kind::Name(name) if self.data.names().contains(&name.as_str()) => self.read(expr)?,
            Kind::Name(name) if name == "pi" => std::f64::consts::PI.to_string(),
            Kind::Name(_) if let Ok(flag) = expr.flag() => u8::from(flag).to_string(),
            Kind::Name(_) => self.read(expr)?,
            Kind::Number(number) => number.to_string(),
            Kind::Text(text) => format!("{text:?}"),
            Kind::Call(call) => self.function(call)?,
            Kind::Bracketed(inner) => self.arithmetic(inner)?,
            Kind::Prefix("!", inner) => format!("1 - {}", self.operand(inner)?),
            Kind::Prefix(sign, inner) => {
                format!("{}{}", sign.trim_matches('+'), self.operand(inner)?)
            }
            Kind::Power(base, exponent) => {
                format!("pow({}, {})", self.arithmetic(base)?, self.arithmetic(exponent)?)
            }
            Kind::Chain(first, rest) if rest[0].0 == "%in%" && rest.len() == 1 => {
                let subject = self.operand(first)?;
                rest[0].1.words()?;
                let matches = rest[0]
                    .1
                    .parts()
                    .into_iter()
                    .map(|label| Ok(format!("({subject} == {})", self.arithmetic(label)?)));
                matches.collect::<Result<Vec<_>>>()?.join(" + ")
            }
            Kind::Chain(first, rest) => {
                let mut text = self.operand(first)?;
                for (operator, operand) in rest {
                    let right = self.operand(operand)?;
                    match *operator {
                        "&" | "&&" => text += &format!(" * {right}"),
                        "|" | "||" => text = format!("max({text}, {right})"),
                        "~" | ":" | "%in%" => {
                            return expr
                                .span
                                .fail(format!("`{operator}` has no meaning in arithmetic"));
                        }
                        _ => text += &format!(" {operator} {right}"),
                    }
                }
                text
            }
        })
    }

    /// Safe beside any operator.
    pub fn operand(&mut self, expr: &Expr) -> Result<String> {
        let text = self.arithmetic(expr)?;
        Ok(if matches!(expr.kind, Kind::Text(_)) { text } else { bracketed(&text) })
    }

    fn function(&mut self, call: &Call) -> Result<String> {
        let name = call.name.as_str();
        if let Some((_, before, after)) = FUNCTIONS.iter().find(|(known, ..)| *known == name) {
            return Ok(format!("{before}{}{after}", self.arithmetic(call.only()?)?));
        }
        Ok(match name {
            "log" => {
                let [value, base] = call.bind(["x", "base"])?;
                let log = format!("log({})", self.arithmetic(call.required(value, "a value")?)?);
                base.map_or(Ok(log.clone()), |base| {
                    self.arithmetic(base).map(|base| format!("{log} / log({base})"))
                })?
            }
            "pmin" | "pmax" => {
                let [a, b] = call
                    .bind(["a", "b"])?
                    .map(|given| self.arithmetic(call.required(given, "two values")?));
                format!("{}({}, {})", &name[1..], a?, b?)
            }
            "ifelse" => {
                let [test, yes, no] = call
                    .bind(["test", "yes", "no"])?
                    .map(|given| self.operand(call.required(given, "a test and two values")?));
                format!("{0} * {1} + (1 - {0}) * {2}", test?, yes?, no?)
            }
            "scale" => self.scale(call)?,
            "ns" | "bs" | "te" | "ti" => {
                return call.span.fail("write a spline as `s(x)`, or `t2(x, z)` in several inputs");
            }
            _ if TERMS.contains(&name) => {
                return call
                    .span
                    .fail(format!("`{name}` is a term of its own, and cannot stand here"));
            }
            _ => {
                let hint =
                    did_you_mean(name, FUNCTIONS.iter().map(|(name, ..)| *name).chain(TERMS));
                return call.span.fail(format!("formulas have no function `{name}`{hint}"));
            }
        })
    }

    fn scale(&mut self, call: &Call) -> Result<String> {
        let [value, center, scale] = call.bind(["x", "center", "scale"])?;
        let value = self.operand(call.required(value, "a value")?)?;
        let values = self.values(&value)?;
        let centre = if center.map_or(Ok(true), Expr::flag)? { mean(&values) } else { 0.0 };
        let count = values.len() as f64;
        let squares: f64 = values.iter().map(|own| (own - centre).powi(2)).sum();
        let spread = if scale.map_or(Ok(true), Expr::flag)? {
            (squares / (count - 1.0)).sqrt()
        } else {
            1.0
        };
        if !(spread > 0.0 && sd(&values).is_finite()) {
            return call.span.fail("this is constant, so it cannot be scaled");
        }
        let text = format!("({value} - {centre}) / {spread}");
        let known = self
            .derived
            .iter()
            .find_map(|line| line.strip_prefix("let ")?.strip_suffix(&format!(" = {text};")));
        Ok(known
            .map(String::from)
            .unwrap_or_else(|| self.derive(&format!("scale_{}", plain(&value)), &text)))
    }
}
