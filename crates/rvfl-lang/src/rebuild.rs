//! Completes a program that was stored without its shapes, and refuses one that is not well formed.

use crate::{Axis, Constant, Law, MAX_ARGUMENTS, Node, NodeId, Op, Program, Shape};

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
        let is_random =
            matches!(op, Op::Unconstrained(_)) || op.operands().any(|a| self.nodes[a].is_random);
        let uses_target = op == Op::Target || op.operands().any(|a| self.nodes[a].uses_target);
        self.nodes.push(Node { op, shape, is_random, uses_target });
        self.nodes.len() - 1
    }

    fn shape_of(&self, op: &Op) -> Option<Shape> {
        let shape = |node: NodeId| Some(self.nodes.get(node)?.shape);
        let by_row = |inner: Shape| Shape { axis: Axis::Rows, ..inner };
        match *op {
            Op::Number(_) => Some(Shape::SCALAR),
            Op::Splice => None,
            Op::Target => Some(Shape::ROWS),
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
                shape(weights).filter(|own| own.axis == Axis::Features(map)).map(by_row)
            }
            Op::OwnLevel(a) => {
                shape(a).filter(|own| matches!(own.axis, Axis::Levels(_))).map(by_row)
            }
        }
    }

    fn statements_fit(&self) -> bool {
        let is_categorical =
            self.observation.as_ref().is_some_and(|own| matches!(own.law, Law::Categorical(_)));
        let parameter_fits = |(index, own): (usize, &crate::Parameter)| {
            let has_axis = match own.shape.axis {
                Axis::Features(map) => map < self.maps.len(),
                Axis::Levels(column) => column < self.columns.len(),
                axis => axis == Axis::Scalar,
            };
            has_axis
                && (is_categorical || !own.shape.classes)
                && own.value < self.nodes.len()
                && self.parameter_at(own.value) == Some(index)
                && self.all_within(own.log_jacobian, own.shape)
                && own.prior.is_plain()
                && self.all_within(own.prior.arguments(), own.shape)
        };
        let likelihood_fits = self.observation.as_ref().is_none_or(|own| {
            let shape = Shape { classes: is_categorical, ..Shape::ROWS };
            self.all_within(own.law.arguments(), shape)
                && match &own.law {
                    Law::Categorical(logit) => self.nodes[*logit].shape.classes,
                    Law::Censored(inner, ..) | Law::WithZeros(_, _, inner) => {
                        inner.is_plain() && own.law.arguments().len() <= MAX_ARGUMENTS
                    }
                    law => law.is_plain(),
                }
        });
        let mut named =
            self.lets.iter().map(|(_, node)| *node).chain(self.factors.iter().map(|own| own.value));
        !self.parameters.is_empty()
            && self.parameters.iter().enumerate().all(parameter_fits)
            && likelihood_fits
            && named.all(|node| node < self.nodes.len())
    }

    /// Whether the nodes exist, and vary over no more than `shape` does.
    fn all_within(&self, nodes: impl IntoIterator<Item = NodeId>, shape: Shape) -> bool {
        nodes
            .into_iter()
            .all(|node| self.nodes.get(node).and_then(|own| own.shape.joined(shape)) == Some(shape))
    }
}

impl Law {
    /// Whether it is a family or a mixture of them, with the right number of arguments.
    fn is_plain(&self) -> bool {
        match self {
            Self::Family(family, arguments) => arguments.len() == family.arity(),
            Self::Mixture(_, first, second) => {
                first.is_plain() && second.is_plain() && self.arguments().len() <= MAX_ARGUMENTS
            }
            _ => false,
        }
    }
}
