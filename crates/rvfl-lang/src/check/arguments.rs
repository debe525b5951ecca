//! Matches a call's arguments, by position or by name, to what its callee takes.

use crate::diagnostic::{Checked, did_you_mean, error, quoted};
use crate::syntax::{Call, Expr};

/// An argument as given: which of its slot's names it went by, and its value.
pub(super) type Given<'a> = (usize, &'a Expr);

/// Fills `slots`, each a list of alternative names. The first `required` must be given, and only
/// they may go by position.
pub(super) fn bind<'a>(
    call: &'a Call,
    slots: &[Vec<&str>],
    required: usize,
) -> Checked<Vec<Option<Given<'a>>>> {
    let callee = &call.name.text;
    let all_names = || slots.iter().flatten().copied();
    let takes = match slots {
        [] => "no arguments".to_owned(),
        _ => quoted(all_names()),
    };
    let mut given = vec![None; slots.len()];
    for (position, argument) in call.arguments.iter().enumerate() {
        let span = argument.name.as_ref().map_or(argument.value.span, |name| name.span);
        let (slot, form) = match &argument.name {
            None if position < required => (position, 0),
            None if position < slots.len() => {
                return error(
                    span,
                    format!("give this argument by name: `{callee}` takes {takes}"),
                );
            }
            None => return error(span, format!("too many arguments: `{callee}` takes {takes}")),
            Some(name) => {
                let form_in =
                    |names: &Vec<&str>| names.iter().position(|known| *known == name.text);
                let found = slots
                    .iter()
                    .enumerate()
                    .find_map(|(slot, names)| Some((slot, form_in(names)?)));
                let Some(found) = found else {
                    let hint = did_you_mean(&name.text, all_names());
                    return error(
                        span,
                        format!(
                            "`{callee}` has no argument `{}`: it takes {takes}{hint}",
                            name.text
                        ),
                    );
                };
                found
            }
        };
        if given[slot].replace((form, &argument.value)).is_some() {
            return error(
                span,
                format!("`{}` of `{callee}` is given twice", slots[slot].join("` or `")),
            );
        }
    }
    match given[..required].iter().position(Option::is_none) {
        Some(slot) => error(
            call.name.span,
            format!("`{callee}` needs its argument `{}`", slots[slot].join("` or `")),
        ),
        None => Ok(given),
    }
}

/// Slots that have one name each.
pub(super) fn slots<'a>(names: &[&'a str]) -> Vec<Vec<&'a str>> {
    names.iter().map(|name| vec![*name]).collect()
}

/// The arguments of a callee that requires all of them.
pub(super) fn exactly<'a, const N: usize>(
    call: &'a Call,
    names: [&str; N],
) -> Checked<[&'a Expr; N]> {
    let given: Vec<_> = bind(call, &slots(&names), N)?.into_iter().flatten().collect();
    Ok(std::array::from_fn(|slot| given[slot].1))
}
