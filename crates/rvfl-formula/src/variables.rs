//! What a formula's variables are, and the columns that a term of them has.

use crate::algebra::Expansion;
use crate::arithmetic::{bracketed, is_logical};
use crate::syntax::{Call, Expr, Kind};
use crate::writer::{Writer, indicator, is_text, levels, plain};
use rvfl_core::Result;
use rvfl_core::stats::mean;
use rvfl_data::Column;
use rvfl_linalg::dot;

pub enum Variable<'a> {
    /// One or more columns of numbers.
    Numbers(Vec<String>),
    Logical(String),
    Labels {
        name: String,
        column: &'a Column,
        reference: Option<String>,
    },
    /// `mo`, `me` or `mi`, whose value depends on parameters.
    Latent(&'a Call),
    /// A group's term, a smooth or the like, which has parameters of its own.
    Special,
}

/// One column of a design.
#[derive(Clone)]
pub struct Regressor {
    /// For the names of its parameters.
    pub name: String,
    /// As model text. The intercept has none.
    pub factors: Vec<String>,
}

impl Regressor {
    pub fn intercept() -> Self {
        Self { name: "Intercept".into(), factors: Vec::new() }
    }

    fn of(text: &str) -> Self {
        Self { name: plain(text), factors: vec![bracketed(text)] }
    }

    /// The product of some model text with it.
    pub fn times(&self, text: &str) -> String {
        [&[text.to_owned()], &self.factors[..]].concat().join(" * ")
    }
}

/// Every choice of one from each list, with the first varying fastest.
pub fn combinations<T: Clone>(lists: &[Vec<T>], term: &Expr) -> Result<Vec<Vec<T>>> {
    /// That of the columns of `terms`.
    const MOST: usize = 10_000;
    if lists.iter().fold(1_usize, |count, list| count.saturating_mul(list.len())) > MOST {
        return term.span.fail(format!("this term has more than {MOST} columns"));
    }
    let extended = |all: Vec<Vec<T>>, list: &Vec<T>| {
        list.iter()
            .flat_map(|last| {
                all.iter().map(move |own| [&own[..], std::slice::from_ref(last)].concat())
            })
            .collect()
    };
    Ok(lists.iter().fold(vec![Vec::new()], extended))
}

impl Variable<'_> {
    fn is_factor(&self) -> bool {
        matches!(self, Self::Labels { .. } | Self::Logical(_))
    }

    /// A latent variable has none of its own.
    pub fn regressors(&self, has_all_levels: bool) -> Vec<Regressor> {
        match self {
            Self::Numbers(columns) => columns.iter().map(|text| Regressor::of(text)).collect(),
            Self::Logical(text) if has_all_levels => {
                vec![Regressor::of(&format!("1 - {}", bracketed(text))), Regressor::of(text)]
            }
            Self::Logical(text) => vec![Regressor::of(text)],
            Self::Labels { name, column, reference } => {
                let levels = levels(column);
                let dropped = reference.as_ref().or(levels.first()).filter(|_| !has_all_levels);
                let of_level = |level: &String| Regressor {
                    name: plain(name) + &plain(level),
                    factors: vec![indicator(name, column, level)],
                };
                levels.iter().filter(|&level| Some(level) != dropped).map(of_level).collect()
            }
            Self::Latent(_) | Self::Special => {
                vec![Regressor { name: String::new(), factors: Vec::new() }]
            }
        }
    }
}

/// One side of a formula, read against the table.
pub struct Side<'a> {
    pub expansion: &'a Expansion,
    pub variables: Vec<Variable<'a>>,
}

impl Side<'_> {
    /// Whether a factor keeps its reference level in a term. Without an intercept, the first factor of all stands in for one.
    pub fn has_all_levels(&self, term: usize, factor: usize) -> bool {
        let mut all =
            self.expansion.terms.iter().enumerate().flat_map(|(term, variables)| {
                variables.iter().map(move |&variable| (term, variable))
            });
        let is_first =
            all.find(|&(_, variable)| self.variables[variable].is_factor()) == Some((term, factor));
        !self.expansion.has_margin(term, factor) || is_first && !self.expansion.has_intercept
    }

    /// A term's columns, one by one.
    pub fn regressors(&self, term: usize) -> Result<Vec<Regressor>> {
        let variables = &self.expansion.terms[term];
        let lists: Vec<_> = variables
            .iter()
            .map(|&variable| {
                self.variables[variable].regressors(self.has_all_levels(term, variable))
            })
            .collect();
        let product = |parts: Vec<Regressor>| Regressor {
            name: plain(&parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join("_")),
            factors: parts.into_iter().flat_map(|part| part.factors).collect(),
        };
        Ok(combinations(&lists, &self.expansion.variables[variables[0]])?
            .into_iter()
            .map(product)
            .collect())
    }
}

