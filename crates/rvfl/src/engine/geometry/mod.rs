//! Coordinates in which the posterior is close to a standard normal. MAP, ADVI and NUTS all work
//! in them.
//!
//! Parameters are split into a few *scales* and many *weights*. Given the scales, the weights are
//! nearly Gaussian, with a precision that is a sum over the model's statements. A [`Whitening`]
//! finds a basis that makes each statement's part nearly diagonal, and how each part grows with each
//! scale. A [`Transport`] then maps standard coordinates to scales, and to weights with the right
//! mean and spread for those scales: centred where the data are strong, non-centred where weak.

mod curvature;
mod initial;
mod prior_curvature;
mod roles;
mod sensitivity;
mod transport;
mod warm_start;
mod whitening;

pub(crate) use roles::Roles;
pub(crate) use transport::Transport;
pub(crate) use warm_start::{around_draws, refine_on_all_rows, warm_start};
use whitening::Whitening;
