//! The summary's entries, grouped into the parameters and `let`s that they belong to.

use super::Fit;
use rvfl_lang::{Axis, NodeId};
use rvfl_model::distribution::Distribution;

/// A parameter, or a `let` without a row axis.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Variable {
    /// As the model has it.
    pub name: String,
    /// What its entries are.
    pub kind: VariableKind,
    /// None for a single number. Its entries run through the first dimension fastest.
    pub dimensions: Vec<Dimension>,
    /// Where its entries stand in [`Summary::parameters`](crate::Summary::parameters).
    pub entries: std::ops::Range<usize>,
}

/// What a [`Variable`] has an entry for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum VariableKind {
    /// Nothing, or only each class or threshold.
    Scalar,
    /// Each feature of `linear` or `terms`.
    Coefficients,
    /// Each level of a column.
    GroupEffects,
    /// Each feature of any other map. They mean little one by one.
    Weights,
}

/// One axis of a [`Variable`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Dimension {
    /// A map's name, a column's, `classes` or `thresholds`.
    pub name: String,
    /// One for each position along it.
    pub labels: Vec<String>,
}

impl Fit {
    /// The name and the node of each variable, in the summary's order.
    pub(crate) fn named_nodes(&self) -> impl Iterator<Item = (&str, NodeId)> {
        let program = self.program();
        let parameters =
            program.parameters.iter().map(|own| (own.name.as_str(), program.named_by(own)));
        let lets = program.lets.iter().map(|(name, node)| (name.as_str(), *node));
        parameters.chain(lets.filter(|(_, node)| program.nodes[*node].shape.axis != Axis::Rows))
    }

    /// Every parameter, then every `let` without a row axis.
    pub fn variables(&self) -> Vec<Variable> {
        let (program, schema) = (self.program(), self.schema());
        let mut end = 0;
        let variable = |(name, node): (&str, NodeId)| {
            let shape = program.nodes[node].shape;
            let start = end;
            end += schema.size(shape).iter().product::<usize>();
            let along = |name: String| {
                vec![Dimension { name, labels: schema.entry_labels(shape.axis).collect() }]
            };
            let of_levels = |grouping| program.grouping_index(grouping).replace(", ", "_");
            let mut dimensions = match shape.axis {
                Axis::Scalar | Axis::Rows | Axis::Knots(_) => Vec::new(),
                Axis::Thresholds => along("thresholds".into()),
                Axis::Levels(grouping) => along(of_levels(grouping)),
                Axis::Curves(map, grouping) => {
                    along(format!("{}_{}", program.maps[map].name, of_levels(grouping)))
                }
                Axis::Features(map) => match schema.maps[map].labels(program.maps[map].kind) {
                    labels if labels.is_empty() => along(program.maps[map].name.clone()),
                    labels => vec![Dimension { name: program.maps[map].name.clone(), labels }],
                },
            };
            dimensions.extend(
                shape.classes.then(|| Dimension {
                    name: "classes".into(),
                    labels: schema.classes().to_vec(),
                }),
            );
            let kind = match shape.axis {
                Axis::Features(map) | Axis::Curves(map, _)
                    if !program.maps[map].kind.is_design() =>
                {
                    VariableKind::Weights
                }
                Axis::Features(_) => VariableKind::Coefficients,
                Axis::Levels(_) | Axis::Curves(..) | Axis::Knots(_) => VariableKind::GroupEffects,
                Axis::Scalar | Axis::Rows | Axis::Thresholds => VariableKind::Scalar,
            };
            Variable { name: name.to_owned(), kind, dimensions, entries: start..end }
        };
        self.named_nodes().map(variable).collect()
    }

    /// The prior density of any one entry of a parameter, at each of these values. `None` if there is no
    /// such parameter, or if its prior is improper or depends on anything else.
    pub fn prior_densities(&self, parameter: &str, values: &[f64]) -> Option<Vec<f64>> {
        let program = self.program();
        let is_alone = |own: &&rvfl_lang::Parameter| {
            !own.prior.is_improper() && own.shape.axis != Axis::Thresholds
        };
        let prior =
            &program.parameters.iter().find(|own| own.name == parameter).filter(is_alone)?.prior;
        let arguments: Vec<f64> = prior
            .arguments()
            .into_iter()
            .map(|node| program.constant(node))
            .collect::<Option<_>>()?;
        let distribution = Distribution::new(prior)?;
        // A density's formula does not know where its support ends, but its tails do.
        let density = |&value: &f64| match distribution.tails(value, &arguments).contains(&0.0) {
            true => 0.0,
            false => distribution.log_density(value, &arguments).exp(),
        };
        Some(
            values.iter().map(density).map(|own| if own.is_finite() { own } else { 0.0 }).collect(),
        )
    }
}
