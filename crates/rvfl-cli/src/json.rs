//! The JSON that scripts rely on. Keys may be added, but never renamed or removed.

use rvfl::{Scores, Summary, Warning, WarningKind};
use serde_json::{Map, Value, json};

pub fn summary(summary: &Summary) -> Value {
    let diagnostics = &summary.diagnostics;
    let parameter = |parameter: &rvfl::ParameterSummary| {
        let mut entry = json!({"mean": parameter.mean, "sd": parameter.sd, "q05": parameter.q05, "q50": parameter.q50, "q95": parameter.q95, "lower": parameter.lower, "upper": parameter.upper});
        let optional = [
            ("undefined", parameter.undefined),
            ("r_hat", parameter.r_hat),
            ("effective_size", parameter.effective_size),
            ("tail_effective_size", parameter.tail_effective_size),
        ];
        for (key, value) in optional.into_iter().filter(|(_, value)| value.is_some()) {
            entry[key] = json!(value);
        }
        if let Some(label) = &parameter.label {
            entry["label"] = json!(label);
        }
        (parameter.name.clone(), entry)
    };
    let map = |map: &rvfl::MapSummary| {
        let relevance: Map<_, _> =
            map.inputs.iter().map(|input| (input.name.clone(), json!(input.relevance))).collect();
        (
            map.name.clone(),
            json!({"kind": map.kind, "features": map.features, "active": map.active, "relevance": relevance}),
        )
    };
    json!({
        "model": summary.model,
        "choice": summary.choice,
        "target": summary.target,
        "targets": summary.targets,
        "event": summary.events.iter().find(|(target, _)| Some(target) == summary.target.as_ref()).map(|(_, event)| event),
        "events": summary.events.iter().map(|(target, event)| (target.clone(), json!(event))).collect::<Map<_, _>>(),
        "rows": summary.rows,
        "kept_rows": summary.kept_rows,
        "last_rows": summary.last_rows,
        "engine": diagnostics.engine.to_string(),
        "reason": diagnostics.reason,
        "converged": diagnostics.converged,
        "trustworthy": diagnostics.trustworthy,
        "unchecked": diagnostics.unchecked,
        "warnings": summary.warnings,
        "warning_codes": warning_codes(&summary.warnings),
        "iterations": diagnostics.iterations,
        "log_evidence": diagnostics.log_evidence,
        "elbo": diagnostics.elbo,
        "pareto_k": diagnostics.pareto_k,
        "r_hat": diagnostics.r_hat(),
        "effective_size": diagnostics.effective_size(),
        "tail_effective_size": diagnostics.tail_effective_size(),
        "chains": diagnostics.chains,
        "correction": diagnostics.correction,
        "divergences": diagnostics.divergences,
        "held_out": summary.held_out.map(|error| json!({
            "measure": if error.is_log_loss { "log_loss" } else { "rmse" },
            "rows": error.rows,
            "forward": error.is_forward,
            "features": error.features,
            "standard_error": error.standard_error,
            "linear": error.linear,
            "constant": error.constant,
        })),
        "outliers": summary.outliers.map(|[count, judged]| json!({"count": count, "rows": judged})),
        "level": summary.level,
        "priors": summary.priors,
        "maps": summary.maps.iter().map(map).collect::<Map<_, _>>(),
        "parameters": summary.parameters.iter().map(parameter).collect::<Map<_, _>>(),
    })
}

/// The scores that apply to this kind of target, by their JSON keys.
pub fn named_scores(scores: &Scores) -> Vec<(&'static str, Option<f64>)> {
    let of_numbers = [
        ("rmse", scores.rmse),
        ("r2", scores.r2),
        ("explained_variance", scores.explained_variance),
        ("log_likelihood", scores.log_likelihood),
        ("coverage", scores.coverage),
    ];
    let of_classes = [("accuracy", scores.accuracy), ("auc", scores.auc), ("brier", scores.brier)];
    match (scores.accuracy, scores.rmse) {
        (None, _) => of_numbers.to_vec(),
        (Some(_), None) => [&of_classes[..], &[("log_likelihood", scores.log_likelihood)]].concat(),
        (Some(_), Some(_)) => [&of_numbers[..], &of_classes].concat(),
    }
}

pub fn warning_codes(warnings: &[Warning]) -> Value {
    warnings.iter().map(|warning| WarningKind::of(warning).code()).collect()
}

pub fn scores(scores: &Scores) -> Value {
    named_scores(scores)
        .into_iter()
        .map(|(name, value)| (name, json!(value)))
        .chain([("rows", json!(scores.rows))])
        .collect()
}
