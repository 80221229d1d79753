//! Native Sparse Attention: each token reads a summary of the past, the few blocks that matter to it, and a window.

mod case;
mod checks;
mod dense;
mod layer;
mod reference;
mod rungs;
mod shape;
mod softmax;

use std::process::ExitCode;
use std::sync::Arc;

use case::{Case, Data, Pass};
use checks::Judge;
use cuda_kernels::Gpu;
use half::bf16;
use layer::{Backward, Forward, Layer};
use lesson::{Kernel, Operation, Result, Run, Rung, Work};
use rungs::{BACKWARD, DECODE, FORWARD, Method, compiled_for};
use shape::Shape;

/// The paper's layer, for this batch and length: 64 heads in 4 groups, 16 selected blocks and a window of 512.
const fn paper(batch: usize, tokens: usize) -> [usize; 7] {
    [batch, tokens, 64, 4, 128, 16, 512]
}

/// The multiply-adds of one product, past which a naive rung would take seconds on a GPU.
const TOO_SLOW: usize = 1 << 34;

fn main() -> ExitCode {
    // Each choice of H, G and D is compiled apart, so the small cases keep to three: a group that fills a tile, one
    // that spills into a second, and a narrow layer on which the emulator can afford enough tokens to have to choose.
    let full = |batch, tokens, picks, window| [batch, tokens, 16, 1, 128, picks, window];
    let wide = |batch, tokens, picks, window| [batch, tokens, 19, 1, 8, picks, window];
    let narrow = |batch, tokens, picks, window| [batch, tokens, 4, 2, 16, picks, window];
    let training = |name, pass| {
        operation(name, pass)
            .on_gpu([65536, 16384, 8192].map(|tokens| paper(1, tokens)))
            .on_gpu([[3, 10007, 24, 2, 64, 8, 300], narrow(2, 4201, 7, 100), full(1, 701, 5, 200)])
            // The user's files take N and W from the first case.
            .on_emulator([full(1, 20, 16, 512), narrow(1, 260, 4, 8)])
            .edges([narrow(1, 1, 3, 1), full(1, 33, 3, 5), wide(2, 49, 3, 512)])
            .edges([(narrow(1, 391, 4, 67), Data::Sharp), (narrow(2, 66, 3, 64), Data::Negative)])
    };
    let decode = operation("decode", Pass::Decode)
        .on_gpu([paper(1, 65536), paper(8, 8192)])
        .on_emulator([full(1, 1100, 16, 512)])
        .edges([narrow(1, 1, 3, 1), narrow(1, 16, 3, 1), narrow(1, 4112, 32, 100)])
        .edges([(narrow(12, 701, 5, 67), Data::Ragged), (wide(4, 1000, 6, 33), Data::Ragged)])
        .edges([(full(1, 384, 4, 40), Data::Sharp), (narrow(1, 500, 5, 1), Data::Tied)]);
    // The last queries' last candidate is alone in its tile of blocks.
    let forward = training("forward", Pass::Forward).edges([[1, 2240, 1, 1, 16, 16, 1]]);
    lesson::run!(forward, training("backward", Pass::Backward), decode)
}

fn operation(name: &'static str, pass: Pass) -> Operation<7> {
    let [of_q, of_gates, of_blocks] = match pass {
        Pass::Decode => ["Bx1xHxD", "Bx1xHx3", "Bx1xGxN"],
        _ => ["BxTxHxD", "BxTxHx3", "BxTxGxN"],
    };
    let (of_k, of_pooling) = ("3xBxTxGxD", "2x32xD");
    let body = if pass == Pass::Backward { backward } else { forward };
    let operation = Operation::new("BxTxHxGxDxNxW", move |run, size| body(run, size, pass))
        .named(name)
        .input::<bf16>("q", of_q)
        .input::<bf16>("k", of_k)
        .input::<bf16>("v", of_k)
        .input::<f32>("gates", of_gates)
        .input::<f32>("pooling", of_pooling);
    let with_results = |operation: Operation<7>| {
        operation
            .output::<bf16>("out", of_q)
            .output::<i32>("blocks", of_blocks)
            .output::<bf16>("compressed", "2xBx_xGxD")
    };
    // The workspaces count each branch's output, the baseline's arrays, the slab, and the backward pass's sums.
    match pass {
        Pass::Forward => with_results(operation)
            .workspace(|[b, t, h, g, d, ..]| b * t * (h * 7.0 + g * 6.0) * d + slab_bytes(b * g, t)),
        Pass::Decode => {
            with_results(operation.input::<i32>("positions", "B")).workspace(|[b, t, _, g, d, ..]| b * t * g * d * 5.0)
        }
        Pass::Backward => (operation.input::<bf16>("d_out", of_q).output::<bf16>("dq", of_q))
            .output::<bf16>("dk", of_k)
            .output::<bf16>("dv", of_k)
            .output::<f32>("d_gates", of_gates)
            .output::<f32>("d_pooling", of_pooling)
            .workspace(|[b, t, h, g, d, ..]| {
                b * t * (h * d * 19.0 + g * (d * 24.0 + t / 512.0)) + slab_bytes(b * g, t)
            }),
    }
}

