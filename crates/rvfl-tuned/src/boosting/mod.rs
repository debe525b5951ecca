//! Grows trees from the residuals (Friedman 2001). As in stochastic configuration (Wang and Li 2017),
//! each is the best that a random pool of candidates offers: here, a random subset of the inputs.

mod bins;
mod search;

use bins::Binned;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_core::stats::{largest, mean};
use rvfl_linalg::Matrix;
use rvfl_model::features::{FOLDS, Response, Tree};
use search::Search;
pub use search::Shape;

/// Bounds a tree's cost in a wide table, where the useful inputs are offered most.
const MOST_CANDIDATES: usize = 24;
/// Rounds between looks at the held-out loss's progress.
const STRIDE: usize = 10;
/// Growth stops once two strides gain less log likelihood than this, for each held-out row and each unit of the rate.
const LEAST_PROGRESS: f64 = 1.5e-3;
/// A row whose slope and curvature sum to less, for each output, is left out of a tree's search.
/// Among many classes, most rows are all but ruled out of most of them.
const LEAST_SAY: f32 = 1e-4;

/// Enough for ranking inputs. These rounds are for all outputs together.
const SCREENING: Shape = Shape { leaves: 24, rate: 0.1, candidates: 0.6, rounds: 60 };

struct Problem<'a> {
    /// A column for each row.
    inputs: &'a Matrix,
    binned: Vec<Binned>,
    response: &'a Response,
    shape: Shape,
}

/// The trees of one set of rows.
struct Booster<'a> {
    problem: &'a Problem<'a>,
    fitted: Vec<u32>,
    held_out: Vec<usize>,
    scores: Matrix,
    trees: Vec<Tree>,
    /// For each input: what its splits have gained, and how often it was offered.
    gains: Vec<f64>,
    offers: Vec<f64>,
    rng: Rng,
}

pub struct Boosted {
    /// For each fold, those grown without it.
    pub trees: Vec<Vec<Tree>>,
    /// Each row's, from the trees that never saw it.
    pub scores: Matrix,
}

/// For each input, the mean gain from offering it to a short run of trees.
pub fn importances(inputs: &Matrix, response: &Response, rng: &mut Rng) -> Vec<f64> {
    let problem = Problem::new(inputs, response, SCREENING);
    let mut booster = Booster::new(&problem, |_| false, response.constant_scores(), rng);
    for _ in 0..SCREENING.rounds.div_ceil(response.targets.cols()) {
        booster.round();
    }
    booster.gains.iter().zip(booster.offers).map(|(gain, offers)| gain / offers.max(1.0)).collect()
}

/// Boosts from `start` once without each fold, for the number of rounds that suits all folds best.
pub fn cross_fit(
    inputs: &Matrix,
    response: &Response,
    folds: &[usize],
    start: &Matrix,
    shape: Shape,
    rng: &mut Rng,
    report: &dyn Fn() -> Result<()>,
) -> Result<Boosted> {
    let problem = Problem::new(inputs, response, shape);
    let mut boosters: Vec<Booster> = (0..FOLDS)
        .map(|fold| Booster::new(&problem, |row| folds[row] == fold, start.clone(), rng))
        .collect();
    let outputs = start.cols();
    // Each class has its own trees, and classes are learnt in fewer rounds than a number.
    let most_rounds = (shape.rounds as f64 / (outputs as f64).powf(0.65)) as usize;
    let mut scores = vec![response.score(start)];
    while scores.len() <= most_rounds {
        report()?;
        let stride = |booster: &mut Booster| (0..STRIDE).map(|_| booster.round()).collect();
        let losses: Vec<Vec<f64>> = boosters.par_iter_mut().with_max_len(1).map(stride).collect();
        let total = |round: usize| losses.iter().map(|fold| fold[round]).sum();
        scores
            .extend((0..STRIDE).map(|round| response.log_likelihood(total(round), response.count)));
        let (earlier, recent) = scores.split_at(scores.len().saturating_sub(2 * STRIDE));
        let progress = largest(recent.iter().copied()) - largest(earlier.iter().copied());
        if progress < LEAST_PROGRESS * f64::from(shape.rate) * response.count {
            break;
        }
    }
    let rounds = rvfl_core::stats::arg_max(&scores);
    let mut boosted = Boosted { trees: Vec::new(), scores: start.clone() };
    for mut booster in boosters {
        for tree in booster.trees.split_off(rounds * outputs) {
            booster.add_to_held_out(&tree, -1.0);
        }
        for (output, own) in booster.scores.columns().enumerate() {
            booster.held_out.iter().for_each(|&row| boosted.scores[(row, output)] = own[row]);
        }
        boosted.trees.push(booster.trees);
    }
    Ok(boosted)
}

