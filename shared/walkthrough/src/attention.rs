//! Causal attention, forward and backward.

use cuda_kernels::{View, ViewMut};
use cudarc::driver::CudaSlice;
use half::f16;
use lesson::{Error, Expected, Float, Operation, Output, PyTorch, Result, Run, Work, grid, parallel};
use references::attention::{Arithmetic, Bounded, Head, Matrix, Results};

use crate::{OURS, library};

const LARGEST_HEAD: usize = 128;

/// out = softmax(q · kᵀ / √D) · v for each head, where a query sees no key after its own.
pub struct Attention {
    /// Batch, heads, tokens and head size: the shape of every array.
    pub shape: [usize; 4],
    /// q, k and v.
    pub host: [Vec<f16>; 3],
    /// The same on the device.
    pub inputs: [CudaSlice<f16>; 3],
    /// The result.
    pub out: Output<f16>,
}

/// The operation `attention`, with the rows that `tool` runs.
pub fn attention(tool: fn(&mut Run, &mut Attention) -> Result<()>) -> Operation<4> {
    let body = move |run: &mut Run, shape: [usize; 4]| {
        let (host, stream) = (Attention::read(run, shape)?, run.stream());
        let heads = Attention::solve(shape, &host, None);
        let out = run.output("out", shape, Attention::expected(&heads, |head| &head.out))?;
        let inputs = [stream.clone_htod(&host[0])?, stream.clone_htod(&host[1])?, stream.clone_htod(&host[2])?];
        let mut job = Attention { shape, host, inputs, out };
        run.work(Attention::work(shape, 2, 4));
        tool(run, &mut job)?;
        if run.step(OURS)? {
            let (gpu, [q, k, v]) = (library(run)?, job.inputs.each_ref().map(|array| View::new(array, shape)));
            let (q, k, v) = (q?, k?, v?);
            run.check_and_time(&mut job.out, |out| {
                cuda_kernels::attention(q, k, v).causal().run(&gpu, ViewMut::new(out, shape)?)
            })?;
        }
        for (name, backend) in Attention::BACKENDS {
            let peer = PyTorch::new(name, Attention::PEERS, "attention").option("backend", backend);
            run.pytorch_baseline(Attention::passing(peer, shape, &job.host), &mut job.out)?;
        }
        Ok(())
    };
    Attention::declared(Operation::new("BxHxTxD", body).named("attention")).output::<f16>("out", "BxHxTxD")
}

impl Attention {
    /// The Python source of the baselines `attention` and `attention_backward`.
    pub const PEERS: &str = include_str!("peers.py");
    /// Their rows, each with its option `backend`.
    pub const BACKENDS: [(&str, &str); 2] = [("sdpa_cudnn", "cudnn"), ("sdpa_default", "default")];

    /// Gives an operation these inputs, and its cases.
    pub fn declared(operation: Operation<4>) -> Operation<4> {
        let operation = ["q", "k", "v"].into_iter().fold(operation, |all, name| all.input::<f16>(name, "BxHxTxD"));
        operation.on_gpu([[2, 16, 4096, 128]]).on_emulator([[1, 2, 128, 64]]).edges([[1, 1, 1, 1], [2, 1, 131, 40]])
    }

    /// q, k and v.
    pub fn read(run: &Run, shape @ [batch, heads, tokens, size]: [usize; 4]) -> Result<[Vec<f16>; 3]> {
        grid::as_ints([batch.saturating_mul(heads).saturating_mul(tokens)])?;
        if size > LARGEST_HEAD {
            return Err(Error::input(format!("the head size may be {LARGEST_HEAD} at most, and is {size}")));
        }
        let finite = |name: &str| match run.input::<f16>(name, shape)? {
            values if values.iter().all(|value| value.is_finite()) => Ok(values),
            _ => Err(Error::input(format!("{name} must be finite"))),
        };
        let mut q = finite("q")?;
        if run.file("q").is_none() {
            // Noise alone gives scores near 0, whose weights are all alike.
            q = parallel::map(q.len(), |i| f16::from_f32(4.0 * q[i].to_f32()));
        }
        Ok([q, finite("k")?, finite("v")?])
    }

    /// Passes q, k and v to a function in Python.
    pub fn passing<'a>(peer: PyTorch<'a>, shape: [usize; 4], [q, k, v]: &'a [Vec<f16>; 3]) -> PyTorch<'a> {
        peer.input("q", shape, q).input("k", shape, k).input("v", shape, v)
    }

    /// Each head's results on the CPU. With a `d_out` they include the gradients.
    pub fn solve([batch, heads, tokens, size]: [usize; 4], qkv: &[Vec<f16>; 3], d_out: Option<&[f16]>) -> Vec<Results> {
        parallel::map(batch * heads, |head| {
            let of_head = |array: &[f16]| {
                let items = array[head * tokens * size..][..tokens * size].iter().map(|&x| Float::to_f64(x));
                Matrix { cols: size, items: items.collect() }
            };
            let [q, k, v] = qkv.each_ref().map(|array| of_head(array));
            Head { q, k, v, mask: vec![0.0; tokens], scale: (size as f64).sqrt().recip(), causal: true }
                .attend(d_out.map(of_head).as_ref(), Arithmetic::of::<f16>().scaling_first())
        })
    }

    /// One of those results, for all the heads.
    pub fn expected(heads: &[Results], result: impl Fn(&Results) -> &Bounded) -> Expected<f16> {
        let all =
            |part: fn(&Bounded) -> &Matrix| heads.iter().flat_map(|head| &part(result(head)).items).copied().collect();
        Expected::within(all(|result| &result.values), all(|result| &result.bounds))
    }

    /// That of a pass with this many matrix products, which reads and writes this many arrays.
    pub fn work([batch, heads, tokens, size]: [usize; 4], products: usize, arrays: usize) -> Work {
        let elements = batch * heads * tokens * size;
        Work::flops(products * elements * (tokens + 1), arrays * elements * size_of::<f16>())
    }
}
