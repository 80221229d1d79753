//! Compiles and queues the kernels of a plan.

use std::ffi::c_void;

use cuda_kernels_runtime::{ElementType, Kernel, Layout, Program, SourceFile, grid, kernel};
use cudarc::driver::sys::{self, CUtensorMap};
use cudarc::driver::{DeviceRepr, LaunchConfig};

use super::arrays::{self, ALIGNMENT, Arrays};
use super::plan::Plan;
use super::task::Task;
use super::tile::Method;
use crate::handle::{Call, Operand};
use crate::tensor_core::tensor_map::{self, BOX_BYTES, TensorMaps};
use crate::tensor_core::{self, joined};
use crate::{Gpu, Result, activation, copy, pipeline};

const OWN_HEADERS: [SourceFile; 3] = [source!("matrix.cuh"), source!("schedule.cuh"), source!("epilogue.cuh")];
const LOOPS: [SourceFile; 10] = joined(&tensor_core::HEADERS, &pipeline::FILES);
const HEADERS: [SourceFile; 15] = joined(&LOOPS, &joined::<5>(&OWN_HEADERS, activation::function::HEADERS));

/// `Matrices` in `matrix.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Matrices {
    first: u64,
    strides: [usize; 3],
}

/// `Factors` in `matrix.cuh`.
#[repr(C)]
struct Factors {
    sides: [Matrices; 2],
    size: [i32; 3],
}

/// `Schedule` in `schedule.cuh`.
#[repr(C)]
struct Schedule {
    counts: [i32; 9],
    parked: u64,
}

