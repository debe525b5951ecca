//! Says when a quantile regression will miss its share of new rows.

use super::Newton;
use crate::conditional::curvature::information;
use crate::transport::Transport;
use rvfl_core::{Finding, Warning};
use rvfl_lang::{Family, Law};
use rvfl_model::plan::{Site, Term};

/// A miss is reported once the smaller tail is this much too large.
const TOLERATED_EXCESS: f64 = 0.4;

/// A fit that determines d weights from n rows has a share near q − (q − ½) d / n of new rows below
/// its q quantile (Bai, Mei, Wang and Xiong 2021), however right its posterior is.
pub(super) fn undercoverage(newton: &Newton, transport: &Transport) -> Option<Warning> {
    let density = &newton.density;
    let program = &density.plan.program;
    let of_term = |term: &Term| {
        let Site::Observation(target) = term.site else { return None };
        let Law::Family(Family::AsymmetricLaplace, arguments) = &program.observations[target].law
        else {
            return None;
        };
        let quantile = program.constant(arguments[2])?;
        let around = transport.neighbourhood(&newton.noise);
        let determined = information(density, [term].into_iter(), &around);
        let rows: f64 = density.weights_of(target).values().iter().sum();
        let miss = (quantile - 0.5) * (determined / rows).min(1.0);
        (miss.abs() > TOLERATED_EXCESS * quantile.min(1.0 - quantile))
            .then(|| Finding::QuantileCoverage { quantile, expected_share: quantile - miss }.into())
    };
    density.plan.terms.iter().find_map(of_term)
}
