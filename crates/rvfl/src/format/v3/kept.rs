//! The rows that a fit keeps for its updates. Their arrays start with `kept`.

use super::arrays::Arrays;
use super::schema::Table;
use crate::format::Read;
use rvfl_infer::Tangent;
use rvfl_model::number::Array;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Kept {
    table: Table,
    /// The value of the correction to their density, if there is one.
    tangent: Option<f64>,
}

impl Kept {
    pub fn new(own: &rvfl_infer::Kept, arrays: &mut Arrays) -> Self {
        arrays.put_column("kept.weights", &own.weights);
        if let Some(Tangent { point, gradient, .. }) = &own.tangent {
            arrays.put_column("kept.point", point.values());
            arrays.put_column("kept.gradient", gradient.values());
        }
        Self {
            table: Table::new(&own.table, "kept", arrays),
            tangent: own.tangent.as_ref().map(|own| own.value),
        }
    }

    pub fn convert(self, arrays: &mut Arrays) -> Read<rvfl_infer::Kept> {
        let mut tangent = |value: f64| -> Read<Tangent> {
            let point = Array::column(arrays.take_column("kept.point")?);
            Ok(Tangent {
                point,
                value,
                gradient: Array::column(arrays.take_column("kept.gradient")?),
            })
        };
        Ok(rvfl_infer::Kept {
            tangent: self.tangent.map(&mut tangent).transpose()?,
            weights: arrays.take_column("kept.weights")?,
            table: self.table.convert("kept", arrays)?,
        })
    }
}
