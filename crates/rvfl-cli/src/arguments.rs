//! The command line's shape.

use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  rvfl fit houses.csv --target price --out houses.fit
  rvfl predict houses.fit new.csv --level 0.9
  rvfl fit houses.csv --formula \"log(price) ~ s(area) + (1 | town)\"
  rvfl cv houses.csv --target price --model robust
  rvfl model robust > mine.rvfl      # then edit it, and pass --model mine.rvfl
  rvfl report houses.fit test.csv --out houses.html";

/// Bayesian random-feature models: predictions with honest intervals, from a table.
#[derive(Parser)]
#[command(name = "rvfl", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The most threads to use; by default, one for each core
    #[arg(long, global = true, value_name = "N", help_heading = "Options", display_order = 100, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model to a table and print its summary
    #[command(
        after_help = "Examples:\n  rvfl fit data.csv --target y --out y.fit\n  rvfl fit data.csv --target y --model mine.rvfl --engine nuts"
    )]
    Fit {
        /// Save the fit here
        #[arg(long, value_name = "FIT")]
        out: Option<PathBuf>,
        #[command(flatten)]
        keeping: Keeping,
        #[command(flatten)]
        summarizing: Summarizing,
        #[command(flatten)]
        fitting: Fitting,
    },
    /// Write predictions as CSV, one row for each row of the table
    #[command(
        after_help = "Examples:\n  rvfl predict y.fit new.csv --out predictions.csv\n  rvfl predict y.fit new.csv --value mu"
    )]
    Predict(Predicting),
    /// Write posterior draws of every name in the summary
    #[command(after_help = "Example:\n  rvfl draws y.fit --count 4000 --out draws.parquet")]
    Draws {
        /// A saved fit
        fit: PathBuf,
        /// How many, over all chains
        #[arg(long, default_value_t = 1_000, value_name = "N")]
        count: usize,
        /// The seed of the draws
        #[arg(long, default_value_t = 0, value_name = "N")]
        seed: u64,
        /// Write here instead of to standard output: CSV, or as .tsv, .gz or .parquet names
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Simulate the target for each row; each column is one joint draw
    #[command(
        after_help = "Examples:\n  rvfl simulate y.fit next-month.csv --count 1000\n  rvfl simulate mine.rvfl data.csv      # from the priors"
    )]
    Simulate(Simulation),
    /// Average the predicted mean over a table, with one column set to each of its values
    #[command(after_help = "Example:\n  rvfl effects y.fit data.csv --of treatment")]
    Effects(Averaging),
    /// Write how surprising each row is, and how much it moves the fit; a training row is judged as if left out
    #[command(after_help = "Example:\n  rvfl residuals y.fit data.csv --out residuals.csv")]
    Residuals {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        applied: Applied,
    },
    /// Write each input's Shapley contribution to each row's prediction
    #[command(after_help = "Example:\n  rvfl explain y.fit new.csv --background data.csv")]
    Explain {
        /// The rows to compare with [default: those that the fit keeps, or else the training means]
        #[arg(long, value_name = "FILE")]
        background: Option<PathBuf>,
        /// The class whose probability to explain [default: each row's most probable]
        #[arg(long, value_name = "LABEL")]
        class: Option<String>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        applied: Applied,
    },
    /// Write the value of one input that lies behind each row's target, as a calibration curve is read
    #[command(after_help = "Example:\n  rvfl invert assay.fit readings.csv --of dose")]
    Invert {
        /// The input to find
        #[arg(long, value_name = "COLUMN")]
        of: String,
        /// The share of its posterior between `lower` and `upper`
        #[arg(long, default_value_t = 0.9, value_parser = probability)]
        level: f64,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        applied: Applied,
    },
    /// Write a fit as an ONNX graph, to predict without rvfl
    #[command(after_help = "Example:\n  rvfl export y.fit --out y.onnx")]
    Export {
        /// A saved fit
        fit: PathBuf,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// The target to export, where the fit has several
        #[arg(long, value_name = "COLUMN")]
        target: Option<String>,
    },
    /// Score a fit on rows whose target is known
    Score {
        /// The level of the intervals whose coverage is scored
        #[arg(long, default_value_t = 0.9, value_parser = probability)]
        level: f64,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        applied: Applied,
    },
    /// Print a saved fit's summary
    Summary {
        /// A saved fit
        fit: PathBuf,
        #[command(flatten)]
        summarizing: Summarizing,
    },
    /// Cross-validate a model
    #[command(
        after_help = "Example:\n  rvfl cv data.csv --target y --model robust --split group:site"
    )]
    Cv {
        /// The number of folds
        #[arg(long, default_value_t = 10)]
        folds: usize,
        /// How often to deal the folds afresh
        #[arg(long, default_value_t = 1)]
        repeats: usize,
        /// random, forward or group:COLUMN
        #[arg(long, default_value = "random", value_parser = split)]
        split: rvfl::Split,
        /// The level of the intervals whose coverage is scored
        #[arg(long, default_value_t = 0.9, value_parser = probability)]
        level: f64,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        fitting: Fitting,
    },
    /// Rank fits: by leave-one-out on their training rows, or on held-out rows
    Compare {
        /// A table, or - for standard input
        data: PathBuf,
        /// Saved fits
        #[arg(num_args = 2.., required = true, value_name = "FIT")]
        fits: Vec<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        reading: Reading,
    },
    /// Write a self-contained HTML report of a fit on a table
    Report {
        /// The HTML file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        applied: Applied,
    },
    /// Add rows to a fit; its features stay as they are
    Update {
        /// The share of the earlier rows' weight to forget, for data that drift
        #[arg(long, default_value_t = 0.0, value_name = "SHARE")]
        forget: f64,
        #[command(flatten)]
        keeping: Keeping,
        /// Save the updated fit here; it may be the old one's path
        #[arg(long, value_name = "FIT")]
        out: PathBuf,
        #[command(flatten)]
        applied: Applied,
    },
    /// List the presets, or print a model's text to copy and edit: a preset's, a saved fit's or a formula's
    #[command(
        after_help = "Examples:\n  rvfl model robust\n  rvfl model y.fit\n  rvfl model data.csv --formula \"y ~ x + (1 | g)\""
    )]
    Model {
        /// A preset, a saved fit or, with --formula, a table
        #[arg(value_name = "PRESET|FIT|DATA")]
        source: Option<PathBuf>,
        #[command(flatten)]
        formula: Formula,
        #[command(flatten)]
        reading: Reading,
    },
    /// Check a model file
    Check {
        /// A .rvfl file
        file: PathBuf,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Output {
    /// Write here instead of to standard output: CSV, or as .tsv, .gz or .parquet names
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Summarizing {
    /// The level of the summary's intervals
    #[arg(long, default_value_t = 0.9, value_parser = probability)]
    pub level: f64,
    /// Print the summary as JSON, with every parameter
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Averaging {
    /// The column to set
    #[arg(long, value_name = "COLUMN")]
    pub of: String,
    /// Its values, in place of a grid; the others are compared with the first
    #[arg(long, value_name = "VALUE,…", value_delimiter = ',', allow_hyphen_values = true)]
    pub at: Vec<String>,
    /// The size of the grid over a column of numbers
    #[arg(long, default_value_t = 11, value_name = "N")]
    pub points: usize,
    /// Average within each subgroup that this column makes
    #[arg(long, value_name = "COLUMN")]
    pub by: Option<String>,
    /// Weight the rows by this column, such as a census's counts
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,
    /// Average the slope of the mean: where each row is, or --at some values
    #[arg(long)]
    pub slope: bool,
    /// Compare by ratios, not differences
    #[arg(long)]
    pub ratio: bool,
    /// The level of the intervals
    #[arg(long, default_value_t = 0.9, value_parser = probability)]
    pub level: f64,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub applied: Applied,
}

#[derive(Args)]
#[command(next_help_heading = "Formula")]
pub struct Formula {
    /// A formula in brms's syntax, such as "y ~ x + (1 | g)"
    #[arg(id = "formula", long, value_name = "TEXT")]
    pub text: Option<String>,
    /// Its family, by brms's name, such as poisson or "bernoulli(link = 'probit')"
    #[arg(long, default_value = "gaussian", requires = "formula")]
    pub family: String,
    /// A prior in place of a default, such as "sigma ~ HalfNormal(50)"; may be repeated
    #[arg(long = "prior", value_name = "TEXT", requires = "formula")]
    pub priors: Vec<String>,
}

#[derive(Args)]
pub struct Keeping {
    /// Save the training rows in the fit, which makes `update` exact for any model
    #[arg(long, overrides_with = "no_kept_rows")]
    keep_rows: bool,
    /// Save none, as `fit` does by default; `update` then strips them from a fit that has them
    #[arg(long)]
    no_kept_rows: bool,
}

impl Keeping {
    pub fn apply(&self, options: rvfl::Options) -> rvfl::Options {
        if self.keep_rows || self.no_kept_rows {
            options.keep_rows(self.keep_rows)
        } else {
            options
        }
    }
}

#[derive(Args)]
pub struct Predicting {
    /// The share of the predictive distribution between `lower` and `upper`
    #[arg(long, default_value_t = 0.9, value_parser = probability)]
    pub level: f64,
    /// Predict this `let` instead of the target, without noise
    #[arg(long, value_name = "NAME")]
    pub value: Option<String>,
    /// Predict the target's mean, without noise; for classes, each probability with its interval
    #[arg(long, conflicts_with = "value")]
    pub function: bool,
    /// Add these quantiles, as in 0.05,0.95
    #[arg(long, value_name = "P,…", value_delimiter = ',', value_parser = probability)]
    pub quantiles: Vec<f64>,
    /// Add the probability of more than this
    #[arg(long, value_name = "NUMBER", allow_hyphen_values = true)]
    pub exceeds: Option<f64>,
    /// Add these columns of the table
    #[arg(long, value_name = "COLUMN,…")]
    pub keep: Vec<String>,
    /// Predict with these columns' effects at their prior mean; the table need not have them
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    pub typical: Vec<String>,
    /// Write here instead of to standard output: CSV, or as .tsv, .gz or .parquet names
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub applied: Applied,
}

#[derive(Args)]
pub struct Simulation {
    /// A saved fit or, to draw from its priors, a .rvfl file or a preset
    #[arg(value_name = "FIT|MODEL")]
    pub source: PathBuf,
    /// A table, or - for standard input
    pub data: PathBuf,
    /// How many draws
    #[arg(long, default_value_t = 100, value_name = "N")]
    pub count: usize,
    /// Draw this `let` instead of the target, without noise
    #[arg(long, value_name = "NAME")]
    pub value: Option<String>,
    /// The seed of the draws
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// For a model with a lag, read each row's true past from the table instead of simulating it
    #[arg(long)]
    pub one_step: bool,
    #[command(flatten)]
    pub side_tables: SideTables,
    /// For a model, the column that gives the target its scale or its classes
    #[arg(long, value_name = "COLUMN")]
    pub target: Option<String>,
    /// Write here instead of to standard output: CSV, or as .tsv, .gz or .parquet names
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

/// A saved fit and a table.
#[derive(Args)]
pub struct Applied {
    /// A saved fit
    pub fit: PathBuf,
    /// A table, or - for standard input
    pub data: PathBuf,
    /// For a model with a lag, read each row's true past from the table instead of simulating it
    #[arg(long)]
    pub one_step: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Fitting {
    /// A table (CSV, TSV, gzip, Excel, Parquet or a folder of it), or - for standard input
    pub data: PathBuf,
    /// The column to predict; its position, if the table has no header
    #[arg(long, value_name = "COLUMN")]
    pub target: Option<String>,
    /// A preset (see `rvfl model`) or a .rvfl file
    #[arg(long, default_value = "auto", value_name = "PRESET|FILE", conflicts_with = "formula")]
    pub model: String,
    /// The feature map of ridge, lasso or scn, such as "classic_rvfl(x, nodes = 100)"
    #[arg(long, value_name = "MAP", conflicts_with = "formula")]
    pub features: Option<String>,
    /// How to find the posterior
    #[arg(long, default_value = "auto")]
    pub engine: Engine,
    /// How much time `rvfl(x)` trades for accuracy
    #[arg(long, default_value = "normal")]
    pub effort: Effort,
    /// A column of row weights
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,
    /// What the weights are [default: frequencies, wherever they could be counts]
    #[arg(long, value_name = "KIND", requires = "weights")]
    pub weight_kind: Option<WeightKind>,
    #[command(flatten)]
    pub side_tables: SideTables,
    /// Columns to keep out of the inputs
    #[arg(long, value_name = "COLUMN,…")]
    pub ignore: Vec<String>,
    /// The seed of the features and the engine
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// List each stage of the work with its time
    #[arg(long)]
    pub verbose: bool,
    #[command(flatten)]
    pub formula: Formula,
    #[command(flatten)]
    pub advi: Advi,
    #[command(flatten)]
    pub nuts: Nuts,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct SideTables {
    /// A table that the model names by `table`; may be repeated
    #[arg(long = "table", value_name = "NAME=FILE", value_parser = named_file)]
    pub tables: Vec<(String, PathBuf)>,
}

#[derive(Args)]
#[command(next_help_heading = "ADVI")]
pub struct Advi {
    /// The variational family
    #[arg(long, default_value = "auto")]
    pub guide: Guide,
    /// The optimiser
    #[arg(long, default_value = "adam")]
    pub optimizer: Optimizer,
    /// The first step size
    #[arg(long, value_name = "R")]
    pub learning_rate: Option<f64>,
    /// A cap on the steps
    #[arg(long, value_name = "N")]
    pub steps: Option<usize>,
    /// Stop once the guide moves less than this many sds; 0 runs to the cap
    #[arg(long, value_name = "T")]
    pub tolerance: Option<f64>,
    /// Draws in each step
    #[arg(long, value_name = "S")]
    pub draws: Option<usize>,
    /// Where to start
    #[arg(long, default_value = "auto")]
    pub init: Init,
    /// Rows in each step
    #[arg(long, value_name = "N")]
    pub batch: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "NUTS")]
pub struct Nuts {
    /// The number of chains [default: 4]
    #[arg(long, value_name = "N")]
    pub chains: Option<usize>,
    /// Draws kept from each chain [default: 1000]
    #[arg(long, value_name = "N")]
    pub samples: Option<usize>,
    /// Transitions in each chain that only tune the sampler [default: 250]
    #[arg(long, value_name = "N")]
    pub warmup: Option<usize>,
    /// The acceptance rate to tune to [default: from 0.85 up to 0.99, while trajectories diverge]
    #[arg(long, value_name = "P", value_parser = probability)]
    pub target_accept: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the table")]
pub struct Reading {
    /// Another spelling of a missing value, such as -200; may be repeated
    #[arg(long, value_name = "CODE", allow_hyphen_values = true)]
    pub na: Vec<String>,
    /// Columns to read as labels, whatever they look like
    #[arg(long, value_name = "COLUMN,…")]
    pub text: Vec<String>,
    /// The character between fields, or `tab` or `space`
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<char>,
    /// The decimal mark, . or ,
    #[arg(long, value_name = "CHAR")]
    pub decimal: Option<char>,
    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,
    /// The first row is data; columns are named 1, 2, …
    #[arg(long)]
    pub no_header: bool,
    /// Lines to pass over before the table
    #[arg(long, default_value_t = 0, value_name = "N", hide_default_value = true)]
    pub skip: usize,
    /// Keep labels apart that differ only in case
    #[arg(long)]
    pub keep_case: bool,
    /// Read words such as NA as labels, in columns of labels
    #[arg(long)]
    pub keep_na: bool,
    /// The order of dates such as 01/02/2024: dmy, mdy or ymd
    #[arg(long, value_name = "ORDER", value_parser = date_order)]
    pub dates: Option<rvfl::DateOrder>,
    /// The text's encoding, if not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The worksheet to read
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Auto,
    ClosedForm,
    Map,
    Advi,
    Nuts,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Effort {
    Quick,
    Normal,
    Best,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum WeightKind {
    Frequency,
    Sampling,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Guide {
    Auto,
    MeanField,
    FullRank,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Optimizer {
    Adam,
    Adagrad,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Init {
    Auto,
    Map,
    Cold,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| *value > 0.0 && *value < 1.0)
        .ok_or("it must be between 0 and 1, as in 0.9")
}

fn split(text: &str) -> Result<rvfl::Split, &'static str> {
    match text {
        "random" => Ok(rvfl::Split::Random),
        "forward" => Ok(rvfl::Split::Forward),
        _ => text
            .strip_prefix("group:")
            .map(|column| rvfl::Split::Group(column.into()))
            .ok_or("it must be random, forward or group:COLUMN"),
    }
}

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) =
        text.split_once('=').ok_or("it must be a name and a file, as in borders=borders.csv")?;
    Ok((name.into(), path.into()))
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "it must be one character, `tab` or `space`"),
    }
}

fn date_order(text: &str) -> Result<rvfl::DateOrder, &'static str> {
    match text {
        "dmy" => Ok(rvfl::DateOrder::DayMonthYear),
        "mdy" => Ok(rvfl::DateOrder::MonthDayYear),
        "ymd" => Ok(rvfl::DateOrder::YearMonthDay),
        _ => Err("it must be dmy, mdy or ymd"),
    }
}
