//! Finds the lessons, in a checkout or in a bundle, and builds them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::{COULD_NOT_RUN, Error, FAILED, Result};

/// A bundle has this list of its lessons, and their programs in bin/.
const BUNDLE_LIST: &str = "lessons.txt";

pub struct Course {
    pub root: PathBuf,
    /// In the order in which they are taught.
    pub lessons: Vec<Lesson>,
}

pub struct Lesson {
    /// The name of its package and of its program.
    pub name: String,
    /// Relative to the root. A bundle has none.
    pub folder: Option<PathBuf>,
}

/// The part of `cargo metadata` that matters here.
#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

/// A line of `cargo build --message-format json` that tells of a program.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
}

fn is_bundle(root: &Path) -> bool {
    root.join(BUNDLE_LIST).is_file()
}

impl Course {
    pub fn find(root: Option<&Path>) -> Result<Self> {
        let start = root.unwrap_or(Path::new("."));
        let start = start.canonicalize().map_err(|error| Error::file("open", start, error))?;
        let is_root = |folder: &&Path| {
            is_bundle(folder) || (folder.join("modules").is_dir() && folder.join("Cargo.toml").is_file())
        };
        let root = start.ancestors().find(is_root).ok_or_else(|| {
            Error::input(format!("{} is not in a checkout or a bundle of cuda-kernels; give --root", start.display()))
        })?;
        let lessons = if is_bundle(root) { bundled_lessons(root)? } else { workspace_lessons(root)? };
        if lessons.is_empty() {
            return Err(Error(COULD_NOT_RUN, format!("there are no lessons in {}", root.display())));
        }
        Ok(Self { root: root.to_owned(), lessons })
    }

    /// Keeps the lessons of these names, or all if there are none.
    pub fn only(mut self, names: &[String]) -> Result<Self> {
        let known: Vec<_> = self.lessons.iter().map(|lesson| lesson.name.as_str()).collect();
        if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(Error::input(format!("there is no lesson `{unknown}`; the lessons are {}", known.join(", "))));
        }
        self.lessons.retain(|lesson| names.is_empty() || names.contains(&lesson.name));
        Ok(self)
    }

    /// Each lesson's program. One call to cargo builds them all, so that they share its cores.
    pub fn build(&self, release: bool) -> Result<Vec<PathBuf>> {
        if is_bundle(&self.root) {
            return Ok(self.lessons.iter().map(|lesson| self.root.join("bin").join(&lesson.name)).collect());
        }
        let mut arguments = vec!["build", "--message-format", "json-render-diagnostics"];
        arguments.extend(release.then_some("--release"));
        arguments.extend(self.lessons.iter().flat_map(|lesson| ["-p", &lesson.name]));
        let messages = cargo(&self.root, &arguments)?;
        let programs: Vec<Artifact> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let program_of = |Lesson { name, .. }: &Lesson| {
            let program = programs.iter().find(|program| program.executable.ends_with(name));
            let missing = || Error(FAILED, format!("the lesson {name} builds no program of that name"));
            program.map(|program| program.executable.clone()).ok_or_else(missing)
        };
        self.lessons.iter().map(program_of).collect()
    }
}

fn bundled_lessons(root: &Path) -> Result<Vec<Lesson>> {
    let path = root.join(BUNDLE_LIST);
    let list = std::fs::read_to_string(&path).map_err(|error| Error::file("read", &path, error))?;
    Ok(list.split_whitespace().map(|name| Lesson { name: name.to_owned(), folder: None }).collect())
}

/// Every package at modules/MODULE/LESSON is a lesson.
fn workspace_lessons(root: &Path) -> Result<Vec<Lesson>> {
    let metadata = cargo(root, &["metadata", "--no-deps", "--format-version", "1"])?;
    let Metadata { workspace_root, packages } = serde_json::from_str(&metadata).map_err(Error::input)?;
    let as_lesson = |Package { name, manifest_path }| {
        let folder = manifest_path.parent()?.strip_prefix(&workspace_root).ok()?;
        (folder.starts_with("modules") && folder.iter().count() == 3)
            .then(|| Lesson { name, folder: Some(folder.to_owned()) })
    };
    let mut lessons: Vec<_> = packages.into_iter().filter_map(as_lesson).collect();
    lessons.sort_by(|a, b| a.folder.cmp(&b.folder));
    Ok(lessons)
}

/// Runs cargo, whose progress and errors go to stderr, and returns its stdout.
fn cargo(root: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    let output = command.args(arguments).current_dir(root).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| Error(COULD_NOT_RUN, format!("cannot run cargo: {error}")))?;
    if !output.status.success() {
        return Err(Error(FAILED, format!("`cargo {}` failed", arguments[0])));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
