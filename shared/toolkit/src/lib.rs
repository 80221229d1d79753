//! Finds or fetches NVIDIA's compilers and headers, compiles kernels and caches them.
//!
//! ```no_run
//! use toolkit::{Image, Source, Target, Toolkit};
//!
//! let toolkit = Toolkit::for_target(Target::Emulator)?;
//! let source = Source::new("fill.cu", r#"extern "C" __global__ void fill(int* x) { *x = VALUE; }"#);
//! let compiled = toolkit.compile(&source.flag("-DVALUE=7"))?;
//! assert!(matches!(compiled.image, Image::Ptx(_)));
//! # Ok::<(), toolkit::Error>(())
//! ```

mod cache;
mod environment;
mod error;
mod experiment;
mod fetch;
mod host_library;
mod includes;
mod install;
mod nvcc;
mod nvrtc;
mod registers;
mod search;
mod source;
mod stand_in;
mod standard_headers;
mod standard_names;
mod target;
#[cfg(test)]
mod tests;

pub use error::{Error, Result};
#[doc(hidden)]
pub use registers::registers_of;
pub use source::Source;
#[doc(hidden)]
pub use stand_in::StandIn;
pub use target::Target;

use cache::Entry;
use environment::{Environment, entries};
use install::Install;
use nvcc::Nvcc;
use std::{
    fmt,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Once,
};

/// Where what is fetched or compiled is kept.
#[doc(hidden)]
pub fn cache_folder() -> Option<PathBuf> {
    Environment::of_process().cache_folder()
}

/// Whether `CUDA_KERNELS_OFFLINE` forbids downloads.
#[doc(hidden)]
pub fn is_offline() -> bool {
    Environment::of_process().offline()
}

/// Code that a driver can load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Image {
    /// PTX: for the emulator, for linking, or for a GPU that is newer than the compiler.
    Ptx(String),
    /// A GPU's machine code.
    Cubin(Vec<u8>),
}

/// What a compilation gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compiled {
    /// The code, with a table of source lines.
    pub image: Image,
    /// The compiler's warnings and remarks. Empty if it had none.
    pub log: String,
}

/// A CUDA toolkit that suits one [`Target`].
#[derive(Clone)]
pub struct Toolkit {
    env: Environment,
    install: Install,
    target: Target,
    may_fetch: bool,
}

impl Toolkit {
    /// Finds an installed toolkit, or else fetches one with pip and says so on stderr. NVRTC is not loaded until a
    /// source misses the cache.
    pub fn for_target(target: Target) -> Result<Self> {
        Self::find(Environment::of_process(), target, true)
    }

    /// As [`for_target`](Self::for_target), but never uses the network. A toolkit that was fetched earlier counts.
    pub fn installed(target: Target) -> Result<Self> {
        Self::find(Environment::of_process(), target, false)
    }

    fn find(env: Environment, target: Target, may_fetch: bool) -> Result<Self> {
        let newest_cuda = target.newest_cuda()?;
        if let Some(home) = env.path("CUDA_HOME")
            && let Err(reason) = Install::at(&home, newest_cuda)
        {
            static SAID: Once = Once::new();
            SAID.call_once(|| note(format_args!("Not using CUDA_HOME ({}): {reason}", home.display())));
        }
        let install = match search::find(&env, |root| Install::at(root, newest_cuda).ok()) {
            Some(install) => install,
            None if may_fetch => fetch::nvrtc(&env, newest_cuda)?,
            None => {
                let advice = "install the CUDA toolkit, or point CUDA_HOME at one";
                return Err(Error::NoToolkit(format!("no CUDA compiler (NVRTC) was found: {advice}")));
            }
        };
        Ok(Self { env, install, target, may_fetch })
    }

    /// Compiles `source`, or takes it from the cache. PTX is passed through as it is.
    pub fn compile(&self, source: &Source) -> Result<Compiled> {
        let swapped = experiment::swap(&self.env, source)?;
        let (in_effect, cache) = match &swapped {
            Some((edited, cache)) => (edited, Some(cache.clone())),
            None => (source, self.env.cache_folder().map(|folder| folder.join("kernels"))),
        };
        let compiled = self.compile_through(cache.as_deref(), in_effect)?;
        experiment::keep(&self.env, source, in_effect, Some(&compiled.image))?;
        Ok(compiled)
    }

