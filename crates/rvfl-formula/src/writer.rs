//! Model text as it is being written: its columns, its names and its statements.

use crate::priors::Priors;
use crate::syntax::{Expr, Kind};
use indexmap::{IndexMap, IndexSet};
use rvfl_core::Result;
use rvfl_data::{Column, Data, Levels, Source, Values};
use rvfl_lang::did_you_mean;
use std::collections::HashSet;

/// Names with a meaning of their own in the language or in a summary, which a column gives way to.
const RESERVED: [&str; 15] = [
    "y",
    "row",
    "classes",
    "thresholds",
    "true",
    "false",
    "b",
    "mu",
    "sigma",
    "nu",
    "shape",
    "phi",
    "alpha",
    "zi",
    "hu",
];

pub struct Writer<'a> {
    /// The training rows, in memory.
    pub data: &'a Data,
    /// By header, the model's name for each column of the table.
    names: IndexMap<String, String>,
    /// The headers that the model reads.
    read: IndexSet<String>,
    taken: HashSet<String>,
    /// `time`, `table` and functions.
    pub declarations: IndexSet<String>,
    /// `let`s that read only columns.
    pub derived: Vec<String>,
    pub statements: Vec<String>,
    /// The likelihoods of inputs, which follow those of the targets.
    pub of_inputs: Vec<String>,
    pub priors: Priors,
}

/// With underscores for whatever a name cannot hold.
pub fn plain(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_")
}

impl<'a> Writer<'a> {
    pub fn new(data: &'a Data, priors: Priors) -> Self {
        let is_usable = |header: &str| {
            header == plain(header)
                && header.starts_with(char::is_alphabetic)
                && !RESERVED.contains(&header)
        };
        let mut taken: HashSet<String> =
            data.head().names().filter(|header| is_usable(header)).map(String::from).collect();
        let mut name = |header: &str| {
            // `terms` lists a name that ends in an underscore by its header.
            let mut name =
                if is_usable(header) { return header.to_owned() } else { plain(header) + "_" };
            if !name.starts_with(char::is_alphabetic) {
                name.insert(0, 'v');
            }
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        let names = data.head().names().map(|header| (header.to_owned(), name(header))).collect();
        taken.extend(["x", "y"].map(String::from));
        Self {
            data,
            names,
            taken,
            priors,
            read: IndexSet::new(),
            declarations: IndexSet::new(),
            derived: Vec::new(),
            statements: Vec::new(),
            of_inputs: Vec::new(),
        }
    }

    /// The column that an expression names.
    pub fn column(&self, expr: &Expr) -> Result<&'a Column> {
        let Kind::Name(name) = &expr.kind else {
            return expr.span.fail("expected a column's name");
        };
        let head = self.data.head();
        head.find(name).ok_or_else(|| {
            let hint = Some(did_you_mean(name, head.names())).filter(|hint| !hint.is_empty());
            let hint =
                hint.unwrap_or_else(|| format!("; it has {}", rvfl_core::listed(head.names())));
            expr.span.error(format!("the table has no column `{name}`{hint}"))
        })
    }

    /// The model's name for that column, which it now reads.
    pub fn read(&mut self, expr: &Expr) -> Result<String> {
        let header = &self.column(expr)?.name;
        self.read.insert(header.clone());
        Ok(self.names[header].clone())
    }

    /// Makes a column the model's `y`.
    pub fn call_y(&mut self, column: &Column) {
        self.names.insert(column.name.clone(), "y".into());
    }

    /// A name like this one that nothing else has.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut names = (1..)
            .map(|copy| if copy == 1 { wanted.to_owned() } else { format!("{wanted}_{copy}") });
        names.find(|name| self.taken.insert(name.clone())).expect("the copies never run out")
    }

    /// Declares a parameter, under the user's prior for it or else the `default`. Returns its name.
    pub fn parameter(&mut self, wanted: &str, default: &str) -> String {
        let name = self.fresh(wanted);
        let prior = self.priors.of(&name).unwrap_or_else(|| default.into());
        self.statements.push(format!("{name} ~ {prior};"));
        name
    }

    pub fn bind(&mut self, wanted: &str, value: &str) -> String {
        let name = self.fresh(wanted);
        self.statements.push(format!("let {name} = {value};"));
        name
    }

    /// As [`Self::bind`], for arithmetic on columns.
    pub fn derive(&mut self, wanted: &str, value: &str) -> String {
        let name = self.fresh(wanted);
        self.derived.push(format!("let {name} = {value};"));
        name
    }

    /// The `data` statement, if any column passes the test.
    pub fn data_statement(&self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let declared = |header: &String| match &self.names[header] {
            name if !is_wanted(name) => None,
            name if name == header => Some(name.clone()),
            name => Some(format!("{name} = {header:?}")),
        };
        let all: Vec<String> = self.read.iter().filter_map(declared).collect();
        (!all.is_empty()).then(|| format!("data {};", all.join(", ")))
    }

    pub fn finish(self, heading: &str) -> Result<String> {
        self.priors.check_all_used()?;
        let data = self.data_statement(|_| true);
        let lines = [heading.to_owned()]
            .into_iter()
            .chain(self.declarations)
            .chain(data)
            .chain(self.derived)
            .chain(self.statements)
            .chain(self.of_inputs);
        Ok(lines.map(|line| line + "\n").collect())
    }
}

pub fn is_text(column: &Column) -> bool {
    matches!(column.values, Values::Text { .. })
}

/// Those that occur, in the column's own order if it states one.
pub fn levels(column: &Column) -> Vec<String> {
    let present: HashSet<String> = (0..column.values.len())
        .map(|row| column.values.label(row))
        .filter(|label| !label.is_empty())
        .collect();
    match &column.order {
        Some(order) => order.iter().filter(|label| present.contains(*label)).cloned().collect(),
        None => Levels::new(present).iter().cloned().collect(),
    }
}

/// Model text that is 1 where the column has this label.
pub fn indicator(name: &str, column: &Column, label: &str) -> String {
    if is_text(column) { format!("({name} == {label:?})") } else { format!("({name} == {label})") }
}
