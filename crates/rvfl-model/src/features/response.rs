//! What a feature map is there to explain, recast as a weighted least-squares problem.

use super::{LeftOut, near, wild_rows};
use crate::number::Array;
use crate::plan::{linked, locations};
use crate::schema::Training;
use rvfl_core::Result;
use rvfl_core::stats::{Running, median};
use rvfl_data::Repeats;
use rvfl_lang::{
    Family, Law, MapKind, NodeId, Observation, Op, Program, Scope, Support, TargetTransform, Zeros,
};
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
    /// Each row's class; empty for a number.
    pub labels: Vec<usize>,
    /// What one unit of the targets is in the target's own units; `None` on another scale.
    pub unit: Option<f64>,
    /// What one unit of the targets is to the model: in logs or logits, or else in sds of the target with any wild values.
    pub model_unit: f64,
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
        _ => law.inner().is_some_and(expects_outliers),
    }
}

/// The target that a map is there to explain. One that several share adapts to none of them.
pub fn served_target(program: &Program, map: usize) -> Option<usize> {
    let reads = |&target: &usize| {
        program.observations[target]
            .law
            .arguments()
            .into_iter()
            .any(|own| reads_map(program, own, map))
    };
    match (0..program.observations.len()).filter(reads).collect::<Vec<_>>()[..] {
        [] => (program.observations.len() == 1).then_some(0),
        [only] => Some(only),
        _ => None,
    }
}

/// Whether the likelihood reads a map through anything but a location on the real line.
pub fn is_linked(program: &Program, map: usize) -> bool {
    program.observations.iter().any(|Observation { law, transform, .. }| {
        let is_plain = |node: NodeId| {
            matches!(law.support(), Support::Real | Support::Class)
                && *transform != TargetTransform::Log
                && locations(law).contains(&node)
                && linked(program, node).links.is_empty()
        };
        law.arguments().into_iter().any(|node| reads_map(program, node, map) && !is_plain(node))
    })
}

/// Whether a map gives the location of a likelihood whose spread has a map too. Such a fit gives little weight to rows
/// that are hard to predict.
pub fn has_modelled_noise(program: &Program, map: usize) -> bool {
    program.observations.iter().filter(|own| own.law.support() == Support::Real).any(
        |Observation { law, .. }| {
            let (shifts, spreads): (Vec<_>, Vec<_>) =
                law.arguments().into_iter().partition(|node| locations(law).contains(node));
            shifts.into_iter().any(|node| reads_map(program, node, map))
                && spreads.into_iter().any(|node| {
                    (0..program.maps.len()).any(|other| reads_map(program, node, other))
                })
        },
    )
}

