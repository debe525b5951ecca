//! What a value varies over.

/// The most columns whose levels may be combined.
pub(crate) const MAX_GROUPED: usize = 4;

/// One column, or several whose levels are combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Grouping([Option<u32>; MAX_GROUPED]);

impl Grouping {
    /// `None` if there are none, or too many.
    pub fn new(columns: &[usize]) -> Option<Self> {
        let column = |place: usize| columns.get(place).map(|&own| own as u32);
        (1..=MAX_GROUPED).contains(&columns.len()).then(|| Self(std::array::from_fn(column)))
    }

    /// Their positions among those that `data` names.
    pub fn columns(self) -> impl Iterator<Item = usize> + Clone {
        self.0.into_iter().flatten().map(|column| column as usize)
    }

    /// The time or the place, where the others tell sites apart.
    pub fn first(self) -> usize {
        self.columns().next().expect("a grouping has a column")
    }

    /// All but the first, if there are any.
    pub fn sites(self) -> Option<Self> {
        Self::new(&self.columns().skip(1).collect::<Vec<_>>())
    }
}

/// What a value varies over, apart from classes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axis {
    /// Nothing.
    Scalar,
    /// The table's rows.
    Rows,
    /// The features of this map.
    Features(usize),
    /// The levels of this grouping.
    Levels(Grouping),
    /// The features of this map, at each level of this grouping. Levels vary fastest.
    Curves(usize, Grouping),
    /// The boundaries between ordered classes.
    Thresholds,
    /// The times or places at which this process has coordinates. They include its grouping's levels.
    Knots(usize),
}

impl Axis {
    /// The one that runs over whichever of these are given.
    pub fn over(map: Option<usize>, grouping: Option<Grouping>) -> Self {
        match (map, grouping) {
            (None, None) => Self::Scalar,
            (Some(map), None) => Self::Features(map),
            (None, Some(grouping)) => Self::Levels(grouping),
            (Some(map), Some(grouping)) => Self::Curves(map, grouping),
        }
    }
    /// The grouping whose levels it runs over, if any.
    pub fn grouping(self) -> Option<Grouping> {
        match self {
            Self::Levels(grouping) | Self::Curves(_, grouping) => Some(grouping),
            _ => None,
        }
    }

    /// Whether each row reads only a few of its entries.
    pub fn is_sparse(self) -> bool {
        self.grouping().is_some() || matches!(self, Self::Knots(_))
    }

    /// The map whose features it runs over, if any.
    pub fn map(self) -> Option<usize> {
        match self {
            Self::Features(map) | Self::Curves(map, _) => Some(map),
            _ => None,
        }
    }

    /// Whether a value over this axis can be repeated to fill `curves`.
    pub(crate) fn is_part_of(self, curves: Self) -> bool {
        matches!(curves, Self::Curves(map, grouping)
            if [Self::Features(map), Self::Levels(grouping), Self::Rows].contains(&self))
    }
}

/// A value's axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The main axis.
    pub axis: Axis,
    /// Whether there is also one entry per class.
    pub classes: bool,
}

impl Shape {
    /// One number.
    pub const SCALAR: Self = Self { axis: Axis::Scalar, classes: false };
    /// One number per row.
    pub const ROWS: Self = Self { axis: Axis::Rows, classes: false };
    /// One number per threshold.
    pub const THRESHOLDS: Self = Self { axis: Axis::Thresholds, classes: false };

    /// That of an elementwise result, if the two can be combined.
    pub fn joined(self, other: Self) -> Option<Self> {
        let axis = match (self.axis, other.axis) {
            (Axis::Scalar, axis) | (axis, Axis::Scalar) => axis,
            (left, right) if left == right => left,
            // Columns that are constant within a level can describe that level.
            (Axis::Rows, levels @ Axis::Levels(_)) | (levels @ Axis::Levels(_), Axis::Rows) => {
                levels
            }
            _ => return None,
        };
        Some(Self { axis, classes: self.classes || other.classes })
    }
}
