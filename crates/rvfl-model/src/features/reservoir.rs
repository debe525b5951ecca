//! `reservoir`: an echo state network with leaky units (Jaeger et al. 2007). Its states are columns of the linked rows,
//! so to the model it is a linear map of those.

use super::encoder::Scaling;
use super::{Activation, Encoder, FittedMap, Input, Request, draw};
use rvfl_core::Result;
use rvfl_core::random::noise;
use rvfl_data::Table;
use rvfl_lang::{MapOptions, Scope};
use rvfl_linalg::{Matrix, dot};

const DEFAULT_NODES: usize = 200;
/// The growth over this many products gives a spectral radius to about a tenth of a per cent.
const POWERS: usize = 1_000;

#[derive(Debug, Clone)]
pub struct Reservoir {
    /// Its map's name.
    pub name: String,
    pub encoder: Encoder,
    /// Each has a column for each node.
    pub input_weights: Matrix,
    pub recurrent_weights: Matrix,
    pub leak: f64,
}

fn state_name(map: &str, node: usize) -> String {
    format!("{map}\u{fdd0}{node}")
}

impl Reservoir {
    pub(crate) fn new(request: &Request) -> Result<Self> {
        let (options, rng) = (&request.map.options, &mut request.rng());
        let (encoder, nodes) =
            (request.plain_encoder(Scaling::Range(-1.0))?, options.nodes.unwrap_or(DEFAULT_NODES));
        let scope = if let Scope::Fixed(scope) = options.scope { scope } else { 1.0 };
        let mut recurrent_weights = noise(nodes, nodes, rng);
        let factor = options.radius / spectral_radius(&recurrent_weights);
        recurrent_weights.values_mut().iter_mut().for_each(|weight| *weight *= factor);
        Ok(Self {
            name: request.map.name.clone(),
            input_weights: draw::weights(&options.draw, scope, 1 + encoder.width(), nodes, rng),
            encoder,
            recurrent_weights,
            leak: options.leak,
        })
    }

    pub fn state_names(&self) -> impl Iterator<Item = String> {
        (0..self.recurrent_weights.cols()).map(|node| state_name(&self.name, node))
    }

    pub fn has_state(&self, column: &str) -> bool {
        column.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with('\u{fdd0}'))
    }

    /// The states after these, a row for each row of the table.
    pub fn advance(&self, states: &Matrix, table: &Table) -> Result<Matrix> {
        Ok(self.driven(states, self.encoder.encode(table)?.view().times(self.input_weights.view())))
    }

    fn driven(&self, states: &Matrix, mut sums: Matrix) -> Matrix {
        sums.add_product(1.0, states.view(), self.recurrent_weights.view());
        Activation::Tanh.apply(sums.values_mut(), self.leak);
        rvfl_linalg::add_scaled(sums.values_mut(), 1.0 - self.leak, states.values());
        sums
    }

    /// Those that one row of a table holds, as a row.
    pub fn state_in(&self, table: &Table, row: usize) -> Option<Matrix> {
        let value =
            |name: String| Some(table.numbers(&name).ok()?[row]).filter(|value| !value.is_nan());
        let state: Vec<f64> = self.state_names().map(value).collect::<Option<_>>()?;
        Some(Matrix::new(1, state.len(), state))
    }

    /// For each row of whole, linked series. Each starts at rest, and a row that has a state keeps it.
    pub(crate) fn states(&self, whole: &Table) -> Result<Matrix> {
        let nodes = self.recurrent_weights.cols();
        let drives = self.encoder.encode(whole)?.view().times(self.input_weights.view());
        let has_states = whole.find(&state_name(&self.name, 0)).is_some();
        let (mut states, mut state) = (Matrix::zeros(nodes, 0), Matrix::zeros(1, nodes));
        for (row, position) in whole.past.iter().flat_map(|past| past.positions.iter()).enumerate()
        {
            state = match (position, has_states.then(|| self.state_in(whole, row)).flatten()) {
                (None, _) => Matrix::zeros(1, nodes),
                (_, Some(kept)) => kept,
                _ => self.driven(&state, drives.pick_rows(&[row])),
            };
            states.append(state.values());
        }
        Ok(states.t().to_matrix())
    }

    /// Whether the sizes agree, as they may not in a damaged file.
    pub fn is_consistent(&self) -> bool {
        let nodes = self.recurrent_weights.cols();
        self.encoder.inputs.iter().all(Input::is_consistent)
            && [self.input_weights.rows(), self.input_weights.cols(), self.recurrent_weights.rows()]
                == [1 + self.encoder.width(), nodes, nodes]
    }
}

/// By Gelfand's formula, since the leading eigenvalues are seldom real.
fn spectral_radius(matrix: &Matrix) -> f64 {
    let mut vector = vec![1.0; matrix.cols()];
    let mut log_growth = 0.0;
    for power in 0..2 * POWERS {
        vector = matrix.view().apply(&vector);
        let length = dot(&vector, &vector).sqrt();
        vector.iter_mut().for_each(|entry| *entry /= length);
        log_growth += if power < POWERS { 0.0 } else { length.ln() };
    }
    (log_growth / POWERS as f64).exp()
}

/// The map that the model sees: the states, then any direct links and the bias.
pub(super) fn read_out(request: &Request) -> Result<FittedMap> {
    let options = &request.map.options;
    let state = |node| {
        Ok(Input::number(
            request.survey.column(&state_name(&request.map.name, node))?,
            Scaling::None,
        ))
    };
    let mut inputs: Vec<Input> =
        (0..options.nodes.unwrap_or(DEFAULT_NODES)).map(state).collect::<Result<_>>()?;
    if options.direct {
        inputs.extend(request.plain_encoder(Scaling::Range(-1.0))?.inputs);
    }
    Ok(FittedMap::new(
        Encoder { inputs },
        Vec::new(),
        &MapOptions { direct: true, ..options.clone() },
    ))
}
