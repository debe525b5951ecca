//! rvfl through its public API, in one executable so that it links once.

mod advi;
mod cases;
mod closed_form;
mod defaults;
mod doubt;
mod errors;
mod families;
mod features;
mod formats;
mod groups;
mod joint;
mod library;
mod likelihoods;
mod mixed;
mod nuts;
mod privacy;
mod reading;
mod reported;
mod saved;
mod scale;
mod stated;
mod support;
mod terms;
mod updates;
mod verdict;
