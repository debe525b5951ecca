//! What a model learns from its training rows before any engine runs: levels, the target's scale
//! and the feature maps. With the program, it fixes the meaning of every parameter.

mod dead_text;
mod degenerate;
mod entries;
mod fields;
mod group;
mod limits;
mod rows;
mod series;
mod target;
mod training;
mod weights;

pub(crate) use fields::MAX_KNOTS;
pub use group::{Group, TYPICAL, group_labels, level_roots, shown_label, site_labels};
pub use rows::with_row_labels;
pub use series::{KEPT, SIMULATED, Series};
pub use target::{MAX_CLASSES, Scale, Target};
pub use training::{Training, target_names, with_labels_kept};

use crate::eval::{Evaluator, Frame, Layout, Space};
use crate::features::{FittedMap, Role};
use crate::field::Field;
use crate::number::Array;
use rvfl_core::Finding;
use rvfl_core::Result;
use rvfl_core::fail;
use rvfl_data::{Data, Source};
use rvfl_data::{Labelled, Levels, Table};
use rvfl_lang::{Axis, Grouping, NodeId, Program, Shape};
use rvfl_linalg::Precision;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// One for each `observe`; without any, `y` if it is named.
    pub targets: Vec<Target>,
    /// The column of row weights.
    pub weights: Option<String>,
    /// What all row weights are divided by, where they are sampling weights or `auto` has found copies.
    pub weight_unit: Option<f64>,
    pub groups: BTreeMap<Grouping, Arc<Group>>,
    /// The labels of each column that is compared with text.
    pub compared: BTreeMap<usize, Levels>,
    pub maps: Vec<FittedMap>,
    /// One for each process.
    pub fields: Vec<Arc<Field>>,
    /// If the model reads earlier rows.
    pub series: Option<Arc<Series>>,
}

/// A block of rows with their targets, ready for the likelihood.
#[derive(Debug, Clone)]
pub struct Rows {
    pub frame: Frame,
    /// For each `observe`; NaN where a row lacks that target.
    pub observed: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
}

impl Schema {
    pub fn target(&self, index: usize) -> Result<&Target> {
        match self.targets.get(index) {
            Some(target) => Ok(target),
            None => fail!(
                Usage,
                "the model has no `observe` statement, so it has no target to predict or score"
            ),
        }
    }

    /// What the `classes` axis runs over: unordered classes before any others.
    pub fn classes(&self) -> &[String] {
        let with_classes = self.targets.iter().filter(|target| !target.classes.is_empty());
        let best = with_classes.min_by_key(|target| target.is_ordered || target.event.is_some());
        best.map_or(&[], |target| &target.classes)
    }

    /// The length of the `thresholds` axis.
    pub fn thresholds(&self) -> usize {
        let ordered = self.targets.iter().find(|target| target.is_ordered);
        ordered.map_or(0, |target| target.classes.len().saturating_sub(1))
    }

    pub fn level_count(&self, grouping: Grouping) -> usize {
        self.groups[&grouping].levels.len()
    }

    /// Entries and classes.
    pub fn size(&self, shape: Shape) -> [usize; 2] {
        let entries = match shape.axis {
            Axis::Scalar | Axis::Rows => 1,
            Axis::Features(map) => self.maps[map].width(),
            Axis::Levels(grouping) => self.level_count(grouping),
            Axis::Curves(map, grouping) => self.maps[map].width() * self.level_count(grouping),
            Axis::Thresholds => self.thresholds(),
            Axis::Knots(process) => self.fields[process].size(),
        };
        [entries, if shape.classes { self.classes().len() } else { 1 }]
    }

    pub fn layout(&self, program: &Program) -> Layout {
        Layout::new(program.parameters.iter().map(|parameter| self.size(parameter.shape)).collect())
    }

