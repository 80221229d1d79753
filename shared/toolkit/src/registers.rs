//! Asks ptxas how many registers a kernel takes, which PTX does not say.

use crate::{Target, cache::Entry, environment::Environment, install::fingerprint, search};
use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

/// The registers of each thread of `kernel` on the card that `target` emulates. It is `None` if this machine has no
/// ptxas that takes `ptx`; nothing is fetched.
pub fn registers_of(kernel: &str, ptx: &str, target: Target) -> Option<u32> {
    let env = Environment::of_process();
    let arguments = ["-v", &format!("-arch=sm_{}", target.emulated_architecture()), "--entry", kernel];
    // Each is tried in turn, since CUDA 12's cannot read newer PTX, and CUDA 13's knows no card before Turing.
    search::find_without_python(&env, |root| {
        // The second is where the CUDA 12 wheels have it.
        let ptxas = ["bin/ptxas", "cuda_nvcc/bin/ptxas"]
            .map(|place| root.join(place))
            .into_iter()
            .find(|path| path.is_file())?;
        let log = log_of(&env, &ptxas, &arguments, ptx)?;
        // From the line `ptxas info : Used 40 registers, used 1 barriers`.
        String::from_utf8_lossy(&log).split_once(": Used ")?.1.split_once(" registers")?.0.parse().ok()
    })
}

/// What ptxas says of `ptx`, now or in an earlier run.
fn log_of(env: &Environment, ptxas: &Path, arguments: &[&str], ptx: &str) -> Option<Vec<u8>> {
    let key = format!("{}{arguments:?}\n{ptx}", fingerprint([ptxas.to_owned()], &[]));
    let entry = env.cache_folder().map(|cache| Entry::with_key(&cache.join("registers"), key));
    if let Some([log]) = entry.as_ref().and_then(Entry::read) {
        return Some(log);
    }
    let scratch = tempfile::tempdir().ok()?;
    fs::write(scratch.path().join("kernel.ptx"), ptx).ok()?;
    let mut command = Command::new(ptxas);
    command.current_dir(&scratch).env_remove("LD_PRELOAD").stdin(Stdio::null()).args(arguments).arg("kernel.ptx");
    let log = command.output().ok()?.stderr;
    entry.inspect(|entry| entry.write(&[&log]));
    Some(log)
}
