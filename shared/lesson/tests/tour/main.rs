//! Runs the lesson in `tour.rs` as a user would. This binary is that lesson too, when `LESSON_TOUR` is set.

mod tour;

use std::io::Seek;
use std::process::{Command, ExitCode};

use lesson::report::{DeviceKind, Report, Row, Status};
use lesson::testing::{self, Finished};

fn main() -> ExitCode {
    if std::env::var_os("LESSON_TOUR").is_some() {
        return tour::main();
    }
    what_cannot_run_is_skipped_with_its_reason();
    a_second_poison_catches_what_the_first_hides();
    a_changed_input_fails_its_own_rung_and_working_memory_fails_none();
    rungs_still_run_after_a_panic_and_a_fault();
    a_restart_goes_on_from_the_last_row();
    printed_text_stays_out_of_the_json();
    options_choose_among_operations();
    outputs_are_saved_by_name();
    println!("tour: ok");
    ExitCode::SUCCESS
}

fn command(arguments: &[&str]) -> Command {
    let mut command = testing::command(std::env::current_exe().unwrap().to_str().unwrap());
    command.envs([("LESSON_TOUR", "1"), ("CUDA_KERNELS_DENY_WARNINGS", "1")]).arg("--json").args(arguments);
    command
}

fn run(arguments: &[&str]) -> Finished {
    Finished::of(&mut command(arguments))
}

#[track_caller]
fn assert_rows(report: &Report, expected: &[(&str, Status, &str)]) {
    assert_eq!(report.results.len(), expected.len(), "{report:#?}");
    for (row, &(rung, status, reason)) in report.results.iter().zip(expected) {
        assert!(
            row.rung == rung && row.status == status && row.reason.as_deref().unwrap_or("").contains(reason),
            "{row:#?}"
        );
    }
}

fn what_cannot_run_is_skipped_with_its_reason() {
    let finished = run(&["--only", "scale", "--edges"]);
    let rows = [
        ("scale", Status::Pass, ""),
        ("hopper", Status::Skipped, "needs compute capability 9.0, and this device has 8.0"),
        ("host_code", Status::Pass, ""),
        ("libraries", Status::Skipped, "needs cuDNN"),
        ("copy", Status::Skipped, "needs a GPU"),
    ];
    assert_rows(&finished.report(), &rows);
    assert_eq!((finished.status, finished.report().cases()), (Some(0), vec!["scale 5 zeros"]));
    assert_eq!(run(&["--only", "hopper"]).status, Some(3));
}

fn a_second_poison_catches_what_the_first_hides() {
    let rows = [
        ("split", Status::Pass, ""),
        ("lazy", Status::Fail, "still holding the poison"),
        ("download", Status::Pass, ""),
    ];
    assert_rows(&run(&["--only", "split"]).report(), &rows);
}

fn a_changed_input_fails_its_own_rung_and_working_memory_fails_none() {
    let rows = [
        ("clobbers", Status::Fail, "it changed its input `int* x` of `scale`"),
        ("counts", Status::Pass, ""),
        ("refills", Status::Pass, ""),
    ];
    assert_rows(&run(&["--only", "inputs"]).report(), &rows);
}

fn rungs_still_run_after_a_panic_and_a_fault() {
    let finished = run(&["--only", "broken"]);
    let rows = [
        ("panics", Status::Fail, "on purpose"),
        ("overrun", Status::Fail, "kernels.cu:4"),
        ("refuse", Status::Fail, "trap"),
        ("after", Status::Pass, ""),
    ];
    assert_rows(&finished.report(), &rows);
    assert_eq!((finished.status, finished.report().notes.len()), (Some(1), 1));
}

/// Only a GPU's fault causes a restart, so this plays the part of the process before it.
fn a_restart_goes_on_from_the_last_row() {
    let restart = |earlier: &Report| {
        let mut file = tempfile::tempfile().unwrap();
        serde_json::to_writer(&mut file, earlier).unwrap();
        file.rewind().unwrap();
        Finished::of(command(&[]).env("CUDA_KERNELS_RESTARTED", "1").stdin(file)).report()
    };
    let mut earlier = Report::new("lesson", Default::default());
    earlier.results = ["panics", "overrun", "refuse"].map(|rung| Row::new("broken 100", rung, Status::Fail)).into();
    let report = restart(&earlier);
    assert_eq!(report.results[..3], earlier.results);
    assert_eq!(report.results[3..].iter().map(|row| &row.rung).collect::<Vec<_>>(), ["after", "greet"]);

    earlier.device.kind = DeviceKind::Gpu;
    let rest = restart(&earlier).results.split_off(3);
    assert!(rest.len() == 1 && rest[0].status == Status::Skipped, "the emulator must not finish a GPU's report");
}

fn printed_text_stays_out_of_the_json() {
    let finished = run(&["--only", "greet"]);
    assert_rows(&finished.report(), &[("greet", Status::Pass, "")]);
    assert_eq!(finished.report().notes[0].text, "lane 7 says \"hello\"\n");
    assert!(finished.stderr.contains("a stray line"));
}

fn options_choose_among_operations() {
    assert_eq!(run(&["--size", "3x4"]).report().cases(), ["greet 3x4"]);
    assert_eq!(run(&["--only", "download", "--size", "9"]).report().cases(), ["split 9"]);
    assert_rows(&run(&["--only", "split/split"]).report(), &[("split", Status::Pass, "")]);
    run(&["--only", "nope"]).assert_error(2, &["scale, hopper", "operations: scale, split, inputs, broken, greet"]);
    run(&["--output", "x.npy"]).assert_error(2, &["--output saves one case"]);
}

fn outputs_are_saved_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let [twice, sign] = ["a=b.npy", "sign.npy"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    assert_eq!(
        run(&["--only", "split/split", "--output", &twice, "--output", &format!("sign={sign}")]).status,
        Some(0)
    );
    let [twice, sign] = [twice, sign].map(|path| std::fs::read(path).unwrap().split_off(128));
    let twice_signs: Vec<i32> = twice.as_chunks().0.iter().map(|&x| f64::from_le_bytes(x).signum() as i32).collect();
    assert_eq!(twice_signs.len(), 100);
    assert_eq!(sign.as_chunks().0.iter().map(|&x| i32::from_le_bytes(x)).collect::<Vec<_>>(), twice_signs);
}
