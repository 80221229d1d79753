//! The building blocks of the model, each with its backward pass. Gradients of parameters are added up, in FP32.
//!
//! Unfused, every bias, activation and residual is a pass over memory of its own. Fused, it is the epilogue of the matmul
//! before it: done to the result while that is still in registers.

use cuda_kernels::*;

use crate::config::Config;
use crate::parameters::Affine;

pub struct Blocks<'a> {
    pub gpu: &'a Gpu,
    pub config: Config,
    pub fuses: bool,
}

type Weights<'a, T> = Affine<View<'a, T>>;
type Gradients<'a> = Affine<ViewMut<'a, f32>>;

impl Blocks<'_> {
    /// y = x · weight + bias
    pub fn linear<T: Float>(&self, x: &Array<T>, w: Weights<T>, y: &mut Array<T>) -> Result<()> {
        if self.fuses {
            return matmul(x, w.weight).bias(w.bias).run(self.gpu, y);
        }
        matmul(x, w.weight).run(self.gpu, &mut *y)?;
        activation_in_place(Activation::Identity).bias(w.bias).run(self.gpu, y)
    }

    /// y = linear(x) + residual
    pub fn linear_plus<T: Float>(
        &self,
        x: &Array<T>,
        w: Weights<T>,
        residual: &Array<T>,
        y: &mut Array<T>,
    ) -> Result<()> {
        if self.fuses {
            return matmul(x, w.weight).bias(w.bias).plus(residual).run(self.gpu, y);
        }
        self.linear(x, w, y)?;
        add_in_place(residual).run(self.gpu, y)
    }

    /// before = linear(x), and y = gelu(before)
    pub fn linear_gelu<T: Float>(
        &self,
        x: &Array<T>,
        w: Weights<T>,
        before: &mut Array<T>,
        y: &mut Array<T>,
    ) -> Result<()> {
        let gelu = self.config.activation;
        if self.fuses {
            return matmul(x, w.weight).bias(w.bias).activation(gelu).keep_before(before).run(self.gpu, y);
        }
        self.linear(x, w, before)?;
        activation(gelu, &*before).run(self.gpu, y)
    }

    /// dweight += xᵀ · dy, dbias += the sum of dy's rows, and dx = dy · weightᵀ. If x is `gelu(before)`, dx goes on
    /// through that too.
    pub fn linear_backward<T: Float>(
        &self,
        (x, before): (&Array<T>, Option<&Array<T>>),
        (w, dw): (Weights<T>, Gradients),
        dy: &Array<T>,
        dx: &mut Array<T>,
    ) -> Result<()> {
        let (gpu, gelu) = (self.gpu, self.config.activation);
        sum_rows(dy).accumulate().run(gpu, dw.bias)?;
        matmul(x.t(), dy).accumulate().run(gpu, dw.weight)?;
        let product = matmul(dy, w.weight.t());
        match before {
            None => product.run(gpu, dx),
            Some(before) if self.fuses => product.activation_gradient(gelu, before).run(gpu, dx),
            Some(before) => {
                product.run(gpu, &mut *dx)?;
                activation_backward_in_place(gelu, before).run(gpu, dx)
            }
        }
    }

    /// Keeps each row's mean and variance for the backward pass.
    pub fn norm<T: Float>(&self, x: &Array<T>, w: Weights<T>, normed: &mut Normed<T>) -> Result<()> {
        let norm = layer_norm(x).weight(w.weight).bias(w.bias).epsilon(self.config.epsilon as f32);
        norm.statistics(&mut normed.statistics).run(self.gpu, &mut normed.y)
    }

    /// Adds to `dx`, which already holds what came back along the residual stream.
    pub fn norm_backward<T: Float>(
        &self,
        (x, normed): (&Array<T>, &Normed<T>),
        (w, dw): (Weights<T>, Gradients),
        dy: &Array<T>,
        dx: &mut Array<T>,
    ) -> Result<()> {
        let norm = layer_norm_backward(x, &normed.statistics, dy).weight(w.weight).epsilon(self.config.epsilon as f32);
        norm.dweight(dw.weight).dbias(dw.bias).accumulate().accumulate_dx().run(self.gpu, dx)
    }
}

/// The result of a LayerNorm.
pub struct Normed<T> {
    pub y: Array<T>,
    statistics: Array<f32>,
}

impl<T: Float> Normed<T> {
    pub fn new(gpu: &Gpu, rows: usize, width: usize) -> Result<Self> {
        Ok(Self { y: gpu.zeros([rows, width])?, statistics: gpu.zeros([2, rows])? })
    }
}

/// Rows of `parts` × heads × head size, one for each token, as attention takes them: batch × heads × tokens × head size.
/// Nothing moves.
pub fn as_heads<T: Float, A, const PARTS: usize>(
    rows: ViewOf<'_, T, A>,
    batch: usize,
    heads: usize,
) -> Result<[ViewOf<'_, T, A>; PARTS]> {
    let (tokens, head_size) = (rows.shape()[0] / batch, rows.shape()[1] / PARTS / heads);
    rows.reshape([batch, tokens, PARTS * heads, head_size])?.permute([0, 2, 1, 3])?.split(1, [heads; PARTS])
}
