//! Expands the rows' log likelihood about the Gaussian that the Newton steps found. Gradient and curvature are means
//! over that Gaussian, so the expansion gives the same Gaussian back (Opper and Archambeau 2009).

use super::{Newton, search};
use crate::conditional::precision::{self, Accuracy};
use crate::density::{Density, differentiate, evaluate};
use crate::memory::{Departure, Expansion, Quadratic};
use crate::transport::Transport;
use rvfl_core::Finding;
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::stats::{mean, variance};
use rvfl_lang::MapKind;
use rvfl_linalg::{Eigen, Lower, Matrix, add_scaled};
use rvfl_model::plan::{Plan, Term};

/// Rows that the curvature samples for each determined weight. Its error is then under a tenth in any direction.
const OVERSAMPLING: f64 = 160.0;
/// An error of some variance for each parameter moves a mean by up to about its root. An update warns from 0.2 sd,
/// and is refused from 0.3, which would mislead.
const DOUBTFUL_ROUGHNESS: f64 = 0.04;
const MISLEADING_ROUGHNESS: f64 = 0.1;
/// The outer nodes of three-point Gauss-Hermite quadrature, in sds. Together they have a third of the probability.
const NODE: f64 = 1.732_050_807_568_877_2;

/// That of all the density's rows, earlier ones included. `None` where it could not stand in for them.
pub(super) fn expansion(
    newton: &Newton,
    transport: &Transport,
    has_rivals: bool,
    rng: &mut Rng,
) -> Option<Expansion> {
    let plan = newton.density.plan;
    let mut rows = newton.density.clone();
    let earlier = rows.earlier.take();
    let draws = rows.draws_for(50_000_000, 32..=256);
    let [scale_noise, mut noise] =
        [transport.scale_count(), newton.noise.rows()].map(|size| matched_noise(size, draws, rng));
    noise.values_mut().iter_mut().for_each(|entry| *entry *= transport.safe_width());

    let around = transport.neighbourhood(&noise);
    let accuracy = Accuracy { oversampling: OVERSAMPLING, precision: newton.gram_precision };
    let (mut grams, diagonal) = precision::of_rows(&rows, &around, accuracy);
    // A sum that goes on growing would lose its later rows to rounding.
    for (gram, root) in grams.iter_mut().zip(transport.roots.iter()).filter(|_| earlier.is_none()) {
        if precision::suits_single_gram([&*gram], &root.variances()) {
            gram.dense.round();
        }
    }
    let mut expansion = Expansion {
        gradient: mean_gradient(&rows, around.draws.as_ref()?),
        point: around.centre,
        value: 0.0,
        grams,
        diagonal,
        by_scales: Matrix::zeros(plan.size(), plan.globals.len()),
        weight: rows.weights.values().iter().sum(),
        determined: 0.0,
        roughness: 0.0,
        departure: Departure { squared: 0.0, half_gradient: vec![0.0; plan.size()] },
    };
    add_scales(&mut expansion, &rows, transport, &noise)?;

    let points = transport.points(Matrix::stacked(&[&scale_noise, &noise]));
    let quadratic = Quadratic::new(plan, expansion);
    let errors =
        evaluate(&points, |points| rows.sum(&points, Term::is_by_row) - quadratic.at(&points));
    let determined = |quadratic: &Quadratic| mean(&quadratic.squared_distances(&points)).max(1.0);
    let of_rows = determined(&quadratic);
    let mut expansion = quadratic.expansion;
    expansion.value = mean(&errors);
    expansion.roughness = variance(&errors) / of_rows;
    expansion.determined = of_rows;
    if let Some(earlier) = &earlier {
        expansion.add(earlier);
        expansion.determined = determined(&Quadratic::new(plan, expansion.clone()));
    }

    let is_close = expansion.roughness <= MISLEADING_ROUGHNESS && !has_rivals;
    (expansion.roughness.is_finite() && (is_close || is_network(plan))).then_some(expansion)
}

/// Whether the model is a generalised linear one over hidden nodes, as every preset is. It is there to predict, and
/// still does so from a rough expansion, so its updates are warned of and never refused.
fn is_network(plan: &Plan) -> bool {
    let program = &plan.program;
    let all: Vec<usize> = (0..program.parameters.len()).collect();
    program
        .maps
        .iter()
        .any(|map| matches!(map.kind, MapKind::Tuned | MapKind::Classic | MapKind::Configured))
        && !program.row_terms().into_iter().any(|node| search::is_curved(program, node, &all))
}

fn mean_gradient(rows: &Density, points: &Matrix) -> Vec<f64> {
    differentiate(points, |points| rows.sum(&points, Term::is_by_row)).gradients.mean_column()
}

