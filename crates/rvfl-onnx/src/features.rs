//! A feature map's nodes, as `rvfl_model::features` computes them for new rows.

use crate::value::Value;
use rvfl_lang::Unary;
use rvfl_linalg::{CONE_BLUNTING, Entry, Matrix, Operator, Sparse};
use rvfl_model::features::{
    Activation, Basis, Branch, Deep, Doubt, Expert, FOLDS, Grown, Layer, Metric, Remote, Smooth,
    SmoothShape as Shape, Tree,
};
use rvfl_model::number::Elementwise;
use std::f64::consts::{FRAC_PI_2, TAU};

/// Each feature is a combination of a few raw columns. Those factors go into the weights, and so cost the graph nothing.
#[derive(Default)]
pub struct Features {
    raw: Vec<Value>,
    /// A raw column, a feature and the factor.
    mixing: Vec<Entry>,
    raw_width: usize,
    width: usize,
}

impl Features {
    /// Adds raw columns, and a feature for each list of them with their factors.
    fn add(
        &mut self,
        raw: Value,
        raw_width: usize,
        features: impl IntoIterator<Item = Vec<(usize, f64)>>,
    ) {
        for feature in features {
            self.mixing.extend(
                feature
                    .into_iter()
                    .map(|(column, factor)| (self.raw_width + column, self.width, factor)),
            );
            self.width += 1;
        }
        self.raw.push(raw);
        self.raw_width += raw_width;
    }

    pub fn add_plain(&mut self, raw: Value, width: usize) {
        self.add(raw, width, (0..width).map(|column| vec![(column, 1.0)]));
    }

    pub fn times(&self, weights: &Matrix) -> Value {
        Value::beside(&self.raw).times(
            Sparse::new(self.raw_width, self.width, self.mixing.iter().copied())
                .apply(weights.view()),
        )
    }

    /// `encoded` has this `width`, its ones included.
    pub fn add_basis(&mut self, basis: &Basis, encoded: &Value, width: usize) {
        for layer in basis.layers.iter().filter(|layer| layer.nodes() > 0) {
            let inputs = (layer.weights.rows() - 1) / (layer.activation.fan(1) - 1);
            let expanded = Value::beside(&[
                encoded.columns(0..=inputs),
                encoded.columns(1..=inputs).squared(),
            ]);
            self.add_plain(
                outputs(layer, &expanded.columns(0..layer.weights.rows())),
                layer.nodes(),
            );
        }
        if let Some(cones) = &basis.cones {
            let squares = squared_distances(&projected(&cones.metric, encoded), &cones.centres);
            self.add(
                (-(squares + CONE_BLUNTING).sqrt()).exp(),
                cones.centres.cols(),
                cones.nodes.iter().cloned(),
            );
        }
        if let Some(Remote { metric, radius, centres, length, waves }) =
            basis.remote.as_ref().filter(|remote| remote.waves.nodes() > 0)
        {
            let points = projected(metric, encoded);
            let nearest = squared_distances(&points, centres).reduced("ReduceMin").sqrt();
            let envelope = ((nearest - *radius).max(0.0) / *length).unary(Unary::Tanh);
            self.add_plain(
                outputs(waves, &Value::beside(&[encoded.columns([0]), points])) * envelope,
                waves.nodes(),
            );
        }
        self.add(encoded.clone(), width, basis.links.iter().map(|&link| vec![link]));
    }

    pub fn add_grown(&mut self, grown: &Grown, encoded: &Value, width: usize) {
        let mut pool = Self::default();
        pool.add_basis(&grown.basis, encoded, width);
        let by_fold: Vec<Value> = grown
            .experts
            .iter()
            .map(|expert| expert_outputs(expert, grown, &pool, encoded))
            .collect();
        let mut mean = sum(by_fold.iter().cloned()) / FOLDS as f64;
        mean = grown.refit.iter().fold(mean, |mean, refit| mean + pool.times(refit));
        let doubts = grown
            .doubt
            .as_ref()
            .map(|doubt| doubt_nodes(doubt, &pool, encoded, &by_fold, grown.outputs()));
        let raw_width = grown.outputs() + grown.doubt.as_ref().map_or(0, Doubt::nodes);
        self.add(
            Value::beside(&[mean].into_iter().chain(doubts).collect::<Vec<_>>()),
            raw_width,
            grown.nodes.iter().map(|&node| vec![node]),
        );
    }

    pub fn add_deep(&mut self, Deep(layers): &Deep, encoded: &Value) {
        layers.iter().fold(encoded.clone(), |inputs, layer| {
            let outputs = outputs(layer, &inputs);
            self.add_plain(outputs.clone(), layer.nodes());
            Value::beside(&[encoded.columns([0]), outputs])
        });
    }

    /// `inputs` are its own, and `ones` a column of those.
    pub fn add_smooth(&mut self, Smooth { shape, weights }: &Smooth, inputs: &Value, ones: &Value) {
        let raw = match shape {
            &Shape::Cyclic { period, harmonics } => {
                let turns = inputs.clone() / period;
                let phases = (turns.clone() - turns.floor())
                    * Value::row((0..2 * harmonics).map(|wave| TAU * (1 + wave / 2) as f64));
                vec![
                    (phases
                        + Value::row(
                            (0..2 * harmonics).map(|wave| FRAC_PI_2 * f64::from(wave % 2 == 0)),
                        ))
                    .unary(Unary::Sin),
                ]
            }
            Shape::ThinPlate { centre, scale, knots, ranges } => {
                let points = (inputs.clone() - Value::row(centre.iter().copied()))
                    / Value::row(scale.iter().copied());
                let squares = sum((0..knots.cols()).map(|input| {
                    (points.columns([input]) - Value::row(knots.col(input).iter().copied()))
                        .squared()
                }));
                let outwards = Value::row(
                    (0..2 * ranges.len()).map(|end| if end % 2 == 0 { -1.0 } else { 1.0 }),
                );
                let beyond = ((points.columns((0..2 * ranges.len()).map(|end| end / 2))
                    - Value::row(ranges.concat()))
                    * outwards)
                    .max(0.0);
                match knots.cols() {
                    1 => vec![points, squares.sqrt() * squares, beyond.sqrt() * beyond * 2.0],
                    2 => vec![
                        points,
                        squares.max(f64::MIN_POSITIVE).unary(Unary::Log) * squares * 0.5,
                        beyond,
                    ],
                    _ => vec![points, -squares.sqrt(), beyond],
                }
            }
        };
        self.add_plain(
            Value::beside(&[std::slice::from_ref(ones), &raw].concat()).times(weights.clone()),
            weights.cols(),
        );
    }
}

