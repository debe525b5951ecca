//! Learns how the weights' Gaussian moves with the scales.

use super::correlated::CorrelatedPrior;
use super::coupled::{self, Coupled};
use super::exponents::Probe;
use super::local::local_effects;
use super::sources::sources;
use super::{Basis, Gain, ScaleSpread, Transport};
use crate::density::{Density, differentiate};
use crate::newton::curvature::Neighbourhood;

use crate::newton::precision::{BlockGaussian, Part};
use rayon::prelude::*;
use rvfl_core::stats::arg_max;
use rvfl_linalg::{Eigen, Matrix, Root, add_scaled, dot};
use rvfl_model::number::Array;
use rvfl_model::plan::{Plan, Term};
use std::sync::Arc;

/// Turning a basis costs an eigendecomposition. These are the sums of the blocks' cubed widths up to
/// which that is done in every round, and in one that may be the last.
const CHEAP_TO_TURN: usize = 200_usize.pow(3);
const WORTH_TURNING: usize = 800_usize.pow(3);

/// Terms whose curvature grows alike with the global scales.
pub(super) struct Group {
    /// Their positions; none for the first group, which is the rows'.
    pub terms: Vec<usize>,
    pub exponents: Vec<f64>,
}

/// The weights' Gaussian at one value of the scales.
pub struct Start<'a> {
    pub gaussians: Vec<BlockGaussian>,
    pub basis: Basis,
    /// It should have the weights at their best for its scales, on average over `noise`.
    pub centre: Vec<f64>,
    pub noise: &'a Matrix,
}

impl Transport {
    /// `thinned` is the density on a few rows.
    pub fn new(
        [density, thinned]: [&Density; 2],
        start: Start,
        spread: ScaleSpread,
        may_be_last: bool,
    ) -> Self {
        let Start { mut gaussians, mut basis, centre, noise } = start;
        let plan = density.plan;
        let draw =
            |basis: &Basis| basis.displace(&centre, Array::from(noise.clone())).into_matrix();
        let draws = draw(&basis);
        let probes: Vec<Probe> =
            plan.globals.iter().map(|scale| Probe::new(thinned, scale, &centre, &draws)).collect();
        let groups = groups(density, &probes);
        let locals = local_effects(thinned, &centre, &draws);
        let gains = |is_partial: bool| {
            let of_locals = locals.iter().map(|own| own.gain(is_partial));
            global_gains(plan, &probes).into_iter().chain(of_locals).collect::<Vec<_>>()
        };

        let work: usize =
            plan.blocks.iter().map(|block| block.columns.partition.dense.pow(3)).sum();
        if work <= if may_be_last { WORTH_TURNING } else { CHEAP_TO_TURN } {
            let rates = rates(plan, &groups, &spread.global_sds());
            gaussians.par_iter_mut().for_each(|gaussian| turn(gaussian, &rates));
            basis = Basis::new(density, &gaussians);
        }
        let shares: Vec<Matrix> =
            gaussians.par_iter().map(|gaussian| shares(gaussian, &groups)).collect();
        let learned = groups[1..].iter().filter(|own| own.exponents.iter().any(|own| *own != 0.0));
        let is_coupled = (learned.count() > 1 || !locals.is_empty())
            && (1..=coupled::MOST_WEIGHTS).contains(&noise.rows());
        let coupling = (is_coupled && may_be_last).then(|| {
            let gains = gains(false);
            // A gain would rescale the weights that such a prior reads.
            let terms = plan.terms.iter().filter(|_| gains.is_empty());
            let correlated =
                terms.filter_map(|term| CorrelatedPrior::recognize(plan, term)).collect();
            let around = Neighbourhood { centre: centre.clone(), draws: Some(draw(&basis)) };
            Arc::new(Coupled::new(
                sources(density, &groups, &locals, correlated, &gaussians, &basis, &around),
                gains,
            ))
        });
        let empty = Matrix::zeros(0, groups.len());
        let mut scale_positions = vec![usize::MAX; plan.size()];
        plan.scale_coordinates()
            .into_iter()
            .enumerate()
            .for_each(|(position, own)| scale_positions[own] = position);
        let mut transport = Self {
            exponents: Arc::new(Matrix::from_fn(groups.len(), probes.len(), |group, scale| {
                groups[group].exponents[scale]
            })),
            shares: Arc::new(Matrix::stacked(&shares.iter().chain([&empty]).collect::<Vec<_>>())),
            pulls: Arc::new(pulls(density, &groups, &basis, &draw(&basis))),
            drifts: Arc::new(Matrix::zeros(noise.rows(), probes.len())),
            is_linear: Array::column(
                plan.globals.iter().map(|scale| f64::from(scale.is_linear)).collect(),
            ),
            offset: vec![0.0; probes.len()],
            scale_positions: scale_positions.into(),
            basis_log_determinant: gaussians.iter().map(|gaussian| gaussian.log_determinant).sum(),
            suits_single: gaussians.iter().all(|gaussian| gaussian.suits_single_products),
            roots: Arc::new(gaussians.into_iter().map(|gaussian| gaussian.root).collect()),
            centre: centre.clone(),
            basis,
            spread,
            gains: gains(true),
            coupling,
            is_coupled: false,
            safe_width: (dot(noise.values(), noise.values()) / noise.values().len().max(1) as f64)
                .sqrt(),
        };
        transport.drifts = Arc::new(transport.measure_drifts(density));
        transport
    }
}

