//! `gp`: the eigenfunctions of the Laplacian on a box around the data (Solin and Särkkä 2020). Any stationary kernel is then
//! a prior with independent weights, whose variances are its spectral density.
//!
//! A few further features, which are zero in the training rows, restore the variance that those leave out: that of finer
//! detail, and that which fades towards the box's walls.

use crate::eval::Value;
use crate::features::{Request, Role};
use crate::number::Array;
use rvfl_core::random::noise;
use rvfl_core::stats::Running;
use rvfl_core::{Result, fail};
use rvfl_lang::{Binary, Unary};
use rvfl_linalg::{Matrix, dot};
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor};
use std::f64::consts::{FRAC_PI_2, PI, TAU};

const MAX_INPUTS: usize = 3;
/// For each number of inputs, before a fit has shown how many are needed.
const FIRST_NODES: [usize; MAX_INPUTS] = [48, 150, 200];
/// Each of the two kinds of further feature has this many frequencies, with a cosine and a sine for each.
const WAVES: usize = 6;
/// A squared exponential's variances stop falling at exp(−this / 2), before their precisions overflow.
const STEEPEST: f64 = 80.0;

#[derive(Debug, Clone)]
pub struct Hilbert {
    /// Each input's least and greatest training value.
    pub ranges: Vec<[f64; 2]>,
    /// How far the box reaches past those.
    pub margin: f64,
    /// The kernel that the further features are made for.
    pub length: f64,
    pub smoothness: f64,
    /// Standard normal directions for those, one in each column.
    pub waves: Matrix,
    /// Each eigenfunction's number of half-waves along each input, from the slowest.
    modes: Vec<[usize; MAX_INPUTS]>,
    frequencies: Vec<f64>,
}

impl Hilbert {
    pub(super) fn fit(request: &Request, inputs: &Matrix) -> Result<Self> {
        let (map, count) = (request.map, inputs.cols());
        if !(1..=MAX_INPUTS).contains(&count) {
            fail!(
                Data,
                "a `gp` takes from 1 to {MAX_INPUTS} inputs, but `{}` has {count}; `rvfl` takes any number",
                map.name
            );
        }
        let range = |values: &[f64]| {
            let mut seen = Running::default();
            values.iter().for_each(|&value| seen.add(value, 1.0));
            [seen.least, seen.most]
        };
        let ranges: Vec<[f64; 2]> = inputs.columns().map(range).collect();
        let kernel = map.kernel.expect("the checker requires a kernel");
        let widest = ranges.iter().map(|[least, most]| most - least).fold(0.0, f64::max);
        let guess = request.program.constant(kernel.length).unwrap_or(0.25 * widest);
        let [length, margin] =
            map.options.length_and_margin.unwrap_or([guess, guess.max(0.1 * widest)]);
        let nodes = map.options.nodes.unwrap_or(FIRST_NODES[count - 1]);
        match Self::new(
            ranges,
            [length, margin],
            kernel.smoothness,
            nodes,
            noise(count, WAVES, &mut request.rng()),
        ) {
            Some(basis) => Ok(basis),
            None => fail!(
                Data,
                "the inputs of `{}` are constant, so there is nothing for a process to vary over",
                map.name
            ),
        }
    }

