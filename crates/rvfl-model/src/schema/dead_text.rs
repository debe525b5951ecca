//! Warns of the parts of a model that the training rows leave without any effect.

use rvfl_core::{Finding, Result, Warning};
use rvfl_data::Labelled;

use rvfl_lang::{Axis, Comparison, Constant, NodeId, Op, Program};

/// Parameters that reach no likelihood, factor or summarised `let`. A model without a likelihood is
/// a prior on purpose.
pub(super) fn unread_parameters(program: &Program) -> Option<Warning> {
    let summarised = program.lets.iter().map(|(_, node)| *node);
    let mut roots: Vec<NodeId> = program.row_terms();
    roots.extend(program.factors.iter().map(|factor| factor.value));
    roots.extend(summarised.filter(|&node| program.nodes[node].shape.axis != Axis::Rows));
    let mut is_read = vec![false; program.parameters.len()];
    program.parameters_in(&roots).into_iter().for_each(|own| is_read[own] = true);
    // A prior reads only the parameters above it.
    for (index, parameter) in program.parameters.iter().enumerate().rev() {
        if is_read[index] {
            let above = program.parameters_in(&parameter.prior.arguments());
            above.into_iter().for_each(|own| is_read[own] = true);
        }
    }
    let unread = program.parameters.iter().zip(is_read).filter(|(_, is_read)| !is_read);
    let parameters: Vec<String> = unread.map(|(parameter, _)| parameter.name.clone()).collect();
    (!parameters.is_empty() && !program.observations.is_empty())
        .then(|| Finding::UnreadParameters { parameters }.into())
}

/// Comparisons of a column with a number that no row satisfies.
pub(super) fn empty_comparisons(program: &Program, rows: &Labelled) -> Result<Vec<Warning>> {
    let compared = |op: &Op| match *op {
        Op::Compare(column, comparison, Constant::Number(node)) => {
            Some((&program.columns[column], comparison, program.constant(node)?))
        }
        _ => None,
    };
    let mut unmet: Vec<_> = program.nodes.iter().filter_map(|node| compared(&node.op)).collect();
    if !unmet.is_empty() {
        rows.for_each(&mut |table| {
            // A column that is not numbers is refused later, with its own message.
            unmet.retain(|(column, comparison, constant)| {
                let holds = |value: &f64| Comparison::holds(*comparison, value, constant);
                table.numbers(&column.header).is_ok_and(|values| !values.iter().any(holds))
            });
            Ok(())
        })?;
    }
    let warning = |(column, comparison, constant): (&rvfl_lang::Column, Comparison, f64)| {
        let comparison = format!("{} {} {constant}", column.name, comparison.symbol());
        Finding::EmptyComparison { comparison }.into()
    };
    Ok(unmet.into_iter().map(warning).collect())
}
