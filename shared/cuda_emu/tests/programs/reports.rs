//! `--explain`, `--report`, `--kernel` and `--require-launches`.

use serde_json::{Value, json};

use super::*;

const STRIDES: &str = "template <int STRIDE> __global__ void fill(float* x) {
    x[threadIdx.x * STRIDE] = 1;
}
__global__ void racy(float* x) { *x = threadIdx.x; }
int main(int count, char**) {
    float* x;
    cudaMalloc(&x, 4096);
    fill<1><<<1, 32>>>(x);
    for (int i = 0; i < 2000; i++) fill<8><<<1, 32>>>(x);
    for (int i = 0; i < 50 * (count - 1); i++) racy<<<1, 64>>>(x);
    if (count > 2) __builtin_trap();
}";

fn report(project: &Project) -> Value {
    serde_json::from_slice(&fs::read(project.path("r.json")).unwrap()).unwrap()
}

#[test]
fn costs_add_up_by_kernel_over_launches_and_processes() {
    let project = Project::new();
    project.write("a.cu", STRIDES);
    let ran =
        project.run_with(["--explain", "--report", "r.json", "--", "sh", "-c", "nvcc a.cu && ./a.out && ./a.out"]);
    ran.says(
        0,
        &[
            "fill<1>, 2 launches with a grid of 1 and a block of 32:",
            "fill<8>, 4000 launches",
            "The worst line is a.cu:2, which takes 128 k sectors of global memory where 16.0 k would do",
            "x[threadIdx.x * STRIDE] = 1;",
            "sector 0 [####............................]",
        ],
    );
    assert!(ran.stderr.lines().count() < 50 && ran.stdout.is_empty(), "{ran:?}");

    let report = report(&project);
    assert_eq!(report["launches"].as_array().unwrap().len(), 4002);
    let kernel = &report["kernels"][1];
    assert_eq!((&kernel["name"], &kernel["launches"]), (&json!("fill<8>"), &json!(4000)));
    let line = kernel["lines"].as_array().unwrap().iter().find(|line| line["line"] == 2).unwrap();
    assert_eq!(line["counts"]["global"], json!({"requests": 4000, "transactions": 128_000, "ideal": 16_000}));
}

#[test]
fn a_filter_narrows_what_is_shown_and_hides_no_bug() {
    let project = Project::new();
    project.write("a.cu", STRIDES);
    let ran = project.run("--explain --report r.json --kernel fill<1> -- a.cu racy");
    ran.says(1, &["fill<1>, 1 launch", "race in kernel `racy`", "cuda_emu: 1 finding\n"]);
    assert!(!ran.stderr.contains("fill<8>"), "{ran:?}");
    assert_eq!(report(&project)["launches"].as_array().unwrap().len(), 51);

    project.run("--explain --kernel fill<8> -- a.cu racy crashes").stderr.find("fill<8>, 2000 launches").unwrap();
    project.run("--kernel gemm -- a.cu").says(0, &["launched nothing with `gemm`", "\n  fill<8>"]);
    project.run("--kernel gemm --require-launches -- a.cu").says(1, &[]);
    project.run("--kernel gemm --kernel fill --require-launches -- a.cu").says(0, &[]);
}

#[test]
fn the_readme_shows_what_the_launcher_prints() {
    let repository = Path::new(FIXTURES).join("../../../..");
    let ran = Ran::from(Project::new().launcher().current_dir(&repository).args(["--", "examples/sum.cu"]));
    let (finding, count) = ran.says(1, &[]).stderr.trim_end().rsplit_once('\n').unwrap();
    let shown = format!("$ cuda_emu -- examples/sum.cu\n{finding}\n{}{count}\n", ran.stdout);
    assert!(fs::read_to_string(repository.join("README.md")).unwrap().contains(&shown), "{shown}");
}

#[test]
fn a_run_that_launched_nothing_says_so() {
    let project = Project::new();
    project.run("-- true").says(0, &["launched nothing"]);
    project.run("--require-launches -- true").says(1, &["launched nothing"]);
    project.run_with(["--require-launches", "--", "sh", "-c", "exit 9"]).says(9, &[]);
}
