//! A process on a table: a Gaussian Markov random field (Rue and Held 2005, chapter 3).
//!
//! Its values at its knots are a sparse basis times its coordinates. Its density is that of sparse residuals of those,
//! each with a precision, or strength, that the prior's arguments set.

mod basis;
mod forecast;
mod places;
mod times;

pub use forecast::Forecast;
pub use places::{Places, Relation};

use crate::eval::Stencil;
use crate::number::{Array, Tensor};
use crate::schema::{Group, shown_label, site_labels};
use basis::Basis;
use rvfl_core::Result;
use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_data::{Levels, Steps, Table, UNSEEN, iso_text};
use rvfl_lang::{Binary, Process, ProcessKind, Program};
use rvfl_linalg::{Entry, Matrix, Operator, Sparse, View};
use std::ops::Range;
use std::sync::Arc;

/// What a process runs over.
#[derive(Debug, Clone)]
pub enum Domain {
    Times(Steps),
    Places(Places),
}

#[derive(Debug)]
pub struct Field {
    pub domain: Domain,
    /// Any sum to zero is over this many of the group's levels. An update's come after them.
    pub first_levels: usize,
    process: Process,
    /// Without any, there is one whose label is empty.
    sites: Levels,
    /// Each site's knots.
    ranges: Vec<Range<usize>>,
    /// Each knot's time in steps, or its place. They increase within a site.
    positions: Vec<f64>,
    is_date: bool,
    basis: Basis,
    /// A row for each coordinate, and a column for each residual.
    pub residuals: Sparse,
    /// For each residual.
    pub strength_of: Arc<[usize]>,
    density: Density,
}

/// What the log density needs beside the residuals.
#[derive(Debug, Default)]
struct Density {
    /// The distinct gaps over which a correlation decays, and how often each occurs.
    gaps: Vec<(f64, f64)>,
    /// How many dimensions the sd spreads, and how many a season's size does.
    ranks: [usize; 2],
    log_constant: f64,
}

/// A field as it is built, site after site.
#[derive(Default)]
struct Builder {
    positions: Vec<f64>,
    basis: Basis,
    /// By knot and residual.
    residuals: Vec<Entry>,
    strength_of: Vec<usize>,
    density: Density,
}

impl Builder {
    fn add_residual(&mut self, strength: usize, terms: impl IntoIterator<Item = (usize, f64)>) {
        let residual = self.strength_of.len();
        self.residuals.extend(terms.into_iter().map(|(knot, factor)| (knot, residual, factor)));
        self.strength_of.push(strength);
    }

    /// The residuals by coordinate. One that no knot reads gets a residual of its own, and so keeps to its prior.
    fn residuals_by_coordinate(&mut self) -> Sparse {
        /// The differences of a constant are zero but for rounding, and would fill the precision.
        const ROUNDING: f64 = 1e-13;
        let knots = self.positions.len();
        let by_knot =
            Sparse::new(knots, self.strength_of.len(), std::mem::take(&mut self.residuals));
        let product = self.basis.transposed().times(&by_knot);
        let size =
            |residual: usize| by_knot.col(residual).map(|(_, factor)| factor.abs()).sum::<f64>();
        let sizes: Vec<f64> = (0..by_knot.cols()).map(size).collect();
        let mut entries: Vec<Entry> = product
            .entries()
            .filter(|&(_, residual, factor)| factor.abs() > ROUNDING * sizes[residual])
            .collect();
        for coordinate in self.basis.unread() {
            entries.push((coordinate, self.strength_of.len(), 1.0));
            self.strength_of.push(0);
            self.density.ranks[0] += 1;
        }
        Sparse::new(knots, self.strength_of.len(), entries)
    }
}

impl Field {
    /// For one of the program's processes, over the levels of its `group`.
    pub fn new(
        program: &Program,
        index: usize,
        domain: Domain,
        group: &Group,
        first_levels: usize,
    ) -> Result<Self> {
        let process = program.processes[index].clone();
        let labels = site_labels(program, process.grouping, &group.table)?;
        let sites: Levels = labels.iter().cloned().collect();
        let mut builder = Builder::default();
        let ranges = match &domain {
            Domain::Places(places) => places.build(process.kind, sites.len(), &mut builder)?,
            Domain::Times(steps) => {
                let mut by_site = vec![Vec::new(); sites.len()];
                let times =
                    group.table.numbers(&program.columns[process.grouping.first()].header)?;
                for (level, (label, &time)) in labels.iter().zip(times).enumerate() {
                    by_site[sites.position(label)].push(times::Knot {
                        position: steps.position(time),
                        is_centred: level < first_levels,
                    });
                }
                times::build(program, &process, by_site, &mut builder)?
            }
        };
        let residuals = builder.residuals_by_coordinate();
        let Builder { positions, basis, strength_of, density, .. } = builder;
        let is_date = group.dated.first() == Some(&true);
        Ok(Self {
            domain,
            first_levels,
            process,
            sites,
            ranges,
            positions,
            is_date,
            basis,
            residuals,
            strength_of: strength_of.into(),
            density,
        })
    }

    /// How many knots, and so coordinates, it has.
    pub fn size(&self) -> usize {
        self.positions.len()
    }

    /// A knot's time or place, and any site.
    pub fn label(&self, knot: usize) -> String {
        let first = match &self.domain {
            Domain::Times(steps) if self.is_date => iso_text(steps.time(self.positions[knot])),
            Domain::Times(steps) => steps.time(self.positions[knot]).to_string(),
            Domain::Places(places) => places.labels[self.positions[knot] as usize].clone(),
        };
        match self.sites[self.site_of(knot)].as_str() {
            "" => first,
            site => format!("{first},{}", shown_label(site)),
        }
    }

