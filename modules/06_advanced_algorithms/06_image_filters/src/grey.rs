//! Colour to grey.

use cudarc::driver::PushKernelArg;
use lesson::{Expected, Result, Run, Rung, SourceFile, Work, grid, parallel, rung};

/// Each rung, with the pixels of a thread.
const RUNGS: [(Rung, usize); 2] = [(rung!("1_per_pixel.cu"), 1), (rung!("2_vectorized.cu"), 16)];
const HEADERS: &[SourceFile] = &[lesson::source!("luma.cuh")];
const THREADS: u32 = 256;

pub fn convert(run: &mut Run, shape @ [height, width, channels]: [usize; 3]) -> Result<()> {
    let (samples, pixels) = (crate::samples(run, shape)?, height * width);
    let expected = Expected::exact(parallel::map(pixels, |pixel| luma(&samples[pixel * channels..][..channels])));

    let stream = run.stream();
    let image = stream.clone_htod(&samples)?;
    let mut grey = run.output("grey", [height, width], expected)?;

    run.work(Work::bytes(samples.len() + pixels));
    run.solve(&[("image", &image)], &mut grey)?;
    for (rung, per_thread) in RUNGS {
        let Some(kernel) = run.rung(rung.headers(HEADERS).define("CHANNELS", channels as i64))? else { continue };
        let config = grid::blocks(pixels.div_ceil(per_thread * THREADS as usize), THREADS)?;
        // SAFETY: the arguments match the kernel's. Both buffers hold that many pixels, and are aligned.
        run.check_and_time(&mut grey, |grey| unsafe {
            stream.launch_builder(&kernel).arg(&image).arg(grey).arg(&pixels).launch(config)
        })?;
    }
    run.copy_baseline()
}

/// BT.601's weights, each rounded to 16 binary places.
fn luma(pixel: &[u8]) -> u8 {
    const ONE: f64 = 65536.0;
    const WEIGHTS: [u32; 3] = [(0.299 * ONE + 0.5) as u32, (0.587 * ONE + 0.5) as u32, (0.114 * ONE + 0.5) as u32];
    let &[red, green, blue, ..] = pixel else { return pixel[0] };
    let sum = WEIGHTS[0] * u32::from(red) + WEIGHTS[1] * u32::from(green) + WEIGHTS[2] * u32::from(blue);
    (f64::from(sum) / ONE + 0.5) as u8
}
