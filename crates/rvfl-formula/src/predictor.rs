//! A linear predictor: its population weights, and the sum of all its terms.

use crate::algebra::Expansion;
use crate::arithmetic::bracketed;
use crate::design::terms_text;
use crate::syntax::{Call, Expr, Kind};
use crate::variables::{Side, Variable, combinations};
use crate::writer::{Writer, is_text};
use rvfl_core::stats::mean;
use rvfl_core::{Result, fail, literal};

/// A weight's prior sd, in units of the predictor for each sd of its input (Gelman et al. 2008).
pub const WIDTH: f64 = 2.5;
/// The intercept's is so many times as wide, which leaves no trace of where the inputs have their origin.
const INTERCEPT_WIDENING: f64 = 4.0;

/// What a predictor is of.
#[derive(Clone)]
pub struct Role {
    /// In its parameters' names: nothing for the mean of a lone target, or else such as `sigma_`.
    pub prefix: String,
    /// Its typical value, and the size of a large effect.
    pub centre: f64,
    pub unit: f64,
    /// The scale of the prior on the sd of a group's effects, or of a curve.
    pub spread: f64,
    /// Whether the likelihood has thresholds or a baseline in place of an intercept.
    pub has_own_intercept: bool,
    /// `, classes` if each class has a predictor.
    pub classes: &'static str,
}

impl Role {
    /// Of a log or a logit, which has no units.
    pub fn linked(prefix: String, centre: f64) -> Self {
        Self { prefix, centre, unit: 1.0, spread: WIDTH, has_own_intercept: false, classes: "" }
    }

    /// For the sd of what multiplies a column with this scale.
    pub fn sd_prior(&self, scale: f64) -> String {
        format!("HalfStudentT(3, {})", size(self.spread * scale))
    }
}

pub fn size(value: f64) -> String {
    literal(value, value)
}

pub struct Predictor {
    pub sum: String,
    /// The prior sd that an intercept has, or would have.
    pub intercept_sd: f64,
    /// `ar`, `ma` or `arma`, which only the likelihood can add.
    pub autocorrelation: Option<Call>,
}

/// A term with a latent variable, whose weight is a parameter of its own.
struct LatentTerm {
    name: String,
    value: String,
    /// Arithmetic on columns that is about as large.
    stand_in: String,
}

