//! Checks a table against a model, and builds the schema from it.

use super::{Group, Schema, Target};
use crate::features::{self, Fitted, HeldOut, Request, Response};
use rvfl_core::fail;
use rvfl_core::{Context, Result};
use rvfl_data::{ColumnSurvey, Labelled, Repeats, Survey, UNSEEN, listed};
use rvfl_data::{Data, Source};
use rvfl_lang::{Axis, Constant, Op, Program, Support, did_you_mean};
use std::collections::BTreeSet;

/// The most numbers that a model may have to infer.
const MAX_PARAMETERS: usize = 200_000;

/// A model, its training rows and the schema that joins them: what every engine starts from.
pub struct Training<'a> {
    pub program: &'a Program,
    pub schema: Schema,
    pub data: &'a Data,
    pub survey: Survey,
    /// What fitting each of the schema's maps left.
    pub held_out: Vec<Option<HeldOut>>,
    pub warnings: Vec<String>,
}

/// The target's column, from the model or from the data.
pub fn target_name(program: &Program, data: &Data) -> Result<Option<String>> {
    let is_needed =
        program.observation.is_some() || program.nodes.iter().any(|node| node.uses_target);
    let named = program
        .target
        .as_deref()
        .map(|name| data.head().column(name))
        .transpose()?
        .map(|column| &column.name);
    match (named, &data.roles().target) {
        (Some(named), Some(given)) if named != given => {
            fail!(Usage, "the model names `{named}` as its target, but `{given}` was given")
        }
        (None, None) if is_needed => {
            fail!(
                Usage,
                "no target was named; give --target, or call `Data::target`, with one of {}",
                listed(data.names())
            )
        }
        (named, given) => Ok(named.or(given.as_ref()).cloned()),
    }
}

