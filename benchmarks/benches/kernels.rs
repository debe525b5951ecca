//! The kernels that fits spend their time in, at the first paper's sizes.

use criterion::Criterion;
use rvfl_linalg::{
    Blocked, Eigen, Lower, Matrix, Operator, Precision, Tridiagonal, sigmoid_in_place,
};

const ROWS: usize = 1_159;
const NODES: usize = 500;

fn scattered(rows: usize, cols: usize) -> Matrix {
    Matrix::from_fn(rows, cols, |i, j| (((i * 31 + j * 17 + i * j) as f64).sin() * 1e4).fract())
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut time = |name: &str, work: &dyn Fn() -> f64| {
        criterion.bench_function(name, |bencher| bencher.iter(work));
    };
    let features = scattered(ROWS, NODES);
    let single = Blocked::new(features.clone(), Precision::Single);
    for draws in [1, 8, 16, 32] {
        let (weights, slopes) = (scattered(NODES, draws), scattered(ROWS, draws));
        time(&format!("forward, {draws} draws"), &|| features.view().times(weights.view())[(0, 0)]);
        time(&format!("single forward, {draws} draws"), &|| single.apply(weights.view())[(0, 0)]);
        time(&format!("single backward, {draws} draws"), &|| {
            single.apply_transposed(slopes.view())[(0, 0)]
        });
        time(&format!("backward, {draws} draws"), &|| features.t().times(slopes.view())[(0, 0)]);
    }
    time("sigmoid of a column", &|| {
        let mut values = features.col(0).to_vec();
        sigmoid_in_place(&mut values, 1.0);
        values[0]
    });
    time("gram", &|| features.view().gram()[(0, 0)]);
    let gram = features.view().gram();
    let factor = || Lower::cholesky(gram.clone()).expect("the features are independent");
    time("cholesky", &|| factor().log_determinant());
    let root = factor();
    time("triangular inverse", &|| root.clone().into_inverse().log_determinant());
    time("tridiagonal", &|| {
        Tridiagonal::new(gram.rows(), |i, j| gram[(i, j)])
            .ridge(1.0)
            .map_or(0.0, |terms| terms.explained)
    });
    time("eigen", &|| Eigen::new(&gram).map_or(0.0, |eigen| eigen.values[0]));
    criterion.final_summary();
}
