//! Rust's token trees, flattened into the few tokens that the language has.

use crate::diagnostic::{Checked, Diagnostic, error};
use litrs::Literal;
use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Word(String),
    Number(f64),
    Text(String),
    /// Punctuation or a bracket.
    Symbol,
    /// A Rust value in braces.
    Splice,
    End,
}

#[derive(Debug, Clone)]
pub(crate) struct Token {
    pub kind: Kind,
    pub spelling: String,
    pub span: Span,
}

/// How a Rust value is spelt among the tokens, and as the name of a call.
pub(crate) const SPLICE: &str = "{}";

/// A Rust expression that stood in braces, by what it must be.
#[derive(Debug)]
pub enum Splice {
    /// A number.
    Number(TokenStream),
    /// A user's distribution.
    Law(TokenStream),
    /// A user's feature map.
    Map(TokenStream),
}

/// A model's tokens.
#[derive(Debug)]
pub struct Tokens {
    pub(crate) list: Vec<Token>,
    /// The Rust expressions that stood in braces, in order.
    pub splices: Vec<Splice>,
}

impl Tokens {
    pub(crate) fn lex(text: &str) -> Checked<Self> {
        let stream = text.parse().map_err(|failure: proc_macro2::LexError| Diagnostic {
            message: "unmatched bracket, unclosed quote or comment, or stray character".into(),
            span: failure.span(),
        })?;
        let tokens = Self::new(stream)?;
        match tokens.list.iter().find(|token| token.kind == Kind::Splice) {
            Some(splice) => error(
                splice.span,
                "braces hold Rust values, in `model!` only, or the body of a `fn`; the language has no other blocks and no loops",
            ),
            None => Ok(tokens),
        }
    }

    /// Flattens the body of a `model!` call.
    pub fn new(stream: TokenStream) -> Result<Self, Diagnostic> {
        let mut tokens = Self { list: Vec::new(), splices: Vec::new() };
        // An explicit stack, so that no nesting can overflow the call stack.
        let mut open = vec![(stream.into_iter().peekable(), None)];
        while let Some((trees, closing)) = open.last_mut() {
            match trees.next() {
                None => {
                    if let Some((bracket, span)) = *closing {
                        tokens.push(Kind::Symbol, bracket, span);
                    }
                    open.pop();
                }
                Some(TokenTree::Group(group)) => {
                    let brackets = match group.delimiter() {
                        Delimiter::Brace if tokens.ends_with_function_head() => Some(("{", "}")),
                        Delimiter::Brace => {
                            let is_called = matches!(trees.peek(), Some(TokenTree::Group(next)) if next.delimiter() == Delimiter::Parenthesis);
                            tokens.splice(&group, is_called);
                            continue;
                        }
                        Delimiter::None if group.stream().into_iter().count() == 1 => None,
                        Delimiter::Parenthesis | Delimiter::None => Some(("(", ")")),
                        Delimiter::Bracket => Some(("[", "]")),
                    };
                    if let Some((opening, _)) = brackets {
                        tokens.push(Kind::Symbol, opening, group.span_open());
                    }
                    let closing = brackets.map(|(_, bracket)| (bracket, group.span_close()));
                    open.push((group.stream().into_iter().peekable(), closing));
                }
                Some(TokenTree::Ident(ident)) => {
                    let spelling = ident.to_string();
                    let word = spelling.trim_start_matches("r#").to_owned();
                    tokens.push(Kind::Word(word), &spelling, ident.span());
                }
                Some(TokenTree::Literal(literal)) => {
                    let spelling = literal.to_string();
                    tokens.push(
                        literal_kind(&spelling, literal.span())?,
                        &spelling,
                        literal.span(),
                    );
                }
                Some(TokenTree::Punct(punct)) => {
                    let mut symbol = punct.to_string();
                    if symbol == "#" {
                        trees.next_if(|tree| is_punct(tree, '!'));
                        if trees.next_if(is_doc_comment).is_some() {
                            continue;
                        }
                    }
                    let may_compare = punct.spacing() == Spacing::Joint && "=!<>".contains(&symbol);
                    if may_compare && trees.next_if(|tree| is_punct(tree, '=')).is_some() {
                        symbol.push('=');
                    }
                    tokens.push(Kind::Symbol, &symbol, punct.span());
                }
            }
        }
        let last = tokens.list.last().map_or_else(Span::call_site, |token| token.span);
        tokens.push(Kind::End, "", last);
        Ok(tokens)
    }

