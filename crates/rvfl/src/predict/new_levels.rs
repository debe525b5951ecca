//! Values at levels that training never saw, or described otherwise. The rows at hand get a schema with just their
//! own levels, whose parameters are picked from the posterior, carried over to their new priors, or drawn from those.

use super::forecast::Parameters;
use super::predictive::Predictive;
use rvfl_model::field::Forecast;

use crate::{Error, Fit, Result};
use rvfl_core::random::{scramble, stream};
use rvfl_data::{Table, UNSEEN};
use rvfl_infer::posterior::{PREDICTIVE_DRAWS, Posterior};
use rvfl_lang::{Axis, Grouping, NodeId, Op};
use rvfl_linalg::Matrix;
use rvfl_model::distribution::Distribution;
use rvfl_model::eval::{Evaluator, Frame, Space, in_frame};
use rvfl_model::features::Role;
use rvfl_model::number::{Array, Real, Tensor, lanes};
use rvfl_model::schema::{Group, Scale, Schema, TYPICAL, group_labels};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

/// What becomes of the steps that a process takes away from its fitted values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Innovations {
    Drawn,
    /// The nodes are a Normal's mean, which is linear in them, and its sd, which takes them in.
    Integrated,
}

/// A fit, seen from some rows.
struct Local<'a> {
    fit: &'a Fit,
    schema: Schema,
    parameters: Vec<Array>,
    drawn: &'a Parameters,
    role: Role,
    /// For each level of these rows, its level in training.
    trained: BTreeMap<Grouping, Vec<usize>>,
    /// Sums and named entries, which are always over the levels of training.
    reductions: Vec<(NodeId, Array)>,
    /// The posterior's draws, if some known level is described otherwise here.
    before: Option<&'a Parameters>,
}

impl Fit {
    /// The nodes' values for each draw.
    pub(super) fn values_with_new_levels(
        &self,
        table: &Table,
        nodes: &[NodeId],
        parameters: &Parameters,
        role: Role,
        innovations: Innovations,
    ) -> Result<Vec<Array>> {
        let program = self.program();
        let mut local = Local {
            fit: self,
            schema: self.pruned_schema().clone(),
            parameters: parameters.arrays.clone(),
            drawn: parameters,
            role,
            trained: BTreeMap::new(),
            reductions: Vec::new(),
            before: self.redescribed(table).contains(&true).then_some(parameters),
        };
        let is_reduction = |node: NodeId| matches!(program.nodes[node].op, Op::Reduce(..));
        let reached = |roots: &[NodeId]| {
            program
                .ancestors(roots, |node| is_reduction(node) || program.parameter_at(node).is_some())
        };

        // A new level's prior reads earlier parameters, so the search runs backwards.
        let (mut roots, mut by_level) = (nodes.to_vec(), Vec::new());
        for (index, parameter) in program.parameters.iter().enumerate().rev() {
            if let Some(grouping) = parameter.shape.axis.grouping()
                && reached(&roots).contains(&parameter.value)
            {
                by_level.push((index, grouping));
                if local.levels(grouping, table)?.contains(&UNSEEN) || local.before.is_some() {
                    roots.extend(parameter.prior.arguments());
                }
            }
        }
        let mut in_training = parameters.evaluator(program, self.plan().frames.of(Axis::Scalar));
        let reductions = reached(&roots).into_iter().filter(|&node| is_reduction(node));
        local.reductions = reductions.map(|node| (node, in_training.value(node))).collect();
        for (index, grouping) in by_level.into_iter().rev() {
            local.parameters[index] = local.parameter(index, grouping)?;
        }
        local.values(table, nodes, innovations)
    }

