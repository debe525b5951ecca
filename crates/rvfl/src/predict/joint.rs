//! Draws of all the parameters together, under which rows are evaluated.

use super::forecast::{Parameters, Subject};
use super::predictive::Predictive;
use crate::{Data, Fit, Result, Transition};
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_core::random::{scramble, stream};
use rvfl_data::{Labelled, Table};
use rvfl_infer::posterior::{PREDICTIVE_DRAWS, Posterior, dealt};
use rvfl_model::features::Role;
use std::collections::HashMap;
use std::sync::Arc;

/// Two gigabytes.
const MAX_NUMBERS: usize = 1 << 28;

/// Draws from the posterior. Each is one setting of all the parameters, and so one whole function: what
/// it gives for different rows, in one call or in several, belongs together. Every method returns a list
/// of the draws for each row.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let rows = (0..50).map(|i| [f64::from(i), f64::from(2 * i + i % 3)]);
/// # let fit = rvfl::Model::auto().fit(&rvfl::Data::from_rows(["day", "sales"], rows)?.target("sales")?)?;
/// let days = rvfl::Data::new().column("day", [10.0, 20.0, 30.0])?;
/// let sales = fit.joint_draws(1_000, 0)?.observations(&days)?;
/// let totals: Vec<f64> = (0..1_000).map(|draw| sales.iter().map(|day| day[draw]).sum()).collect();
/// assert!((totals.iter().sum::<f64>() / 1e3 - 123.0).abs() < 3.0);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct JointDraws {
    pub(super) fit: Fit,
    pub(super) parameters: Arc<Parameters>,
    chains: Vec<usize>,
    transitions: Vec<Transition>,
}

pub(crate) fn check_size(draws: usize, each: usize) -> Result<()> {
    if draws.saturating_mul(each) > MAX_NUMBERS {
        fail!(
            Usage,
            "{draws} draws of {each} numbers each would take more than 2 GB; ask for fewer"
        );
    }
    Ok(())
}

impl Fit {
    /// `count` independent draws. A posterior that is kept as draws, as NUTS's is, deals them out in
    /// an order that the seed picks, and repeats them once they run out.
    pub fn joint_draws(&self, count: usize, seed: u64) -> Result<JointDraws> {
        self.check_drawable(count)?;
        let rng = &mut stream(seed, "joint", 0);
        let parameters = match self.0.record.totals.0.values().map(|own| own.dims[2]).min() {
            None => Parameters::new(self, &self.posterior().sample(self.plan(), count, rng), seed),
            // Totals over the training rows are known only under the fit's own draws.
            Some(_) => {
                let own = self.own_parameters();
                own.pick(&dealt(own.count, count, rng), seed)
            }
        };
        Ok(JointDraws {
            fit: self.clone(),
            parameters: parameters.into(),
            chains: vec![0; count],
            transitions: Vec::new(),
        })
    }

    /// For NUTS, at most `count` of its draws, evenly thinned, chain after chain. For the other engines,
    /// [`Self::joint_draws`] as one chain.
    pub fn draws_by_chain(&self, count: usize, seed: u64) -> Result<JointDraws> {
        let (Posterior::Draws(draws), Some(chains @ 1..)) =
            (self.posterior(), self.diagnostics().chains)
        else {
            return self.joint_draws(count, seed);
        };
        self.check_drawable(count.min(draws.cols()))?;
        let length = draws.cols() / chains;
        let mut columns = vec![0; chains * length];
        for (column, (chain, draw)) in rvfl_infer::interleaving(chains, length).enumerate() {
            columns[chain * length + draw] = column;
        }
        let of_chain = |chain: usize| {
            let kept = (count.saturating_add(chains - 1 - chain) / chains).min(length);
            (0..kept).map(move |draw| (chain, chain * length + draw * length / kept))
        };
        let (chains, positions): (_, Vec<usize>) =
            (0..chains.min(draws.cols())).flat_map(of_chain).unzip();
        let picks: Vec<usize> = positions.iter().map(|&position| columns[position]).collect();
        Ok(JointDraws {
            fit: self.clone(),
            parameters: self.own_parameters().pick(&picks, seed).into(),
            chains,
            transitions: thinned(&self.diagnostics().transitions, &columns, &positions),
        })
    }

    fn check_drawable(&self, count: usize) -> Result<()> {
        self.require_uncertainty()?;
        if count == 0 {
            fail!(Usage, "the number of draws must be at least 1");
        }
        check_size(count, self.plan().size())
    }

