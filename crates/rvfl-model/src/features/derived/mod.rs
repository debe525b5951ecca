//! Features that are formulas in the encoded inputs: `terms`, `smooth` and a user's own map.

mod custom;
mod smooth;
mod terms;

pub use custom::Custom;
pub use smooth::{Shape as SmoothShape, Smooth};
pub use terms::Terms;

use super::encoder::Scaling;
use super::{Basis, FittedMap, Request};
use rvfl_core::{Result, fail};
use rvfl_lang::MapKind;
use rvfl_linalg::Matrix;

#[derive(Debug, Clone)]
pub enum Derived {
    Terms(Terms),
    /// Its inputs, and the spline in them.
    Smooth(Terms, Smooth),
    Custom(Custom),
}

impl Derived {
    pub fn width(&self) -> usize {
        match self {
            Self::Terms(terms) => terms.names.len(),
            Self::Smooth(_, smooth) => smooth.weights.cols(),
            Self::Custom(custom) => custom.at_typical_row.len(),
        }
    }

    pub fn apply(&self, encoded: &Matrix) -> Matrix {
        match self {
            Self::Terms(terms) => terms.apply(encoded),
            Self::Smooth(inputs, smooth) => smooth.apply(&inputs.apply(encoded)),
            Self::Custom(custom) => custom.apply(encoded),
        }
    }

    /// What to call a feature that is not finite.
    pub(super) fn describe(&self, feature: usize) -> String {
        match self {
            Self::Terms(terms) => format!("the term `{}`", terms.names[feature]),
            Self::Smooth(inputs, _) => format!("the smooth of `{}`", inputs.names.join(", ")),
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
    if map.kind == MapKind::Smooth {
        let sample = &request.survey.sample;
        let inputs = fitted.matrix(sample, super::Role::New)?;
        let smooth = Smooth::fit(map, &inputs, &sample.row_weights(request.weights)?)?;
        let Some(Derived::Terms(terms)) = fitted.derived else {
            unreachable!("a smooth's inputs are terms")
        };
        fitted.derived = Some(Derived::Smooth(terms, smooth));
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