/// `Epilogue` in `epilogue.cuh`.
#[repr(C)]
struct Epilogue {
    arrays: [Matrices; 3],
    bias: u64,
    size: [i32; 2],
    scale: f32,
    settings: [f32; 3],
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Factors {}
// SAFETY: likewise.
unsafe impl DeviceRepr for Schedule {}
// SAFETY: likewise.
unsafe impl DeviceRepr for Epilogue {}

impl From<Operand> for Matrices {
    fn from(array: Operand) -> Self {
        let stride = |axis: usize| if axis == 0 && array.shape()[0] == 1 { 0 } else { array.strides()[axis] };
        Self { first: array.address, strides: [0, 1, 2].map(stride) }
    }
}

/// # Safety
/// The arrays must be `call`'s and in the normal form, and `plan` made for their task.
pub(super) unsafe fn queue(call: &mut Call, arrays: Arrays, plan: &Plan) -> Result<()> {
    let (gpu, tile, seen) = (call.gpu(), plan.tile(), plan.seen());
    let mut arrays = if tile.is_swapped { arrays.swapped() } else { arrays };
    for (factor, is_turned) in [&mut arrays.a, &mut arrays.b].into_iter().zip(tile.turns) {
        if is_turned || (tile.pads && !arrays::is_factor_aligned(factor)) {
            *factor = arrays::padded(call, *factor, is_turned || arrays::is_down(factor))?;
        } else if matches!(tile.method, Method::Fma { .. }) && factor.element != ElementType::F32 {
            *factor = widened(call, *factor)?;
        }
    }

    let ([rows, cols], [down, across], shared) = (tile.span(), plan.grid(), plan.shared_tiles());
    let counts = [rows, cols, down, across, plan.band(), plan.steps(), plan.tiles() - shared, shared, plan.sharers()];
    let counts = grid::as_ints(counts)?;
    let parked = if shared > 0 { call.scratch((shared + plan.sharers()) * rows * cols * size_of::<f32>())? } else { 0 };
    let (schedule, size) = (Schedule { counts, parked }, grid::as_ints([seen.m, seen.n, seen.k])?);
    let factors = Factors { sides: [arrays.a.into(), arrays.b.into()], size };
    let epilogue = Epilogue {
        arrays: [Some(arrays.c), arrays.side, arrays.addend].map(|array| array.map(Matrices::from).unwrap_or_default()),
        bias: arrays.bias.map_or(0, |bias| bias.address),
        size: [size[0], size[1]],
        scale: arrays.finish.scale,
        settings: arrays.finish.function.map_or([0.0; 3], |(_, settings)| settings),
    };

    let kernel = gpu.load(&product_program(plan, &arrays))?;
    let fix_up =
        (shared > 0).then(|| gpu.load(&with_epilogue(program!("fix_up.cu"), &arrays, ElementType::F32))).transpose()?;
    let config = grid::blocks_with_shared(&kernel, plan.blocks(), tile.threads() as u32, tile.ring(&seen).1)?;
    // SAFETY: the kernel was compiled for these arrays and this schedule, and the parking has room for every piece.
    unsafe {
        match tile.method {
            Method::Wgmma => launch_early(
                gpu,
                &kernel,
                config,
                &mut [untyped(&factors), untyped(&schedule), untyped(&epilogue), untyped(&maps(plan, &arrays)?)],
            ),
            _ => launch!(gpu, kernel, config, factors, schedule, epilogue),
        }?;
        fix_up.map_or(Ok(()), |kernel| queue_fix_up(gpu, &kernel, plan, &schedule, &epilogue))
    }
}

/// A factor as `f32`, running the same way, for a GPU without tensor cores.
fn widened(call: &mut Call, factor: Operand) -> Result<Operand> {
    let [_, rows, k] = factor.extents("a batch of matrices")?;
    let strides = if arrays::is_down(&factor) { [rows * k, 1, rows] } else { [rows * k, k, 1] };
    let wide = call.temporary(factor.name, ElementType::F32, Layout::strided(factor.shape(), &strides)?)?;
    // SAFETY: both are this call's floats, of one shape.
    unsafe { copy::queue(call.gpu(), factor, wide) }?;
    Ok(wide)
}

fn with_epilogue(program: Program, arrays: &Arrays, factors: ElementType) -> Program {
    let mut program = program.headers(&HEADERS).define("IN", factors.float_code());
    program = program.define("OUT", arrays.c.element.float_code()).define("C_PACKED", arrays.is_c_packed().into());
    if let Some(bias) = arrays.bias {
        program =
            program.define("BIAS", bias.element.float_code()).define("BIAS_DOWN", arrays.finish.is_bias_down.into());
    }
    if let Some((function, _)) = arrays.finish.function {
        program = program.flags(function.flags());
    }
    if arrays.side.is_some() {
        program = program.define(if arrays.finish.is_gradient { "GRADIENT" } else { "KEEP" }, 1);
    }
    if arrays.addend.is_some() { program.define("ADD", 1) } else { program }
}

fn product_program(plan: &Plan, arrays: &Arrays) -> Program {
    let (tile, seen, Arrays { a, b, .. }) = (plan.tile(), plan.seen(), arrays);
    let define_all = |program: Program, defines: &[(&'static str, usize)]| {
        defines.iter().fold(program, |program, &(name, value)| program.define(name, value as i64))
    };
    let (size, slots) = ([("TILE_M", tile.rows), ("TILE_N", tile.cols)], ("SLOTS", tile.ring(&seen).0));
    // Only the tensor core kernels can take a line whose last 16 bytes are not full.
    let is_whole = |factor: &Operand| {
        let line = factor.shape()[if arrays::is_down(factor) { 1 } else { 2 }] * factor.element.size();
        arrays::is_factor_aligned(factor) && line.is_multiple_of(ALIGNMENT)
    };
    let (program, packed) = match tile.method {
        Method::Wgmma => {
            let [m, n] = tile.cluster;
            let more = [
                slots,
                ("CLUSTER_M", m),
                ("CLUSTER_N", n),
                ("C_BY_TMA", plan.stores_by_tma().into()),
                ("C_RAGGED", (!(seen.n * seen.out_bytes).is_multiple_of(ALIGNMENT)).into()),
                ("BOX_TURNS", tile.box_turns(&seen)),
            ];
            (define_all(define_all(program!("wgmma_tiles.cu").only_on(9, 0), &size), &more), [true; 2])
        }
        Method::Mma => (
            define_all(program!("mma_tiles.cu").needs(8, 0), &[size[0], size[1], slots, ("RESIDENT", tile.resident)]),
            [seen.a.is_aligned(), seen.b.is_aligned()],
        ),
        Method::Fma { thread, depth } => {
            let sizes = [
                ("TILE_ROWS", tile.rows),
                ("TILE_COLS", tile.cols),
                ("THREAD_ROWS", thread[0]),
                ("THREAD_COLS", thread[1]),
            ];
            let program = define_all(program!("fma_tiles.cu"), &[("DEPTH", depth), slots, ("RESIDENT", tile.resident)]);
            (define_all(program, &sizes), [a, b].map(|factor| arrays::is_down(factor) && is_whole(factor)))
        }
        Method::FewRows => (define_all(program!("few_rows.cu"), &size), [!seen.a.is_down && is_whole(a), is_whole(b)]),
    };
    let sides =
        [("A_DOWN", seen.a.is_down), ("B_DOWN", seen.b.is_down), ("A_PACKED", packed[0]), ("B_PACKED", packed[1])];
    with_epilogue(define_all(program, &sides.map(|(name, is_set)| (name, is_set.into()))), arrays, a.element)
}

/// `Maps` in `wgmma_tiles.cu`. The driver copies only as many of them as the kernel declares.
fn maps(plan: &Plan, arrays: &Arrays) -> Result<TensorMaps<10>> {
    const WARP_ROWS: usize = 16;
    let (tile, Task { m, n, a, b, in_bytes, out_bytes, .. }) = (plan.tile(), plan.seen());
    let mut maps = Vec::new();
    for (factor, is_down, rows, of_tile, sharers) in
        [(&arrays.a, a.is_down, m, tile.rows, tile.cluster[1]), (&arrays.b, b.is_down, n, tile.cols, tile.cluster[0])]
    {
        let panel = BOX_BYTES / in_bytes;
        let boxes = if is_down {
            let widths = [panel, last_part(last_part(rows, of_tile), panel), last_part(of_tile, panel)];
            widths.map(|width| [panel / sharers, (width * in_bytes).next_multiple_of(ALIGNMENT)])
        } else {
            let share = of_tile / sharers;
            [share, last_part(rows, share), share].map(|height| [height, BOX_BYTES])
        };
        let whole = map(factor, is_down, boxes[0], true)?;
        for size in boxes {
            maps.push(if size == boxes[0] { whole } else { map(factor, is_down, size, true)? });
        }
    }
    for output in arrays.outputs().filter(|_| plan.stores_by_tma()) {
        for width in [BOX_BYTES, last_part(tile.cols * out_bytes, BOX_BYTES)] {
            maps.push(map(&output, false, [WARP_ROWS, width], width == BOX_BYTES)?);
        }
    }
    Ok(TensorMaps(std::array::from_fn(|index| maps[index % maps.len()])))
}

/// What is left for the last piece, when `length` is cut into pieces of `size`.
fn last_part(length: usize, size: usize) -> usize {
    (length - 1) % size + 1
}

/// A batch of matrices as lines of bytes, which are its columns if `is_down`.
fn map(array: &Operand, is_down: bool, boxes: [usize; 2], is_swizzled: bool) -> Result<CUtensorMap> {
    let (shape, strides, bytes) = (array.shape(), array.strides(), array.element.size());
    let (across, along) = if is_down { (2, 1) } else { (1, 2) };
    let line = shape[along] * bytes;
    // TMA checks the stride even of a dimension that has one index.
    let dimension = |axis: usize| match (shape[axis], strides[axis]) {
        (1, _) | (_, 0) => (1, line.next_multiple_of(ALIGNMENT)),
        (extent, stride) => (extent, stride * bytes),
    };
    tensor_map::encode_boxes(array.address, line, &[dimension(across), dimension(0)], boxes, is_swizzled)
}

/// # Safety
/// The product's kernel must just have been queued with the same schedule and epilogue.
unsafe fn queue_fix_up(
    gpu: &Gpu,
    kernel: &Kernel,
    plan: &Plan,
    schedule: &Schedule,
    epilogue: &Epilogue,
) -> Result<()> {
    const THREADS: usize = 256;
    const PIECES_AT_ONCE: usize = 8;
    let ([rows, cols], shared) = (plan.tile().span(), plan.shared_tiles());
    let runs = rows.min(plan.seen().m) * cols / 4;
    let ways = plan.sharers().div_ceil(shared * PIECES_AT_ONCE).next_power_of_two().min(32);
    let across = THREADS / ways;

    let (grid_dim, block_dim) = ((runs.div_ceil(across) as u32, shared as u32, 1), (across as u32, ways as u32, 1));
    let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
    // SAFETY: these are the kernel's arguments, and it waits for the product; the caller promises the rest.
    unsafe { launch_early(gpu, kernel, config, &mut [untyped(schedule), untyped(epilogue)]) }
}

fn untyped<T>(argument: &T) -> *mut c_void {
    std::ptr::from_ref(argument).cast_mut().cast()
}

/// Lets Hopper start a kernel while the one before still runs: programmatic dependent launch.
///
/// # Safety
/// As for any launch. The kernel must also run `griddepcontrol.wait` before it touches global memory.
unsafe fn launch_early(gpu: &Gpu, kernel: &Kernel, config: LaunchConfig, arguments: &mut [*mut c_void]) -> Result<()> {
    // SAFETY: all zeros is an attribute.
    let mut early: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
    early.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
    // Drivers before CUDA 12.3 cannot capture that in a graph.
    let starts_early = gpu.capability() >= (9, 0) && kernel::driver_version()? >= 12030;
    let config = sys::CUlaunchConfig {
        gridDimX: config.grid_dim.0,
        gridDimY: config.grid_dim.1,
        gridDimZ: config.grid_dim.2,
        blockDimX: config.block_dim.0,
        blockDimY: config.block_dim.1,
        blockDimZ: config.block_dim.2,
        sharedMemBytes: config.shared_mem_bytes,
        hStream: gpu.stream().cu_stream(),
        attrs: &mut early,
        numAttrs: starts_early.into(),
    };
    // SAFETY: the caller's promise. The driver only reads the arguments.
    let launched =
        unsafe { sys::cuLaunchKernelEx(&config, kernel.cu_function(), arguments.as_mut_ptr(), std::ptr::null_mut()) };
    Ok(launched.result()?)
}

#[cfg(test)]
mod tests;
