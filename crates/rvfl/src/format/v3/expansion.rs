//! The expansion of the rows' likelihood. Its arrays are `expansion.point`, `.gradient`, `.diagonal`, `.departure`,
//! `.scales` and `.by_scales`, and for each block `expansionI.coordinates` and a Gram matrix.

use super::arrays::Arrays;
use crate::format::{MISFIT, Read};
use rvfl_model::plan::Plan;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Expansion {
    value: f64,
    weight: f64,
    determined: f64,
    roughness: f64,
    departure: f64,
    /// The weight of each block's Gram matrix.
    grams: Vec<f64>,
}

fn global_scales(plan: &Plan) -> Vec<usize> {
    plan.globals.iter().map(|scale| scale.coordinates.start).collect()
}

impl Expansion {
    pub fn new(plan: &Plan, expansion: &rvfl_infer::Expansion, arrays: &mut Arrays) -> Self {
        arrays.put_column("expansion.point", &expansion.point);
        arrays.put_column("expansion.gradient", &expansion.gradient);
        arrays.put_column("expansion.diagonal", &expansion.diagonal);
        arrays.put_column("expansion.departure", &expansion.departure.half_gradient);
        arrays.put_indices("expansion.scales", &global_scales(plan));
        arrays.put("expansion.by_scales", &expansion.by_scales);
        for (index, (block, gram)) in plan.blocks.iter().zip(&expansion.grams).enumerate() {
            arrays.put_indices(format!("expansion{index}.coordinates"), &block.columns.coordinates);
            arrays.put_gram(&format!("expansion{index}"), gram);
        }
        let rvfl_infer::Expansion { value, weight, determined, roughness, .. } = *expansion;
        Self {
            value,
            weight,
            determined,
            roughness,
            departure: expansion.departure.squared,
            grams: expansion.grams.iter().map(|gram| gram.dense.weight()).collect(),
        }
    }

    pub fn convert(self, plan: &Plan, arrays: &mut Arrays) -> Read<rvfl_infer::Expansion> {
        let Self { value, weight, determined, roughness, .. } = self;
        let mut agrees = arrays.take_indices("expansion.scales")? == global_scales(plan);
        let mut grams = Vec::new();
        for (index, (block, weight)) in plan.blocks.iter().zip(self.grams).enumerate() {
            agrees &= arrays.take_indices(&format!("expansion{index}.coordinates"))?
                == block.columns.coordinates;
            grams.push(arrays.take_gram(&format!("expansion{index}"), weight)?);
        }
        let expansion = rvfl_infer::Expansion {
            point: arrays.take_column("expansion.point")?,
            gradient: arrays.take_column("expansion.gradient")?,
            diagonal: arrays.take_column("expansion.diagonal")?,
            by_scales: arrays.take("expansion.by_scales")?,
            departure: rvfl_infer::Departure {
                squared: self.departure,
                half_gradient: arrays.take_column("expansion.departure")?,
            },
            grams,
            value,
            weight,
            determined,
            roughness,
        };
        Ok(Some(expansion).filter(|expansion| agrees && expansion.fits(plan)).ok_or(MISFIT)?)
    }
}
