//! The steps that follow a layer, in one kernel: a bias, an activation, dropout and a residual.

pub(crate) mod function;
mod steps;

use cuda_kernels_runtime::{Program, SourceFile};

use crate::handle::Call;
use crate::pitch::{DIVISOR, Elements, Flat, Members, PITCH};
use crate::{Activation, Error, Float, Gpu, Result, Scalar, View, ViewMut};
use steps::{Bias, Dropout};

/// What `chain.cu` and `swiglu.cu` include.
pub const CHAIN_HEADERS: &[SourceFile] =
    &[function::HEADERS[0], function::HEADERS[1], source!("bias.cuh"), source!("dropout.cuh"), DIVISOR, PITCH];
const THREADS: u32 = 128;
const PACKS: usize = 2;
/// The file of every [`Chain`].
pub const CHAIN: Program =
    program!("chain.cu").headers(CHAIN_HEADERS).define("THREADS", THREADS as i64).define("PACKS", PACKS as i64);

/// `y = f(x)`, or with its options `y = dropout(f(x + bias)) + residual`, rounded once.
pub fn activation<'a, T: Float>(f: Activation, x: impl Into<View<'a, T>>) -> Chain<'a, T> {
    Chain { x: Some(x.into()), ..activation_in_place(f) }
}

/// As [`activation`], on the array that `run` is given.
pub fn activation_in_place<'a, T: Float>(f: Activation) -> Chain<'a, T> {
    let offset = Scalar::Host(0);
    Chain {
        f,
        x: None,
        dy: None,
        is_backward: false,
        bias: None,
        dropout: None,
        offset,
        residual: None,
        accumulates: false,
    }
}

/// `dx = dropout(dy) · f′(x + bias)`, given the `x` and the options of the forward pass. The bias's gradient is then
/// [`sum_rows`](crate::sum_rows) of `dx`. With ReLU and no bias, `y` will do in place of `x`.
pub fn activation_backward<'a, T: Float>(
    f: Activation,
    x: impl Into<View<'a, T>>,
    dy: impl Into<View<'a, T>>,
) -> Chain<'a, T> {
    Chain { dy: Some(dy.into()), ..activation_backward_in_place(f, x) }
}

/// As [`activation_backward`]: the array that `run` is given holds `dy` before, and `dx` after.
pub fn activation_backward_in_place<'a, T: Float>(f: Activation, x: impl Into<View<'a, T>>) -> Chain<'a, T> {
    Chain { is_backward: true, ..activation(f, x) }
}

/// `y = x + bias` in every row: [`Chain::bias`] alone.
pub fn add_bias<'a, T: Float>(x: impl Into<View<'a, T>>, bias: impl Into<View<'a, T>>) -> Chain<'a, T> {
    activation(Activation::Identity, x).bias(bias)
}

/// [`Chain::dropout`] alone. Its backward pass is the same call on `dy`.
pub fn dropout<'a, T: Float>(
    x: impl Into<View<'a, T>>,
    probability: f32,
    seed: impl Into<Scalar<'a, u64>>,
) -> Chain<'a, T> {
    activation(Activation::Identity, x).dropout(probability, seed)
}

/// See [`activation`] and [`activation_backward`]. The steps keep their order however they are named.
#[derive(Clone, Copy)]
#[must_use = "nothing happens until `run`"]
pub struct Chain<'a, T> {
    f: Activation,
    /// The output stands in for one of these that is needed and absent.
    x: Option<View<'a, T>>,
    dy: Option<View<'a, T>>,
    is_backward: bool,
    bias: Option<Bias<'a, T>>,
    dropout: Option<Dropout<'a>>,
    offset: Scalar<'a, u64>,
    residual: Option<View<'a, T>>,
    accumulates: bool,
}

