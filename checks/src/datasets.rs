//! Loads, splits and spoils data sets.

use anyhow::Result;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rvfl::{Data, WeightKind};
use std::ops::RangeInclusive;
use std::path::Path;

/// The target is the last column.
pub fn load(folder: &Path, file: &str) -> Result<Data> {
    let data = Data::from_csv(folder.join(file))?;
    let target = data.names().last().copied().unwrap_or_default().to_owned();
    Ok(data.target(&target)?)
}

/// The training and test rows of one fold of a shuffle.
pub fn fold(data: &Data, fold: usize, folds: usize, seed: u64) -> Result<(Data, Data)> {
    let mut order: Vec<usize> = (0..data.rows()?).collect();
    order.shuffle(&mut StdRng::seed_from_u64(seed));
    let part = |is_test: bool| {
        data.select(
            (0..order.len())
                .filter(|position| (position % folds == fold) == is_test)
                .map(|position| order[position]),
        )
    };
    Ok((part(false)?, part(true)?))
}

pub fn range(values: &[f64]) -> RangeInclusive<f64> {
    let fold = |start, pick: fn(f64, f64) -> f64| values.iter().copied().fold(start, pick);
    fold(f64::INFINITY, f64::min)..=fold(f64::NEG_INFINITY, f64::max)
}

/// The training rows, set up so that a map scales its inputs by the ranges of the whole table. Two
/// more rows hold the ends of each range, and weigh too little to affect anything else.
pub fn with_ranges_of(whole: &Data, training: &Data) -> Result<Data> {
    const NEGLIGIBLE: f64 = 1e-12;
    let (names, rows) = (training.names(), training.rows()?);
    let (target, padded) = (names[names.len() - 1], training.select((0..rows).chain([0, 0]))?);
    let mut widened = Data::new();
    for &name in &names {
        if padded.is_text(name)? {
            widened = widened.text_column(name, padded.labels(name)?)?;
            continue;
        }
        let mut values = padded.numbers(name)?;
        if name != target {
            (values[rows], values[rows + 1]) = range(&whole.numbers(name)?).into_inner();
        }
        widened = widened.column(name, values)?;
    }
    let weights = [vec![1.0; rows], vec![NEGLIGIBLE; 2]].concat();
    let weighted = widened.column("row weight", weights)?.weights("row weight")?;
    Ok(weighted.weight_kind(WeightKind::Frequency).target(target)?)
}

/// How a quarter's worth of junk gets into the training rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Junk {
    /// Extra rows, uniform over every column's range: the first paper's section V-E.
    ExtraRows,
    /// Targets replaced by values uniform over their range.
    Targets,
}

pub fn spoil(data: &Data, junk: Junk, seed: u64) -> Result<Data> {
    let (names, rows, mut rng) = (data.names(), data.rows()?, StdRng::seed_from_u64(seed));
    let (target, extra) =
        (names[names.len() - 1], if junk == Junk::ExtraRows { rows / 4 } else { 0 });
    let mut spoiled = Data::new();
    for &name in &names {
        if data.is_text(name)? {
            let mut labels = data.labels(name)?;
            (0..extra).for_each(|_| labels.push(labels[rng.random_range(0..rows)].clone()));
            spoiled = spoiled.text_column(name, labels)?;
            continue;
        }
        let mut values = data.numbers(name)?;
        let range = range(&values);
        values.extend((0..extra).map(|_| rng.random_range(range.clone())));
        if junk == Junk::Targets && name == target {
            for row in rand::seq::index::sample(&mut rng, rows, rows / 4) {
                values[row] = rng.random_range(range.clone());
            }
        }
        spoiled = spoiled.column(name, values)?;
    }
    Ok(spoiled.target(target)?)
}
