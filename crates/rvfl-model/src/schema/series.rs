//! Puts rows in order of time for a model that reads earlier ones, and adds the columns that follow from that order: the
//! lags that maps read, and reservoirs' states. Everything after this can take the rows one by one.

use super::{Schema, Training, site_labels, target_names};
use crate::features::Reservoir;
use rvfl_core::stats::{mean, sorted};
use rvfl_core::{Context, Finding, Result, Warning, fail};
use rvfl_data::{Column, Data, Labelled, Levels, Source, Steps, Table, UNSEEN, Values, iso_text};
use rvfl_lang::{Grouping, MapKind, Op, Program};
use std::collections::BTreeMap;

/// A column of a prediction's whole series: 1 where the targets are to be simulated. No table has this name.
pub const SIMULATED: &str = "\u{fdd0}simulated";
/// Another: a row's place among the last ones of training, if it is one.
pub const KEPT: &str = "\u{fdd0}kept";
/// The most rows that may be simulated only to cross a gap.
const MOST_SKIPPED: f64 = 20_000.0;
/// The longest gaps in training, up to this share, are accidents and not habits such as a weekend.
const UNUSUAL_GAPS: f64 = 0.01;

/// What a fit keeps of its series.
#[derive(Debug, Clone)]
pub struct Series {
    pub steps: Steps,
    /// The longest gap, in steps, after which a row is still the next one.
    pub usual_gap: f64,
    /// The last rows of each series in order, with the columns that the model reads.
    pub last_rows: Table,
    /// One such row, whose targets are their means.
    pub stand_in: Table,
    /// By map.
    pub reservoirs: BTreeMap<usize, Reservoir>,
}

/// Series as they are put together from the rows of one table.
#[derive(Default)]
struct Arrangement {
    rows: Vec<usize>,
    positions: Vec<Option<usize>>,
}

impl Arrangement {
    fn begin(&mut self, stand_in: usize) {
        self.rows.push(stand_in);
        self.positions.push(None);
    }

    /// Returns its place.
    fn push(&mut self, row: usize) -> usize {
        self.positions
            .push(Some(self.positions[self.rows.len() - 1].map_or(0, |position| position + 1)));
        self.rows.push(row);
        self.rows.len() - 1
    }
}

/// Each site's label, with its rows in order of time.
fn in_order(
    program: &Program,
    time: Grouping,
    table: &Table,
) -> Result<BTreeMap<String, Vec<usize>>> {
    let header = &program.columns[time.first()].header;
    let times = table.complete(header).and_then(|_| table.numbers(header))?;
    let mut by_site = BTreeMap::<String, Vec<usize>>::new();
    site_labels(program, time, table)?
        .into_iter()
        .enumerate()
        .for_each(|(row, site)| by_site.entry(site).or_default().push(row));
    for rows in by_site.values_mut() {
        rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        if let Some(&[first, second]) = rows.array_windows().find(|[a, b]| times[*a] == times[*b]) {
            let name = &program.columns[time.first()].name;
            fail!(
                Data,
                "`lag` needs one row for each time, but {} and {} have the same `{header}`; if they are of different series, name those too, as in `time {name}, site;`",
                table.place(first),
                table.place(second)
            );
        }
    }
    Ok(by_site)
}

fn hidden(name: String, values: Values) -> Column {
    Column { is_index: true, ..Column::new(name, values) }
}

