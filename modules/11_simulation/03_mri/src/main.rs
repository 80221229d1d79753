//! MRI: an image from samples of its Fourier transform that lie on no grid.

mod gridding;
mod reconstruct;
mod reference;
mod scan;
mod solver;

use std::f64::consts::TAU;
use std::process::ExitCode;

use cuda_kernels::{Gpu, ViewMut};
use cudarc::driver::{DevicePtrMut, result};
use gridding::{GRIDDING, Gridding, HEADERS, Sample};
use lesson::{Error, Expected, Float, Operation, Output, Result, Run, Rung, Work, grid, launch, rung};
use solver::Solver;

const FROM_CONSTANT_MEMORY: [Rung; 2] = [rung!("3_constant_memory.cu"), rung!("4_fast_trig.cu")];
/// The samples that those two hold.
const CHUNK: usize = 2048;
/// What the bump of `6_gridding.cu` leaves in a term, as a share of it.
const GRIDDINGS_ERROR: f64 = 3e-5;

lesson::data_kinds!(Scan { Radial = "radial", Spiral = "spiral" });

#[derive(clap::Subcommand)]
enum Command {
    /// Recover a phantom from a simulated scan, or an image from samples of your own
    Reconstruct(reconstruct::Reconstruct),
}

fn main() -> ExitCode {
    // The pixels along a side, and the samples.
    let direct =
        Operation::new("NxM", direct).named("direct").input::<f32>("samples", "Mx4").output::<f32>("image", "NxNx2");
    let direct = direct.on_gpu([[512, 1 << 15]]).on_emulator([[32, 300]]).edges([[1, 1], [3, 2049], [33, 7]]);
    let gridded = Operation::new("NxM", gridded)
        .named("gridded")
        .input::<f32>("samples", "Mx4")
        .input::<f32>("image", "NxNx2")
        .output::<f32>("adjoint", "NxNx2")
        .output::<f32>("forward", "Mx4")
        .workspace(|[n, m]| 256.0 * n * n + 4.0 * m)
        .on_gpu([[512, 1 << 15]])
        .on_emulator([[32, 600]])
        .edges([[1, 1], [2, 9], [17, 257]]);
    let recover =
        Operation::new("N", recover).named("phantom").output::<f32>("image", "NxNx2").workspace(|[n]| 512.0 * n * n);
    let recover = recover
        .on_gpu([([256], Scan::Radial), ([256], Scan::Spiral)])
        .on_emulator([([16], Scan::Radial)])
        .edges([([21], Scan::Spiral)]);
    application::main(
        "mri",
        || lesson::run!(direct, gridded, recover),
        |Command::Reconstruct(reconstruct)| reconstruct.run(),
    )
}

/// The user's, or noise. Two of ours lie on the very edge.
fn samples_of(run: &Run, [side, count]: [usize; 2]) -> Result<Vec<Sample>> {
    gridding::check_sizes(side, count)?;
    let mut samples = run.input::<f32>("samples", [count, 4])?.as_chunks::<4>().0.to_vec();
    if run.file("samples").is_none() {
        samples.iter_mut().for_each(|[kx, ky, ..]| (*kx, *ky) = (*kx / 2.0, *ky / 2.0));
        (samples[0][0], samples[count / 2][1]) = (0.5, -0.5);
    }
    match samples
        .iter()
        .position(|&[kx, ky, re, im]| !(kx.abs() <= 0.5 && ky.abs() <= 0.5 && re.abs() < 1e25 && im.abs() < 1e25))
    {
        Some(sample) => {
            Err(Error::input(format!("sample {sample} must have a kx and a ky within ±0.5, and a value under 1e25")))
        }
        None => Ok(samples),
    }
}

/// The error that a sum of these terms may have. Each term's angle, up to π × side, has been rounded a few times. In our own
/// noise those errors mostly cancel, and in a user's data they need not.
fn bound(run: &Run, side: usize, terms: impl Iterator<Item = [f32; 2]>, of_the_method: f64) -> f64 {
    let sizes = Vec::from_iter(terms.map(|[re, im]| f64::from(re).hypot(im.into())));
    let each = f32::ROUNDOFF * (TAU * side as f64 + 16.0 + (sizes.len() as f64).sqrt()) + of_the_method;
    let is_noise = run.file("samples").is_none() && run.file("image").is_none();
    4.0 * each * if is_noise { sizes.iter().map(|size| size * size).sum::<f64>().sqrt() } else { sizes.iter().sum() }
}

