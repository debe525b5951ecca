//! Sorts parameters into scales and weights, and weights into blocks, from the graph alone.

use crate::density::Density;
use crate::distribution::Distribution;
use crate::eval::Columns;
use rvfl_lang::{Axis, Binary, Law, NodeId, Op, Program, Support};

/// A block with more weights than this gives up some correlations.
const LARGEST_DENSE: usize = 4_000;
/// Many classes share one block only up to this many weights.
const LARGEST_ACROSS_CLASSES: usize = 1_200;

/// Weights that are whitened together.
#[derive(Debug, Clone)]
pub(super) struct Block {
    pub columns: Columns,
    pub parameters: Vec<usize>,
    /// The one class that all its weights belong to, if so.
    pub class: Option<usize>,
    pub is_diagonal: bool,
}

/// Scales that move together when the geometry is probed: one global, or a whole vector of locals.
#[derive(Debug, Clone)]
pub(super) struct Direction {
    pub parameter: usize,
    pub coordinates: std::ops::Range<usize>,
    /// Whether it multiplies a vector of parameters, as in a non-centred model.
    pub multiplies: bool,
    /// Whether it is a positive number that shifts the mean, and so acts linearly, not by its log.
    pub is_linear: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Roles {
    /// Scales without a feature or level axis, one coordinate each.
    pub(super) globals: Vec<Direction>,
    /// Scales with one entry for each of some weights.
    pub(super) locals: Vec<Direction>,
    pub(super) weights: Vec<usize>,
    pub(super) blocks: Vec<Block>,
}

/// A law's arguments: its locations, and the rest.
pub(super) fn split_arguments(law: &Law) -> (Vec<NodeId>, Vec<NodeId>) {
    let locations = Distribution::new(law).map_or(vec![0], |distribution| distribution.locations());
    let of_kind = |is_location: bool| {
        let arguments = law.arguments().into_iter().enumerate();
        arguments
            .filter(|(position, _)| locations.contains(position) == is_location)
            .map(|(_, node)| node)
            .collect()
    };
    (of_kind(true), of_kind(false))
}

impl Roles {
    pub fn new(density: &Density) -> Self {
        let (program, count) = (density.program, density.program.parameters.len());
        let (mut sets_spread, mut shifts) = (vec![false; count], vec![false; count]);
        let priors =
            program.parameters.iter().map(|parameter| (&parameter.prior, Some(parameter.shape)));
        for (law, shape) in
            priors.chain(program.observation.iter().map(|observation| (&observation.law, None)))
        {
            let (locations, mut others) = split_arguments(law);
            // What shapes the noise row by row is itself a regression, with weights.
            others
                .retain(|&node| shape.is_some() || program.nodes[node].shape.axis == Axis::Scalar);
            program
                .parameters_in(&locations)
                .into_iter()
                .for_each(|parameter| shifts[parameter] = true);
            for parameter in program.parameters_in(&others) {
                let own = program.parameters[parameter].shape;
                sets_spread[parameter] |=
                    own.axis == Axis::Scalar || shape.is_some_and(|shape| shape.axis == own.axis);
            }
        }
        let multiplies = multipliers(program);
        let mut roles = Self {
            globals: Vec::new(),
            locals: Vec::new(),
            weights: Vec::new(),
            blocks: Vec::new(),
        };
        for (index, parameter) in program.parameters.iter().enumerate() {
            let (support, is_scalar) =
                (parameter.prior.support(), parameter.shape.axis == Axis::Scalar);
            let multiplies = multiplies[index] && parameter.log_jacobian.is_some();
            let is_skewed =
                support == Support::Positive || parameter.log_jacobian.is_some() && !shifts[index];
            let is_linear =
                support == Support::Positive && shifts[index] && !multiplies && !sets_spread[index];
            let direction =
                |coordinates| Direction { parameter: index, coordinates, multiplies, is_linear };
            match (sets_spread[index] || multiplies || is_scalar && is_skewed, is_scalar) {
                (false, _) => roles.weights.push(index),
                (true, true) => roles.globals.extend(
                    density
                        .layout
                        .range(index)
                        .map(|coordinate| direction(coordinate..coordinate + 1)),
                ),
                (true, false) => roles.locals.push(direction(density.layout.range(index))),
            }
        }
        roles.blocks = roles
            .connected(program)
            .into_iter()
            .flat_map(|parameters| blocks(density, parameters))
            .collect();
        roles
    }

    pub fn global_count(&self) -> usize {
        self.globals.len()
    }

