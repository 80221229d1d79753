//! Attention: the scores are the largest array by far, so the ladder never lets them reach memory.

mod case;
mod rungs;

use std::process::ExitCode;

use attention::views::{Side, Views};
use case::{Case, Data, Pass, Solution};
use cuda_kernels::Gpu;
use cuda_kernels::internals::attention::{Cores, Variant};
use cudarc::driver::DevicePtr;
use half::{bf16, f16};
use lesson::{Float, Operation, Outputs, PyTorch, Result, Run, Rung, Work};
use reference::Arithmetic;
use references::attention as reference;
use rungs::{Naive, library_rung};

const BENCHMARK: [usize; 4] = [4, 16, 4096, 128];
/// GPT-2's heads, at a length that is no multiple of any tile.
const GPT_2: [usize; 4] = [16, 12, 1000, 64];
/// From many short sequences to one long one.
const SWEEP: [[usize; 4]; 8] = [
    [128, 12, 77, 64],
    [64, 12, 197, 64],
    [32, 8, 256, 128],
    [16, 16, 515, 64],
    [1, 12, 1024, 64],
    [4, 8, 1500, 128],
    [2, 12, 2048, 64],
    [1, 8, 5000, 128],
];
const SMALL: [usize; 4] = [1, 1, 128, 64];
const TINY: [usize; 4] = [1, 1, 1, 64];
/// Below this, a time is mostly that of launching, and PyTorch is not worth starting.
const LEAST_TIMED_BYTES: usize = 1 << 20;

fn main() -> ExitCode {
    let hard = [
        ([1, 1, 129, 128], Data::Sharp),
        ([2, 3, 19, 64], Data::ByToken),
        ([1, 2, 33, 64], Data::Huge),
        ([3, 1, 67, 64], Data::Masked),
        ([1, 1, 131, 64], Data::FewKeys),
        ([1, 1, 31, 64], Data::ManyKeys),
        ([1, 2, 67, 64], Data::Diagonal),
    ];
    let in_bf16 = |name, pass, causal| {
        operation::<bf16>(name, pass, causal)
            .on_gpu([BENCHMARK])
            .on_emulator([[1, 1, 128, 128]])
            .edges([TINY])
            .edges(hard)
    };
    let as_gpt_2 =
        |operation: Operation<4>| operation.on_gpu([GPT_2]).on_emulator([SMALL]).edges([hard[2], hard[3], hard[6]]);
    // Hard data again, with enough tiles that a block which stays takes several.
    let (by_token, masked) = ([([4, 37, 515, 64], Data::ByToken)], [([6, 25, 700, 128], Data::Masked)]);
    let decode = operation::<bf16>("decode", Pass::Decode, false).on_gpu([[1, 32, 32768, 128]]);
    lesson::run!(
        in_bf16("forward", Pass::Forward, false)
            .sweep(&["overlapped", "cudnn"], SWEEP)
            .on_gpu(by_token)
            .edges([([2, 2, 23, 64], Data::Cached)]),
        in_bf16("backward", Pass::Backward, false).on_gpu(by_token),
        in_bf16("causal_forward", Pass::Forward, true).sweep(&["overlapped", "cudnn"], SWEEP).on_gpu(masked),
        in_bf16("causal_backward", Pass::Backward, true).sweep(&["wgmma_backward", "cudnn"], SWEEP).on_gpu(masked),
        as_gpt_2(operation::<f16>("fp16_forward", Pass::Forward, true)),
        as_gpt_2(operation::<f16>("fp16_backward", Pass::Backward, true)),
        as_gpt_2(operation::<f32>("fp32_forward", Pass::Forward, true))
            .edges([hard[0]])
            .sweep(&["mma_sync", "memory_efficient"], SWEEP),
        as_gpt_2(operation::<f32>("fp32_backward", Pass::Backward, true))
            .edges([hard[0]])
            .sweep(&["mma_backward", "memory_efficient"], SWEEP),
        decode
            .sweep(
                &["split_keys", "cudnn", "flash_attention_2"],
                [[1, 12, 1000, 64], [1, 32, 4097, 128], [16, 8, 777, 64], [64, 16, 300, 128], [1, 8, 50_000, 128]]
            )
            .on_emulator([[1, 2, 512, 128]])
            .edges([TINY])
            .edges(hard[..4].iter().copied())
            .edges([([3, 2, 331, 128], Data::Cached)]),
    )
}

