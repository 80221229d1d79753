//! The text of kernel sources, so that a report can quote the line.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use emulator::{Finding, SourceLine};

use crate::lock;

static SOURCES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// Gives the text of a file that is not on disk, under the name that the compiler was given for it.
pub fn register_source(name: impl Into<String>, text: impl Into<String>) {
    lock(&SOURCES).insert(name.into(), text.into());
}

/// A line's text: from [`register_source`], else from the file on disk.
pub fn source_text(line: &SourceLine) -> Option<String> {
    let index = line.line.checked_sub(1)? as usize;
    let pick = |text: &str| text.trim_start_matches('\u{feff}').lines().nth(index).map(str::to_owned);
    let path = Path::new(&line.file);

    // NVRTC puts the working folder before the names it is given, so the longest name that ends the path wins.
    let sources = lock(&SOURCES);
    let matching = sources.iter().filter(|(name, _)| !name.is_empty() && path.ends_with(name));
    if let Some((_, text)) = matching.max_by_key(|(name, _)| name.len()) {
        return pick(text);
    }
    // Reading a pipe or a device that the PTX happens to name could block for ever.
    pick(path.is_file().then(|| toolkit::Source::from_file(path).ok())??.text())
}

/// A finding as the launcher prints it: its kind, source lines, threads and a hint.
pub fn render(finding: &Finding) -> String {
    finding.render(&source_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(file: &str, line: u32) -> Option<String> {
        source_text(&SourceLine { file: file.to_owned(), line })
    }

    #[test]
    fn a_registered_name_matches_whole_path_components() {
        register_source("quoted.cu", "\u{feff}one\r\ntwo\r\n");
        register_source("deep/quoted.cu", "deeper");
        assert_eq!(text("/any/folder/quoted.cu", 1).unwrap(), "one");
        assert_eq!(text("quoted.cu", 2).unwrap(), "two");
        assert_eq!(text("/x/deep/quoted.cu", 1).unwrap(), "deeper");
        assert_eq!([text("unquoted.cu", 1), text("quoted.cu", 0), text("quoted.cu", 3)], [None, None, None]);
    }

    #[test]
    fn other_files_come_from_disk() {
        assert_eq!(text(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), 1).unwrap(), "[package]");
        assert_eq!(text("/dev/zero", 1), None);
    }
}