impl Series {
    /// The rows to fit, linked to those before them. A row without a target is left out, as if its time had been skipped.
    pub fn train(
        program: &Program,
        time: Grouping,
        data: &Data,
        context: &Context,
    ) -> Result<(Self, Data, Vec<Warning>)> {
        let targets = target_names(program, data)?;
        let table =
            Labelled { data, targets: targets.iter().map(String::as_str).collect(), weights: None }
                .table()?;
        let unlabelled = data.rows()? - table.len();
        let warnings = Vec::from_iter((unlabelled > 0).then(|| {
            Finding::MissingTargets { rows: unlabelled, targets: targets.clone() }.into()
        }));
        let by_site = in_order(program, time, &table)?;
        let Some(&latest) = by_site.values().next().and_then(|rows| rows.last()) else {
            return Err(table.no_rows());
        };
        let mut stand_in = table.take([latest].into_iter());
        for target in &targets {
            if let Ok(values) = table.numbers(target) {
                let present: Vec<f64> =
                    values.iter().copied().filter(|value| !value.is_nan()).collect();
                stand_in =
                    stand_in.with_values(table.position(target)?, vec![mean(&present)].into());
            }
        }
        let mut arrangement = Arrangement::default();
        for rows in by_site.values() {
            arrangement.begin(table.len());
            rows.iter().for_each(|&row| _ = arrangement.push(row));
        }
        let mut whole =
            Table::joined(&[table.clone(), stand_in]).take(arrangement.rows.into_iter());
        for column in program.columns.iter().filter(|column| column.formula.is_some()) {
            whole = whole.with_column(hidden(
                column.header.clone(),
                vec![0.0; arrangement.positions.len()].into(),
            ));
        }
        let leading = program.leading_rows();
        let fitted = |whole: &Table| {
            data.with_table(whole.filter(|row| {
                arrangement.positions[row].is_some_and(|position| position >= leading)
            }))
        };
        if fitted(&whole).head().is_empty() {
            fail!(
                Data,
                "the model's lags need {leading} earlier rows, and no series has more than that"
            );
        }

        // The lags need the targets' labels, and a reservoir needs the range of its lagged inputs.
        let unlagged = fitted(&whole);
        whole = with_lags(
            program,
            &Training::survey(program, &unlagged, context)?.schema,
            whole.linked(arrangement.positions.clone().into()),
        )?;
        let lagged = fitted(&whole);
        let training = Training::survey(program, &lagged, context)?;
        let mut reservoirs = BTreeMap::new();
        for map in
            (0..program.maps.len()).filter(|&map| program.maps[map].kind == MapKind::Reservoir)
        {
            reservoirs.insert(map, Reservoir::new(&training.request(map, context)?.0)?);
        }
        whole = with_states(&reservoirs, whole)?;

        let column = table.column(&program.columns[time.first()].header)?;
        let times = table.numbers(&column.name)?;
        let steps = Steps::new(times, column.notation.is_date());
        let gap = |[a, b]: &[usize; 2]| steps.position(times[*b]) - steps.position(times[*a]);
        let gaps =
            sorted(by_site.values().flat_map(|rows| rows.array_windows().map(gap)).collect());
        let usual =
            gaps.len().saturating_sub((UNUSUAL_GAPS * gaps.len() as f64).ceil() as usize + 1);

        let mut read = training.input_names()?;
        read.extend(targets.iter().map(String::as_str));
        let mut kept = Table { past: None, origin: None, ..whole.clone() };
        kept.columns.retain(|column| {
            read.contains(&column.name.as_str())
                || reservoirs.values().any(|own| own.has_state(&column.name))
        });

        let series = Self {
            steps,
            usual_gap: gaps.get(usual).map_or(1.0, |gap| gap.max(1.0)),
            last_rows: kept.take(Self::last_of(program, &arrangement.positions).into_iter()),
            stand_in: kept.take(0..1),
            reservoirs,
        };
        Ok((series, fitted(&whole), warnings))
    }

    /// Which rows of the whole training series are kept.
    pub fn last_of(program: &Program, positions: &[Option<usize>]) -> Vec<usize> {
        let reach = program.reach() + program.leading_rows();
        let is_last = |&row: &usize| {
            positions[row]
                .is_some_and(|position| positions.get(row + reach) != Some(&Some(position + reach)))
        };
        (0..positions.len()).filter(is_last).collect()
    }

