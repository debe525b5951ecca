//! Feature maps: from what the model asks for and the training rows to fixed weights.

mod classic;
mod draw;
mod encoder;
mod map;
mod response;
mod ridge;
pub(crate) mod scn;
mod screening;
mod tuned;
mod warp;

pub(crate) use encoder::{Coding, Encoder, Input};
pub(crate) use map::FittedMap;
pub(crate) use response::Response;
pub(crate) use ridge::{Ridge, best_evidence};

use crate::data::{ColumnSurvey, Survey};
use crate::error::fail;
use crate::random::{Rng, stream};
use crate::{Options, Result};
use encoder::Scaling;
use rvfl_lang::{FeatureMap, MapKind};

/// The most encoded inputs of a map that uses each as it is.
const MAX_PLAIN_WIDTH: usize = 10_000;

/// Everything that fitting one map draws on.
pub(crate) struct Request<'a> {
    pub map: &'a FeatureMap,
    /// Its position among the model's maps, which picks its random stream.
    pub index: usize,
    pub inputs: Vec<&'a ColumnSurvey>,
    pub survey: &'a Survey,
    /// What the map is there to explain, on the survey's sample.
    pub response: Option<Response>,
    pub options: &'a Options,
}

/// Fits a map whose inputs have been screened.
pub(crate) fn fit(request: &Request) -> Result<FittedMap> {
    Ok(match request.map.kind {
        MapKind::Linear => {
            let scaling =
                if request.map.options.standardize { Scaling::Standard } else { Scaling::None };
            FittedMap::new(request.plain_encoder(scaling)?, Vec::new(), &request.map.options)
        }
        MapKind::Classic => classic::fit(request)?,
        MapKind::Configured => scn::fit(request)?,
        MapKind::Tuned => tuned::fit(request)?,
    })
}

impl Request<'_> {
    fn rng(&self) -> Rng {
        stream(self.options.seed, "features", self.index)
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
