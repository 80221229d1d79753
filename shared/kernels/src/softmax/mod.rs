//! Softmax and log-softmax along the last dimension, and their gradients.

use cuda_kernels_runtime::{Program, SourceFile};
use cudarc::driver::LaunchConfig;

use crate::pitch::{DIVISOR, MATRIX_ROW, Matrix, PITCH, Passes, Rows};
use crate::{Float, Gpu, Result, View, ViewMut};

const HEADERS: &[SourceFile] = &[DIVISOR, PITCH, MATRIX_ROW];
const FORWARD: Program = program!("softmax.cu").headers(HEADERS).entry("on_chip");
/// The file of the backward pass.
pub const SOFTMAX_BACKWARD: Program = program!("softmax_backward.cu").headers(HEADERS).entry("backward_on_chip");

/// `y = exp(x) / Σ exp(x)` along the last dimension, for logits of any size.
///
/// As in PyTorch, −∞ gives 0, and a row becomes NaN throughout if it holds NaN or +∞, or nothing but −∞. Results below
/// 2⁻¹²⁶ may be 0.
pub fn softmax<'a, T: Float>(x: impl Into<View<'a, T>>) -> Softmax<'a, T> {
    Softmax { input: Some(x.into()), ..softmax_in_place() }
}

/// As [`softmax`], on the array that `run` is given.
pub fn softmax_in_place<'a, T: Float>() -> Softmax<'a, T> {
    Softmax { input: None, y: None, is_logarithm: false }
}

/// `dx = y · (dy − Σ y · dy)` along the last dimension, where `y` is what [`softmax`] gave.
pub fn softmax_backward<'a, T: Float>(y: impl Into<View<'a, T>>, dy: impl Into<View<'a, T>>) -> Softmax<'a, T> {
    Softmax { y: Some(y.into()), ..softmax(dy) }
}

/// As [`softmax_backward`]: the array that `run` is given holds `dy` before, and `dx` after.
pub fn softmax_backward_in_place<'a, T: Float>(y: impl Into<View<'a, T>>) -> Softmax<'a, T> {
    Softmax { y: Some(y.into()), ..softmax_in_place() }
}

/// `y = x − ln Σ exp(x)` along the last dimension: `softmax(x).log()`.
pub fn log_softmax<'a, T: Float>(x: impl Into<View<'a, T>>) -> Softmax<'a, T> {
    softmax(x).log()
}

/// `dx = dy − exp(y) · Σ dy`, where `y` is what [`log_softmax`] gave: `softmax_backward(y, dy).log()`.
pub fn log_softmax_backward<'a, T: Float>(y: impl Into<View<'a, T>>, dy: impl Into<View<'a, T>>) -> Softmax<'a, T> {
    softmax_backward(y, dy).log()
}

/// See [`softmax`] and [`softmax_backward`].
#[derive(Clone, Copy)]
#[must_use = "nothing happens until `run`"]
pub struct Softmax<'a, T> {
    /// `x` or `dy`, unless the output holds it.
    input: Option<View<'a, T>>,
    /// Only the backward pass has it.
    y: Option<View<'a, T>>,
    is_logarithm: bool,
}

impl<'a, T: Float> Softmax<'a, T> {
    /// Makes it log-softmax, or the gradient of that.
    pub fn log(self) -> Self {
        Self { is_logarithm: true, ..self }
    }

    /// Queues it. All the arrays have one shape, and a row has 2³⁰ elements at most.
    pub fn run(self, gpu: &'a Gpu, out: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let (mut call, names) = (gpu.call()?, if self.y.is_some() { ["dy", "dx"] } else { ["x", "y"] });
        let (y, input) = (call.read_some("y", self.y)?, call.read_some(names[0], self.input)?);
        let out = call.write(names[1], out.into())?;
        let like = y.or(input).unwrap_or(out);
        input.iter().chain([&out]).try_for_each(|array| array.must_be(like.shape()))?;
        let shape = Rows::of(like)?;
        if shape.is_empty() {
            return Ok(());
        }
        let (cols, out) = (shape.int_cols()?, shape.output(&mut call, out, input.is_none())?);
        let input = input.map_or(Ok(out), |input| shape.input(&mut call, input))?;
        let y = y.map(|y| shape.input(&mut call, y)).transpose()?;
        let (program, config) = self.variant(gpu, shape, &[input, out, y.unwrap_or_default()])?;
        let kernel = gpu.load(&program)?;
        // SAFETY: the arguments match each kernel's, and the variant and its grid were chosen for these matrices.
        unsafe {
            match y {
                Some(y) => launch!(gpu, kernel, config, y, input, out, shape.rows, cols),
                None => launch!(gpu, kernel, config, input, out, shape.rows, cols),
            }
        }?;
        call.finish()
    }

    /// The kernel that it runs on fresh arrays of this shape.
    #[doc(hidden)]
    pub fn program(&self, gpu: &Gpu, shape: [usize; 2]) -> Result<Program> {
        let shape = Rows::new::<T>(shape);
        Ok(self.variant(gpu, shape, &[shape.aligned()])?.0)
    }

    fn variant(&self, gpu: &Gpu, shape: Rows, matrices: &[Matrix]) -> Result<(Program, LaunchConfig)> {
        let (program, held) = if self.y.is_some() { (SOFTMAX_BACKWARD, 2) } else { (FORWARD, 1) };
        let program = program.define("LOGARITHM", self.is_logarithm.into());
        let (program, layout) = shape.variant(gpu, program, Passes::Several(held), matrices, &[])?;
        Ok((program, layout.config(shape.rows)?))
    }
}
