//! Prediction from Gaussian weights. Given the scales, each of a row's predictors is Gaussian, so a
//! small rule over them and over the scales replaces a thousand draws.

use super::covariance::Factors;
use super::forecast::Request;
use super::predictive::Predictive;
use crate::{Fit, Result};
use rvfl_core::stats::{GRID_REACH, QuadratureNode, gauss_hermite, normal_grid};
use rvfl_data::Table;
use rvfl_infer::posterior::{GaussianBlock, Posterior};
use rvfl_lang::{Family, Law, NodeId, Program, Support, Unary};
use rvfl_linalg::{Matrix, add_scaled};
use rvfl_model::distribution::{Distribution, ordered_log_probabilities};
use rvfl_model::eval::{Evaluator, Frame, Linear, Slope, Space};
use rvfl_model::number::Array;
use rvfl_model::plan::{Plan, Spread, degree, linked};
use rvfl_model::schema::Scale;
use std::borrow::Cow;
use std::sync::LazyLock;

/// Each multiplies the number of components.
const MOST_PREDICTORS: usize = 2;

/// A family's three, and two bounds.
const MOST_ARGUMENTS: usize = 5;

/// A posterior as weighted points of the scales, ready to evaluate.
pub(super) struct Gaussians {
    probabilities: Vec<f64>,
    /// A column for each point.
    #[cfg_attr(not(feature = "onnx"), expect(dead_code, reason = "only an export reads them"))]
    centres: Matrix,
    /// The parameters, with a draw for each point and the weights at their means.
    parameters: Vec<Array>,
    /// At the first point, with derivatives by the weights.
    linear: Vec<Linear>,
    /// For each block: a row for each basis vector, and a column for each point.
    variances: Vec<Matrix>,
    /// For each block, its parameters.
    owners: Vec<Vec<usize>>,
}

fn blocks(posterior: &Posterior) -> &[GaussianBlock] {
    match posterior {
        Posterior::ClosedForm(closed) => std::slice::from_ref(&closed.weights),
        Posterior::Mixture(mixture) => &mixture.blocks,
        _ => &[],
    }
}

/// How a request's arguments depend on the weights.
struct Recipe {
    distribution: Distribution,
    /// For each argument that reads weights: its predictor's position, and the links on that.
    arguments: Vec<Option<(usize, Vec<Unary>)>>,
    predictors: Vec<NodeId>,
    /// Whether the first predictor is a Normal's mean alone, and so adds to its variance exactly.
    is_convolved: bool,
    /// The predictor that only shifts the distribution, if one does.
    shift: Option<usize>,
}

/// A predictor's Gaussian: a row for each row, and a column for each point.
struct Latent {
    means: Matrix,
    variances: Matrix,
}

