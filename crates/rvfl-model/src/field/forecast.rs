//! A process away from its knots, given its values at them.
//!
//! Each innovation is drawn from a stream that its site and its time seed. So a path is the same in every call, whichever of
//! its times are asked for.

use super::Field;
use crate::number::{Array, Real};
use crate::schema::TYPICAL;
use rvfl_core::random::{normal, scramble, stream};
use rvfl_core::stats::evenly_spaced;
use rvfl_core::{Result, fail};
use rvfl_data::{Table, UNSEEN};
use rvfl_lang::{ProcessKind, Program};
use std::collections::{BTreeMap, HashMap, VecDeque};

/// A process of higher order is carried forward step by step, which takes about a second for this many.
const MOST_STEPS: f64 = 100_000.0;
/// Times closer than this share of a step are drawn apart, and not from one path.
const FINEST_STEP: f64 = 1.0 / 64.0;
/// A new site's walk is centred over this many of the training times, which leaves a variance right to 0.1%.
const CENTRING_TIMES: usize = 64;

/// The fitted process, under some draws.
pub struct Forecast<'a> {
    pub field: &'a Field,
    pub coordinates: &'a Array,
    pub arguments: Vec<Array>,
    pub draws: usize,
    /// Of the innovations. Without one they are integrated over.
    pub seed: Option<u64>,
}

/// One number in each draw: a value, and the variance of the innovations that were not drawn.
#[derive(Clone)]
struct Gaussian {
    mean: Array,
    variance: Array,
}

impl From<Array> for Gaussian {
    fn from(mean: Array) -> Self {
        Self { mean, variance: 0.0.into() }
    }
}

impl Forecast<'_> {
    /// Its values in the rows of a table, and the variance of what was integrated over.
    pub fn at(&self, program: &Program, table: &Table) -> Result<[Array; 2]> {
        let field = self.field;
        let mut values = vec![Gaussian::from(Array::from(0.0)); table.len()];
        let mut wanted = BTreeMap::<String, Vec<(usize, f64)>>::new();
        for (row, (site, position)) in field.locate(program, table)?.into_iter().enumerate() {
            match field.knot_at(&site, position) {
                Some(knot) => values[row] = self.fitted(knot).into(),
                None if site.contains(TYPICAL) => {}
                None => wanted.entry(site).or_default().push((row, position)),
            }
        }
        let statement = &program.parameters[field.process.parameter].statement;
        let first_column =
            &table.column(&program.columns[field.process.grouping.first()].header)?.values;
        for (label, rows) in wanted {
            let mut site = Site {
                forecast: self,
                index: field.sites.position(&label),
                key: hashed(&label),
                drawn: HashMap::new(),
            };
            let is_new = site.index == UNSEEN;
            let refuse = |row: usize, fault: &str| {
                fail!(Data, "{} has {fault}, of which `{statement}` says nothing", table.place(row))
            };
            match field.process.kind {
                ProcessKind::Walk if is_new => {
                    rows.iter().for_each(|&(row, position)| values[row] = site.new_walk(position))
                }
                ProcessKind::Walk | ProcessKind::Autoregressive => rows
                    .iter()
                    .for_each(|&(row, position)| values[row] = site.first_order(position)),
                _ if is_new => return refuse(rows[0].0, "a site that training never saw"),
                ProcessKind::Neighbours(_, is_scaled) => {
                    for (row, _) in rows {
                        let place = first_column.label(row);
                        let variance = self.arguments[0].squared()
                            * f64::from(is_scaled && !place.contains(TYPICAL));
                        values[row] =
                            site.drawn(hashed(&place), Gaussian { mean: 0.0.into(), variance });
                    }
                }
                ProcessKind::Covariance(_) => {
                    if let Some((row, _)) =
                        rows.iter().find(|(row, _)| !first_column.label(*row).contains(TYPICAL))
                    {
                        return refuse(*row, "a label that its table lacks");
                    }
                }
                kind => {
                    let (first, last) =
                        (site.positions()[0], site.positions()[site.positions().len() - 1]);
                    for &(row, position) in &rows {
                        if !(first - MOST_STEPS..=last + MOST_STEPS).contains(&position) {
                            fail!(
                                Data,
                                "{} is more than {MOST_STEPS} steps from the training times, which is the limit for `{statement}`",
                                table.place(row)
                            );
                        } else if matches!(kind, ProcessKind::Seasonal(_))
                            && position.fract() != 0.0
                        {
                            return refuse(row, "a time between two steps");
                        }
                    }
                    site.higher_order(&rows, &mut values);
                }
            }
        }
        let dims = [table.len(), 1, self.draws];
        Ok([
            Array::from_fn(dims, |row, _, draw| values[row].mean.at(0, 0, draw)),
            Array::from_fn(dims, |row, _, draw| values[row].variance.at(0, 0, draw)),
        ])
    }

    fn fitted(&self, knot: usize) -> Array {
        let term = |draw: usize| {
            move |(coordinate, factor): (usize, f64)| {
                factor * self.coordinates.at(coordinate, 0, draw)
            }
        };
        Array::from_fn([1, 1, self.coordinates.dims[2]], |_, _, draw| {
            self.field.basis.terms(knot).map(term(draw)).sum()
        })
    }

    /// The factor on a value, and the variance that is added, over a gap in a process of the first order.
    fn transition(&self, gap: f64) -> [Array; 2] {
        let variance = self.arguments[0].squared();
        match self.arguments.get(1) {
            None => [1.0.into(), variance * gap],
            Some(correlation) => {
                let decay = correlation.map(|rho| rho.powf(gap));
                [decay.clone(), variance * decay.map(|decay| 1.0 - decay * decay)]
            }
        }
    }

    /// At a position, given the nearest known values on one side of it or on both.
    fn between(&self, position: f64, near: &Known, far: Option<&Known>) -> Gaussian {
        let [decay, variance] = self.transition((position - near.0).abs());
        let mean = decay * near.1.clone();
        let Some((end, value)) = far else { return Gaussian { mean, variance } };
        // The Kalman update, with the far value as the observation.
        let [onward, added] = self.transition((end - position).abs());
        let total = onward.squared() * variance.clone() + added.clone();
        let gain = onward.clone() * variance.clone() / total.clone();
        Gaussian {
            mean: mean.clone() + gain * (value.clone() - onward * mean),
            variance: variance * added / total,
        }
    }
}

