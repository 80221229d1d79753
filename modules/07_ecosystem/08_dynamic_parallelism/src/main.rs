//! Dynamic parallelism: a kernel that finds out how much work there is, and launches more kernels to do it.

use std::process::ExitCode;

use cudarc::driver::sys::CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT;
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceRepr, LaunchConfig, PushKernelArg};
use lesson::{Error, Expected, Operation, Result, Run, Rung, SourceFile, Work, grid, parallel};

const HEADERS: &[SourceFile] = &[lesson::source!("discs.cuh"), lesson::source!("2_adaptive.cu")];
const FLAT: Rung = lesson::rung!("1_flat.cu").headers(HEADERS.split_at(1).0).baseline();
const ADAPTIVE: Rung = lesson::rung!("2_adaptive.cu").headers(HEADERS.split_at(1).0).launching_children();
const TAIL_LAUNCH: Rung = lesson::rung!("3_tail_launch.cu").headers(HEADERS).launching_children();

const THREADS: u32 = 256;
const LEAF: usize = 64;
/// The side of the tiles that the quadtree starts from.
const ROOT: i32 = 512;
/// Keeps squared distances within 32 bits.
const MAX_SIDE: usize = 1 << 15;
const MAX_DISCS: usize = 1 << 16;

/// The kernels' `Scene`.
#[repr(C)]
struct Scene {
    discs: u64,
    disc_count: i32,
    side: i32,
    image: u64,
}

// SAFETY: it is plain data, laid out as the C++ struct is.
unsafe impl DeviceRepr for Scene {}

fn main() -> ExitCode {
    let operation = Operation::new("SIDExDISCS", coverage).output::<u32>("image", "SIDExSIDE");
    // One pixel; a tile less one and plus one; more than one root; more discs than a block has threads.
    lesson::run!(operation.on_gpu([[8192, 64]]).on_emulator([[1024, 8]]).edges([
        [1, 1],
        [63, 3],
        [65, 3],
        [521, 2],
        [33, 257]
    ]))
}

fn coverage(run: &mut Run, [side, disc_count]: [usize; 2]) -> Result<()> {
    if side > MAX_SIDE || disc_count > MAX_DISCS {
        return Err(Error::input(format!("SIDE may be {MAX_SIDE} at most, and DISCS {MAX_DISCS}")));
    }
    let random = run.random("discs");
    let below = |index: usize, limit: usize| (random.bits(index) % limit as u64) as i32;
    let discs: Vec<[i32; 3]> = (0..disc_count)
        .map(|i| [below(3 * i, side), below(3 * i + 1, side), below(3 * i + 2, side / 16 + 2)])
        .collect();
    let image = on_cpu(&discs, side);
    let total = run.output("total", [1], Expected::exact(vec![image.iter().copied().map(u64::from).sum::<u64>()]))?;
    let mut outputs = (run.output("image", [side, side], Expected::exact(image))?, total);

    let stream = run.stream();
    let discs = stream.clone_htod(discs.as_flattened())?;
    // The queue of child launches has room for 2048 by default. The quadtree makes under one for every three leaves,
    // counting those past the image's edge.
    let leaves = side.next_multiple_of(ROOT as usize).pow(2) / (LEAF * LEAF);
    stream.context().set_limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, (leaves / 3 + 2).max(2048))?;
    let tiles = |size: usize| {
        let count = side.div_ceil(size) as u32;
        LaunchConfig { grid_dim: (count, count, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 }
    };

    run.work(Work::items(side * side, "pixels", 2 * size_of::<u32>() * side * side));
    run.solve(&[("discs", &discs), ("discs", &"x, y and the radius of each")], &mut outputs)?;
    for rung in [FLAT, ADAPTIVE, TAIL_LAUNCH] {
        let Some(kernel) = run.rung(rung)? else { continue };
        let add_up = kernel.function("add_up")?;
        run.check_and_time(&mut outputs, |(image, total)| -> Result<()> {
            let ((discs, _reading), (image, _writing)) = (discs.device_ptr(&stream), image.device_ptr_mut(&stream));
            let scene = Scene { discs, disc_count: disc_count as i32, side: side as i32, image };
            stream.memset_zeros(total)?;
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(&scene);
            // SAFETY: the arguments match each kernel's, and the scene describes its arrays truly.
            unsafe {
                if rung == TAIL_LAUNCH {
                    return Ok(launch.arg(&ROOT).arg(total).launch(grid::blocks(1, 1)?).map(drop)?);
                } else if rung == ADAPTIVE {
                    launch.arg(&0).arg(&0).arg(&ROOT).launch(tiles(ROOT as usize))?;
                } else {
                    launch.launch(tiles(LEAF))?;
                }
                // To the stream, a kernel has not ended until its children have.
                stream.launch_builder(&add_up).arg(&scene).arg(total).launch(grid::blocks(side, THREADS)?)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Row by row, from the stretch that each disc covers.
fn on_cpu(discs: &[[i32; 3]], side: usize) -> Vec<u32> {
    let mut image = vec![0; side * side];
    parallel::for_chunks(&mut image, side, |y, row| {
        for &[x, centre_y, radius] in discs {
            let Some(reach) = (radius.pow(2) - (y as i32 - centre_y).pow(2)).checked_isqrt() else { continue };
            row[(x - reach).max(0) as usize..side.min((x + reach + 1) as usize)]
                .iter_mut()
                .for_each(|count| *count += 1);
        }
    });
    image
}
