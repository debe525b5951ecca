//! Turns arguments into the library's data, model and options.

use crate::arguments::{
    Applied, Effort, Engine, Fitting, Formula, Guide, Init, Optimizer, Reading, SideTables,
    WeightKind,
};
use crate::output::note;
use anyhow::Result;
use rvfl::{Baseline, Data, Error, Finding, Fit, Model, Options, Reader};
use std::path::Path;

const LISTED_COLUMNS: usize = 15;

impl Reading {
    pub fn open(&self, path: &Path) -> Result<Data> {
        // A name may itself hold a comma, so it counts whole as well as split.
        let text = self.text.iter().flat_map(|names| names.split(',').chain([names.as_str()]));
        let mut reader = Reader::new()
            .na(&self.na)
            .text(text)
            .skip(self.skip)
            .keep_case(self.keep_case)
            .keep_na(self.keep_na);
        reader = self.dates.into_iter().fold(reader, Reader::dates);
        reader = self.delimiter.into_iter().fold(reader, Reader::delimiter);
        reader = self.decimal.into_iter().fold(reader, Reader::decimal);
        reader = (self.header || self.no_header)
            .then_some(self.header)
            .into_iter()
            .fold(reader, Reader::header);
        reader = self.encoding.iter().fold(reader, Reader::encoding);
        reader = self.sheet.iter().fold(reader, Reader::sheet);
        let data = if path == Path::new("-") {
            reader.read_from(std::io::stdin(), "standard input")?
        } else {
            reader.open(path)?
        };
        self.text
            .iter()
            .flat_map(|names| column_names(&data, names))
            .try_for_each(|name| data.is_text(name).map(|_| ()))?;

        Ok(data)
    }
}

/// One column whose name has commas in it, or a list.
pub fn column_names<'a>(data: &Data, argument: &'a str) -> Vec<&'a str> {
    if data.is_text(argument).is_ok() { vec![argument] } else { argument.split(',').collect() }
}

pub fn load_fit(path: &Path) -> Result<Fit> {
    let fit = Fit::load(path)?;
    if fit.diagnostics().has_failed() {
        note("warning", &Finding::UntrustedFit.to_string());
    }
    Ok(fit)
}

impl SideTables {
    pub fn add_to(&self, data: Data) -> Result<Data> {
        let add = |data: Data, (name, path): &(String, _)| {
            data.with_side_table(name, &Data::from_csv(path)?)
        };
        Ok(self.tables.iter().try_fold(data, add)?)
    }
}

impl Formula {
    pub fn model(&self) -> Result<Option<Model>> {
        let priors: Vec<&str> = self.priors.iter().map(String::as_str).collect();
        Ok(self
            .text
            .as_ref()
            .map(|text| Model::formula(text, &self.family, &priors))
            .transpose()?)
    }
}

impl Applied {
    pub fn load(&self) -> Result<(Fit, Data)> {
        let fit = load_fit(&self.fit)?;
        let fit = if self.one_step { fit.one_step() } else { fit };
        let data = fit.linked(&self.reading.open(&self.data)?)?;
        print_notes(&data);
        Ok((fit, data))
    }
}

impl Fitting {
    pub fn data(&self) -> Result<Data> {
        let mut data = self.reading.open(&self.data)?;
        print_notes(&data);
        data = self.target.iter().try_fold(data, |data, name| data.target(name))?;
        data = self.weights.iter().try_fold(data, |data, name| data.weights(name))?;
        let kind = self.weight_kind.map(|kind| match kind {
            WeightKind::Frequency => rvfl::WeightKind::Frequency,
            WeightKind::Sampling => rvfl::WeightKind::Sampling,
        });
        data = kind.into_iter().fold(data, Data::weight_kind);
        let ignored: Vec<&str> =
            self.ignore.iter().flat_map(|names| column_names(&data, names)).collect();
        describe(&data)?;
        self.side_tables.add_to(data.ignore(ignored)?)
    }