impl<'a, T: Float> Chain<'a, T> {
    /// First adds a vector along the last dimension, as after a linear layer.
    pub fn bias(self, bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some(Bias { vector: bias.into(), is_for_channels: false }), ..self }
    }

    /// First adds `bias[c]` to all of channel `c` of `[N, C, ...]`. One image may have 2³¹ elements at most.
    pub fn channel_bias(self, bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some(Bias { vector: bias.into(), is_for_channels: true }), ..self }
    }

    /// Zeroes each element with this probability (to within 2⁻¹⁶), and divides the others by 1 − `probability`.
    ///
    /// No mask is stored. It depends only on the seed, the [`offset`](Self::offset) and the element's row-major index,
    /// so give the backward pass those of its forward pass.
    pub fn dropout(self, probability: f32, seed: impl Into<Scalar<'a, u64>>) -> Self {
        Self { dropout: (probability != 0.0).then(|| Dropout { probability, seed: seed.into() }), ..self }
    }

    /// Picks one of the seed's independent masks. With a seed for each layer, and as the offset a step count on the
    /// device, each replay of a graph draws anew.
    pub fn offset(self, offset: impl Into<Scalar<'a, u64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Adds this array last.
    pub fn residual(self, residual: impl Into<View<'a, T>>) -> Self {
        Self { residual: Some(residual.into()), ..self }
    }

    /// Adds the result to the output, which then takes the place of a [`residual`](Self::residual).
    pub fn accumulate(self) -> Self {
        Self { accumulates: true, ..self }
    }

    /// Queues it. `out` is `y` or `dx`, and has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, out: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.queue(gpu.call()?, out.into())
    }

    /// The kernel that it runs on dense arrays.
    #[doc(hidden)]
    pub fn program(&self) -> Program {
        self.variant(false)
    }

    /// Without an activation, the backward pass is the forward pass of dropout, on `dy`.
    fn reads_x(&self) -> bool {
        !self.is_backward || self.f != Activation::Identity
    }

    fn variant(&self, is_pitched: bool) -> Program {
        CHAIN
            .of_type::<T>()
            .flags(self.f.flags())
            .entry(if self.is_backward && self.reads_x() { "backward" } else { "forward" })
            .define("HAS_BIAS", (self.bias.is_some() && self.reads_x()).into())
            .define("HAS_DROPOUT", self.dropout.is_some().into())
            .define("HAS_OFFSET", self.dropout.is_some_and(|dropout| dropout.needs(self.offset)).into())
            .define("HAS_ADDEND", (self.accumulates || self.residual.is_some()).into())
            .define("PITCHED", is_pitched.into())
    }

    fn queue(self, mut call: Call<'a>, out: ViewMut<'a, T>) -> Result<()> {
        let (gpu, settings) = (call.gpu(), self.f.settings()?);
        if self.accumulates && self.residual.is_some() {
            return Err(Error::argument("a chain adds either a residual or its output, and was asked for both"));
        }
        let out = call.write(if self.is_backward { "dx" } else { "y" }, out)?;
        let (x, dy) = (call.read_some("x", self.x)?, call.read_some("dy", self.dy)?);
        let (residual, like) = (call.read_some("residual", self.residual)?, x.unwrap_or(out));
        [dy, residual, Some(out)].iter().flatten().try_for_each(|array| array.must_be(like.shape()))?;
        let bias = Bias::on_device(self.bias, &mut call, like)?;
        self.dropout.iter().try_for_each(Dropout::check)?;
        if out.is_empty() {
            return Ok(());
        }

        let needs_indices = self.bias.is_some() || self.dropout.is_some();
        let mut flat = if needs_indices { Flat::in_row_major_order(out) } else { Flat::in_order_of(out) };
        let is_in_place = if self.is_backward { dy.is_none() } else { x.is_none() };
        let out = flat.output(&mut call, out, is_in_place || self.accumulates)?;
        let mut input = |array: Option<_>| array.map_or(Ok(out), |array| flat.input(&mut call, array));
        let dy = if self.is_backward { input(dy)? } else { Elements::default() };
        let (x, addend) = (if self.reads_x() { input(x)? } else { dy }, input(residual)?);

        let kernel = gpu.load(&self.variant(flat.is_pitched))?;
        let chain = Members::new(flat.is_pitched).elements(&[x, dy, addend, out]).with(bias);
        let chain = Dropout::append(self.dropout, self.offset, &mut call, chain)?.with(settings);
        let (tiles, config) = flat.grid(THREADS as usize * PACKS * 16 / size_of::<T>(), THREADS)?;
        // SAFETY: the arguments match the kernel's. The arrays have one shape, and are aligned if there are tiles. It
        // indexes the bias modulo its length, which is not zero.
        unsafe { launch!(gpu, kernel, config, chain, tiles, like.len()) }?;
        call.finish()
    }
}
