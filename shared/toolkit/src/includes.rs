//! Reads the files that a source includes from beside it. The compiler then gets them from memory, so they are cleaned
//! like the source itself (NVRTC rejects a byte-order mark), and the cache's key holds exactly what was compiled.

use crate::source::{Source, decode, line_directive};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// `source` with the files that it includes as headers in memory. Conditions are ignored, so this errs towards too
/// many. `None` if only the preprocessor could tell which they are; such a source is compiled from disk every time.
pub(crate) fn self_contained(source: &Source) -> Option<Source> {
    let names_files = |flag: &String| flag.starts_with("-I") || flag.contains("include") || flag.contains("isystem");
    if source.flags.iter().any(names_files) {
        return None;
    }
    gather(source, &[], line_directive).map(|(source, _)| source)
}

/// The same, with `include_folders` searched too, and the files that were read.
pub(crate) fn gather(
    source: &Source,
    include_folders: &[PathBuf],
    line_directive: fn(&str) -> String,
) -> Option<(Source, Vec<PathBuf>)> {
    let Some(folder) = source.folder() else { return Some((source.clone(), Vec::new())) };
    let mut files = Files { top: folder, include_folders, line_directive, seen: Vec::new(), headers: Vec::new() };
    for (name, text) in &source.headers {
        // The name then leads to the user's file, also from a header in memory or between angle brackets.
        let text = match source.file_replacing(name) {
            Some(path) => format!("#include \"{}\"\n", files.add(&path)?),
            None => text.clone(),
        };
        files.headers.push((name.clone(), text));
    }
    let text = files.redirect_includes(&source.text, folder)?;
    Some((Source { text, path: None, headers: files.headers, ..source.clone() }, files.seen))
}

struct Files<'a> {
    /// The source's own folder, where NVRTC looks for whatever is not beside the including file.
    top: &'a Path,
    include_folders: &'a [PathBuf],
    line_directive: fn(&str) -> String,
    /// Canonical paths. A file's place here gives its name in memory.
    seen: Vec<PathBuf>,
    headers: Vec<(String, String)>,
}

impl Files<'_> {
    /// `text`, with each `#include` of a file in `folder` turned into one of its copy in memory.
    fn redirect_includes(&mut self, text: &str, folder: &Path) -> Option<String> {
        let mut redirected = String::new();
        for line in text.lines() {
            let found = quoted_include(line)?.and_then(|(name, rest)| {
                let folders = [folder, self.top].into_iter().chain(self.include_folders.iter().map(PathBuf::as_path));
                Some((folders.map(|folder| folder.join(name)).find(|path| path.is_file())?, rest))
            });
            match found {
                Some((path, rest)) => redirected += &format!("#include \"{}\"{rest}", self.add(&path)?),
                None => redirected += line,
            }
            redirected.push('\n');
        }
        Some(redirected)
    }

    /// Reads a file, once, and returns its name in memory.
    fn add(&mut self, path: &Path) -> Option<String> {
        let name_of = |index| format!("included_file_{index}.h");
        let canonical = path.canonicalize().ok()?;
        if let Some(index) = self.seen.iter().position(|other| *other == canonical) {
            return Some(name_of(index));
        }
        let name = name_of(self.seen.len());
        self.seen.push(canonical);
        let text = self.redirect_includes(&decode(&fs::read(path).ok()?), path.parent()?)?;
        // The directive keeps the file's real name in messages and in the line table.
        self.headers.push((name.clone(), (self.line_directive)(&path.to_string_lossy()) + &text));
        Some(name)
    }
}

/// The name in an `#include "name"`, and the rest of the line. `Some(None)` for a line that reads no file of the
/// user's, and `None` for one that may do so in another way, such as through a macro.
fn quoted_include(line: &str) -> Option<Option<(&str, &str)>> {
    let line = line.trim_start();
    if line.contains('\0') || line.contains("__has_include") {
        return None;
    }
    let operand = line.strip_prefix('#').and_then(|directive| directive.trim_start().strip_prefix("include"));
    match operand.map(str::trim_start) {
        Some(operand) if operand.starts_with('<') && !operand.starts_with("</") => Some(None),
        Some(operand) => Some(Some(operand.strip_prefix('"')?.split_once('"')?)),
        None if line.contains('#') && line.contains("include") && !line.starts_with("//") => None,
        None => Some(None),
    }
}
