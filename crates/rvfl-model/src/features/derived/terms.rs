//! `terms`: a regression's design, with treatment contrasts as R builds them.

use crate::eval::{Evaluator, Frame, Space};
use crate::features::encoder::Scaling;
use crate::features::{Encoder, Input, MAX_PLAIN_WIDTH, Request};
use crate::number::Array;
use rvfl_core::listed;
use rvfl_core::{Result, fail};
use rvfl_data::UNSEEN;
use rvfl_lang::{Constant, FeatureMap, MapKind, NodeId, Op, Program, TermFactor};
use rvfl_linalg::Matrix;
use std::sync::Arc;

/// It follows from the program and the encoder, so it is not saved.
#[derive(Debug, Clone)]
pub struct Terms {
    pub names: Vec<String>,
    /// Each feature's factors; the intercept has none.
    pub products: Vec<Vec<Source>>,
    program: Arc<Program>,
    /// The nodes through which the arithmetic reads columns.
    pub leaves: Vec<Leaf>,
}

#[derive(Debug, Clone, Copy)]
pub enum Source {
    Encoded(usize),
    Node(NodeId),
}

#[derive(Debug, Clone)]
pub struct Leaf {
    pub node: NodeId,
    /// The encoded column of its numbers, or of the label that it is compared with if training had it.
    pub column: Option<usize>,
}

/// One way in which a named column is encoded.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Reading {
    AsItComes(usize),
    Labels(usize),
    Numbers(usize),
}

/// One of the columns that a factor expands to.
#[derive(Clone)]
struct Expanded {
    name: String,
    source: Source,
}

fn leaf_reading(op: &Op) -> Option<Reading> {
    match *op {
        Op::Compare(column, _, Constant::Text(_)) => Some(Reading::Labels(column)),
        Op::Column(column) | Op::Compare(column, ..) => Some(Reading::Numbers(column)),
        _ => None,
    }
}

/// The nodes that a map's arithmetic is made of.
fn arithmetic(program: &Program, map: &FeatureMap) -> Vec<NodeId> {
    let node = |factor: &TermFactor| {
        if let TermFactor::Value(node, _) = factor { Some(*node) } else { None }
    };
    program.ancestors(&map.terms.iter().flatten().filter_map(node).collect::<Vec<_>>(), |_| false)
}

/// The encoder's last inputs, each once. Those before them are the columns of `x`.
fn readings(program: &Program, map: &FeatureMap) -> Vec<Reading> {
    let direct = map.terms.iter().flatten().filter_map(|factor| match *factor {
        TermFactor::Column(column) => Some(Reading::AsItComes(column)),
        TermFactor::Labels(column, ..) => Some(Reading::Labels(column)),
        TermFactor::Value(..) => None,
    });
    let leaves = arithmetic(program, map)
        .into_iter()
        .filter_map(|node| leaf_reading(&program.nodes[node].op));
    let mut readings = Vec::new();
    for reading in direct.chain(leaves) {
        if !readings.contains(&reading) {
            readings.push(reading);
        }
    }
    readings
}

pub(super) fn encoder(request: &Request) -> Result<Encoder> {
    let mut encoder = request.plain_encoder(Scaling::None)?;
    let surveyed =
        |column: usize| request.survey.column(&request.program.columns[column].header)?.readable();
    for reading in readings(request.program, request.map) {
        encoder.inputs.push(match reading {
            Reading::AsItComes(column) => Input::plain(surveyed(column)?, Scaling::None)?,
            Reading::Labels(column) => Input::labels(surveyed(column)?, Scaling::None)?,
            Reading::Numbers(column) => Input::number(surveyed(column)?, Scaling::None),
        });
    }
    Ok(encoder)
}

/// Expands one map's factors to columns.
struct Expander<'a> {
    program: &'a Program,
    map: &'a FeatureMap,
    encoder: &'a Encoder,
    readings: Vec<Reading>,
    /// The number of inputs that are columns of `x`.
    remaining: usize,
    /// Each input's first encoded column.
    starts: Vec<usize>,
}

