//! A feature map with all its weights fixed. Every kind of map ends up as one of these.

use super::{Basis, Derived, Encoder, Grown, Hilbert, Layer};
use crate::eval::Features;
use rayon::prelude::*;
use rvfl_core::{Result, fail};
use rvfl_data::Table;
use rvfl_lang::MapKind;
use rvfl_linalg::{Blocked, Matrix, Precision};
use std::ops::Range;
use std::sync::Arc;

/// Whether rows are being fitted or predicted, which decides what grown nodes give them.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Role {
    Training,
    /// For a new target, whose noise already holds the grown nodes' usual error.
    #[default]
    New,
    /// For the function, which has no noise to hold it.
    Function,
}

/// The features are the grown nodes or the derived ones, then the basis: its nodes, the direct links and the bias.
#[derive(Debug, Clone)]
pub struct FittedMap {
    pub encoder: Encoder,
    pub grown: Option<Grown>,
    pub derived: Option<Derived>,
    pub basis: Basis,
    /// Whether the target had a say in the weights.
    pub is_tuned: bool,
    /// In a pruned copy, which of how many features are left.
    pub kept: Option<(Arc<[usize]>, usize)>,
}

impl FittedMap {
    pub fn of(encoder: Encoder, basis: Basis) -> Self {
        Self { encoder, grown: None, derived: None, basis, is_tuned: false, kept: None }
    }

    /// With unit gains on the links that the options ask for.
    pub fn new(encoder: Encoder, layers: Vec<Layer>, options: &rvfl_lang::MapOptions) -> Self {
        let direct = (1..=encoder.width()).filter(|_| options.direct);
        let links = direct.chain(options.bias.then_some(0)).map(|column| (column, 1.0)).collect();
        Self::of(encoder, Basis { layers, links, ..Basis::default() })
    }

    fn grown_nodes(&self) -> usize {
        self.grown.as_ref().map_or(0, |grown| grown.nodes.len())
    }

    /// The number of features that are computed.
    pub fn active(&self) -> usize {
        self.grown_nodes() + self.derived.as_ref().map_or(0, Derived::width) + self.basis.width()
    }

    /// The number of features that the model sees, pruned or not.
    pub fn width(&self) -> usize {
        self.kept.as_ref().map_or(self.active(), |(_, width)| *width)
    }

    /// What the summary lists a feature under.
    pub fn feature_name(&self, feature: usize) -> String {
        match &self.derived {
            Some(Derived::Terms(terms)) => terms.names[feature].clone(),
            _ => feature.to_string(),
        }
    }

