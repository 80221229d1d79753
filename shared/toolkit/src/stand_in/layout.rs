//! The files and links of the stand-in toolkit. Each is put in place whole, as parallel builds share them.

use super::{StandIn, advice::GPU_LIBRARIES};
use crate::{cache::write_atomically, environment::entries, nvcc::Nvcc};
use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

/// nvcc takes the folder above the one that it was started from for its toolkit, and tells CMake so.
pub(super) const REAL_NVCC: &str = "compiler/nvcc";
/// Where the host compiler looks last. They are not `include` and `lib64`, or CMake would leave those off its commands.
pub(super) const LAST_HEADERS: &str = "last/include";
pub(super) const LAST_LIBRARIES: &str = "last/lib";

const TOOLS: [&str; 7] = ["nvcc", "bin2c", "crt", "cudafe++", "fatbinary", "nvlink", "ptxas"];
/// Says which toolkit the links lead to. It is written last.
const STAMP: &str = "filled-from";

/// nvcc's settings, which it reads from beside itself.
const PROFILE: &str = r#"TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"#;

pub(super) fn start(root: &Path, launcher: &Path, driver: &[u8]) -> io::Result<()> {
    let (option, variable) = (StandIn::AS_NVCC, StandIn::LAUNCHER);
    let script =
        format!("#!/bin/sh\nroot=${{0%/*}}/..\nexec \"${{{variable}:-$root/launcher}}\" {option} \"$root\" \"$@\"\n");
    let nvcc = root.join("bin/nvcc");
    update(&nvcc, script.as_bytes())?;
    fs::set_permissions(nvcc, Permissions::from_mode(0o755))?;
    ["lib64/stubs", LAST_LIBRARIES]
        .iter()
        .try_for_each(|folder| update(&root.join(folder).join("libcuda.so"), driver))?;
    link(launcher, &root.join("launcher"))
}

/// Writes a file only if it differs, since builds go by its date.
fn update(file: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(file).is_ok_and(|present| present == bytes) { Ok(()) } else { write_atomically(file, bytes) }
}

pub(super) fn fill(root: &Path, nvcc: &Nvcc) -> io::Result<()> {
    let headers = nvcc.include_folders.iter().find(|folder| folder.join("cuda_fp16.h").is_file());
    let headers = headers.ok_or(io::ErrorKind::NotFound)?;
    let libraries: Vec<_> = nvcc.library_folders.iter().flat_map(|folder| entries(folder, "lib")).collect();
    let stamp = format!("{}{libraries:?}", nvcc.fingerprint());
    if fs::read(root.join(STAMP)).is_ok_and(|present| present == stamp.as_bytes()) {
        return Ok(());
    }

    for tool in TOOLS {
        link(&nvcc.root.join("bin").join(tool), &root.join("compiler").join(tool))?;
    }
    write_atomically(&root.join("compiler/nvcc.profile"), PROFILE.as_bytes())?;
    link(&nvcc.root.join("nvvm"), &root.join("nvvm"))?;
    link(headers, &root.join("include"))?;
    link(Path::new("lib64"), &root.join("lib"))?;
    for header in entries(headers, "") {
        link(&header, &root.join(LAST_HEADERS).join(header.file_name().unwrap_or_default()))?;
    }

    for folder in ["lib64", LAST_LIBRARIES].map(|name| root.join(name)) {
        for library in &libraries {
            let name = library.file_name().unwrap_or_default().to_string_lossy();
            // A toolkit in /usr or in a conda environment shares its folder with every other library.
            let is_cudas = ["libcu", "libnv", "libnpp"].iter().any(|prefix| name.starts_with(prefix))
                && !["libcuda.", "libcudart_static", "libcurl", "libcups", "libnvidia"]
                    .iter()
                    .any(|other| name.starts_with(other));
            if is_cudas {
                link(library, &folder.join(&*name))?;
                // The wheels lack the names without a version, by which the linker looks.
                if let Some((stem, _)) = name.split_once(".so.") {
                    link(library, &folder.join(format!("{stem}.so")))?;
                }
            }
        }
        link(&nvcc.runtime, &folder.join("libcudart.so"))?;
        // A linker script: whoever asks for the static runtime gets the shared one, which the emulator can replace.
        update(&folder.join("libcudart_static.a"), b"INPUT(libcudart.so)\n")?;
    }
    // Many projects link every program with these. One that never calls them should still build.
    for name in GPU_LIBRARIES.map(|(name, _)| name).into_iter().chain(["nvToolsExt"]) {
        let name = format!("lib{name}.so");
        let (real, stub) = (root.join("lib64").join(&name), root.join("lib64/stubs").join(&name));
        if real.exists() {
            link(&real, &stub)?;
        } else {
            write_atomically(&stub, b"/* A linker script that adds nothing. */\n")?;
            link(&stub, &root.join(LAST_LIBRARIES).join(&name))?;
        }
    }
    write_atomically(&root.join(STAMP), stamp.as_bytes())
}

/// Makes `name` a link to `original`, in place of whatever it was.
fn link(original: &Path, name: &Path) -> io::Result<()> {
    if name.read_link().is_ok_and(|present| present == original) {
        return Ok(());
    }
    let folder = name.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    Ok(tempfile::Builder::new().make_in(folder, |draft| symlink(original, draft))?.persist(name)?)
}
