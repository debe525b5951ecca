//! Completes a program that was stored without its shapes, and refuses one that is not well formed.

use crate::{
    Axis, Constant, Correlated, Law, MAX_ARGUMENTS, Node, NodeId, Observation, Op, Parameter,
    Program, Reduction, Shape, TermFactor,
};

impl Program {
    /// With these nodes in place of its own; `None` if an index or a shape is impossible.
    pub fn with_nodes(mut self, ops: Vec<Op>) -> Option<Self> {
        self.nodes.clear();
        for op in ops {
            let shape = self.shape_of(&op)?;
            self.push(op, shape);
        }
        self.statements_fit().then_some(self)
    }

    pub(crate) fn push(&mut self, op: Op, shape: Shape) -> NodeId {
        let is_random = matches!(op, Op::Unconstrained(_))
            || self.reduces_rows(&op)
            || op.operands().any(|a| self.nodes[a].is_random);
        let uses_target = matches!(op, Op::Target | Op::TargetIs(_))
            || op.operands().any(|a| self.nodes[a].uses_target);
        self.nodes.push(Node { op, shape, is_random, uses_target });
        self.nodes.len() - 1
    }

    fn shape_of(&self, op: &Op) -> Option<Shape> {
        let shape = |node: NodeId| Some(self.nodes.get(node)?.shape);
        let by_row = |inner: Shape| Shape { axis: Axis::Rows, ..inner };
        match *op {
            Op::Number(_) => Some(Shape::SCALAR),
            Op::Splice => None,
            Op::Target | Op::TargetIs(_) => Some(Shape::ROWS),
            Op::Compare(_, _, Constant::Number(node))
                if shape(node).and_then(|_| self.constant(node)).is_none() =>
            {
                None
            }
            Op::Column(column) | Op::Compare(column, ..) => {
                self.columns.get(column).map(|_| Shape::ROWS)
            }
            Op::Unconstrained(parameter) => Some(self.parameters.get(parameter)?.shape),
            Op::Parameter(parameter, inner) => {
                let own = self.parameters.get(parameter)?;
                shape(inner).filter(|inner| *inner == own.shape && own.value == self.nodes.len())
            }
            Op::Unary(_, a) => shape(a),
            Op::Binary(_, a, b) => shape(a)?.joined(shape(b)?),
            Op::Dot(map, weights) => {
                shape(weights).filter(|own| own.axis.map() == Some(map)).map(by_row)
            }
            Op::OwnLevel(a) => {
                shape(a).filter(|own| matches!(own.axis, Axis::Levels(_))).map(by_row)
            }
            Op::Repeat(a, map, grouping) => {
                let axis = Axis::Curves(map, grouping);
                let own =
                    shape(a).filter(|own| own.axis.is_part_of(axis) && self.has_axis(axis))?;
                Some(Shape { axis, ..own })
            }
            Op::Reduce(ref reduction, a) => {
                let own = shape(a).filter(|own| own.axis != Axis::Scalar)?;
                let is_of_a_row =
                    own.axis == Axis::Rows && matches!(reduction, Reduction::Entry(_));
                (!is_of_a_row).then_some(Shape { axis: Axis::Scalar, ..own })
            }
            Op::Increasing(a) | Op::AllButFirst(a) => {
                shape(a).filter(|own| *own == Shape::THRESHOLDS)
            }
        }
    }

    fn has_axis(&self, axis: Axis) -> bool {
        axis != Axis::Rows
            && axis.map().is_none_or(|map| map < self.maps.len())
            && axis
                .grouping()
                .is_none_or(|own| own.columns().all(|column| column < self.columns.len()))
    }

    /// Whether some likelihood gives a meaning to any `classes` and `thresholds` in this shape.
    pub(crate) fn has_classes_for(&self, shape: Shape) -> bool {
        let laws = || self.observations.iter().map(|own| &own.law);
        (!shape.classes || laws().any(|law| matches!(law, Law::Categorical(_))))
            && (shape.axis != Axis::Thresholds || laws().any(|law| matches!(law, Law::Ordered(..))))
    }