fn direct(run: &mut Run, size @ [side, count]: [usize; 2]) -> Result<()> {
    let (samples, gpu) = (samples_of(run, size)?, &Gpu::on_stream(&run.stream())?);
    let allowed = bound(run, side, samples.iter().map(|&[.., re, im]| [re, im]), 0.0);
    let mut image =
        run.output::<f32>("image", [side, side, 2], Expected::close(reference::adjoint(side, &samples), 0.0, allowed))?;
    let (on_device, config) = (gpu.upload(samples.as_flattened(), [count, 4])?, grid::thread_for_each(side * side)?);
    let (terms, stream) = (side * side * count, run.stream());
    run.work(Work::items(terms, "terms", 16 * count + 8 * side * side));
    run.solve(&[("samples", &samples.as_flattened())], &mut image)?;

    let in_one_launch = |run: &mut Run, image: &mut Output<f32>, rung: Rung, config| {
        let Some(kernel) = run.rung(rung.headers(&HEADERS))? else { return Ok(()) };
        // SAFETY: the arguments match the kernel's, and the arrays have these sizes.
        run.check_and_time(image, |image| unsafe {
            launch!(gpu, kernel, config, on_device.address(), count as i32, *image, side as i32)
        })
    };
    in_one_launch(run, &mut image, rung!("1_gather.cu"), config)?;
    in_one_launch(run, &mut image, rung!("2_registers.cu"), config)?;
    for rung in FROM_CONSTANT_MEMORY {
        let Some(kernel) = run.rung(rung.headers(&HEADERS))? else { continue };
        kernel.set_constant(&stream, "chunk", &[0.0_f32; 4 * CHUNK])?;
        let chunk = kernel.module().get_global("chunk", &stream)?.device_ptr_mut(&stream).0;
        let config = grid::blocks((side * side).div_ceil(1024), 1024)?;
        run.check_and_time(&mut image, |image| -> Result<()> {
            stream.memset_zeros(image)?;
            for first in (0..count).step_by(CHUNK) {
                let some = on_device.view().slice(0, first..count.min(first + CHUNK))?;
                // SAFETY: `set_constant` has seen that a chunk fits. The rest is as above.
                unsafe {
                    result::memcpy_dtod_async(
                        chunk,
                        some.address(),
                        size_of::<f32>() * some.len(),
                        stream.cu_stream(),
                    )?;
                    launch!(gpu, kernel, config, some.shape()[0] as i32, *image, side as i32)?;
                }
            }
            Ok(())
        })?;
    }
    in_one_launch(run, &mut image, rung!("5_shared_tiles.cu"), grid::blocks((side * side).div_ceil(512), 256)?)?;
    if let Some(kernel) = run.rung(rung!("sincos_rate.cu").baseline())? {
        let blocks = grid::resident_blocks(stream.context(), &kernel, 256)?.min(config.grid_dim.0 as usize);
        let (threads, config) = (256 * blocks, grid::blocks(blocks, 256)?);
        let [each] = grid::as_ints([(terms / threads).max(1)])?;
        let expected = Expected::close(vec![each.into(); threads], f32::ROUNDOFF * f64::from(64 + each), 0.0);
        let mut sums = run.output::<f32>("sums", [threads], expected)?;
        // SAFETY: the arguments match the kernel's, and each thread has a sum.
        run.check_and_time(&mut sums, |sums| unsafe { launch!(gpu, kernel, config, each, *sums) })?;
    }
    Ok(())
}

/// Fᴴ of the samples, and F of an image at their places.
fn gridded(run: &mut Run, size @ [side, count]: [usize; 2]) -> Result<()> {
    let (samples, of_image, of_samples) = (samples_of(run, size)?, [side, side, 2], [count, 4]);
    let (image, gpu) = (run.input::<f32>("image", of_image)?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    if image.iter().any(|value| !(-1e25..1e25).contains(value)) {
        return Err(Error::input("the image's values must be under 1e25"));
    }
    let allowed = bound(run, side, samples.iter().map(|&[.., re, im]| [re, im]), GRIDDINGS_ERROR);
    let adjoint =
        run.output::<f32>("adjoint", of_image, Expected::close(reference::adjoint(side, &samples), 0.0, allowed))?;
    let allowed = bound(run, side, image.as_chunks().0.iter().copied(), GRIDDINGS_ERROR);
    let transform = Expected::close(reference::forward(side, &image, &samples), 0.0, allowed);
    let mut outputs = (adjoint, run.output::<f32>("forward", of_samples, transform)?);
    let (samples, image, ones) = (
        gpu.upload(samples.as_flattened(), of_samples)?,
        gpu.upload(&image, of_image)?,
        gpu.upload(&vec![1.0; count], [count])?,
    );

    // The rate counts the terms of the two direct sums that it stands in for.
    run.work(Work::items(2 * side * side * count, "terms", 48 * count + 16 * side * side));
    let Some(file) = run.rung(GRIDDING)? else { return Ok(()) };
    let mut gridding = Gridding::new(gpu, side, &file)?;
    run.check_and_time(&mut outputs, |(adjoint, forward)| {
        gridding.adjoint(gpu, &samples, ViewMut::new(adjoint, of_image)?)?;
        gridding.forward(gpu, &image, [&ones, &samples], ViewMut::new(forward, of_samples)?)
    })
}

/// The error is the image's distance from the phantom.
fn recover(run: &mut Run, [side]: [usize; 1]) -> Result<()> {
    const STEPS: usize = 6;
    const MOST_ERROR: f64 = 0.005;
    let path = if run.kind()? == Some(Scan::Spiral) { scan::Path::Spiral } else { scan::Path::Radial };
    gridding::check_sizes(side, path.shape(side.min(1 << 14), 1.0).iter().product())?;
    if side < 16 {
        return Err(Error::input("the phantom needs 16 pixels a side or more, or its blur spills over the edge"));
    }
    let Some(file) = run.rung(GRIDDING.named("conjugate_gradients"))? else { return Ok(()) };
    let (gpu, phantom) = (&Gpu::on_stream(&run.stream())?.fetching_compiler(), scan::phantom(side));
    let mut solver = Solver::new(
        gpu,
        Gridding::new(gpu, side, &file)?,
        side,
        &scan::samples(side, path, 1.0, 0.0, run.random("noise")),
    )?;
    let expected = Expected::judged_by(move |image| match scan::error(image, &phantom) {
        error if error <= MOST_ERROR => Ok(error),
        error => Err(Error::failure(format!(
            "the image is out by {error:.1e} of the phantom's length, and may be by {MOST_ERROR}"
        ))),
    });
    run.check_and_time(&mut run.output("image", [side, side, 2], expected)?, |image| -> Result<()> {
        solver.solve(gpu, STEPS, |_, _| Ok(true))?;
        Ok(cuda_kernels::copy(&solver.image).run(gpu, ViewMut::new(image, [side, side, 2])?)?)
    })
}
