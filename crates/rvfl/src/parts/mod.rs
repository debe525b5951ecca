//! Distributions and feature maps from a user's own crate.

mod number;

pub use number::Number;

use rvfl_lang::{CustomLaw, CustomMap, MAX_ARGUMENTS, Registry};
use rvfl_model::number::Dual;
use std::any::TypeId;
use std::sync::Arc;

/// A distribution of one number, to use as a prior or a likelihood: `observe y ~ {Gumbel}(mu, s);`.
///
/// Gradients come from the log density by automatic differentiation. Quantiles, moments and draws
/// come from summing or integrating it, so it must be normalised.
pub trait Distribution: Send + Sync + 'static {
    /// An identifier, under which model text and saved fits know it.
    fn name(&self) -> &str;

    /// Its arguments' names, in order.
    fn arguments(&self) -> &[&str];

    /// The values that it can take.
    fn support(&self) -> Support {
        Support::Real
    }

    /// At a value in the support; NaN if the arguments are impossible.
    fn log_density<N: Number>(&self, x: N, arguments: &[N]) -> N;

    /// A typical value and a rough width, such as the mean and the sd. Searches start from them.
    fn bulk(&self, arguments: &[f64]) -> [f64; 2];
}

/// The values that a [`Distribution`] can take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// Any number.
    Real,
    /// Above zero.
    Positive,
    /// Between 0 and 1.
    Unit,
    /// 0, 1, 2 and so on.
    Count,
    /// Any whole number.
    Integer,
}

/// A fixed function from a row's inputs to its features: `let h = {wavelets}(x);`.
///
/// The inputs are encoded as for `linear`: text is one-hot, and all are standardised unless the
/// model says `standardize = false`. A constant feature is added unless it says `bias = false`.
pub trait FeatureMap: Send + Sync + 'static {
    /// An identifier, under which model text and saved fits know it.
    fn name(&self) -> &str;

    /// Equally many finite numbers for every row.
    fn features(&self, inputs: &[f64]) -> Vec<f64>;
}

/// A user's distributions and feature maps, for model text and saved fits that name them.
///
/// A saved fit holds only a part's name. Of several parts with one name, the second is known as
/// `name_2` and so on, in the order in which they are added here or written in `model!`.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Parts {
    pub(crate) registry: Registry,
    /// The names of the parts that hold no data, and so are the same wherever they are written.
    stateless: Vec<(TypeId, String)>,
}

impl Parts {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// With this one too.
    pub fn distribution(mut self, distribution: impl Distribution) -> Self {
        self.add_distribution(distribution);
        self
    }

    /// With this one too.
    pub fn feature_map(mut self, map: impl FeatureMap) -> Self {
        self.add_feature_map(map);
        self
    }

    /// Returns the name that it goes by.
    pub(crate) fn add_distribution<D: Distribution>(&mut self, part: D) -> String {
        let name = self.name_for::<D>(part.name());
        self.registry.laws.push(Arc::new(Named { name: name.clone(), part }));
        name
    }

    /// Returns the name that it goes by.
    pub(crate) fn add_feature_map<M: FeatureMap>(&mut self, part: M) -> String {
        let name = self.name_for::<M>(part.name());
        self.registry.maps.push(Arc::new(Named { name: name.clone(), part }));
        name
    }

    fn name_for<T: 'static>(&mut self, wanted: &str) -> String {
        if let Some((_, known)) = self.stateless.iter().find(|(own, _)| *own == TypeId::of::<T>()) {
            return known.clone();
        }
        let mut names = std::iter::once(wanted.to_owned())
            .chain((2..).map(|number| format!("{wanted}_{number}")));
        let is_free =
            |name: &String| self.registry.law(name).is_none() && self.registry.map(name).is_none();
        let name = names.find(is_free).expect("the numbers never end");
        if size_of::<T>() == 0 {
            self.stateless.push((TypeId::of::<T>(), name.clone()));
        }
        name
    }
}

struct Named<T> {
    name: String,
    part: T,
}

impl<D: Distribution> CustomLaw for Named<D> {
    fn name(&self) -> &str {
        &self.name
    }

    fn arguments(&self) -> &[&str] {
        self.part.arguments()
    }

    fn support(&self) -> rvfl_lang::Support {
        match self.part.support() {
            Support::Real => rvfl_lang::Support::Real,
            Support::Positive => rvfl_lang::Support::Positive,
            Support::Unit => rvfl_lang::Support::Unit,
            Support::Count => rvfl_lang::Support::Count,
            Support::Integer => rvfl_lang::Support::Integer,
        }
    }

    fn log_density(&self, operands: &[f64]) -> f64 {
        self.part.log_density(operands[0], &operands[1..])
    }

    fn log_density_and_slope(&self, operands: &[[f64; 2]]) -> [f64; 2] {
        let mut duals = [Dual::from(0.0); 1 + MAX_ARGUMENTS];
        duals
            .iter_mut()
            .zip(operands)
            .for_each(|(own, &[value, slope])| *own = Dual { value, slope });
        let Dual { value, slope } = self.part.log_density(duals[0], &duals[1..operands.len()]);
        [value, slope]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        self.part.bulk(arguments)
    }
}

impl<M: FeatureMap> CustomMap for Named<M> {
    fn name(&self) -> &str {
        &self.name
    }

    fn features(&self, inputs: &[f64]) -> Vec<f64> {
        self.part.features(inputs)
    }
}
