//! Feature maps. Each part's arrays are named by its path, such as `map0.grown.layer2.weights`.

use super::arrays::Arrays;
use super::derived::Derived;
use super::names::Named;
use super::schema::labels;
use crate::format::{MISFIT, Read};
use rvfl_lang::Program;
use rvfl_linalg::Matrix;
use rvfl_model::features::{self as own, Branch, Coding, FittedMap, Ramp, Slot, Warp};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Map {
    inputs: Vec<Input>,
    grown: Option<Grown>,
    derived: Option<Derived>,
    basis: Basis,
    is_tuned: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    name: String,
    kind: Kind,
    /// For each encoded column: the fill for an unknown value, the shift and the scale.
    slots: Vec<[f64; 3]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Number { range: [f64; 2], warp: Option<[Vec<f64>; 2]>, is_clamped: bool },
    Cycle { period: f64, step: f64 },
    DayOfMonth,
    Labels { levels: Vec<String>, slots: Vec<Option<usize>>, missing: Option<usize> },
    Position { levels: Vec<String> },
    UnknownNumber { had_missing: bool, held: Option<[f64; 2]> },
    UnknownLabel { had_missing: bool, levels: Vec<String> },
}

#[derive(Serialize, Deserialize)]
struct Basis {
    /// Of `layerI`, whose arrays are `weights` and `gains`.
    activations: Vec<String>,
    /// How many terms each node has. The arrays of `cones` are a metric's, `centres`, and the terms'
    /// `members` and `factors`.
    cones: Option<Vec<usize>>,
    /// The radius and the length. The arrays of `remote` are a metric's, a layer's and `centres`.
    remote: Option<[f64; 2]>,
    /// Each direct link's encoded column, with the ones as 0, and its gain.
    links: Vec<(usize, f64)>,
}

#[derive(Serialize, Deserialize)]
struct Grown {
    inputs: usize,
    basis: Basis,
    seed: u64,
    /// The columns that deal rows into folds, with a number's mean and sd.
    keys: Vec<(String, Option<[f64; 2]>)>,
    experts: Vec<Expert>,
    /// Whether it has the array `refit`.
    #[serde(default)]
    has_refit: bool,
    /// The factor on the folds' departures, the held-out variance and the largest. The arrays of `doubt` are `draws` and `linear`.
    doubt: Option<[f64; 3]>,
    /// Each node's source and gain.
    nodes: Vec<(usize, f64)>,
}

/// The arrays of `expertI` are `pilot`, `direct`, `labelsJ` and `branches`. A branch is a column: its
/// lower child or 0 for a leaf, its input, and the ramp's ends or else the leaf's value twice.
#[derive(Serialize, Deserialize)]
struct Expert {
    /// The encoded column of each set of labels.
    labels: Vec<usize>,
    /// Each tree's output and number of branches.
    trees: Vec<(usize, usize)>,
}

impl Map {
    pub fn new(map: &FittedMap, path: &str, arrays: &mut Arrays) -> Self {
        Self {
            inputs: map.encoder.inputs.iter().map(Input::new).collect(),
            grown: map
                .grown
                .as_ref()
                .map(|grown| Grown::new(grown, &format!("{path}.grown"), arrays)),
            derived: map.derived.as_ref().map(|own| Derived::new(own, path, arrays)),
            basis: Basis::new(&map.basis, path, arrays),
            is_tuned: map.is_tuned,
        }
    }

    pub fn convert(self, program: &Program, index: usize, arrays: &mut Arrays) -> Read<FittedMap> {
        let path = &format!("map{index}");
        let encoder =
            own::Encoder { inputs: self.inputs.into_iter().map(Input::convert).collect() };
        Ok(FittedMap {
            derived: self
                .derived
                .map(|own| own.convert(program, index, &encoder, arrays))
                .transpose()?,
            encoder,
            grown: self
                .grown
                .map(|grown| grown.convert(&format!("{path}.grown"), arrays))
                .transpose()?,
            basis: self.basis.convert(path, arrays)?,
            is_tuned: self.is_tuned,
            kept: None,
        })
    }
}

impl Input {
    pub fn new(input: &own::Input) -> Self {
        let kind = match input.coding.clone() {
            Coding::Number { warp, range, is_clamped } => {
                Kind::Number { range, warp: warp.map(|warp| [warp.from, warp.to]), is_clamped }
            }
            Coding::Cycle { period, step } => Kind::Cycle { period, step },
            Coding::DayOfMonth => Kind::DayOfMonth,
            Coding::Labels { levels, slots, missing } => {
                Kind::Labels { levels: labels(&levels), slots, missing }
            }
            Coding::Position { levels } => Kind::Position { levels: labels(&levels) },
            Coding::UnknownNumber { had_missing, held } => {
                Kind::UnknownNumber { had_missing, held }
            }
            Coding::UnknownLabel { had_missing, levels } => {
                Kind::UnknownLabel { had_missing, levels: labels(&levels) }
            }
        };
        let slots = input.slots.iter().map(|slot| [slot.fill, slot.shift, slot.scale]).collect();
        Self { name: input.name.clone(), kind, slots }
    }

