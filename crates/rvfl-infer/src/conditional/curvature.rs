//! Each term's expected curvature in its predictors. By Stein's identity that is a quadrature of
//! slopes alone, which sees through kinks, flat tails and outliers where one point misleads.

use crate::density::Density;
use rvfl_core::stats::{mean, softmax};
use rvfl_lang::Law;
use rvfl_linalg::{Matrix, add_scaled, dot};
use rvfl_model::number::{Array, Real, Taped};
use rvfl_model::plan::{Site, Term};

/// The positive half of four-point Gauss-Hermite quadrature: positions, and their probabilities.
const NODES: [f64; 2] = [0.741_963_784_302_725_9, 2.334_414_218_338_977_3];
const PROBABILITIES: [f64; 2] = [0.454_124_145_231_931_5, 0.045_875_854_768_068_5];
/// Where the curvature is not positive, as at an outlier, this share of the squared slope stands in.
const FLOOR: f64 = 0.005;

/// Where curvature is measured: a point, and perhaps draws of the weights around it.
#[derive(Debug, Clone)]
pub struct Neighbourhood {
    pub centre: Vec<f64>,
    pub draws: Option<Matrix>,
}

/// Of a term in one predictor, for each of the predictor's entries and classes.
pub struct Curvature {
    /// Minus the second derivative, row weights included.
    pub values: Array,
    /// The first derivative; it is not found for a Categorical.
    pub slopes: Array,
    /// The predictor's variance over the draws; 1 while there are none.
    pub variances: Array,
    /// For a Categorical, the classes' mean probabilities.
    pub probabilities: Option<Array>,
}

impl Curvature {
    /// Each entry's say in its own value. They sum to the number of weights that the term determines.
    pub fn leverages(&self) -> Array {
        self.values.clone() * self.variances.clone()
    }
}

/// One for each of the term's predictors.
pub fn expected(density: &Density, term: &Term, around: &Neighbourhood) -> Vec<Curvature> {
    let parameters = density.plan.layout.split(&Array::column(around.centre.clone()));
    let mut at_centre = density.evaluator(term, &parameters);
    let centres = term.predictors.iter().map(|predictor| at_centre.value(predictor.node)).collect();
    let drawn = around.draws.as_ref().map(|draws| density.plan.layout.arrays(draws));
    let mut at_draws = drawn.as_ref().map(|drawn| density.evaluator(term, drawn));
    let offsets: Option<Vec<Array>> = at_draws.as_mut().map(|at_draws| {
        term.predictors
            .iter()
            .map(|own| own.residual(at_draws).zip(&own.residual(&mut at_centre), difference))
            .collect()
    });
    let quadrature = Quadrature {
        density,
        term,
        centres,
        parameters: parameters.iter().cloned().map(Taped::from).collect(),
    };

    let variance = |offsets: &Array| {
        let [entries, classes, draws] = offsets.dims;
        offsets.squared().summed([entries, classes, 1]) / draws as f64
    };
    let variances: Option<Vec<Array>> =
        offsets.as_ref().map(|offsets| offsets.iter().map(variance).collect());
    let variances_of = |own: usize| variances.as_ref().map_or(1.0.into(), |all| all[own].clone());
    if let Site::Observation(target) = term.site
        && matches!(density.plan.program.observations[target].law, Law::Categorical(_))
    {
        let of_logits = |centre: &Array| {
            let logits =
                offsets.iter().fold(centre.clone(), |centre, offsets| centre + offsets[0].clone());
            of_softmax(&logits, &density.weights_of(target), variances_of(0))
        };
        return quadrature.centres.iter().map(of_logits).collect();
    }
    let sds = match &variances {
        Some(variances) => variances.iter().map(Array::sqrt).collect(),
        None => quadrature.natural_sds(),
    };
    let of_predictor = |own| {
        let [values, slopes, _] = quadrature.measure(own, &sds);
        Curvature { values, slopes, variances: variances_of(own), probabilities: None }
    };
    (0..sds.len()).map(of_predictor).collect()
}

/// Zero for the infinite predictor of an outcome that is certain.
fn difference(drawn: f64, centre: f64) -> f64 {
    if drawn == centre { 0.0 } else { drawn - centre }
}

/// A term as a function of its predictors.
struct Quadrature<'a> {
    density: &'a Density<'a>,
    term: &'a Term,
    parameters: Vec<Taped>,
    centres: Vec<Array>,
}

