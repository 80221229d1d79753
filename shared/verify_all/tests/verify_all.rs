//! The runner, on made-up courses whose lessons misbehave in known ways.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::RwLock;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A script cannot be run while a process that another test has just forked still holds it open for writing.
static WRITING: RwLock<()> = RwLock::new(());

struct Course(TempDir);

impl Course {
    /// A bundle whose lessons are these shell scripts.
    fn bundle(lessons: &[(&str, &str)]) -> Self {
        let course = Self(TempDir::new().unwrap());
        course.write("lessons.txt", &lessons.iter().map(|(name, _)| format!("{name}\n")).collect::<String>());
        for (name, script) in lessons {
            course.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
        }
        course
    }

    /// A workspace whose lessons print these reports, and one package that is no lesson.
    fn checkout(lessons: &[(&str, &Value)]) -> Self {
        let course = Self(TempDir::new().unwrap());
        course.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['modules/*/*', 'tool']");
        let folders = lessons
            .iter()
            .map(|(folder, report)| (format!("modules/course/{folder}"), report["lesson"].clone(), *report));
        for (folder, name, report) in folders.chain([("tool".to_owned(), json!("tool"), &Value::Null)]) {
            course.write(&format!("{folder}/Cargo.toml"), &format!("[package]\nname = {name}\nedition = '2024'"));
            course.write(
                &format!("{folder}/src/main.rs"),
                &format!("fn main() {{ print!(\"{{}}\", {:?}) }}", report.to_string()),
            );
        }
        course
    }

