//! The text of a structural time series model (Harvey 1989), with priors that scale with the series.

use crate::resolved::SERIES_HEADING;
use crate::timeline::Timeline;
use rvfl_core::{literal, log_normal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trend {
    None,
    /// A constant gain in each step.
    Line,
    /// A slope that wanders and fades (Gardner and McKenzie 1985).
    Damped,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Season {
    None,
    Shared,
    BySite,
}

/// Which components a model has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Structure {
    pub is_log: bool,
    pub has_level: bool,
    /// Departures from the level that fade.
    pub has_cycle: bool,
    pub trend: Trend,
    pub season: Season,
}

/// The sizes of the observed target, to which the priors are scaled.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub mean: f64,
    pub sd: f64,
    /// The typical change in one step, apart from the season's.
    pub change: f64,
}

/// What the table offers a model.
#[derive(Debug, Clone)]
pub struct Outline {
    pub timeline: Timeline,
    /// How many series there are.
    pub sites: usize,
    /// The middle time, and a step in the times' units.
    pub middle: f64,
    pub step: f64,
    pub period: Option<usize>,
    /// The periods of fixed curves, in days, which stand in for a map of the calendar.
    pub turns: Vec<f64>,
    /// The columns that `x` stands for.
    pub others: Vec<String>,
    /// The inputs of a feature map, as model text.
    pub inputs: Vec<&'static str>,
    /// Its nodes, if the rows are too many for the usual number.
    pub nodes: Option<usize>,
    /// Of the standardised target, and of its log if it has one.
    pub standardised: Sizes,
    pub logged: Option<Sizes>,
}

/// Each scale's prior median, as a share of the typical change. Noise and drift at theirs make up that change.
const NOISE: f64 = 0.5;
/// Three prior sds below that. A series with no noise at all would otherwise shrink every scale to rounding error.
const LEAST_NOISE: f64 = 0.02;
const DRIFT: f64 = 0.4;
const CYCLE: f64 = 1.0;
const BEND: f64 = 0.05;
const SEASONAL_CHANGE: f64 = 0.15;
/// The prior sd of a line's gain in one step, in the same unit.
const GROWTH: f64 = 0.5;
/// Seven harmonics resolve a week into half days.
const WAVES: usize = 14;

impl Outline {
    /// What `rvfl model series` prints: monthly dates, with other inputs.
    pub fn example() -> String {
        let outline = Self {
            timeline: Timeline { time: "date".into(), sites: Vec::new() },
            sites: 1,
            others: Vec::new(),
            middle: 0.0,
            step: 1.0,
            period: Some(12),
            turns: Vec::new(),
            inputs: vec!["x", "calendar(date)"],
            nodes: None,
            standardised: Sizes { mean: 0.0, sd: 1.0, change: 0.2 },
            logged: None,
        };
        outline.text(Structure {
            is_log: false,
            has_level: true,
            has_cycle: false,
            trend: Trend::Damped,
            season: Season::Shared,
        })
    }

    pub fn text(&self, structure: Structure) -> String {
        let logged = self.logged.filter(|_| structure.is_log);
        let Sizes { mean, sd, change } = logged.unwrap_or(self.standardised);
        let scale =
            |name: &str, share: f64| format!("{name} ~ {};", log_normal(share * change, 1.0));
        let site = self.timeline.sites.first();
        let by_site = if site.is_some() { "date, site" } else { "date" };
        let mut lines =
            vec![SERIES_HEADING.to_owned(), format!("data date = {:?};", self.timeline.time)];
        lines.extend(site.map(|site| format!("data site = {site:?};")));
        let mut terms = Vec::new();
        let mut add = |term: String, statements: &[String]| {
            terms.push(term);
            lines.extend_from_slice(statements);
        };
        add(
            "base".into(),
            &[format!("base ~ Normal({}, {});", literal(mean, sd), literal(2.0 * sd, sd))],
        );
        if site.is_some() {
            add(
                "offset[site]".into(),
                &[
                    format!("spread ~ {};", log_normal(0.5 * sd, 1.0)),
                    "offset[site] ~ Normal(0, spread);".into(),
                ],
            );
        }
        if structure.has_level {
            add(
                format!("level[{by_site}]"),
                &[scale("drift", DRIFT), format!("level[{by_site}] ~ RandomWalk(drift);")],
            );
        }
        let elapsed = format!(
            "let elapsed = (date - {}) / {};",
            literal(self.middle, self.step),
            literal(self.step, 0.01 * self.step)
        );
        let growth = format!("growth ~ Normal(0, {});", literal(GROWTH * change, change));
        match structure.trend {
            Trend::None => {}
            Trend::Line if site.is_none() => add("growth * elapsed".into(), &[elapsed, growth]),
            Trend::Line => add(
                "gain[site] * elapsed".into(),
                &[
                    elapsed,
                    growth,
                    scale("divergence", BEND),
                    "gain[site] ~ Normal(growth, divergence);".into(),
                ],
            ),
            Trend::Damped => add(
                "trend[date]".into(),
                &[
                    scale("bend", BEND),
                    "damping ~ Beta(9, 1);".into(),
                    "trend[date] ~ RandomWalk(bend, order = 2, damping = damping);".into(),
                ],
            ),
        }
        if structure.has_cycle {
            add(
                format!("cycle[{by_site}]"),
                &[
                    scale("swing", CYCLE),
                    "persistence ~ Beta(2, 2);".into(),
                    format!("cycle[{by_site}] ~ AR1(persistence, swing);"),
                ],
            );
        }
        if let Some(period) = self.period.filter(|_| structure.season != Season::None) {
            let season = format!(
                "season[{}]",
                if structure.season == Season::BySite { by_site } else { "date" }
            );
            add(
                season.clone(),
                &[
                    scale("change", SEASONAL_CHANGE),
                    format!("{season} ~ Seasonal({period}, change, size = {});", literal(sd, sd)),
                ],
            );
        }
        for (index, turn) in self.turns.iter().enumerate() {
            add(
                format!("dot(waves_{index}, heights_{index})"),
                &[
                    format!("let waves_{index} = smooth(date, period = {turn}, nodes = {WAVES});"),
                    format!("heights_{index}[waves_{index}] ~ Normal(0, {});", literal(sd, sd)),
                ],
            );
        }
        if !self.inputs.is_empty() {
            let nodes = self.nodes.map(|nodes| format!("nodes = {nodes}, ")).unwrap_or_default();
            add(
                "dot(h, beta)".into(),
                &[
                    format!("let h = rvfl([{}], {nodes}bias = false);", self.inputs.join(", ")),
                    format!("size ~ {};", log_normal(0.5 * sd, 1.0)),
                    "beta[h] ~ Normal(0, size);".into(),
                ],
            );
        }
        let observed = if logged.is_some() { "log" } else { "standardize" };
        lines.push(format!(
            "sigma ~ Truncated({}, lower = {});",
            log_normal(NOISE * change, 1.0),
            literal(LEAST_NOISE * change, LEAST_NOISE * change)
        ));
        lines.push(format!("let mu = {};", terms.join(" + ")));
        lines.push(format!("observe {observed}(y) ~ Normal(mu, sigma);\n"));
        lines.join("\n")
    }
}
