//! What the priors, and any factors that are not by row, add to the weights' log density, to second order.

use super::correlated::{self, position};
use super::curvature::Curvature;
use rvfl_lang::Axis;
use rvfl_linalg::{Entry, Matrix, Operator, Sparse, add_scaled};
use rvfl_model::eval::{Evaluators, Linear};
use rvfl_model::number::Array;
use rvfl_model::plan::{Plan, Predictor, Site, Term};

#[derive(Debug, Clone, Copy)]
pub enum Origin {
    /// A position among the plan's terms.
    Term(usize),
    /// One among its correlated priors.
    Correlated(usize),
    /// One among its processes.
    Process(usize),
}

/// −½ Σ strength · curvature · a · b, over the entries and over each pair a, b of its residuals. Only a correlated
/// prior has several residuals, and a strength for each pair.
#[derive(Clone)]
pub struct Part {
    pub origin: Origin,
    residuals: Vec<Residuals>,
    curvatures: Vec<f64>,
    /// Where entries differ in their scales, each one's strength. Otherwise it is empty.
    strength_of: Vec<usize>,
    /// Its strengths at the centre.
    at_centre: Vec<f64>,
}

/// A vector that is affine in the weights.
#[derive(Clone)]
struct Residuals {
    /// At the centre.
    values: Vec<f64>,
    /// A row for each coordinate, and a column for each entry.
    jacobian: Sparse,
}

/// Their strengths are numbered in turn from 1, since the rows have the first.
#[derive(Clone)]
pub struct Parts(pub Vec<Part>);

/// Each entry's position among values of this `size`, which broadcast to `[entries, classes]`.
pub(super) fn positions(
    size: [usize; 2],
    [entries, classes]: [usize; 2],
) -> impl Iterator<Item = usize> {
    (0..entries * classes).map(move |index| {
        (index % entries).min(size[0] - 1) + size[0] * (index / entries).min(size[1] - 1)
    })
}

fn flattened(values: &Array, [entries, classes]: [usize; 2]) -> Vec<f64> {
    values.expanded([entries, classes, 1]).into_values()
}

impl Residuals {
    fn new(plan: &Plan, residual: &Linear, size: [usize; 2]) -> Self {
        Self {
            values: flattened(&residual.value, size),
            jacobian: residual.jacobian(size, &plan.layout),
        }
    }

    fn after(&self, change: &Matrix) -> Vec<f64> {
        let mut values = self.jacobian.apply_transposed(change.view()).into_values();
        add_scaled(&mut values, 1.0, &self.values);
        values
    }
}

impl Part {
    /// For each of a term's predictors. A Normal prior's curvature is known, and `measure` gives any other's.
    fn of_term(
        plan: &Plan,
        index: usize,
        evaluators: &mut Evaluators<Linear>,
        measure: Measure,
    ) -> Vec<Self> {
        let term = &plan.terms[index];
        let evaluator = evaluators.on(term.axis);
        let scaled = if let Site::Prior(parameter) = term.site {
            plan.priors.scaled[parameter].as_ref()
        } else {
            None
        };
        let part = |residuals: Residuals, curvatures: Vec<f64>, size: [usize; 2]| {
            let varying = scaled.map_or([1, 1], |prior| prior.size);
            let count = varying[0] * varying[1];
            Self {
                origin: Origin::Term(index),
                residuals: vec![residuals],
                curvatures,
                strength_of: positions(varying, size).filter(|_| count > 1).collect(),
                at_centre: vec![1.0; count],
            }
        };
        if let Some(prior) = scaled.filter(|prior| prior.is_normal) {
            // Priors come first among the terms, in the order of their parameters.
            let size = plan.layout.sizes[index];
            let mut residual = term.predictors[0];
            residual.location =
                rvfl_model::plan::locations(&plan.program.parameters[index].prior).pop();
            let curvatures =
                flattened(&evaluator.value(prior.sd).value.map(|sd| sd.powi(-2)), size);
            return vec![part(
                Residuals::new(plan, &residual.residual(evaluator), size),
                curvatures,
                size,
            )];
        }
        let of_predictor = |(predictor, curvature): (&Predictor, Curvature)| {
            let size = [curvature.values.dims[0], curvature.values.dims[1]];
            // The working residual of iteratively reweighted least squares.
            let working = curvature.slopes.zip(&curvature.values, |slope, curvature| {
                Some(-slope / curvature).filter(|ratio| ratio.is_finite()).unwrap_or(0.0)
            });
            let jacobian = predictor.residual(evaluator).jacobian(size, &plan.layout);
            part(
                Residuals { values: working.into_values(), jacobian },
                curvature.values.into_values(),
                size,
            )
        };
        term.predictors.iter().zip(measure(term)).map(of_predictor).collect()
    }

