//! Internal to `rvfl`, with no stable interface: writes one target's predictions as an ONNX graph of standard operators.
//!
//! The graph evaluates the likelihood under each component of the posterior, a column for each, and pools their moments.

#![expect(missing_docs, reason = "nothing here is re-exported")]

mod features;
mod inputs;
mod moments;
mod nodes;
mod processes;
mod proto;
mod value;

pub use inputs::Kind;

use inputs::Inputs;
use moments::Moments;
use nodes::{Nodes, Rows};
use prost::Message;
use rvfl_core::stats::{QuadratureNode, gauss_hermite, normal_grid};
use rvfl_core::{Result, fail};
use rvfl_lang::{Family, Law, NodeId, Op, Unary};
use rvfl_linalg::Matrix;
use rvfl_model::field::{Domain, Forecast};
use rvfl_model::number::{Array, Elementwise};
use rvfl_model::plan::Plan;
use value::{Builder, Value};

/// The first that has `StringSplit`, and its version of the format.
const OPERATOR_SET: i64 = 20;
const IR_VERSION: i64 = 9;

pub enum Posterior {
    /// Equally likely ones, of each parameter.
    Draws(Vec<Array>),
    Gaussian(Gaussian),
}

/// Weighted points of the scales, with Gaussian weights at each.
pub struct Gaussian {
    pub probabilities: Vec<f64>,
    /// A column for each point.
    pub centres: Matrix,
    /// A column for each of the weights' basis vectors.
    pub directions: Matrix,
    /// A row for each of those, and a column for each point.
    pub variances: Matrix,
    /// The independent values, affine in the weights, through which the likelihood reads them.
    pub predictors: Vec<NodeId>,
}

pub struct Export<'a> {
    pub plan: &'a Plan,
    pub target: usize,
    pub columns: Vec<(&'a str, Kind)>,
    pub posterior: Posterior,
    /// For each process, under those draws. One in time needs a Normal likelihood whose mean is linear in it.
    pub forecasts: Vec<Forecast<'a>>,
    /// What every variance is multiplied by; `None` for a baseline, which has none.
    pub inflation: Option<f64>,
    /// The least and the greatest mean.
    pub support: [f64; 2],
}

