//! The weights' precision J'WJ + Q at the centre, and a square root of its inverse: the
//! covariance half of a natural-gradient step (Opper and Archambeau 2009; Khan and Lin 2017).

use super::Parts;
use super::curvature::{self, Curvature, Neighbourhood};
use crate::density::Density;
use crate::memory::Quadratic;
use rayon::prelude::*;
use rvfl_core::random::scramble;
use rvfl_core::stats::mean;
use rvfl_core::{Result, fail, pass};
use rvfl_linalg::{Analysis, Design, Entry, Gram, Precision, Ridge, Root, add_scaled};
use rvfl_model::eval::{Columns, Linear};
use rvfl_model::number::Array;
use rvfl_model::plan::{Block, Plan};
use std::sync::Arc;

/// Multiply-adds that a Gram matrix may always take, about a hundredth of a second.
const FREE_WORK: usize = 1 << 30;
/// The rounding error of one product in single precision.
const SINGLE_ERROR: f64 = 1e-7;
/// The most that rounding may move the whitened weights, or distort their precision.
const TOLERATED_ERROR: f64 = 0.05;

/// How exactly to sum the rows.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    /// Rows to sample for each weight that the data determine.
    pub oversampling: f64,
    pub precision: Precision,
}

/// The Gaussian of one of the plan's blocks.
pub struct BlockGaussian {
    pub root: Root,
    /// Of the root.
    pub log_determinant: f64,
    /// Of the precision among the sparse weights.
    pub analysis: Arc<Analysis>,
    pub variances: Vec<f64>,
    /// With any damping.
    pub rows: RowSums,
    /// A weight that nothing determined, and that was given some curvature to go on with.
    pub undetermined: Option<usize>,

    /// Whether single precision would do for products with the weights.
    pub suits_single_products: bool,
    /// Whether it would do for the Gram matrix, whose errors are squared.
    pub suits_single_gram: bool,
}

/// One predictor of a sum over rows, ready to be squared.
struct Source {
    parameters: Vec<usize>,
    jacobian: Linear,
    curvature: Curvature,
}

/// The weights' Gaussian at one value of the scales.
pub struct Conditional {
    pub gaussians: Vec<BlockGaussian>,
    pub parts: Parts,
    /// Where the parts were expanded.
    pub centre: Vec<f64>,
}

impl Conditional {
    pub fn new(density: &Density, around: &Neighbourhood, accuracy: Accuracy) -> Result<Self> {
        let plan = density.plan;
        let sources = sources(density, around);
        let parts =
            Parts::new(plan, &around.centre, &|term| curvature::expected(density, term, around));
        let of_block = |(index, block): (usize, &Block)| {
            let mut sums = RowSums::new(plan, block, &sources, around, accuracy);
            if let Some(Quadratic { expansion, .. }) = density.earlier.as_deref() {
                sums.grams.push(expansion.grams[index].clone());
                let diagonal = sums.diagonal.iter_mut().zip(&block.columns.coordinates);
                diagonal.for_each(|(entry, &i)| *entry += expansion.diagonal[i]);
            }
            sums.solve(plan, &parts, &around.centre)
        };
        let gaussians: Vec<_> = plan.blocks.par_iter().enumerate().map(of_block).collect();
        Ok(Self {
            gaussians: gaussians.into_iter().collect::<Result<_>>()?,
            parts,
            centre: around.centre.clone(),
        })
    }

    /// A weight that nothing determines.
    pub fn undetermined(&self) -> Option<usize> {
        self.gaussians.iter().find_map(|gaussian| gaussian.undetermined)
    }
}

/// The part of the precision that comes from the rows at hand: a Gram matrix for each block, and a diagonal over
/// all coordinates.
pub fn of_rows(
    density: &Density,
    around: &Neighbourhood,
    accuracy: Accuracy,
) -> (Vec<Gram>, Vec<f64>) {
    let plan = density.plan;
    let sources = sources(density, around);
    let sums =
        plan.blocks.par_iter().map(|block| RowSums::new(plan, block, &sources, around, accuracy));
    let mut grams = Vec::new();
    let mut diagonal = vec![0.0; plan.size()];
    for sums in sums.collect::<Vec<_>>() {
        let mut total = Gram::new(sums.columns.partition);
        sums.grams.iter().for_each(|gram| total.add_gram(gram));
        grams.push(total);
        sums.columns
            .coordinates
            .iter()
            .zip(sums.diagonal)
            .for_each(|(&i, entry)| diagonal[i] = entry);
    }
    (grams, diagonal)
}

