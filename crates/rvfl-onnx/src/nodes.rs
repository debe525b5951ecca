//! A program's values, with a column for each component of the posterior.

use crate::features::Features;
use crate::inputs::Inputs;
use crate::value::Value;
use rvfl_lang::{Axis, Constant, Grouping, NodeId, Op};
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Evaluator, Space};
use rvfl_model::features::{Derived, TermSource, Terms};
use rvfl_model::number::{Array, Elementwise};
use rvfl_model::plan::Plan;
use std::collections::HashMap;

/// What all components share.
pub struct Rows<'a> {
    pub plan: &'a Plan,
    pub inputs: Inputs,
    features: Vec<Features>,
}

impl<'a> Rows<'a> {
    pub fn new(plan: &'a Plan, inputs: Inputs) -> Self {
        let mut rows = Self { plan, inputs, features: Vec::new() };
        rows.features = (0..plan.schema.maps.len()).map(|map| rows.map(map)).collect();
        rows
    }

    fn map(&self, index: usize) -> Features {
        let map = &self.plan.schema.maps[index];
        let (encoded, width) = (self.inputs.encode(&map.encoder), 1 + map.encoder.width());
        let mut features = Features::default();
        map.grown.iter().for_each(|grown| features.add_grown(grown, &encoded, width));
        match &map.derived {
            None => {}
            Some(Derived::Terms(terms)) => {
                features.add_plain(self.terms(terms, &encoded), terms.names.len())
            }
            Some(Derived::Smooth(inputs, smooth)) => {
                features.add_smooth(smooth, &self.terms(inputs, &encoded), &self.inputs.ones)
            }
            Some(Derived::Deep(deep)) => features.add_deep(deep, &encoded),
            Some(other) => {
                let written = &self.plan.program.maps[index];
                features.add_plain(
                    Value::refused(format!("the `{}` map `{}`", written.kind.name(), written.name)),
                    other.width(),
                );
            }
        }
        features.add_basis(&map.basis, &encoded, width);
        features
    }

    fn terms(&self, terms: &Terms, encoded: &Value) -> Value {
        let mut nodes = Nodes::new(self, &[], 0);
        for leaf in &terms.leaves {
            let values = leaf.column.map_or(0.0.into(), |column| encoded.columns([column]));
            nodes.set(leaf.node, nodes.compared(leaf.node, values));
        }
        let mut product = |factors: &Vec<TermSource>| {
            factors.iter().fold(self.inputs.ones.clone(), |product, factor| match *factor {
                TermSource::Encoded(column) => product * encoded.columns([column]),
                TermSource::Node(node) => product * nodes.value(node),
            })
        };
        Value::beside(&terms.products.iter().map(&mut product).collect::<Vec<_>>())
    }

    /// Each row's row of a table that has one for each level. A new level gives NaN, since a graph draws nothing.
    fn by_level(&self, grouping: Grouping, table: Matrix) -> Value {
        let (program, group) = (&self.plan.program, &self.plan.schema.groups[&grouping]);
        if let Some(name) = group
            .table
            .names()
            .find(|name| grouping.columns().all(|own| program.columns[own].header != *name))
        {
            return Value::refused(format!("a level that the column `{name}` describes"));
        }
        let count = group.levels.len();
        let matches = grouping.columns().enumerate().map(|(part, column)| {
            self.inputs.indicators(
                &program.columns[column].header,
                (0..count).map(|level| group.part(level, part)),
            )
        });
        let indicators = matches.reduce(|all, own| all * own).expect("a grouping has a column");
        let positions = indicators.times(Matrix::from_fn(count, 1, |level, _| (1 + level) as f64));
        positions
            .look_up(Matrix::stacked(&[&Matrix::from_fn(1, table.cols(), |_, _| f64::NAN), &table]))
    }
}

