//! Scardapane, Wang and Uncini, "Bayesian Random Vector Functional-Link Networks for Robust Data
//! Modeling".

pub mod figures;
mod methods;
mod protocol;
pub mod published;
pub mod tables;
