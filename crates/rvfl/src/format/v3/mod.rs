//! Format version 3: a manifest, and named arrays.

mod arrays;
mod conventions;
mod derived;
mod expansion;
mod kept;
mod map;
#[cfg(feature = "fit")]
pub(crate) mod messages;
mod names;
mod posterior;
mod program;
mod schema;
mod series;
mod warning;

pub(super) use arrays::Arrays;
pub(super) use schema::Table;
pub(super) use warning::Warning;

use super::{MISFIT, Read, consistency};
use crate::fit::{Record, Relevance, RowTotals, Support};
use crate::predict::{Profile, Profiles};
use crate::resolved::Resolved;
use crate::{Engine, Fit, InputSummary, Transition};
use names::Named;
use rvfl_core::stats::Running;
use rvfl_infer::Memory;
use rvfl_infer::closed_form::Summation;
use rvfl_lang::Registry;
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;
use rvfl_model::plan::Plan;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Body {
    manifest: Manifest,
    arrays: Arrays,
}

/// Its array `transitions` has a column for each of NUTS's draws: whether it diverged, the energy, the log density,
/// the acceptance, the step size and the steps.
#[derive(Serialize, Deserialize)]
struct Manifest {
    common: Common,
    warnings: Vec<Warning>,
    /// The least and the greatest value of the target, which may be infinite.
    support: [f64; 2],
    expansion: Option<expansion::Expansion>,
    /// For a closed form whose posterior has none.
    statistics: Option<posterior::Sums>,
    /// For each map, each input's name and share.
    relevance: Vec<Vec<(String, Option<f64>)>>,
    /// By column: the count, the mean and the variance of its being missing and of its numbers, and whether those increase.
    profiles: BTreeMap<String, ([[f64; 3]; 2], bool)>,
    /// The least and the greatest of each of those that has numbers.
    ranges: BTreeMap<String, [f64; 2]>,
}

/// What version 2 has too.
#[derive(Serialize, Deserialize)]
pub struct Common {
    program: program::Program,
    posterior: posterior::Posterior,
    schema: schema::Schema,
    name: String,
    /// For people to read; `program` is what runs.
    source: String,
    baseline: Option<Baseline>,
    choice: Option<String>,
    diagnostics: Diagnostics,

    held_out: Option<HeldOut>,
    #[serde(default)]
    outliers: Option<[usize; 2]>,