/// Adds the curvature in the scales that the rows read, such as the noise's. It is measured along the paths on which
/// the weights follow them, where it is least, and is taken to be independent of the weights' departures from those.
fn add_scales(
    expansion: &mut Expansion,
    rows: &Density,
    transport: &Transport,
    noise: &Matrix,
) -> Option<()> {
    /// Opposite pairs cancel most of the noise in a difference of gradients.
    const DRAWS: usize = 8;
    /// Where the rows say as much as the priors, these leave a two-hundredth of the gap.
    const REFINEMENTS: usize = 8;
    let plan = rows.plan;
    let is_read = |parameter| {
        plan.terms.iter().any(|term| term.is_by_row() && term.parameters.contains(parameter))
    };
    let read: Vec<usize> =
        (0..plan.globals.len()).filter(|&scale| is_read(&plan.globals[scale].parameter)).collect();
    let coordinates: Vec<usize> =
        read.iter().map(|&scale| plan.globals[scale].coordinates.start).collect();
    if read.is_empty() {
        return Some(());
    }
    let axes = Lower::cholesky(transport.spread.root.pick_rows(&read).t().gram())?;
    let noise = noise.view().cols(0..DRAWS).to_matrix();
    let probe = |axis: &[f64], sds: f64| {
        let mut moved = transport.clone();
        read.iter().zip(axis).for_each(|(&scale, step)| moved.offset[scale] += sds * step);
        [moved.origin(), mean_gradient(rows, &moved.points_at(&[], &noise))]
    };

    // For each axis of the scales' posterior: the path, the fall in the gradient over one sd of it, and what
    // averaging over it adds to the gradient.
    let [_, at_centre] = probe(&[], 0.0);
    let [mut paths, mut falls, mut gains] = [0; 3].map(|_| Matrix::zeros(plan.size(), 0));
    for axis in axes.matrix().columns() {
        let [[below, from], [above, to]] = [-NODE, NODE].map(|sds| probe(axis, sds));
        let each = |entry: &dyn Fn(usize) -> f64| (0..plan.size()).map(entry).collect::<Vec<_>>();
        paths.append(&each(&|i| (above[i] - below[i]) / (2.0 * NODE)));
        falls.append(&each(&|i| (from[i] - to[i]) / (2.0 * NODE)));
        gains.append(&each(&|i| (from[i] + to[i] - 2.0 * at_centre[i]) / 6.0));
    }
    let gain: Vec<f64> = paths
        .columns()
        .zip(gains.columns())
        .map(|(path, gain)| rvfl_linalg::dot(path, gain))
        .collect();
    // The priors hold the weights back from the paths that the likelihood alone would give them. Each of these steps
    // of iterated Tikhonov regularisation makes up part of what is left.
    let among_weights = Quadratic::new(plan, expansion.clone());
    let mut along = paths.t().times(falls.view());
    for _ in 0..REFINEMENTS {
        let step = transport.basis.times_covariance(&falls);
        add_scaled(paths.values_mut(), -1.0, step.values());
        along.add_product(-1.0, step.t(), falls.view());
        add_scaled(falls.values_mut(), -1.0, among_weights.times(&step).values());
        along.add_product(-1.0, step.t(), falls.view());
    }
    let symmetric =
        Matrix::from_fn(read.len(), read.len(), |i, j| 0.5 * (along[(i, j)] + along[(j, i)]));
    // Where the likelihood is convex, as a Student-t's is in a large `nu`, any bounded stand-in is better than none.
    let mut curvature = Eigen::new(&symmetric)?.root(&f64::abs).view().gram();
    // With B the weights' paths, the cross terms are −HB, and the scales' own gain B'HB.
    let mut cross = among_weights.times(&paths);
    curvature.add_product(1.0, paths.t(), cross.view());
    cross.values_mut().iter_mut().for_each(|entry| *entry = -*entry);
    let per_unit = |by_axis: Matrix| axes.solve_transposed(by_axis);
    let cross = per_unit(cross.t().to_matrix());
    let curvature = per_unit(per_unit(curvature).t().to_matrix());
    let gain = per_unit(Matrix::column(gain));
    for (position, &scale) in read.iter().enumerate() {
        let column = expansion.by_scales.col_mut(scale);
        add_scaled(column, 1.0, &cross.row(position));
        coordinates.iter().zip(curvature.col(position)).for_each(|(&i, entry)| column[i] = *entry);
        expansion.gradient[coordinates[position]] += gain[(position, 0)];
    }
    Some(())
}

/// A finding if the earlier rows' expansion is rough, or if the posterior has moved to where it does not hold.
pub(super) fn strain(density: &Density, transport: &Transport) -> Option<Finding> {
    let earlier = density.earlier.as_ref()?;
    let Expansion { determined, roughness, .. } = earlier.expansion;
    let moved = (earlier.departure_at(&transport.origin()).squared / determined).sqrt();
    // The error's third-order term may vanish, as a logit's does at 0, so its gradient may grow as the distance cubed.
    let error_variance = roughness * (moved.powi(3) - 1.0).max(0.0).powi(2);
    let far =
        (error_variance > MISLEADING_ROUGHNESS).then_some(Finding::FarFromExpansion { moved });
    far.or((roughness > DOUBTFUL_ROUGHNESS).then_some(Finding::RoughExpansion))
}
