//! Vectors of a written length, such as `mu[3]`. As with `LKJ`, each entry is a parameter of its own, so no engine knows of them.

use super::arguments::exactly;
use super::law::{Place, distribution_call, within_limit};
use super::{Binding, Checker};
use crate::Binary::{Add, Divide, Multiply, Subtract};
use crate::diagnostic::{Checked, error};
use crate::family::Domain;
use crate::syntax::{Call, Expr, ExprKind, Name, Statement};
use crate::{Axis, Family, Law, NodeId, Op, Reduction, Shape, Support};
use proc_macro2::Span;

/// Each entry may be a scale to be searched over.
const MAX_LENGTH: f64 = 100.0;
const SCALAR: Place = Place::Prior(Shape::SCALAR);

impl Checker<'_> {
    /// `name[3] ~ law`.
    pub(super) fn vector(
        &mut self,
        name: &Name,
        length: &Name,
        law: &Expr,
        statement: &Statement,
    ) -> Checked<()> {
        let is_allowed =
            |length: &f64| length.fract() == 0.0 && (2.0..=MAX_LENGTH).contains(length);
        let Some(length) =
            length.text.parse().ok().filter(is_allowed).map(|length| length as usize)
        else {
            return error(
                length.span,
                format!("a vector's length must be a whole number from 2 to {MAX_LENGTH}"),
            );
        };
        let call = distribution_call(law)?;
        let entries = match call.name.text.as_str() {
            "Dirichlet" => self.simplex(name, length, call, statement)?,
            "Ordered" => self.increasing(name, length, call, statement)?,
            _ => self.for_each_entry(length, law.span, |checker, entry| {
                let prior = checker.law(law, &mut Place::Prior(Shape::SCALAR))?;
                checker.parameter(
                    &format!("{}[{entry}]", name.text),
                    Shape::SCALAR,
                    prior,
                    statement,
                    law.span,
                )
            })?,
        };
        self.declare_vector(name, entries)
    }

    /// A `let` that reads vectors is one too.
    pub(super) fn vector_let(&mut self, name: &Name, value: &Expr, length: usize) -> Checked<()> {
        let entries = self.for_each_entry(length, value.span, |checker, _| checker.value(value))?;
        self.list_entries(name, &entries);
        self.declare_vector(name, entries)
    }

    fn declare_vector(&mut self, name: &Name, entries: Vec<NodeId>) -> Checked<()> {
        self.vectors.push(entries);
        self.declare(name, Binding::Vector(self.vectors.len() - 1))
    }

    fn list_entries(&mut self, name: &Name, entries: &[NodeId]) {
        let named = entries
            .iter()
            .enumerate()
            .map(|(entry, &node)| (format!("{}[{entry}]", name.text), node));
        self.program.lets.extend(named);
    }

    /// Checks something once for each entry, with every vector's name standing for that entry of it.
    fn for_each_entry<T>(
        &mut self,
        length: usize,
        span: Span,
        mut check: impl FnMut(&mut Self, usize) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        if self.entry.is_some() {
            return error(span, "this is already computed for each entry of a vector");
        }
        let all = (0..length).map(|entry| {
            self.entry = Some([entry, length]);
            check(self, entry)
        });
        let all = all.collect();
        self.entry = None;
        all
    }

    /// That of a vector which the expression names whole, outside any sum.
    pub(super) fn vector_length(&self, expr: &Expr) -> Option<usize> {
        match &expr.kind {
            ExprKind::Name(name) if let Some(Binding::Vector(vector)) = self.lookup(name) => {
                Some(self.vectors[vector].len())
            }
            ExprKind::Call(call)
                if call.arguments.len() == 1
                    && ["sum", "mean", "log_sum_exp"].contains(&call.name.text.as_str()) =>
            {
                None
            }
            _ => expr.parts().into_iter().find_map(|part| self.vector_length(part)),
        }
    }

    /// The expression's value at each entry, if it reads vectors.
    pub(super) fn entry_values(&mut self, expr: &Expr) -> Checked<Option<Vec<NodeId>>> {
        let length = self.vector_length(expr);
        length
            .map(|length| self.for_each_entry(length, expr.span, |checker, _| checker.value(expr)))
            .transpose()
    }

    /// What a vector's bare name stands for.
    pub(super) fn current_entry(&self, vector: usize, name: &str, span: Span) -> Checked<NodeId> {
        let entries = &self.vectors[vector];
        match self.entry {
            Some([entry, length]) if length == entries.len() => Ok(entries[entry]),
            Some([_, length]) => error(
                span,
                format!("`{name}` has {} entries, but {length} are needed", entries.len()),
            ),
            None => error(
                span,
                format!(
                    "`{name}` is a vector; pick an entry, as in `{name}[0]`, or use it in `Mixture(p, Normal(mu, sigma))`"
                ),
            ),
        }
    }

    /// `mu[0]`.
    pub(super) fn picked_entry(&self, vector: usize, labels: &[Name]) -> Checked<NodeId> {
        let entries = &self.vectors[vector];
        let position = labels[0].text.parse::<usize>().ok().filter(|_| labels.len() == 1);
        match position.and_then(|position| entries.get(position)) {
            Some(&node) => Ok(node),
            None => error(
                labels[0].span,
                format!("an entry is picked by a number from 0 to {}", entries.len() - 1),
            ),
        }
    }

    pub(super) fn sum_of(&mut self, terms: &[NodeId], span: Span) -> Checked<NodeId> {
        terms[1..].iter().try_fold(terms[0], |sum, &term| self.binary(Add, sum, term, span))
    }

    /// By stick-breaking: each part takes a Beta share of what the earlier ones leave.
    fn simplex(
        &mut self,
        name: &Name,
        length: usize,
        call: &Call,
        statement: &Statement,
    ) -> Checked<Vec<NodeId>> {
        let ([alpha], span) = (exactly(call, ["alpha"])?, call.name.span);
        let alphas = match &alpha.kind {
            ExprKind::List(items) if items.len() == length => items.iter().collect(),
            ExprKind::List(items) => {
                return error(
                    alpha.span,
                    format!("there are {length} parts, but {} `alpha`", items.len()),
                );
            }
            _ => vec![alpha; length],
        };
        let alphas: Vec<NodeId> = alphas
            .into_iter()
            .map(|alpha| self.argument(alpha, "Dirichlet", "alpha", Domain::Positive, &SCALAR))
            .collect::<Checked<_>>()?;
        let (mut parts, mut left) = (Vec::new(), self.number(1.0));
        for part in 0..length - 1 {
            let prior = Law::Family(
                Family::Beta,
                vec![alphas[part], self.sum_of(&alphas[part + 1..], span)?],
            );
            let share = self.parameter(
                &format!("{}_stick[{part}]", name.text),
                Shape::SCALAR,
                prior,
                statement,
                span,
            )?;
            parts.push(self.binary(Multiply, left, share, span)?);
            left = self.binary(Subtract, left, parts[part], span)?;
        }
        parts.push(left);
        self.list_entries(name, &parts);
        Ok(parts)
    }

    /// Over levels, whose number only the table tells: independent Gammas, divided by their sum.
    pub(super) fn simplex_over(
        &mut self,
        name: &Name,
        shape: Shape,
        call: &Call,
        statement: &Statement,
    ) -> Checked<()> {
        let ([alpha], span) = (exactly(call, ["alpha"])?, call.name.span);
        let alpha =
            self.argument(alpha, "Dirichlet", "alpha", Domain::Positive, &Place::Prior(shape))?;
        let prior = Law::Family(Family::Gamma, vec![alpha, self.number(1.0)]);
        let sizes =
            self.parameter(&format!("{}_size", name.text), shape, prior, statement, span)?;
        let total = match shape {
            Shape { classes: true, .. } => {
                self.node(Op::ClassSum(sizes), Shape { classes: false, ..shape })
            }
            Shape { axis: Axis::Levels(_) | Axis::Features(_), .. } => {
                self.node(Op::Reduce(Reduction::Sum, sizes), Shape::SCALAR)
            }
            _ => {
                return error(
                    name.span,
                    "`Dirichlet` needs a column's levels, `classes`, or a number of parts, as in `p[3]`",
                );
            }
        };
        let shares = self.binary(Divide, sizes, total, span)?;
        self.program.lets.push((name.text.clone(), shares));
        self.declare(name, Binding::Value(shares))
    }

    /// The order statistics of a prior: each entry has its density, above the entry before.
    fn increasing(
        &mut self,
        name: &Name,
        length: usize,
        call: &Call,
        statement: &Statement,
    ) -> Checked<Vec<NodeId>> {
        let [inner] = exactly(call, ["distribution"])?;
        let prior = self.law(inner, &mut Place::Prior(Shape::SCALAR))?;
        let [mut low, high] = self.bounds(&prior, inner.span)?;
        let mut entries = Vec::new();
        for entry in 0..length {
            let listed = format!("{}[{entry}]", name.text);
            entries.push(self.parameter_within(
                &listed,
                Shape::SCALAR,
                prior.clone(),
                [low, high],
                statement,
                inner.span,
            )?);
            low = entries.last().copied();
        }
        Ok(entries)
    }

    /// `Mixture(p, Normal(mu, sigma))`, as nested mixtures of two.
    pub(super) fn mixture_of_entries(&mut self, call: &Call, place: &mut Place) -> Checked<Law> {
        let ([weights, part], span) = (exactly(call, ["weights", "distribution"])?, call.name.span);
        let Some(length) = self.vector_length(weights) else {
            return error(
                weights.span,
                "`Mixture` takes a share and two distributions, or a vector such as `p[3] ~ Dirichlet(1)` and one",
            );
        };
        let mut parts = self.for_each_entry(length, span, |checker, _| {
            Ok((
                checker.argument(weights, "Mixture", "weights", Domain::Probability, place)?,
                checker.law(part, place)?,
            ))
        })?;
        let (mut total, mut mixture) = parts.pop().expect("a vector has entries");
        if mixture.is_improper() || mixture.support() == Support::Class {
            return error(part.span, "these parts must be proper distributions of numbers");
        }
        for (weight, law) in parts.into_iter().rev() {
            total = self.binary(Add, weight, total, span)?;
            mixture =
                Law::Mixture(self.binary(Divide, weight, total, span)?, law.into(), mixture.into());
        }
        within_limit(mixture, call)
    }
}
