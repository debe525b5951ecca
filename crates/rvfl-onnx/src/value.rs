//! Matrices whose arithmetic builds a graph. Arithmetic on constants alone is done at once.

use crate::proto::{self, Attribute, DOUBLE, INT64, STRING, Tensor};
use rvfl_core::{Result, fail};
use rvfl_lang::{Binary, Comparison, Unary};
use rvfl_linalg::Matrix;
use rvfl_model::number::{Array, Elementwise};
use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_2, TAU};
use std::rc::Rc;

/// It has a row for each of the table's, or is a constant that broadcasts.
#[derive(Clone)]
pub struct Value(Rc<Source>);

enum Source {
    Input(String),
    /// Its entries are the rows, and its draws the columns.
    Numbers(Array),
    Tensor(Tensor),
    Operator(&'static str, Vec<Value>, Vec<Attribute>),
    /// Something that has no standard operator. It is an error only if an output reads it.
    Refused(String),
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::new(Source::Numbers(number.into()))
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl Value {
    fn new(source: Source) -> Self {
        Self(source.into())
    }

    pub fn input(name: &str) -> Self {
        Self::new(Source::Input(name.into()))
    }

    pub fn refused(what: impl Into<String>) -> Self {
        Self::new(Source::Refused(what.into()))
    }

    pub fn matrix(matrix: Matrix) -> Self {
        Self::new(Source::Numbers(matrix.into()))
    }

    pub fn row(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        Self::matrix(Matrix::new(1, values.len(), values))
    }

    pub fn texts(texts: Vec<String>) -> Self {
        Self::new(Source::Tensor(Tensor {
            dims: vec![texts.len() as i64],
            data_type: STRING,
            string_data: texts,
            ..Tensor::default()
        }))
    }

    pub fn text(text: &str) -> Self {
        Self::texts(vec![text.into()])
    }

    fn integers(integers: impl IntoIterator<Item = usize>) -> Self {
        let int64_data: Vec<i64> = integers.into_iter().map(|own| own as i64).collect();
        Self::new(Source::Tensor(Tensor {
            dims: vec![int64_data.len() as i64],
            data_type: INT64,
            int64_data,
            ..Tensor::default()
        }))
    }

    pub fn apply(
        &self,
        operator: &'static str,
        others: &[&Self],
        attributes: &[Attribute],
    ) -> Self {
        let operands = [self].iter().chain(others).map(|&own| own.clone()).collect();
        Self::new(Source::Operator(operator, operands, attributes.to_vec()))
    }

    /// From truth values, or from text.
    pub fn as_numbers(&self) -> Self {
        self.apply("Cast", &[], &[Attribute::of_integer("to", DOUBLE.into())])
    }

    /// The truth of its equality with each entry of the other.
    pub fn equals(&self, other: &Self) -> Self {
        self.apply("Equal", &[other], &[])
    }

    pub fn is_nan(&self) -> Self {
        self.apply("IsNaN", &[], &[])
    }

    /// Of truth values: the first where they hold, and the second elsewhere.
    pub fn choose(&self, first: impl Into<Self>, second: impl Into<Self>) -> Self {
        self.apply("Where", &[&first.into(), &second.into()], &[])
    }

    /// A column of ones, as long as this input.
    pub fn ones(&self) -> Self {
        Self::from(1.0).apply("Expand", &[&self.apply("Shape", &[], &[])], &[])
    }

    pub fn beside(parts: &[Self]) -> Self {
        parts[0].apply(
            "Concat",
            &parts[1..].iter().collect::<Vec<_>>(),
            &[Attribute::of_integer("axis", 1)],
        )
    }

    pub fn columns(&self, columns: impl IntoIterator<Item = usize>) -> Self {
        self.apply("Gather", &[&Self::integers(columns)], &[Attribute::of_integer("axis", 1)])
    }

    /// Of a column of positions: those rows of the table.
    pub fn look_up(&self, table: Matrix) -> Self {
        self.look_up_in(&Self::matrix(table))
    }

    /// The same, in a table that the graph holds once however often it is read.
    pub fn look_up_in(&self, table: &Self) -> Self {
        let positions = self.apply("Cast", &[], &[Attribute::of_integer("to", INT64.into())]);
        table.apply("GatherND", &[&positions], &[])
    }

    pub fn times(&self, matrix: Matrix) -> Self {
        self.apply("MatMul", &[&Self::matrix(matrix)], &[])
    }

    /// `ReduceSum` or the like, over each row.
    pub fn reduced(&self, operator: &'static str) -> Self {
        self.apply(operator, &[&Self::integers([1])], &[])
    }

    pub fn floor(&self) -> Self {
        self.apply("Floor", &[], &[])
    }

    pub fn max(&self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Max, &other.into())
    }

    pub fn min(&self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Min, &other.into())
    }

    pub fn compare(&self, comparison: Comparison, other: impl Into<Self>) -> Self {
        self.binary(Binary::Compare(comparison), &other.into())
    }

    pub fn exp(&self) -> Self {
        self.unary(Unary::Exp)
    }