    fn site_of(&self, knot: usize) -> usize {
        self.ranges.partition_point(|range| range.end <= knot)
    }

    /// Each row's site's label, and its position: NaN for a place that is not known.
    fn locate(&self, program: &Program, table: &Table) -> Result<Vec<(String, f64)>> {
        let header = &program.columns[self.process.grouping.first()].header;
        let values = &table.complete(header)?.values;
        let positions: Vec<f64> = match &self.domain {
            Domain::Times(steps) => {
                table.numbers(header)?.iter().map(|&time| steps.position(time)).collect()
            }
            Domain::Places(places) => {
                let position = |place: usize| if place == UNSEEN { f64::NAN } else { place as f64 };
                places.labels.indices(values).into_iter().map(position).collect()
            }
        };
        Ok(site_labels(program, self.process.grouping, table)?.into_iter().zip(positions).collect())
    }

    fn knot_at(&self, site: &str, position: f64) -> Option<usize> {
        let range = self.ranges.get(self.sites.position(site))?;
        let found = self.positions[range.clone()].binary_search_by(|own| own.total_cmp(&position));
        Some(range.start + found.ok()?)
    }

    /// For each row, whether it has a known site and any time, or a known place.
    pub fn reaches(&self, program: &Program, table: &Table) -> Result<Vec<bool>> {
        Ok(self
            .locate(program, table)?
            .iter()
            .map(|(site, position)| self.sites.position(site) != UNSEEN && !position.is_nan())
            .collect())
    }

    /// For each of its knots, the same one in another field.
    pub fn knots_in(&self, other: &Self) -> Vec<Option<usize>> {
        (0..self.size())
            .map(|knot| other.knot_at(&self.sites[self.site_of(knot)], self.positions[knot]))
            .collect()
    }

    /// From its coordinates to its value in each row, which is zero where that has no knot.
    pub fn stencil(&self, program: &Program, table: &Table) -> Result<Stencil> {
        let knots: Vec<_> = self
            .locate(program, table)?
            .iter()
            .map(|(site, position)| self.knot_at(site, *position))
            .collect();
        Ok(self.basis.stencil(&knots))
    }

    /// How many [strengths](Self::strengths) it has.
    pub fn strength_count(&self, arguments: usize) -> usize {
        if self.process.kind.has_correlation() {
            1 + 2 * self.density.gaps.len()
        } else {
            arguments
        }
    }

    /// The precisions that these arguments give the residuals, in each of so many `draws`. Under a correlation, some are negative.
    pub fn strengths<T: Tensor>(&self, arguments: &[T], draws: usize) -> T {
        let ones = T::from(Array::from(1.0).expanded([1, 1, draws]));
        let precision = |sd: &T| ones.clone() / sd.squared();
        if !self.process.kind.has_correlation() {
            return T::stack(&arguments.iter().map(precision).collect::<Vec<_>>());
        }
        let decays = self.decays(&arguments[1]) * ones.clone();
        let of_differences = decays.clone() / (T::from(1.0) - decays.squared());
        let of_ends = -decays.clone() / (decays + 1.0);
        T::stack(&[ones.clone(), of_differences, of_ends]) * precision(&arguments[0])
    }

    /// The correlation over each distinct gap.
    fn decays<T: Tensor>(&self, correlation: &T) -> T {
        correlation.binary(
            Binary::Power,
            &Array::column(self.density.gaps.iter().map(|(gap, _)| *gap).collect()).into(),
        )
    }

    /// The log density at zero, plus log √2π for each coordinate.
    pub fn log_normalizer<T: Tensor>(&self, arguments: &[T]) -> T {
        let Density { gaps, ranks, log_constant } = &self.density;
        let free = self.size() - ranks[0] - ranks[1];
        let of_sd =
            arguments[0].ln() * -(ranks[0] as f64) + (log_constant + free as f64 * LN_SQRT_TAU);
        match (self.process.kind, arguments.get(1)) {
            (_, None) => of_sd,
            (ProcessKind::Seasonal(_), Some(size)) => of_sd - size.ln() * ranks[1] as f64,
            (_, Some(correlation)) => {
                let counts = Array::column(gaps.iter().map(|(_, count)| *count).collect());
                of_sd
                    - ((-self.decays(correlation).squared()).ln_1p() * T::from(counts)).totals()
                        * 0.5
            }
        }
    }

    /// For each draw.
    pub fn log_density<T: Tensor>(self: &Arc<Self>, coordinates: &T, arguments: &[T]) -> T {
        let draws = arguments.iter().map(|argument| argument.dims()[2]).max().unwrap_or(1);
        let strengths = self.strengths(arguments, draws);
        let strengths =
            if strengths.dims()[0] == 1 { strengths } else { strengths.pick(&self.strength_of) };
        let squares = (coordinates.mapped_by(self).squared() * strengths).totals();
        self.log_normalizer(arguments) - squares * 0.5 - self.size() as f64 * LN_SQRT_TAU
    }
}

/// From coordinates to residuals.
impl Operator for Field {
    fn apply(&self, coordinates: View<'_>) -> Matrix {
        self.residuals.apply_transposed(coordinates)
    }

    fn apply_transposed(&self, residuals: View<'_>) -> Matrix {
        self.residuals.apply(residuals)
    }
}
