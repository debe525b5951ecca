//! Features that are formulas in the encoded inputs: `terms`, `smooth`, `gp`, deep layers and a user's own map.

mod custom;
mod deep;
mod hilbert;
mod smooth;
mod terms;

pub use custom::Custom;
pub use deep::Deep;
pub use hilbert::Hilbert;
pub use smooth::{Shape as SmoothShape, Smooth};
pub use terms::{Source as TermSource, Terms};

use super::encoder::Scaling;
use super::{Basis, FittedMap, Request, Role};
use rvfl_core::{Result, fail};
use rvfl_lang::MapKind;
use rvfl_linalg::Matrix;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub enum Derived {
    Terms(Terms),
    /// Its inputs, and the spline in them.
    Smooth(Terms, Smooth),
    /// Its inputs, and the basis in them.
    Gaussian(Terms, Arc<Hilbert>),
    Deep(Deep),
    Custom(Custom),
}

impl Derived {
    pub fn width(&self) -> usize {
        match self {
            Self::Terms(terms) => terms.names.len(),
            Self::Smooth(_, smooth) => smooth.weights.cols(),
            Self::Gaussian(_, basis) => basis.width(),
            Self::Deep(deep) => deep.width(),
            Self::Custom(custom) => custom.at_typical_row.len(),
        }
    }

    pub fn apply(&self, encoded: &Matrix, role: Role) -> Matrix {
        match self {
            Self::Terms(terms) => terms.apply(encoded),
            Self::Smooth(inputs, smooth) => smooth.apply(&inputs.apply(encoded)),
            Self::Gaussian(inputs, basis) => basis.apply(&inputs.apply(encoded), role),
            Self::Deep(deep) => deep.apply(encoded),
            Self::Custom(custom) => custom.apply(encoded),
        }
    }

    /// What to call a feature that is not finite.
    pub(super) fn describe(&self, feature: usize) -> String {
        match self {
            Self::Terms(terms) => format!("the term `{}`", terms.names[feature]),
            Self::Smooth(inputs, _) => format!("the smooth of `{}`", inputs.names.join(", ")),
            Self::Gaussian(inputs, _) => format!("the process in `{}`", inputs.names.join(", ")),
            Self::Deep(_) => format!("hidden node {feature}"),
            Self::Custom(custom) => format!(
                "feature {feature} of `{}`, which must give {} finite ones,",
                custom.map.name(),
                self.width()
            ),
        }
    }
}

pub(super) fn fit(request: &Request) -> Result<FittedMap> {
    let map = request.map;
    let (encoder, derived) = if let Some(custom) = &map.custom {
        let scaling = if map.options.standardize { Scaling::Standard } else { Scaling::None };
        let encoder = request.plain_encoder(scaling)?;
        let custom = Custom::new(custom.clone(), &encoder);
        (encoder, Derived::Custom(custom))
    } else {
        let encoder = terms::encoder(request)?;
        let terms = Terms::new(request.program, request.index, &encoder)?;
        (encoder, Derived::Terms(terms))
    };
    let mut fitted =
        FittedMap { derived: Some(derived), ..FittedMap::of(encoder, Basis::default()) };
    if let (MapKind::Smooth | MapKind::Gaussian, Some(Derived::Terms(terms))) =
        (map.kind, fitted.derived.clone())
    {
        let sample = &request.survey.sample;
        let inputs = fitted.matrix(sample, Role::New)?;
        fitted.derived = Some(match map.kind {
            MapKind::Smooth => Derived::Smooth(
                terms,
                Smooth::fit(map, &inputs, &sample.row_weights(request.weights)?)?,
            ),
            _ => Derived::Gaussian(terms, Hilbert::fit(request, &inputs)?.into()),
        });
    }
    // The intercept of `terms` is its first term.
    if map.options.bias && map.kind != MapKind::Terms {
        fitted.basis.links.push((0, 1.0));
    }
    if fitted.width() == 0 {
        fail!(Data, "the feature map `{}` has no features on this table", map.name);
    }
    Ok(fitted)
}
