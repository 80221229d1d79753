//! The launcher, serving programs that know nothing of it: Python's ctypes, and C.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
const PRELUDE: &str = "from client import *; import os, signal, subprocess, sys; module = start()
def run(name, **shape): launch(make('cuModuleGetFunction', module, name), zeros(32), c.c_int(1), **shape)\n";

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
    folder: TempDir,
}

impl Ran {
    fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder.path().join("report.json")).unwrap()).unwrap()
    }
}

/// Runs the launcher in a new folder that holds the kernels' source.
fn launcher(options: &str, program: &[&str]) -> Ran {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("kernels.cu"), "the add\nthe race\nthe loop\n").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cuda_emu"));
    command.args(options.split_whitespace()).args(program).current_dir(&folder);
    let output = command.env("PYTHONPATH", TESTS).env("PYTHONDONTWRITEBYTECODE", "1").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr), folder }
}

fn python(options: &str, script: &str) -> Ran {
    launcher(options, &["--", "python3", "-c", &format!("{PRELUDE}{script}")])
}

#[test]
fn the_driver_answers_as_an_h100_did() {
    assert_prints_as_recorded("--", "answers.py", include_str!("answers.h100.txt"));
}

#[test]
fn hoppers_instructions_give_an_h200s_bits() {
    assert_prints_as_recorded("--card h100 --", "hopper.py", include_str!("hopper.h200.txt"));
}

fn assert_prints_as_recorded(options: &str, script: &str, recorded: &str) {
    let ran = launcher(options, &["python3", &format!("{TESTS}/{script}")]);
    let differences: Vec<_> = ran.stdout.lines().zip(recorded.lines()).filter(|(ours, real)| ours != real).collect();
    assert!(differences.is_empty(), "ours, then the GPU's: {differences:#?}");
    assert_eq!(ran.stdout.lines().count(), recorded.lines().count(), "{}", ran.stderr);
}

#[test]
fn the_report_lists_each_launch_with_its_counts() {
    let ran = python("--report report.json", "run(b'add'); run(b'greet', block=(1, 1, 1))");
    assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (0, "hi\n", ""));
    let launches = &ran.report()["launches"];
    let expected = json!({"kernel": "add", "block": [32, 1, 1], "findings": [], "shared_load_wavefronts": 0,
        "global_load_requests": 1, "global_load_sectors": 4, "global_load_ideal_sectors": 4,
        "global_store_requests": 1, "global_store_sectors": 4, "global_atomic_requests": 0});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&launches[0][field], value, "{field}");
    }
    assert_eq!((&launches[1]["kernel"], &launches[2]), (&json!("greet"), &Value::Null));
}

#[test]
fn a_finding_fails_the_run_however_the_program_ends() {
    let race = "run(b'race', grid=(2, 1, 1), block=(1, 1, 1))";
    let in_a_child = format!("subprocess.run([sys.executable, '-c', {:?}])", format!("{PRELUDE}{race}"));
    for (script, status) in [
        (race.to_owned(), 1),
        (format!("{race}; os._exit(0)"), 1),
        (format!("{race}; sys.exit(7)"), 7),
        (format!("{race}; os.kill(os.getpid(), signal.SIGKILL)"), 137),
        (in_a_child, 1),
    ] {
        let ran = python("--report report.json", &script);
        assert_eq!(ran.status, status, "{script}: {}", ran.stderr);
        assert!(ran.stderr.contains("kernels.cu:2") && ran.stderr.contains("the race"), "{}", ran.stderr);
        let finding = &ran.report()["launches"][0]["findings"][0];
        assert_eq!((&finding["kind"], &finding["sites"][1]["line"]), (&json!("race"), &json!(2)));
    }
    assert_eq!((python("", race).status, python("--no-checks --threads 1", race).status), (1, 0));
}

#[test]
fn the_budget_ends_an_endless_loop() {
    let ran = python("--budget 500", "run(b'forever'); print(status('cuCtxSynchronize'))");
    assert_eq!((ran.status, ran.stdout.as_str()), (1, "LAUNCH_TIMEOUT\n"));
    assert!(ran.stderr.contains("endless loop") && ran.stderr.contains("the loop"), "{}", ran.stderr);
}

#[test]
fn a_signal_to_the_launcher_reaches_the_program_and_the_report_is_still_written() {
    let ran = python(
        "--report report.json",
        "import time; run(b'add'); os.kill(os.getppid(), signal.SIGTERM); time.sleep(60)",
    );
    assert_eq!((ran.status, &ran.report()["launches"][0]["kernel"]), (143, &json!("add")));
}

#[test]
fn both_library_names_are_one_driver_with_plain_and_versioned_symbols() {
    let script = "other, address = c.CDLL('libcuda.so'), c.c_uint64()
print(other.cuMemAlloc(c.byref(address), size(4)), status('cuMemsetD8_v2_ptds', address, 0, size(4)), status('cuMemFree_v2', address))";
    assert_eq!(python("", script).stdout, "0 SUCCESS SUCCESS\n");
}

#[test]
fn a_c_program_links_against_it() {
    let source = "int cuInit(unsigned), cuDeviceGetCount(int*); int main() { int n = 0; cuInit(0); cuDeviceGetCount(&n); return 40 + n; }";
    let build_and_run = format!("echo '{source}' | cc -x c - -L\"${{LD_LIBRARY_PATH%%:*}}\" -lcuda && ./a.out");
    let ran = launcher("--", &["sh", "-c", &build_and_run]);
    assert_eq!(ran.status, 41, "{}", ran.stderr);
}

#[test]
fn bad_usage_names_its_cause_and_runs_nothing() {
    for (options, status, cause) in [
        ("--budget 0 -- touch ran", 2, "--budget must be a whole number from 1 up, not `0`"),
        ("--threads many -- touch ran", 2, "--threads must be"),
        ("--report no/folder/report.json -- touch ran", 2, "cannot write the report no/folder/report.json"),
        ("--report . -- touch ran", 2, "is a directory"),
        ("--fast -- touch ran", 2, "--fast"),
        ("--no-checks --", 2, "name a program"),
        ("--report report.json -- ./absent", 127, "cannot run ./absent"),
        ("-- /dev/null", 126, "cannot run /dev/null"),
    ] {
        let ran = launcher(options, &[]);
        assert!(ran.status == status && ran.stderr.contains(cause), "{options}: {} {}", ran.status, ran.stderr);
        assert_eq!(fs::read_dir(&ran.folder).unwrap().count(), 1, "{options} left a file");
    }
    let nested = launcher("--", &["env", "CUDA_EMU_CHECKS=yes", env!("CARGO_BIN_EXE_cuda_emu"), "--", "true"]);
    assert!(nested.status == 2 && nested.stderr.contains("CUDA_EMU_CHECKS must be"), "{}", nested.stderr);
}
