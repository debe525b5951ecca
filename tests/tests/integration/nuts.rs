//! NUTS's options, adaptation and warnings.

use crate::support::*;
use rvfl::{Data, Engine, Error, Fit, Model, Options, Stage, WarningKind};
use rvfl_examples::Simulator;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const NORMAL: &str = "a ~ Normal(1, 2);";
/// The density falls off a cliff, which only short steps can follow.
const CLIFF: &str = "a ~ Normal(0, 1); factor -exp(25 * (a - 1));";

fn with(source: &str, options: Options) -> rvfl::Result<Fit> {
    Model::parse(source)?.fit_with(&Data::new(), &options)
}

#[test]
fn its_options_select_it_and_set_the_draws() {
    let fit = with(NORMAL, Options::new().chains(3).samples(701).warmup(0)).unwrap();
    assert_eq!((fit.diagnostics().engine, fit.diagnostics().chains), (Engine::Nuts, Some(3)));
    assert_eq!(fit.draws("a").unwrap().len(), 3 * 701);
    has_moments(&fit, "a", 1.0, 2.0);
    assert!(parameter(&fit, "a").tail_effective_size.unwrap() > 500.0);
    assert!(with(NORMAL, Options::new().chains(1).samples(4).warmup(1)).is_ok());
}

#[test]
fn impossible_options_are_refused() {
    let refused = [
        (Options::new().chains(0), "chains must be"),
        (Options::new().samples(3), "samples must be"),
        (Options::new().target_accept(1.0), "between 0 and 1"),
        (Options::new().target_accept(f64::NAN), "between 0 and 1"),
        (Options::new().chains(1_000).samples(1_000_000), "2 GB"),
        (Options::new().chains(2).engine(Engine::Map), "NUTS's options do not apply"),
        (Options::new().chains(2).steps(10), "do not apply"),
    ];
    for (options, words) in refused {
        let error = with(NORMAL, options).unwrap_err();
        assert!(matches!(&error, Error::Usage(message) if message.contains(words)), "{error}");
    }
}

#[test]
fn too_few_draws_are_warned_of() {
    let fit = with(NORMAL, Options::new().chains(2).samples(30)).unwrap();
    assert!(!fit.diagnostics().trustworthy && warns(fit.warnings(), "raise --samples"));
}

#[test]
fn divergences_are_answered_with_shorter_steps_unless_the_rate_is_fixed() {
    let fixed = with(CLIFF, Options::new().target_accept(0.6)).unwrap();
    let warning = fixed.warnings().last().unwrap();
    assert_eq!(WarningKind::of(warning), WarningKind::Divergences);
    assert!(warning.contains("--target-accept"));

    let adapted = with(CLIFF, Options::new().engine(Engine::Nuts)).unwrap();
    assert!(adapted.diagnostics().trustworthy, "{}", adapted.summary());
    let (mean, sd) = moments_on([-6.0, 2.0], |a| -0.5 * a * a - (25.0 * (a - 1.0)).exp());
    has_moments(&adapted, "a", mean, sd);
}

#[test]
fn a_cancel_stops_every_chain_at_the_next_step() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let options = Options::new().samples(1_000_000).on_progress(move |progress| {
        let is_late = progress.stage == Stage::Sampling && progress.done > 1_100;
        if is_late {
            counted.fetch_add(1, Ordering::Relaxed);
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    assert!(matches!(with(NORMAL, options), Err(Error::Cancelled)));
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}

#[test]
fn nested_groups_that_barely_differ_give_no_divergence() {
    let mut random = Simulator::new(0);
    let rows: Vec<_> =
        (0..48).map(|i| [f64::from(i / 8), f64::from(i / 2), random.normal()]).collect();
    let source = "data site, plot; a ~ HalfNormal(1); b ~ HalfNormal(1); s ~ HalfNormal(1); m ~ Normal(0, 5);
        u[site] ~ Normal(m, a); v[plot] ~ Normal(0, b); observe y ~ Normal(u[site] + v[plot], s);";
    let options = Options::new().target_accept(0.85);
    let fit = Model::parse(source)
        .unwrap()
        .fit_with(&table(["site", "plot", "y"], &rows), &options)
        .unwrap();
    assert_eq!(fit.diagnostics().divergences, Some(0));
    assert!(fit.diagnostics().tail_effective_size().unwrap() > 800.0);
}
