//! Launches the kernels of BatchNorm.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtrMut, DeviceRepr, LaunchConfig, PushKernelArg};
use lesson::{Error, Float, Kernel, Result, Rung, grid, rung};

use crate::job::{Job, THREADS, scratch, with_headers};

pub const FORWARD: Rung = with_headers(rung!("8_sliced.cu"));
pub const BACKWARD: Rung = with_headers(rung!("9_sliced_backward.cu"));

/// Shorter planes are read across channels.
const LEAST_LONG_PLANE: usize = 8;
/// The floats in `Moments`, and in `Sums`.
const MOMENTS: usize = 3;
const SUMS: usize = 2;

/// `Shape` in `channels.cuh`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    batch: usize,
    channels: i32,
    plane: i32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Shape {}

impl Shape {
    pub fn new([batch, channels, plane]: [usize; 3]) -> Result<Self> {
        let [channels, plane] = grid::as_ints([channels, plane])?;
        Ok(Self { batch, channels, plane })
    }

    /// Fails as PyTorch does, because one value has no unbiased variance.
    pub fn check_for_training(&self) -> Result<()> {
        if self.batch == 1 && self.plane == 1 {
            return Err(Error::input("training BatchNorm needs more than one value in each channel"));
        }
        Ok(())
    }

    /// The variant of [`FORWARD`] or [`BACKWARD`] for `job`'s addresses. The array must not be empty.
    pub fn plan<T: Float>(self, rung: Rung, job: &Job) -> Result<Plan> {
        let (channels, plane) = (self.channels as usize, self.plane as usize);
        // The widest pack divides a plane's bytes and every address.
        let all_bits = job.x | job.y | job.dy | job.dx | (plane * size_of::<T>()) as u64 | 16;
        let width = (1 << all_bits.trailing_zeros()) / size_of::<T>();
        let short_plane = if plane < LEAST_LONG_PLANE { plane } else { 0 };
        let packs = if width >= 4 {
            4
        } else if plane == 1 {
            16
        } else {
            8
        };
        let block_channels = if short_plane > 0 { channels.next_power_of_two().min(32) } else { 1 };
        let slices = (self.batch * plane).div_ceil(THREADS as usize / block_channels * packs * width);

        let rung = rung.of_type::<T>().define("THREADS", THREADS.into()).define("WIDTH", width as i64);
        let rung = rung.define("PACKS", packs as i64).define("BLOCK_CHANNELS", block_channels as i64);
        let rung = rung.define("SHORT_PLANE", short_plane as i64);
        let config = grid::blocks(slices * channels.div_ceil(block_channels), THREADS)?;
        Ok(Plan { rung, shape: self, slices, config })
    }
}

/// A rung that works in slices.
#[derive(Clone, Copy)]
pub struct Plan {
    pub rung: Rung,
    shape: Shape,
    slices: usize,
    config: LaunchConfig,
}

impl Plan {
    /// Normalizes with the statistics that `job` gives.
    ///
    /// # Safety
    /// `kernel` must be this variant of [`FORWARD`], and `job`'s arrays as the plan was made for.
    pub unsafe fn normalize(&self, stream: &CudaStream, kernel: &Kernel, job: &Job) -> Result<()> {
        let mut launch = stream.launch_builder(kernel);
        launch.arg(&job.x).arg(&job.y).arg(&job.weight).arg(&job.bias).arg(&job.statistics);
        // SAFETY: these are its parameters, and the caller vouches for the arrays.
        unsafe { launch.arg(&self.shape).arg(&job.epsilon).launch(self.config) }?;
        Ok(())
    }
}

/// The three kernels of such a rung, and room for what they hand on.
pub struct Sliced {
    plan: Plan,
    first: CudaFunction,
    merge: CudaFunction,
    last: Kernel,
    for_each_channel: LaunchConfig,
    /// Each slice's result. For the gradients, each channel's totals come before them.
    scratch: CudaSlice<f32>,
}

impl Sliced {
    /// `kernel` is what `plan.rung` compiled to.
    pub fn new(stream: &Arc<CudaStream>, plan: Plan, kernel: Kernel) -> Result<Self> {
        let channels = plan.shape.channels as usize;
        let (first, floats) = if plan.rung.name() == FORWARD.name() {
            ("measure", MOMENTS * plan.slices)
        } else {
            ("sum_slices", SUMS * (1 + plan.slices))
        };
        let (first, merge) = (kernel.function(first)?, kernel.function("merge")?);
        let (for_each_channel, scratch) = (grid::blocks(channels, THREADS)?, scratch(stream, channels * floats)?);
        Ok(Self { plan, first, merge, last: kernel, for_each_channel, scratch })
    }

    /// # Safety
    /// The plan must be of [`FORWARD`], and `job`'s arrays as it was made for.
    pub unsafe fn train(&mut self, job: &Job) -> Result<()> {
        let (stream, Plan { shape, slices, config, .. }) = (self.scratch.stream().clone(), self.plan);
        let (partial, _writing) = self.scratch.device_ptr_mut(&stream);
        let (mut measure, mut merge) = (stream.launch_builder(&self.first), stream.launch_builder(&self.merge));
        measure.arg(&job.x).arg(&partial).arg(&shape);
        merge.arg(&partial).arg(&slices).arg(&job.statistics).arg(&job.running).arg(&job.momentum);
        // SAFETY: these are their parameters, `partial` has room for every slice, and the caller vouches for the rest.
        unsafe {
            measure.launch(config)?;
            merge.launch(self.for_each_channel)?;
            self.plan.normalize(&stream, &self.last, job)
        }
    }

    /// `frozen` says that the statistics were not computed from x.
    ///
    /// # Safety
    /// The plan must be of [`BACKWARD`], and `job`'s arrays as it was made for.
    pub unsafe fn backward(&mut self, job: &Job, frozen: bool) -> Result<()> {
        let (stream, Plan { shape, slices, config, .. }) = (self.scratch.stream().clone(), self.plan);
        let (totals, _writing) = self.scratch.device_ptr_mut(&stream);
        let partial = totals + (shape.channels as usize * SUMS * size_of::<f32>()) as u64;
        if !frozen || job.wants_parameter_gradients() {
            let (mut sum, mut merge) = (stream.launch_builder(&self.first), stream.launch_builder(&self.merge));
            sum.arg(&job.x).arg(&job.dy).arg(&job.statistics).arg(&partial).arg(&shape).arg(&job.epsilon);
            merge.arg(&partial).arg(&slices).arg(&totals).arg(&job.dweight).arg(&job.dbias).arg(&job.accumulate);
            // SAFETY: as in `train`.
            unsafe { sum.launch(config).and_then(|_| merge.launch(self.for_each_channel)) }?;
        }
        let totals = if frozen { 0 } else { totals };
        let mut launch = stream.launch_builder(&self.last);
        launch.arg(&job.x).arg(&job.dy).arg(&job.weight).arg(&job.statistics).arg(&totals).arg(&job.dx);
        // SAFETY: likewise, and the totals have been written unless they are null.
        unsafe { launch.arg(&shape).arg(&job.epsilon).arg(&job.accumulate).launch(config) }?;
        Ok(())
    }
}
