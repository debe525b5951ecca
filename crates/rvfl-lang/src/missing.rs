//! An observed column that other statements read: each missing value becomes an unknown with that column's distribution.

use crate::Binary::{Add, Multiply, Subtract};
use crate::{
    Axis, Binary, Column, Family, Grouping, Law, NodeId, Op, Parameter, Program, ROW, Shape, Unary,
};

impl Program {
    /// The column that numbers the rows, if the model has values for each.
    pub fn row_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.header == ROW)
    }

    /// Whether the density reads this column's own number in some row.
    pub fn density_reads(&self, column: usize) -> bool {
        let is_beyond = |node: NodeId| self.nodes[node].op.is_lag();
        let observing = |law: &Law| law.predicted().arguments();
        let roots: Vec<NodeId> = self
            .observations
            .iter()
            .flat_map(|own| observing(&own.law))
            .chain(self.row_factors())
            .collect();
        self.ancestors(&roots, is_beyond)
            .into_iter()
            .any(|node| self.nodes[node].op == Op::Column(column))
    }

    /// Makes every reader of a target's column read location + scale · z where that is missing, with a standard z for each row.
    /// The target is observed as (value − `shift`) / `scale`, or as its log. The error says why that cannot be done.
    pub fn impute(&mut self, target: usize, [shift, scale]: [f64; 2]) -> Result<(), &'static str> {
        let observation = self.observations[target].clone();
        let column = observation.column.expect("`y` is read by no distribution");
        let Law::Family(
            family @ (Family::Normal
            | Family::LogNormal
            | Family::StudentT
            | Family::Laplace
            | Family::Cauchy),
            arguments,
        ) = observation.law
        else {
            return Err(
                "its distribution must be a Normal, a LogNormal, a StudentT, a Laplace or a Cauchy",
            );
        };
        let [ref shapes @ .., location, spread] = arguments[..] else {
            unreachable!("each has a location and a scale")
        };
        if shapes.iter().any(|&node| self.nodes[node].shape != Shape::SCALAR) {
            return Err("its `nu` must be a single number");
        }
        let known_nodes = self.nodes.len();
        let standard = [shapes, &[self.push_number(0.0), self.push_number(1.0)]].concat();
        let prior = Law::Family(
            if family == Family::LogNormal { Family::Normal } else { family },
            standard,
        );
        let noise = self.push_row_parameter(
            format!("{}_noise", self.columns[column].name),
            prior,
            observation.statement,
        );

        let mut drawn = self.push_binary(Multiply, spread, noise);
        drawn = self.push_binary(Add, location, drawn);
        let logs = usize::from(family == Family::LogNormal)
            + usize::from(observation.transform == crate::TargetTransform::Log);
        (0..logs).for_each(|_| drawn = self.push(Op::Unary(Unary::Exp, drawn), Shape::ROWS));
        let [shift, scale] = [shift, scale].map(|value| self.push_number(value));
        drawn = self.push_binary(Multiply, scale, drawn);
        drawn = self.push_binary(Add, shift, drawn);
        let [or_zero, or_one] =
            [0.0_f64, 1.0].map(|fill| self.push(Op::OrElse(column, fill.to_bits()), Shape::ROWS));
        let absence = self.push_binary(Subtract, or_one, or_zero);
        drawn = self.push_binary(Multiply, absence, drawn);
        let filled = self.push_binary(Add, or_zero, drawn);

        let moved = self.copy_readers(column, filled, known_nodes)?;
        if moved[location] != location || moved[spread] != spread {
            return Err("its own distribution depends on it");
        }
        self.observations.iter_mut().for_each(|own| own.law.change_arguments(&|node| moved[node]));
        self.lets.iter_mut().for_each(|(_, node)| *node = moved[*node]);
        self.factors.iter_mut().for_each(|factor| factor.value = moved[factor.value]);
        Ok(())
    }

    /// For each of the first nodes, its copy that reads `filled` in place of the column, or itself.
    fn copy_readers(
        &mut self,
        column: usize,
        filled: NodeId,
        count: usize,
    ) -> Result<Vec<NodeId>, &'static str> {
        let mut moved: Vec<NodeId> = Vec::with_capacity(count);
        for node in 0..count {
            let (op, shape) = (self.nodes[node].op.clone(), self.nodes[node].shape);
            let copy = match op {
                Op::Column(read) if read == column => {
                    moved.push(filled);
                    continue;
                }
                Op::Compare(read, ..) if read == column => {
                    return Err("it is compared with a constant, which no gradient can see");
                }
                _ if op.is_lag() || op.operands().all(|operand| moved[operand] == operand) => {
                    moved.push(node);
                    continue;
                }
                _ if !matches!(shape.axis, Axis::Rows | Axis::Scalar) => {
                    return Err("it describes levels, and not only rows");
                }
                Op::Unary(function, a) => Op::Unary(function, moved[a]),
                Op::Binary(operator, a, b) => Op::Binary(operator, moved[a], moved[b]),
                Op::Reduce(reduction, a) => Op::Reduce(reduction, moved[a]),
                Op::LogDensity(family, operands) => {
                    Op::LogDensity(family, operands.iter().map(|&a| moved[a]).collect())
                }
                _ => return Err("it stands in for a `lag`"),
            };
            moved.push(self.push(copy, shape));
        }
        Ok(moved)
    }

    /// Returns each row's own value of it.
    fn push_row_parameter(&mut self, name: String, prior: Law, statement: String) -> NodeId {
        let row = self.row_column().unwrap_or_else(|| {
            self.columns.push(Column { name: "row".into(), header: ROW.into(), formula: None });
            self.columns.len() - 1
        });
        let (index, shape) = (
            self.parameters.len(),
            Shape { axis: Axis::over(None, Grouping::new(&[row])), classes: false },
        );
        let free = self.push(Op::Unconstrained(index), shape);
        let value = self.push(Op::Parameter(index, free), shape);
        self.parameters.push(Parameter {
            name,
            shape,
            prior,
            value,
            log_jacobian: None,
            statement,
        });
        self.push(Op::OwnLevel(value), Shape::ROWS)
    }

    fn push_number(&mut self, value: f64) -> NodeId {
        self.push(Op::Number(value.to_bits()), Shape::SCALAR)
    }

    /// One of whose operands varies by row.
    fn push_binary(&mut self, operator: Binary, a: NodeId, b: NodeId) -> NodeId {
        self.push(Op::Binary(operator, a, b), Shape::ROWS)
    }
}
