//! Resolves names, checks shapes and literals, and lowers statements to a [`Program`].

mod arguments;
mod axes;
mod correlation;
mod expression;
mod function;
mod graph;
mod lag;
mod law;
mod likelihood;
mod map;
mod prior;
mod process;
mod shared_noise;
mod terms;
mod training;
mod vector;

use crate::diagnostic::{Checked, did_you_mean, error};
use crate::syntax::{Expr, ExprKind, Name, Statement, StatementKind};
use crate::token::{SPLICE, Token};
use crate::{Axis, Column, Factor, MapKind, NodeId, Op, Program, ROW, Registry};
use correlation::CorrelationMatrix;
use function::Functions;
use graph::Restriction;
use proc_macro2::Span;
use std::collections::{HashMap, HashSet};

const MAX_STATEMENTS: usize = 5_000;

/// What a name stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Binding {
    Target,
    RemainingColumns,
    Column(usize),
    Map(usize),
    Table(usize),
    Value(NodeId),
    /// By its position among the `LKJ` statements.
    Correlations(usize),
    /// One of a written length.
    Vector(usize),
}

struct Checker<'a> {
    program: Program,
    tokens: &'a [Token],
    registry: &'a Registry,
    names: HashMap<String, Binding>,
    interned: HashMap<Op, NodeId>,
    /// For the nodes that the density may not read.
    restrictions: HashMap<NodeId, Restriction>,
    correlations: Vec<CorrelationMatrix>,
    functions: Functions<'a>,
    /// Whether a distribution is a Rust value, whose support is known only once it is spliced in.
    has_unknown_law: bool,
    /// The names of all the `let`s, which a lag may read before they are defined.
    lets: HashSet<&'a str>,
    deferred: Vec<lag::Deferred>,
    vectors: Vec<Vec<NodeId>>,
    /// The entry that a vector's name stands for at the moment, and of how many.
    entry: Option<[usize; 2]>,
    /// The maps whose weights must be positive.
    monotone: Vec<usize>,
}

pub(crate) fn check(
    statements: &[Statement],
    tokens: &[Token],
    registry: &Registry,
) -> Checked<Program> {
    if let Some(excess) = statements.get(MAX_STATEMENTS) {
        return error(excess.span, format!("a model may have at most {MAX_STATEMENTS} statements"));
    }
    let mut checker = Checker {
        program: Program::default(),
        names: [("x".into(), Binding::RemainingColumns), ("y".into(), Binding::Target)].into(),
        interned: HashMap::new(),
        restrictions: HashMap::new(),
        correlations: Vec::new(),
        functions: Functions::default(),
        has_unknown_law: false,
        lets: statements.iter().filter_map(let_name).collect(),
        deferred: Vec::new(),
        vectors: Vec::new(),
        entry: None,
        monotone: Vec::new(),
        tokens,
        registry,
    };
    for statement in statements {
        checker.statement(statement)?;
    }
    checker.resolve_deferred()?;
    checker.finish(statements)
}

fn let_name(statement: &Statement) -> Option<&str> {
    if let StatementKind::Let(name, _) = &statement.kind { Some(&name.text) } else { None }
}

