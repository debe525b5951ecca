//! Format version 1, frozen. The names and order of these types' fields are the format.

use super::statistics::{Sums, Triangle, floats};
use super::{MISFIT, Read, consistency, migration};
use crate::fit::{Record as WorkingRecord, Relevance};
use crate::resolved::Resolved;
use rvfl_infer::closed_form::Regression;
use rvfl_infer::posterior::Posterior as WorkingPosterior;
use rvfl_model::{features, schema};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

#[derive(Deserialize)]
struct Body {
    name: String,
    source: String,
    baseline: Option<Baseline>,
    choice: Option<String>,
    record: Record,
}

#[derive(Deserialize)]
enum Baseline {
    Ridge,
    Lasso { least_exponent: i8 },
    Scn,
}

#[derive(Deserialize)]
struct Record {
    schema: Schema,
    posterior: Posterior,
    diagnostics: Diagnostics,
    warnings: Vec<String>,
    seed: u64,
    rows: usize,
    digest: u64,
    sample: Table,
}

#[derive(Deserialize)]
enum Posterior {
    Point(Vec<f64>),
    Gaussian(Gaussian),
    Draws(Matrix),
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "the active weights and their root follow from the rest")]
struct Gaussian {
    mean: Vec<f64>,
    active: Vec<usize>,
    root: Triangle,
    statistics: Sums,
}

