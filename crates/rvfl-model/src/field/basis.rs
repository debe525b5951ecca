//! A sparse basis for values that sum to zero. The constraint then holds exactly, and no engine knows of it.

use crate::eval::Stencil;
use rvfl_data::UNSEEN;
use rvfl_linalg::{Matrix, Sparse};

/// Two differences within a knot's block, and two between blocks.
const SLOTS: usize = 4;
type Terms = [(usize, f64); SLOTS];
const NONE: Terms = [(UNSEEN, 0.0); SLOTS];

/// For each knot, the coordinates that it reads, with their factors. There is a coordinate for each knot.
#[derive(Debug, Default)]
pub(super) struct Basis(Vec<Terms>);

impl Basis {
    /// Adds knots that are their own coordinates.
    pub fn extend(&mut self, count: usize) {
        let own = |knot: usize| [(knot, 1.0), NONE[0], NONE[0], NONE[0]];
        self.0.extend((self.0.len()..self.0.len() + count).map(own));
    }

    /// Holds a knot at zero.
    pub fn pin(&mut self, knot: usize) {
        self.0[knot] = NONE;
    }

    /// Makes these knots sum to zero. The basis vectors are the differences of successive knots within each block, and of
    /// the means of successive blocks. Its volume is the root of the knots' number, whatever the blocks.
    ///
    /// Differences condition the precision as the square of a block's length, so long series need blocks.
    pub fn centre(&mut self, knots: &[usize], block_length: usize) {
        knots.iter().for_each(|&knot| self.pin(knot));
        let blocks: Vec<&[usize]> = knots.chunks(block_length).collect();
        for pair in blocks.iter().flat_map(|block| block.windows(2)) {
            self.0[pair[0]][0] = (pair[0], 1.0);
            self.0[pair[1]][1] = (pair[0], -1.0);
        }
        for &[first, second] in blocks.array_windows() {
            let coordinate = first[first.len() - 1];
            first.iter().for_each(|&knot| self.0[knot][2] = (coordinate, 1.0 / first.len() as f64));
            second
                .iter()
                .for_each(|&knot| self.0[knot][3] = (coordinate, -1.0 / second.len() as f64));
        }
    }

    pub fn terms(&self, knot: usize) -> impl Iterator<Item = (usize, f64)> {
        self.0[knot].into_iter().filter(|(coordinate, _)| *coordinate != UNSEEN)
    }

    /// A row for each coordinate, and a column for each knot.
    pub fn transposed(&self) -> Sparse {
        let of_knot = |knot: usize| {
            self.terms(knot).map(move |(coordinate, factor)| (coordinate, knot, factor))
        };
        Sparse::new(self.0.len(), self.0.len(), (0..self.0.len()).flat_map(of_knot))
    }

    /// The coordinates that no knot reads: one for each constraint. Any other is read by the knot of its own number.
    pub fn unread(&self) -> Vec<usize> {
        (0..self.0.len())
            .filter(|&knot| self.terms(knot).all(|(coordinate, _)| coordinate != knot))
            .collect()
    }

    pub fn stencil(&self, knots: &[Option<usize>]) -> Stencil {
        let term = |row: usize, slot: usize| knots[row].map_or(NONE[0], |knot| self.0[knot][slot]);
        let is_used =
            |&slot: &usize| slot == 0 || (0..knots.len()).any(|row| term(row, slot).0 != UNSEEN);
        let slots: Vec<usize> = (0..SLOTS).filter(is_used).collect();
        Stencil {
            factors: Matrix::from_fn(knots.len(), slots.len(), |row, slot| {
                term(row, slots[slot]).1
            }),
            positions: slots
                .iter()
                .map(|&slot| (0..knots.len()).map(|row| term(row, slot).0).collect())
                .collect(),
            width: self.0.len(),
        }
    }
}
