//! The words that the manifest uses for each choice. They are fixed here, whatever the code calls them.

use crate::format::Read;
use crate::{DateOrder, Engine};
use rvfl_infer::closed_form::Treatment;
use rvfl_lang::{Binary, Comparison, Family, MapKind, TargetTransform, Unary, Zeros};
use rvfl_model::features::Activation;

pub trait Named: Sized {
    fn word(self) -> String;
    fn from_word(word: &str) -> Read<Self>;
}

macro_rules! named {
    ($($kind:ident { $($variant:ident $word:literal),+ })+) => {$(
        impl Named for $kind {
            fn word(self) -> String {
                let known = [$((Self::$variant, $word)),+];
                known.into_iter().find(|(own, _)| *own == self).expect("every choice has a word").1.into()
            }

            fn from_word(word: &str) -> Read<Self> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("it names an unknown {}, `{word}`", stringify!($kind).to_lowercase()).into()),
                }
            }
        }
    )+};
}

named! {
    Treatment { Optimised "optimised", Summarised "summarised", Integrated "integrated" }
    Engine { ClosedForm "closed-form", Map "map", Advi "advi", Nuts "nuts", LeastSquares "least-squares", Prior "prior" }
    Unary {
        Negate "negate", Exp "exp", Log "log", Log1p "log1p", Sqrt "sqrt", Abs "abs", Sigmoid "sigmoid",
        Softplus "softplus", Tanh "tanh", Sin "sin", Cos "cos", Logit "logit", InverseSqrt "inverse-sqrt",
        LnGamma "lgamma", NormalCdf "normal-cdf", ProbitToLogit "probit-to-logit"
    }
    Binary { Add "+", Subtract "-", Multiply "*", Divide "/", Power "pow", Min "min", Max "max" }
    Comparison { Equal "==", NotEqual "!=", Less "<", LessOrEqual "<=", Greater ">", GreaterOrEqual ">=" }
    Family {
        Normal "normal", StudentT "student-t", Laplace "laplace", Cauchy "cauchy",
        AsymmetricLaplace "asymmetric-laplace", Gamma "gamma", GammaByMean "gamma-by-mean", BetaByMean "beta-by-mean", InverseGamma "inverse-gamma",
        Exponential "exponential", LogNormal "log-normal", HalfNormal "half-normal",
        HalfCauchy "half-cauchy", Uniform "uniform", Beta "beta", Flat "flat", HalfFlat "half-flat",
        Bernoulli "bernoulli", Poisson "poisson", NegativeBinomial "negative-binomial",
        HalfStudentT "half-student-t", Weibull "weibull", Correlation "correlation",
        Binomial "binomial", BetaBinomial "beta-binomial", SkewNormal "skew-normal", Tweedie "tweedie", Cox "cox"
    }
    DateOrder { DayMonthYear "dmy", MonthDayYear "mdy", YearMonthDay "ymd" }
    Zeros { Inflated "inflated", Hurdle "hurdle" }
    MapKind {
        Tuned "rvfl", Classic "classic_rvfl", Configured "scn", Linear "linear", Terms "terms",
        Smooth "smooth", Gaussian "gp", Reservoir "reservoir", Custom "custom"
    }
    TargetTransform { Identity "identity", Log "log", Standardize "standardize", MinMax "minmax" }
    Activation { Sigmoid "sigmoid", Tanh "tanh", Relu "relu", Cos "cos", Bump "bump" }
}

#[test]
fn every_family_has_a_word() {
    assert!(Family::all().all(|family| Family::from_word(&family.word()).unwrap() == family));
}
