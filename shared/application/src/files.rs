//! A command's files. Text is read however it was saved, and what is written appears whole or not at all.

use std::io::Read;
use std::path::Path;

use cuda_kernels_runtime::element::{Element, as_bytes};
use encoding_rs::UTF_8;
pub use lesson::parts::{check_file as check, write_file as write_with};
use lesson::{Error, Result, parts};

/// The text of a file, or of stdin for `-`: UTF-8, or UTF-16 with a byte-order mark. Line ends stay as they are.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
    match UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => {
            let line = 1 + text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count();
            let (path, encoding) = (path.display(), encoding.name());
            Err(Error::input(format!("{path} is not {encoding} text, from line {line} on; save it as UTF-8")))
        }
    }
}

/// Writes a file beside `path`, and moves it there once it is complete.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    write_with(path, &|file| file.write_all(contents))
}

/// As [`check`], for a file that [`write_npy`] is to write.
pub fn check_npy(path: &Path) -> Result<()> {
    if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("npy")) {
        return Err(Error::input(format!("{} would hold a NumPy array, so it should end in .npy", path.display())));
    }
    check(path)
}

/// As [`write()`], for an array in NumPy's format.
pub fn write_npy<T: Element>(path: &Path, shape: &[usize], values: &[T]) -> Result<()> {
    write_with(path, &|file| parts::write_npy(file, shape, T::TYPE, as_bytes(values)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_the_same_however_it_was_saved_or_else_refused() {
        let folder = tempfile::tempdir().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(folder.path().join("text"), bytes).unwrap();
            read_text(&folder.path().join("text"))
        };
        let marked = "\u{feff}a\ncafé";
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for saved in [&marked.as_bytes()[3..], marked.as_bytes(), &wide(u16::to_le_bytes), &wide(u16::to_be_bytes)] {
            assert_eq!(read(saved).unwrap(), "a\ncafé");
        }
        assert!(read(b"a\ncaf\xe9").unwrap_err().to_string().contains("not UTF-8 text, from line 2"));
    }
}
