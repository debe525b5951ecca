//! Carries a model with lags through its rows in order of time. Each draw simulates the targets that are not known, and
//! follows its own path from there.

use super::forecast::{Parameters, Subject};
use super::joint::Noise;
use super::new_levels::Innovations;
use crate::{Data, Fit, Result};
use rvfl_data::{Column, Past, Source, Table, Values};
use rvfl_lang::{Axis, MapKind, NodeId, Op, Program};
use rvfl_linalg::Matrix;
use rvfl_model::features::{Reservoir, Role};
use rvfl_model::number::{Array, Elementwise, Tensor, broadcast};
use rvfl_model::schema::{KEPT, SIMULATED, with_row_labels};
use std::collections::{BTreeMap, HashMap};

impl Fit {
    /// The same fit, which reads each row's true past from the table where it would simulate that. Its predictions are then
    /// one step ahead. This matters only to a model with a `lag`.
    #[must_use]
    pub fn one_step(&self) -> Self {
        Self(self.0.clone(), crate::fit::View { reads_past: true, ..self.1.clone() })
    }

    /// `data`, [read again](Self::reread). If the model has a `lag`, each row is also tied to those before it, and stays so in a
    /// [selection](Data::select). Every method of a fit does this itself, for the rows that it is given.
    pub fn linked(&self, data: &Data) -> Result<Data> {
        let mut data = self.reread(data);
        // Only the training table, in its own order, has the rows that have values of their own.
        if self.program().row_column().is_some() && !data.head().columns.has_exactly(rvfl_lang::ROW)
        {
            let numbered = with_row_labels(&data, "")?;
            data = if self.was_trained_on(&numbered).unwrap_or(false) {
                numbered
            } else {
                with_row_labels(&data, "new ")?
            };
        }
        match &self.schema().series {
            Some(series) if data.head().past.is_none() => Ok(data.with_table(series.link(
                self.program(),
                self.schema(),
                &data.table()?,
                self.1.reads_past,
            )?)),
            _ => Ok(data),
        }
    }

    /// As [`Self::linked`], without the rows that only supply their values to later ones.
    pub(crate) fn scored(&self, data: &Data) -> Result<Data> {
        let data = self.linked(data)?;
        let lacking = self.rows_without_past(data.head());
        Ok(if lacking.is_empty() {
            data
        } else {
            data.with_table(data.head().filter(|row| lacking.binary_search(&row).is_err()))
        })
    }

    pub(super) fn rows_without_past(&self, table: &Table) -> Vec<usize> {
        let Some(past) = &table.past else { return Vec::new() };
        let leading = self.program().leading_rows();
        past.earlier_rows()
            .enumerate()
            .filter(|(_, earlier)| *earlier < leading)
            .map(|(row, _)| row)
            .collect()
    }

    /// Fails if the model has a lag, which a change to a row at a time would not reach.
    pub(crate) fn require_independent_rows(&self, what: &str) -> Result<()> {
        if self.schema().series.is_some() {
            rvfl_core::fail!(
                Model,
                "{what} does not apply to a model that reads earlier rows; predict whole tables instead"
            );
        }
        Ok(())
    }

    /// Whether what the rows read from earlier ones differs between draws.
    pub(super) fn must_step(&self, table: &Table) -> bool {
        let Some(past) = &table.past else { return false };
        let Ok(flags) = past.whole.numbers(SIMULATED) else { return false };
        let is_followed = |row: usize| {
            flags[row] == 1.0 && past.positions.get(row + 1).is_some_and(Option::is_some)
        };
        let stepped = self.stepped_nodes((0..flags.len()).any(is_followed));
        self.program()
            .nodes
            .iter()
            .zip(stepped)
            .any(|(node, is_stepped)| is_stepped && node.op.is_lag())
    }

    fn target_in(&self, op: &Op) -> Option<usize> {
        match *op {
            Op::Target | Op::TargetIs(_) => Some(self.program().y()),
            Op::Column(column) | Op::Compare(column, ..) => {
                self.program().observations.iter().position(|own| own.column == Some(column))
            }
            _ => None,
        }
    }

