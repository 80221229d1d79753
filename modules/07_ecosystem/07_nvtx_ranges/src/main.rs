//! NVTX: names for the phases of a program, which a profiler shows beside the kernels and copies that they queued.

mod range;

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::{Expected, Operation, Result, Run, Rung, Work, grid, parallel, reference};
use range::Range;

const RELU: Rung = lesson::rung!("relu.cu");
const BATCHES: usize = 4;

const BLUE: u32 = 0x0072b2;
const GREEN: u32 = 0x009e73;
const ORANGE: u32 = 0xe69f00;

fn main() -> ExitCode {
    nvtx::name_thread!("lesson");
    let operation =
        Operation::new("MxNxK", layer).input::<f32>("x", "MxK").input::<f32>("w", "KxN").output::<f32>("y", "MxN");
    lesson::run!(operation.on_gpu([[4096, 1024, 1024]]).on_emulator([[128, 64, 64]]).edges([
        [1, 1, 1],
        [5, 33, 7],
        [67, 3, 40]
    ]))
}

/// y = max(x·w, 0), a batch of rows at a time, from the host and back.
fn layer(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    let (x, w) = (run.input::<f32>("x", [m, k])?, run.input::<f32>("w", [k, n])?);
    let expected = {
        // A start/end range: it stands outside the nesting, and may end on another thread.
        let _range = nvtx::range!("reference {m}x{n}x{k}");
        on_cpu(&x, &w, size)
    };
    let mut y = run.host_output("y", [m, n], expected)?;

    let (stream, batch) = (run.stream(), m.div_ceil(BATCHES));
    let w = stream.clone_htod(&w)?;
    let (mut inputs, mut outputs) = (stream.alloc_zeros::<f32>(batch * k)?, stream.alloc_zeros::<f32>(batch * n)?);

    run.work(Work::flops(2 * m * n * k, size_of::<f32>() * (m * k + k * n + m * n)));
    let Some(relu) = run.rung(RELU.named("pipeline"))? else { return Ok(()) };
    run.check_and_time(&mut y, |y| -> Result<()> {
        let _pipeline = Range::named("pipeline");
        for (number, (x, y)) in x.chunks(batch * k).zip(y.chunks_mut(batch * n)).enumerate() {
            let _batch = Range::named(format_args!("batch {number}"));
            let (mut inputs, mut outputs, count) = (inputs.slice_mut(..x.len()), outputs.slice_mut(..y.len()), y.len());
            {
                let _range = Range::coloured(c"upload", BLUE);
                stream.memcpy_htod(x, &mut inputs)?;
            }
            {
                // This range ends once the kernels are queued, long before they finish. The profiler links them to it.
                let _range = Range::coloured(c"compute", GREEN);
                tiled_matmul::ladder::pipelined(&stream, &inputs, &w, &mut outputs, [count / n, n, k])?;
                let config = grid::blocks(count.div_ceil(256), 256)?;
                // SAFETY: the arguments match the kernel's, and the view holds `count` floats.
                unsafe { stream.launch_builder(&relu).arg(&mut outputs).arg(&count).launch(config) }?;
            }
            let _range = Range::coloured(c"download", ORANGE);
            stream.memcpy_dtoh(&outputs, y)?;
        }
        nvtx::mark!("result on the host");
        Ok(())
    })
}

fn on_cpu(x: &[f32], w: &[f32], size: [usize; 3]) -> Expected<f32> {
    let product = |f: fn(f64) -> f64| {
        let [x, w] = [x, w].map(|values| parallel::map(values.len(), |i| f(values[i].into())));
        reference::product(&x, &w, size)
    };
    Expected::sums(product(|x| x).into_iter().map(|sum| sum.max(0.0)).collect(), product(f64::abs), size[2])
}