    /// The coordinates of the global scales, then of the local ones.
    pub fn scales(&self) -> Vec<usize> {
        self.globals
            .iter()
            .chain(&self.locals)
            .flat_map(|direction| direction.coordinates.clone())
            .collect()
    }

    pub(super) fn weights_in(&self, program: &Program, roots: &[NodeId]) -> Vec<usize> {
        program
            .parameters_in(roots)
            .into_iter()
            .filter(|parameter| self.weights.contains(parameter))
            .collect()
    }

    /// Sets of weights that meet in one argument or prior. Gauss-Newton curvature links no others.
    fn connected(&self, program: &Program) -> Vec<Vec<usize>> {
        let arguments =
            program.observation.iter().flat_map(|observation| observation.law.arguments());
        let terms = arguments
            .chain(program.factors.iter().map(|factor| factor.value))
            .map(|node| vec![node]);
        let priors = self.weights.iter().map(|&weight| &program.parameters[weight]);
        let priors = priors
            .map(|parameter| [vec![parameter.value], split_arguments(&parameter.prior).0].concat());
        let mut sets: Vec<Vec<usize>> = Vec::new();
        for mut linked in terms
            .chain(priors)
            .map(|roots| self.weights_in(program, &roots))
            .filter(|linked| !linked.is_empty())
        {
            let overlapping: Vec<Vec<usize>> = sets
                .extract_if(.., |set| set.iter().any(|weight| linked.contains(weight)))
                .collect();
            linked.extend(overlapping.into_iter().flatten());
            linked.sort_unstable();
            linked.dedup();
            sets.push(linked);
        }
        sets
    }
}

/// For each parameter, whether it is a factor on some vector of other parameters.
fn multipliers(program: &Program) -> Vec<bool> {
    let mut multiplies = vec![false; program.parameters.len()];
    for node in &program.nodes {
        let Op::Binary(Binary::Multiply | Binary::Divide, a, b) = node.op else { continue };
        for (factor, other) in
            [(a, b), (b, a)].into_iter().filter(|(factor, _)| program.nodes[*factor].is_random)
        {
            let is_real_vector = |&index: &usize| {
                program.parameters[index].shape.axis != Axis::Scalar
                    && program.parameters[index].log_jacobian.is_none()
            };
            if program.parameters_in(&[other]).iter().any(is_real_vector) {
                program
                    .parameters_in(&[factor])
                    .into_iter()
                    .for_each(|parameter| multiplies[parameter] = true);
            }
        }
    }
    multiplies
}

/// One dense block if that is affordable; otherwise classes are split up, and the largest sets of
/// levels keep only their variances.
fn blocks(density: &Density, mut parameters: Vec<usize>) -> Vec<Block> {
    let layout = &density.layout;
    let size = |parameters: &[usize]| {
        parameters.iter().map(|&parameter| layout.range(parameter).len()).sum::<usize>()
    };
    let block = |parameters: &[usize], class: Option<usize>, is_diagonal: bool| {
        let own = |&parameter: &usize| {
            let entries = layout.sizes[parameter][0];
            layout.range(parameter).skip(entries * class.unwrap_or(0)).take(if class.is_some() {
                entries
            } else {
                usize::MAX
            })
        };
        Block {
            columns: Columns::new(parameters.iter().flat_map(own).collect(), layout),
            parameters: parameters.to_vec(),
            class,
            is_diagonal,
        }
    };
    let mut blocks = Vec::new();
    while size(&parameters) > LARGEST_DENSE / 2 {
        let has_levels = |parameter: &usize| {
            matches!(density.program.parameters[*parameter].shape.axis, Axis::Levels(_))
        };
        let largest = parameters
            .iter()
            .copied()
            .filter(has_levels)
            .max_by_key(|&parameter| layout.range(parameter).len());
        let Some(largest) =
            largest.filter(|&largest| layout.range(largest).len() > LARGEST_DENSE / 4)
        else {
            break;
        };
        parameters.retain(|&parameter| parameter != largest);
        blocks.push(block(&[largest], None, true));
    }
    let classes = density.schema.classes().len();
    if size(&parameters) > if classes > 2 { LARGEST_ACROSS_CLASSES } else { LARGEST_DENSE } {
        let by_class: Vec<usize> =
            parameters.extract_if(.., |parameter| layout.sizes[*parameter][1] > 1).collect();
        blocks.extend((0..classes).map(|class| block(&by_class, Some(class), false)));
    }
    blocks.push(block(&parameters, None, false));
    blocks.retain(|block| block.columns.len() > 0);
    blocks
}
