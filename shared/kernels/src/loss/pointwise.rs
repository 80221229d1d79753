//! The losses with a term for each element: mean squared error and KL divergence.

use cuda_kernels_runtime::Program;

use super::LOSS_HEADERS;
use super::reduction::{Options, loss_options};
use crate::pitch::{Elements, Flat, Members};
use crate::{Float, Gpu, Result, Scalar, View, ViewMut};

const THREADS: u32 = 256;
const PACKS: usize = 2;
/// The file of every [`PointwiseLoss`].
pub const POINTWISE: Program =
    program!("pointwise.cu").headers(LOSS_HEADERS).define("THREADS", THREADS as i64).define("PACKS", PACKS as i64);

/// `(x − target)²`.
pub fn mse<'a, T: Float>(x: impl Into<View<'a, T>>, target: impl Into<View<'a, T>>) -> PointwiseLoss<'a, T> {
    PointwiseLoss { entry: "mse", x: x.into(), target: target.into(), dx: None, options: Options::DEFAULT }
}

/// `target · (ln target − x)`, where `x` is a log-probability and the target a probability. A target of 0 gives 0,
/// unless `x` is not finite.
pub fn kl_div<'a, T: Float>(x: impl Into<View<'a, T>>, target: impl Into<View<'a, T>>) -> PointwiseLoss<'a, T> {
    PointwiseLoss { entry: "kl_div", ..mse(x, target) }
}

/// `exp(target) · (target − x)`, where both are log-probabilities: PyTorch's `log_target=True`.
pub fn kl_div_of_logs<'a, T: Float>(x: impl Into<View<'a, T>>, target: impl Into<View<'a, T>>) -> PointwiseLoss<'a, T> {
    PointwiseLoss { entry: "kl_div_of_logs", ..mse(x, target) }
}

/// See [`mse`], [`kl_div`] and [`kl_div_of_logs`].
#[must_use = "nothing happens until `run`"]
pub struct PointwiseLoss<'a, T> {
    entry: &'static str,
    x: View<'a, T>,
    target: View<'a, T>,
    dx: Option<ViewMut<'a, T>>,
    options: Options<'a>,
}

impl<'a, T: Float> PointwiseLoss<'a, T> {
    loss_options!();

    /// Writes the gradient of `x` too.
    pub fn gradient(self, dx: impl Into<ViewMut<'a, T>>) -> Self {
        Self { dx: Some(dx.into()), ..self }
    }

    /// Queues it. `loss` has one element, or without a reduction the shape of `x`.
    pub fn run(mut self, gpu: &'a Gpu, loss: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, target) = (call.read("x", self.x)?, call.read("target", self.target)?);
        let (dx, loss) = (call.write_some("dx", self.dx.take())?, call.write("loss", loss.into())?);
        dx.iter().chain([&target]).try_for_each(|array| array.must_be(x.shape()))?;
        // Without a reduction, the kernel reads a `dloss` for each term.
        if let Scalar::Device(one) = self.options.dloss
            && one.len() == 1
            && !self.options.reduces()
        {
            self.options.dloss = Scalar::Device(one.reshape([])?.broadcast(x.shape())?);
        }
        let (outcome, n) = (self.options.prepare(&mut call, x.shape(), loss)?, x.len());

        let (mut losses, mut blocks) = (0, 0);
        if n > 0 {
            let mut flat =
                if outcome.reduces { Flat::in_order_of(dx.unwrap_or(x)) } else { Flat::in_row_major_order(x) };
            let inputs = [flat.input(&mut call, x)?, flat.input(&mut call, target)?];
            let dx = dx.map_or(Ok(Elements::default()), |dx| flat.output(&mut call, dx, false))?;
            if !outcome.reduces {
                flat.also_at(outcome.loss);
                flat.also_at(if outcome.has_each_dloss { outcome.dloss } else { 0 });
            }
            let widest = if outcome.reduces { size_of::<T>() } else { size_of::<f32>() };
            let (tiles, config) = flat.grid(THREADS as usize * PACKS * 16 / widest, THREADS)?;
            blocks = config.grid_dim.0 as usize;
            losses = outcome.room_for(&mut call, blocks)?;

            let arrays = Members::new(flat.is_pitched).elements(&inputs).with([outcome.dloss, losses]).elements(&[dx]);
            let arrays = arrays.with(n).with(tiles).with(outcome.divisor.recip());
            let kernel = gpu.load(&self.variant(flat.is_pitched))?;
            // SAFETY: that is `Arrays` of pointwise.cu. The shapes were checked, what is read in packs is aligned if
            // there are tiles, and `losses` has a float for each block, or for each term.
            unsafe { launch!(gpu, kernel, config, arrays) }?;
        }
        // SAFETY: each block has left a sum.
        unsafe { outcome.reduce(&mut call, losses, blocks, 0) }?;
        call.finish()
    }

    /// The kernel that it runs on dense arrays.
    #[doc(hidden)]
    pub fn program(&self) -> Program {
        self.variant(false)
    }

    fn variant(&self, is_pitched: bool) -> Program {
        let program = self.options.specialize(POINTWISE).entry(self.entry).of_type::<T>();
        program.define("REDUCES", self.options.reduces().into()).define("PITCHED", is_pitched.into())
    }
}
