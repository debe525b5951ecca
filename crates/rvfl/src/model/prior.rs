//! A model's priors, as a fit that has learnt nothing from its rows.

use super::{Kind, Model};
use crate::{Data, Fit, Options, Result};
use rvfl_core::fail;
use rvfl_data::Source;
use rvfl_lang::{Law, Program};

impl Model {
    /// A fit whose posterior is this many `draws` from the priors. The rows fix what they would in a
    /// fit: the levels, the features and any target scaling. Without a column for the target, features
    /// are not tuned to it, and it stays on the scale where the model observes it.
    pub fn prior(&self, data: &Data, draws: usize, options: &Options) -> Result<Fit> {
        let (data, absent) = match &self.kind {
            Kind::Written(program) => with_stand_ins(program, data)?,
            _ => (data.clone(), Vec::new()),
        };
        let (model, data, _) = &self.compiled(&data)?;
        let (model, mut begun) = model.resolve(data, options)?;
        begun.absent_targets = absent;
        model.fit(data, begun, options, |problem| {
            crate::predict::check_size(draws, problem.plan.size())?;
            rvfl_infer::sample_prior(problem.plan, draws, problem.context)
        })
    }

    /// Simulates targets from the [priors](Self::prior), for the rows of `data`: a list of `draws` for each row.
    pub fn prior_predictive(
        &self,
        data: &Data,
        draws: usize,
        options: &Options,
    ) -> Result<Vec<Vec<f64>>> {
        self.prior(data, draws, options)?.predict(data)?.draws(draws, options.context.seed)
    }
}

/// `data` with a constant column for each target that it lacks, and those targets' positions.
fn with_stand_ins(program: &Program, data: &Data) -> Result<(Data, Vec<usize>)> {
    let mut data = data.clone();
    let mut absent = Vec::new();
    for (index, observation) in program.observations.iter().enumerate() {
        let y =
            program.target.as_ref().or(data.roles().target.as_ref()).map_or("y", String::as_str);
        let name =
            observation.column.map_or(y, |column| &program.columns[column].header).to_owned();
        if data.head().columns.positions(&name).is_empty() {
            let rows = data.rows()?;
            data = match (&observation.law, observation.order.first()) {
                (_, Some(lowest)) => data.text_column(&name, vec![lowest; rows])?,
                (Law::Categorical(_) | Law::Ordered(..), None) => {
                    fail!(
                        Usage,
                        "the classes come from the target, so the table needs its column; name it with --target, or `Data::target`"
                    )
                }
                _ => data.column(&name, vec![1.0; rows])?,
            };
            absent.push(index);
        }
        if observation.column.is_none() {
            data = data.target(&name)?;
        }
    }
    Ok((data, absent))
}