impl Gaussians {
    pub fn new(plan: &Plan, posterior: &Posterior) -> Option<Self> {
        let (probabilities, centres, sds) = match posterior {
            Posterior::ClosedForm(closed) => {
                let ones = vec![1.0; closed.weights.columns.coordinates.len()];
                (vec![1.0], Matrix::column(closed.mean.clone()), Matrix::column(ones))
            }
            Posterior::Mixture(mixture) => (
                mixture.probabilities(),
                plan.constrain(mixture.centres.clone()),
                mixture.sds.clone(),
            ),
            _ => return None,
        };
        let mut end = 0;
        let variances = |block: &GaussianBlock| {
            let width = block.columns.coordinates.len();
            end += width;
            Matrix::from_fn(width, sds.cols(), |i, point| sds[(end - width + i, point)].powi(2))
        };
        let owners = |block: &GaussianBlock| {
            let owners = block.columns.coordinates.iter().map(|&own| plan.layout.owner(own));
            owners.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        Some(Self {
            probabilities,
            parameters: plan.layout.arrays(&centres),
            linear: Linear::parameters(&plan.layout, centres.col(0), |_| true),
            variances: blocks(posterior).iter().map(variances).collect(),
            owners: blocks(posterior).iter().map(owners).collect(),
            centres,
        })
    }

    /// `None` unless each argument is free of weights or a link of a value affine in them, and those
    /// values are few and independent.
    fn recipe(&self, plan: &Plan, request: &Request) -> Option<Recipe> {
        let program = &plan.program;
        if program
            .ancestors(&request.nodes, |_| false)
            .into_iter()
            .any(|node| program.is_row_total(node))
        {
            return None;
        }
        let plain = Law::Family(Family::Normal, vec![0; 2]);
        let law = request.law.unwrap_or(&plain);
        let inner = match law {
            Law::Censored(inner, ..)
            | Law::CensoredWhere(inner, ..)
            | Law::CensoredBetween(inner, ..)
            | Law::WithZeros(_, _, inner) => inner,
            _ => law,
        };
        self.recipe_of(plan, request, inner, Distribution::new(law)?)
    }

    /// `inner` is the likelihood before any censoring or added zeros.
    fn recipe_of(
        &self,
        plan: &Plan,
        request: &Request,
        inner: &Law,
        distribution: Distribution,
    ) -> Option<Recipe> {
        let program = &plan.program;
        let &Law::Family(family, _) = inner else { return None };
        let all: Vec<usize> = (0..program.parameters.len()).collect();
        let is_weight =
            |parameter: &usize| self.owners.iter().any(|owners| owners.contains(parameter));
        let mut predictors = Vec::new();
        let mut arguments = Vec::new();
        let mut taken = Vec::new();
        for (position, &node) in request.nodes.iter().enumerate() {
            let mut weights = program.parameters_in(&[node]);
            weights.retain(is_weight);
            let is_affine = |node| degree(program, node, &all) <= 1;
            let is_normal_mean = position == 0 && family == Family::Normal && is_affine(node);
            if weights.is_empty() && !is_normal_mean {
                arguments.push(None);
                continue;
            }
            let own = linked(program, node);
            let (inner, links) =
                if is_affine(node) { (node, Vec::new()) } else { (own.inner, own.links) };
            let used: Vec<usize> = (0..self.owners.len())
                .filter(|&block| weights.iter().any(|own| self.owners[block].contains(own)))
                .collect();
            let is_bounded =
                weights.iter().any(|&own| program.parameters[own].log_jacobian.is_some());
            if !is_affine(inner) || is_bounded || used.iter().any(|block| taken.contains(block)) {
                return None;
            }
            taken.extend(used);
            arguments.push(Some((predictors.len(), links)));
            predictors.push(inner);
        }
        let unlinked = |position: usize| {
            arguments[position].as_ref().filter(|(_, links)| links.is_empty()).map(|(own, _)| *own)
        };

        let is_convolved = family == Family::Normal && unlinked(0).is_some();
        let shift = distribution
            .locations()
            .first()
            .filter(|_| family.support() == Support::Real)
            .and_then(|&own| unlinked(own));
        // A plain value that is a function of scales alone is better told by their draws.
        let is_usable = predictors.len() <= MOST_PREDICTORS
            && (request.law.is_some() || is_convolved && !taken.is_empty());
        is_usable.then_some(Recipe { distribution, arguments, predictors, is_convolved, shift })
    }

    /// `None` if quadrature does not apply.
    pub fn forecast(
        &self,
        fit: &Fit,
        request: &Request,
        frame: &Frame,
        table: &Table,
    ) -> Result<Option<Vec<Predictive>>> {
        if let Some(&Law::Ordered(predictor, cuts)) = request.law {
            return self.ordered(fit, predictor, cuts, frame, table);
        }
        let Some(recipe) = &self.recipe(fit.plan(), request) else { return Ok(None) };
        let mut at_points = Evaluator::new(fit.program(), frame, &self.parameters, Space::Model);
        let mut linear = Evaluator::new(fit.program(), frame, &self.linear, Space::Model);
        let mut latents = Vec::new();
        for &node in &recipe.predictors {
            latents.push(self.latent(
                fit,
                &at_points.value(node),
                &linear.value(node),
                request.class,
                table,
            )?);
        }
        let value = |(node, argument): (&NodeId, &Option<_>)| {
            if argument.is_some() { 0.0.into() } else { at_points.value(*node) }
        };
        let fixed: Vec<Array> = request.nodes.iter().zip(&recipe.arguments).map(value).collect();
        Ok(Some(
            (0..table.len()).map(|row| self.row(recipe, request, &latents, &fixed, row)).collect(),
        ))
    }

    /// Whether it is Gaussian at each point, where the cut points are fixed.
    fn is_ordinal_predictor(&self, program: &Program, predictor: NodeId, cuts: NodeId) -> bool {
        let is_weight = |parameter: &usize| self.owners.iter().any(|own| own.contains(parameter));
        let is_unbounded = |&own: &usize| program.parameters[own].log_jacobian.is_none();
        let read = program.parameters_in(&[predictor]);
        degree(program, predictor, &read) <= 1
            && read.iter().all(is_unbounded)
            && !program.parameters_in(&[cuts]).iter().any(is_weight)
    }

    /// What a graph needs to do the same quadrature; `None` if that does not apply.
    #[cfg(feature = "onnx")]
    pub fn exported(&self, fit: &Fit, request: &Request) -> Option<rvfl_onnx::Gaussian> {
        let predictors = match request.law {
            Some(&Law::Ordered(predictor, cuts)) => self
                .is_ordinal_predictor(fit.program(), predictor, cuts)
                .then(|| vec![predictor])?,
            _ => self.recipe(fit.plan(), request)?.predictors,
        };
        let mut directions = Matrix::zeros(self.centres.rows(), 0);
        let mut variances = Matrix::zeros(self.centres.cols(), 0);
        for (block, own) in blocks(fit.posterior()).iter().zip(&self.variances) {
            let mut basis = Matrix::zeros(self.centres.rows(), own.rows());
            block.displace(&mut basis, &Matrix::diagonal(&vec![1.0; own.rows()]));
            directions.append(basis.values());
            variances.append(own.t().to_matrix().values());
        }
        Some(rvfl_onnx::Gaussian {
            probabilities: self.probabilities.clone(),
            centres: self.centres.clone(),
            directions,
            variances: variances.t().to_matrix(),
            predictors,
        })
    }

    /// Each component holds the classes' log probabilities.
    fn ordered(
        &self,
        fit: &Fit,
        predictor: NodeId,
        cuts: NodeId,
        frame: &Frame,
        table: &Table,
    ) -> Result<Option<Vec<Predictive>>> {
        let program = fit.program();
        if !self.is_ordinal_predictor(program, predictor, cuts) {
            return Ok(None);
        }
        let mut at_points = Evaluator::new(program, frame, &self.parameters, Space::Model);
        let jacobian = Evaluator::new(program, frame, &self.linear, Space::Model).value(predictor);
        let Latent { means, variances } =
            self.latent(fit, &at_points.value(predictor), &jacobian, 0, table)?;
        let cuts = at_points.value(cuts);
        let predictive = |row: usize| {
            let (mut logs, mut probabilities) = (Vec::new(), Vec::new());
            let nodes = rule(variances[(row, 0)].sqrt());
            for (point, probability) in self.points() {
                for node in nodes.iter() {
                    let value =
                        means[(row, point)] + node.position * variances[(row, point)].sqrt();
                    logs.extend(ordered_log_probabilities(value, cuts.lane(0, point)));
                    probabilities.push(probability * node.probability);
                }
            }
            let logs = Matrix::new(1 + cuts.dims[0], probabilities.len(), logs);
            Predictive {
                probabilities: Some(probabilities),
                ..Predictive::new(None, logs, Scale::IDENTITY)
            }
        };
        Ok(Some((0..table.len()).map(predictive).collect()))
    }

    /// A node's first `entries` for one class; `None` unless they are linear in dense blocks of weights.
    pub fn factors(
        &self,
        fit: &Fit,
        node: NodeId,
        class: usize,
        frame: &Frame,
        entries: usize,
    ) -> Option<Factors> {
        let Plan { program, layout, .. } = fit.plan();
        let read = program.parameters_in(&[node]);
        let is_exact = degree(program, node, &read) <= 1
            && read.iter().all(|&own| program.parameters[own].log_jacobian.is_none())
            && !program
                .ancestors(&[node], |_| false)
                .into_iter()
                .any(|own| program.is_row_total(own))
            && !(0..frame.len).any(|row| frame.has_new_level(row))
            && blocks(fit.posterior()).iter().all(|block| block.columns.partition.sparse == 0);
        is_exact.then_some(())?;
        let at_points = Evaluator::new(program, frame, &self.parameters, Space::Model).value(node);
        let at_points = Matrix::from_fn(entries, self.probabilities.len(), |entry, point| {
            at_points.at(entry, class, point)
        });
        let means = at_points.view().apply(&self.probabilities);
        // The variance between the points of the scales, then the mean of that within them.
        let mut loadings = Matrix::from_fn(entries, at_points.cols(), |entry, point| {
            (at_points[(entry, point)] - means[entry]) * self.probabilities[point].sqrt()
        });
        let jacobian = Evaluator::new(program, frame, &self.linear, Space::Model).value(node);
        for (block, variances) in blocks(fit.posterior()).iter().zip(&self.variances) {
            let design =
                jacobian.design(&(0..entries).collect::<Vec<_>>(), class, layout, &block.columns);
            let white = block.root.whiten_dense(design);
            for (column, variance) in
                white.columns().zip(variances.view().apply(&self.probabilities))
            {
                loadings
                    .append(&column.iter().map(|own| own * variance.sqrt()).collect::<Vec<_>>());
            }
        }
        Some(Factors { means, loadings })
    }

    /// Those that have any probability, each with it.
    fn points(&self) -> impl Iterator<Item = (usize, f64)> {
        self.probabilities.iter().copied().enumerate().filter(|(_, own)| *own > 0.0)
    }

    /// Equations (13) and (14) of Scardapane, Wang and Uncini, at each point.
    fn latent(
        &self,
        fit: &Fit,
        means: &Array,
        jacobian: &Linear,
        class: usize,
        table: &Table,
    ) -> Result<Latent> {
        let Plan { layout, program, conjugate, .. } = fit.plan();
        let points = self.probabilities.len();
        let mut means =
            Matrix::from_fn(table.len(), points, |row, point| means.at(row, class, point));
        let mut variances = Matrix::zeros(table.len(), points);
        for (block, own) in blocks(fit.posterior()).iter().zip(&self.variances) {
            if jacobian.reads(class, layout, &block.columns) {
                let design =
                    jacobian.clone().into_design(table.len(), class, layout, &block.columns);
                add_scaled(
                    variances.values_mut(),
                    1.0,
                    block.root.row_variances(design, own).values(),
                );
            }
        }
        // In the closed form, a new level's prior is Gaussian too.
        let (Posterior::ClosedForm(closed), Ok(conjugate)) = (fit.posterior(), conjugate) else {
            return Ok(Latent { means, variances });
        };
        for Slope { row, by, value } in jacobian.unseen() {
            let Some(weight) = conjugate.weight(by) else { continue };
            let variance = match weight.spread {
                Spread::Known(sd) => program.constant(sd).unwrap_or_default().powi(2),
                Spread::Learned(hyperprior) => {
                    1.0 / closed.mean[layout.range(hyperprior.parameter).start]
                }
                Spread::Flat => return Err(fit.no_prior_for_new_level(by, table, row)),
            };
            means[(row, 0)] += value * weight.mean;
            variances[(row, 0)] += value * value * variance;
        }
        Ok(Latent { means, variances })
    }

    fn row(
        &self,
        recipe: &Recipe,
        request: &Request,
        latents: &[Latent],
        fixed: &[Array],
        row: usize,
    ) -> Predictive {
        // The arguments at one point, with each predictor so many sds from its mean.
        let arguments_at = |point: usize, offsets: [f64; MOST_PREDICTORS]| {
            let mut values = [0.0; MOST_ARGUMENTS];
            for (position, argument) in recipe.arguments.iter().enumerate() {
                values[position] =
                    argument.as_ref().map_or(fixed[position].at(row, 0, point), |(own, links)| {
                        let Latent { means, variances } = &latents[*own];
                        let value =
                            means[(row, point)] + offsets[*own] * variances[(row, point)].sqrt();
                        links.iter().fold(value, |value, link| link.apply(value))
                    });
            }
            values
        };
        let rules: [Cow<[QuadratureNode]>; MOST_PREDICTORS] = std::array::from_fn(|own| {
            let Some(latent) = latents.get(own).filter(|_| !(own == 0 && recipe.is_convolved))
            else {
                return rule(0.0);
            };
            let bulk = |offset: f64| {
                recipe.distribution.bulk(&arguments_at(
                    0,
                    std::array::from_fn(|other| offset * f64::from(other == own)),
                ))
            };
            let in_widths = 0.5 * (bulk(1.0)[0] - bulk(-1.0)[0]).abs() / bulk(0.0)[1];
            // Links such as the exponential and the logistic bend over about one unit.
            rule(if recipe.shift == Some(own) {
                in_widths
            } else {
                in_widths.max(latent.variances[(row, 0)].sqrt())
            })
        });

        let arity = recipe.distribution.arity;
        let mut arguments = Matrix::zeros(arity, 0);
        let mut probabilities = Vec::new();
        for (point, probability) in self.points() {
            for (first, second) in
                rules[0].iter().flat_map(|first| rules[1].iter().map(move |second| (first, second)))
            {
                let mut values = arguments_at(point, [first.position, second.position]);
                if recipe.is_convolved {
                    let is_valid = values[1] > 0.0 || request.law.is_none();
                    values[1] = if is_valid {
                        (values[1].powi(2) + latents[0].variances[(row, point)]).sqrt()
                    } else {
                        f64::NAN
                    };
                }
                arguments.append(&values[..arity]);
                probabilities.push(probability * first.probability * second.probability);
            }
        }
        Predictive {
            probabilities: Some(probabilities),
            latent_variance: latents.first().map_or(0.0, |latent| latent.variances[(row, 0)]),
            ..Predictive::new(Some(recipe.distribution.clone()), arguments, request.scale)
        }
    }
}

/// A rule for a standard normal, under a function that changes over one part in `sharpness` of its
/// sd. Gauss-Hermite's nodes would be too far apart for a sharp one, which gets an even grid.
fn rule(sharpness: f64) -> Cow<'static, [QuadratureNode]> {
    /// The sharpness up to which each count gives quantiles to about a thousandth of a width.
    const COUNTS: [(f64, usize); 4] = [(0.0, 1), (0.3, 3), (0.6, 5), (1.0, 9)];
    const MOST_ON_A_SIDE: f64 = 80.0;
    static HERMITE: LazyLock<[Vec<QuadratureNode>; 4]> =
        LazyLock::new(|| COUNTS.map(|(_, count)| gauss_hermite(count)));
    if let Some(first) = COUNTS.iter().position(|(most, _)| sharpness <= *most) {
        return Cow::Borrowed(&HERMITE[first]);
    }
    normal_grid((1.5 * GRID_REACH * sharpness).ceil().min(MOST_ON_A_SIDE) as i32).into()
}