impl Response {
    /// `None` if the map does not look at the target, or has no likelihood to serve. The maps
    /// before this one must be in the schema.
    pub fn new(training: &Training, map: usize) -> Result<Option<Self>> {
        /// Enough of an earlier map's nodes for a rough fit of the mean.
        const ROUGH_NODES: usize = 800;
        let Training { program, schema, held_out, offsets, .. } = training;
        let (options, sample) = (&program.maps[map].options, &training.survey.sample);
        let adapts = match program.maps[map].kind {
            MapKind::Tuned => options.tune,
            MapKind::Classic => options.scope == Scope::Auto,
            MapKind::Configured => true,
            _ => false,
        };
        let Some(served) = served_target(program, map).filter(|_| adapts) else { return Ok(None) };
        let (observation, target) = (&program.observations[served], schema.target(served)?);
        let mut observed = schema.observe(program, served, sample)?;
        let mut weights = schema.row_weights(sample, schema.weights.as_deref())?;
        // A row that lacks this target stands in with another's, and has no say.
        let Some(stand_in) = observed.iter().copied().find(|own| !own.is_nan()) else {
            return Ok(None);
        };
        for (y, weight) in observed.iter_mut().zip(&mut weights).filter(|(y, _)| y.is_nan()) {
            (*y, *weight) = (stand_in, 0.0);
        }
        let is_read =
            |nodes: Vec<NodeId>, map| nodes.into_iter().any(|own| reads_map(program, own, map));
        let mut law = observation.law.predicted();
        if let Law::WithZeros(zeros, chance, inner) = law {
            if is_read(vec![*chance], map) && !is_read(inner.arguments(), map) {
                let labels = observed.iter().map(|&value| usize::from(value == 0.0)).collect();
                return Ok(Some(Self { unit: None, ..Self::of_classes(labels, 2, weights) }));
            }
            if *zeros == Zeros::Hurdle {
                weights.iter_mut().zip(&observed).for_each(|(own, &y)| *own *= f64::from(y != 0.0));
            }
            law = inner;
        }
        match law {
            Law::Ordered(..) | Law::Custom(..) => {
                return Ok(Some(Self::plain(Matrix::column(observed), weights).standardized()));
            }
            Law::Family(Family::Binomial | Family::BetaBinomial, arguments) => {
                let trials = schema.known(program, arguments[0], sample)?;
                return Ok(Some(Self::of_proportions(&observed, &trials, weights)));
            }
            _ if law.support() == Support::Class => {
                let labels = observed.into_iter().map(|class| class as usize).collect();
                return Ok(Some(Self::of_classes(labels, target.classes.len(), weights)));
            }
            _ => {}
        }
        offsets.iter().for_each(|offsets| rvfl_linalg::add_scaled(&mut observed, -1.0, offsets));
        let mut response = Self::of_numbers(observed, weights, law);
        if offsets.is_some() {
            response.model_unit = response.unit.unwrap_or(1.0);
        }
        response.unit =
            response.unit.filter(|_| !target.scale.log).map(|own| own * target.scale.scale);

        let shifts = |map: usize| is_read(locations(law), map);
        if law.support() != Support::Real || shifts(map) || !is_read(law.arguments(), map) {
            return Ok(Some(response));
        }
        let Some(of_mean) = (0..map).find(|&earlier| shifts(earlier)) else { return Ok(None) };
        let residuals = match &held_out[of_mean] {
            Some(known) => Some(known.residuals.clone()),
            None => response
                .left_out(&schema.maps[of_mean].rough_features(sample, ROUGH_NODES)?)
                .map(|left_out| left_out.residuals.into_values()),
        };
        Ok(residuals.map(|residuals| response.sizes_of(&residuals)))
    }

    pub fn plain(targets: Matrix, weights: Vec<f64>) -> Self {
        let count = weights.iter().sum();
        Self {
            targets,
            count,
            weights,
            classes: 0,
            labels: Vec::new(),
            unit: None,
            model_unit: 1.0,
            undiscounted: None,
        }
    }

    /// An indicator for each class, or for the second of two.
    fn of_classes(labels: Vec<usize>, classes: usize, weights: Vec<f64>) -> Self {
        let first = usize::from(classes == 2);
        let indicators = Matrix::from_fn(labels.len(), classes - first, |row, own| {
            f64::from(labels[row] == first + own)
        });
        Self { classes, labels, unit: Some(1.0), ..Self::plain(indicators, weights).standardized() }
    }

    /// Empirical logits (Gart and Zweifel 1967), weighted by how many trials each rests on.
    fn of_proportions(successes: &[f64], trials: &Array, weights: Vec<f64>) -> Self {
        let trials = |row: usize| trials.at(row, 0, 0);
        let logit = |row: usize, _| {
            ((successes[row] + 0.5) / (trials(row) - successes[row] + 0.5).max(0.5)).ln()
        };
        let mut response = Self::plain(Matrix::from_fn(successes.len(), 1, logit), weights);
        // As for counts, a logit has some variance of its own beside that of the sampling.
        response
            .weights
            .iter_mut()
            .enumerate()
            .for_each(|(row, own)| *own *= trials(row) / (trials(row) + 40.0));
        response.on_link_scale()
    }

    /// On the scale of the law's usual link.
    fn of_numbers(mut observed: Vec<f64>, weights: Vec<f64>, law: &Law) -> Self {
        let mut response = Self::plain(Matrix::default(), weights);
        let all_counted = |test: fn(f64) -> bool| {
            observed.iter().zip(&response.weights).all(|(&y, &weight)| weight == 0.0 || test(y))
        };
        let link: Option<fn(f64) -> f64> = match law.support() {
            Support::Count => Some(|count| (count + 0.5).ln()),
            Support::Positive if all_counted(|y| y > 0.0) => {
                Some(|y| if y > 0.0 { y.ln() } else { 0.0 })
            }
            Support::Unit if all_counted(|y| y > 0.0 && y < 1.0) => Some(|y| (y / (1.0 - y)).ln()),
            _ => None,
        };
        if law.support() == Support::Count {
            // The variance of a log count: Poisson noise, and some of its own.
            let pairs = response.weights.iter_mut().zip(&observed);
            pairs.for_each(|(weight, count)| *weight /= 1.0 + 10.0 / (count + 0.5));
        }
        match link {
            Some(link) => observed.iter_mut().for_each(|y| *y = link(*y)),
            None => response.unit = Some(1.0),
        }
        response.targets = Matrix::column(observed);
        if expects_outliers(law) && law.support() == Support::Real {
            response.undiscounted = Some(response.weights.clone());
            response.tame();
        }
        if link.is_some() { response.on_link_scale() } else { response.standardized() }
    }

