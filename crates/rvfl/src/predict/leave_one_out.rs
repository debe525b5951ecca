//! Each row's predictive density from a single fit: left out of the training rows, or held out.

use super::Purpose;
use super::predictive::Predictive;
use crate::fit::View;
use crate::{Data, Finding, Fit, Result, Warning};
use rvfl_core::fail;
use rvfl_core::psis;
use rvfl_core::stats::{Running, softmax};
use rvfl_data::{Source, Table};
use rvfl_infer::posterior::Posterior;
use rvfl_linalg::Matrix;

/// Above this tail shape, a row's importance sampling is unreliable.
const LARGEST_SHAPE: f64 = 0.7;

/// How well each training row is predicted from the others.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LeaveOneOut {
    /// The expected log predictive density: the weighted sum of `pointwise`.
    pub elpd: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// The log density of each row that has a target. One copy of a weighted row is left out.
    /// Several targets follow one another in the order of their columns' names.
    pub pointwise: Vec<f64>,
    /// Reasons to doubt the estimate.
    pub warnings: Vec<Warning>,
}

/// How well one row was predicted.
pub(crate) struct RowScore {
    pub log_density: f64,
    /// Whether that is a probability.
    pub is_mass: bool,
    /// As [`Predictive::log_probability_of_whole`], if it was asked for.
    pub log_probability: Option<f64>,
    pub weight: f64,
}

/// Each row's score, and reasons to doubt them.
pub(crate) struct RowScores {
    pub rows: Vec<RowScore>,
    pub warnings: Vec<Warning>,
}

impl RowScore {
    fn new(predictive: &Predictive, observed: f64, rounds: bool) -> Self {
        Self {
            log_density: predictive.log_density(observed),
            is_mass: predictive.has_mass_at(observed),
            log_probability: rounds
                .then(|| predictive.log_probability_of_whole(observed))
                .flatten(),
            weight: 1.0,
        }
    }
}

/// The weighted sum, and its standard error.
pub(crate) fn total(values: impl Iterator<Item = f64>, weights: &[f64]) -> (f64, f64) {
    let mut running = Running::default();
    values.zip(weights).for_each(|(value, &weight)| running.add(value, weight));
    (
        running.mean * running.weight,
        (running.weight * running.variance() * running.weight / (running.weight - 1.0).max(1.0))
            .sqrt(),
    )
}

impl Fit {
    /// Leave-one-out on the training rows: exact for the closed form at its fitted precisions, and
    /// by Pareto-smoothed importance sampling otherwise.
    pub fn leave_one_out(&self, data: &Data) -> Result<LeaveOneOut> {
        let RowScores { rows, warnings } = self.left_out_scores(data, false)?;
        let pointwise: Vec<f64> = rows.iter().map(|row| row.log_density).collect();
        let weights: Vec<f64> = rows.iter().map(|row| row.weight).collect();
        let (elpd, standard_error) = total(pointwise.iter().copied(), &weights);
        Ok(LeaveOneOut { elpd, standard_error, pointwise, warnings })
    }

    /// For rows that the fit has not seen. If it `rounds`, they have probabilities of whole numbers too.
    pub(crate) fn held_out_scores(&self, data: &Data, rounds: bool) -> Result<RowScores> {
        let mut rows = Vec::new();
        let ask = |predictive: &Predictive, observed| RowScore::new(predictive, observed, rounds);
        self.judge_all(data, Purpose::Marginal, &ask, &mut |row, weight| {
            rows.push(RowScore { weight, ..row })
        })?;
        let mut warnings = self.warnings_on(data)?;
        if self.likeness(data)? == Likeness::SameTargets {
            warnings.push(Finding::OtherInputs.into());
        }
        Ok(RowScores { rows, warnings })
    }

    /// As [`Self::held_out_scores`], for the training rows.
    pub(crate) fn left_out_scores(&self, data: &Data, rounds: bool) -> Result<RowScores> {
        self.check_can_leave_out()?;
        if !self.was_trained_on(data)? {
            fail!(
                Data,
                "leave-one-out needs the rows that the fit was trained on, and these are not they; score other rows instead"
            );
        }

        let ask = |predictive: &Predictive, observed: f64| {
            let (without, is_doubtful) = self.without_row(predictive, observed, 1.0);
            (RowScore::new(&without, observed, rounds), is_doubtful)
        };
        let mut rows = Vec::new();
        let mut doubtful = 0;
        self.judge_all(data, Purpose::LeaveOneOut, &ask, &mut |(row, is_doubtful), weight| {
            rows.push(RowScore { weight, ..row });
            doubtful += usize::from(is_doubtful);
        })?;
        let mut warnings = Vec::new();
        if doubtful > 0 {
            warnings.push(Finding::InfluentialRows { count: doubtful, rows: rows.len() }.into());
        }
        warnings.extend(self.schema().leave_one_out_caveats().map(Warning::from));
        Ok(RowScores { rows, warnings })
    }

