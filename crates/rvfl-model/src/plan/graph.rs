//! Questions about a program's graph of values.

use crate::distribution::Distribution;
use rvfl_lang::{Axis, Binary, Law, NodeId, Op, Program, Shape, Unary};

/// The arguments of a law that shift it.
pub fn locations(law: &Law) -> Vec<NodeId> {
    if matches!(law, Law::Process { .. }) {
        return Vec::new();
    }
    let arguments = law.arguments();
    let positions = Distribution::new(law).map_or(vec![0], |distribution| distribution.locations());
    positions.into_iter().map(|position| arguments[position]).collect()
}

/// 0 for a node that reads none of the parameters `among`, 1 for an affine function of them, and 2
/// for anything else.
pub fn degree(program: &Program, root: NodeId, among: &[usize]) -> u8 {
    degrees(program, root, among)[root]
}

fn degrees(program: &Program, last: NodeId, among: &[usize]) -> Vec<u8> {
    let mut degrees: Vec<u8> = Vec::with_capacity(last + 1);
    for node in &program.nodes[..=last] {
        degrees.push(match node.op {
            Op::Parameter(parameter, _) => u8::from(among.contains(&parameter)),
            Op::Recurrent(_) => 2,
            _ if node.op.operands().all(|operand| degrees[operand] == 0) => 0,
            Op::Unary(Unary::Negate, a)
            | Op::Dot(_, a)
            | Op::OwnLevel(a)
            | Op::Repeat(a, ..)
            | Op::Reduce(_, a)
            | Op::Process(_, a)
            | Op::Lag(a, _) => degrees[a],
            Op::Binary(Binary::Add | Binary::Subtract, a, b) | Op::Otherwise(a, b, _) => {
                degrees[a].max(degrees[b])
            }
            Op::Binary(Binary::Multiply, a, b) => (degrees[a] + degrees[b]).min(2),
            Op::Binary(Binary::Divide, a, b) if degrees[b] == 0 => degrees[a],
            _ => 2,
        });
    }
    degrees
}

/// The one random number in a product whose other factors are known, if the node is such a product.
pub(super) fn scalar_factor(program: &Program, mut node: NodeId) -> Option<NodeId> {
    let is_known = |node: NodeId| !program.nodes[node].is_random;
    while program.nodes[node].shape != Shape::SCALAR {
        node = match program.nodes[node].op {
            Op::Binary(Binary::Multiply, known, rest) if is_known(known) => rest,
            Op::Binary(Binary::Multiply | Binary::Divide, rest, known) if is_known(known) => rest,
            _ => return None,
        };
    }
    Some(node).filter(|&node| !is_known(node))
}

/// For each node, whether its form alone keeps it from being negative.
pub(super) fn positives(program: &Program) -> Vec<bool> {
    let mut is_positive: Vec<bool> = Vec::with_capacity(program.nodes.len());
    for node in &program.nodes {
        is_positive.push(match node.op {
            Op::Number(bits) => f64::from_bits(bits) >= 0.0,
            Op::Spectrum(..) => true,
            Op::Unary(
                Unary::Exp | Unary::Sqrt | Unary::InverseSqrt | Unary::Sigmoid | Unary::Softplus,
                _,
            ) => true,
            Op::Binary(Binary::Add | Binary::Multiply | Binary::Divide, a, b) => {
                is_positive[a] && is_positive[b]
            }
            Op::Parameter(_, a) | Op::Repeat(a, ..) | Op::Binary(Binary::Power, a, _) => {
                is_positive[a]
            }
            _ => false,
        });
    }
    is_positive
}

/// A node as functions of one value.
#[derive(Debug, Clone)]
pub struct Linked {
    pub inner: NodeId,
    /// The innermost first.
    pub links: Vec<Unary>,
}

pub fn linked(program: &Program, node: NodeId) -> Linked {
    let mut linked = Linked { inner: node, links: Vec::new() };
    while let Op::Unary(function, operand) = program.nodes[linked.inner].op {
        linked.inner = operand;
        linked.links.insert(0, function);
    }
    linked
}

/// The largest parts of a factor that are affine in the weights, and that it bends.
pub(super) fn affine_parts(program: &Program, root: NodeId, weights: &[usize]) -> Vec<NodeId> {
    let degrees = degrees(program, root, weights);
    let is_part =
        |node: NodeId| degrees[node] <= 1 || matches!(program.nodes[node].op, Op::Dot(..));
    let mut parts = Vec::new();
    let mut seen = std::collections::BTreeSet::new();
    let mut pending = vec![(root, false)];
    while let Some((node, is_bent)) = pending.pop() {
        let op = &program.nodes[node].op;
        let is_sum = matches!(
            op,
            Op::Binary(Binary::Add | Binary::Subtract, ..) | Op::Unary(Unary::Negate, _)
        );
        if is_part(node) {
            parts.extend(is_bent.then_some(node));
        } else if seen.insert((node, is_bent)) {
            pending.extend(op.operands().map(|operand| (operand, is_bent || !is_sum)));
        }
    }
    parts
}

/// For each parameter, whether it is a factor on some vector of other parameters.
pub(super) fn multipliers(program: &Program) -> Vec<bool> {
    let is_real_vector = |&index: &usize| {
        let parameter = &program.parameters[index];
        parameter.shape.axis != Axis::Scalar && parameter.log_jacobian.is_none()
    };
    let mut multiplies = vec![false; program.parameters.len()];
    for node in &program.nodes {
        let Op::Binary(Binary::Multiply | Binary::Divide, a, b) = node.op else { continue };
        for (factor, other) in [(a, b), (b, a)] {
            if program.nodes[factor].is_random
                && program.parameters_in(&[other]).iter().any(is_real_vector)
            {
                // A vector that meets another only in the rows, as an item's slope meets a skill, is no scale of it.
                for read in program.parameters_in(&[factor]) {
                    multiplies[read] |= node.shape.axis != Axis::Rows
                        || program.parameters[read].shape.axis == Axis::Scalar;
                }
            }
        }
    }
    multiplies
}

/// The parameters that `roots` read by way of a node that `is_wanted`.
pub(super) fn read_through(
    program: &Program,
    roots: &[NodeId],
    is_wanted: fn(&Op) -> bool,
) -> Vec<usize> {
    let mut nodes = program.ancestors(roots, |_| false);
    nodes.retain(|&node| is_wanted(&program.nodes[node].op));
    program.parameters_in(&nodes)
}
