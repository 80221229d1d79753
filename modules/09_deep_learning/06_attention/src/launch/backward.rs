//! The backward rungs.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, PushKernelArg};
use lesson::{Float, Kernel, Result, Rung, grid, rung};
use tensor_cores::tensor_map::TensorMaps;

use super::arguments::{Arguments, LOADED_ROWS, STORED_ROWS, Side};
use super::{Cores, HOPPER_SHARED_BYTES, plain_bytes, specialize, tile_bytes};
use crate::Attention;

/// `RowTerms::ROWS` in `backward.cuh`.
const TERM_ROWS: usize = 64;

/// A backward rung. All but `Tiled` take only 16-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backward {
    Tiled,
    MmaSync,
    Wgmma,
}

/// A backward rung with its temporary memory.
pub struct BackwardPlan<'a> {
    method: Backward,
    kernel: Kernel,
    attention: &'a Attention<'a>,
    terms: CudaSlice<f32>,
    /// dQ in `f32`, for the rung that adds it up in memory.
    shares: Option<CudaSlice<f32>>,
}

/// `Arrays` in `backward.cuh`.
#[repr(C)]
struct Arrays([CUdeviceptr; 9]);

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Arrays {}

impl Backward {
    pub(crate) fn best<T: Float>(context: &CudaContext) -> Result<Self> {
        Ok(match Cores::best::<T>(context)? {
            Cores::Plain => Self::Tiled,
            Cores::Mma => Self::MmaSync,
            Cores::Wgmma => Self::Wgmma,
        })
    }

    /// The rungs that take `T`, slowest first.
    pub fn ladder<T: Float>() -> &'static [Self] {
        if size_of::<T>() > 2 { &[Self::Tiled] } else { &[Self::Tiled, Self::MmaSync, Self::Wgmma] }
    }

    pub fn rung<T: Float>(self, attention: &Attention) -> Rung {
        let rung = match self {
            Self::Tiled => rung!("6_tiled_backward.cu"),
            Self::MmaSync => rung!("7_mma_backward.cu").needs(8, 0),
            Self::Wgmma => rung!("8_wgmma_backward.cu").only_on(9, 0),
        };
        specialize::<T>(rung, attention)
    }

    /// # Safety
    /// `kernel` must be [`Self::rung`] for this description and the type given to [`BackwardPlan::launch`], or a file
    /// that is launched as that is.
    pub unsafe fn plan<'a>(
        self,
        kernel: Kernel,
        stream: &Arc<CudaStream>,
        attention: &'a Attention<'a>,
    ) -> Result<BackwardPlan<'a>> {
        attention.check()?;
        let rows = attention.all_heads() * attention.queries.next_multiple_of(TERM_ROWS);
        // SAFETY: each launch writes all of both before it reads them.
        let allocate = |columns: usize| unsafe { stream.alloc::<f32>(rows * columns) };
        let shares = (self == Self::Wgmma).then(|| allocate(attention.head_size)).transpose()?;
        Ok(BackwardPlan { method: self, kernel, attention, terms: allocate(2)?, shares })
    }
}

impl BackwardPlan<'_> {
    pub fn launch<T: Float>(
        &mut self,
        [q, k, v, out, d_out]: [&dyn DevicePtr<T>; 5],
        log_sum_exp: &dyn DevicePtr<f32>,
        [dq, dk, dv]: [&mut dyn DevicePtrMut<T>; 3],
    ) -> Result<()> {
        let Self { method, kernel, attention, terms, shares } = self;
        let stream = terms.stream().clone();
        let mut arguments = Arguments::new(&stream, attention)?;
        let [q, k, v] = arguments.read_qkv([q, k, v])?;
        let (out, d_out) = (arguments.read("out", Side::Queries, out)?, arguments.read("d_out", Side::Queries, d_out)?);
        let (log_sum_exp, dq) = (arguments.read_log_sum_exp(log_sum_exp)?, arguments.write("dq", Side::Queries, dq)?);
        let (dk, dv) = (arguments.write("dk", Side::Keys, dk)?, arguments.write("dv", Side::Keys, dv)?);
        let (problem, arrays) = (&arguments.problem, Arrays([q, k, v, out, d_out, log_sum_exp, dq, dk, dv]));

        let tiles = |tokens: usize, rows: usize| attention.all_heads() * tokens.div_ceil(rows);
        let (prepare, for_terms) =
            (kernel.function("prepare")?, grid::blocks(tiles(attention.queries, TERM_ROWS), 256)?);
        // SAFETY: the buffers have the problem's sizes, and `plan` was given the right kernel.
        unsafe { stream.launch_builder(&prepare).arg(problem).arg(&arrays).arg(&mut *terms).launch(for_terms) }?;

        let Some(shares) = shares else {
            let (rows, shared_bytes) = match method {
                Backward::Tiled => (24, plain_bytes(2 * (24 + 32), attention)),
                _ => (64, tile_bytes(2 * (64 + 2 * 32), attention)),
            };
            let query_gradients = kernel.function("query_gradients")?;
            for (function, tokens) in [(&**kernel, attention.keys), (&query_gradients, attention.queries)] {
                let config = grid::blocks_with_shared(function, tiles(tokens, rows), 128, shared_bytes)?;
                // SAFETY: as for `prepare`.
                unsafe { stream.launch_builder(function).arg(problem).arg(&arrays).arg(&*terms).launch(config) }?;
            }
            return Ok(());
        };

        let maps = TensorMaps([
            arguments.map(q, Side::Queries, LOADED_ROWS)?,
            arguments.map(k, Side::Keys, LOADED_ROWS)?,
            arguments.map(v, Side::Keys, LOADED_ROWS)?,
            arguments.map(d_out, Side::Queries, LOADED_ROWS)?,
            arguments.map(dk, Side::Keys, STORED_ROWS)?,
            arguments.map(dv, Side::Keys, STORED_ROWS)?,
        ]);
        let config = grid::blocks_with_shared(kernel, tiles(attention.keys, 128), 384, HOPPER_SHARED_BYTES)?;
        let round_shares = kernel.function("round_shares")?;
        let for_shares = grid::blocks(tiles(attention.queries, TERM_ROWS), 4 * attention.head_size as u32)?;
        stream.memset_zeros(shares)?;
        // SAFETY: as for `prepare`.
        unsafe {
            stream.launch_builder(kernel).arg(&maps).arg(problem).arg(&*terms).arg(&mut *shares).launch(config)?;
            stream.launch_builder(&round_shares).arg(problem).arg(&arrays).arg(&*shares).launch(for_shares)?;
        }
        Ok(())
    }
}
