//! A guide together with the coordinates that it lives in.

use super::guide::{Draw, Freedom, Guide};
use crate::density::{Density, Evaluation};
use crate::engine::geometry::{Roles, Transport};
use rvfl_linalg::Matrix;

/// Up to this many parameters, the default guide has a full covariance and skews every coordinate.
const FULL_UP_TO: usize = 48;
/// Up to this many, weights may depend on the scales in ways that the transport did not foresee.
/// Beyond, the noise in all those extra parameters would do more harm than they do good.
const CONDITIONAL_UP_TO: usize = 200;
const TEXTBOOK_FIRST_SD: f64 = 0.1;

#[derive(Clone)]
pub(super) struct Approximation {
    pub guide: Guide,
    /// Textbook guides have none.
    pub transport: Option<Transport>,
}

impl Approximation {
    pub fn whitened(transport: Transport, roles: &Roles) -> Self {
        let (size, globals, scales) =
            (transport.size(), roles.global_count(), roles.scales().len());
        let freedom = |i: usize| match () {
            () if size <= FULL_UP_TO => Freedom { is_warped: true, slopes: size, bends: globals },
            () if size <= CONDITIONAL_UP_TO || i < globals => {
                Freedom { is_warped: i < scales, slopes: globals, bends: globals }
            }
            () => Freedom::default(),
        };
        Self { guide: Guide::new(&vec![0.0; size], 1.0, freedom), transport: Some(transport) }
    }

    pub fn textbook(start: &[f64], is_full_rank: bool) -> Self {
        let freedom =
            Freedom { slopes: if is_full_rank { start.len() } else { 0 }, ..Freedom::default() };
        Self { guide: Guide::new(start, TEXTBOOK_FIRST_SD, |_| freedom), transport: None }
    }

    /// Unconstrained points for this noise.
    pub fn points(&self, noise: &Matrix) -> Matrix {
        let points = self.guide.points(noise);
        match &self.transport {
            Some(transport) => transport.forward(&points).points,
            None => points,
        }
    }

    /// The draws, with log p − log q at each, and the gradient of log p in the guide's coordinates.
    pub fn evaluate(&self, density: &Density, noise: &Matrix) -> (Vec<Draw>, Evaluation) {
        let (draws, points) = self.guide.draws(noise);
        let mut evaluation = match &self.transport {
            Some(transport) => transport.evaluate(density, &points),
            None => density.evaluate(&points),
        };
        evaluation
            .values
            .iter_mut()
            .zip(&draws)
            .for_each(|(value, draw)| *value -= draw.log_density);
        (draws, evaluation)
    }

    /// log p − log q for each column of noise.
    pub fn log_weights(&self, density: &Density, noise: &Matrix) -> Vec<f64> {
        let (draws, points) = self.guide.draws(noise);
        let (points, volumes) =
            match self.transport.as_ref().map(|transport| transport.forward(&points)) {
                Some(mapped) => (mapped.points, mapped.log_determinants),
                None => (points, vec![0.0; draws.len()]),
            };
        density
            .values(&points)
            .iter()
            .zip(volumes)
            .zip(draws)
            .map(|((value, volume), draw)| value + volume - draw.log_density)
            .collect()
    }
}
