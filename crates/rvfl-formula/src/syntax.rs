//! R's expressions, as far as formulas use them.

use rvfl_core::{Error, Result};
use std::ops::Range;
use std::sync::Arc;

/// As in the model language.
const MAX_NESTING: usize = 64;
/// From the loosest to the tightest. Signs and `^` are tighter still, and `!` takes in a comparison.
const PRECEDENCE: [&[&str]; 8] = [
    &["~"],
    &["||", "|"],
    &["&&", "&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["+", "-"],
    &["*", "/"],
    &["%in%"],
    &[":"],
];
const COMPARISONS: usize = 3;

/// A place in a text.
#[derive(Debug, Clone)]
pub struct Span {
    origin: &'static str,
    source: Arc<str>,
    bytes: Range<usize>,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.source[self.bytes.clone()]
    }

    pub fn error(&self, message: impl AsRef<str>) -> Error {
        let before = &self.source[..self.bytes.start];
        let column = before.chars().rev().take_while(|&c| c != '\n').count();
        let place = [1 + before.matches('\n').count(), column, self.text().chars().count()];
        Error::Model(
            rvfl_lang::pointing_at(message.as_ref(), &self.source, self.origin, place).into(),
        )
    }

    pub fn fail<T>(&self, message: impl AsRef<str>) -> Result<T> {
        Err(self.error(message))
    }
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Name(String),
    Number(f64),
    Text(String),
    Call(Call),
    Bracketed(Box<Expr>),
    Prefix(&'static str, Box<Expr>),
    Power(Box<Expr>, Box<Expr>),
    /// Operators of one precedence, kept flat so that a long sum is not a deep tree.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
}

#[derive(Debug, Clone)]
pub struct Call {
    pub name: String,
    /// That of the name.
    pub span: Span,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Clone)]
pub struct Argument {
    pub name: Option<Span>,
    pub value: Expr,
}

impl Expr {
    pub fn call(&self) -> Option<&Call> {
        if let Kind::Call(call) = &self.kind { Some(call) } else { None }
    }

    pub fn call_of(&self, name: &str) -> Option<&Call> {
        self.call().filter(|call| call.name == name)
    }

    /// The parts between these operators, or just itself.
    pub fn split(&self, operators: &[&str]) -> Vec<&Self> {
        match &self.kind {
            Kind::Chain(first, rest) if rest.iter().all(|(own, _)| operators.contains(own)) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, part)| part)).collect()
            }
            _ => vec![self],
        }
    }

    /// The expressions directly inside it.
    pub fn parts(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Call(call) => call.arguments.iter().map(|argument| &argument.value).collect(),
            Kind::Bracketed(inner) | Kind::Prefix(_, inner) => vec![inner],
            Kind::Power(base, exponent) => vec![base, exponent],
            Kind::Chain(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, part)| part)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A word, a label or a number, as an option is given.
    pub fn word(&self) -> Result<String> {
        match &self.kind {
            Kind::Name(word) | Kind::Text(word) => Ok(word.clone()),
            _ => self.number().map(|number| number.to_string()),
        }
    }

    pub fn number(&self) -> Result<f64> {
        match &self.kind {
            Kind::Number(number) => Ok(*number),
            Kind::Prefix("-", inner) => inner.number().map(|number| -number),
            _ => self.span.fail("expected a number"),
        }
    }

    /// A whole number from 1 to the `most`.
    pub fn count(&self, most: usize) -> Result<usize> {
        match self.number()? {
            number if number.fract() == 0.0 && (1.0..=most as f64).contains(&number) => {
                Ok(number as usize)
            }
            _ => self.span.fail(format!("expected a whole number from 1 to {most}")),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.span.text() {
            "TRUE" | "T" => Ok(true),
            "FALSE" | "F" => Ok(false),
            _ => self.span.fail("expected `TRUE` or `FALSE`"),
        }
    }

    /// The entries of `c(…)`.
    pub fn words(&self) -> Result<Vec<String>> {
        match self.call_of("c") {
            Some(list) if !list.arguments.is_empty() => {
                self.parts().into_iter().map(Self::word).collect()
            }
            _ => self.span.fail("expected a list, such as `c(\"low\", \"high\")`"),
        }
    }
}