    /// The same fit, which takes the rows that it predicts or scores to be training rows, and leaves each one out in turn.
    /// They must have their targets.
    pub fn leaving_out(&self) -> Result<Self> {
        self.check_can_leave_out()?;
        Ok(Self(self.0.clone(), View { leaves_out: true, ..self.1.clone() }))
    }

    fn check_can_leave_out(&self) -> Result<()> {
        if self.schema().series.is_some() {
            fail!(
                Model,
                "leave-one-out does not apply to a model that reads earlier rows, since a row that is left out still feeds the next; score later rows, or use `cv`, which splits forward"
            );
        }
        if matches!(self.posterior(), Posterior::Point(_)) {
            fail!(
                Model,
                "`{}` was fitted as a point estimate, and leave-one-out needs a posterior; score it on held-out rows",
                self.0.model.name
            );
        }
        self.check_scorable()
    }

    /// Each row's prediction without all of its weight.
    pub(super) fn left_out(
        &self,
        rows: Vec<Predictive>,
        target: usize,
        table: &Table,
    ) -> Result<Vec<Predictive>> {
        let column = self.schema().weights.as_deref().filter(|name| table.find(name).is_some());
        let known = self
            .observed(target, table)?
            .into_iter()
            .zip(self.schema().row_weights(table, column)?);
        let without = |(row, (observed, weight)): (Predictive, (f64, f64))| {
            if observed.is_nan() { row } else { self.without_row(&row, observed, weight).0 }
        };
        Ok(rows.into_iter().zip(known).map(without).collect())
    }

    /// Also says whether the result is doubtful.
    fn without_row(
        &self,
        predictive: &Predictive,
        observed: f64,
        weight: f64,
    ) -> (Predictive, bool) {
        let leave_out = if matches!(self.posterior(), Posterior::ClosedForm(_)) {
            exact
        } else {
            importance_sampled
        };
        leave_out(predictive, observed, weight)
    }

    /// Whether these are the rows that it was fitted to, by their targets and their inputs.
    pub fn was_trained_on(&self, data: &Data) -> Result<bool> {
        Ok(self.likeness(data)? == Likeness::Same)
    }

    fn likeness(&self, data: &Data) -> Result<Likeness> {
        self.chosen_targets()?;
        let data = &self.scored(data)?;
        let (rows, record) = (self.schema().labelled(data), &self.0.record);
        if rows.targets.len() > 1
            && rows.targets.iter().any(|name| data.head().column(name).is_err())
        {
            return Ok(Likeness::Other);
        }
        let inputs = crate::fit::columns_read(self.plan());
        let mut digest = 0_u64;
        let mut input_digest = 0_u64;
        rows.for_each(&mut |table| {
            digest = digest.wrapping_add(rows.digest(table)?);
            // A column that is missing is refused later, if a prediction reads it.
            input_digest =
                input_digest.wrapping_add(rows.input_digest(table, &inputs).unwrap_or_default());
            Ok(())
        })?;
        Ok(match record.input_digest {
            _ if digest != record.digest => Likeness::Other,
            Some(own) if own != input_digest => Likeness::SameTargets,
            _ => Likeness::Same,
        })
    }
}

/// Of some rows to the training rows.
#[derive(PartialEq)]
enum Likeness {
    Same,
    SameTargets,
    Other,
}

/// Takes so many copies of an observation back out of a Gaussian posterior.
fn exact(predictive: &Predictive, observed: f64, weight: f64) -> (Predictive, bool) {
    let [mean, sd] = [0, 1].map(|argument| predictive.arguments[(argument, 0)]);
    let noise = sd * sd - predictive.latent_variance;
    // One less the row's leverage.
    let kept = 1.0 - weight * predictive.latent_variance / noise;
    let sound = kept.max(1e-12);
    let arguments = Matrix::column(vec![
        observed - (observed - mean) / sound,
        (noise + predictive.latent_variance / sound).sqrt(),
    ]);
    (Predictive { arguments, ..predictive.clone() }, kept < 1e-9)
}

/// As [`exact`], by reweighting draws.
fn importance_sampled(predictive: &Predictive, observed: f64, weight: f64) -> (Predictive, bool) {
    let mut weights: Vec<f64> = predictive
        .log_densities(observed)
        .iter()
        .map(|log_density| -weight * log_density)
        .collect();
    let shape = psis::smooth(&mut weights);
    softmax(&mut weights);
    let is_doubtful = shape.is_some_and(|shape| shape > LARGEST_SHAPE);
    (Predictive { probabilities: Some(weights), ..predictive.clone() }, is_doubtful)
}
