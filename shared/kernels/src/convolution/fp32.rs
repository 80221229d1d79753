//! The launches of the FP32 kernels. They take dense arrays with the channels first, so any others are copied.

use cuda_kernels_runtime::{ElementType, Kernel, Layout, grid};
use cudarc::driver::{CudaFunction, LaunchConfig};

use super::layer::{Layer, launch};
use super::plan::{Method, Pass, Plan};
use super::winograd;
use crate::column_sum::column_sums;
use crate::handle::{Call, Operand};
use crate::{Result, copy};

/// One pass, whose arrays are given as addresses on the device, in the order of [`Pass::arrays`].
///
/// The functions that take it are unsafe for one reason. The arrays must be live, dense and in FP32, with the shapes
/// of the pass that the function computes, and `kernel` must be that pass's program.
pub struct Job<'c, 'a> {
    pub call: &'c mut Call<'a>,
    pub kernel: Kernel,
    pub layer: Layer,
}

impl Job<'_, '_> {
    /// # Safety
    /// As for [`launch`].
    pub unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        config: LaunchConfig,
        arrays: &[u64],
        ints: &[i32],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { launch(self.call.gpu(), kernel, config, &self.layer.for_kernels(), arrays, ints) }
    }
}

/// The address of an input if it is dense and in FP32, and else that of such a copy.
pub fn input(call: &mut Call, array: Operand) -> Result<u64> {
    let dense = stand_in(call, array)?;
    if let Some(dense) = dense {
        // SAFETY: both are the call's, are floats and have one shape.
        unsafe { copy::queue(call.gpu(), array, dense) }?;
    }
    Ok(dense.unwrap_or(array).address)
}

fn stand_in(call: &mut Call, array: Operand) -> Result<Option<Operand>> {
    let is_followed = array.element == ElementType::F32 && array.layout.is_dense();
    (!is_followed).then(|| call.temporary(array.name, ElementType::F32, Layout::dense(array.shape())?)).transpose()
}

/// Queues y or dx.
///
/// # Safety
/// The plan must have no obstacle and not use tensor cores, and the arrays must be the call's, with its shapes.
pub unsafe fn images(call: &mut Call, plan: &Plan, [a, w, home]: [Operand; 3], bias: Option<Operand>) -> Result<()> {
    let (gpu, layer @ Layer { input: size, stride, .. }) = (call.gpu(), plan.layer);
    let (a, w, bias) = (input(call, a)?, input(call, w)?, bias.map_or(Ok(0), |bias| input(call, bias))?);
    let staged = stand_in(call, home)?;
    let (result, tile) = (staged.unwrap_or(home).address, plan.tile());
    let job = &mut Job { call, kernel: gpu.load(&plan.program())?, layer };
    // SAFETY: the caller's promise, and the arrays are now as `Job` wants them.
    unsafe {
        match (plan.pass, plan.method) {
            (Pass::Forward, Method::Winograd) => winograd::forward(job, [a, w, bias, result]),
            (Pass::Forward, Method::FewChannels) => {
                // As in 5_few_channels.cu.
                let blocks = layer.pixels().div_ceil(128) * layer.filters.div_ceil(16);
                job.launch(&job.kernel, grid::blocks(blocks, 128)?, &[a, w, bias, result], &[])
            }
            (Pass::Forward, _) => {
                job.launch(&job.kernel, tile.block_each(plan.product(), 1)?, &[a, w, bias, result], &[])
            }
            (_, Method::FewChannels) => {
                let blocks = (layer.images * plan.cell().in_a_plane(&layer)).div_ceil(32);
                let shares = (32 * gpu.multiprocessors() / blocks.max(1)).min(layer.filters).clamp(2, 8);
                let config = LaunchConfig { block_dim: (32, shares as u32, 1), ..grid::blocks(blocks, 32)? };
                job.launch(&job.kernel, config, &[a, w, result], &[])
            }
            (_, Method::Winograd) => winograd::input_gradient(job, [a, w, result]),
            _ => {
                let phases = stride[0].min(size[0]) * stride[1].min(size[1]);
                job.launch(&job.kernel, tile.block_each(plan.product(), phases)?, &[a, w, result], &[])
            }
        }?;
        staged.map_or(Ok(()), |staged| copy::queue(gpu, staged, home))
    }
}

/// Queues dw, or adds it to what is there.
///
/// # Safety
/// As for [`images`].
pub unsafe fn weights(call: &mut Call, plan: &Plan, [x, dy, dw]: [Operand; 3], accumulate: bool) -> Result<()> {
    let (gpu, x, dy) = (call.gpu(), input(call, x)?, input(call, dy)?);
    let (dw, bytes) = (call.dense_output_at(dw, 1, accumulate)?, dw.len() * size_of::<f32>());
    let job = &mut Job { call, kernel: gpu.load(&plan.program())?, layer: plan.layer };
    // SAFETY: the caller's promise, and the arrays are now as `Job` wants them. `copies` has a dw for each slice.
    unsafe {
        let (copies, slices) = match plan.method {
            Method::Winograd if dw.element == ElementType::F32 && !accumulate => {
                return winograd::weight_gradient(job, [x, dy, dw.address]);
            }
            Method::Winograd => {
                let only_copy = job.call.scratch(bytes)?;
                winograd::weight_gradient(job, [x, dy, only_copy])?;
                (only_copy, 1)
            }
            _ => {
                let (product, tile) = (plan.product(), plan.tile());
                let slices = tile.slices(gpu, &job.kernel, product, 1, plan.layer.pixels())?;
                let copies = job.call.scratch(slices * bytes)?;
                job.launch(&job.kernel, tile.block_each(product, slices)?, &[x, dy, copies], &[slices as i32])?;
                (copies, slices)
            }
        };
        column_sums(gpu, copies, [slices, dw.len()], &[dw.address], dw.element, accumulate)
    }
}
