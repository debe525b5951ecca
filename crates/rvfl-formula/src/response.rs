//! One target: what stands left of `~`, its family, and the formulas of that family's arguments.

use crate::family::Family;
use crate::syntax::{Argument, Call, Expr, Kind};
use rvfl_core::Result;
use rvfl_lang::did_you_mean;

const ADDITIONS: [&str; 6] = ["trials", "cens", "trunc", "se", "weights", "mi"];

#[derive(Debug, Clone)]
pub struct Response {
    pub target: Expr,
    pub is_log: bool,
    /// Its classes from lowest to highest, if they are given.
    pub order: Vec<String>,
    /// The status in `Surv(time, status)`.
    pub status: Option<Expr>,
    /// What follows `|`.
    additions: Vec<Call>,
    pub predictor: Expr,
    /// Each further argument's name, with its formula or its constant.
    pub arguments: Vec<(Expr, Given)>,
    pub family: Family,
}

#[derive(Debug, Clone)]
pub enum Given {
    Formula(Expr),
    Constant(f64),
}

/// The column, and the levels of `ordered(x, levels = c(…))` if that is what this is.
pub fn with_order(expr: &Expr) -> Result<(&Expr, Vec<String>)> {
    let Some(call) =
        expr.call().filter(|call| ["ordered", "factor", "as.factor"].contains(&call.name.as_str()))
    else {
        return Ok((expr, Vec::new()));
    };
    let [column, levels, _] = call.bind(["x", "levels", "ordered"])?;
    Ok((
        call.required(column, "a column")?,
        levels.map(Expr::words).transpose()?.unwrap_or_default(),
    ))
}

fn sides(expr: &Expr) -> Result<[&Expr; 2]> {
    expr.split(&["~"])
        .try_into()
        .map_err(|_| expr.span.error("expected a formula with one `~`, as in `y ~ x`"))
}

impl Response {
    /// From the arguments of one `bf`: several if it has `mvbind`.
    pub fn all(arguments: &[Argument], family: &Family) -> Result<Vec<Self>> {
        let (main, rest) = arguments.split_first().expect("the caller has checked");
        if let Some(name) = &main.name {
            return name.fail("a formula has `~` between its sides, as in `y ~ x`");
        }
        let (mut family, mut given) = (family.clone(), Vec::new());
        for Argument { name, value } in rest {
            match name {
                Some(name) if name.text() == "family" => family = Family::new(value)?,
                Some(name) if name.text() == "nl" => return name.fail(
                    "write a nonlinear model in the model language; `rvfl model` prints a start",
                ),
                Some(name) => given.push((
                    Expr { kind: Kind::Name(name.text().into()), span: name.clone() },
                    Given::Constant(value.number()?),
                )),
                None => {
                    let [names, formula] = sides(value)?;
                    given.extend(
                        names
                            .split(&["+"])
                            .into_iter()
                            .map(|name| (name.clone(), Given::Formula(formula.clone()))),
                    );
                }
            }
        }
        let [left, predictor] = sides(&main.value)?;
        let (targets, additions) = match left.split(&["|"])[..] {
            [targets] => (targets, Vec::new()),
            [targets, additions] => {
                (targets, additions.split(&["+"]).into_iter().map(addition).collect::<Result<_>>()?)
            }
            _ => {
                return left.span.fail("join additions with `+`, as in `y | cens(c) + weights(w)`");
            }
        };
        let response = |written: &Expr| {
            let (mut target, order) = with_order(written)?;
            let (mut is_log, mut status) = (false, None);
            match target.call().map(|call| (call, call.name.as_str())) {
                None if matches!(target.kind, Kind::Name(_)) => {}
                Some((call, "log")) => (target, is_log) = (call.only()?, true),
                Some((call, "Surv")) => {
                    let [time, event] = call.bind(["time", "event"])?;
                    (target, status) = (call.required(time, "a time")?, event.cloned());
                }
                Some((call, "cbind")) => return call.span.fail("write `successes | trials(n)` for a binomial, or `mvbind(a, b)` for several targets"),
                _ => return target.span.fail("the target is a column, or its `log`"),
            }
            Ok(Self {
                target: target.clone(),
                is_log,
                order,
                status,
                additions: additions.clone(),
                predictor: predictor.clone(),
                arguments: given.clone(),
                family: family.clone(),
            })
        };
        match targets.call_of("mvbind") {
            Some(call) if call.arguments.is_empty() => call.span.fail("`mvbind` needs the targets"),
            Some(_) => targets.parts().into_iter().map(response).collect(),
            None => Ok(vec![response(targets)?]),
        }
    }

    pub fn addition(&self, name: &str) -> Option<&Call> {
        self.additions.iter().find(|call| call.name == name)
    }

    /// Every expression that reads columns, but for the target.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let formulas = self.arguments.iter().filter_map(|(_, given)| {
            if let Given::Formula(formula) = given { Some(formula) } else { None }
        });
        let added =
            self.additions.iter().flat_map(|call| &call.arguments).map(|argument| &argument.value);
        [&self.predictor].into_iter().chain(formulas).chain(added).chain(&self.status)
    }
}

fn addition(expr: &Expr) -> Result<Call> {
    match expr.call().map(|call| (call, call.name.trim_start_matches("resp_"))) {
        Some((call, "mi")) if !call.arguments.is_empty() => {
            call.span.fail("write a target's known error as `se(sd, sigma = TRUE)`")
        }
        Some((call, name)) if ADDITIONS.contains(&name) => {
            Ok(Call { name: name.into(), ..call.clone() })
        }
        Some((call, "rate")) => call.span.fail("write an exposure as `+ offset(log(exposure))`"),
        other => {
            let hint = did_you_mean(other.map_or("", |(_, name)| name), ADDITIONS);
            expr.span
                .fail(format!("what follows `|` is one of {}{hint}", rvfl_core::listed(ADDITIONS)))
        }
    }
}
