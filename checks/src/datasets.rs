//! Loads, splits and spoils data sets.

use anyhow::Result;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rvfl::Data;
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
        let range = values.iter().copied().fold(f64::INFINITY, f64::min)
            ..=values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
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