impl Call {
    /// The arguments without a name, and these options.
    pub fn with_options<const N: usize>(
        &self,
        options: [&str; N],
    ) -> Result<(Vec<&Expr>, [Option<&Expr>; N])> {
        let (mut unnamed, mut given) = (Vec::new(), [None; N]);
        for Argument { name, value } in &self.arguments {
            let Some(name) = name else {
                unnamed.push(value);
                continue;
            };
            match options.iter().position(|option| *option == name.text()) {
                Some(option) if given[option].replace(value).is_none() => {}
                Some(_) => return name.fail("this is given twice"),
                None => {
                    return name.fail(format!(
                        "`{}` has no argument `{}` here; it takes {}",
                        self.name,
                        name.text(),
                        rvfl_core::listed(options)
                    ));
                }
            }
        }
        Ok((unnamed, given))
    }

    /// As R matches them: by name, and then in order.
    pub fn bind<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&Expr>; N]> {
        let (unnamed, mut given) = self.with_options(names)?;
        let mut unnamed = unnamed.into_iter();
        given.iter_mut().filter(|own| own.is_none()).for_each(|own| *own = unnamed.next());
        unnamed.next().map_or(Ok(given), |excess| {
            excess.span.fail(format!("too many arguments for `{}`", self.name))
        })
    }

    pub fn required<'a>(&self, given: Option<&'a Expr>, what: &str) -> Result<&'a Expr> {
        given.ok_or_else(|| self.span.error(format!("`{}` needs {what}", self.name)))
    }

    pub fn only(&self) -> Result<&Expr> {
        self.required(self.bind(["x"])?[0], "one argument")
    }
}

/// Expressions between commas.
pub fn parse(text: &str, origin: &'static str) -> Result<Vec<Argument>> {
    if text.len() > rvfl_lang::MAX_SOURCE_BYTES {
        rvfl_core::fail!(
            Model,
            "the {origin} has {} bytes, and may have at most {}",
            text.len(),
            rvfl_lang::MAX_SOURCE_BYTES
        );
    }
    let mut parser = Parser { origin, source: text.into(), position: 0, nesting: 0 };
    let mut all = vec![parser.argument()?];
    while parser.eat(",") {
        all.push(parser.argument()?);
    }
    if parser.rest().is_empty() { Ok(all) } else { parser.unexpected("an operator such as `+`") }
}

struct Parser {
    origin: &'static str,
    source: Arc<str>,
    position: usize,
    nesting: usize,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '.' || c == '_'
}

impl Parser {
    fn rest(&self) -> &str {
        self.source[self.position..].trim_start()
    }

    /// Where the next token starts.
    fn start(&self) -> usize {
        self.source.len() - self.rest().len()
    }

    fn span(&self, bytes: Range<usize>) -> Span {
        Span { origin: self.origin, source: self.source.clone(), bytes }
    }

    fn since(&self, start: usize, kind: Kind) -> Expr {
        Expr { kind, span: self.span(start..self.position) }
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let is_next = self.rest().starts_with(symbol);
        if is_next {
            self.position = self.start() + symbol.len();
        }
        is_next
    }

    fn name_length(&self) -> usize {
        self.rest().find(|c| !is_in_name(c)).unwrap_or(self.rest().len())
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let length = self.name_length().max(self.rest().chars().next().map_or(0, char::len_utf8));
        let span = self.span(self.start()..self.start() + length);
        span.fail(match span.text() {
            "" => format!("expected {wanted} after this"),
            "$" => "name the column alone, without its table".into(),
            found if found.starts_with(is_in_name) => format!(
                "expected {wanted}, found `{found}`; a name with spaces goes between backticks"
            ),
            found => format!("expected {wanted}, found `{found}`"),
        })
    }