impl Quadrature<'_> {
    /// The curvature in one predictor, its mean slope and its mean squared slope, when each is Normal with its sds.
    fn measure(&self, own: usize, sds: &[Array]) -> [Array; 3] {
        // Any other predictors take each sign in turn, which is exact to second order.
        let signs: &[f64] = if sds.len() == 1 { &[0.0] } else { &[-1.0, 1.0] };
        let nodes = [-NODES[0], NODES[0], -NODES[1], NODES[1]];
        let spread = |predictor: usize| {
            let offsets = Array::from_fn([1, 1, 4 * signs.len()], |_, _, draw| {
                if predictor == own { nodes[draw % 4] } else { signs[draw / 4] }
            });
            self.centres[predictor].clone() + sds[predictor].clone() * offsets
        };
        let [_, slopes] = Taped::differentiate(spread(own), |leaf| {
            let mut evaluator = self.density.evaluator(self.term, &self.parameters);
            for (index, predictor) in self.term.predictors.iter().enumerate() {
                evaluator.set(
                    predictor.node,
                    if index == own { leaf.clone() } else { spread(index).into() },
                );
            }
            self.density.term(self.term, &mut evaluator)
        });

        let dims = [slopes.dims[0], slopes.dims[1], 1];
        let is_weighted = self.term.is_by_row() && dims[0] == self.density.table.len();
        let weight = |entry| if is_weighted { self.density.weights.values()[entry] } else { 1.0 };
        let slope = |entry, class, node: usize| {
            (0..signs.len()).map(|sign| slopes.at(entry, class, 4 * sign + node)).sum::<f64>()
                / signs.len() as f64
        };
        let squares = Array::from_fn(dims, |entry, class, _| {
            0.5 * (slope(entry, class, 0).powi(2) + slope(entry, class, 1).powi(2)) / weight(entry)
        });
        let curvatures = Array::from_fn(dims, |entry, class, _| {
            let sd = sds[own].at(entry, class, 0);
            let falls =
                [0, 2].map(|node| (slope(entry, class, node) - slope(entry, class, node + 1)) / sd);
            let expected: f64 =
                (0..2).map(|pair| PROBABILITIES[pair] * NODES[pair] * falls[pair]).sum();
            // Through an exponential link, a wide spread's outer nodes would claim any curvature at all.
            let most = 10.0 * (falls[0] / (2.0 * NODES[0])).max(weight(entry) / (sd * sd));
            let floor = FLOOR * squares.at(entry, class, 0);
            [expected.min(most), floor]
                .into_iter()
                .find(|value| value.is_normal() && *value > 0.0)
                .unwrap_or(0.0)
        });
        let means = Array::from_fn(dims, |entry, class, _| {
            (0..4).map(|node| PROBABILITIES[node / 2] * slope(entry, class, node)).sum()
        });
        [curvatures, means, squares]
    }

    /// Before there are draws: a spread over which one entry's log density changes by a fraction.
    /// It is found from a tiny one, so that no unit is assumed, and a kink needs a few rounds.
    fn natural_sds(&self) -> Vec<Array> {
        let tiny = |centre: &Array| {
            centre.map(|value| if value == 0.0 { 1e-8 } else { 1e-6 * value.abs() })
        };
        let mut sds: Vec<Array> = self.centres.iter().map(tiny).collect();
        let weight = if self.term.is_by_row() { mean(self.density.weights.values()) } else { 1.0 };
        for own in (0..sds.len()).cycle().take(4 * sds.len()) {
            let [curvatures, _, squares] = self.measure(own, &sds);
            let information = mean(curvatures.values()).max(mean(squares.values())) / weight;
            if information.is_normal() {
                sds[own] = Array::from(0.5 / information.sqrt());
            }
        }
        sds
    }
}

/// The softmax's curvature has the shape diag(p) − pp' at the mean probabilities, and the trace
/// that it has on average over the draws. This is its diagonal.
fn of_softmax(logits: &Array, weights: &Array, variances: Array) -> Curvature {
    let [rows, classes, draws] = logits.dims;
    let total = mean(weights.values()) * (weights.dims[0] / rows) as f64;
    let mut values = Matrix::zeros(rows, classes);
    let mut probabilities = values.clone();
    let mut drawn = vec![0.0; classes];
    for row in 0..rows {
        let mut average = vec![0.0; classes];
        let mut trace = 0.0;
        for draw in 0..draws {
            drawn
                .iter_mut()
                .enumerate()
                .for_each(|(class, own)| *own = logits.at(row, class, draw));
            softmax(&mut drawn);
            add_scaled(&mut average, 1.0 / draws as f64, &drawn);
            trace += (1.0 - dot(&drawn, &drawn)).max(0.0) / draws as f64;
        }
        // Logits that all rows share stand for them all.
        let weight = if rows == 1 { total } else { weights.values()[row] };
        let factor = weight * trace / (1.0 - dot(&average, &average)).max(1e-12);
        for (class, probability) in average.into_iter().enumerate() {
            values[(row, class)] = factor * probability * (1.0 - probability).max(0.0);
            probabilities[(row, class)] = probability;
        }
    }
    let array = |matrix: Matrix| Array::new([rows, classes, 1], matrix.into_values());
    Curvature {
        values: array(values),
        slopes: 0.0.into(),
        variances,
        probabilities: Some(array(probabilities)),
    }
}

/// The sum of the terms' leverages or, while there are no draws, of their curvatures.
pub fn information<'a>(
    density: &Density,
    terms: impl Iterator<Item = &'a Term>,
    around: &Neighbourhood,
) -> f64 {
    let curvatures = terms.flat_map(|term| expected(density, term, around));
    curvatures.map(|curvature| curvature.leverages().values().iter().sum::<f64>()).sum()
}

/// The slope of the log of these terms' [`information`] by one scale's coordinate; zero where that means nothing.
pub fn exponent(density: &Density, terms: &[&Term], around: &Neighbourhood, scale: usize) -> f64 {
    const STEP: f64 = 0.2;
    /// A precision goes as the square of a scale. Far outside these, the difference is an accident.
    const PLAUSIBLE: std::ops::Range<f64> = 1e-3..8.0;
    let [ahead, behind] = [STEP, -STEP].map(|step| {
        let mut moved = around.clone();
        moved.centre[scale] += step;
        moved
            .draws
            .iter_mut()
            .for_each(|draws| draws.change_columns(&|_, draw| draw[scale] += step));
        information(density, terms.iter().copied(), &moved)
    });
    let exponent = (ahead / behind).ln() / (2.0 * STEP);
    if PLAUSIBLE.contains(&exponent.abs()) { exponent } else { 0.0 }
}
