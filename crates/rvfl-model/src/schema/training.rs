//! Checks a table against a model, and builds the schema from it.

use super::{Group, Schema, Target, dead_text};
use crate::features::{self, Fitted, Fitter, HeldOut, Request, Response};
use rvfl_core::listed;
use rvfl_core::{Cause, Context, Finding, Result, Warning, fail};
use rvfl_data::{ColumnSurvey, Conventions, Labelled, Repeats, Survey, UNSEEN};
use rvfl_data::{Data, Source};
use rvfl_lang::{Constant, Grouping, Law, Op, Program, Support, TermFactor, did_you_mean};
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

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
    pub warnings: Vec<Warning>,
    /// For each row of the survey's sample, the part of the observed target that is not for maps to explain.
    pub offsets: Option<Vec<f64>>,
}

/// The columns of [`Schema::targets`], from the model or from the data.
pub fn target_names(program: &Program, data: &Data) -> Result<Vec<String>> {
    let y = y_name(program, data)?;
    let name = |column: Option<usize>| match (column, &y) {
        (Some(column), _) => Ok(data.head().column(&program.columns[column].header)?.name.clone()),
        (None, Some(y)) => Ok(y.clone()),
        (None, None) => fail!(
            Usage,
            Cause::NoTarget { columns: data.head().names().map(String::from).collect() }
        ),
    };
    let mut columns: Vec<_> = program.observations.iter().map(|own| own.column).collect();
    if columns.is_empty() && (y.is_some() || program.nodes.iter().any(|node| node.uses_target)) {
        columns.push(None);
    }
    let names: Vec<String> = columns.into_iter().map(name).collect::<Result<_>>()?;
    if let Some(y) = y.filter(|y| !names.contains(y)) {
        fail!(Usage, "the model observes {}, and has no use for the target `{y}`", listed(&names));
    }
    Ok(names)
}

/// `data`, in which the levels and the classes keep their own text, such as `5 mg`.
pub fn with_labels_kept(program: &Program, data: &Data) -> Result<Data> {
    let targets = target_names(program, data)?;
    let observed = program.observations.iter().zip(&targets);
    let classes =
        observed.filter(|(own, _)| own.law.support() == Support::Class).map(|(_, name)| name);
    let names = label_columns(program).map(|column| &program.columns[column].header).chain(classes);
    Ok(Arc::new(Conventions::for_labels(data, names.map(String::as_str))).apply(data))
}