impl Export<'_> {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        if self.columns.is_empty() {
            fail!(
                Model,
                "a model that reads no column cannot be exported to ONNX, since nothing would tell the number of rows"
            );
        }
        let rows = Rows::new(self.plan, Inputs::new(&self.columns));
        let mut builder = Builder::default();
        for (name, value, columns) in self.outputs(&rows, &self.processes(&rows)?) {
            if self.columns.iter().any(|(header, _)| *header == name) {
                fail!(
                    Model,
                    "a column called `{name}` cannot be exported to ONNX, since an output has that name"
                );
            }
            builder.output(name, &value, columns)?;
        }
        let classes = &self.plan.schema.targets[self.target].classes;
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "rvfl".into(),
            doc_string: if classes.is_empty() {
                String::new()
            } else {
                format!("The classes, in order: {classes:?}")
            },
            graph: Some(proto::Graph {
                name: "rvfl".into(),
                input: rows.inputs.declarations(),
                ..builder.graph
            }),
            opset_import: vec![proto::OperatorSet { domain: String::new(), version: OPERATOR_SET }],
        };
        if model.encoded_len() > i32::MAX as usize {
            fail!(Model, "this fit cannot be exported to ONNX, whose files end at 2 GB");
        }
        Ok(model.encode_to_vec())
    }

    /// Each node that is a process in time, at the rows' own times.
    fn processes(&self, rows: &Rows) -> Result<Vec<(NodeId, Moments)>> {
        let (program, mut processes) = (&self.plan.program, Vec::new());
        for (process, forecast) in program.processes.iter().zip(&self.forecasts) {
            let node = program.nodes.iter().position(|node| node.op == Op::OwnLevel(process.value));
            if let (Some(node), Domain::Times(steps)) = (node, &forecast.field.domain) {
                processes.push((node, rows.process(process, steps, forecast)?));
            }
        }
        Ok(processes)
    }

    /// Each with its name and its number of columns.
    fn outputs(
        &self,
        rows: &Rows,
        processes: &[(NodeId, Moments)],
    ) -> Vec<(&'static str, Value, usize)> {
        let (law, target) = (
            self.plan.program.observations[self.target].law.predicted(),
            &self.plan.schema.targets[self.target],
        );
        let Components { parameters, probabilities, predictors } = self.components(rows, law);
        let under = |class: usize| {
            let mut nodes = Nodes::new(rows, &parameters, class);
            predictors.iter().for_each(|(node, value)| nodes.set(*node, value.clone()));
            processes.iter().for_each(|(node, moments)| nodes.set(*node, moments.mean.clone()));
            nodes
        };
        let pooled = |value: Value| {
            (value * Value::row(probabilities.iter().copied()) * &rows.inputs.ones)
                .reduced("ReduceSum")
        };
        let mut nodes = under(0);
        // What a process adds after its fitted values is as good as more noise.
        if let (Law::Family(Family::Normal, arguments), [_, ..]) = (law, processes) {
            let [location, sd] = [arguments[0], arguments[1]].map(|node| nodes.value(node));
            let added = |(node, Moments { mean, variance }): &(NodeId, Moments)| {
                (nodes.with_process(*node, variance.sqrt() + mean).value(arguments[0]) - &location)
                    .squared()
            };
            let variance = processes.iter().map(added).fold(sd.squared(), |sum, added| sum + added);
            nodes.set(arguments[1], variance.sqrt());
        }
        let chances: Vec<Value> = match law {
            Law::Categorical(logit) => {
                let logits: Vec<Value> =
                    (0..target.classes.len()).map(|class| under(class).value(*logit)).collect();
                let top = logits[1..].iter().fold(logits[0].clone(), |top, own| top.max(own));
                let odds: Vec<Value> = logits.into_iter().map(|own| (own - &top).exp()).collect();
                let total = odds[1..].iter().fold(odds[0].clone(), |sum, own| sum + own);
                odds.into_iter().map(|own| pooled(own / &total)).collect()
            }
            Law::Ordered(predictor, cuts) => {
                let (predictor, cuts) = (nodes.value(*predictor), nodes.constant(*cuts));
                let below = (0..cuts.rows()).map(|cut| {
                    pooled((Value::row(cuts.row(cut)) - &predictor).unary(Unary::Sigmoid))
                });
                let ends: Vec<Value> =
                    [0.0.into()].into_iter().chain(below).chain([1.0.into()]).collect();
                ends.array_windows().map(|[from, to]| to.clone() - from).collect()
            }
            _ => {
                let Moments { mean, variance } =
                    Moments::of(law, target.scale.log, &mut |node| nodes.value(node));
                let centre = pooled(mean.clone());
                let Some(event) = target.event else {
                    let sd = (pooled(variance + (mean - &centre).squared())
                        * self.inflation.unwrap_or(f64::NAN))
                    .sqrt()
                        * target.scale.scale;
                    let mean = centre * target.scale.scale + target.scale.shift;
                    return vec![
                        (
                            "mean",
                            mean.is_nan()
                                .choose(&mean, mean.max(self.support[0]).min(self.support[1])),
                            1,
                        ),
                        ("sd", sd, 1),
                    ];
                };
                (0..2)
                    .map(
                        |class| if class == event { centre.clone() } else { -centre.clone() + 1.0 },
                    )
                    .collect()
            }
        };
        let all = Value::beside(&chances);
        let mut outputs = vec![(
            if self.inflation.is_some() { "probabilities" } else { "scores" },
            all.clone(),
            chances.len(),
        )];
        if let Some(values) = target.class_values().map(Value::row) {
            let mean = (all.clone() * &values).reduced("ReduceSum");
            outputs.extend([
                ("sd", (all * (values - &mean).squared()).reduced("ReduceSum").sqrt(), 1),
                ("mean", mean, 1),
            ]);
        }
        outputs
    }

    fn components(&self, rows: &Rows, law: &Law) -> Components {
        let Gaussian { probabilities, centres, directions, variances, predictors } =
            match &self.posterior {
                Posterior::Gaussian(gaussian) => gaussian,
                Posterior::Draws(draws) => {
                    let count = draws[0].dims[2];
                    return Components {
                        parameters: draws.clone(),
                        probabilities: vec![1.0 / count as f64; count],
                        predictors: Vec::new(),
                    };
                }
            };
        // A component is a point with one node of each predictor's rule.
        let mut components: Vec<(usize, f64, Vec<f64>)> = probabilities
            .iter()
            .enumerate()
            .map(|(point, &own)| (point, own, Vec::new()))
            .collect();
        for &predictor in predictors {
            let rule = rule(
                law,
                predictor,
                self.plan.schema.targets[self.target].scale.log,
                predictors.len(),
            );
            let extended = |(point, probability, offsets): (usize, f64, Vec<f64>)| {
                rule.iter().map(move |node| {
                    (
                        point,
                        probability * node.probability,
                        [&offsets[..], &[node.position]].concat(),
                    )
                })
            };
            components = components
                .into_iter()
                .flat_map(extended)
                .filter(|(_, probability, _)| *probability > 0.0)
                .collect();
        }
        let points: Vec<usize> = components.iter().map(|(point, ..)| *point).collect();
        // An affine value's slope along a direction is its change from the first centre.
        let mut probes = directions.clone();
        probes.change_columns(&|_, probe| rvfl_linalg::add_scaled(probe, 1.0, centres.col(0)));
        let [at_centres, at_probes] =
            [centres, &probes].map(|points| self.plan.layout.arrays(points));
        let value = |(index, &node): (usize, &NodeId)| {
            let wide = |parameters: &[Array]| {
                Nodes::new(rows, parameters, 0).value(node)
                    * &rows.inputs.ones
                    * Value::row(vec![1.0; parameters[0].dims[2]])
            };
            let means = wide(&at_centres);
            let sds =
                (wide(&at_probes) - means.columns([0])).squared().times(variances.clone()).sqrt();
            let offsets = Value::row(components.iter().map(|(.., offsets)| offsets[index]));
            (
                node,
                means.columns(points.iter().copied())
                    + sds.columns(points.iter().copied()) * offsets,
            )
        };
        Components {
            parameters: self.plan.layout.arrays(&centres.pick_cols(&points)),
            probabilities: components.iter().map(|(_, probability, _)| *probability).collect(),
            predictors: predictors.iter().enumerate().map(value).collect(),
        }
    }
}

struct Components {
    parameters: Vec<Array>,
    probabilities: Vec<f64>,
    /// The values that stand in for these nodes.
    predictors: Vec<(NodeId, Value)>,
}

/// For one of so many Gaussian predictors. Two nodes are exact for a location. Any other gets an even grid.
fn rule(law: &Law, predictor: NodeId, is_log: bool, predictors: usize) -> Vec<QuadratureNode> {
    let is_location =
        matches!(law, Law::Family(Family::Normal | Family::StudentT | Family::Laplace, _))
            && rvfl_model::plan::locations(law) == [predictor];
    if is_location && !is_log {
        return gauss_hermite(2);
    }
    normal_grid(if predictors == 1 { 40 } else { 12 })
}
