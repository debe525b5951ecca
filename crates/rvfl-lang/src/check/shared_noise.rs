//! `observe (a, b) ~ MultiNormal(…)`: each target is Normal given those before it that its row has.

use super::arguments::exactly;
use super::law::{Place, distribution_call};
use super::{Binding, Checker};
use crate::Binary::{Add, Divide, Multiply, Subtract};
use crate::diagnostic::{Checked, error};
use crate::family::Domain;
use crate::syntax::{Expr, Statement};
use crate::{Family, Law, NodeId, Observation, Op, Shape, TargetTransform};

impl Checker<'_> {
    /// A missing target's row of the Cholesky factor is that of an independent one, which leaves exactly the others' marginal.
    pub(super) fn shared_noise(
        &mut self,
        targets: &[Expr],
        written: &Expr,
        statement: &Statement,
    ) -> Checked<()> {
        let call = distribution_call(written)?;
        let (span, place) = (call.name.span, Place::Likelihood(None));
        if call.name.text != "MultiNormal" || targets.len() < 2 {
            return error(
                span,
                "two or more targets can share only `MultiNormal(means, sds, rho)`",
            );
        }
        let [means, sds, rho] = exactly(call, ["means", "sds", "rho"])?;
        let means = self.listed(means, "means", Domain::Real, &place, targets.len())?;
        let sds = self.listed(sds, "sds", Domain::Positive, &place, targets.len())?;
        let whole = self.cholesky_factor(rho, targets.len())?;

        let (mut factor, mut presences, mut innovations) =
            (Vec::<Vec<NodeId>>::new(), Vec::new(), Vec::new());
        for (index, target) in targets.iter().enumerate() {
            let column = match self.plain_name(target)? {
                Some(Binding::Column(column))
                    if self.program.observations.iter().all(|own| own.column != Some(column)) =>
                {
                    column
                }
                _ => {
                    return error(
                        target.span,
                        "targets that share their noise are `data` columns, each observed once and as it is",
                    );
                }
            };
            if self.reads_column(&[&means[..], &sds].concat(), column) {
                return error(target.span, "a target's distribution may not use that target");
            }
            let mut row = Vec::new();
            for earlier in 0..index {
                let correlation = self.inner_product(&whole[index], &whole[earlier], span)?;
                let counted = self.binary(Multiply, presences[earlier], correlation, span)?;
                let explained = self.inner_product(&row, &factor[earlier], span)?;
                let rest = self.binary(Subtract, counted, explained, span)?;
                row.push(self.binary(Divide, rest, factor[earlier][earlier], span)?);
            }
            let (mut mean, mut sd) = (means[index], sds[index]);
            if index > 0 {
                let (shift, spread) =
                    (self.inner_product(&row, &innovations, span)?, self.unexplained(&row, span)?);
                let shift = self.binary(Multiply, sd, shift, span)?;
                (mean, sd) = (
                    self.binary(Add, mean, shift, span)?,
                    self.binary(Multiply, sd, spread, span)?,
                );
            }
            self.program.observations.push(Observation {
                column: Some(column),
                transform: TargetTransform::Identity,
                law: Law::Family(Family::Normal, vec![mean, sd]),
                event: None,
                order: Vec::new(),
                statement: statement.text.clone(),
            });

            let [value, or_one] = [0.0_f64, 1.0]
                .map(|fill| self.node(Op::OrElse(column, fill.to_bits()), Shape::ROWS));
            let (one, absence) = (self.number(1.0), self.binary(Subtract, or_one, value, span)?);
            let presence = self.binary(Subtract, one, absence, span)?;
            let residual = self.binary(Subtract, value, mean, span)?;
            let residual = self.binary(Multiply, presence, residual, span)?;
            innovations.push(self.binary(Divide, residual, sd, span)?);
            let mut row: Vec<NodeId> = row
                .into_iter()
                .map(|entry| self.binary(Multiply, presence, entry, span))
                .collect::<Checked<_>>()?;
            row.push(self.unexplained(&row, span)?);
            factor.push(row);
            presences.push(presence);
        }
        Ok(())
    }
}