    pub fn convert(self) -> own::Input {
        let coding = match self.kind {
            Kind::Number { range, warp, is_clamped } => {
                Coding::Number { warp: warp.map(|[from, to]| Warp { from, to }), range, is_clamped }
            }
            Kind::Cycle { period, step } => Coding::Cycle { period, step },
            Kind::DayOfMonth => Coding::DayOfMonth,
            Kind::Labels { levels, slots, missing } => {
                Coding::Labels { levels: levels.into_iter().collect(), slots, missing }
            }
            Kind::Position { levels } => Coding::Position { levels: levels.into_iter().collect() },
            Kind::UnknownNumber { had_missing, held } => {
                Coding::UnknownNumber { had_missing, held }
            }
            Kind::UnknownLabel { had_missing, levels } => {
                Coding::UnknownLabel { had_missing, levels: levels.into_iter().collect() }
            }
        };
        let slots = self.slots.into_iter().map(|[fill, shift, scale]| Slot { fill, shift, scale });
        own::Input { name: self.name, coding, slots: slots.collect() }
    }
}

pub fn put_layer(layer: &own::Layer, path: &str, arrays: &mut Arrays) {
    arrays.put(format!("{path}.weights"), &layer.weights);
    arrays.put_column(format!("{path}.gains"), &layer.gains);
}

pub fn take_layer(
    activation: own::Activation,
    path: &str,
    arrays: &mut Arrays,
) -> Read<own::Layer> {
    let weights = arrays.take(&format!("{path}.weights"))?;
    Ok(own::Layer { activation, weights, gains: arrays.take_column(&format!("{path}.gains"))? })
}

fn put_metric(metric: &own::Metric, path: &str, arrays: &mut Arrays) {
    arrays.put_column(format!("{path}.scales"), &metric.scales);
    arrays.put(format!("{path}.directions"), &metric.directions);
}

fn take_metric(path: &str, arrays: &mut Arrays) -> Read<own::Metric> {
    let scales = arrays.take_column(&format!("{path}.scales"))?;
    Ok(own::Metric { scales, directions: arrays.take(&format!("{path}.directions"))? })
}

/// Cuts `items` into runs of these lengths, which must use them up.
fn runs<T>(items: Vec<T>, lengths: impl Iterator<Item = usize>) -> Read<Vec<Vec<T>>> {
    let mut items = items.into_iter();
    let run =
        |length: usize| (length <= items.len()).then(|| items.by_ref().take(length).collect());
    let runs: Option<Vec<_>> = lengths.map(run).collect();
    Ok(runs.filter(|_| items.len() == 0).ok_or(MISFIT)?)
}

impl Basis {
    fn new(basis: &own::Basis, path: &str, arrays: &mut Arrays) -> Self {
        for (index, layer) in basis.layers.iter().enumerate() {
            put_layer(layer, &format!("{path}.layer{index}"), arrays);
        }
        if let Some(cones) = &basis.cones {
            let (members, factors): (Vec<f64>, Vec<f64>) = cones
                .nodes
                .iter()
                .flatten()
                .map(|&(member, factor)| (member as f64, factor))
                .unzip();
            put_metric(&cones.metric, &format!("{path}.cones"), arrays);
            arrays.put(format!("{path}.cones.centres"), &cones.centres);
            arrays.put_column(format!("{path}.cones.members"), &members);
            arrays.put_column(format!("{path}.cones.factors"), &factors);
        }
        if let Some(remote) = &basis.remote {
            put_metric(&remote.metric, &format!("{path}.remote"), arrays);
            put_layer(&remote.waves, &format!("{path}.remote"), arrays);
            arrays.put(format!("{path}.remote.centres"), &remote.centres);
        }
        Self {
            activations: basis.layers.iter().map(|layer| layer.activation.word()).collect(),
            cones: basis.cones.as_ref().map(|cones| cones.nodes.iter().map(Vec::len).collect()),
            remote: basis.remote.as_ref().map(|remote| [remote.radius, remote.length]),
            links: basis.links.clone(),
        }
    }

    fn convert(self, path: &str, arrays: &mut Arrays) -> Read<own::Basis> {
        let mut basis = own::Basis { links: self.links, ..Default::default() };
        for (index, activation) in self.activations.iter().enumerate() {
            let activation = Named::from_word(activation)?;
            basis.layers.push(take_layer(activation, &format!("{path}.layer{index}"), arrays)?);
        }
        if let Some(lengths) = self.cones {
            let members = arrays.take_column(&format!("{path}.cones.members"))?;
            let factors = arrays.take_column(&format!("{path}.cones.factors"))?;
            let terms = members.into_iter().map(|member| member as usize).zip(factors).collect();
            basis.cones = Some(own::Cones {
                metric: take_metric(&format!("{path}.cones"), arrays)?,
                centres: arrays.take(&format!("{path}.cones.centres"))?,
                nodes: runs(terms, lengths.into_iter())?,
            });
        }
        if let Some([radius, length]) = self.remote {
            basis.remote = Some(own::Remote {
                metric: take_metric(&format!("{path}.remote"), arrays)?,
                waves: take_layer(own::Activation::Cos, &format!("{path}.remote"), arrays)?,
                centres: arrays.take(&format!("{path}.remote.centres"))?,
                radius,
                length,
            });
        }
        Ok(basis)
    }
}