fn sources(density: &Density, around: &Neighbourhood) -> Vec<Source> {
    let plan = density.plan;
    let parameters = Linear::parameters(&plan.layout, &around.centre, |parameter| {
        plan.weights.contains(&parameter)
    });
    let mut sources = Vec::new();
    for term in plan.terms.iter().filter(|term| term.is_by_row() && !term.predictors.is_empty()) {
        let mut evaluator = density.evaluator(term, &parameters);
        for (predictor, curvature) in
            term.predictors.iter().zip(curvature::expected(density, term, around))
        {
            let jacobian = predictor.residual(&mut evaluator);
            sources.push(Source {
                parameters: predictor.parameters(&plan.program),
                jacobian,
                curvature,
            });
        }
    }
    sources
}

/// Whether rounding these to single precision would leave weights with these variances as they are.
pub fn suits_single_gram<'a>(grams: impl IntoIterator<Item = &'a Gram>, variances: &[f64]) -> bool {
    let scatter = |gram: &Gram| {
        (0..gram.dense.width()).map(|i| variances[i] * gram.dense.scatter()[(i, i)]).sum::<f64>()
    };
    let error = SINGLE_ERROR * grams.into_iter().map(scatter).sum::<f64>()
        / (variances.len() as f64).sqrt();
    error < TOLERATED_ERROR
}

/// What the rows add to a block's precision.
#[derive(Clone)]
pub struct RowSums {
    pub columns: Columns,
    /// Apart, so that each is centred on its own means.
    pub grams: Vec<Gram>,
    pub diagonal: Vec<f64>,
    /// Whether the Gram matrices left out rows.
    pub is_sampled: bool,
}

impl RowSums {
    pub fn of(columns: &Columns, grams: Vec<Gram>) -> Self {
        Self {
            columns: columns.clone(),
            grams,
            diagonal: vec![0.0; columns.partition.width()],
            is_sampled: false,
        }
    }

    fn new(
        plan: &Plan,
        block: &Block,
        sources: &[Source],
        around: &Neighbourhood,
        accuracy: Accuracy,
    ) -> Self {
        let partition = block.columns.partition;
        let mut sums = Self::of(&block.columns, Vec::new());
        let is_read =
            |source: &&Source| source.parameters.iter().any(|read| block.parameters.contains(read));
        for source in sources.iter().filter(is_read) {
            let mut gram: Option<Gram> = None;
            let [entries, classes, _] = source.curvature.values.dims;
            for class in block.class.filter(|_| classes > 1).map_or(0..classes, |own| own..own + 1)
            {
                let weights = source.curvature.values.lane(class, 0);
                let slopes = source.jacobian.diagonal(class, &plan.layout, &block.columns);
                if let Some(slopes) = slopes.filter(|_| source.across_classes(block).is_none()) {
                    slopes.iter().for_each(|slope| {
                        sums.diagonal[slope.by] += weights[slope.row] * slope.value.powi(2)
                    });
                    continue;
                }
                let (rows, weights) = source.sample(class, block, around, accuracy);
                sums.is_sampled |= rows.len() < entries;
                let over = |range: std::ops::Range<usize>| {
                    let mut gram = Gram::new(partition);
                    gram.add(
                        source.design(&rows[range.clone()], class, plan, block),
                        &weights[range],
                        accuracy.precision,
                    );
                    Ok(gram)
                };
                let block_rows = pass::gram_block_rows(partition.dense).max(partition.sparse);
                pass::sum_into(&mut gram, pass::ranges(rows.len(), block_rows), over)
                    .expect("no block fails");
            }
            sums.grams.extend(gram);
        }
        sums
    }

    /// An entry by the model's coordinates as one by the block's columns, if it lies among them.
    pub fn within(&self, (row, col, value): Entry) -> Option<Entry> {
        Some((self.columns.position(row)?, self.columns.position(col)?, value))
    }