    /// What each feature is, for a map of this kind whose features are its inputs; otherwise nothing.
    pub fn labels(&self, kind: MapKind) -> Vec<String> {
        match (&self.derived, kind) {
            (Some(Derived::Terms(terms)), _) => terms.names.clone(),
            (_, MapKind::Linear) => {
                let slots = self.encoder.inputs.iter().flat_map(super::Input::slot_names);
                let names: Vec<String> =
                    ["Intercept".to_owned()].into_iter().chain(slots).collect();
                self.basis
                    .links
                    .iter()
                    .filter_map(|(column, _)| names.get(*column).cloned())
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Fails if a formula has no value in one of the table's rows from `first` on.
    fn checked(&self, features: Matrix, table: &Table, first: usize) -> Result<Matrix> {
        if let Some(derived) = &self.derived
            && let Some(index) = features.values().iter().position(|own| !own.is_finite())
        {
            let what = derived.describe(index / features.rows());
            fail!(
                Data,
                "{what} is {} in {}",
                features.values()[index],
                table.place(first + index % features.rows())
            );
        }
        Ok(features)
    }

    /// Only training rows have any.
    fn folds(&self, table: &Table, role: Role) -> Result<Vec<usize>> {
        let grown = self.grown.as_ref().filter(|_| role == Role::Training);
        grown.map_or(Ok(Vec::new()), |grown| grown.folds.of(table))
    }

    /// For a `smooth`, where each row lies among its inputs.
    pub fn smooth_inputs(&self, table: &Table) -> Result<Option<Matrix>> {
        let Some(Derived::Smooth(inputs, smooth)) = &self.derived else { return Ok(None) };
        Ok(Some(smooth.positions(&inputs.apply(&self.encoder.encode(table)?))))
    }

    /// For a `gp`, its basis.
    pub fn hilbert(&self) -> Option<&Arc<Hilbert>> {
        if let Some(Derived::Gaussian(_, basis)) = &self.derived { Some(basis) } else { None }
    }

    /// The features of each row.
    pub fn matrix(&self, table: &Table, role: Role) -> Result<Matrix> {
        let features = self.apply_as(&self.encoder.encode(table)?, role, &self.folds(table, role)?);
        self.checked(features, table, 0)
    }

    /// In one piece or, to be kept in some precision, in blocks.
    pub fn features(
        &self,
        table: &Table,
        role: Role,
        kept_as: Option<Precision>,
    ) -> Result<Features> {
        let Some(precision) = kept_as else { return Ok(self.wrap(self.matrix(table, role)?)) };
        let encoded = self.encoder.encode(table)?;
        let folds = self.folds(table, role)?;
        let block = |rows: Range<usize>| {
            let folds = folds.get(rows.clone()).unwrap_or_default();
            let features =
                self.apply_as(&encoded.view().rows(rows.clone()).to_matrix(), role, folds);
            Ok(Blocked::new(self.checked(features, table, rows.start)?, precision))
        };
        let ranges: Vec<_> =
            rvfl_core::pass::ranges(table.len(), Blocked::block_rows(self.active())).collect();
        let matrix = Blocked::stacked(
            ranges.into_par_iter().map(block).collect::<Result<_>>()?,
            self.active(),
        );
        Ok(Features { matrix: Arc::new(matrix), ..self.wrap(Matrix::default()) })
    }

    /// What [`Self::apply`] gave, as a value that weights can multiply.
    pub fn wrap(&self, matrix: Matrix) -> Features {
        Features { kept: self.kept.as_ref().map(|(kept, _)| kept.clone()), ..Features::of(matrix) }
    }

    /// For new rows.
    pub fn apply(&self, encoded: &Matrix) -> Matrix {
        self.apply_as(encoded, Role::New, &[])
    }

    fn apply_as(&self, encoded: &Matrix, role: Role, folds: &[usize]) -> Matrix {
        let basis = self.basis.apply(encoded, Precision::Double);
        match (&self.grown, &self.derived) {
            (Some(grown), _) => {
                Matrix::beside(grown.apply(encoded, role, folds).view(), basis.view())
            }
            (_, Some(derived)) => Matrix::beside(derived.apply(encoded, role).view(), basis.view()),
            _ => basis,
        }
    }

    /// A copy that computes only these features, given in increasing order. Derived ones are all kept.
    pub fn pruned(&self, kept: Vec<usize>) -> Self {
        if self.derived.is_some() {
            return self.clone();
        }
        let (of_grown, of_basis) =
            kept.split_at(kept.partition_point(|&own| own < self.grown_nodes()));
        let grown = self.grown.as_ref().filter(|_| !of_grown.is_empty()).map(|grown| Grown {
            nodes: of_grown.iter().map(|&node| grown.nodes[node]).collect(),
            ..grown.clone()
        });
        let of_basis: Vec<usize> = of_basis.iter().map(|own| own - self.grown_nodes()).collect();
        Self {
            encoder: self.encoder.clone(),
            grown,
            derived: None,
            basis: self.basis.pick(&of_basis),
            is_tuned: self.is_tuned,
            kept: Some((kept.into(), self.width())),
        }
    }

    /// At most `most` nodes of the basis and as many links, with the last: enough for a rough fit.
    pub fn rough_features(&self, table: &Table, most: usize) -> Result<Matrix> {
        if self.derived.is_some() {
            return self.matrix(table, Role::New);
        }
        let nodes = self.basis.nodes();
        let count = nodes.min(most);
        let spaced = (0..count).map(|pick| pick * nodes / count);
        let last = self.basis.width() - 1;
        let links = (nodes..last).take(most).chain((last >= nodes).then_some(last));
        let kept: Vec<usize> = spaced.chain(links).collect();
        Ok(self.basis.pick(&kept).apply(&self.encoder.encode(table)?, Precision::Double))
    }

    /// As [`Basis::work`], for a new row.
    pub fn work(&self) -> usize {
        self.basis.work()
            + self.grown.as_ref().map_or(0, Grown::work)
            + self.derived.as_ref().map_or(0, |own| own.width() * self.encoder.width())
    }

    /// Whether the sizes agree, as they may not in a damaged file.
    pub fn is_consistent(&self) -> bool {
        let width = self.encoder.width();
        self.width() > 0
            && (self.grown.is_none() || self.derived.is_none())
            && self.encoder.inputs.iter().all(super::Input::is_consistent)
            && self.basis.is_consistent(width)
            && self.grown.as_ref().is_none_or(|grown| grown.is_consistent(width))
    }
}