    pub fn model(&self) -> Result<Model> {
        if let Some(model) = self.formula.model()? {
            return Ok(model);
        }
        let name = self.model.as_str();
        let baseline = match name {
            "ridge" => Some(Baseline::Ridge),
            "lasso" => Some(Baseline::LASSO),
            "scn" => Some(Baseline::Scn),
            _ => None,
        };
        Ok(match (&self.features, baseline) {
            (Some(features), Some(baseline)) => Model::baseline(baseline, features)?,
            (Some(_), None) => Err(Error::Usage("--features is for ridge, lasso and scn; in other models, edit the `let h = …` line".into()))?,
            _ if !Model::presets().contains(&name) && (Path::new(name).exists() || name.contains(['.', '/', '\\'])) => Model::from_file(name)?,
            _ => Model::preset(name)?,
        })
    }

    pub fn options(&self) -> Options {
        let advi = &self.advi;
        let engine = match self.engine {
            Engine::Auto => None,
            Engine::ClosedForm => Some(rvfl::Engine::ClosedForm),
            Engine::Map => Some(rvfl::Engine::Map),
            Engine::Advi => Some(rvfl::Engine::Advi),
            Engine::Nuts => Some(rvfl::Engine::Nuts),
        };
        let mut options = Options::new()
            .seed(self.seed)
            .effort(match self.effort {
                Effort::Quick => rvfl::Effort::Quick,
                Effort::Normal => rvfl::Effort::Normal,
                Effort::Best => rvfl::Effort::Best,
            })
            .guide(match advi.guide {
                Guide::Auto => rvfl::Guide::Auto,
                Guide::MeanField => rvfl::Guide::MeanField,
                Guide::FullRank => rvfl::Guide::FullRank,
            })
            .optimizer(match advi.optimizer {
                Optimizer::Adam => rvfl::Optimizer::Adam,
                Optimizer::Adagrad => rvfl::Optimizer::Adagrad,
            })
            .init(match advi.init {
                Init::Auto => rvfl::Init::Auto,
                Init::Map => rvfl::Init::Map,
                Init::Cold => rvfl::Init::Cold,
            });
        options = engine.into_iter().fold(options, Options::engine);
        options = self.nuts.chains.into_iter().fold(options, Options::chains);
        options = self.nuts.samples.into_iter().fold(options, Options::samples);
        options = self.nuts.warmup.into_iter().fold(options, Options::warmup);
        options = self.nuts.target_accept.into_iter().fold(options, Options::target_accept);
        options = advi.learning_rate.into_iter().fold(options, Options::learning_rate);
        options = advi.steps.into_iter().fold(options, Options::steps);
        options = advi.tolerance.into_iter().fold(options, Options::tolerance);
        options = advi.draws.into_iter().fold(options, Options::draws);
        advi.batch.into_iter().fold(options, Options::batch)
    }
}

pub fn print_notes(data: &Data) {
    /// A wide table may have one for every column.
    const MOST_NOTES: usize = 20;
    data.notes().iter().take(MOST_NOTES).for_each(|text| note("note", text));
    if let Some(more @ 1..) = data.notes().len().checked_sub(MOST_NOTES) {
        note("note", &format!("and {more} more"));
    }
}

/// Says what was read.
fn describe(data: &Data) -> Result<()> {
    let (text, numbers): (Vec<&str>, Vec<&str>) =
        data.names().into_iter().partition(|name| data.is_text(name).unwrap_or(false));
    let list = |kind: &str, names: &[&str]| match names.len() {
        0 => String::new(),
        1..=LISTED_COLUMNS => format!("; {kind}: {}", names.join(", ")),
        count => format!(
            "; {kind}: {} and {} more",
            names[..LISTED_COLUMNS].join(", "),
            count - LISTED_COLUMNS
        ),
    };
    let rows =
        if data.is_streamed() { "in blocks".to_owned() } else { format!("{} rows", data.rows()?) };
    note("read", &format!("{rows}{}{}", list("numbers", &numbers), list("text", &text)));
    Ok(())
}
