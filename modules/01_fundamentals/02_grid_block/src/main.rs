//! Grids and blocks: each thread signs the elements that it is given, and the lesson draws the signatures.

mod layout;
mod picture;

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use layout::Layout;
use lesson::{Expected, Kernel, Operation, Result, Run, Rung, Work, grid, parallel};

const ONE_EACH: Rung = lesson::rung!("1_one_each.cu").baseline();
const GRID_STRIDE: Rung = lesson::rung!("2_grid_stride.cu");
const TILES: Rung = lesson::rung!("3_tiles.cu").baseline();
const BOXES: Rung = lesson::rung!("4_boxes.cu").baseline();

fn main() -> ExitCode {
    lesson::run!(
        operation("line", "N", line).on_gpu([[20], [1 << 24]]).on_emulator([[20]]).edges([
            [1],
            [8],
            [255],
            [256],
            [257],
            [10007]
        ]),
        operation("plane", "HxW", plane).on_gpu([[5, 10], [4096, 4096]]).on_emulator([[5, 10]]).edges([
            [1, 1],
            [1, 300],
            [300, 1],
            [8, 64],
            [31, 33]
        ]),
        operation("volume", "DxHxW", volume).on_gpu([[3, 3, 4], [256, 256, 256]]).on_emulator([[3, 3, 4]]).edges([
            [1, 1, 1],
            [67, 1, 1],
            [1, 67, 1],
            [2, 4, 32],
            [5, 7, 33]
        ]),
    )
}

fn operation<const N: usize>(
    name: &'static str,
    shape: &'static str,
    body: fn(&mut Run, [usize; N]) -> Result<()>,
) -> Operation<N> {
    Operation::new(shape, body).named(name).output::<u32>("block", shape).output::<u32>("thread", shape)
}

fn line(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let layout = choose_blocks([n, 1, 1], [8, 1, 1], [256, 1, 1]);
    if let Some(kernel) = run.rung(ONE_EACH)? {
        sign(run, &kernel, &[n], layout)?;
    }
    if let Some(kernel) = run.rung(GRID_STRIDE)? {
        // This grid is sized for the device, and not for the array. In a picture, two blocks show the idea.
        let resident = grid::resident_blocks(run.stream().context(), &kernel, layout.block[0] as u32)?;
        let blocks = if layout.is_toy() { 2 } else { resident };
        sign(run, &kernel, &[n], Layout { grid: [blocks, 1, 1], ..layout })?;
    }
    Ok(())
}

fn plane(run: &mut Run, shape @ [height, width]: [usize; 2]) -> Result<()> {
    let Some(kernel) = run.rung(TILES)? else { return Ok(()) };
    sign(run, &kernel, &shape, choose_blocks([width, height, 1], [4, 2, 1], [32, 8, 1]))
}

fn volume(run: &mut Run, shape @ [depth, height, width]: [usize; 3]) -> Result<()> {
    let Some(kernel) = run.rung(BOXES)? else { return Ok(()) };
    sign(run, &kernel, &shape, choose_blocks([width, height, depth], [2, 2, 2], [32, 4, 2]))
}

/// Toy blocks if the array is then small enough to draw, and else blocks such as real programs use.
fn choose_blocks(array: [usize; 3], toy: [usize; 3], real: [usize; 3]) -> Layout {
    Some(Layout::covering(array, toy)).filter(picture::fits).unwrap_or(Layout::covering(array, real))
}

/// Launches the kernel, checks every signature, and draws what it wrote, right or wrong.
fn sign(run: &mut Run, kernel: &Kernel, shape: &[usize], layout: Layout) -> Result<()> {
    let (stream, config, len) = (run.stream(), layout.config()?, shape.iter().product());
    let blocks = run.output("block", shape, Expected::exact(parallel::map(len, |i| layout.owner(i).0)))?;
    let threads = run.output("thread", shape, Expected::exact(parallel::map(len, |i| layout.owner(i).1)))?;
    let mut outputs = (blocks, threads);

    run.work(Work::bytes(2 * len * size_of::<u32>()));
    run.check_and_time(&mut outputs, |(blocks, threads)| {
        let mut launch = stream.launch_builder(kernel);
        launch.arg(blocks).arg(threads);
        for extent in shape {
            launch.arg(extent);
        }
        // SAFETY: each kernel takes the two arrays and then their extents, and both arrays have that shape.
        unsafe { launch.launch(config) }
    })?;

    if layout.is_toy() {
        run.note(picture::draw(kernel.rung().name(), &layout, &outputs.0.to_host()?, &outputs.1.to_host()?));
    }
    Ok(())
}
