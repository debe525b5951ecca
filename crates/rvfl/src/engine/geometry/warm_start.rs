//! Finds the geometry by rounds of: whiten, settle the weights, then move the scales with the
//! weights following. The scales so climb their marginal, not the joint density, whose mode has
//! every hierarchical weight at zero.

use super::curvature::{Cloud, information};
use super::scales::fit_scales;
use super::transport::ScaleSpread;
use super::{Roles, Transport, Whitening, initial};
use crate::density::{Anchor, Density};
use crate::error::fail;
use crate::optimize::{Search, maximize};
use crate::random::{Rng, matched_noise, noise};
use crate::stats::{mean, sd};
use crate::{Options, Result, Stage};
use rvfl_linalg::{Matrix, dot};

const MAX_ROUNDS: usize = 40;
const FIRST_SD: f64 = 0.1;

/// Fixed draws for the weights, so that each search sees a smooth objective.
fn fixed_noise(density: &Density, roles: &Roles, rng: &mut Rng) -> Matrix {
    let weights = density.layout.len() - roles.scales().len();
    let is_cheap = density.table.len() * weights.max(20) < 200_000;
    matched_noise(
        weights,
        if weights == 0 {
            1
        } else if is_cheap {
            32
        } else {
            8
        },
        rng,
    )
}

pub(crate) fn warm_start(
    density: &Density,
    roles: &Roles,
    options: &Options,
    rng: &mut Rng,
) -> Result<Transport> {
    let (globals, full_noise) = (roles.global_count(), fixed_noise(density, roles, rng));
    let mut cloud = Cloud { centre: initial::point(density, roles, rng)?, draws: None };
    let local_sds = vec![3.0 * FIRST_SD; roles.scales().len() - globals];
    let mut spread = ScaleSpread {
        root: Matrix::diagonal(&vec![FIRST_SD; globals]),
        log_determinant: globals as f64 * FIRST_SD.ln(),
        local_sds,
    };
    for round in 1.. {
        options.report(Stage::Search, round - 1, MAX_ROUNDS)?;
        let (was_noisy, before) = (cloud.draws.is_some(), cloud.centre.clone());
        let adapt = |whitening: Whitening| {
            whitening.adapted(density, roles, &cloud, &full_noise, &spread.global_sds())
        };
        // The first rounds are often outdated before their adaptation would be used.
        let whitening = Whitening::new(density, roles, &cloud)?;
        let whitening = if was_noisy { adapt(whitening) } else { whitening };
        let noise = if was_noisy {
            tolerable(density, &whitening, &before, &full_noise)
        } else {
            Matrix::zeros(full_noise.rows(), 1)
        };
        // A nudge breaks the symmetry of mixtures and of products of weights.
        let nudge = (round == 1).then(|| {
            self::noise(noise.rows(), 1, rng).values().iter().map(|value| 0.1 * value).collect()
        });
        let (centre, moved) = settle_weights(density, &whitening, &before, &noise, nudge)?;
        let [old, new] = [before, centre.clone()]
            .map(|centre| information(density, roles, &Cloud { centre, draws: None })[0]);
        let is_outdated =
            (new / old).ln().abs() > 1.0 || whitening.undetermined.is_some() && round < 3;
        if is_outdated && !was_noisy && round < MAX_ROUNDS / 2 {
            cloud.centre = centre;
            continue;
        }
        if let Some(coordinate) = whitening.undetermined.filter(|_| round > 4) {
            let name = density.schema.coordinate_name(density.program, coordinate);
            fail!(
                Numerical,
                "nothing determines `{name}` apart from the other parameters, so the posterior is improper; give it a proper prior"
            );
        }
        let whitening = if was_noisy { whitening } else { adapt(whitening) };
        let noise = tolerable(density, &whitening, &centre, &full_noise);
        let mut transport = Transport::new(density, roles, whitening, centre, spread, &noise);
        let is_near = fit_scales(density, &mut transport, &noise);
        let is_settled = was_noisy
            && is_near
            && moved < 2.0 + 0.03 * noise.rows() as f64
            && transport.whitening.undetermined.is_none();
        if is_settled || round == MAX_ROUNDS {
            return Ok(transport);
        }
        cloud = transport.cloud(&noise);
        spread = transport.spread;
    }
    unreachable!("the last round returns")
}

/// The geometry where some draws lie, for a guide that has moved far from its start.
pub(crate) fn around_draws(
    density: &Density,
    roles: &Roles,
    earlier: &Transport,
    standard: &Matrix,
    rng: &mut Rng,
) -> Result<Transport> {
    let (scales, noise) = (roles.scales().len(), fixed_noise(density, roles, rng));
    let (middle, mut spread) = (standard.mean_column(), earlier.spread.clone());
    for scale in 0..scales {
        let factor = sd(&standard.row(scale)).clamp(0.05, 20.0);
        match scale.checked_sub(roles.global_count()) {
            Some(local) => spread.local_sds[local] *= factor,
            None => {
                spread.root.col_mut(scale).iter_mut().for_each(|entry| *entry *= factor);
                spread.log_determinant += factor.ln();
            }
        }
    }
    let pinned = Matrix::from_fn(standard.rows(), standard.cols().min(32), |i, j| {
        if i < scales { middle[i] } else { standard[(i, j)] }
    });
    let cloud = Cloud {
        centre: earlier.forward(&Matrix::column(middle)).points.into_values(),
        draws: Some(earlier.forward(&pinned).points),
    };
    let whitening = adapted_whitening(density, roles, &cloud, &noise, &spread)?;
    let noise = tolerable(density, &whitening, &cloud.centre, &noise);
    let (centre, _) = settle_weights(density, &whitening, &cloud.centre, &noise, None)?;
    Ok(Transport::new(density, roles, whitening, centre, spread, &noise))
}

