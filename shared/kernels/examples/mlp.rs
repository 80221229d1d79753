//! Trains a small network to imitate a random one. The data is made on the device, a step is one replayed graph, and
//! only the loss comes back to the host.
//!
//! Without a GPU: `cargo build -p cuda_kernels --example mlp && cargo run -p cuda_emu -- target/debug/examples/mlp`

use cuda_kernels::{Activation::Gelu, *};

const BATCH: usize = 64;
const INPUTS: usize = 16;
const HIDDEN: usize = 32;
const CLASSES: usize = 4;
const PARAMETERS: usize = HIDDEN * (INPUTS + 1) + CLASSES * (HIDDEN + 1);
const STEPS: usize = 60;

/// Each layer's weights and bias, out of one flat array, so that the optimizer takes a single launch.
fn layers<Access>(mut flat: ViewOf<'_, f32, Access>) -> Result<[ViewOf<'_, f32, Access>; 4]> {
    Ok([flat.take([HIDDEN, INPUTS])?, flat.take([HIDDEN])?, flat.take([CLASSES, HIDDEN])?, flat.take([CLASSES])?])
}

fn main() -> std::process::ExitCode {
    train().map_or_else(
        |error| {
            eprintln!("mlp: {error}");
            std::process::ExitCode::FAILURE
        },
        |()| std::process::ExitCode::SUCCESS,
    )
}

fn train() -> Result<()> {
    let gpu = &Gpu::new(0)?.fetching_compiler();
    let floats = |shape: &[usize]| gpu.zeros::<f32>(shape);
    let (mut weights, mut gradients) = (floats(&[PARAMETERS])?, floats(&[PARAMETERS])?);
    let (mut mean, mut variance) = (floats(&[PARAMETERS])?, floats(&[PARAMETERS])?);
    let (mut teacher, mut x) = (floats(&[INPUTS, CLASSES])?, floats(&[BATCH, INPUTS])?);
    let (mut before, mut hidden) = (floats(&[BATCH, HIDDEN])?, floats(&[BATCH, HIDDEN])?);
    let (mut logits, mut loss) = (floats(&[BATCH, CLASSES])?, floats(&[1])?);
    let (mut labels, mut count) = (gpu.zeros::<i32>([BATCH])?, gpu.zeros::<u64>([1])?);
    random_normal(0.0, 0.1, 1).run(gpu, &mut weights)?;
    random_normal(0.0, 1.0, 2).run(gpu, &mut teacher)?;

    let mut step = |loss: &mut Array<f32>| {
        // The count lives on the device, so each replay draws a new batch.
        increment(1).run(gpu, &mut count)?;
        random_normal(0.0, 1.0, 3).offset(&count).run(gpu, &mut x)?;
        matmul(&x, &teacher).run(gpu, &mut logits)?;
        argmax(&logits).run(gpu, &mut labels)?;

        let [w1, b1, w2, b2] = layers(weights.view())?;
        matmul(&x, w1.t()).bias(b1).activation(Gelu).keep_before(&mut before).run(gpu, &mut hidden)?;
        matmul(&hidden, w2.t()).bias(b2).run(gpu, &mut logits)?;
        cross_entropy_in_place(&mut logits, &labels).run(gpu, loss)?;

        // `logits` now holds its own gradient, and `hidden` takes that of `before` once it is no longer needed.
        let [dw1, db1, dw2, db2] = layers(gradients.view_mut())?;
        matmul(logits.t(), &hidden).run(gpu, dw2)?;
        sum_rows(&logits).run(gpu, db2)?;
        matmul(&logits, w2).activation_gradient(Gelu, &before).run(gpu, &mut hidden)?;
        matmul(hidden.t(), &x).run(gpu, dw1)?;
        sum_rows(&hidden).run(gpu, db1)?;
        adamw(&gradients, 0.02, &count).run(gpu, &mut weights, &mut mean, &mut variance)
    };

    // The first call compiles the kernels and makes their scratch memory.
    step(&mut loss)?;
    println!("step  1: loss {:.3}", gpu.download(&loss)?[0]);
    let graph = gpu.capture(|| step(&mut loss))?;
    for number in 2..=STEPS {
        gpu.replay(&graph)?;
        if number % 10 == 0 {
            println!("step {number}: loss {:.3}", gpu.download(&loss)?[0]);
        }
    }
    Ok(())
}
