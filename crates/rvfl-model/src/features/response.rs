//! What a feature map is there to explain, recast as a weighted least-squares problem.

use super::LeftOut;
use crate::schema::Schema;
use rvfl_core::Result;
use rvfl_core::stats::{Running, median};
use rvfl_data::Table;
use rvfl_lang::{Family, Law, MapKind, NodeId, Op, Program, Scope, Support};
use rvfl_linalg::Matrix;

#[derive(Debug, Clone)]
pub struct Response {
    /// A column for each output, centred, and with variance 1 in all.
    pub targets: Matrix,
    /// The rows' precisions, with outliers discounted.
    pub weights: Vec<f64>,
    /// How many observations the rows amount to.
    pub count: f64,
    /// How many classes the target has; 0 for a number.
    pub classes: usize,
    /// The row weights before any discount, if the likelihood expects outliers.
    undiscounted: Option<Vec<f64>>,
}

fn reads_map(program: &Program, node: NodeId, map: usize) -> bool {
    let ancestors = program.ancestors(&[node], |node| program.parameter_at(node).is_some());
    ancestors
        .into_iter()
        .any(|node| matches!(program.nodes[node].op, Op::Dot(read, _) if read == map))
}

fn expects_outliers(law: &Law) -> bool {
    match law {
        Law::Family(family, _) => matches!(
            family,
            Family::StudentT | Family::Cauchy | Family::Laplace | Family::AsymmetricLaplace
        ),
        Law::Mixture(..) => true,
        Law::Censored(inner, ..) => expects_outliers(inner),
        Law::Categorical(_) => false,
    }
}

impl Response {
    /// `None` if the map does not look at the target, or has no likelihood to serve.
    /// The schema holds the maps before this one.
    pub fn new(
        program: &Program,
        map: usize,
        schema: &Schema,
        sample: &Table,
    ) -> Result<Option<Self>> {
        let options = &program.maps[map].options;
        let adapts = match program.maps[map].kind {
            MapKind::Tuned => options.tune,
            MapKind::Classic => options.scope == Scope::Auto,
            MapKind::Configured => true,
            MapKind::Linear => false,
        };
        let Some(observation) = program.observation.as_ref().filter(|_| adapts) else {
            return Ok(None);
        };
        let (law, arguments) = (&observation.law, observation.law.arguments());
        let observed = schema.observed()?.observe(sample, observation)?;
        let mut weights = sample.row_weights(schema.weights.as_deref())?;
        let count = weights.iter().sum();
        let targets = match law.support() {
            Support::Class if schema.classes().len() > 2 => {
                Matrix::from_fn(observed.len(), schema.classes().len(), |row, class| {
                    f64::from(observed[row] == class as f64)
                })
            }
            Support::Count => {
                // The variance of a log count: Poisson noise, and some of its own.
                weights
                    .iter_mut()
                    .zip(&observed)
                    .for_each(|(weight, count)| *weight /= 1.0 + 10.0 / (count + 0.5));
                Matrix::column(observed.iter().map(|count| (count + 0.5).ln()).collect())
            }
            Support::Positive if observed.iter().all(|&value| value > 0.0) => {
                Matrix::column(observed.iter().map(|value| value.ln()).collect())
            }
            _ => Matrix::column(observed),
        };
        let undiscounted =
            (expects_outliers(law) && law.support() == Support::Real).then(|| weights.clone());
        let response =
            Self { targets, weights, count, classes: schema.classes().len(), undiscounted }
                .standardized();
        let locations = crate::plan::locations(law);
        let shifts = |map: usize| locations.iter().any(|&node| reads_map(program, node, map));
        let sets_spread = law.support() == Support::Real
            && !shifts(map)
            && arguments.iter().any(|&node| reads_map(program, node, map));
        match (0..map).find(|&earlier| shifts(earlier)) {
            _ if !sets_spread => Ok(Some(response)),
            Some(mean_map) => {
                Ok(response.spread_about(&schema.maps[mean_map].rough_features(sample)?))
            }
            None => Ok(None),
        }
    }

