//! Values that are scaled by the training rows: `center`, `standardize` and the basis of a monotone `smooth`.

use super::Checker;
use super::arguments::exactly;
use crate::Binary::{Divide, Multiply, Subtract};
use crate::diagnostic::{Checked, error};
use crate::syntax::{Call, Statement};
use crate::{
    Family, FeatureMap, Law, MapKind, NodeId, Op, Shape, Statistic, Support, TermFactor, Unary,
};
use proc_macro2::Span;

impl Checker<'_> {
    pub(super) fn statistic(&mut self, statistic: Statistic, node: NodeId) -> NodeId {
        self.node(Op::Statistic(statistic, node), Shape::SCALAR)
    }

    /// `center(v)` or `standardize(v)`.
    pub(super) fn rescaled(&mut self, call: &Call) -> Checked<NodeId> {
        let ([value], span) = (exactly(call, ["value"])?, call.name.span);
        let node = self.value(value)?;
        let centred = self.centred(node, value.span)?;
        if call.name.text == "center" {
            return Ok(centred);
        }
        let sd = self.statistic(Statistic::Sd, node);
        self.binary(Divide, centred, sd, span)
    }

    fn centred(&mut self, node: NodeId, span: Span) -> Checked<NodeId> {
        let own = &self.program.nodes[node];
        let reads_lags = self.program.time.is_some() && self.program.reads(node, Op::is_lag);
        if own.shape != Shape::ROWS || own.is_random || reads_lags {
            return error(
                span,
                "only a column, or arithmetic on a row's own columns, can be scaled by the training rows",
            );
        }
        let mean = self.statistic(Statistic::Mean, node);
        self.binary(Subtract, node, mean, span)
    }

    /// Makes a `smooth` a design of ramps that all go one way, like I-splines (Ramsay 1988). Its weights will be positive.
    pub(super) fn make_monotone(
        &mut self,
        map: &mut FeatureMap,
        sign: f64,
        span: Span,
    ) -> Checked<()> {
        const RAMPS: usize = 12;
        /// A ramp's sd over the gap between two, at which their sum is straight to the eye.
        const OVERLAP: f64 = 0.6;
        let input = match &map.terms.concat()[..] {
            _ if map.uses_remaining || map.options.period.is_some() || map.options.bias => None,
            [TermFactor::Column(column)] => Some(self.node(Op::Column(*column), Shape::ROWS)),
            [TermFactor::Value(node, _)] => Some(*node),
            _ => None,
        };
        let Some(input) = input else {
            return error(
                span,
                "a monotone `smooth` takes one named input, and no `period` or `bias`",
            );
        };
        let count = map.options.nodes.take().unwrap_or(RAMPS).max(2);
        let [least, most] =
            [Statistic::Least, Statistic::Most].map(|end| self.statistic(end, input));
        let (offset, width) =
            (self.binary(Subtract, input, least, span)?, self.binary(Subtract, most, least, span)?);
        let share = self.binary(Divide, offset, width, span)?;
        // With positive weights of sd 1, the curve's sd is then about 1, as any smooth's is.
        let (steepness, gain) =
            (self.number((count - 1) as f64 / OVERLAP), self.number(sign * 4.0 / count as f64));
        (map.kind, map.terms) = (MapKind::Terms, Vec::new());
        for ramp in 0..count {
            let middle = self.number(ramp as f64 / (count - 1) as f64);
            let distance = self.binary(Subtract, share, middle, span)?;
            let steps = self.binary(Multiply, distance, steepness, span)?;
            let rise = self.unary(Unary::NormalCdf, steps);
            let centred = self.centred(rise, span)?;
            map.terms.push(vec![TermFactor::Value(
                self.binary(Multiply, gain, centred, span)?,
                ramp.to_string(),
            )]);
        }
        self.monotone.push(self.program.maps.len());
        Ok(())
    }

    /// Declares a monotone smooth's weights. Normal ones pass through a softplus, and any other prior is cut off at zero.
    /// Neighbouring weights trade off along straight ridges, which a logarithm would bend beyond what the engines follow.
    pub(super) fn positive_weights(
        &mut self,
        name: &str,
        shape: Shape,
        prior: Law,
        statement: &Statement,
        span: Span,
    ) -> Checked<NodeId> {
        /// The softplus's knee, in prior sds. A sharper one is a wall to the engines, and a softer one cannot lie flat.
        const KNEE: f64 = 0.5;
        let prior = match prior {
            Law::Family(Family::Normal, ref arguments) => {
                let (sd, knee) = (arguments[1], self.number(KNEE));
                let (weights, unit) = (
                    self.parameter(name, shape, prior, statement, span)?,
                    self.binary(Multiply, sd, knee, span)?,
                );
                let scaled = self.binary(Divide, weights, unit, span)?;
                let positive = self.unary(Unary::Softplus, scaled);
                return self.binary(Multiply, positive, unit, span);
            }
            Law::Family(Family::Flat, _) => Law::Family(Family::HalfFlat, Vec::new()),
            _ if matches!(prior.support(), Support::Positive | Support::Unit) => prior,
            _ => Law::Truncated(prior.into(), self.number(0.0), self.number(f64::INFINITY)),
        };
        self.parameter(name, shape, prior, statement, span)
    }
}
