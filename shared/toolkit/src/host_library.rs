//! Builds a shared library with `nvcc`, for C++ that launches its own kernels: Thrust, CUB, a user's `solve`.

use crate::{
    Error, Result, Source, Target,
    cache::{Entry, checksum, write_atomically},
    environment::Environment,
    includes, note,
    nvcc::{self, Nvcc, emulator_flags},
};
use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{self, Path, PathBuf},
    process::Command,
};

const FLAGS: [&str; 4] = ["--shared", "-O3", "-Xcompiler=-fPIC", "-Wno-deprecated-gpu-targets"];

pub(crate) fn build(
    env: &Environment,
    nvcc: &Nvcc,
    target: Target,
    source: &Source,
    installed: Option<&Path>,
) -> Result<PathBuf> {
    // nvcc works in a scratch folder, and would put that before a relative name in the line table.
    let source = &match source.path.as_ref().and_then(|path| path::absolute(path).ok()) {
        Some(path) => Source { path: Some(path), ..source.clone() },
        None => source.clone(),
    };
    let name = source.path.as_ref().map_or(source.name.clone(), |path| path.to_string_lossy().into_owned());

    let mut compiler = format!("{FLAGS:?} {:?} {name:?} {}", emulator_flags(target), nvcc.fingerprint());
    compiler.extend(
        installed.map(|folder| format!("{folder:?} {:?}", folder.metadata().and_then(|about| about.modified()))),
    );
    let contained = includes::self_contained(source);
    let place = contained.as_ref().zip(env.cache_folder());
    let entry = place.map(|(source, cache)| Entry::new(&cache.join("libraries"), &compiler, target, source));
    if let Some(library) = entry.as_ref().and_then(cached_library) {
        return Ok(library);
    }

    nvcc::require_host_compiler(env)?;
    note(format_args!("Building {} with nvcc; this can take a minute", source.name));
    let scratch = tempfile::tempdir().map_err(Error::at(env::temp_dir()))?;
    let built = run_nvcc(nvcc, target, contained.as_ref().unwrap_or(source), &name, scratch.path(), installed)?;
    if let Some(entry) = entry {
        let bytes = fs::read(&built).map_err(Error::at(&built))?;
        let library = entry.path.with_extension("so");
        if write_atomically(&library, &bytes).is_ok() {
            entry.write(&[&checksum(&bytes).to_le_bytes()]);
            return Ok(library);
        }
    }
    // With no cache to move it to, the library has to stay where it was built.
    let _ = scratch.keep();
    Ok(built)
}

/// A library has to be a file of its own, so its entry holds just a checksum. Loading a truncated one would crash.
fn cached_library(entry: &Entry) -> Option<PathBuf> {
    let [sum] = entry.read()?;
    let library = entry.path.with_extension("so");
    (sum == checksum(&fs::read(&library).ok()?).to_le_bytes()).then_some(library)
}

/// `name` is what the line table calls the source. The user's file and folder names are kept out of nvcc's arguments.
fn run_nvcc(
    nvcc: &Nvcc,
    target: Target,
    source: &Source,
    name: &str,
    scratch: &Path,
    installed: Option<&Path>,
) -> Result<PathBuf> {
    let write = |path: PathBuf, name: &str, text: &str| {
        let text = nvcc::line_directive(name) + text;
        write_atomically(&path, text.as_bytes()).map_err(Error::at(path))
    };
    let link = |original: &Path, name: &str| symlink(original, scratch.join(name)).map_err(Error::at(scratch));
    write(scratch.join("library.cu"), name, &source.text)?;
    for (name, text) in source.headers_in_effect() {
        write(scratch.join("headers").join(name), name, text)?;
    }
    link(&nvcc.runtime, "libcudart.so")?;

    let mut command = Command::new(nvcc.program());
    command.current_dir(scratch).args(FLAGS).args(code_flags(nvcc, target, source)?);
    match source.folder() {
        Some(folder) if nvcc::is_plain(folder) => _ = command.arg("-I").arg(folder),
        Some(folder) => link(folder, "beside")?,
        None => {}
    }
    match installed {
        Some(folder) if nvcc::is_plain(folder) => _ = command.arg("-I").arg(folder),
        Some(folder) => link(folder, "installed")?,
        None => {}
    }
    command.args(["-Ibeside", "-Iinstalled", "-Iheaders", "-L.", "library.cu", "-o", "library.so"]);
    command.args(source.relocatable.then_some("-rdc=true")).args(&source.flags);
    // In the wheels, nvcc looks for its libraries in a `lib64` that is not there.
    command.args(nvcc.library_folders.iter().map(|folder| format!("-L{}", folder.display())));
    nvcc::run(&mut command, &source.name)?;
    Ok(scratch.join("library.so"))
}

/// For a GPU the runtime is linked statically, as nvcc does by default, so the library needs only the driver.
fn code_flags(nvcc: &Nvcc, target: Target, source: &Source) -> Result<Vec<String>> {
    let listing = nvcc::output_of(Command::new(nvcc.program()).arg("--list-gpu-arch"))?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let known: Vec<u32> = listing.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok()).collect();
    let architecture = target.architecture(&known, source.arch_specific)?;
    if target.is_emulator() {
        return Ok(emulator_flags(target).into());
    }
    let code = if architecture.native { "sm" } else { "compute" };
    Ok(vec![format!("-gencode=arch=compute_{0},code={code}_{0}", architecture.name), "-lineinfo".into()])
}
