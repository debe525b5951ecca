//! The reparameterised ELBO (Kucukelbir et al. 2017), as one expression.

use super::backend::Traced;
use super::family::{Family, Member};
use super::fork::Step;
use crate::density::Density;
use crate::transport::Transport;
use rayon::prelude::*;
use rvfl_core::stats::mean;
use rvfl_linalg::Matrix;
use rvfl_model::number::{Array, Tensor};

/// A guide: a member of a family, and the coordinates that it lives in.
#[derive(Clone)]
pub struct Approximation {
    pub family: Family,
    pub parameters: Vec<f64>,
    /// Textbook guides have none.
    pub transport: Option<Transport>,
}

/// The ELBO's estimate from each draw, and the gradient of their mean by the guide's parameters.
pub struct Estimate {
    pub values: Vec<f64>,
    pub gradient: Vec<f64>,
}

impl Estimate {
    pub fn is_finite(&self) -> bool {
        mean(&self.values).is_finite()
            && self.gradient.iter().all(|slope| (slope * slope).is_finite())
    }
}

impl Approximation {
    /// The standard normal in a transport's coordinates.
    pub fn standard(family: Family, transport: Transport) -> Self {
        Self {
            parameters: family.parameters(&vec![0.0; family.size], 1.0),
            family,
            transport: Some(transport),
        }
    }

    /// That of one draw's gradient, as [`Density::work`].
    pub fn work(&self, density: &Density) -> usize {
        density.work() + self.transport.as_ref().map_or(0, Transport::work)
    }

    /// The ELBO's estimate from each draw of `noise`.
    ///
    /// In a transport's coordinates the guide is close to the posterior. Its own density is then
    /// scored with its parameters held fixed, so that the gradient's noise vanishes as it becomes
    /// exact (Roeder, Wu and Duvenaud 2017). A textbook guide has its Gaussian entropy instead.
    pub fn elbo<T: Tensor>(&self, density: &Density, parameters: &T, noise: T) -> T {
        let guide = self.family.member(parameters);
        match self.transport {
            Some(_) => self.log_ratio(density, guide.draw(noise)),
            None => density.log_density(&guide.draw(noise)) + guide.gaussian_entropy(),
        }
    }

    pub fn estimate(&self, density: &Density, noise: &Matrix) -> Estimate {
        let _step = Step::begin();
        let parameters = Traced::leaf(Array::column(self.parameters.clone()));
        let elbo = self.elbo(density, &parameters, Array::from(noise.clone()).into());
        let values = elbo.array().into_values();
        let gradient = elbo.backward(&parameters) / noise.cols() as f64;
        Estimate { values, gradient: gradient.into_values() }
    }

    /// log p − log q, at points in the guide's coordinates.
    fn log_ratio<T: Tensor>(&self, density: &Density, points: T) -> T {
        let log_joint = match &self.transport {
            Some(transport) => transport.log_density(density, points.clone()),
            None => density.log_density(&points),
        };
        log_joint - self.member::<Array>().log_density(points)
    }

    /// log p − log q at the guide's draw for each draw of `noise`.
    pub fn log_weights<T: Tensor>(&self, density: &Density, noise: T) -> T {
        self.log_ratio(density, self.member().draw(noise))
    }

    fn member<T: Tensor>(&self) -> Member<T> {
        self.family.member(&T::from(Array::column(self.parameters.clone())))
    }

    /// The guide's draws for this noise, in its own coordinates.
    pub fn draws(&self, noise: &Matrix) -> Matrix {
        self.member().draw(Array::from(noise.clone())).into_matrix()
    }

    /// The same in the model's unconstrained coordinates.
    pub fn points(&self, noise: &Matrix) -> Matrix {
        /// Few enough to stay in the cache.
        const GROUP: usize = 64;
        let of_group = |noise: Matrix| {
            self.transport
                .iter()
                .fold(self.draws(&noise), |draws, own| own.points(draws))
                .into_values()
        };
        let groups: Vec<Vec<f64>> =
            noise.column_groups(GROUP).into_par_iter().map(of_group).collect();
        Matrix::new(noise.rows(), noise.cols(), groups.concat())
    }
}
