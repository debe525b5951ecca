//! A process in time, in each row: its fitted values from a table, and its forecasts from their closed forms.

use crate::moments::Moments;
use crate::nodes::Rows;
use crate::value::Value;
use indexmap::IndexMap;
use rvfl_core::Result;
use rvfl_data::{Steps, Table, Values};
use rvfl_lang::{Binary, Comparison, Process, ProcessKind};
use rvfl_linalg::Matrix;
use rvfl_model::field::Forecast;
use rvfl_model::number::{Array, Elementwise};
use rvfl_model::schema::site_labels;

/// One site's training times, as positions.
struct Span {
    /// One of its levels.
    level: usize,
    first: f64,
    last: f64,
}

impl Rows<'_> {
    /// Under each of the forecast's draws. A time before a site's first, or between two steps, gives NaN.
    pub fn process(
        &self,
        process: &Process,
        steps: &Steps,
        forecast: &Forecast,
    ) -> Result<Moments> {
        let (program, group) = (&self.plan.program, &self.plan.schema.groups[&process.grouping]);
        let levels = &group.table;
        let time = &program.columns[process.grouping.first()].header;
        let positions: Vec<f64> =
            levels.numbers(time)?.iter().map(|&time| steps.position(time)).collect();
        if positions.iter().any(|position| position.fract() != 0.0) {
            return Ok(Moments::refused(&format!("a process over the uneven times in `{time}`")));
        }
        let mut spans = IndexMap::<String, Span>::new();
        for (level, (site, position)) in
            site_labels(program, process.grouping, levels)?.into_iter().zip(positions).enumerate()
        {
            let span = spans.entry(site).or_insert(Span { level, first: position, last: position });
            (span.first, span.last) = (span.first.min(position), span.last.max(position));
        }
        let spans: Vec<Span> = spans.into_values().collect();

        // The table runs a period, or a step, past each site's end. Any later mean follows from those rows.
        let lead =
            if let ProcessKind::Seasonal(period) = process.kind { period as f64 } else { 1.0 };
        let (table, starts) = every_step(levels, time, steps, &spans, lead)?;
        let [means, variances] = forecast.at(program, &table)?.map(Array::into_matrix);

        let mut is_site = self.inputs.ones.clone();
        for (part, column) in process.grouping.columns().enumerate().skip(1) {
            let labels = spans.iter().map(|span| group.part(span.level, part));
            is_site = is_site * self.inputs.indicators(&program.columns[column].header, labels);
        }
        let of_site = |values: Vec<f64>| is_site.times(Matrix::column(values));
        let first = of_site(spans.iter().map(|span| span.first).collect());
        let last = of_site(spans.iter().map(|span| span.last).collect());
        let (position, is_whole) = self.inputs.position(time, steps);
        let is_known = is_whole
            * position.compare(Comparison::GreaterOrEqual, &first)
            * is_site.reduced("ReduceSum");
        let is_known = is_known.equals(&1.0.into());
        let row_of_zero = of_site(starts) - first;
        let row = |position: Value| is_known.choose(row_of_zero.clone() + position, 0.0);
        let means = Value::matrix(means);
        let mean_at = |position: Value| row(position).look_up_in(&means);

        let ahead = (position.clone() - &last).max(1.0);
        let arguments: Vec<Value> =
            forecast.arguments.iter().map(|own| Value::row(own.draws(0, 0))).collect();
        let later =
            ahead_of(process.kind, &arguments, &ahead, |steps| mean_at(last.clone() + steps));
        let (within, is_later) =
            (position.min(&last), position.compare(Comparison::Greater, &last).equals(&1.0.into()));
        Ok(Moments {
            mean: is_known.choose(is_later.choose(later.mean, mean_at(within.clone())), f64::NAN),
            variance: is_later.choose(later.variance, sparse_rows(&row(within), &variances)),
        })
    }
}

/// A row for each step of each span and for `lead` more, and the row at which each span starts.
fn every_step(
    levels: &Table,
    time: &str,
    steps: &Steps,
    spans: &[Span],
    lead: f64,
) -> Result<(Table, Vec<f64>)> {
    let (mut starts, mut sites, mut times) = (Vec::new(), Vec::new(), Vec::new());
    for span in spans {
        starts.push(times.len() as f64);
        times.extend(
            (span.first as i64..=(span.last + lead) as i64)
                .map(|position| steps.time(position as f64)),
        );
        sites.resize(times.len(), span.level);
    }
    let mut table = levels.take(sites.into_iter());
    let column = table.column(time)?.with_values(Values::from(times));
    table.columns.retain(|other| other.name != column.name);
    table.columns.push(column.into());
    Ok((table, starts))
}

/// These rows of a table in which most are zero.
fn sparse_rows(rows: &Value, table: &Matrix) -> Value {
    let filled: Vec<usize> = (0..table.rows()).filter(|&row| table[(row, 0)] != 0.0).collect();
    let places = Matrix::from_fn(table.rows(), 1, |row, _| {
        filled.binary_search(&row).map_or(0.0, |place| (1 + place) as f64)
    });
    rows.look_up(places)
        .look_up(Matrix::stacked(&[&Matrix::zeros(1, table.cols()), &table.pick_rows(&filled)]))
}

/// So many `steps` after the last training time, from the tabulated `mean` at a few steps after it.
fn ahead_of(
    kind: ProcessKind,
    arguments: &[Value],
    steps: &Value,
    mean: impl Fn(Value) -> Value,
) -> Moments {
    let last = mean(0.0.into());
    let extended = |first_steps: Value| (mean(1.0.into()) - &last) * first_steps + &last;
    let rest = |share: Value| -share + 1.0;
    let decay = || arguments[1].binary(Binary::Power, steps);
    // The variance is in units of the first argument's square.
    let (mean, variance) = match kind {
        ProcessKind::Autoregressive => (last.clone() * decay(), rest(decay().squared())),
        ProcessKind::SlopeWalk => (
            extended(steps.clone()),
            steps.clone() * (steps.clone() + 1.0) * (steps.clone() * 2.0 + 1.0) / 6.0,
        ),
        ProcessKind::DampedSlope => {
            let damping = &arguments[1];
            // Σ φʲ and Σ φ²ʲ, for j below the steps.
            let sum = rest(decay()) / rest(damping.clone());
            let sum_of_squares = rest(decay().squared()) / rest(damping.squared());
            let responses =
                steps.clone() - sum.clone() * damping * 2.0 + sum_of_squares * damping.squared();
            (extended(sum), responses * (damping.clone() + 1.0) / rest(damping.clone()))
        }
        ProcessKind::Seasonal(period) => {
            // An innovation moves its own step and the next, in every period.
            let periods_begun = |steps: Value| ((steps - 1.0) / period as f64).floor() + 1.0;
            let periods = periods_begun(steps.clone());
            (
                mean(steps.clone() - (periods.clone() - 1.0) * period as f64),
                periods + periods_begun(steps.clone() - 1.0),
            )
        }
        _ => (last.clone(), steps.clone()),
    };
    Moments { mean, variance: variance * arguments[0].squared() }
}
