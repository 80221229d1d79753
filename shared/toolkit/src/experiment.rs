//! Variables for experiments on the kernels that are built into a program: to swap a file for an edited copy, and to
//! keep what was compiled. docs/toolkit.md describes them.

use crate::{Error, Image, Result, Source, cache::checksum, environment::Environment};
use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

const SWAP: &str = "CUDA_KERNELS_SWAP";
const SWAP_FLAG: &str = "CUDA_KERNELS_SWAP_FLAG";
const KEEP: &str = "CUDA_KERNELS_KEEP";

/// `source` with the edited copy in the original's place, and the folder to cache it in. `None` if it does not hold
/// the original. That is known by its text, since many files share a name.
pub(crate) fn swap(env: &Environment, source: &Source) -> Result<Option<(Source, PathBuf)>> {
    let Some(value) = env.variables.get(OsStr::new(SWAP)).filter(|value| !value.is_empty()) else { return Ok(None) };
    let [original, edited] = &env::split_paths(value).collect::<Vec<_>>()[..] else {
        let reason = format!("it takes two files, as ORIGINAL:EDITED, and not `{}`", value.display());
        return Err(Error::BadSource { name: SWAP.into(), reason });
    };
    let (old, new) = (Source::from_file(original)?.text, Source::from_file(edited)?.text);
    let mut swapped = source.clone();
    let texts = swapped.headers.iter_mut().map(|(_, text)| text).chain([&mut swapped.text]);
    texts.filter(|text| **text == old).for_each(|text| text.clone_from(&new));
    if swapped == *source {
        return Ok(None);
    }
    let flag = env.variables.get(OsStr::new(SWAP_FLAG)).filter(|flag| !flag.is_empty());
    swapped.flags.extend(flag.map(|flag| flag.to_string_lossy().into_owned()));
    Ok(Some((swapped, edited.with_extension("cache"))))
}

/// Saves a compilation in a folder of its own. That is named after the source before any swap, so that the results
/// with and without one can be compared.
pub(crate) fn keep(env: &Environment, unswapped: &Source, source: &Source, image: Option<&Image>) -> Result<()> {
    let Some(top) = env.path(KEEP) else { return Ok(()) };
    let base_name = |name: &str| Path::new(name).file_name().unwrap_or_default().to_owned();
    let id = checksum(format!("{unswapped:?}").as_bytes());
    let folder = top.join(format!("{}-{id:016x}", base_name(&source.name).display()));
    let flags = source.flags.join("\n");
    let result = image.map(|image| match image {
        Image::Ptx(ptx) => ("compiled.ptx", ptx.as_bytes()),
        Image::Cubin(cubin) => ("compiled.cubin", cubin.as_slice()),
    });
    let texts = source.headers_in_effect().chain([(source.name(), source.text()), ("flags.txt", &flags)]);
    let mut files = texts.map(|(name, text)| (name, text.as_bytes())).chain(result);
    fs::create_dir_all(&folder)
        .and_then(|()| files.try_for_each(|(name, bytes)| fs::write(folder.join(base_name(name)), bytes)))
        .map_err(Error::at(&folder))
}
