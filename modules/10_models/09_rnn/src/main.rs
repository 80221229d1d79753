//! An LSTM. Each step needs the last one's result, so what counts is how little time lies between two steps.

mod characters;
mod checks;
mod commands;
mod cudnn;
mod lstm;
mod reference;

use std::process::ExitCode;

use checks::{Checked, Gradients, Results};
use cuda_kernels::{Gpu, ViewMut};
use cudarc::cudnn::sys::cudnnMathType_t::{CUDNN_DEFAULT_MATH, CUDNN_FMA_MATH};
use cudnn::OnCudnn;
use lesson::{Library, Operation, Result, Run, Step, Work};
use lstm::{Inputs, Lstm, Method, Shape};

fn main() -> ExitCode {
    let operation = |name, trains| {
        Operation::new("TxBxIxH", move |run, size| layer(run, size, trains))
            .named(name)
            .input::<f32>("x", "TxBxI")
            .input::<f32>("w_hh", "_xH")
            .input::<f32>("w_ih", "_xI")
            .input::<f32>("bias", "_")
            .input::<f32>("state", "2xBxH")
            .output::<f32>("y", "TxBxH")
            .output::<f32>("last", "2xBxH")
            .workspace(|[t, b, i, h]| 96.0 * t * b * h + 64.0 * h * (i + h))
            .on_gpu([[256, 32, 256, 256], [100, 8, 96, 650]])
            .on_emulator([[6, 4, 16, 64]])
            .edges([[1, 1, 1, 1], [5, 3, 7, 33], [3, 1, 2, 337], [2, 2, 1, 673], [2, 55, 3, 97]])
    };
    let training = operation("training", true)
        .input::<f32>("dy", "TxBxH")
        .output::<f32>("dweights", "_")
        .output::<f32>("dx", "TxBxI")
        .output::<f32>("dstate", "2xBxH");
    application::main("rnn", || lesson::run!(training, operation("forward", false)), commands::Command::obey)
}

/// The forward pass, and if it `trains` the backward pass too.
fn layer(run: &mut Run, size @ [steps, batch, inputs, hidden]: [usize; 4], trains: bool) -> Result<()> {
    let (shape, gpu) = (Shape::new(size)?, &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let (of_x, of_y, of_state) = ([steps, batch, inputs], [steps, batch, hidden], [2, batch, hidden]);
    let weights = [("w_ih", inputs), ("w_hh", hidden), ("bias", 1)].map(|(name, columns)| {
        let gain = if run.file(name).is_some() { 1.0 } else { (columns as f32).sqrt().recip() };
        run.input::<f32>(name, [4 * hidden, columns]).map(|values| values.iter().map(|value| gain * value).collect())
    });
    let weights = weights.into_iter().collect::<Result<Vec<Vec<f32>>>>()?.concat();
    let given = [weights, run.input("x", of_x)?, run.input("state", of_state)?, run.input("dy", of_y)?];
    let results = Results::of(run, shape, &given)?;

    // The zeros are cuDNN's second bias.
    let all_weights = gpu.upload(&[&given[0][..], &vec![0.0; 4 * hidden]].concat(), [shape.weights() + 4 * hidden])?;
    let (x, state, dy) = (gpu.upload(&given[1], of_x)?, gpu.upload(&given[2], of_state)?, gpu.upload(&given[3], of_y)?);
    let cudnns = Inputs { weights: all_weights.view(), x: x.view(), state: state.view() };
    let ours = Inputs { weights: cudnns.weights.slice(0, 0..shape.weights())?, ..cudnns };
    let passes = if trains { 3 } else { 1 };
    run.work(Work::flops(
        2 * passes * steps * batch * shape.weights(),
        4 * passes * (x.len() + dy.len() + shape.weights()),
    ));

    let mut outputs = results.outputs(run, shape, trains, 0, 1.0)?;
    let offered =
        [("weights", &given[0] as _), ("x", &given[1] as _), ("state", &given[2] as _), ("dy", &given[3] as _)];
    match &mut outputs {
        Checked::Forward(outputs) => run.solve(&offered[..3], outputs),
        Checked::BothWays(outputs) => run.solve(&offered, outputs),
    }?;
    for method in [Method::PerGate, Method::FusedCell, Method::Persistent] {
        if let Some(reason) = shape.bars_persistence(gpu).filter(|_| method == Method::Persistent) {
            run.skip_rung(method.rung(shape), reason)?;
        } else if let Some(file) = run.rung(method.rung(shape))? {
            let mut lstm = Lstm::new(gpu, shape, method, &file)?;
            outputs.check_and_time(run, shape, |[mut y, last], gradients| {
                lstm.forward(gpu, ours, y.view_mut(), last)?;
                gradients.map_or(Ok(()), |gradients| lstm.backward(gpu, ours, [y.view(), dy.view()], gradients))
            })?;
        }
    }

    let both_ways = |cudnn: &OnCudnn, [mut y, last]: [ViewMut<f32>; 2], gradients: Gradients| {
        // SAFETY: it was made for these arrays' shape.
        unsafe {
            cudnn.forward(cudnns, y.view_mut(), last)?;
            gradients.map_or(Ok(()), |gradients| cudnn.backward(gpu, cudnns, [y.view(), dy.view()], gradients))
        }
    };
    // Its persistent kernels approximate tanh. TF32, which PyTorch allows it by default, rounds each factor to 11 bits.
    for (name, math, slack) in [("cudnn", CUDNN_FMA_MATH, 32.0), ("cudnn_tf32", CUDNN_DEFAULT_MATH, 256.0)] {
        if !run.step(Step::new(name).needs(&[Library::Cudnn]).baseline())? {
            continue;
        }
        // Each algorithm refuses some sizes.
        let made = cudnn::ALGORITHMS
            .map(|(name, algorithm)| Some((name, OnCudnn::new(gpu, shape, algorithm, math, trains).ok()?)));
        let (mut y, mut last, mut dstate) = (gpu.zeros(of_y)?, gpu.zeros(of_state)?, gpu.zeros(of_state)?);
        let (mut dweights, mut dx) = (gpu.zeros(all_weights.shape())?, gpu.zeros(of_x)?);
        let best = application::fastest(run, made.into_iter().flatten().collect(), |cudnn| {
            let gradients = trains.then(|| [dweights.view_mut(), dx.view_mut(), dstate.view_mut()]);
            both_ways(cudnn, [y.view_mut(), last.view_mut()], gradients)
        });
        let mut outputs = results.outputs(run, shape, trains, 4 * hidden, slack)?;
        match best {
            Ok(cudnn) => {
                outputs.check_and_time(run, shape, |results, gradients| both_ways(&cudnn, results, gradients))?
            }
            Err(error) => run.skip(format!("not at this size: {error}")),
        }
    }
    Ok(())
}
