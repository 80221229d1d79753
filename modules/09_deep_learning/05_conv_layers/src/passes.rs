//! The launches of the direct, im2col and implicit GEMM rungs.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig};
use lesson::{Kernel, Result, grid};

use crate::ladder::Pass;
use crate::launch::{THREADS, Tile, launch, products, thread_each};
use crate::shape::Layer;
use crate::{Workspace, slices};

/// One pass, with its arrays as addresses on the device, in the order of [`Pass::arrays`].
///
/// Its methods are unsafe for one reason. The arrays must be live and have the shapes of the pass that the method
/// computes, and `kernel` must be that method's rung.
pub(crate) struct Job<'a> {
    pub stream: &'a Arc<CudaStream>,
    pub kernel: &'a Kernel,
    pub layer: Layer,
    pub a: CUdeviceptr,
    pub b: CUdeviceptr,
    /// Zero if there is none.
    pub bias: CUdeviceptr,
    pub result: CUdeviceptr,
}

impl Job<'_> {
    /// # Safety
    /// As for [`launch`].
    pub unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        config: LaunchConfig,
        arrays: &[CUdeviceptr],
        ints: &[i32],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { launch(self.stream, kernel, config, &self.layer.for_kernels(), arrays, ints) }
    }

    pub unsafe fn direct(&self, pass: Pass) -> Result<()> {
        let Self { kernel, a, b, bias, result, .. } = *self;
        let count = pass.arrays(&self.layer)[2].1.iter().product();
        let sharing = self.layer.pixels().clamp(1, THREADS as usize).next_multiple_of(32) as u32;
        // SAFETY: see `Job`.
        unsafe {
            match pass {
                Pass::Forward => self.launch(kernel, thread_each(count)?, &[a, b, bias, result], &[]),
                Pass::InputGradient => self.launch(kernel, thread_each(count)?, &[a, b, result], &[]),
                Pass::WeightGradient => self.launch(kernel, grid::blocks(count, sharing)?, &[a, b, result], &[]),
            }
        }
    }

    pub unsafe fn im2col(&self, workspace: &mut Workspace) -> Result<()> {
        let Self { stream, kernel, layer, a: x, b: w, result: y, .. } = *self;
        let ([columns], _guard) = workspace.parts::<f32, _>(stream, [layer.taps() * layer.pixels()])?;
        let size = [layer.filters, layer.output[0] * layer.output[1], layer.taps()];
        // SAFETY: see `Job`. `columns` has a matrix for each image.
        unsafe {
            self.launch(kernel, thread_each(layer.channels * layer.pixels())?, &[x, columns], &[])?;
            products(stream, [w, columns, y], layer.images, size, 0)
        }
    }

    pub unsafe fn implicit_forward(&self, product: [usize; 2]) -> Result<()> {
        let config = Tile::for_product(product).block_each(product, 1)?;
        // SAFETY: see `Job`.
        unsafe { self.launch(self.kernel, config, &[self.a, self.b, self.bias, self.result], &[]) }
    }

    /// `product` is that of the largest phase.
    pub unsafe fn implicit_input_gradient(&self, product: [usize; 2]) -> Result<()> {
        let Layer { input, stride, .. } = self.layer;
        let config =
            Tile::for_product(product).block_each(product, stride[0].min(input[0]) * stride[1].min(input[1]))?;
        // SAFETY: see `Job`.
        unsafe { self.launch(self.kernel, config, &[self.a, self.b, self.result], &[]) }
    }

    pub unsafe fn implicit_weight_gradient(&self, product: [usize; 2], workspace: &mut Workspace) -> Result<()> {
        let Self { stream, kernel, a: x, b: dy, result: dw, .. } = *self;
        let (tile, weights) = (Tile::for_product(product), product[0] * product[1]);
        let slices = slices::count(stream.context(), kernel, tile, tile.count(product), self.layer.pixels())?;
        let ([copies], _guard) = workspace.parts::<f32, _>(stream, [slices * weights])?;
        // SAFETY: see `Job`. `copies` has room for dw once for each slice.
        unsafe {
            self.launch(kernel, tile.block_each(product, slices)?, &[x, dy, copies], &[slices as i32])?;
            slices::add(stream, [copies, dw], weights, slices)
        }
    }
}
