//! The rows that a fit keeps when it is asked to: all of them while they are few, and then a coreset whose
//! density is corrected to match theirs near the posterior.

use super::{Kept, Tangent};
use crate::conditional::curvature::Neighbourhood;
use crate::density::Density;
use crate::newton::{Coreset, Sampling, held_rows};
use rvfl_core::Result;
use rvfl_core::stats::evenly_spaced;
use rvfl_data::{Column, Table};
use rvfl_linalg::Precision;
use rvfl_model::plan::Plan;
use std::collections::BTreeSet;
use std::sync::Arc;

/// At most 16 MB of a saved fit, unless that would leave fewer than the least rows.
const MOST_CELLS: usize = 2_000_000;
const LEAST_ROWS: usize = 2_048;
/// Forgotten rows with less than this share of the heaviest one's weight no longer count.
const NEGLIGIBLE_WEIGHT: f64 = 1e-5;

/// The columns that a plan reads, under its own names for them and in one order.
pub fn columns_of(plan: &Plan, table: &Table) -> Result<Table> {
    let named = plan.program.columns.iter().map(|column| column.header.as_str());
    let targets = plan.schema.targets.iter().map(|target| target.name.as_str());
    let inputs = plan.schema.maps.iter().flat_map(|map| map.encoder.names());
    let column = |name: &str| {
        let own = &table.columns[table.position(name)?];
        Ok(if own.name == name {
            own.clone()
        } else {
            Arc::new(Column { name: name.into(), ..Column::clone(own) })
        })
    };
    let names: BTreeSet<&str> = named.chain(targets).chain(inputs).collect();
    Ok(Table { columns: names.into_iter().map(column).collect::<Result<_>>()?, ..table.clone() })
}

/// As [`columns_of`], with places that say nothing of the rows' file.
fn numbered(plan: &Plan, table: &Table) -> Result<Table> {
    let places = Arc::new((1..=table.len() as u32).map(|row| [row, 0]).collect());
    columns_of(
        plan,
        &Table { columns: table.columns.clone(), places, origin: None, past: table.past.clone() },
    )
}

fn most_rows(plan: &Plan, table: &Table) -> usize {
    held_rows(plan).min((MOST_CELLS / table.columns.len().max(1)).max(LEAST_ROWS))
}

impl Kept {
    /// For a closed form, whose updates do not read them: the `earlier` rows and these, evenly thinned.
    pub fn unweighted(plan: &Plan, earlier: Option<&Self>, table: &Table) -> Result<Self> {
        let parts = earlier
            .map(|kept| &kept.table)
            .into_iter()
            .chain([table])
            .map(|part| columns_of(plan, part));
        let all = Table::joined(&parts.collect::<Result<Vec<_>>>()?);
        let table = numbered(plan, &all.take(evenly_spaced(all.len(), most_rows(plan, &all))))?;
        Ok(Self { weights: vec![1.0; table.len()], table, tangent: None })
    }

    /// Rows that must be dropped are picked by their leverage in the neighbourhood.
    pub(crate) fn new(
        density: &Density,
        around: impl FnOnce() -> Neighbourhood,
        seed: u64,
    ) -> Result<Self> {
        let plan = density.plan;
        let table = numbered(plan, &density.table)?;
        let size = most_rows(plan, &table);
        if table.len() <= size {
            return Ok(Self {
                table,
                weights: density.weights.values().to_vec(),
                tangent: density.tangent.clone(),
            });
        }
        let mut density = density.clone();
        density.table = table;
        let sampling = Sampling::new(&density, around(), size, seed);
        let (table, weights) = Coreset::new(&density, &sampling).finish();
        let mut thinned = Density::new(plan, table, Some(weights.clone()), Precision::Double)?;
        thinned.anchor(&sampling.around.centre, &density.of_rows(&sampling.around.centre));
        Ok(Self { table: numbered(plan, &thinned.table)?, weights, tangent: thinned.tangent })
    }

    /// With every row counting for this share of what it did.
    pub(super) fn discounted(&self, share: f64) -> Self {
        let heaviest = self.weights.iter().copied().fold(0.0, f64::max);
        let counts = |weight: f64| share == 1.0 || share * weight > NEGLIGIBLE_WEIGHT * heaviest;
        Self {
            table: self.table.filter(|row| counts(self.weights[row])),
            weights: self
                .weights
                .iter()
                .filter(|own| counts(**own))
                .map(|own| share * own)
                .collect(),
            tangent: self.tangent.clone().map(|Tangent { point, value, gradient }| Tangent {
                point,
                value: share * value,
                gradient: gradient * share,
            }),
        }
    }

    /// These rows, and then others with their weights.
    pub(crate) fn followed_by(
        &self,
        plan: &Plan,
        table: &Table,
        weights: &[f64],
    ) -> Result<(Table, Vec<f64>)> {
        let joined = Table::joined(&[columns_of(plan, &self.table)?, columns_of(plan, table)?]);
        Ok((Table { origin: table.origin.clone(), ..joined }, [&self.weights, weights].concat()))
    }

    pub(crate) fn density<'a>(&self, plan: &'a Plan) -> Result<Density<'a>> {
        let mut density =
            Density::new(plan, self.table.clone(), Some(self.weights.clone()), Precision::Double)?;
        density.tangent = self.tangent.clone();
        Ok(density)
    }
}