    fn push(&mut self, kind: Kind, spelling: &str, span: Span) {
        self.list.push(Token { kind, spelling: spelling.to_owned(), span });
    }

    /// Whether the last tokens are `fn name(…)`.
    fn ends_with_function_head(&self) -> bool {
        let mut backwards = self.list.iter().rev();
        let is_inside =
            |token: &&Token| matches!(token.kind, Kind::Word(_)) || token.spelling == ",";
        backwards.next().is_some_and(|last| last.spelling == ")")
            && matches!(&backwards.skip_while(is_inside).take(3).collect::<Vec<_>>()[..],
                [opening, _, keyword] if opening.spelling == "(" && keyword.spelling == "fn")
    }

    fn splice(&mut self, braces: &Group, is_called: bool) {
        let is_bound = matches!(&self.list[..], [.., keyword, _, sign] if keyword.spelling == "let" && sign.spelling == "=");
        let kind = match (is_called, is_bound) {
            (false, _) => Splice::Number,
            (true, false) => Splice::Law,
            (true, true) => Splice::Map,
        };
        self.splices.push(kind(braces.stream()));
        self.push(Kind::Splice, SPLICE, braces.span());
    }

    /// The model as text, a statement a line, cut wherever a Rust value stood.
    pub fn text_around_splices(&self) -> Vec<String> {
        spell(&self.list)
    }
}

/// Writes tokens with the usual spacing, starting a new piece at each splice.
pub(crate) fn spell(tokens: &[Token]) -> Vec<String> {
    let (mut pieces, mut text) = (Vec::new(), String::new());
    let (mut glued, mut after_operand) = (true, false);
    for (index, token) in tokens.iter().enumerate() {
        let spelling = token.spelling.as_str();
        let attaches = matches!(spelling, "" | "," | ";" | ")" | "]")
            || (after_operand && matches!(spelling, "(" | "["));
        if !glued && !attaches {
            text.push(' ');
        }
        match token.kind {
            Kind::Splice => pieces.push(std::mem::take(&mut text)),
            _ => text.push_str(spelling),
        }
        if matches!(spelling, ";" | "}") {
            text.push('\n');
        }
        let is_keyword = spelling == "factor"
            && (index == 0 || matches!(&*tokens[index - 1].spelling, ";" | "}"));
        glued = matches!(spelling, "(" | "[" | ";" | "}") || (spelling == "-" && !after_operand);
        after_operand =
            !is_keyword && (token.kind != Kind::Symbol || matches!(spelling, ")" | "]"));
    }
    pieces.push(text);
    pieces
}

fn is_punct(tree: &TokenTree, wanted: char) -> bool {
    matches!(tree, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn is_doc_comment(tree: &TokenTree) -> bool {
    let TokenTree::Group(group) = tree else { return false };
    matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(word)) if word == "doc")
}

fn literal_kind(spelling: &str, span: Span) -> Checked<Kind> {
    const SUFFIXES: [&str; 8] = ["", "f64", "f32", "usize", "u32", "u64", "i32", "i64"];
    let number = match Literal::parse(spelling) {
        Ok(Literal::String(text)) if text.suffix().is_empty() => {
            return Ok(Kind::Text(text.value().to_owned()));
        }
        Ok(Literal::Integer(number)) if SUFFIXES.contains(&number.suffix()) => {
            number.value::<u128>().map(|whole| whole as f64)
        }
        Ok(Literal::Float(number)) if SUFFIXES.contains(&number.suffix()) => {
            number.number_part().replace('_', "").parse().ok()
        }
        _ => {
            return error(
                span,
                format!("{spelling} is neither a number nor text in double quotes"),
            );
        }
    };
    match number {
        Some(number) if f64::is_finite(number) => Ok(Kind::Number(number)),
        _ => error(span, format!("the number {spelling} is too large")),
    }
}