    fn of_correlated(
        plan: &Plan,
        index: usize,
        evaluators: &mut Evaluators<Linear>,
        centre: &[Array],
    ) -> Self {
        let prior = &plan.priors.correlated[index];
        let first = prior.parameters[0];
        let (evaluator, size) = (evaluators.on(plan.terms[first].axis), plan.layout.sizes[first]);
        let residuals = |(&parameter, &mean): (&usize, &usize)| {
            let predictor =
                Predictor { location: Some(mean), ..plan.terms[parameter].predictors[0] };
            Residuals::new(plan, &predictor.residual(evaluator), size)
        };
        Self {
            origin: Origin::Correlated(index),
            residuals: prior.parameters.iter().zip(&prior.means).map(residuals).collect(),
            curvatures: vec![1.0; size[0] * size[1]],
            strength_of: Vec::new(),
            at_centre: correlated::precisions(prior, &mut plan.evaluators(centre), 1).into_values(),
        }
    }

    fn of_process(plan: &Plan, index: usize, centre: &[Array]) -> Self {
        let (field, parameter) =
            (&plan.schema.fields[index], plan.program.processes[index].parameter);
        let arguments = plan
            .evaluators(centre)
            .on(Axis::Scalar)
            .values(&plan.program.parameters[parameter].prior.arguments());
        let at_centre = field.strengths(&arguments, 1).into_values();
        let first = plan.layout.range(parameter).start;
        let entries = field
            .residuals
            .entries()
            .map(|(coordinate, residual, slope)| (first + coordinate, residual, slope));
        let residuals = Residuals {
            values: field.apply(centre[parameter].view()).into_values(),
            jacobian: Sparse::new(plan.size(), field.residuals.cols(), entries),
        };
        Self {
            origin: Origin::Process(index),
            curvatures: vec![1.0; residuals.values.len()],
            residuals: vec![residuals],
            strength_of: if at_centre.len() > 1 { field.strength_of.to_vec() } else { Vec::new() },
            at_centre,
        }
    }

    /// Whether it has more than one strength.
    pub fn is_compound(&self) -> bool {
        self.at_centre.len() > 1
    }

    /// Each pair of residuals, both ways round.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let count = self.residuals.len();
        (0..count).flat_map(move |a| (0..count).map(move |b| (a, b)))
    }

    fn strength(&self, (a, b): (usize, usize), entry: usize) -> usize {
        self.strength_of.get(entry).copied().unwrap_or(position(a, b))
    }

    /// The entries of its symmetric precision, each with the strength that multiplies it.
    pub fn precision(&self) -> Vec<(usize, Entry)> {
        let mut entries = Vec::new();
        for (a, b) in self.pairs() {
            let left = self.residuals[a].jacobian.scaled(|entry| self.curvatures[entry]);
            let right = &self.residuals[b].jacobian;
            if self.strength_of.is_empty() {
                entries
                    .extend(left.times(&right.t()).entries().map(|entry| (position(a, b), entry)));
            }
            for (entry, &strength) in self.strength_of.iter().enumerate() {
                for (row, slope) in left.col(entry) {
                    entries.extend(
                        right.col(entry).map(|(col, other)| (strength, (row, col, slope * other))),
                    );
                }
            }
        }
        entries
    }

    /// Those entries at the centre.
    pub fn precision_at_centre(&self) -> Vec<Entry> {
        self.precision()
            .into_iter()
            .map(|(strength, (row, col, value))| (row, col, value * self.at_centre[strength]))
            .collect()
    }
}

/// The curvature of a term in each of its predictors.
pub type Measure<'a> = &'a dyn Fn(&Term) -> Vec<Curvature>;

