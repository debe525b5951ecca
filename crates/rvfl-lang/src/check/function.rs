//! Users' functions. Each call is expanded in place, so no engine knows of them.

use super::arguments::{bind, slots};
use super::expression::built_in_functions;
use super::{Binding, Checker};
use crate::NodeId;
use crate::diagnostic::{Checked, did_you_mean, error};
use crate::syntax::{Call, Expr, ExprKind, Function, Name};
use std::collections::HashMap;

/// Calls within calls. Each body may nest deeply itself, and all of that is on the stack.
const MAX_DEPTH: usize = 8;
/// Tokens of all the expansions, which can double with each function: about those of the longest text.
const MAX_EXPANDED: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Functions<'a> {
    defined: Vec<&'a Function>,
    /// The functions being expanded, outermost first.
    calls: Vec<usize>,
    /// The innermost one's parameters and `let`s.
    pub locals: HashMap<String, Binding>,
    expanded: usize,
}

impl Functions<'_> {
    /// A body sees only the functions above it, which rules out recursion.
    pub fn named(&self, name: &str) -> Option<usize> {
        let visible = self.calls.last().copied().unwrap_or(self.defined.len());
        self.defined[..visible].iter().position(|own| own.name.text == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.defined.iter().map(|own| own.name.text.as_str())
    }
}

impl<'a> Checker<'a> {
    /// Checks the body's names. Its shapes depend on the arguments, and are checked at each call.
    pub(super) fn define(&mut self, function: &'a Function) -> Checked<()> {
        let Function { name, parameters, lets, result } = function;
        if self.functions.named(&name.text).is_some() {
            return error(name.span, format!("the function `{}` is already defined", name.text));
        }
        for Name { text, span } in parameters {
            if self.functions.locals.insert(text.clone(), Binding::Target).is_some() {
                return error(*span, format!("`{text}` is already a parameter of this function"));
            }
        }
        for (local, value) in lets {
            self.check_names(value, name)?;
            self.functions.locals.insert(local.text.clone(), Binding::Target);
        }
        self.check_names(result, name)?;
        self.functions.locals.clear();
        self.functions.defined.push(function);
        Ok(())
    }

    fn check_names(&self, expr: &Expr, function: &Name) -> Checked<()> {
        match &expr.kind {
            ExprKind::Name(name) => _ = self.resolve(name, expr.span)?,
            ExprKind::Index(name, _) | ExprKind::Entry(name, _) => {
                _ = self.resolve(&name.text, name.span)?
            }
            ExprKind::Call(Call { name: Name { text, span }, .. }) => {
                let known = || {
                    built_in_functions().chain(self.functions.names()).chain(self.distributions())
                };
                match known().any(|own| own == text) {
                    true => {}
                    false if *text == function.text => {
                        return error(*span, "a function cannot call itself");
                    }
                    false => {
                        return error(
                            *span,
                            format!("unknown function `{text}`{}", did_you_mean(text, known())),
                        );
                    }
                }
            }
            _ => {}
        }
        expr.parts().into_iter().try_for_each(|part| self.check_names(part, function))
    }

    pub(super) fn expand(&mut self, index: usize, call: &Call) -> Checked<NodeId> {
        let function = self.functions.defined[index];
        let bodies = function.lets.iter().map(|(_, value)| value).chain([&function.result]);
        self.functions.expanded += bodies.map(|own| own.tokens.len()).sum::<usize>();
        if self.functions.calls.len() == MAX_DEPTH {
            return error(
                call.name.span,
                format!("functions may call one another at most {MAX_DEPTH} deep"),
            );
        }
        if self.functions.expanded > MAX_EXPANDED {
            return error(
                call.name.span,
                format!("calls may expand to at most {MAX_EXPANDED} tokens in all"),
            );
        }
        let names: Vec<&str> = function.parameters.iter().map(|own| own.text.as_str()).collect();
        let mut locals = HashMap::new();
        for (name, (_, argument)) in
            names.iter().zip(bind(call, &slots(&names), names.len())?.into_iter().flatten())
        {
            locals.insert((*name).to_owned(), self.meaning(argument)?);
        }
        let outer = std::mem::replace(&mut self.functions.locals, locals);
        self.functions.calls.push(index);
        for (name, value) in &function.lets {
            let binding = self.meaning(value)?;
            self.functions.locals.insert(name.text.clone(), binding);
        }
        let result = self.value(&function.result)?;
        self.functions.calls.pop();
        self.functions.locals = outer;
        Ok(result)
    }

    /// A column or a feature map stays one under another name.
    fn meaning(&mut self, expr: &Expr) -> Checked<Binding> {
        self.plain_name(expr)?.map_or_else(|| self.value(expr).map(Binding::Value), Ok)
    }
}
