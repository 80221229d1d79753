//! The variables that lead a program, and all that it starts, to the emulator.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use toolkit::StandIn;

use super::journal;
use crate::library;

/// Python runs the first module of this name on its path as it starts.
const PYTHON_FILES: [(&str, &str); 2] = [
    ("sitecustomize.py", include_str!("python/sitecustomize.py")),
    ("cuda_emu_clients.py", include_str!("python/cuda_emu_clients.py")),
];

/// Fills the scratch `folder` with what `command` is to find there.
pub(super) fn prepare(command: &mut Command, folder: &Path, toolkit: &StandIn) -> io::Result<()> {
    toolkit.offer_to(command);
    command.env(StandIn::LAUNCHER, env::current_exe()?).env(journal::VARIABLE, folder);
    let library_path = [offer_driver(folder)?, toolkit.root().join("lib64").into()].join(":".as_ref());
    command.env("LD_LIBRARY_PATH", library_path).env("PYTHONPATH", offer_python_patches(folder)?);
    command.env("LD_PRELOAD", offer_runtime(folder)?).env("ASAN_OPTIONS", allow_preload());
    Ok(())
}

/// The list of folders in `variable`, with `folder` first.
fn first_in(variable: &str, folder: &Path) -> io::Result<OsString> {
    let inherited = env::var_os(variable).filter(|path| !path.is_empty());
    let folders = std::iter::once(folder.to_owned()).chain(inherited.iter().flat_map(env::split_paths));
    env::join_paths(folders).map_err(io::Error::other)
}

fn offer_python_patches(folder: &Path) -> io::Result<OsString> {
    let folder = folder.join("python");
    fs::create_dir(&folder)?;
    PYTHON_FILES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    first_in("PYTHONPATH", &folder)
}

/// Links this executable into `folder` under the driver's names, and returns a library path that starts there.
fn offer_driver(folder: &Path) -> io::Result<OsString> {
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::os::unix::fs::symlink(env::current_exe()?, folder.join(name))?;
    }
    first_in("LD_LIBRARY_PATH", folder)
}

/// Writes the runtime's libraries into `folder`, and returns an `LD_PRELOAD` that ends with them. The library path is not
/// enough, because a program's RPATH comes before it.
fn offer_runtime(folder: &Path) -> io::Result<OsString> {
    let mut preloaded: Vec<_> = env::var_os("LD_PRELOAD").into_iter().collect();
    for (soname, image) in library::RUNTIMES {
        fs::write(folder.join(soname), image)?;
        // The loader would split such a path in two.
        if !folder.as_os_str().as_encoded_bytes().contains(&b' ') {
            preloaded.push(folder.join(soname).into());
        }
    }
    std::os::unix::fs::symlink(library::RUNTIMES[0].0, folder.join("libcudart.so"))?;
    Ok(preloaded.join(":".as_ref()))
}

/// AddressSanitizer stops a program in which another library is loaded before its own, unless told not to.
fn allow_preload() -> OsString {
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.push(env::var_os("ASAN_OPTIONS").unwrap_or_default());
    options
}
