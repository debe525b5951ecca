//! `classic_rvfl`: the map of Scardapane, Wang and Uncini, section V-A.

use super::encoder::Scaling;

use super::{Deep, FittedMap, Layer, Request, draw};
use rvfl_core::Result;
use rvfl_lang::Scope;

const DEFAULT_NODES: usize = 500;
const DEFAULT_SCOPE: f64 = 0.5;
/// What `scope = auto` chooses from.
const SCOPES: [f64; 9] = [0.06, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

pub(super) fn fit(request: &Request) -> Result<FittedMap> {
    let (options, encoder) = (&request.map.options, request.plain_encoder(Scaling::Range(-1.0))?);
    let nodes = options.nodes.unwrap_or(DEFAULT_NODES);
    let at_scope = |scope: f64| {
        let rng = &mut request.rng();
        let layer = |depth: usize| {
            let inputs = if depth == 0 { encoder.width() } else { nodes };
            let weights = draw::weights(&options.draw, scope, 1 + inputs, nodes, rng);
            Layer { activation: options.activation.into(), weights, gains: vec![1.0; nodes] }
        };
        Deep::map(encoder.clone(), (0..options.layers).map(layer).collect(), options)
    };
    let response = match (options.scope, &request.response) {
        (Scope::Fixed(scope), _) => return Ok(at_scope(scope)),
        (Scope::Auto, None) => return Ok(at_scope(DEFAULT_SCOPE)),
        (Scope::Auto, Some(response)) => response,
    };
    let (encoded, mut response) = (encoder.encode(&request.survey.sample)?, response.clone());
    response.discount_outliers(&at_scope(DEFAULT_SCOPE).apply(&encoded));
    let evidences = SCOPES.map(|scope| response.evidence_for(&at_scope(scope).apply(&encoded)));
    Ok(FittedMap { is_tuned: true, ..at_scope(SCOPES[rvfl_core::stats::arg_max(&evidences)]) })
}
