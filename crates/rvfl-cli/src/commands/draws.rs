//! `draws` and `simulate`.

use super::subjects;
use crate::arguments::Simulation;
use crate::input::{load_fit, print_notes};
use crate::output::{Warnings, note, warn};
use crate::table::{Cells, TableWriter};
use anyhow::Result;
use rvfl::{Data, Finding, Fit, Model, Options, Warning};
use std::io::Read;
use std::path::Path;

/// A block's draws then take about 100 MB on their way out.
const CELLS_PER_BLOCK: usize = 2_000_000;

pub fn draws(path: &Path, count: usize, seed: u64, out: Option<&Path>) -> Result<()> {
    let mut writer = TableWriter::open(out, &[path])?;
    let fit = load_fit(path)?;
    let draws = fit.draws_by_chain(count, seed)?;
    if draws.count() < count {
        note(
            "note",
            &format!(
                "the chains have only {} draws; fit with more --samples for more",
                draws.count()
            ),
        );
    }
    if fit.diagnostics().engine == rvfl::Engine::Map {
        note("note", "this fit is a point estimate, so all its draws are the same");
    }
    let chains = draws.chains().iter().map(|&chain| Some(chain as i64 + 1));
    let positions =
        draws.chains().chunk_by(usize::eq).flat_map(|own| (1..=own.len() as i64).map(Some));
    let mut columns = vec![
        ("chain".into(), Cells::Counts(chains.collect())),
        ("draw".into(), Cells::Counts(positions.collect())),
    ];
    for (name, values) in draws.parameters() {
        warn(&Vec::from_iter(undefined(&name, std::slice::from_ref(&values), false)));
        columns.push((name, Cells::numbers(values)));
    }
    writer.write(columns)?;
    writer.finish()
}

/// A warning if some of the draws in these lists, which may be one for each row, leave a value undefined.
fn undefined(name: &str, lists: &[Vec<f64>], are_rows: bool) -> Option<Warning> {
    let share = |draws: &Vec<f64>| {
        draws.iter().filter(|draw| draw.is_nan()).count() as f64 / draws.len() as f64
    };
    let shares = || lists.iter().map(share).filter(|share| *share > 0.0);
    let share = shares().reduce(f64::max)?;
    Some(
        Finding::UndefinedDraws {
            name: name.into(),
            share,
            rows: are_rows.then(|| shares().count()),
        }
        .into(),
    )
}

/// The saved fit or, for a model, its priors on these rows.
fn source(simulation: &Simulation) -> Result<(Fit, Data)> {
    let Simulation { source, data, reading, target, count, seed, .. } = simulation;
    let mut start = Vec::new();
    let _ = std::fs::File::open(source).and_then(|file| file.take(8).read_to_end(&mut start));
    if start == b"RVFLFIT\n" {
        let fit = load_fit(source)?;
        let fit = if simulation.one_step { fit.one_step() } else { fit };
        let data = fit.linked(&reading.open(data)?)?;
        return Ok((fit, data));
    }
    let preset = source.to_str().filter(|name| !source.exists() && Model::presets().contains(name));
    let model = preset.map_or_else(|| Model::from_file(source), Model::preset)?;
    let data = target.iter().try_fold(reading.open(data)?, |data, name| data.target(name))?;
    let prior = model.prior(
        &simulation.side_tables.add_to(data.clone())?,
        *count,
        &Options::new().seed(*seed),
    )?;
    note("note", "these are draws from the priors");
    let data = prior.linked(&data)?;
    Ok((prior, data))
}

pub fn simulate(simulation: &Simulation) -> Result<()> {
    let Simulation { count, value, seed, .. } = simulation;
    let mut writer =
        TableWriter::open(simulation.out.as_deref(), &[&simulation.source, &simulation.data])?;
    let (fit, data) = source(simulation)?;
    print_notes(&data);
    let subjects = subjects(&fit, value.as_deref())?;
    let all = fit.joint_draws(*count, *seed)?;
    let mut warnings = Warnings::default();
    let mut write = |rows: &Data| {
        let mut columns = Vec::new();
        for (fit, prefix) in &subjects {
            warnings.extend(&fit.warnings_on(rows)?);
            let by_row = match (value, prefix.strip_suffix('_')) {
                (Some(name), _) => all.values(name, rows)?,
                (None, Some(target)) => all.for_target(target)?.observations(rows)?,
                (None, None) => all.observations(rows)?,
            };
            warnings.extend(&Vec::from_iter(
                value.as_ref().and_then(|name| undefined(name, &by_row, true)),
            ));
            let cells = |draw: usize| match value.is_none() && !fit.predicts_numbers() {
                true => Cells::Text(
                    by_row
                        .iter()
                        .map(|own| Some(fit.classes()[own[draw] as usize].clone()))
                        .collect(),
                ),
                false => Cells::numbers(by_row.iter().map(|own| own[draw])),
            };
            columns.extend(
                (0..*count).map(|draw| (format!("{prefix}draw_{}", draw + 1), cells(draw))),
            );
        }
        writer.write_beside(rows, columns)
    };
    data.for_each_block(|block| {
        let (rows, step) = (block.rows()?, CELLS_PER_BLOCK.div_ceil(*count));
        (0..rows.max(1))
            .step_by(step)
            .try_for_each(|first| write(&block.select(first..rows.min(first + step))?))
    })?;
    warnings.print();
    writer.finish()
}