    pub fn sqrt(&self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn squared(&self) -> Self {
        self.clone() * self
    }

    pub fn normal_density(&self) -> Self {
        (self.squared() * -0.5).exp() / TAU.sqrt()
    }

    /// Runtimes have no `Erf` of doubles. This is right to 8e-8 (Abramowitz and Stegun, 26.2.17).
    fn normal_cdf(&self) -> Self {
        const COEFFICIENTS: [f64; 5] =
            [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_530];
        let t = Self::from(1.0) / (self.unary(Unary::Abs) * 0.231_641_9 + 1.0);
        let tail = self.normal_density()
            * COEFFICIENTS.into_iter().fold(Self::from(0.0), |sum, own| (sum + own) * &t);
        self.apply("Less", &[&0.0.into()], &[]).choose(&tail, -tail.clone() + 1.0)
    }
}

impl Elementwise for Value {
    fn unary(&self, function: Unary) -> Self {
        let standard = |operator| self.apply(operator, &[], &[]);
        match function {
            _ if let Source::Numbers(numbers) = &*self.0 => {
                Self::new(Source::Numbers(numbers.unary(function)))
            }
            Unary::Negate => standard("Neg"),
            Unary::Exp => standard("Exp"),
            Unary::Log => standard("Log"),
            Unary::Sqrt => standard("Sqrt"),
            Unary::Abs => standard("Abs"),
            Unary::Sigmoid => standard("Sigmoid"),
            Unary::Tanh => standard("Tanh"),
            Unary::Sin => standard("Sin"),
            Unary::Cos => (self.clone() + FRAC_PI_2).unary(Unary::Sin),
            Unary::Log1p => (self.clone() + 1.0).unary(Unary::Log),
            Unary::Softplus => self.max(0.0) + (-standard("Abs")).exp().unary(Unary::Log1p),
            Unary::Logit => (self.clone() / (-self.clone() + 1.0)).unary(Unary::Log),
            Unary::InverseSqrt => Self::from(1.0) / self.sqrt(),
            Unary::NormalCdf => self.normal_cdf(),
            Unary::ProbitToLogit => {
                (self.normal_cdf() / (-self.clone()).normal_cdf()).unary(Unary::Log)
            }
            Unary::LnGamma => Self::refused("`lgamma` of a value that differs between rows"),
        }
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let standard = |operator| self.apply(operator, &[other], &[]);
        match operator {
            _ if let (Source::Numbers(a), Source::Numbers(b)) = (&*self.0, &*other.0) => {
                Self::new(Source::Numbers(a.binary(operator, b)))
            }
            Binary::Add => standard("Add"),
            Binary::Subtract => standard("Sub"),
            Binary::Multiply => standard("Mul"),
            Binary::Divide => standard("Div"),
            Binary::Power => standard("Pow"),
            Binary::Min => standard("Min"),
            Binary::Max => standard("Max"),
            Binary::Compare(comparison) => match comparison {
                Comparison::Equal => standard("Equal"),
                Comparison::NotEqual => standard("Equal").apply("Not", &[], &[]),
                Comparison::Less => standard("Less"),
                Comparison::LessOrEqual => standard("LessOrEqual"),
                Comparison::Greater => standard("Greater"),
                Comparison::GreaterOrEqual => standard("GreaterOrEqual"),
            }
            .as_numbers(),
        }
    }
}

rvfl_model::operators!([] Value);

/// Adds to a graph whatever its outputs read.
#[derive(Default)]
pub struct Builder {
    pub graph: proto::Graph,
    /// Each value is kept, so that no other can take its address.
    names: HashMap<*const Source, (String, Value)>,
}

impl Builder {
    pub fn output(&mut self, name: &str, value: &Value, columns: usize) -> Result<()> {
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            let operands =
                if let Source::Operator(_, operands, _) = &*next.0 { &operands[..] } else { &[] };
            match operands.iter().find(|operand| !self.names.contains_key(&Rc::as_ptr(&operand.0)))
            {
                Some(operand) => pending.push(operand),
                None => self.add(pending.pop().expect("it was just read"))?,
            }
        }
        self.graph.node.push(proto::Node {
            input: vec![self.name(value)],
            output: vec![name.into()],
            op_type: "Identity".into(),
            attribute: Vec::new(),
        });
        self.graph.output.push(proto::ValueInfo::new(name, DOUBLE, columns));
        Ok(())
    }

    fn name(&self, value: &Value) -> String {
        self.names[&Rc::as_ptr(&value.0)].0.clone()
    }

    /// Its operands are in the graph.
    fn add(&mut self, value: &Value) -> Result<()> {
        if self.names.contains_key(&Rc::as_ptr(&value.0)) {
            return Ok(());
        }
        // A header has no space at its start.
        let mut name = format!(" {}", self.names.len());
        match &*value.0 {
            Source::Input(header) => name.clone_from(header),
            Source::Refused(what) => fail!(Model, "{what} cannot be exported to ONNX"),
            Source::Tensor(tensor) => {
                self.graph.initializer.push(Tensor { name: name.clone(), ..tensor.clone() })
            }
            Source::Numbers(numbers) => self.graph.initializer.push(Tensor {
                name: name.clone(),
                dims: vec![numbers.dims[0] as i64, numbers.dims[2] as i64],
                data_type: DOUBLE,
                double_data: numbers.clone().into_matrix().t().to_matrix().into_values(),
                ..Tensor::default()
            }),
            Source::Operator(operator, operands, attributes) => {
                // `StringSplit` also gives its counts.
                let counts = (*operator == "StringSplit").then(|| format!("{name} counts"));
                self.graph.node.push(proto::Node {
                    input: operands.iter().map(|operand| self.name(operand)).collect(),
                    output: [name.clone()].into_iter().chain(counts).collect(),
                    op_type: (*operator).into(),
                    attribute: attributes.clone(),
                });
            }
        }
        self.names.insert(Rc::as_ptr(&value.0), (name, value.clone()));
        Ok(())
    }
}
