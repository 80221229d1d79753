//! Builds a shared library with `nvcc`, for C++ that launches its own kernels and so is beyond NVRTC: Thrust, CUB.

use crate::{
    Error, Result, Source, Target,
    cache::{Entry, checksum, write_atomically},
    environment::Environment,
    fetch, includes,
    install::Install,
    note, search,
    source::compiler_name,
};
use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

/// The runtime is linked statically, as nvcc does by default, so the library needs only the driver.
const FLAGS: [&str; 5] = ["--shared", "-O3", "-lineinfo", "-Xcompiler=-fPIC", "-Wno-deprecated-gpu-targets"];

pub(crate) fn build(env: &Environment, target: Target, source: &Source) -> Result<PathBuf> {
    let newest_cuda = target.newest_cuda()?;
    let install = search::find(env, newest_cuda, |install| install.nvcc().is_some());
    let Some((nvcc, install)) = install.and_then(|install| Some((install.nvcc()?, install))) else {
        let other_way =
            if newest_cuda == 12 { String::new() } else { format!(", or run: {}", fetch::command_for_nvcc()) };
        return Err(Error::NoNvcc(format!("nvcc is not installed. Install a CUDA {newest_cuda} toolkit{other_way}")));
    };

    let compiler = format!("{FLAGS:?} {}", install.fingerprint(&nvcc));
    let contained = includes::self_contained(source);
    let place = contained.as_ref().zip(env.cache_folder());
    let entry = place.map(|(source, cache)| Entry::new(&cache.join("libraries"), &compiler, target, source));
    if let Some(library) = entry.as_ref().and_then(cached_library) {
        return Ok(library);
    }

    if env.program("g++").is_none() && env.path("NVCC_CCBIN").is_none() {
        return Err(Error::NoNvcc("nvcc needs a C++ compiler, and g++ is not installed".into()));
    }
    note(format_args!("Building {} with nvcc; this can take a minute", source.name));
    let scratch = tempfile::tempdir().map_err(Error::at(env::temp_dir()))?;
    let built = run_nvcc(&nvcc, &install, target, contained.as_ref().unwrap_or(source), scratch.path())?;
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

/// nvcc hands its arguments to a shell, so the user's file and folder names are kept out of them.
fn run_nvcc(nvcc: &Path, install: &Install, target: Target, source: &Source, scratch: &Path) -> Result<PathBuf> {
    let listing = output_of(Command::new(nvcc).arg("--list-gpu-arch"))?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let known: Vec<u32> = listing.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok()).collect();
    let architecture = target.architecture(&known, source.arch_specific)?;
    let code = if architecture.native { "sm" } else { "compute" };

    let write = |path: PathBuf, text: &str| write_atomically(&path, text.as_bytes()).map_err(Error::at(path));
    write(scratch.join("library.cu"), &format!("#line 1 \"{}\"\n{}", compiler_name(&source.name), source.text))?;
    for (name, text) in source.headers_in_effect() {
        write(scratch.join("headers").join(name), text)?;
    }
    if let Some(folder) = source.folder() {
        let link = scratch.join("beside");
        Path::new(".")
            .join(folder)
            .canonicalize()
            .and_then(|folder| symlink(folder, &link))
            .map_err(Error::at(link))?;
    }

    let mut command = Command::new(nvcc);
    command.current_dir(scratch).args(FLAGS).args(["-Ibeside", "-Iheaders", "library.cu", "-o", "library.so"]);
    command.arg(format!("-gencode=arch=compute_{0},code={code}_{0}", architecture.name));
    command.args(source.relocatable.then_some("-rdc=true")).args(&source.flags);
    // In the wheels, nvcc looks for the runtime in a `lib64` that is not there.
    command.args(install.library_folders.iter().map(|folder| format!("-L{}", folder.display())));
    let output = output_of(&mut command)?;
    if output.status.success() {
        return Ok(scratch.join("library.so"));
    }
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    Err(if log.contains("unsupported GNU version") {
        Error::NoNvcc("this nvcc does not support the installed g++. Set NVCC_CCBIN to an older one".into())
    } else {
        Error::Compile { name: source.name.clone(), log }
    })
}

fn output_of(nvcc: &mut Command) -> Result<Output> {
    let output = nvcc.stdin(Stdio::null()).output();
    output.map_err(|cause| Error::NoNvcc(format!("{} does not start: {cause}", nvcc.get_program().display())))
}
