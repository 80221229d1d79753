//! Rotary position embedding.

use cuda_kernels_runtime::grid;
use cudarc::driver::DeviceRepr;

use crate::attention::position::{self, Position};
use crate::handle::{Call, Operand};
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};

const THREADS: u32 = 128;
/// A block keeps a cosine and a sine for each pair in shared memory.
const LONGEST_HEAD: usize = 4096;

/// Rotary position embedding (RoPE) of queries or keys, batch × heads × tokens × head size.
///
/// Pair `i` of token `t` is rotated by the angle `(position + t) · theta^(-2i / head size)`. As in Hugging Face's Llama,
/// the pair is elements `i` and `i + head size / 2`, and theta is 10,000. The head size is even, and 4096 at most; to
/// turn only the front of each head, give a slice. On the device, `position` is one number or one for each sequence.
/// Any value is valid, and the angles are computed in `f64`, so that late positions are as accurate as early ones.
pub fn rope_in_place<'a>(position: impl Into<Scalar<'a, i32>>) -> Rope<'a> {
    Rope { position: position.into(), theta: 10_000.0, table: None, is_interleaved: false, direction: 1 }
}

/// Turns the gradient of what [`rope_in_place`] wrote into that of what it read. Give it the same options.
pub fn rope_backward_in_place<'a>(position: impl Into<Scalar<'a, i32>>) -> Rope<'a> {
    Rope { direction: -1, ..rope_in_place(position) }
}

/// See [`rope_in_place`] and [`rope_backward_in_place`].
#[must_use = "nothing happens until `run`"]
pub struct Rope<'a> {
    position: Scalar<'a, i32>,
    theta: f32,
    table: Option<View<'a, f32>>,
    is_interleaved: bool,
    direction: i32,
}

/// `Heads` in `rope.cu`.
#[repr(C)]
struct Heads {
    first: u64,
    strides: [usize; 3],
    heads: i32,
    tokens: i32,
}

/// `Frequencies` in `rope.cu`.
#[repr(C)]
struct Frequencies {
    table: u64,
    log2_step: f64,
}

// SAFETY: it has the layout of the kernel's struct.
unsafe impl DeviceRepr for Heads {}
// SAFETY: so has this.
unsafe impl DeviceRepr for Frequencies {}

impl<'a> Rope<'a> {
    /// Sets the base of the frequencies, which must be positive.
    pub fn theta(self, theta: f32) -> Self {
        Self { theta, table: None, ..self }
    }

    /// Gives each pair's radians a token, in place of theta's powers: Hugging Face's `inv_freq`, after a scaling such
    /// as Llama 3's. There are head size / 2 of them.
    pub fn inverse_frequencies(self, table: impl Into<View<'a, f32>>) -> Self {
        Self { table: Some(table.into()), ..self }
    }

    /// Pair `i` is elements `2i` and `2i + 1`, as in GPT-J and Meta's own Llama.
    pub fn interleaved(self) -> Self {
        Self { is_interleaved: true, ..self }
    }

    /// Queues it.
    pub fn run<T: Float>(self, gpu: &'a Gpu, x: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let x = call.write("x", x.into())?;
        self.queue(call, x)
    }

    fn queue(self, mut call: Call<'a>, x: Operand) -> Result<()> {
        let [batch, heads, tokens, head_size] = x.extents("batch x heads x tokens x head size")?;
        if head_size % 2 == 1 || head_size > LONGEST_HEAD {
            return Err(Error::shape(format!("the head size is {head_size}, and must be even and 4096 at most")));
        } else if !(self.theta.is_normal() && self.theta > 0.0) {
            return Err(Error::argument(format!("theta must be positive and finite, and is {}", self.theta)));
        }
        let table = call.read_some("the table of inverse frequencies", self.table)?;
        table.map(|table| table.must_be([head_size / 2])).transpose()?;
        let position = Position::new(&mut call, "the position", self.position, batch)?;
        if x.is_empty() {
            return Ok(());
        }
        let [heads, tokens, _] = grid::as_ints([heads, tokens, heads * head_size])?;
        let config = grid::blocks(batch * tokens as usize, THREADS)?;

        // The widest access that divides each run: a whole row if it is interleaved, and else half of one.
        let (size, run) = (x.element.size(), if self.is_interleaved { head_size } else { head_size / 2 });
        let width = (16 / size).min(1 << run.trailing_zeros());
        let is_followed = x.strides()[3] == 1
            && x.strides()[..3].iter().all(|stride| stride.is_multiple_of(width))
            && x.address.is_multiple_of((width * size) as u64);
        let x = if is_followed { x } else { call.dense_output_at(x, width * size, true)? };
        let table = table.map_or(Ok(0), |table| call.dense(table).map(|table| table.address))?;

        let program = (program!("rope.cu").headers(&[position::HEADER]))
            .define("FLOAT", x.element.float_code())
            .define("HEAD", head_size as i64)
            .define("INTERLEAVED", self.is_interleaved.into())
            .define("PAIRS", if self.is_interleaved { width / 2 } else { width } as i64);
        let x = Heads { first: x.address, strides: [0, 1, 2].map(|axis| x.strides()[axis]), heads, tokens };
        let frequencies = Frequencies { table, log2_step: -2.0 * f64::from(self.theta).log2() / head_size as f64 };
        let (gpu, kernel) = (call.gpu(), call.gpu().load(&program)?);
        // SAFETY: these are the kernel's arguments, and no address depends on a position.
        unsafe { launch!(gpu, kernel, config, x, position, frequencies, self.direction) }?;
        call.finish()
    }
}
