//! Blocks of like features, each with the ridge penalty that the evidence gives it (MacKay 1992).

use crate::design::GROUPS;
use crate::sample::Encoded;
use rvfl_linalg::{Gram, Matrix, Partition, Precision, Ridge, Root, dot};
use rvfl_model::features::{Basis, Response};

/// The groups of random nodes come first.
pub const CONES: usize = GROUPS.len();
const BIAS: usize = CONES + 1;
/// Then come the blocks of links.
pub const FIRST_LINKS: usize = BIAS + 1;

/// A block's prior variance over all rows, in units of one row's noise, never falls below this. The
/// data cannot rule out so little, and more rows may yet need the block.
const LEAST_SIGNAL: f64 = 0.3;
/// Nor does it exceed this, where the Gram matrix's rounding would swamp the penalty.
const MOST_SIGNAL: [f64; 2] = [3e7, 1e12];
/// The updates stop once no block's effective number of weights changes by more than this share.
const SETTLED: f64 = 0.03;

#[derive(Clone)]
pub struct Blocks {
    pub basis: Basis,
    pub of_feature: Vec<usize>,
    /// By block.
    pub penalties: Vec<f64>,
}

pub struct Shrunk {
    pub weights: Matrix,
    /// Of their covariance, over the noise's variance.
    pub root: Root,
    /// For each block, how many weights the data determine.
    pub determined: Vec<f64>,
    pub noise_variance: f64,
    /// The largest of the blocks' prior variances over all rows, in units of the noise's.
    pub signal: f64,
}

impl Blocks {
    /// `of_links` numbers the blocks of the links before the bias, from 0.
    pub fn new(basis: Basis, of_links: &[usize]) -> Self {
        let layers = basis.layers.iter().enumerate();
        let mut of_feature: Vec<usize> =
            layers.flat_map(|(own, layer)| vec![own; layer.nodes()]).collect();
        of_feature.resize(basis.nodes(), CONES);
        of_feature.extend(of_links.iter().map(|own| FIRST_LINKS + own));
        of_feature.push(BIAS);
        let mut penalties =
            vec![1.0; FIRST_LINKS + of_links.iter().max().map_or(0, |last| last + 1)];
        penalties[BIAS] = 1e-6;
        Self { basis, of_feature, penalties }
    }

