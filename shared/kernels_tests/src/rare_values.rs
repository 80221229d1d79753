//! Device code at values that random data all but never has: a dart on a boundary, a key equal to the cut, a score that
//! would overflow. Each test appends a kernel to the file that it tries, and has that write down what it finds.

use cuda_kernels::{Gpu, Result};
use cuda_kernels_runtime::{Program, SourceFile, grid};
use cudarc::driver::PushKernelArg;

use crate::support::on_device;

macro_rules! file {
    ($folder:literal, $name:literal) => {
        SourceFile::new($name, include_str!(concat!("../../../", $folder, "/", $name)))
    };
}

const HEADERS: &[SourceFile] = &[
    file!("shared/kernels/src/scan", "one_wave.cu"),
    file!("shared/kernels/src/scan", "prefix.cuh"),
    file!("shared/reinforcement/kernels", "breakout.cuh"),
    file!("shared/reinforcement/kernels", "cart_pole.cuh"),
    file!("shared/reinforcement/kernels", "choice.cuh"),
    file!("shared/reinforcement/kernels", "episode.cuh"),
    file!("shared/reinforcement/kernels", "luck.cuh"),
    file!("shared/reinforcement/kernels", "play.cu"),
    file!("shared/reinforcement/kernels", "rules.cuh"),
    file!("shared/reinforcement/kernels", "surrogate.cuh"),
    file!("modules/10_models/03_llm/kernels", "attend.cuh"),
    file!("modules/10_models/11_weighted_sampling/kernels", "3_alias.cu"),
    file!("modules/10_models/11_weighted_sampling/kernels", "5_cut_off.cu"),
    file!("modules/10_models/11_weighted_sampling/kernels", "race.cuh"),
    file!("modules/10_models/11_weighted_sampling/kernels", "units.cuh"),
    file!("modules/12_reinforcement_learning/06_ppo/kernels", "length.cuh"),
    file!("modules/12_reinforcement_learning/07_rlhf/kernels", "heads.cu"),
];

fn program(text: &'static str) -> Program {
    Program::new(SourceFile::new("probe.cu", text)).headers(HEADERS)
}

/// What one warp of the kernel `probe` writes to its `count` floats.
fn findings(gpu: &Gpu, text: &'static str, count: usize) -> Result<Vec<f32>> {
    let found = gpu.zeros::<f32>([count])?;
    launch(gpu, program(text), [1, 32], &[found.address()])?;
    gpu.download(&found)
}

/// A parameter takes as much as it needs of its argument, which zeros follow.
fn launch(gpu: &Gpu, program: Program, [blocks, threads]: [u32; 2], arguments: &[u64]) -> Result<()> {
    let (kernel, arguments) =
        (gpu.load(&program)?, Vec::from_iter(arguments.iter().map(|&word| [word, 0, 0, 0, 0, 0, 0, 0])));
    let mut launch = gpu.stream().launch_builder(&kernel);
    arguments.iter().for_each(|argument| _ = launch.arg(argument));
    // SAFETY: each test gives its kernel's arguments, and arrays of the sizes that those name.
    unsafe { launch.launch(grid::blocks(blocks as usize, threads)?) }?;
    Ok(())
}

#[test]
fn a_dart_on_a_boundary_takes_the_later_action_and_never_a_forbidden_one() {
    let text = r#"#include "choice.cuh"
        extern "C" __global__ void probe(float* found) {
            if (threadIdx.x > 0) return;
            const float zero = *found;  // The compiler must not work the answers out.
            found[0] = draw(Row<2>{zero + 0.5f, 0.5f}, 1u << 31);
            found[1] = draw(Row<3>{0.25f, 0.5f, zero}, ~0u);
            const Row<3> values{zero, 1, 1};
            found[2] = values.best();
            found[3] = epsilon_greedy(values, 3, 0.75f)[2];
        }"#;
    on_device(|gpu| {
        assert_eq!(findings(gpu, text, 4)?, [1.0, 1.0, 1.0, 0.375]);
        Ok(())
    });
}

#[test]
fn only_the_episodes_that_are_counted_and_still_going_are_played() {
    on_device(|gpu| {
        // A cart's four floats, and then the steps, the ending and the score.
        let mut words = [0; 4 * 7];
        words[5] = 1;
        let (episodes, scores) = (gpu.upload(&words, [4, 7])?, gpu.zeros::<f32>([4, 2])?);
        let file = program("#include \"play.cu\"").entry("play").of_type::<f32>();
        let file = file.define("GAME", 2).define("ACTIONS", 2).define("OBSERVED", 4);
        launch(gpu, file, [1, 4], &[0, episodes.address(), 3, scores.address(), 2, 0])?;
        let steps = Vec::<i32>::from_iter(gpu.download(&episodes)?.into_iter().skip(4).step_by(7));
        assert_eq!(steps, [0, 1, 1, 0]);
        Ok(())
    });
}

