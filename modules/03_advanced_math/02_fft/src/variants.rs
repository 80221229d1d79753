//! Real signals and images. They add no kernel to the ladder, so only the library runs them, beside cuFFT.

use cuda_kernels::{Gpu, View, ViewMut, fft2, rfft};
use cudarc::cufft::sys::{cufftType, float2};
use cudarc::cufft::{CudaFft, FftDirection};
use lesson::{Error, Operation, Result, Run, Work};

use crate::{CUFFT, LIBRARY, SWEPT, check_length, cufft, reference};

pub fn real() -> Operation<2> {
    let lengths = [100, 256, 400, 1000, 1024, 1125, 2018, 4096, 10_000, 32_768, 44_100, 1 << 20];
    (Operation::new("BxN", transform_real).named("real").input::<f32>("x", "BxN").output::<f32>("y", "Bx_x2"))
        .workspace(|[batch, n]| 8.0 * n * (4.0 * batch + 8.0))
        .on_gpu([[1 << 16, 1024], [1 << 16, 1000]])
        .sweep(SWEPT, lengths.map(|n| [(1 << 25) / n, n]))
        .on_emulator([[8, 1000]])
        // Pairs that are one point, an odd and an even number, and a prime number; and odd lengths, which make no pairs.
        .edges([[3, 1], [3, 2], [35, 30], [3, 200], [2, 74], [5, 45], [2, 37]])
}

pub fn images() -> Operation<3> {
    let shapes = [
        [32, 32],
        [100, 100],
        [224, 224],
        [256, 256],
        [480, 640],
        [1000, 1000],
        [1024, 1024],
        [1080, 1920],
        [2048, 2048],
        [3000, 4000],
        [4096, 4096],
    ];
    (Operation::new("BxHxW", transform_images).named("images").output::<f32>("y", "BxHxWx2"))
        .input::<f32>("x", "BxHxWx2")
        .workspace(|[batch, height, width]| 56.0 * batch * height * width)
        .on_gpu([[16, 1024, 1024], [8, 1080, 1920]])
        .sweep(SWEPT, shapes.map(|[height, width]| [(1 << 24) / (height * width), height, width]))
        .on_emulator([[1, 60, 64]])
        // One row; one column; small images of an even and an odd height; a prime width, and height; a height of two passes.
        .edges([[2, 1, 6], [2, 6, 1], [3, 100, 5], [35, 3, 4], [3, 10, 37], [2, 37, 3], [1, 2304, 8]])
}

fn transform_real(run: &mut Run, shape @ [batch, n]: [usize; 2]) -> Result<()> {
    check_length(n)?;
    let (input, stream, of_y) = (run.input::<f32>("x", shape)?, run.stream(), [batch, n / 2 + 1, 2]);
    let mut y = run.output("y", of_y, reference::expected_of_real(&input, n, run.file("x").is_none())?)?;
    let x = stream.clone_htod(&input)?;
    run.work(Work::bytes(size_of::<f32>() * (input.len() + of_y.iter().product::<usize>())));
    run.solve(&[("x", &input)], &mut y)?;
    if run.step(LIBRARY)? {
        let gpu = Gpu::on_stream(&stream)?.fetching_compiler();
        run.check_and_time(&mut y, |y| rfft(View::new(&x, shape)?).run(&gpu, ViewMut::new(y, of_y)?))?;
    }
    if run.step(CUFFT)? {
        let batch =
            i32::try_from(batch).map_err(|_| Error::unavailable("cufftPlan1d takes fewer than 2^31 signals"))?;
        let plan = CudaFft::plan_1d(n as i32, cufftType::CUFFT_R2C, batch, stream.clone())?;
        run.check_and_time(&mut y, |y| -> Result<()> {
            // SAFETY: any two floats are a float2, and y starts at a multiple of 8 bytes.
            let points = unsafe { y.transmute_mut::<float2>(y.len() / 2) };
            Ok(plan.exec_r2c(&x, &mut points.ok_or_else(|| Error::failure("y holds no points"))?)?)
        })?;
    }
    Ok(())
}

fn transform_images(run: &mut Run, [batch, height, width]: [usize; 3]) -> Result<()> {
    check_length(height.max(width))?;
    let (shape, stream) = ([batch, height, width, 2], run.stream());
    let input = run.input::<f32>("x", shape)?;
    let expected = reference::expected(&input, [height, width], FftDirection::Forward, run.file("x").is_none())?;
    let (mut x, mut y) = (stream.clone_htod(&input)?, run.output("y", shape, expected)?);
    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &input)], &mut y)?;
    if run.step(LIBRARY)? {
        let gpu = Gpu::on_stream(&stream)?.fetching_compiler();
        run.check_and_time(&mut y, |y| fft2(View::new(&x, shape)?).run(&gpu, ViewMut::new(y, shape)?))?;
    }
    if run.step(CUFFT)? {
        let [batch, height, width, area] = lesson::grid::as_ints([batch, height, width, height * width])?;
        let plan = CudaFft::plan_many(
            &[height, width],
            None,
            1,
            area,
            None,
            1,
            area,
            cufftType::CUFFT_C2C,
            batch,
            stream.clone(),
        )?;
        run.check_and_time(&mut y, |y| cufft(&plan, &mut x, y, FftDirection::Forward))?;
    }
    Ok(())
}
