//! cuDNN: the layers of a neural network, each called through descriptors of its arrays.

mod convolution;
mod reference;

use std::process::ExitCode;

use cudarc::cudnn::sys::cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN;
use cudarc::cudnn::sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW as NCHW;
use cudarc::cudnn::sys::{cudnnActivationMode_t, cudnnPoolingMode_t};
use cudarc::cudnn::{ActivationForward, Cudnn, PoolingForward};
use cudarc::driver::PushKernelArg;
use cudnn_layers::descriptors::dimensions;
use cudnn_layers::softmax::Softmax;
use half::f16;
use lesson::{Error, Expected, Library, Operation, Result, Run, Rung, Step, Work, grid, parallel};

const PLAIN_TANH: Rung = lesson::rung!("plain_tanh.cu");

/// Every call computes y = alpha · result + beta · y. These two simply overwrite y.
const OVERWRITE: (f32, f32) = (1.0, 0.0);

lesson::data_kinds!(Values { Large = "large" });

fn main() -> ExitCode {
    let conv = Operation::new("NxCxHxWxK", convolution::convolution).named("conv").input::<f32>("x", "NxCxHxW");
    let conv = conv.input::<f32>("w", "KxCx3x3").input::<f32>("dy", "NxKxHxW").output::<f32>("y", "NxKxHxW");
    let conv = conv.output::<f32>("dx", "NxCxHxW").output::<f32>("dw", "KxCx3x3").on_gpu([[16, 64, 28, 28, 64]]);
    let pool = Operation::new("NxCxHxW", pool).named("pool").input::<f32>("x", "NxCxHxW").output::<f32>("y", "NxCx_x_");
    let tanh = Operation::new("N", tanh).named("tanh").input::<f32>("x", "N").output::<f32>("y", "N");
    let softmax = Operation::new("RxC", softmax).named("softmax").input::<f16>("x", "RxC").output::<f16>("y", "RxC");
    lesson::run!(
        conv.on_emulator([[2, 4, 8, 8, 4]]).edges([[1, 1, 1, 1, 1], [2, 3, 5, 7, 4], [3, 33, 2, 19, 17]]),
        pool.on_gpu([[32, 64, 112, 112]]).on_emulator([[2, 4, 8, 8]]).edges([[1, 1, 2, 2], [3, 5, 7, 9]]),
        tanh.on_gpu([[1 << 24]]).on_emulator([[1 << 14]]).edges([[1], [257]]),
        softmax
            .on_gpu([[8192, 1024]])
            .on_emulator([[8, 64]])
            .edges([[1, 1], [3, 1031]])
            .edges([([5, 33], Values::Large)]),
    )
}

const fn cudnn(name: &'static str) -> Step {
    Step::new(name).needs(&[Library::Cudnn])
}

/// The largest, and the mean, of each 2×2 window.
fn pool(run: &mut Run, shape @ [n, c, h, w]: [usize; 4]) -> Result<()> {
    let (host_x, pooled) = (run.input::<f32>("x", shape)?, [n, c, h / 2, w / 2]);
    let (x, outputs) = (run.stream().clone_htod(&host_x)?, pooled.iter().product());
    run.work(Work::bytes(size_of::<f32>() * 5 * outputs));
    for (name, mode) in [
        ("max", cudnnPoolingMode_t::CUDNN_POOLING_MAX),
        ("average", cudnnPoolingMode_t::CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING),
    ] {
        if !run.step(cudnn(name))? {
            continue;
        } else if outputs == 0 {
            return Err(Error::input("pooling needs an image of at least 2x2"));
        }
        let on_cpu = if name == "max" { reference::max_pool } else { reference::average_pool };
        let mut y = run.output("y", pooled, on_cpu(&host_x, shape, outputs))?;
        let cudnn = Cudnn::new(run.stream())?;
        let (window, padding, stride) = ([2, 2], [0, 0], [2, 2]);
        let call = PoolingForward {
            pooling: &cudnn.create_poolingnd::<f32>(&window, &padding, &stride, mode, CUDNN_PROPAGATE_NAN)?,
            x: &cudnn.create_4d_tensor::<f32>(NCHW, dimensions(shape)?)?,
            y: &cudnn.create_4d_tensor::<f32>(NCHW, dimensions(pooled)?)?,
        };
        // SAFETY: each array has the shape of its descriptor.
        run.check_and_time(&mut y, |y| unsafe { call.launch(OVERWRITE, &x, y) })?;
    }
    Ok(())
}

fn tanh(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, x) = (run.stream(), run.input::<f32>("x", [n])?);
    // `tanhf` is within two units in the last place.
    let expected = Expected::close(parallel::map(n, |i| f64::from(x[i]).tanh()), 2.0 * f64::from(f32::EPSILON), 0.0);
    let (x, mut y) = (stream.clone_htod(&x)?, run.output::<f32>("y", [n], expected)?);

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    if let Some(kernel) = run.rung(PLAIN_TANH)? {
        let config = grid::blocks(n.div_ceil(256), 256)?;
        // SAFETY: the arguments match the kernel's, and both arrays hold n floats.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }
    if run.step(cudnn("cudnnActivationForward").baseline())? {
        let cudnn = Cudnn::new(stream)?;
        let tensor = cudnn.create_4d_tensor::<f32>(NCHW, dimensions([1, 1, 1, n])?)?;
        let act =
            cudnn.create_activation::<f32>(cudnnActivationMode_t::CUDNN_ACTIVATION_TANH, CUDNN_PROPAGATE_NAN, 0.0)?;
        let call = ActivationForward { act: &act, x: &tensor, y: &tensor };
        // SAFETY: each array has the shape of its descriptor.
        run.check_and_time(&mut y, |y| unsafe { call.launch(OVERWRITE, &x, y) })?;
    }
    Ok(())
}

/// The softmax of each row in FP16, with the rows shared out among streams.
fn softmax(run: &mut Run, [rows, columns]: [usize; 2]) -> Result<()> {
    let main = run.stream();
    // SAFETY: the streams are forked from the main one and joined back by hand. With tracking on, cudarc would make each
    // wait for the last, since they write to one buffer.
    unsafe { main.context().disable_event_tracking() };
    let mut x = run.input::<f16>("x", [rows, columns])?;
    if run.kind()? == Some(Values::Large) {
        x.iter_mut().for_each(|x| *x *= f16::from_f32(1e4));
    }
    let mut y = run.output("y", [rows, columns], reference::softmax(&x, columns))?;
    let x = main.clone_htod(&x)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    for (step, streams) in [(cudnn("one_stream").baseline(), 1), (cudnn("four_streams"), 4)] {
        if !run.step(step)? {
            continue;
        }
        // A handle belongs to one stream, so each share of the rows gets its own.
        let (share, mut parts) = (rows.div_ceil(streams), Vec::new());
        for first in (0..rows).step_by(share) {
            let (stream, end) = (main.context().new_stream()?, rows.min(first + share));
            let softmax = Softmax::new(stream.clone(), dimensions([end - first, columns, 1, 1])?)?;
            parts.push((stream, first * columns..end * columns, softmax));
        }
        run.check_and_time(&mut y, |y| {
            for (stream, range, softmax) in &parts {
                stream.join(&main)?;
                // SAFETY: each view has the shape of its descriptor.
                unsafe { softmax.launch(&x.slice(range.clone()), &mut y.slice_mut(range.clone())) }?;
            }
            parts.iter().try_for_each(|(stream, ..)| main.join(stream)).map_err(Error::from)
        })?;
    }
    Ok(())
}
