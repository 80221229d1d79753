//! The exercises, which are the folders of `data`.

use include_dir::{Dir, include_dir};
use lesson::{Error, Result};
use serde::Deserialize;

use crate::budget::Budget;

static DATA: Dir = include_dir!("$CARGO_MANIFEST_DIR/data");

/// What the learner starts from.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A stub to fill in.
    Write,
    /// A kernel with a bug.
    Mend,
    /// A kernel that is right, but over its budget.
    Speed,
}

/// An `exercise.toml`, with the files beside it. README.md explains the keys.
#[derive(Deserialize)]
pub struct Exercise {
    /// A release may change the numbers, so all that is stored goes by name.
    #[serde(skip)]
    pub number: usize,
    #[serde(skip)]
    pub name: &'static str,
    #[serde(skip)]
    stub: &'static str,
    #[serde(skip)]
    pub solution: &'static str,
    pub kind: Kind,
    pub title: String,
    pub lesson: String,
    pub job: String,
    pub sizes: Vec<Vec<usize>>,
    pub timed: Vec<usize>,
    pub statement: String,
    pub hints: Vec<String>,
    pub reasons: String,
    pub needs: Option<String>,
    pub budget: Option<Budget>,
}

impl Exercise {
    fn of(number: usize, folder: &'static Dir) -> Result<Self> {
        let broken = |cause: &str| Error::failure(format!("exercises/data/{}: {cause}", folder.path().display()));
        let text = |name: &str| {
            let file = DATA.get_file(folder.path().join(name));
            file.and_then(|file| file.contents_utf8()).ok_or_else(|| broken(&format!("{name} is missing")))
        };
        let name = folder.path().to_str().and_then(|name| name.split_once('_'));
        let (_, name) = name.ok_or_else(|| broken("its name must start with a number and `_`"))?;
        let read: Self = toml::from_str(text("exercise.toml")?).map_err(|error| broken(&error.to_string()))?;
        Ok(Self { number, name, stub: text("stub.cu")?, solution: text("solution.cu")?, ..read })
    }

    /// What to do, and what it must keep to.
    pub fn task(&self) -> String {
        let Self { title, statement, lesson, .. } = self;
        let budget = self.budget.iter().map(|budget| format!("Budget: {budget} at {}.\n", self.first_size()));
        format!("{title}\n\n{statement}\n{}The lesson that teaches it: {lesson}\n", String::from_iter(budget))
    }

    /// The size at which its budget holds, such as `64x32`.
    pub fn first_size(&self) -> String {
        self.sizes.first().map_or_else(String::new, |size| spelled(size))
    }

    /// The learner's file, before any work.
    pub fn fresh_copy(&self) -> String {
        let comment = |line: &str| format!("// {line}").trim_end().to_owned() + "\n";
        String::from_iter(self.task().lines().map(comment)) + "\n" + self.stub
    }
}

/// As `--size` takes it.
pub fn spelled(size: &[usize]) -> String {
    Vec::from_iter(size.iter().map(usize::to_string)).join("x")
}

/// In the course's order.
pub fn all() -> Result<Vec<Exercise>> {
    let mut folders = Vec::from_iter(DATA.dirs());
    folders.sort_by_key(|folder| folder.path());
    (1..).zip(folders).map(|(number, folder)| Exercise::of(number, folder)).collect()
}

/// By its name, its number or its file.
pub fn find<'a>(exercises: &'a [Exercise], wanted: &str) -> Result<&'a Exercise> {
    let plain = wanted.rsplit('/').next().unwrap_or(wanted).trim_end_matches(".cu").to_lowercase().replace('-', "_");
    let found = exercises.iter().find(|exercise| exercise.name == plain || plain.parse() == Ok(exercise.number));
    found.ok_or_else(|| Error::input(format!("there is no exercise `{wanted}`; `list` shows their names and numbers")))
}
