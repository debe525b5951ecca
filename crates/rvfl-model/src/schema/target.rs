//! The target: its labels, or the scale on which the model observes it.

use rvfl_core::listed;
use rvfl_core::{Cause, Result, fail};
use rvfl_data::{ColumnSurvey, Levels, Table, UNSEEN};
use rvfl_lang::{Law, Observation, Support, TargetTransform};

/// The most classes that a target may have.
pub const MAX_CLASSES: usize = 1_000;
/// Each threshold is a dimension of the search over scales; more classes are better read as numbers.
const MAX_ORDERED_CLASSES: usize = 100;

/// The model observes (y − shift) / scale, or the log of y.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    pub shift: f64,
    pub scale: f64,
    pub log: bool,
}

impl Scale {
    pub const IDENTITY: Self = Self { shift: 0.0, scale: 1.0, log: false };

    pub fn observe(&self, y: f64) -> f64 {
        if self.log { y.ln() } else { (y - self.shift) / self.scale }
    }

    pub fn restore(&self, observed: f64) -> f64 {
        if self.log { observed.exp() } else { self.shift + self.scale * observed }
    }

    /// What a log density of the observed value gains in the target's own units.
    pub fn log_jacobian(&self, observed: f64) -> f64 {
        if self.log { -observed } else { -self.scale.ln() }
    }
}

#[derive(Debug, Clone)]
pub struct Target {
    pub name: String,
    pub scale: Scale,
    /// Empty unless the target is a class.
    pub classes: Vec<String>,
    /// The class that a Bernoulli counts as 1.
    pub event: Option<usize>,
    /// Whether the classes go from lowest to highest.
    pub is_ordered: bool,
}

impl Target {
    pub fn new(column: &ColumnSurvey, observation: Option<&Observation>) -> Result<Self> {
        let name = column.readable()?.name.clone();
        let mut target = Self {
            name,
            scale: Scale::IDENTITY,
            classes: Vec::new(),
            event: None,
            is_ordered: false,
        };
        let Some(observation) = observation else { return Ok(target) };
        let numbers = &column.numbers;
        // A constant's only size is its own.
        let is_constant = numbers.least == numbers.most && numbers.least != 0.0;
        let unit = |spread: f64| if is_constant { numbers.least.abs() } else { spread };
        match observation.transform {
            _ if matches!(observation.law, Law::Ordered(..)) => {
                target.set_order(column, &observation.order)?
            }
            _ if observation.law.support() == Support::Class => {
                target.set_classes(column, observation)?
            }
            _ if column.is_text => {
                let labels = column.labels.keys().cloned().collect();
                let statement = observation.statement.clone();
                fail!(Data, Cause::TextTarget { target: target.name, labels, statement })
            }
            TargetTransform::Identity => {}
            TargetTransform::Log => target.scale.log = true,
            TargetTransform::Standardize => {
                (target.scale.shift, target.scale.scale) = (numbers.mean, unit(numbers.spread()))
            }
            TargetTransform::MinMax => {
                (target.scale.shift, target.scale.scale) = (numbers.least, unit(numbers.width()))
            }
        }
        Ok(target)
    }

    fn set_order(&mut self, column: &ColumnSurvey, order: &[String]) -> Result<()> {
        let (name, found) = (&self.name, column.levels()?);
        let is_number = |label: &String| label.parse::<f64>().is_ok();
        if order.is_empty() && column.order.is_none() && !found.iter().all(is_number) {
            fail!(
                Data,
                "the target `{name}` holds text ({}), so `OrderedLogistic` needs `order = [\"…\", \"…\"]`, lowest first",
                listed(found.iter())
            );
        }
        self.is_ordered = true;
        self.classes =
            if order.is_empty() { found.iter().cloned().collect() } else { order.to_vec() };
        let levels = self.levels();
        if let Some(label) = found.iter().find(|label| levels.position(label) == UNSEEN) {
            fail!(Data, "the target `{name}` has the class `{label}`, which `order` does not list");
        }
        if !(2..=MAX_ORDERED_CLASSES).contains(&levels.len()) {
            fail!(
                Data,
                "`OrderedLogistic` needs from 2 to {MAX_ORDERED_CLASSES} classes, but the target `{name}` has {}",
                levels.len()
            );
        }
        Ok(())
    }

