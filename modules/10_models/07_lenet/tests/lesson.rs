//! Runs the lesson on the emulator, as a user would.

use std::fs;

use digits::testing::{report, run, write_stripes};
use formats::image::encode_png;
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_lenet");

lesson::standard_tests!(BINARY);

#[test]
fn a_gradient_that_misses_the_pools_winner_is_caught() {
    let kernel = lesson::edited_kernel!("4_fused.cu", "left + winner % 2, top + winner / 2", "left, top");
    let reason = testing::caught(BINARY, &["--only", "fused", "--size", "1x1"], &kernel);
    assert!(reason.contains("the gradient of conv1.weight is out"), "{reason}");
}

#[test]
fn it_learns_and_then_reads_pictures() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_stripes(folder, [131, 20]);
    let trained =
        report(BINARY, folder, "train --data . --batch 10 --epochs 3 --shift 0 --lr 0.02 --output w.safetensors");
    assert!(trained["test_accuracy"].as_f64() >= Some(0.9), "{trained}");

    // Centred, a bar along the rows is of class 4, and one down the columns of class 5.
    let draw = |name: &str, rows: std::ops::Range<usize>, columns: std::ops::Range<usize>, [paper, ink]: [u8; 2]| {
        let samples: Vec<u8> = (0..90 * 120)
            .map(|at| if rows.contains(&(at / 120)) && columns.contains(&(at % 120)) { ink } else { paper })
            .collect();
        fs::write(folder.join(name), encode_png(&samples, &[90, 120], name.as_ref()).unwrap()).unwrap();
    };
    draw("dark.png", 8..20, 50..110, [240, 30]);
    draw("light.png", 20..80, 10..22, [0, 255]);
    draw("blank.png", 0..0, 0..0, [200, 0]);
    let read = report(BINARY, folder, "predict dark.png light.png --model w.safetensors --show");
    assert_eq!([0, 1].map(|picture| read["predictions"][picture]["digit"].as_u64()), [Some(4), Some(5)]);
    run(BINARY, folder, "predict blank.png --model w.safetensors").assert_error(2, &["blank.png is blank"]);
    run(BINARY, folder, "predict dark.png --model dark.png").assert_error(2, &["dark.png is"]);
}
