//! The forward rungs that keep the scores on chip.

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DevicePtrMut, PushKernelArg};
use lesson::{Float, Kernel, Result, Rung, grid, rung};
use tensor_cores::tensor_map::TensorMaps;

use super::arguments::{Arguments, LOADED_ROWS, STORED_ROWS, Side};
use super::{Cores, HOPPER_SHARED_BYTES, plain_bytes, specialize, tile_bytes};
use crate::Attention;

/// A forward rung. All but `Tiled` take only 16-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forward {
    Tiled,
    MmaSync,
    Wgmma,
    Overlapped,
}

impl Forward {
    pub(crate) fn best<T: Float>(context: &CudaContext) -> Result<Self> {
        Ok(match Cores::best::<T>(context)? {
            Cores::Plain => Self::Tiled,
            Cores::Mma => Self::MmaSync,
            Cores::Wgmma => Self::Overlapped,
        })
    }

    /// The rungs that take `T`, slowest first.
    pub fn ladder<T: Float>() -> &'static [Self] {
        if size_of::<T>() > 2 { &[Self::Tiled] } else { &[Self::Tiled, Self::MmaSync, Self::Wgmma, Self::Overlapped] }
    }

    pub fn rung<T: Float>(self, attention: &Attention) -> Rung {
        let rung = match self {
            Self::Tiled => rung!("2_tiled.cu"),
            Self::MmaSync => rung!("3_mma_sync.cu").needs(8, 0),
            Self::Wgmma => rung!("4_wgmma.cu").entry("wgmma_tma").only_on(9, 0),
            Self::Overlapped => {
                rung!("5_overlapped.cu").only_on(9, 0).define("MASKED", attention.mask.is_some().into())
            }
        };
        specialize::<T>(rung, attention)
    }

    /// # Safety
    /// `kernel` must be [`Self::rung`] for this type and description, or a file that is launched as that is.
    pub unsafe fn launch<T: Float>(
        self,
        kernel: &Kernel,
        stream: &CudaStream,
        attention: &Attention,
        qkv: [&dyn DevicePtr<T>; 3],
        out: &mut dyn DevicePtrMut<T>,
        log_sum_exp: &mut dyn DevicePtrMut<f32>,
    ) -> Result<()> {
        let mut arguments = Arguments::new(stream, attention)?;
        let [q, k, v] = arguments.read_qkv(qkv)?;
        let (out, log_sum_exp) =
            (arguments.write("out", Side::Queries, out)?, arguments.write_log_sum_exp(log_sum_exp)?);

        let tiles = |queries: usize| attention.all_heads() * attention.queries.div_ceil(queries);
        let (blocks, threads, shared_bytes) = match self {
            Self::Tiled => (tiles(24), 128, plain_bytes(24 + 2 * 32, attention)),
            Self::MmaSync => (tiles(64), 128, tile_bytes(3 * 64, attention)),
            Self::Wgmma => (tiles(128), 256, HOPPER_SHARED_BYTES),
            Self::Overlapped => (tiles(128).min(grid::multiprocessors(stream.context())?), 384, HOPPER_SHARED_BYTES),
        };
        let config = grid::blocks_with_shared(kernel, blocks, threads, shared_bytes)?;

        let maps;
        let mut launch = stream.launch_builder(kernel);
        if matches!(self, Self::Wgmma | Self::Overlapped) {
            maps = TensorMaps([
                arguments.map(q, Side::Queries, LOADED_ROWS)?,
                arguments.map(k, Side::Keys, LOADED_ROWS)?,
                arguments.map(v, Side::Keys, LOADED_ROWS)?,
                arguments.map(out, Side::Queries, STORED_ROWS)?,
            ]);
            launch.arg(&maps).arg(&arguments.problem);
        } else {
            launch.arg(&arguments.problem).arg(&q).arg(&k).arg(&v).arg(&out);
        }
        // SAFETY: the buffers have the problem's sizes, and the caller vouches for the kernel.
        unsafe { launch.arg(&log_sum_exp).launch(config) }?;
        Ok(())
    }
}
