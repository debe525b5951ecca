//! Bayesian R² (Gelman et al. 2019).

use super::check_probability;
use crate::{Data, Estimate, Fit, Result};
use rvfl_core::fail;
use rvfl_core::stats::{Running, evenly_spaced};
use rvfl_data::Source;

impl Fit {
    /// The posterior of the fitted means' variance over that plus the residuals' variance, on these rows. For two classes
    /// the mean is the event's probability.
    pub fn bayes_r2(&self, data: &Data, level: f64) -> Result<Estimate> {
        /// They give it to about 0.01, and its interval's ends to a tenth of its sd.
        const ROWS: usize = 4_000;
        const DRAWS: usize = 400;
        check_probability("level", level)?;
        let (fit, target) = (self.one_step(), &self.schema().targets[self.only_target()?]);
        let data = fit.scored(data)?;
        let table =
            rvfl_data::Labelled { targets: vec![&target.name], ..self.schema().labelled(&data) }
                .table()?;
        let rows = data.with_table(table.take(evenly_spaced(table.len(), ROWS)));
        if table.len() < 2 || fit.censoring(&rows)?.iter().any(|sides| *sides != [false; 2]) {
            fail!(Data, "R² needs two or more rows, none of them censored");
        }
        let (observed, weights) = (fit.observations(&rows)?, fit.row_weights(&rows)?);
        let means = fit.joint_draws(DRAWS, self.0.record.seed)?.means(&rows)?;
        let of_draw = |draw: usize| {
            let [mut fitted, mut residual] = [Running::default(); 2];
            for (row, means) in means.iter().enumerate() {
                let y = target
                    .event
                    .map_or(observed[row], |event| f64::from(observed[row] == event as f64));
                fitted.add(means[draw], weights[row]);
                residual.add(y - means[draw], weights[row]);
            }
            fitted.variance() / (fitted.variance() + residual.variance()).max(f64::MIN_POSITIVE)
        };
        Ok(Estimate::new((0..DRAWS).map(of_draw), level))
    }
}