fn sum(values: impl Iterator<Item = Value>) -> Value {
    values.reduce(|sum, value| sum + value).unwrap_or(0.0.into())
}

fn outputs(layer: &Layer, inputs: &Value) -> Value {
    let sums = inputs.times(layer.weights.clone());
    let outputs = match layer.activation {
        Activation::Sigmoid => sums.unary(Unary::Sigmoid),
        Activation::Tanh => sums.unary(Unary::Tanh),
        Activation::Relu => sums.max(0.0),
        Activation::Cos => sums.unary(Unary::Cos),
        Activation::Bump => sums.exp(),
    };
    outputs * Value::row(layer.gains.iter().copied())
}

fn projected(Metric { scales, directions }: &Metric, encoded: &Value) -> Value {
    encoded
        .columns(1..=scales.len())
        .times(Matrix::beside(Matrix::diagonal(scales).view(), directions.view()))
}

fn squared_distances(points: &Value, centres: &Matrix) -> Value {
    let lengths = Value::row(centres.columns().map(|centre| rvfl_linalg::dot(centre, centre)));
    (points.squared().reduced("ReduceSum") + lengths - points.times(centres.clone()) * 2.0).max(0.0)
}

fn expert_outputs(expert: &Expert, grown: &Grown, pool: &Features, encoded: &Value) -> Value {
    let inputs = Value::beside(&[encoded.columns(1..=grown.inputs), pool.times(&expert.pilot)]);
    let of_labels = expert.labels.iter().map(|labels| {
        // A label without a position reads a row of zeros.
        let (count, outputs) = (labels.effects.rows(), labels.effects.cols());
        let position = encoded.columns([labels.column]);
        let position = position
            .apply("Less", &[&0.0.into()], &[])
            .choose(count as f64, position.min(count as f64));
        position.look_up(Matrix::stacked(&[&labels.effects, &Matrix::zeros(1, outputs)]))
    });
    sum(of_labels
        .chain([pool.times(&expert.direct), forest(&expert.trees, &inputs, grown.outputs())]))
}

/// All the trees at once, a depth at a time. Each split divides its share of a row between its two branches.
fn forest(trees: &[Tree], inputs: &Value, outputs: usize) -> Value {
    /// For a ramp that is a step.
    const STEEPEST: f64 = 1e200;
    let mut branches: Vec<(&Tree, usize)> = trees.iter().map(|tree| (tree, 0)).collect();
    let mut shares = inputs.columns([0]).ones() * Value::row(trees.iter().map(|_| 1.0));
    let mut total = Value::from(0.0);
    while !branches.is_empty() {
        let mut leaves = Matrix::zeros(branches.len(), outputs);
        let mut splits = Vec::new();
        for (column, &(tree, branch)) in branches.iter().enumerate() {
            match tree.branches[branch] {
                Branch::Leaf(value) => leaves[(column, tree.output)] = value,
                Branch::Split { ramp, low } => splits.push((column, ramp, tree, low)),
            }
        }
        total = total + shares.times(leaves);
        let ramps = || splits.iter().map(|(_, ramp, ..)| ramp);
        let past_end = inputs.columns(ramps().map(|ramp| ramp.input))
            - Value::row(ramps().map(|ramp| ramp.to));
        let rises = (past_end
            * Value::row(ramps().map(|ramp| (ramp.to - ramp.from).recip().min(STEEPEST)))
            + 1.0)
            .max(0.0)
            .min(1.0);
        let whole = shares.columns(splits.iter().map(|(column, ..)| *column));
        let high = rises * &whole;
        shares = Value::beside(&[whole - &high, high]);
        branches = [0, 1]
            .into_iter()
            .flat_map(|side| splits.iter().map(move |&(.., tree, low)| (tree, low + side)))
            .collect();
    }
    total
}

fn doubt_nodes(
    doubt: &Doubt,
    pool: &Features,
    encoded: &Value,
    by_fold: &[Value],
    outputs: usize,
) -> Value {
    let signs = Matrix::from_fn(outputs, 1, |output, _| {
        (-1_f64).powi(output as i32) / (outputs as f64).sqrt()
    });
    let pooled =
        Value::beside(&by_fold.iter().map(|own| own.times(signs.clone())).collect::<Vec<_>>());
    let departures = (pooled.clone() - pooled.reduced("ReduceSum") / FOLDS as f64) * doubt.of_folds;
    let nodes = Value::beside(&[pool.times(&doubt.draws), departures])
        - encoded.columns(0..doubt.linear.rows()).times(doubt.linear.clone());
    let variance = nodes.squared().reduced("ReduceSum").max(f64::MIN_POSITIVE);
    nodes
        * ((variance.min(doubt.most_variance) - doubt.held_out_variance).max(0.0) / variance).sqrt()
}
