//! Matrix multiplication at any shape.
//!
//! `arrays` brings a call to one form, `task` says what matters of it for speed, `tile` lists the kernels that could
//! serve, `plan` deals their work out, `estimate` picks the quickest, and `launch` queues it, with its
//! `programs`, its `maps` for TMA and any `padding` of the factors.

mod arrays;
mod estimate;
mod launch;
mod maps;
mod padding;
pub mod plan;
mod programs;
pub mod task;
pub mod tile;

use crate::handle::{AnyFloats, Call};
use crate::{Activation, Error, Float, Gpu, Result, View, ViewMut};
use arrays::{Arrays, Finish};
use plan::Plan;
use task::Task;

/// `c = a · b`, where `a` is m × k and `b` is k × n. For a transpose, give `a.t()` or `b.t()`.
///
/// Dimensions before the last two are a batch, and broadcast as in NumPy. `c` may be of another type than the factors,
/// such as `f32` for a gradient. Sums are kept in `f32`, and `f32` factors are never rounded to TF32. The kernel
/// follows from the shapes, the strides, the alignment and the device, so the same call gives the same bits. m, n and k
/// may each be up to 2³⁰.
///
/// The options act on each sum while it is in its register, in this order:
/// `c = activation(scale · a · b + bias) + addend`.
///
/// ```no_run
/// # use cuda_kernels::*;
/// # let gpu = Gpu::new(0)?;
/// let (x, weight, bias) = (gpu.zeros::<bf16>([64, 768])?, gpu.zeros([3072, 768])?, gpu.zeros::<bf16>([3072])?);
/// let (mut y, mut before) = (gpu.zeros::<bf16>([64, 3072])?, gpu.zeros([64, 3072])?);
/// matmul(&x, weight.t()).bias(&bias).activation(Activation::Gelu).keep_before(&mut before).run(&gpu, &mut y)?;
/// # Ok::<(), Error>(())
/// ```
pub fn matmul<'a, T: Float, Out: Float>(a: impl Into<View<'a, T>>, b: impl Into<View<'a, T>>) -> Matmul<'a, T, Out> {
    let (a, b) = (a.into(), b.into());
    Matmul {
        a,
        b,
        scale: 1.0,
        bias: None,
        activation: None,
        gradient: None,
        kept: None,
        addend: None,
        accumulate: false,
    }
}

/// See [`matmul`].
#[must_use = "nothing happens until `run`"]
pub struct Matmul<'a, T, Out> {
    a: View<'a, T>,
    b: View<'a, T>,
    scale: f32,
    bias: Option<AnyFloats<'a>>,
    activation: Option<Activation>,
    gradient: Option<(Activation, View<'a, Out>)>,
    kept: Option<ViewMut<'a, Out>>,
    addend: Option<View<'a, Out>>,
    accumulate: bool,
}

impl<'a, T: Float, Out: Float> Matmul<'a, T, Out> {
    /// Multiplies the product by this.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// Adds a vector of n floats, of any type, to each row.
    pub fn bias<Bias: Float>(self, bias: impl Into<View<'a, Bias>>) -> Self {
        let bias = bias.into();
        Self { bias: Some(Box::new(move |call| call.read("bias", bias))), ..self }
    }

    /// Applies a function to each element.
    pub fn activation(self, function: Activation) -> Self {
        Self { activation: Some(function), ..self }
    }

    /// Also writes each element as it was before the activation, which the backward pass needs.
    pub fn keep_before(self, before: impl Into<ViewMut<'a, Out>>) -> Self {
        Self { kept: Some(before.into()), ..self }
    }

    /// In place of an activation, multiplies each element by the function's slope at `before`. So the product that
    /// makes the gradient of an activation's output makes that of its input.
    pub fn activation_gradient(self, function: Activation, before: impl Into<View<'a, Out>>) -> Self {
        Self { gradient: Some((function, before.into())), ..self }
    }

    /// Adds an array at the end, such as a residual connection. It is broadcast to the shape of `c`.
    pub fn plus(self, addend: impl Into<View<'a, Out>>) -> Self {
        Self { addend: Some(addend.into()), ..self }
    }

    /// Adds the result to `c`.
    pub fn accumulate(self) -> Self {
        Self { accumulate: true, ..self }
    }

    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, c: impl Into<ViewMut<'a, Out>>) -> Result<()> {
        self.run_by(gpu, c.into(), &mut Plan::quickest)
    }

    /// As [`run`](Self::run), by the plan that `choose` makes for the task. An empty product has none.
    #[doc(hidden)]
    pub fn run_by(self, gpu: &'a Gpu, c: ViewMut<'a, Out>, choose: &mut dyn FnMut(&Task) -> Plan) -> Result<()> {
        if self.gradient.is_some() && (self.activation.is_some() || self.kept.is_some()) {
            return Err(Error::argument("activation_gradient cannot go with activation or keep_before"));
        } else if self.accumulate && self.addend.is_some() {
            return Err(Error::argument("accumulate cannot go with plus: there is one addend"));
        }
        let mut call = gpu.call()?;
        let (a, b, c) = (call.read("a", self.a)?, call.read("b", self.b)?, call.write("c", c)?);
        let function = self.activation.or(self.gradient.map(|(function, _)| function));
        let side = match (self.gradient, self.kept) {
            (Some((_, before)), _) => Some(call.read("before", before)?),
            (None, kept) => call.write_some("before", kept)?,
        };
        let arrays = Arrays {
            a,
            b,
            c,
            side,
            addend: call.read_some("the addend", self.addend)?,
            bias: self.bias.map(|bias| bias(&mut call)).transpose()?,
            finish: Finish {
                scale: self.scale,
                function: function.map(|function| Ok::<_, Error>((function, function.settings()?))).transpose()?,
                is_gradient: self.gradient.is_some(),
                accumulate: self.accumulate,
                is_bias_down: false,
            },
        };
        queue(call, arrays, choose)
    }
}

fn queue(mut call: Call, arrays: Arrays, choose: &mut dyn FnMut(&Task) -> Plan) -> Result<()> {
    if let Some(arrays) = arrays.normalized(&mut call)? {
        let task = Task::of(&arrays, call.gpu());
        let plan = choose(&task);
        if plan.task() != task {
            return Err(Error::argument("the plan was made for another product"));
        }
        // SAFETY: the arrays are this call's, in the normal form, and the plan was made for them.
        unsafe { launch::queue(&mut call, arrays, &plan) }?;
    }
    call.finish()
}