    fn compile_through(&self, cache: Option<&Path>, source: &Source) -> Result<Compiled> {
        source.check()?;
        if source.is_ptx() {
            return Ok(Compiled { image: Image::Ptx(source.text.clone()), log: String::new() });
        }
        let Some(source) = includes::self_contained(source) else {
            return nvrtc::compile(&self.install, self.target, source);
        };
        let entry = cache.map(|folder| self.cache_entry(folder, &source));
        if let Some(compiled) = entry.as_ref().and_then(Entry::load) {
            return Ok(compiled);
        }
        let compiled = nvrtc::compile(&self.install, self.target, &source)?;
        if let Some(entry) = entry {
            entry.store(&compiled);
        }
        Ok(compiled)
    }

    fn cache_entry(&self, folder: &Path, source: &Source) -> Entry {
        let compiler = format!(
            "{}{:?}{:?}{:?}",
            self.install.fingerprint(),
            nvrtc::flags(&self.install, source),
            standard_headers::all().collect::<Vec<_>>(),
            standard_names::TABLES
        );
        Entry::new(folder, &compiler, self.target, source)
    }

    /// Builds host and device C++ with `nvcc` into a cached shared library, and returns its path. Give it an
    /// `extern "C"` interface. `nvcc` is fetched if it is missing, unless the toolkit came from
    /// [`installed`](Self::installed). Without it the error is [`Error::NoNvcc`].
    ///
    /// A library for the emulator needs `libcudart`, which `cuda_emu` provides. One for a GPU needs only the driver.
    pub fn build_host_library(&self, source: &Source) -> Result<PathBuf> {
        self.build_host_library_against(source, None)
    }

    /// The same with a folder of installed `headers`. The cache takes them to be unchanged while the folder's date is.
    #[doc(hidden)]
    pub fn build_host_library_against(&self, source: &Source, headers: Option<&Path>) -> Result<PathBuf> {
        let swapped = experiment::swap(&self.env, source)?;
        let in_effect = swapped.as_ref().map_or(source, |(edited, _)| edited);
        in_effect.check()?;
        let nvcc = Nvcc::find_or_fetch(&self.env, self.target, self.may_fetch)?;
        experiment::keep(&self.env, source, in_effect, None)?;
        host_library::build(&self.env, &nvcc, self.target, in_effect, headers)
    }

    /// The toolkit's CUDA release: `(13, 0)`.
    pub fn version(&self) -> (u32, u32) {
        self.install.version
    }

    /// The folder that holds the toolkit.
    pub fn root(&self) -> &Path {
        &self.install.root
    }

    /// The toolkit's library folders, which the system's loader may not know of.
    pub fn library_folders(&self) -> &[PathBuf] {
        &self.install.library_folders
    }

    /// Finds a shared library such as `"cublas"` or `"cudnn"`: in this toolkit, or else in any other toolkit or set of
    /// wheels that suits the target.
    pub fn find_library(&self, name: &str) -> Option<PathBuf> {
        let others = search::library_folders(&self.env, self.target.newest_cuda().ok()?);
        let prefix = format!("lib{name}.so");
        let folders = self.library_folders().iter().chain(&others);
        folders.flat_map(|folder| entries(folder, &prefix)).find(|path| path.is_file())
    }

    /// The path of `libcudadevrt.a`, which kernels that launch kernels are linked with.
    pub fn device_runtime(&self) -> Result<PathBuf> {
        let mut candidates = self.library_folders().iter().map(|folder| folder.join("libcudadevrt.a"));
        candidates.find(|path| path.is_file()).ok_or_else(|| {
            Error::NoToolkit(format!("the CUDA toolkit in {} lacks libcudadevrt.a", self.root().display()))
        })
    }
}

impl fmt::Debug for Toolkit {
    // The environment is left out: it may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolkit").field("root", &self.root()).field("target", &self.target).finish_non_exhaustive()
    }
}

/// Tells the user on stderr. Unlike `eprintln!`, it does not panic if stderr is closed.
fn note(message: fmt::Arguments<'_>) {
    if cfg!(test) {
        eprintln!("{message}"); // The test harness captures only this, and a fake fetch should not alarm anyone.
    } else {
        writeln!(io::stderr(), "{message}").ok();
    }
}