/// A position, and the value there.
type Known = (f64, Array);

fn hashed(label: &str) -> u64 {
    label.bytes().fold(0, |hash, byte| scramble(hash ^ u64::from(byte)))
}

struct Site<'a> {
    forecast: &'a Forecast<'a>,
    /// Among the field's, unless it is new.
    index: usize,
    key: u64,
    /// By the bits of their positions.
    drawn: HashMap<u64, Array>,
}

impl Site<'_> {
    fn knots(&self) -> std::ops::Range<usize> {
        self.forecast.field.ranges.get(self.index).cloned().unwrap_or_default()
    }

    fn positions(&self) -> &[f64] {
        &self.forecast.field.positions[self.knots()]
    }

    fn known(&self, knot: usize) -> Known {
        (self.positions()[knot], self.forecast.fitted(self.knots().start + knot))
    }

    /// A draw that this `key` fixes, if innovations are drawn.
    fn drawn(&self, key: u64, gaussian: Gaussian) -> Gaussian {
        let Some(seed) = self.forecast.seed else { return gaussian };
        let rng = &mut stream(
            scramble(scramble(seed ^ self.key) ^ key),
            "process",
            self.forecast.field.process.parameter,
        );
        let noise = Array::from_fn([1, 1, self.forecast.draws], |_, _, _| normal(rng));
        (gaussian.mean + gaussian.variance.sqrt() * noise).into()
    }

    fn draw_at(&mut self, position: f64, near: &Known, far: Option<&Known>) -> Known {
        let key = (position + 0.0).to_bits();
        if !self.drawn.contains_key(&key) {
            let value = self.drawn(key, self.forecast.between(position, near, far)).mean;
            self.drawn.insert(key, value);
        }
        (position, self.drawn[&key].clone())
    }

    /// By Lévy's construction: steps that double until they pass the position, then midpoints.
    fn first_order(&mut self, position: f64) -> Gaussian {
        let after = self.positions().partition_point(|&own| own < position);
        let (mut near, mut far) = match self.positions().len() {
            0 => {
                // A new site starts at position 0, from the stationary distribution if there is one.
                let variance = self.forecast.arguments[0].squared()
                    * f64::from(self.forecast.arguments.len() > 1);
                let start = self.drawn(0, Gaussian { mean: 0.0.into(), variance });
                if self.forecast.seed.is_none() || position == 0.0 {
                    return start;
                }
                ((0.0, start.mean), None)
            }
            count => (
                self.known(after.max(1) - 1),
                (1..count).contains(&after).then(|| self.known(after)),
            ),
        };
        if self.forecast.seed.is_none() {
            return self.forecast.between(position, &near, far.as_ref());
        }
        let direction = (position - near.0).signum();
        let mut stride = 1.0;
        loop {
            let next = match far.as_ref().map(|(end, _)| (end - near.0).abs()) {
                None => near.0 + direction * stride,
                Some(width) if width >= 2.0 => near.0 + direction * (0.5 * width).floor(),
                Some(width) if width > FINEST_STEP => near.0 + direction * 0.5 * width,
                Some(_) => position,
            };
            // So far out that a step is lost in rounding, there is nothing finer to draw.
            let is_stuck = next == near.0
                || !next.is_finite()
                || far.as_ref().is_some_and(|(end, _)| next == *end);
            let next = self.draw_at(if is_stuck { position } else { next }, &near, far.as_ref());
            stride *= 2.0;
            match direction * (next.0 - position) {
                0.0 => return next.1.into(),
                beyond if beyond > 0.0 => far = Some(next),
                _ => near = next,
            }
        }
    }

    /// A walk from the prior, less its mean over the training times.
    fn new_walk(&mut self, position: f64) -> Gaussian {
        let all = &self.forecast.field.positions;
        let times: Vec<f64> =
            evenly_spaced(all.len(), CENTRING_TIMES).map(|knot| all[knot]).collect();
        let count = times.len() as f64;
        if self.forecast.seed.is_some() {
            let total = times
                .iter()
                .fold(Array::from(0.0), |total, &time| total + self.first_order(time).mean);
            return (self.first_order(position).mean - total / count).into();
        }
        let distance =
            |from: f64| times.iter().map(|time| (time - from).abs()).sum::<f64>() / count;
        let steps = distance(position)
            - 0.5 * times.iter().map(|&time| distance(time)).sum::<f64>() / count;
        Gaussian {
            mean: 0.0.into(),
            variance: self.forecast.arguments[0].squared() * steps.max(0.0),
        }
    }

    /// Sets the values of these rows. Between two steps they are on the line that joins those.
    fn higher_order(&self, rows: &[(usize, f64)], values: &mut [Gaussian]) {
        let (positions, last) = (self.positions(), self.positions().len() - 1);
        for &(row, position) in rows {
            if let after @ 1.. = positions.partition_point(|&own| own < position)
                && after <= last
            {
                let [(from, start), (to, end)] = [after - 1, after].map(|knot| self.known(knot));
                values[row] = blended(&start.into(), &end.into(), (position - from) / (to - from));
            }
        }
        for (end, direction) in [(0, -1.0), (last, 1.0)] {
            let mut beyond: Vec<(usize, f64)> = rows
                .iter()
                .map(|&(row, position)| (row, direction * (position - positions[end])))
                .collect();
            beyond.retain(|(_, distance)| *distance > 0.0);
            beyond.sort_by(|a, b| a.1.total_cmp(&b.1));
            let mut path = Autoregression::new(self, end, direction);
            let mut ends = [Gaussian::from(self.known(end).1), Gaussian::from(self.known(end).1)];
            let mut steps = 0.0;
            for (row, distance) in beyond {
                while steps < distance {
                    steps += 1.0;
                    ends.swap(0, 1);
                    ends[1] = path
                        .advance(|gaussian| self.drawn(f64::to_bits(direction * steps), gaussian));
                }
                values[row] = blended(&ends[0], &ends[1], 1.0 - (steps - distance));
            }
        }
    }
}