impl Expander<'_> {
    fn input(&self, reading: Reading) -> usize {
        self.remaining
            + self.readings.iter().position(|own| *own == reading).expect("all are listed")
    }

    /// An input's columns, less the level `dropped` if it has levels.
    fn columns(&self, input: usize, name: &str, dropped: Option<usize>) -> Result<Vec<Expanded>> {
        let column = |slot: usize, name| Expanded {
            name,
            source: Source::Encoded(self.starts[input] + slot),
        };
        let Some(levels) = self.encoder.inputs[input].levels() else {
            return Ok(vec![column(0, name.to_owned())]);
        };
        if self.map.kind != MapKind::Terms {
            fail!(
                Data,
                "`{}` needs numbers, but `{name}` holds text: {}",
                self.map.kind.name(),
                listed(levels.iter())
            );
        }
        let kept = (0..levels.len()).filter(|&level| Some(level) != dropped);
        Ok(kept.map(|level| column(level, format!("{name}={}", levels[level]))).collect())
    }

    fn factor(&self, factor: &TermFactor, drops_reference: bool) -> Result<Vec<Expanded>> {
        let (column, input, reference) = match factor {
            TermFactor::Value(node, text) => {
                return Ok(vec![Expanded { name: text.clone(), source: Source::Node(*node) }]);
            }
            TermFactor::Column(column) => (*column, self.input(Reading::AsItComes(*column)), &None),
            TermFactor::Labels(column, reference, _) => {
                (*column, self.input(Reading::Labels(*column)), reference)
            }
        };
        let rvfl_lang::Column { name, header, .. } = &self.program.columns[column];
        // A header that is no name in the language, or is taken, gets an underscore at its end.
        let name = if name.ends_with('_') { header } else { name };
        let reference = match reference.as_ref().zip(self.encoder.inputs[input].levels()) {
            Some((label, levels)) if levels.position(label) == UNSEEN => {
                fail!(
                    Data,
                    "the reference `{label}` is not a level of `{name}`, which has {}",
                    listed(levels.iter())
                )
            }
            Some((label, levels)) => levels.position(label),
            None => 0,
        };
        self.columns(input, name, drops_reference.then_some(reference))
    }

    /// Whether the term without its factor at `place` is in the design already. Only then is the
    /// factor's reference level redundant (Chambers and Hastie 1992, section 2.4.1).
    fn has_margin(&self, term: &[TermFactor], place: usize) -> bool {
        let is_same = |a: &TermFactor, b: &TermFactor| match (a, b) {
            (
                TermFactor::Column(a) | TermFactor::Labels(a, ..),
                TermFactor::Column(b) | TermFactor::Labels(b, ..),
            ) => a == b,
            _ => a == b,
        };
        let is_margin = |other: &Vec<TermFactor>| {
            let mut rest = term.iter().enumerate().filter(|(own, _)| *own != place);
            other.len() + 1 == term.len()
                && rest.all(|(_, own)| other.iter().any(|known| is_same(own, known)))
        };
        term.len() == 1 || self.map.terms.iter().any(is_margin)
    }

    /// Every feature, as its factors.
    fn features(&self) -> Result<Vec<Vec<Expanded>>> {
        let mut features = Vec::new();
        if self.map.kind == MapKind::Terms && self.map.options.bias {
            features.push(Vec::new());
        }
        for (index, input) in self.encoder.inputs[..self.remaining].iter().enumerate() {
            features.extend(
                self.columns(index, &input.name, Some(0))?.into_iter().map(|own| vec![own]),
            );
        }
        for term in &self.map.terms {
            let mut products = vec![Vec::new()];
            for (place, factor) in term.iter().enumerate() {
                let drops_reference = match *factor {
                    TermFactor::Labels(_, _, Some(has_all)) => !has_all,
                    _ => self.has_margin(term, place),
                };
                let columns = self.factor(factor, drops_reference)?;
                if features.len() + products.len() * columns.len() > MAX_PLAIN_WIDTH {
                    fail!(
                        Data,
                        "the terms of `{}` make more than {MAX_PLAIN_WIDTH} columns, which is the limit; give many levels their own effects, as in `a[site]`",
                        self.map.name
                    );
                }
                let times = |column: &Expanded| -> Vec<Vec<Expanded>> {
                    products
                        .iter()
                        .map(|own: &Vec<Expanded>| {
                            [&own[..], std::slice::from_ref(column)].concat()
                        })
                        .collect()
                };
                products = columns.iter().flat_map(times).collect();
            }
            features.extend(products);
        }
        Ok(features)
    }

    fn leaf(&self, node: NodeId) -> Option<Leaf> {
        let op = &self.program.nodes[node].op;
        let input = self.input(leaf_reading(op)?);
        let slot = match (op, self.encoder.inputs[input].levels()) {
            (Op::Compare(_, _, Constant::Text(label)), Some(levels)) => levels.position(label),
            _ => 0,
        };
        Some(Leaf { node, column: (slot != UNSEEN).then(|| self.starts[input] + slot) })
    }
}

