//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_streams");

lesson::standard_tests!(BINARY);

#[test]
fn the_timeline_shows_every_chunk_of_every_stage() {
    let report = lesson::testing::assert_passes(BINARY, &["--only", "pipelined"]);
    let rows: Vec<&str> = report.notes[0].text.lines().skip(1).take(3).collect();
    assert!(
        rows.len() == 3 && rows.iter().all(|row| "0123456789abcdef".chars().all(|chunk| row[10..].contains(chunk)))
    );
}
