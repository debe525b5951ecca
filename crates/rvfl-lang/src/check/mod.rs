//! Resolves names, checks shapes and literals, and lowers statements to a [`Program`].

mod arguments;
mod expression;
mod graph;
mod law;
mod map;
mod prior;

use crate::diagnostic::{Checked, did_you_mean, error};
use crate::syntax::{Expr, ExprKind, Name, Statement, StatementKind};
use crate::{
    Axis, Column, Factor, Law, MapKind, NodeId, Observation, Op, Program, Support, TargetTransform,
};
use proc_macro2::Span;
use std::collections::HashMap;

const MAX_STATEMENTS: usize = 5_000;

/// What a name stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Binding {
    Target,
    RemainingColumns,
    Column(usize),
    Map(usize),
    Value(NodeId),
}

struct Checker {
    program: Program,
    names: HashMap<String, Binding>,
    interned: HashMap<Op, NodeId>,
}

pub(crate) fn check(statements: &[Statement]) -> Checked<Program> {
    if let Some(excess) = statements.get(MAX_STATEMENTS) {
        return error(excess.span, format!("a model may have at most {MAX_STATEMENTS} statements"));
    }
    let mut checker = Checker {
        program: Program::default(),
        names: [("x".into(), Binding::RemainingColumns), ("y".into(), Binding::Target)].into(),
        interned: HashMap::new(),
    };
    for statement in statements {
        checker.statement(statement)?;
    }
    checker.finish(statements)
}

impl Checker {
    fn statement(&mut self, statement: &Statement) -> Checked<()> {
        match &statement.kind {
            StatementKind::Data(columns) => {
                columns.iter().try_for_each(|(name, header)| self.column(name, header.as_deref()))
            }
            StatementKind::Let(name, value) => self.binding(name, value),
            StatementKind::Prior { name, axes, law } => {
                self.parameter(name, axes, law, &statement.text)
            }
            StatementKind::Observe { observed, law } => self.observation(observed, law, statement),
            StatementKind::Factor(term) => {
                let value = self.value(term)?;
                self.program.factors.push(Factor { value, statement: statement.text.clone() });
                Ok(())
            }
        }
    }

    fn declare(&mut self, name: &Name, binding: Binding) -> Checked<()> {
        let text = &name.text;
        match (self.names.insert(text.clone(), binding), binding) {
            // A table may well have a column called x.
            (None, _) | (Some(Binding::RemainingColumns), Binding::Column(_)) => Ok(()),
            (Some(Binding::Target), _) => {
                error(name.span, "`y` is the target; its distribution goes in `observe y ~ …;`")
            }
            (Some(Binding::RemainingColumns), _) => {
                error(name.span, "`x` stands for the remaining columns; choose another name")
            }
            _ => error(name.span, format!("`{text}` is already defined")),
        }
    }

    fn resolve(&self, name: &str, span: Span) -> Checked<Binding> {
        if let Some(binding) = self.names.get(name) {
            return Ok(*binding);
        }
        let mut hint = did_you_mean(name, self.names.keys().map(String::as_str).chain(["classes"]));
        if hint.is_empty() || name == "classes" {
            hint = format!("; define it above this line, with `data {name};` if it is a column");
        }
        error(span, format!("unknown name `{name}`{hint}"))
    }

    fn column(&mut self, name: &Name, header: Option<&str>) -> Checked<()> {
        let header = header.unwrap_or(&name.text).to_owned();
        if name.text == "y" {
            return match self.program.target.replace(header) {
                Some(_) => error(name.span, "a model has one target, and it is already named"),
                None => Ok(()),
            };
        }
        self.declare(name, Binding::Column(self.program.columns.len()))?;
        self.program.columns.push(Column { name: name.text.clone(), header });
        Ok(())
    }

    fn binding(&mut self, name: &Name, value: &Expr) -> Checked<()> {
        if let ExprKind::Call(call) = &value.kind
            && let Some(kind) = MapKind::named(&call.name.text)
        {
            let map = self.feature_map(&name.text, kind, call)?;
            self.program.maps.push(map);
            return self.declare(name, Binding::Map(self.program.maps.len() - 1));
        }
        let node = self.value(value)?;
        self.program.lets.push((name.text.clone(), node));
        self.declare(name, Binding::Value(node))
    }

