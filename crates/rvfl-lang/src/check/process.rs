//! Checks the priors in time and space: the Markov random fields, and the kernels of `gp`.

use super::arguments::{Given, bind, exactly, slots};
use super::law::Place;
use super::map::{BOOLEANS, choice};
use super::{Binding, Checker};
use crate::diagnostic::{Checked, error};
use crate::family::Domain;
use crate::process::MAX_PERIOD;
use crate::syntax::{Call, Expr, Name, Statement};
use crate::{Axis, Binary, Family, Kernel, Law, MapKind, NodeId, Op, Process, ProcessKind, Shape};

impl Checker<'_> {
    pub(super) fn process(
        &mut self,
        name: &Name,
        shape: Shape,
        call: &Call,
        statement: &Statement,
    ) -> Checked<()> {
        let Shape { axis: Axis::Levels(grouping), classes: false } = shape else {
            let (prior, name) = (&call.name.text, &name.text);
            return error(
                call.name.span,
                format!(
                    "`{prior}` ties a column's levels together, so write `{name}[column]`, or `{name}[column, site]` for one in each site"
                ),
            );
        };
        let (kind, arguments) = match call.name.text.as_str() {
            "RandomWalk" => self.random_walk(call)?,
            "AR1" => {
                let [rho, sd] = exactly(call, ["rho", "sd"])?;
                (
                    ProcessKind::Autoregressive,
                    vec![self.sd(sd, call)?, self.scalar(rho, call, "rho", Domain::Correlation)?],
                )
            }
            "Seasonal" => self.seasonal(call)?,
            "ICAR" => {
                let [borders, sd, scaled] = optional_last(call, ["borders", "sd", "scaled"])?;
                let is_scaled =
                    scaled.map_or(Ok(false), |scaled| choice("scaled", scaled, &BOOLEANS))?;
                (
                    ProcessKind::Neighbours(self.table(given(borders))?, is_scaled),
                    vec![self.sd(given(sd), call)?],
                )
            }
            _ => {
                let [matrix, sd] = exactly(call, ["matrix", "sd"])?;
                (ProcessKind::Covariance(self.table(matrix)?), vec![self.sd(sd, call)?])
            }
        };
        let (index, parameter) = (self.program.processes.len(), self.program.parameters.len());
        let is_proper = kind != ProcessKind::SlopeWalk
            && (arguments.len() > 1 || !matches!(kind, ProcessKind::Seasonal(_)));
        let prior = Law::Process { index, is_proper, arguments };
        let knots = Shape { axis: Axis::Knots(index), classes: false };
        let coordinates = self.parameter(&name.text, knots, prior, statement, call.name.span)?;
        let value = self.node(Op::Process(index, coordinates), shape);
        self.program.processes.push(Process { kind, grouping, parameter, value });
        self.declare(name, Binding::Value(value))
    }

    fn random_walk(&mut self, call: &Call) -> Checked<(ProcessKind, Vec<NodeId>)> {
        let found = bind(call, &slots(&["sd", "order", "damping"]), 1)?;
        let [sd, order, damping] = std::array::from_fn(|slot| value_of(found[slot]));
        let sd = self.sd(given(sd), call)?;
        let order = order.map_or(Ok(1), |order| self.count("order", order, 2))?;
        Ok(match (order, damping) {
            (1, None) => (ProcessKind::Walk, vec![sd]),
            (_, None) => (ProcessKind::SlopeWalk, vec![sd]),
            (1, Some(damping)) => {
                return error(
                    damping.span,
                    "`damping` acts on the slope, so it needs `order = 2`; a level that returns to its mean is `AR1`",
                );
            }
            (_, Some(damping)) => {
                let span = damping.span;
                let damping = self.scalar(damping, call, "damping", Domain::Correlation)?;
                let innovation_share = self.unexplained(&[damping], span)?;
                (
                    ProcessKind::DampedSlope,
                    vec![self.binary(Binary::Divide, sd, innovation_share, span)?, damping],
                )
            }
        })
    }

    fn seasonal(&mut self, call: &Call) -> Checked<(ProcessKind, Vec<NodeId>)> {
        let [period, sd, size] = optional_last(call, ["period", "sd", "size"])?;
        // A spliced period is checked again once it is known.
        let is_spliced =
            self.value(given(period)).is_ok_and(|node| self.program.constant(node).is_none());
        let steps = self.count("period", given(period), MAX_PERIOD)?;
        if steps == 1 && !is_spliced {
            return error(given(period).span, "`period` counts steps, and must be at least 2");
        }
        let mut arguments = vec![self.sd(given(sd), call)?];
        arguments.extend(
            size.map(|size| self.scalar(size, call, "size", Domain::Positive)).transpose()?,
        );
        Ok((ProcessKind::Seasonal(steps), arguments))
    }

    /// Independent Normals on a `gp`'s basis, whose variances are the kernel's spectrum (Solin and Särkkä 2020, equation 20).
    pub(super) fn kernel(&mut self, call: &Call, place: &Place) -> Checked<Law> {
        let (name, span) = (&call.name.text, call.name.span);
        let of_gp = |shape: &Shape| {
            shape.axis.map().filter(|&map| self.program.maps[map].kind == MapKind::Gaussian)
        };
        let Some((map, shape)) =
            (if let Place::Prior(shape) = place { of_gp(shape).zip(Some(*shape)) } else { None })
        else {
            return error(
                span,
                format!(
                    "`{name}` is a prior on the weights of a `gp`: write `let h = gp(…); w[h] ~ {name}(…);`"
                ),
            );
        };
        let (sd, length, smoothness) = if name == "Matern" {
            let [sd, length, smoothness] = exactly(call, ["sd", "length", "smoothness"])?;
            (
                sd,
                length,
                self.setting("smoothness", smoothness, "0.5, 1.5 or 2.5", |value| {
                    [0.5, 1.5, 2.5].contains(&value)
                })?,
            )
        } else {
            let [sd, length] = exactly(call, ["sd", "length"])?;
            (sd, length, f64::INFINITY)
        };
        let (sd, length) =
            (self.sd(sd, call)?, self.scalar(length, call, "length", Domain::Positive)?);
        if self.program.maps[map].kernel.replace(Kernel { smoothness, sd, length }).is_some() {
            return error(
                span,
                "a basis is made to suit one kernel; give this one a `gp` of its own",
            );
        }
        let spectrum = self
            .node(Op::Spectrum(map, length), Shape { axis: Axis::Features(map), classes: false });
        let sds = self.binary(Binary::Multiply, sd, spectrum, span)?;
        Ok(Law::Family(Family::Normal, vec![self.number(0.0), self.repeated(sds, shape.axis)]))
    }

    fn sd(&mut self, expr: &Expr, call: &Call) -> Checked<NodeId> {
        self.scalar(expr, call, "sd", Domain::Positive)
    }

    fn scalar(&mut self, expr: &Expr, call: &Call, name: &str, domain: Domain) -> Checked<NodeId> {
        self.argument(expr, &call.name.text, name, domain, &Place::Prior(Shape::SCALAR))
    }

    fn table(&self, expr: &Expr) -> Checked<usize> {
        match self.plain_name(expr) {
            Ok(Some(Binding::Table(table))) => Ok(table),
            _ => {
                error(expr.span, "this must be a table that is named above, as in `table borders;`")
            }
        }
    }
}

fn value_of<'a>(given: Option<Given<'a>>) -> Option<&'a Expr> {
    given.map(|(_, expr)| expr)
}

fn given(required: Option<&Expr>) -> &Expr {
    required.expect("`bind` has checked the required arguments")
}

fn optional_last<'a>(call: &'a Call, names: [&str; 3]) -> Checked<[Option<&'a Expr>; 3]> {
    let found = bind(call, &slots(&names), 2)?;
    Ok(std::array::from_fn(|slot| value_of(found[slot])))
}
