//! The serial form of [`Statistics`], in whatever format serde is given. Version 1 has the first
//! five fields alone, and all its columns dense. Versions 1 and 2 have only the text of their warnings.

use super::v3::Warning;
use super::{Read, migration};
use crate::Statistics;
use rvfl_infer::closed_form;
use rvfl_linalg::{Gram, Matrix, Partition, Sparse};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Statistics")]
struct Serial {
    sums: Sums,
    rows: usize,
    digest: u64,
    design: u32,
    /// Empty from version 3 on.
    warnings: Vec<String>,
    #[serde(default, deserialize_with = "if_present")]
    version: Option<u32>,
    #[serde(default, deserialize_with = "if_present")]
    levels: Option<Levels>,
    #[serde(default, deserialize_with = "if_present")]
    input_digest: Option<u64>,
    #[serde(default, deserialize_with = "if_present")]
    coded_warnings: Option<Vec<Warning>>,
}

#[derive(Serialize, Deserialize)]
pub struct Sums {
    moments: Moments,
    count: f64,
    log_constant: f64,
}

#[derive(Serialize, Deserialize)]
struct Moments {
    weight: f64,
    means: Vec<f64>,
    scatter: Triangle,
}

/// A square matrix's size, and its lower triangle column after column.
#[derive(Serialize, Deserialize)]
pub struct Triangle(usize, ByteBuf);

/// The columns of levels, which come after the dense ones. In version 2, `within` has a square block for each level. From
/// version 3 on, it has the row, the column and the value of each entry, and `per_level` is 1.
#[derive(Serialize, Deserialize)]
pub struct Levels {
    count: usize,
    per_level: usize,
    within: ByteBuf,
    cross: ByteBuf,
    /// For each column, dense ones included, its place if all were dense.
    order: Vec<usize>,
}

/// A format without field names cannot say that a field is absent, and fails at its end instead.
/// Levels that are lost so leave too few columns, which a merge refuses.
fn if_present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(deserializer).unwrap_or_default())
}

fn bytes<'a>(values: impl IntoIterator<Item = &'a f64>) -> ByteBuf {
    values.into_iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>().into()
}

/// `count` little-endian doubles.
pub fn floats(bytes: &[u8], count: Option<usize>) -> Read<Vec<f64>> {
    match bytes.as_chunks() {
        (values, []) if Some(values.len()) == count => {
            Ok(values.iter().copied().map(f64::from_le_bytes).collect())
        }
        _ => Err("a matrix's entries do not fill its shape".into()),
    }
}

impl Sums {
    pub fn convert(self, levels: Option<(&Levels, u32)>) -> Read<closed_form::Statistics> {
        let Moments { weight, means, scatter: Triangle(size, entries) } = self.moments;
        let entries =
            floats(&entries, size.checked_mul(size.saturating_add(1)).map(|twice| twice / 2))?;
        let moments = rvfl_linalg::Moments::from_parts(
            weight,
            means,
            Matrix::from_lower_triangle(size, &entries),
        );
        let mut gram = Gram {
            dense: moments.ok_or("the sums' sizes disagree")?,
            ..Gram::new(Partition::dense(0))
        };
        gram.cross = Matrix::zeros(size, 0);
        if let Some((Levels { count, per_level, within, cross, .. }, version)) = levels {
            let sparse = count.saturating_mul(*per_level);
            let matrix = |rows: usize, bytes| {
                floats(bytes, rows.checked_mul(sparse)).map(|own| Matrix::new(rows, sparse, own))
            };
            gram.cross = matrix(size.max(1), cross)?;
            let among_levels = match version {
                ..=2 => Sparse::block_diagonal(&matrix(*per_level, within)?),
                _ => {
                    let numbers = floats(within, Some(within.len() / size_of::<f64>()))?;
                    let entries = numbers
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[row, col, value]| (row as usize, col as usize, value));
                    Sparse::square(sparse, entries.collect())
                }
            };
            gram.sparse = among_levels.ok_or("the sums' sizes disagree")?;
        }
        Ok(closed_form::Statistics { gram, count: self.count, log_constant: self.log_constant })
    }
}

impl Serialize for Statistics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let closed_form::Statistics { gram, count, log_constant } = &self.sums;
        let scatter = Triangle(gram.dense.width(), bytes(gram.dense.scatter().lower_triangle()));
        let moments =
            Moments { weight: gram.dense.weight(), means: gram.dense.means().to_vec(), scatter };
        let partition = self.arrangement.partition;
        let levels = (partition.sparse > 0).then(|| Levels {
            count: partition.sparse,
            per_level: 1,
            within: bytes(
                &gram
                    .sparse
                    .entries()
                    .flat_map(|(row, col, value)| [row as f64, col as f64, value])
                    .collect::<Vec<_>>(),
            ),
            cross: bytes(gram.cross.values()),
            order: self.arrangement.order.clone(),
        });
        let serial = Serial {
            sums: Sums { moments, count: *count, log_constant: *log_constant },
            rows: self.batch.rows,
            digest: self.batch.digest,
            design: self.design,
            warnings: Vec::new(),
            coded_warnings: Some(self.batch.warnings.iter().map(Warning::new).collect()),
            version: Some(VERSION),
            levels,
            input_digest: self.batch.input_digest,
        };
        serial.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Statistics {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Serial {
            sums,
            rows,
            digest,
            design,
            warnings,
            version,
            levels,
            input_digest,
            coded_warnings,
        } = Serial::deserialize(deserializer)?;
        if let Some(version) = version.filter(|version| *version > VERSION) {
            return Err(D::Error::custom(format!(
                "these statistics have version {version}, and this rvfl reads up to {VERSION}; upgrade rvfl"
            )));
        }
        let sums = sums.convert(levels.as_ref().zip(version)).map_err(D::Error::custom)?;
        let partition = sums.gram.partition().unwrap_or_default();
        let order = levels.map_or_else(|| (0..partition.width()).collect(), |levels| levels.order);
        if order.len() != partition.width() || order.iter().any(|place| *place >= order.len()) {
            return Err(D::Error::custom("the sums' columns are out of order"));
        }
        let mut warnings = migration::warnings(warnings);
        warnings.extend(coded_warnings.into_iter().flatten().map(Warning::convert));
        Ok(Self {
            sums,
            arrangement: closed_form::Arrangement { partition, order },
            batch: crate::fit::Batch { rows, digest, input_digest, warnings },
            design,
        })
    }
}