    /// The values of ordered classes whose labels are all numbers.
    pub fn class_values(&self) -> Option<Vec<f64>> {
        let value = |label: &String| label.parse::<f64>().ok().filter(|own| own.is_finite());
        self.is_ordered.then(|| self.classes.iter().map(value).collect())?
    }

    fn set_classes(&mut self, column: &ColumnSurvey, observation: &Observation) -> Result<()> {
        let name = &self.name;
        self.classes = column.levels()?.iter().cloned().collect();
        if self.classes == ["0"] || self.classes == ["1"] {
            self.classes = vec!["0".into(), "1".into()];
        }
        let (count, labels) = (self.classes.len(), listed(&self.classes));
        if matches!(observation.law, Law::Categorical(_)) {
            if !(2..=MAX_CLASSES).contains(&count) {
                fail!(
                    Data,
                    "classification needs from 2 to {MAX_CLASSES} classes, but the target `{name}` has {count}: {labels}"
                );
            }
            return Ok(());
        }
        if count != 2 {
            fail!(
                Data,
                "`Bernoulli` needs two classes, but the target `{name}` has {count}: {labels}; `Categorical` takes more"
            );
        }
        self.event =
            match observation.event.as_ref().map(|label| (label, self.levels().position(label))) {
                Some((label, UNSEEN)) => fail!(
                    Data,
                    "the event `{label}` is not a class of `{name}`, which has {labels}"
                ),
                Some((_, index)) => Some(index),
                None => Some(1),
            };
        Ok(())
    }

    pub fn levels(&self) -> Levels {
        self.classes.iter().cloned().collect()
    }

    /// Each row's class, and `UNSEEN` where it is missing. A label that training never saw is an error.
    pub fn class_indices(&self, table: &Table) -> Result<Vec<usize>> {
        let values = &table.column(&self.name)?.values;
        let classes = self.levels().indices(values);
        match (0..classes.len()).find(|&row| classes[row] == UNSEEN && !values.is_missing(row)) {
            Some(row) => fail!(
                Data,
                Cause::UnknownClass {
                    class: values.label(row),
                    place: table.place(row),
                    known: self.classes.clone()
                }
            ),
            None => Ok(classes),
        }
    }

    /// The left side of `observe` for each row.
    pub(super) fn observe(&self, table: &Table, observation: &Observation) -> Result<Vec<f64>> {
        let support = observation.law.support();
        if support == Support::Class {
            let code = |class: usize| match self.event {
                _ if class == UNSEEN => f64::NAN,
                Some(event) => f64::from(class == event),
                None => class as f64,
            };
            return Ok(self.class_indices(table)?.into_iter().map(code).collect());
        }
        let values = table.numbers(&self.name)?;
        let observe = |(row, &y): (usize, &f64)| {
            let observed = self.scale.observe(y);
            let requirement = match support {
                _ if y.is_nan() => return Ok(y),
                _ if self.scale.log && y <= 0.0 => "positive",
                Support::Count if y < 0.0 || y.fract() != 0.0 => "a whole number from 0 up",
                Support::Integer if y.fract() != 0.0 => "a whole number",
                Support::Positive if observed < 0.0 => "positive",
                Support::Unit if !(0.0..=1.0).contains(&observed) => "between 0 and 1",
                _ => return Ok(observed),
            };
            fail!(
                Data,
                "`{}` needs a target that is {requirement}, but `{}` is {y} in {}",
                observation.statement,
                self.name,
                table.place(row)
            )
        };
        values.iter().enumerate().map(observe).collect()
    }
}
