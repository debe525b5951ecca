//! What a model learns from its training rows before any engine runs: levels, the target's scale
//! and the feature maps. With the program, it fixes the meaning of every parameter.

mod group;
mod target;
mod training;

pub use group::{Group, level_roots};
pub use target::{MAX_CLASSES, Scale, Target};
pub use training::{Training, target_name};

use crate::eval::{Frame, Layout, Space};
use crate::features::{FittedMap, Role};
use rvfl_core::Result;
use rvfl_core::fail;
use rvfl_data::{Data, Source};
use rvfl_data::{Labelled, Levels, Table};
use rvfl_lang::{Axis, Program, Shape};
use rvfl_linalg::Precision;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default)]
pub struct Schema {
    pub target: Option<Target>,
    /// The column of row weights.
    pub weights: Option<String>,
    /// What all row weights are divided by, where `auto` has made the rows count once on average.
    pub weight_unit: Option<f64>,
    /// By the column's position among those that `data` names.
    pub groups: BTreeMap<usize, Group>,
    /// The labels of each column that is compared with text.
    pub compared: BTreeMap<usize, Levels>,
    pub maps: Vec<FittedMap>,
}

/// A block of rows with their targets, ready for the likelihood.
#[derive(Debug, Clone)]
pub struct Rows {
    pub frame: Frame,
    pub observed: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Schema {
    pub fn observed(&self) -> Result<&Target> {
        match &self.target {
            Some(target) => Ok(target),
            None => fail!(
                Usage,
                "the model has no `observe` statement, so it has no target to predict or score"
            ),
        }
    }

    pub fn classes(&self) -> &[String] {
        self.target.as_ref().map_or(&[], |target| &target.classes)
    }

    /// Entries and classes.
    pub fn size(&self, shape: Shape) -> [usize; 2] {
        let entries = match shape.axis {
            Axis::Scalar | Axis::Rows => 1,
            Axis::Features(map) => self.maps[map].width(),
            Axis::Levels(column) => self.groups[&column].levels.len(),
        };
        [entries, if shape.classes { self.classes().len() } else { 1 }]
    }

    pub fn layout(&self, program: &Program) -> Layout {
        Layout::new(program.parameters.iter().map(|parameter| self.size(parameter.shape)).collect())
    }

    /// `sigma`, `beta[0]`, `a[AITKIN]` or `w[0,setosa]`, for a value's entry at `index`.
    pub fn entry_name(&self, name: &str, shape: Shape, index: usize) -> String {
        let entries = self.size(shape)[0];
        let entry = match shape.axis {
            Axis::Scalar | Axis::Rows => None,
            Axis::Features(_) => Some((index % entries).to_string()),
            Axis::Levels(column) => Some(self.groups[&column].levels[index % entries].clone()),
        };
        let class = shape.classes.then(|| self.classes()[index / entries].clone());
        match entry.into_iter().chain(class).collect::<Vec<_>>() {
            indices if indices.is_empty() => name.to_owned(),
            indices => format!("{name}[{}]", indices.join(",")),
        }
    }

    /// The number of features in all maps.
    pub fn width(&self) -> usize {
        self.maps.iter().map(FittedMap::width).sum()
    }

    /// The rows of `data` that have this schema's target.
    pub fn labelled<'a>(&'a self, data: &'a Data) -> Labelled<'a> {
        let trained = self.weights.as_deref().filter(|name| data.head().column(name).is_ok());
        let target = self.target.as_ref().map(|target| target.name.as_str());
        Labelled { data, target, weights: data.roles().weights.as_deref().or(trained) }
    }

    pub fn rows(
        &self,
        program: &Program,
        table: &Table,
        weights: Option<&str>,
        space: Space,
        kept_as: Option<Precision>,
    ) -> Result<Rows> {
        let observed = match &program.observation {
            Some(observation) => self.observed()?.observe(table, observation)?,
            None => Vec::new(),
        };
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

    /// As the likelihood counts them.
    pub fn row_weights(&self, table: &Table, column: Option<&str>) -> Result<Vec<f64>> {
        let unit = self.weight_unit.unwrap_or(1.0);
        Ok(table.row_weights(column)?.into_iter().map(|weight| weight / unit).collect())
    }

    /// Frames for the values that have no row axis.
    pub fn frames(&self, program: &Program) -> Result<Frames> {
        let bind = |(&column, group): (&usize, &Group)| {
            Ok((
                column,
                Frame::bind(
                    program,
                    self,
                    &group.table,
                    &level_roots(program, column),
                    Space::Unconstrained,
                )?,
            ))
        };
        Ok(Frames {
            plain: Frame::default(),
            levels: self.groups.iter().map(bind).collect::<Result<_>>()?,
        })
    }
}

/// A frame for each column's levels, and an empty one for the rest.
#[derive(Debug, Clone)]
pub struct Frames {
    plain: Frame,
    levels: BTreeMap<usize, Frame>,
}

impl Frames {
    pub fn of(&self, axis: Axis) -> &Frame {
        match axis {
            Axis::Levels(column) => &self.levels[&column],
            _ => &self.plain,
        }
    }
}
