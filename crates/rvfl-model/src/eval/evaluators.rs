//! An evaluator for each axis, at the same unconstrained parameters.

use super::{Evaluator, Frame, Space, Value};
use crate::schema::Frames;
use rvfl_lang::{Axis, Program};

/// Each starts with the scalars that are known when it is first asked for.
pub struct Evaluators<'a, V> {
    frames: &'a Frames,
    rows: Option<&'a Frame>,
    /// The first is for the scalars.
    open: Vec<(Axis, Evaluator<'a, V>)>,
}

impl<'a, V: Value> Evaluators<'a, V> {
    pub fn new(
        program: &'a Program,
        frames: &'a Frames,
        rows: Option<&'a Frame>,
        parameters: &'a [V],
    ) -> Self {
        let scalars =
            Evaluator::new(program, frames.of(Axis::Scalar), parameters, Space::Unconstrained);
        Self { frames, rows, open: vec![(Axis::Scalar, scalars)] }
    }

    pub fn on(&mut self, axis: Axis) -> &mut Evaluator<'a, V> {
        let position = self.open.iter().position(|(open, _)| *open == axis).unwrap_or_else(|| {
            let frame = self.rows.filter(|_| axis == Axis::Rows).unwrap_or(self.frames.of(axis));
            self.open.push((axis, self.open[0].1.moved_to(frame)));
            self.open.len() - 1
        });
        &mut self.open[position].1
    }
}
