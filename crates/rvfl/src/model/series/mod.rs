//! The `series` preset: a structural model, whose components are chosen by their evidence.

mod outline;
mod screening;
mod structure;

use super::offsets::ROUGH_NODES;
use super::{Begun, Resolved, Timeline};
use crate::resolved::SERIES;
use crate::{Data, Error, Fit, Options, Result};
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_data::{Labelled, Source, Table};
use rvfl_infer::closed_form::at_mode;
use rvfl_model::plan::MOST_DENSE_ENTRIES;
pub(super) use structure::Outline;
use structure::{Season, Structure, Trend};

/// In log evidence: "strong" on Kass and Raftery's (1995) scale.
const CLEAR_GAIN: f64 = 3.0;

/// As `--model series` asks.
pub(super) fn required(data: &Data, target: &str, options: &Options) -> Result<Resolved> {
    let Some(mut search) = Search::new(data, target, options)? else {
        fail!(
            Data,
            "`series` needs a target that varies, and a column of evenly spaced dates or of numbers named like `year`, with one row for each of at least 12 times, or for each time and label"
        )
    };
    let (structure, _) = search.best()?;
    search.resolved(structure)
}

/// For `auto`: `None` unless the rows are a series that a feature map alone does not explain.
pub(super) fn if_needed(data: &Data, target: &str, options: &Options) -> Result<Option<Resolved>> {
    /// So many take about a minute, and a gigabyte or two.
    const MOST_ROWS: usize = 100_000;
    let Some(mut search) = Search::new(data, target, options)? else { return Ok(None) };
    if search.rows > MOST_ROWS {
        return Ok(None);
    }
    let (structure, evidence) = match search.best() {
        Err(Error::Numerical(_)) => return Ok(None),
        found => found?,
    };
    if !search.outline.inputs.is_empty() && !search.affords_map(structure) {
        return Ok(None);
    }
    let fixed = Structure {
        has_level: false,
        has_cycle: false,
        trend: Trend::Line,
        season: Season::None,
        ..structure
    };
    let gain = evidence - search.evidence(fixed)?;
    if !search.outline.inputs.is_empty() && gain < CLEAR_GAIN {
        return Ok(None);
    }
    let mut choice = format!("the rows are a series in `{}`", search.outline.timeline.time);
    if gain > 0.0 {
        choice +=
            &format!(", whose wandering gains {gain:.1} in log evidence over a straight line");
    }
    Ok(Some(Resolved { choice: Some(choice), ..search.resolved(structure)? }))
}

struct Search<'a> {
    outline: Outline,
    rows: usize,
    /// Of all the other inputs.
    links: usize,
    /// The latest rows, with the most telling inputs.
    judged: Data,
    options: &'a Options,
    tried: Vec<Structure>,
}

impl<'a> Search<'a> {
    fn new(data: &Data, target: &str, options: &'a Options) -> Result<Option<Self>> {
        /// Years of daily rows: enough to show each component, at a small part of a long series' cost.
        const JUDGED_ROWS: usize = 1_500;
        let Some(timeline) = Timeline::find(data, &[target])? else { return Ok(None) };
        let table =
            Labelled { data, targets: vec![target], weights: data.roles().weights.as_deref() }
                .table()?;
        if !timeline.is_regular(&table)? {
            return Ok(None);
        }
        let Some(outline) = Outline::new(data, &table, target, timeline)? else { return Ok(None) };
        let judged = screening::screened(
            latest(&table, &outline.timeline, JUDGED_ROWS)?,
            target,
            &outline.others,
        )?;
        let links = outline
            .others
            .iter()
            .map(|name| Ok(screening::links(table.column(name)?)))
            .sum::<Result<_>>()?;
        Ok(Some(Self {
            outline,
            rows: table.len(),
            links,
            judged: data.with_table(judged),
            options,
            tried: Vec::new(),
        }))
    }

    fn resolved(&self, structure: Structure) -> Result<Resolved> {
        Resolved::parse(SERIES, &self.outline.text(structure))
    }

    /// A map is kept from learning the wandering by a rough fit, which must be in closed form.
    fn affords_map(&self, structure: Structure) -> bool {
        /// In multiply-adds of one factorisation. The whole fit then takes about a minute.
        const MOST_WORK: usize = 400_000_000;
        /// The calendar's, and a few sites'.
        const FURTHER_LINKS: usize = 20;
        let by_row = [structure.has_level, structure.has_cycle, structure.season == Season::BySite];
        let by_time = [structure.trend == Trend::Damped, structure.season == Season::Shared];
        let count = |components: &[bool]| components.iter().filter(|has| **has).count();
        let values = count(&by_row) * self.rows + count(&by_time) * self.rows / self.outline.sites;
        let features = ROUGH_NODES + self.links + FURTHER_LINKS;
        let entries = features * (features / 2 + values);
        entries <= MOST_DENSE_ENTRIES && entries * features <= MOST_WORK
    }

    /// Laplace's approximation, with a rough map.
    fn evidence(&self, structure: Structure) -> Result<f64> {
        match self.resolved(structure)?.rough().fit_once(
            &self.judged,
            Begun::default(),
            self.options,
            at_mode,
        ) {
            // One column of many labels may be too much for the closed form.
            Err(Error::Numerical(_) | Error::Model(_)) => Ok(f64::NEG_INFINITY),
            found => Ok(found?
                .0
                .diagnostics()
                .log_evidence
                .filter(|own| own.is_finite())
                .unwrap_or(f64::NEG_INFINITY)),
        }
    }

