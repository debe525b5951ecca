//! Reads the axes between brackets, and describes axes in messages.

use super::{Binding, Checker};
use crate::diagnostic::{Checked, error};
use crate::shape::MAX_GROUPED;
use crate::syntax::Name;
use crate::{Axis, Grouping, Shape};

impl Checker<'_> {
    pub(super) fn declared_shape(&self, axes: &[Name]) -> Checked<Shape> {
        let mut shape = Shape::SCALAR;
        let mut map = None;
        let mut columns = Vec::new();
        for Name { text, span } in axes {
            let is_keyword = |word: &str| text == word && self.lookup(word).is_none();
            if is_keyword("thresholds") {
                return match axes.len() {
                    1 => Ok(Shape::THRESHOLDS),
                    _ => error(*span, "`thresholds` cannot be combined with another axis"),
                };
            }
            if is_keyword("classes") && !shape.classes {
                shape.classes = true;
                continue;
            }
            let fault = match self.resolve(text, *span)? {
                Binding::Map(own) => {
                    map.replace(own).map(|_| "a parameter can have only one feature map".into())
                }
                Binding::Column(own) if columns.contains(&own) => {
                    Some(format!("`{text}` is given twice"))
                }
                Binding::Column(own) => {
                    columns.push(own);
                    (columns.len() > MAX_GROUPED).then(|| {
                        format!("the levels of at most {MAX_GROUPED} columns can be combined")
                    })
                }
                _ => Some(format!(
                    "`{text}` is not a feature map, a `data` column, `classes` or `thresholds`"
                )),
            };
            if let Some(fault) = fault {
                return error(*span, fault);
            }
        }
        shape.axis = Axis::over(map, Grouping::new(&columns));
        Ok(shape)
    }

    /// "one value per …", for messages about shapes.
    pub(super) fn describe(&self, axis: Axis) -> String {
        let features = |map: usize| format!("feature of `{}`", self.program.maps[map].name);
        let levels = |grouping| format!("level of `{}`", self.program.grouping_index(grouping));
        match axis {
            Axis::Scalar => "a single value".into(),
            Axis::Rows => "one value per row".into(),
            Axis::Thresholds => "one value per threshold".into(),
            Axis::Knots(_) => "one value per knot".into(),
            Axis::Features(map) => format!("one value per {}", features(map)),
            Axis::Levels(grouping) => format!("one value per {}", levels(grouping)),
            Axis::Curves(map, grouping) => {
                format!("one value per {} and {}", features(map), levels(grouping))
            }
        }
    }

    /// How a value over `axis` becomes one per row.
    pub(super) fn advice_for_rows(&self, axis: Axis) -> String {
        match axis {
            Axis::Features(map) | Axis::Curves(map, _) => {
                format!("; sum over the features with `dot({}, …)`", self.program.maps[map].name)
            }
            Axis::Levels(grouping) => {
                format!(
                    "; pick each row's own with `name[{}]`",
                    self.program.grouping_index(grouping)
                )
            }
            Axis::Scalar | Axis::Rows | Axis::Thresholds | Axis::Knots(_) => String::new(),
        }
    }
}
