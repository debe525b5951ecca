//! Groups the weights into blocks, each with a joint Gaussian.

use super::Term;
use super::graph::read_through;
use crate::eval::{Columns, Layout};
use crate::schema::Schema;
use rvfl_lang::{Grouping, Op, Program};
use rvfl_linalg::Partition;
use std::collections::BTreeMap;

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

pub(super) fn size(layout: &Layout, parameters: &[usize]) -> usize {
    parameters.iter().map(|&parameter| layout.range(parameter).len()).sum()
}

/// The parameters whose levels are sparse columns, by grouping or by process, the one with most weights first.
pub(super) fn sparse(program: &Program, layout: &Layout, parameters: &[usize]) -> Vec<Vec<usize>> {
    // A sum over levels ties them all to one another.
    let summed = read_through(program, &program.density_terms(), |op| matches!(op, Op::Reduce(..)));
    let mut sets = BTreeMap::<Result<Grouping, usize>, Vec<usize>>::new();
    for &parameter in parameters.iter().filter(|parameter| !summed.contains(parameter)) {
        let axis = program.parameters[parameter].shape.axis;
        if axis.is_sparse() {
            sets.entry(axis.grouping().ok_or(parameter)).or_default().push(parameter);
        }
    }
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_by_key(|set| std::cmp::Reverse(size(layout, set)));
    sets
}

/// The weights of `parameters`, for one class or all. Those of each `sparse` set come level after level.
pub(super) fn columns(
    program: &Program,
    schema: &Schema,
    layout: &Layout,
    parameters: &[usize],
    sparse: &[Vec<usize>],
    class: Option<usize>,
) -> Columns {
    let vectors = |parameter: &usize| {
        let [entries, classes] = layout.sizes[*parameter];
        let first = layout.range(*parameter).start;
        let classes = class.map_or(0..classes, |class| class..class + 1);
        classes.map(move |class| first + class * entries..first + (class + 1) * entries)
    };
    let dense =
        parameters.iter().filter(|parameter| !sparse.iter().any(|set| set.contains(parameter)));
    let mut coordinates: Vec<usize> = dense.flat_map(vectors).flatten().collect();
    let dense = coordinates.len();
    for set in sparse {
        let grouping = program.parameters[set[0]].shape.axis.grouping();
        let levels =
            grouping.map_or(layout.sizes[set[0]][0], |grouping| schema.level_count(grouping));
        let starts: Vec<usize> =
            set.iter().flat_map(vectors).flat_map(|range| range.step_by(levels)).collect();
        coordinates
            .extend((0..levels).flat_map(|level| starts.iter().map(move |start| start + level)));
    }
    let partition = Partition { dense, sparse: coordinates.len() - dense };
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
                program,
                schema,
                layout,
                parameters,
                &sparse(program, layout, parameters),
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

/// Parts the levels from the dense weights, where their cross terms would not fit in memory.
fn split_levels(program: &Program, layout: &Layout, parameters: Vec<usize>) -> Vec<Vec<usize>> {
    let levels = sparse(program, layout, &parameters).concat();
    let dense: Vec<usize> =
        parameters.iter().copied().filter(|parameter| !levels.contains(parameter)).collect();
    if size(layout, &levels) * size(layout, &dense) > MOST_CROSS_TERMS {
        vec![levels, dense]
    } else {
        vec![parameters]
    }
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
