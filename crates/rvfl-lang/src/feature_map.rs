//! A feature map as the model asks for it.

use crate::{CustomMap, Family, NodeId};
use std::sync::Arc;

/// The most hidden nodes that one map may have.
pub const MAX_NODES: usize = 10_000;

/// One `let h = rvfl(…)`.
#[derive(Debug, Clone)]
pub struct FeatureMap {
    /// Its name in the model.
    pub name: String,
    /// Which constructor was called.
    pub kind: MapKind,
    /// Whether `x`, the remaining columns, is among its inputs.
    pub uses_remaining: bool,
    /// The named columns among its inputs.
    pub columns: Vec<usize>,
    /// Its options, with defaults filled in.
    pub options: MapOptions,
    /// For `terms`, each term's factors; for `smooth`, each input as a term of one factor.
    pub terms: Vec<Vec<TermFactor>>,
    /// A user's map, once it is known.
    pub custom: Option<Arc<dyn CustomMap>>,
    /// The dates of which it reads only the place in the calendar.
    pub calendars: Vec<usize>,
    /// For a `gp`, that of its weights' prior.
    pub kernel: Option<Kernel>,
}

/// A stationary covariance function.
#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    /// Matérn's ν, which is infinite for the squared exponential.
    pub smoothness: f64,
    /// The function's.
    pub sd: NodeId,
    /// In the inputs' units.
    pub length: NodeId,
}

impl FeatureMap {
    /// With no inputs yet, and the default options.
    pub fn new(name: String, kind: MapKind) -> Self {
        Self {
            name,
            kind,
            uses_remaining: false,
            columns: Vec::new(),
            options: MapOptions::defaults(kind),
            terms: Vec::new(),
            custom: None,
            calendars: Vec::new(),
            kernel: None,
        }
    }
}

/// One factor of a regression's term.
#[derive(Debug, Clone, PartialEq)]
pub enum TermFactor {
    /// A column as it comes: numbers, or labels if it holds text.
    Column(usize),
    /// A column as labels, with the one that is the reference, and whether that has a feature too if the model says.
    Labels(usize, Option<String>, Option<bool>),
    /// Arithmetic on columns, with its text.
    Value(NodeId, String),
}

/// The constructors of feature maps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MapKind {
    /// `rvfl`
    Tuned,
    /// `classic_rvfl`
    Classic,
    /// `scn`
    Configured,
    /// `linear`
    Linear,
    /// `terms`
    Terms,
    /// `smooth`
    Smooth,
    /// `gp`
    Gaussian,
    /// `reservoir`
    Reservoir,
    /// A user's own.
    Custom,
}

impl MapKind {
    /// Whether its features are a regression's own terms, whose weights each have a meaning.
    pub fn is_design(self) -> bool {
        matches!(self, Self::Linear | Self::Terms)
    }

    /// Whether its inputs may be arithmetic on columns.
    pub fn reads_terms(self) -> bool {
        matches!(self, Self::Terms | Self::Smooth | Self::Gaussian)
    }

    pub(crate) const ALL: [Self; 8] = [
        Self::Tuned,
        Self::Classic,
        Self::Configured,
        Self::Linear,
        Self::Terms,
        Self::Smooth,
        Self::Gaussian,
        Self::Reservoir,
    ];

    /// The constructor's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tuned => "rvfl",
            Self::Classic => "classic_rvfl",
            Self::Configured => "scn",
            Self::Linear => "linear",
            Self::Terms => "terms",
            Self::Smooth => "smooth",
            Self::Gaussian => "gp",
            Self::Reservoir => "reservoir",
            Self::Custom => "custom",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub(crate) fn option_names(self) -> &'static [&'static str] {
        match self {
            Self::Tuned => &["nodes", "tune", "bias"],
            Self::Classic => &["nodes", "layers", "scope", "activation", "draw", "direct", "bias"],
            Self::Configured => &[
                "nodes",
                "layers",
                "tolerance",
                "draw",
                "variant",
                "window",
                "rule",
                "candidates",
                "bias",
            ],
            Self::Linear | Self::Custom => &["standardize", "bias"],
            Self::Terms => &["bias"],
            Self::Gaussian => &["nodes"],
            Self::Reservoir => &["nodes", "radius", "leak", "scope", "direct", "bias"],
            Self::Smooth => &["nodes", "period", "bias", "increasing", "decreasing"],
        }
    }
}

