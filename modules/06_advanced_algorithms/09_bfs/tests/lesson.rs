//! Runs the lesson on the emulator, as a user would.

use std::fs;

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_bfs");

lesson::standard_tests!(BINARY);

fn path(name: &str) -> String {
    format!("{}/bfs_{name}", env!("CARGO_TARGET_TMPDIR"))
}

/// Writes a file, and returns the value for `--input`.
fn input(input: &str, file: &str, contents: impl AsRef<[u8]>) -> String {
    fs::write(path(file), contents).unwrap();
    format!("{input}={}", path(file))
}

fn source(vertex: u32) -> String {
    let bytes = testing::npy_bytes("{'descr': '<u4', 'fortran_order': False, 'shape': (1,)}", &vertex.to_le_bytes());
    input("source", &format!("{vertex}.npy"), bytes)
}

#[test]
fn a_users_directed_graph_is_searched_from_their_source() {
    let text = "%%MatrixMarket matrix coordinate pattern general\n5 5 5\n1 2\n2 3\n3 3\n3 5\n4 2\n";
    let (graph, levels) = (input("graph", "directed.mtx", text), path("levels.npy"));
    let _ = fs::remove_file(&levels);
    testing::run(BINARY, &["--input", &graph, "--input", &source(1), "--output", &levels])
        .assert_prints(0, &["6 passed"]);
    assert!(fs::read(levels).unwrap().ends_with(&[-1, 0, 1, -1, 2].map(i32::to_le_bytes).concat()));
    testing::run(BINARY, &["--input", &graph, "--input", &source(5)]).assert_error(2, &["the vertices are 0 to 4"]);
}

#[test]
fn a_matrix_that_is_not_square_is_refused() {
    let graph = input("graph", "wide.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n");
    testing::run(BINARY, &["--input", &graph]).assert_error(2, &["must be square", "2x3"]);
}

#[test]
fn a_skipped_edge_is_caught() {
    let kernel = lesson::edited_kernel!("1_push.cu", "edge < end", "edge + 1 < end");
    let reason = testing::caught(BINARY, &["--only", "push"], &kernel);
    assert!(reason.contains("of levels are wrong"), "{reason}");
}
