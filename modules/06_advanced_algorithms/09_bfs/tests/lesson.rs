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
        .assert_prints(0, &["7 passed"]);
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

fn levels_of(name: &str, graph: &str, more: &[&str], phrase: &str) -> Vec<i32> {
    let (graph, levels) = (input("graph", name, graph), path(&format!("{name}.npy")));
    testing::run(BINARY, &[&["--input", &graph, "--output", &levels], more].concat()).assert_prints(0, &[phrase]);
    fs::read(levels).unwrap()[128..].chunks(4).map(|bytes| i32::from_le_bytes(bytes.try_into().unwrap())).collect()
}

#[test]
fn an_edge_list_keeps_its_own_ids_and_a_scalar_names_the_source() {
    let edges = "from,to\n70,5\n5,9000000000\n8,70\n";
    let scalar = testing::npy_bytes("{'descr': '<i8', 'fortran_order': False, 'shape': ()}", &70_i64.to_le_bytes());
    let from_70 = ["--input", &input("source", "scalar.npy", scalar)];
    assert_eq!(levels_of("gaps.csv", edges, &from_70, "Vertex 70 reaches 3 of 4"), [1, -1, 0, 2]);
    assert_eq!(levels_of("both.txt", &format!("# Undirected\n{edges}"), &[], "both ways"), [0, 2, 1, 1]);
    testing::run(BINARY, &["--input", &input("graph", "few.txt", edges), "--input", &source(6)])
        .assert_error(2, &["the source is 6, which no edge has"]);
}

#[test]
fn a_graph_may_come_through_a_pipe() {
    let piped = |text: &str| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, text.as_bytes()).unwrap();
        drop(writer);
        testing::Finished::of(testing::command(BINARY).args(["--input", "graph=-"]).stdin(reader))
    };
    piped("0 1\n1 2\n").assert_prints(0, &["reaches 3 of 3"]);
    piped("%%MatrixMarket matrix coordinate pattern general\n4 4 1\n1 2\n").assert_prints(0, &["reaches 2 of 4"]);
    piped("0 1\n1\n").assert_error(2, &["stdin: line 2"]);
}