    fn observation(
        &mut self,
        observed: &Expr,
        written: &Expr,
        statement: &Statement,
    ) -> Checked<()> {
        if self.program.observation.is_some() {
            return error(statement.span, "a model has one target and at most one `observe`");
        }
        let transform = target_transform(observed)?;
        let (law, event) = self.likelihood(written)?;
        if matches!(law.support(), Support::Class | Support::Count)
            && transform != TargetTransform::Identity
        {
            return error(
                observed.span,
                "classes and counts cannot be transformed; write `observe y ~ …`",
            );
        }
        if matches!(law, Law::WithZeros(..)) && transform != TargetTransform::Identity {
            return error(observed.span, "a transform would move the zeros; write `observe y ~ …`");
        }
        let statement = statement.text.clone();
        self.program.observation = Some(Observation { transform, law, event, statement });
        Ok(())
    }

    fn finish(self, statements: &[Statement]) -> Checked<Program> {
        let program = self.program;
        if program.parameters.is_empty() {
            let span = statements.first().map_or_else(Span::call_site, |first| first.span);
            return error(
                span,
                "the model has no parameters; declare one like `a ~ Normal(0, 1);`",
            );
        }
        let is_categorical =
            matches!(program.observation, Some(Observation { law: Law::Categorical(_), .. }));
        if let Some(parameter) = program.parameters.iter().find(|parameter| parameter.shape.classes)
            && !is_categorical
            && let Some(statement) =
                statements.iter().find(|statement| statement.text == parameter.statement)
        {
            return error(
                statement.span,
                "`classes` needs the likelihood `observe y ~ Categorical(logit = …);`",
            );
        }
        Ok(program)
    }

    /// "one value per …", for messages about shapes.
    fn describe(&self, axis: Axis) -> String {
        match axis {
            Axis::Scalar => "a single value".into(),
            Axis::Rows => "one value per row".into(),
            Axis::Features(map) => {
                format!("one value per feature of `{}`", self.program.maps[map].name)
            }
            Axis::Levels(column) => {
                format!("one value per level of `{}`", self.program.columns[column].name)
            }
        }
    }

    /// How a value over `axis` becomes one per row.
    fn advice_for_rows(&self, axis: Axis) -> String {
        match axis {
            Axis::Features(map) => {
                format!("; sum over the features with `dot({}, …)`", self.program.maps[map].name)
            }
            Axis::Levels(column) => {
                format!("; pick each row's own with `name[{}]`", self.program.columns[column].name)
            }
            Axis::Scalar | Axis::Rows => String::new(),
        }
    }
}

fn target_transform(observed: &Expr) -> Checked<TargetTransform> {
    const TRANSFORMS: [(&str, TargetTransform); 3] = [
        ("log", TargetTransform::Log),
        ("standardize", TargetTransform::Standardize),
        ("minmax", TargetTransform::MinMax),
    ];
    let is_target = |expr: &Expr| matches!(&expr.kind, ExprKind::Name(name) if name == "y");
    let hint = match &observed.kind {
        _ if is_target(observed) => return Ok(TargetTransform::Identity),
        ExprKind::Call(call) if matches!(&call.arguments[..], [only] if only.name.is_none() && is_target(&only.value)) => {
            match TRANSFORMS.iter().find(|(name, _)| *name == call.name.text) {
                Some((_, transform)) => return Ok(*transform),
                None => did_you_mean(&call.name.text, TRANSFORMS.map(|(name, _)| name)),
            }
        }
        ExprKind::Name(name) => format!("; name the target with `data y = \"{name}\";`"),
        _ => String::new(),
    };
    error(
        observed.span,
        format!(
            "a model has one target: observe `y`, `log(y)`, `standardize(y)` or `minmax(y)`{hint}"
        ),
    )
}