    /// `None` if these make no box.
    pub fn new(
        ranges: Vec<[f64; 2]>,
        [length, margin]: [f64; 2],
        smoothness: f64,
        nodes: usize,
        waves: Matrix,
    ) -> Option<Self> {
        let mut basis = Self {
            ranges,
            margin,
            length,
            smoothness,
            waves,
            modes: Vec::new(),
            frequencies: Vec::new(),
        };
        let inputs = basis.ranges.len();
        let is_sound = (1..=MAX_INPUTS).contains(&inputs)
            && [basis.waves.rows(), basis.waves.cols()] == [inputs, WAVES]
            && (1..=rvfl_lang::MAX_NODES).contains(&nodes)
            && smoothness >= 0.5
            && (0..inputs)
                .map(|input| basis.half_width(input))
                .chain([length, margin])
                .all(|own| own.is_normal() && own > 0.0);
        is_sound.then_some(())?;
        // The next slowest is always a neighbour of one that has been taken.
        let squared = |mode: &[usize; MAX_INPUTS]| {
            (0..inputs)
                .map(|input| (mode[input] as f64 * FRAC_PI_2 / basis.half_width(input)).powi(2))
                .sum::<f64>()
        };
        let mut candidates = std::collections::BTreeSet::from([(
            squared(&[1; MAX_INPUTS]).to_bits(),
            [1; MAX_INPUTS],
        )]);
        let mut taken = Vec::new();
        while taken.len() < nodes {
            let (bits, mode) = candidates.pop_first()?;
            taken.push((mode, f64::from_bits(bits).sqrt()));
            for input in 0..inputs {
                let mut next = mode;
                next[input] += 1;
                candidates.insert((squared(&next).to_bits(), next));
            }
        }
        (basis.modes, basis.frequencies) = taken.into_iter().unzip();
        Some(basis)
    }

    fn half_width(&self, input: usize) -> f64 {
        0.5 * (self.ranges[input][1] - self.ranges[input][0]) + self.margin
    }

    /// The number of eigenfunctions.
    pub fn nodes(&self) -> usize {
        self.modes.len()
    }

    pub(super) fn width(&self) -> usize {
        self.nodes() + 4 * WAVES
    }

    /// In radians for each unit of the inputs.
    pub fn highest_frequency(&self) -> f64 {
        self.frequencies[self.nodes() - 1]
    }

    /// About how many eigenfunctions a box with this margin has, up to a frequency (Weyl's law).
    pub fn nodes_for(&self, frequency: f64, margin: f64) -> f64 {
        let orthant_of_ball = [1.0, PI / 4.0, PI / 6.0][self.ranges.len() - 1];
        orthant_of_ball
            * self
                .ranges
                .iter()
                .map(|[least, most]| (most - least + 2.0 * margin) * frequency / PI)
                .product::<f64>()
    }

    /// The share of a kernel's variance that lies beyond a frequency. Its spectrum is a Student-t with 2ν degrees of freedom.
    pub fn share_beyond(&self, frequency: f64, length: f64) -> f64 {
        let (inputs, squared) = (self.ranges.len() as f64, (frequency * length).powi(2));
        match self.smoothness {
            _ if !squared.is_normal() => f64::from(squared < 1.0),
            f64::INFINITY => ChiSquared::new(inputs).map_or(0.0, |law| law.sf(squared)),
            smoothness => FisherSnedecor::new(inputs, 2.0 * smoothness)
                .map_or(0.0, |law| law.sf(squared / inputs)),
        }
    }

    /// Each feature's weight's sd, under a kernel of unit variance and this length (Rasmussen and Williams 2006, equation 4.15).
    pub fn sds<V: Value>(&self, length: &V) -> V {
        let (inputs, nu) = (self.ranges.len() as f64, self.smoothness);
        let by_feature = |of_mode: &dyn Fn(f64) -> f64| -> V {
            let further = std::iter::repeat_n(0.0, self.width() - self.nodes());
            Array::column(
                self.frequencies
                    .iter()
                    .map(|&frequency| of_mode(frequency))
                    .chain(further)
                    .collect(),
            )
            .into()
        };
        let times =
            |value: &V, factor: f64| value.binary(Binary::Multiply, &Array::from(factor).into());
        let squared = by_feature(&|frequency| frequency * frequency)
            .binary(Binary::Multiply, &length.binary(Binary::Multiply, length));
        let (fall, constant) = match nu {
            f64::INFINITY => {
                (times(&squared.binary(Binary::Min, &Array::from(STEEPEST).into()), 0.5), 0.0)
            }
            _ => (
                times(&times(&squared, 0.5 / nu).unary(Unary::Log1p), nu + 0.5 * inputs),
                libm::lgamma(nu + 0.5 * inputs) - libm::lgamma(nu) - 0.5 * inputs * nu.ln(),
            ),
        };
        let log_volume: f64 = (0..self.ranges.len()).map(|input| self.half_width(input).ln()).sum();
        let at_zero = times(&length.unary(Unary::Log), inputs).binary(
            Binary::Add,
            &Array::from(constant + 0.5 * inputs * TAU.ln() - log_volume).into(),
        );
        at_zero
            .binary(Binary::Subtract, &fall)
            .binary(Binary::Multiply, &by_feature(&|_| 0.5))
            .unary(Unary::Exp)
    }

