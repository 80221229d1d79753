//! Keeps docs/performance.md, docs/plots and the figures in the READMEs in step with docs/results.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::course::Course;
use crate::measured::{self, Entry};
use crate::performance::{self, Headline};
use crate::{Error, FAILED, Result, markdown, record};

/// The times that lessons show beside their estimates.
const RECORDED: &str = "shared/lesson/src/run/recorded.tsv";

/// The files that are not as they should be, each with its right text, or with none if it should not exist.
fn changes(course: &Course) -> Result<BTreeMap<PathBuf, Option<String>>> {
    let docs = course.root.join("docs");
    let read = |path: &Path| fs::read_to_string(path).map_err(|error| Error::file("read", path, error));
    let path = docs.join("headlines.json");
    let headlines: Vec<Headline> =
        serde_json::from_str(&read(&path)?).map_err(|error| Error::file("read", &path, error))?;
    let entries = entries(course, &headlines)?;

    let mut files: BTreeMap<_, _> =
        record::files_in(&docs.join("plots"), "svg")?.into_iter().map(|old| (old, None)).collect();
    files.insert(docs.join("performance.md"), Some(performance::page(&headlines, &entries)?));
    for lesson in entries.chunk_by(|a, b| a.folder == b.folder) {
        let plots = lesson[0].ladder().into_iter().chain(lesson.iter().filter_map(Entry::sweep_plot));
        files.extend(plots.map(|(name, svg)| (docs.join(name), Some(svg))));
        let path = course.root.join(&lesson[0].folder).join("README.md");
        files.insert(path.clone(), Some(measured::readme(&read(&path)?, lesson)));
    }
    files.insert(course.root.join(RECORDED), Some(entries.iter().map(Entry::times).collect()));
    if let Some(entries) = performance::by_card(&entries).first() {
        let table = performance::headlines(headlines.iter().filter(|headline| headline.front), entries, "")?;
        let path = course.root.join("README.md");
        let old = read(&path)?;
        files.insert(path, Some(markdown::with_block(&old, "headlines", &table, old.len())));
    }
    files.retain(|path, text| fs::read_to_string(path).ok() != *text);
    Ok(files)
}

/// In the course's order.
fn entries(course: &Course, headlines: &[Headline]) -> Result<Vec<Entry>> {
    let results = course.root.join("docs/results");
    let (mut entries, mut sweeps) = (Vec::new(), record::load_all(&results.join(record::SWEEPS))?);
    for record in record::load_all(&results)? {
        let name = &record.report.lesson;
        let folder = course.lessons.iter().find(|lesson| lesson.name == *name).and_then(|it| it.folder.clone());
        let unknown = || Error::input(format!("docs/results/{}.json is of no lesson in this checkout", record.stem()));
        let sweep = sweeps.iter().position(|sweep| sweep.stem() == record.stem()).map(|at| sweeps.remove(at));
        let case = headlines.iter().find(|headline| headline.lesson == *name).map(|headline| headline.case.clone());
        entries.push(Entry { folder: folder.ok_or_else(unknown)?, record, sweep, case });
    }
    if let Some(sweep) = sweeps.first() {
        return Err(Error::input(format!("docs/results has a sweep of {}, but not its default cases", sweep.stem())));
    }
    entries.sort_by(|a, b| a.folder.cmp(&b.folder));
    Ok(entries)
}

pub fn write(course: &Course) -> Result<()> {
    changes(course)?.into_iter().try_for_each(|(path, text)| match text {
        Some(text) => record::replace(&path, &text),
        None => fs::remove_file(&path).map_err(|error| Error::file("remove", &path, error)),
    })
}

pub fn check(course: &Course) -> Result<()> {
    let stale: String = changes(course)?.keys().map(|path| format!("\n  {}", path.display())).collect();
    if stale.is_empty() {
        return Ok(());
    }
    Err(Error(FAILED, format!("these do not match docs/results; run `scripts/verify_all --write-docs`:{stale}")))
}
