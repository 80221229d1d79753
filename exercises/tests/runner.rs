//! The commands, and the care that they take of a learner's work.

mod learner;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use learner::Learner;

const FIRST: &str = include_str!("../data/01_one_thread/solution.cu");

#[track_caller]
fn assert_says(learner: &Learner, arguments: &[&str], status: i32, words: &str) {
    let (code, said) = learner.run(arguments);
    assert!(code == status && said.contains(words), "{code}: {said}");
}

#[test]
fn a_save_is_checked_and_leads_to_the_next_exercise() {
    let learner = Learner::new();
    let mut watch = learner.command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut lines) = (watch.stdin.take().unwrap(), BufReader::new(watch.stdout.take().unwrap()).lines());
    let mut wait_for = |words: &str| assert!(lines.any(|line| line.unwrap().contains(words)), "{words}");
    wait_for("Save the file");
    keys.write_all(b"h\n").unwrap();
    wait_for("Hint 1 of 2");
    learner.write("one_thread", &FIRST.replace("b[0];", "b[0]"));
    wait_for("does not compile");
    learner.write("one_thread", FIRST);
    wait_for("== 2 of");
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_says(&learner, &["list"], 0, "\n1 of ");
    assert_says(&learner, &["hint", "1"], 0, "Hint 2 of 2");
}

#[test]
fn a_reset_keeps_every_earlier_try() {
    let learner = Learner::new();
    for (work, backup) in [("first", "one_thread.1.cu"), ("second", "one_thread.2.cu")] {
        learner.write("one_thread", work);
        assert_says(&learner, &["show"], 0, "Edit ./one_thread.cu");
        assert_says(&learner, &["solution"], 0, FIRST);
        assert_says(&learner, &["reset", "one-thread"], 0, backup);
        assert_eq!(fs::read_to_string(learner.path("backups").join(backup)).unwrap(), work);
    }
    assert!(fs::read_to_string(learner.path("one_thread.cu")).unwrap().contains("// Your code."));
    assert_says(&learner, &["reset", "nothing"], 2, "there is no exercise `nothing`");
}

#[test]
fn progress_of_another_release_is_kept_and_a_damaged_file_is_left_alone() {
    let (learner, stored) =
        (Learner::new(), r#"{"version": 1, "solved": ["gone", "one_block", "one_thread"], "hints": {}}"#);
    let path = learner.path("progress.json");
    fs::write(&path, stored).unwrap();
    assert_says(&learner, &["hint"], 0, "first one of block b");
    assert!(fs::read_to_string(&path).unwrap().contains("gone"));
    for (text, words) in [(r#"{"version": 2}"#, "a later release"), (&stored[..20], "Move it away")] {
        fs::write(&path, text).unwrap();
        assert_says(&learner, &["hint", "1"], 2, words);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn an_answer_that_misses_the_point_is_told_so() {
    let learner = Learner::new();
    let on_the_host = "extern \"C\" void solve(const float* a, const float* b, float* c, int n) { float p, q;
        cudaMemcpy(&p, a, 4, cudaMemcpyDefault); cudaMemcpy(&q, b, 4, cudaMemcpyDefault); p += q;
        cudaMemcpy(c, &p, 4, cudaMemcpyDefault); }";
    let in_one_thread = FIRST.replace("c[0] = a[0] + b[0];", "for (int i = 0; i < n; i++) c[i] = a[i] + b[i];");
    for (name, text, words) in [
        ("one_thread", on_the_host, "no kernel made it"),
        ("one_thread", &FIRST.replace("<<<1, 1>>>", ""), "A kernel is started with"),
        ("coalesce", include_str!("../data/15_coalesce/stub.cu"), "of them:\n    if (i < n) y[i]"),
        ("one_thread", "", "no `extern \"C\" void solve"),
        ("one_block", &format!("// threadIdx.x\n{in_one_thread}"), "doing it with `threadIdx.x`"),
    ] {
        learner.write(name, text);
        assert_says(&learner, &["check", name], 1, words);
    }
}
