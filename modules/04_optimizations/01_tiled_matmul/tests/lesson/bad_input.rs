//! Bad options, and machines that lack something: one clear message each.

use std::process::Command;

use lesson::report::DeviceKind;
use lesson::testing::Finished;

use crate::Scratch;

#[test]
fn bad_options_are_refused_before_anything_runs() {
    let cases = [
        ("--size 0", "zero"),
        ("--size 8x0x8", "zero"),
        ("--size 8xx8", "whole numbers"),
        ("--size -8", "whole numbers"),
        ("--size 8x8", "give MxNxK"),
        ("--size 1000000", "needs 12.0 TB of"),
        ("--size 18446744073709551615", "is free"),
        ("--size 18446744073709551616", "too large"),
        ("--size", "--size"),
        ("--size 8 --size 9", "twice"),
        ("--size 8 --edges", "--edges"),
        ("--seed x", "--seed"),
        ("--device tpu", "auto, gpu or emulator"),
        ("--fast", "--fast"),
        ("512", "512"),
        ("--only tield", "the rungs are: naive, coalesced, tiled,"),
        ("--kernel /dev/null", "needs --only"),
        ("--kernel absent.cu", "absent.cu"),
        ("--input x=x.npy", "the inputs are: a, b"),
        ("--input a.npy", "NAME=FILE"),
        ("--input a=absent.npy", "absent.npy"),
        ("--input a=.", "folder"),
        ("--output absent/c.npy", "there is no folder absent"),
        ("--output .", "folder"),
        ("--output c.csv", ".npy"),
        ("--output --json", "needs a file name"),
        ("--edges --output c.npy", "one case"),
        ("--plot absent/plot.svg", "there is no folder absent"),
        ("--plot plot.png", ".svg"),
    ];
    let scratch = Scratch::new();
    for (line, cause) in cases {
        let finished = scratch.run(line);
        finished.assert_error(2, &[cause]);
        assert_eq!((finished.stdout.as_str(), scratch.file_count()), ("", 0), "{line}");
    }
}

/// Runs the lesson beside a driver that has only these C functions.
fn with_driver(functions: &str, line: &str) -> Finished {
    let scratch = Scratch::new().with("driver.c", functions);
    let build = ["-shared", "-fPIC", "-o", "libcuda.so.1", "driver.c"];
    assert!(Command::new("cc").args(build).current_dir(scratch.0.path()).status().unwrap().success());
    Finished::of(scratch.command(line).env("LD_LIBRARY_PATH", scratch.0.path()))
}

#[test]
fn a_driver_that_cannot_be_used_is_an_error_or_a_reason_for_the_emulator() {
    let drivers = [
        ("int cuDriverGetVersion(int* v) { *v = 11040; return 0; }", "too old: it supports CUDA 11.4"),
        ("int cuDriverGetVersion(int* v) { *v = 13000; return 0; } int cuInit(int f) { return 100; }", "sees no GPU"),
        ("int cuDriverGetVersion(int* v) { *v = 13000; return 0; } int cuInit(int f) { return 803; }", "error 803"),
    ];
    for (driver, cause) in drivers {
        with_driver(driver, "--device gpu").assert_error(3, &[cause, "--device emulator"]);
        let report = with_driver(driver, "--device auto --json --size 1 --only naive").report();
        assert!(report.device.kind == DeviceKind::Emulator && report.device.reason.contains(cause), "{report:#?}");
        assert_eq!(report.exit_status(), 0);
    }
}
