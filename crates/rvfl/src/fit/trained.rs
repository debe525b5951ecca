//! What a new fit records of its training rows.

use super::{Fit, Record, Relevance, RowTotals, Support, columns_read};
use crate::predict::Profiles;
use crate::resolved::Resolved;
use crate::{Data, Options, Result};
use rvfl_data::{Convention, Conventions, Source, Survey, Table};
use rvfl_infer::Outcome;
use rvfl_model::plan::Plan;

/// What a new fit takes from its training rows.
pub(crate) struct Trained<'a> {
    pub data: &'a Data,
    pub survey: Survey,
    pub constants: Table,
}

impl Fit {
    pub(crate) fn new(
        model: Resolved,
        plan: Plan,
        Trained { data, survey, constants }: Trained,
        outcome: Outcome,
        options: &Options,
    ) -> Result<Self> {
        let context = &options.context;
        let totals = RowTotals::new(
            &plan,
            &outcome.posterior,
            &plan.schema.labelled(data),
            survey.rows,
            context,
        )?;
        let read = columns_read(&plan);
        let add = |sum: u64, name: &&str| {
            Ok::<_, crate::Error>(sum.wrapping_add(survey.column(name)?.digest))
        };
        let input_digest = Some(read.iter().try_fold(0, add)?);

        let conventions = conventions(&plan, data, &survey, &constants)?.into();

        let record = Record {
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings: outcome.warnings,
            held_out: None,
            outliers: None,
            support: Support::new(&model, &plan, &survey)?,
            totals,
            seed: context.seed,
            rows: survey.rows,
            first_rows: survey.rows,
            chosen_engine: options.settings.chosen()?.map(|(engine, _)| engine),
            memory: outcome.memory,
            digest: survey.digest,
            input_digest,
            constants,
            conventions,
            design: crate::format::design(&model.source, &plan.schema),
            relevance: Relevance::on(&plan, &survey.sample),
            profiles: Profiles::new(&survey.sample, read),
        };
        Ok(Self::assemble(model, plan.into(), record))
    }
}

/// How each column that matters to the fit was read.
fn conventions(
    plan: &Plan,
    data: &Data,
    survey: &Survey,
    constants: &Table,
) -> Result<Conventions> {
    let named = plan.program.columns.iter().map(|column| &column.header);
    let observed =
        plan.schema.targets.iter().map(|target| &target.name).chain(&plan.schema.weights);
    let names = named
        .chain(observed)
        .map(String::as_str)
        .chain(columns_read(plan))
        .chain(constants.names());
    let columns = names.map(|name| Ok((name.to_owned(), Convention::new(survey.column(name)?))));
    Ok(Conventions {
        columns: columns.collect::<Result<_>>()?,
        missing: data.missing_codes().to_vec(),
        is_format_1: false,
    })
}
