//! A folder that build systems take for a CUDA toolkit, and whose `nvcc` builds for the emulator.
//!
//! Its place never changes, because CMake remembers it. It starts as `bin/nvcc` alone, and is filled with links to a
//! real toolkit when something first needs one.

mod advice;
mod arguments;
mod layout;
mod program;
mod staging;

use crate::{Error, Result, Target, cache::checksum, environment::Environment, note, nvcc, nvcc::Nvcc};
use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
};

/// The folder in the cache. Its number is the version of the layout.
const FOLDER: &str = "stand-in-toolkit-1";
/// The variables that name a toolkit, each with the one that keeps the user's own value meanwhile.
const HOMES: [(&str, &str); 2] = [("CUDA_HOME", "CUDA_EMU_OWN_CUDA_HOME"), ("CUDA_PATH", "CUDA_EMU_OWN_CUDA_PATH")];

/// The toolkit that the launcher shows to the programs that it runs.
pub struct StandIn {
    env: Environment,
    root: PathBuf,
    target: Target,
}

impl StandIn {
    /// The option with which `bin/nvcc` starts the launcher. The root follows, then nvcc's arguments.
    pub const AS_NVCC: &str = "--as-nvcc";
    /// The variable that names that launcher. Without it, the one that ran last is started.
    pub const LAUNCHER: &str = "CUDA_EMU_LAUNCHER";

    /// Sets it up in the cache folder, or in `scratch` if that cannot be used. Nothing is looked for or fetched.
    /// `driver` is the library that `-lcuda` links against.
    pub fn create(launcher: &Path, driver: &[u8], scratch: &Path, target: Target) -> Result<Self> {
        let env = Environment::of_process();
        // Runs that choose different toolkits must not change one folder's links under each other.
        let choice = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(|name| env.path(name));
        let mut name = match choice {
            [None, None, None] => "default".to_owned(),
            _ => format!("{:016x}", checksum(format!("{choice:?}").as_bytes())),
        };
        if target.newest_cuda()? == 12 {
            name += "-12";
        }
        let start_in = |folder: &Path| {
            let root = folder.join(FOLDER).join(&name);
            layout::start(&root, launcher, driver).map(|()| root)
        };
        let root = match env.cache_folder().filter(|cache| nvcc::is_plain(cache)).map(|cache| start_in(&cache)) {
            Some(Ok(root)) => root,
            _ => start_in(scratch).map_err(Error::at(scratch))?,
        };
        Ok(Self { env, root, target })
    }

    /// The one that [`create`](Self::create) set up in `root`.
    pub fn at(root: &Path, target: Target) -> Result<Self> {
        Ok(Self { env: Environment::of_process(), root: root.canonicalize().map_err(Error::at(root))?, target })
    }

    /// The folder that holds `bin`, `include` and `lib64`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Links in a real toolkit's compiler, headers and libraries, which are fetched if need be.
    pub fn fill(&self) -> Result<()> {
        self.filled().map(drop)
    }

    fn filled(&self) -> Result<Nvcc> {
        let nvcc = Nvcc::find_or_fetch(&self.env, self.target, true)?;
        layout::fill(&self.root, &nvcc).map_err(Error::at(&self.root))?;
        Ok(nvcc)
    }

    /// Leads the builds that `command` starts to this toolkit.
    pub fn offer_to(&self, command: &mut Command) {
        for (name, kept_in) in HOMES {
            command.env(name, &self.root).env(kept_in, self.env.path(name).unwrap_or_default());
        }
        let nvcc = self.root.join("bin/nvcc");
        command.env("CUDACXX", &nvcc).envs(self.env.path("NVCC").map(|_| ("NVCC", &nvcc)));

        let inherited = |name| env::var_os(name).filter(|list| !list.is_empty());
        let path = [self.root.join("bin").into(), inherited("PATH").unwrap_or("/usr/bin:/bin".into())];
        command.env("PATH", path.join(":".as_ref()));
        // With these, `g++ -I/usr/local/cuda/include -L/usr/local/cuda/lib64` works where there is no such folder.
        for (name, folder) in [
            ("C_INCLUDE_PATH", layout::LAST_HEADERS),
            ("CPLUS_INCLUDE_PATH", layout::LAST_HEADERS),
            ("LIBRARY_PATH", layout::LAST_LIBRARIES),
        ] {
            let list: Vec<OsString> = inherited(name).into_iter().chain([self.root.join(folder).into()]).collect();
            command.env(name, list.join(":".as_ref()));
        }
    }

    /// Does what `nvcc arguments` would, but for the emulator, whichever GPU they name.
    pub fn run_nvcc(&self, arguments: &[OsString]) -> Result<ExitStatus> {
        self.fill()?;
        let is_query = |word: &OsString| word == "--version" || word == "-V";
        if arguments.iter().any(is_query) {
            let status = Command::new(self.root.join(layout::REAL_NVCC)).arg("--version").status();
            // Caches of compiled code, PyCUDA's for one, tell compilers apart by this text.
            writeln!(
                io::stdout(),
                "Run by cuda_emu: it builds PTX for the emulator, as compute_{}",
                self.target.emulated_architecture()
            )
            .ok();
            return status.map_err(|cause| Error::NoNvcc(format!("nvcc does not start: {cause}")));
        }
        let mut command = self.nvcc(arguments)?;
        let started = command.stderr(Stdio::piped()).spawn();
        let mut child = started.map_err(|cause| Error::NoNvcc(format!("nvcc does not start: {cause}")))?;
        let mut first = None;
        for line in child.stderr.take().into_iter().flat_map(|log| BufReader::new(log).split(b'\n').flatten()) {
            io::stderr().write_all(&[&line[..], b"\n"].concat()).ok();
            first = first.or_else(|| advice::on(&String::from_utf8_lossy(&line)));
        }
        first.inspect(|advice| note(format_args!("cuda_emu: {advice}")));
        child.wait().map_err(|cause| Error::NoNvcc(format!("cannot wait for nvcc: {cause}")))
    }

    fn nvcc(&self, arguments: &[OsString]) -> Result<Command> {
        if !arguments::names_host_compiler(arguments) {
            nvcc::require_host_compiler(&self.env)?;
        }
        let mut command = Command::new(self.root.join(layout::REAL_NVCC));
        command.args(arguments::for_emulator(arguments, self.target));
        Ok(command)
    }
}

/// Takes back what [`StandIn::offer_to`] did, so that the search under the launcher finds the real toolkit.
pub(crate) fn hide_from(env: &mut Environment) {
    let is_inside = |path: &Path| path.iter().any(|part| part == FOLDER);
    for (name, kept_in) in HOMES {
        if env.path(name).is_some_and(|home| is_inside(&home)) {
            let own = env.path(kept_in).unwrap_or_default();
            env.variables.insert(name.into(), own.into());
        }
    }
    let others = env.paths("PATH").into_iter().filter(|folder| !is_inside(folder));
    env.variables.extend(env::join_paths(others).map(|path| ("PATH".into(), path)));
}