    /// Links rows that are to be predicted. Those after the training rows follow on from them, and any others from one another.
    /// Targets are simulated where they are missing and, unless the past `is_read`, after the training rows.
    pub fn link(
        &self,
        program: &Program,
        schema: &Schema,
        table: &Table,
        is_read: bool,
    ) -> Result<Table> {
        let Some(time) = program.time else { return Ok(table.clone()) };
        let header = &program.columns[time.first()].header;
        let (given, kept) =
            (in_order(program, time, table)?, in_order(program, time, &self.last_rows)?);
        let targets: Vec<&str> = schema.targets.iter().map(|target| target.name.as_str()).collect();
        let all = self.joined_to(program, table, &targets)?;
        let (first_kept, stand_in) = (table.len(), all.len() - 1);
        let times = all.numbers(header)?;
        let position = |row: usize| self.steps.position(times[row]);
        let is_missing = |row: usize| {
            targets
                .iter()
                .any(|target| table.find(target).is_none_or(|column| column.values.is_missing(row)))
        };

        let sites: Levels = kept.keys().cloned().collect();
        let mut arrangement = Arrangement::default();
        let mut places = vec![0; table.len()];
        // By place: the time of each row that was skipped, and the rows to simulate.
        let (mut skipped, mut simulated) = (Vec::new(), Vec::new());
        for (site, rows) in &given {
            let history: Vec<usize> = match sites.position(site) {
                UNSEEN => Vec::new(),
                known => kept[&sites[known]].iter().map(|row| first_kept + row).collect(),
            };
            let (within, after) = rows.split_at(
                history
                    .last()
                    .map_or(0, |&last| rows.partition_point(|&row| times[row] <= times[last])),
            );
            arrangement.begin(stand_in);
            for &row in within {
                places[row] = arrangement.push(row);
                simulated.extend(is_missing(row).then_some(places[row]));
            }
            arrangement.begin(stand_in);
            history.iter().filter(|_| !after.is_empty()).for_each(|&row| _ = arrangement.push(row));
            if is_read && after.len() > 1 {
                targets.iter().try_for_each(|target| table.column(target).map(|_| ()))?;
            }
            let mut previous = history.last().copied();
            for &row in after {
                if let Some(previous) = previous
                    .replace(row)
                    .filter(|&previous| position(row) - position(previous) >= self.usual_gap + 0.5)
                {
                    let steps = (position(row) - position(previous)).round();
                    self.check_gap(program, schema, table, row, [times[previous], steps])?;
                    for step in 1..steps as usize {
                        let place = arrangement.push(row);
                        skipped.push((place, self.steps.time(position(previous) + step as f64)));
                        simulated.push(place);
                    }
                }
                places[row] = arrangement.push(row);
                simulated.extend((!is_read || is_missing(row)).then_some(places[row]));
            }
        }

        let Arrangement { rows, positions } = arrangement;
        let mut whole = all.take(rows.iter().copied());
        let (mut times, mut flags) = (whole.numbers(header)?.to_vec(), vec![0.0; rows.len()]);
        for (number, (place, time)) in (1..).zip(skipped) {
            times[place] = time;
            // A row's number seeds its noise.
            std::sync::Arc::make_mut(&mut whole.places)[place][0] = u32::MAX - number;
        }
        simulated.iter().for_each(|&place| flags[place] = 1.0);
        whole = whole.with_values(all.position(header)?, times.into());
        for target in &targets {
            let values = &all.column(target)?.values;
            let known = rows.iter().zip(&flags).map(|(&row, &flag)| {
                if flag == 1.0 || values.is_missing(row) { stand_in } else { row }
            });
            whole = whole.with_values(all.position(target)?, values.take(known));
        }
        let kept = |&row: &usize| {
            if (first_kept..stand_in).contains(&row) { (row - first_kept) as f64 } else { f64::NAN }
        };
        whole = whole
            .with_column(hidden(KEPT.into(), rows.iter().map(kept).collect::<Vec<_>>().into()));
        whole = whole.with_column(hidden(SIMULATED.into(), flags.into())).linked(positions.into());
        whole = with_states(&self.reservoirs, with_lags(program, schema, whole)?)?;

        // The table's own columns are as they were given.
        let mut linked = whole.take(places.into_iter());
        linked.columns.retain(|column| self.is_computed(program, &column.name));
        linked.columns = table.columns.iter().chain(linked.columns.iter()).cloned().collect();
        Ok(linked)
    }