    /// For each node, whether it must be found row by row.
    fn stepped_nodes(&self, is_simulating: bool) -> Vec<bool> {
        let program = self.program();
        let mut is_stepped: Vec<bool> = Vec::new();
        for node in &program.nodes {
            is_stepped.push(match node.op {
                _ if node.shape.axis != Axis::Rows => false,
                ref op if self.target_in(op).is_some() => is_simulating,
                ref op if op.is_lag() && node.is_random => true,
                Op::Dot(map, _) => {
                    program.lagged_inputs(map).any(|input| is_stepped.get(input) == Some(&true))
                }
                ref op => op.operands().any(|operand| is_stepped[operand]),
            });
        }
        is_stepped
    }

    /// The nodes' values in each row and draw.
    pub(super) fn step_through(
        &self,
        table: &Table,
        nodes: &[NodeId],
        parameters: &Parameters,
        role: Role,
    ) -> Result<Vec<Array>> {
        let (program, past) =
            (self.program(), table.past.as_ref().expect("only linked rows are stepped through"));
        let is_stepped = self.stepped_nodes(true);
        let read_later = read_later(program);
        let predicted = self.plan().likelihoods().flat_map(|law| law.predicted().arguments());
        let inputs = program.columns.iter().filter_map(|column| column.formula);
        let later = inputs.chain(read_later.iter().copied()).filter(|&node| is_stepped[node]);
        let roots: Vec<NodeId> = predicted.chain(later).chain(nodes.iter().copied()).collect();
        let mut given = program.ancestors(&roots, |node| !is_stepped[node]);
        given.retain(|&node| !is_stepped[node] && program.nodes[node].shape.axis.map().is_none());
        let whole = past.whole.as_ref().clone().linked(past.positions.clone());
        let values =
            self.values_with_new_levels(&whole, &given, parameters, role, Innovations::Drawn)?;
        let mut stepper = Stepper {
            fit: self,
            parameters,
            past,
            simulated: past.whole.numbers(SIMULATED)?,
            kept: past.whole.numbers(KEPT)?,
            leading: program.leading_rows(),
            role,
            given: given.into_iter().zip(values).collect(),
            rows: BTreeMap::new(),
        };
        let mut wanted =
            HashMap::<usize, Vec<Array>>::from_iter(past.rows.iter().map(|&row| (row, Vec::new())));
        let reach = program.reach();
        for row in (0..=past.rows.iter().copied().max().unwrap_or(0))
            .filter(|&row| past.positions[row].is_some())
        {
            if let Some(values) = wanted.get_mut(&row) {
                *values =
                    nodes.iter().map(|&node| stepper.value(node, row)).collect::<Result<_>>()?;
            }
            // What later rows will read is found now, so that no search goes back further than one lag.
            if stepper.kept[row].is_nan()
                && past.positions.get(row + 1).is_some_and(Option::is_some)
            {
                for &node in &read_later {
                    match self.target_in(&program.nodes[node].op) {
                        // Its values may be labels.
                        Some(target) => _ = stepper.target(target, row)?,
                        None if is_stepped[node] => _ = stepper.value(node, row)?,
                        None => {}
                    }
                }
            }
            stepper.rows.retain(|&earlier, _| earlier + reach >= row);
        }
        let of_node = |node: usize| {
            let rows: Vec<&Array> = past.rows.iter().map(|row| &wanted[row][node]).collect();
            let [entries, classes, draws] = broadcast(rows.iter().map(|own| own.dims));
            match program.nodes[nodes[node]].shape.axis {
                Axis::Thresholds => {
                    rows.first().map_or(0.0.into(), |own| own.expanded([entries, classes, draws]))
                }
                _ => Array::from_fn([rows.len(), classes, draws], |row, class, draw| {
                    rows[row].at(0, class, draw)
                }),
            }
        };
        Ok((0..nodes.len()).map(of_node).collect())
    }
}

/// The nodes whose values a later row reads.
fn read_later(program: &Program) -> Vec<NodeId> {
    let lagged = program
        .nodes
        .iter()
        .filter_map(|node| if let Op::Lag(source, _) = node.op { Some(source) } else { None });
    let of_states = (0..program.nodes.len()).filter(|&node| matches!(program.nodes[node].op, Op::Dot(map, _) if program.maps[map].kind == MapKind::Reservoir));
    lagged.chain(of_states).chain(program.recurrences.iter().map(|own| own.source)).collect()
}

