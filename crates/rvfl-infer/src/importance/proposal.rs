//! A mixture of multivariate Student-t distributions, fitted to weighted draws by EM.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::ChiSquared;
use rvfl_core::random::Rng;
use rvfl_core::stats::{LN_SQRT_TAU, log_sum_exp, normal_quantile, softmax};
use rvfl_lang::Unary;
use rvfl_linalg::{Lower, Matrix, add_scaled, dot};

/// Tails heavier than any log scale's, at the cost of about a fifth of the draws.
const FREEDOM: f64 = 6.0;
/// The share of one wide component, which looks beyond the draws so far, and how much wider it is.
const SCOUTING_SHARE: f64 = 0.1;
const SCOUTING_STRETCH: f64 = 2.0;
const MOST_COMPONENTS: usize = 6;
const EM_STEPS: usize = 8;

#[derive(Clone)]
struct Component {
    share: f64,
    centre: Vec<f64>,
    root: Lower,
}

#[derive(Clone)]
pub(super) struct Proposal(Vec<Component>);

impl Component {
    /// With the draws' weighted moments. The covariance is shrunk to `prior`, which counts as `doubt`
    /// of the weight.
    fn fit(draws: &Matrix, weights: &[f64], prior: &Matrix, doubt: f64) -> Option<Self> {
        let share: f64 = weights.iter().sum();
        let centre: Vec<f64> = draws.view().apply(weights).iter().map(|sum| sum / share).collect();
        let offsets = Matrix::from_fn(draws.cols(), draws.rows(), |draw, i| {
            weights[draw].sqrt() * (draws[(i, draw)] - centre[i])
        });
        let mut covariance = offsets.view().gram();
        add_scaled(covariance.values_mut(), doubt, prior.values());
        covariance.values_mut().iter_mut().for_each(|entry| *entry /= share + doubt);
        Some(Self { share, centre, root: Lower::cholesky(covariance)? }).filter(|_| share > 0.0)
    }

    fn stretched(&self, share: f64, stretch: f64) -> Self {
        let mut root = self.root.matrix().clone();
        root.values_mut().iter_mut().for_each(|entry| *entry *= stretch);
        Self { share, centre: self.centre.clone(), root: Lower::new(root) }
    }

    /// The log of its share times its density, at each column.
    fn log_densities(&self, draws: &Matrix) -> Vec<f64> {
        let size = draws.rows() as f64;
        let ln_gamma = |x: f64| Unary::LnGamma.apply(x);
        let constant = ln_gamma(0.5 * (FREEDOM + size))
            - ln_gamma(0.5 * FREEDOM)
            - size * (LN_SQRT_TAU + 0.5 * (0.5 * FREEDOM).ln())
            - self.root.log_determinant()
            + self.share.ln();
        let offsets =
            Matrix::from_fn(draws.rows(), draws.cols(), |i, j| draws[(i, j)] - self.centre[i]);
        let of = |white: &[f64]| {
            constant - 0.5 * (FREEDOM + size) * (dot(white, white) / FREEDOM).ln_1p()
        };
        self.root.solve(offsets).columns().map(of).collect()
    }
}

impl Proposal {
    pub fn standard(size: usize) -> Self {
        let root = Lower::new(Matrix::diagonal(&vec![1.0; size]));
        let whole = Component { share: 1.0, centre: vec![0.0; size], root };
        Self::scouted(&whole, std::slice::from_ref(&whole))
    }

    /// Of several, each with its share.
    pub fn mixture<'a>(parts: impl Iterator<Item = (f64, &'a Self)>) -> Self {
        let components = |(share, part): (f64, &'a Self)| {
            part.0.iter().map(move |own| own.stretched(share * own.share, 1.0))
        };
        Self(parts.flat_map(components).collect())
    }

    fn scouted(whole: &Component, parts: &[Component]) -> Self {
        /// A Student-t with a Gaussian's covariance as its scale would be too wide.
        const NARROWING: f64 = 0.92;
        let parts =
            parts.iter().map(|own| own.stretched(own.share * (1.0 - SCOUTING_SHARE), NARROWING));
        Self(parts.chain([whole.stretched(SCOUTING_SHARE, SCOUTING_STRETCH)]).collect())
    }

    /// To draws with these `probabilities`, which are `worth` so many independent ones. Each component
    /// starts at one of `seeds`. `None` if the draws are degenerate.
    pub fn fit(
        draws: &Matrix,
        probabilities: &[f64],
        worth: f64,
        most_parameters: f64,
        seeds: &Matrix,
    ) -> Option<Self> {
        let size = draws.rows();
        let parameters = ((size + 1) * (size + 2) / 2) as f64;
        let doubt = (size + 2) as f64 / worth;
        let whole =
            Component::fit(draws, probabilities, &Matrix::diagonal(&vec![1.0; size]), doubt)?;
        let covariance = whole.root.matrix().t().gram();
        let count = ((most_parameters / parameters) as usize).clamp(1, MOST_COMPONENTS);
        let seeded =
            |seed: &[f64]| Component { centre: seed.to_vec(), ..whole.stretched(1.0, 1.0) };
        let mut parts: Vec<Component> = seeds.columns().take(count).map(seeded).collect();
        for _ in 0..if count > 1 { EM_STEPS } else { 1 } {
            let mut shares = by_component(&parts, draws);
            shares.change_columns(&|draw, shares| {
                softmax(shares);
                shares.iter_mut().for_each(|share| *share *= probabilities[draw]);
            });
            let refit = |own| Component::fit(draws, &shares.row(own), &covariance, doubt);
            parts = (0..parts.len()).map(refit).collect::<Option<_>>()?;
        }
        Some(Self::scouted(&whole, &parts))
    }

    /// Stratified draws: each component gets its share, and each coordinate's noise is a Latin hypercube.
    pub fn draw(&self, count: usize, rng: &mut Rng) -> Matrix {
        let size = self.0[0].centre.len();
        let mut draws = Matrix::zeros(size, 0);
        let mut reached: f64 = rng.random();
        let radii = ChiSquared::new(FREEDOM).expect("the freedom is positive");
        for Component { share, centre, root } in &self.0 {
            reached += share * count as f64;
            let own = (reached as usize).saturating_sub(draws.cols());
            let mut noise = Matrix::zeros(size, own);
            let mut strata: Vec<usize> = (0..own).collect();
            for coordinate in 0..size {
                strata.shuffle(rng);
                for (draw, &stratum) in strata.iter().enumerate() {
                    let share =
                        (stratum as f64 + rng.sample::<f64, _>(rand::distr::Open01)) / own as f64;
                    noise[(coordinate, draw)] = normal_quantile(share);
                }
            }
            for offset in root.matrix().view().times(noise.view()).columns() {
                let mut draw = centre.clone();
                add_scaled(&mut draw, (FREEDOM / rng.sample(radii)).sqrt(), offset);
                draws.append(&draw);
            }
        }
        draws
    }

    pub fn log_densities(&self, draws: &Matrix) -> Vec<f64> {
        by_component(&self.0, draws).columns().map(log_sum_exp).collect()
    }
}

/// A row for each component, and a column for each draw.
fn by_component(components: &[Component], draws: &Matrix) -> Matrix {
    let all: Vec<Vec<f64>> = components.iter().map(|own| own.log_densities(draws)).collect();
    Matrix::from_fn(all.len(), draws.cols(), |own, draw| all[own][draw])
}
