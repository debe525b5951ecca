//! Where nodes are centred: between neighbouring rows, so that a saved fit holds none of them.

use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_linalg::{Matrix, Precision};
use rvfl_model::features::squared_distances;

/// The rows are in random order, and neighbours are sought among this many of the first.
const CANDIDATES: usize = 3_000;
/// A row's own share of its centre. It is the largest, so that centres are spread as the rows are.
const OWN_SHARE: std::ops::Range<f64> = 0.5..0.8;

/// For each of these `rows` of `values`, a random mixture of it and the two other rows that are nearest among `points`.
pub fn between_neighbours(
    values: &Matrix,
    points: &Matrix,
    rows: &[usize],
    rng: &mut Rng,
) -> Matrix {
    let candidates = points.view().rows(0..points.rows().min(CANDIDATES)).to_matrix();
    let squares =
        squared_distances(&candidates, &points.pick_rows(rows).t().to_matrix(), Precision::Double);
    let mixture = |(&row, squares): (&usize, &[f64])| {
        let [first, second] = nearest_two(squares).map(|neighbour| neighbour.unwrap_or(row));
        let own = rng.random_range(OWN_SHARE);
        let of_first = rng.random_range(0.5..0.8) * (1.0 - own);
        [(row, own), (first, of_first), (second, 1.0 - own - of_first)]
    };
    let mixtures: Vec<_> = rows.iter().zip(squares.columns()).map(mixture).collect();
    Matrix::from_fn(rows.len(), values.cols(), |centre, column| {
        mixtures[centre].iter().map(|&(row, share)| share * values[(row, column)]).sum()
    })
}

/// Among those at any distance at all.
fn nearest_two(squares: &[f64]) -> [Option<usize>; 2] {
    /// Squared distances are rounded to this, so that equal ones on a grid rank alike in any units.
    const RESOLUTION: f64 = 1e-9;
    let mut nearest = [(i64::MAX, None); 2];
    for (row, square) in squares.iter().enumerate() {
        let rank = (square / RESOLUTION + 0.5) as i64;
        if rank < nearest[1].0 && rank > 0 {
            nearest[1] = (rank, Some(row));
            nearest.sort_unstable();
        }
    }
    nearest.map(|(_, row)| row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rvfl_core::random::{noise, stream};

    #[test]
    fn no_centre_is_a_row_even_among_copies() {
        let rng = &mut stream(0, "test", 0);
        let distinct = noise(40, 3, rng);
        let rows = Matrix::stacked(&[&distinct, &distinct, &distinct]);
        let centres = between_neighbours(&rows, &rows, &(0..40).collect::<Vec<_>>(), rng);
        let squares = squared_distances(&distinct, &centres.t().to_matrix(), Precision::Double);
        assert!(squares.values().iter().all(|square| *square > 1e-4));
    }
}