    /// Why leaving out one row at a time would flatter a fit.
    pub fn leave_one_out_caveats(&self) -> impl Iterator<Item = Finding> {
        let tuned = self.maps.iter().any(|map| map.is_tuned).then_some(Finding::TunedOnLeftOutRows);
        tuned.into_iter().chain(self.weight_unit.map(|_| Finding::CopiesLeftIn))
    }

    /// As [`Series::is_computed`].
    pub fn is_computed(&self, program: &Program, column: &str) -> bool {
        self.series.as_ref().is_some_and(|series| series.is_computed(program, column))
    }

    /// The number of features in all maps.
    pub fn width(&self) -> usize {
        self.maps.iter().map(FittedMap::width).sum()
    }

    /// The rows of `data` that have any of this schema's targets.
    pub fn labelled<'a>(&'a self, data: &'a Data) -> Labelled<'a> {
        let trained = self.weights.as_deref().filter(|name| data.head().find(name).is_some());
        let targets = self.targets.iter().map(|target| target.name.as_str()).collect();
        Labelled { data, targets, weights: data.roles().weights.as_deref().or(trained) }
    }

    pub fn rows(
        &self,
        program: &Program,
        table: &Table,
        weights: Option<&str>,
        space: Space,
        kept_as: Option<Precision>,
    ) -> Result<Rows> {
        let observe = |target| self.observe(program, target, table);
        let observed = (0..program.observations.len()).map(observe).collect::<Result<_>>()?;
        Ok(Rows {
            frame: Frame::bind_as(
                program,
                self,
                table,
                &program.row_terms(),
                space,
                Role::Training,
                kept_as,
            )?,
            observed,
            weights: self.row_weights(table, weights)?,
        })
    }

    /// The left side of one `observe` for each row, and NaN where it is missing.
    pub fn observe(&self, program: &Program, target: usize, table: &Table) -> Result<Vec<f64>> {
        let observed = self.target(target)?.observe(table, &program.observations[target])?;
        self.check_limits(program, target, table, &observed)?;
        Ok(observed)
    }

    /// A value that depends on no parameter.
    pub fn known(&self, program: &Program, node: NodeId, table: &Table) -> Result<Array> {
        let frame = Frame::bind(program, self, table, &[node], Space::Model)?;
        Ok(Evaluator::new(program, &frame, &[], Space::Model).value(node))
    }

    /// As the likelihood counts them.
    pub fn row_weights(&self, table: &Table, column: Option<&str>) -> Result<Vec<f64>> {
        let unit = self.weight_unit.unwrap_or(1.0);
        Ok(table.row_weights(column)?.into_iter().map(|weight| weight / unit).collect())
    }

    /// Frames for the values that have no row axis.
    pub fn frames<'a>(&'a self, program: &Program) -> Result<Frames> {
        let bind = |table, roots: &[NodeId]| {
            Frame::bind(program, self, table, roots, Space::Unconstrained)
        };
        let by_level = |(&grouping, group): (&Grouping, &'a Arc<Group>)| {
            Ok((grouping, bind(&group.table, &level_roots(program, grouping))?))
        };
        let is_plain = |&node: &NodeId| {
            !matches!(program.nodes[node].shape.axis, Axis::Rows | Axis::Levels(_))
        };
        let plain: Vec<NodeId> = (0..program.nodes.len()).filter(is_plain).collect();
        Ok(Frames {
            plain: Frame::bind(program, self, &Table::default(), &plain, Space::Unconstrained)?,
            levels: self.groups.iter().map(by_level).collect::<Result<_>>()?,
        })
    }
}

/// A frame for each grouping's levels, and one without rows for the rest.
#[derive(Debug, Clone)]
pub struct Frames {
    plain: Frame,
    levels: BTreeMap<Grouping, Frame>,
}

impl Frames {
    pub fn of(&self, axis: Axis) -> &Frame {
        match axis {
            Axis::Levels(grouping) => &self.levels[&grouping],
            _ => &self.plain,
        }
    }
}
