//! Runs the lesson on the emulator, as a user would.

use cuda_kernels::internals::reduce::{HEADERS, REPEATABLE};
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_reduction");

lesson::standard_tests!(BINARY);

#[test]
fn a_maximum_padded_with_zero_is_caught() {
    let kernel = lesson::edited_kernel!("2_sequential.cu", ": NEUTRAL", ": 0.0f");
    let reason = testing::caught(BINARY, &["--only", "max/sequential", "--edges"], &kernel);
    assert!(reason.contains("is 0.0, expected -"), "{reason}");
}

#[test]
fn one_lost_term_is_caught() {
    let kernel = lesson::edited_kernel!("2_sequential.cu", "i < n ?", "i + 1 < n ?");
    let reason = testing::caught(BINARY, &["--only", "sum/sequential", "--size", "200"], &kernel);
    assert!(reason.contains("of result is wrong"), "{reason}");
}

#[test]
fn a_sum_that_changes_from_run_to_run_is_caught() {
    let drifting = "{ static unsigned runs; *result = value + 1e-3f * runs++; }";
    let kernel = testing::write_edited(REPEATABLE.file(), "*result = value;", drifting, env!("CARGO_TARGET_TMPDIR"));
    let reason = testing::caught(BINARY, &["--only", "sum/repeatable", "--size", "100"], &kernel);
    assert!(reason.contains("it is not repeatable"), "{reason}");
}

#[test]
fn a_maximum_that_skips_one_lane_warp_or_block_is_caught() {
    for skipped in ["threadIdx.x % 32 == 19", "threadIdx.x / 32 == 5", "blockIdx.x == 2"] {
        let kernel = lesson::edited_kernel!("2_sequential.cu", "i < n ?", &format!("i < n && !({skipped}) ?"));
        let finished = testing::run(BINARY, &["--only", "max/sequential", "--kernel", &kernel]);
        finished.assert_prints(1, &["it missed the maximum"]);
    }
}

#[test]
fn a_header_beside_the_kernel_that_skips_one_component_or_load_is_caught() {
    let header = HEADERS.iter().find(|header| header.name == "tile.cuh").unwrap().text;
    let combine = "value = combine(value, combine_all<WIDTH>";
    for (name, bug) in [("component", "values[2] = NEUTRAL;"), ("load", "if (load != 11)")] {
        let folder = format!("{}/skips_a_{name}", env!("CARGO_TARGET_TMPDIR"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(format!("{folder}/tile.cuh"), header.replace(combine, &format!("{bug} {combine}"))).unwrap();
        let kernel = testing::write_edited(lesson::source!("4_single_pass.cu"), "", "", &folder);
        let finished = testing::run(BINARY, &["--only", "max/single_pass", "--edges", "--kernel", &kernel]);
        finished.assert_prints(1, &["it missed the maximum"]);
    }
}

#[test]
fn a_solve_that_skips_a_lane_misses_a_peak() {
    let solve = r#"__global__ void largest(const float* x, float* result, int n) {
        float best = NAN;
        for (int i = 0; i < n; i++) best = i % 32 == 21 ? best : fmaxf(best, x[i]);
        *result = best;
    }
    extern "C" void solve(const float* x, float* result, int n) { largest<<<1, 1>>>(x, result, n); }"#;
    let file = lesson::testing::write_source("skips.cu", solve, env!("CARGO_TARGET_TMPDIR"));
    let report = lesson::testing::run(BINARY, &["--only", "max", "--kernel", &file, "--json"]).report();
    let status = |case| report.rows(case).iter().map(|row| row.status).collect::<Vec<_>>();
    assert_eq!(status("max 1025 in each thread"), [lesson::report::Status::Fail]);
    assert_eq!(status("max 256 all NaN"), [lesson::report::Status::Pass]);
}
