//! Covariances, of rows or of parameters: exact where they are linear in Gaussian weights, and from
//! draws otherwise.

use super::Prediction;
use super::forecast::Subject;
use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_core::stats::mean;
use rvfl_data::Table;
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Frame, Space};
use rvfl_model::features::Role;

/// The matrix then takes 800 MB.
const MAX_SIDE: usize = 10_000;

/// The posterior mean and covariance of some parameters' entries.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Moments {
    /// As the summary has them.
    pub names: Vec<String>,
    /// One for each name.
    pub means: Vec<f64>,
    /// A row and a column for each name.
    pub covariance: Vec<Vec<f64>>,
}

/// Some values as their means plus loadings on independent standard factors.
pub(super) struct Factors {
    pub means: Vec<f64>,
    /// A row for each value.
    pub loadings: Matrix,
}

impl Factors {
    /// From each value's draws.
    fn of_draws(draws: &[Vec<f64>]) -> Result<Self> {
        if draws.iter().flatten().any(|draw| !draw.is_finite()) {
            fail!(
                Numerical,
                "there is no covariance, since a value is undefined under some of the draws"
            );
        }
        let means: Vec<f64> = draws.iter().map(|own| mean(own)).collect();
        let count = draws.iter().map(Vec::len).max().unwrap_or(0);
        let loading = |row: usize, draw: usize| {
            (draws[row][draw % draws[row].len()] - means[row]) / (count as f64).sqrt()
        };
        Ok(Self { loadings: Matrix::from_fn(draws.len(), count, loading), means })
    }

    fn stacked(parts: &[Self]) -> Self {
        Self {
            means: parts.iter().flat_map(|own| own.means.iter().copied()).collect(),
            loadings: Matrix::stacked(&parts.iter().map(|own| &own.loadings).collect::<Vec<_>>()),
        }
    }

    fn covariance(&self, scale: f64) -> Vec<Vec<f64>> {
        let products = self.loadings.t().gram();
        products
            .columns()
            .map(|own| own.iter().map(|entry| scale * scale * entry).collect())
            .collect()
    }
}

fn check_side(side: usize) -> Result<()> {
    if !(1..=MAX_SIDE).contains(&side) {
        fail!(Usage, "a covariance can be of 1 to {MAX_SIDE} values, and this would be of {side}");
    }
    Ok(())
}

impl Fit {
    /// Of all the entries of these [variables](Self::variables), such as `["beta"]`.
    pub fn moments(&self, variables: &[&str]) -> Result<Moments> {
        self.require_uncertainty()?;
        let named =
            variables.iter().map(|name| self.named_node(name)).collect::<Result<Vec<_>>>()?;
        let shape = |node: usize| self.program().nodes[node].shape;
        check_side(
            named
                .iter()
                .map(|(_, node)| self.schema().size(shape(*node)).iter().product::<usize>())
                .sum(),
        )?;
        let mut names = Vec::new();
        let mut exact = Vec::new();
        for &(name, node) in &named {
            let [entries, classes] = self.schema().size(shape(node));
            names.extend(
                (0..entries * classes)
                    .map(|index| self.schema().entry_name(name, shape(node), index)),
            );
            let frame = self.plan().frames.of(shape(node).axis);
            exact.extend((0..classes).map(|class| self.exact_factors(node, class, frame, entries)));
        }
        let factors =
            exact.into_iter().collect::<Option<Vec<_>>>().map(|parts| Factors::stacked(&parts));
        let of_draws = || {
            let parameters = self.own_parameters();
            let entries =
                named.iter().flat_map(|&(name, node)| self.entries(name, node, &parameters));
            Factors::of_draws(&entries.map(|(_, draws)| draws).collect::<Vec<_>>())
        };
        let factors = factors.map_or_else(of_draws, Ok)?;
        Ok(Moments { names, covariance: factors.covariance(1.0), means: factors.means })
    }

    fn covariance_over(
        &self,
        table: &Table,
        subject: Subject,
        role: Role,
    ) -> Result<Vec<Vec<f64>>> {
        let request = self.request(subject);
        if let (&[node], None) = (&request.nodes[..], request.law)
            && !self.redescribed(table).contains(&true)
        {
            let frame = Frame::bind_as(
                self.program(),
                self.pruned_schema(),
                table,
                &[node],
                Space::Model,
                role,
                None,
            )?;
            if let Some(factors) = self.exact_factors(node, request.class, &frame, table.len()) {
                return Ok(factors.covariance(request.scale.scale));
            }
        }
        let draws =
            self.map_under(self.predictive_parameters(), table, subject, role, |own, _| {
                own.arguments.row(0)
            })?;
        Ok(Factors::of_draws(&draws)?.covariance(1.0))
    }
}

impl Prediction {
    /// Between each pair of rows. A target's includes its noise, which only adds to the diagonal.
    pub fn covariance(&self) -> Result<Vec<Vec<f64>>> {
        self.fit.require_uncertainty()?;
        check_side(self.sds.len())?;
        let Subject::Target(target) = self.subject else {
            return self.fit.covariance_over(&self.table(), self.subject, Role::Function);
        };
        if let Some(reason) =
            self.absent_moments().or((!self.is_number()).then(|| "the target is a class".into()))
        {
            fail!(Usage, "there is no covariance, since {reason}");
        }
        let mut covariance =
            self.fit.covariance_over(&self.table(), Subject::Mean(target), Role::New)?;
        for (row, sd) in self.sds.iter().flatten().enumerate() {
            covariance[row][row] = sd * sd;
        }
        Ok(covariance)
    }
}
