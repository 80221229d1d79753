//! Optimizers, each one pass over a flat buffer that holds all of a model's weights.

mod adamw;
mod decay;
mod sgd;

use std::ops::Range;

use cuda_kernels_runtime::{Program, SourceFile, grid};
use cudarc::driver::{DeviceRepr, LaunchArgs, PushKernelArg};

pub use adamw::{AdamW, adamw};
pub use sgd::{Sgd, sgd};

use crate::copy::OTHER_FLOAT;
use crate::handle::{AnyFloats, Call, Operand};
use crate::{Error, Float, Result, Scalar, View, ViewMut};

const HEADERS: &[SourceFile] = &[source!("update.cuh"), OTHER_FLOAT];
const THREADS: u32 = 256;

/// A step of [`sgd`] or [`adamw`]. The weights and the rule's state are `f32`, and all arrays have one shape.
#[must_use = "nothing happens until `run`"]
pub struct Optimizer<'a, Rule> {
    rule: Rule,
    common: Common<'a>,
}

struct Common<'a> {
    gradients: AnyFloats<'a>,
    working_copy: Option<AnyFloats<'a>>,
    learning_rate: Scalar<'a, f32>,
    gradient_scale: Scalar<'a, f32>,
    weight_decay: f32,
    spared: Vec<Range<usize>>,
}

impl<'a, Rule> Optimizer<'a, Rule> {
    fn new<T: Float>(rule: Rule, gradients: View<'a, T>, learning_rate: Scalar<'a, f32>, weight_decay: f32) -> Self {
        let gradients: AnyFloats = Box::new(move |call| call.read("gradients", gradients));
        let (working_copy, gradient_scale, spared) = (None, Scalar::Host(1.0), Vec::new());
        Self { rule, common: Common { gradients, working_copy, learning_rate, gradient_scale, weight_decay, spared } }
    }

    /// Sets the weight decay. As in PyTorch, it is otherwise 0 for SGD and 0.01 for AdamW.
    pub fn weight_decay(mut self, weight_decay: f32) -> Self {
        self.common.weight_decay = weight_decay;
        self
    }

    /// Spares these ranges of the weights, such as biases and norms, the decay. They count elements in row-major order,
    /// and may overlap and come in any order. A launch takes 255 separate ones, and more take more launches.
    pub fn no_decay(mut self, ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        self.common.spared.extend(ranges);
        self
    }

    /// Multiplies the gradients by `scale` as they are read: a [clip factor](crate::GradientNorm::clip_factor), or one
    /// over a loss scale. If it is not finite the step is skipped, and nothing is written.
    pub fn gradient_scale(mut self, scale: impl Into<Scalar<'a, f32>>) -> Self {
        self.common.gradient_scale = scale.into();
        self
    }

    /// Also writes the new weights, rounded to the nearest, to the copy that the model computes with.
    pub fn working_copy<T: Float>(mut self, copy: impl Into<ViewMut<'a, T>>) -> Self {
        let copy = copy.into();
        self.common.working_copy = Some(Box::new(move |call| call.write("working_copy", copy)));
        self
    }
}

/// `Buffers` in `update.cuh`.
#[repr(C)]
struct Buffers {
    /// The gradients, the weights, two states and the working copy.
    addresses: [u64; 5],
    count: u32,
    is_aligned: u32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Buffers {}

/// Adds a rule's own arguments to a launch.
trait Arguments {
    fn push<'l>(&'l self, launch: &mut LaunchArgs<'l>);
}

impl<'a> Common<'a> {
    /// # Safety
    /// The program's kernel must take the arguments that all rules share, and then these; and use only these states.
    unsafe fn queue(
        self,
        mut call: Call<'a>,
        program: Program,
        arguments: &dyn Arguments,
        weights: ViewMut<'a, f32>,
        states: [Option<Operand>; 2],
    ) -> Result<()> {
        let (gradients, weights) = ((self.gradients)(&mut call)?, call.write("weights", weights)?);
        let copy = self.working_copy.map(|take| take(&mut call)).transpose()?;
        let mut arrays = [Some(gradients), Some(weights), states[0], states[1], copy];
        arrays.iter().flatten().try_for_each(|array| array.must_be(weights.shape()))?;
        if let Scalar::Host(rate) = self.learning_rate {
            must_lie_in("the learning rate", rate, 0.0..f32::INFINITY)?;
        }
        must_lie_in("the weight decay", self.weight_decay, 0.0..f32::INFINITY)?;
        let rate = call.scalar("learning_rate", self.learning_rate)?;
        let scale = call.scalar("gradient_scale", self.gradient_scale)?;
        let launches = decay::launches(weights.len(), self.spared)?;

        let program = program.headers(HEADERS).define("FLOAT", gradients.element.float_code());
        let gpu = call.gpu();
        let kernel = gpu.load(&program.define("OTHER_FLOAT", copy.map_or(0, |copy| copy.element.float_code())))?;
        arrays[0] = Some(call.dense(gradients)?);
        // A skipped step writes nothing, so even the working copy's stand-in must start with its contents.
        for output in arrays[1..].iter_mut().flatten() {
            *output = call.dense_in_place(*output)?;
        }
        let is_aligned = arrays.iter().flatten().all(|array| array.is_dense_at(4 * array.element.size())).into();
        for (range, switches) in launches {
            let start_of = |array: Operand| array.address + (range.start * array.element.size()) as u64;
            let addresses = arrays.map(|array| array.map_or(0, start_of));
            let buffers = Buffers { addresses, count: range.len() as u32, is_aligned };
            let mut launch = gpu.stream().launch_builder(&kernel);
            arguments.push(launch.arg(&buffers).arg(&switches).arg(&scale).arg(&rate).arg(&self.weight_decay));
            // SAFETY: the caller's promise, and the range lies within arrays that are dense and this call's.
            unsafe { launch.launch(grid::blocks(range.len().div_ceil(4 * THREADS as usize), THREADS)?) }?;
        }
        call.finish()
    }
}

fn must_lie_in(name: &str, value: f32, range: Range<f32>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::argument(format!("{name} is {value}, and must be at least {} and below {}", range.start, range.end)))
}