impl Writer<'_> {
    /// `others` are the columns that `.` stands for.
    pub fn predictor(&mut self, expr: &Expr, others: &[String], role: &Role) -> Result<Predictor> {
        let mut expansion = Expansion::new(expr, others)?;
        expansion.has_intercept |= role.has_own_intercept;
        let side = self.side(&expansion)?;
        let (mut population, mut latent, mut special) = (Vec::new(), Vec::new(), Vec::new());
        for (index, term) in expansion.terms.iter().enumerate() {
            let find = |is_kind: fn(&Variable) -> bool| {
                term.iter().find(|&&variable| is_kind(&side.variables[variable]))
            };
            match find(|own| matches!(own, Variable::Special)).map(|&variable| &expansion.variables[variable]) {
                Some(own) if term.len() > 1 => return own.span.fail("this cannot be in an interaction; a smooth takes `by = …`, and a group's term its own slopes"),
                Some(own) => special.push(own),
                None if find(|own| matches!(own, Variable::Latent(_))).is_some() => latent.extend(self.latent_terms(&side, index, role)?),
                None => population.extend(written_terms(&side, index)?),
            }
        }

        let mut offsets = Vec::new();
        for call in special.iter().filter_map(|own| own.call_of("offset")) {
            offsets.push(self.operand(call.only()?)?);
        }
        let mut role = role.clone();
        for offset in &offsets {
            role.centre -=
                offset.parse().or_else(|_| self.values(offset).map(|values| mean(&values)))?;
        }
        let (mut terms, intercept_sd) =
            self.population(&listed_terms(&population), &latent, expansion.has_intercept, &role)?;
        let mut autocorrelation = None;
        for own in special {
            match &own.kind {
                Kind::Bracketed(inner) => terms.extend(self.group_term(inner, &role)?),
                Kind::Call(call) if ["ar", "ma", "arma"].contains(&call.name.as_str()) => {
                    let earlier = autocorrelation.replace(call.clone());
                    earlier.map_or(Ok(()), |_| {
                        call.span.fail("give the orders together, as in `arma(time, p = 1, q = 1)`")
                    })?;
                }
                Kind::Call(call) if call.name != "offset" => terms.push(self.curve(call, &role)?),
                _ => {}
            }
        }
        terms.extend(offsets);
        Ok(Predictor {
            sum: if terms.is_empty() { "0".into() } else { terms.join(" + ") },
            intercept_sd,
            autocorrelation,
        })
    }

    fn latent_terms(&mut self, side: &Side, term: usize, role: &Role) -> Result<Vec<LatentTerm>> {
        let (mut names, mut values, mut stand_ins) = (Vec::new(), Vec::new(), Vec::new());
        for &variable in &side.expansion.terms[term] {
            if let Variable::Latent(call) = side.variables[variable] {
                let [name, value, stand_in] = self.latent(call, role)?;
                names.push(name);
                values.push(value);
                stand_ins.push(bracketed(&stand_in));
            }
        }
        let of_regressor = |regressor: crate::variables::Regressor| LatentTerm {
            name: format!("{}_{}", names.join("_"), regressor.name).trim_end_matches('_').into(),
            value: regressor.times(&values.join(" * ")),
            stand_in: format!("0 + {}", regressor.times(&stand_ins.join(" * "))),
        };
        Ok(side.regressors(term)?.into_iter().map(of_regressor).collect())
    }

    /// Declares the weights. Returns their terms of the sum, and the intercept's prior sd.
    fn population(
        &mut self,
        terms: &[String],
        latent: &[LatentTerm],
        has_intercept: bool,
        role: &Role,
    ) -> Result<(Vec<String>, f64)> {
        let all: Vec<String> =
            terms.iter().cloned().chain(latent.iter().map(|term| term.stand_in.clone())).collect();
        if all.is_empty() && !has_intercept {
            return Ok((Vec::new(), 0.0));
        }
        let design = self.design(&all, has_intercept)?;
        // Without an intercept, the weights must make up the predictor's level too.
        let unit = if has_intercept { role.unit } else { role.unit.hypot(role.centre) };
        let mut sds: Vec<f64> =
            design.weight_scales().into_iter().map(|scale| WIDTH * unit * scale).collect();
        let of_latent = sds.split_off(sds.len() - latent.len());
        let mut priors: Vec<(String, [f64; 2])> =
            design.labels.into_iter().zip(sds).map(|(label, sd)| (label, [0.0, sd])).collect();
        let intercept_sd = if has_intercept { INTERCEPT_WIDENING * priors[0].1[1] } else { 0.0 };
        if role.has_own_intercept {
            priors.remove(0);
        } else if has_intercept {
            priors[0].1 = [role.centre, intercept_sd];
        }

        let mut sum = Vec::new();
        if !priors.is_empty() {
            let suffix = format!("_{}", role.prefix);
            let map = self.bind(
                format!("design{suffix}").trim_end_matches('_'),
                &terms_text(terms, has_intercept && !role.has_own_intercept),
            );
            let weights = self.fresh(format!("b{suffix}").trim_end_matches('_'));
            self.weights(&weights, &format!("{map}{}", role.classes), &priors)?;
            sum.push(format!("dot({map}, {weights})"));
        }
        for (term, sd) in latent.iter().zip(of_latent) {
            let weight = self.parameter(
                &format!("bsp_{}{}", role.prefix, term.name),
                &format!("Normal(0, {})", size(sd)),
            );
            sum.push(format!("{weight} * {}", term.value));
        }
        Ok((sum, intercept_sd))
    }

    /// From each one's label, and its default mean and sd. One statement holds all the Normal priors.
    fn weights(&mut self, name: &str, axes: &str, defaults: &[(String, [f64; 2])]) -> Result<()> {
        /// A weight whose prior is a `factor` keeps a Normal that is too wide to matter.
        const VAGUE: f64 = 1_000.0;
        let (mut means, mut sds, mut factors) = (Vec::new(), Vec::new(), Vec::new());
        for (label, [mean, sd]) in defaults {
            let of_all = if label == "Intercept" { None } else { self.priors.exactly(name) };
            let mut own = [literal(*mean, sd / (WIDTH * INTERCEPT_WIDENING)), size(*sd)];
            if let Some(law) = self.priors.exactly(&format!("{name}[{label}]")).or(of_all) {
                let (family, arguments) =
                    law.trim_end_matches(')').split_once('(').unwrap_or_default();
                let numbers: Vec<&str> = arguments.split(',').map(str::trim).collect();
                match (family.trim(), &numbers[..]) {
                    ("Normal", [mean, sd])
                        if numbers.iter().all(|number| number.parse::<f64>().is_ok()) =>
                    {
                        own = [mean, sd].map(ToString::to_string)
                    }
                    ("Flat", _) => own[1] = size(VAGUE * sd),
                    ("Normal" | "StudentT" | "Laplace" | "Cauchy" | "SkewNormal", _) => {
                        own[1] = size(VAGUE * sd);
                        factors.push(format!("factor log_density({name}[{label:?}], {law});"));
                    }
                    _ => fail!(
                        Usage,
                        "a weight's prior must be a Normal, a StudentT, a Laplace, a Cauchy, a SkewNormal or Flat, but that of `{name}[{label}]` is `{law}`; for any other, edit what `rvfl model` prints"
                    ),
                }
            }
            let [mean, sd] = own;
            means.push(mean);
            sds.push(sd);
        }
        let [means, sds] = [means, sds].map(|list| {
            if list.iter().all(|own| *own == list[0]) {
                list[0].clone()
            } else {
                format!("[{}]", list.join(", "))
            }
        });
        self.statements.push(format!("{name}[{axes}] ~ Normal({means}, {sds});"));
        self.statements.extend(factors);
        Ok(())
    }
}

