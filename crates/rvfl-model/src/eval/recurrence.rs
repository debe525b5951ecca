//! Values that read their own past, as in ARMA and GARCH.
//!
//! The lags ℓ satisfy ℓ = g(inputs, ℓ), where g shifts by rows. A scalar pass finds ℓ and J = ∂g/∂ℓ. By the implicit
//! function theorem, dℓ = (I − J)⁻¹ dg with ℓ held, so no tape has to follow the rows one by one.

use super::{Evaluator, Frame, Space, Value};
use crate::features::Role;
use crate::number::{Array, broadcast};
use crate::schema::Schema;
use rvfl_core::Result;
use rvfl_data::{Past, UNSEEN};
use rvfl_lang::{Binary, NodeId, Op, Program, Recurrence};
use std::sync::Arc;

/// Some recurrences, bound to every row of the series that a table's rows belong to.
#[derive(Debug, Clone)]
pub struct Recurrences {
    recurrences: Vec<Recurrence>,
    /// The nodes between the recurrences and their sources, operands first.
    body: Vec<NodeId>,
    frame: Frame,
    /// For each of the frame's rows, how many of its series come before it there.
    earlier: Arc<[usize]>,
    /// Each of the table's rows among the frame's.
    rows: Arc<[usize]>,
}

/// I − J, which is triangular in the order of the rows.
#[derive(Debug)]
pub struct Feedback {
    /// How far back each recurrence looks.
    lags: Vec<usize>,
    earlier: Arc<[usize]>,
    /// For each draw, row and recurrence, the slope of its source by each recurrence.
    slopes: Vec<f64>,
    /// Each recurrence's.
    pub values: Vec<Array>,
}

impl Recurrences {
    /// Those that `roots` read.
    pub(super) fn bind(
        program: &Program,
        schema: &Schema,
        past: &Past,
        roots: &[NodeId],
        space: Space,
        role: Role,
    ) -> Result<Self> {
        let read = program.ancestors(roots, |_| false);
        let mut recurrences = program.recurrences.clone();
        recurrences.retain(|recurrence| read.binary_search(&recurrence.value).is_ok());
        let ends: Vec<NodeId> =
            recurrences.iter().flat_map(|own| [own.source, own.first]).collect();
        let mut body = program.ancestors(&ends, |node| program.nodes[node].op.is_lag());
        body.retain(|&node| {
            !program.nodes[node].op.is_lag()
                && program.reads(node, |op| matches!(op, Op::Recurrent(_)))
        });

        let leading = program.leading_rows();
        let earlier = |row: usize| past.positions[row]?.checked_sub(leading);
        let defined: Vec<usize> =
            (0..past.whole.len()).filter(|&row| earlier(row).is_some()).collect();
        let table = past
            .whole
            .as_ref()
            .clone()
            .linked(past.positions.clone())
            .take(defined.iter().copied());
        Ok(Self {
            frame: Frame::bind_nodes(program, schema, &table, &ends, space, role, None)?,
            earlier: defined.iter().filter_map(|&row| earlier(row)).collect(),
            rows: past
                .rows
                .iter()
                .map(|row| defined.binary_search(row).unwrap_or(UNSEEN))
                .collect(),
            recurrences,
            body,
        })
    }

    /// Each recurrence's node, with its value in the table's rows.
    pub(super) fn solve<'a, V: Value>(&'a self, outer: &Evaluator<'a, V>) -> Vec<(NodeId, V)> {
        let mut evaluator = outer.moved_to(&self.frame);
        let feedback = Arc::new(self.scan(&mut evaluator));
        for (recurrence, values) in self.recurrences.iter().zip(&feedback.values) {
            evaluator.set(recurrence.value, values.clone().into());
        }
        let shifted = |recurrence: &Recurrence| {
            let is_first = |row: usize| self.earlier[row] < recurrence.rows;
            let rows = 0..self.earlier.len();
            let sources = rows
                .clone()
                .map(|row| if is_first(row) { UNSEEN } else { row - recurrence.rows })
                .collect();
            let firsts = Array::column(rows.map(|row| f64::from(is_first(row))).collect());
            let in_each_row =
                evaluator.value(recurrence.source).binary(Binary::Add, &firsts.map(|_| 0.0).into());
            let start = evaluator.value(recurrence.first).binary(Binary::Multiply, &firsts.into());
            in_each_row.gather(&sources).binary(Binary::Add, &start)
        };
        let held: Vec<V> = self.recurrences.iter().map(shifted).collect();
        let solved = |(index, recurrence): (usize, &Recurrence)| {
            (recurrence.value, V::fed_back(&held, &feedback, index).gather(&self.rows))
        };
        self.recurrences.iter().enumerate().map(solved).collect()
    }

    fn scan<V: Value>(&self, evaluator: &mut Evaluator<V>) -> Feedback {
        let (nodes, count, rows) =
            (&evaluator.program.nodes, self.recurrences.len(), self.earlier.len());
        let is_input = |node: &NodeId| {
            !self.body.contains(node) && !matches!(nodes[*node].op, Op::Recurrent(_))
        };
        let ends = self.recurrences.iter().flat_map(|own| [own.source, own.first]);
        let operands = self.body.iter().flat_map(|&node| nodes[node].op.operands());
        let inputs: Vec<(NodeId, Array)> = ends
            .chain(operands)
            .filter(is_input)
            .map(|node| (node, evaluator.value(node).plain()))
            .collect();
        let draws = broadcast(inputs.iter().map(|(_, values)| values.dims))[2];

        let mut current = Registers {
            values: vec![0.0; nodes.len()],
            slopes: vec![0.0; nodes.len() * count],
            count,
        };
        for (index, recurrence) in self.recurrences.iter().enumerate() {
            current.slopes[recurrence.value * count + index] = 1.0;
        }
        let mut sources = vec![0.0; rows * count];
        let mut values = vec![Vec::with_capacity(rows * draws); count];
        let mut slopes = Vec::with_capacity(draws * rows * count * count);
        for draw in 0..draws {
            let lanes: Vec<_> =
                inputs.iter().map(|(node, values)| (*node, values.lane(0, draw))).collect();
            for row in 0..rows {
                lanes
                    .iter()
                    .for_each(|(node, lane)| current.values[*node] = lane[row.min(lane.len() - 1)]);
                for (index, recurrence) in self.recurrences.iter().enumerate() {
                    let value = match self.earlier[row] < recurrence.rows {
                        true => current.values[recurrence.first],
                        false => sources[(row - recurrence.rows) * count + index],
                    };
                    current.values[recurrence.value] = value;
                    values[index].push(value);
                }
                self.body.iter().for_each(|&node| current.compute(node, &nodes[node].op));
                for (index, recurrence) in self.recurrences.iter().enumerate() {
                    sources[row * count + index] = current.values[recurrence.source];
                    slopes.extend(&current.slopes[recurrence.source * count..][..count]);
                }
            }
        }
        Feedback {
            lags: self.recurrences.iter().map(|recurrence| recurrence.rows).collect(),
            earlier: self.earlier.clone(),
            slopes,
            values: values.into_iter().map(|values| Array::new([rows, 1, draws], values)).collect(),
        }
    }
}

