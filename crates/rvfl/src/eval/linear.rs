//! Forward-mode derivatives that keep their structure, giving a value's Jacobian row by row.
//! Both the closed form's design matrix and the curvature that whitens ADVI come from here.

use super::{Array, Features, Layout, Value};
use crate::data::UNSEEN;
use rvfl_lang::{Binary, Unary};
use rvfl_linalg::Matrix;
use std::sync::Arc;

/// A value at one point, and how it moves with the chosen parameters.
#[derive(Debug, Clone)]
pub(crate) struct Linear {
    pub value: Array,
    terms: Vec<Term>,
}

#[derive(Debug, Clone)]
struct Term {
    parameter: usize,
    /// A factor for each entry and class of the value.
    factor: Array,
    route: Route,
}

/// Which of a parameter's entries an entry of the value depends on.
#[derive(Debug, Clone)]
enum Route {
    /// The parameter has one entry.
    Single,
    /// The one at the same position.
    Same,
    Level(Arc<[usize]>),
    /// All, through features and a factor on each weight.
    Features(Features, Array),
}

impl Route {
    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Single, Self::Single)
            | (Self::Same, Self::Same)
            | (Self::Level(_), Self::Level(_)) => true,
            (Self::Features(_, a), Self::Features(_, b)) => a.values() == b.values(),
            _ => false,
        }
    }
}

/// Some coordinates of the parameter vector, as the columns of a Jacobian.
#[derive(Debug, Clone)]
pub(crate) struct Columns {
    pub coordinates: Vec<usize>,
    positions: Vec<Option<usize>>,
}

impl Columns {
    pub fn new(coordinates: Vec<usize>, layout: &Layout) -> Self {
        let mut positions = vec![None; layout.len()];
        coordinates
            .iter()
            .enumerate()
            .for_each(|(position, &coordinate)| positions[coordinate] = Some(position));
        Self { coordinates, positions }
    }

    pub fn len(&self) -> usize {
        self.coordinates.len()
    }

    pub fn position(&self, coordinate: usize) -> Option<usize> {
        self.positions[coordinate]
    }
}

impl Linear {
    /// The parameters at `point`; derivatives are followed for those that `is_followed`.
    pub fn parameters(
        layout: &Layout,
        point: &[f64],
        is_followed: impl Fn(usize) -> bool,
    ) -> Vec<Self> {
        let start = |(parameter, value): (usize, Array)| {
            let route = if value.dims[0] == 1 { Route::Single } else { Route::Same };
            let term = is_followed(parameter).then(|| Term {
                parameter,
                factor: Array::scalar(1.0),
                route,
            });
            Self { value, terms: term.into_iter().collect() }
        };
        layout.split(&Matrix::column(point.to_vec())).into_iter().enumerate().map(start).collect()
    }

    pub fn is_constant(&self) -> bool {
        self.terms.is_empty()
    }

    /// A rough size of the derivative by one parameter; only its ratios mean anything.
    pub fn sensitivity(&self, parameter: usize) -> f64 {
        let norm = |array: &Array| rvfl_linalg::dot(array.values(), array.values()).sqrt();
        let size = |term: &Term| {
            norm(&term.factor)
                * if let Route::Features(_, inner) = &term.route { norm(inner) } else { 1.0 }
        };
        self.terms.iter().filter(|term| term.parameter == parameter).map(size).sum()
    }

    /// The derivatives of one class's `rows` entries.
    pub fn jacobian(
        &self,
        rows: usize,
        class: usize,
        layout: &Layout,
        columns: &Columns,
    ) -> Matrix {
        let mut jacobian = Matrix::with_spare_column(rows, columns.len());
        for term in &self.terms {
            let Route::Features(features, inner) = &term.route else {
                term.visit(rows, class, layout, |row, coordinate, slope| {
                    if let Some(column) = columns.position(coordinate) {
                        jacobian[(row, column)] += slope;
                    }
                });
                continue;
            };
            let (first, factor) =
                (term.first_coordinate(class, layout), term.factor.lane(class, 0));
            jacobian.change_columns(&|column, slopes| {
                let feature = columns.coordinates[column].checked_sub(first);
                let Some(feature) =
                    feature.filter(|&feature| feature < layout.sizes[term.parameter][0])
                else {
                    return;
                };
                let Ok(source) =
                    features.kept.as_ref().map_or(Ok(feature), |kept| kept.binary_search(&feature))
                else {
                    return;
                };
                let (source, inner) = (features.matrix.col(source), inner.at(feature, class, 0));
                if term.factor.dims[0] == 1 {
                    rvfl_linalg::add_scaled(slopes, inner * factor.at(0), source);
                } else {
                    slopes
                        .iter_mut()
                        .zip(source)
                        .enumerate()
                        .for_each(|(row, (slope, value))| *slope += inner * factor.at(row) * value);
                }
            });
        }
        jacobian
    }