fn y_name(program: &Program, data: &Data) -> Result<Option<String>> {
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
    ) -> Result<(Request<'b>, Vec<Warning>)> {
        let served = features::served_target(self.program, index);
        let mut request = Request {
            program: self.program,
            map: &self.program.maps[index],
            index,
            inputs: self.inputs(index)?,
            calendars: self.program.maps[index]
                .calendars
                .iter()
                .map(|&column| self.survey.column(&self.program.columns[column].header))
                .collect::<Result<_>>()?,
            survey: &self.survey,
            response: None,
            target: self.schema.targets.get(served.unwrap_or(0)).map(|target| target.name.as_str()),
            weights: self.schema.weights.as_deref(),
            weight_unit: self.schema.weight_unit.unwrap_or(1.0),
            is_linked: features::is_linked(self.program, index),
            is_alone: self.program.columns.is_empty(),
            context,
        };
        let warnings = request.screen()?;
        request.response = Response::new(self, index)?;
        Ok((request, warnings))
    }

    /// Fits the feature maps and finds the groups. `first` is the first map, if that is done.
    pub fn complete(
        &mut self,
        mut first: Option<Fitted>,
        tuned: Fitter,
        context: &Context,
    ) -> Result<()> {
        let program = self.program;
        for index in 0..program.maps.len() {
            let (request, mut warnings) = self.request(index, context)?;
            let mut fitted = first.take().map_or_else(|| features::fit(&request, tuned), Ok)?;
            // A process's cross terms with the features are dense, so its cost is quadratic in their number.
            if request.is_alone && features::has_modelled_noise(program, index)
                || self.offsets.is_some()
            {
                fitted = fitted.condense();
            }
            self.schema.maps.push(fitted.map);
            self.held_out.push(fitted.held_out);
            warnings.retain(|warning| !self.warnings.contains(warning));
            self.warnings.extend(warnings);
        }
        self.add_groups()?;
        self.add_fields()?;
        self.schema.check_entries(program)?;
        let knots: usize = self.schema.fields.iter().map(|field| field.size()).sum();
        let size = self.schema.layout(program).size() - knots;
        if size > MAX_PARAMETERS {
            fail!(
                Model,
                "the model has {size} parameters on this table, and the limit is {MAX_PARAMETERS}"
            );
        }
        Ok(())
    }

    /// Surveys the rows and settles the targets.
    pub fn survey(program: &'a Program, data: &'a Data, context: &Context) -> Result<Self> {
        let targets = target_names(program, data)?;
        let headers = program
            .columns
            .iter()
            .map(|column| Ok(data.head().column(&column.header)?.name.as_str()))
            .collect::<Result<Vec<_>>>()?;
        let observation = |target: usize| program.observations.get(target);
        for (index, target) in targets.iter().enumerate() {
            let own = observation(index).and_then(|own| own.column);
            let is_named_otherwise =
                (0..headers.len()).any(|column| headers[column] == target && Some(column) != own);
            if is_named_otherwise || data.roles().weights.as_ref() == Some(target) {
                fail!(
                    Usage,
                    "`{target}` is the target, so it cannot also be a `data` column or the row weights"
                );
            }
        }
        let has_classes = |&target: &usize| {
            observation(target).is_some_and(|own| own.law.support() == Support::Class)
        };
        let as_labels: Vec<&str> = label_columns(program)
            .map(|column| headers[column])
            .chain((0..targets.len()).filter(has_classes).map(|target| targets[target].as_str()))
            .collect();
        let labelled = Labelled {
            data,
            targets: targets.iter().map(String::as_str).collect(),
            weights: data.roles().weights.as_deref(),
        };
        let survey = Survey::new(&labelled, &as_labels, context.seed)?;
        if survey.rows == 0
            && (!targets.is_empty() || !headers.is_empty() || !program.maps.is_empty())
        {
            return Err(data.head().no_rows());
        }
        let mut schema = Schema { weights: data.roles().weights.clone(), ..Schema::default() };
        let mut warnings = Vec::new();
        for (index, name) in targets.iter().enumerate() {
            schema.targets.push(Target::new(survey.column(name)?, observation(index))?);
        }
        check_class_counts(program, &schema)?;
        if survey.unlabelled > 0 {
            warnings.push(
                Finding::MissingTargets { rows: survey.unlabelled, targets: targets.clone() }
                    .into(),
            );
        }
        let may_be_missing = |column: usize| {
            program.nodes.iter().any(|node| matches!(node.op, Op::OrElse(own, _) if own == column))
        };
        for (column, header) in
            headers.iter().enumerate().filter(|(_, header)| !labelled.targets.contains(header))
        {
            if survey.column(header)?.missing > 0.0 && !may_be_missing(column) {
                labelled.for_each(&mut |table| table.complete(header).map(|_| ()))?;
            }
        }
        for (column, label) in compared(program) {
            let levels =
                schema.compared.entry(column).or_insert(survey.column(headers[column])?.levels()?);
            if levels.position(label) == UNSEEN {
                let hint = did_you_mean(label, levels.iter().map(String::as_str));
                warnings.push(
                    Finding::UnknownLabel {
                        column: headers[column].into(),
                        label: label.into(),
                        hint,
                    }
                    .into(),
                );
                *levels = levels.iter().cloned().chain([label.to_owned()]).collect();
            }
        }
        warnings.extend(dead_text::empty_comparisons(program, &labelled)?);
        warnings.extend(dead_text::unread_parameters(program));
        let mut training =
            Self { program, schema, data, survey, held_out: Vec::new(), warnings, offsets: None };
        training.check_tables()?;
        training.settle_weights()?;
        Ok(training)
    }

    /// Every column that the model reads.
    pub(super) fn input_names(&self) -> Result<Vec<&str>> {
        let mut names: Vec<&str> =
            self.program.columns.iter().map(|own| own.header.as_str()).collect();
        for map in 0..self.program.maps.len() {
            names.extend(self.inputs(map)?.into_iter().map(|column| column.name.as_str()));
        }
        Ok(names)
    }

    /// The sample's identical rows.
    pub fn repeats(&self) -> Result<Repeats> {
        let target = self.schema.targets.first().map(|target| target.name.as_str());
        Repeats::new(
            &self.survey.sample,
            self.input_names()?,
            target,
            self.schema.weights.as_deref(),
        )
    }

    /// The columns that a map reads, apart from those in its terms.
    pub fn inputs(&self, map: usize) -> Result<Vec<&ColumnSurvey>> {
        let map = &self.program.maps[map];
        let named = self
            .program
            .columns
            .iter()
            .map(|column| self.survey.column(&column.header))
            .collect::<Result<Vec<_>>>()?;
        let roles = self.data.roles();
        let targets = self.schema.targets.iter().map(|target| &target.name);
        let taken: HashSet<&String> = targets
            .chain(&roles.weights)
            .chain(&roles.ignored)
            .chain(named.iter().map(|own| &own.name))
            .collect();
        let is_remaining = |column: &&ColumnSurvey| {
            map.uses_remaining && !column.is_index && !taken.contains(&column.name)
        };
        let inputs = self.survey.columns.iter().filter(is_remaining).chain(
            map.columns.iter().filter(|_| map.terms.is_empty()).map(|&column| named[column]),
        );
        inputs
            .map(|column| self.survey.column(&column.name).and_then(ColumnSurvey::readable))
            .collect()
    }

    fn add_groups(&mut self) -> Result<()> {
        let groupings = groupings(self.program);
        if groupings.is_empty() {
            return Ok(());
        }
        let rows = self.labelled().table()?;
        for grouping in groupings {
            let group = Group::new(self.program, &self.schema, grouping, &self.survey, &rows)?;
            self.schema.groups.insert(grouping, group.into());
        }
        Ok(())
    }

    pub fn labelled(&self) -> Labelled<'_> {
        self.schema.labelled(self.data)
    }
}

