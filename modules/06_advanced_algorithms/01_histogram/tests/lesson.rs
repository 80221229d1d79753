//! Runs the lesson on the emulator, as a user would.

use cuda_kernels::internals::histogram::PER_LANE;
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_histogram");

lesson::standard_tests!(BINARY);

/// Runs the last rung on a file with these contents, and gives what it printed and the counts that it saved.
fn count(name: &str, contents: &[u8]) -> (testing::Finished, Vec<u32>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), contents).unwrap();
    let arguments = ["--only", "per_lane", "--input", &format!("x={name}"), "--output", "counts.npy"];
    let finished = testing::Finished::of(testing::command(BINARY).current_dir(&folder).args(arguments));
    let saved = std::fs::read(folder.path().join("counts.npy")).unwrap_or_default();
    let data = saved.get(128..).unwrap_or_default();
    (finished, data.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect())
}

fn filled_bins(counts: &[u32]) -> Vec<(usize, u32)> {
    counts.iter().copied().enumerate().filter(|&(_, count)| count > 0).collect()
}

#[test]
fn each_channel_of_an_image_has_its_histogram() {
    // Three pixels: (255, 0, 7), (255, 128, 7) and (1, 0, 7).
    let (finished, counts) = count("three.png", include_bytes!("three_pixels.png"));
    assert_eq!(filled_bins(&counts), [(1, 1), (255, 2), (256, 2), (256 + 128, 1), (512 + 7, 3)], "{finished:#?}");
    assert!(finished.stdout.contains(&format!("red   |▄{:62}█|", "")), "{finished:#?}");
}

#[test]
fn an_array_is_one_channel() {
    let array = testing::npy_bytes("{'descr': '|u1', 'fortran_order': False, 'shape': (4,), }", &[9, 200, 9, 9]);
    let (finished, counts) = count("x.npy", &array);
    assert_eq!((counts.len(), filled_bins(&counts)), (256, vec![(9, 3), (200, 1)]), "{finished:#?}");
}

#[test]
fn a_bad_image_is_refused_and_nothing_is_saved() {
    let cut_short = &include_bytes!("three_pixels.png")[..48];
    for (contents, cause) in [(cut_short, "ends before the image does"), (b"text", "neither a PNG nor a JPEG")] {
        let (finished, counts) = count("photo.png", contents);
        finished.assert_error(2, &["photo.png", cause]);
        assert!(counts.is_empty());
    }
}

#[test]
fn copies_for_each_lane_still_need_atomics() {
    let kernel = testing::write_edited(
        PER_LANE.file(),
        "atomicAdd(&bins[byte][lane], 1)",
        "bins[byte][lane]++",
        env!("CARGO_TARGET_TMPDIR"),
    );
    let reason = testing::caught(BINARY, &["--only", "per_lane", "--size", "4096"], &kernel);
    assert!(reason.contains("race"), "{reason}");
}