    fn on_link_scale(self) -> Self {
        let model_unit = self.statistics(0).spread();
        Self { model_unit, ..self.standardized() }
    }

    /// Draws wild targets in to just beyond the others, where they are still outliers but swamp no sum.
    fn tame(&mut self) {
        let (wild, spread) = (wild_rows(self.targets.values()), self.statistics(0).spread());
        let mut sound = Running::default();
        let values = self.targets.values().iter().enumerate();
        values.filter(|(row, _)| !wild.contains(row)).for_each(|(_, &value)| sound.add(value, 1.0));
        let [low, high] = near([sound.least, sound.most]);
        wild.into_iter()
            .for_each(|row| self.targets[(row, 0)] = self.targets[(row, 0)].clamp(low, high));
        self.model_unit = self.statistics(0).spread() / spread;
        self.unit = self.unit.filter(|_| self.model_unit == 1.0);
    }

    fn standardized(mut self) -> Self {
        let mut variance = 0.0;
        for output in 0..self.targets.cols() {
            let running = self.statistics(output);
            self.targets.col_mut(output).iter_mut().for_each(|value| *value -= running.mean);
            variance += running.spread().powi(2) / self.targets.cols() as f64;
        }
        self.targets.values_mut().iter_mut().for_each(|value| *value /= variance.sqrt());
        self.unit = self.unit.map(|unit| unit * variance.sqrt());
        self
    }

    fn statistics(&self, output: usize) -> Running {
        let mut running = Running::default();
        let counted =
            self.targets.col(output).iter().zip(&self.weights).filter(|(_, own)| **own > 0.0);
        counted.for_each(|(&value, &weight)| running.add(value, weight));
        running
    }

    /// Whether there is anything to explain.
    pub fn varies(&self) -> bool {
        (0..self.targets.cols()).map(|own| self.statistics(own)).any(|own| own.most > own.least)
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
            labels: rows.iter().filter_map(|&row| self.labels.get(row).copied()).collect(),
            undiscounted: self.undiscounted.as_ref().map(pick),
            ..*self
        }
    }

    /// One row for each distinct one. Copies tell nothing new of the function, so then the rows
    /// count as their effective number. The weights have been divided by `unit` so far.
    pub fn merged(&self, repeats: &Repeats, unit: f64) -> Self {
        let factor = if repeats.are_copies { unit / repeats.weight_unit } else { 1.0 };
        let sums = |values: &Vec<f64>| {
            let mut sums = vec![0.0; repeats.firsts.len()];
            values
                .iter()
                .zip(&repeats.groups)
                .for_each(|(own, &group)| sums[group] += factor * own);
            sums
        };
        Self {
            weights: sums(&self.weights),
            undiscounted: self.undiscounted.as_ref().map(sums),
            count: factor * self.count,
            ..self.take(&repeats.firsts)
        }
    }

    pub fn expects_outliers(&self) -> bool {
        self.undiscounted.is_some()
    }

    /// With no outlier discounted.
    pub fn counted_in_full(&self) -> Self {
        Self {
            weights: self.undiscounted.clone().unwrap_or_else(|| self.weights.clone()),
            ..self.clone()
        }
    }

    /// The log size of these held-out residuals, as a response of its own.
    fn sizes_of(&self, residuals: &[f64]) -> Self {
        // The floor keeps a residual that is near zero by chance from looking like an outlier.
        let floor =
            0.3 * median(residuals.iter().map(|own| own.abs()).collect()) + f64::MIN_POSITIVE;
        let sizes = residuals.iter().map(|residual| (residual.abs() + floor).ln()).collect();
        Self::plain(Matrix::column(sizes), self.weights.clone()).on_link_scale()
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
