//! The knots and the residuals of the processes in time.

use super::Builder;
use crate::schema::MAX_KNOTS;
use rvfl_core::{Result, fail};
use rvfl_lang::{Process, ProcessKind, Program};
use std::collections::HashMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy)]
pub(super) struct Knot {
    pub position: f64,
    /// Whether it counts in a sum to zero.
    pub is_centred: bool,
}

/// A combination of knots.
type Terms = Vec<(usize, f64)>;

/// Returns each site's knots.
pub(super) fn build(
    program: &Program,
    process: &Process,
    by_site: Vec<Vec<Knot>>,
    builder: &mut Builder,
) -> Result<Vec<Range<usize>>> {
    let prior = &program.parameters[process.parameter];
    let mut ranges = Vec::new();
    let mut correlated = Vec::new();
    for mut knots in by_site {
        knots.sort_by(|a, b| {
            a.position.total_cmp(&b.position).then(b.is_centred.cmp(&a.is_centred))
        });
        knots.dedup_by_key(|knot| knot.position);
        let observed = knots.clone();
        let first = builder.positions.len();
        let Some(knots) = filled(process.kind, knots, MAX_KNOTS.saturating_sub(first)) else {
            fail!(
                Data,
                "`{}` needs a value at every step from the first time to the last, and those are more than {MAX_KNOTS}; look for a mistyped time",
                prior.statement
            );
        };
        builder.positions.extend(knots.iter().map(|knot| knot.position));
        builder.basis.extend(knots.len());
        let site = first..builder.positions.len();
        match process.kind {
            ProcessKind::Autoregressive => correlated.push(
                site.clone().map(|knot| (vec![(knot, 1.0)], builder.positions[knot])).collect(),
            ),
            ProcessKind::Seasonal(_) if knots.iter().any(|knot| knot.position.fract() != 0.0) => {
                fail!(
                    Data,
                    "`{}` needs times that are a whole number of steps apart, where a step is the commonest gap",
                    prior.statement
                )
            }
            ProcessKind::Seasonal(period) => {
                builder.add_season(site.clone(), period, prior.prior.is_improper(), &observed)
            }
            kind => {
                builder.centre(first, &knots);
                let slopes = builder.slopes(site.clone());
                match kind {
                    ProcessKind::Walk => builder.add_walk(site.clone(), slopes),
                    ProcessKind::SlopeWalk => builder.add_slope_walk(&slopes),
                    _ => correlated.push(slopes),
                }
            }
        }
        ranges.push(site);
    }
    builder.add_autoregressions(&correlated);
    Ok(ranges)
}

/// A process of higher order is Markov only with the steps that were skipped, and with at least as many as its order.
/// `None` if they would be more than the `most`.
fn filled(kind: ProcessKind, knots: Vec<Knot>, most: usize) -> Option<Vec<Knot>> {
    let least = match kind {
        ProcessKind::Seasonal(period) => period,
        ProcessKind::SlopeWalk | ProcessKind::DampedSlope => 2,
        _ => return Some(knots),
    };
    let latent = |position: f64| Knot { position, is_centred: false };
    let mut filled = vec![*knots.first()?];
    for [from, to] in knots.array_windows() {
        let gap = to.position - from.position;
        let steps = Some(gap.round()).filter(|steps| filled.len() as f64 + steps <= most as f64)?;
        filled.extend(
            (1..steps as usize).map(|step| latent(from.position + step as f64 * (gap / steps))),
        );
        filled.push(*to);
    }
    while filled.len() < least {
        filled.push(latent(filled[filled.len() - 1].position + 1.0));
    }
    Some(filled)
}

fn difference(later: &Terms, earlier: &Terms, unit: f64) -> Terms {
    let scaled = |terms: &Terms, sign: f64| {
        terms.iter().map(|&(knot, factor)| (knot, sign * factor / unit)).collect::<Terms>()
    };
    [scaled(later, 1.0), scaled(earlier, -1.0)].concat()
}

