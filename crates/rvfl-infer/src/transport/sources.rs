//! Splits the weights' precision at the centre into the parts that grow alike with the scales.

use super::Basis;
use super::build::{Group, finite, term_slopes, whitened};
use super::coupled::Source;
use super::local::LocalEffect;
use crate::density::Density;
use crate::newton::precision::{BlockGaussian, Part};
use rvfl_linalg::{Matrix, add_scaled};

/// Some entries of one term, whose curvature grows alike.
struct Share {
    /// As [`Source::exponents`].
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

/// The rows' source is last. It has what is left of the precision, and pulls against all the others.
pub(super) fn sources(
    density: &Density,
    groups: &[Group],
    locals: &[LocalEffect],
    gaussians: &[BlockGaussian],
    basis: &Basis,
    draws: &Matrix,
) -> Vec<Source> {
    let plan = density.plan;
    let scales = plan.scale_coordinates().len();
    let size = plan.size() - scales;
    let exponents_of =
        |group: &Group| [&group.exponents[..], &vec![0.0; scales - plan.globals.len()]].concat();
    let mut sources = Vec::new();
    for (group, &term) in
        groups.iter().flat_map(|group| group.terms.iter().map(move |term| (group, term)))
    {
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
                    sources.push(Source {
                        exponents: share.exponents,
                        precision: padded.view().gram(),
                        pull: finite(basis.whiten(claimed)),
                    });
                }
            }
            first += coordinates.len();
        }
    }
    let mut of_rows = Source {
        exponents: exponents_of(&groups[0]),
        precision: Matrix::diagonal(&vec![1.0; size]),
        pull: vec![0.0; size],
    };
    for source in &sources {
        add_scaled(of_rows.precision.values_mut(), -1.0, source.precision.values());
        add_scaled(&mut of_rows.pull, -1.0, &source.pull);
    }
    sources.push(of_rows);
    sources
}
