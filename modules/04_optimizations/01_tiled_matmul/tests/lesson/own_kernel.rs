//! `--kernel`: the check must be able to fail.

use lesson::report::{Row, Status};

use crate::Scratch;

const TILED: &str = include_str!("../../kernels/3_tiled.cu");
const RUN_IT: &str = "--only tiled --kernel mine.cu --size 33x35x37";

fn edited(from: &str, to: &str) -> Scratch {
    assert!(TILED.contains(from), "3_tiled.cu no longer says `{from}`");
    Scratch::new().with("mine.cu", TILED.replacen(from, to, 1))
}

/// The row of the tiled rung with this edit, which must fail and save nothing.
#[track_caller]
fn caught(from: &str, to: &str) -> Row {
    let scratch = edited(from, to);
    let finished = scratch.run(&format!("{RUN_IT} --json --output c.npy"));
    let row = finished.report().results.remove(0);
    assert_eq!((finished.status, row.status, scratch.file_count()), (Some(1), Status::Fail, 1), "{finished:#?}");
    row
}

#[track_caller]
fn assert_says(row: &Row, phrase: &str) {
    assert!(row.reason.as_ref().unwrap().contains(phrase), "{row:#?}");
}

#[test]
fn a_dropped_edge_guard_is_caught_on_its_line() {
    let guard = "if (row < m && col < n) c[";
    let line = TILED.lines().position(|line| line.contains(guard)).unwrap() + 1;
    let row = caught(guard, "c[");
    assert!(
        row.findings.iter().any(|found| found.kind == "out of bounds" && found.lines == [format!("mine.cu:{line}")])
    );
    assert_says(&row, "c[size_t(row) * n + col] = sum;");
}

#[test]
fn swapped_indices_are_caught() {
    assert_says(&caught("b_tile[i][x]", "b_tile[x][i]"), "\n  c[0, 0] is ");
}

#[test]
fn one_unwritten_element_is_caught() {
    let row = caught("if (row < m && col < n)", "if (row < m && col < n && (row != 32 || col != 34))");
    assert_says(&row, "1 of the 1155 elements of c is wrong, 1 still holding the poison");
    assert_says(&row, "c[32, 34] is NaN");
}

#[test]
fn nan_is_caught() {
    assert_says(&caught("] = sum;", "] = sum + sqrtf(-1.0f - row);"), "c[0, 0] is NaN, expected");
}

#[test]
fn a_skipped_last_tile_is_caught() {
    assert_says(&caught("k0 < k;", "k0 + TILE <= k;"), "elements of c are wrong");
}

#[test]
fn adding_to_the_output_is_caught() {
    assert_says(&caught("] = sum;", "] += sum;"), "1155 of the 1155");
}

#[test]
fn tf32_precision_is_caught() {
    let rounded = "sum += __int_as_float((__float_as_int(a_tile[y][i]) + 0x1000) & ~0x1fff)";
    assert_says(&caught("sum += a_tile[y][i]", rounded), "elements of c are wrong");
}

#[test]
fn a_race_fails_whatever_the_result() {
    assert_eq!(caught("__syncthreads();  // Everyone", "// Everyone").findings[0].kind, "race");
}

#[test]
fn a_file_from_windows_passes() {
    let scratch = Scratch::new().with("mine.cu", format!("\u{feff}{}", TILED.replace('\n', "\r\n")));
    assert_eq!(scratch.run(RUN_IT).status, Some(0));
}

#[test]
fn a_warning_is_shown_and_does_not_fail() {
    let finished = edited("float sum", "int spare; float sum").run(RUN_IT);
    assert!(finished.status == Some(0) && finished.stdout.contains("\"spare\""), "{finished:#?}");
}

#[test]
fn a_file_that_cannot_stand_in_is_bad_input() {
    edited("float sum", "flaot sum").run(RUN_IT).assert_error(2, &["mine.cu does not compile", "flaot"]);
    edited("void tiled(", "void mine(").run(RUN_IT).assert_error(2, &["no kernel called `tiled` (it has: mine)"]);
    edited("extern \"C\" ", "").run(RUN_IT).assert_error(2, &["must be declared extern \"C\""]);
    edited("int k)", "int k, float alpha)").run(RUN_IT).assert_error(2, &["parameters", "int n, int k)"]);
    edited("int k)", "size_t k)").run(RUN_IT).assert_error(2, &["parameters"]);
    Scratch::new().with("mine.cu", "").run(RUN_IT).assert_error(2, &["mine.cu"]);
    Scratch::new().run(RUN_IT).assert_error(2, &["mine.cu", "No such file"]);
}

#[test]
fn with_no_size_the_edge_cases_run_too() {
    let scratch = edited("c[size_t(row) * n + col]", "c[size_t(row) * m + col]");
    let report = scratch.run("--only tiled --kernel mine.cu --json").report();
    let status = |case| report.rows(case)[0].status;
    assert_eq!([status("256x256x256"), status("67x61x71")], [Status::Pass, Status::Fail]);
}

#[test]
fn a_failure_shows_the_launch() {
    let row = caught("b_tile[i][x]", "b_tile[x][i]");
    assert_says(&row, "`tiled` was launched with a grid of ");
    assert_says(&row, "blocks of 32 × 32 threads and 0 bytes of dynamic shared memory");
    assert_says(&row, "const float* a = the address of 4884 bytes");
    assert_says(&row, "int k = 37");
}
