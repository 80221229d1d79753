//! C = max(A · B + bias, 0), with one bias for each column: a neural network's layer.

use cudarc::driver::PushKernelArg;
use lesson::gemm::{Gemm, LtPlan};
use lesson::grid::as_ints;
use lesson::{Expected, Library, Result, Run, Step, Work, grid, parallel, rung};

use crate::on_cpu;
use crate::tile::Tile;

const CUBLAS_LT: Step = Step::new("cublasLtMatmul").needs(&[Library::CublasLt]).baseline();

pub fn run(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    let [rows, cols, depth] = as_ints(size)?;
    let (a, b, bias) = (run.input::<f32>("a", [m, k])?, run.input::<f32>("b", [k, n])?, run.input::<f32>("bias", [n])?);
    let expected = expected(&a, &b, &bias, size);

    let stream = run.stream();
    let (a, b, bias) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?, stream.clone_htod(&bias)?);
    let mut c = run.output::<f32>("c", [m, n], expected)?;
    let tile = Tile::best(run, [1, m, n])?;

    run.work(Work::flops(2 * m * n * k, size_of::<f32>() * (m * k + k * n + n + m * n)));
    run.solve(&[("a", &a), ("b", &b), ("bias", &bias)], &mut c)?;
    if let Some(kernel) = run.rung(tile.specialize(rung!("1_separate.cu")))? {
        let config = grid::blocks(m, 256)?;
        run.check_and_time(&mut c, |c| -> Result<_> {
            tiled_matmul::ladder::pipelined(&stream, &a, &b, c, size)?;
            // SAFETY: these are the kernel's arguments; C has m rows of n, and there are n biases.
            Ok(unsafe { stream.launch_builder(&kernel).arg(c).arg(&bias).arg(&cols).launch(config) }?)
        })?;
    }
    if let Some(kernel) = run.rung(tile.specialize(rung!("2_fused.cu")))? {
        let config = tile.grid([1, m, n])?;
        // SAFETY: these are the kernel's arguments, and the buffers have these sizes.
        run.check_and_time(&mut c, |c| unsafe {
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(&a).arg(&b).arg(c).arg(&rows).arg(&cols).arg(&depth).arg(&bias).launch(config)
        })?;
    }
    if run.step(CUBLAS_LT)? {
        let mut library = LtPlan::new(&stream, Gemm { size, is_transposed: [false; 2] }, Some(&bias))?;
        run.check_and_time(&mut c, |c| library.launch(&a, &b, c))?;
    }
    Ok(())
}

/// The bias is one more term of each sum, and a ReLU never makes an error larger.
fn expected(a: &[f32], b: &[f32], bias: &[f32], [m, n, k]: [usize; 3]) -> Expected<f32> {
    let (sums, magnitudes) = on_cpu::products(a, b, [1, m, n, k]);
    let relu = |x: f64| if x < 0.0 { 0.0 } else { x };
    let values = parallel::map(m * n, |i| relu(sums[i] + f64::from(bias[i % n])));
    Expected::sums(values, parallel::map(m * n, |i| magnitudes[i] + f64::from(bias[i % n].abs())), k + 1)
}