    /// Calls `answer(distribution, position)` for each row, where the distribution has a component for
    /// each draw, or one for them all.
    pub(crate) fn map_under<T: Send>(
        &self,
        parameters: &Parameters,
        table: &Table,
        subject: Subject,
        role: Role,
        answer: impl Fn(&Predictive, usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        let block_rows = (self.block_rows(table) * PREDICTIVE_DRAWS
            / parameters.count.max(PREDICTIVE_DRAWS))
        .max(8);
        let block = |rows: std::ops::Range<usize>| {
            let forecast =
                self.forecast_under(parameters, &table.take(rows.clone()), subject, role)?;
            Ok(forecast.iter().zip(rows).map(|(own, row)| answer(own, row)).collect())
        };
        let ranges: Vec<_> = rvfl_core::pass::ranges(table.len(), block_rows).collect();
        let blocks: Vec<Result<Vec<T>>> = ranges.into_par_iter().map(block).collect();
        Ok(blocks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// The transitions at these increasing `positions` along the chains, where `columns` has each position's place among
/// them all. A divergence that thinning would drop is marked on the draw before it.
fn thinned(transitions: &[Transition], columns: &[usize], positions: &[usize]) -> Vec<Transition> {
    let ends = positions.iter().skip(1).copied().chain([columns.len()]);
    let merged = |(&position, end): (&usize, usize)| {
        let first = *transitions.get(columns[position])?;
        Some(Transition {
            diverged: columns[position..end].iter().any(|&column| transitions[column].diverged),
            ..first
        })
    };
    positions.iter().zip(ends).filter_map(merged).collect()
}

impl JointDraws {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.parameters.count
    }

    /// The chain of each, from 0.
    pub fn chains(&self) -> &[usize] {
        &self.chains
    }

    /// How NUTS reached each, if they are [by chain](Fit::draws_by_chain). Fits in formats 1 and 2 have no record of it.
    pub fn transitions(&self) -> &[Transition] {
        &self.transitions
    }

    /// The same draws, for one of the fit's [targets](Fit::targets).
    pub fn for_target(&self, name: &str) -> Result<Self> {
        Ok(Self { fit: self.fit.for_target(name)?, ..self.clone() })
    }

    /// Each name in the [summary](Fit::summary), with its draws.
    pub fn parameters(&self) -> Vec<(String, Vec<f64>)> {
        self.fit
            .named_nodes()
            .flat_map(|(name, node)| self.fit.entries(name, node, &self.parameters))
            .collect()
    }

    /// Simulated targets, with their noise. A class is drawn as its position in [`Fit::classes`], unless
    /// the fit [predicts numbers](Fit::predicts_numbers).
    pub fn observations(&self, data: &Data) -> Result<Vec<Vec<f64>>> {
        self.of(&self.fit.table_of(data)?, Subject::Target(self.fit.only_target()?))
    }

    /// The function: what [`Fit::predict_mean`] predicts.
    pub fn means(&self, data: &Data) -> Result<Vec<Vec<f64>>> {
        self.of(&self.fit.table_of(data)?, self.fit.mean_subject()?)
    }

    /// A `let`, as [`Fit::predict_value`] names it. It is NaN under a draw that leaves it undefined.
    pub fn values(&self, name: &str, data: &Data) -> Result<Vec<Vec<f64>>> {
        self.of(&self.fit.table_of(data)?, self.fit.value_subject(name)?)
    }

    /// The log density of each row that has the target and a positive weight, in the target's units.
    pub fn log_likelihoods(&self, data: &Data) -> Result<Vec<Vec<f64>>> {
        let (fit, target) = (&self.fit, self.fit.only_target()?);
        fit.check_scorable()?;
        let role = if fit.was_trained_on(data)? { Role::Training } else { Role::New };
        let data = &fit.scored(data)?;
        let targets = vec![fit.schema().targets[target].name.as_str()];
        let table = Labelled { targets, ..fit.schema().labelled(data) }.table()?;
        check_size(self.count(), table.len())?;
        let observed = fit.observed(target, &table)?;
        fit.map_under(&self.parameters, &table, Subject::Recorded(target), role, |own, row| {
            own.log_densities(observed[row]).into_iter().cycle().take(self.count()).collect()
        })
    }

    pub(super) fn of(&self, table: &Table, subject: Subject) -> Result<Vec<Vec<f64>>> {
        check_size(self.count(), table.len())?;
        let noise = Noise::new(&self.fit, &self.parameters, table, subject);
        self.fit.map_under(&self.parameters, table, subject, subject.role(), |own, row| {
            noise.draws(own, row)
        })
    }
}

/// What is drawn for some rows, given the parameters.
pub(super) struct Noise {
    seeds: Vec<u64>,
    count: usize,
    target: usize,
    /// For a target that is drawn as a class's position, the event if there is one.
    class: Option<Option<usize>>,
}

impl Noise {
    pub fn new(fit: &Fit, parameters: &Parameters, table: &Table, subject: Subject) -> Self {
        // A row's noise follows its number, so it is the same in any block. A selection may repeat a number.
        let mut repeats = HashMap::<u32, u64>::new();
        let seed_of = |[number, _]: &[u32; 2]| {
            let repeat = repeats.entry(*number).and_modify(|own| *own += 1).or_default();
            scramble(scramble(parameters.seed) ^ (*repeat << 32 | u64::from(*number)))
        };
        let target = if let Subject::Target(target) = subject { Some(target) } else { None };
        let own = target.map(|target| &fit.schema().targets[target]);
        Self {
            seeds: table.places.iter().map(seed_of).collect(),
            count: parameters.count,
            target: target.unwrap_or_default(),
            class: own
                .filter(|own| !own.classes.is_empty() && own.class_values().is_none())
                .map(|own| own.event),
        }
    }

    pub fn draws(&self, predictive: &Predictive, row: usize) -> Vec<f64> {
        let rng = &mut stream(self.seeds[row], "predictive", self.target);
        let draw = |draw: usize| match self.class {
            Some(event) => predictive.sample_class(draw, event, rng) as f64,
            None => predictive.sample(draw, rng),
        };
        (0..self.count).map(draw).collect()
    }
}