    /// Adds the parts, and factors the sum.
    pub fn solve(mut self, plan: &Plan, parts: &Parts, centre: &[f64]) -> Result<BlockGaussian> {
        let partition = self.columns.partition;
        let mut of_parts = vec![0.0; partition.width()];
        let mut coupled = Vec::new();
        for part in &parts.0 {
            let entries: Vec<Entry> = part
                .precision_at_centre()
                .into_iter()
                .filter_map(|entry| self.within(entry))
                .collect();
            match entries.iter().all(|(row, col, _)| row == col) {
                true => entries.into_iter().for_each(|(row, _, value)| of_parts[row] += value),
                false => coupled.extend(entries),
            }
        }
        let coupled = (!coupled.is_empty()).then(|| Gram::of_entries(partition, coupled));
        let grams: Vec<_> = self.grams.iter().chain(&coupled).map(|gram| (1.0, gram)).collect();
        let mut squares = of_parts.clone();
        add_scaled(&mut squares, 1.0, &self.diagonal);
        grams.iter().for_each(|(_, gram)| add_scaled(&mut squares, 1.0, &gram.diagonal()));
        let coordinates = &self.columns.coordinates;
        let mut undetermined = None;
        // Levenberg's damping, if the matrix is singular without it.
        for damping in [1e-6, 1e-3, 0.0] {
            let mut diagonal = of_parts.clone();
            add_scaled(&mut diagonal, 1.0, &self.diagonal);
            let ridge = match Ridge::solve(&grams, &diagonal, partition, 0) {
                Ok(ridge) => ridge,
                Err(position) => {
                    undetermined.get_or_insert(coordinates[position]);
                    for (entry, &square) in self.diagonal.iter_mut().zip(&squares) {
                        *entry += if square > 0.0 { damping * square } else { 1.0 };
                    }
                    continue;
                }
            };
            // Rounding counts by how far each weight ranges, beside its sd with the others fixed.
            let variances = ridge.root.variances();
            let reach = |i: usize| (variances[i] + centre[coordinates[i]].powi(2)) * squares[i];
            let products_error = SINGLE_ERROR * (0..squares.len()).map(reach).sum::<f64>().sqrt();
            return Ok(BlockGaussian {
                log_determinant: -0.5 * ridge.log_determinant,
                root: ridge.root,
                analysis: ridge.analysis,
                undetermined,
                suits_single_products: products_error < TOLERATED_ERROR,
                suits_single_gram: suits_single_gram(&self.grams, &variances),
                variances,
                rows: self,
            });
        }
        let name = plan.coordinate_name(undetermined.unwrap_or_default());
        fail!(
            Numerical,
            "the curvature of the log density overflows at `{name}`; rescale the columns that it multiplies"
        )
    }
}

impl Source {
    /// The classes' probabilities, if they compete within the block.
    fn across_classes(&self, block: &Block) -> Option<&Array> {
        self.curvature.probabilities.as_ref().filter(|_| block.class.is_none())
    }

    /// Across classes, J'(diag(p) − pp')J is the p-weighted scatter of their Jacobians.
    fn design(&self, rows: &[usize], class: usize, plan: &Plan, block: &Block) -> Design {
        let design =
            |jacobian: &Linear, class| jacobian.design(rows, class, &plan.layout, &block.columns);
        let Some(probabilities) = self.across_classes(block) else {
            return design(&self.jacobian, class);
        };
        let about_mean = Array::from_fn(probabilities.dims, |row, other, _| {
            f64::from(other == class) - probabilities.at(row, other, 0)
        });
        self.jacobian.class_sum_design(rows, &about_mean, &plan.layout, &block.columns)
    }

    /// Rows drawn by their leverage, with weights that keep the sum unbiased (Drineas et al. 2012).
    /// A row that says little, such as one that is classified with certainty, is seldom drawn.
    fn sample(
        &self,
        class: usize,
        block: &Block,
        around: &Neighbourhood,
        accuracy: Accuracy,
    ) -> (Vec<usize>, Vec<f64>) {
        let curvatures = self.curvature.values.lane(class, 0);
        let weight = |row: usize| match self.across_classes(block) {
            Some(probabilities) => {
                curvatures[row] / (1.0 - probabilities.at(row, class, 0)).max(1e-12)
            }
            None => curvatures[row],
        };
        let partition = block.columns.partition;
        let free_rows = FREE_WORK / partition.dense.max(1).pow(2);
        // Where levels outnumber the features, few rows say the same thing.
        if curvatures.len() <= free_rows || partition.sparse > partition.dense {
            return (0..curvatures.len()).map(|row| (row, weight(row))).unzip();
        }
        // Variances from a few draws are noisy, so they are pulled towards their mean.
        let variance = |row| self.curvature.variances.at(row, class, 0);
        let typical = mean(self.curvature.variances.lane(class, 0));
        let scores: Vec<f64> = (0..curvatures.len())
            .map(|row| curvatures[row] * 0.5 * (variance(row) + typical))
            .collect();
        let total: f64 = scores.iter().sum();
        let width = partition.width() as f64;
        let determined =
            if around.draws.is_some() { total.clamp(width / 16.0, width) } else { width / 2.0 };
        let wanted = (accuracy.oversampling * determined).max(free_rows as f64);
        let draw = |row: usize| {
            let chance = (wanted * scores[row] / total).min(1.0);
            let luck = scramble((row + class * curvatures.len()) as u64) as f64 / u64::MAX as f64;
            (luck < chance).then(|| (row, weight(row) / chance))
        };
        (0..curvatures.len()).filter_map(draw).unzip()
    }
}
