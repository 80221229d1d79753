//! Each stub fails, each solution passes, and a typical mistake is told what is wrong.

mod learner;

use std::fs;
use std::path::{Path, PathBuf};

use learner::Learner;

fn folders() -> Vec<PathBuf> {
    let data = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("data")).unwrap();
    let mut folders = Vec::from_iter(data.map(|entry| entry.unwrap().path()));
    folders.sort();
    folders
}

/// What is amiss with the exercise in `folder`.
fn try_out(folder: &Path) -> Vec<String> {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let (_, name) = folder.file_name().unwrap().to_str().unwrap().split_once('_').unwrap();
    let (exercise, solution): (toml::Table, _) = (read("exercise.toml").parse().unwrap(), read("solution.cu"));
    let [right, wrong, told] = ["replace", "with", "is_told"].map(|key| exercise["mistake"][key].as_str().unwrap());
    assert!(solution.contains(right), "{name}: its solution has no `{right}`");
    let stub_is_told = match exercise["kind"].as_str().unwrap() {
        "write" => "poison",
        "speed" => "over its budget",
        _ => "Not yet",
    };

    let mut learner = Learner::new();
    // An optimiser may hide an unset variable.
    learner.has_debug_build = told == "uninitialized" || name == "unset_sum";
    let tries =
        [(None, 1, stub_is_told), (Some(solution.replace(right, wrong)), 1, told), (Some(solution), 0, "Solved")];
    let amiss = tries.into_iter().filter_map(|(text, status, words)| {
        text.iter().for_each(|text| learner.write(name, text));
        let (code, said) = learner.run(&["check", name]);
        let is_right = code == status && said.contains(words) && !said.contains("does not compile");
        (!is_right).then(|| format!("{name}: wanted {status} and `{words}`, but got {code}:{said}"))
    });
    amiss.collect()
}

/// In two tests, which run side by side.
fn try_half(first: usize) {
    let amiss = Vec::from_iter(folders().iter().skip(first).step_by(2).flat_map(|folder| try_out(folder)));
    assert!(folders().len() >= 40 && amiss.is_empty(), "{}", amiss.join("\n"));
}

#[test]
fn the_odd_exercises() {
    try_half(0);
}

#[test]
fn the_even_exercises() {
    try_half(1);
}
