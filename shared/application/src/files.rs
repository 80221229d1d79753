//! A command's files. Text is read however it was saved, and what is written appears whole or not at all.

use std::io::Read;
use std::path::Path;

use cuda_kernels_runtime::element::{Element, as_bytes};
use encoding_rs::UTF_8;
use flate2::read::MultiGzDecoder;
pub use lesson::parts::{check_file as check, write_file as write_with};
use lesson::{Error, Result, parts};

/// The contents of a file that may be packed by gzip. Its name is no guide, since browsers unpack and keep the name.
pub fn unpack(bytes: Vec<u8>) -> std::io::Result<Vec<u8>> {
    const MOST_BYTES: usize = 1 << 32;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut unpacked = Vec::new();
    match MultiGzDecoder::new(&bytes[..]).take(MOST_BYTES as u64).read_to_end(&mut unpacked)? {
        MOST_BYTES => Err(std::io::Error::other("it unpacks to 4 GiB or more; unpack it first")),
        _ => Ok(unpacked),
    }
}

/// The text of a file, or of stdin for `-`: UTF-8, or UTF-16 with a byte-order mark, and packed or not. Line ends stay as
/// they are.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    let bytes = read
        .and_then(|_| unpack(bytes))
        .map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
    match UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => {
            let line = 1 + text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count();
            let (path, encoding) = (path.display(), encoding.name());
            Err(Error::input(format!("{path} is not {encoding} text, from line {line} on; save it as UTF-8")))
        }
    }
}

/// The rows of a `.npy` file with this many `columns`, which `meaning` names. There must be some, and all finite.
pub fn read_rows<const COLUMNS: usize>(path: &Path, meaning: &str) -> Result<Vec<[f64; COLUMNS]>> {
    let (shape, name) = (lesson::npy_complex_shape(path)?, path.display());
    if shape.len() < 2 || shape.last() != Some(&COLUMNS) || shape.contains(&0) {
        return Err(Error::input(format!("{name} has the shape {shape:?}, and needs rows of {COLUMNS}: {meaning}")));
    }
    let rows = lesson::npy_values::<f64>(path, &shape)?.as_chunks::<COLUMNS>().0.to_vec();
    match rows.iter().position(|row| row.iter().any(|value| !value.is_finite())) {
        Some(row) => Err(Error::input(format!("row {row} of {name} has a number that is not finite"))),
        None => Ok(rows),
    }
}

/// Writes a file beside `path`, and moves it there once it is complete.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    write_with(path, &|file| file.write_all(contents))
}

/// As [`check`], for a file that [`write_npy`] is to write.
pub fn check_npy(path: &Path) -> Result<()> {
    check_as(path, "a NumPy array", "npy")
}

pub(crate) fn check_as(path: &Path, contents: &str, ending: &str) -> Result<()> {
    if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case(ending)) {
        return Err(Error::input(format!("{} would hold {contents}, so it should end in .{ending}", path.display())));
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
