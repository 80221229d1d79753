//! The runtime API, and races between streams. nvcc is slow, so each program holds many cases.

use crate::{FIXTURES, Project, Ran};

/// Runs a program of this folder. It is compiled once for each project.
fn run(project: &Project, options: &[&str], source: &str, case: &str) -> Ran {
    let source = format!("{FIXTURES}/runtime/{source}");
    project.run_with(options.iter().copied().chain(["--", &source, case]))
}

fn assert_answers_as_an_h200(ran: &Ran) {
    // The emulator has always finished. What it knows of a wait shows in whether the next launch races.
    let mut waits = ran.stderr.split("waits, ").skip(1);
    let ours = ran.stdout.lines().map(|line| match line.strip_prefix("waits, ").and_then(|_| waits.next()) {
        Some(said) if said.contains("race in kernel `copy_word`") || said.contains("race in kernel `slowly_set`") => {
            line.replace(": yes", ": no")
        }
        _ => line.to_owned(),
    });
    let (ours, recorded): (Vec<_>, Vec<_>) = (ours.collect(), include_str!("answers.h200.txt").lines().collect());
    let differences: Vec<_> = ours.iter().zip(&recorded).filter(|(ours, real)| ours != real).collect();
    assert!(differences.is_empty(), "ours, then the H200's: {differences:#?}");
    assert_eq!(ours.len(), recorded.len(), "{}", ran.stderr);
}

#[test]
fn the_runtime_answers_as_an_h200_did() {
    let ran = run(&Project::new(), &[], "answers.cu", "");
    assert_answers_as_an_h200(&ran);
    assert!(!ran.stderr.split("waits, ").next().unwrap().contains("race"), "{}", ran.stderr);
}

#[test]
fn each_race_is_named_on_both_sides_and_nothing_else_is_accused() {
    let mut cases: Vec<(&str, Vec<String>)> = Vec::new();
    for (number, line) in (1..).zip(include_str!("races.cu").lines()) {
        if let Some((name, _)) = line.strip_prefix("CASE(").and_then(|rest| rest.split_once(')')) {
            cases.push((name, Vec::new()));
        } else if line.ends_with("// named") {
            cases.last_mut().unwrap().1.push(format!("races.cu:{number}"));
        }
    }
    assert!(cases.len() > 40);
    let project = Project::new();
    for (name, lines) in cases {
        // Optimisation inlines what stands between a launch and the runtime.
        let ran = run(&project, &["--nvcc", "-O1"], "races.cu", name);
        let is_named = |line: &String| [':', ','].iter().any(|end| ran.stderr.contains(&format!("{line}{end}")));
        let holds = match lines.len() {
            0 => ran.status == 0 && !ran.stderr.contains("race"),
            _ => ran.status == 1 && ran.stderr.contains("cuda_emu: race") && lines.iter().all(is_named),
        };
        assert!(holds, "{name} should name {lines:?}: {ran:#?}");
    }
}

#[test]
fn a_race_names_each_kernel_and_its_line_and_is_in_the_report() {
    let (project, source) = (Project::new(), format!("{FIXTURES}/runtime/races.cu"));
    let report = |case| {
        let ran = project.run_with(["--nvcc", "-O1", "--report", "report.json", "--", &source, case]);
        let report: serde_json::Value =
            serde_json::from_slice(&std::fs::read(project.path("report.json")).unwrap()).unwrap();
        (ran, report["launches"].as_array().unwrap().last().unwrap()["findings"][0]["sites"].clone())
    };
    let (ran, sites) = report("read_after_write");
    ran.says(1, &["`set<int>` in stream 1", "`move` in stream 2", "to[threadIdx.x] = from[threadIdx.x];"]);
    assert!(sites[0]["text"].as_str().unwrap().contains("= value;") && sites[0]["thread"].is_null(), "{sites}");
    assert_eq!(report("two_copies").1[1]["action"], "cudaMemcpyAsync in stream 2 reads");
}

#[test]
fn whole_programs_work() {
    let (project, other) = (Project::new(), format!("{FIXTURES}/runtime/uses_other.cu"));
    let case =
        |name| run(&project, &["--source", &other, "--nvcc", "-rdc=true --default-stream per-thread"], "uses.cu", name);
    case("several_files").prints("10115\n");
    case("child_launch").prints("6\n");
    case("grid_sync").prints("1 0\n");
    case("cooperative_node").prints("1 0\n");
    let drawing = std::fs::read_to_string(project.path("graph.dot")).unwrap();
    assert!(drawing.contains("\"swap_blocks<<<(2, 1, 1), (1, 1, 1), 0>>>\"") && drawing.contains(" -> "), "{drawing}");
    case("threads").prints("200\n");
    case("threads_share_no_stream").says(1, &["race", "cudaMemcpy in a thread's default stream reads"]);
    case("capture_stream_0").prints("7\n");
    case("static_destructor").prints("6\ncudaSuccess\n");
    case("printf_without_a_wait").prints("host\ndevice\n");
    case("texture").says(0, &["cudaMallocArray"]).prints("32 cudaErrorNotSupported\n");
    case("checked_launch").prints("cudaErrorInvalidValue\n");
    case("unchecked_launch").says(1, &["unchecked launch error in kernel `increment`", "2048x1x1", "// refused"]);
}