/// The options of all maps; each kind reads its own.
#[derive(Debug, Clone, PartialEq)]
pub struct MapOptions {
    /// Hidden nodes in each layer; `None` leaves the count to the map.
    pub nodes: Option<usize>,
    /// Whether there is a constant feature.
    pub bias: bool,
    /// Whether the inputs are features too.
    pub direct: bool,
    /// Whether the map adapts to the target.
    pub tune: bool,
    /// Whether `linear`, or a user's map, standardises its inputs.
    pub standardize: bool,
    /// The factor on the drawn weights.
    pub scope: Scope,
    /// The nodes' nonlinearity.
    pub activation: Activation,
    /// The distribution of the nodes' weights, before the scope.
    pub draw: Draw,
    /// The training RMSE, on a target scaled to [0, 1], at which an SCN stops growing.
    pub tolerance: Option<f64>,
    /// Which output weights an SCN refits after each node.
    pub variant: ScnVariant,
    /// How many of the latest nodes SC-II refits.
    pub window: usize,
    /// How an SCN picks among candidates.
    pub rule: ScnRule,
    /// Candidates drawn per scope; `None` leaves the count to the rule.
    pub candidates: Option<usize>,
    /// That of a cyclic `smooth`.
    pub period: Option<f64>,
    /// Hidden layers, of which each reads the one before.
    pub layers: usize,
    /// The spectral radius of a reservoir's recurrent weights.
    pub radius: f64,
    /// The share of a reservoir's state that each row replaces.
    pub leak: f64,
    /// The length that a `gp`'s basis is made for, and how far it reaches past the data, once a fit has shown them.
    pub length_and_margin: Option<[f64; 2]>,
}

impl MapOptions {
    /// What a map of this kind has when the model gives no option.
    pub fn defaults(kind: MapKind) -> Self {
        Self {
            nodes: None,
            bias: !matches!(kind, MapKind::Classic | MapKind::Smooth | MapKind::Gaussian),
            direct: matches!(kind, MapKind::Tuned | MapKind::Linear | MapKind::Reservoir),
            tune: true,
            standardize: true,
            scope: Scope::Fixed(0.5),
            activation: Activation::Sigmoid,
            draw: Draw::Family(Family::Uniform, vec![-1.0, 1.0]),
            tolerance: None,
            variant: ScnVariant::Global,
            window: 15,
            rule: ScnRule::Exact,
            candidates: None,
            period: None,
            layers: 1,
            radius: 0.9,
            leak: 1.0,
            length_and_margin: None,
        }
    }
}

/// The factor on a classic map's weights.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    /// As given.
    Fixed(f64),
    /// Chosen by the evidence.
    Auto,
}

/// A hidden node's nonlinearity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Activation {
    Sigmoid,
    Tanh,
    Relu,
    Cos,
}

/// The distribution of hidden weights.
#[derive(Debug, Clone, PartialEq)]
pub enum Draw {
    /// An ordinary distribution with constant arguments.
    Family(Family, Vec<f64>),
    /// u / |v|^(1 / index) for standard normal u and v.
    Levy(f64),
    /// A Weibull size, by shape and scale, with a random sign.
    Weibull(f64, f64),
    /// The first with this probability, else the second.
    Mixture(f64, Box<Draw>, Box<Draw>),
}

/// The three algorithms of Wang and Li (2017).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScnVariant {
    /// SC-I: earlier output weights stay.
    Constructive,
    /// SC-II: a window of the latest is refitted.
    Windowed,
    /// SC-III: all are refitted.
    Global,
}

/// How an SCN scores candidate nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScnRule {
    /// The best of the first scope that passes the supervisory inequality.
    Published,
    /// The largest true drop in the residual, over all scopes.
    Exact,
}