struct Stepper<'a> {
    fit: &'a Fit,
    parameters: &'a Parameters,
    past: &'a Past,
    simulated: &'a [f64],
    kept: &'a [f64],
    leading: usize,
    role: Role,
    /// The values that need no stepping, in all the rows.
    given: HashMap<NodeId, Array>,
    rows: BTreeMap<usize, Row>,
}

/// What has been found in one row.
#[derive(Default)]
struct Row {
    values: HashMap<NodeId, Array>,
    /// By target, with a value for each draw.
    targets: HashMap<usize, Values>,
    /// By map, with a row for each draw.
    states: HashMap<usize, Matrix>,
}

impl Stepper<'_> {
    fn value(&mut self, node: NodeId, row: usize) -> Result<Array> {
        let (program, position) = (self.fit.program(), self.past.positions[row].unwrap_or(0));
        if let Some(values) = self.given.get(&node) {
            let is_by_row = matches!(program.nodes[node].shape.axis, Axis::Rows | Axis::Levels(_))
                && values.dims[0] > 1;
            return Ok(if is_by_row { values.entries(row..row + 1) } else { values.clone() });
        } else if let Some(known) = self.rows.get(&row).and_then(|own| own.values.get(&node)) {
            return Ok(known.clone());
        }
        let value = match program.nodes[node].op {
            Op::Unary(function, a) => self.value(a, row)?.unary(function),
            Op::Binary(operator, a, b) => {
                self.value(a, row)?.binary(operator, &self.value(b, row)?)
            }
            Op::Otherwise(value, first, rows) => {
                self.value(if position < rows { first } else { value }, row)?
            }
            // A stand-in has nothing before it.
            Op::Lag(..) if self.past.positions[row].is_none() => 0.0.into(),
            Op::Lag(source, rows) => self.value(source, self.past.before(row, rows))?,
            Op::Recurrent(index) => self.recurrence(index, row)?,
            Op::Dot(map, weights) => self.dot(map, weights, row)?,
            ref op if let Some(target) = self.fit.target_in(op) => {
                let values = self.target(target, row)?;
                let table = self.repeated(row, values.len()).with_column(Column::new(
                    self.fit.schema().targets[target].name.clone(),
                    values,
                ));
                self.fit.schema().known(program, node, &table)?.reshape([1, 1, table.len()])
            }
            _ => rvfl_core::fail!(Model, "a value by level may not read a `lag`"),
        };
        self.rows.entry(row).or_default().values.insert(node, value.clone());
        Ok(value)
    }

    fn recurrence(&mut self, index: usize, row: usize) -> Result<Array> {
        let recurrence = &self.fit.program().recurrences[index];
        if self.past.positions[row].unwrap_or(0) < self.leading + recurrence.rows {
            return self.value(recurrence.first, row);
        }
        match row - recurrence.rows {
            earlier if self.kept[earlier].is_nan() => self.value(recurrence.source, earlier),
            earlier => {
                Ok(self.parameters.last_value(recurrence.value, self.kept[earlier] as usize))
            }
        }
    }

    fn repeated(&self, row: usize, count: usize) -> Table {
        self.past.whole.take(std::iter::repeat_n(row, count))
    }

    /// One value if it is known, and otherwise the very draws that [`super::JointDraws::observations`] gives.
    fn target(&mut self, target: usize, row: usize) -> Result<Values> {
        let (fit, own) = (self.fit, &self.fit.schema().targets[target]);
        if self.simulated[row] == 0.0 {
            return Ok(self.past.whole.column(&own.name)?.values.take([row].into_iter()));
        } else if let Some(known) = self.rows.get(&row).and_then(|own| own.targets.get(&target)) {
            return Ok(known.clone());
        }
        let subject = Subject::Target(target);
        let (request, table) = (fit.request(subject), self.repeated(row, 1));
        let arguments =
            request.nodes.iter().map(|&node| self.value(node, row)).collect::<Result<_>>()?;
        let predictive =
            fit.finish(request.predictives(arguments, 1, usize::MAX), subject, &request, &table)?;
        let draws = Noise::new(fit, self.parameters, &table, subject).draws(&predictive[0], 0);
        let labels = || draws.iter().map(|&class| &own.classes[class as usize]);
        let values = match own.classes.is_empty() || own.class_values().is_some() {
            true => draws.clone().into(),
            false => labels()
                .map(|label| label.parse().ok())
                .collect::<Option<Vec<f64>>>()
                .map_or_else(|| Values::text(labels()), Values::from),
        };
        Ok(self.rows.entry(row).or_default().targets.entry(target).or_insert(values).clone())
    }

    /// The row once for each draw, with that draw's own lags as the map's inputs.
    fn inputs(&mut self, map: usize, row: usize) -> Result<Table> {
        let (program, draws) = (self.fit.program(), self.parameters.count);
        let mut table = self.repeated(row, draws);
        for column in program.maps[map].columns.iter().map(|&column| &program.columns[column]) {
            let Some(formula) = column.formula else { continue };
            let values = match program.nodes[formula].op {
                Op::Lag(source, rows)
                    if let op @ (Op::Target | Op::Column(_)) = &program.nodes[source].op =>
                {
                    let Some(target) = self.fit.target_in(op) else { continue };
                    let values = self.target(target, self.past.before(row, rows))?;
                    values.take((0..values.len()).cycle().take(draws))
                }
                _ => self.value(formula, row)?.expanded([1, 1, draws]).into_values().into(),
            };
            table = table.with_column(Column::new(column.header.clone(), values));
        }
        Ok(table)
    }

    /// Whether some earlier row of its series is simulated.
    fn follows_simulation(&self, row: usize) -> bool {
        self.simulated[row - self.past.positions[row].unwrap_or(0)..row].contains(&1.0)
    }

    fn states(&mut self, map: usize, reservoir: &Reservoir, row: usize) -> Result<Matrix> {
        if let Some(known) = self.rows.get(&row).and_then(|own| own.states.get(&map)) {
            return Ok(known.clone());
        }
        let states = match reservoir
            .state_in(&self.past.whole, row)
            .filter(|_| !self.follows_simulation(row))
        {
            Some(state) => state.pick_rows(&vec![0; self.parameters.count]),
            None => reservoir
                .advance(&self.states(map, reservoir, row - 1)?, &self.inputs(map, row)?)?,
        };
        Ok(self.rows.entry(row).or_default().states.entry(map).or_insert(states).clone())
    }

    fn dot(&mut self, map: usize, weights: NodeId, row: usize) -> Result<Array> {
        let (program, schema) = (self.fit.program(), self.fit.schema());
        let mut table = self.repeated(row, 1);
        if self.follows_simulation(row) {
            table = self.inputs(map, row)?;
            if let Some(reservoir) =
                schema.series.as_ref().and_then(|series| series.reservoirs.get(&map))
            {
                let states = self.states(map, reservoir, row)?;
                let state_of: HashMap<String, &[f64]> =
                    reservoir.state_names().zip(states.columns()).collect();
                table.columns = table.columns.map(|_, column| {
                    state_of.get(&column.name).map_or(column.clone(), |values| {
                        column.with_values(values.to_vec().into()).into()
                    })
                });
            }
        }
        let features = schema.maps[map].matrix(&table, self.role)?.t().to_matrix();
        let (levels, level) = match program.nodes[weights].shape.axis.grouping() {
            Some(grouping) => {
                let labels = rvfl_model::schema::group_labels(program, grouping, &table)?;
                (
                    schema.level_count(grouping),
                    schema.groups[&grouping].levels.position(&labels.label(0)),
                )
            }
            None => (1, 0),
        };
        if level == rvfl_data::UNSEEN {
            rvfl_core::fail!(
                Data,
                "{} has a level that training never saw, whose curve in a lag cannot be simulated",
                table.place(0)
            );
        }
        let weights = self
            .parameters
            .evaluator(program, self.fit.plan().frames.of(Axis::Scalar))
            .value(weights);
        Ok(Array::from_fn([1, weights.dims[1], self.parameters.count], |_, class, draw| {
            let own = weights.lane(class, draw).iter().skip(level).step_by(levels);
            features
                .col(draw % features.cols())
                .iter()
                .zip(own)
                .map(|(feature, weight)| feature * weight)
                .sum()
        }))
    }
}