#[test]
fn a_bucket_keeps_exactly_its_own_units_and_a_search_passes_an_equal_sum() {
    // The first draw's bucket has just too few units for it, and the second's just enough.
    let text = r#"#include "3_alias.cu"
        extern "C" __global__ void probe(Bucket* buckets, int* passed) {
            const Units sums[] = {1, 3, 3, 7};
            for (int i = 0; i < 2; i++) buckets[i] = {philox(0, 5ull).z + i, 9};
            *passed = first_above(sums, 4, 3);
        }"#;
    on_device(|gpu| {
        let (buckets, found) = (gpu.zeros::<u64>([2])?, gpu.zeros::<i32>([3])?);
        launch(gpu, program(text), [1, 1], &[buckets.address(), found.address()])?;
        for i in 0..2 {
            let arguments = [buckets.address() + 8 * i, 5, 1, found.address() + 4 + 4 * i, 1];
            launch(gpu, program(text).entry("alias"), [1, 1], &arguments)?;
        }
        assert_eq!(gpu.download(&found)?, [3, 9, 0]);
        Ok(())
    });
}

#[test]
fn a_key_at_the_cut_is_late_and_the_early_ones_stay_in_their_room() {
    on_device(|gpu| {
        let (keys, cut) = (gpu.upload(&[7_u32, 6, 7, 2, 3], [5])?, gpu.upload(&[7_u32], [1])?);
        let (counts, starts, kept) = (gpu.zeros::<u32>([1])?, gpu.zeros::<u32>([1])?, gpu.zeros::<u32>([2, 3])?);
        let (file, [keys, cut, kept_at]) =
            (program("#include \"5_cut_off.cu\""), [&keys, &cut, &kept].map(|it| it.address()));
        launch(gpu, file.entry("count_early"), [1, 32], &[keys, 5, cut, counts.address()])?;
        assert_eq!(gpu.download(&counts)?, [3]);
        let keep = |items, room| {
            launch(
                gpu,
                file.entry("keep_early"),
                [1, 32],
                &[keys, items, cut, starts.address(), room, kept_at, kept_at + 12],
            )
        };
        keep(3, 3)?;
        assert_eq!(gpu.download(&kept)?, [6, 0, 0, 1, 0, 0]);
        keep(5, 2)?;
        assert_eq!(gpu.download(&kept)?, [6, 2, 0, 1, 3, 0]);
        Ok(())
    });
}

#[test]
fn softmaxes_are_shifted_by_their_last_score_if_that_is_the_largest() {
    let of_parts = r#"constexpr int HEAD = 1, ATTEND_THREADS = 32;
        #include "attend.cuh"
        extern "C" __global__ void probe(float* found) {
            const Part parts[] = {{0, 1, {5}}, {200, 2, {6}}};
            const Merged all = merge(parts, 2, 0);
            if (threadIdx.x == 0) *found = all.value / all.sum;
        }"#;
    // After the row comes a far larger number, which is no part of it.
    let of_a_row = r#"#include "heads.cu"
        __device__ float row[] = {0, 200, 900};
        extern "C" __global__ void probe(float* found) {
            const float total = log_sum_exp(row, 2);
            if (threadIdx.x == 0) *found = total;
        }"#;
    on_device(|gpu| {
        assert_eq!([findings(gpu, of_parts, 1)?, findings(gpu, of_a_row, 1)?], [[3.0], [200.0]]);
        Ok(())
    });
}

#[test]
fn a_gradients_length_has_its_last_element() {
    let text = r#"#include "length.cuh"
        __device__ float gradient[] = {3, 0, 4};
        extern "C" __global__ void probe(float* found) {
            const float length = length_of<3, 32>(gradient);
            if (threadIdx.x == 0) *found = length;
        }"#;
    on_device(|gpu| {
        assert_eq!(findings(gpu, text, 1)?, [5.0]);
        Ok(())
    });
}

#[test]
fn a_scan_in_one_wave_leaves_its_status_zero() {
    on_device(|gpu| {
        let (x, y, status) = (gpu.upload(&[1_u32; 256], [256])?, gpu.zeros::<u32>([256])?, gpu.zeros::<u64>([3])?);
        let file = program("#include \"one_wave.cu\"").entry("one_wave");
        let file = file.define("THREADS", 32).define("TILE", 128).define("BY_TICKET", 0);
        launch(gpu, file, [2, 32], &[x.address(), y.address(), 256, 0, status.address()])?;
        assert_eq!((gpu.download(&y)?[255], gpu.download(&status)?), (256, vec![0; 3]));
        Ok(())
    });
}
