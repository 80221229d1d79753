//! Recognises a CUDA toolkit in a folder, from file names alone: loading NVRTC to ask it would cost every run.

use crate::{environment::entries, target::Version};
use std::path::{Path, PathBuf};

/// One header from each of the runtime, the compiler's own headers and CCCL. PyTorch, for one, installs NVRTC without
/// the second, and kernels that use tensor cores would then fail to compile.
pub(crate) const REQUIRED_HEADERS: [&str; 3] = ["cuda_fp16.h", "crt/mma.h", "cuda/std/version"];

/// NVRTC and the headers that go with it.
#[derive(Clone, Debug)]
pub(crate) struct Install {
    pub root: PathBuf,
    pub version: Version,
    pub nvrtc: PathBuf,
    pub builtins: PathBuf,
    pub include_folders: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
}

impl Install {
    /// Looks in `root` for a complete toolkit of CUDA 12 to `newest_cuda`. The error says what is wrong with it.
    pub fn at(root: &Path, newest_cuda: u32) -> Result<Self, String> {
        let (library_folders, include_folders) = folders(root);
        let prefix = "libnvrtc-builtins.so.";
        let found: Vec<(Version, PathBuf)> = library_folders
            .iter()
            .flat_map(|folder| entries(folder, prefix))
            .filter_map(|builtins| {
                let mut numbers = builtins.file_name()?.to_str()?.strip_prefix(prefix)?.split('.').map(str::parse);
                Some(((numbers.next()?.ok()?, numbers.next()?.ok()?), builtins))
            })
            .collect();
        let suitable = found.iter().filter(|((major, _), _)| (12..=newest_cuda).contains(major));
        let Some((version, builtins)) = suitable.max_by_key(|(version, _)| version).cloned() else {
            let needed = if newest_cuda == 12 { "this driver and GPU need CUDA 12" } else { "12 or 13 is needed" };
            return Err(match found.first() {
                Some(((major, minor), _)) => format!("it holds CUDA {major}.{minor}, and {needed}"),
                None => "it holds no NVRTC".into(),
            });
        };
        let nvrtc = builtins.with_file_name(format!("libnvrtc.so.{}", version.0));
        if !nvrtc.is_file() {
            return Err(format!("it lacks {}", nvrtc.display()));
        }
        let install = Self { root: root.into(), version, nvrtc, builtins, include_folders, library_folders };
        match REQUIRED_HEADERS.iter().find(|name| install.header(name).is_none()) {
            Some(name) => Err(format!("it lacks the header {name}")),
            None => Ok(install),
        }
    }

    fn header(&self, name: &str) -> Option<PathBuf> {
        self.include_folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// Text that changes whenever the compiler or its headers are replaced.
    pub fn fingerprint(&self) -> String {
        fingerprint([self.nvrtc.clone(), self.builtins.clone()], &self.include_folders)
    }
}

/// The paths, sizes and dates of a compiler's files and of some of its headers.
pub(crate) fn fingerprint<const N: usize>(files: [PathBuf; N], include_folders: &[PathBuf]) -> String {
    let header = |name| include_folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let describe = |path: PathBuf| {
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        format!("{path:?} {stamp:?}\n")
    };
    files.into_iter().chain(REQUIRED_HEADERS.into_iter().filter_map(header)).map(describe).collect()
}

/// The library and include folders of every layout: NVIDIA's installers, conda, Debian and the CUDA 13 wheels keep
/// all parts together, and the CUDA 12 wheels give each its own folder under `nvidia`.
pub(crate) fn folders(root: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let arch = std::env::consts::ARCH;
    let mut bases = vec![root.to_owned(), root.join(format!("targets/{arch}-linux")), root.join("targets/sbsa-linux")];
    if root.ends_with("nvidia") {
        bases.extend(entries(root, "").into_iter().filter(|part| !part.ends_with("cu13")));
    }
    let existing = |names: &[&str]| -> Vec<PathBuf> {
        let all = bases.iter().flat_map(|base| names.iter().map(|name| base.join(name)));
        all.filter(|folder| folder.is_dir()).collect()
    };
    (existing(&["lib64", "lib", &format!("lib/{arch}-linux-gnu")]), existing(&["include", "include/cccl"]))
}