    pub(super) fn process_forecast<'a>(
        &'a self,
        process: usize,
        drawn: &'a Parameters,
        innovations: Innovations,
    ) -> Forecast<'a> {
        let (program, plan) = (self.program(), self.plan());
        let parameter = program.processes[process].parameter;
        Forecast {
            field: &plan.schema.fields[process],
            coordinates: &drawn.arrays[parameter],
            arguments: drawn
                .evaluator(program, plan.frames.of(Axis::Scalar))
                .values(&program.parameters[parameter].prior.arguments()),
            // A point estimate is its own only draw, but its innovations have many.
            draws: if matches!(self.posterior(), Posterior::Point(_)) && drawn.count == 1 {
                PREDICTIVE_DRAWS
            } else {
                drawn.count
            },
            seed: (innovations == Innovations::Drawn).then_some(drawn.seed),
        }
    }

    pub(super) fn no_prior_for_new_level(
        &self,
        parameter: usize,
        table: &Table,
        row: usize,
    ) -> Error {
        let statement = &self.program().parameters[parameter].statement;
        Error::Data(format!(
            "{} has a level that training never saw, and `{statement}` is improper, so it says nothing of new levels",
            table.place(row)
        ).into())
    }
}

impl Local<'_> {
    /// Narrows a grouping to the levels in `table`, and returns their levels in training.
    fn levels(&mut self, grouping: Grouping, table: &Table) -> Result<&[usize]> {
        let place = match self.trained.entry(grouping) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(place) => place,
        };
        let labels = group_labels(self.fit.program(), grouping, table)?;
        let mut firsts = BTreeMap::new();
        (0..table.len()).rev().for_each(|row| {
            firsts.insert(labels.label(row), row);
        });
        let trained = firsts
            .keys()
            .map(|label| self.fit.schema().groups[&grouping].levels.position(label))
            .collect();
        let group = Group {
            table: table.take(firsts.values().copied()),
            levels: firsts.into_keys().collect(),
            dated: Vec::new(),
        };
        self.schema.groups.insert(grouping, Arc::new(group));
        Ok(place.insert(trained))
    }

    fn values(
        &self,
        table: &Table,
        nodes: &[NodeId],
        innovations: Innovations,
    ) -> Result<Vec<Array>> {
        let program = self.fit.program();
        let frame =
            Frame::bind_as(program, &self.schema, table, nodes, Space::Model, self.role, None)?;
        let mut processes = Vec::new();
        for node in in_frame(program, nodes, Space::Model) {
            if let Op::Process(process, _) = program.nodes[node].op {
                processes.push((
                    node,
                    self.fit
                        .process_forecast(process, self.drawn, innovations)
                        .at(program, table)?,
                ));
            }
        }
        // With one process an sd from its mean, if any.
        let values_with = |moved: Option<NodeId>| {
            let mut evaluator = Evaluator::new(program, &frame, &self.parameters, Space::Model);
            self.reductions.iter().for_each(|(node, value)| evaluator.set(*node, value.clone()));
            for (node, [mean, variance]) in &processes {
                evaluator.set(
                    *node,
                    if moved == Some(*node) {
                        mean.clone() + variance.sqrt()
                    } else {
                        mean.clone()
                    },
                );
            }
            evaluator.values(nodes)
        };
        let mut values = values_with(None);
        if let (Innovations::Integrated, [mean, sd]) = (innovations, &mut values[..]) {
            let added = processes
                .iter()
                .map(|(node, _)| (values_with(Some(*node)).remove(0) - mean.clone()).squared());
            // An sd that is not positive stays so, and is refused later.
            *sd = added.fold(sd.squared(), |sum, added| sum + added).sqrt() * sd.map(f64::signum);
        }
        Ok(values)
    }

    /// Gives each known level the quantile in its new prior that it had in its old one, and so keeps what was learnt
    /// of the level itself (Pearl's counterfactual). `sources` has each entry's position in training.
    fn carried(
        &self,
        index: usize,
        grouping: Grouping,
        values: Array,
        sources: &[usize],
        before: &Parameters,
    ) -> Result<Array> {
        let (program, plan) = (self.fit.program(), self.fit.plan());
        let parameter = &program.parameters[index];
        let Some(prior) = Distribution::new(&parameter.prior) else { return Ok(values) };
        let nodes = parameter.prior.arguments();
        let old = before.evaluator(program, plan.frames.of(parameter.shape.axis)).values(&nodes);
        let new = self.values(&self.schema.groups[&grouping].table, &nodes, Innovations::Drawn)?;
        let (mut from, mut to) = (vec![0.0; nodes.len()], vec![0.0; nodes.len()]);
        Ok(Array::from_fn(values.dims, |entry, class, draw| {
            let value = values.at(entry, class, draw);
            if sources[entry] == UNSEEN {
                return value;
            }
            for argument in 0..nodes.len() {
                from[argument] = old[argument].at(sources[entry], class, draw);
                to[argument] = new[argument].at(entry, class, draw);
            }
            if from == to { value } else { same_quantile(&prior, value, &from, &to) }
        }))
    }

    /// A new level is drawn from a stream seeded by its label, so that no row depends on the others.
    fn parameter(&self, index: usize, grouping: Grouping) -> Result<Array> {
        let parameter = &self.fit.program().parameters[index];
        let (trained, group) = (&self.trained[&grouping], &self.schema.groups[&grouping]);
        let (levels, levels_in_training) = (trained.len(), self.fit.schema().level_count(grouping));
        let [entries, classes] = self.schema.size(parameter.shape);
        let source = |entry: usize| match trained[entry % levels] {
            UNSEEN => UNSEEN,
            level => entry / levels * levels_in_training + level,
        };
        let sources: Arc<[usize]> = (0..entries).map(source).collect();
        let mut seen = self.parameters[index].pick(&sources);
        if let Some(before) = self.before {
            seen = self.carried(index, grouping, seen, &sources, before)?;
        }
        let new: Vec<usize> = (0..levels).filter(|&level| trained[level] == UNSEEN).collect();
        let Some(&first) = new.first() else { return Ok(seen) };

        let Some(prior) =
            Distribution::new(&parameter.prior).filter(|_| !parameter.prior.is_improper())
        else {
            return Err(self.fit.no_prior_for_new_level(index, &group.table, first));
        };
        let arguments =
            self.values(&group.table, &parameter.prior.arguments(), Innovations::Drawn)?;
        let dims =
            [entries, classes, if seen.dims[2] == 1 { PREDICTIVE_DRAWS } else { seen.dims[2] }];
        let mut values = seen.expanded(dims).into_matrix();
        for level in new {
            let seed = group.levels[level]
                .bytes()
                .fold(self.drawn.seed, |hash, byte| scramble(hash ^ u64::from(byte)));
            let mut rng = stream(seed, "level", index);
            let is_typical = group.levels[level].contains(TYPICAL);
            for entry in (level..entries).step_by(levels) {
                for (lane, (class, draw)) in lanes(dims).enumerate() {
                    let own: Vec<f64> =
                        arguments.iter().map(|argument| argument.at(entry, class, draw)).collect();
                    values[(entry, lane)] = if is_typical {
                        centre(&prior, &own)
                    } else {
                        prior.sample(&own, &mut rng)
                    };
                }
            }
        }
        Ok(Array::new(dims, values.into_values()))
    }
}

/// A prior's mean or, where it has none, a typical value.
fn centre(prior: &Distribution, arguments: &[f64]) -> f64 {
    let [mean, _] = prior.moments_about(0.0, false, arguments);
    if mean.is_finite() { mean } else { prior.bulk(arguments)[0] }
}

/// The value under the arguments `to` that has the quantile of `value` under `from`.
fn same_quantile(prior: &Distribution, value: f64, from: &[f64], to: &[f64]) -> f64 {
    /// Further out, a tail's probability has no digits left.
    const LEAST_TAIL: f64 = 1e-12;
    if prior.is_normal() {
        return to[0] + to[1] * (value - from[0]) / from[1];
    }
    let probability = prior.tails(value, from)[0].clamp(LEAST_TAIL, 1.0 - LEAST_TAIL);
    Predictive::new(Some(prior.clone()), Matrix::column(to.to_vec()), Scale::IDENTITY)
        .quantile(probability)
}