impl Parts {
    pub fn new(plan: &Plan, centre: &[f64], measure: Measure) -> Self {
        let linear =
            Linear::parameters(&plan.layout, centre, |parameter| plan.weights.contains(&parameter));
        let evaluators = &mut plan.evaluators(&linear);
        let correlated = &plan.priors.correlated;
        let mut parts = Vec::new();
        for (index, term) in plan.terms.iter().enumerate() {
            let is_correlated = correlated.iter().any(|prior| prior.parameters.contains(&index));
            let is_process = matches!((term.site, term.axis), (Site::Prior(_), Axis::Knots(_)));
            if !(term.is_by_row() || term.predictors.is_empty() || is_correlated || is_process) {
                parts.extend(Part::of_term(plan, index, evaluators, measure));
            }
        }
        let centre = plan.layout.arrays(&Matrix::column(centre.to_vec()));
        parts.extend(
            (0..correlated.len())
                .map(|index| Part::of_correlated(plan, index, evaluators, &centre)),
        );
        parts.extend(
            (0..plan.schema.fields.len()).map(|index| Part::of_process(plan, index, &centre)),
        );
        Self(parts)
    }

    /// Each part, with the number of its first strength.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.0.iter().scan(1, |next, part| {
            Some((std::mem::replace(next, *next + part.at_centre.len()), part))
        })
    }

    /// Every strength at the centre.
    pub fn at_centre(&self) -> Vec<f64> {
        std::iter::once(1.0)
            .chain(self.0.iter().flat_map(|part| part.at_centre.iter().copied()))
            .collect()
    }

    /// Moves the centre's weights by this change in all coordinates.
    pub fn recentre(&mut self, change: &Matrix) {
        for residuals in self.0.iter_mut().flat_map(|part| &mut part.residuals) {
            residuals.values = residuals.after(change);
        }
    }

    /// With one strength for all the entries of each term.
    pub fn pooled(&self) -> Self {
        let mut pooled = self.clone();
        for part in pooled.0.iter_mut().filter(|part| matches!(part.origin, Origin::Term(_))) {
            part.strength_of.clear();
            part.at_centre.truncate(1);
        }
        pooled
    }

    /// In coordinates whose directions are the rows of `directions`.
    pub fn along(&self, directions: &Sparse) -> Self {
        let mut parts = self.clone();
        for residuals in parts.0.iter_mut().flat_map(|part| &mut part.residuals) {
            residuals.jacobian = directions.times(&residuals.jacobian);
        }
        parts
    }

    /// A row for each of `size` coordinates, and a column for each strength. The rows' column is what makes the centre
    /// stationary, unless it is given.
    pub fn pulls(&self, size: usize, of_rows: Option<Vec<f64>>) -> Sparse {
        let mut entries = Vec::new();
        for (first, part) in self.numbered() {
            for (a, b) in part.pairs() {
                entries.extend(part.residuals[a].jacobian.entries().map(
                    |(coordinate, entry, slope)| {
                        let pull =
                            -slope * part.curvatures[entry] * part.residuals[b].values[entry];
                        (coordinate, first + part.strength((a, b), entry), pull)
                    },
                ));
            }
        }
        let at_centre = self.at_centre();
        let of_rows = of_rows.unwrap_or_else(|| {
            let mut opposite = vec![0.0; size];
            entries.iter().for_each(|&(coordinate, strength, pull)| {
                opposite[coordinate] -= at_centre[strength] * pull
            });
            opposite
        });
        entries.extend(
            of_rows.into_iter().enumerate().map(|(coordinate, pull)| (coordinate, 0, pull)),
        );
        Sparse::new(size, at_centre.len(), entries)
    }

    /// After a change in the weights, the sum of squares that each of the parts' strengths multiplies.
    pub fn squares(&self, change: &Matrix) -> Vec<f64> {
        let of_part = |part: &Part| {
            let residuals: Vec<Vec<f64>> =
                part.residuals.iter().map(|residuals| residuals.after(change)).collect();
            let mut squares = vec![0.0; part.at_centre.len()];
            for (a, b) in part.pairs() {
                for (entry, curvature) in part.curvatures.iter().enumerate() {
                    squares[part.strength((a, b), entry)] +=
                        curvature * residuals[a][entry] * residuals[b][entry];
                }
            }
            squares
        };
        self.0.iter().flat_map(of_part).collect()
    }

    /// For a part with an entry for each of a parameter's weights, how far it, not the data, bounds each.
    pub(super) fn leverages(&self, part: usize, variances: &[f64]) -> Vec<f64> {
        self.0[part]
            .curvatures
            .iter()
            .zip(variances)
            .map(|(curvature, variance)| (curvature * variance).min(1.0))
            .collect()
    }
}
