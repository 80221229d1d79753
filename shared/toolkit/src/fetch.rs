//! Fetches NVIDIA's wheels into the cache folder. pip, or else uv, does the downloading, so the user's mirror, proxy and
//! certificates apply.

use crate::{
    Error, Result,
    environment::{Environment, entries},
    install::Install,
    note,
    nvcc::Nvcc,
    search::wheel_roots,
};
use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// A pinned set of wheels.
struct Release {
    cuda: u32,
    /// What messages call the compiler.
    compiler: &'static str,
    error: fn(String) -> Error,
    /// The folder in the cache. Rename it whenever a pin changes.
    folder: &'static str,
    megabytes: u32,
    /// The smallest comes first.
    wheels: &'static [&'static str],
}

const CUDA_13: Release = Release {
    cuda: 13,
    compiler: "kernel compiler (NVRTC)",
    error: Error::NoToolkit,
    folder: "cuda-13.0.88",
    megabytes: 96,
    wheels: &[
        "nvidia-cuda-crt==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-cuda-cccl==13.0.85",
        "nvidia-cuda-nvrtc==13.0.88",
    ],
};

/// Here the `crt` headers come in the `nvcc` wheel, which despite its name holds no `nvcc`.
const CUDA_12: Release = Release {
    cuda: 12,
    folder: "cuda-12.9.86",
    megabytes: 137,
    wheels: &[
        "nvidia-cuda-cccl-cu12==12.9.27",
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cuda-nvcc-cu12==12.9.86",
        "nvidia-cuda-nvrtc-cu12==12.9.86",
    ],
    ..CUDA_13
};

/// It has a folder and headers of its own, so that neither compiler waits for the other's download.
const NVCC_13: Release = Release {
    cuda: 13,
    compiler: "CUDA 13 compiler (nvcc)",
    error: Error::NoNvcc,
    folder: "nvcc-13.0.88",
    megabytes: 165,
    wheels: &[
        "nvidia-cuda-crt==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-cuda-cccl==13.0.85",
        "nvidia-cuda-nvcc==13.0.88",
        "nvidia-nvvm==13.0.88",
        // For the headers that ordinary programs take for granted: cuda_profiler_api.h, nvtx3 and curand_kernel.h.
        "nvidia-cuda-profiler-api==13.0.85",
        "nvidia-nvtx==13.0.85",
        "nvidia-curand==10.4.0.35",
    ],
};

const STAGING_PREFIX: &str = "staging-";

/// The folders that a fetch may have filled, newest release first.
pub(crate) fn folders(cache: &Path) -> [PathBuf; 3] {
    [CUDA_13, CUDA_12, NVCC_13].map(|release| cache.join(release.folder))
}

/// The command that installs all of CUDA 13 that `nvcc` needs.
pub(crate) fn command_for_nvcc() -> String {
    format!("pip install {}", NVCC_13.wheels.join(" "))
}

/// Fetches the pinned NVRTC of CUDA `cuda`.
pub(crate) fn nvrtc(env: &Environment, cuda: u32) -> Result<Install> {
    fetch(env, if cuda == 12 { &CUDA_12 } else { &CUDA_13 }, |root| Install::at(root, cuda).ok())
}

pub(crate) fn nvcc(env: &Environment) -> Result<Nvcc> {
    fetch(env, &NVCC_13, |root| Nvcc::at(root, 13..=13))
}

/// Fetches `release`, unless another process does so first, and returns what `recognise` makes of it.
fn fetch<T>(env: &Environment, release: &Release, recognise: impl Fn(&Path) -> Option<T>) -> Result<T> {
    if env.offline() {
        return Err(release.failure("CUDA_KERNELS_OFFLINE forbids fetching it", "Unset CUDA_KERNELS_OFFLINE"));
    }
    let choose_folder = "Set CUDA_KERNELS_CACHE to a folder that you can write to";
    let cache = env.cache_folder().ok_or_else(|| release.failure("there is no home folder", choose_folder))?;
    let unwritable = |cause| release.failure(&format!("{} cannot be written: {cause}", cache.display()), choose_folder);

    let _lock = lock(&cache).map_err(unwritable)?;
    let destination = cache.join(release.folder);
    let installed = || wheel_roots(&destination).iter().find_map(|root| recognise(root));
    if let Some(install) = installed() {
        return Ok(install);
    }
    let install_pip = "Install pip (on Debian and Ubuntu: apt install python3-pip) or uv";
    let pip = Pip::find(env).ok_or_else(|| release.failure("there is no pip or uv to fetch it with", install_pip))?;
    note(format_args!(
        "No CUDA toolkit found. Fetching NVIDIA's {} with {}, once: {} MB into {}",
        release.compiler,
        pip.name(),
        release.megabytes,
        destination.display()
    ));

    // We hold the lock, so any staging folder is what an interrupted fetch left behind.
    for leftover in entries(&cache, STAGING_PREFIX) {
        fs::remove_dir_all(leftover).ok();
    }
    let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&cache).map_err(unwritable)?;
    let unpacked = staging.path().join("unpacked");
    pip.install(release, staging.path(), &unpacked).map_err(|reason| {
        let advice = "Check the network, pip's proxy or mirror and the free disk space, then try again";
        release.failure(&format!("{} could not fetch it:\n{reason}", pip.name()), advice)
    })?;

    // The rename is what makes the toolkit visible: all of it, or none. A damaged earlier copy gives way.
    fs::remove_dir_all(&destination).ok();
    fs::rename(&unpacked, &destination).map_err(unwritable)?;
    installed().ok_or_else(|| release.failure("the wheels are incomplete", "Check pip's mirror"))
}

