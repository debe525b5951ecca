//! Checks that a saved fit's parts agree, so that no index in it can be out of range.

use super::{MISFIT, Read};
use crate::Fit;
use crate::fit::{Record, Relevance};
use crate::resolved::Resolved;
use rvfl_infer::Kept;
use rvfl_infer::posterior::{Mixture, Posterior};
use rvfl_lang::{Constant, Law, Observation, Op, Program, Support};
use rvfl_model::features::FittedMap;
use rvfl_model::plan::Plan;
use rvfl_model::schema::{Schema, Target};

pub fn plan(model: &Resolved, schema: Schema) -> Read<Plan> {
    if !schema_fits(&model.program, &schema) {
        return Err(MISFIT.into());
    }
    schema.check_entries(&model.program)?;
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
    let total_fits = |node: usize| {
        record.totals.0.get(&node).is_some_and(|own| own.dims[0] == 1 && !own.values().is_empty())
    };
    let totals_fit = (0..plan.program.nodes.len()).all(|node| match plan.program.nodes[node].op {
        Op::Recurrent(_) => {
            total_fits(node)
                && Some(record.totals.0[&node].dims[1])
                    == plan.schema.series.as_ref().map(|own| own.last_rows.len())
        }
        _ => plan.program.is_row_total(node) == total_fits(node),
    }) && record.totals.0.keys().all(|&node| node < plan.program.nodes.len());
    let kept_fit = record.memory.rows.iter().all(|Kept { table, weights, tangent }| {
        let fits = |own: &rvfl_infer::Tangent| {
            [&own.point, &own.gradient].iter().all(|own| own.dims[0] == plan.size())
        };
        table.is_consistent()
            && table.len() == weights.len()
            && weights.iter().all(|own| own.is_normal() && *own > 0.0)
            && tangent.iter().all(fits)
    });
    let relevance_fits = match &record.relevance {
        Relevance::Pending(_) => true,
        Relevance::Measured(maps) => maps.len() == plan.program.maps.len(),
    };
    let transitions = record.diagnostics.transitions.len();
    let transitions_fit = transitions == 0
        || matches!(&record.posterior, Posterior::Draws(draws) if draws.cols() == transitions);
    if !(posterior_fits
        && kept_fit
        && totals_fit
        && relevance_fits
        && transitions_fit
        && record.constants.is_consistent())
    {
        return Err(MISFIT.into());
    }
    Ok(Fit::assemble(model, plan.into(), record))
}

fn schema_fits(program: &Program, schema: &Schema) -> bool {
    let has_column = |node: &rvfl_lang::Node| match (&node.op, node.shape.axis) {
        (Op::Compare(column, _, Constant::Text(_)), _) => schema.compared.contains_key(column),
        (Op::Entries(map, entries), _) => entries.len() == schema.maps[*map].width(),
        (&Op::Spectrum(map, _), _) => schema.maps[map].hilbert().is_some(),
        (_, axis) => axis.grouping().is_none_or(|own| schema.groups.contains_key(&own)),
    };
    let target_fits = |(observation, target): (&Observation, &Target)| {
        let classes = target.classes.len();
        target.is_ordered == matches!(observation.law, Law::Ordered(..))
            && match (&observation.law, target.event) {
                (Law::Categorical(_), None) => classes >= 2 && classes == schema.classes().len(),
                (Law::Ordered(..), None) => classes >= 2 && classes == schema.thresholds() + 1,
                (Law::Categorical(_) | Law::Ordered(..), Some(_)) => false,
                (law, event) if law.support() == Support::Class => {
                    classes == 2 && event.is_some_and(|event| event < 2)
                }
                _ => classes == 0,
            }
    };
    program.observations.len() <= schema.targets.len()
        && program.observations.iter().zip(&schema.targets).all(target_fits)
        && schema.maps.len() == program.maps.len()
        && schema.fields.len() == program.processes.len()
        && schema.series.is_some() == program.series().is_some()
        && schema.maps.iter().all(FittedMap::is_consistent)
        && schema.groups.iter().all(|(grouping, group)| {
            grouping.columns().all(|column| column < program.columns.len())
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
    let is_level =
        |&own: &usize| plan.program.parameters[plan.layout.owner(own)].shape.axis.is_sparse();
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
