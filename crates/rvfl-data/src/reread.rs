//! Reads a table's text again, once it is known what a fit or a model expects of its columns.

use crate::clock::offset_text;
use crate::read::Written;
use crate::{Clock, Column, Convention, Conventions, Data, Notation, Values};
use rvfl_core::Result;
use std::sync::Arc;

impl Conventions {
    /// Those under which these columns of `data` keep their text, where that [suits
    /// labels](Notation::suits_labels).
    pub fn for_labels<'a>(data: &Data, names: impl Iterator<Item = &'a str>) -> Self {
        let columns = names.filter_map(|name| data.head.find(name));
        let as_labels = |column: &Column| {
            (
                column.name.clone(),
                Convention { notation: Notation::LABELS, largest: 0.0, clock: None },
            )
        };
        let columns = columns.filter(|column| column.notation.suits_labels()).map(as_labels);
        Self { columns: columns.collect(), ..Self::default() }
    }

    /// `data`, with its columns read as these say.
    pub fn apply(self: &Arc<Self>, data: &Data) -> Data {
        let mut data = data.clone();
        let is_applied = data.conventions.iter().any(|own| Arc::ptr_eq(own, self));
        if is_applied || self.columns.is_empty() && !self.is_format_1 {
            return data;
        }
        let mut known = vec![None; data.head.columns.len()];
        for (name, convention) in &self.columns {
            for &position in data.head.columns.positions(name) {
                known[position] = Some(convention);
            }
        }
        data.head.columns = data.head.columns.map(|position, column| {
            let written = data.written.as_deref().filter(|written| position < written.width());
            let reread = |written: &Written, notation: Notation| {
                written.reread(position, &notation, &self.missing, column, &data.head)
            };
            let column = match (known[position], written) {
                (Some(known), Some(written)) => {
                    reread(written, known.notation_for(&column.notation))
                }
                (Some(_), None) => column.without(&self.missing),
                (None, Some(written)) if self.is_format_1 => {
                    reread(written, Self::format_1_notation(&column.notation))
                }
                (None, _) => None,
            }
            .map_or_else(|| column.clone(), Arc::new);
            let clock = known[position]
                .and_then(|known| known.clock.clone())
                .or_else(|| self.is_format_1.then(Clock::utc));
            let column = clock.and_then(|clock| clock.set(&column)).map_or(column, Arc::new);
            match known[position].and_then(|known| known.mismatch(&column)) {
                Some(doubt) => Arc::new(Column { doubt: Some(doubt), ..Column::clone(&column) }),
                None => column,
            }
        });
        data.conventions.push(self.clone());
        data.gather_notes();
        data
    }
}

impl Data {
    /// A column's cells as its file has them, such as `007` or `31 Mar 2024`. Values that were
    /// never text are written out, with dates in ISO form.
    pub fn cells(&self, name: &str) -> Result<Vec<String>> {
        let mut cells = Vec::new();
        self.for_each_block(|block| {
            let position = block.head.position(name)?;
            let column = &block.head.columns[position];
            match (block.written.as_deref().filter(|own| position < own.width()), &column.values) {
                (Some(written), _) => cells.extend(written.texts(position, &block.head)),
                (None, Values::Numbers(days)) if column.notation.is_date() => {
                    let text = |(row, &days): (usize, &f64)| match column
                        .zoned
                        .as_ref()
                        .and_then(|zoned| zoned.offsets[row])
                    {
                        Some(offset) => crate::read::iso_time_text(days) + &offset_text(offset),
                        None => crate::read::iso_text(days),
                    };
                    cells.extend(days.iter().enumerate().map(text));
                }
                (None, values) => cells.extend((0..values.len()).map(|row| values.label(row))),
            }
            Result::<()>::Ok(())
        })?;
        Ok(cells)
    }
}
