//! The posterior. Each variant's comment lists its arrays.

use super::arrays::Arrays;
use super::names::Named;
use crate::format::{MISFIT, Read};
use rvfl_infer::closed_form::{Arrangement, Regression, Statistics, Summation, Treatment};
use rvfl_infer::posterior::{self as working, GaussianBlock, Mixture};
use rvfl_linalg::Root;
use rvfl_model::eval::Columns;
use rvfl_model::plan::Plan;
use serde::{Deserialize, Serialize};

/// The rest of a closed form's statistics, whose arrays are the Gram matrix `sums` and `sums.order`.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    weight: f64,
    count: f64,
    log_constant: f64,
}

impl Sums {
    pub fn new(
        Statistics { gram, count, log_constant }: &Statistics,
        summation: &Summation,
        arrays: &mut Arrays,
    ) -> Self {
        arrays.put_gram("sums", gram);
        arrays.put_indices("sums.order", &summation.arrangement().order);
        Self { weight: gram.dense.weight(), count: *count, log_constant: *log_constant }
    }

    pub fn convert(self, summation: &Summation, arrays: &mut Arrays) -> Read<Statistics> {
        let gram = arrays.take_gram("sums", self.weight)?;
        let saved = Arrangement {
            partition: gram.partition().ok_or(MISFIT)?,
            order: arrays.take_indices("sums.order")?,
        };
        let statistics = Statistics { gram, count: self.count, log_constant: self.log_constant };
        Ok((saved == summation.arrangement()).then_some(statistics).ok_or(MISFIT)?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Posterior {
    /// `point`.
    Point,
    /// `draws`, by rows.
    Draws,
    /// `mean`, and those of [`Sums`]. The weights'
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
    /// and `scales.noise`, and for each block `blockI.coordinates`, `.dense`, `.coupling` and the factor `.levels`.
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
                arrays.put_by_rows("draws", draws);
                Self::Draws
            }
            working::Posterior::ClosedForm(closed) => {
                let regression = Regression::new(plan).expect("it was fitted in closed form");
                arrays.put_column("mean", &closed.mean);
                closed
                    .precision_draws
                    .iter()
                    .for_each(|draws| arrays.put("precisions.draws", draws));
                let Sums { weight, count, log_constant } =
                    Sums::new(&closed.statistics, &regression.summation(), arrays);
                Self::ClosedForm {
                    weight,
                    count,
                    log_constant,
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
                    let (root, levels) = (&block.root, block.root.sparse());
                    arrays.put(format!("block{index}.dense"), root.dense());
                    arrays.put(format!("block{index}.coupling"), root.coupling());
                    arrays.put_factor(
                        &format!("block{index}.levels"),
                        levels.order(),
                        levels.entries(),
                    );
                }
                Self::Mixture { scales: mixture.scales.clone(), blocks: mixture.blocks.len() }
            }
        }
    }

    pub fn convert(self, plan: &Plan, arrays: &mut Arrays) -> Read<working::Posterior> {
        Ok(match self {
            Self::Point => working::Posterior::Point(arrays.take_column("point")?),
            Self::Draws => working::Posterior::Draws(arrays.take_by_rows("draws")?),
            Self::ClosedForm { weight, count, log_constant, treatment, has_precision_draws } => {
                let regression = Regression::new(plan)?;
                regression.restore(
                    Sums { weight, count, log_constant }
                        .convert(&regression.summation(), arrays)?,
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
    let [dense, coupling] =
        ["dense", "coupling"].map(|part| arrays.take(&format!("block{index}.{part}")));
    let root =
        Root::from_parts(dense?, arrays.take_factor(&format!("block{index}.levels"))?, coupling?)
            .ok_or(MISFIT)?;
    let coordinates = arrays.take_indices(&format!("block{index}.coordinates"))?;
    if coordinates.len() != root.partition().width()
        || coordinates.iter().any(|own| *own >= plan.size())
    {
        return Err(MISFIT.into());
    }
    Ok(GaussianBlock { columns: Columns::new(coordinates, root.partition(), &plan.layout), root })
}