    fn eigenfunctions(&self, inputs: &Matrix) -> Matrix {
        let sines = |input: usize| {
            let most = self.modes.iter().map(|mode| mode[input]).max().unwrap_or(0);
            let wall = self.ranges[input][0] - self.margin;
            Matrix::from_fn(inputs.rows(), most, |row, mode| {
                let share = ((inputs[(row, input)] - wall) / (2.0 * self.half_width(input)))
                    .clamp(0.0, 1.0);
                (PI * (mode + 1) as f64 * share).sin()
            })
        };
        let sines: Vec<Matrix> = (0..self.ranges.len()).map(sines).collect();
        let mut features =
            Matrix::new(inputs.rows(), self.nodes(), vec![1.0; inputs.rows() * self.nodes()]);
        features.change_columns(&|feature, values| {
            for (sines, mode) in sines.iter().zip(self.modes[feature]) {
                values.iter_mut().zip(sines.col(mode - 1)).for_each(|(value, sine)| *value *= sine);
            }
        });
        features
    }

    /// For each row, the share of the eigenfunctions' variance that is lost on the way from the data's range to it.
    fn faded(&self, inputs: &Matrix) -> Vec<f64> {
        let nearest = Matrix::from_fn(inputs.rows(), inputs.cols(), |row, input| {
            inputs[(row, input)].max(self.ranges[input][0]).min(self.ranges[input][1])
        });
        let outside: Vec<usize> =
            (0..inputs.rows()).filter(|&row| nearest.row(row) != inputs.row(row)).collect();
        let sds = self.sds(&Array::from(self.length));
        let [here, there] = [inputs, &nearest].map(|points| {
            let mut loadings = self.eigenfunctions(&points.pick_rows(&outside)).t().to_matrix();
            loadings.scale_rows(&sds.values()[..self.nodes()]);
            loadings
        });
        let mut shares = vec![0.0; inputs.rows()];
        for (row, (here, there)) in outside.into_iter().zip(here.columns().zip(there.columns())) {
            shares[row] = (1.0 - dot(here, here) / dot(there, there)).max(0.0);
        }
        shares
    }

    pub(super) fn apply(&self, inputs: &Matrix, role: Role) -> Matrix {
        let mut features = self.eigenfunctions(inputs);
        let finer = self.share_beyond(self.highest_frequency(), self.length);
        let faded: Vec<f64> =
            self.faded(inputs).into_iter().map(|share| share * (1.0 - finer)).collect();
        // A target's noise already holds the finer detail.
        let detail = vec![if role == Role::Function { finer } else { 0.0 }; inputs.rows()];
        let phases = inputs.view().times(self.waves.view());
        for (variances, frequency) in
            [(faded, self.length.recip()), (detail, 2.0 * self.highest_frequency())]
        {
            for (phases, wave) in
                phases.columns().flat_map(|phases| [f64::cos, f64::sin].map(|wave| (phases, wave)))
            {
                let value = |(phase, variance): (&f64, &f64)| {
                    (variance / WAVES as f64).sqrt() * wave(frequency * phase)
                };
                features.append(&phases.iter().zip(&variances).map(value).collect::<Vec<_>>());
            }
        }
        features
    }
}
