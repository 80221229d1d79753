//! Launches the sort's passes.

use cuda_kernels_runtime::{ElementType, Program, SourceFile, grid};
use cudarc::driver::DeviceRepr;

use crate::copy::fill::clear;
use crate::handle::Call;
use crate::scan::PREFIX_HEADER;
use crate::{Error, Result};

const HEADERS: &[SourceFile] = &[source!("keys.cuh"), source!("digits.cuh"), PREFIX_HEADER];
const HISTOGRAM_THREADS: u32 = 1024;
const ONE_TILE_THREADS: u32 = 512;
const THREADS: usize = 256;
const DIGITS: usize = 256;

/// The most keys in one sort. A count shares a 32-bit word with two flags.
pub const MAX_KEYS: usize = (1 << 30) - 1;

/// Fails past [`MAX_KEYS`].
pub fn check_length(n: usize) -> Result<()> {
    if n > MAX_KEYS {
        return Err(Error::shape(format!("a sort takes {MAX_KEYS} keys at most, and this has {n}")));
    }
    Ok(())
}

/// The keys in a tile. Values take half of the shared memory.
pub const fn tile(pairs: bool) -> usize {
    THREADS * if pairs { 19 } else { 38 }
}

/// Gives a program `keys.cuh`, and the macros that it needs.
pub fn for_keys(program: Program, key: ElementType, pairs: bool) -> Program {
    let kind = match key {
        ElementType::I32 => 1,
        ElementType::F32 => 2,
        _ => 0,
    };
    program.headers(HEADERS).define("KEY", kind).define("PAIRS", pairs.into())
}

/// The top rung of the radix sort lesson.
pub fn program(key: ElementType, pairs: bool) -> Program {
    let program = program!("onesweep.cu").define("THREADS", THREADS as i64);
    for_keys(program.define("PER_THREAD", (tile(pairs) / THREADS) as i64), key, pairs)
}

/// The rung for so few keys that one block takes them all.
pub fn one_tile(key: ElementType, pairs: bool, n: usize) -> Option<Program> {
    let each = [2, 4, 6, 10, 16].into_iter().find(|each| n <= each * ONE_TILE_THREADS as usize)?;
    let program = program!("one_tile.cu").define("THREADS", ONE_TILE_THREADS.into());
    Some(for_keys(program.define("PER_THREAD", each as i64), key, pairs))
}

/// `Arrays` in `keys.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arrays {
    /// Their address.
    pub keys: u64,
    /// Their address, or null.
    pub values: u64,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Arrays {}

impl Arrays {
    /// Room for `n` keys, and for as many values if they are `pairs`.
    pub fn scratch(call: &mut Call, n: usize, pairs: bool) -> Result<Self> {
        let keys = call.scratch(4 * n * (1 + usize::from(pairs)))?;
        Ok(Self { keys, values: if pairs { keys + 4 * n as u64 } else { 0 } })
    }

    /// What each pass reads and writes. The keys go to and fro so that the last pass ends in the output.
    pub fn to_and_fro(input: Self, spare: Self, output: Self, passes: i32) -> impl Iterator<Item = (i32, Self, Self)> {
        let written_by = move |pass: i32| if (passes - pass) % 2 == 1 { output } else { spare };
        (0..passes).map(move |pass| (pass, if pass == 0 { input } else { written_by(pass - 1) }, written_by(pass)))
    }
}

/// Sorts by the lowest `bytes` bytes of each key, from 1 to 4.
///
/// # Safety
/// The arrays must be live and hold `n` elements, from 1 to [`MAX_KEYS`]. Both have values, or neither.
pub(crate) unsafe fn queue(
    call: &mut Call,
    key: ElementType,
    input: Arrays,
    output: Arrays,
    n: usize,
    bytes: i32,
) -> Result<()> {
    // SAFETY: the caller's promise, and the arguments match the kernel's.
    unsafe {
        let Some(program) = one_tile(key, input.values != 0, n) else {
            return queue_passes(call, key, [input, output], n, bytes);
        };
        let kernel = call.gpu().load(&program)?;
        launch!(call.gpu(), kernel, grid::blocks(1, ONE_TILE_THREADS)?, input, output, n as u32, bytes)
    }
}

/// The same by Onesweep, however few the keys are.
///
/// # Safety
/// As for [`queue`].
pub unsafe fn queue_passes(
    call: &mut Call,
    key: ElementType,
    [input, output]: [Arrays; 2],
    n: usize,
    bytes: i32,
) -> Result<()> {
    let (gpu, pairs) = (call.gpu(), input.values != 0);
    let (kernel, tiles) = (gpu.load(&program(key, pairs))?, n.div_ceil(tile(pairs)));
    let histogram = kernel.function("histogram")?;
    let blocks = tiles.min(grid::resident_blocks(gpu.context(), &histogram, HISTOGRAM_THREADS)?);
    let (totals_bytes, status_bytes) = (4 * 4 * DIGITS, 4 * (tiles * DIGITS + 1));
    let (spare, totals, status) =
        (Arrays::scratch(call, n, pairs)?, call.scratch(totals_bytes)?, call.scratch(status_bytes)?);
    // SAFETY: the caller's promise. The arguments match the kernels', and the tables have the sizes that those ask for.
    unsafe {
        clear(gpu, totals, totals_bytes)?;
        launch!(gpu, histogram, grid::blocks(blocks, HISTOGRAM_THREADS)?, input, totals, n as u32)?;
        for (pass, from, to) in Arrays::to_and_fro(input, spare, output, bytes) {
            clear(gpu, status, status_bytes)?;
            launch!(gpu, kernel, grid::blocks(tiles, THREADS as u32)?, from, to, totals, status, n as u32, pass)?;
        }
    }
    Ok(())
}
