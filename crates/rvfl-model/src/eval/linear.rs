//! Forward-mode derivatives that keep their structure, giving a value's Jacobian row by row.
//! The closed form's design, Newton's curvature and predictive variances all come from here.

use super::{Columns, Features, Feedback, Layout, Stencil, Value};
use crate::distribution::Distribution;
use crate::number::{Array, Dual, Elementwise, Tensor};
use rvfl_data::UNSEEN;
use rvfl_lang::{Binary, Family, Unary};
use rvfl_linalg::{Design, Entry, Matrix, Operator, Sparse};
use std::ops::Range;
use std::sync::Arc;

/// A value at one point, and how it moves with the chosen parameters.
#[derive(Debug, Clone)]
pub struct Linear {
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
    /// This one, for every entry of the value.
    Entry(usize),
    /// The one at the same position.
    Same,
    Level(Arc<[usize]>),
    /// All, through features and a factor on each weight.
    Features(Features, Array),
}

impl Route {
    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Same, Self::Same) => true,
            (Self::Entry(a), Self::Entry(b)) => a == b,
            (Self::Level(a), Self::Level(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Features(_, a), Self::Features(_, b)) => a.values() == b.values(),
            _ => false,
        }
    }

    /// The one that this entry of the value reads, if it is one.
    fn entry(&self, position: usize) -> Option<usize> {
        match self {
            Self::Entry(entry) => Some(*entry),
            Self::Same => Some(position),
            Self::Level(levels) => Some(levels[position]).filter(|&level| level != UNSEEN),
            Self::Features(..) => None,
        }
    }
}

/// One entry of a Jacobian.
#[derive(Debug, Clone, Copy)]
pub struct Slope {
    pub row: usize,
    /// A position among some [`Columns`], or a parameter.
    pub by: usize,
    pub value: f64,
}

impl Linear {
    /// The parameters at `point`; derivatives are followed for those that `is_followed`.
    pub fn parameters(
        layout: &Layout,
        point: &[f64],
        is_followed: impl Fn(usize) -> bool,
    ) -> Vec<Self> {
        let start = |(parameter, value): (usize, Array)| {
            let route = if value.dims[0] == 1 { Route::Entry(0) } else { Route::Same };
            let term =
                is_followed(parameter).then(|| Term { parameter, factor: 1.0.into(), route });
            Self { value, terms: term.into_iter().collect() }
        };
        layout.split(&Array::column(point.to_vec())).into_iter().enumerate().map(start).collect()
    }