    fn write(&self, path: &str, text: &str) {
        let (path, _alone) = (self.0.path().join(path), WRITING.write());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    /// The exit status, stdout and stderr.
    fn run(&self, arguments: &str) -> (i32, String, String) {
        let _not_writing = WRITING.read();
        let mut command = Command::new(env!("CARGO_BIN_EXE_verify_all"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env("CARGO_TARGET_DIR", "target");
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }
}

fn report(lesson: &str, kind: &str, results: Value) -> Value {
    let device = json!({"kind": kind, "name": "NVIDIA Test 1", "driver": "13.0"});
    json!({"format": 1, "lesson": lesson, "device": device, "results": results})
}

/// A script that reports one row, whose case is the script's arguments.
fn reporting(lesson: &str, status: &str, exit: i32) -> String {
    let row = json!([{"case": "'\"$*\"'", "rung": "naive", "baseline": false, "status": status, "reason": "because"}]);
    format!("echo '{}'; exit {exit}", report(lesson, "emulator", row).to_string().replace("\\\"", "\""))
}

#[test]
fn each_lesson_runs_its_default_and_edge_cases() {
    let course = Course::bundle(&[("b", &reporting("b", "pass", 0)), ("a", &reporting("a", "pass", 0))]);
    let (status, stdout, stderr) = course.run("--json --device emulator");
    let reports: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!((status, &reports[0]["lesson"], &reports[1]["lesson"]), (0, &json!("b"), &json!("a")));
    assert_eq!(reports[1]["results"][0]["case"], "--device emulator --json");
    assert_eq!(reports[1]["results"][1]["case"], "--device emulator --edges --json");
    assert!(stderr.contains("[2/2] a: edge cases"), "{stderr}");

    let (status, table, _) = course.run("a");
    assert_eq!(status, 0);
    assert!(table.contains("a       pass    1 passed") && table.ends_with("NVIDIA Test 1: 1 passed\n"), "{table}");
}

#[test]
fn jobs_run_side_by_side_and_share_a_turn() {
    // The first ends only once the second has started.
    let waits = format!("until [ -s \"$CUDA_KERNELS_TURNS\" ]; do sleep 0.01; done; {}", reporting("waits", "pass", 0));
    let tells = format!("echo here > \"$CUDA_KERNELS_TURNS\"; {}", reporting("tells", "pass", 0));
    let (status, table, _) = Course::bundle(&[("waits", &waits), ("tells", &tells)]).run("--jobs 2 --timeout 60");
    assert!(status == 0 && table.find("waits") < table.find("tells"), "{table}");
}

#[test]
fn only_lessons_with_a_sweep_are_swept() {
    let swept =
        format!("case $1 in --help) printf '\\n  --sweep: 1, 2'; exit;; esac; {}", reporting("swept", "pass", 0));
    let course = Course::bundle(&[("plain", "exit 2"), ("swept", &swept)]);
    let reports: Value = serde_json::from_str(&course.run("--sweep --json").1).unwrap();
    assert_eq!((reports.as_array().unwrap().len(), &reports[0]["results"][0]["case"]), (1, &json!("--sweep --json")));
    assert!(course.run("--sweep plain").2.contains("none of these lessons has a sweep"));
}

#[test]
fn every_way_to_go_wrong_is_a_failure() {
    let only_at_edges = format!("case $* in *edges*) kill -KILL $$;; esac; {}", reporting("bad", "pass", 0));
    let empty = format!("echo '{}'; exit 3", report("bad", "gpu", json!([])));
    for (script, reason) in [
        (reporting("bad", "fail", 1).as_str(), "naive at --json: because"),
        (&reporting("bad", "fail", 0), "it ended with exit status: 0"),
        (&reporting("bad", "pass", 101), "it ended with exit status: 101"),
        (&only_at_edges, "at edge cases: it ended with signal: 9"),
        (&empty, "its report has no results"),
        ("echo its last words >&2; exit 2", "its last words"),
        ("echo '{'", "its report is unreadable"),
        ("true", "its report is unreadable"),
    ] {
        let (status, table, _) = Course::bundle(&[("bad", script), ("good", &reporting("good", "pass", 0))]).run("");
        assert!(status == 1 && table.contains(reason) && table.contains("1 FAILED, 1 passed\n"), "{script}\n{table}");
    }
    let (status, table, _) = Course::bundle(&[("slow", "exec sleep 600")]).run("--timeout 0.1");
    assert!(status == 1 && table.contains("stopped after 0.1 s"), "{table}");
}

#[test]
fn skipped_is_not_passed() {
    let (skips, passes) = (reporting("skips", "skipped", 3), reporting("passes", "pass", 0));
    let course = Course::bundle(&[("skips", &skips), ("passes", &passes), ("stuck", "echo no compiler >&2; exit 3")]);
    assert_eq!(course.run("skips").0, 3);
    let (status, table, _) = course.run("skips passes");
    assert!(
        status == 0 && table.contains("skips naive: because") && table.ends_with("1 passed, 1 skipped\n"),
        "{table}"
    );
    let (status, table, _) = course.run("stuck passes");
    assert!(status == 3 && table.contains("no compiler"), "{table}");
}

#[test]
fn bad_options_name_their_cause() {
    let course = Course::bundle(&[("real", "true")]);
    for (arguments, cause) in [
        ("unreal", "no lesson `unreal`; the lessons are real"),
        ("--device tpu", "auto, gpu or emulator"),
        ("--jobs 0", "from 1 to 256"),
        ("--timeout -1", "positive number"),
        ("--record out --device emulator", "--record needs --device gpu"),
        ("--root /", "not in a checkout"),
        ("--fast", "--fast"),
    ] {
        let (status, stdout, stderr) = course.run(arguments);
        assert!(status == 2 && stdout.is_empty() && stderr.contains(cause), "{arguments}: {stderr}");
    }
}

#[test]
fn a_checkout_is_built_recorded_and_published() {
    let row = |case, rung: &str, ms: f64| {
        json!({"case": case, "rung": rung, "baseline": rung == "library", "status": "pass",
               "ms": ms, "rate": 100.0 / ms, "unit": "GB/s", "vs_baseline": 2.0 / ms})
    };
    let ladder = |case, best| [row(case, "slow", 8.0), row(case, "a|b", best), row(case, "library", 2.0)];
    let timed = report("timed", "gpu", json!([ladder("8x8", 2.5), ladder("9x9", 1.6)].concat()));
    let emulated = report("emulated", "emulator", json!(ladder("1", 1.0)));
    let course = Course::checkout(&[("02_emulated", &emulated), ("01_timed", &timed)]);
    assert_eq!(course.run("--list").1, "timed\nemulated\n");

    let (status, table, _) = course.run("--record docs/results");
    assert!(status == 0 && table.contains("a|b, 0.80× library"), "{table}");
    assert_eq!(fs::read_dir(course.0.path().join("docs/results")).unwrap().count(), 1);

    let point = |case, ratio| json!({"case": case, "rung": "a|b", "baseline": "library", "ratio": ratio});
    let mut sweep = timed.clone();
    sweep["command"] = json!("");
    sweep["sweeps"] =
        json!([{"operation": "", "points": [point("8x8", 0.8), point("9x9", 1.25)], "mean": 1.0, "worst": 0.8}]);
    course.write("docs/results/sweeps/timed.test-1.json", &sweep.to_string());
    let headlines = json!([{"job": "Sums", "lesson": "timed", "case": "9x9", "rung": "a|b", "baseline": "library", "sweep": "timed", "front": true}]).to_string();
    course.write("docs/headlines.json", &headlines);
    course.write("README.md", "Speed\n<!-- headlines -->\nstale\n<!-- /headlines -->\nLimits\n");
    course.write("modules/course/01_timed/README.md", "# Timed\n\nOne idea.\n\nMore.\n");
    course.write("docs/plots/of_a_lesson_that_is_gone.svg", "");
    assert_eq!([course.run("--check-docs").0, course.run("--write-docs").0, course.run("--check-docs").0], [1, 0, 0]);
    let (front, lesson) = (course.read("README.md"), course.read("modules/course/01_timed/README.md"));
    let headline =
        "| Sums | [timed](modules/course/01_timed/README.md#measured) | 62.5 GB/s | 1.25× library | 1.00× | 0.80× |";
    assert!(front.contains(headline) && front.ends_with("<!-- /headlines -->\nLimits\n"), "{front}");
    assert!(course.read("docs/performance.md").contains("|  | 2 | library | 1.00× | 0.80× | 8x8 |"));
    for expected in [
        "One idea.\n\n<!-- plot -->\n[![The speed of each rung](../../../docs/plots/timed.test-1.svg)](#measured)\n<!-- /plot -->\n\nMore.",
        r"| a\|b | 2.50 ms, 40.0 GB/s, 0.800× | 1.60 ms, 62.5 GB/s, 1.250× |",
        "On NVIDIA Test 1, with a CUDA 13.0 driver: `cargo run -p timed -- --device gpu`",
        "Edge cases in the same run: 6 passed.",
        "docs/plots/timed.test-1.sweep.svg",
    ] {
        assert!(lesson.contains(expected), "{expected}\n{lesson}");
    }
    assert!(course.read("docs/plots/timed.test-1.svg").contains("9x9"));
    assert_eq!(fs::read_dir(course.0.path().join("docs/plots")).unwrap().count(), 2);

    course.write("docs/headlines.json", &headlines.replace("9x9", "7x7"));
    assert!(course.run("--check-docs").2.contains("`Sums` names a|b at 7x7, which is not recorded"));
    course.write("docs/headlines.json", &headlines);

    let record = course.read("docs/results/timed.test-1.json");
    course.write("docs/results/timed.test-1.json", &record.replace("2.5", "2.4"));
    assert_eq!(course.run("--check-docs").0, 1);
    course.write("docs/results/timed.test-1.json", &record.replacen("\"pass\"", "\"fail\"", 1));
    assert!(course.run("--write-docs").2.contains("not of a run that passed"));
}
