//! Feature maps: from what the model asks for and the training rows to fixed weights.

pub mod calendar;
mod classic;
mod derived;
mod draw;
mod encoder;
mod held_out;
mod loss;
mod map;
mod nodes;
mod pilot;
mod reservoir;
mod response;
pub mod scn;
mod screening;

mod warp;
mod wild;

pub use derived::{Custom, Deep, Derived, Hilbert, Smooth, SmoothShape, TermSource, Terms};
pub use encoder::{Coding, Encoder, Input, Scaling, Slot, near};
pub use held_out::{HeldOut, HeldOutError};
pub use loss::Calibration;
pub use map::{FittedMap, Role};
pub use nodes::{
    Activation, Basis, Branch, Cones, Doubt, Expert, FOLDS, FoldKey, Folds, Grown, LabelEffects,
    Layer, Metric, Ramp, Remote, Tree, squared_distances,
};
pub use pilot::{LeftOut, Pilot};
pub use reservoir::Reservoir;
pub use response::{Response, has_modelled_noise, is_linked, served_target};
pub use warp::{WILD_SDS, Warp};
pub use wild::wild_rows;

use rvfl_core::fail;
use rvfl_core::random::{Rng, stream};
use rvfl_core::{Context, Result};
use rvfl_data::{ColumnSurvey, Survey};
use rvfl_lang::{FeatureMap, MapKind, Program};

/// The most encoded inputs of a map that uses each as it is.
const MAX_PLAIN_WIDTH: usize = 10_000;

/// Everything that fitting one map draws on.
pub struct Request<'a> {
    pub program: &'a Program,
    pub map: &'a FeatureMap,
    /// Its position among the model's maps, which picks its random stream.
    pub index: usize,
    pub inputs: Vec<&'a ColumnSurvey>,
    /// The dates of which it reads only the place in the calendar.
    pub calendars: Vec<&'a ColumnSurvey>,
    pub survey: &'a Survey,
    /// What the map is there to explain, on the survey's sample.
    pub response: Option<Response>,
    /// The columns of the target and of the row weights.
    pub target: Option<&'a str>,
    pub weights: Option<&'a str>,
    /// What the response's weights have been divided by.
    pub weight_unit: f64,
    /// Whether the likelihood reads the map through something other than a plain location, such as
    /// an exponential, which would turn a far row's links into an overflow.
    pub is_linked: bool,
    /// Whether the model reads no columns but through its maps.
    pub is_alone: bool,
    pub context: &'a Context,
}

#[derive(Debug, Clone)]
pub struct Fitted {
    pub map: FittedMap,
    /// The same function with few other features, since its grown node is the whole fit and not an
    /// addition to theirs. A read-out that weights the rows otherwise then cannot stray far from it.
    pub condensed: Option<FittedMap>,
    /// Only `rvfl(x)` has it, once tuned.
    pub held_out: Option<HeldOut>,
}

impl From<FittedMap> for Fitted {
    fn from(map: FittedMap) -> Self {
        Self { map, condensed: None, held_out: None }
    }
}

impl Fitted {
    /// With the condensed map in the other's place, if there is one.
    pub fn condense(self) -> Self {
        Self { map: self.condensed.unwrap_or(self.map), condensed: None, ..self }
    }
}

/// Fits one kind of map.
pub type Fitter = fn(&Request) -> Result<Fitted>;

/// Fits a map whose inputs have been screened. `rvfl(x)` is `tuned` by a later crate.
pub fn fit(request: &Request, tuned: Fitter) -> Result<Fitted> {
    Ok(match request.map.kind {
        MapKind::Linear => {
            let scaling =
                if request.map.options.standardize { Scaling::Standard } else { Scaling::None };
            FittedMap::new(request.plain_encoder(scaling)?, Vec::new(), &request.map.options).into()
        }
        MapKind::Terms | MapKind::Smooth | MapKind::Gaussian | MapKind::Custom => {
            derived::fit(request)?.into()
        }
        MapKind::Reservoir => reservoir::read_out(request)?.into(),
        MapKind::Classic => classic::fit(request)?.into(),
        MapKind::Configured => scn::fit(request)?.into(),
        MapKind::Tuned => tuned(request)?,
    })
}

impl Request<'_> {
    pub fn rng(&self) -> Rng {
        stream(self.context.seed, "features", self.index)
    }

    fn plain_encoder(&self, scaling: Scaling) -> Result<Encoder> {
        let inputs = self
            .inputs
            .iter()
            .map(|column| Input::plain(column, scaling))
            .chain(self.calendars.iter().flat_map(|column| calendar::inputs(column)).map(Ok))
            .collect::<Result<_>>()?;
        let encoder = Encoder { inputs };
        if encoder.width() > MAX_PLAIN_WIDTH {
            fail!(
                Data,
                "the inputs of `{}` make {} columns once text is one-hot encoded, and the limit is {MAX_PLAIN_WIDTH}; use --ignore, or `rvfl(x)`",
                self.map.name,
                encoder.width()
            );
        }
        Ok(encoder)
    }
}
