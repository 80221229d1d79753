//! Which files on disk a source reads, so that the cache can tell when one of them has changed.

use crate::source::{Source, decode};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

/// The text of each file that `source` may include, by path. Conditions are ignored, so this errs towards too many.
/// `None` if they cannot be told without running the preprocessor; such a source is not cached.
pub(crate) fn files_read(source: &Source) -> Option<BTreeMap<PathBuf, String>> {
    let names_files = |flag: &String| flag.starts_with("-I") || flag.contains("include") || flag.contains("isystem");
    if source.flags.iter().any(names_files) {
        return None;
    }
    let mut files = BTreeMap::new();
    if let Some(folder) = source.folder() {
        follow(&source.text, folder, &mut files)?;
    }
    Some(files)
}

fn follow(text: &str, folder: &Path, files: &mut BTreeMap<PathBuf, String>) -> Option<()> {
    for name in included_names(text)? {
        let path = folder.join(name);
        if !path.is_file() {
            continue;
        }
        // A linked header finds its neighbours beside the link, so only the folder is resolved.
        let folder = Path::new(".").join(path.parent()?).canonicalize().ok()?;
        let path = folder.join(path.file_name()?);
        if !files.contains_key(&path) {
            let text = decode(&fs::read(&path).ok()?);
            files.insert(path, text.clone());
            follow(&text, &folder, files)?;
        }
    }
    Some(())
}

/// The operands of all `#include` lines. `None` if one is a macro, or hidden behind a comment.
fn included_names(text: &str) -> Option<Vec<String>> {
    if text.contains("__has_include") {
        return None;
    }
    let text = text.replace("\\\n", "");
    let mut names = Vec::new();
    for directive in text.lines().flat_map(|line| line.split('#').skip(1)).map(str::trim_start) {
        if directive.starts_with("/*") {
            return None;
        }
        let Some(operand) = directive.strip_prefix("include") else { continue };
        let (name, _) = operand.trim_start().strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
        names.push(name.to_owned());
    }
    Some(names)
}