    /// Adds the diagonal of J'WJ to `sums`, for columns that are not weights on features.
    pub fn add_squares(
        &self,
        weights: &[f64],
        class: usize,
        layout: &Layout,
        columns: &Columns,
        sums: &mut [f64],
    ) {
        for term in &self.terms {
            term.visit(weights.len(), class, layout, |row, coordinate, slope| {
                columns
                    .position(coordinate)
                    .into_iter()
                    .for_each(|column| sums[column] += weights[row] * slope * slope);
            });
        }
    }

    /// The row, the parameter and the slope of each derivative by a level that training never saw.
    pub fn unseen(&self) -> Vec<(usize, usize, f64)> {
        let mut found = Vec::new();
        for term in &self.terms {
            if let Route::Level(levels) = &term.route {
                let rows = (0..levels.len()).filter(|&row| levels[row] == UNSEEN);
                found.extend(rows.map(|row| (row, term.parameter, term.factor.at(row, 0, 0))));
            }
        }
        found
    }

    /// The features themselves, if they are the whole Jacobian.
    pub fn features_alone(&self, layout: &Layout, columns: &Columns) -> Option<Arc<Matrix>> {
        let [term @ Term { factor, route: Route::Features(features, inner), .. }] = &self.terms[..]
        else {
            return None;
        };
        let first = term.first_coordinate(0, layout);
        let is_whole = match &features.kept {
            Some(kept) => {
                kept.iter().map(|feature| first + feature).eq(columns.coordinates.iter().copied())
            }
            None => layout.range(term.parameter).eq(columns.coordinates.iter().copied()),
        };
        (is_whole && factor.values() == [1.0] && inner.values() == [1.0])
            .then(|| features.matrix.clone())
    }

    fn scaled_terms(&self, slope: &Array) -> impl Iterator<Item = Term> {
        let is_one = slope.values() == [1.0];
        self.terms.iter().map(move |term| Term {
            factor: if is_one { term.factor.clone() } else { term.factor.times(slope) },
            ..term.clone()
        })
    }
}

impl Term {
    fn first_coordinate(&self, class: usize, layout: &Layout) -> usize {
        let [entries, classes] = layout.sizes[self.parameter];
        layout.range(self.parameter).start + entries * class.min(classes - 1)
    }

    fn visit(
        &self,
        rows: usize,
        class: usize,
        layout: &Layout,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        let (first, factor) = (self.first_coordinate(class, layout), self.factor.lane(class, 0));
        for row in 0..rows {
            let entry = match &self.route {
                Route::Single => 0,
                Route::Same => row,
                Route::Level(levels) if levels[row] != UNSEEN => levels[row],
                Route::Level(_) => continue,
                Route::Features(..) => return,
            };
            visit(row, first + entry, factor.at(row));
        }
    }
}

impl Value for Linear {
    fn constant(array: &Array) -> Self {
        Self { value: array.clone(), terms: Vec::new() }
    }

    fn unary(&self, function: Unary) -> Self {
        let value = self.value.unary(function);
        let terms = self
            .scaled_terms(&self.value.zip(&value, |x, value| function.slope(x, value)))
            .collect();
        Self { value, terms }
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let mut terms: Vec<Term> = Vec::new();
        for (side, operand) in
            [self, other].into_iter().enumerate().filter(|(_, operand)| !operand.is_constant())
        {
            let slope = match operator {
                Binary::Add | Binary::Subtract => Array::scalar(operator.slopes(0.0, 0.0)[side]),
                _ => self.value.zip(&other.value, |a, b| operator.slopes(a, b)[side]),
            };
            for term in operand.scaled_terms(&slope) {
                let twin = |known: &&mut Term| {
                    side == 1
                        && known.parameter == term.parameter
                        && known.route.is_same_as(&term.route)
                };
                match terms.iter_mut().take(side * self.terms.len()).find(twin) {
                    Some(known) => known.factor = known.factor.binary(Binary::Add, &term.factor),
                    None => terms.push(term),
                }
            }
        }
        Self { value: self.value.binary(operator, &other.value), terms }
    }

    fn dot(&self, features: &Features) -> Self {
        let through = |term: &Term| match term.route {
            Route::Same => Term {
                factor: Array::scalar(1.0),
                route: Route::Features(features.clone(), term.factor.clone()),
                ..*term
            },
            _ => Term {
                factor: term.factor.zip(&self.value, |factor, _| factor).dot(features),
                ..term.clone()
            },
        };
        Self { value: self.value.dot(features), terms: self.terms.iter().map(through).collect() }
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        let by_level = |term: &Term| Term { route: Route::Level(indices.clone()), ..term.clone() };
        Self { value: self.value.gather(indices), terms: self.terms.iter().map(by_level).collect() }
    }
}
