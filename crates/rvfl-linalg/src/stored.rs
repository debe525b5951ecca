//! How matrices are saved: their shape, then their entries as little-endian bytes.

use crate::{Lower, Matrix};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

fn to_bytes<'a>(values: impl IntoIterator<Item = &'a f64>) -> ByteBuf {
    ByteBuf::from(values.into_iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>())
}

fn from_bytes<'de, D: Deserializer<'de>>(
    bytes: &[u8],
    count: Option<usize>,
) -> Result<Vec<f64>, D::Error> {
    match bytes.as_chunks::<8>() {
        (values, []) if Some(values.len()) == count => {
            Ok(values.iter().copied().map(f64::from_le_bytes).collect())
        }
        _ => Err(D::Error::custom("a matrix's entries do not fill its shape")),
    }
}

impl Serialize for Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.rows(), self.cols(), to_bytes(self.values())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (rows, cols, bytes) = <(usize, usize, ByteBuf)>::deserialize(deserializer)?;
        Ok(Self::new(rows, cols, from_bytes::<D>(&bytes, rows.checked_mul(cols))?))
    }
}

impl Serialize for Lower {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        triangle::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Lower {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        triangle::deserialize(deserializer).map(Self)
    }
}

/// Only the lower triangle of a square matrix.
pub(crate) mod triangle {
    use super::*;

    pub fn serialize<S: Serializer>(matrix: &Matrix, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = matrix.columns().enumerate().flat_map(|(col, entries)| &entries[col..]);
        (matrix.rows(), to_bytes(entries)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Matrix, D::Error> {
        let (size, bytes) = <(usize, ByteBuf)>::deserialize(deserializer)?;
        let count = size.checked_mul(size.saturating_add(1)).map(|twice| twice / 2);
        let mut entries = from_bytes::<D>(&bytes, count)?.into_iter();
        Ok(Matrix::from_fn(size, size, |row, col| {
            if row >= col { entries.next().unwrap_or(0.0) } else { 0.0 }
        }))
    }
}
