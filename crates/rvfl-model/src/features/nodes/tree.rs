//! A sum of products of a few ramps: a regression tree whose splits are continuous.

/// Rises from 0 to 1 as one input goes from `from` to `to`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ramp {
    pub input: usize,
    pub from: f64,
    pub to: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Branch {
    Leaf(f64),
    /// The branch at `low` holds where the ramp is 0, and the next one where it is 1.
    Split {
        ramp: Ramp,
        low: usize,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    /// The output that it adds to.
    pub output: usize,
    /// The root comes first, and a split before its branches.
    pub branches: Vec<Branch>,
}

impl Tree {
    pub const MOST_LEAVES: usize = 64;

    pub fn value(&self, inputs: &[f64]) -> f64 {
        self.value_from(0, inputs)
    }

    pub fn scale(&mut self, factor: f64) {
        for branch in &mut self.branches {
            if let Branch::Leaf(value) = branch {
                *value = f64::from((*value * factor) as f32);
            }
        }
    }

    fn value_from(&self, mut branch: usize, inputs: &[f64]) -> f64 {
        loop {
            let (Ramp { input, from, to }, low) = match self.branches[branch] {
                Branch::Leaf(value) => return value,
                Branch::Split { ramp, low } => (ramp, low),
            };
            let value = inputs[input];
            if (value > from) & (value < to) {
                let [below, above] = [low, low + 1].map(|own| self.value_from(own, inputs));
                return below + (above - below) * (value - from) / (to - from);
            }
            branch = low + usize::from(value >= to);
        }
    }

    /// Whether it is a tree of these sizes, as it may not be in a damaged file.
    pub(super) fn is_consistent(&self, inputs: usize, outputs: usize) -> bool {
        let mut parents = vec![0; self.branches.len()];
        let mut fits = |(own, branch): (usize, &Branch)| match *branch {
            Branch::Leaf(_) => true,
            Branch::Split { ramp, low } => {
                let children = parents.get_mut(low..low.saturating_add(2)).filter(|_| low > own);
                let is_only_parent = |count: &mut usize| std::mem::replace(count, 1) == 0;
                ramp.input < inputs
                    && children.is_some_and(|own| own.iter_mut().all(is_only_parent))
            }
        };
        self.output < outputs
            && (1..2 * Self::MOST_LEAVES).contains(&self.branches.len())
            && self.branches.iter().enumerate().all(&mut fits)
    }
}
