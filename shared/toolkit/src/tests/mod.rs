//! Tests on made-up machines: a temporary folder that stands for the whole file system, with a fake pip.

mod caching;
mod fetching;
mod finding;

use crate::{Result, Target, Toolkit, environment::Environment};
use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

const OLD_DRIVER: Target = Target::Gpu { compute_capability: (8, 6), driver_version: 12020 };

struct Machine {
    folder: tempfile::TempDir,
    env: Environment,
}

impl Machine {
    /// One with no CUDA and no Python.
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a machine").tempdir().unwrap();
        let env = Environment { variables: Default::default(), system_root: folder.path().into() };
        let mut machine = Self { folder, env };
        machine.point("HOME", "home");
        machine.point("PATH", "bin");
        machine
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    fn point(&mut self, variable: &str, relative: &str) {
        self.env.variables.insert(variable.into(), self.path(relative).into());
    }

    fn write(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Files with the names of a toolkit's, and nothing in them.
    fn add_toolkit(&self, libraries: &str, headers: &str, major: u32) {
        self.write(&format!("{libraries}/libnvrtc.so.{major}"), "");
        self.write(&format!("{libraries}/libnvrtc-builtins.so.{major}.1"), "");
        for header in ["cuda_fp16.h", "crt/mma.h", "cuda/std/version"] {
            self.write(&format!("{headers}/{header}"), "");
        }
    }

    fn add_nvcc(&self, root: &str, major: u32) {
        let runtime = format!("lib/libcudart.so.{major}");
        for file in [
            "bin/nvcc",
            "nvvm/bin/cicc",
            &runtime,
            "include/cuda_fp16.h",
            "include/crt/mma.h",
            "include/cuda/std/version",
        ] {
            self.write(&format!("{root}/{file}"), "");
        }
    }

    /// Installs `fake_python.sh`, with wheels for it to hand out.
    fn add_python(&self) {
        self.add_toolkit("wheels13/nvidia/cu13/lib", "wheels13/nvidia/cu13/include", 13);
        self.add_toolkit("wheels12/nvidia/cuda_nvrtc/lib", "wheels12/nvidia/cuda_runtime/include", 12);
        self.add_nvcc("wheelsnvcc/nvidia/cu13", 13);
        fs::create_dir_all(self.path("bin")).unwrap();
        symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/fake_python.sh"), self.path("bin/python3"))
            .unwrap();
    }

    /// How often Python was started with arguments that hold `words`.
    fn python_calls(&self, words: &str) -> usize {
        fs::read_to_string(self.path("calls")).unwrap_or_default().lines().filter(|call| call.contains(words)).count()
    }

    fn toolkit(&self, target: Target) -> Result<Toolkit> {
        Toolkit::find(self.env.clone(), target, true)
    }

    fn found(&self, target: Target) -> String {
        let toolkit = self.toolkit(target).unwrap();
        toolkit.root().strip_prefix(self.folder.path()).unwrap().display().to_string()
    }

    fn refusal(&self) -> String {
        let error = self.toolkit(Target::Emulator).unwrap_err();
        assert!(!error.is_bad_input());
        error.to_string()
    }
}
