//! Keeps docs/performance.md and docs/plots in step with docs/results.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::course::Course;
use crate::performance::{self, Entry};
use crate::{Error, FAILED, Result, record};

/// The files that are not as they should be, each with its right text, or with none if it should not exist.
fn changes(course: &Course) -> Result<BTreeMap<PathBuf, Option<String>>> {
    let docs = course.root.join("docs");
    let mut entries = Vec::new();
    for record in record::load_all(&docs.join("results"))? {
        let folder =
            course.lessons.iter().find(|lesson| lesson.name == record.report.lesson).and_then(|it| it.folder.clone());
        let unknown = || Error::input(format!("docs/results/{}.json is of no lesson in this checkout", record.stem()));
        entries.push(Entry { folder: folder.ok_or_else(unknown)?, record });
    }
    entries.sort_by(|a, b| a.folder.cmp(&b.folder));

    let mut files: BTreeMap<_, _> =
        record::files_in(&docs.join("plots"), "svg")?.into_iter().map(|old| (old, None)).collect();
    files.extend(entries.iter().flat_map(Entry::plots).map(|(name, svg)| (docs.join(name), Some(svg))));
    files.insert(docs.join("performance.md"), Some(performance::page(&entries)));
    files.retain(|path, text| fs::read_to_string(path).ok() != *text);
    Ok(files)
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
