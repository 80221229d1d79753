//! Files that a lesson writes. Each appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Fails if `path` could not be written, and leaves nothing behind. A mistyped path should not cost a long run.
pub fn check(path: &Path) -> Result<()> {
    prepare(path).map(drop).map_err(|cause| cannot_write(path, &cause))
}

/// Writes a file beside `path`, and moves it there once it is complete.
pub fn write(path: &Path, contents: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = || match prepare(path)? {
        Some((mut draft, target)) => {
            contents(&mut draft)?;
            draft.persist(target).map(drop).map_err(|error| error.error)
        }
        None => contents(&mut File::options().write(true).open(path)?),
    };
    write().map_err(|cause| cannot_write(path, &cause))
}

/// The path with links followed, so that two spellings of one file compare equal.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let in_real_folder = || Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

/// A draft and the file that it is to replace, or `None` for a pipe or device, which is written to directly.
fn prepare(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = match fs::metadata(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        found => found.ok(),
    };
    let target = resolve(path);
    if existing.as_ref().is_some_and(fs::Metadata::is_dir) || path.as_os_str().as_bytes().ends_with(b"/") {
        return Err(io::Error::other("it names a folder"));
    } else if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return Ok(None);
    } else if existing.is_some() {
        // Moving a file over a read-only one would succeed.
        File::options().write(true).open(path)?;
    } else if !folder_of(&target).is_dir() {
        return Err(io::Error::other(format!("there is no folder {}", folder_of(path).display())));
    }
    let permissions = existing.map_or(Permissions::from_mode(0o666), |metadata| metadata.permissions());
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder_of(&target));
    // The system's own words are enough: tempfile would add the draft's name.
    Ok(Some((draft.map_err(|error| io::Error::from(error.kind()))?, target)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::input(format!("cannot write {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_a_good_one_follows_links() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();

        assert!(write(&link, &|out| out.write_all(b"half").and(Err(io::Error::other("full")))).is_err());
        assert_eq!(fs::read(&file).unwrap(), b"old");
        write(&link, &|out| out.write_all(b"new")).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
