//! Splits the weights' precision at the centre into the parts that grow alike with the scales.

use super::Basis;
use super::build::{Group, finite, term_slopes, whitened};
use super::correlated::CorrelatedPrior;
use super::coupled::{Source, Sources};
use super::local::LocalEffect;
use crate::density::Density;
use crate::newton::curvature::Neighbourhood;
use crate::newton::precision::{BlockGaussian, Part};
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;

/// Some entries of one term, whose curvature grows alike.
struct Share {
    /// As [`Sources::exponents`].
    exponents: Vec<f64>,
    /// Rows of the part's root.
    rows: Vec<usize>,
    /// The weights whose slopes are its own.
    coordinates: Vec<usize>,
}

/// Each weight with a local scale has a share to itself, and the last is all the rest.
fn shares(
    part: &Part,
    rows: usize,
    coordinates: &[usize],
    exponents: &[f64],
    locals: &[LocalEffect],
) -> Vec<Share> {
    let mut shares = Vec::new();
    let mut rest = Share {
        exponents: exponents.to_vec(),
        rows: Vec::new(),
        coordinates: coordinates.to_vec(),
    };
    for row in 0..rows {
        let is_weight = matches!(part, Part::Diagonal(weights) if weights[row] > 0.0);
        let mut own = exponents.to_vec();
        for local in
            locals.iter().filter(|local| is_weight && local.sd_exponents[coordinates[row]] != 0.0)
        {
            own[local.scales[coordinates[row]]] = -2.0 * local.sd_exponents[coordinates[row]];
        }
        match own == exponents {
            true => rest.rows.push(row),
            false => shares.push(Share {
                exponents: own,
                rows: vec![row],
                coordinates: vec![coordinates[row]],
            }),
        }
    }
    shares.push(rest);
    shares
}

/// The rows' source has what is left of the precision, and pulls against all the others.
pub(super) fn sources(
    density: &Density,
    groups: &[Group],
    locals: &[LocalEffect],
    correlated: Vec<CorrelatedPrior>,
    gaussians: &[BlockGaussian],
    basis: &Basis,
    around: &Neighbourhood,
) -> Sources {
    let centre = &around.centre;
    let draws = &around.draws.clone().unwrap_or_else(|| Matrix::column(centre.clone()));
    let plan = density.plan;
    let scales = plan.scale_coordinates().len();
    let size = plan.size() - scales;
    let exponents_of =
        |group: &Group| [&group.exponents[..], &vec![0.0; scales - plan.globals.len()]].concat();

    let mut sources = Vec::new();
    let mut exponents = Vec::new();
    for (group, &term) in
        groups.iter().flat_map(|group| group.terms.iter().map(move |term| (group, term)))
    {
        if correlated.iter().any(|own| own.site == plan.terms[term].site) {
            continue;
        }
        // A slope goes to the first share that claims it.
        let mut slopes = term_slopes(density, &[term], draws);
        let mut first = 0;
        for (block, gaussian) in plan.blocks.iter().zip(gaussians) {
            let coordinates = &block.columns.coordinates;
            for (_, part) in gaussian.parts.iter().filter(|(own, _)| *own == term) {
                let root = whitened(&gaussian.root, part);
                for share in shares(part, root.rows(), coordinates, &exponents_of(group), locals) {
                    let mut claimed = vec![0.0; plan.size()];
                    share
                        .coordinates
                        .iter()
                        .for_each(|&i| claimed[i] = std::mem::take(&mut slopes[i]));
                    let padded = Matrix::from_fn(share.rows.len(), size, |row, i| {
                        match i.checked_sub(first) {
                            Some(own) if own < root.cols() => root[(share.rows[row], own)],
                            _ => 0.0,
                        }
                    });
                    exponents.push(share.exponents);
                    sources.push(Source {
                        precision: padded.view().gram(),
                        pull: finite(basis.whiten(claimed)),
                    });
                }
            }
            first += coordinates.len();
        }
    }
    let mut of_rows =
        Source { precision: Matrix::diagonal(&vec![1.0; size]), ..Source::none(size) };
    sources.iter().for_each(|source| of_rows.add(-1.0, source));
    let mut later = Vec::new();
    for prior in &correlated {
        let strengths = prior.strengths(&Array::column(centre.to_vec()));
        for (source, strength) in prior.sources(basis, centre, size).into_iter().zip(strengths) {
            of_rows.add(-strength.values()[0], &source);
            later.push(source);
        }
    }
    exponents.push(exponents_of(&groups[0]));
    sources.push(of_rows);
    sources.extend(later);
    Sources { all: sources, exponents, correlated }
}
