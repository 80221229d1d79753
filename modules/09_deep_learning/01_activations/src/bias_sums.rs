//! A bias's gradient: a chain of launches, each of which leaves fewer rows of sums.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use lesson::{Float, Kernel, Result, Rung, check_buffer, grid};

use crate::bias::batch_of;

const THREADS: u32 = 256;
const PACK_BYTES: usize = 16;
const WARP: usize = 32;
/// About as many blocks as a large GPU runs at once. A fixed number keeps the sums' order the same on every GPU.
const BLOCKS: usize = 512;
/// The loads that a thread has on their way at once.
const LOADS: usize = 8;
/// The elements of a plane that a warp adds up.
const PIECE: usize = 4096;

/// `dbias[c] = Σ dy[row, c]`: the gradient of a [`Chain::bias`](crate::Chain::bias), from that of x + bias.
///
/// The sums are `f32` whatever `T` is, and the same input always gives the same bits. A tall `dy` needs a small
/// workspace, which comes from the stream's pool.
pub fn bias_gradient<T: Float>(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<T>,
    dbias: &mut impl DevicePtrMut<f32>,
) -> Result<()> {
    channel_bias_gradient(stream, dy, 1, dbias)
}

/// As [`bias_gradient`], for a [`Chain::channel_bias`](crate::Chain::channel_bias): `dy` has the shape
/// `[batch, dbias.len(), plane]`.
pub fn channel_bias_gradient<T: Float>(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<T>,
    plane: usize,
    dbias: &mut impl DevicePtrMut<f32>,
) -> Result<()> {
    let shape = [batch_of("dy", dy.len(), dbias.len(), plane)?, dbias.len(), plane];
    // SAFETY: it is the rung's own kernel.
    unsafe { BiasSums::new(BiasSums::<T>::RUNG.load(stream.context())?, stream, shape) }?.launch(dy, dbias)
}

/// The kernels and their workspace, for any number of gradients of one shape.
pub struct BiasSums<T> {
    stream: Arc<CudaStream>,
    column_sums: Kernel,
    later_sums: CudaFunction,
    plane_sums: CudaFunction,
    shape: [usize; 3],
    /// What each launch but the last leaves.
    levels: Vec<CudaSlice<f32>>,
    element: PhantomData<T>,
}

/// How a launch cuts a matrix into bands of rows. It does not depend on alignment, so neither do the levels' sizes.
#[derive(Clone, Copy)]
struct Bands {
    rows: usize,
    /// A block's threads along a row and down the rows.
    along: usize,
    down: usize,
    /// The rows that a thread adds up.
    depth: usize,
}

impl Bands {
    /// For dy itself: as few bands as keep the GPU busy.
    fn first<T>(rows: usize, cols: usize) -> Self {
        let packs = cols.div_ceil(PACK_BYTES / size_of::<T>()).max(1);
        let along = packs.min(WARP).next_power_of_two();
        let (down, wanted) = (THREADS as usize / along, (BLOCKS / packs.div_ceil(along)).max(1));
        Self { rows, along, down, depth: rows.div_ceil(down * wanted).next_multiple_of(LOADS).clamp(LOADS, 256) }
    }

    /// For sums of it. There is little to read, and that ends sooner if many threads share a column.
    fn later(rows: usize) -> Self {
        Self { rows, along: 8, down: THREADS as usize / 8, depth: 32 }
    }

    fn count(&self) -> usize {
        self.rows.div_ceil(self.down * self.depth)
    }
}

impl<T: Float> BiasSums<T> {
    /// Its variant of the file.
    pub const RUNG: Rung = lesson::rung!("bias_gradient.cu")
        .entry("column_sums")
        .of_type::<T>()
        .define("THREADS", THREADS as i64)
        .define("LOADS", LOADS as i64)
        .define("PIECE", PIECE as i64);

