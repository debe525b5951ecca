//! The doubt that fitting would otherwise hide: about each input's effect, and about the grown nodes.

use crate::blocks::Shrunk;

use crate::sample::Encoded;
use rvfl_core::random::{Rng, noise};
use rvfl_linalg::{Gram, Matrix, Operator, Partition, Precision, Ridge, add_scaled};
use rvfl_model::features::{Basis, Doubt, Grown, Role};

/// Shrinkage biases an effect towards zero, and an interval does not know. So the direct links keep a prior that
/// tuning cannot narrow. Together their variances are these multiples of the noise's, which costs at most a quarter of that
/// in squared error. Indicators have the larger, since treatments are among them.
const OF_NUMBERS: f64 = 0.15;
const OF_INDICATORS: f64 = 0.5;
/// The pilot's posterior takes its tuning as known, and its true variance is about this many times as large.
const OF_TUNING: f64 = 1.6;
/// The folds' squared departures sum to the variance of the trees. Their squared bias, at steps, is as large again.
const OF_FOLDS: f64 = 2.0;
/// What the fit misses of the other inputs biases the effect of one that depends on them (Hahn et al. 2018). This share
/// more of each link's variance allows for that.
const OF_CONFOUNDING: f64 = 0.8;
/// Enough for a regression on the links.
const MEASURED_ROWS: usize = 1_000;

/// The least prior sd of the link on each of the leading encoded columns, in units of the noise's.
pub struct LinkFloors(Vec<f64>);

impl LinkFloors {
    /// There are none if the `inputs` are more than the `most`.
    pub fn new(rows: &Encoded, inputs: usize, most: usize) -> Self {
        let is_indicator = |values: &[f64]| {
            let other = values.iter().find(|value| **value != values[0]);
            values.iter().all(|value| *value == values[0] || Some(value) == other)
        };
        let kinds: Vec<bool> = rows
            .inputs
            .columns()
            .skip(1)
            .take(if inputs <= most { inputs } else { 0 })
            .map(is_indicator)
            .collect();
        let row_variance = rows.response.count / rows.response.weights.iter().sum::<f64>();
        let floor = |kind: &bool| {
            let peers = kinds.iter().filter(|other| *other == kind).count();
            (row_variance * if *kind { OF_INDICATORS } else { OF_NUMBERS } / peers as f64).sqrt()
        };
        Self(kinds.iter().map(floor).collect())
    }

    /// For a basis in units of the noise, whose last link is its bias.
    pub fn add_to(&self, basis: &mut Basis) {
        let mut gains = self.0.clone();
        for (column, gain) in
            basis.links.extract_if(.., |(column, _)| (1..=self.0.len()).contains(column))
        {
            gains[column - 1] = gains[column - 1].hypot(gain);
        }
        basis.links.splice(..0, (1..).zip(gains));
    }
}

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub pilot: &'a Shrunk,
    /// How many draws from its posterior to keep.
    pub draws: usize,
    /// The share of its variance that other features carry.
    pub carried: f64,
    /// How far its weights are from those of a line that takes its place. The truth may be either.
    pub rejected: Option<&'a [f64]>,
    /// From its units to the outputs'.
    pub slope: f64,
    pub held_out_variance: f64,
}

/// With the nodes that stand for the error of the others.
pub fn added(
    mut grown: Grown,
    sources: &Sources,
    rows: &Encoded,
    floors: &LinkFloors,
    rng: &mut Rng,
) -> Grown {
    let &Sources { pilot, draws: count, carried, rejected, slope, held_out_variance } = sources;
    let mut draws =
        pilot.root.operator(Precision::Double).apply(noise(grown.basis.width(), count, rng).view());
    let factor = (pilot.noise_variance * (OF_TUNING - carried) / count as f64).sqrt();
    draws.values_mut().iter_mut().for_each(|weight| *weight *= factor);
    rejected.iter().for_each(|weights| draws.append(weights));
    draws.values_mut().iter_mut().for_each(|weight| *weight *= slope);
    let mut doubt = Doubt {
        draws,
        of_folds: OF_FOLDS.sqrt(),
        linear: Matrix::default(),
        held_out_variance,
        most_variance: slope * slope,
    };
    doubt.linear = Matrix::zeros(1, doubt.nodes());
    let (first, outputs) = (grown.nodes.len(), grown.outputs());
    grown.nodes.extend((0..doubt.nodes()).map(|node| (outputs + node, 1.0)));
    grown.doubt = Some(doubt.clone());

    let measured = rows.inputs.view().rows(0..rows.len().min(MEASURED_ROWS)).to_matrix();
    let nodes = grown.apply(&measured, Role::Function, &[]);
    let links = 1 + floors.0.len();
    let both =
        Matrix::beside(measured.view().cols(0..links), nodes.view().cols(first..nodes.cols()));
    let gram = Gram::of(
        both,
        &vec![rows.response.weights.iter().sum::<f64>() / measured.rows() as f64; measured.rows()],
        Precision::Double,
    );
    let penalties: Vec<f64> =
        [0.0].into_iter().chain(floors.0.iter().map(|floor| floor.powi(-2))).collect();
    if let Ok(ridge) =
        Ridge::solve(&[(1.0, &gram)], &penalties, Partition::dense(links), doubt.nodes())
    {
        let mut linear = ridge.mean;
        let spreads =
            ridge.root.operator(Precision::Double).apply(noise(links, doubt.nodes(), rng).view());
        let factor = slope * (OF_CONFOUNDING * pilot.noise_variance / doubt.nodes() as f64).sqrt();
        add_scaled(linear.values_mut(), factor, spreads.values());
        grown.doubt = Some(Doubt { linear, ..doubt });
    }
    grown
}