fn blended(from: &Gaussian, to: &Gaussian, share: f64) -> Gaussian {
    let blend = |from: &Array, to: &Array| from.clone() * (1.0 - share) + to.clone() * share;
    Gaussian { mean: blend(&from.mean, &to.mean), variance: blend(&from.variance, &to.variance) }
}

/// A process of higher order, away from one end of its knots. Each is the same backwards as forwards.
struct Autoregression {
    /// On the latest value, and on each before it.
    coefficients: Vec<Array>,
    innovation_variance: Array,
    /// The latest first.
    values: VecDeque<Array>,
    /// Their response to the first innovation, and the sum of its squares so far.
    responses: VecDeque<Array>,
    squares: Array,
}

impl Autoregression {
    fn new(site: &Site, end: usize, direction: f64) -> Self {
        let Forecast { field, arguments, .. } = site.forecast;
        let inward = |knots: usize| site.known(if direction > 0.0 { end - knots } else { knots });
        let variance = arguments[0].squared();
        let (coefficients, innovation_variance, values): (Vec<Array>, _, VecDeque<Array>) =
            match field.process.kind {
                ProcessKind::Seasonal(period) => (
                    vec![(-1.0).into(); period - 1],
                    variance,
                    (0..period - 1).map(|knots| inward(knots).1).collect(),
                ),
                _ => {
                    let [(to, last), (from, before)] = [0, 1].map(inward);
                    let slope = (last.clone() - before) / (to - from).abs();
                    let damping = arguments.get(1).cloned().unwrap_or(1.0.into());
                    let share = arguments
                        .get(1)
                        .map_or(1.0.into(), |damping| damping.map(|own| 1.0 - own * own));
                    (
                        vec![damping.clone() + 1.0, -damping],
                        variance * share,
                        [last.clone(), last - slope].into(),
                    )
                }
            };
        Self {
            responses: VecDeque::new(),
            coefficients,
            innovation_variance,
            values,
            squares: 0.0.into(),
        }
    }

    fn advance(&mut self, draw: impl Fn(Gaussian) -> Gaussian) -> Gaussian {
        let next = |values: &VecDeque<Array>| {
            self.coefficients
                .iter()
                .zip(values)
                .map(|(factor, value)| factor.clone() * value.clone())
                .reduce(|sum, term| sum + term)
        };
        let response = next(&self.responses).unwrap_or(1.0.into());
        let Gaussian { mean, variance } = draw(Gaussian {
            mean: next(&self.values).expect("it has an order"),
            variance: self.innovation_variance.clone(),
        });
        self.squares = self.squares.clone() + response.squared();
        for (values, latest) in [(&mut self.values, mean.clone()), (&mut self.responses, response)]
        {
            values.push_front(latest);
            values.truncate(self.coefficients.len());
        }
        Gaussian { mean, variance: variance * self.squares.clone() }
    }
}
