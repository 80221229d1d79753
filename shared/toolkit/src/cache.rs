//! Compiled code, kept on disk. Any failure here is only a miss: the cache may be damaged, full or read-only.

use crate::{Compiled, Image, Source, Target};
use std::{
    fs,
    hash::{DefaultHasher, Hasher},
    io::{self, Write},
    path::{Path, PathBuf},
};

/// The place of one compilation in the cache.
///
/// The file holds a checksum of the rest, then the key and each part of the result, all preceded by their lengths.
/// The whole key is compared, so a collision of file names cannot return the wrong code.
pub(crate) struct Entry {
    pub path: PathBuf,
    key: String,
}

impl Entry {
    /// `compiler` describes all else that shapes the result. `source` must read none of the user's files.
    pub fn new(folder: &Path, compiler: &str, target: Target, source: &Source) -> Self {
        Self::with_key(folder, format!("{compiler}\n{target:?}\n{source:?}"))
    }

    pub fn with_key(folder: &Path, key: String) -> Self {
        Self { path: folder.join(format!("{:016x}", checksum(key.as_bytes()))), key }
    }

    pub fn load(&self) -> Option<Compiled> {
        let [kind, code, log] = self.read()?;
        let image = if kind == b"ptx" { Image::Ptx(String::from_utf8(code).ok()?) } else { Image::Cubin(code) };
        Some(Compiled { image, log: String::from_utf8(log).ok()? })
    }

    pub fn store(&self, Compiled { image, log }: &Compiled) {
        match image {
            Image::Ptx(ptx) => self.write(&[b"ptx", ptx.as_bytes(), log.as_bytes()]),
            Image::Cubin(cubin) => self.write(&[b"cubin", cubin, log.as_bytes()]),
        }
    }

    pub fn read<const PARTS: usize>(&self) -> Option<[Vec<u8>; PARTS]> {
        let file = fs::read(&self.path).ok()?;
        let (sum, mut rest) = file.split_first_chunk()?;
        if u64::from_le_bytes(*sum) != checksum(rest) {
            return None;
        }
        let mut parts = std::iter::from_fn(|| {
            let (length, tail) = rest.split_first_chunk()?;
            let (part, tail) = tail.split_at_checked(u64::from_le_bytes(*length) as usize)?;
            rest = tail;
            Some(part.to_vec())
        });
        if parts.next()? != self.key.as_bytes() {
            return None;
        }
        parts.collect::<Vec<_>>().try_into().ok()
    }

    pub fn write(&self, parts: &[&[u8]]) {
        let mut body = Vec::new();
        for part in [self.key.as_bytes()].iter().chain(parts) {
            body.extend((part.len() as u64).to_le_bytes());
            body.extend_from_slice(part);
        }
        write_atomically(&self.path, &[&checksum(&body).to_le_bytes(), body.as_slice()].concat()).ok();
    }
}

/// The algorithm may change with the Rust release, which only costs a recompilation.
pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// Readers see the old file or the new one, never a part.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
