//! Internal to `rvfl`, with no stable interface: compiles brms's formulas to model text, with priors that scale with a table.

mod algebra;
mod arithmetic;
mod curves;
mod design;
mod family;
mod groups;
mod latent;
mod likelihood;
mod predictor;
mod priors;
mod response;
mod syntax;
mod variables;
mod writer;

use family::Family;
use indexmap::IndexSet;
use likelihood::Likelihood;
use priors::Priors;
use response::Response;
use rvfl_core::{FORMULA_HEADING, Finding, Result, Warning};
use rvfl_data::{Data, Source, Table, WeightKind};
use syntax::{Argument, Expr, Kind};
use writer::{Writer, plain};

/// A formula that has been parsed, and has yet to see a table.
#[derive(Debug, Clone)]
pub struct Formula {
    text: String,
    responses: Vec<Response>,
    /// What `set_rescor` says.
    shares_noise: Option<Expr>,
    priors: Priors,
}

/// A formula on one table.
pub struct Compiled {
    /// The model's text.
    pub source: String,
    /// The rows to fit it to, with their roles.
    pub data: Data,
    /// Of any rows that were left out.
    pub warning: Option<Warning>,
}

impl Formula {
    /// The error shows the word at fault.
    pub fn parse(text: &str, family: &str, priors: &[&str]) -> Result<Self> {
        let family = match &syntax::parse(family, "family")?[..] {
            [Argument { name: None, value }] => Family::new(value)?,
            other => return other[0].value.span.fail("expected one family; several targets can each have one, as in `bf(y ~ x, family = poisson)`"),
        };
        let arguments = syntax::parse(text, "formula")?;
        let mut formula = Self {
            text: text.into(),
            responses: Vec::new(),
            shares_noise: None,
            priors: Priors::new(priors)?,
        };
        match &arguments[..] {
            [Argument { name: None, value }] if value.split(&["~"]).len() == 1 => {
                value.split(&["+"]).into_iter().try_for_each(|part| formula.add(part, &family))?
            }
            _ => formula.responses = Response::all(&arguments, &family)?,
        }
        if formula.responses.is_empty() {
            return arguments[0].value.span.fail("expected a formula, as in `y ~ x`");
        }
        Ok(formula)
    }

    /// One part of `bf(…) + bf(…) + set_rescor(…)`.
    fn add(&mut self, part: &Expr, family: &Family) -> Result<()> {
        match part.call().map(|call| (call, call.name.as_str())) {
            Some((call, "bf" | "brmsformula")) if !call.arguments.is_empty() => {
                self.responses.extend(Response::all(&call.arguments, family)?)
            }
            Some((call, "set_rescor")) => self.shares_noise = call.bind(["rescor"])?[0].cloned(),
            _ => {
                return part
                    .span
                    .fail("expected a formula, as in `y ~ x` or `bf(y ~ x, sigma ~ x)`");
            }
        }
        Ok(())
    }