    pub fn features_where(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.of_feature.len()).filter(|&own| is_wanted(self.of_feature[own])).collect()
    }

    pub fn is_node(block: usize) -> bool {
        block <= CONES
    }

    pub fn pick(&self, features: &[usize]) -> Self {
        Self {
            basis: self.basis.pick(features),
            of_feature: features.iter().map(|&own| self.of_feature[own]).collect(),
            penalties: self.penalties.clone(),
        }
    }

    /// As [`Self::pick`], but the nodes that are left of each group stand for them all.
    pub fn sample(&self, features: &[usize]) -> Self {
        let mut picked = self.pick(features);
        for (group, (own, all)) in picked.basis.layers.iter().zip(&self.basis.layers).enumerate() {
            picked.penalties[group] *= own.nodes().max(1) as f64 / all.nodes().max(1) as f64;
        }
        picked
    }

    /// The features in units that make every penalty 1, but for the bias's.
    pub fn whitened(&self) -> Basis {
        let factor =
            |&block: &usize| if block == BIAS { 1.0 } else { self.penalties[block].sqrt().recip() };
        let mut basis = self.basis.clone();
        basis.scale(self.of_feature.iter().map(factor));
        basis
    }

    pub fn penalty_of_each(&self) -> Vec<f64> {
        self.of_feature.iter().map(|&block| self.penalties[block]).collect()
    }

    fn totals(&self, of_feature: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.penalties.len()];
        self.of_feature
            .iter()
            .enumerate()
            .for_each(|(own, &block)| totals[block] += of_feature(own));
        totals
    }

    /// Each block's sum of squares about its means.
    fn energies(&self, gram: &Gram) -> Vec<f64> {
        self.totals(|own| gram.dense.scatter()[(own, own)])
    }

    /// Leaves these blocks together only what the data cannot rule out.
    pub fn silence(&mut self, gram: &Gram, is_wanted: impl Fn(usize) -> bool) {
        let mut silenced: Vec<_> = self.energies(gram).into_iter().enumerate().collect();
        silenced.retain(|&(block, energy)| is_wanted(block) && energy > 0.0 && block != BIAS);
        let signal = LEAST_SIGNAL / silenced.len() as f64;
        silenced.into_iter().for_each(|(block, energy)| self.penalties[block] = energy / signal);
    }

    /// [`Self::shrink`] on rows that are at hand.
    pub fn fit(&mut self, rows: &Encoded, updates: usize) -> Option<Shrunk> {
        let features = self.basis.apply(&rows.inputs, Precision::Double);
        let gram = rows.response.gram(&features, Precision::Double);
        self.shrink(&gram, &rows.response, Precision::Double, updates)
    }

    /// Updates the penalties at most so often, and returns the last fit. `None` if it is singular.
    pub fn shrink(
        &mut self,
        gram: &Gram,
        response: &Response,
        precision: Precision,
        updates: usize,
    ) -> Option<Shrunk> {
        let energies = self.energies(gram);
        let most_signal = MOST_SIGNAL[usize::from(precision == Precision::Double)];
        let is_free = |block: usize| block != BIAS && energies[block] > 1e-200;
        let bounded = |block: usize, penalty: f64| {
            penalty.min(energies[block] / LEAST_SIGNAL).max(energies[block] / most_signal)
        };
        let free: Vec<usize> = (0..energies.len()).filter(|&block| is_free(block)).collect();
        free.iter().for_each(|&own| self.penalties[own] = bounded(own, self.penalties[own]));
        let mut last: Option<Shrunk> = None;
        for _ in 0..updates {
            let Some(mut fit) = self.solve(gram, response) else { break };
            let outputs = fit.weights.cols() as f64;
            let squares =
                self.totals(|own| fit.weights.columns().map(|all| all[own].powi(2)).sum());
            for &block in &free {
                let wanted = outputs * fit.determined[block] * fit.noise_variance / squares[block];
                self.penalties[block] = bounded(block, wanted);
                fit.signal = fit.signal.max(energies[block] / self.penalties[block]);
            }
            let has_settled = last.is_some_and(|last| {
                let mut pairs = last.determined.iter().zip(&fit.determined);
                pairs.all(|(old, new)| (old - new).abs() < SETTLED * (1.0 + new))
            });
            last = Some(fit);
            if has_settled {
                break;
            }
        }
        last
    }

    fn solve(&self, gram: &Gram, response: &Response) -> Option<Shrunk> {
        let width = self.of_feature.len();
        let outputs = response.targets.cols();
        let penalties = self.penalty_of_each();
        let ridge =
            Ridge::solve(&[(1.0, gram)], &penalties, Partition::dense(width), outputs).ok()?;
        let variances = ridge.root.variances();
        let determined = self.totals(|own| (1.0 - penalties[own] * variances[own]).max(0.0));
        let squared_residuals = |(output, weights): (usize, &[f64])| {
            let cross = |own: usize| gram.dense.raw_entry(own, width + output);
            let explained: Vec<f64> =
                (0..width).map(|own| cross(own) + penalties[own] * weights[own]).collect();
            let total = gram.dense.sum_of_squares(width + output);
            (total - dot(weights, &explained)).max(1e-12 * total)
        };
        let squares: f64 = ridge.mean.columns().enumerate().map(squared_residuals).sum();
        let freedom = (response.count - determined.iter().sum::<f64>()).max(0.1);
        let noise_variance = (squares / (outputs as f64 * freedom)).max(1e-14);
        Some(Shrunk {
            weights: ridge.mean,
            root: ridge.root,
            determined,
            noise_variance,
            signal: 0.0,
        })
    }

    /// Whether single precision would do for a Gram matrix with so much signal, with room to grow.
    pub fn suits_single(signal: f64) -> bool {
        3.0 * signal < MOST_SIGNAL[0]
    }
}
