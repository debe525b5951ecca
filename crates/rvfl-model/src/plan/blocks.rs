//! Groups the weights into blocks, each with a joint Gaussian.

use super::Term;
use super::graph::read_through;
use crate::eval::{Columns, Layout};
use crate::schema::Schema;
use rvfl_lang::{Grouping, Op, Program};
use rvfl_linalg::Partition;
use std::collections::BTreeMap;

/// From this many weights, a column's levels are cheaper to eliminate than to keep dense. Fewer stay
/// dense, where the basis can be turned to follow the scales and huge offsets lose no digits.
const MANY_LEVELS: usize = 300;
/// A second column of levels stays dense up to this many weights, and gets its own block beyond.
const MOST_CROSSED_LEVELS: usize = 1_000;
/// The most products of a dense weight and a level's that a block may keep: 400 MB.
pub(super) const MOST_CROSS_TERMS: usize = 50_000_000;
/// Three or more classes share one block up to this many weights, since its cost is cubic in them.
const MOST_ACROSS_CLASSES: usize = 1_200;
const MOST_ACROSS_TWO_CLASSES: usize = 4_000;

#[derive(Debug, Clone)]
pub struct Block {
    pub columns: Columns,
    pub parameters: Vec<usize>,
    /// The one class that all its weights belong to, if so.
    pub class: Option<usize>,
}

fn size(layout: &Layout, parameters: &[usize]) -> usize {
    parameters.iter().map(|&parameter| layout.range(parameter).len()).sum()
}

/// The parameters of each grouping, the one with most weights first.
fn by_grouping(program: &Program, layout: &Layout, parameters: &[usize]) -> Vec<Vec<usize>> {
    let mut sets = BTreeMap::<Grouping, Vec<usize>>::new();
    for &parameter in parameters {
        if let Some(grouping) = program.parameters[parameter].shape.axis.grouping() {
            sets.entry(grouping).or_default().push(parameter);
        }
    }
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_by_key(|set| std::cmp::Reverse(size(layout, set)));
    sets
}

/// Parameters of one grouping, whose levels are eliminated.
#[derive(Default)]
pub(super) struct Sparse {
    parameters: Vec<usize>,
    levels: usize,
}

/// Those of `parameters` whose levels are best eliminated.
pub(super) fn sparse(
    program: &Program,
    schema: &Schema,
    layout: &Layout,
    parameters: &[usize],
) -> Sparse {
    // A sum over levels ties them to one another.
    let summed = read_through(program, &program.density_terms(), |op| matches!(op, Op::Reduce(..)));
    let apart: Vec<usize> =
        parameters.iter().copied().filter(|own| !summed.contains(own)).collect();
    let largest = by_grouping(program, layout, &apart).into_iter().next();
    let sparse = largest.filter(|set| size(layout, set) > MANY_LEVELS).and_then(|parameters| {
        let grouping = program.parameters[parameters[0]].shape.axis.grouping()?;
        Some(Sparse { parameters, levels: schema.level_count(grouping) })
    });
    sparse.unwrap_or_default()
}

/// The weights of `parameters`, for one class or all.
pub(super) fn columns(
    layout: &Layout,
    parameters: &[usize],
    sparse: &Sparse,
    class: Option<usize>,
) -> Columns {
    let vectors = |parameter: &usize| {
        let [entries, classes] = layout.sizes[*parameter];
        let first = layout.range(*parameter).start;
        let classes = class.map_or(0..classes, |class| class..class + 1);
        classes.map(move |class| first + class * entries..first + (class + 1) * entries)
    };
    let dense = parameters.iter().filter(|parameter| !sparse.parameters.contains(parameter));
    let mut coordinates: Vec<usize> = dense.flat_map(vectors).flatten().collect();
    let levels = sparse.levels;
    let starts: Vec<usize> =
        sparse.parameters.iter().flat_map(vectors).flat_map(|own| own.step_by(levels)).collect();
    let partition = Partition { dense: coordinates.len(), levels, per_level: starts.len() };
    coordinates.extend((0..levels).flat_map(|level| starts.iter().map(move |start| start + level)));
    Columns::new(coordinates, partition, layout)
}

/// One block for each set of weights that meet in a predictor, where that is affordable.
pub(super) fn for_newton(
    program: &Program,
    schema: &Schema,
    layout: &Layout,
    terms: &[Term],
    weights: &[usize],
) -> Vec<Block> {
    let mut blocks = Vec::new();
    for set in connected(program, terms, weights)
        .into_iter()
        .flat_map(|set| split_levels(program, layout, set))
    {
        let block = |parameters: &[usize], class| Block {
            columns: columns(
                layout,
                parameters,
                &sparse(program, schema, layout, parameters),
                class,
            ),
            parameters: parameters.to_vec(),
            class,
        };
        let classes = set.iter().map(|&parameter| layout.sizes[parameter][1]).max().unwrap_or(1);
        let most = if classes > 2 { MOST_ACROSS_CLASSES } else { MOST_ACROSS_TWO_CLASSES };
        let is_split =
            |parameter: &usize| size(layout, &set) > most && layout.sizes[*parameter][1] > 1;
        let (by_class, shared): (Vec<usize>, Vec<usize>) =
            set.iter().partition(|parameter| is_split(parameter));
        blocks.extend((0..classes).map(|class| block(&by_class, Some(class))));
        blocks.push(block(&shared, None));
    }
    blocks.retain(|block| !block.parameters.is_empty());
    blocks
}

/// Parts large sets of levels from the other weights, where they cannot be eliminated beside them.
fn split_levels(program: &Program, layout: &Layout, mut parameters: Vec<usize>) -> Vec<Vec<usize>> {
    let mut apart = Vec::new();
    for (rank, set) in by_grouping(program, layout, &parameters).into_iter().enumerate().rev() {
        let own = size(layout, &set);
        let is_too_large = match rank {
            0 => own * (size(layout, &parameters) - own) > MOST_CROSS_TERMS,
            _ => own > MOST_CROSSED_LEVELS,
        };
        if is_too_large {
            parameters.retain(|parameter| !set.contains(parameter));
            apart.push(set);
        }
    }
    apart.push(parameters);
    apart
}

/// Gauss-Newton curvature links only the weights that meet in a predictor.
fn connected(program: &Program, terms: &[Term], weights: &[usize]) -> Vec<Vec<usize>> {
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for predictor in terms.iter().flat_map(|term| &term.predictors) {
        let mut linked = predictor.parameters(program);
        linked.retain(|parameter| weights.contains(parameter));
        let overlapping: Vec<_> =
            sets.extract_if(.., |set| set.iter().any(|weight| linked.contains(weight))).collect();
        linked.extend(overlapping.into_iter().flatten());
        linked.sort_unstable();
        linked.dedup();
        sets.push(linked);
    }
    sets
}
