//! Runs the lesson on the emulator, as a user would.

use std::path::{Path, PathBuf};

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_sparse_attention");
/// Long enough that the last tokens must choose.
const NARROW: &str = "1x300x4x2x16x4x8";

lesson::standard_tests!(BINARY);

fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sparse_attention_{name}"));
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs one rung on the user's files, and returns what it did and the bytes of the array that it saved.
fn run_on(
    folder: &Path,
    only: &str,
    output: &str,
    inputs: &[(&str, &[usize], &[f32])],
) -> (testing::Finished, Vec<u8>) {
    let mut command = testing::command(BINARY);
    for (name, shape, values) in inputs {
        testing::write_floats(folder.join(format!("{name}.npy")), shape, values);
        command.arg("--input").arg(format!("{name}={name}.npy"));
    }
    command.current_dir(folder).args(["--only", only, "--output", &format!("{output}=saved.npy")]);
    let finished = testing::Finished::of(&mut command);
    (finished, std::fs::read(folder.join("saved.npy")).unwrap_or_default().into_iter().skip(128).collect())
}

#[test]
fn a_needle_far_back_in_the_users_cache_is_selected_and_ties_go_to_the_newest() {
    // One group's compressed branch has a key in block 5 that matches every query. The other's keys are all alike.
    let (tokens, row) = (2000, 2 * 16);
    let mut k = vec![0.0; 3 * tokens * row];
    k[(5 * 64 + 30) * row..][..16].fill(8.0);
    let inputs: [(_, &[_], &[_]); 3] = [
        ("q", &[1, 1, 4, 16], &[4.0; 64]),
        ("k", &[3, 1, tokens, 2, 16], &k),
        ("pooling", &[2, 32, 16], &[1.0 / 32.0; 1024]),
    ];
    for rung in ["decode/naive", "decode/split_keys"] {
        let (finished, saved) = run_on(&folder("needle"), rung, "blocks", &inputs);
        finished.assert_prints(0, &["pass"]);
        let blocks = Vec::from_iter(saved.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)));
        assert_eq!(blocks, Vec::from_iter([0, 5].into_iter().chain(18..32).chain([0]).chain(17..32)));
    }
}

#[test]
fn shapes_that_the_kernels_cannot_take_are_refused_with_the_reason() {
    for (size, reason) in [
        ("1x8x6x4x64x16x512", "6 heads (H) do not fall into 4 equal groups"),
        ("1x8x4x2x192x16x512", "multiple of 8 up to 128"),
        ("1x8x4x2x20x16x512", "multiple of 8 up to 128"),
        ("1x8x4x2x16x2x512", "3 to 32 blocks"),
        ("1x8x4x2x16x33x512", "3 to 32 blocks"),
    ] {
        testing::run(BINARY, &["--only", "forward", "--size", size]).assert_error(2, &[reason]);
    }
}

#[test]
fn values_that_cannot_be_checked_are_refused() {
    let refuses = |input: (&str, &[usize], &[f32]), reason: &str| {
        run_on(&folder("refused"), "decode/naive", "out", &[input]).0.assert_error(2, &[reason]);
    };
    refuses(("q", &[1, 1, 1, 8], &[f32::NAN; 8]), "q must be finite");
    refuses(("q", &[1, 1, 1, 8], &[1e9; 8]), "too large to check");
    refuses(("positions", &[1], &[1100.0]), "a position is 1100, and the cache has 0 to 1099");
    refuses(("positions", &[1], &[-1.0]), "a position is -1");
}

#[test]
fn a_wrong_importance_is_caught_by_the_blocks_that_it_selects() {
    let kernel = lesson::edited_kernel!("1_naive.cu", "? 1 : 2;", "? 2 : 1;");
    let reason = testing::caught(BINARY, &["--only", "forward/naive", "--size", NARROW], &kernel);
    assert!(reason.contains("selects [0, ") && reason.contains("and should select [0, "), "{reason}");
}

#[test]
fn a_window_that_is_one_token_too_long_is_caught_in_the_keys_gradients() {
    let kernel = lesson::edited_kernel!("6_gathered_backward.cu", "]) < reach", "]) <= reach");
    let reason = testing::caught(BINARY, &["--only", "gathered_backward", "--size", "1x40x4x2x16x4x8"], &kernel);
    assert!(reason.contains("elements of dk are wrong"), "{reason}");
}
