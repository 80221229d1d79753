//! Compiles a program for a context's device, loads it, and keeps it for the next call.

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;
use toolkit::{Image, Source, Target, Toolkit};

use crate::{Error, ErrorKind, Observer, Program, Result};

/// Where the compiler may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    /// Only from this machine.
    Installed,
    /// From the network, if this machine has none.
    MayBeFetched,
}

impl Compiler {
    /// The one that suits `context`'s device and driver.
    pub fn for_device(self, context: &CudaContext) -> Result<Toolkit> {
        let target = if context.name()? == Target::EMULATOR_NAME {
            Target::emulating(compute_capability(context)?)
        } else {
            Target::Gpu { compute_capability: compute_capability(context)?, driver_version: driver_version()? }
        };
        Ok(match self {
            Self::Installed => Toolkit::installed(target),
            Self::MayBeFetched => Toolkit::for_target(target),
        }?)
    }
}

/// A program, loaded on a device. It stands for the main kernel's [`CudaFunction`], so it can be given straight to
/// `launch_builder`.
#[derive(Clone, Debug)]
pub struct Kernel(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    program: Program,
    file: String,
    warnings: String,
    module: Arc<CudaModule>,
    entry: CudaFunction,
}

static CACHE: Mutex<Vec<(Arc<CudaContext>, Kernel)>> = Mutex::new(Vec::new());

impl Kernel {
    /// Compiles and loads `program`. Later calls with the same context cost only a look-up.
    pub fn load(program: &Program, context: &Arc<CudaContext>, compiler: Compiler) -> Result<Self> {
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, kernel)) =
            cache().iter().find(|(owner, kernel)| Arc::ptr_eq(owner, context) && kernel.program() == program)
        {
            return Ok(kernel.clone());
        }
        release_unused_contexts();
        let kernel = Self::load_afresh(program, None, context, compiler)?;
        cache().push((context.clone(), kernel.clone()));
        Ok(kernel)
    }

    /// Compiles and loads `program`, or a `replacement` for its file, and does not keep it.
    pub fn load_afresh(
        program: &Program,
        replacement: Option<&Source>,
        context: &Arc<CudaContext>,
        compiler: Compiler,
    ) -> Result<Self> {
        if let Some(reason) = program.unmet_need(compute_capability(context)?) {
            return Err(Error::new(ErrorKind::Unsupported, format!("`{}` {reason}", program.file_stem())));
        }
        let file = replacement.map_or(program.file().name, Source::name).to_owned();
        let (image, warnings) = compile(program, replacement, context, compiler)?;
        let module = context.load_module(image).map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_INVALID_PTX | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
                Error::compile(Error::from(error).to_string()).about(&file)
            }
            _ => Error::from(error).about(&file),
        })?;
        let entry = find_function(&module, &file, program.entry_name())?;
        Ok(Self(Arc::new(Loaded { program: *program, file, warnings, module, entry })))
    }

    /// Another `extern "C"` kernel of the same file.
    pub fn function(&self, name: &str) -> Result<CudaFunction> {
        find_function(&self.0.module, &self.0.file, name)
    }

    /// The module, through which its `__constant__` and `__device__` variables are reached.
    pub fn module(&self) -> &Arc<CudaModule> {
        &self.0.module
    }

    /// What it was compiled from, or in place of.
    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// The name of the file that was compiled.
    pub fn file_name(&self) -> &str {
        &self.0.file
    }

    /// What the compiler said, which is empty for a clean file.
    pub fn warnings(&self) -> &str {
        &self.0.warnings
    }
}

impl Deref for Kernel {
    type Target = CudaFunction;

    fn deref(&self) -> &CudaFunction {
        &self.0.entry
    }
}

/// Drops the kernels of contexts that only the cache keeps alive.
fn release_unused_contexts() {
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    // An entry holds its context twice: as its key, and through its module.
    let holds = |context| 2 * cache.iter().filter(|(owner, _)| Arc::ptr_eq(owner, context)).count();
    let in_use: Vec<bool> = cache.iter().map(|(owner, _)| Arc::strong_count(owner) > holds(owner)).collect();
    let mut in_use = in_use.into_iter();
    cache.retain(|_| in_use.next().unwrap_or(true));
}

/// The code for `context`'s device, and the compiler's warnings.
pub fn compile(
    program: &Program,
    replacement: Option<&Source>,
    context: &CudaContext,
    compiler: Compiler,
) -> Result<(Ptx, String)> {
    let source = program.source(replacement);
    if let Some(Observer { on_source, .. }) = Observer::installed() {
        on_source(source.name(), source.text());
        for header in program.all_headers() {
            let users = source.file_replacing(header.name).and_then(|path| Source::from_file(path).ok());
            on_source(header.name, users.as_ref().map_or(header.text, Source::text));
        }
    }

    let toolkit = compiler.for_device(context)?;
    if program.launches_children() && context.name()? != Target::EMULATOR_NAME {
        crate::link::check_versions(toolkit.version(), driver_version()?)?;
    }
    let compiled = toolkit.compile(&source)?;
    let image = match compiled.image {
        Image::Ptx(text) if text.contains('\0') => {
            return Err(Error::compile(format!("{} is not text", source.name())));
        }
        Image::Ptx(text) if program.launches_children() => crate::link::with_device_runtime(context, &toolkit, text)?,
        Image::Ptx(text) => Ptx::from_src(text),
        Image::Cubin(bytes) => Ptx::from_binary(bytes),
    };
    Ok((image, compiled.log))
}

fn find_function(module: &Arc<CudaModule>, file: &str, name: &str) -> Result<CudaFunction> {
    module.load_function(name).map_err(|error| match (error, Error::from(error)) {
        (DriverError(CUresult::CUDA_ERROR_NOT_FOUND), _) => {
            Error::compile(format!("{file} has no kernel `extern \"C\" __global__ void {name}(...)`"))
        }
        (_, error) => error,
    })
}

/// `(9, 0)` for an H100.
pub fn compute_capability(context: &CudaContext) -> Result<(u32, u32)> {
    let (major, minor) = context.compute_capability()?;
    Ok((major.unsigned_abs(), minor.unsigned_abs()))
}

/// The newest CUDA that the driver supports, as 1000 × major + 10 × minor.
pub fn driver_version() -> Result<u32> {
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    Ok(version.unsigned_abs())
}
