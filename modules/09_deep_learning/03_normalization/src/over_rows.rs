//! The ladders of LayerNorm and RMSNorm.

use cuda_kernels::internals::rows::FUSED;
use cuda_kernels::{View, ViewMut, layer_norm, layer_norm_backward, rms_norm, rms_norm_backward};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Float, PyTorch, Result, Run, Rung, Work, grid, rung};

use crate::inputs::{Backward, Data, Inputs, OnDevice, STATISTICS};
use crate::reference::Kind;
use crate::rungs::{THREADS, handle, plain, start};

const MEAN_OF_SQUARES: Rung = rung!("1_mean_of_squares.cu");
const MEAN_FIRST: Rung = rung!("2_mean_first.cu");
const TWO_READS: Rung = MEAN_FIRST.named("two_reads");
const WELFORD: Rung = rung!("3_welford.cu");

/// The sizes at which `torch.compile` is timed too. It takes seconds to compile for each.
pub const LARGE: [[usize; 2]; 2] = [[32768, 4096], [4096, 32768]];

/// The first of `shape`'s dimensions counts the rows, and the others are normalized over.
fn as_matrix<T: Float + Into<f64>>(run: &Run, kind: Kind, shape: &[usize]) -> Result<([usize; 2], Inputs<T>)> {
    let (rows, cols) = (shape[0], shape[1..].iter().product());
    grid::as_ints([cols])?;
    Ok(([rows, cols], Inputs::new(run, kind, shape, [1, rows, cols], &shape[1..])?))
}

pub fn forward<T: Float + Into<f64>>(run: &mut Run, kind: Kind, shape: &[usize]) -> Result<()> {
    let (stream, (matrix @ [rows, cols], inputs)) = (run.stream(), as_matrix::<T>(run, kind, shape)?);
    let (statistics, centered) = (inputs.reference().statistics(), kind == Kind::Layer);
    let y = inputs.forward(run, shape, &statistics)?;
    let mut outputs = (y, run.output::<f32>("statistics", [2, rows], statistics.expected())?);
    let (OnDevice { x, weight, bias }, [int_cols]) = (&inputs.on_device, grid::as_ints([cols])?);

    run.work(Work::bytes(2 * x.num_bytes()));
    if run.wants_solve() && inputs.has_plain_means() {
        run.solve(&inputs.for_solve(true, &[("statistics", &STATISTICS)]), &mut outputs)?;
    }
    for &rung in if centered { &[MEAN_OF_SQUARES, MEAN_FIRST, WELFORD][..] } else { &[TWO_READS] } {
        let Some(kernel) = run.rung(plain(rung).of_type::<T>().define("CENTERED", centered.into()))? else { continue };
        let config = grid::blocks(rows, THREADS)?;
        let launch = |y: &mut CudaSlice<T>, statistics: &mut CudaSlice<f32>| {
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(x).arg(y).arg(weight);
            match bias {
                Some(bias) => launch.arg(bias),
                None => launch.arg(&0_u64),
            };
            // SAFETY: these are the parameters of each plain rung, and the arrays were made for this shape.
            unsafe { launch.arg(statistics).arg(&rows).arg(&int_cols).arg(&inputs.epsilon).launch(config) }
        };
        let is_planted = rung == MEAN_OF_SQUARES;
        if is_planted && cols < 8 {
            run.skip("in so short a row, even noise may have a mean too large for it");
        } else if !is_planted || run.kind()? != Some(Data::LargeMean) {
            run.check_and_time(&mut outputs, |(y, statistics)| launch(y, statistics))?;
        } else if rows < 4 || !(64..=8192).contains(&cols) || size_of::<T>() < 4 {
            run.skip("it is wrong on such data, but at this size or type it may stay within the tolerance");
        } else {
            run.expect_wrong_result(&mut outputs, |(y, statistics)| launch(y, statistics))?;
        }
    }

    let (gpu, x, weight) = (handle(run)?, View::new(x, matrix)?, View::new(weight, [cols])?);
    let bias = bias.as_ref().map(|bias| View::new(bias, [cols])).transpose()?;
    let norm = || bias.map_or_else(|| rms_norm(x), |bias| layer_norm(x).bias(bias)).weight(weight);
    if start(run, &gpu, Rung::of(norm().program(&gpu, matrix)?).named("on_chip"))? {
        run.check_and_time(&mut outputs, |(y, statistics)| {
            norm().statistics(ViewMut::new(statistics, [2, rows])?).run(&gpu, ViewMut::new(y, matrix)?)
        })?;
    }

    run.copy_baseline()?;
    if size_of::<T>() == 4 && LARGE.iter().any(|large| large == shape) && run.data().is_empty() {
        let function = if centered { "layer_norm" } else { "rms_norm" };
        let mut peer = PyTorch::new("torch.compile", include_str!("../peers.py"), function);
        peer = peer.input("x", shape, &inputs.x).input("weight", [cols], &inputs.weight);
        if centered {
            peer = peer.input("bias", [cols], &inputs.bias);
        }
        run.pytorch_baseline(peer, &mut outputs.0)?;
    }
    Ok(())
}

pub fn backward(run: &mut Run, kind: Kind, shape: &[usize]) -> Result<()> {
    let (gpu, (matrix @ [rows, cols], inputs)) = (handle(run)?, as_matrix::<f32>(run, kind, shape)?);
    let Backward { statistics, dy, mut outputs } = inputs.backward(run, shape, None)?;
    let (x, weight) = (View::new(&inputs.on_device.x, matrix)?, View::new(&inputs.on_device.weight, [cols])?);
    run.work(Work::bytes(3 * size_of_val(&inputs.x[..])));
    run.solve(&inputs.for_solve(false, &[("dy", &dy)]), &mut outputs)?;
    let (statistics, dy) = (View::new(&statistics, [2, rows])?, View::new(&dy, matrix)?);
    let backward = || match kind {
        Kind::Rms => rms_norm_backward(x, statistics, dy).weight(weight),
        _ => layer_norm_backward(x, statistics, dy).weight(weight),
    };

    let (separate, fused) = backward().programs(&gpu, matrix)?;
    for (program, fuses) in [(Some(separate), false), (fused, true)] {
        let Some(program) = program else {
            run.skip_rung(Rung::of(FUSED), "a thread cannot keep its columns in rows this long")?;
            continue;
        };
        if start(run, &gpu, Rung::of(program))? {
            run.check_and_time(&mut outputs, |(dx, dweight, dbias)| {
                let call = backward().dweight(ViewMut::new(dweight, [cols])?).dbias(ViewMut::new(dbias, [cols])?);
                call.may_fuse(fuses).run(&gpu, ViewMut::new(dx, matrix)?)
            })?;
        }
    }
    run.copy_baseline()
}
