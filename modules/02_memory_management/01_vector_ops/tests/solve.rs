//! A user's own launch, and the ways in which one goes wrong.

use lesson::testing::{self, Finished};

const BINARY: &str = env!("CARGO_BIN_EXE_vector_ops");

const KERNEL: &str = "#include <cstdlib>
#include <stdexcept>
#define N 7
__global__ void plus(int count, float* sum, const float* left, const float* right) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        sum[i] = left[i] + right[i];
}
";

/// It is right at any size but these few, so that one build shows many mistakes.
const SOLVE: &str = r#"extern "C" void solve(float* a, const float* b, float* c, size_t n) {
    plus<<<N, n == 101 ? 2048 : 96>>>(n == 102 ? n + 1 : n, c, a, b);
    if (n == 102 && cudaDeviceSynchronize() != cudaSuccess) exit(0);
    if (n == 103) throw std::runtime_error("no luck");
    if (n == 104) c[0] = a[0];
    if (n == 105) cudaMemset(a + 5, 0, sizeof(float));
    if (cudaStream_t other; n == 107) {
        cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
        plus<<<1, 32, 0, other>>>(n, c, c, b);
    }
    if (n == 106) cudaDeviceReset();
}
"#;

fn run(solve: &str, arguments: &[&str]) -> Finished {
    let file = testing::write_source("mine.cu", &format!("{KERNEL}{solve}"), env!("CARGO_TARGET_TMPDIR"));
    testing::run(BINARY, &[arguments, &["--kernel", &file]].concat())
}

#[test]
fn it_is_checked_and_explained_and_each_mistake_is_named() {
    let report = run(SOLVE, &["--only", "add", "--json"]).report();
    assert!(report.results.len() == 10 && report.results.iter().all(|row| row.rung == "solve"), "{report:#?}");
    assert_eq!(report.exit_status(), 0, "{report:#?}");
    run(SOLVE, &["--only", "add", "--size", "106", "--explain"]).assert_prints(0, &["sum[i] = left[i] + right[i];"]);
    run(SOLVE, &["--only", "mul/scalar", "--size", "64"]).assert_prints(1, &["64 of the 64 elements of c are wrong"]);
    run(SOLVE, &[]).assert_error(2, &["say with --only which operation", "add, sub, mul"]);

    let at = |size| run(SOLVE, &["--only", "add", "--size", size]);
    at("101").assert_prints(1, &["a launch or CUDA call in solve failed", "2048"]);
    at("102")
        .assert_prints(1, &["out of bounds", "mine.cu:6", "`plus` was launched with a grid of 7", "int count = 103"]);
    at("103").assert_prints(1, &["solve threw an exception: no luck"]);
    at("104").assert_error(1, &["solve crashed in its host code", "device memory"]);
    at("105").assert_prints(1, &["it changed its input a, first at element 5"]);
    at("107").assert_prints(1, &["race in kernel `plus`: nothing orders two launches"]);
}

#[test]
fn other_parameters_are_refused_with_the_right_ones() {
    let declaration = r#"extern "C" void solve(const float* a, const float* b, float* c, int N);"#;
    testing::run(BINARY, &["--help"]).assert_prints(0, &[declaration]);
    for parameters in ["float*, float*, int", "double*, double*, double*, int"] {
        run(&format!("extern \"C\" void solve({parameters}) {{}}"), &["--only", "add"]).assert_error(2, &[declaration]);
    }
    let typo = run(&SOLVE.replace("plus<<<", "pluss<<<"), &["--only", "add"]);
    typo.assert_error(2, &["mine.cu(9)", "\"pluss\" is undefined"]);
}