/// Each node's value in one row, and its slope by each of `count` recurrences.
struct Registers {
    values: Vec<f64>,
    slopes: Vec<f64>,
    count: usize,
}

impl Registers {
    fn compute(&mut self, node: NodeId, op: &Op) {
        let (value, operands, factors) = match *op {
            Op::Unary(function, a) => {
                let value = function.apply(self.values[a]);
                (value, [a, a], [function.slope(self.values[a], value), 0.0])
            }
            Op::Binary(operator, a, b) => (
                operator.apply(self.values[a], self.values[b]),
                [a, b],
                operator.slopes(self.values[a], self.values[b]),
            ),
            Op::OwnLevel(a) => (self.values[a], [a, a], [1.0, 0.0]),
            _ => (f64::NAN, [node, node], [0.0; 2]),
        };
        self.values[node] = value;
        for by in 0..self.count {
            // A constant operand adds nothing, even where its factor is undefined, as an exponent's may be.
            let term = |side: usize| match self.slopes[operands[side] * self.count + by] {
                0.0 => 0.0,
                slope => slope * factors[side],
            };
            self.slopes[node * self.count + by] = term(0) + term(1);
        }
    }
}

impl Feedback {
    /// The part of (I − J)⁻¹ `changes` that is in recurrence `to`, where they are changes in recurrence `from`.
    pub fn solve(&self, changes: &Array, from: usize, to: usize) -> Array {
        self.substitute(changes, [from, to], |draw, state| {
            for row in 0..self.earlier.len() {
                self.for_each_link(draw, row, |later, earlier, slope| {
                    state[later] += slope * state[earlier]
                });
            }
        })
    }

    /// The same with the transpose.
    pub fn solve_transposed(&self, gradients: &Array, from: usize, to: usize) -> Array {
        self.substitute(gradients, [from, to], |draw, state| {
            for row in (0..self.earlier.len()).rev() {
                self.for_each_link(draw, row, |later, earlier, slope| {
                    state[earlier] += slope * state[later]
                });
            }
        })
    }

    fn substitute(
        &self,
        right: &Array,
        [from, to]: [usize; 2],
        sweep: impl Fn(usize, &mut [f64]),
    ) -> Array {
        let (dims, count) = (self.values[0].dims, self.lags.len());
        let mut solved = Vec::with_capacity(dims[0] * dims[2]);
        for draw in 0..dims[2] {
            let mut state = vec![0.0; dims[0] * count];
            (0..dims[0]).for_each(|row| state[row * count + from] = right.at(row, 0, draw));
            sweep(draw, &mut state);
            solved.extend(state.into_iter().skip(to).step_by(count));
        }
        Array::new(dims, solved)
    }

    /// The entries of J in one row of the table, as their row, their column and their value.
    fn for_each_link(&self, draw: usize, row: usize, mut visit: impl FnMut(usize, usize, f64)) {
        let count = self.lags.len();
        for (index, &lag) in
            self.lags.iter().enumerate().filter(|(_, lag)| self.earlier[row] >= **lag)
        {
            let slopes =
                &self.slopes[((draw * self.earlier.len() + row - lag) * count + index) * count..];
            (0..count)
                .for_each(|by| visit(row * count + index, (row - lag) * count + by, slopes[by]));
        }
    }
}
