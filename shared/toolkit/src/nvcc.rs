//! Finds or fetches `nvcc`, for C++ that launches its own kernels and so is beyond NVRTC.

use crate::{
    Error, Result, Target,
    environment::Environment,
    fetch,
    install::{self, REQUIRED_HEADERS},
    search,
};
use std::{
    ffi::OsStr,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

/// What makes nvcc's output run on the emulator: PTX that it can read, lines for its reports, and a runtime that it
/// can stand in for. A tail call would hide the line of a launch that ends its function.
pub(crate) fn emulator_flags(target: Target) -> [String; 6] {
    let code = format!("-gencode=arch=compute_{0},code=compute_{0}", target.emulated_architecture());
    [&code, "--no-compress", "-lineinfo", "-g", "-Xcompiler=-fno-optimize-sibling-calls", "-cudart=shared"]
        .map(String::from)
}

/// `nvcc`, with the headers and the runtime that go with it.
#[derive(Clone, Debug)]
pub(crate) struct Nvcc {
    pub root: PathBuf,
    pub include_folders: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    /// NVIDIA's shared runtime. The wheels have no plain `libcudart.so` for the linker to find.
    pub runtime: PathBuf,
}

impl Nvcc {
    pub fn find(env: &Environment, target: Target) -> Result<Option<Self>> {
        let releases = 12..=target.newest_cuda()?;
        // The launcher links to nvcc's parts, which Debian's package scatters.
        let has_parts = |nvcc: &Self| !target.is_emulator() || nvcc.root.join("nvvm/bin/cicc").is_file();
        Ok(search::find(env, |root| Self::at(root, releases.clone()).filter(has_parts)))
    }

    pub fn find_or_fetch(env: &Environment, target: Target, may_fetch: bool) -> Result<Self> {
        if let Some(nvcc) = Self::find(env, target)? {
            return Ok(nvcc);
        }
        if target.newest_cuda()? == 12 {
            return Err(Error::NoNvcc(
                "this card or its driver needs the nvcc of CUDA 12, which cannot be fetched. Install a CUDA 12 toolkit"
                    .into(),
            ));
        }
        if !may_fetch {
            let command = fetch::command_for_nvcc();
            return Err(Error::NoNvcc(format!("nvcc is not installed. Install a CUDA 13 toolkit, or run: {command}")));
        }
        require_host_compiler(env)?;
        fetch::nvcc(env)
    }

    /// Looks in `root` for a complete `nvcc` of one of these major releases.
    pub fn at(root: &Path, releases: RangeInclusive<u32>) -> Option<Self> {
        let (library_folders, include_folders) = install::folders(root);
        let runtime =
            releases.rev().find_map(|major| first_file(&library_folders, &format!("libcudart.so.{major}")))?;
        let nvcc = Self { root: root.into(), include_folders, library_folders, runtime };
        let has_headers = REQUIRED_HEADERS.iter().all(|name| first_file(&nvcc.include_folders, name).is_some());
        (has_headers && nvcc.program().is_file()).then_some(nvcc)
    }

    pub fn program(&self) -> PathBuf {
        self.root.join("bin/nvcc")
    }

    /// Text that changes whenever the compiler or its headers are replaced.
    pub fn fingerprint(&self) -> String {
        install::fingerprint([self.program(), self.runtime.clone()], &self.include_folders)
    }
}

fn first_file(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

pub(crate) fn require_host_compiler(env: &Environment) -> Result<()> {
    if env.program("g++").is_none() && env.path("NVCC_CCBIN").is_none() {
        let advice = "on Debian and Ubuntu: apt install g++";
        return Err(Error::NoNvcc(format!("nvcc needs a C++ compiler, and g++ is not installed ({advice})")));
    }
    Ok(())
}

/// nvcc hands its arguments to a shell, and splits some at commas. Whether `name` comes through both unchanged.
pub(crate) fn is_plain(name: impl AsRef<OsStr>) -> bool {
    let is_safe = |letter: char| !letter.is_control() && !"$`\"\\,:".contains(letter);
    name.as_ref().to_str().is_some_and(|name| name.chars().all(is_safe))
}

/// The directive by which nvcc takes the text after it for the start of the file `name`, whatever that holds.
pub(crate) fn line_directive(name: &str) -> String {
    format!("#line 1 \"{}\"\n", name.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, "_"))
}

pub(crate) fn output_of(nvcc: &mut Command) -> Result<Output> {
    let output = nvcc.stdin(Stdio::null()).output();
    output.map_err(|cause| Error::NoNvcc(format!("{} does not start: {cause}", nvcc.get_program().display())))
}

/// Runs a build of the source `name`, and returns the compiler's warnings.
pub(crate) fn run(nvcc: &mut Command, name: &str) -> Result<String> {
    let output = output_of(nvcc)?;
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    if output.status.success() {
        Ok(log)
    } else if log.contains("unsupported GNU version") {
        Err(Error::NoNvcc("this nvcc does not support the installed g++. Set NVCC_CCBIN to an older one".into()))
    } else {
        Err(Error::Compile { name: name.into(), log })
    }
}