impl<'a> Problem<'a> {
    fn new(inputs: &'a Matrix, response: &'a Response, shape: Shape) -> Self {
        Self { inputs, binned: bins::bin(inputs), response, shape }
    }
}

impl<'a> Booster<'a> {
    fn new(
        problem: &'a Problem,
        is_held_out: impl Fn(usize) -> bool,
        scores: Matrix,
        rng: &mut Rng,
    ) -> Self {
        let (held_out, fitted): (Vec<usize>, Vec<usize>) =
            (0..scores.rows()).partition(|&row| is_held_out(row));
        Self {
            problem,
            fitted: fitted.into_iter().map(|row| row as u32).collect(),
            held_out,
            scores,
            trees: Vec::new(),
            gains: vec![0.0; problem.binned.len()],
            offers: vec![0.0; problem.binned.len()],
            rng: Rng::seed_from_u64(rng.random()),
        }
    }

    /// Adds a tree for each output, and returns the held-out rows' loss.
    fn round(&mut self) -> f64 {
        let Problem { binned, response, shape, .. } = self.problem;
        let rows = self.scores.rows();
        let mut sums = vec![[0.0; 4]; rows * self.scores.cols()];
        let fitted = self.fitted.iter().map(|&row| row as usize);
        response.for_each_derivative(&self.scores, fitted, |row, output, own| {
            sums[output * rows + row] = [own.slope as f32, own.curvature as f32, 1.0, 0.0];
        });
        for (output, sums) in sums.chunks(rows).enumerate() {
            let candidates = &self.candidates();
            let least = LEAST_SAY * self.scores.cols() as f32;
            let has_say = |&row: &u32| sums[row as usize][0].abs() + sums[row as usize][1] > least;
            let (rows, silent): (Vec<u32>, Vec<u32>) =
                self.fitted.iter().partition(|row| has_say(row));
            let search = Search { shape: *shape, binned, candidates, sums, rows };
            let scores = self.scores.col_mut(output);
            let tree = search.grow(output, scores, &mut self.gains);
            for row in silent {
                scores[row as usize] += tree.value(self.problem.inputs.col(row as usize));
            }
            self.add_to_held_out(&tree, 1.0);
            self.trees.push(tree);
        }
        response.total_loss(&self.scores, self.held_out.iter().copied())
    }

    fn add_to_held_out(&mut self, tree: &Tree, factor: f64) {
        let scores = self.scores.col_mut(tree.output);
        for &row in &self.held_out {
            scores[row] += factor * tree.value(self.problem.inputs.col(row));
        }
    }

    /// Inputs are drawn by the root of what they have gained, and any not yet offered come first.
    fn candidates(&mut self) -> Vec<usize> {
        /// Of the mean preference, so that no input is passed over for good.
        const FLOOR: f64 = 0.2;

        let merit = |(gain, offers): (&f64, &f64)| (gain / offers.max(1.0)).sqrt();
        let merits: Vec<f64> = self.gains.iter().zip(&self.offers).map(merit).collect();
        let typical = mean(&merits) + f64::EPSILON;
        let preference = |&input: &usize| {
            if self.offers[input] == 0.0 { 100.0 } else { merits[input] / typical + FLOOR }
        };
        let inputs: Vec<usize> = (0..merits.len()).collect();
        let count = ((self.problem.shape.candidates * inputs.len() as f64).ceil() as usize)
            .min(MOST_CANDIDATES);
        let drawn = inputs.sample_weighted(&mut self.rng, count, preference);
        let mut candidates: Vec<usize> =
            drawn.expect("the weights are positive").copied().collect();
        candidates.sort_unstable();
        candidates.iter().for_each(|&input| self.offers[input] += 1.0);
        candidates
    }
}