/// Under some draws of the parameters, for one class.
pub struct Nodes<'a> {
    rows: &'a Rows<'a>,
    parameters: &'a [Array],
    class: usize,
    known: HashMap<NodeId, Value>,
}

impl<'a> Nodes<'a> {
    pub fn new(rows: &'a Rows, parameters: &'a [Array], class: usize) -> Self {
        Self { rows, parameters, class, known: HashMap::new() }
    }

    pub fn set(&mut self, node: NodeId, value: Value) {
        self.known.insert(node, value);
    }

    /// A copy with another value for one process.
    pub fn with_process(&self, process: NodeId, value: Value) -> Self {
        let program = &self.rows.plan.program;
        let mut known = self.known.clone();
        known.retain(|&node, _| !program.reads(node, |op| *op == program.nodes[process].op));
        known.insert(process, value);
        Self { known, ..*self }
    }

    pub fn value(&mut self, root: NodeId) -> Value {
        let program = &self.rows.plan.program;
        let is_leaf = |node: NodeId| {
            program.nodes[node].shape.axis != Axis::Rows
                || !matches!(program.nodes[node].op, Op::Unary(..) | Op::Binary(..))
        };
        for node in
            program.ancestors(&[root], |node| self.known.contains_key(&node) || is_leaf(node))
        {
            if !self.known.contains_key(&node) {
                self.set(node, self.compute(node));
            }
        }
        self.known[&root].clone()
    }

    /// Of a node that no row's columns reach: a row for each entry, and a column for each draw.
    pub fn constant(&self, node: NodeId) -> Matrix {
        let (plan, shape) = (self.rows.plan, self.rows.plan.program.nodes[node].shape);
        let values = Evaluator::new(
            &plan.program,
            plan.frames.of(shape.axis),
            self.parameters,
            Space::Model,
        )
        .value(node);
        Matrix::from_fn(plan.schema.size(shape)[0], values.dims[2], |entry, draw| {
            values.at(entry, self.class, draw)
        })
    }

    fn compute(&self, node: NodeId) -> Value {
        let Rows { plan, inputs, features } = self.rows;
        let (program, axis) = (&plan.program, |node: NodeId| plan.program.nodes[node].shape.axis);
        let header = |column: usize| program.columns[column].header.as_str();
        match program.nodes[node].op {
            _ if axis(node) != Axis::Rows => Value::matrix(self.constant(node)),
            Op::Column(column) | Op::Compare(column, _, Constant::Number(_)) => {
                self.compared(node, inputs.numbers(header(column)))
            }
            Op::Compare(column, _, Constant::Text(ref label)) => {
                let levels = &plan.schema.compared[&column];
                self.compared(
                    node,
                    inputs.indicators(
                        header(column),
                        [levels[levels.position(label)].as_str()].into_iter(),
                    ),
                )
            }
            Op::Unary(function, a) => self.known[&a].unary(function),
            Op::Binary(operator, a, b) => self.known[&a].binary(operator, &self.known[&b]),
            Op::Dot(map, weights) if axis(weights) == Axis::Features(map) => {
                features[map].times(&self.constant(weights))
            }
            Op::Dot(map, _) => {
                Value::refused(format!("a curve of `{}` for each level", program.maps[map].name))
            }
            Op::OwnLevel(values) if let Axis::Levels(grouping) = axis(values) => {
                self.rows.by_level(grouping, self.constant(values))
            }
            _ => Value::refused("`log_density`, or a sum over classes,"),
        }
    }

    /// A column's node, from its numbers or from its indicator of the label that it is compared with.
    fn compared(&self, node: NodeId, values: Value) -> Value {
        let program = &self.rows.plan.program;
        match program.nodes[node].op {
            Op::Compare(_, comparison, Constant::Text(_)) => values.compare(comparison, 1.0),
            Op::Compare(_, comparison, Constant::Number(constant)) => values.compare(
                comparison,
                program.constant(constant).expect("the checker allows only constants"),
            ),
            _ => values,
        }
    }
}
