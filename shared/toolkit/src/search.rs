//! The places where a toolkit may be, in order of preference.

use crate::{
    cache::write_atomically,
    environment::{Environment, entries},
    fetch, install,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// What `recognise` makes of the first toolkit's folder that it accepts.
pub(crate) fn find<T>(env: &Environment, recognise: impl Fn(&Path) -> Option<T>) -> Option<T> {
    find_without_python(env, &recognise).or_else(|| {
        // Only Python knows where a pyenv or asdf shim leads. It is slow to start, so a useful answer is kept.
        let sites = ask_python(env);
        let install = sites.iter().flat_map(|site| wheel_roots(site)).find_map(|root| recognise(&root))?;
        if let Some(file) = remembered_sites_file(env) {
            let lines: Vec<_> = sites.iter().map(|site| site.to_string_lossy()).collect();
            write_atomically(&file, lines.join("\n").as_bytes()).ok();
        }
        Some(install)
    })
}

/// As [`find`], but only in the places that are quick to list.
pub(crate) fn find_without_python<T>(env: &Environment, recognise: impl Fn(&Path) -> Option<T>) -> Option<T> {
    let in_wheels =
        || known_site_packages(env).iter().flat_map(|site| wheel_roots(site)).find_map(|root| recognise(&root));
    toolkit_roots(env).iter().find_map(|root| recognise(root)).or_else(in_wheels)
}

/// The library folders of all toolkits and wheels, complete or not, but for those known to need a newer CUDA.
pub(crate) fn library_folders(env: &Environment, newest_cuda: u32) -> Vec<PathBuf> {
    let mut roots = toolkit_roots(env);
    roots.extend(known_site_packages(env).iter().flat_map(|site| wheel_roots(site)));
    let too_new = |folder: &PathBuf| folder.join(format!("libnvrtc.so.{}", newest_cuda + 1)).exists();
    roots.iter().flat_map(|root| install::folders(root).0).filter(|folder| !too_new(folder)).collect()
}

/// Where NVIDIA's wheels for CUDA 13 and CUDA 12 unpack.
pub(crate) fn wheel_roots(site_packages: &Path) -> [PathBuf; 2] {
    [site_packages.join("nvidia/cu13"), site_packages.join("nvidia")]
}

/// The folder above the `bin` that holds `program`.
fn prefix_of(program: &Path) -> Option<PathBuf> {
    Some(program.parent()?.parent()?.to_owned())
}

fn toolkit_roots(env: &Environment) -> Vec<PathBuf> {
    let system = &env.system_root;
    let mut roots: Vec<_> =
        ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].iter().filter_map(|name| env.path(name)).collect();
    roots.extend(env.program("nvcc").and_then(|nvcc| prefix_of(&nvcc.canonicalize().ok()?)));
    roots.push(system.join("usr/local/cuda"));
    roots.extend(entries(&system.join("usr/local"), "cuda-"));
    roots.extend([system.join("opt/cuda"), system.join("usr")]);
    roots
}

/// The folders of Python packages that can be named without starting Python, and those that we fetched into.
fn known_site_packages(env: &Environment) -> Vec<PathBuf> {
    let mut prefixes: Vec<_> = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(|name| env.path(name)).collect();
    prefixes.extend(env.program("python3").and_then(|python| prefix_of(&python)));
    prefixes.extend(env.path("HOME").map(|home| home.join(".local")));
    prefixes.push(env.system_root.join("usr/local"));

    let mut sites = env.paths("PYTHONPATH");
    for python in prefixes.iter().flat_map(|prefix| entries(&prefix.join("lib"), "python3")) {
        sites.extend([python.join("site-packages"), python.join("dist-packages")]);
    }
    let remembered = remembered_sites_file(env).and_then(|file| fs::read_to_string(file).ok());
    sites.extend(remembered.unwrap_or_default().lines().map(PathBuf::from));
    sites.extend(env.cache_folder().iter().flat_map(|cache| fetch::folders(cache)));
    sites
}

fn remembered_sites_file(env: &Environment) -> Option<PathBuf> {
    Some(env.cache_folder()?.join("site-packages.txt"))
}

fn ask_python(env: &Environment) -> Vec<PathBuf> {
    let Some(python) = env.program("python3") else { return Vec::new() };
    let script = "import sys; print(*sys.path, sep='\\n')";
    let Ok(output) = Command::new(python).args(["-c", script]).stdin(Stdio::null()).output() else { return Vec::new() };
    String::from_utf8_lossy(&output.stdout).lines().map(PathBuf::from).filter(|site| site.is_absolute()).collect()
}
