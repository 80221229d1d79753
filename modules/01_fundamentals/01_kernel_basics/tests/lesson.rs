//! The greetings are checked, and a beginner's first mistakes are named.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_kernel_basics");

lesson::standard_tests!(BINARY);

#[test]
fn a_missing_or_repeated_greeting_fails() {
    let edits = [
        ("if (threadIdx.x == 0) printf", "no thread printed \"Hello from block 0, thread 1\""),
        ("for (int twice = 0; twice < 2; ++twice) printf", "8 threads printed 16 lines"),
    ];
    for (edit, reason) in edits {
        let file = edited_kernel!("1_hello.cu", "printf", edit);
        testing::run(BINARY, &["--only", "hello", "--kernel", &file]).assert_prints(1, &[reason]);
    }
}

#[test]
fn a_missing_guard_shows_only_when_threads_are_left_over() {
    let file = edited_kernel!("2_square.cu", "if (i < n) ", "");
    let run = |size| testing::run(BINARY, &["--only", "square", "--kernel", &file, "--size", size]);
    run("1000").assert_prints(1, &["out of bounds", "block (3, 0, 0), thread (232, 0, 0)"]);
    run("1024").assert_prints(0, &["1 passed"]);
}

#[test]
fn a_size_too_large_to_print_still_computes() {
    testing::run(BINARY, &["--size", "5000"]).assert_prints(0, &["2048 threads at most", "2 passed"]);
}

#[test]
fn a_kernel_that_changes_its_input_fails_though_its_result_is_right() {
    let file = edited_kernel!(
        "2_square.cu",
        "y[i] = x[i] * x[i];",
        "{ y[i] = x[i] * x[i]; if (i == 5) *(int*)(x + i) ^= -1; }"
    );
    let finished = testing::run(BINARY, &["--only", "square", "--kernel", &file, "--size", "100"]);
    finished.assert_prints(1, &["it changed its input `const float* x` of `square`, between bytes 20 and 23 of 400"]);
}

#[test]
fn the_cases_after_an_endless_loop_are_skipped() {
    let file = format!("{}/never_ends.cu", env!("CARGO_TARGET_TMPDIR"));
    let source =
        r#"extern "C" __global__ void square(const volatile float* x, float* y, size_t n) { while (x[0] < 2) {} }"#;
    std::fs::write(&file, source).unwrap();
    let mut command = testing::command(BINARY);
    command.args(["--only", "compute/square", "--kernel", &file, "--json"]).env("CUDA_EMU_BUDGET", "10000");
    let rows = testing::Finished::of(&mut command).report().results;
    assert!(rows[0].reason.as_ref().unwrap().contains("endless loop"), "{rows:#?}");
    assert!(rows.len() > 1 && rows[1..].iter().all(|row| row.reason.as_deref() == Some("an earlier case never ended")));
}

#[test]
fn a_bug_that_the_optimiser_hides_shows_in_a_debug_build() {
    let run = |body: &str| {
        let file = edited_kernel!("2_square.cu", "if (i < n) y[i] = x[i] * x[i];", body);
        testing::run(BINARY, &["--only", "square", "--kernel", &file, "--size", "100"])
    };
    let powers = |bound| {
        format!(
            "if (i >= n) return; float p[3] = {{1}}; for (int k = 1; k {bound} 3; k++) p[k] = p[k - 1] * x[i]; y[i] = p[2];"
        )
    };
    run(&powers("<")).assert_prints(0, &["1 passed"]);
    run(&powers("<=")).assert_prints(1, &["out of bounds", "the local variable `p` (12 bytes)", "(-G)"]);
    // There it also branches on `v` in the spare threads, which store nothing.
    run("float v; if (i < n) v = x[i]; v = v < 0 ? -v : v; if (i < n) y[i] = v * v;").assert_prints(0, &["1 passed"]);
}
