//! Sparse factors against dense ones and finite differences, with little fill-in and with much.

use rvfl_linalg::{
    Analysis, Design, Gram, Lower, Matrix, Operator, Partition, Precision, Ridge, Sparse,
};

const DENSE: usize = 3;
/// Rows, and the levels of two crossed groups. faer factors the second by supernodes.
const SHAPES: [[usize; 3]; 2] = [[40, 9, 5], [2_500, 170, 110]];

fn scattered(rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |i, j| (((i * 31 + j * 17 + i * j + 1) as f64).sin() * 1e4).fract())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() < tolerance * (1.0 + expected.abs()),
            "{found} against {expected}"
        );
    }
}

fn levels([rows, first, second]: [usize; 3]) -> Sparse {
    let values = scattered(rows, 2);
    let other = |row: usize| first + (values[(row, 0)].abs() * second as f64) as usize;
    Sparse::new(
        first + second,
        rows,
        (0..rows).flat_map(|row| [(row % first, row, 1.0), (other(row), row, values[(row, 1)])]),
    )
}

fn dense(sparse: &Sparse) -> Matrix {
    Matrix::from_fn(sparse.rows(), sparse.cols(), |row, col| sparse.at(row, col))
}

fn analysis(shape: [usize; 3]) -> Analysis {
    let levels = levels(shape);
    let precision = levels.times(&levels.t()).plus(&Sparse::diagonal(&vec![0.7; levels.rows()]));
    Analysis::new(Sparse::new(
        levels.rows(),
        levels.rows(),
        precision.entries().filter(|(row, col, _)| row <= col),
    ))
}

#[test]
fn eliminating_levels_gives_the_dense_answer() {
    for shape in SHAPES {
        let (sparse, features) = (levels(shape), scattered(shape[0], DENSE + 1));
        let partition = Partition { dense: DENSE, sparse: sparse.rows() };
        let width = partition.width();
        let weights: Vec<f64> = (0..shape[0]).map(|row| 1.0 + (row % 3) as f64).collect();
        let penalties: Vec<f64> = (0..width).map(|col| 0.5 + (col % 7) as f64).collect();
        let mut gram = Gram::new(Partition { dense: DENSE + 1, ..partition });
        gram.add(
            Design { dense: features.clone(), sparse: sparse.clone() },
            &weights,
            Precision::Double,
        );
        let found = Ridge::solve(&[(2.0, &gram)], &penalties, partition, 1).unwrap();

        let design = Matrix::beside(features.view().cols(0..DENSE), dense(&sparse).t());
        let whole = Gram::of(
            Matrix::beside(design.view(), features.view().cols(DENSE..DENSE + 1)),
            &weights,
            Precision::Double,
        );
        let expected =
            Ridge::solve(&[(2.0, &whole)], &penalties, Partition::dense(width), 1).unwrap();

        assert_close(found.mean.values(), expected.mean.values(), 1e-9);
        assert_close(&[found.log_determinant], &[expected.log_determinant], 1e-9);
        assert_close(&found.root.variances(), &expected.root.variances(), 1e-9);
        let rows = Design { dense: features.view().cols(0..DENSE).to_matrix(), sparse };
        let variances = found.root.row_variances(rows, &Matrix::column(vec![1.0; width]));
        assert_close(variances.values(), &expected.root.dense_row_variances(design.view()), 1e-9);
        let (identity, root) =
            (Matrix::diagonal(&vec![1.0; width]), found.root.operator(Precision::Double));
        let covariance = root.apply(root.apply_transposed(identity.view()).view());
        assert_close(covariance.values(), expected.root.dense().view().gram().values(), 1e-9);
    }
}

#[test]
fn the_factors_gradient_matches_finite_differences() {
    const STEP: f64 = 1e-5;
    for analysis in SHAPES.map(analysis) {
        let (size, entries) = (analysis.upper().cols(), analysis.upper().values());
        let [noise, slopes] =
            [0..2, 2..4].map(|cols| scattered(size, 4).view().cols(cols).to_matrix());
        let objective = |entries: &[f64]| {
            let lower = analysis.factor(entries).unwrap();
            1.5 * lower.log_determinant()
                + rvfl_linalg::dot(slopes.values(), lower.solve_transposed(noise.view()).values())
        };
        let lower = analysis.factor(entries).unwrap();
        let gradient = analysis.gradient(
            &lower,
            1.5,
            [&lower.solve_transposed(noise.view()), &lower.solve(slopes.view())],
        );
        for entry in (0..entries.len()).step_by(entries.len() / 40) {
            let [ahead, behind] = [STEP, -STEP].map(|step| {
                let mut moved = entries.to_vec();
                moved[entry] += step;
                objective(&moved)
            });
            assert_close(&[gradient[entry]], &[(ahead - behind) / (2.0 * STEP)], 1e-6);
        }
    }
}

#[test]
fn pivot_shares_are_the_diagonal_of_the_whitened_part() {
    for analysis in SHAPES.map(analysis) {
        let lower = analysis.factor(analysis.upper().values()).unwrap();
        let size = lower.size();
        let part: Vec<_> = (0..size / 2).map(|column| (column, column, 0.7)).collect();
        let inverse = Lower::new(dense(&Sparse::new(size, size, lower.entries()))).into_inverse();
        let share = |pivot: usize| {
            (0..size)
                .filter(|&col| lower.order()[col] < size / 2)
                .map(|col| 0.7 * inverse.matrix()[(pivot, col)].powi(2))
                .sum()
        };
        assert_close(
            &analysis.pivot_shares(&lower, &part),
            &(0..size).map(share).collect::<Vec<f64>>(),
            1e-5,
        );
    }
}

#[test]
fn a_column_that_the_others_determine_is_named() {
    let analysis =
        Analysis::new(Sparse::new(3, 3, [(0, 0, 1.0), (1, 1, 1.0), (1, 2, 1.0), (2, 2, 1.0)]));
    assert!(matches!(analysis.factor(analysis.upper().values()), Err(1 | 2)));
}