    /// The terms that have a say in `columns`, for one class.
    fn terms_in<'a>(
        &'a self,
        class: usize,
        layout: &'a Layout,
        columns: &'a Columns,
    ) -> impl Iterator<Item = (&'a Term, usize)> {
        self.terms.iter().filter_map(move |term| {
            let (first, entries) =
                (term.first_coordinate(class, layout), layout.sizes[term.parameter][0]);
            let is_read =
                (first..first + entries).any(|coordinate| columns.position(coordinate).is_some());
            is_read.then_some((term, first))
        })
    }

    /// Whether one class's entries depend on any of `columns`.
    pub fn reads(&self, class: usize, layout: &Layout, columns: &Columns) -> bool {
        self.terms_in(class, layout, columns).next().is_some()
    }

    /// The Jacobian of one class's entries, if each reads at most one of `columns`.
    pub fn diagonal(&self, class: usize, layout: &Layout, columns: &Columns) -> Option<Vec<Slope>> {
        let rows: Vec<usize> = (0..self.value.dims[0]).collect();
        match self.terms_in(class, layout, columns).collect::<Vec<_>>()[..] {
            [] => Some(Vec::new()),
            [(term, first)] if !matches!(term.route, Route::Features(..)) => {
                Some(term.slopes(&rows, class, first, columns).collect())
            }
            _ => None,
        }
    }

    /// The Jacobian of one class's entries in `rows`, which increase.
    pub fn design(
        &self,
        rows: &[usize],
        class: usize,
        layout: &Layout,
        columns: &Columns,
    ) -> Design {
        self.summed_design(rows, class..class + 1, &1.0.into(), layout, columns)
    }

    /// As [`Self::design`], for a sum over classes with a multiple for each entry and class.
    pub fn class_sum_design(
        &self,
        rows: &[usize],
        multiples: &Array,
        layout: &Layout,
        columns: &Columns,
    ) -> Design {
        self.summed_design(rows, 0..multiples.dims[1], multiples, layout, columns)
    }

    fn summed_design(
        &self,
        rows: &[usize],
        classes: Range<usize>,
        multiples: &Array,
        layout: &Layout,
        columns: &Columns,
    ) -> Design {
        let partition = columns.partition;
        let mut dense = Matrix::with_spare_column(rows.len(), partition.dense);
        let mut sparse = Vec::new();
        let terms = classes
            .flat_map(|class| self.terms_in(class, layout, columns).map(move |term| (class, term)));
        for (class, (term, first)) in terms {
            let multiple = |row: usize| multiples.at(row, class, 0);
            if let Route::Features(features, inner) = &term.route {
                let factors: Vec<f64> =
                    rows.iter().map(|&row| multiple(row) * term.factor.at(row, class, 0)).collect();
                let own = first..first + layout.sizes[term.parameter][0];
                dense.change_columns(&|column, slopes| {
                    let coordinate = Some(columns.coordinates[column])
                        .filter(|coordinate| own.contains(coordinate));
                    let Some(feature) = coordinate.map(|coordinate| coordinate - first) else {
                        return;
                    };
                    let Some(source) = features.column_of(feature) else { return };
                    features.matrix.add_column(
                        source,
                        rows,
                        &factors,
                        inner.at(feature, class, 0),
                        slopes,
                    );
                });
            }
            for Slope { row, by, value } in term.slopes(rows, class, first, columns) {
                let value = value * multiple(rows[row]);
                match by.checked_sub(partition.dense) {
                    None => dense[(row, by)] += value,
                    Some(column) => sparse.push((column, row, value)),
                }
            }
        }
        Design { dense, sparse: Sparse::new(partition.sparse, rows.len(), sparse) }
    }

    /// The transposed Jacobian of a value with these entries and classes: a row for each coordinate, and a column for
    /// each entry, class after class.
    pub fn jacobian(&self, [entries, classes]: [usize; 2], layout: &Layout) -> Sparse {
        let mut slopes: Vec<Entry> = Vec::new();
        let rows: Vec<usize> = (0..entries).collect();
        for (class, term) in
            (0..classes).flat_map(|class| self.terms.iter().map(move |term| (class, term)))
        {
            let first = term.first_coordinate(class, layout);
            let factors: Vec<f64> = rows.iter().map(|&row| term.factor.at(row, class, 0)).collect();
            let slope = |row: usize, entry: usize, value: f64| {
                (first + entry, class * entries + row, value)
            };
            let Route::Features(features, inner) = &term.route else {
                slopes.extend(
                    rows.iter()
                        .filter_map(|&row| Some(slope(row, term.route.entry(row)?, factors[row]))),
                );
                continue;
            };
            for feature in 0..features.matrix.cols() {
                let mut values = vec![0.0; entries];
                features.matrix.add_column(
                    feature,
                    &rows,
                    &factors,
                    inner.at(feature, class, 0),
                    &mut values,
                );
                slopes.extend(rows.iter().map(|&row| slope(row, feature, values[row])));
            }
        }
        Sparse::new(layout.size(), entries * classes, slopes)
    }

    /// As [`Self::design`] for all `rows`. Features that are the whole Jacobian are not copied,
    /// unless something else still holds them.
    pub fn into_design(
        self,
        rows: usize,
        class: usize,
        layout: &Layout,
        columns: &Columns,
    ) -> Design {
        if let [Term { parameter, factor, route: Route::Features(features, inner) }] =
            &self.terms[..]
            && layout.sizes[*parameter][1] == 1
            && factor.values() == [1.0]
            && inner.values() == [1.0]
            && columns.coordinates.len() == features.matrix.cols()
            && columns.coordinates.iter().enumerate().all(|(column, coordinate)| {
                let feature = coordinate.checked_sub(layout.range(*parameter).start);
                feature.and_then(|feature| features.column_of(feature)) == Some(column)
            })
        {
            let matrix = features.matrix.clone();
            drop(self);
            return Arc::unwrap_or_clone(matrix).into_matrix().into();
        }
        self.design(&(0..rows).collect::<Vec<_>>(), class, layout, columns)
    }

    /// Each derivative by a parameter at a level that training never saw.
    pub fn unseen(&self) -> Vec<Slope> {
        let mut found = Vec::new();
        for term in &self.terms {
            if let Route::Level(levels) = &term.route {
                let slope =
                    |row| Slope { row, by: term.parameter, value: term.factor.at(row, 0, 0) };
                found.extend((0..levels.len()).filter(|&row| levels[row] == UNSEEN).map(slope));
            }
        }
        found
    }

    fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, terms: merged(self.terms, other.terms.into_iter()) }
    }

    fn scaled_terms(&self, slope: &Array) -> impl Iterator<Item = Term> {
        self.terms
            .iter()
            .map(|term| Term { factor: term.factor.clone() * slope.clone(), ..term.clone() })
    }
}