    /// A comment that holds the formula.
    pub fn heading(&self) -> String {
        format!("{FORMULA_HEADING}{}", self.text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Rows that lack an input are left out, as in lme4 and brms.
    pub fn compile(&self, data: &Data) -> Result<Compiled> {
        let table = data.table()?;
        let (data, mut heading) = self.with_weights(data.with_table(table.clone()))?;
        let roles = data.roles();
        let targets: Vec<&str> =
            self.responses.iter().filter_map(|own| column_named(&own.target, &table)).collect();
        let is_other = |name: &String| {
            !targets.contains(&name.as_str())
                && !roles.ignored.iter().chain(&roles.weights).any(|own| own == name)
        };
        let others: Vec<String> = table
            .columns
            .iter()
            .filter(|own| !own.is_index)
            .map(|own| own.name.clone())
            .filter(is_other)
            .collect();

        let mut inputs = IndexSet::new();
        self.responses
            .iter()
            .flat_map(Response::expressions)
            .try_for_each(|expr| add_inputs(expr, &table, &targets, &others, &mut inputs))?;
        let incomplete: Vec<_> = inputs
            .iter()
            .filter(|name| table.complete(name).is_err())
            .filter_map(|name| table.find(name))
            .collect();
        let complete =
            table.filter(|row| incomplete.iter().all(|column| !column.values.is_missing(row)));
        let columns = incomplete.iter().map(|column| column.name.clone()).collect();
        let warning = (complete.len() < table.len()).then(|| {
            Finding::IncompleteRows { rows: table.len() - complete.len(), columns }.into()
        });

        // The priors, and the levels that they list, come from the rows that count.
        let fitted = rvfl_data::Labelled {
            data: &data.with_table(complete.clone()),
            targets: targets.clone(),
            weights: roles.weights.as_deref(),
        }
        .table()?;
        if fitted.is_empty() {
            rvfl_core::fail!(Data, "no row has a target and all of the formula's inputs");
        }
        let fitted = data.with_table(fitted);
        let mut writer = Writer::new(&fitted, self.priors.clone());
        self.write(&mut writer, &others)?;
        heading.insert_str(0, &self.heading());
        Ok(Compiled { source: writer.finish(&heading)?, data: data.with_table(complete), warning })
    }

    /// With a comment for the model's text, which cannot name weights itself.
    fn with_weights(&self, data: Data) -> Result<(Data, String)> {
        let mut all = self.responses.iter().map(|response| response.addition("weights"));
        let Some(call) = all.clone().flatten().next() else { return Ok((data, String::new())) };
        let column = Writer::new(&data, Priors::default()).column(call.only()?)?.name.clone();
        let is_same = |own: Option<&syntax::Call>| {
            own.and_then(|own| column_named(own.only().ok()?, data.head())) == Some(&column)
        };
        if !all.all(is_same) || data.roles().weights.as_ref().is_some_and(|given| *given != column)
        {
            return call.span.fail("a row has one weight, for all its targets");
        }
        let kind = data.roles().weight_kind.unwrap_or(WeightKind::Frequency);
        Ok((
            data.weights(&column)?.weight_kind(kind),
            format!("\n// As a file, it needs --weights {column:?} --weight-kind frequency."),
        ))
    }

    fn write(&self, writer: &mut Writer, others: &[String]) -> Result<()> {
        if let [only] = &self.responses[..] {
            writer.call_y(writer.column(&only.target)?);
        }
        let mut likelihoods = Vec::new();
        for response in &self.responses {
            let prefix = if self.responses.len() == 1 {
                String::new()
            } else {
                plain(&writer.read(&response.target)?) + "_"
            };
            likelihoods.push(writer.likelihood(response, &prefix, others)?);
        }
        if !self.shares_noise(&likelihoods)? {
            writer.statements.extend(
                likelihoods.iter().map(|own| format!("observe {} ~ {};", own.observed, own.law)),
            );
            return Ok(());
        }
        let rho = writer.parameter("rescor", &format!("LKJ({}, 1)", likelihoods.len()));
        let list = |part: fn(&Likelihood) -> &str| {
            likelihoods.iter().map(part).collect::<Vec<_>>().join(", ")
        };
        let [targets, means, sds] = [
            list(|own| &own.observed),
            list(|own| &own.mean),
            list(|own| own.sigma.as_deref().unwrap_or_default()),
        ];
        writer
            .statements
            .push(format!("observe ({targets}) ~ MultiNormal([{means}], [{sds}], {rho});"));
        Ok(())
    }

    /// Plain Gaussian targets do by default, unless one is an input of another.
    fn shares_noise(&self, likelihoods: &[Likelihood]) -> Result<bool> {
        let is_read = |target: &Expr| {
            self.responses.iter().any(|response| mentions(&response.predictor, target.span.text()))
        };
        let is_plain = |(response, own): (&Response, &Likelihood)| {
            own.law.starts_with("Normal(") && !response.is_log && !is_read(&response.target)
        };
        let can_share =
            likelihoods.len() > 1 && self.responses.iter().zip(likelihoods).all(is_plain);
        match &self.shares_noise {
            Some(flag) if flag.flag()? && !can_share => flag.span.fail("only Gaussian targets can share their noise, without `log`, `cens` or `trunc`, and if none is another's input"),
            Some(flag) => flag.flag(),
            None => Ok(can_share),
        }
    }
}

fn column_named<'a>(expr: &Expr, table: &'a Table) -> Option<&'a str> {
    let Kind::Name(name) = &expr.kind else { return None };
    table.find(name).map(|column| column.name.as_str())
}

fn mentions(expr: &Expr, name: &str) -> bool {
    expr.span.text() == name || expr.parts().into_iter().any(|part| mentions(part, name))
}

/// The columns that a row must have.
fn add_inputs(
    expr: &Expr,
    table: &Table,
    targets: &[&str],
    others: &[String],
    inputs: &mut IndexSet<String>,
) -> Result<()> {
    if let Some(call) = expr.call_of("mi") {
        let column = call.only()?;
        if column_named(column, table)
            .is_some_and(|name| !targets.contains(&name) || targets.len() == 1)
        {
            return call.span.fail(format!(
                "`{0}` needs a model of its own, as in `bf(y ~ mi({0})) + bf({0} | mi() ~ 1)`",
                column.span.text()
            ));
        }
        return Ok(());
    }
    match column_named(expr, table) {
        Some(name) if targets == [name] => {
            return expr.span.fail("the target cannot be its own input");
        }
        Some(name) => _ = inputs.insert(name.into()),
        None if expr.span.text() == "." => inputs.extend(others.iter().cloned()),
        None => {}
    }
    expr.parts().into_iter().try_for_each(|part| add_inputs(part, table, targets, others, inputs))
}
