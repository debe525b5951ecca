//! ADVI's options, with the defaults filled in.

use super::optimizer::Settings;
use crate::density::Density;
use crate::{AdviOptions, Guide, Init, Optimizer};

/// Steps times the work of a draw. After a Newton start, a large model that has not converged by then
/// is reported as such, since further steps would take minutes and barely move it.
const MOST_WORK: usize = 1_000_000_000;

/// From a Newton start, a small guide gains nothing after this many that importance weights would not give.
const ROUGH_STEPS: usize = 80;

pub struct Schedule {
    pub steps: usize,
    pub first_window: usize,
    tolerance: f64,
    /// Whether the tolerance grows with the window.
    is_relaxing: bool,
    pub draws: usize,
    pub batch: Option<usize>,
    pub optimizer: Settings,
    pub is_cold: bool,
    /// How often the coordinates may be made afresh because the guide has left them behind.
    pub rewhitenings: usize,
}

impl Schedule {
    /// `work` is that of one draw.
    pub fn new(options: &AdviOptions, density: &Density, work: usize, can_take_over: bool) -> Self {
        let is_textbook = options.guide != Guide::Auto;
        let is_cold = options.init == Init::Cold;
        // Importance weights or NUTS will finish such a guide, so it need only be close.
        let is_rough = can_take_over && density.is_small();
        let draws = (4_000_000 / work / 2 * 2).clamp(8, if is_rough { 32 } else { 64 });
        // Large models creep on for thousands of steps by amounts that no prediction shows.
        let tolerance = match density.plan.size() {
            _ if is_rough => 0.06,
            _ if draws >= 20 => 0.03,
            ..=200 => 0.05,
            _ => 0.12,
        };
        // In white coordinates a gradient is a distance in sds, which gives these their sizes.
        let kind = options.optimizer;
        let optimizer = match (is_textbook, kind) {
            (false, _) => Settings { kind, rate: 0.08, epsilon: 0.2, clip: 10.0 },
            (true, Optimizer::Adam) => {
                Settings { kind, rate: 0.03, epsilon: 1e-8, clip: f64::INFINITY }
            }
            (true, Optimizer::Adagrad) => {
                Settings { kind, rate: 0.1, epsilon: 1e-8, clip: f64::INFINITY }
            }
        };
        let affordable = match is_rough {
            true => ROUGH_STEPS,
            false => (MOST_WORK / work).clamp(320, 2_560),
        };
        Self {
            steps: options.steps.unwrap_or(if is_textbook || is_cold {
                10_240
            } else {
                affordable
            }),
            // Where a step is dear the rows are many, and the Newton start is then all but exact.
            first_window: if is_rough || work > 8_000_000 && !is_cold { 10 } else { 20 },
            tolerance: options.tolerance.unwrap_or(tolerance),
            is_relaxing: options.tolerance.is_none() && !is_textbook && !is_cold,
            draws: options.draws.unwrap_or(if is_textbook { 1 } else { draws }),
            batch: options.batch.filter(|&batch| batch < density.table.len()),
            optimizer: Settings {
                rate: options.learning_rate.unwrap_or(optimizer.rate),
                ..optimizer
            },
            is_cold,
            rewhitenings: if is_cold { 60 } else { 3 },
        }
    }

    /// For the change between two windows, of which the later has this many steps. From a Newton start,
    /// what still moves a long window's average is the noise of a posterior that no guide fits, and the
    /// check deals with that better than more steps would.
    pub fn tolerance(&self, window: usize) -> f64 {
        const SHORT_WINDOW: usize = 40;
        let growth = if self.is_relaxing {
            window.max(SHORT_WINDOW) as f64 / SHORT_WINDOW as f64
        } else {
            1.0
        };
        self.tolerance * growth.sqrt()
    }
}
