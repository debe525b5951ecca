//! Default fits of the corpus, against its stored references.

use crate::agreement::{Agreement, Marginal};
use crate::tally::{Tally, median};
use anyhow::{Context, Result, ensure};
use rvfl::{Data, Engine, Fit, Model, Options, WarningKind};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::Instant;

/// The `let` that is compared on held-out rows, where a case has any.
const FUNCTION: &str = "f";

struct Case {
    name: String,
    model: Model,
    data: Data,
    held_out: Option<Data>,
    /// For each name in the model, its entries.
    reference: Vec<(String, Vec<Marginal>)>,
}

/// How one fit went.
struct Trial {
    agreement: Agreement,
    is_warned: bool,
    engine: Engine,
    is_corrected: bool,
    seconds: f64,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/cases")
}

fn stored(entry: &Value) -> Result<Marginal> {
    Ok(Marginal {
        values: serde_json::from_value(entry["values"].clone())?,
        errors: serde_json::from_value(entry["errors"].clone())?,
        size: entry["size"].as_f64().context("no effective size")?,
    })
}

impl Case {
    fn load(name: &str) -> Result<Self> {
        let path = |ending: &str| folder().join(format!("{name}{ending}"));
        let json: Value = serde_json::from_str(&std::fs::read_to_string(path(".json"))?)?;
        let mut reference = Vec::new();
        for (name, entries) in json["parameters"].as_object().context("no parameters")? {
            let entries = entries.as_array().context("no entries")?.iter().map(stored);
            reference.push((name.clone(), entries.collect::<Result<_>>()?));
        }
        let held_out = path("-new.csv");
        let model = Model::from_file(path(".rvfl"))?;
        let data = Data::from_csv(path(".csv"))?;
        let mut data = if data.names().contains(&"y") { data.target("y")? } else { data };
        for table in
            model.source().lines().filter_map(|line| line.strip_prefix("table ")?.strip_suffix(';'))
        {
            data = data.with_side_table(table, &Data::from_csv(path(&format!(".{table}.csv")))?)?;
        }
        Ok(Self {
            name: name.to_owned(),
            model,
            data,
            held_out: held_out.exists().then(|| Data::from_csv(held_out)).transpose()?,
            reference,
        })
    }

    fn compare(&self, fit: &Fit) -> Result<Agreement> {
        let summary = fit.summary();
        let mut agreement = Agreement::default();
        for (name, expected) in &self.reference {
            let found = match &self.held_out {
                Some(rows) if name == FUNCTION => {
                    let name = if fit.classes().len() > 2 { "f[1]" } else { FUNCTION };
                    Marginal::of_rows(fit, name, rows)?
                }
                _ => {
                    let entries = summary.parameters.iter();
                    let own = entries.filter(|own| own.name.split('[').next() == Some(name));
                    own.map(|own| Marginal::of_parameter(fit, own)).collect()
                }
            };
            ensure!(found.len() == expected.len(), "{}: `{name}` has other entries", self.name);
            agreement.add(name, &found, expected);
        }
        Ok(agreement)
    }

    fn trial(&self, options: &Options) -> Result<Trial> {
        let start = Instant::now();
        let fit = self.model.fit_with(&self.data, options).context(self.name.clone())?;
        let seconds = start.elapsed().as_secs_f64();
        fit.warnings().iter().for_each(|warning| eprintln!("{}: {warning}", self.name));
        Ok(Trial {
            agreement: self.compare(&fit)?,
            // A weight that hangs on its prior is a fact about the model, which a right fit should report.
            is_warned: fit
                .warnings()
                .iter()
                .any(|own| WarningKind::of(own) != WarningKind::PriorSensitive),
            engine: fit.diagnostics().engine,
            is_corrected: fit.diagnostics().correction.is_some(),
            seconds,
        })
    }
}

fn count(trials: &[Trial], holds: impl Fn(&Trial) -> bool) -> usize {
    trials.iter().filter(|trial| holds(trial)).count()
}

pub fn run(seeds: u64, only: &[String], tally: &mut Tally) -> Result<()> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder())? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        names.extend(file.strip_suffix(".json").map(str::to_owned));
    }
    names.retain(|name| only.is_empty() || only.iter().any(|part| name.contains(part)));
    ensure!(!names.is_empty(), "no model of the corpus has such a name");
    names.sort();

    println!("| model | right | warned | corrected | by NUTS | seconds | worst error |");
    println!("|---|---:|---:|---:|---:|---:|---|");
    let mut all = Vec::new();
    for name in names {
        let case = Case::load(&name)?;
        let trials = (0..seeds).map(|seed| case.trial(&Options::new().seed(seed)));
        let trials = trials.collect::<Result<Vec<_>>>()?;
        let worst = trials.iter().map(|trial| &trial.agreement);
        println!(
            "| {name} | {} | {} | {} | {} | {:.3} | {} |",
            count(&trials, |trial| trial.agreement.is_right()),
            count(&trials, |trial| trial.is_warned),
            count(&trials, |trial| trial.is_corrected),
            count(&trials, |trial| trial.engine == Engine::Nuts),
            median(trials.iter().map(|trial| trial.seconds).collect()),
            worst.max_by(|a, b| a.excess.total_cmp(&b.excess)).context("no seeds")?,
        );
        all.extend(trials);
    }

    let fits = all.len();
    let right = count(&all, |trial| trial.agreement.is_right());
    let silent = count(&all, |trial| trial.agreement.is_gross && !trial.is_warned);
    let false_alarms = count(&all, |trial| trial.agreement.is_right() && trial.is_warned);
    let by_nuts = count(&all, |trial| trial.engine == Engine::Nuts);
    println!(
        "\nOf {fits} fits, {right} are right, and {false_alarms} of those are warned of. {silent} are \
         far off with no warning, and {by_nuts} went on to NUTS. The median takes {:.3} s.",
        median(all.iter().map(|trial| trial.seconds).collect())
    );
    tally.require(100 * right >= 97 * fits, "97% of fits are right");
    tally.require(silent == 0, "no fit is far off without a warning");
    tally.require(100 * false_alarms <= 3 * right, "at most 3% of right fits are warned of");
    tally.require(4 * by_nuts <= fits, "three quarters of fits need no NUTS");
    Ok(())
}
