//! A light reverse-mode tape. Samplers and searches take thousands of gradients of small arrays,
//! where burn's bookkeeping would cost more than the arithmetic, and its lock would idle threads.

use super::{Array, Dims, Elementwise, Entrywise, Real, Tensor};
use rvfl_lang::{Binary, Unary};
use std::cell::RefCell;
use std::rc::Rc;

type Tape = Rc<RefCell<Vec<Step>>>;
type PullBack = Box<dyn Fn(usize, &Array) -> Array>;

struct Step {
    dims: Dims,
    /// For each operand, its place on the tape; `None` for a constant.
    operands: Vec<Option<usize>>,
    pull_back: PullBack,
}

/// An array, and its place on a tape unless it is a constant.
#[derive(Clone)]
pub struct Taped {
    value: Array,
    place: Option<(Tape, usize)>,
}

impl Taped {
    /// `function` at `point`, and the gradient there of the sum of its result's entries.
    pub fn differentiate(point: Array, function: impl FnOnce(Self) -> Self) -> [Array; 2] {
        let dims = point.dims;
        let leaf = Step { dims, operands: Vec::new(), pull_back: Box::new(|_, _| unreachable!()) };
        let tape = Rc::new(RefCell::new(vec![leaf]));
        let result = function(Self { value: point, place: Some((tape.clone(), 0)) });

        let mut steps = tape.take();
        let mut gradients: Vec<Option<Array>> = vec![None; steps.len()];
        if let Some((_, last)) = result.place {
            gradients[last] = Some(Array::from(1.0).expanded(result.value.dims));
        }
        while steps.len() > 1 {
            let (Some(step), Some(gradient)) = (steps.pop(), gradients.pop().flatten()) else {
                continue;
            };
            for (operand, place) in step.operands.iter().enumerate() {
                let Some(place) = *place else { continue };
                let more = (step.pull_back)(operand, &gradient).summed(steps[place].dims);
                gradients[place] = Some(match gradients[place].take() {
                    Some(sum) => sum.plus(&more),
                    None => more,
                });
            }
        }
        [result.value, gradients.remove(0).unwrap_or_else(|| Array::from(0.0).expanded(dims))]
    }
}

impl From<Array> for Taped {
    fn from(value: Array) -> Self {
        Self { value, place: None }
    }
}

impl From<f64> for Taped {
    fn from(value: f64) -> Self {
        Array::from(value).into()
    }
}

impl Elementwise for Taped {
    fn unary(&self, function: Unary) -> Self {
        super::unary_by_rule(self, function)
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        super::binary_by_rule(self, operator, other)
    }
}

crate::operators!([] Taped);

impl Real for Taped {
    fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        self.value.all(test)
    }

    fn entrywise(function: &impl Entrywise, operands: &[Self]) -> Self {
        super::entrywise_by_duals(function, operands)
    }
}

impl Tensor for Taped {
    fn dims(&self) -> Dims {
        self.value.dims
    }

    fn array(&self) -> Array {
        self.value.clone()
    }

    fn custom(
        operands: &[Self],
        value: Array,
        pull_back: impl Fn(usize, &Array) -> Array + Send + Sync + 'static,
    ) -> Self {
        let Some((tape, _)) = operands.iter().find_map(|operand| operand.place.as_ref()) else {
            return value.into();
        };
        let operands = operands.iter().map(|operand| Some(operand.place.as_ref()?.1)).collect();
        let mut steps = tape.borrow_mut();
        steps.push(Step { dims: value.dims, operands, pull_back: Box::new(pull_back) });
        Self { value, place: Some((tape.clone(), steps.len() - 1)) }
    }
}
