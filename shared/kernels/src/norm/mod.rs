//! LayerNorm, RMSNorm and BatchNorm, with their gradients.

pub(crate) mod batch;
pub(crate) mod batch_backward;
pub(crate) mod row;
pub(crate) mod row_backward;
pub(crate) mod slices;

use cuda_kernels_runtime::{ElementType, SourceFile};

use crate::handle::{Call, Operand};
use crate::pitch::{DIVISOR, MATRIX_ROW, PITCH};
use crate::{Error, Float, Result, View, ViewMut};

/// What the norms' kernels include.
pub const NORM_HEADERS: [SourceFile; 9] = [
    source!("statistics.cuh"),
    source!("block_tree.cuh"),
    source!("moments.cuh"),
    source!("row_gradient.cuh"),
    source!("channels.cuh"),
    source!("slices.cuh"),
    DIVISOR,
    PITCH,
    MATRIX_ROW,
];
/// The block of every kernel that does not hold a row.
const THREADS: u32 = 256;
/// PyTorch's default for LayerNorm and BatchNorm.
const EPSILON: f32 = 1e-5;

/// The options that a norm has in both directions.
#[derive(Clone, Copy)]
struct Scaling<'a, T> {
    weight: Option<View<'a, T>>,
    epsilon: f32,
}

impl<'a, T: Float> Scaling<'a, T> {
    fn new(epsilon: f32) -> Self {
        Self { weight: None, epsilon }
    }

    /// The address of the weight, which must have this shape, and epsilon.
    fn prepare(&self, call: &mut Call<'a>, shape: &[usize]) -> Result<(u64, f32)> {
        if !(0.0..f32::INFINITY).contains(&self.epsilon) {
            return Err(Error::argument(format!("epsilon is {}, and must be finite and not negative", self.epsilon)));
        }
        let weight = call.read_some("weight", self.weight)?;
        Ok((call.dense_or_null(weight, shape)?, self.epsilon))
    }
}

/// Their setters, for a builder with a field `scaling`.
macro_rules! scaling_options {
    () => {
        /// Multiplies the normalized elements. Without it the weight is 1.
        pub fn weight(mut self, weight: impl Into<View<'a, T>>) -> Self {
            self.scaling.weight = Some(weight.into());
            self
        }

        /// Is added to the variance, under the root. Unless set it is PyTorch's: 10⁻⁵, or 2⁻²³ for RMSNorm.
        pub fn epsilon(mut self, epsilon: f32) -> Self {
            self.scaling.epsilon = epsilon;
            self
        }
    };
}
use scaling_options;

/// The gradients of a weight and a bias, in that order.
enum ParameterGradients<'a, T> {
    Wide([Option<ViewMut<'a, f32>>; 2]),
    Narrow([Option<ViewMut<'a, T>>; 2]),
}

/// Their setters, for a builder with the fields `gradients` and `accumulates`.
macro_rules! gradient_options {
    () => {
        /// Writes the weight's gradient too.
        pub fn dweight(mut self, dweight: impl Into<ViewMut<'a, f32>>) -> Self {
            self.gradients.set(0, dweight.into());
            self
        }

        /// Writes the bias's gradient too.
        pub fn dbias(mut self, dbias: impl Into<ViewMut<'a, f32>>) -> Self {
            self.gradients.set(1, dbias.into());
            self
        }

        /// Adds to what `dweight` and `dbias` hold.
        pub fn accumulate(self) -> Self {
            Self { accumulates: true, ..self }
        }

        /// Adds to what `dx` holds, as a residual connection needs.
        pub fn accumulate_dx(self) -> Self {
            Self { accumulates_dx: true, ..self }
        }

        /// In place of `dweight` and `dbias`: gradients of the type of `x`.
        #[doc(hidden)]
        pub fn narrow_gradients(self, gradients: [Option<ViewMut<'a, T>>; 2]) -> Self {
            Self { gradients: super::ParameterGradients::Narrow(gradients), ..self }
        }
    };
}
use gradient_options;

/// Where those gradients go: dense arrays, or the address 0.
#[derive(Clone, Copy)]
struct Totals {
    addresses: [u64; 2],
    element: ElementType,
    len: usize,
    accumulates: bool,
}

impl<'a, T: Float> ParameterGradients<'a, T> {
    const NONE: Self = Self::Wide([None, None]);

    fn set(&mut self, index: usize, gradient: ViewMut<'a, f32>) {
        if let Self::Wide(gradients) = self {
            gradients[index] = Some(gradient);
        }
    }

    fn prepare(self, call: &mut Call<'a>, shape: &[usize], accumulates: bool) -> Result<Totals> {
        let (dweight, dbias, element) = match self {
            Self::Wide([w, b]) => (call.write_some("dweight", w)?, call.write_some("dbias", b)?, ElementType::F32),
            Self::Narrow([w, b]) => (call.write_some("dweight", w)?, call.write_some("dbias", b)?, T::TYPE),
        };
        let mut dense = |gradient| call.dense_output_or_null(gradient, shape, accumulates);
        Ok(Totals { addresses: [dense(dweight)?, dense(dbias)?], element, len: shape.iter().product(), accumulates })
    }
}

impl Totals {
    fn is_wanted(&self) -> bool {
        self.addresses != [0, 0]
    }

    /// Ends a backward pass over an empty array, where they are sums of no terms.
    fn finish_empty(&self, call: Call) -> Result<()> {
        for address in self.addresses.into_iter().filter(|_| !self.accumulates) {
            // SAFETY: it is an output of this length.
            unsafe { call.set_bytes(address, 0, self.len * self.element.size()) }?;
        }
        call.finish()
    }
}

/// Ends a forward pass over an empty array, whose groups have NaN as their statistics.
fn finish_empty(call: Call, statistics: Option<Operand>) -> Result<()> {
    if let Some(statistics) = statistics {
        // SAFETY: it is a dense output of floats.
        unsafe { call.set_bytes(statistics.address, 0xff, statistics.len() * size_of::<f32>()) }?;
    }
    call.finish()
}
