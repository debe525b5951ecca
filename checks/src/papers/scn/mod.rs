//! The paper on stochastic configuration networks with heavy-tailed draws. Errors are standard
//! errors over the trials.

pub mod sweeps;
pub mod tables;
mod tasks;