    /// The table's rows, then the last ones of training, then the stand-in, in the columns that the model reads.
    fn joined_to(&self, program: &Program, table: &Table, targets: &[&str]) -> Result<Table> {
        let given = |kept: &std::sync::Arc<Column>| {
            let name = kept.name.clone();
            let is_absent = self.is_computed(program, &name)
                || targets.contains(&name.as_str()) && table.find(&name).is_none();
            Ok(match is_absent {
                true => hidden(name, vec![f64::NAN; table.len()].into()),
                false => Column { name, is_index: false, ..table.column(&kept.name)?.clone() },
            }
            .into())
        };
        let columns = self.last_rows.columns.iter().map(given).collect::<Result<_>>()?;
        Ok(Table::joined(&[
            Table { columns, past: None, ..table.clone() },
            self.last_rows.clone(),
            self.stand_in.clone(),
        ]))
    }

    /// Fails unless the model can simulate its way over so many steps, from a time to a row.
    fn check_gap(
        &self,
        program: &Program,
        schema: &Schema,
        table: &Table,
        row: usize,
        [from, steps]: [f64; 2],
    ) -> Result<()> {
        let time: Vec<&str> = program
            .time
            .iter()
            .flat_map(|time| time.columns())
            .map(|column| program.columns[column].header.as_str())
            .collect();
        let is_input = |name: &&str| {
            !time.iter().any(|own| own.eq_ignore_ascii_case(name))
                && schema.targets.iter().all(|target| target.name != *name)
                && !self.is_computed(program, name)
        };
        let inputs: Vec<&str> = self.last_rows.names().filter(is_input).collect();
        let from = if table.column(time[0])?.notation.is_date() {
            iso_text(from)
        } else {
            from.to_string()
        };
        if !inputs.is_empty() {
            fail!(
                Data,
                "{} is {steps} steps after {from}, and to forecast across that gap the model needs {} in between; give a row for each step",
                table.place(row),
                rvfl_core::listed(inputs)
            );
        } else if steps > MOST_SKIPPED {
            fail!(
                Data,
                "{} is {steps} steps after {from}, and a forecast may skip at most {MOST_SKIPPED}",
                table.place(row)
            );
        }
        Ok(())
    }

    /// Whether a column follows from the rows' order, and is in no user's table.
    pub fn is_computed(&self, program: &Program, name: &str) -> bool {
        program.columns.iter().any(|column| column.formula.is_some() && column.header == name)
            || self.reservoirs.values().any(|reservoir| reservoir.has_state(name))
    }
}

/// Computes the lags that maps read, in a whole table that is linked.
fn with_lags(program: &Program, schema: &Schema, mut whole: Table) -> Result<Table> {
    for (column, formula) in
        program.columns.iter().filter_map(|column| Some((column, column.formula?)))
    {
        let copied = match program.nodes[formula].op {
            Op::Lag(source, rows) if let Op::Column(own) = program.nodes[source].op => {
                Some((&program.columns[own].header, rows))
            }
            Op::Lag(source, rows) if program.nodes[source].op == Op::Target => {
                Some((&schema.target(program.y())?.name, rows))
            }
            _ => None,
        };
        // A column's own lag may be of labels.
        let values = match copied.and_then(|(name, rows)| Some((name, whole.lagged(rows)?))) {
            Some((name, earlier)) => earlier.column(name)?.values.clone(),
            None => schema.known(program, formula, &whole)?.into_values().into(),
        };
        whole = relinked(whole.with_column(hidden(column.header.clone(), values)));
    }
    Ok(whole)
}

fn with_states(reservoirs: &BTreeMap<usize, Reservoir>, mut whole: Table) -> Result<Table> {
    for reservoir in reservoirs.values() {
        let states = reservoir.states(&whole)?;
        for (name, values) in reservoir.state_names().zip(states.columns()) {
            whole = whole.with_column(hidden(name, values.to_vec().into()));
        }
    }
    Ok(relinked(whole))
}

/// So that earlier rows have its new columns too.
fn relinked(whole: Table) -> Table {
    match whole.past.as_ref().map(|past| past.positions.clone()) {
        Some(positions) => whole.linked(positions),
        None => whole,
    }
}
