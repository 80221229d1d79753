//! Runs the lesson on the emulator, whose tensor cores truncate exactly as an H100's do.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_split_precision");

lesson::standard_tests!(BINARY);

#[test]
fn only_promoted_sums_stay_accurate_along_a_long_k() {
    let error =
        |rung| testing::run(BINARY, &["--only", rung, "--size", "8x8x1024", "--json"]).report().results[0].error;
    let [promoted, unpromoted] = ["tf32x3", "unpromoted"].map(|rung| error(rung).unwrap());
    assert!(promoted < 4e-7 && unpromoted > 5.0 * promoted, "{promoted} {unpromoted}");
}

#[test]
fn a_product_without_its_small_terms_fails() {
    // At this size the first two thirds of each row are the small terms.
    let erase = "for (int i = 0; i < 16; i++) ((float*)in.a)[i] = 0; __syncthreads(); Loop::run(in,";
    let bug = lesson::edited_kernel!("1_mma_sync.cu", "Loop::run(in,", erase);
    let reason = testing::caught(BINARY, &["--only", "tf32x3", "--size", "8"], &bug);
    assert!(reason.contains("elements of c are wrong"), "{reason}");
}

#[test]
fn one_dropped_term_fails_where_the_tolerance_would_hide_it() {
    let folder = format!("{}/drops_a_term", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&folder).unwrap();
    let header = lesson::source!("split.cuh").text.replace("k0 + x < k ?", "k0 + x < k - 1 ?");
    std::fs::write(format!("{folder}/split.cuh"), header).unwrap();
    let kernel = testing::write_edited(lesson::source!("1_mma_sync.cu"), "", "", &folder);
    let finished = testing::run(BINARY, &["--only", "tf32", "--size", "4x4x4096", "--kernel", &kernel]);
    finished.assert_prints(1, &["4x4x4096 integers", "16 of the 16 elements of c are wrong"]);
}
