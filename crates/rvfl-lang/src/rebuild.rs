//! Completes a program that was stored without its shapes, and refuses one that is not well formed.

use crate::{
    Axis, Constant, Correlated, Law, MAX_ARGUMENTS, Node, NodeId, Observation, Op, Parameter,
    Process, Program, Recurrence, Reduction, Shape, TermFactor,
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
        let is_random = matches!(op, Op::Unconstrained(_) | Op::Recurrent(_))
            || self.reduces_rows(&op)
            || op.operands().any(|a| self.nodes[a].is_random);
        let uses_target = matches!(op, Op::Target | Op::TargetIs(_))
            || !op.is_lag() && op.operands().any(|a| self.nodes[a].uses_target);
        self.nodes.push(Node { op, shape, is_random, uses_target });
        self.nodes.len() - 1
    }

    fn shape_of(&self, op: &Op) -> Option<Shape> {
        let shape = |node: NodeId| Some(self.nodes.get(node)?.shape);
        let by_row = |inner: Shape| Shape { axis: Axis::Rows, ..inner };
        match *op {
            Op::Number(_) => Some(Shape::SCALAR),
            Op::Splice | Op::Statistic(..) => None,
            Op::Entries(map, _) => {
                self.maps.get(map).map(|_| Shape { axis: Axis::Features(map), classes: false })
            }
            Op::LogDensity(family, ref operands) => operands
                .iter()
                .try_fold(Shape::SCALAR, |joined, &a| joined.joined(shape(a)?))
                .filter(|_| operands.len() == 1 + family.arity()),
            Op::ClassSum(a) => Some(Shape { classes: false, ..shape(a)? }),
            Op::Target | Op::TargetIs(_) => Some(Shape::ROWS),
            Op::Compare(_, _, Constant::Number(node))
                if shape(node).and_then(|_| self.constant(node)).is_none() =>
            {
                None
            }
            Op::Column(column) | Op::Compare(column, ..) | Op::OrElse(column, _) => {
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
            Op::Process(index, a) => {
                let process =
                    self.processes.get(index).filter(|own| own.value == self.nodes.len())?;
                let axis = Axis::Levels(process.grouping);
                let is_own = shape(a)?.axis == Axis::Knots(index)
                    && self.parameter_at(a) == Some(process.parameter);
                (is_own && self.has_axis(axis)).then_some(Shape { axis, classes: false })
            }
            Op::Spectrum(map, length) => (map < self.maps.len() && shape(length)? == Shape::SCALAR)
                .then_some(Shape { axis: Axis::Features(map), classes: false }),
            Op::Lag(_, rows) | Op::Otherwise(_, _, rows) => {
                let is_by_row = op.operands().all(|a| {
                    shape(a).is_some_and(|own| [Shape::SCALAR, Shape::ROWS].contains(&own))
                });
                (is_by_row && self.time.is_some() && rows <= u32::MAX as usize)
                    .then_some(Shape::ROWS)
            }
            Op::Recurrent(index) => self
                .time
                .and(self.recurrences.get(index))
                .filter(|own| own.value == self.nodes.len())
                .map(|_| Shape::ROWS),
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
                && self.prior_fits(index, own)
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
            && self.series_fit()
            && self.correlated.iter().all(|prior| self.correlated_fits(prior))
    }

    fn prior_fits(&self, parameter: usize, Parameter { prior, shape, .. }: &Parameter) -> bool {
        let Law::Process { index, arguments, .. } = prior else {
            return prior.is_plain() && !matches!(shape.axis, Axis::Knots(_));
        };
        *shape == Shape { axis: Axis::Knots(*index), classes: false }
            && self.all_within(arguments.iter().copied(), Shape::SCALAR)
            && self
                .processes
                .get(*index)
                .is_some_and(|own| own.parameter == parameter && own.kind.takes(arguments.len()))
    }

    fn series_fit(&self) -> bool {
        let op = |node: NodeId| self.nodes.get(node).map(|own| &own.op);
        let process_fits = |(index, own): (usize, &Process)| {
            matches!(op(own.value), Some(&Op::Process(read, _)) if read == index)
                && own.kind.table().is_none_or(|table| table < self.tables.len())
        };
        let recurrence_fits = |(index, own): (usize, &Recurrence)| {
            op(own.value) == Some(&Op::Recurrent(index))
                && own.rows > 0
                && own.first < own.value
                && self.all_within([own.source, own.first], Shape::ROWS)
        };
        let mut formulas = self.columns.iter().filter_map(|column| column.formula);
        self.time.is_none_or(|time| self.has_axis(Axis::Levels(time)))
            && self.processes.iter().enumerate().all(process_fits)
            && self.recurrences.len() <= MAX_ARGUMENTS
            && self.recurrences.iter().enumerate().all(recurrence_fits)
            && formulas.all(|node| {
                self.nodes.get(node).is_some_and(|own| own.shape == Shape::ROWS && !own.is_random)
            })
            && self
                .maps
                .iter()
                .flat_map(|map| &map.columns)
                .all(|&column| column < self.columns.len())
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
            TermFactor::Column(column) | TermFactor::Labels(column, ..) => {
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
