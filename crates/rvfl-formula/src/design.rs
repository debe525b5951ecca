//! Evaluates terms on the training rows, by the language's own `terms`, for the sizes that priors need.

use crate::writer::Writer;
use rvfl_core::{Context, Error, Result};
use rvfl_data::{Source, Table};
use rvfl_lang::Registry;
use rvfl_linalg::{Lower, Matrix, dot};
use rvfl_model::features::{Fitted, FittedMap, Request, Role};
use rvfl_model::schema::Training;

pub struct Design {
    pub labels: Vec<String>,
    /// Of a sample of the rows, each scaled by the root of its share of their weight.
    matrix: Matrix,
}

pub fn terms_text(terms: &[String], has_intercept: bool) -> String {
    format!("terms([{}]{})", terms.join(", "), if has_intercept { "" } else { ", bias = false" })
}

impl Writer<'_> {
    /// With a sample of the rows.
    fn fitted(&self, terms: &[String], has_intercept: bool) -> Result<(FittedMap, Table)> {
        let lines = self.data_statement(|_| true).into_iter().chain(self.derived.iter().cloned());
        // No column's name has two underscores at its start.
        let text = format!(
            "{}\nlet __design = {};\n__weights[__design] ~ Flat();",
            lines.collect::<Vec<_>>().join("\n"),
            terms_text(terms, has_intercept)
        );
        let program = rvfl_lang::check_text(&text, "the formula's terms", &Registry::default())
            .map_err(|text| Error::Model(text.into()))?;
        // A target may have missing values, and so may an input that is one too.
        let incomplete = program
            .columns
            .iter()
            .filter(|column| self.data.head().complete(&column.header).is_err());
        let mut table = self.data.head().clone();
        for column in incomplete {
            let position = table.position(&column.header)?;
            let values = &table.columns[position].values;
            let known: Vec<usize> =
                (0..table.len()).filter(|&row| !values.is_missing(row)).collect();
            let stand_in = |row: usize| {
                if values.is_missing(row) {
                    known.get(row % known.len().max(1)).copied().unwrap_or(row)
                } else {
                    row
                }
            };
            table = table.with_values(position, values.take((0..table.len()).map(stand_in)));
        }
        let (data, context) = (
            self.data
                .with_table(table)
                .without_side_tables()
                .weight_kind(rvfl_data::WeightKind::Frequency),
            Context::default(),
        );
        let mut training = Training::survey(&program, &data, &context)?;
        training.complete(
            None,
            |_: &Request| -> Result<Fitted> { unreachable!("the only map is `terms`") },
            &context,
        )?;
        Ok((training.schema.maps.swap_remove(0), training.survey.sample))
    }

    pub fn design(&self, terms: &[String], has_intercept: bool) -> Result<Design> {
        let (map, sample) = self.fitted(terms, has_intercept)?;
        let weights = sample.row_weights(self.data.roles().weights.as_deref())?;
        let total: f64 = weights.iter().sum();
        let mut matrix = map.matrix(&sample, Role::New)?;
        matrix
            .scale_rows(&weights.iter().map(|weight| (weight / total).sqrt()).collect::<Vec<_>>());
        Ok(Design {
            labels: (0..map.width()).map(|feature| map.feature_name(feature)).collect(),
            matrix,
        })
    }

    /// Some arithmetic on columns, in every row.
    pub fn values(&self, text: &str) -> Result<Vec<f64>> {
        // The zero keeps a product from being read as an interaction.
        let (map, _) = self.fitted(&[format!("0 + ({text})")], false)?;
        Ok(map.matrix(self.data.head(), Role::New)?.into_values())
    }
}

impl Design {
    /// For each column, one over the spread of what the others leave of it. Those are the sds of the weights under Zellner's
    /// unit-information prior, which follow any change of units or of origin. A column that the earlier ones span gets one
    /// over its own size.
    pub fn weight_scales(&self) -> Vec<f64> {
        /// R's own tolerance for an aliased column.
        const ALIASED: f64 = 1e-7;
        let sizes: Vec<f64> = self
            .matrix
            .columns()
            .map(|column| {
                Some(dot(column, column).sqrt()).filter(|size| size.is_normal()).unwrap_or(1.0)
            })
            .collect();
        let factor = |columns: &[usize]| {
            let entry = |row: usize, col: usize| {
                if row < self.matrix.rows() {
                    self.matrix[(row, columns[col])] / sizes[columns[col]]
                } else {
                    0.0
                }
            };
            Lower::of_rows(Matrix::from_fn(
                self.matrix.rows().max(columns.len()),
                columns.len(),
                entry,
            ))
        };
        let mut columns: Vec<usize> = (0..sizes.len()).collect();
        let whole = factor(&columns);
        columns.retain(|&column| whole.matrix()[(column, column)] > ALIASED);
        let inverse =
            if columns.len() == sizes.len() { whole } else { factor(&columns) }.into_inverse();
        let mut scales: Vec<f64> = sizes.iter().map(|size| size.recip()).collect();
        for (&column, entries) in columns.iter().zip(inverse.matrix().columns()) {
            scales[column] *= dot(entries, entries).sqrt();
        }
        scales
    }
}