    /// # Safety
    /// The kernels of `kernel`'s file must take the parameters, and keep within the arrays, of [`Self::RUNG`]'s.
    pub unsafe fn new(kernel: Kernel, stream: &Arc<CudaStream>, shape: [usize; 3]) -> Result<Self> {
        let [batch, channels, plane] = shape;
        let mut rows =
            if plane == 1 { Bands::first::<T>(batch, channels).count() } else { batch * plane.div_ceil(PIECE) };
        let mut levels = Vec::new();
        while rows > 1 {
            // SAFETY: one launch writes all of it before the next reads it.
            levels.push(unsafe { stream.alloc(rows * channels) }?);
            rows = Bands::later(rows).count();
        }
        let (later_sums, plane_sums) = (kernel.function("later_sums")?, kernel.function("plane_sums")?);
        Ok(Self {
            stream: stream.clone(),
            column_sums: kernel,
            later_sums,
            plane_sums,
            shape,
            levels,
            element: PhantomData,
        })
    }

    /// Queues the launches.
    pub fn launch(&mut self, dy: &impl DevicePtr<T>, dbias: &mut impl DevicePtrMut<f32>) -> Result<()> {
        let (stream, [batch, channels, plane]) = (&self.stream, self.shape);
        check_buffer(stream, "dy", dy, self.shape)?;
        check_buffer(stream, "dbias", dbias, [channels])?;
        if channels == 0 {
            return Ok(());
        } else if dy.is_empty() {
            return Ok(stream.memset_zeros(dbias)?);
        }
        let ((dy, _reading), (dbias, _writing)) = (dy.device_ptr(stream), dbias.device_ptr_mut(stream));
        // The levels never leave this stream, which orders all uses of them.
        let sums: Vec<u64> = self.levels.iter().map(|level| level.device_ptr(stream).0).chain([dbias]).collect();
        if plane == 1 {
            self.sum_columns::<T>(&self.column_sums, dy, sums[0], Bands::first::<T>(batch, channels))?;
        } else {
            self.sum_planes(dy, sums[0])?;
        }
        for (level, pair) in self.levels.iter().zip(sums.windows(2)) {
            self.sum_columns::<f32>(&self.later_sums, pair[0], pair[1], Bands::later(level.len() / channels))?;
        }
        Ok(())
    }

    fn sum_columns<E>(&self, kernel: &CudaFunction, matrix: u64, sums: u64, bands: Bands) -> Result<()> {
        let (Bands { rows, along, down, depth }, cols) = (bands, self.shape[1]);
        let (packed, depth) = (is_packed::<E>(matrix, cols), depth as i32);
        let width = along * if packed { PACK_BYTES / size_of::<E>() } else { 1 };
        let blocks = grid::blocks(bands.count() * cols.div_ceil(width), THREADS)?;
        let config = LaunchConfig { block_dim: (along as u32, down as u32, 1), ..blocks };
        let mut builder = self.stream.launch_builder(kernel);
        // SAFETY: the arguments match the kernel's, `matrix` is rows × cols, and `sums` has a row for each band.
        unsafe { builder.arg(&matrix).arg(&sums).arg(&rows).arg(&cols).arg(&depth).arg(&packed).launch(config) }?;
        Ok(())
    }

    fn sum_planes(&self, dy: u64, sums: u64) -> Result<()> {
        let [batch, channels, plane] = self.shape;
        let (warps, packed) = (batch * channels * plane.div_ceil(PIECE), is_packed::<T>(dy, plane));
        let config = grid::blocks(warps.div_ceil(THREADS as usize / WARP), THREADS)?;
        let mut builder = self.stream.launch_builder(&self.plane_sums);
        // SAFETY: the arguments match the kernel's, dy has this shape, and `sums` has an element for each warp.
        unsafe { builder.arg(&dy).arg(&sums).arg(&batch).arg(&channels).arg(&plane).arg(&packed).launch(config) }?;
        Ok(())
    }
}

/// Whether every run of `length` elements from `address` on is aligned.
fn is_packed<E>(address: u64, length: usize) -> bool {
    address.is_multiple_of(PACK_BYTES as u64) && (length * size_of::<E>()).is_multiple_of(PACK_BYTES)
}