impl Grown {
    fn new(grown: &own::Grown, path: &str, arrays: &mut Arrays) -> Self {
        let basis = Basis::new(&grown.basis, path, arrays);
        grown.refit.iter().for_each(|refit| arrays.put(format!("{path}.refit"), refit));
        if let Some(doubt) = &grown.doubt {
            arrays.put(format!("{path}.doubt.draws"), &doubt.draws);
            arrays.put(format!("{path}.doubt.linear"), &doubt.linear);
        }
        let expert =
            |(index, expert)| Expert::new(expert, &format!("{path}.expert{index}"), arrays);
        Self {
            inputs: grown.inputs,
            basis,
            seed: grown.folds.seed,
            keys: grown.folds.keys.iter().map(|key| (key.column.clone(), key.standard)).collect(),
            experts: grown.experts.iter().enumerate().map(expert).collect(),
            has_refit: grown.refit.is_some(),
            doubt: grown
                .doubt
                .as_ref()
                .map(|doubt| [doubt.of_folds, doubt.held_out_variance, doubt.most_variance]),
            nodes: grown.nodes.clone(),
        }
    }

    fn convert(self, path: &str, arrays: &mut Arrays) -> Read<own::Grown> {
        let refit = self.has_refit.then(|| arrays.take(&format!("{path}.refit"))).transpose()?;
        let doubt = |[of_folds, held_out_variance, most_variance]: [f64; 3]| -> Read<_> {
            Ok(own::Doubt {
                draws: arrays.take(&format!("{path}.doubt.draws"))?,
                linear: arrays.take(&format!("{path}.doubt.linear"))?,
                of_folds,
                held_out_variance,
                most_variance,
            })
        };
        let doubt = self.doubt.map(doubt).transpose()?;
        let keys =
            self.keys.into_iter().map(|(column, standard)| own::FoldKey { column, standard });
        let expert =
            |(index, own): (usize, Expert)| own.convert(&format!("{path}.expert{index}"), arrays);
        Ok(own::Grown {
            experts: self.experts.into_iter().enumerate().map(expert).collect::<Read<_>>()?,
            basis: self.basis.convert(path, arrays)?,
            inputs: self.inputs,
            folds: own::Folds { seed: self.seed, keys: keys.collect() },
            refit,
            doubt,
            nodes: self.nodes,
        })
    }
}

impl Expert {
    fn new(expert: &own::Expert, path: &str, arrays: &mut Arrays) -> Self {
        arrays.put(format!("{path}.pilot"), &expert.pilot);
        arrays.put(format!("{path}.direct"), &expert.direct);
        for (index, labels) in expert.labels.iter().enumerate() {
            arrays.put(format!("{path}.labels{index}"), &labels.effects);
        }
        let mut branches = Matrix::zeros(4, 0);
        for branch in expert.trees.iter().flat_map(|tree| &tree.branches) {
            branches.append(&match *branch {
                Branch::Leaf(value) => [0.0, 0.0, value, value],
                Branch::Split { ramp, low } => [low as f64, ramp.input as f64, ramp.from, ramp.to],
            });
        }
        arrays.put(format!("{path}.branches"), &branches);
        Self {
            labels: expert.labels.iter().map(|labels| labels.column).collect(),
            trees: expert.trees.iter().map(|tree| (tree.output, tree.branches.len())).collect(),
        }
    }

    fn convert(self, path: &str, arrays: &mut Arrays) -> Read<own::Expert> {
        let branch = |column: &[f64]| match *column {
            [0.0, _, value, _] => Ok(Branch::Leaf(value)),
            [low, input, from, to] => Ok(Branch::Split {
                ramp: Ramp { input: input as usize, from, to },
                low: low as usize,
            }),
            _ => Err(MISFIT.into()),
        };
        let branches =
            arrays.take(&format!("{path}.branches"))?.columns().map(branch).collect::<Read<_>>()?;
        let trees =
            runs(branches, self.trees.iter().map(|(_, count)| *count))?.into_iter().zip(self.trees);
        let labels = |(index, column): (usize, usize)| {
            Ok(own::LabelEffects {
                column,
                effects: arrays.take(&format!("{path}.labels{index}"))?,
            })
        };
        Ok(own::Expert {
            labels: self.labels.into_iter().enumerate().map(labels).collect::<Read<_>>()?,
            pilot: arrays.take(&format!("{path}.pilot"))?,
            direct: arrays.take(&format!("{path}.direct"))?,
            trees: trees.map(|(branches, (output, _))| own::Tree { output, branches }).collect(),
        })
    }
}
