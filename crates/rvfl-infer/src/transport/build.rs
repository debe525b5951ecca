//! Makes a transport from the weights' Gaussian at one value of the scales.

use super::{ScaleSpread, Transport};
use crate::conditional::curvature::{self, Neighbourhood};
use crate::conditional::precision::Conditional;
use crate::conditional::{self, Basis, Diagonal, Exact, Origin, Strengths};
use crate::density::Density;
use crate::posterior::suits_draws;
use rvfl_linalg::{Matrix, add_scaled, dot};
use rvfl_model::number::Array;
use rvfl_model::plan::{Plan, Scale, Term};
use std::sync::Arc;

/// Turning a basis costs an eigendecomposition. These are the sums of the blocks' cubed widths up to
/// which that is done in every round, and in one that may be the last.
const CHEAP_TO_TURN: usize = 200_usize.pow(3);
pub const WORTH_TURNING: usize = 800_usize.pow(3);
/// A factorisation at each draw may cost this many times the density, and a third of a millisecond more.
const EXACT_MULTIPLE: usize = 3;
const EXACT_ALLOWANCE: usize = 1_000_000;

pub struct Start<'a> {
    pub conditional: Conditional,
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
        let Start { mut conditional, mut basis, centre, noise } = start;
        let plan = density.plan;
        let mut change = centre.clone();
        add_scaled(&mut change, -1.0, &conditional.centre);
        conditional.parts.recentre(&Matrix::column(change));
        let exact = exact(density, &conditional);
        let Conditional { mut gaussians, parts, .. } = conditional;

        let draws = basis.displace(&centre, Array::from(noise.clone())).into_matrix();
        let around = Neighbourhood { centre: centre.clone(), draws: Some(draws) };
        let measure = |terms: &[&Term]| {
            plan.globals.iter().map(|scale| exponent(thinned, terms, &around, scale)).collect()
        };
        let mut strengths =
            Strengths::new(plan, &centre, &parts, density.share_of_rows_at_hand(), &measure);
        let scales = plan.scale_coordinates();
        let exponents = strengths.exponents(&parts, plan.globals.len(), scales.len());
        if exact.is_none() {
            let mut variances = vec![0.0; plan.size()];
            for gaussian in &gaussians {
                gaussian
                    .rows
                    .columns
                    .coordinates
                    .iter()
                    .zip(&gaussian.variances)
                    .for_each(|(&i, &variance)| variances[i] = variance);
            }
            strengths.decentre(plan, &parts, &variances);
        }

        // A mixture of Gaussians is read off the diagonal form.
        let diagonal = (exact.is_none() || !suits_draws(plan)).then(|| {
            let work: usize =
                plan.blocks.iter().map(|block| block.columns.partition.dense.pow(3)).sum();
            if work <= if may_be_last { WORTH_TURNING } else { CHEAP_TO_TURN } {
                conditional::turn(&mut gaussians, &parts, &exponents, &spread.global_sds());
                basis = Basis::new(plan.size(), &gaussians, density.precision);
            }
            Diagonal::new(plan.size(), &gaussians, basis.clone(), &parts).into()
        });

        let mut scale_positions = vec![usize::MAX; plan.size()];
        scales
            .into_iter()
            .enumerate()
            .for_each(|(position, scale)| scale_positions[scale] = position);
        let mut transport = Self {
            strengths: strengths.into(),
            exponents: exponents.into(),
            exact,
            diagonal,
            drifts: Matrix::zeros(noise.rows(), plan.globals.len()).into(),
            shifts: None,
            offset: vec![0.0; plan.globals.len()],
            scale_positions: scale_positions.into(),
            suits_single: gaussians.iter().all(|gaussian| gaussian.suits_single_products),
            roots: Arc::new(gaussians.into_iter().map(|gaussian| gaussian.root).collect()),
            centre,
            basis,
            spread,
            safe_width: (dot(noise.values(), noise.values()) / noise.values().len().max(1) as f64)
                .sqrt(),
        };
        transport.measure_drifts(density);
        transport
    }
}

/// Zero for a scale that the terms do not read, or that only multiplies weights which the transport divides by it.
fn exponent(density: &Density, terms: &[&Term], around: &Neighbourhood, scale: &Scale) -> f64 {
    let Plan { program, priors, .. } = density.plan;
    let is_read = terms.iter().any(|term| term.parameters.contains(&scale.parameter));
    if !is_read || priors.is_multiplier(program, scale.parameter) {
        return 0.0;
    }
    curvature::exponent(density, terms, around, scale.coordinates.start)
}

/// `None` where one basis diagonalises the precision at every value of the scales, or where factoring is too dear.
fn exact(
    density: &Density,
    Conditional { gaussians, parts, .. }: &Conditional,
) -> Option<Arc<Exact>> {
    let plan = density.plan;
    let learnt = |block: &rvfl_model::plan::Block| {
        let terms = parts.0.iter().filter_map(|part| match part.origin {
            Origin::Term(term) => Some(&plan.terms[term]),
            Origin::Process(process) => {
                Some(&plan.terms[plan.program.processes[process].parameter])
            }
            Origin::Correlated(_) => None,
        });
        let is_read =
            |term: &&Term| term.parameters.iter().any(|read| block.parameters.contains(read));
        terms.filter(is_read).filter(|term| plan.follows_scales(term)).count()
    };
    // Only a dense basis can be turned, and only to one prior.
    let is_needed = parts.0.iter().any(|part| part.is_compound())
        || plan
            .blocks
            .iter()
            .any(|block| learnt(block) > usize::from(block.columns.partition.sparse == 0));
    let most = EXACT_MULTIPLE * density.work() + EXACT_ALLOWANCE;
    if !is_needed || Exact::least_work(plan) > most {
        return None;
    }
    let rows: Vec<_> = gaussians.iter().map(|gaussian| &gaussian.rows).collect();
    let exact = Exact::new(plan, &rows, None, parts);
    (exact.work() <= most && exact.factor(&parts.at_centre()).is_some()).then(|| exact.into())
}
