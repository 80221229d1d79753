//! Gives nvcc a copy of a source that it cannot read as it is: one in UTF-16, or with a name that a shell would change.

use crate::{Error, Result, Source, cache::write_atomically, includes, nvcc};
use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::symlink,
    path::{self, Path, PathBuf},
};

const SOURCE_EXTENSIONS: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];

pub(super) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|given| SOURCE_EXTENSIONS.iter().any(|known| given.eq_ignore_ascii_case(known)))
}

/// nvcc's arguments for the user's files and folders.
pub(super) struct Staging<'a> {
    scratch: &'a Path,
    include_folders: Vec<PathBuf>,
    pub arguments: Vec<OsString>,
    /// The files that nvcc reads only as copies.
    pub copied: Vec<PathBuf>,
}

impl<'a> Staging<'a> {
    pub fn new(scratch: &'a Path, include_folders: &[PathBuf]) -> Self {
        let include_folders = include_folders.iter().filter_map(|folder| path::absolute(folder).ok()).collect();
        Self { scratch, include_folders, arguments: Vec::new(), copied: Vec::new() }
    }

    /// A place in the scratch folder that nothing else has.
    fn fresh(&self, extension: &str) -> PathBuf {
        self.scratch.join(format!("input_{}", self.arguments.len())).with_extension(extension)
    }

    /// `path`, or a link to it with a plain name.
    fn plainly(&self, path: &Path) -> Result<PathBuf> {
        let absolute = path::absolute(path).map_err(Error::at(path))?;
        if nvcc::is_plain(&absolute) {
            return Ok(if path.as_os_str().as_encoded_bytes().starts_with(b"-") { absolute } else { path.into() });
        }
        let link = self.fresh(&path.extension().filter(|_| path.is_file()).unwrap_or_default().to_string_lossy());
        symlink(absolute, &link).map_err(Error::at(&link))?;
        Ok(link)
    }

    pub fn add_include_folder(&mut self, folder: &Path) -> Result<()> {
        let folder = self.plainly(folder)?;
        self.arguments.extend(["-I".into(), folder.into()]);
        Ok(())
    }

    /// Defines a macro. nvcc would split its value at commas and hand it to a shell, so gcc reads it from a file.
    pub fn add_definition(&mut self, definition: &OsStr) -> Result<()> {
        let file = self.fresh("options");
        let escaped = definition.as_encoded_bytes().iter().flat_map(|&byte| [b'\\', byte]);
        write_atomically(&file, &b"-D".iter().copied().chain(escaped).collect::<Vec<_>>()).map_err(Error::at(&file))?;
        self.arguments.push(format!("-Xcompiler=@{}", file.display()).into());
        Ok(())
    }

    /// Adds a source, an object file or a library.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        if !is_source(path) {
            let path = self.plainly(path)?;
            self.arguments.push(path.into());
            return Ok(());
        }
        Source::from_file(path)?.check()?;
        let absolute = path::absolute(path).map_err(Error::at(path))?;
        let source = Source::from_file(&absolute)?;
        let (source, mut files) =
            includes::gather(&source, &self.include_folders, nvcc::line_directive).unwrap_or((source, Vec::new()));
        files.push(absolute.clone());

        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let is_utf16 =
            |file: &Path| fs::read(file).is_ok_and(|bytes| matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]));
        if files.iter().all(|file| nvcc::is_plain(file) && !is_utf16(file)) && SOURCE_EXTENSIONS.contains(&&*extension)
        {
            let path = self.plainly(path)?;
            self.arguments.push(path.into());
            return Ok(());
        }

        let folder = self.fresh("copy");
        let copy = self.fresh(&extension.to_lowercase()).file_name().map(|name| folder.join(name)).unwrap_or_default();
        let write = |path: &Path, text: &str| write_atomically(path, text.as_bytes()).map_err(Error::at(path));
        write(&copy, &(nvcc::line_directive(&source.name) + &source.text))?;
        source.headers.iter().try_for_each(|(name, text)| write(&folder.join(name), text))?;
        self.arguments.push(copy.into());
        self.copied.extend(files);
        // For what only the preprocessor can find beside the source.
        self.add_include_folder(absolute.parent().unwrap_or(&absolute))
    }
}
