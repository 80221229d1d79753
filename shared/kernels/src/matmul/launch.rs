//! Queues the kernels of a plan.

use cuda_kernels_runtime::{ElementType, Kernel, Layout, grid};
use cudarc::driver::{DeviceRepr, LaunchConfig};

use super::arrays::{self, Arrays};
use super::maps::maps;
use super::plan::Plan;
use super::tile::Method;
use super::{padding, programs};
use crate::handle::{Call, Operand, launch_early, untyped};
use crate::{Gpu, Result, copy};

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
    let directions = [(&arrays.a, tile.turns[0]), (&arrays.b, tile.turns[1])].map(|(factor, is_turned)| {
        (is_turned || arrays::alignment(factor) < tile.pads_under).then_some(is_turned || arrays::is_down(factor))
    });
    padding::pad(call, [&mut arrays.a, &mut arrays.b], directions)?;
    for factor in [&mut arrays.a, &mut arrays.b] {
        if matches!(tile.method, Method::Fma { .. }) && factor.element != ElementType::F32 {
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

    let kernel = gpu.load(&programs::product(plan, &arrays))?;
    let fix_up = (shared > 0).then(|| gpu.load(&programs::fix_up(&arrays))).transpose()?;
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