/// One factor of an entry of `terms`.
#[derive(Clone)]
struct Factor {
    text: String,
    /// For labels: the arguments of `labels` unless the name alone will do, and whether R keeps the reference level.
    coding: Option<(Option<String>, bool)>,
}

/// The entries of `terms` that a term makes: one for each choice among its variables' columns of numbers.
fn written_terms(side: &Side, term: usize) -> Result<Vec<Vec<Factor>>> {
    let variables = &side.expansion.terms[term];
    let choices = |&variable: &usize| match (
        &side.variables[variable],
        side.has_all_levels(term, variable),
    ) {
        (Variable::Labels { name, column, reference }, has_all) => {
            let arguments = reference
                .as_ref()
                .map(|label| format!("{name}, reference = {label:?}"))
                .or((!is_text(column)).then(|| name.clone()));
            vec![Factor { text: name.clone(), coding: Some((arguments, has_all)) }]
        }
        (other, has_all) => other
            .regressors(has_all)
            .into_iter()
            .map(|own| Factor { text: own.factors.concat(), coding: None })
            .collect(),
    };
    combinations(
        &variables.iter().map(choices).collect::<Vec<_>>(),
        &side.expansion.variables[variables[0]],
    )
}

/// `terms` drops a reference level where it lists the rest of the term. Where R does otherwise, `all` says so.
fn listed_terms(terms: &[Vec<Factor>]) -> Vec<String> {
    let texts = |term: &[Factor], without: Option<usize>| -> Vec<String> {
        term.iter()
            .enumerate()
            .filter(|(place, _)| Some(*place) != without)
            .map(|(_, factor)| factor.text.clone())
            .collect()
    };
    let all: std::collections::HashSet<Vec<String>> =
        terms.iter().map(|term| texts(term, None)).collect();
    let written = |term: &Vec<Factor>| {
        let factor = |(place, Factor { text, coding }): (usize, &Factor)| {
            let would_drop = term.len() == 1 || all.contains(&texts(term, Some(place)));
            match coding {
                Some((arguments, has_all)) if would_drop == *has_all => {
                    format!("labels({}, all = {has_all})", arguments.as_ref().unwrap_or(text))
                }
                Some((Some(arguments), _)) => format!("labels({arguments})"),
                _ => text.clone(),
            }
        };
        term.iter().enumerate().map(factor).collect::<Vec<_>>().join(" * ")
    };
    terms.iter().map(written).collect()
}