fn groups(density: &Density, probes: &[Probe]) -> Vec<Group> {
    let plan = density.plan;
    let exponents =
        |terms: &[&Term]| probes.iter().map(|probe| probe.of(terms)).collect::<Vec<f64>>();
    let by_row: Vec<&Term> = plan.terms.iter().filter(|term| term.is_by_row()).collect();
    // The curvature of an expansion of earlier rows does not change with the scales.
    let share = density.share_of_rows_at_hand();
    let of_rows = exponents(&by_row).into_iter().map(|exponent| share * exponent).collect();
    let mut groups = vec![Group { terms: Vec::new(), exponents: of_rows }];
    for (position, term) in plan
        .terms
        .iter()
        .enumerate()
        .filter(|(_, term)| !term.is_by_row() && !term.predictors.is_empty())
    {
        let exponents = exponents(&[term]);
        let is_alike = |group: &&mut Group| {
            group.exponents.iter().zip(&exponents).all(|(a, b)| (a - b).abs() < 1e-3)
        };
        match groups[1..].iter_mut().find(is_alike) {
            Some(group) => group.terms.push(position),
            None => groups.push(Group { terms: vec![position], exponents }),
        }
    }
    groups
}

fn global_gains(plan: &Plan, probes: &[Probe]) -> Vec<Gain> {
    let gain = |(scale, probe): (usize, &Probe)| Gain {
        scales: vec![scale; plan.size()].into(),
        exponents: Array::column(
            (0..plan.size()).map(|own| probe.gains[plan.layout.owner(own)]).collect(),
        ),
    };
    probes
        .iter()
        .enumerate()
        .filter(|(_, probe)| probe.gains.iter().any(|gain| *gain != 0.0))
        .map(gain)
        .collect()
}

/// A part's curvature along the dense basis vectors is this matrix's Gram matrix.
pub(super) fn whitened(root: &Root, part: &Part) -> Matrix {
    let (mut rows, weights) = match part {
        Part::Diagonal(weights) => (root.dense().t().to_matrix(), weights),
        Part::Rows(design, weights) => (root.whiten(design.clone()).dense, weights),
    };
    rows.scale_rows(&weights[..rows.rows()].iter().map(|weight| weight.sqrt()).collect::<Vec<_>>());
    rows
}

/// For each term, how fast its curvature gains on the rows' along one direction of the scales. That is
/// nearly the prior scale that is least sure, whose funnel is deepest; the others only break its ties.
fn rates(plan: &Plan, groups: &[Group], sds: &[f64]) -> Vec<f64> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    /// Their part in the basis is then too small to show when the first scale shrinks a hundredfold.
    const SECONDARY: f64 = 0.003;
    let sets_prior = |scale: usize| groups[1..].iter().any(|group| group.exponents[scale] != 0.0);
    let doubts: Vec<f64> =
        (0..sds.len()).map(|own| sds[own] * f64::from(sets_prior(own))).collect();
    let along = |scale: usize| match scale == arg_max(&doubts) {
        true => 1.0,
        false => SECONDARY * (0.5 + ((scale + 1) as f64 * GOLDEN).fract()),
    };
    let direction: Vec<f64> = (0..sds.len()).map(along).collect();
    let mut rates = vec![0.0; plan.terms.len()];
    for group in groups {
        let rate = dot(&group.exponents, &direction) - dot(&groups[0].exponents, &direction);
        group.terms.iter().for_each(|&term| rates[term] = rate);
    }
    rates
}