impl Release {
    fn failure(&self, reason: &str, advice: &str) -> Error {
        (self.error)(format!(
            "NVIDIA's {} is not installed, and {reason}\n\
             {advice}. Or set CUDA_HOME to a CUDA {} toolkit, or install the compiler yourself:\n  pip install {}",
            self.compiler,
            self.cuda,
            self.wheels.join(" ")
        ))
    }
}

/// Waits for the sole right to fetch. The system releases it when the file is closed, however the process ends.
fn lock(cache: &Path) -> io::Result<File> {
    fs::create_dir_all(cache)?;
    let file = File::options().create(true).append(true).open(cache.join("fetch.lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            note(format_args!("Waiting for another process that is fetching NVIDIA's compiler"));
            file.lock()?;
        }
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    Ok(file)
}

/// A way to start pip that works, or uv, which has most of its options.
struct Pip {
    program: PathBuf,
    arguments: &'static [&'static str],
}

impl Pip {
    fn find(env: &Environment) -> Option<Self> {
        let ways: [(&str, &[&str]); 5] =
            [("python3", &["-m", "pip"]), ("pip3", &[]), ("pip", &[]), ("python", &["-m", "pip"]), ("uv", &[])];
        let mut present =
            ways.into_iter().filter_map(|(name, arguments)| Some(Self { program: env.program(name)?, arguments }));
        present.find(|pip| pip.command().arg("--version").output().is_ok_and(|output| output.status.success()))
    }

    fn name(&self) -> &'static str {
        if self.program.ends_with("uv") { "uv" } else { "pip" }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.arguments).stdin(Stdio::null());
        command
    }

    /// Unpacks the wheels into `target`. The error is pip's own account of what failed.
    fn install(&self, release: &Release, scratch: &Path, target: &Path) -> std::result::Result<(), String> {
        if self.name() == "uv" {
            let mut uv = self.command();
            uv.args(["pip", "install", "--no-deps", "--only-binary=:all:", "--no-cache", "--target"]).arg(target);
            return run(uv.args(release.wheels).env("TMPDIR", scratch).current_dir(scratch).stdout(io::stderr()));
        }
        let pip = |action: &str| {
            let mut command = self.command();
            command.args([action, "--no-deps", "--only-binary=:all:", "--no-cache-dir", "--disable-pip-version-check"]);
            // Neither setting makes sense with a target folder, and pip refuses to go on under them.
            command.env("PIP_REQUIRE_VIRTUALENV", "0").env("PIP_USER", "0");
            command.env("TMPDIR", scratch).current_dir(scratch);
            command
        };
        // With no network, pip's own retries take minutes. So an impatient request for a small wheel goes first, and
        // the large download keeps the user's settings.
        run(pip("download").args(["--retries=1", "--timeout=8", release.wheels[0]]))?;
        run(pip("install").args(["--no-compile", "--target"]).arg(target).args(release.wheels).stdout(io::stderr()))
    }
}

fn run(command: &mut Command) -> std::result::Result<(), String> {
    let output = command.stderr(Stdio::piped()).output().map_err(|cause| format!("  {cause}"))?;
    if output.status.success() {
        return Ok(());
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> =
        complaints.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("  {line}")).collect();
    // The cause stands last, after any traceback.
    Err(if lines.is_empty() {
        format!("  {}", output.status)
    } else {
        lines[lines.len().saturating_sub(3)..].join("\n")
    })
}
