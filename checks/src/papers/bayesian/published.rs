//! The figures that the paper prints.

/// R², explained variance, and the mean squared error of the target scaled to [0, 1].
pub type Accuracy = [f64; 3];
/// Explained variance, and per cent sparsity.
pub type Sparsity = [f64; 2];

pub struct Set {
    pub name: &'static str,
    /// Table II: ridge and B-RVFL.
    pub accuracy: [Accuracy; 2],
    /// Table III: LASSO down to each of [`LASSO_EXPONENTS`].
    pub lasso: [Sparsity; 3],
    pub ard: Sparsity,
    /// Table IV: the explained variance of ridge, B-RVFL and VAR-RVFL.
    pub with_junk: [f64; 3],
}

pub const LASSO_EXPONENTS: [i8; 3] = [-10, -15, -20];

#[expect(clippy::approx_constant, reason = "0.6366 is a score, not 2 / π")]
pub const SETS: [Set; 5] = [
    Set {
        name: "boston",
        accuracy: [[0.8743, 0.8768, 0.0052], [0.8758, 0.8781, 0.0051]],
        lasso: [[0.7068, 97.28], [0.8336, 56.94], [0.8519, 4.53]],
        ard: [0.8611, 17.51],
        with_junk: [0.4799, 0.8694, 0.7828],
    },
    Set {
        name: "concrete",
        accuracy: [[0.8318, 0.8340, 0.0071], [0.8672, 0.8687, 0.0056]],
        lasso: [[0.5942, 98.02], [0.7403, 56.00], [0.7663, 0.71]],
        ard: [0.8095, 40.89],
        with_junk: [0.2628, 0.7549, 0.8371],
    },
    Set {
        name: "airfoil",
        accuracy: [[0.7137, 0.7157, 0.0095], [0.7843, 0.7859, 0.0071]],
        lasso: [[0.4954, 97.65], [0.6056, 70.08], [0.6315, 0.97]],
        ard: [0.6623, 42.64],
        with_junk: [0.1964, 0.5428, 0.6433],
    },
    Set {
        name: "communities",
        accuracy: [[0.6590, 0.6607, 0.0184], [0.6600, 0.6618, 0.0183]],
        lasso: [[0.6460, 91.11], [0.6542, 84.78], [0.6542, 84.78]],
        ard: [0.6378, 72.81],
        with_junk: [0.6302, 0.6366, 0.5456],
    },
    Set {
        name: "abalone",
        accuracy: [[0.5630, 0.5638, 0.0058], [0.5646, 0.5654, 0.0057]],
        lasso: [[0.4117, 99.18], [0.5431, 83.72], [0.5487, 7.10]],
        ard: [0.5668, 15.24],
        with_junk: [0.3341, 0.4869, 0.5122],
    },
];
