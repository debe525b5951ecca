//! `Uniform(low, high)`.

use super::{Memo, Numerics, impossible, scored, unpack};
use crate::random::Rng;
use rand::RngExt;

pub(super) struct Uniform;

impl Numerics for Uniform {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let [low, high] = unpack(arguments);
        let width = high - low;
        if width > 0.0 && !(low..=high).contains(&x) {
            return impossible::<3>(slopes);
        }
        scored(-memo.ln(width), [0.0, 1.0 / width, -1.0 / width], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out.fill((arguments[1] - arguments[0]).powi(-2));
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let [low, high] = unpack(arguments);
        [x - low, high - x].map(|part| (part / (high - low)).clamp(0.0, 1.0))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        arguments[0] + (arguments[1] - arguments[0]) * rng.random::<f64>()
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [low, high] = unpack(arguments);
        [0.5 * (low + high), (high - low).powi(2) / 12.0]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        let reach = t * (arguments[1] - arguments[0]);
        t * arguments[1] + (-(-reach).exp_m1() / reach).ln()
    }
}
