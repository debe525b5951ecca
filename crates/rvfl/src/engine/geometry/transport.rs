//! The map from standard coordinates to the model's unconstrained ones.
//!
//! Standard coordinates are ordered global scales, local scales, weights. With δ the change in the
//! global scales, group g's curvature is multiplied by c = exp(exponents · δ). Along basis vector i
//! the weights then have precision p = Σ c · share and mean Σ c · pull / p + drift · δ.

use super::curvature::Cloud;
use super::{Roles, Whitening};
use crate::density::{Density, Evaluation, Site};
use rvfl_linalg::{Matrix, add_scaled, dot};

/// How widely the scales are thought to vary.
#[derive(Debug, Clone)]
pub(super) struct ScaleSpread {
    /// A square root of the global scales' covariance.
    pub root: Matrix,
    pub log_determinant: f64,
    pub local_sds: Vec<f64>,
}

impl ScaleSpread {
    pub fn global_sds(&self) -> Vec<f64> {
        (0..self.root.rows())
            .map(|scale| self.root.row(scale))
            .map(|row| dot(&row, &row).sqrt())
            .collect()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Transport {
    pub(super) whitening: Whitening,
    pub(super) centre: Vec<f64>,
    pub(super) spread: ScaleSpread,
    /// The change in the global scales at the origin of the standard coordinates.
    pub(super) offset: Vec<f64>,
    scales: Vec<usize>,
    is_linear: Vec<bool>,
    /// Each group's gradient at the centre, in the basis; they sum to zero.
    pulls: Vec<Vec<f64>>,
    /// How the weights' mean moves with each global scale, beyond what the pulls explain.
    drifts: Vec<Vec<f64>>,
}

/// The weights' distribution for one value of the global scales.
struct Conditional {
    change: Vec<f64>,
    strengths: Vec<f64>,
    precisions: Vec<f64>,
    means: Vec<f64>,
}

/// Points with what is needed to carry gradients back from them.
pub(crate) struct Mapped {
    pub points: Matrix,
    pub log_determinants: Vec<f64>,
    conditionals: Vec<Conditional>,
    /// The factor that gains put on each coordinate, if there are any.
    factors: Option<Matrix>,
}

impl Transport {
    /// `centre` must have the weights at their best for its scales, on average over `noise`.
    pub(super) fn new(
        density: &Density,
        roles: &Roles,
        whitening: Whitening,
        centre: Vec<f64>,
        spread: ScaleSpread,
        noise: &Matrix,
    ) -> Self {
        let cloud = whitening.displace(&centre, noise);
        let mut pulls = vec![vec![0.0; noise.rows()]];
        for group in &whitening.groups[1..] {
            let sites: Vec<Site> = group.priors.iter().copied().map(Site::Prior).collect();
            let pull = finite(
                whitening
                    .whiten(&Matrix::column(
                        density.evaluate_sites(&cloud, &sites).gradients.mean_column(),
                    ))
                    .into_values(),
            );
            add_scaled(&mut pulls[0], -1.0, &pull);
            pulls.push(pull);
        }
        let (offset, is_linear) = (
            vec![0.0; roles.globals.len()],
            roles.globals.iter().map(|global| global.is_linear).collect(),
        );
        let mut transport = Self {
            whitening,
            centre,
            spread,
            offset,
            scales: roles.scales(),
            is_linear,
            pulls,
            drifts: Vec::new(),
        };
        if noise.rows() > 0 {
            let steps = transport.spread.global_sds().into_iter().map(|sd| sd.min(0.5)).enumerate();
            transport.drifts = steps
                .map(|(scale, step)| transport.measure_drift(density, scale, step, noise))
                .collect();
        }
        transport
    }

    /// The Newton step that the weights still need on either side of the centre, per unit of scale.
    fn measure_drift(
        &self,
        density: &Density,
        scale: usize,
        step: f64,
        noise: &Matrix,
    ) -> Vec<f64> {
        let [behind, ahead] = [-step, step].map(|step| {
            let change: Vec<f64> = (0..self.offset.len())
                .map(|other| if other == scale { step } else { 0.0 })
                .collect();
            let mapped = self.map(
                vec![change; noise.cols()],
                &Matrix::zeros(self.spread.local_sds.len(), noise.cols()),
                noise.view(),
            );
            let mut gradients = density.evaluate(&mapped.points).gradients;
            mapped.apply_factors(&mut gradients);
            let slopes =
                self.whitening.whiten(&Matrix::column(gradients.mean_column())).into_values();
            slopes
                .iter()
                .zip(&mapped.conditionals[0].precisions)
                .map(|(slope, precision)| slope / precision)
                .collect::<Vec<_>>()
        });
        let span = self.lever(scale, step).0 - self.lever(scale, -step).0;
        finite(ahead.iter().zip(behind).map(|(ahead, behind)| (ahead - behind) / span).collect())
    }

    /// What the drift multiplies, and its derivative.
    fn lever(&self, scale: usize, change: f64) -> (f64, f64) {
        if self.is_linear[scale] { (change.exp_m1(), change.exp()) } else { (change, 1.0) }
    }

    pub fn size(&self) -> usize {
        self.centre.len()
    }

    fn conditional(&self, change: Vec<f64>) -> Conditional {
        let groups = &self.whitening.groups;
        let strengths: Vec<f64> =
            groups.iter().map(|group| dot(&group.exponents, &change).exp()).collect();
        let (mut precisions, mut means) =
            (vec![0.0; self.pulls[0].len()], vec![0.0; self.pulls[0].len()]);
        for ((group, pull), &strength) in groups.iter().zip(&self.pulls).zip(&strengths) {
            add_scaled(&mut precisions, strength, &group.shares);
            add_scaled(&mut means, strength, pull);
        }
        means.iter_mut().zip(&precisions).for_each(|(mean, precision)| *mean /= precision);
        Conditional { change, strengths, precisions, means }
    }

    pub fn forward(&self, standard: &Matrix) -> Mapped {
        let (globals, scales) = (self.offset.len(), self.scales.len());
        let mut changes = self.spread.root.view().times(standard.view().rows(0..globals));
        changes.change_columns(&|_, change| add_scaled(change, 1.0, &self.offset));
        let mut locals = standard.view().rows(globals..scales).to_matrix();
        locals.scale_rows(&self.spread.local_sds);
        self.map(
            changes.columns().map(<[f64]>::to_vec).collect(),
            &locals,
            standard.view().rows(scales..standard.rows()),
        )
    }

    fn map(&self, changes: Vec<Vec<f64>>, locals: &Matrix, weights: rvfl_linalg::View) -> Mapped {
        let conditionals: Vec<Conditional> =
            changes.into_iter().map(|change| self.conditional(change)).collect();
        let mut amounts = weights.to_matrix();
        amounts.change_columns(&|draw, amounts| {
            let Conditional { change, precisions, means, .. } = &conditionals[draw];
            amounts.iter_mut().zip(precisions).zip(means).for_each(
                |((amount, precision), mean)| *amount = mean + *amount / precision.sqrt(),
            );
            self.drifts.iter().enumerate().for_each(|(scale, drift)| {
                add_scaled(amounts, self.lever(scale, change[scale]).0, drift)
            });
        });
        let mut points = self.whitening.displace(&self.centre, &amounts);
        points.change_columns(&|draw, point| {
            let changes = conditionals[draw].change.iter().chain(locals.col(draw));
            self.scales.iter().zip(changes).for_each(|(&scale, change)| point[scale] += change);
        });
        let constant = self.whitening.log_determinant
            + self.spread.log_determinant
            + self.spread.local_sds.iter().map(|sd| sd.ln()).sum::<f64>();
        // Logarithms are slow, and a product of this many precisions cannot overflow.
        let log_product = |precisions: &[f64]| {
            precisions.chunks(8).map(|chunk| chunk.iter().product::<f64>().ln()).sum::<f64>()
        };
        let log_determinants = conditionals
            .iter()
            .map(|conditional| constant - 0.5 * log_product(&conditional.precisions))
            .collect();
        let mut mapped = Mapped { points, log_determinants, conditionals, factors: None };
        if !self.whitening.gains.is_empty() {
            let mut logs = Matrix::zeros(self.size(), amounts.cols());
            for (draw, point) in mapped.points.columns().enumerate() {
                self.whitening.gains.iter().for_each(|gain| {
                    logs[(gain.weight, draw)] +=
                        gain.exponent * (point[gain.scale] - self.centre[gain.scale])
                });
                mapped.log_determinants[draw] += logs.col(draw).iter().sum::<f64>();
            }
            logs.values_mut().iter_mut().for_each(|log| *log = log.exp());
            mapped
                .points
                .values_mut()
                .iter_mut()
                .zip(logs.values())
                .for_each(|(value, factor)| *value *= factor);
            mapped.factors = Some(logs);
        }
        mapped
    }

    /// The density in standard coordinates. Its change of variables counts if the density's do.
    pub fn evaluate(&self, density: &Density, standard: &Matrix) -> Evaluation {
        let (mapped, volume) = (self.forward(standard), f64::from(density.jacobians));
        let Evaluation { mut values, mut gradients } = density.evaluate(&mapped.points);
        add_scaled(&mut values, volume, &mapped.log_determinants);
        gradients.change_columns(&|draw, gradient| {
            for gain in &self.whitening.gains {
                gradient[gain.scale] += gain.exponent
                    * (gradient[gain.weight] * mapped.points[(gain.weight, draw)] + volume);
            }
        });
        mapped.apply_factors(&mut gradients);
        let (by_amount, globals, scales) =
            (self.whitening.whiten(&gradients), self.offset.len(), self.scales.len());
        let mut by_standard = Matrix::zeros(self.size(), standard.cols());
        by_standard.change_columns(&|draw, out| {
            let Conditional { change, strengths, precisions, means } = &mapped.conditionals[draw];
            let (by_amount, noise) = (by_amount.col(draw), &standard.col(draw)[scales..]);
            let (mut by_pull, mut by_precision) = (vec![0.0; noise.len()], vec![0.0; noise.len()]);
            for i in 0..noise.len() {
                let sd = precisions[i].sqrt().recip();
                out[scales + i] = by_amount[i] * sd;
                by_pull[i] = by_amount[i] * sd * sd;
                by_precision[i] =
                    -by_pull[i] * (means[i] + 0.5 * noise[i] * sd) - 0.5 * volume * sd * sd;
            }
            let mut by_change: Vec<f64> =
                self.scales.iter().map(|&scale| gradients[(scale, draw)]).collect();
            for ((group, pull), strength) in
                self.whitening.groups.iter().zip(&self.pulls).zip(strengths)
            {
                add_scaled(
                    &mut by_change,
                    strength * (dot(&by_pull, pull) + dot(&by_precision, &group.shares)),
                    &group.exponents,
                );
            }
            self.drifts.iter().enumerate().for_each(|(scale, drift)| {
                by_change[scale] += self.lever(scale, change[scale]).1 * dot(by_amount, drift)
            });
            (0..globals)
                .for_each(|scale| out[scale] = dot(self.spread.root.col(scale), &by_change));
            (globals..scales).for_each(|scale| {
                out[scale] = self.spread.local_sds[scale - globals] * by_change[scale]
            });
        });
        Evaluation { values, gradients: by_standard }
    }

    /// The origin, with draws of the weights alone around it.
    pub(super) fn cloud(&self, noise: &Matrix) -> Cloud {
        Cloud {
            centre: self.origin(),
            draws: Some(self.forward(&self.standard(&[], noise)).points),
        }
    }

    /// Standard coordinates with these leading scales, the others at zero, and this noise.
    pub(super) fn standard(&self, scales: &[f64], noise: &Matrix) -> Matrix {
        let first = self.size() - noise.rows();
        Matrix::from_fn(self.size(), noise.cols(), |i, j| {
            if i < first { scales.get(i).copied().unwrap_or(0.0) } else { noise[(i - first, j)] }
        })
    }

    /// The point at the origin of the standard coordinates.
    pub fn origin(&self) -> Vec<f64> {
        self.forward(&Matrix::zeros(self.size(), 1)).points.into_values()
    }
}

impl Mapped {
    fn apply_factors(&self, gradients: &mut Matrix) {
        for factors in self.factors.iter() {
            gradients
                .values_mut()
                .iter_mut()
                .zip(factors.values())
                .for_each(|(slope, factor)| *slope *= factor);
        }
    }
}

/// The values, or zeros if any is not finite: the map is valid either way.
fn finite(values: Vec<f64>) -> Vec<f64> {
    if values.iter().all(|value| value.is_finite()) { values } else { vec![0.0; values.len()] }
}
