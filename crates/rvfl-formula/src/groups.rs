//! Group-level terms: `(x | g)`, `(x || g)`, `(1 | a/b)` and `(1 | mm(a, b))`.

use crate::algebra::Expansion;
use crate::design::terms_text;
use crate::predictor::Role;
use crate::syntax::{Call, Expr, Kind};
use crate::variables::{Regressor, Variable};
use crate::writer::{Writer, indicator, levels, plain};
use rvfl_core::stats::{mean, sd};
use rvfl_core::{Result, literal};

/// What effects vary over.
struct Grouping {
    /// For the names of its parameters.
    name: String,
    /// What stands between their brackets.
    axis: String,
    /// Whether that is a map, which has each row's share in each level.
    is_shared: bool,
}

impl Grouping {
    fn effect(&self, parameter: &str) -> String {
        if self.is_shared {
            format!("dot({}, {parameter})", self.axis)
        } else {
            format!("{parameter}[{}]", self.axis)
        }
    }
}

impl Writer<'_> {
    /// From what is inside the brackets. Returns terms of the predictor.
    pub fn group_term(&mut self, expr: &Expr, role: &Role) -> Result<Vec<String>> {
        let Kind::Chain(effects, rest) = &expr.kind else {
            unreachable!("only a chain of bars is a variable in brackets")
        };
        let [(bar, groups)] = &rest[..] else {
            return expr
                .span
                .fail("effects cannot be correlated between formulas; write `(x | g)`");
        };
        let expansion = Expansion::new(effects, &[])?;
        let side = self.side(&expansion)?;
        let mut regressors = Vec::from_iter(expansion.has_intercept.then(Regressor::intercept));
        for (index, term) in expansion.terms.iter().enumerate() {
            if let Some(&other) = term.iter().find(|&&own| {
                matches!(side.variables[own], Variable::Latent(_) | Variable::Special)
            }) {
                return expansion.variables[other].span.fail(
                    "a group's effects can only be those of columns, and of arithmetic on them",
                );
            }
            regressors.extend(side.regressors(index)?);
        }
        if regressors.is_empty() {
            return effects.span.fail("this leaves the group no effects");
        }
        let mut terms = Vec::new();
        for grouping in self.groupings(groups)? {
            terms.extend(self.effects(
                &grouping,
                &regressors,
                *bar == "|" && regressors.len() > 1,
                role,
            )?);
        }
        Ok(terms)
    }

    /// `(1 | g)`, for a term that stands for one.
    pub fn group_intercept(&mut self, group: &Expr, role: &Role) -> Result<String> {
        let grouping = self.groupings(group)?.swap_remove(0);
        Ok(self.effects(&grouping, &[Regressor::intercept()], false, role)?.concat())
    }

    fn groupings(&mut self, expr: &Expr) -> Result<Vec<Grouping>> {
        if let Some(call) = expr.call_of("mm") {
            return Ok(vec![self.memberships(call)?]);
        }
        let expansion = Expansion::new(expr, &[])?;
        if expansion.terms.is_empty() {
            return expr.span.fail("expected the column of the groups");
        }
        let mut of_term = |term: &Vec<usize>| {
            let mut names = Vec::new();
            for variable in term.iter().map(|&variable| &expansion.variables[variable]) {
                let wrapper = variable
                    .call()
                    .filter(|call| ["gr", "factor", "as.factor"].contains(&call.name.as_str()));
                names.push(self.read(wrapper.map_or(Ok(variable), Call::only)?)?);
            }
            Ok(Grouping { name: plain(&names.join("_")), axis: names.join(", "), is_shared: false })
        };
        expansion.terms.iter().map(&mut of_term).collect()
    }

    /// A design with a column for each level, which holds the row's share in it.
    fn memberships(&mut self, call: &Call) -> Result<Grouping> {
        /// Each is a statement, and a dense column.
        const MOST_LEVELS: usize = 2_000;
        let (members, [weights, scale]) = call.with_options(["weights", "scale"])?;
        let weights: Vec<String> = match weights {
            None => vec!["1".into(); members.len()],
            Some(bound) if bound.call_of("cbind").is_some() => {
                bound.parts().into_iter().map(|own| self.operand(own)).collect::<Result<_>>()?
            }
            Some(other) => {
                return other.span.fail("expected a weight for each member, as in `cbind(w1, w2)`");
            }
        };
        if members.len() < 2 || weights.len() != members.len() {
            return call.span.fail("`mm` needs two or more columns, and as many weights if any");
        }
        let total = if scale.map_or(Ok(true), Expr::flag)? {
            format!(" / ({})", weights.join(" + "))
        } else {
            String::new()
        };
        let members: Vec<_> = members
            .into_iter()
            .map(|own| Ok((self.read(own)?, self.column(own)?, levels(self.column(own)?))))
            .collect::<Result<_>>()?;
        let all = rvfl_data::Levels::new(members.iter().flat_map(|(.., levels)| levels.clone()));
        if all.len() > MOST_LEVELS {
            return call.span.fail(format!(
                "`mm` takes at most {MOST_LEVELS} levels, but there are {}",
                all.len()
            ));
        }
        let name =
            format!("mm{}", members.iter().map(|(name, ..)| plain(name)).collect::<String>());
        let share = |level: &String| {
            let having =
                members.iter().zip(&weights).filter(|((.., levels), _)| levels.contains(level));
            let parts = having.map(|((name, column, _), weight)| {
                format!("{weight} * {}", indicator(name, column, level))
            });
            self.derive(
                &format!("in_{}", plain(level)),
                &format!("({}){total}", parts.collect::<Vec<_>>().join(" + ")),
            )
        };
        let shares: Vec<String> = all.iter().map(share).collect();
        Ok(Grouping { axis: self.bind(&name, &terms_text(&shares, false)), name, is_shared: true })
    }

    fn effects(
        &mut self,
        grouping: &Grouping,
        regressors: &[Regressor],
        is_correlated: bool,
        role: &Role,
    ) -> Result<Vec<String>> {
        let stem = format!("{}_{}", grouping.name, role.prefix);
        let correlations = format!("cor_{}", stem.trim_end_matches('_'));
        let has_intercept = regressors[0].factors.is_empty();
        let has_own_prior = |name: &String| self.priors.of(name).is_some();
        let names = regressors
            .iter()
            .map(|own| format!("sd_{stem}{}", own.name))
            .chain(is_correlated.then(|| correlations.clone()));
        let has_defaults = names.filter(has_own_prior).count() == 0;
        // Correlated effects are the same model about any origin. With priors about the inputs' means, so is the posterior.
        let (mut regressors, mut origins) = (regressors.to_vec(), Vec::new());
        if is_correlated && has_intercept && has_defaults {
            for regressor in &mut regressors[1..] {
                let values = self.values(&regressor.factors.join(" * "))?;
                origins.push(literal(mean(&values), sd(&values)));
                regressor.factors = vec![format!(
                    "({} - {})",
                    regressor.factors.join(" * "),
                    origins[origins.len() - 1]
                )];
            }
            regressors[0].name = "centre".into();
        }
        let slopes: Vec<String> = regressors[usize::from(has_intercept)..]
            .iter()
            .map(|own| format!("0 + {}", own.factors.join(" * ")))
            .collect();
        let scales = if slopes.is_empty() {
            vec![1.0]
        } else {
            self.design(&slopes, has_intercept)?.weight_scales()
        };
        let sds: Vec<String> = regressors
            .iter()
            .zip(scales)
            .map(|(own, scale)| {
                self.parameter(&format!("sd_{stem}{}", own.name), &role.sd_prior(scale))
            })
            .collect();
        let effects: Vec<String> =
            regressors.iter().map(|own| self.fresh(&format!("r_{stem}{}", own.name))).collect();
        let declared: Vec<String> = effects
            .iter()
            .map(|name| format!("{name}[{}{}]", grouping.axis, role.classes))
            .collect();
        if is_correlated {
            let wanted = if origins.is_empty() {
                correlations
            } else {
                format!("rho_{}", stem.trim_end_matches('_'))
            };
            let rho = self.parameter(&wanted, &format!("LKJ({}, 1)", sds.len()));
            self.statements.push(format!(
                "({}) ~ MultiNormal(0, [{}], {rho});",
                declared.join(", "),
                sds.join(", ")
            ));
            if !origins.is_empty() {
                self.list_at_zero(&stem, &regressors, [&sds, &effects, &origins], &rho);
            }
        } else {
            self.statements.extend(
                declared
                    .iter()
                    .zip(&sds)
                    .map(|(effect, sd)| format!("{effect} ~ Normal(0, {sd});")),
            );
        }
        Ok(regressors
            .iter()
            .zip(&effects)
            .map(|(regressor, effect)| regressor.times(&grouping.effect(effect)))
            .collect())
    }

    /// The intercept's effects, sd and correlations where the inputs are zero, as lme4 and brms list them.
    fn list_at_zero(
        &mut self,
        stem: &str,
        regressors: &[Regressor],
        [sds, effects, origins]: [&[String]; 3],
        rho: &str,
    ) {
        let at_zero = |of: &dyn Fn(usize) -> String| {
            let slopes = origins
                .iter()
                .enumerate()
                .map(|(slope, origin)| format!(" - {origin} * {}", of(slope + 1)));
            of(0) + &slopes.collect::<String>()
        };
        // The intercept's covariance with an effect, over that effect's sd.
        let pull = |with: usize| {
            at_zero(&|own| {
                if own == with {
                    sds[own].clone()
                } else {
                    format!("{} * {rho}[{own}, {with}]", sds[own])
                }
            })
        };
        let sd = self.bind(
            &format!("sd_{stem}Intercept"),
            &format!("sqrt({})", at_zero(&|own| format!("{} * ({})", sds[own], pull(own)))),
        );
        for (slope, regressor) in regressors.iter().enumerate().skip(1) {
            self.bind(
                &format!("cor_{stem}Intercept_{}", regressor.name),
                &format!("({}) / {sd}", pull(slope)),
            );
        }
        self.bind(&format!("r_{stem}Intercept"), &at_zero(&|own| effects[own].clone()));
    }
}
