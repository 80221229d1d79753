//! Times many plans of each product on a GPU, to test the library's estimates or to fit them to another device.
//!
//! It reads lines of `fp32|bf16 M N K LAYOUT` from its input, where LAYOUT has `n` or `t` for each of A and B, and writes
//! a line of CSV for each plan that it tried, the library's choice first. `sweep 40` tries up to 40 plans of each.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use cuda_kernels::internals::{Plan, Task};
use cuda_kernels::{Gpu, View, ViewMut, bf16, matmul};
use cudarc::cublas::CudaBlas;
use cudarc::driver::result::memset_d8_async;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, PushKernelArg};
use lesson::gemm::{Gemm, LtPlan};
use lesson::{Float, Random, Rung, SourceFile, Timer, grid, parallel};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DIFFERENCES: Rung = Rung::new(SourceFile::new("differences.cu", include_str!("differences.cu")));
const SECONDS_FOR_A_PRODUCT: f64 = 0.4;

fn main() -> Result<()> {
    let most_plans = std::env::args().nth(1).map_or(Ok(40), |count| count.parse())?;
    let gpu = Gpu::on_stream(&Gpu::new(0)?.stream().context().default_stream())?.fetching_compiler();
    let bench = Bench { timer: Timer::new(gpu.stream())?, blas: CudaBlas::new(gpu.stream().clone())?, gpu, most_plans };
    println!("product,cublas,cublas_lt,measured,estimated,wrong,plan");
    for line in std::io::stdin().lines() {
        let line = line?;
        let [element, m, n, k, layout @ ("nn" | "nt" | "tn" | "tt")] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(format!("`{line}` is not like `bf16 512 768 3072 nt`").into());
        };
        let gemm = Gemm {
            size: [m.parse()?, n.parse()?, k.parse()?],
            is_transposed: [layout.starts_with('t'), layout.ends_with('t')],
        };
        match element {
            "fp32" => bench.sweep::<f32>(&line, gemm)?,
            "bf16" => bench.sweep::<bf16>(&line, gemm)?,
            other => return Err(format!("{other} is neither fp32 nor bf16").into()),
        }
    }
    Ok(())
}

struct Bench {
    gpu: Gpu,
    timer: Timer,
    blas: CudaBlas,
    most_plans: usize,
}

impl Bench {
    fn sweep<T: Float>(&self, name: &str, gemm: Gemm) -> Result<()> {
        let (stream, [m, n, k]) = (self.gpu.stream(), gemm.size);
        let noise = |name, len| {
            let random = Random::new(0, name);
            stream.clone_htod(&parallel::map(len, |i| T::from_f64(2.0 * random.uniform(i) - 1.0)))
        };
        let (a, b) = (noise("a", m * k)?, noise("b", k * n)?);
        let (mut c, mut theirs) = (output::<T>(stream, m * n)?, output::<T>(stream, m * n)?);
        let run = |gpu: &Gpu, c: &mut CudaSlice<T>, choose: &mut dyn FnMut(&Task) -> Plan| -> lesson::Result<()> {
            let [a, b] = [(&a, 0), (&b, 1)].map(|(factor, i)| {
                View::new(factor, gemm.shapes()[i]).map(|view| if gemm.is_transposed[i] { view.t() } else { view })
            });
            Ok(matmul(a?, b?).run_by(gpu, ViewMut::new(c, [m, n])?, choose)?)
        };
        let mut plans = Vec::new();
        run(&self.gpu, &mut c, &mut |task| {
            plans = candidates(task, self.most_plans);
            plans[0]
        })?;
        // Compiling takes far longer than timing, so all cores do it first.
        let context = stream.context();
        let first_calls = parallel::map(plans.len(), |i| -> lesson::Result<()> {
            if plans[..i].iter().any(|plan| plan.tile() == plans[i].tile()) {
                return Ok(());
            }
            let stream = context.default_stream();
            run(&Gpu::on_stream(&stream)?, &mut output(&stream, m * n)?, &mut |_| plans[i])
        });
        first_calls.into_iter().collect::<lesson::Result<()>>()?;

        let mut lt = LtPlan::new(stream, gemm, None)?;
        let cublas_lt = self.microseconds(&mut || lt.launch(&a, &b, &mut theirs))?;
        let cublas = self.microseconds(&mut || gemm.by_cublas(&self.blas, &a, &b, &mut theirs))?;
        let start = Instant::now();
        for plan in plans.iter().take_while(|_| start.elapsed().as_secs_f64() < SECONDS_FOR_A_PRODUCT) {
            // SAFETY: that is the buffer's length. These bytes are a NaN, which shows any element that is not written.
            unsafe { memset_d8_async(c.device_ptr(stream).0, 0xff, c.num_bytes(), stream.cu_stream()) }?;
            let measured = self.microseconds(&mut || run(&self.gpu, &mut c, &mut |_| *plan))?;
            let (wrong, estimated) = (self.differences(&c, &theirs, k)?, plan.estimated_microseconds());
            println!("{name},{cublas:.2},{cublas_lt:.2},{measured:.2},{estimated:.2},{wrong},\"{plan:?}\"");
        }
        Ok(())
    }

