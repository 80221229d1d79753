//! Launches the main loops. They count in bytes, so this serves every type of element, and the later lessons too.

use std::sync::Arc;

pub use cuda_kernels::tensor_core::HEADERS;
use cuda_kernels::tensor_core::tensor_map::{ALIGNMENT, Matrix, TensorMaps};
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, PushKernelArg, result};
use lesson::{Error, Result, Rung, check_buffer, grid, rung};

use crate::MAX_DIMENSION;

const PAD_ROWS: Rung = rung!("pad_rows.cu");
const TILE: usize = 128;
const CLUSTER: usize = 2;
const WARP_ROWS: usize = 16;

/// How a kernel is launched. Its file's first comment says the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loop {
    /// 256 threads for each 128 × 128 tile, with no dynamic shared memory.
    Plain,
    /// `MmaLoop`.
    Mma,
    /// `4_wgmma.cu`.
    Wgmma,
    /// `HopperLoop`.
    Hopper,
    /// `HopperLoop` with `PROMOTE`.
    HopperPromoting,
}

/// A rung and its loop.
#[derive(Clone, Copy, Debug)]
pub struct LoopRung {
    /// The kernel file.
    pub rung: Rung,
    main_loop: Loop,
}

/// `Operands` in `product.cuh`.
#[repr(C)]
struct Operands {
    a: CUdeviceptr,
    b: CUdeviceptr,
    m: i32,
    n: i32,
    row_bytes: i32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Operands {}

impl LoopRung {
    /// Adds what hardware the loop needs to `rung`.
    pub const fn new(rung: Rung, main_loop: Loop) -> Self {
        let rung = match main_loop {
            Loop::Plain => rung,
            Loop::Mma => rung.needs(8, 0),
            Loop::Wgmma | Loop::Hopper | Loop::HopperPromoting => rung.only_on(9, 0),
        };
        Self { rung, main_loop }
    }

    /// Queues C = A · Bᵀ on `stream`. The kernel gets `extra` after C, for its epilogue.
    ///
    /// # Safety
    /// `kernel` must be launched as this step's loop is, and take its arguments, with elements of these sizes.
    pub unsafe fn launch<In, Out>(
        &self,
        kernel: &CudaFunction,
        stream: &Arc<CudaStream>,
        (a, b): (&impl DevicePtr<In>, &impl DevicePtr<In>),
        c: &mut impl DevicePtrMut<Out>,
        size @ [m, n, k]: [usize; 3],
        extra: &[&CudaSlice<f32>],
    ) -> Result<()> {
        check_operands(stream, (a, b), c, size)?;
        stream.context().bind_to_thread()?;
        // The guards make other streams wait for our launches, so they must live until those are queued.
        let ((a, _a), (b, _b), (c, _c)) = (a.device_ptr(stream), b.device_ptr(stream), c.device_ptr_mut(stream));
        let [a, b] = [(a, m), (b, n)].map(|(address, rows)| Matrix { address, rows, row_bytes: k * size_of::<In>() });
        let c = Matrix { address: c, rows: m, row_bytes: n * size_of::<Out>() };
        // SAFETY: the matrices are as long as their sizes say, and the caller vouches for the kernel.
        unsafe {
            match size {
                [0, _, _] | [_, 0, _] => Ok(()),
                [_, _, 0] => Ok(result::memset_d8_async(c.address, 0, m * c.row_bytes, stream.cu_stream())?),
                _ => self.launch_on(kernel, stream, [a, b, c], extra),
            }
        }
    }