    fn statements_fit(&self) -> bool {
        let parameter_fits = |(index, own): (usize, &Parameter)| {
            self.has_axis(own.shape.axis)
                && self.has_classes_for(own.shape)
                && own.value < self.nodes.len()
                && self.parameter_at(own.value) == Some(index)
                && self.all_within(own.log_jacobian, own.shape)
                && own.prior.is_plain()
                && self.all_within(own.prior.arguments(), own.shape)
        };
        let mut named =
            self.lets.iter().map(|(_, node)| *node).chain(self.factors.iter().map(|own| own.value));
        !self.parameters.is_empty()
            && self.parameters.iter().enumerate().all(parameter_fits)
            && self.observations.iter().all(|own| self.likelihood_fits(own))
            && self
                .maps
                .iter()
                .flat_map(|map| &map.terms)
                .flatten()
                .all(|own| self.factor_fits(own))
            && named.all(|node| node < self.nodes.len())
            && self.correlated.iter().all(|prior| self.correlated_fits(prior))
    }

    fn correlated_fits(&self, Correlated { parameters, means, sds, factor }: &Correlated) -> bool {
        let size = parameters.len();
        let shape = |&parameter: &usize| Some(self.parameters.get(parameter)?.shape);
        let Some(first) = parameters.first().and_then(shape) else { return false };
        parameters.iter().all(|parameter| shape(parameter) == Some(first))
            && [means.len(), sds.len(), factor.len()] == [size, size, size * (size + 1) / 2]
            && self.all_within(means.iter().chain(sds).chain(factor).copied(), first)
    }

    fn factor_fits(&self, factor: &TermFactor) -> bool {
        match factor {
            TermFactor::Column(column) | TermFactor::Labels(column, _) => {
                *column < self.columns.len()
            }
            TermFactor::Value(node, _) => self
                .nodes
                .get(*node)
                .is_some_and(|own| own.shape == Shape::ROWS && !own.is_random && !own.uses_target),
        }
    }

    fn likelihood_fits(&self, Observation { column, law, .. }: &Observation) -> bool {
        let shape = |node: &NodeId| self.nodes.get(*node).map(|own| own.shape);
        let law_fits = match law {
            Law::Categorical(logit) => {
                self.all_within([*logit], Shape { classes: true, ..Shape::ROWS })
                    && self.nodes[*logit].shape.classes
            }
            Law::Ordered(predictor, thresholds) => {
                self.all_within([*predictor], Shape::ROWS)
                    && shape(thresholds) == Some(Shape::THRESHOLDS)
            }
            _ => {
                self.all_within(law.arguments(), Shape::ROWS)
                    && law.inner().unwrap_or(law).is_plain()
                    && law.arguments().len() <= MAX_ARGUMENTS
            }
        };
        law_fits && column.is_none_or(|column| column < self.columns.len())
    }

    /// Whether the nodes exist, and vary over no more than `shape` does.
    fn all_within(&self, nodes: impl IntoIterator<Item = NodeId>, shape: Shape) -> bool {
        nodes
            .into_iter()
            .all(|node| self.nodes.get(node).and_then(|own| own.shape.joined(shape)) == Some(shape))
    }
}

impl Law {
    /// Whether it may be a prior or a part of another, and has the right number of arguments.
    fn is_plain(&self) -> bool {
        let parts_fit = match self {
            Self::Family(family, arguments) => arguments.len() == family.arity(),
            Self::Custom(custom, arguments) => arguments.len() == custom.arguments().len(),
            Self::Mixture(_, first, second) => first.is_plain() && second.is_plain(),
            Self::Truncated(inner, ..) => inner.is_plain(),
            _ => false,
        };
        parts_fit && self.arguments().len() <= MAX_ARGUMENTS
    }
}
