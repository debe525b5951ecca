//! A target's likelihood: its predictor's scale, its family's other arguments, and any truncation or censoring.

use crate::family::{Family, Link};
use crate::predictor::{Role, size};
use crate::response::{Given, Response};
use crate::syntax::{Call, Expr};
use crate::writer::{Writer, indicator, is_text, levels, plain};
use rvfl_core::stats::Running;
use rvfl_core::{Result, listed, log_normal};
use rvfl_data::Source;
use rvfl_lang::{FAR, Unary};

const ARGUMENTS: [&str; 10] =
    ["sigma", "nu", "alpha", "quantile", "shape", "phi", "dispersion", "power", "zi", "hu"];
/// A skew normal's mean less its location, in sds.
const SKEW: &str = "fn skew(alpha) { alpha * sqrt(2 / (3.141592653589793 * (1 + alpha * alpha) - 2 * alpha * alpha)) }";

pub struct Likelihood {
    /// The left of `observe`.
    pub observed: String,
    pub law: String,
    pub mean: String,
    pub sigma: Option<String>,
}

impl Writer<'_> {
    /// `prefix` is in its parameters' names, and `others` are what `.` stands for.
    pub fn likelihood(
        &mut self,
        response: &Response,
        prefix: &str,
        others: &[String],
    ) -> Result<Likelihood> {
        let name = self.read(&response.target)?;
        let observed = if response.is_log { format!("log({name})") } else { name };
        let trials =
            response.addition("trials").map(|call| self.operand(call.only()?)).transpose()?;
        let family = self.family(response, trials.is_some())?;
        let (role, values) = self.role(response, &family, trials.as_deref(), prefix)?;
        let predictor = self.predictor(&response.predictor, others, &role)?;
        let stem = if family.link == Link::Identity { "mu" } else { "eta" };
        let mut eta = self.bind(format!("{stem}_{prefix}").trim_end_matches('_'), &predictor.sum);
        if let Some(call) = &predictor.autocorrelation {
            if !["gaussian", "student"].contains(&family.name) || family.link != Link::Identity {
                return call.span.fail("this needs the family `gaussian` or `student`; for others, add an `AR1` to what `rvfl model` prints");
            }
            eta = self.autocorrelated(call, &observed, &eta, prefix)?;
        }

        let mean = family.link.inverse(&eta);
        let mut law = family
            .likelihood
            .replace("{mu}", &mean)
            .replace("{eta}", &eta)
            .replace("{trials}", &trials.unwrap_or_default());
        if let Some((name, _)) = response.arguments.iter().find(|(name, _)| {
            !(ARGUMENTS.contains(&name.span.text()) && family.takes(name.span.text()))
        }) {
            let own: Vec<&str> = ARGUMENTS.into_iter().filter(|own| family.takes(own)).collect();
            let own = if own.is_empty() {
                "it has only a mean".into()
            } else {
                format!("it has {}", listed(own))
            };
            return name.span.fail(format!(
                "`{}` has no argument `{}`; {own}",
                family.name,
                name.span.text()
            ));
        }
        let mut sigma = None;
        for argument in ARGUMENTS.into_iter().filter(|argument| family.takes(argument)) {
            let text = match (argument, response.addition("se")) {
                ("sigma", Some(call)) => self.known_error(call, |writer| {
                    writer.argument(response, argument, &values, prefix, others)
                })?,
                _ => self.argument(response, argument, &values, prefix, others)?,
            };
            law = law.replace(&format!("{{{argument}}}"), &text);
            sigma = sigma.or((argument == "sigma").then_some(text));
        }
        if family.takes("cuts") {
            let cuts = self.fresh(format!("cuts_{prefix}").trim_end_matches('_'));
            let prior = self
                .priors
                .of(&cuts)
                .unwrap_or_else(|| format!("Normal(0, {})", size(predictor.intercept_sd)));
            self.statements.push(format!("{cuts}[thresholds] ~ {prior};"));
            let order = if response.order.is_empty() {
                String::new()
            } else {
                format!(", order = {:?}", response.order)
            };
            law = law.replace("{cuts}", &format!("{cuts}{order}"));
        }
        self.declarations.extend(family.takes("alpha").then(|| SKEW.into()));
        if let Some(call) = response.addition("trunc") {
            let mut bounds = String::new();
            for (name, bound) in ["lower", "upper"].into_iter().zip(call.bind(["lb", "ub"])?) {
                bounds.extend(
                    bound
                        .filter(|own| !own.span.text().ends_with("Inf"))
                        .map(|own| self.arithmetic(own))
                        .transpose()?
                        .map(|text| format!(", {name} = {text}")),
                );
            }
            law = format!("Truncated({law}{bounds})");
        }
        law = match self.censoring(response, &observed)? {
            None => law,
            Some(censoring) if family.name == "cox" => format!("Cox({eta}, {censoring})"),
            Some(censoring) => format!("Censored({law}, {censoring})"),
        };
        Ok(Likelihood { observed, law, mean, sigma })
    }

    /// The response's own, once it is known to suit the target and the additions.
    fn family(&self, response: &Response, has_trials: bool) -> Result<Family> {
        let (family, target, column) =
            (&response.family, &response.target, self.column(&response.target)?);
        for (addition, argument) in [("trials", "trials"), ("se", "sigma")] {
            if let Some(call) = response.addition(addition).filter(|_| !family.takes(argument)) {
                return call
                    .span
                    .fail(format!("`{addition}` does not apply to the family `{}`", family.name));
            }
        }
        let name = target.span.text();
        match family.name {
            // As in `glm`.
            "binomial" if !has_trials && !family.takes("zi") && levels(column).len() <= 2 => {
                Ok(Family { link: family.link, ..Family::named("bernoulli").expect("it is listed").0 })
            }
            _ if family.takes("trials") && !has_trials => target.span.fail(format!("give the number of trials, as in `{name} | trials(n)`")),
            "cumulative" if is_text(column) && response.order.is_empty() && column.order.is_none() => {
                target.span.fail(format!("give the classes' order, as in `ordered({name}, levels = c({}))`", levels(column).iter().map(|level| format!("{level:?}")).collect::<Vec<_>>().join(", ")))
            }
            "bernoulli" | "categorical" | "cumulative" => Ok(family.clone()),
            _ if is_text(column) => target.span.fail("this target holds text, so its family must be `bernoulli`, `categorical` or `cumulative`"),
            _ => Ok(family.clone()),
        }
    }

    /// That of the mean's predictor, with the target's values as the family's `sigma` measures them.
    fn role(
        &self,
        response: &Response,
        family: &Family,
        trials: Option<&str>,
        prefix: &str,
    ) -> Result<(Role, Running)> {
        let (table, column) = (self.data.head(), self.column(&response.target)?);
        let mut role = Role::linked(prefix.into(), 0.0);
        role.has_own_intercept = matches!(family.name, "cox" | "cumulative");
        role.classes = if family.name == "categorical" { ", classes" } else { "" };
        if is_text(column) || role.has_own_intercept || !role.classes.is_empty() {
            return Ok((role, Running::default()));
        }
        let (targets, weights) = (
            table.numbers(&column.name)?,
            table.row_weights(self.data.roles().weights.as_deref())?,
        );
        let summary = |transform: &dyn Fn(f64) -> f64| {
            let mut running = Running::default();
            let logs = usize::from(response.is_log) + usize::from(family.name == "lognormal");
            let values =
                targets.iter().map(|&y| transform((0..logs).fold(y, |value, _| value.ln())));
            values
                .zip(&weights)
                .filter(|(value, weight)| value.is_finite() && **weight > 0.0)
                .for_each(|(value, &weight)| running.add(value, weight));
            running
        };
        let values = summary(&|y| y);
        match family.link {
            Link::Log => {
                (role.centre, role.unit) = (values.mean.ln(), summary(&f64::ln).spread().max(1.0))
            }
            link if link.is_of_chances() => {
                let share = match trials {
                    Some(trials) => {
                        values.mean
                            / trials.parse().or_else(|_| {
                                self.values(trials).map(|all| rvfl_core::stats::mean(&all))
                            })?
                    }
                    None if family.name == "bernoulli" => {
                        (values.mean - values.least) / values.width()
                    }
                    None => values.mean,
                };
                role.centre = Unary::Logit.apply(share);
            }
            link => {
                let linked = summary(&|y| match link {
                    Link::Inverse => y.recip(),
                    Link::Sqrt => y.sqrt(),
                    _ => y,
                });
                (role.centre, role.unit, role.spread) =
                    (linked.mean, spread(&linked), spread(&linked));
            }
        }
        // A target that is all zeros has no typical log.
        role.centre = Some(role.centre).filter(|centre| centre.is_finite()).unwrap_or(0.0);
        Ok((role, values))
    }

    /// One of the family's further arguments: a parameter, a constant, or a predictor behind brms's link.
    fn argument(
        &mut self,
        response: &Response,
        name: &str,
        values: &Running,
        prefix: &str,
        others: &[String],
    ) -> Result<String> {
        let dispersion = spread(values).powi(2) / values.mean.abs().powf(1.5);
        let (prior, link, centre) = match name {
            "sigma" => (
                format!("HalfStudentT(3, {})", size(spread(values))),
                "exp({})",
                spread(values).ln(),
            ),
            "nu" => ("Truncated(Gamma(2, 0.1), lower = 1)".into(), "(1 + exp({}))", 2.0),
            "alpha" => ("Normal(0, 4)".into(), "{}", 0.0),
            "shape" | "phi" => ("LogNormal(1, 2.5)".into(), "exp({})", 1.0),
            "dispersion" => (log_normal(dispersion, 3.0), "exp({})", dispersion.ln()),
            // Nearer to 1, the density is a row of spikes.
            "power" => ("Uniform(1.05, 1.95)".into(), "(1 + sigmoid({}))", 0.0),
            _ => ("Beta(1, 1)".into(), "sigmoid({})", 0.0),
        };
        let own_name = format!("{name}_{prefix}").trim_end_matches('_').to_owned();
        match response
            .arguments
            .iter()
            .find(|(own, _)| own.span.text() == name)
            .map(|(_, given)| given)
        {
            None => Ok(self.parameter(&own_name, &prior)),
            Some(Given::Constant(value)) => Ok(value.to_string()),
            Some(Given::Formula(formula)) => {
                let predictor =
                    self.predictor(formula, others, &Role::linked(format!("{own_name}_"), centre))?;
                predictor
                    .autocorrelation
                    .map_or(Ok(()), |call| call.span.fail("only the mean can be autocorrelated"))?;
                Ok(self.bind(&own_name, &link.replace("{}", &predictor.sum)))
            }
        }
    }

    /// `se(sd)` is the whole of the noise, unless `sigma = TRUE` adds an unknown part.
    fn known_error(
        &mut self,
        call: &Call,
        unknown: impl FnOnce(&mut Self) -> Result<String>,
    ) -> Result<String> {
        let [known, has_sigma] = call.bind(["x", "sigma"])?;
        let known = self.operand(call.required(known, "a column of standard errors")?)?;
        Ok(if has_sigma.map_or(Ok(false), Expr::flag)? {
            format!("sqrt(pow({known}, 2) + pow({}, 2))", unknown(self)?)
        } else {
            known
        })
    }

    /// ARMA in the residuals, which are zero before each series starts. Returns the name of the new mean.
    fn autocorrelated(
        &mut self,
        call: &Call,
        observed: &str,
        mean: &str,
        prefix: &str,
    ) -> Result<String> {
        const MOST_ORDER: usize = 12;
        let [time, group, p, q] = call.bind(["time", "gr", "p", "q"])?;
        let columns = [call.required(time, "a column of times")?]
            .into_iter()
            .chain(group.into_iter().flat_map(|group| group.split(&[":"])));
        let columns: Vec<String> = columns.map(|own| self.read(own)).collect::<Result<_>>()?;
        self.declarations.insert(format!("time {};", columns.join(", ")));
        let expected = self.fresh(format!("expected_{prefix}").trim_end_matches('_'));
        let mut sum = mean.to_owned();
        for (kind, order, baseline) in [("ar", p, mean), ("ma", q, &expected)] {
            let order = match order {
                Some(order) if order.number()? == 0.0 => 0,
                Some(order) => order.count(MOST_ORDER)?,
                None => usize::from(call.name.contains(kind)),
            };
            for lag in 1..=order {
                let weight = self.parameter(
                    &format!("{kind}_{prefix}{lag}"),
                    if order == 1 { "Uniform(-1, 1)" } else { "Normal(0, 1)" },
                );
                sum += &format!(" + {weight} * lag({observed} - {baseline}, {lag}, first = 0)");
            }
        }
        self.statements.push(format!("let {expected} = {sum};"));
        Ok(expected)
    }

    /// The arguments of `Censored`, if any row is.
    fn censoring(&mut self, response: &Response, observed: &str) -> Result<Option<String>> {
        if let Some(status) = &response.status {
            let text = self.operand(status)?;
            // `Surv` takes 0 and 1, or 1 and 2.
            let values = self.values(&text)?;
            let censored = f64::from(values.contains(&2.0));
            if values.iter().any(|&value| value != censored && value != censored + 1.0) {
                return status
                    .span
                    .fail("a status is 0 for a censored time and 1 for an event, or 1 and 2");
            }
            return Ok(values.contains(&censored).then(|| format!("right = {text} == {censored}")));
        }
        let Some(call) = response.addition("cens") else { return Ok(None) };
        let [codes, end] = call.bind(["x", "y2"])?;
        let [left, right, within] =
            self.censored_rows(call.required(codes, "a column of codes")?)?;
        let Some(within) = within else {
            let sides: Vec<String> = [("left", left), ("right", right)]
                .into_iter()
                .filter_map(|(side, rows)| Some(format!("{side} = {}", rows?)))
                .collect();
            return Ok((!sides.is_empty()).then(|| sides.join(", ")));
        };
        let end = self.operand(call.required(end, "the intervals' upper ends, as `y2`")?)?;
        let [below, above] = [("-", left), ("+", right)].map(|(sign, rows)| {
            rows.map(|rows| format!(" {sign} {FAR:e} * {rows}")).unwrap_or_default()
        });
        Ok(Some(format!(
            "interval = ({observed}{below}, {observed} + {within} * ({end} - {observed}){above})"
        )))
    }

    /// The conditions for left, right and interval censoring, each if some row has it.
    fn censored_rows(&mut self, codes: &Expr) -> Result<[Option<String>; 3]> {
        const WORDS: [&[&str]; 4] =
            [&["left"], &["right", "true"], &["interval"], &["none", "false"]];
        const NUMBERS: [f64; 4] = [-1.0, 1.0, 2.0, 0.0];
        const RULE: &str =
            "censoring is coded as -1, 0, 1 and 2, or as left, none, right and interval";
        let text = self.operand(codes)?;
        if let Some(column) = self.column(codes).ok().filter(|column| is_text(column)) {
            let levels = levels(column);
            let is_among = |words: &[&str], level: &String| {
                words.contains(&plain(level).to_lowercase().as_str())
            };
            if !levels.iter().all(|level| is_among(&WORDS.concat(), level)) {
                return codes.span.fail(RULE);
            }
            return Ok([0, 1, 2].map(|side| {
                levels
                    .iter()
                    .find(|level| is_among(WORDS[side], level))
                    .map(|level| indicator(&text, column, level))
            }));
        }
        let values = self.values(&text)?;
        if !values.iter().all(|value| NUMBERS.contains(value)) {
            return codes.span.fail(RULE);
        }
        Ok([0, 1, 2].map(|side| {
            values.contains(&NUMBERS[side]).then(|| format!("({text} == {})", NUMBERS[side]))
        }))
    }
}

/// The sd or, for a constant, its size.
fn spread(values: &Running) -> f64 {
    [values.spread(), values.mean.abs()].into_iter().find(|own| own.is_normal()).unwrap_or(1.0)
}
