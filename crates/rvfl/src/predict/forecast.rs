//! The predictive distributions of a block of rows.

use super::mixture::Mixture;
use crate::distribution::Distribution;
use crate::eval::{Array, broadcast};
use crate::schema::Scale;
use crate::stats::softmax;
use rvfl_linalg::{Matrix, add_scaled};

#[derive(Debug, Clone)]
pub(crate) struct Forecast {
    /// `None` for logits of a Categorical, and for draws of a plain value.
    pub distribution: Option<Distribution>,
    /// The distribution's arguments for each row and draw, perhaps followed by extras.
    pub arguments: Vec<Array>,
    pub scale: Scale,
    /// Which class of a plain value is meant.
    pub class: usize,
    pub rows: usize,
}

impl Forecast {
    pub fn draws(&self) -> usize {
        broadcast(self.arguments.iter().map(|argument| argument.dims))[2]
    }

    pub fn row(&self, row: usize) -> Mixture {
        let arity = self.distribution.as_ref().map_or(1, |distribution| distribution.arity);
        let arguments = Matrix::from_fn(arity, self.draws(), |argument, draw| {
            self.arguments[argument].at(row, self.class, draw)
        });
        Mixture { distribution: self.distribution.clone(), arguments, scale: self.scale }
    }

    /// Class probabilities under one draw. `event` is a Bernoulli's.
    pub fn probabilities_of_draw(&self, row: usize, draw: usize, event: Option<usize>) -> Vec<f64> {
        let Some(distribution) = &self.distribution else {
            let mut logits: Vec<f64> = (0..self.arguments[0].dims[1])
                .map(|class| self.arguments[0].at(row, class, draw))
                .collect();
            softmax(&mut logits);
            return logits;
        };
        let mut tails = distribution.tails(
            0.0,
            &self.arguments.iter().map(|argument| argument.at(row, 0, draw)).collect::<Vec<_>>(),
        );
        tails.rotate_left(usize::from(event == Some(0)));
        tails.to_vec()
    }

    pub fn probabilities(&self, row: usize, event: Option<usize>) -> Vec<f64> {
        let mut sums = self.probabilities_of_draw(row, 0, event);
        (1..self.draws()).for_each(|draw| {
            add_scaled(&mut sums, 1.0, &self.probabilities_of_draw(row, draw, event))
        });
        sums.iter().map(|sum| sum / self.draws() as f64).collect()
    }

    /// `is_likelihood` also asks that the arguments suit the distribution.
    pub fn first_invalid_row(&self, is_likelihood: bool) -> Option<usize> {
        let Some(mut distribution) = self.distribution.clone().filter(|_| is_likelihood) else {
            let is_invalid = |argument: &Array| {
                argument
                    .values()
                    .iter()
                    .position(|value| !value.is_finite())
                    .map(|position| position % argument.dims[0])
            };
            return self.arguments.iter().find_map(is_invalid);
        };
        let (mut arguments, mut slopes) =
            (vec![0.0; distribution.arity], [0.0; 1 + rvfl_lang::MAX_ARGUMENTS]);
        (0..self.rows).find(|&row| {
            (0..self.draws()).any(|draw| {
                arguments
                    .iter_mut()
                    .zip(&self.arguments)
                    .for_each(|(value, argument)| *value = argument.at(row, 0, draw));
                let [typical, width] = distribution.bulk(&arguments);
                let typical = if distribution.is_discrete { typical.round() } else { typical };
                !(typical.is_finite() && width.is_finite())
                    || distribution.log_density(typical, &arguments, &mut slopes).is_nan()
            })
        })
    }
}