    /// # Safety
    /// As for [`Self::launch`]. The matrices must be live, and none empty.
    unsafe fn launch_on(
        &self,
        kernel: &CudaFunction,
        stream: &Arc<CudaStream>,
        [a, b, c]: [Matrix; 3],
        extra: &[&CudaSlice<f32>],
    ) -> Result<()> {
        let (m, n) = (a.rows, b.rows);
        // SAFETY: the caller's promise. The copies are freed in the stream's order, and so after the launch.
        let ((a, _a_copy), (b, _b_copy)) = unsafe { (aligned(stream, a)?, aligned(stream, b)?) };
        let operands = Operands { a: a.address, b: b.address, m: m as i32, n: n as i32, row_bytes: a.row_bytes as i32 };

        let tiles = m.div_ceil(TILE) * n.div_ceil(TILE);
        let persistent = |tile_cols: usize| -> Result<usize> {
            let multiprocessors = grid::multiprocessors(stream.context())?;
            Ok(CLUSTER * (m.div_ceil(CLUSTER * TILE) * n.div_ceil(tile_cols)).min(multiprocessors / CLUSTER))
        };
        let (blocks, threads, shared_kib, b_box_rows) = match self.main_loop {
            Loop::Plain => (tiles, 256, 0, None),
            Loop::Mma => (tiles, 256, 96, None),
            Loop::Wgmma => (tiles, 256, 97, Some(TILE)),
            Loop::Hopper => (persistent(256)?, 384, 227, Some(256 / CLUSTER)),
            Loop::HopperPromoting => (persistent(128)?, 384, 227, Some(128 / CLUSTER)),
        };
        let config = grid::blocks_with_shared(kernel, blocks, threads, shared_kib << 10)?;
        let maps = b_box_rows.map(|rows| TensorMaps::new([(a, TILE), (b, rows), (c, WARP_ROWS)])).transpose()?;

        let mut launch = stream.launch_builder(kernel);
        if let Some(maps) = &maps {
            launch.arg(maps);
        }
        launch.arg(&operands).arg(&c.address);
        for buffer in extra {
            launch.arg(*buffer);
        }
        // SAFETY: the caller's promise.
        unsafe { launch.launch(config) }?;
        Ok(())
    }
}

/// Refuses a size that the kernels cannot count to.
pub fn check_size([m, n, k]: [usize; 3]) -> Result<()> {
    if m.max(n).max(k) > MAX_DIMENSION {
        return Err(Error::input(format!("cannot multiply {m}x{n}x{k}: no size may be over {MAX_DIMENSION}")));
    }
    Ok(())
}

pub(crate) fn check_operands<In, Out>(
    stream: &CudaStream,
    (a, b): (&impl DevicePtr<In>, &impl DevicePtr<In>),
    c: &impl DevicePtrMut<Out>,
    size @ [m, n, k]: [usize; 3],
) -> Result<()> {
    check_size(size)?;
    check_buffer(stream, "a", a, [m, k])?;
    check_buffer(stream, "b", b, [n, k])?;
    check_buffer(stream, "c", c, [m, n])
}

/// `matrix` if its rows are aligned, or else a padded copy and the memory that holds it.
///
/// # Safety
/// `matrix` must be live.
pub unsafe fn aligned(stream: &Arc<CudaStream>, matrix: Matrix) -> Result<(Matrix, Option<CudaSlice<u32>>)> {
    if matrix.is_aligned() {
        return Ok((matrix, None));
    }
    let Matrix { address, rows, row_bytes } = matrix;
    let padded = row_bytes.next_multiple_of(ALIGNMENT);
    let words = rows * padded / size_of::<u32>();
    let (kernel, config) = (PAD_ROWS.load(stream.context())?, grid::blocks(words.div_ceil(256), 256)?);
    // SAFETY: the kernel writes every word before anything reads it.
    let mut copy = unsafe { stream.alloc::<u32>(words) }?;
    let mut launch = stream.launch_builder(&kernel);
    // SAFETY: these are the kernel's arguments, and both matrices have that many rows.
    unsafe { launch.arg(&address).arg(&mut copy).arg(&rows).arg(&row_bytes).arg(&padded).launch(config) }?;
    let address = copy.device_ptr(stream).0;
    Ok((Matrix { address, rows, row_bytes: padded }, Some(copy)))
}