fn operation<T: Float>(name: &'static str, pass: Pass, causal: bool) -> Operation<4> {
    let of_queries = if pass == Pass::Decode { "BxHx1xD" } else { "BxHxTxD" };
    let operation = Operation::new("BxHxTxD", move |run, size| attend::<T>(run, size, pass, causal))
        .named(name)
        .input::<T>("q", of_queries)
        .input::<T>("k", "BxHxTxD")
        .input::<T>("v", "BxHxTxD")
        .input::<f32>("mask", "BxT");
    match pass {
        Pass::Forward => operation.output::<T>("out", of_queries).output::<f32>("log_sum_exp", "BxHxT"),
        Pass::Decode => operation.output::<T>("out", of_queries),
        Pass::Backward => ["dq", "dk", "dv"]
            .into_iter()
            .fold(operation.input::<T>("d_out", of_queries), |operation, name| operation.output::<T>(name, "BxHxTxD"))
            // The forward pass's output, and dQ in FP32 with each head padded to a whole tile.
            .workspace(|[b, h, t, d]| b * h * (t + 63.0) * d * 8.0),
    }
}

fn attend<T: Float>(
    run: &mut Run,
    size @ [batch, heads, _, head_size]: [usize; 4],
    pass: Pass,
    causal: bool,
) -> Result<()> {
    let case = Case::<T>::new(run, size, pass, causal)?;
    let solution = case.solve(Arithmetic::of::<T>())?;

    let stream = run.stream();
    let (q, k, v) = (stream.clone_htod(&case.q)?, stream.clone_htod(&case.k)?, stream.clone_htod(&case.v)?);
    let mask = case.mask.as_ref().map(|mask| stream.clone_htod(mask)).transpose()?;
    let attention = &mask.as_ref().map_or(case.attention(), |mask| case.attention().key_mask(mask));
    let (gpu, views) = (&Gpu::on_stream(&stream)?.fetching_compiler(), Views::new(&stream, attention)?);
    let variant = Variant::new::<T>(head_size, mask.is_some());
    // In FP32 the ladder ends where this card's hardware and shared memory do.
    let top = if size_of::<T>() > 2 { Cores::best(gpu, variant) } else { Cores::Wgmma };
    let ladder = Vec::from_iter([Cores::Plain, Cores::Mma, Cores::Wgmma].into_iter().filter(|&cores| cores <= top));
    let qkv: [&dyn DevicePtr<T>; 3] = [&q, &k, &v];
    let (of_queries, of_keys) = (attention.shape(case.queries), attention.shape(case.keys));
    let (product, bytes) = (2 * case.pairs() * head_size, 2 * (q.num_bytes() + k.num_bytes()));

    match pass {
        Pass::Forward => {
            let log_sum_exp = run.output("log_sum_exp", [batch, heads, case.queries], solution.log_sum_exp())?;
            let mut outputs = (run.output("out", of_queries, solution.out())?, log_sum_exp);
            run.work(Work::flops(2 * product, bytes));
            case.offer(run, &mut outputs.0)?;
            if let Some(kernel) = run.rung(Naive::rung(variant))? {
                let mut naive = Naive::new(gpu, [batch * heads * case.queries, case.keys])?;
                // SAFETY: the kernel is this rung's, or the user's file with the same parameters.
                run.check_and_time(&mut outputs.0, |out| unsafe {
                    naive.launch(&kernel, views.forward(qkv)?.job(gpu)?, views.write("out", Side::Queries, out)?)
                })?;
            }
            for cores in ladder {
                if cores == Cores::Wgmma
                    && let Some(kernel) = run.rung(rungs::wgmma(variant))?
                {
                    run.check_and_time(&mut outputs, |(out, log_sum_exp)| {
                        let (job, out) = (views.forward(qkv)?.job(gpu)?, views.write("out", Side::Queries, out)?);
                        // SAFETY: as above, and `views` has checked the outputs' shapes.
                        unsafe { rungs::launch_wgmma(&kernel, job, out, views.log_sum_exp(log_sum_exp)?) }
                    })?;
                }
                if library_rung(run, gpu, Rung::of(variant.forward(cores)))? {
                    run.check_and_time(&mut outputs, |(out, log_sum_exp)| -> Result<()> {
                        let forward = views.forward(qkv)?.at_most(cores).log_sum_exp(views.log_sum_exp(log_sum_exp)?);
                        Ok(forward.run(gpu, views.write("out", Side::Queries, out)?)?)
                    })?;
                }
            }
            peers(run, &case, "forward", &mut outputs.0)
        }
        Pass::Backward => {
            let (out, log_sum_exp) = solution.saved();
            let (out, log_sum_exp) = (stream.clone_htod(&out)?, stream.clone_htod(&log_sum_exp)?);
            let d_out = stream.clone_htod(&case.d_out)?;
            let gradients = |run: &Run, solution: &Solution<T>| -> Result<_> {
                let [dq, dk, dv] = solution.gradients();
                Ok((run.output("dq", of_queries, dq)?, run.output("dk", of_keys, dk)?, run.output("dv", of_keys, dv)?))
            };
            let mut outputs = gradients(run, &solution)?;
            run.work(Work::flops(5 * product, 2 * bytes));
            case.offer(run, &mut outputs)?;
            for cores in ladder {
                if library_rung(run, gpu, Rung::of(variant.backward(cores)))? {
                    run.check_and_time(&mut outputs, |(dq, dk, dv)| -> Result<()> {
                        let [dq, dk, dv] = views.gradients([dq, dk, dv])?;
                        Ok(views.backward(qkv, (&out, &log_sum_exp), &d_out)?.at_most(cores).run(gpu, dq, dk, dv)?)
                    })?;
                }
            }
            // Only FP16 is so narrow that it matters.
            if T::NAME == f16::NAME {
                outputs = gradients(run, &case.solve(Arithmetic::of::<T>().scaling_first())?)?;
            }
            peers(run, &case, "backward", &mut outputs)
        }
        Pass::Decode => {
            let mut out = run.output("out", of_queries, solution.out())?;
            run.work(Work::bytes(bytes));
            case.offer(run, &mut out)?;
            for (name, splits) in [("block_per_head", false), ("split_keys", true)] {
                if library_rung(run, gpu, Rung::of(variant.decode()).named(name))? {
                    run.check_and_time(&mut out, |out| -> Result<()> {
                        Ok(views.decode(qkv)?.split_keys(splits).run(gpu, views.write("out", Side::Queries, out)?)?)
                    })?;
                }
            }
            peers(run, &case, "forward", &mut out)?;
            run.copy_baseline()
        }
    }
}

/// PyTorch's fused kernels, on plain data that is large enough to time. Only one of them takes FP32.
fn peers<T: Float>(run: &mut Run, case: &Case<T>, function: &'static str, outputs: &mut impl Outputs) -> Result<()> {
    let is_tiny = size_of_val(&case.k[..]) < LEAST_TIMED_BYTES && run.device().kind == lesson::report::DeviceKind::Gpu;
    if is_tiny || !run.data().is_empty() || case.mask.is_some() {
        return Ok(());
    }
    let backends: &[_] = if size_of::<T>() > 2 { &["memory_efficient"] } else { &["cudnn", "flash_attention_2"] };
    let [of_queries, of_keys] = [case.queries, case.keys].map(|tokens| case.attention().shape(tokens));
    for &backend in backends {
        let mut peer = PyTorch::new(backend, include_str!("../peers.py"), function)
            .input("q", of_queries, &case.q)
            .input("k", of_keys, &case.k)
            .input("v", of_keys, &case.v)
            .option("causal", case.causal)
            .option("backend", backend);
        if !case.d_out.is_empty() {
            peer = peer.input("d_out", of_queries, &case.d_out);
        }
        run.pytorch_baseline(peer, outputs)?;
    }
    Ok(())
}
