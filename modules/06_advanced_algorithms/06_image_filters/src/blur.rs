//! The blurs. They differ only in their weights, which are whole numbers, so every result can be checked exactly.

use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use lesson::{Error, Expected, Result, Run, Rung, SourceFile, Work, grid, parallel, rung};

const SEPARABLE: Rung = rung!("4_separable.cu");
const FUSED: Rung = rung!("5_fused.cu");
const PACKED: Rung = rung!("6_packed.cu").needs(6, 1);
const BANDED: Rung = rung!("7_banded.cu").needs(8, 0);
const RUNGS: [Rung; 5] = [rung!("3_direct.cu"), SEPARABLE, FUSED, PACKED, BANDED];
const HEADERS: &[SourceFile] = &[lesson::source!("blur.cuh")];

const THREADS: u32 = 256;
const FUSED_TILE: usize = 64;
/// A tile's row sums and this halo still fit in shared memory.
const MAX_RADIUS: usize = 48;
/// A thread of `banded` has a window's rows in registers.
const MAX_BANDED_RADIUS: usize = 8;
const STRIP_WIDTH: usize = 256;

pub fn box_weights(radius: usize) -> Vec<u32> {
    vec![1; 2 * radius + 1]
}

/// A bell curve with σ = radius / 3. Rounding adds at most 49 to the sum, so it stays within the kernels' 4096.
pub fn gaussian_weights(radius: usize) -> Vec<u32> {
    let bell = |i: usize| (-0.5 * (3.0 * i.abs_diff(radius) as f64 / radius as f64).powi(2)).exp();
    let area: f64 = (0..=2 * radius).map(bell).sum();
    (0..=2 * radius).map(|i| (4000.0 * bell(i) / area).round() as u32).collect()
}

pub fn blur(run: &mut Run, size: [usize; 4], weights_of: fn(usize) -> Vec<u32>) -> Result<()> {
    let [height, width, channels, radius] = size;
    if radius > MAX_RADIUS {
        return Err(Error::input(format!("R, the radius, may be {MAX_RADIUS} at most")));
    }
    let shape = [height, width, channels];
    let (samples, weights) = (crate::samples(run, shape)?, weights_of(radius));
    let expected = Expected::exact(blur_on_cpu(&samples, shape, &weights));

    let stream = run.stream();
    let image = stream.clone_htod(&samples)?;
    let mut row_sums = stream.alloc_zeros::<u32>(samples.len())?;
    let mut blurred = run.output("blurred", shape, expected)?;
    let per_sample = grid::blocks(samples.len().div_ceil(THREADS as usize), THREADS)?;
    let per_tile = grid::blocks(height.div_ceil(FUSED_TILE) * (width * channels).div_ceil(FUSED_TILE), THREADS)?;
    // As in 6_packed.cu.
    let packed_width = (512 - 2 * (radius * channels).next_multiple_of(4)) / 32 * 32;
    let per_packed_tile = grid::blocks(height.div_ceil(16) * (width * channels).div_ceil(packed_width), 128)?;
    let alignment = [16, 4].into_iter().find(|bytes| (width * channels).is_multiple_of(*bytes)).unwrap_or(1);
    let [height, width] = [height as i32, width as i32];

    run.work(Work::bytes(2 * samples.len()));
    run.solve(&[("image", &image)], &mut blurred)?;
    for rung in RUNGS {
        if rung == BANDED && radius > MAX_BANDED_RADIUS {
            run.skip_rung(rung, format!("its registers hold a radius of {MAX_BANDED_RADIUS} at most"))?;
            continue;
        }
        let specialised = rung
            .headers(HEADERS)
            .define("CHANNELS", channels as i64)
            .define("RADIUS", radius as i64)
            .define("ALIGNMENT", alignment as i64)
            .define("WEIGHT_SUM", weights.iter().sum::<u32>().into());
        let Some(kernel) = run.rung(specialised)? else { continue };
        kernel.set_constant(&stream, "weights", &weights)?;
        let first_pass = (rung == SEPARABLE).then(|| kernel.function("along_rows")).transpose()?;
        let config = match rung {
            _ if rung == FUSED => per_tile,
            _ if rung == PACKED => per_packed_tile,
            _ if rung == BANDED => one_wave_of_strips(&stream, &kernel, shape, weights.len())?,
            _ => per_sample,
        };
        run.check_and_time(&mut blurred, |blurred| {
            let mut last_pass = stream.launch_builder(&kernel);
            if let Some(along_rows) = &first_pass {
                let mut launch = stream.launch_builder(along_rows);
                // SAFETY: the arguments match the kernel's, and both buffers have an element for each sample.
                unsafe { launch.arg(&image).arg(&mut row_sums).arg(&height).arg(&width).launch(config) }?;
                last_pass.arg(&row_sums);
            } else {
                last_pass.arg(&image);
            }
            // SAFETY: as above.
            unsafe { last_pass.arg(blurred).arg(&height).arg(&width).launch(config) }
        })?;
    }
    run.copy_baseline()
}

/// Each strip of `banded` works out its halo's rows again, so they are as tall as they can be while filling the device.
fn one_wave_of_strips(
    stream: &CudaStream,
    kernel: &CudaFunction,
    [height, width, channels]: [usize; 3],
    taps: usize,
) -> Result<LaunchConfig> {
    let across = (width * channels).div_ceil(STRIP_WIDTH);
    let most_down = (grid::resident_blocks(stream.context(), kernel, 32)? / across).max(1);
    grid::blocks(across * height.div_ceil(height.div_ceil(most_down).next_multiple_of(taps)), 32)
}

/// Goes down the columns first, where the kernels go along the rows first.
fn blur_on_cpu(samples: &[u8], [height, width, channels]: [usize; 3], weights: &[u32]) -> Vec<u8> {
    let total = u64::from(weights.iter().sum::<u32>()).pow(2);
    let nearest = |index: usize, count: usize| index.saturating_sub(weights.len() / 2).min(count - 1);
    let row_len = width * channels;
    let mut blurred = vec![0; samples.len()];
    parallel::for_chunks(&mut blurred, row_len, |row, blurred| {
        let mut column_sums = vec![0; row_len];
        for (i, &weight) in weights.iter().enumerate() {
            for (sum, &sample) in column_sums.iter_mut().zip(&samples[nearest(row + i, height) * row_len..]) {
                *sum += u64::from(weight) * u64::from(sample);
            }
        }
        for (index, sample) in blurred.iter_mut().enumerate() {
            let (col, channel) = (index / channels, index % channels);
            let term = |j: usize| u64::from(weights[j]) * column_sums[nearest(col + j, width) * channels + channel];
            *sample = (((0..weights.len()).map(term).sum::<u64>() + total / 2) / total) as u8;
        }
    });
    blurred
}