impl<'a> Checker<'a> {
    fn statement(&mut self, statement: &'a Statement) -> Checked<()> {
        match &statement.kind {
            StatementKind::Data(columns) => {
                columns.iter().try_for_each(|(name, header)| self.column(name, header.as_deref()))
            }
            StatementKind::Time(columns) => self.time(columns, statement.span),
            StatementKind::Tables(names) => names.iter().try_for_each(|name| {
                self.program.tables.push(name.text.clone());
                self.declare(name, Binding::Table(self.program.tables.len() - 1))
            }),
            StatementKind::Let(name, value) => self.binding(name, value),
            StatementKind::Function(function) => self.define(function),
            StatementKind::Prior { declared, law } => {
                let row = declared.iter().flat_map(|own| &own.axes).find(|axis| axis.text == "row");
                row.filter(|_| self.lookup("row").is_none())
                    .map_or(Ok(()), |row| self.column(row, Some(ROW)))?;
                self.prior(declared, law, statement)
            }
            StatementKind::Observe {
                observed: Expr { kind: ExprKind::List(targets), .. },
                law,
            } => self.shared_noise(targets, law, statement),
            StatementKind::Observe { observed, law } => self.observation(observed, law, statement),
            StatementKind::Factor(term) => {
                let value = self.value(term)?;
                self.admit_to_factor(value)?;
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

    fn lookup(&self, name: &str) -> Option<Binding> {
        self.functions.locals.get(name).or_else(|| self.names.get(name)).copied()
    }

    fn resolve(&self, name: &str, span: Span) -> Checked<Binding> {
        if let Some(binding) = self.lookup(name) {
            return Ok(binding);
        }
        let known = self.names.keys().chain(self.functions.locals.keys()).map(String::as_str);
        let mut hint = did_you_mean(name, known.chain(["classes", "thresholds"]));
        if hint.is_empty() || ["classes", "thresholds"].contains(&name) {
            hint = format!("; define it above this line, with `data {name};` if it is a column");
        }
        error(span, format!("unknown name `{name}`{hint}"))
    }

    fn column(&mut self, name: &Name, header: Option<&str>) -> Checked<()> {
        let header = header.unwrap_or(&name.text).to_owned();
        if name.text == "y" {
            return match self.program.target.replace(header) {
                Some(_) => error(
                    name.span,
                    "`y` is already named; give any other target a name of its own",
                ),
                None => Ok(()),
            };
        }
        // `time` may have named it already.
        if let Some(Binding::Column(column)) = self.lookup(&name.text)
            && self.program.time.is_some_and(|time| time.columns().any(|own| own == column))
        {
            self.program.columns[column].header = header;
            return Ok(());
        }
        self.declare(name, Binding::Column(self.program.columns.len()))?;
        self.program.columns.push(Column { name: name.text.clone(), header, formula: None });
        Ok(())
    }

    fn binding(&mut self, name: &Name, value: &Expr) -> Checked<()> {
        if let ExprKind::Call(call) = &value.kind
            && let Some(kind) = self.map_kind(&call.name.text)
        {
            let map = self.feature_map(&name.text, kind, call)?;
            self.program.maps.push(map);
            return self.declare(name, Binding::Map(self.program.maps.len() - 1));
        }
        if let Some(length) = self.vector_length(value) {
            return self.vector_let(name, value, length);
        }
        let node = self.value(value)?;
        self.program.lets.push((name.text.clone(), node));
        self.declare(name, Binding::Value(node))
    }

    /// The feature map that a call of this name makes, if it does.
    fn map_kind(&self, name: &str) -> Option<MapKind> {
        match name {
            _ if self.functions.named(name).is_some() => None,
            _ if name == SPLICE || self.registry.map(name).is_some() => Some(MapKind::Custom),
            _ => MapKind::named(name),
        }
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
        let span_of = |text: &str| {
            statements
                .iter()
                .find(|own| own.text == text)
                .map_or_else(Span::call_site, |own| own.span)
        };
        if let Some(parameter) =
            program.parameters.iter().find(|own| !program.has_classes_for(own.shape))
        {
            return error(
                span_of(&parameter.statement),
                match parameter.shape.axis {
                    Axis::Thresholds => {
                        "`thresholds` needs the likelihood `observe y ~ OrderedLogistic(…);`"
                    }
                    _ => "`classes` needs the likelihood `observe y ~ Categorical(logit = …);`",
                },
            );
        }
        if let Some(map) =
            program.maps.iter().find(|map| map.kind == MapKind::Gaussian && map.kernel.is_none())
        {
            let name = &map.name;
            let span = statements
                .iter()
                .find(|own| let_name(own) == Some(name))
                .map_or_else(Span::call_site, |own| own.span);
            return error(
                span,
                format!("a `gp` needs a kernel, as in `w[{name}] ~ Matern(sd, length, 1.5);`"),
            );
        }
        let reads_y = program.target.is_some() || program.nodes.iter().any(|node| node.uses_target);
        if let Some(first) =
            program.observations.get(program.y()).filter(|own| own.column.is_some() && reads_y)
        {
            return error(
                span_of(&first.statement),
                "the model uses `y`, but observes only other targets; use their names instead",
            );
        }
        Ok(program)
    }
}
