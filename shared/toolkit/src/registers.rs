//! Asks ptxas how many registers a kernel takes, which PTX does not say.

use crate::{Target, cache::Entry, environment::Environment, install::fingerprint, search};
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{LazyLock, Mutex, PoisonError},
};

/// The registers of each thread of `kernel` on the card that `target` emulates. It is `None` if this machine has no
/// ptxas that takes `ptx`; nothing is fetched.
pub fn registers_of(kernel: &str, ptx: &str, target: Target) -> Option<u32> {
    static FOUND: LazyLock<Mutex<HashMap<Target, Option<PathBuf>>>> = LazyLock::new(Mutex::default);
    let env = Environment::of_process();
    let find = || find_ptxas(&env, target);
    let ptxas = FOUND.lock().unwrap_or_else(PoisonError::into_inner).entry(target).or_insert_with(find).clone()?;

    let key = format!("{}{target:?} {kernel}\n{ptx}", fingerprint([ptxas.clone(), ptxas.clone()], &[]));
    let entry = env.cache_folder().map(|cache| Entry::with_key(&cache.join("registers"), key));
    if let Some([log]) = entry.as_ref().and_then(Entry::read) {
        return count_in(&String::from_utf8_lossy(&log));
    }
    let scratch = tempfile::tempdir().ok()?;
    fs::write(scratch.path().join("kernel.ptx"), ptx).ok()?;
    let mut command = Command::new(ptxas);
    command.current_dir(&scratch).env_remove("LD_PRELOAD").stdin(Stdio::null());
    command.args(["-v", &format!("-arch=sm_{}", target.emulated_architecture()), "--entry", kernel, "kernel.ptx"]);
    let log = command.output().ok()?.stderr;
    entry.inspect(|entry| entry.write(&[&log]));
    count_in(&String::from_utf8_lossy(&log))
}

fn find_ptxas(env: &Environment, target: Target) -> Option<PathBuf> {
    let needs_cuda_12 = target.newest_cuda().ok()? == 12;
    let in_root = |root: &Path| {
        let is_13 = crate::install::folders(root).0.iter().any(|folder| folder.join("libcudart.so.13").exists());
        // The second is where the CUDA 12 wheels have it.
        let places = ["bin/ptxas", "cuda_nvcc/bin/ptxas"].map(|place| root.join(place));
        places.into_iter().find(|path| path.is_file() && !(is_13 && needs_cuda_12))
    };
    search::find_without_python(env, in_root)
}

/// From the line `ptxas info : Used 40 registers, used 1 barriers`.
fn count_in(log: &str) -> Option<u32> {
    log.split_once(": Used ")?.1.split_once(" registers")?.0.parse().ok()
}
