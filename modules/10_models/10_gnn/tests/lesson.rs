//! Runs the lesson on the emulator, as a user would.

use std::fs;

use application::testing::{report, run};
use lesson::{Random, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_gnn");

lesson::standard_tests!(BINARY);

#[test]
fn edges_that_add_without_an_atomic_are_caught() {
    let kernel = lesson::edited_kernel!("1_edge_atomics.cu", "atomicAdd(&y", "[](float* to, float x) { *to += x; }(&y");
    assert!(
        testing::caught(BINARY, &["--only", "aggregate/edge_atomics", "--size", "50x4x4"], &kernel).contains("race")
    );
}

#[test]
fn a_users_graph_is_aggregated() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("edges.csv"), "from,to\n5,7\n7,90\n").unwrap();
    testing::write_floats(folder.path().join("x.npy"), &[3, 1], &[2.0, 0.0, 4.0]);
    report(BINARY, folder.path(), "--only aggregate/balanced --input graph=edges.csv --input x=x.npy --output y.npy");
    let y = lesson::npy_values::<f32>(&folder.path().join("y.npy"), &[3, 1]).unwrap();
    assert!(y.iter().zip([1.0, 6_f32.sqrt(), 2.0]).all(|(y, exact)| (y - exact).abs() < 1e-6), "{y:?}");
}

#[test]
fn edges_tell_classes_that_the_features_alone_do_not() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, random, class) = (folder.path(), Random::new(0, "papers"), |node: usize| node % 3);
    // Half of the nodes have a word of their class. Each links to three others of its class, and the last has no label.
    let node = |node: usize| {
        let words =
            (0..4).map(|word| if word == if node.is_multiple_of(2) { class(node) } else { 3 } { "1 " } else { "0 " });
        format!(
            "n{node} {}{}\n",
            String::from_iter(words),
            if node == 119 { "?".into() } else { format!("c{}", class(node)) }
        )
    };
    let edge = |edge: usize| format!("n{} n{}\n", edge / 3, random.bits(edge) as usize % 40 * 3 + class(edge / 3));
    fs::write(folder.join("toy.content"), String::from_iter((0..120).map(node))).unwrap();
    run(BINARY, folder, "train --data .").assert_error(2, &["no file that ends in .cites"]);

    let accuracy = |edges: String| {
        fs::write(folder.join("toy.cites"), edges).unwrap();
        report(BINARY, folder, "train --data . --labels 5 --epochs 40 --hidden 16 --dropout 0.3 --output classes.tsv")["test_accuracy"].as_f64()
    };
    assert!(accuracy(String::new()) < Some(0.8) && accuracy(String::from_iter((0..360).map(edge))) > Some(0.95));
    assert!(fs::read_to_string(folder.join("classes.tsv")).unwrap().ends_with("n119\tc2\n"));
    run(BINARY, folder, "train --data . --labels 40").assert_error(2, &["lower --labels"]);
}
