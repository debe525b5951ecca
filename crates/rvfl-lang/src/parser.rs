//! Recursive descent from tokens to statements.

use crate::diagnostic::{Checked, did_you_mean, error};
use crate::syntax::{
    Argument, Call, Declared, Expr, ExprKind, Function, Name, Statement, StatementKind,
};
use crate::token::{Kind, Token, Tokens, spell};
use crate::{Binary, Comparison};

const MAX_NESTING: usize = 64;
const KEYWORDS: [&str; 7] = ["data", "time", "table", "let", "fn", "observe", "factor"];

pub(crate) fn parse(tokens: &Tokens) -> Checked<Vec<Statement>> {
    let mut parser = Parser { tokens: &tokens.list, position: 0, nesting: 0 };
    let mut statements = Vec::new();
    while parser.peek(0).kind != Kind::End {
        statements.push(parser.statement()?);
    }
    Ok(statements)
}

struct Parser<'a> {
    tokens: &'a [Token],
    position: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a Token {
        &self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.peek(0).spelling == symbol;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &str) -> Checked<()> {
        if self.eat(symbol) { Ok(()) } else { self.unexpected(&format!("`{symbol}`")) }
    }

    fn unexpected<T>(&self, wanted: &str) -> Checked<T> {
        let token = self.peek(0);
        let message = match token.spelling.as_str() {
            "" => format!("expected {wanted} after this"),
            "^" => "`^` is not an operator; write `pow(base, exponent)`".into(),
            "*" if self.position > 0 && self.tokens[self.position - 1].spelling == "*" => {
                "`**` is not an operator; write `pow(base, exponent)`".into()
            }
            "#" => "comments start with `//`".into(),
            "." => "unexpected `.`; write numbers as `0.5` and functions as `exp(a)`".into(),
            found => format!("expected {wanted}, found `{found}`"),
        };
        error(token.span, message)
    }

    fn name(&mut self) -> Checked<Name> {
        let token = self.peek(0);
        let Kind::Word(word) = &token.kind else { return self.unexpected("a name") };
        self.position += 1;
        Ok(Name { text: word.clone(), span: token.span })
    }

    /// Items between commas, up to and including the closing bracket.
    fn list<T>(&mut self, closing: &str, item: fn(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closing) {
            items.push(item(self)?);
            if !self.eat(",") && self.peek(0).spelling != closing {
                return self.unexpected(&format!("`,` or `{closing}`"));
            }
        }
        Ok(items)
    }

    fn statement(&mut self) -> Checked<Statement> {
        let start = self.position;
        let span = self.peek(0).span;
        let kind = self.statement_kind()?;
        let text = spell(&self.tokens[start..self.position]).join("{…}");
        // A function ends at its brace, as in Rust.
        if !self.eat(";") && !matches!(kind, StatementKind::Function(_)) {
            return self.unexpected("`;`");
        }
        Ok(Statement { kind, span, text })
    }

    fn statement_kind(&mut self) -> Checked<StatementKind> {
        if self.eat("(") {
            let declared = self.list(")", Self::declared)?;
            return self.prior(declared);
        }
        // Keywords are contextual: `data ~ Normal(0, 1)` declares a parameter.
        let next = self.peek(1).spelling.as_str();
        if matches!(next, "~" | "[") {
            let declared = vec![self.declared()?];
            return self.prior(declared);
        }
        let Name { text: first, span } = self.name()?;
        Ok(match (first.as_str(), next) {
            ("data", _) => StatementKind::Data(self.columns()?),
            ("time", next) if next != "=" => StatementKind::Time(self.columns()?),
            ("table", next) if next != "=" => StatementKind::Tables(self.tables()?),
            ("let", _) => self.binding().map(|(name, value)| StatementKind::Let(name, value))?,
            ("fn", _) => StatementKind::Function(self.function()?),
            ("observe", _) => self.observation()?,
            ("factor", _) => StatementKind::Factor(self.expression()?),
            ("for" | "while" | "loop", _) => {
                return error(
                    span,
                    "the language has no loops; `a[group] ~ …` gives one parameter per level",
                );
            }
            ("def", _) => return error(span, "write a function as `fn name(a, b) { a * b }`"),
            (word, "=") => {
                return error(
                    span,
                    format!("write `let {word} = …;` for a value or `{word} ~ …;` for a parameter"),
                );
            }
            (word, _) => {
                let hint = did_you_mean(word, KEYWORDS);
                return error(
                    span,
                    format!(
                        "expected `~` after `{word}`, or a statement that starts with `data`, `time`, `table`, `let`, `fn`, `observe` or `factor`{hint}"
                    ),
                );
            }
        })
    }

    fn tables(&mut self) -> Checked<Vec<Name>> {
        let mut names = vec![self.name()?];
        while self.eat(",") {
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn columns(&mut self) -> Checked<Vec<(Name, Option<String>)>> {
        let mut columns = Vec::new();
        loop {
            let name = self.name()?;
            let mut header = None;
            if self.eat("=") {
                let Kind::Text(text) = &self.peek(0).kind else {
                    return self.unexpected("the column's header in double quotes");
                };
                self.position += 1;
                header = Some(text.clone());
            }
            columns.push((name, header));
            if !self.eat(",") || self.peek(0).spelling == ";" {
                return Ok(columns);
            }
        }
    }

    fn binding(&mut self) -> Checked<(Name, Expr)> {
        let name = self.name()?;
        self.expect("=")?;
        Ok((name, self.expression()?))
    }

    fn function(&mut self) -> Checked<Function> {
        let name = self.name()?;
        self.expect("(")?;
        let parameters = self.list(")", Self::name)?;
        self.expect("{")?;
        let mut lets = Vec::new();
        while self.peek(2).spelling == "=" && self.eat("let") {
            lets.push(self.binding()?);
            self.expect(";")?;
        }
        let result = self.expression()?;
        if !self.eat("}") {
            return self.unexpected("`}`, since a function is any `let`s and then one expression");
        }
        Ok(Function { name, parameters, lets, result })
    }

    fn declared(&mut self) -> Checked<Declared> {
        let name = self.name()?;
        let axes = if self.eat("[") { self.list("]", Self::axis)? } else { Vec::new() };
        Ok(Declared { name, axes })
    }

    fn prior(&mut self, declared: Vec<Declared>) -> Checked<StatementKind> {
        self.expect("~")?;
        Ok(StatementKind::Prior { declared, law: self.expression()? })
    }

    fn axis(&mut self) -> Checked<Name> {
        if matches!(self.peek(0).kind, Kind::Number(_)) {
            return self.label();
        }
        self.name().or_else(|_| {
            self.unexpected("a feature map, a column, `row`, `classes`, `thresholds` or a length")
        })
    }

    fn label(&mut self) -> Checked<Name> {
        let sign = if self.eat("-") { -1.0 } else { 1.0 };
        let token = self.peek(0);
        let text = match &token.kind {
            Kind::Text(text) if sign > 0.0 => text.clone(),
            Kind::Number(number) => (sign * number).to_string(),
            _ => return self.unexpected("a label in double quotes, or a number"),
        };
        self.position += 1;
        Ok(Name { text, span: token.span })
    }

    fn observation(&mut self) -> Checked<StatementKind> {
        let observed = self.expression()?;
        if self.peek(0).spelling == "," {
            return error(
                self.peek(0).span,
                "give each target an `observe` of its own, or write `observe (a, b) ~ MultiNormal(…)`",
            );
        }
        self.expect("~")?;
        Ok(StatementKind::Observe { observed, law: self.expression()? })
    }

    fn expression(&mut self) -> Checked<Expr> {
        let start = self.position;
        let left = self.sum()?;
        let token = self.peek(0);
        let Some(comparison) = Comparison::from_symbol(&token.spelling) else { return Ok(left) };
        self.position += 1;
        let kind = ExprKind::Compare(Box::new(left), comparison, Box::new(self.sum()?));
        Ok(Expr { kind, span: token.span, tokens: start..self.position })
    }

    fn sum(&mut self) -> Checked<Expr> {
        self.chain([("+", Binary::Add), ("-", Binary::Subtract)], Self::product)
    }

    fn product(&mut self) -> Checked<Expr> {
        self.chain([("*", Binary::Multiply), ("/", Binary::Divide)], Self::operand)
    }

    fn chain(
        &mut self,
        operators: [(&str, Binary); 2],
        operand: fn(&mut Self) -> Checked<Expr>,
    ) -> Checked<Expr> {
        let start = self.position;
        let first = operand(self)?;
        let mut rest = Vec::new();
        loop {
            let span = self.peek(0).span;
            let Some((_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) else {
                break;
            };
            rest.push((*operator, span, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(Expr {
            span: first.span,
            kind: ExprKind::Chain(Box::new(first), rest),
            tokens: start..self.position,
        })
    }

    fn operand(&mut self) -> Checked<Expr> {
        if self.nesting == MAX_NESTING {
            return error(
                self.peek(0).span,
                format!("expressions may nest at most {MAX_NESTING} deep"),
            );
        }
        self.nesting += 1;
        let operand = self.atom();
        self.nesting -= 1;
        operand
    }

    fn atom(&mut self) -> Checked<Expr> {
        let start = self.position;
        let token = self.peek(0);
        self.position += 1;
        let kind = match (&token.kind, token.spelling.as_str()) {
            (Kind::Number(number), _) => ExprKind::Number(*number),
            (Kind::Text(text), _) => ExprKind::Text(text.clone()),
            (Kind::Splice, text) if self.peek(0).spelling == "(" => {
                self.after_name(Name { text: text.to_owned(), span: token.span })?
            }
            (Kind::Splice, _) => ExprKind::Splice,
            (Kind::Word(word), _) => {
                self.after_name(Name { text: word.clone(), span: token.span })?
            }
            (_, "-") => ExprKind::Negate(Box::new(self.operand()?)),
            (_, "[") => ExprKind::List(self.list("]", Self::expression)?),
            (_, "(") => {
                let inner = self.expression()?;
                if !self.eat(",") {
                    return self.expect(")").map(|()| inner);
                }
                ExprKind::List([vec![inner], self.list(")", Self::expression)?].concat())
            }
            _ => {
                self.position -= 1;
                return self.unexpected("a value");
            }
        };
        Ok(Expr { kind, span: token.span, tokens: start..self.position })
    }

    fn after_name(&mut self, name: Name) -> Checked<ExprKind> {
        Ok(if self.eat("(") {
            ExprKind::Call(Call { name, arguments: self.list(")", Self::argument)? })
        } else if self.eat("[") {
            match matches!(self.peek(0).kind, Kind::Word(_)) || self.peek(0).spelling == "]" {
                true => ExprKind::Index(name, self.list("]", Self::axis)?),
                false => ExprKind::Entry(name, self.list("]", Self::label)?),
            }
        } else {
            ExprKind::Name(name.text)
        })
    }

    fn argument(&mut self) -> Checked<Argument> {
        let mut name = None;
        if self.peek(1).spelling == "=" {
            name = Some(self.name()?);
            self.position += 1;
        }
        Ok(Argument { name, value: self.expression()? })
    }
}