/// Those whose levels have parameters.
fn groupings(program: &Program) -> BTreeSet<Grouping> {
    let of_processes = program.processes.iter().map(|process| process.grouping);
    program
        .parameters
        .iter()
        .filter_map(|parameter| parameter.shape.axis.grouping())
        .chain(of_processes)
        .collect()
}

/// The columns that are read as labels, even if they hold numbers.
fn label_columns(program: &Program) -> impl Iterator<Item = usize> {
    let factors = program.maps.iter().flat_map(|map| &map.terms).flatten();
    let in_terms = factors.filter_map(|factor| match factor {
        TermFactor::Labels(column, ..) => Some(*column),
        _ => None,
    });
    let grouped = groupings(program).into_iter().chain(program.time).flat_map(Grouping::columns);
    let grouped = grouped.filter(|&column| program.times().all(|time| time.first() != column));
    grouped.chain(compared(program).map(|(column, _)| column)).chain(in_terms)
}

/// `classes` and `thresholds` each have one length, whichever target uses them.
fn check_class_counts(program: &Program, schema: &Schema) -> Result<()> {
    for (observation, target) in program.observations.iter().zip(&schema.targets) {
        let (axis, expected) = match observation.law {
            Law::Categorical(_) => ("classes", schema.classes().len()),
            Law::Ordered(..) => ("thresholds", schema.thresholds() + 1),
            _ => continue,
        };
        if target.classes.len() != expected {
            fail!(
                Data,
                "the targets that share `{axis}` must have equally many classes, but `{}` has {} and another has {expected}",
                target.name,
                target.classes.len()
            );
        }
    }
    Ok(())
}

/// Each comparison of a column with a label.
fn compared(program: &Program) -> impl Iterator<Item = (usize, &str)> {
    program.nodes.iter().filter_map(|node| match &node.op {
        Op::Compare(column, _, Constant::Text(label)) => Some((*column, label.as_str())),
        _ => None,
    })
}
