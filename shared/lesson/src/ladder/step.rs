//! A row of the report that has no kernel file: a library call, or a way of driving the device.

use std::path::Path;

use toolkit::Toolkit;

use crate::{Error, Result, SourceFile};

/// One of NVIDIA's libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Library {
    /// Dense linear algebra.
    Cublas,
    /// Matrix multiplication with epilogues.
    CublasLt,
    /// Neural network layers.
    Cudnn,
    /// Fourier transforms.
    Cufft,
    /// Random numbers.
    Curand,
    /// Factorisations.
    Cusolver,
    /// Sparse linear algebra.
    Cusparse,
}

impl Library {
    /// Its name, the wheel that holds it, and its file's name after those of the files that it needs.
    fn facts(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::Cublas => ("cuBLAS", "nvidia-cublas", &["cublasLt", "cublas"]),
            Self::CublasLt => ("cuBLASLt", "nvidia-cublas", &["cublasLt"]),
            Self::Cudnn => ("cuDNN", "nvidia-cudnn-cu13", &["cublasLt", "cudnn"]),
            Self::Cufft => ("cuFFT", "nvidia-cufft", &["cufft"]),
            Self::Curand => ("cuRAND", "nvidia-curand", &["curand"]),
            Self::Cusolver => {
                ("cuSOLVER", "nvidia-cusolver", &["nvJitLink", "cublasLt", "cublas", "cusparse", "cusolver"])
            }
            Self::Cusparse => ("cuSPARSE", "nvidia-cusparse", &["nvJitLink", "cusparse"]),
        }
    }

    /// Loads it where cudarc will find it, because cudarc panics on a library that it cannot find.
    fn load(self, toolkit: &Toolkit) -> Result<()> {
        let (name, _, files) = self.facts();
        let candidates = cudarc::get_lib_name_candidates(files[files.len() - 1]);
        let visible_to_cudarc = || candidates.iter().any(|candidate| open(Path::new(candidate)).is_ok());
        if !visible_to_cudarc() {
            // Once loaded by its path, a library answers to its name too.
            files.iter().filter_map(|file| toolkit.find_library(file)).for_each(|path| drop(open(&path)));
        }
        let missing =
            || Error::unavailable(format!("needs {name}, which was not found; {}", self.how_to_install(toolkit)));
        visible_to_cudarc().then_some(()).ok_or_else(missing)
    }

    fn how_to_install(self, toolkit: &Toolkit) -> String {
        let wheel = self.facts().1;
        match toolkit.version() {
            (12, _) => format!("`pip install {}-cu12` installs it", wheel.trim_end_matches("-cu13")),
            _ => format!("`pip install {wheel}` installs it"),
        }
    }
}

/// Opens a library for good: unloading one that has used CUDA is not safe.
fn open(path: &Path) -> Result<&'static libloading::Library, libloading::Error> {
    // SAFETY: these are NVIDIA's libraries or the lesson's own, whose initialisers are sound to run.
    unsafe { libloading::Library::new(path) }.map(|library| &*Box::leak(Box::new(library)))
}

/// Opens what nvcc has built.
pub(crate) fn open_built(path: &Path) -> Result<&'static libloading::Library> {
    open(path).map_err(|error| Error::unavailable(format!("cannot load {}: {error}", path.display())))
}

/// A row of the report that has no kernel file: a library call, or a way of driving the device.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub(crate) name: &'static str,
    pub(crate) baseline: bool,
    libraries: &'static [Library],
    host_code: Option<SourceFile>,
    pub(crate) file: Option<SourceFile>,
}

impl Step {
    /// A step of this name, which runs on any device.
    pub const fn new(name: &'static str) -> Self {
        Self { name, baseline: false, libraries: &[], host_code: None, file: None }
    }

    /// Makes it what the rungs are measured against.
    pub const fn baseline(self) -> Self {
        Self { baseline: true, ..self }
    }

    /// Skips it, with the reason, on the emulator or where one of these is not installed.
    pub const fn needs(self, libraries: &'static [Library]) -> Self {
        Self { libraries, ..self }
    }

    /// Has `nvcc` build this C++ file (CUB, Thrust) for it; [`Run::symbol`](crate::Run::symbol) gives the file's
    /// `extern "C"` functions. Skips it, with the reason, without `nvcc`, or if it is a baseline and there is no GPU.
    pub const fn built_from(self, file: SourceFile) -> Self {
        Self { host_code: Some(file), ..self }
    }

    /// Gives it a file that another tool compiles, and that `--kernel` may replace.
    #[doc(hidden)]
    pub const fn written_in(self, file: SourceFile) -> Self {
        Self { file: Some(file), ..self }
    }

    /// What it needs that the emulator lacks.
    pub(crate) fn beyond_the_emulator(&self, toolkit: &Toolkit) -> Option<String> {
        let Some(library) = self.libraries.first() else {
            let is_only_timed = self.host_code.is_some() && self.baseline;
            return is_only_timed.then(|| "needs a GPU: this baseline is only there to be timed".into());
        };
        let (name, _, files) = library.facts();
        let is_missing = files.last().is_some_and(|file| toolkit.find_library(file).is_none());
        let advice = if is_missing { format!("; there, {}", library.how_to_install(toolkit)) } else { String::new() };
        Some(format!("needs {name}, which runs only on a GPU{advice}"))
    }

    /// Loads its libraries, and returns the one built from its own file.
    pub(crate) fn load(&self, toolkit: &Toolkit) -> Result<Option<&'static libloading::Library>> {
        self.libraries.iter().try_for_each(|library| library.load(toolkit))?;
        let Some(file) = self.host_code else { return Ok(None) };
        cuda_emu::register_source(file.name, file.text);
        open_built(&toolkit.build_host_library(&toolkit::Source::new(file.name, file.text))?).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_library_is_either_visible_to_cudarc_or_reported_with_its_wheel() {
        use Library::*;
        let toolkit = Toolkit::for_target(toolkit::Target::Emulator).unwrap();
        for library in [Cublas, CublasLt, Cudnn, Cufft, Curand, Cusolver, Cusparse] {
            let (name, wheel, files) = library.facts();
            let candidates = cudarc::get_lib_name_candidates(files[files.len() - 1]);
            match library.load(&toolkit) {
                Ok(()) => assert!(candidates.iter().any(|file| open(Path::new(file)).is_ok())),
                Err(error) => {
                    let start =
                        format!("needs {name}, which was not found; `pip install {}", wheel.trim_end_matches("-cu13"));
                    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().starts_with(&start), "{error}");
                }
            }
        }
    }
}