impl Term {
    fn first_coordinate(&self, class: usize, layout: &Layout) -> usize {
        let [entries, classes] = layout.sizes[self.parameter];
        layout.range(self.parameter).start + entries * class.min(classes - 1)
    }
    /// Its derivatives, unless it goes through features. `first` is its class's first coordinate.
    fn slopes(
        &self,
        rows: &[usize],
        class: usize,
        first: usize,
        columns: &Columns,
    ) -> impl Iterator<Item = Slope> {
        rows.iter().enumerate().filter_map(move |(position, &row)| {
            let by = columns.position(first + self.route.entry(row)?)?;
            Some(Slope { row: position, by, value: self.factor.at(row, class, 0) })
        })
    }

    /// If it goes through features, a term for each of them. Otherwise itself.
    fn by_feature(&self) -> Vec<Self> {
        let Route::Features(features, inner) = &self.route else { return vec![self.clone()] };
        let values = features.matrix.as_ref().clone().into_matrix();
        let term = |(column, values): (usize, &[f64])| {
            let feature = features.kept.as_ref().map_or(column, |kept| kept[column]);
            let factor =
                Array::column(values.to_vec()) * self.factor.clone() * inner.at(feature, 0, 0);
            Self { parameter: self.parameter, factor, route: Route::Entry(feature) }
        };
        values.columns().enumerate().map(term).collect()
    }

    /// Its share of a weighted sum of the value's entries: a term for each entry of the parameter.
    fn totals(&self, weights: &[f64], classes: usize) -> Vec<Self> {
        let shares = Array::from_fn([weights.len(), classes, 1], |position, class, _| {
            weights[position] * self.factor.at(position, class, 0)
        });
        let term = |entry: usize, factor: Array| Self {
            parameter: self.parameter,
            factor,
            route: Route::Entry(entry),
        };
        match &self.route {
            Route::Entry(entry) => vec![term(*entry, shares.sum_to([1, classes, 1]))],
            Route::Features(features, inner) => {
                let sums = shares.with_entries(features.matrix.apply_transposed(shares.view()));
                let share = |column: usize| {
                    let feature = features.kept.as_ref().map_or(column, |kept| kept[column]);
                    term(
                        feature,
                        Array::from_fn([1, classes, 1], |_, class, _| {
                            sums.at(column, class, 0) * inner.at(feature, class, 0)
                        }),
                    )
                };
                (0..features.matrix.cols()).map(share).collect()
            }
            Route::Same | Route::Level(_) => {
                let counted = (0..weights.len()).filter(|&position| weights[position] != 0.0);
                counted
                    .filter_map(|own| {
                        Some(term(self.route.entry(own)?, shares.entries(own..own + 1)))
                    })
                    .collect()
            }
        }
    }
}

/// Both lists, with the factors of terms that take the same route added.
fn merged(mut terms: Vec<Term>, others: impl Iterator<Item = Term>) -> Vec<Term> {
    let count = terms.len();
    for term in others {
        let is_twin = |known: &&mut Term| {
            known.parameter == term.parameter && known.route.is_same_as(&term.route)
        };
        match terms[..count].iter_mut().find(is_twin) {
            Some(known) => known.factor = term.factor + known.factor.clone(),
            None => terms.push(term),
        }
    }
    terms
}

impl From<Array> for Linear {
    fn from(value: Array) -> Self {
        Self { value, terms: Vec::new() }
    }
}

impl Elementwise for Linear {
    fn unary(&self, function: Unary) -> Self {
        let value = self.value.unary(function);
        let terms = self.scaled_terms(&self.value.slopes(function, &value)).collect();
        Self { value, terms }
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let slope = |side: usize| match operator {
            Binary::Add | Binary::Subtract => operator.slopes(0.0, 0.0)[side].into(),
            _ => self.value.zip(&other.value, |a, b| operator.slopes(a, b)[side]),
        };
        let terms = merged(self.scaled_terms(&slope(0)).collect(), other.scaled_terms(&slope(1)));
        Self { value: self.value.binary(operator, &other.value), terms }
    }
}

