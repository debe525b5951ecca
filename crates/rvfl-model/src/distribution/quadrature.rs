//! Sums and integrals over one distribution's values, for what has no closed form.

use rvfl_lang::Support;
use rvfl_lang::Unary::{Logit, Sigmoid};

/// The integral runs over centre + width · sinh(t) for |t| up to this, which is 4,000 widths.
const REACH: f64 = 9.0;
/// A panel's length in t. With four nodes each, a Normal's moments come out right to about 1e-5.
pub(super) const COARSE_PANEL: f64 = 0.75;
/// This gives 1e-8, for a tail that enters a log density and its gradient.
pub(super) const FINE_PANEL: f64 = 0.3;
pub(super) const GAUSS_LEGENDRE: [(f64, f64); 4] = [
    (-0.861_136_311_594_052_6, 0.347_854_845_137_453_8),
    (-0.339_981_043_584_856_3, 0.652_145_154_862_546_1),
    (0.339_981_043_584_856_3, 0.652_145_154_862_546_1),
    (0.861_136_311_594_052_6, 0.347_854_845_137_453_8),
];
/// A sum stops at probabilities this far below its largest, in nats: about 1e-13 of it.
const NEGLIGIBLE: f64 = 30.0;
/// A tail that is still not negligible after so many counts is cut off.
const MOST_COUNTS: usize = 1_000_000;

/// What is known of a distribution, at given arguments.
pub(super) struct Integrand<F> {
    pub log_density: F,
    pub support: Support,
    /// Those of the support.
    pub ends: [f64; 2],
    pub bulk: [f64; 2],
    pub panel: f64,
}

/// A value, and the length of line that it stands for.
pub(super) struct Node {
    pub x: f64,
    pub weight: f64,
    pub log_density: f64,
}

impl<F: Fn(f64) -> f64> Integrand<F> {
    /// Nodes for the values in `range`, its ends included.
    pub fn nodes(&self, range: [f64; 2]) -> Vec<Node> {
        let [from, to] = [range[0].max(self.ends[0]), range[1].min(self.ends[1])];
        let mut nodes = match self.support.is_discrete() {
            _ if from > to => Vec::new(),
            true => self.counts([from.ceil(), to.floor()]),
            false => self.panels([from, to]),
        };
        nodes.retain(|node| node.log_density.is_finite() && node.weight.is_finite());
        nodes
    }

    /// Outwards from the count nearest the bulk.
    fn counts(&self, [from, to]: [f64; 2]) -> Vec<Node> {
        let [centre, width] = self.bulk;
        let start = centre.round().max(from).min(to);
        let (mut nodes, mut largest) = (Vec::new(), f64::NEG_INFINITY);
        for (first, step) in [(start, 1.0), (start - 1.0, -1.0)] {
            let counts = (0..MOST_COUNTS).map(|own| first + step * own as f64);
            for x in counts.take_while(|x| (from..=to).contains(x)) {
                let log_density = (self.log_density)(x);
                largest = largest.max(log_density);
                let matters =
                    log_density > largest - NEGLIGIBLE || (x - start).abs() <= 3.0 * width;
                if !matters {
                    break;
                }
                nodes.push(Node { x, weight: 1.0, log_density });
            }
        }
        nodes
    }

    /// The support is first mapped to the real line, where no density has a pole.
    fn panels(&self, range: [f64; 2]) -> Vec<Node> {
        let [from, to] = range.map(|x| self.to_line(x));
        let bulk = self.to_line(self.bulk[0]);
        let centre = bulk.max(from).min(to);
        let mut width = self.bulk[1] / self.on_line(bulk).weight;
        if centre != bulk {
            width = self.decay_length(centre, width.copysign(centre - bulk));
        }
        let [from, to] = [from, to].map(|u| ((u - centre) / width).asinh().clamp(-REACH, REACH));
        let mut nodes = Vec::new();
        // Any kink is at t = 0.
        for (from, to) in [(from, to.min(0.0)), (from.max(0.0), to)] {
            let panels = ((to - from) / self.panel).ceil();
            let half = 0.5 * (to - from) / panels;
            for panel in 0..panels as usize {
                nodes.extend(GAUSS_LEGENDRE.map(|(offset, weight)| {
                    let t = from + half * (2.0 * panel as f64 + 1.0 + offset);
                    let node = self.on_line(centre + width * t.sinh());
                    Node { weight: node.weight * half * weight * width * t.cosh(), ..node }
                }));
            }
        }
        nodes
    }

    /// Roughly how far beyond `start` the density has fallen by a factor of e. In a tail, that can be
    /// far from the bulk's width, which is the first `step`.
    fn decay_length(&self, start: f64, mut step: f64) -> f64 {
        let height = |u: f64| {
            let node = self.on_line(u);
            node.log_density + node.weight.ln()
        };
        let top = height(start);
        let is_short = |step: f64| top - height(start + step) < 1.0;
        let was_short = is_short(step);
        for _ in 0..f64::MANTISSA_DIGITS {
            if is_short(step) != was_short {
                break;
            }
            step *= if was_short { 2.0 } else { 0.5 };
        }
        step.abs()
    }

    fn to_line(&self, x: f64) -> f64 {
        match self.ends {
            [f64::NEG_INFINITY, _] => x,
            [low, f64::INFINITY] => (x - low).ln(),
            [low, high] => Logit.apply((x - low) / (high - low)),
        }
    }

    /// The value at `u`, weighted by the map's derivative.
    fn on_line(&self, u: f64) -> Node {
        let (x, weight) = match self.ends {
            [f64::NEG_INFINITY, _] => (u, 1.0),
            [low, f64::INFINITY] => (low + u.exp(), u.exp()),
            [low, high] => {
                let offset = (high - low) * Sigmoid.apply(u);
                (low + offset, offset * Sigmoid.apply(-u))
            }
        };
        Node { x, weight, log_density: (self.log_density)(x) }
    }
}

/// The least and the greatest value in a support.
pub(super) fn ends(support: Support, arguments: &[f64]) -> [f64; 2] {
    match support {
        Support::Real | Support::Integer => [f64::NEG_INFINITY, f64::INFINITY],
        Support::Positive | Support::Count => [0.0, f64::INFINITY],
        Support::Unit | Support::Class => [0.0, 1.0],
        Support::Interval => [arguments[0], arguments[1]],
    }
}

/// The least value at which `is_reached`, by bisection from a bracket that grows around the bulk.
pub(super) fn first_value(
    bulk: [f64; 2],
    is_discrete: bool,
    is_reached: impl Fn(f64) -> bool,
) -> f64 {
    let [centre, width] = bulk;
    let end = |direction: f64| {
        let steps = (0..f64::MAX_EXP)
            .map(|power| direction * width.max(f64::EPSILON) * 2.0_f64.powi(power));
        steps.map(|step| centre + step).find(|&x| is_reached(x) == (direction > 0.0))
    };
    let (Some(low), Some(high)) = (end(-1.0), end(1.0)) else { return f64::NAN };
    let round = |x: f64| if is_discrete { x.floor() } else { x };
    let mut bracket = [low, high].map(round);
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = round(0.5 * (bracket[0] + bracket[1]));
        if middle <= bracket[0] {
            break;
        }
        bracket[usize::from(is_reached(middle))] = middle;
    }
    bracket[1]
}
