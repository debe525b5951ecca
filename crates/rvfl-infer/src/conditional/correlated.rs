//! The precision matrix of a `MultiNormal`, as one differentiable operation.

use rvfl_lang::{Axis, Correlated, NodeId};
use rvfl_linalg::{Lower, Matrix};
use rvfl_model::eval::Evaluators;
use rvfl_model::number::{Array, Tensor};

/// Of an entry of a symmetric matrix, in its lower triangle row after row.
pub(super) fn position(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(|row| (0..=row).map(move |col| (row, col)))
}

/// For each of so many `draws`, the lower triangle of (CC')⁻¹, where C is the covariance's Cholesky factor.
pub(super) fn precisions<T: Tensor>(
    prior: &Correlated,
    evaluators: &mut Evaluators<T>,
    draws: usize,
) -> T {
    let size = prior.parameters.len();
    let mut stacked = |nodes: &[NodeId]| {
        let in_each_draw = |value: T| match value.dims()[2] == draws {
            true => value,
            false => value.array().expanded([1, 1, draws]).into(),
        };
        T::stack(
            &evaluators
                .on(Axis::Scalar)
                .values(nodes)
                .into_iter()
                .map(in_each_draw)
                .collect::<Vec<_>>(),
        )
    };
    let factors = stacked(&prior.factor)
        * stacked(&prior.sds).pick(&triangle(size).map(|(row, _)| row).collect());
    let given = factors.array();
    let invert = |draw: usize| {
        let factor = Matrix::from_fn(size, size, |row, col| {
            if row < col { 0.0 } else { given.at(position(row, col), 0, draw) }
        });
        let inverse = Lower::new(factor).solve(Matrix::diagonal(&vec![1.0; size]));
        [inverse.t().times_on_this_thread(inverse.view()), inverse]
    };
    let all: Vec<[Matrix; 2]> = (0..draws).map(invert).collect();
    let values = all.iter().flat_map(|[precision, _]| triangle(size).map(|entry| precision[entry]));
    T::custom(&[factors], Array::new(given.dims, values.collect()), move |_, gradient| {
        // With S the precision and G the symmetric gradient by it, that by C is −2 S G C⁻ᵀ.
        let of_draw = |(draw, [precision, inverse]): (usize, &[Matrix; 2])| {
            let doubled = Matrix::from_fn(size, size, |a, b| {
                gradient.at(position(a, b), 0, draw) * if a == b { 2.0 } else { 1.0 }
            });
            let product = precision
                .view()
                .times_on_this_thread(doubled.view())
                .view()
                .times_on_this_thread(inverse.t());
            triangle(size).map(move |entry| -product[entry])
        };
        Array::new(gradient.dims, all.iter().enumerate().flat_map(of_draw).collect())
    })
}
