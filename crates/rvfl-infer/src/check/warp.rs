//! Corrects a guide's global scales from chains that started at its draws.

use crate::density::Density;
use rvfl_core::stats::{mean, normal_quantile, sorted};
use rvfl_linalg::{Matrix, dot};

/// Beyond this, the longer tail would reach further than short chains can vouch for.
const LARGEST_SKEW: f64 = 0.5;

/// A change to the noise behind each global scale.
///
/// Where the weights are not quite Gaussian, the ELBO's best scales are biased: a Student-t's scale
/// comes out too large, for one. The chains show by how much, and the scales are few enough to
/// correct from them. The weights follow through the transport.
#[derive(Debug, Default)]
pub struct Warps(Vec<Warp>);

/// Tukey's g-distribution, as a function of a standard normal. Without its skew, one long tail would
/// stretch the other too.
#[derive(Debug, Clone, Copy)]
struct Warp {
    shift: f64,
    log_stretch: f64,
    skew: f64,
}

impl Warp {
    /// Each field's sampling variance, from one standard normal draw.
    const VARIANCES: Self = Self { shift: 1.0, log_stretch: 0.5, skew: 2.0 / 3.0 };

    /// Matches the first three Hermite coefficients of the draws' quantile function. They are linear in
    /// the draws, so a stray one moves them less than it would the moments.
    fn fit(draws: Vec<f64>) -> Self {
        let (count, draws) = (draws.len() as f64, sorted(draws));
        let score = |rank: usize| normal_quantile((rank as f64 + 0.5) / count);
        let linear: Vec<f64> = (0..draws.len()).map(score).collect();
        let mean_square = dot(&linear, &linear) / count;
        let quadratic: Vec<f64> = linear.iter().map(|z| z * z - mean_square).collect();
        let [stretch, bend] = [linear, quadratic].map(|own| dot(&own, &draws) / dot(&own, &own));
        Self {
            shift: mean(&draws),
            log_stretch: stretch.ln(),
            skew: (2.0 * bend / stretch).clamp(-LARGEST_SKEW, LARGEST_SKEW),
        }
    }

    fn apply(self, z: f64) -> f64 {
        let skewed = match self.skew {
            0.0 => z,
            g => (g * z - 0.5 * g * g).exp_m1() / g,
        };
        self.shift + self.log_stretch.exp() * skewed
    }
}

impl Warps {
    /// From the chains' draws of the noise.
    pub(super) fn new(noise: &Matrix, density: &Density) -> Self {
        Self((0..density.plan.globals.len()).map(|scale| Warp::fit(noise.row(scale))).collect())
    }

    /// Whether a shift or a stretch is 2.5 standard errors from none, in draws that are `worth` so many.
    pub(super) fn is_clear(&self, worth: f64) -> bool {
        let is_clear = |value: f64, variance: f64| value.abs() > 2.5 * (variance / worth).sqrt();
        self.0.iter().any(|own| {
            is_clear(own.shift, Warp::VARIANCES.shift)
                || is_clear(own.log_stretch, Warp::VARIANCES.log_stretch)
        })
    }

    /// Without what chance explains, in draws that are `worth` so many: nothing within two standard
    /// errors is kept, and nearly all that lies far beyond (the garrote of Breiman 1995).
    pub(super) fn denoised(self, worth: f64) -> Self {
        let shrink = |value: f64, variance: f64| {
            value * (1.0 - 4.0 * variance / (worth * value.powi(2))).max(0.0)
        };
        let own = |warp: Warp| Warp {
            shift: shrink(warp.shift, Warp::VARIANCES.shift),
            log_stretch: shrink(warp.log_stretch, Warp::VARIANCES.log_stretch),
            skew: shrink(warp.skew, Warp::VARIANCES.skew),
        };
        Self(self.0.into_iter().map(own).collect())
    }

    /// Whether the chains came so far that they were probably still on their way.
    pub(super) fn is_large(&self) -> bool {
        /// In sds, or in the log of their size; the discarded transitions cover less.
        const FAR: f64 = 0.55;
        self.0.iter().any(|own| own.shift.abs().max(own.log_stretch) > FAR)
    }

    /// The positions of the scales that it changes.
    pub fn changed(&self) -> impl Iterator<Item = usize> {
        let is_changed = |own: &Warp| [own.shift, own.log_stretch, own.skew] != [0.0; 3];
        (0..self.0.len()).filter(move |&scale| is_changed(&self.0[scale]))
    }

    pub(super) fn is_identity(&self) -> bool {
        self.changed().next().is_none()
    }

    /// The log of the standard normal's density over the warped one's, at this draw's image.
    pub(super) fn log_weight(&self, draw: &[f64]) -> f64 {
        let of = |(warp, z): (&Warp, &f64)| {
            let log_slope = warp.log_stretch + warp.skew * (z - 0.5 * warp.skew);
            0.5 * (z * z - warp.apply(*z).powi(2)) + log_slope
        };
        self.0.iter().zip(draw).map(of).sum()
    }

    pub fn apply(&self, noise: &Matrix) -> Matrix {
        let mut corrected = noise.clone();
        corrected.change_columns(&|_, draw| {
            draw.iter_mut().zip(&self.0).for_each(|(value, warp)| *value = warp.apply(*value))
        });
        corrected
    }
}
