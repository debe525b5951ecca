//! The model files built into the library.

macro_rules! presets {
    ($($name:literal),+) => {
        pub(crate) const PRESETS: &[(&str, &str)] = &[$(($name, include_str!(concat!("../presets/", $name, ".rvfl")))),+];
    };
}

presets!(
    "gaussian",
    "sparse",
    "robust",
    "shocks",
    "heteroscedastic",
    "classify",
    "binary",
    "ordinal",
    "count",
    "zero_inflated",
    "positive",
    "hurdle",
    "proportion",
    "bounded"
);