/// Carries a warm start on `sample` over to all rows, in few passes over them: one for each
/// curvature, and one for each Newton step. The sample answers every other question.
pub(crate) fn refine_on_all_rows(
    density: &Density,
    sample: &Density,
    roles: &Roles,
    pilot: &Transport,
    options: &Options,
    rng: &mut Rng,
) -> Result<Transport> {
    const ROUNDS: usize = 8;
    const NEWTON_PASSES: usize = 5;
    let noise = fixed_noise(density, roles, rng);
    // On all rows the posterior is narrower than the pilot's.
    let narrowing = (sample.table.len() as f64 / density.table.len() as f64).sqrt();
    let mut cloud =
        pilot.cloud(&Matrix::from_fn(noise.rows(), noise.cols(), |i, j| narrowing * noise[(i, j)]));
    let mut spread = pilot.spread.clone();
    for round in 1.. {
        options.report(Stage::Rows, round - 1, ROUNDS)?;
        let whitening = adapted_whitening(density, roles, &cloud, &noise, &spread)?;
        let stand_in_at = |centre: &[f64]| {
            Anchor::new(density, centre.to_vec()).estimate(density, sample.table.clone())
        };
        let (mut stand_in, mut centre) = (stand_in_at(&cloud.centre)?, cloud.centre);
        for _ in 0..NEWTON_PASSES {
            let gradient =
                stand_in.evaluate(&whitening.displace(&centre, &noise)).gradients.mean_column();
            let step = whitening.whiten(&Matrix::column(gradient));
            centre = whitening.displace(&centre, &step).into_values();
            if dot(step.values(), step.values()) < 2.0 + 0.5 * step.rows() as f64 {
                break;
            }
            stand_in = stand_in_at(&centre)?;
        }
        let mut transport = Transport::new(&stand_in, roles, whitening, centre, spread, &noise);
        if fit_scales(&stand_in, &mut transport, &noise) || round == ROUNDS {
            return Ok(transport);
        }
        cloud = transport.cloud(&noise);
        spread = transport.spread;
    }
    unreachable!("the last round returns")
}

fn adapted_whitening(
    density: &Density,
    roles: &Roles,
    cloud: &Cloud,
    noise: &Matrix,
    spread: &ScaleSpread,
) -> Result<Whitening> {
    Ok(Whitening::new(density, roles, cloud)?.adapted(
        density,
        roles,
        cloud,
        noise,
        &spread.global_sds(),
    ))
}

/// The noise, shrunk until the density falls no more than whitened draws can explain.
fn tolerable(density: &Density, whitening: &Whitening, centre: &[f64], noise: &Matrix) -> Matrix {
    let (mut noise, top) = (noise.clone(), density.values(&Matrix::column(centre.to_vec()))[0]);
    for _ in 0..40 {
        if mean(&density.values(&whitening.displace(centre, &noise)))
            > top - 10.0 - 2.0 * noise.rows() as f64
        {
            break;
        }
        noise.values_mut().iter_mut().for_each(|value| *value *= 0.6);
    }
    noise
}

/// The centre with its weights at their best on average over the noise, and the squared length of
/// their whitened move.
fn settle_weights(
    density: &Density,
    whitening: &Whitening,
    centre: &[f64],
    noise: &Matrix,
    nudge: Option<Vec<f64>>,
) -> Result<(Vec<f64>, f64)> {
    let mut objective = |shift: &[f64]| {
        let evaluation = density.evaluate(&whitening.displace(
            centre,
            &Matrix::from_fn(noise.rows(), noise.cols(), |i, j| shift[i] + noise[(i, j)]),
        ));
        Ok((
            mean(&evaluation.values),
            whitening.whiten(&Matrix::column(evaluation.gradients.mean_column())).into_values(),
        ))
    };
    let start = match nudge {
        Some(nudge) if objective(&nudge).is_ok_and(|(value, _): (f64, _)| value.is_finite()) => {
            nudge
        }
        _ => vec![0.0; noise.rows()],
    };
    let search = Search {
        evaluations: 30,
        tolerance: 0.002 + 0.001 * noise.rows() as f64,
        longest_step: f64::INFINITY,
    };
    let shift = maximize(&mut objective, start, &search)?.point;
    let moved = dot(&shift, &shift);
    Ok((whitening.displace(centre, &Matrix::column(shift)).into_values(), moved))
}
