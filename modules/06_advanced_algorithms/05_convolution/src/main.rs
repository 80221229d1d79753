//! Convolution: neighbouring outputs read nearly the same inputs, and each rung shares them in another place.

use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use lesson::{Error, Expected, Operation, Result, Run, Rung, SourceFile, Work, grid, parallel};

const NAIVE: Rung = lesson::rung!("1_naive.cu");
const REGISTER_TILED: Rung = lesson::rung!("5_register_tiled.cu");
const RUNGS: [Rung; 5] = [
    NAIVE,
    lesson::rung!("2_constant.cu"),
    lesson::rung!("3_tiled.cu"),
    lesson::rung!("4_cached_halo.cu"),
    REGISTER_TILED,
];
const HEADERS: &[SourceFile] = &[lesson::source!("shape.cuh")];

/// The kernels count rows and columns in `int`, and offsets in 64 bits.
const MAX_EXTENT: usize = 1 << 30;
/// A tile with this filter's halo still fits in shared memory.
const MAX_FILTER: usize = 63;
/// The last rung unrolls the whole filter for each of a thread's outputs.
const MAX_UNROLLED_WEIGHTS: usize = 81;

lesson::data_kinds!(Values { NonFinite = "non-finite" });

fn main() -> ExitCode {
    let signal = Operation::new("NxK", |run, [n, k]| convolve(run, &[n], &[k]))
        .named("1d")
        .input::<f32>("x", "N")
        .input::<f32>("filter", "K")
        .output::<f32>("y", "N")
        .on_gpu([[1 << 26, 9]])
        .on_emulator([[1 << 14, 9]])
        .edges([[1, 9], [3, 9], [255, 9], [1028, 9], [2051, 9]])
        .exact_at([[259, 9]]);
    let image = Operation::new("HxWxK", |run, [rows, cols, k]| convolve(run, &[rows, cols], &[k, k]))
        .named("2d")
        .input::<f32>("x", "HxW")
        .input::<f32>("filter", "KxK")
        .output::<f32>("y", "HxW")
        .on_gpu([[8192, 8192, 5]])
        .on_emulator([[96, 128, 5]])
        // Filters larger than the image; one row and one column; just past a tile, with rows aligned and not.
        .edges([[1, 1, 5], [3, 4, 5], [2, 3, 11], [1, 70, 5], [70, 1, 5], [33, 132, 5], [35, 131, 5], [9, 36, 3]])
        .edges([([9, 36, 5], Values::NonFinite)])
        .exact_at([[9, 36, 5]]);
    lesson::run!(signal, image)
}

/// A signal is an image of one row.
fn rows_and_cols(shape: &[usize]) -> [usize; 2] {
    if let [rows, cols] = *shape { [rows, cols] } else { [1, shape[0]] }
}

fn convolve(run: &mut Run, shape: &[usize], filter_shape: &[usize]) -> Result<()> {
    let (size @ [rows, cols], [filter_rows, filter_cols]) = (rows_and_cols(shape), rows_and_cols(filter_shape));
    if filter_cols % 2 == 0 || filter_cols > MAX_FILTER {
        return Err(Error::input(format!("K, the filter's width, must be odd and {MAX_FILTER} at most")));
    } else if rows.max(cols) > MAX_EXTENT {
        return Err(Error::input(format!("each dimension may be {MAX_EXTENT} at most")));
    }
    let (mut x, weights) = (run.input::<f32>("x", shape)?, run.input::<f32>("filter", filter_shape)?);
    if run.kind()? == Some(Values::NonFinite) {
        x.iter_mut().step_by(101).zip([f32::NAN, f32::INFINITY, f32::NEG_INFINITY]).for_each(|(x, odd)| *x = odd);
    }
    let expected = convolve_on_cpu(&x, size, &weights, [filter_rows, filter_cols]);

    let stream = run.stream();
    let (x, filter) = (stream.clone_htod(&x)?, stream.clone_htod(&weights)?);
    let mut y = run.output("y", shape, expected)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x), ("filter", &filter)], &mut y)?;
    for rung in RUNGS {
        // The threads of a block, and the outputs of a thread.
        let ([block_rows, block_cols], [thread_rows, thread_cols]) = match (rung == REGISTER_TILED, shape.len()) {
            (false, 1) => ([1, 256], [1, 1]),
            (false, _) => ([8, 32], [1, 1]),
            (true, 1) => ([1, 256], [1, 4]),
            (true, _) => ([4, 32], [8, 4]),
        };
        let specialised = rung
            .headers(HEADERS)
            .define("FILTER_ROWS", filter_rows as i64)
            .define("FILTER_COLS", filter_cols as i64)
            .define("BLOCK_ROWS", block_rows as i64)
            .define("BLOCK_COLS", block_cols as i64)
            .define("THREAD_ROWS", thread_rows as i64);
        if rung == REGISTER_TILED && weights.len() > MAX_UNROLLED_WEIGHTS {
            run.skip_rung(rung, format!("takes filters of up to {MAX_UNROLLED_WEIGHTS} weights"))?;
            continue;
        }
        let Some(kernel) = run.rung(specialised)? else { continue };
        if rung != NAIVE {
            kernel.set_constant(&stream, "filter", &weights)?;
        }

        let tiles = rows.div_ceil(block_rows * thread_rows) * cols.div_ceil(block_cols * thread_cols);
        let config = LaunchConfig { block_dim: (block_cols as u32, block_rows as u32, 1), ..grid::blocks(tiles, 1)? };
        let [rows, cols] = size.map(|extent| extent as i32);
        run.check_and_time(&mut y, |y| {
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(&x).arg(y).arg(&rows).arg(&cols);
            if rung == NAIVE {
                launch.arg(&filter);
            }
            // SAFETY: the arguments match the kernel's. x and y hold rows * cols floats, and are aligned.
            unsafe { launch.launch(config) }
        })?;
    }
    run.copy_baseline()
}

fn convolve_on_cpu(x: &[f32], [rows, cols]: [usize; 2], filter: &[f32], [height, width]: [usize; 2]) -> Expected<f32> {
    let sums = parallel::map(x.len(), |output| {
        let (row, col) = (output / cols, output % cols);
        let (mut sum, mut magnitude) = (0.0, 0.0);
        for i in 0..height {
            for j in 0..width {
                // Before the first row or column, the index wraps round to a huge one.
                let (row, col) = ((row + i).wrapping_sub(height / 2), (col + j).wrapping_sub(width / 2));
                let pixel = if row < rows && col < cols { x[row * cols + col] } else { 0.0 };
                let term = f64::from(filter[i * width + j]) * f64::from(pixel);
                sum += term;
                magnitude += term.abs();
            }
        }
        (sum, magnitude)
    });
    Expected::sums(parallel::map(x.len(), |i| sums[i].0), parallel::map(x.len(), |i| sums[i].1), filter.len())
}