impl Terms {
    pub fn new(program: &Program, map: usize, encoder: &Encoder) -> Result<Self> {
        let map = &program.maps[map];
        let readings = readings(program, map);
        let is_plain = |input: &Input| input.slots.len() == input.slot_names().len();
        let remaining = encoder.inputs.len().checked_sub(readings.len());
        let Some(remaining) = remaining.filter(|_| encoder.inputs.iter().all(is_plain)) else {
            fail!(Data, "the inputs of `{}` do not match its terms", map.name)
        };
        // The first encoded column is the ones.
        let starts = encoder.ranges().into_iter().map(|range| 1 + range.start).collect();
        let expander = Expander { program, map, encoder, readings, remaining, starts };
        let features = expander.features()?;
        let name = |factors: &Vec<Expanded>| match &factors[..] {
            [] => "Intercept".to_owned(),
            _ => factors.iter().map(|own| own.name.as_str()).collect::<Vec<_>>().join(":"),
        };
        Ok(Self {
            names: features.iter().map(name).collect(),
            products: features
                .iter()
                .map(|factors| factors.iter().map(|own| own.source).collect())
                .collect(),
            leaves: arithmetic(program, map)
                .into_iter()
                .filter_map(|node| expander.leaf(node))
                .collect(),
            program: Arc::new(program.clone()),
        })
    }

    fn leaf_values(&self, leaf: &Leaf, encoded: &Matrix) -> Array {
        let values = Array::column(
            leaf.column.map_or_else(|| vec![0.0; encoded.rows()], |own| encoded.col(own).to_vec()),
        );
        match self.program.nodes[leaf.node].op {
            Op::Compare(_, comparison, Constant::Text(_)) => {
                values.map(|own| f64::from(comparison.holds(own, 1.0)))
            }
            Op::Compare(_, comparison, Constant::Number(constant)) => {
                let constant =
                    self.program.constant(constant).expect("the checker allows only constants");
                values.map(|own| f64::from(comparison.holds(own, constant)))
            }
            _ => values,
        }
    }

    pub(crate) fn apply(&self, encoded: &Matrix) -> Matrix {
        let fixed =
            self.leaves.iter().map(|leaf| (leaf.node, self.leaf_values(leaf, encoded))).collect();
        let frame = Frame { len: encoded.rows(), fixed, ..Frame::default() };
        let mut evaluator = Evaluator::<Array>::new(&self.program, &frame, &[], Space::Model);
        let mut features = Matrix::from_fn(encoded.rows(), self.names.len(), |_, _| 1.0);
        for (feature, factors) in self.products.iter().enumerate() {
            let mut multiply = |by: &[f64]| {
                features.col_mut(feature).iter_mut().zip(by).for_each(|(own, by)| *own *= by)
            };
            for factor in factors {
                match *factor {
                    Source::Encoded(column) => multiply(encoded.col(column)),
                    Source::Node(node) => multiply(evaluator.value(node).values()),
                }
            }
        }
        features
    }
}