    /// Changes one component at a time, for as long as that raises the evidence.
    fn best(&mut self) -> Result<(Structure, f64)> {
        let season = if self.outline.period.is_some() { Season::Shared } else { Season::None };
        let start = Structure {
            is_log: false,
            has_level: true,
            has_cycle: false,
            trend: Trend::Damped,
            season,
        };
        let mut best = (start, self.evidence(start)?);
        self.tried.push(start);
        loop {
            let mut untried = self.neighbours(best.0);
            untried.retain(|structure| !self.tried.contains(structure));
            let found: Vec<(Structure, f64)> = untried
                .par_iter()
                .map(|&structure| Ok((structure, self.evidence(structure)?)))
                .collect::<Result<_>>()?;
            self.tried.extend(untried);
            let merit = |(structure, evidence): &(Structure, f64)| evidence - handicap(structure);
            match found
                .into_iter()
                .max_by(|a, b| merit(a).total_cmp(&merit(b)))
                .filter(|own| merit(own) > merit(&best))
            {
                Some(better) => best = better,
                None if best.1.is_finite() => return Ok(best),
                None => fail!(Numerical, "no model of the series could be fitted"),
            }
        }
    }

    fn neighbours(&self, from: Structure) -> Vec<Structure> {
        let Outline { timeline, period, logged, .. } = &self.outline;
        let mut seasons = vec![Season::None];
        seasons.extend(period.map(|_| Season::Shared));
        seasons.extend(period.and(timeline.sites.first()).map(|_| Season::BySite));
        let mut all = vec![
            Structure { has_cycle: !from.has_cycle, ..from },
            Structure { is_log: logged.is_some() && !from.is_log, ..from },
        ];
        all.extend(
            [Trend::None, Trend::Line, Trend::Damped].map(|trend| Structure { trend, ..from }),
        );
        all.extend(seasons.into_iter().map(|season| Structure { season, ..from }));
        all
    }
}

/// What a structure gives up in log evidence. The evidence judges one step ahead, and these cost more further on: a cycle
/// or a line is sure of the far future, and a site's own season has nothing for a new site.
fn handicap(structure: &Structure) -> f64 {
    /// A cycle leaves the level to wander too, so it need only be about three times as likely.
    const CYCLE: f64 = 1.0;
    let bold = [structure.trend == Trend::Line, structure.season == Season::BySite];
    CYCLE * f64::from(structure.has_cycle)
        + CLEAR_GAIN * bold.into_iter().map(f64::from).sum::<f64>()
}

/// About so many rows: the ends of as many series as leave each a useful length.
fn latest(table: &Table, timeline: &Timeline, rows: usize) -> Result<Table> {
    /// Four years of months.
    const USEFUL_LENGTH: usize = 48;
    let runs = timeline.runs(table)?;
    let kept: Vec<usize> =
        rvfl_core::stats::evenly_spaced(runs.len(), rows / USEFUL_LENGTH).collect();
    let end = |&run: &usize| {
        runs[run][runs[run].len().saturating_sub(rows / kept.len())..].iter().copied()
    };
    Ok(table.take(kept.iter().flat_map(end).collect::<Vec<_>>().into_iter()))
}

/// The fit, with its error on the last rows of each series, as forecast from those before them.
pub(super) fn with_forward_error(
    fit: Fit,
    model: &Resolved,
    data: &Data,
    options: &Options,
) -> Result<Fit> {
    /// Each split forecasts this share of the times.
    const HORIZON: f64 = 0.1;
    /// A tuned map is fitted again in each.
    const SPLITS: [usize; 2] = [3, 1];
    /// Earlier rows would add more to the cost than to the forecasts.
    const MOST_ROWS: usize = 10_000;
    let mut table = fit.schema().labelled(data).table()?;
    let Some(timeline) = fit.timeline(data)? else { return Ok(fit) };
    if table.len() > MOST_ROWS {
        table = latest(&table, &timeline, MOST_ROWS)?;
    }
    let times = table.numbers(&timeline.time)?;
    let in_order = rvfl_core::stats::sorted(times.to_vec());
    let origin = |split: usize| rvfl_core::stats::quantile(&in_order, 1.0 - HORIZON * split as f64);
    let forecast = |split: usize| {
        let [from, to] = [split + 1, split].map(origin);
        let earlier = data.with_table(table.filter(|row| times[row] <= from));
        let later = data.with_table(table.filter(|row| from < times[row] && times[row] <= to));
        Ok((model.clone().fit(&earlier, Begun::default(), options, at_mode)?, earlier, later))
    };
    let splits = SPLITS[usize::from(!fit.program().maps.is_empty())];
    let found = (0..splits).into_par_iter().map(forecast).collect::<Result<Vec<_>>>();
    match found.and_then(|splits| fit.clone().with_forward_error(&splits)) {
        // The earlier rows may be too few, lack a site, or have too many features for the closed form.
        Err(Error::Data(_) | Error::Numerical(_) | Error::Model(_)) => Ok(fit),
        judged => judged,
    }
}
