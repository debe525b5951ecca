//! `terms`, `smooth`, `gp`, deep layers and a user's map. A design's terms are in the program, and are expanded again.

use super::arrays::Arrays;
use super::map::{put_layer, take_layer};
use super::names::Named;
use crate::Error;
use crate::format::{MISFIT, Read};
use rvfl_lang::Program;
use rvfl_model::features::{
    self as own, Custom, Deep, Encoder, Hilbert, Smooth, SmoothShape, Terms,
};
use serde::{Deserialize, Serialize};

/// A smooth has the array `smooth`, its weights, and a thin plate also `knots`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Derived {
    Terms,
    Cyclic {
        period: f64,
        harmonics: usize,
    },
    ThinPlate {
        centre: Vec<f64>,
        scale: Vec<f64>,
        ranges: Vec<[f64; 2]>,
    },
    /// Its array is `waves`.
    Gaussian {
        ranges: Vec<[f64; 2]>,
        length: f64,
        margin: f64,
        smoothness: f64,
        nodes: usize,
    },
    /// The activation of each layer `deepI`.
    Deep(Vec<String>),
    /// Its features at the training means.
    Custom(Vec<f64>),
}

impl Derived {
    pub fn new(derived: &own::Derived, path: &str, arrays: &mut Arrays) -> Self {
        let smooth = match derived {
            own::Derived::Terms(_) => return Self::Terms,
            own::Derived::Custom(custom) => return Self::Custom(custom.at_typical_row.clone()),
            own::Derived::Gaussian(_, basis) => {
                arrays.put(format!("{path}.waves"), &basis.waves);
                let Hilbert { length, margin, smoothness, .. } = **basis;
                return Self::Gaussian {
                    ranges: basis.ranges.clone(),
                    length,
                    margin,
                    smoothness,
                    nodes: basis.nodes(),
                };
            }
            own::Derived::Deep(Deep(layers)) => {
                layers.iter().enumerate().for_each(|(depth, layer)| {
                    put_layer(layer, &format!("{path}.deep{depth}"), arrays)
                });
                return Self::Deep(layers.iter().map(|layer| layer.activation.word()).collect());
            }
            own::Derived::Smooth(_, smooth) => smooth,
        };
        arrays.put(format!("{path}.smooth"), &smooth.weights);
        match smooth.shape.clone() {
            SmoothShape::Cyclic { period, harmonics } => Self::Cyclic { period, harmonics },
            SmoothShape::ThinPlate { centre, scale, knots, ranges } => {
                arrays.put(format!("{path}.knots"), &knots);
                Self::ThinPlate { centre, scale, ranges }
            }
        }
    }

    pub fn convert(
        self,
        program: &Program,
        map: usize,
        encoder: &Encoder,
        arrays: &mut Arrays,
    ) -> Read<own::Derived> {
        let written = program.maps.get(map).ok_or(MISFIT)?;
        let shape = match self {
            Self::Terms => return Ok(own::Derived::Terms(Terms::new(program, map, encoder)?)),
            Self::Custom(saved) => {
                let custom = Custom::new(written.custom.clone().ok_or(MISFIT)?, encoder);
                if !custom.agrees_with(&saved) {
                    let name = custom.map.name();
                    return Err(Error::Usage(format!("the feature map `{name}` gives other features than it did when the fit was saved").into()).into());
                }
                return Ok(own::Derived::Custom(custom));
            }
            Self::Gaussian { ranges, length, margin, smoothness, nodes } => {
                let inputs = Some(Terms::new(program, map, encoder)?)
                    .filter(|inputs| inputs.names.len() == ranges.len())
                    .ok_or(MISFIT)?;
                let basis = Hilbert::new(
                    ranges,
                    [length, margin],
                    smoothness,
                    nodes,
                    arrays.take(&format!("map{map}.waves"))?,
                );
                return Ok(own::Derived::Gaussian(inputs, basis.ok_or(MISFIT)?.into()));
            }
            Self::Deep(activations) => {
                let layer = |(depth, word): (usize, &String)| {
                    take_layer(Named::from_word(word)?, &format!("map{map}.deep{depth}"), arrays)
                };
                let deep = Deep(activations.iter().enumerate().map(layer).collect::<Read<_>>()?);
                return Ok(deep
                    .is_consistent(encoder.width())
                    .then_some(own::Derived::Deep(deep))
                    .ok_or(MISFIT)?);
            }
            Self::Cyclic { period, harmonics } => SmoothShape::Cyclic { period, harmonics },
            Self::ThinPlate { centre, scale, ranges } => SmoothShape::ThinPlate {
                centre,
                scale,
                knots: arrays.take(&format!("map{map}.knots"))?,
                ranges,
            },
        };
        let (inputs, weights) =
            (Terms::new(program, map, encoder)?, arrays.take(&format!("map{map}.smooth"))?);
        if shape.raw_width(inputs.names.len()) != Some(weights.rows()) {
            return Err(MISFIT.into());
        }
        Ok(own::Derived::Smooth(inputs, Smooth { shape, weights }))
    }
}
