//! What the tests in `tests/` share with the writer of their fixtures. It also runs the Rust snippets of the
//! README and the manual as doctests.

use rvfl::{Distribution, FeatureMap, Number, Parts};

#[cfg(doctest)]
#[doc = concat!(include_str!("../../README.md"), include_str!("../../docs/library.md"))]
struct Snippets;

struct Gumbel;

impl Distribution for Gumbel {
    fn name(&self) -> &str {
        "Gumbel"
    }
    fn arguments(&self) -> &[&str] {
        &["location", "scale"]
    }
    fn log_density<N: Number>(&self, x: N, arguments: &[N]) -> N {
        let z = (x - arguments[0]) / arguments[1];
        -z - (-z).exp() - arguments[1].ln()
    }
    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0], arguments[1]]
    }
}

struct Powers;

impl FeatureMap for Powers {
    fn name(&self) -> &str {
        "powers"
    }
    fn features(&self, inputs: &[f64]) -> Vec<f64> {
        (0..3).map(|power| inputs[0].powi(power)).collect()
    }
}

/// Those that the saved fit `own.parts` uses.
pub fn parts() -> Parts {
    Parts::new().distribution(Gumbel).feature_map(Powers)
}
