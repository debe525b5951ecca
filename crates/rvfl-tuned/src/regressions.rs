//! Three cross-fitted ridge regressions: on the whole pool, on the part that the model is shown, and
//! on the direct links alone.

use crate::blocks::{Blocks, FIRST_LINKS, Shrunk};
use crate::budget::Budget;
use crate::cross_fit::{CrossFit, FoldWeights};
use crate::pool::{self, Limits, Pool};
use crate::sample::Encoded;
use rvfl_linalg::{Gram, Matrix};
use rvfl_model::features::{FOLDS, Request};

/// All outputs together have at most about this many weights on nodes, and as many on links.
pub const MOST_WEIGHTS: usize = 1_200;

pub struct Regression {
    pub blocks: Blocks,
    /// On all the pool's features, with zeros on those that it lacks.
    pub weights: FoldWeights,
    /// Each row's, by the weights that never saw it.
    pub predictions: Matrix,
    /// What the weights gain, over the folds' mean, when they are fitted to all rows.
    pub refit: Matrix,
}

pub struct Regressions {
    pub pilot: Regression,
    pub shown: Regression,
    pub linear: Regression,
    /// A row's mean say in the pilot's fit to it.
    pub leverage: f64,
    /// To all rows.
    pub fit_of_pilot: Shrunk,
    pub fit_of_shown: Shrunk,
    pub gram_of_shown: Gram,
}

impl Regressions {
    /// `None` if they are singular.
    pub fn new(
        request: &Request,
        budget: &Budget,
        pool: Pool,
        rows: &Encoded,
        folds: &[usize],
    ) -> Option<Self> {
        let Pool { blocks: mut pilot, precision } = pool;
        let cross_fit = CrossFit::new(&pilot.basis, rows, folds, precision);
        let shrink = |blocks: &mut Blocks, features: &[usize], extra_updates: usize| {
            let updates = pool::updates(features.len()) + extra_updates;
            blocks.shrink(&cross_fit.gram(features), &rows.response, precision, updates)
        };
        // The trial on fewer rows gave every block a start, but for those of labels.
        let has_labels = pilot.penalties.len() > FIRST_LINKS + pool::ON_LABELS;
        let everything = pilot.features_where(|_| true);
        let fit = shrink(&mut pilot, &everything, usize::from(has_labels))?;

        let links = pilot.features_where(|block| !Blocks::is_node(block));
        let mut linear = pilot.pick(&links);
        shrink(&mut linear, &links, 3);

        let outputs = rows.response.targets.cols();
        let most = Limits {
            nodes: request.map.options.nodes.unwrap_or(shown_nodes(
                budget.shown_nodes,
                request.survey.rows,
                outputs,
            )),
            cones: pool::most_shown_cones(rows.len()),
            links: MOST_WEIGHTS / outputs,
        };
        let visible = pool::shown(&pilot, &fit.determined, most);
        let mut shown = pilot.sample(&visible);
        let gram_of_shown = cross_fit.gram(&visible);
        let updates = pool::updates(visible.len());
        let fit_of_shown = shown.shrink(&gram_of_shown, &rows.response, precision, updates)?;

        let weights = [(&everything, &pilot), (&visible, &shown), (&links, &linear)]
            .map(|(features, blocks)| cross_fit.weights(features, blocks));
        let predictions = cross_fit.predict(&pilot.basis, weights.each_ref());
        let to_all_rows =
            [(&everything, Some(&fit)), (&visible, Some(&fit_of_shown)), (&links, None)];
        let mut fitted = weights.into_iter().zip(predictions).zip(to_all_rows);
        let [pilot, shown, linear] = [pilot, shown, linear].map(|blocks| {
            let ((weights, predictions), (features, fit)) = fitted.next().expect("each was fitted");
            let mut refit = Matrix::zeros(everything.len(), outputs);
            for (output, values) in fit.iter().flat_map(|fit| fit.weights.columns().enumerate()) {
                for (&feature, value) in features.iter().zip(values) {
                    refit[(feature, output)] = value
                        - weights.iter().map(|fold| fold[(feature, output)]).sum::<f64>()
                            / FOLDS as f64;
                }
            }
            Regression { blocks, weights, predictions, refit }
        });
        drop(fitted);
        let leverage = fit.determined.iter().sum::<f64>() / rows.response.count;

        Some(Self {
            pilot,
            shown,
            linear,
            leverage,
            fit_of_pilot: fit,
            fit_of_shown,
            gram_of_shown,
        })
    }
}

/// More rows afford a wider read-out, up to where its Gram matrix would be the whole cost.
fn shown_nodes(least: usize, rows: usize, outputs: usize) -> usize {
    const SMALL_TABLE: usize = 10_000;
    (least * rows.max(SMALL_TABLE).isqrt() / SMALL_TABLE.isqrt()).min(MOST_WEIGHTS / outputs)
}
