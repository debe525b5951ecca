//! `LKJ` and `MultiNormal`. Both become priors on one number at a time, each given those before it, which is how the
//! density, new levels and prior draws read them. The engines take a `MultiNormal`'s precision from its [`Correlated`].

use super::arguments::exactly;
use super::law::Place;
use super::{Binding, Checker};
use crate::Binary::{Add, Divide, Multiply, Subtract};
use crate::diagnostic::{Checked, error};
use crate::family::Domain;
use crate::syntax::{Call, Declared, Expr, ExprKind, Name, Statement};
use crate::{Axis, Correlated, Family, Law, NodeId, Shape, Unary};
use proc_macro2::Span;

/// The graph grows as the cube of the size, and each correlation is a scale to be searched over.
const MAX_SIZE: usize = 20;

#[derive(Clone)]
pub(super) struct CorrelationMatrix {
    /// Each row's entries left of the diagonal.
    entries: Vec<Vec<NodeId>>,
    /// Each row of the lower Cholesky factor, up to the diagonal.
    factor: Vec<Vec<NodeId>>,
}

impl Checker<'_> {
    /// In a C-vine, the partial correlations of tree k are independent symmetric Betas, whose shape is
    /// the LKJ's plus (size − 2 − k) / 2 (Lewandowski, Kurowicka and Joe 2009, section 2.4). Each
    /// correlation is its partial one, stretched to the range that keeps the matrix positive definite.
    pub(super) fn lkj(&mut self, name: &Name, call: &Call, statement: &Statement) -> Checked<()> {
        let span = call.name.span;
        let [size, shape] = exactly(call, ["size", "shape"])?;
        let allows = |value: f64| value.fract() == 0.0 && (2.0..=MAX_SIZE as f64).contains(&value);
        let ExprKind::Number(size) = size.kind else {
            return error(size.span, "`size` of `LKJ` must be written as a number");
        };
        if !allows(size) {
            return error(
                span,
                format!(
                    "`size` of `LKJ` must be a whole number from 2 to {MAX_SIZE}, but it is {size}"
                ),
            );
        }
        let size = size as usize;
        let shape =
            self.argument(shape, "LKJ", "shape", Domain::Positive, &Place::Prior(Shape::SCALAR))?;
        let mut matrix =
            CorrelationMatrix { entries: vec![Vec::new(); size], factor: vec![Vec::new(); size] };
        for tree in 0..size {
            let diagonal = self.unexplained(&matrix.factor[tree], span)?;
            let excess = self.number(0.5 * (size as f64 - 2.0 - tree as f64));
            let shape = self.binary(Add, shape, excess, span)?;
            for row in tree + 1..size {
                let centre = self.inner_product(&matrix.factor[tree], &matrix.factor[row], span)?;
                let rest = self.unexplained(&matrix.factor[row], span)?;
                let reach = self.binary(Multiply, diagonal, rest, span)?;
                let low = self.binary(Subtract, centre, reach, span)?;
                let high = self.binary(Add, centre, reach, span)?;
                let prior = Law::Family(Family::Correlation, vec![low, high, shape]);
                let listed = format!("{}[{tree},{row}]", name.text);
                let value = self.parameter(&listed, Shape::SCALAR, prior, statement, span)?;
                let departure = self.binary(Subtract, value, centre, span)?;
                matrix.entries[row].push(value);
                matrix.factor[row].push(self.binary(Divide, departure, diagonal, span)?);
            }
            matrix.factor[tree].push(diagonal);
        }
        self.correlations.push(matrix);
        self.declare(name, Binding::Correlations(self.correlations.len() - 1))
    }

    /// `rho[0, 1]`.
    pub(super) fn correlation(&mut self, matrix: usize, labels: &[Name]) -> Checked<NodeId> {
        let entries = &self.correlations[matrix].entries;
        let size = entries.len();
        let place = |label: &Name| label.text.parse().ok().filter(|own: &usize| *own < size);
        match labels.iter().map(place).collect::<Option<Vec<_>>>().as_deref() {
            Some([i, j]) if i == j => Ok(self.number(1.0)),
            Some(&[i, j]) => Ok(entries[i.max(j)][i.min(j)]),
            _ => error(
                labels[0].span,
                format!("a correlation is picked by two numbers from 0 to {}", size - 1),
            ),
        }
    }

    /// Each parameter is Normal given the standardised innovations of those before it.
    pub(super) fn multi_normal(
        &mut self,
        declared: &[Declared],
        call: &Call,
        statement: &Statement,
    ) -> Checked<()> {
        let span = call.name.span;
        let shape = self.declared_shape(&declared[0].axes)?;
        for Declared { name, axes } in declared {
            if self.declared_shape(axes)? != shape || shape.axis == Axis::Thresholds {
                return error(
                    name.span,
                    "correlated parameters must all have the same axes, and not `thresholds`",
                );
            }
        }
        let [means, sds, correlations] = exactly(call, ["means", "sds", "rho"])?;
        let means =
            self.listed(means, "means", Domain::Real, &Place::Prior(shape), declared.len())?;
        let sds =
            self.listed(sds, "sds", Domain::Positive, &Place::Prior(shape), declared.len())?;
        let factor = self.cholesky_factor(correlations, declared.len())?;
        let first = self.program.parameters.len();
        self.program.correlated.push(Correlated {
            parameters: (first..first + declared.len()).collect(),
            means: means.clone(),
            sds: sds.clone(),
            factor: factor.concat(),
        });
        let mut innovations = Vec::new();
        for (row, Declared { name, .. }) in declared.iter().enumerate() {
            let explained = self.inner_product(&innovations, &factor[row], span)?;
            let (mean, sd) = match row {
                0 => (means[0], sds[0]),
                _ => {
                    let shift = self.binary(Multiply, sds[row], explained, span)?;
                    (
                        self.binary(Add, means[row], shift, span)?,
                        self.binary(Multiply, sds[row], factor[row][row], span)?,
                    )
                }
            };
            let value = self.parameter(
                &name.text,
                shape,
                Law::Family(Family::Normal, vec![mean, sd]),
                statement,
                span,
            )?;
            let residual = self.binary(Subtract, value, mean, span)?;
            innovations.push(self.binary(Divide, residual, sd, span)?);
            self.declare(name, Binding::Value(value))?;
        }
        Ok(())
    }

    /// A list of `count` arguments, or one that serves for all.
    pub(super) fn listed(
        &mut self,
        expr: &Expr,
        name: &str,
        domain: Domain,
        place: &Place,
        count: usize,
    ) -> Checked<Vec<NodeId>> {
        let items = match &expr.kind {
            ExprKind::List(items) if items.len() == count => items.iter().collect(),
            ExprKind::List(items) => {
                return error(
                    expr.span,
                    format!("there are {count} parameters, but {} `{name}`", items.len()),
                );
            }
            _ => vec![expr; count],
        };
        items
            .into_iter()
            .map(|item| self.argument(item, "MultiNormal", name, domain, place))
            .collect()
    }

    pub(super) fn cholesky_factor(
        &mut self,
        expr: &Expr,
        size: usize,
    ) -> Checked<Vec<Vec<NodeId>>> {
        match self.plain_name(expr)? {
            Some(Binding::Correlations(matrix))
                if self.correlations[matrix].factor.len() == size =>
            {
                Ok(self.correlations[matrix].factor.clone())
            }
            Some(Binding::Value(_)) | None if size == 2 => {
                let rho = self.argument(
                    expr,
                    "MultiNormal",
                    "rho",
                    Domain::Correlation,
                    &Place::Prior(Shape::SCALAR),
                )?;
                Ok(vec![vec![self.number(1.0)], vec![rho, self.unexplained(&[rho], expr.span)?]])
            }
            _ => error(
                expr.span,
                format!("{size} parameters need a correlation matrix declared by `LKJ({size}, …)`"),
            ),
        }
    }

    /// Over the entries that both have.
    pub(super) fn inner_product(
        &mut self,
        left: &[NodeId],
        right: &[NodeId],
        span: Span,
    ) -> Checked<NodeId> {
        let mut sum = None;
        for (&a, &b) in left.iter().zip(right) {
            let product = self.binary(Multiply, a, b, span)?;
            sum = Some(sum.map_or(Ok(product), |sum| self.binary(Add, sum, product, span))?);
        }
        Ok(sum.unwrap_or_else(|| self.number(0.0)))
    }

    /// What brings a row of the Cholesky factor to unit length.
    pub(super) fn unexplained(&mut self, row: &[NodeId], span: Span) -> Checked<NodeId> {
        let explained = self.inner_product(row, row, span)?;
        let one = self.number(1.0);
        let rest = self.binary(Subtract, one, explained, span)?;
        Ok(self.unary(Unary::Sqrt, rest))
    }
}
