//! Inputs that depend on parameters: a monotonic effect, a value measured with error, and one that may be missing.

use crate::predictor::{Role, WIDTH, size};
use crate::syntax::Call;
use crate::writer::{Writer, indicator, is_text, levels, plain};
use rvfl_core::stats::{mean, sd};
use rvfl_core::{Result, literal};

impl Writer<'_> {
    /// Its name, its value, and arithmetic on columns that is about as large.
    pub fn latent(&mut self, call: &Call, role: &Role) -> Result<[String; 3]> {
        if !role.classes.is_empty() {
            return call.span.fail("this term cannot be in a categorical model");
        }
        match call.name.as_str() {
            "mo" => self.monotonic(call, role),
            "me" => self.mismeasured(call),
            _ => {
                let name = self.read(call.only()?)?;
                Ok([format!("mi{}", plain(&name)), name.clone(), name])
            }
        }
    }

    /// Each step up takes its share of the whole rise, and the weight is the mean step (Bürkner and Charpentier 2020).
    fn monotonic(&mut self, call: &Call, role: &Role) -> Result<[String; 3]> {
        /// That of a vector's length.
        const MOST_STEPS: usize = 100;
        let written = call.only()?;
        let (input, order) = crate::response::with_order(written)?;
        let (name, column) = (self.read(input)?, self.column(input)?);
        let present = levels(column);
        let reached: Vec<String> = if is_text(column) || !order.is_empty() {
            if order.is_empty() && column.order.is_none() {
                return written.span.fail(format!("give the levels' order, as in `mo(ordered({}, levels = c(\"low\", \"high\")))`", input.span.text()));
            }
            let mut order = if order.is_empty() { present.clone() } else { order };
            if let Some(other) = present.iter().find(|level| !order.contains(level)) {
                return written.span.fail(format!("the levels lack `{other}`"));
            }
            order.retain(|level| present.contains(level));
            let at_least = |first: usize| {
                order[first..]
                    .iter()
                    .map(|level| indicator(&name, column, level))
                    .collect::<Vec<_>>()
                    .join(" + ")
            };
            (1..order.len()).map(|first| format!("({})", at_least(first))).collect()
        } else {
            let values: Vec<i64> =
                present.iter().map(|level| level.parse()).collect::<Result<_, _>>().map_err(
                    |_| written.span.error("`mo` needs whole numbers, or ordered labels"),
                )?;
            (values[0]..values[values.len() - 1])
                .take(MOST_STEPS + 1)
                .map(|value| format!("({name} > {value})"))
                .collect()
        };
        let (label, steps) = (format!("mo{}", plain(&name)), reached.len());
        match steps {
            1 => return Ok([label, reached[0].clone(), reached[0].clone()]),
            2..=MOST_STEPS => {}
            _ => {
                return written
                    .span
                    .fail(format!("`mo` needs from 2 to {} levels", MOST_STEPS + 1));
            }
        }
        let shares = self.fresh(&format!("simo_{}{label}", role.prefix));
        let prior = self.priors.of(&shares).unwrap_or_else(|| "Dirichlet(1)".into());
        self.statements.push(format!("{shares}[{steps}] ~ {prior};"));
        let parts: Vec<String> = reached
            .iter()
            .enumerate()
            .map(|(step, reached)| format!("{shares}[{step}] * {reached}"))
            .collect();
        let value = self.bind(
            &format!("{}{label}", role.prefix),
            &format!("{steps} * ({})", parts.join(" + ")),
        );
        Ok([label, value, reached.join(" + ")])
    }

    /// The true values are Normal. Written given its measurement, each one's prior serves a new row too.
    fn mismeasured(&mut self, call: &Call) -> Result<[String; 3]> {
        let [measured, error] = call.bind(["x", "sdx"])?;
        let name = self.read(call.required(measured, "a column")?)?;
        let error = self.operand(call.required(error, "the sd of its error")?)?;
        let label = format!("me{}", plain(&name));
        let value = format!("true_{}", plain(&name));
        if self.of_inputs.iter().any(|line| line.starts_with(&format!("observe {name} "))) {
            return Ok([label, value, name]);
        }
        let values = self.values(&name)?;
        let spread = sd(&values);
        let centre = self.parameter(
            &format!("meanme_{label}"),
            &format!("Normal({}, {})", literal(mean(&values), spread), size(WIDTH * spread)),
        );
        let sd =
            self.parameter(&format!("sdme_{label}"), &format!("HalfStudentT(3, {})", size(spread)));
        let noise = self.fresh(&format!("noise_{label}"));
        self.statements.push(format!("{noise}[row] ~ Normal(0, 1);"));
        let total = format!("pow({sd}, 2) + pow({error}, 2)");
        let share =
            self.bind(&format!("reliability_{label}"), &format!("pow({sd}, 2) / ({total})"));
        let value = self.bind(
            &value,
            &format!(
                "{centre} + {share} * ({name} - {centre}) + sqrt({share}) * {error} * {noise}[row]"
            ),
        );
        self.of_inputs.push(format!("observe {name} ~ Normal({centre}, sqrt({total}));"));
        Ok([label, value, name])
    }
}