/// Turns a dense basis to the eigenvectors of the precision's change at these rates. With one
/// learned prior scale and one noise scale, the precision then stays exactly diagonal.
fn turn(gaussian: &mut BlockGaussian, rates: &[f64]) {
    /// Far above rounding errors, and far below the rates.
    const TIE_BREAK: f64 = 1e-4;
    let root = &mut gaussian.root;
    let size = root.partition().dense;
    let changing: Vec<_> = gaussian.parts.iter().filter(|(term, _)| rates[*term] != 0.0).collect();
    if changing.is_empty() || size == 0 {
        return;
    }
    let mut change = Matrix::zeros(size, size);
    for (term, part) in changing {
        add_scaled(change.values_mut(), rates[*term], whitened(root, part).view().gram().values());
    }
    // Directions that the data leave alone are tied. Rounding, and so the units, must not pick among them.
    (0..size).for_each(|own| change[(own, own)] += TIE_BREAK * own as f64 / size as f64);
    let Some(eigen) = Eigen::new(&change) else { return };
    // What the data determine comes first, where draws are matched most closely.
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| eigen.values[a].abs().total_cmp(&eigen.values[b].abs()));
    root.rotate(&eigen.signed().pick_cols(&order));
}

/// Each group's share of the precision along each of a block's basis vectors.
fn shares(gaussian: &BlockGaussian, groups: &[Group]) -> Matrix {
    let root: &Root = &gaussian.root;
    let width = root.partition().width();
    let mut shares = Matrix::zeros(width, groups.len());
    let mut rest = vec![1.0; width];
    for (index, group) in groups.iter().enumerate() {
        let mut penalties = vec![0.0; width];
        for (_, part) in gaussian.parts.iter().filter(|(term, _)| group.terms.contains(term)) {
            match part {
                Part::Diagonal(own) => add_scaled(&mut penalties, 1.0, own),
                Part::Rows(design, weights) => add_scaled(
                    shares.col_mut(index),
                    1.0,
                    &root.whiten(design.clone()).squared().column_sums(weights, width),
                ),
            }
        }
        if penalties.iter().any(|penalty| *penalty != 0.0) {
            add_scaled(shares.col_mut(index), 1.0, &root.penalty_shares(&penalties));
        }
        add_scaled(&mut rest, -1.0, shares.col(index));
    }
    shares.col_mut(0).iter_mut().zip(rest).for_each(|(share, rest)| *share = rest.max(0.0));
    shares
}

/// At the weights' best, the rows pull against all the other groups together.
fn pulls(density: &Density, groups: &[Group], basis: &Basis, draws: &Matrix) -> Matrix {
    let mut pulls = Matrix::column(basis.whiten(vec![0.0; draws.rows()]));
    for group in &groups[1..] {
        let pull = finite(basis.whiten(term_slopes(density, &group.terms, draws)));
        add_scaled(pulls.col_mut(0), -1.0, &pull);
        pulls.append(&pull);
    }
    pulls
}

/// The mean gradient of the terms at these positions.
pub(super) fn term_slopes(density: &Density, terms: &[usize], draws: &Matrix) -> Vec<f64> {
    let is_own = |term: &Term| terms.iter().any(|&own| density.plan.terms[own].site == term.site);
    differentiate(draws, |points| density.sum(&points, is_own)).gradients.mean_column()
}

/// The values, or zeros if any is not finite: the map is valid either way.
pub(super) fn finite(values: Vec<f64>) -> Vec<f64> {
    if values.iter().all(|value| value.is_finite()) { values } else { vec![0.0; values.len()] }
}