    seed: u64,
    rows: usize,
    first_rows: usize,
    chosen_engine: Option<String>,
    kept: Option<kept::Kept>,
    digest: u64,
    input_digest: Option<u64>,
    design: u32,
    constants: schema::Table,
    conventions: conventions::Conventions,
    /// The nodes that are totals over the training rows. The array `totalN` has a column for each draw.
    totals: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Baseline {
    Ridge,
    Lasso(i8),
    Scn,
}

#[derive(Serialize, Deserialize)]
struct HeldOut {
    is_log_loss: bool,
    #[serde(default)]
    is_forward: bool,
    rows: usize,
    features: f64,
    standard_error: f64,
    linear: Option<f64>,
    constant: f64,
}

/// Its arrays are `trace`, `r_hats`, `effective_sizes` and `tail_effective_sizes`.
#[derive(Serialize, Deserialize)]
struct Diagnostics {
    engine: String,
    reason: String,
    converged: bool,
    trustworthy: bool,
    #[serde(default)]
    unchecked: bool,
    iterations: usize,
    log_evidence: Option<f64>,
    elbo: Option<f64>,
    pareto_k: Option<f64>,
    correction: Option<String>,
    chains: Option<usize>,
    divergences: Option<usize>,
}

/// A checksum of a model's text and features, by which statistics are matched to their fit.
pub fn design(source: &str, schema: &rvfl_model::schema::Schema) -> u32 {
    let mut arrays = Arrays::default();
    let mut bytes = Vec::new();
    ciborium::into_writer(&(source, schema::Schema::new(schema, &mut arrays), arrays), &mut bytes)
        .expect("writing to memory cannot fail");
    crc32fast::hash(&bytes)
}

impl Body {
    pub fn new(fit: &Fit) -> Self {
        let record = &fit.0.record;
        let mut arrays = Arrays::default();
        let transitions = &record.diagnostics.transitions;
        let figures = transitions.iter().flat_map(
            |&Transition { diverged, energy, log_density, acceptance, step_size, steps }| {
                [diverged.into(), energy, log_density, acceptance, step_size, steps.into()]
            },
        );
        arrays.put("transitions", &Matrix::new(6, transitions.len(), figures.collect()));
        let shares = |inputs: &Vec<InputSummary>| {
            inputs.iter().map(|input| (input.name.clone(), input.relevance)).collect()
        };
        let profile = |(name, profile): (&String, &Profile)| {
            let moments = [profile.missing, profile.numbers]
                .map(|running| [running.weight, running.mean, running.variance()]);
            (name.clone(), (moments, profile.is_increasing))
        };
        let manifest = Manifest {
            common: Common::new(fit, &mut arrays),
            warnings: record.warnings.iter().map(Warning::new).collect(),
            support: record.support.0,
            expansion: record
                .memory
                .expansion
                .as_ref()
                .map(|expansion| expansion::Expansion::new(fit.plan(), expansion, &mut arrays)),
            statistics: record.memory.statistics.as_ref().zip(fit.plan().linear.as_ref().ok()).map(
                |(statistics, model)| {
                    posterior::Sums::new(
                        statistics,
                        &Summation::new(fit.plan(), model),
                        &mut arrays,
                    )
                },
            ),
            relevance: fit.input_summaries().iter().map(shares).collect(),
            profiles: record.profiles.0.iter().map(profile).collect(),
            ranges: record
                .profiles
                .0
                .iter()
                .map(|(name, own)| (name.clone(), [own.numbers.least, own.numbers.most]))
                .filter(|(_, [least, most])| least <= most)
                .collect(),
        };
        Self { manifest, arrays }
    }
}

pub fn read(bytes: &[u8], registry: &Registry) -> Read<Fit> {
    let Body { manifest, mut arrays } = ciborium::from_reader(bytes)?;
    let (model, plan, mut record) = manifest.common.convert(registry, &mut arrays)?;
    record.warnings = manifest.warnings.into_iter().map(Warning::convert).collect();
    record.support = Some(Support(manifest.support))
        .filter(|Support([least, most])| least < most)
        .ok_or(MISFIT)?;
    record.memory.expansion =
        manifest.expansion.map(|expansion| expansion.convert(&plan, &mut arrays)).transpose()?;
    if let Some(sums) = manifest.statistics {
        let model = plan.linear.as_ref().map_err(|_| MISFIT)?;
        record.memory.statistics = Some(sums.convert(&Summation::new(&plan, model), &mut arrays)?);
    }
    let inputs = |shares: Vec<_>| {
        shares.into_iter().map(|(name, relevance)| InputSummary { name, relevance }).collect()
    };
    record.relevance = Relevance::Measured(manifest.relevance.into_iter().map(inputs).collect());
    let profile = |(name, (moments, is_increasing)): (String, ([[f64; 3]; 2], bool))| {
        let [missing, numbers] =
            moments.map(|[weight, mean, variance]| Running::from_moments(weight, mean, variance));
        (name, Profile { missing, numbers, is_increasing })
    };
    record.profiles = Profiles(manifest.profiles.into_iter().map(profile).collect());
    for (name, profile) in &mut record.profiles.0 {
        manifest
            .ranges
            .get(name)
            .into_iter()
            .for_each(|&ends| [profile.numbers.least, profile.numbers.most] = ends);
    }
    let transition = |figures: &[f64]| match *figures {
        [diverged, energy, log_density, acceptance, step_size, steps] => Ok(Transition {
            diverged: diverged != 0.0,
            energy,
            log_density,
            acceptance,
            step_size,
            steps: steps as u32,
        }),
        _ => Err(MISFIT),
    };
    record.diagnostics.transitions =
        arrays.take("transitions")?.columns().map(transition).collect::<Result<_, _>>()?;
    consistency::fit(model, plan, record)
}

impl Common {
    fn new(fit: &Fit, arrays: &mut Arrays) -> Self {
        let (model, record) = (&fit.0.model, &fit.0.record);
        let baseline = model.baseline.map(|baseline| match baseline {
            crate::Baseline::Lasso { least_exponent } => Baseline::Lasso(least_exponent),
            crate::Baseline::Scn => Baseline::Scn,
            _ => Baseline::Ridge,
        });
        for (node, total) in &record.totals.0 {
            arrays.put(
                format!("total{node}"),
                &Matrix::new(total.dims[1], total.dims[2], total.values().to_vec()),
            );
        }
        Self {
            totals: record.totals.0.keys().copied().collect(),
            program: program::Program::new(&model.program),
            posterior: posterior::Posterior::new(fit.plan(), &record.posterior, arrays),
            schema: schema::Schema::new(fit.schema(), arrays),
            name: model.name.clone(),
            source: model.source.clone(),
            baseline,
            choice: model.choice.clone(),
            diagnostics: Diagnostics::new(&record.diagnostics, arrays),

            outliers: record.outliers,
            held_out: record.held_out.map(|own| HeldOut {
                is_log_loss: own.is_log_loss,
                is_forward: own.is_forward,
                rows: own.rows,
                features: own.features,
                standard_error: own.standard_error,
                linear: own.linear,
                constant: own.constant,
            }),
            seed: record.seed,
            rows: record.rows,
            first_rows: record.first_rows,
            chosen_engine: record.chosen_engine.map(Named::word),
            kept: record.memory.rows.as_ref().map(|own| kept::Kept::new(own, arrays)),
            digest: record.digest,
            input_digest: record.input_digest,
            constants: schema::Table::new(&record.constants, "constants", arrays),
            design: record.design,
            conventions: conventions::Conventions::new(&record.conventions),
        }
    }