/// About what the blocks' importance takes, for this many groups in the batch.
fn slab_bytes(groups: f64, tokens: f64) -> f64 {
    (groups * tokens * tokens / 32.0).min(4.0 * layer::SLAB_FLOATS as f64)
}

/// The forward pass, or one step of decoding.
fn forward(run: &mut Run, size: [usize; 7], pass: Pass) -> Result<()> {
    let case = Arc::new(Case::new(run, size, pass)?);
    let gpu = Gpu::on_stream(&run.stream())?.fetching_compiler();
    let layer = Layer::upload(&gpu, &case.inputs, case.positions.as_deref())?;
    let mut outputs = Judge::new(&case).forward_outputs(run)?;

    run.work(work(layer.shape));
    let mut given = case.for_solve();
    given.extend(case.positions.as_ref().map(|positions| ("positions", positions as _)));
    run.solve(&given, &mut outputs)?;
    for &(method, rung) in if pass == Pass::Decode { &DECODE[..] } else { &FORWARD } {
        let Some(kernel) = start(run, layer.shape, method, rung)? else { continue };
        let mut forward = Forward::new(&layer, method, kernel)?;
        run.check_and_time(&mut outputs, |(compressed, blocks, out)| forward.run((compressed, blocks), out))?;
    }
    dense::baseline(run, &case, &layer, None)
}

fn backward(run: &mut Run, size: [usize; 7], pass: Pass) -> Result<()> {
    let case = Arc::new(Case::new(run, size, pass)?);
    let (shape, stream) = (case.shape(), run.stream());
    let gpu = Gpu::on_stream(&stream)?.fetching_compiler();
    let (layer, d_out) = (Layer::upload(&gpu, &case.inputs, None)?, stream.clone_htod(&case.d_out)?);

    // Every rung starts from what the device's best forward pass has saved.
    let runs_here = |(_, rung): &&(Method, Rung)| rung.runs_on(stream.context()) == Ok(true);
    let (method, rung) = *FORWARD.iter().rfind(runs_here).unwrap_or(&FORWARD[0]);
    let mut forward = Forward::new(&layer, method, compiled_for(rung, shape).load(stream.context())?)?;
    let mut compressed = stream.alloc_zeros(shape.of_compressed().iter().product())?;
    let mut blocks = stream.alloc_zeros(shape.of_blocks().iter().product())?;
    forward.run((&mut compressed, &mut blocks), &mut stream.alloc_zeros(layer.q.len())?)?;
    let outs = case.checked.iter().map(|&token| Ok(gpu.download(forward.outs.view().select(1, shape.number(token))?)?));
    let (saved, outs) =
        ((stream.clone_dtoh(&compressed)?, stream.clone_dtoh(&blocks)?), outs.collect::<Result<Vec<_>>>()?);
    let mut outputs = Judge::new(&case).backward_outputs(run, (&saved.0, &saved.1), &outs)?;

    run.work(work(shape));
    if run.wants_solve() {
        let outs = gpu.download(&forward.outs)?;
        let more =
            [("compressed", &compressed as _), ("blocks", &blocks as _), ("outs", &outs as _), ("d_out", &d_out as _)];
        run.solve(&[&case.for_solve()[..], &more].concat(), &mut outputs)?;
    }
    for (method, rung) in BACKWARD {
        let Some(kernel) = start(run, shape, method, rung)? else { continue };
        let mut backward = Backward::new(&forward, method, kernel)?;
        // SAFETY: the choices are the forward pass's, and the judge has made the gradients in their inputs' shapes.
        run.check_and_time(&mut outputs, |((dq, dk, dv), (d_gates, d_pooling))| unsafe {
            backward.run((&mut compressed, &mut blocks), &d_out, ([dq, dk, dv], [d_gates, d_pooling]))
        })?;
    }
    dense::baseline(run, &case, &layer, Some(&d_out))
}

/// Sparse and dense attention do different arithmetic for the same output, so the rate counts its elements.
fn work(shape: Shape) -> Work {
    let keys = if shape.queries == 1 { shape.keys_seen(shape.tokens - 1) } else { 3 * shape.tokens };
    let rows = 2 * (shape.rows() + shape.batch * shape.groups * keys);
    Work::items(shape.rows() * shape.size, "elements", rows * shape.size * size_of::<bf16>())
}

/// Starts a rung's row. `None` means that it is not to run.
fn start(run: &mut Run, shape: Shape, method: Method, rung: Rung) -> Result<Option<Kernel>> {
    if method == Method::Naive && shape.rows() * shape.keys_seen(shape.tokens / 2) * shape.size > TOO_SLOW {
        run.skip_rung(rung, "too slow at this size")?;
        return Ok(None);
    }
    run.rung(compiled_for(rung, shape))
}