    fn argument(&mut self) -> Result<Argument> {
        let name = self.span(self.start()..self.start() + self.name_length());
        let after = self.source[name.bytes.end..].trim_start();
        let is_named = !name.bytes.is_empty() && after.starts_with('=') && !after.starts_with("==");
        if is_named {
            self.position = self.source.len() - after.len() + 1;
        }
        Ok(Argument { name: is_named.then_some(name), value: self.chain(0)? })
    }

    fn chain(&mut self, level: usize) -> Result<Expr> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.operand() };
        let start = self.start();
        let first = self.chain(level + 1)?;
        let mut rest = Vec::new();
        while let Some(&operator) = operators.iter().find(|operator| self.eat(operator)) {
            rest.push((operator, self.chain(level + 1)?));
        }
        Ok(if rest.is_empty() { first } else { self.since(start, Kind::Chain(first.into(), rest)) })
    }

    fn operand(&mut self) -> Result<Expr> {
        let start = self.start();
        if self.nesting == MAX_NESTING {
            return self
                .span(start..start)
                .fail(format!("expressions may nest at most {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        let operand = match ["-", "+", "!"].into_iter().find(|sign| self.eat(sign)) {
            Some("!") => self
                .chain(COMPARISONS)
                .map(|inner| self.since(start, Kind::Prefix("!", inner.into()))),
            Some(sign) => {
                self.operand().map(|inner| self.since(start, Kind::Prefix(sign, inner.into())))
            }
            None => self.power(),
        };
        self.nesting -= 1;
        operand
    }

    fn power(&mut self) -> Result<Expr> {
        let start = self.start();
        let kind = self.atom()?;
        let base = self.since(start, kind);
        if !(self.eat("^") || self.eat("**")) {
            return Ok(base);
        }
        let exponent = self.operand()?;
        Ok(self.since(start, Kind::Power(base.into(), exponent.into())))
    }

    fn atom(&mut self) -> Result<Kind> {
        let start = self.start();
        if self.eat("(") {
            let inner = self.chain(0)?;
            return if self.eat(")") {
                Ok(Kind::Bracketed(inner.into()))
            } else {
                self.unexpected("`)`")
            };
        }
        if let Some(quote) = ["\"", "'", "`"].into_iter().find(|quote| self.eat(quote)) {
            let Some((text, _)) = self.source[self.position..].split_once(quote) else {
                return self.span(start..self.position).fail("this quote is never closed");
            };
            self.position += text.len() + 1;
            return Ok(if quote == "`" {
                Kind::Name(text.into())
            } else {
                Kind::Text(text.into())
            });
        }
        if self.name_length() == 0 {
            return self.unexpected("a name or a number");
        }
        self.position = start + self.name_length();
        if self.source[start..].trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
            return self.number(start);
        }
        let span = self.span(start..self.position);
        if !self.eat("(") {
            return Ok(Kind::Name(span.text().into()));
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            arguments.push(self.argument()?);
            if !self.eat(",") && !self.rest().starts_with(')') {
                return self.unexpected("`,` or `)`");
            }
        }
        Ok(Kind::Call(Call { name: span.text().into(), span, arguments }))
    }

    /// It has been read as far as any sign of its exponent.
    fn number(&mut self, start: usize) -> Result<Kind> {
        if self.source[..self.position].ends_with(['e', 'E']) && (self.eat("-") || self.eat("+")) {
            self.position = self.start() + self.name_length();
        }
        let span = self.span(start..self.position);
        match span.text().trim_end_matches('L').parse() {
            Ok(number) if f64::is_finite(number) => Ok(Kind::Number(number)),
            _ => span.fail(
                "this is not a number; a name that starts with a digit goes between backticks",
            ),
        }
    }
}