    /// The record lacks what each version saves in its own way.
    pub fn convert(
        self,
        registry: &Registry,
        arrays: &mut Arrays,
    ) -> Read<(Resolved, Plan, Record)> {
        let baseline = self.baseline.map(|baseline| match baseline {
            Baseline::Ridge => crate::Baseline::Ridge,
            Baseline::Lasso(least_exponent) => crate::Baseline::Lasso { least_exponent },
            Baseline::Scn => crate::Baseline::Scn,
        });
        let program = self.program.convert(registry)?.into();
        let model = Resolved {
            name: self.name,
            source: self.source,
            program,
            baseline,
            choice: self.choice,
        };
        let plan = consistency::plan(&model, self.schema.convert(&model.program, arrays)?)?;
        let total = |node: usize| {
            let values = arrays.take(&format!("total{node}"))?;
            Ok((node, Array::new([1, values.rows(), values.cols()], values.into_values())))
        };
        let record = Record {
            totals: RowTotals(self.totals.into_iter().map(total).collect::<Read<_>>()?),
            posterior: self.posterior.convert(&plan, arrays)?,
            diagnostics: self.diagnostics.convert(arrays)?,
            warnings: Vec::new(),
            support: Support::ALL,
            outliers: self.outliers,
            held_out: self.held_out.map(|own| {
                let mut error = crate::HeldOutError::new(
                    own.is_log_loss,
                    own.rows,
                    [own.features, own.standard_error, own.constant],
                    own.linear,
                );
                error.is_forward = own.is_forward;
                error
            }),
            seed: self.seed,
            rows: self.rows,
            first_rows: self.first_rows,
            chosen_engine: self.chosen_engine.as_deref().map(Engine::from_word).transpose()?,
            memory: Memory {
                rows: self.kept.map(|kept| kept.convert(arrays)).transpose()?,
                ..Memory::default()
            },
            digest: self.digest,
            input_digest: self.input_digest,
            constants: self.constants.convert("constants", arrays)?,
            design: self.design,
            conventions: self.conventions.convert()?.into(),

            relevance: Relevance::Measured(Vec::new()),
            profiles: Profiles::default(),
        };
        Ok((model, plan, record))
    }
}

impl Diagnostics {
    fn new(own: &crate::Diagnostics, arrays: &mut Arrays) -> Self {
        arrays.put_column("trace", &own.trace);
        arrays.put_column("r_hats", &own.r_hats);
        arrays.put_column("effective_sizes", &own.effective_sizes);
        arrays.put_column("tail_effective_sizes", &own.tail_effective_sizes);
        Self {
            engine: own.engine.word(),
            reason: own.reason.clone(),
            converged: own.converged,
            trustworthy: own.trustworthy,
            unchecked: own.unchecked,
            iterations: own.iterations,
            log_evidence: own.log_evidence,
            elbo: own.elbo,
            pareto_k: own.pareto_k,
            correction: own.correction.clone(),
            chains: own.chains,
            divergences: own.divergences,
        }
    }

    fn convert(self, arrays: &mut Arrays) -> Read<crate::Diagnostics> {
        let mut new = crate::Diagnostics::new(Engine::from_word(&self.engine)?);
        new.reason = self.reason;
        new.converged = self.converged;
        new.trustworthy = self.trustworthy;
        new.unchecked = self.unchecked;
        new.iterations = self.iterations;
        new.trace = arrays.take_column("trace")?;
        new.log_evidence = self.log_evidence;
        new.elbo = self.elbo;
        new.pareto_k = self.pareto_k;
        new.divergences = self.divergences;
        new.correction = self.correction;
        new.chains = self.chains;
        new.tail_effective_sizes = arrays.take_column("tail_effective_sizes")?;
        new.r_hats = arrays.take_column("r_hats")?;
        new.effective_sizes = arrays.take_column("effective_sizes")?;
        Ok(new)
    }
}
