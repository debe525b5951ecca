//! Format version 2: a manifest, and named arrays.

mod arrays;
mod conventions;
mod derived;
mod kept;
mod map;
pub(crate) mod messages;
mod names;
mod posterior;
mod program;
mod schema;

use super::{Read, consistency};
use crate::fit::{Record, RowTotals};
use crate::model::Resolved;
use crate::{Engine, Fit};
use arrays::Arrays;
use names::Named;
use rvfl_lang::Registry;
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Body {
    manifest: Manifest,
    arrays: Arrays,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    program: program::Program,
    posterior: posterior::Posterior,
    schema: schema::Schema,
    name: String,
    /// For people to read; `program` is what runs.
    source: String,
    baseline: Option<Baseline>,
    choice: Option<String>,
    diagnostics: Diagnostics,
    warnings: Vec<String>,
    held_out: Option<HeldOut>,

    seed: u64,
    rows: usize,
    first_rows: usize,
    chosen_engine: Option<String>,
    kept: Option<kept::Kept>,
    digest: u64,
    input_digest: Option<u64>,
    design: u32,
    sample: schema::Table,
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
        let (model, record) = (&fit.0.model, &fit.0.record);
        let mut arrays = Arrays::default();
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
        let manifest = Manifest {
            totals: record.totals.0.keys().copied().collect(),
            program: program::Program::new(&model.program),
            posterior: posterior::Posterior::new(fit.plan(), &record.posterior, &mut arrays),
            schema: schema::Schema::new(fit.schema(), &mut arrays),
            name: model.name.clone(),
            source: model.source.clone(),
            baseline,
            choice: model.choice.clone(),
            diagnostics: Diagnostics::new(&record.diagnostics, &mut arrays),
            warnings: record.warnings.clone(),
            held_out: record.held_out.map(|own| HeldOut {
                is_log_loss: own.is_log_loss,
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
            kept: record.kept.as_ref().map(|own| kept::Kept::new(own, &mut arrays)),
            digest: record.digest,
            input_digest: record.input_digest,
            constants: schema::Table::new(&record.constants, "constants", &mut arrays),
            design: record.design,
            conventions: conventions::Conventions::new(&record.conventions),

            sample: schema::Table::new(&record.sample, "sample", &mut arrays),
        };
        Self { manifest, arrays }
    }
}

pub fn read(bytes: &[u8], registry: &Registry) -> Read<Fit> {
    let Body { manifest, mut arrays } = ciborium::from_reader(bytes)?;
    let baseline = manifest.baseline.map(|baseline| match baseline {
        Baseline::Ridge => crate::Baseline::Ridge,
        Baseline::Lasso(least_exponent) => crate::Baseline::Lasso { least_exponent },
        Baseline::Scn => crate::Baseline::Scn,
    });
    let program = manifest.program.convert(registry)?.into();
    let model = Resolved {
        name: manifest.name,
        source: manifest.source,
        program,
        baseline,
        choice: manifest.choice,
    };
    let plan = consistency::plan(&model, manifest.schema.convert(&model.program, &mut arrays)?)?;
    let total = |node: usize| {
        let values = arrays.take(&format!("total{node}"))?;
        Ok((node, Array::new([1, values.rows(), values.cols()], values.into_values())))
    };
    let record = Record {
        totals: RowTotals(manifest.totals.into_iter().map(total).collect::<Read<_>>()?),
        posterior: manifest.posterior.convert(&plan, &mut arrays)?,
        diagnostics: manifest.diagnostics.convert(&mut arrays)?,
        warnings: manifest.warnings,
        held_out: manifest.held_out.map(|own| {
            crate::HeldOutError::new(
                own.is_log_loss,
                own.rows,
                [own.features, own.standard_error, own.constant],
                own.linear,
            )
        }),
        seed: manifest.seed,
        rows: manifest.rows,
        first_rows: manifest.first_rows,
        chosen_engine: manifest.chosen_engine.as_deref().map(Engine::from_word).transpose()?,
        kept: manifest.kept.map(|own| own.convert(&mut arrays)).transpose()?,
        digest: manifest.digest,
        input_digest: manifest.input_digest,
        constants: manifest.constants.convert("constants", &mut arrays)?,
        design: manifest.design,
        conventions: manifest.conventions.convert()?.into(),

        sample: manifest.sample.convert("sample", &mut arrays)?,
    };
    consistency::fit(model, plan, record)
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