    /// The median of five, after one more.
    fn microseconds(&self, launch: &mut dyn FnMut() -> lesson::Result<()>) -> Result<f64> {
        let mut times = (0..6).map(|_| self.timer.time(launch)).collect::<lesson::Result<Vec<f64>>>()?;
        times[1..].sort_by(f64::total_cmp);
        Ok(1000.0 * times[3])
    }

    fn differences<T: Float>(&self, ours: &CudaSlice<T>, theirs: &CudaSlice<T>, k: usize) -> Result<u32> {
        let (stream, len) = (self.gpu.stream(), ours.len());
        // No sum of k products of this noise is over 2√k.
        let allowed = (2.0 * (k as f64).sqrt() * (4.0 * T::ROUNDOFF).max(1e-4)) as f32;
        let (kernel, mut count) = (DIFFERENCES.of_type::<T>().load(stream.context())?, stream.alloc_zeros::<u32>(1)?);
        let mut launch = stream.launch_builder(&kernel);
        // SAFETY: these are the kernel's arguments, and both products have that length.
        unsafe {
            launch
                .arg(ours)
                .arg(theirs)
                .arg(&len)
                .arg(&allowed)
                .arg(&mut count)
                .launch(grid::blocks(len.div_ceil(256), 256)?)
        }?;
        Ok(stream.clone_dtoh(&count)?[0])
    }
}

fn output<T: Float>(stream: &Arc<CudaStream>, len: usize) -> lesson::Result<CudaSlice<T>> {
    // SAFETY: any bits are a float.
    Ok(unsafe { stream.alloc(len) }?)
}

/// In turn: the next most promising plan, and one from further down, in case the estimates are wrong about its kind.
fn candidates(task: &Task, count: usize) -> Vec<Plan> {
    let mut plans: Vec<Plan> = Plan::all(task).collect();
    plans.sort_by(|a, b| a.estimated_microseconds().total_cmp(&b.estimated_microseconds()));
    let slowest = 1.5 * plans[0].estimated_microseconds();
    plans.retain(|plan| plan.estimated_microseconds() <= slowest);
    let (random, mut chosen) = (Random::new(plans.len() as u64, "plans"), Vec::new());
    // Each kernel's best comes first.
    while let Some(at) =
        plans.iter().position(|plan| chosen.iter().all(|known: &Plan| known.tile().method != plan.tile().method))
    {
        chosen.push(plans.remove(at));
    }
    chosen.truncate(count);
    while chosen.len() < count && !plans.is_empty() {
        let further = (random.uniform(chosen.len()).powi(2) * plans.len() as f64) as usize;
        chosen.push(plans.remove(chosen.len() % 2 * further));
    }
    chosen
}