#[derive(Deserialize)]
struct Diagnostics {
    engine: Engine,
    reason: String,
    converged: bool,
    trustworthy: bool,
    iterations: usize,
    trace: Vec<f64>,
    log_evidence: Option<f64>,
    elbo: Option<f64>,
    pareto_k: Option<f64>,
    divergences: Option<usize>,
    r_hats: Vec<f64>,
    effective_sizes: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Engine {
    ClosedForm,
    Map,
    Advi,
    Nuts,
}

/// Its bytes identify the design that statistics were gathered on, so it is written out too.
#[derive(Serialize, Deserialize)]
struct Schema {
    target: Option<Target>,
    weights: Option<String>,
    groups: BTreeMap<usize, Group>,
    compared: BTreeMap<usize, Vec<String>>,
    maps: Vec<Map>,
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    scale: Scale,
    classes: Vec<String>,
    event: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Scale {
    shift: f64,
    scale: f64,
    log: bool,
}

#[derive(Serialize, Deserialize)]
struct Group {
    levels: Vec<String>,
    table: Table,
}

#[derive(Serialize, Deserialize)]
struct Table {
    columns: Vec<Column>,
    places: Vec<[u32; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Column {
    name: String,
    values: Values,
}

#[derive(Serialize, Deserialize)]
enum Values {
    Numbers(Vec<f64>),
    Text { labels: Vec<String>, codes: Vec<u32> },
}

#[derive(Serialize, Deserialize)]
struct Map {
    encoder: Encoder,
    layers: Vec<Layer>,
    links: Vec<(usize, f64)>,
    is_tuned: bool,
}

#[derive(Serialize, Deserialize)]
struct Encoder {
    inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    name: String,
    coding: Coding,
    slots: Vec<Slot>,
}

#[derive(Serialize, Deserialize)]
enum Coding {
    Number { warp: Option<Warp>, range: [f64; 2] },
    Labels { levels: Vec<String>, slots: Vec<Option<usize>>, missing: Option<usize> },
}

#[derive(Serialize, Deserialize)]
struct Warp {
    from: Vec<f64>,
    to: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Slot {
    fill: f64,
    shift: f64,
    scale: f64,
}

#[derive(Serialize, Deserialize)]
struct Layer {
    activation: Activation,
    weights: Matrix,
    gains: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
enum Activation {
    Sigmoid,
    Tanh,
    Relu,
    Cos,
    Bump,
}

/// Rows, columns, and the entries column after column.
#[derive(Serialize, Deserialize)]
struct Matrix(usize, usize, ByteBuf);

pub fn read(bytes: &[u8]) -> Read<crate::Fit> {
    let Body { name, source, baseline, choice, record } = ciborium::from_reader(bytes)?;
    let baseline = baseline.map(|baseline| match baseline {
        Baseline::Ridge => crate::Baseline::Ridge,
        Baseline::Lasso { least_exponent } => crate::Baseline::Lasso { least_exponent },
        Baseline::Scn => crate::Baseline::Scn,
    });
    let model = Resolved { baseline, choice, ..Resolved::parse(&name, &source)? };
    let mut design = Vec::new();
    ciborium::into_writer(&(&source, &record.schema), &mut design)?;
    let plan = consistency::plan(&model, record.schema.convert()?)?;
    let posterior = match record.posterior {
        Posterior::Point(point) => WorkingPosterior::Point(point),
        Posterior::Draws(draws) => WorkingPosterior::Draws(draws.convert()?),
        Posterior::Gaussian(Gaussian { mean, statistics, .. }) => {
            let regression = Regression::new(&plan)?;
            let statistics = statistics
                .convert(None)?
                .arranged(&regression.summation().arrangement())
                .ok_or(MISFIT)?;
            regression.restore(
                statistics,
                &mean,
                rvfl_infer::closed_form::Treatment::Optimised,
                None,
            )?
        }
    };
    let sample =
        Some(record.sample.convert()).filter(rvfl_data::Table::is_consistent).ok_or(MISFIT)?;
    let mut record = WorkingRecord {
        first_rows: record.rows,
        chosen_engine: None,
        memory: Default::default(),
        conventions: rvfl_data::Conventions { is_format_1: true, ..Default::default() }.into(),
        posterior,
        diagnostics: record.diagnostics.convert(),
        warnings: migration::warnings(record.warnings),
        held_out: None,
        outliers: None,
        support: crate::fit::Support::ALL,

        seed: record.seed,
        rows: record.rows,
        digest: record.digest,
        input_digest: None,
        constants: Default::default(),
        design: crc32fast::hash(&design),
        relevance: Relevance::Measured(Vec::new()),
        profiles: Default::default(),
        totals: Default::default(),
    };
    migration::complete(&mut record, sample, model.baseline.is_some());
    consistency::fit(model, plan, record)
}

impl Diagnostics {
    fn convert(self) -> crate::Diagnostics {
        let mut new = crate::Diagnostics::new(match self.engine {
            Engine::ClosedForm => crate::Engine::ClosedForm,
            Engine::Map => crate::Engine::Map,
            Engine::Advi => crate::Engine::Advi,
            Engine::Nuts => crate::Engine::Nuts,
        });
        new.reason = self.reason;
        new.converged = self.converged;
        new.trustworthy = self.trustworthy;
        new.iterations = self.iterations;
        new.trace = self.trace;
        new.log_evidence = self.log_evidence;
        new.elbo = self.elbo;
        new.pareto_k = self.pareto_k;
        new.divergences = self.divergences;
        new.r_hats = self.r_hats;
        new.effective_sizes = self.effective_sizes;
        new
    }
}

impl Schema {
    fn convert(self) -> Read<schema::Schema> {
        let target =
            |Target { name, scale: Scale { shift, scale, log }, classes, event }| schema::Target {
                name,
                scale: schema::Scale { shift, scale, log },
                classes,
                event,
                is_ordered: false,
            };
        let group = |Group { levels, table }| schema::Group {
            levels: levels.into_iter().collect(),
            table: table.convert(),
            dated: Vec::new(),
        };
        Ok(schema::Schema {
            targets: self.target.map(target).into_iter().collect(),
            weights: self.weights,
            weight_unit: None,
            fields: Vec::new(),
            series: None,
            groups: self
                .groups
                .into_iter()
                .filter_map(|(column, own)| {
                    Some((rvfl_lang::Grouping::new(&[column])?, group(own).into()))
                })
                .collect(),
            compared: self
                .compared
                .into_iter()
                .map(|(column, labels)| (column, labels.into_iter().collect()))
                .collect(),
            maps: self.maps.into_iter().map(Map::convert).collect::<Read<_>>()?,
        })
    }
}

impl Table {
    fn convert(self) -> rvfl_data::Table {
        let column = |Column { name, values }| {
            let values = match values {
                Values::Numbers(numbers) => numbers.into(),
                Values::Text { labels, codes } => {
                    rvfl_data::Values::Text { labels: labels.into(), codes }
                }
            };
            rvfl_data::Column::new(name, values).into()
        };
        rvfl_data::Table {
            columns: self.columns.into_iter().map(column).collect(),
            places: self.places.into(),
            ..Default::default()
        }
    }
}

impl Map {
    fn convert(self) -> Read<features::FittedMap> {
        let layer = |Layer { activation, weights, gains }| {
            let activation = match activation {
                Activation::Sigmoid => features::Activation::Sigmoid,
                Activation::Tanh => features::Activation::Tanh,
                Activation::Relu => features::Activation::Relu,
                Activation::Cos => features::Activation::Cos,
                Activation::Bump => features::Activation::Bump,
            };
            Ok(features::Layer { activation, weights: weights.convert()?, gains })
        };
        Ok(features::FittedMap {
            derived: None,
            encoder: features::Encoder {
                inputs: self.encoder.inputs.into_iter().map(Input::convert).collect(),
            },
            grown: None,
            basis: features::Basis {
                layers: self.layers.into_iter().map(layer).collect::<Read<_>>()?,
                links: self.links,
                ..Default::default()
            },
            is_tuned: self.is_tuned,
            kept: None,
        })
    }
}

impl Input {
    fn convert(self) -> features::Input {
        let coding = match self.coding {
            Coding::Number { warp, range } => features::Coding::Number {
                warp: warp.map(|Warp { from, to }| features::Warp { from, to }),
                range,
                is_clamped: false,
            },
            Coding::Labels { levels, slots, missing } => {
                features::Coding::Labels { levels: levels.into_iter().collect(), slots, missing }
            }
        };
        let slot = |Slot { fill, shift, scale }| features::Slot { fill, shift, scale };
        features::Input {
            name: self.name,
            coding,
            slots: self.slots.into_iter().map(slot).collect(),
        }
    }
}

impl Matrix {
    fn convert(self) -> Read<rvfl_linalg::Matrix> {
        Ok(rvfl_linalg::Matrix::new(self.0, self.1, floats(&self.2, self.0.checked_mul(self.1))?))
    }
}