    pub fn plain(targets: Matrix, weights: Vec<f64>) -> Self {
        Self { targets, count: weights.iter().sum(), weights, classes: 0, undiscounted: None }
    }

    fn standardized(mut self) -> Self {
        let mut variance = 0.0;
        for output in 0..self.targets.cols() {
            let mut running = Running::default();
            self.targets
                .col(output)
                .iter()
                .zip(&self.weights)
                .for_each(|(&value, &weight)| running.add(value, weight));
            self.targets.col_mut(output).iter_mut().for_each(|value| *value -= running.mean);
            variance += running.spread().powi(2) / self.targets.cols() as f64;
        }
        self.targets.values_mut().iter_mut().for_each(|value| *value /= variance.sqrt());
        self
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        let pick =
            |values: &Vec<f64>| -> Vec<f64> { rows.iter().map(|&row| values[row]).collect() };
        let weights = pick(&self.weights);
        let count = self.count * weights.iter().sum::<f64>() / self.weights.iter().sum::<f64>();
        Self {
            targets: self.targets.pick_rows(rows),
            weights,
            count,
            classes: self.classes,
            undiscounted: self.undiscounted.as_ref().map(pick),
        }
    }

    pub fn expects_outliers(&self) -> bool {
        self.undiscounted.is_some()
    }

    /// The log size of the leave-one-out residuals about a fit to these features.
    fn spread_about(&self, features: &Matrix) -> Option<Self> {
        let residuals = self.left_out(features)?.residuals;
        // The floor keeps a residual that is near zero by chance from looking like an outlier.
        let floor = 0.3
            * median(residuals.values().iter().map(|residual| residual.abs()).collect())
            + f64::MIN_POSITIVE;
        let sizes =
            residuals.values().iter().map(|residual| (residual.abs() + floor).ln()).collect();
        Some(
            Self { targets: Matrix::column(sizes), undiscounted: None, ..self.clone() }
                .standardized(),
        )
    }

    /// If the likelihood expects outliers, finds them by repeated fits to these features.
    pub fn discount_outliers(&mut self, features: &Matrix) {
        for _ in 0..if self.expects_outliers() { 4 } else { 0 } {
            if let Some(left_out) = self.left_out(features) {
                self.reweight(&left_out);
            }
        }
    }

    /// Weights each row by the chance that it is sound, judged by a fit that did not see it: sound
    /// rows have Student-t errors, and the others lie anywhere in the target's range.
    pub fn reweight(&mut self, left_out: &LeftOut) {
        const NU: f64 = 4.0;
        const DENSITY_AT_ZERO: f64 = 0.375;
        let Some(undiscounted) = &self.undiscounted else { return };
        let LeftOut { residuals, inflations } = left_out;
        let mut range = Running::default();
        self.targets.values().iter().for_each(|&value| range.add(value, 1.0));
        let sizes: Vec<f64> = residuals
            .values()
            .iter()
            .zip(inflations)
            .map(|(residual, inflation)| residual.abs() / inflation.sqrt())
            .collect();
        let (mut scale, mut sound_share, mut sound) =
            (median(sizes.clone()), 0.9, vec![1.0; sizes.len()]);
        if scale == 0.0 {
            return;
        }
        for _ in 0..20 {
            let mut scatter = 0.0;
            for ((chance, size), inflation) in sound.iter_mut().zip(&sizes).zip(inflations) {
                let stretch = 1.0 + (size / scale).powi(2) / NU;
                let density = sound_share * DENSITY_AT_ZERO * stretch.powf(-0.5 * (NU + 1.0))
                    / (scale * inflation.sqrt());
                *chance = density / (density + (1.0 - sound_share) / range.width());
                scatter += *chance * (1.0 + 1.0 / NU) / stretch * size * size;
            }
            let total: f64 = sound.iter().sum();
            (scale, sound_share) =
                ((scatter / total).sqrt(), (total / sizes.len() as f64).clamp(0.5, 0.995));
        }
        self.weights =
            undiscounted.iter().zip(sound).map(|(weight, chance)| weight * chance).collect();
        self.count = self.weights.iter().sum();
    }
}
