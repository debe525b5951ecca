//! The posterior. Each variant's comment lists its arrays.

use super::arrays::Arrays;
use super::names::Named;
use crate::format::{MISFIT, Read};
use rvfl_infer::closed_form::{Arrangement, Regression, Statistics, Treatment};
use rvfl_infer::posterior::{self as working, GaussianBlock, Mixture};
use rvfl_linalg::Root;
use rvfl_model::eval::Columns;
use rvfl_model::plan::Plan;
use serde::{Deserialize, Serialize};

const ROOT_PARTS: [&str; 3] = ["dense", "levels", "coupling"];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Posterior {
    /// `point`.
    Point,
    /// `draws`.
    Draws,
    /// `mean`, and `sums.means`, `.scatter`, `.within`, `.cross` and `.order`. The weights'
    /// covariance is factored again from those, which halves the file. If it
    /// `has_precision_draws`, also `precisions.draws`.
    ClosedForm {
        weight: f64,
        count: f64,
        log_constant: f64,
        treatment: String,
        has_precision_draws: bool,
    },
    /// Weighted points of the scales with Gaussian weights at each: `centres`, `sds`, `scales.draws`
    /// and `scales.noise`, and for each block `blockI.coordinates`, `.dense`, `.levels` and `.coupling`.
    Mixture { scales: Vec<usize>, blocks: usize },
}

impl Posterior {
    pub fn new(plan: &Plan, posterior: &working::Posterior, arrays: &mut Arrays) -> Self {
        match posterior {
            working::Posterior::Point(point) => {
                arrays.put_column("point", point);
                Self::Point
            }
            working::Posterior::Draws(draws) => {
                arrays.put("draws", draws);
                Self::Draws
            }
            working::Posterior::ClosedForm(closed) => {
                let Statistics { gram, count, log_constant } = &closed.statistics;
                let regression = Regression::new(plan).expect("it was fitted in closed form");
                arrays.put_column("mean", &closed.mean);
                closed
                    .precision_draws
                    .iter()
                    .for_each(|draws| arrays.put("precisions.draws", draws));
                arrays.put_gram("sums", gram);
                arrays.put_indices("sums.order", &regression.arrangement().order);
                Self::ClosedForm {
                    weight: gram.dense.weight(),
                    count: *count,
                    log_constant: *log_constant,
                    treatment: closed.treatment.word(),
                    has_precision_draws: closed.precision_draws.is_some(),
                }
            }
            working::Posterior::Mixture(mixture) => {
                arrays.put("centres", &mixture.centres);
                arrays.put("sds", &mixture.sds);
                arrays.put("scales.draws", &mixture.scale_draws);
                arrays.put("scales.noise", &mixture.scale_noise);
                for (index, block) in mixture.blocks.iter().enumerate() {
                    arrays.put_indices(
                        format!("block{index}.coordinates"),
                        &block.columns.coordinates,
                    );
                    for (part, matrix) in ROOT_PARTS.iter().zip(block.root.parts()) {
                        arrays.put(format!("block{index}.{part}"), matrix);
                    }
                }
                Self::Mixture { scales: mixture.scales.clone(), blocks: mixture.blocks.len() }
            }
        }
    }

    pub fn convert(self, plan: &Plan, arrays: &mut Arrays) -> Read<working::Posterior> {
        Ok(match self {
            Self::Point => working::Posterior::Point(arrays.take_column("point")?),
            Self::Draws => working::Posterior::Draws(arrays.take("draws")?),
            Self::ClosedForm { weight, count, log_constant, treatment, has_precision_draws } => {
                let gram = arrays.take_gram("sums", weight)?;
                let saved = Arrangement {
                    partition: gram.partition().ok_or(MISFIT)?,
                    order: arrays.take_indices("sums.order")?,
                };
                let regression = Some(Regression::new(plan)?)
                    .filter(|own| own.arrangement() == saved)
                    .ok_or(MISFIT)?;
                regression.restore(
                    Statistics { gram, count, log_constant },
                    &arrays.take_column("mean")?,
                    Treatment::from_word(&treatment)?,
                    has_precision_draws.then(|| arrays.take("precisions.draws")).transpose()?,
                )?
            }
            Self::Mixture { scales, blocks } => working::Posterior::Mixture(Box::new(Mixture {
                scales,
                blocks: (0..blocks).map(|index| block(plan, index, arrays)).collect::<Read<_>>()?,
                centres: arrays.take("centres")?,
                sds: arrays.take("sds")?,
                scale_draws: arrays.take("scales.draws")?,
                scale_noise: arrays.take("scales.noise")?,
            })),
        })
    }
}

fn block(plan: &Plan, index: usize, arrays: &mut Arrays) -> Read<GaussianBlock> {
    let [dense, levels, coupling] =
        ROOT_PARTS.map(|part| arrays.take(&format!("block{index}.{part}")));
    let root = Root::from_parts([dense?, levels?, coupling?]).ok_or(MISFIT)?;
    let coordinates = arrays.take_indices(&format!("block{index}.coordinates"))?;
    if coordinates.len() != root.partition().width()
        || coordinates.iter().any(|own| *own >= plan.size())
    {
        return Err(MISFIT.into());
    }
    Ok(GaussianBlock { columns: Columns::new(coordinates, root.partition(), &plan.layout), root })
}
