//! Feature maps: from what the model asks for and the training rows to fixed weights.

mod classic;
mod draw;
mod encoder;
mod map;
mod pilot;
mod response;
pub mod scn;
mod screening;
mod tuned;
mod warp;

pub use encoder::{Coding, Encoder, Input, Slot};
pub use map::{Activation, FittedMap, Layer};
pub use pilot::{LeftOut, Pilot};
pub use response::Response;
pub use tuned::Tuning;
pub use warp::Warp;

use encoder::Scaling;
use rvfl_core::fail;
use rvfl_core::random::{Rng, stream};
use rvfl_core::{Context, Result};
use rvfl_data::{ColumnSurvey, Survey};
use rvfl_lang::{FeatureMap, MapKind};

/// The most encoded inputs of a map that uses each as it is.
const MAX_PLAIN_WIDTH: usize = 10_000;

/// Everything that fitting one map draws on.
pub struct Request<'a> {
    pub map: &'a FeatureMap,
    /// Its position among the model's maps, which picks its random stream.
    pub index: usize,
    pub inputs: Vec<&'a ColumnSurvey>,
    pub survey: &'a Survey,
    /// What the map is there to explain, on the survey's sample.
    pub response: Option<Response>,
    pub context: &'a Context,
}

/// Fits a map whose inputs have been screened.
pub fn fit(request: &Request) -> Result<FittedMap> {
    Ok(match request.map.kind {
        MapKind::Linear => {
            let scaling =
                if request.map.options.standardize { Scaling::Standard } else { Scaling::None };
            FittedMap::new(request.plain_encoder(scaling)?, Vec::new(), &request.map.options)
        }
        MapKind::Classic => classic::fit(request)?,
        MapKind::Configured => scn::fit(request)?,
        MapKind::Tuned => Tuning::start(request)?.finish(request)?,
    })
}

impl Request<'_> {
    fn rng(&self) -> Rng {
        stream(self.context.seed, "features", self.index)
    }

    fn plain_encoder(&self, scaling: Scaling) -> Result<Encoder> {
        let inputs = self
            .inputs
            .iter()
            .map(|column| Input::plain(column, scaling))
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
