//! The device headers, run on the emulator under its checks.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use lesson::{Rung, SourceFile};

const KERNELS: SourceFile = SourceFile::new(
    "headers.cu",
    r#"
    #include "async_copy.cuh"
    #include "warp.cuh"

    extern "C" __global__ void reduce(const float* x, float* y) {
        const int thread = threadIdx.y * blockDim.x + threadIdx.x;
        const float value = x[thread];
        y += 5 * thread;
        y[0] = warp_sum(value), y[1] = warp_max(value), y[2] = block_sum(value), y[3] = block_max(value);
        y[4] = block_sum(2 * value);
    }

    extern "C" __global__ void copy(const float* x, float* y) {
        __shared__ __align__(16) float tile[12];
        copy_async<16>(tile, x + 4);
        copy_async<8>(tile + 4, x + 2);
        commit_copies();
        copy_async<4>(tile + 6, x + 1);
        copy_async<4>(tile + 7, x + 1000000, false);
        copy_async<16>(tile + 8, nullptr, false);
        commit_copies();
        wait_for_copies<1>();
        for (int i = 0; i < 6; i++) y[i] = tile[i];
        wait_for_copies();
        for (int i = 6; i < 12; i++) y[i] = tile[i];
    }"#,
);

fn run(entry: &'static str, (width, height): (u32, u32), input: &[f32], outputs: usize) -> Vec<f32> {
    let observed = cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let kernel = Rung::new(KERNELS).entry(entry).load(stream.context())?;
        assert_eq!(kernel.warnings(), "");
        let (x, mut y) = (stream.clone_htod(input)?, stream.clone_htod(&vec![f32::NAN; outputs])?);
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (width, height, 1), shared_mem_bytes: 0 };
        // SAFETY: both kernels take these arguments, and the emulator checks their accesses.
        unsafe { stream.launch_builder(&kernel).arg(&x).arg(&mut y).launch(config) }?;
        Ok(stream.clone_dtoh(&y)?)
    });
    observed.value
}

#[test]
fn every_thread_gets_the_sum_and_the_maximum() {
    for block @ (width, height) in [(32, 1), (96, 1), (16, 10), (1024, 1)] {
        // All negative, so that a maximum that started from zero would show.
        let x: Vec<f32> = (0..width * height).map(|i| -1.0 - ((i + 300) * 37 % 1013) as f32).collect();
        let sum = |values: &[f32]| values.iter().sum::<f32>();
        let max = |values: &[f32]| values.iter().copied().fold(f32::MIN, f32::max);
        let of_warp = |warp| [sum(warp), max(warp), sum(&x), max(&x), 2.0 * sum(&x)].repeat(32);
        assert_eq!(run("reduce", block, &x, 5 * x.len()), x.chunks(32).flat_map(of_warp).collect::<Vec<_>>());
    }
}

#[test]
fn copies_land_and_invalid_ones_bring_zeros() {
    let x = [10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0];
    assert_eq!(run("copy", (1, 1), &x, 12), [14.0, 15.0, 16.0, 17.0, 12.0, 13.0, 11.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}
