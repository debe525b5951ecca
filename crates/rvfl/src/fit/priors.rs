//! What a fit says of its priors: which they are, and whether a conclusion hangs on them.

use super::Fit;
use crate::{Finding, Warning};
use rvfl_core::stats::{mean, sd};
use rvfl_lang::{Axis, Family, Law, NodeId, Op, Parameter};
use rvfl_model::distribution::log_density;
use rvfl_model::number::{Array, Tensor};

impl Fit {
    /// Each prior whose arguments are constants, as text. A list of Normals is written out weight by weight.
    pub(super) fn top_level_priors(&self) -> Vec<String> {
        let program = self.program();
        let at = |node: NodeId, entry: usize| match &program.nodes[node].op {
            Op::Entries(_, entries) => Some(f64::from_bits(entries[entry])),
            _ => program.constant(node),
        };
        let mut priors = indexmap::IndexSet::new();
        for parameter in program
            .parameters
            .iter()
            .filter(|own| self.is_top_level(own) || own.statement.contains("LKJ("))
        {
            match (&parameter.prior, parameter.shape.axis) {
                (Law::Family(Family::Normal, arguments), axis @ Axis::Features(_)) => {
                    let of_entry = |(entry, label)| {
                        Some(format!(
                            "{}[{label}] ~ Normal({}, {})",
                            parameter.name,
                            at(arguments[0], entry)?,
                            at(arguments[1], entry)?
                        ))
                    };
                    priors
                        .extend(self.schema().entry_labels(axis).enumerate().filter_map(of_entry));
                }
                _ if !parameter.statement.starts_with("observe") => {
                    _ = priors.insert(parameter.statement.clone())
                }
                _ => {}
            }
        }
        priors
            .into_iter()
            .chain(program.factors.iter().map(|factor| factor.statement.clone()))
            .collect()
    }

    fn is_top_level(&self, parameter: &Parameter) -> bool {
        let is_many = parameter.shape.axis.is_sparse() && parameter.log_jacobian.is_none();
        !is_many
            && parameter.prior.arguments().iter().all(|&node| !self.program().nodes[node].is_random)
    }

    /// By power-scaling (Kallioinen et al. 2024). Raising a prior to the power α moves a posterior mean, for each unit of α,
    /// by its covariance with that prior's log density. Only a regression's weights are judged, under their own priors.
    pub(crate) fn prior_sensitivity_warning(&self) -> Option<Warning> {
        /// In posterior sds. A weight that only its prior bounds on one side, as under separation, moves by 0.66.
        const NOTABLE: f64 = 0.4;
        /// Noise then stays under 0.1 sd for a weight that is all prior, and far less for others.
        const DRAWS: usize = 1_000;
        let program = self.program();
        let is_judged = |own: &&Parameter| {
            let Axis::Features(map) = own.shape.axis else { return false };
            // A monotone smooth's ramps are a design too, but their weights reach it only through a softplus.
            let is_read_directly =
                program.nodes.iter().any(|node| node.op == Op::Dot(map, own.value));
            let is_coefficient = program.maps[map].kind.is_design() && is_read_directly;
            // Only their prior fixes what all classes' weights share, and no probability depends on that.
            is_coefficient
                && !own.shape.classes
                && own.log_jacobian.is_none()
                && self.is_top_level(own)
                && !own.prior.is_improper()
        };
        let mut worst: Option<(String, f64)> = None;
        for parameter in program.parameters.iter().filter(is_judged) {
            let draws = self.predictive_parameters().first(DRAWS);
            let mut evaluator =
                draws.evaluator(program, self.plan().frames.of(parameter.shape.axis));
            let (values, arguments) =
                (evaluator.value(parameter.value), evaluator.values(&parameter.prior.arguments()));
            let log_priors: Array = log_density(&parameter.prior, values.clone(), &arguments);
            let [entries, classes, _] = values.dims();
            for index in 0..entries * classes {
                let [values, log_priors] =
                    [&values, &log_priors].map(|all| all.draws(index % entries, index / entries));
                let (centre, level) = (mean(&values), mean(&log_priors));
                let products: Vec<f64> = values
                    .iter()
                    .zip(&log_priors)
                    .map(|(value, log_prior)| (value - centre) * (log_prior - level))
                    .collect();
                let shift = (mean(&products) / sd(&values)).abs();
                if shift > worst.as_ref().map_or(NOTABLE, |(_, most)| *most) {
                    worst = Some((
                        self.schema().entry_name(&parameter.name, parameter.shape, index),
                        shift,
                    ));
                }
            }
        }
        worst.map(|(parameter, shift)| Finding::PriorSensitive { parameter, shift }.into())
    }
}
