//! Gated linear units.

use cuda_kernels_runtime::Program;

use crate::activation::CHAIN_HEADERS;
use crate::handle::{Call, Operand};
use crate::pitch::{Elements, Flat, Members};
use crate::{Activation, Float, Gpu, Result, View, ViewMut};

const THREADS: u32 = 128;
const PACKS: usize = 2;
const PROGRAM: Program =
    program!("swiglu.cu").headers(CHAIN_HEADERS).define("THREADS", THREADS as i64).define("PACKS", PACKS as i64);

/// `y = swish(gate) · up`. The two may be the halves of one projection, from [`split`](crate::ViewOf::split), which
/// costs no copy.
pub fn swiglu<'a, T: Float>(gate: impl Into<View<'a, T>>, up: impl Into<View<'a, T>>) -> SwiGlu<'a, T> {
    SwiGlu { f: Activation::Swish, inputs: [gate.into(), up.into()] }
}

/// The gradients of [`swiglu`]'s `gate` and `up`, from that of its `y`.
pub fn swiglu_backward<'a, T: Float>(
    gate: impl Into<View<'a, T>>,
    up: impl Into<View<'a, T>>,
    dy: impl Into<View<'a, T>>,
) -> SwiGluBackward<'a, T> {
    SwiGluBackward { inputs: Some([gate.into(), up.into()]), ..swiglu_backward_in_place(dy) }
}

/// As [`swiglu_backward`]: the arrays that `run` is given hold `gate` and `up` before, and their gradients after.
pub fn swiglu_backward_in_place<'a, T: Float>(dy: impl Into<View<'a, T>>) -> SwiGluBackward<'a, T> {
    SwiGluBackward { f: Activation::Swish, inputs: None, dy: dy.into() }
}

/// See [`swiglu`].
#[must_use = "nothing happens until `run`"]
pub struct SwiGlu<'a, T> {
    f: Activation,
    inputs: [View<'a, T>; 2],
}

impl<'a, T: Float> SwiGlu<'a, T> {
    /// Gates with another function: GELU makes it GeGLU.
    pub fn activation(self, f: Activation) -> Self {
        Self { f, ..self }
    }

    /// Queues it. All three arrays have one shape.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let inputs = [call.read("gate", self.inputs[0])?, call.read("up", self.inputs[1])?];
        let y = call.write("y", y.into())?;
        queue(call, self.f, Some(inputs), y, None)
    }
}

/// See [`swiglu_backward`].
#[must_use = "nothing happens until `run`"]
pub struct SwiGluBackward<'a, T> {
    f: Activation,
    inputs: Option<[View<'a, T>; 2]>,
    dy: View<'a, T>,
}

impl<'a, T: Float> SwiGluBackward<'a, T> {
    /// As [`SwiGlu::activation`].
    pub fn activation(self, f: Activation) -> Self {
        Self { f, ..self }
    }

    /// Queues it. All the arrays have one shape.
    pub fn run(self, gpu: &'a Gpu, dgate: impl Into<ViewMut<'a, T>>, dup: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let inputs = match self.inputs {
            Some([gate, up]) => Some([call.read("gate", gate)?, call.read("up", up)?]),
            None => None,
        };
        let (dy, dgate, dup) =
            (call.read("dy", self.dy)?, call.write("dgate", dgate.into())?, call.write("dup", dup.into())?);
        queue(call, self.f, inputs, dgate, Some([dy, dup]))
    }
}

/// `out` is `y` or `dgate`, and `backward` has `dy` and `dup`. Without `inputs` the gradients hold them.
fn queue(
    mut call: Call,
    f: Activation,
    inputs: Option<[Operand; 2]>,
    out: Operand,
    backward: Option<[Operand; 2]>,
) -> Result<()> {
    let (gpu, settings, like) = (call.gpu(), f.settings()?, inputs.map_or(out, |[gate, _]| gate));
    inputs.iter().chain(&backward).flatten().chain([&out]).try_for_each(|array| array.must_be(like.shape()))?;
    if like.is_empty() {
        return Ok(());
    }
    let (mut flat, is_in_place) = (Flat::in_order_of(out), inputs.is_none());
    let out = flat.output(&mut call, out, is_in_place)?;
    let [dy, dup] = match backward {
        Some([dy, dup]) => [flat.input(&mut call, dy)?, flat.output(&mut call, dup, is_in_place)?],
        None => [Elements::default(); 2],
    };
    let [gate, up] = match inputs {
        Some([gate, up]) => [flat.input(&mut call, gate)?, flat.input(&mut call, up)?],
        None => [out, dup],
    };

    let program = PROGRAM.entry(if backward.is_some() { "swiglu_backward" } else { "swiglu" }).flags(f.flags());
    let program = program.define("FLOAT", like.element.float_code()).define("PITCHED", flat.is_pitched.into());
    let gating = Members::new(flat.is_pitched).elements(&[gate, up, dy, out, dup]).with(settings);
    let (tiles, config) = flat.grid(THREADS as usize * PACKS * 16 / like.element.size(), THREADS)?;
    let kernel = gpu.load(&program)?;
    // SAFETY: the arguments match the kernel's. The arrays have one shape, and are aligned if there are tiles.
    unsafe { launch!(gpu, kernel, config, gating, tiles, like.len()) }?;
    call.finish()
}
