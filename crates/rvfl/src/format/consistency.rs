//! Checks that a saved fit's parts agree, so that no index in it can be out of range.

use super::{MISFIT, Read};
use crate::Fit;
use crate::fit::Record;
use crate::model::Resolved;
use rvfl_infer::posterior::{Mixture, Posterior};
use rvfl_lang::{Axis, Constant, Law, Op, Program, Support};
use rvfl_model::features::FittedMap;
use rvfl_model::plan::Plan;
use rvfl_model::schema::Schema;

pub fn plan(model: &Resolved, schema: Schema) -> Read<Plan> {
    if !schema_fits(&model.program, &schema) {
        return Err(MISFIT.into());
    }
    Ok(Plan::new(model.program.clone(), schema)?)
}

pub fn fit(model: Resolved, plan: Plan, record: Record) -> Read<Fit> {
    let posterior_fits = match &record.posterior {
        Posterior::Point(point) => point.len() == plan.size(),
        Posterior::Draws(draws) => draws.rows() == plan.size() && draws.cols() > 0,
        Posterior::Mixture(mixture) => mixture_fits(&plan, mixture),
        // It was solved again from parts that were checked first.
        Posterior::ClosedForm(_) => true,
    };
    if !(posterior_fits && record.sample.is_consistent()) {
        return Err(MISFIT.into());
    }
    Ok(Fit::assemble(model, plan.into(), record))
}

fn schema_fits(program: &Program, schema: &Schema) -> bool {
    let has_column = |node: &rvfl_lang::Node| match (&node.op, node.shape.axis) {
        (Op::Compare(column, _, Constant::Text(_)), _) => schema.compared.contains_key(column),
        (_, Axis::Levels(column)) => schema.groups.contains_key(&column),
        _ => true,
    };
    let classes = schema.classes().len();
    let target_fits = program.observation.as_ref().is_none_or(|observation| {
        schema.target.as_ref().is_some_and(|target| match (&observation.law, target.event) {
            (Law::Categorical(_), event) => classes >= 2 && event.is_none(),
            (law, event) if law.support() == Support::Class => {
                classes == 2 && event.is_some_and(|event| event < 2)
            }
            _ => classes == 0,
        })
    });
    target_fits
        && schema.maps.len() == program.maps.len()
        && schema.maps.iter().all(FittedMap::is_consistent)
        && schema.groups.iter().all(|(column, group)| {
            *column < program.columns.len()
                && group.table.is_consistent()
                && group.table.len() == group.levels.len()
                && !group.levels.is_empty()
        })
        && program.nodes.iter().all(has_column)
}

fn mixture_fits(plan: &Plan, mixture: &Mixture) -> bool {
    let Mixture { scales, blocks, centres, sds, scale_draws, scale_noise } = mixture;
    let mut coordinates: Vec<usize> =
        blocks.iter().flat_map(|block| &block.columns.coordinates).chain(scales).copied().collect();
    coordinates.sort_unstable();
    // Features multiply only dense weights.
    let is_level = |&own: &usize| {
        matches!(plan.program.parameters[plan.layout.owner(own)].shape.axis, Axis::Levels(_))
    };
    let points = 1 + 2 * scales.len();
    coordinates.into_iter().eq(0..plan.size())
        && blocks.iter().all(|block| {
            block.columns.coordinates[block.columns.partition.dense..].iter().all(is_level)
        })
        && [centres.rows(), centres.cols()] == [plan.size(), points]
        && [sds.rows(), sds.cols()] == [plan.size() - scales.len(), points]
        && [scale_draws.rows(), scale_noise.rows()] == [scales.len(); 2]
        && [scale_draws.cols(), scale_noise.cols()] == [Mixture::SCALE_DRAWS; 2]
}
