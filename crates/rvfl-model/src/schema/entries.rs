//! The names of a vector's entries, and the entries that a model names.

use super::Schema;
use rvfl_core::listed;
use rvfl_core::{Result, fail};
use rvfl_data::UNSEEN;
use rvfl_lang::{Axis, Op, Program, Reduction, Shape, did_you_mean};

impl Schema {
    /// What stands between the brackets for one entry along an axis.
    fn entry_label(&self, axis: Axis, entry: usize) -> Option<String> {
        Some(match axis {
            Axis::Scalar | Axis::Rows => return None,
            Axis::Thresholds => entry.to_string(),
            Axis::Knots(process) => self.fields[process].label(entry),
            Axis::Features(map) => self.maps[map].feature_name(entry),
            Axis::Levels(grouping) => self.groups[&grouping].label(entry),
            Axis::Curves(map, grouping) => {
                let levels = self.level_count(grouping);
                let feature = self.maps[map].feature_name(entry / levels);
                format!("{feature},{}", self.groups[&grouping].label(entry % levels))
            }
        })
    }

    /// `sigma`, `beta[0]`, `a[AITKIN]` or `w[0,setosa]`, for a value's entry at `index`.
    pub fn entry_name(&self, name: &str, shape: Shape, index: usize) -> String {
        let entries = self.size(shape)[0];
        let entry = self.entry_label(shape.axis, index % entries);
        let class = shape.classes.then(|| self.classes()[index / entries].clone());
        match entry.into_iter().chain(class).collect::<Vec<_>>() {
            indices if indices.is_empty() => name.to_owned(),
            indices => format!("{name}[{}]", indices.join(",")),
        }
    }

    /// The position along an axis that `v["label", …]` means.
    pub fn entry(&self, axis: Axis, labels: &[String]) -> Option<usize> {
        match (axis, labels) {
            (Axis::Levels(grouping), _) => {
                Some(self.groups[&grouping].position(labels)).filter(|&level| level != UNSEEN)
            }
            (Axis::Curves(map, grouping), [feature, level @ ..]) => {
                let feature = self.entry(Axis::Features(map), std::slice::from_ref(feature))?;
                Some(
                    feature * self.level_count(grouping)
                        + self.entry(Axis::Levels(grouping), level)?,
                )
            }
            (_, [label]) => self.entry_labels(axis).position(|own| own == *label),
            _ => None,
        }
    }

    pub fn entry_labels(&self, axis: Axis) -> impl Iterator<Item = String> {
        let [entries, _] = self.size(Shape { axis, classes: false });
        (0..entries).filter_map(move |entry| self.entry_label(axis, entry))
    }

    /// Fails if the model names an entry that this table does not give it.
    pub fn check_entries(&self, program: &Program) -> Result<()> {
        for node in &program.nodes {
            if let Op::Entries(map, entries) = &node.op
                && entries.len() != self.maps[*map].width()
            {
                let features: Vec<String> = self.entry_labels(Axis::Features(*map)).collect();
                fail!(
                    Data,
                    "a prior lists {} numbers, but on this table `{}` has {} features: {}",
                    entries.len(),
                    program.maps[*map].name,
                    features.len(),
                    listed(&features)
                );
            }
            let Op::Reduce(Reduction::Entry(labels), vector) = &node.op else { continue };
            let axis = program.nodes[*vector].shape.axis;
            if self.entry(axis, labels).is_none() {
                let (wanted, known) =
                    (labels.join(","), self.entry_labels(axis).collect::<Vec<_>>());
                let hint = did_you_mean(&wanted, known.iter().map(String::as_str));
                fail!(
                    Data,
                    "the model asks for the entry `{wanted}`, but there are only {}{hint}",
                    listed(&known)
                );
            }
        }
        Ok(())
    }
}
