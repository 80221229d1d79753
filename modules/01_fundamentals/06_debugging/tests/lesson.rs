//! Each bug is caught on its own line, and each fix is clean.

use lesson::report::Status;
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_debugging");

lesson::standard_tests!(BINARY);

fn kernel_file(name: &str) -> String {
    format!("{}/kernels/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn each_report_quotes_the_line_with_the_bug() {
    let report = testing::assert_passes(BINARY, &["--card", "h100"]);
    let bugs = [
        ("off_by_one", "out of bounds", "if (i <= n)"),
        ("misaligned", "misaligned", "reinterpret_cast<const uint2*>"),
        ("lost_update", "race", "*sum += x[i]"),
        ("uninitialized", "uninitialized", "total += tile[i]"),
        ("missing_barrier", "race", "tile[threadIdx.x] = "),
        ("reused_tile", "race", "tile[threadIdx.x] = "),
        ("lockstep", "race", "tile[threadIdx.x + distance]"),
        ("divergent_barrier", "deadlock", "__syncthreads()"),
        ("copy_not_awaited", "race", "stage.start_copy("),
        ("wrong_count", "deadlock", "96 bytes that it was told to expect"),
        ("early_exit", "use after free", "cluster.map_shared_rank("),
    ];
    assert_eq!(report.results.len(), 2 * bugs.len());
    for (rows, (name, kind, line)) in report.results.chunks(2).zip(bugs) {
        assert_eq!(rows[0].rung, name);
        assert!(rows[0].findings.iter().any(|found| found.kind == kind && found.text.contains(line)), "{:#?}", rows[0]);
        assert!(rows[1].findings.is_empty() && rows[1].error == Some(0.0), "{:#?}", rows[1]);
    }
}

#[test]
fn a_readers_file_passes_only_once_the_bug_is_gone() {
    let status = |file: &str| {
        testing::run(BINARY, &["--json", "--only", "off_by_one", "--kernel", file]).report().results[0].status
    };
    let original = kernel_file("1_off_by_one.cu");
    assert_eq!(status(&original), Status::Fail);

    let mended = format!("{}/mended.cu", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&mended, std::fs::read_to_string(original).unwrap().replace("i <= n", "i < n")).unwrap();
    assert_eq!(status(&mended), Status::Pass);
}

#[test]
fn a_barrier_that_threads_leave_before_is_a_warning_and_fails_nothing() {
    let file = format!("{}/leaves_early.cu", env!("CARGO_TARGET_TMPDIR"));
    let source = "extern \"C\" __global__ void fixed(const unsigned* x, unsigned* sum, unsigned n) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= n) return;
        __syncthreads();
        atomicAdd(sum, x[i]);
    }";
    std::fs::write(&file, source).unwrap();
    let arguments = ["--only", "missing_barrier_fixed", "--size", "1000", "--kernel", &file];
    testing::run(BINARY, &arguments).assert_prints(0, &["warning: skipped barrier", "leaves_early.cu:4"]);
    let report = testing::run(BINARY, &[&arguments[..], &["--json"]].concat()).report();
    assert_eq!(report.results[0].warnings[0].lines, ["leaves_early.cu:4"]);
}