impl Builder {
    fn centre(&mut self, first: usize, knots: &[Knot]) {
        let centred: Vec<usize> = (0..knots.len())
            .filter(|&knot| knots[knot].is_centred)
            .map(|knot| first + knot)
            .collect();
        self.basis.centre(&centred, 1 + centred.len().isqrt());
        // The Jacobian from the coordinates to the differences of successive knots.
        self.density.log_constant += (centred.len() as f64).ln();
    }

    /// Between each two knots, with the time halfway.
    fn slopes(&mut self, site: Range<usize>) -> Vec<(Terms, f64)> {
        let slope = |knot: usize| {
            let [from, to] = [knot - 1, knot].map(|knot| self.positions[knot]);
            self.density.log_constant -= (to - from).ln();
            (vec![(knot, 1.0 / (to - from)), (knot - 1, -1.0 / (to - from))], 0.5 * (from + to))
        };
        site.skip(1).map(slope).collect()
    }

    /// A slope over k steps has variance sd² / k.
    fn add_walk(&mut self, site: Range<usize>, slopes: Vec<(Terms, f64)>) {
        for (knot, (slope, _)) in site.zip(slopes) {
            let gap = self.positions[knot + 1] - self.positions[knot];
            self.add_innovation(difference(&slope, &Vec::new(), gap.sqrt().recip()), gap.recip());
        }
    }

    /// Lindgren and Rue's (2008) form, which on whole steps has independent second differences.
    fn add_slope_walk(&mut self, slopes: &[(Terms, f64)]) {
        for [(earlier, from), (later, to)] in slopes.array_windows() {
            self.add_innovation(difference(later, earlier, (to - from).sqrt()), to - from);
        }
    }

    /// A residual that has been divided by the root of this variance.
    fn add_innovation(&mut self, terms: Terms, variance: f64) {
        self.add_residual(0, terms);
        self.density.ranks[0] += 1;
        self.density.log_constant -= 0.5 * variance.ln();
    }

    fn add_season(&mut self, site: Range<usize>, period: usize, is_free: bool, observed: &[Knot]) {
        for start in site.start..=site.end - period {
            self.add_innovation((start..start + period).map(|knot| (knot, 1.0)).collect(), 1.0);
        }
        let first_period = site.start..site.start + period;
        if is_free {
            // Nothing would determine the part of the period that no row has, such as a weekend.
            let mut is_seen = vec![false; period];
            observed.iter().for_each(|knot| {
                is_seen[(knot.position - observed[0].position) as usize % period] = true
            });
            first_period
                .zip(is_seen)
                .filter(|(_, is_seen)| !is_seen)
                .for_each(|(knot, _)| self.basis.pin(knot));
            return;
        }
        for knot in first_period.clone() {
            self.add_residual(
                1,
                first_period
                    .clone()
                    .map(|other| (other, f64::from(other == knot) - 1.0 / period as f64)),
            );
        }
        self.density.ranks[1] += period - 1;
        self.density.log_constant += 0.5 * (period as f64).ln();
    }

    /// With φ the correlation over a gap, an AR(1)'s quadratic form is Σ a² plus, for each gap,
    /// φ / (1 − φ²) · (a − a′)² − φ / (1 + φ) · (a² + a′²). Unlike its usual form, this loses no digits as φ nears 1.
    fn add_autoregressions(&mut self, chains: &[Vec<(Terms, f64)>]) {
        let mut numbers = HashMap::new();
        let mut links = Vec::new();
        for [(earlier, from), (later, to)] in chains.iter().flat_map(|chain| chain.array_windows())
        {
            let gaps = &mut self.density.gaps;
            let number = *numbers.entry((to - from).to_bits()).or_insert_with(|| {
                gaps.push((to - from, 0.0));
                gaps.len() - 1
            });
            gaps[number].1 += 1.0;
            links.push((number, earlier, later));
        }
        // A tensor must have an entry.
        if self.density.gaps.is_empty() && !chains.is_empty() {
            self.density.gaps.push((1.0, 0.0));
        }
        for (terms, _) in chains.iter().flatten() {
            self.add_innovation(terms.clone(), 1.0);
        }
        for (number, earlier, later) in links {
            self.add_residual(1 + number, difference(later, earlier, 1.0));
            for end in [earlier, later] {
                self.add_residual(1 + self.density.gaps.len() + number, end.iter().copied());
            }
        }
    }
}