impl<'a> Training<'a> {
    /// What fitting a map draws on, with the warnings of screening its inputs. The maps before it
    /// must be in the schema.
    pub fn request<'b>(
        &'b self,
        index: usize,
        context: &'b Context,
    ) -> Result<(Request<'b>, Vec<String>)> {
        let mut request = Request {
            map: &self.program.maps[index],
            index,
            inputs: self.inputs(index)?,
            survey: &self.survey,
            response: None,
            target: self.schema.target.as_ref().map(|target| target.name.as_str()),
            weights: self.schema.weights.as_deref(),
            is_linked: features::is_linked(self.program, index),
            is_alone: self.program.columns.is_empty(),
            context,
        };
        let warnings = request.screen()?;
        request.response =
            Response::new(self.program, index, &self.schema, &self.held_out, &self.survey.sample)?;
        Ok((request, warnings))
    }

    /// Fits the feature maps and finds the groups. `first` is the first map, if that is done.
    pub fn complete(&mut self, mut first: Option<Fitted>, context: &Context) -> Result<()> {
        let program = self.program;
        for index in 0..program.maps.len() {
            let (request, mut warnings) = self.request(index, context)?;
            let fitted = first.take().map_or_else(|| features::fit(&request), Ok)?;
            self.schema.maps.push(fitted.map);
            self.held_out.push(fitted.held_out);
            warnings.retain(|warning| !self.warnings.contains(warning));
            self.warnings.extend(warnings);
        }
        self.add_groups()?;
        let size = self.schema.layout(program).size();
        if size > MAX_PARAMETERS {
            fail!(
                Model,
                "the model has {size} parameters on this table, and the limit is {MAX_PARAMETERS}"
            );
        }
        Ok(())
    }

    /// Surveys the rows and settles the target.
    pub fn survey(program: &'a Program, data: &'a Data, context: &Context) -> Result<Self> {
        let target = target_name(program, data)?;
        let headers = program
            .columns
            .iter()
            .map(|column| Ok(data.head().column(&column.header)?.name.as_str()))
            .collect::<Result<Vec<_>>>()?;
        if let Some(target) = &target
            && (headers.contains(&target.as_str()) || data.roles().weights.as_ref() == Some(target))
        {
            fail!(
                Usage,
                "`{target}` is the target, so it cannot also be a `data` column or the row weights"
            );
        }
        let has_classes = program
            .observation
            .as_ref()
            .is_some_and(|observation| observation.law.support() == Support::Class);
        let labelled_columns =
            grouped(program).into_iter().chain(compared(program).map(|(column, _)| column));
        let as_labels: Vec<&str> = labelled_columns
            .map(|column| headers[column])
            .chain(target.as_deref().filter(|_| has_classes))
            .collect();
        let labelled =
            Labelled { data, target: target.as_deref(), weights: data.roles().weights.as_deref() };
        let survey = Survey::new(&labelled, &as_labels, context.seed)?;
        if survey.rows == 0 && (target.is_some() || !headers.is_empty() || !program.maps.is_empty())
        {
            let origin = data.head().origin.as_deref().unwrap_or("the table");
            fail!(
                Data,
                "{origin} has no rows to fit: none has both a target and a positive weight"
            );
        }
        let mut schema = Schema { weights: data.roles().weights.clone(), ..Schema::default() };
        let mut warnings = Vec::new();
        if let Some(name) = &target {
            schema.target = Some(Target::new(survey.column(name)?, program.observation.as_ref())?);
            if survey.unlabelled > 0 {
                warnings.push(format!(
                    "left out {} of the rows, where the target `{name}` is missing",
                    survey.unlabelled
                ));
            }
        }
        for header in &headers {
            if survey.column(header)?.missing > 0.0 {
                labelled.for_each(&mut |table| table.complete(header).map(|_| ()))?;
            }
        }
        for (column, label) in compared(program) {
            let levels =
                schema.compared.entry(column).or_insert(survey.column(headers[column])?.levels()?);
            if levels.position(label) == UNSEEN {
                let hint = did_you_mean(label, levels.iter().map(String::as_str));
                warnings.push(format!(
                    "the model compares `{}` with \"{label}\", which no training row has{hint}",
                    headers[column]
                ));
                *levels = levels.iter().cloned().chain([label.to_owned()]).collect();
            }
        }
        Ok(Self { program, schema, data, survey, held_out: Vec::new(), warnings })
    }

    /// The sample's identical rows, by every column that the model reads.
    pub fn repeats(&self) -> Result<Repeats> {
        let mut names: Vec<&str> =
            self.program.columns.iter().map(|own| own.header.as_str()).collect();
        for map in 0..self.program.maps.len() {
            names.extend(self.inputs(map)?.into_iter().map(|column| column.name.as_str()));
        }
        let target = self.schema.target.as_ref().map(|target| target.name.as_str());
        Repeats::new(&self.survey.sample, names, target, self.schema.weights.as_deref())
    }

    /// The columns that a map reads.
    pub fn inputs(&self, map: usize) -> Result<Vec<&ColumnSurvey>> {
        let map = &self.program.maps[map];
        let named = self
            .program
            .columns
            .iter()
            .map(|column| self.survey.column(&column.header))
            .collect::<Result<Vec<_>>>()?;
        let is_remaining = |column: &&ColumnSurvey| {
            let roles = self
                .schema
                .target
                .iter()
                .map(|target| &target.name)
                .chain(&self.data.roles().weights)
                .chain(&self.data.roles().ignored);
            map.uses_remaining
                && !roles
                    .chain(named.iter().map(|named| &named.name))
                    .any(|name| *name == column.name)
        };
        let inputs = self
            .survey
            .columns
            .iter()
            .filter(is_remaining)
            .chain(map.columns.iter().map(|&column| named[column]));
        inputs
            .map(|column| self.survey.column(&column.name).and_then(ColumnSurvey::readable))
            .collect()
    }

    fn add_groups(&mut self) -> Result<()> {
        let columns = grouped(self.program);
        if columns.is_empty() {
            return Ok(());
        }
        let rows = self.labelled().table()?;
        for column in columns {
            let levels = self.survey.column(&self.program.columns[column].header)?.levels()?;
            let group = Group::new(self.program, &self.schema, column, levels, &rows)?;
            self.schema.groups.insert(column, group);
        }
        Ok(())
    }

    pub fn labelled(&self) -> Labelled<'_> {
        self.schema.labelled(self.data)
    }
}

/// The columns whose levels have parameters.
fn grouped(program: &Program) -> BTreeSet<usize> {
    let column = |axis| if let Axis::Levels(column) = axis { Some(column) } else { None };
    program.parameters.iter().filter_map(|parameter| column(parameter.shape.axis)).collect()
}

/// Each comparison of a column with a label.
fn compared(program: &Program) -> impl Iterator<Item = (usize, &str)> {
    program.nodes.iter().filter_map(|node| match &node.op {
        Op::Compare(column, _, Constant::Text(label)) => Some((*column, label.as_str())),
        _ => None,
    })
}
