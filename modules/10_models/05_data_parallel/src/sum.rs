//! `sum`: one all-reduce among real ranks, checked and timed.

use std::time::Instant;

use application::{Chart, Curve, interrupt, values};
use cuda_kernels::copy;
use cuda_kernels_runtime::element::as_bytes;
use lesson::{Expected, Random, Result, parallel};
use serde_json::json;

use crate::Rank;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// The floats on each rank; give several sizes with commas
    #[arg(long, value_name = "N", default_value = "1024,1048576", value_delimiter = ',', value_parser = values::count)]
    size: Vec<usize>,
    /// How often to time each size
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = values::count)]
    repeats: usize,
}

pub fn run(options: &Options, rank: &mut Rank) -> Result<()> {
    let (ranks, is_first) = (rank.world.size(), rank.world.rank() == 0);
    let (mut results, mut points) = (Vec::new(), Vec::new());
    for &n in &options.size {
        let Some(seconds) = check_and_time(rank, n, options.repeats)? else { break };
        // What each rank of a ring sends in a second. NCCL's tests call it the bus bandwidth.
        let rate = (2 * (ranks - 1) * n * size_of::<f32>()) as f64 / ranks as f64 / seconds / 1e9;
        if is_first {
            let ms = seconds * 1e3;
            rank.common
                .print(&format!("{n:>10} floats: right on every rank, in {ms:.3} ms, {rate:.3} GB/s a link\n"))?;
        }
        results.push(json!({"size": n, "ms": seconds * 1e3, "bus_bandwidth": rate}));
        points.push([(n as f64).log2(), rate]);
    }
    if !is_first {
        return Ok(());
    }
    let method = rank.all_reduce.method().to_string();
    let (title, curves) = (format!("All-reduce on {ranks} ranks"), vec![Curve::new(method.clone(), points)]);
    rank.common.draw(&Chart { title, axes: ["log2 of the floats", "GB/s a link"], curves })?;
    rank.common.report(&rank.device, json!({"ranks": ranks, "all_reduce": method, "results": results}))
}

/// The median of the seconds that this rank saw, or nothing if a stop was asked for.
fn check_and_time(
    Rank { all_reduce, world, device, common }: &mut Rank,
    n: usize,
    repeats: usize,
) -> Result<Option<f64>> {
    device.check_memory("--size", 8.0 * n as f64, "give a smaller one")?;
    lesson::check_host_memory("--size", 28.0 * n as f64)?;
    // Any rank can work out any other's numbers, and so the sums.
    let noise: Vec<_> = (0..world.size()).map(|rank| Random::new(common.seed, &format!("rank {rank}"))).collect();
    let value = |rank: usize, i: usize| 2.0 * noise[rank].uniform(i) as f32 - 1.0;
    let sums_of = |term: fn(f64) -> f64| parallel::map(n, |i| (0..noise.len()).map(|r| term(value(r, i).into())).sum());
    let (gpu, rank) = (&device.gpu, world.rank());
    let (own, mut sums) = (gpu.upload(&parallel::map(n, |i| value(rank, i)), [n])?, gpu.zeros::<f32>([n])?);

    let mut times = Vec::new();
    for _ in 0..=repeats {
        copy(&own).run(gpu, &mut sums)?;
        gpu.synchronize()?;
        if world.sum([interrupt::is_asked().into()])? != [0.0] {
            return Ok(None);
        }
        let start = Instant::now();
        all_reduce.start(gpu, &mut sums)?;
        all_reduce.finish(gpu)?;
        gpu.synchronize()?;
        times.push(start.elapsed().as_secs_f64());
    }

    let sums = gpu.download(&sums)?;
    Expected::sums(sums_of(|x| x), sums_of(f64::abs), world.size()).check("sums", &[n], &sums)?;
    world.agree("their sums", as_bytes(&sums)).map_err(|error| lesson::Error::failure(error.to_string()))?;
    // The first one warmed up.
    times[1..].sort_by(f64::total_cmp);
    Ok(Some(times[1 + repeats / 2]))
}
