//! Recognises linear Gaussian models, such as linear mixed models and additive ones. Given their scales, whatever the
//! priors on those, the weights have an exact Gaussian posterior.

use super::blocks;
use super::graph::degree;
use super::priors::{Priors, normal_likelihood};
use crate::eval::{Columns, Layout};
use crate::schema::Schema;
use rvfl_lang::{Family, Law, NodeId, Program};

/// The closed form factors the precision at each value of the scales. Beyond this many dense weights ADVI, which
/// factors it a few times in all, is quicker.
const QUICK_DENSE: usize = 400;
/// Entries of the precision that involve a dense weight: about half a gigabyte, with their indices.
pub const MOST_DENSE_ENTRIES: usize = 5_000_000;

/// A Normal likelihood whose mean is affine in the weights.
#[derive(Debug, Clone)]
pub struct LinearModel {
    pub mean: NodeId,
    pub sd: NodeId,
    /// The factor of the sd that is learnt.
    pub noise: Option<NodeId>,
    pub columns: Columns,
    /// The parameters about which the mean is expanded.
    pub origin: Vec<f64>,
    /// Why it should not be fitted this way by default, if so.
    pub drawback: Option<String>,
}

impl LinearModel {
    /// The error says what rules the closed form out.
    pub(super) fn recognize(
        program: &Program,
        schema: &Schema,
        layout: &Layout,
        weights: &[usize],
        priors: &Priors,
    ) -> Result<Self, String> {
        let [mean, sd] = normal_likelihood(program)?;
        if program.nodes[sd].is_random && priors.noise.is_none() {
            return Err("the noise's sd is not one scale times known numbers".into());
        }
        let is_weight = |parameter: &usize| weights.contains(parameter);
        let is_affine = |node: NodeId| {
            program.parameters_in(&[node]).iter().all(is_weight)
                && degree(program, node, weights) <= 1
        };
        let is_usable = |index: usize| {
            let parameter = &program.parameters[index];
            let correlated =
                priors.correlated.iter().find(|prior| prior.parameters.contains(&index));
            match (&parameter.prior, correlated) {
                (prior, _) if !is_weight(&index) => {
                    !program.parameters_in(&prior.arguments()).iter().any(is_weight)
                }
                _ if parameter.log_jacobian.is_some() => false,
                (_, Some(correlated)) => correlated.means.iter().copied().all(is_affine),
                (Law::Family(Family::Normal, arguments), _) => {
                    priors.scaled[index].is_some() && is_affine(arguments[0])
                }
                (Law::Process { .. }, _) => priors.scaled[index].is_some(),
                (prior, _) => matches!(prior, Law::Family(Family::Flat, _)),
            }
        };
        if weights.is_empty() || !is_affine(mean) {
            return Err("the mean is not linear in parameters with Normal priors".into());
        }
        if let Some(other) = (0..program.parameters.len()).find(|&index| !is_usable(index)) {
            return Err(format!("`{}` is not conjugate", program.parameters[other].statement));
        }
        let columns = blocks::columns(
            program,
            schema,
            layout,
            weights,
            &blocks::sparse(program, layout, weights),
            None,
        );
        let partition = columns.partition;
        if partition.dense * (partition.dense / 2 + partition.sparse) > MOST_DENSE_ENTRIES {
            return Err(format!(
                "its {} weights are too many for the closed form",
                partition.width()
            ));
        }
        // ADVI's one basis cannot follow a kernel's length, which changes each weight's prior in its own way.
        let has_kernel = program.maps.iter().any(|map| map.kernel.is_some());
        let drawback = (partition.dense > QUICK_DENSE && !has_kernel)
            .then(|| format!("{} features would make the closed form slow", partition.dense));
        Ok(Self {
            mean,
            sd,
            noise: priors.noise,
            columns,
            origin: vec![0.0; layout.size()],
            drawback,
        })
    }
}
