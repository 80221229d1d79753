//! The table, `--json`, `--explain` and `--plot`.

use lesson::report::{Row, Status};
use lesson::testing::Finished;

use crate::Scratch;

#[test]
fn the_emulator_reports_counts_that_show_the_first_rungs_gains() {
    let finished = Scratch::new().run("--json --size 64");
    assert!(["\"ms\"", "\"rate\"", "\"vs_baseline\""].iter().all(|field| !finished.stdout.contains(field)));
    let report = finished.report();
    assert_eq!((report.format, report.lesson.as_str(), report.cases()), (1, "tiled_matmul", vec!["64x64x64"]));

    // 128 warps each take 64 steps and one store. A naive step reads 32 rows of A and one value of B.
    let sectors = |row: &Row| row.counts.unwrap().global.transactions;
    let first_three: Vec<u64> = report.results[..3].iter().map(sectors).collect();
    assert_eq!(first_three, [128 * (64 * 33 + 32), 128 * (64 * 5 + 4), 128 * (2 * 8 + 4)]);

    let cublas = report.results.last().unwrap();
    assert!(cublas.baseline && cublas.status == Status::Skipped && cublas.reason.as_ref().unwrap().contains("cuBLAS"));
}

#[test]
fn explain_blames_the_uncoalesced_line() {
    let scratch = Scratch::new();
    let explanation =
        scratch.run("--explain --json --only naive --size 32").report().results.remove(0).explain.unwrap();
    let worst = explanation.lines.iter().max_by_key(|line| line.counts.global.transactions).unwrap();
    assert!(worst.text.starts_with("sum += a["), "{worst:?}");
    assert!(explanation.estimate.as_ref().is_some_and(|estimate| estimate.card == "h100"));
    assert!(explanation.summary.contains(&format!("The worst line is 1_naive.cu:{}, ", worst.line)));

    let table = scratch.run("--explain --only naive --size 32").stdout;
    assert!(table.contains(&worst.text) && table.contains("4 of 32 bytes used, at byte +128"), "{table}");
}

#[test]
fn the_seed_decides_the_data() {
    let scratch = Scratch::new();
    let product = |seed| {
        assert_eq!(scratch.run(&format!("--only naive --size 5 --seed {seed} --output c.npy")).status, Some(0));
        scratch.read("c.npy")
    };
    assert!(product(1) == product(1) && product(1) != product(2));
}

#[test]
fn the_plot_has_the_ladder_and_a_roofline() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run("--size 16 --plot plot.svg").status, Some(0));
    let svg = String::from_utf8(scratch.read("plot.svg")).unwrap();
    assert!(["<svg ", ">coalesced<", "global sectors", "Roofline"].iter().all(|part| svg.contains(part)), "{svg}");
}

#[test]
fn a_reader_that_has_gone_away_is_no_error() {
    for line in ["--only naive --size 4", "--only naive --size 4 --json", "--help"] {
        let (_, writer) = std::io::pipe().unwrap();
        let finished = Finished::of(Scratch::new().command(line).stdout(writer));
        assert!(finished.status == Some(0) && !finished.stderr.contains("panic"), "{finished:#?}");
    }
}