impl Value for Linear {
    fn log_density(family: Family, operands: &[Self]) -> Self {
        let values: Vec<Array> = operands.iter().map(Self::plain).collect();
        let value = <Array as Value>::log_density(family, &values);
        let through = |linear: Self, (operand, own): (usize, &Self)| {
            let slopes = Array::from_fn(value.dims, |entry, class, draw| {
                let dual = |(index, values): (usize, &Array)| Dual {
                    value: values.at(entry, class, draw),
                    slope: f64::from(index == operand),
                };
                let duals: Vec<Dual> = values.iter().enumerate().map(dual).collect();
                Distribution::of(family).log_density(duals[0], &duals[1..]).slope
            });
            let change = own.binary(Binary::Subtract, &own.plain().into());
            linear.binary(Binary::Add, &change.binary(Binary::Multiply, &slopes.into()))
        };
        operands
            .iter()
            .enumerate()
            .filter(|(_, own)| !own.terms.is_empty())
            .fold(value.clone().into(), through)
    }

    /// A term can follow only its own class, so the sum counts as a constant. That makes a curvature rough and nothing
    /// wrong, since no plan takes such a sum for linear.
    fn class_sum(&self) -> Self {
        Self { value: self.value.class_sum(), terms: Vec::new() }
    }
    fn dot(&self, features: &Features) -> Self {
        let through = |term: &Term| match term.route {
            Route::Same => Term {
                factor: 1.0.into(),
                route: Route::Features(features.clone(), term.factor.clone()),
                ..*term
            },
            _ => {
                Term { factor: term.factor.expanded(self.value.dims).dot(features), ..term.clone() }
            }
        };
        Self { value: self.value.dot(features), terms: self.terms.iter().map(through).collect() }
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        let gathered = |term: &Term| {
            let route = match &term.route {
                Route::Entry(_) if self.value.dims[0] > 1 => term.route.clone(),
                Route::Level(levels) => Route::Level(
                    indices.iter().map(|&own| levels.get(own).copied().unwrap_or(UNSEEN)).collect(),
                ),
                Route::Entry(entry) => Route::Level(
                    indices
                        .iter()
                        .map(|&own| if own == UNSEEN { UNSEEN } else { *entry })
                        .collect(),
                ),
                Route::Same => Route::Level(indices.clone()),
                Route::Features(..) => unreachable!("they have been taken apart"),
            };
            // A route to one entry does not know of rows that read nothing, so its factor must.
            let factor = match (term.factor.dims, &route) {
                ([1, classes, _], Route::Entry(_)) => {
                    term.factor.expanded([self.value.dims[0], classes, 1]).pick(indices)
                }
                ([1, ..], _) => term.factor.clone(),
                _ => term.factor.pick(indices),
            };
            Term { factor, route, ..*term }
        };
        let terms = self.terms.iter().flat_map(Term::by_feature).map(|term| gathered(&term));
        Self { value: self.value.pick(indices), terms: terms.collect() }
    }

    fn total(&self, weights: &Arc<Matrix>) -> Self {
        let terms =
            self.terms.iter().flat_map(|term| term.totals(weights.values(), self.value.dims[1]));
        Self { value: self.value.total(weights), terms: terms.collect() }
    }

    fn combined(&self, stencil: &Arc<Stencil>) -> Self {
        let product = |(positions, factors): (&Arc<[usize]>, &[f64])| {
            self.gather(positions).binary(Binary::Multiply, &Array::column(factors.to_vec()).into())
        };
        let products = stencil.positions.iter().zip(stencil.factors.columns()).map(product);
        products.reduce(Self::plus).expect("a stencil has a slot")
    }

    fn plain(&self) -> Array {
        self.value.clone()
    }

    /// Through a level it is followed for only one row, since more would make it dense. That serves for a curvature.
    fn fed_back(held: &[Self], feedback: &Arc<Feedback>, recurrence: usize) -> Self {
        let mut terms = Vec::new();
        for (from, held) in held.iter().enumerate() {
            let followed = |term: &Term| match term.route {
                Route::Entry(_) => Some(Term {
                    factor: feedback.solve(&term.factor, from, recurrence),
                    ..term.clone()
                }),
                _ => (from == recurrence).then(|| term.clone()),
            };
            terms = merged(terms, held.terms.iter().filter_map(followed));
        }
        Self { value: feedback.values[recurrence].clone(), terms }
    }
}
