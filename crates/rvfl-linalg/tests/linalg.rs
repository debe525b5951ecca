//! Each routine against a naive version, at sizes on both sides of where work is split.

use proptest::prelude::*;
use rvfl_linalg::{
    Blocked, Eigen, Gram, Lower, Matrix, Operator, Partition, Precision, Ridge, Tridiagonal, dot,
    exp_each, exp_in_place, ln_1p_each, ln_each, sigmoid_in_place,
};

fn scattered(rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |i, j| (((i * 31 + j * 17 + i * j) as f64).sin() * 1e4).fract())
}

fn naive(a: &Matrix, b: &Matrix) -> Matrix {
    Matrix::from_fn(a.rows(), b.cols(), |i, j| (0..a.cols()).map(|k| a[(i, k)] * b[(k, j)]).sum())
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9 * (1.0 + b.abs())));
}

#[test]
fn products_and_factors_match_naive_loops() {
    for (rows, cols) in [(3, 2), (7, 70), (450, 330)] {
        let (a, transposed) = (scattered(rows, cols), scattered(rows, cols).t().to_matrix());
        let gram = naive(&transposed, &a);
        assert_close(a.view().gram().values(), gram.values());
        assert_close(a.t().times(a.view()).values(), gram.values());
        let shifted = Matrix::from_fn(cols, cols, |i, j| gram[(i, j)] + f64::from(i == j));
        let inverse = Lower::cholesky(shifted.clone()).unwrap().into_inverse();
        assert_close(
            naive(&inverse.matrix().view().gram(), &shifted).values(),
            Matrix::diagonal(&vec![1.0; cols]).values(),
        );
        assert_close(
            Eigen::new(&shifted).unwrap().root(&|value| value).view().gram().values(),
            shifted.values(),
        );
    }
}

#[test]
fn narrow_products_match_naive_loops() {
    for (rows, inner) in [(0, 3), (3, 0), (1, 1), (7, 13), (67, 29), (1_159, 70), (70, 1_159)] {
        for cols in [0, 1, 2, 3, 7, 16, 21] {
            let (left, right) = (scattered(rows, inner), scattered(inner, cols));
            let (expected, transposed) = (naive(&left, &right), left.t().to_matrix());
            for left in [left.view(), transposed.t()] {
                let mut product = left.times(right.view());
                assert_close(product.values(), expected.values());
                product.add_product(-1.0, left, right.view());
                assert_close(product.values(), &vec![0.0; rows * cols]);
            }
        }
    }
}

#[test]
fn the_tridiagonal_form_agrees_with_cholesky() {
    // Wide enough for the reduction to be shared between threads.
    const SIZE: usize = 400;
    let gram = scattered(600, SIZE + 1).view().gram();
    let terms = Tridiagonal::new(gram.rows(), |i, j| gram[(i, j)]).ridge(0.3).unwrap();
    let factor =
        Lower::cholesky(Matrix::from_fn(SIZE, SIZE, |i, j| gram[(i, j)] + 0.3 * f64::from(i == j)))
            .unwrap();
    let (right, inverse) = (&gram.col(SIZE)[..SIZE], factor.clone().into_inverse());
    let mean = factor.solve_transposed(factor.solve(Matrix::column(right.to_vec()))).into_values();
    assert_close(
        &[terms.squared_norm, terms.explained, terms.inverse_trace, terms.log_determinant],
        &[
            dot(&mean, &mean),
            dot(&mean, right),
            dot(inverse.matrix().values(), inverse.matrix().values()),
            2.0 * factor.log_determinant(),
        ],
    );
}

#[test]
fn moments_add_up_and_survive_a_huge_offset() {
    let block = |first: usize| {
        Matrix::from_fn(4, 2, |i, j| if j == 0 { 1.0 } else { 1e10 + (first + i) as f64 })
    };
    let mut gram = Gram::of(block(0), &[1.0; 4], Precision::Double);
    gram.add_gram(&Gram::of(block(4), &[1.0; 4], Precision::Double));
    // The slope's precision is the scatter of 0 to 7 about their mean.
    let ridge = Ridge::solve(&[(1.0, &gram)], &[0.0; 2], Partition::dense(2), 0).unwrap();
    assert!((ridge.root.variances()[1] * 42.0 - 1.0).abs() < 1e-4);
}

#[test]
fn blocks_multiply_both_ways_in_both_precisions() {
    for (precision, tolerance) in [(Precision::Double, 1e-10), (Precision::Single, 1e-4)] {
        let parts = [scattered(70, 13), scattered(33, 13)];
        let whole = Matrix::stacked(&[&parts[0], &parts[1]]);
        let blocked =
            Blocked::stacked(parts.map(|part| Blocked::new(part, precision)).to_vec(), 13);
        for cols in [1, 2, 7, 8, 21] {
            let [right, left] = [13, 103].map(|rows| scattered(rows, cols));
            let expected = [naive(&whole, &right), naive(&whole.t().to_matrix(), &left)];
            for (found, expected) in
                [blocked.apply(right.view()), blocked.apply_transposed(left.view())]
                    .iter()
                    .zip(expected)
            {
                assert_eq!(found.values().len(), expected.values().len());
                assert!(
                    found
                        .values()
                        .iter()
                        .zip(expected.values())
                        .all(|(a, b)| (a - b).abs() < tolerance)
                );
            }
        }
    }
}

#[test]
fn logarithms_and_exponentials_are_exact_over_their_whole_range() {
    let ends = [0.0, -1.0, 1.0, 1e-320, 1e-17, 1e308, -800.0, 800.0, f64::INFINITY, f64::NAN];
    let values: Vec<f64> = scattered(500, 1)
        .values()
        .iter()
        .flat_map(|own| [*own, (30.0 * own).exp()])
        .chain(ends)
        .collect();
    let check = |found: Vec<f64>, exact: fn(f64) -> f64| {
        for (x, found) in values.iter().zip(found) {
            assert!(
                found == exact(*x)
                    || (found / exact(*x) - 1.0).abs() < 2e-15
                    || found.is_nan() && exact(*x).is_nan(),
                "at {x}"
            );
        }
    };
    check(exp_each(&values), f64::exp);
    check(ln_each(&values), f64::ln);
    check(ln_1p_each(&values), f64::ln_1p);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn simd_kernels_match_scalar_code(values in prop::collection::vec(-140.0..140.0_f64, 0..70)) {
        let (mut sigmoids, mut exponentials) = (values.clone(), values.clone());
        sigmoid_in_place(&mut sigmoids, 2.0);
        exp_in_place(&mut exponentials, 2.0);
        for ((x, sigmoid), exponential) in values.iter().zip(sigmoids).zip(exponentials) {
            prop_assert!((sigmoid * (1.0 + (-x).exp()) / 2.0 - 1.0).abs() < 2e-15);
            prop_assert!((exponential / x.exp() / 2.0 - 1.0).abs() < 2e-15);
        }
        prop_assert!((dot(&values, &values) - values.iter().map(|x| x * x).sum::<f64>()).abs() < 1e-8);
    }
}
