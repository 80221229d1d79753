//! A source file, with the headers and flags to compile it with.

use crate::{Error, Result};
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// Far beyond any kernel, and small enough that a wrong file (a data set, a device) is refused at once.
const LARGEST_SOURCE: u64 = 64 << 20;

/// CUDA C++ to compile, or PTX if its name ends in `.ptx`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Where it was read from. Only such a source can include the files beside it.
    pub(crate) path: Option<PathBuf>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) flags: Vec<String>,
    pub(crate) arch_specific: bool,
    pub(crate) relocatable: bool,
}

impl Source {
    /// A source held in memory. `name` stands in the compiler's messages and in the line table.
    pub fn new(name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        Self {
            name: name.into(),
            text: decode(text.as_ref()),
            path: None,
            headers: Vec::new(),
            flags: Vec::new(),
            arch_specific: false,
            relocatable: false,
        }
    }

    /// Reads a file. It may `#include "..."` the files beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.to_string_lossy().into_owned();
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(LARGEST_SOURCE).read_to_end(&mut bytes)) {
            Ok(length) if (length as u64) < LARGEST_SOURCE => {
                Ok(Self { path: Some(path.to_owned()), ..Self::new(name, bytes) })
            }
            Ok(_) => Err(Error::BadSource { name, reason: "at 64 MiB or more, it is too large for a source".into() }),
            Err(cause) => Err(Error::BadSource { name, reason: cause.to_string() }),
        }
    }

    /// Offers `text` to `#include "name"`. A file of that name beside the source takes precedence, whichever
    /// file includes it.
    pub fn header(mut self, name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        let name = name.into();
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, decode(text.as_ref())));
        self
    }

    /// Adds `text` at the end. The compiler's messages call those lines `name`.
    pub fn followed_by(mut self, name: &str, text: &str) -> Self {
        // The first line end may only finish a comment that a backslash continues.
        self.text += &format!("\n\n#line 1 \"{}\"\n{text}", compiler_name(name));
        self
    }

    /// Adds one compiler flag, such as `-DTILE=32` or `--use_fast_math`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Allows the instructions that only the target's own architecture has: `sm_90a` in place of `sm_90`.
    pub fn arch_specific(mut self) -> Self {
        self.arch_specific = true;
        self
    }

    /// Asks for relocatable PTX, to be linked with [`Toolkit::device_runtime`](crate::Toolkit::device_runtime).
    pub fn relocatable(mut self) -> Self {
        self.relocatable = true;
        self
    }

    /// The name given to [`Source::new`], or the path given to [`Source::from_file`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text as the compiler sees it: UTF-8, with `\n` line ends and no byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn is_ptx(&self) -> bool {
        Path::new(&self.name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.path.as_deref()?.parent()
    }

    /// The file beside the source that takes the place of the header `name`, if there is one.
    pub fn file_replacing(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder()?.join(name)).filter(|path| path.is_file())
    }

    /// The headers in memory that no file beside the source replaces.
    pub(crate) fn headers_in_effect(&self) -> impl Iterator<Item = (&str, &str)> {
        let headers = self.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        headers.filter(|(name, _)| self.file_replacing(name).is_none())
    }

    /// Refuses NUL bytes, at which a compiler would stop reading without a word.
    pub(crate) fn check(&self) -> Result<()> {
        for (name, text) in [(self.name(), self.text())].into_iter().chain(self.headers_in_effect()) {
            if let Some(index) = text.lines().position(|line| line.contains('\0')) {
                let reason = format!("line {} holds a NUL byte, so this is not a text file", index + 1);
                return Err(Error::BadSource { name: name.into(), reason });
            }
        }
        Ok(())
    }
}

/// A file's name as the compiler may see it. NVRTC writes names into PTX without escaping them.
pub(crate) fn compiler_name(name: &str) -> String {
    name.replace(|letter: char| matches!(letter, '"' | '\\') || letter.is_control(), "_")
}

/// The directive by which NVRTC takes the text after it for the start of the file `name`.
pub(crate) fn line_directive(name: &str) -> String {
    format!("#line 1 \"{}\"\n", compiler_name(name))
}

/// Text as editors really save it. Bytes that are not UTF-8 (a Latin-1 comment) become U+FFFD.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => String::from_utf8_lossy(text).into_owned(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}