impl<'d> Writer<'d> {
    pub fn side<'a>(&mut self, expansion: &'a Expansion) -> Result<Side<'a>>
    where
        'd: 'a,
    {
        let variable = |(index, expr): (usize, &'a Expr)| match expansion
            .terms
            .iter()
            .any(|term| term.contains(&index))
        {
            true => self.variable(expr),
            false => Ok(Variable::Special),
        };
        Ok(Side {
            expansion,
            variables: expansion
                .variables
                .iter()
                .enumerate()
                .map(variable)
                .collect::<Result<_>>()?,
        })
    }

    pub fn variable<'a>(&mut self, expr: &'a Expr) -> Result<Variable<'a>>
    where
        'd: 'a,
    {
        let call = match &expr.kind {
            Kind::Name(_) if is_text(self.column(expr)?) => return self.labels(expr, None),
            Kind::Bracketed(_) => return Ok(Variable::Special),
            Kind::Call(call) if !is_logical(expr) => call,
            _ if is_logical(expr) => return self.arithmetic(expr).map(Variable::Logical),
            _ => return Ok(Variable::Numbers(vec![self.arithmetic(expr)?])),
        };
        Ok(match call.name.as_str() {
            "factor" | "as.factor" => {
                let [column, levels] = call.bind(["x", "levels"])?;
                self.labels(
                    call.required(column, "a column")?,
                    levels.map(Expr::words).transpose()?.map(|mut all| all.swap_remove(0)),
                )?
            }
            "relevel" => {
                let [factor, reference] = call.bind(["x", "ref"])?;
                let factor = call.required(factor, "a factor")?;
                let column = factor.call_of("factor").map_or(Ok(factor), Call::only)?;
                self.labels(column, Some(call.required(reference, "`ref`")?.word()?))?
            }
            "poly" => Variable::Numbers(self.polynomials(call)?),
            "mo" | "me" | "mi" => Variable::Latent(call),
            "offset" | "s" | "t2" | "gp" | "rvfl" | "car" | "ar" | "ma" | "arma" => {
                Variable::Special
            }
            _ => Variable::Numbers(vec![self.arithmetic(expr)?]),
        })
    }

    fn labels(&mut self, expr: &Expr, reference: Option<String>) -> Result<Variable<'d>> {
        let column = self.column(expr)?;
        if let Some(reference) = reference.as_ref().filter(|label| !levels(column).contains(label))
        {
            return expr.span.fail(format!(
                "`{reference}` is not one of its levels, which are {}",
                rvfl_core::listed(levels(column))
            ));
        }
        Ok(Variable::Labels { name: self.read(expr)?, column, reference })
    }

    /// Orthonormal over the training rows, by their three-term recurrence (Kennedy and Gentle 1980), unless they are `raw`.
    fn polynomials(&mut self, call: &Call) -> Result<Vec<String>> {
        const MOST_DEGREE: usize = 20;
        /// What is left of a power that the lower ones span, as a share of its length.
        const ROUNDING: f64 = 1e-10;
        let [value, degree, raw] = call.bind(["x", "degree", "raw"])?;
        let value = self.operand(call.required(value, "a column")?)?;
        let degree = degree.map_or(Ok(1), |degree| degree.count(MOST_DEGREE))?;
        if raw.map_or(Ok(false), Expr::flag)? {
            return Ok((1..=degree)
                .map(
                    |power| {
                        if power == 1 { value.clone() } else { format!("pow({value}, {power})") }
                    },
                )
                .collect());
        }
        let values = self.values(&value)?;
        let (middle, constant) = (mean(&values), (values.len() as f64).sqrt().recip());
        let mut names = vec!["0".to_owned(), constant.to_string()];
        let (mut before, mut last, mut length) =
            (vec![0.0; values.len()], vec![constant; values.len()], 0.0);
        for power in 1..=degree {
            let raised: Vec<f64> =
                values.iter().zip(&last).map(|(value, last)| (value - middle) * last).collect();
            let shift = dot(&raised, &last);
            let next: Vec<f64> = (0..values.len())
                .map(|row| raised[row] - shift * last[row] - length * before[row])
                .collect();
            let text = format!(
                "(({value} - {}) * {} - {length} * {})",
                middle + shift,
                names[power],
                names[power - 1]
            );
            length = dot(&next, &next).sqrt();
            if length <= ROUNDING * dot(&raised, &raised).sqrt() {
                return call
                    .span
                    .fail("the degree must be less than the number of distinct values");
            }
            names.push(
                self.derive(
                    &format!("poly_{}_{power}", plain(&value)),
                    &format!("{text} / {length}"),
                ),
            );
            (before, last) = (last, next.into_iter().map(|own| own / length).collect());
        }
        Ok(names.split_off(2))
    }
}
