//! The emulator as other cards than the A100.

use super::*;

#[test]
fn each_step_of_a_hopper_pipeline_is_missed_when_it_is_left_out() {
    let (project, text) = (Project::new(), include_str!("hopper.cu"));
    let whole = project.write("a.cu", text).run("--card h100 --strict --explain -- a.cu");
    whole.says(0, &["shared wavefronts", "cp.async.bulk"]).prints("528 clusters fit; 48 and 48\n");
    let steps = text.lines().filter_map(|line| line.trim().strip_prefix("STEP(")?.split_once(')'));
    let steps: Vec<_> = steps.map(|(number, rest)| (number, rest.split_once("// ").unwrap().1)).collect();
    assert_eq!(steps.len(), 12);
    for (number, words) in steps {
        project.run(&format!("--card h100 -- a.cu {number}")).says(1, &[words, "a.cu:", "hint: "]);
    }
}

#[test]
fn a_card_decides_the_architecture_and_the_limits() {
    let text = r#"#include <cstdio>
    __global__ void say() { printf("sm_%d", ARCHITECTURE); }
    int main() {
        cudaDeviceProp card;
        cudaGetDeviceProperties(&card, 0);
        const int most = card.sharedMemPerBlockOptin;
        const auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
        const int refusal = cudaFuncSetAttribute(say, attribute, most + 1);
        cudaGetLastError();
        cudaFuncSetAttribute(say, attribute, most);
        int blocks;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, say, 256, 0);
        say<<<1, 1, most>>>();
        cudaDeviceSynchronize();
        printf(" %d.%d, %d SMs of %d blocks, %d KiB, %d\n", card.major, card.minor, card.multiProcessorCount, blocks, most >> 10, refusal);
    }"#;
    let project = Project::new();
    project.write("a.cu", format!("#define ARCHITECTURE __CUDA_ARCH_LIST__\n{text}"));
    project.run("--card t4 -- a.cu").prints("sm_750 7.5, 40 SMs of 4 blocks, 64 KiB, 1\n");
    let by_variable = Ran::from(project.launcher().env("CUDA_EMU_CARD", "RTX 4090").args(["--", "a.cu"]));
    by_variable.prints("sm_890 8.9, 128 SMs of 6 blocks, 99 KiB, 1\n");
    project.run("--card b200 -- a.cu").says(2, &["`b200` is no card", "gtx1080, t4, a100, rtx4090, h100"]);
}

#[test]
fn ptxas_decides_whether_a_block_has_the_registers() {
    // No loop carries the values, so only ptxas can say that they all stay in registers.
    let text = r#"#include <cstdio>
    __global__ void hoard(volatile float* x) {
        float held[100];
        _Pragma("unroll") for (int i = 0; i < 100; i++) held[i] = x[100 * threadIdx.x + i];
        _Pragma("unroll") for (int i = 0; i < 100; i++) x[100 * threadIdx.x + i] = held[99 - i];
    }
    int main() {
        float* x;
        cudaMalloc(&x, 409600);
        cudaMemset(x, 0, 409600);
        cudaFuncAttributes its;
        cudaFuncGetAttributes(&its, hoard);
        printf("%d %d", its.numRegs > 100, its.maxThreadsPerBlock);
        for (int threads : {512, 1024}) {
            hoard<<<1, threads>>>(x);
            printf(" %d", cudaGetLastError());
        }
    }"#;
    let ran = Project::new().write("a.cu", text).run("--card t4 -- a.cu");
    ran.says(0, &["registers for each of 1024 threads, and a block has enough for 512"]).prints("1 512 0 701");
}
