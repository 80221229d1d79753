//! Compiles a rung for a context's device, loads it, and keeps it for the next call.

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, CudaStream, DriverError};
use cudarc::nvrtc::Ptx;
use toolkit::{Image, Source, Target, Toolkit};

use crate::{Element, Error, Result, Rung, element};

/// A rung's file, loaded on a device. It stands for the main kernel's [`CudaFunction`], so it can be given straight
/// to `launch_builder`.
#[derive(Clone, Debug)]
pub struct Kernel(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    rung: Rung,
    file: String,
    warnings: String,
    module: Arc<CudaModule>,
    entry: CudaFunction,
}

impl Kernel {
    /// Another `extern "C"` kernel of the same file.
    pub fn function(&self, name: &str) -> Result<CudaFunction> {
        find_function(&self.0.module, &self.0.file, name)
    }

    /// The module, through which its `__constant__` and `__device__` variables are reached.
    pub fn module(&self) -> &Arc<CudaModule> {
        &self.0.module
    }

    /// Fills the file's `__constant__` array of this name, which must be exactly as large as `values`.
    pub fn set_constant<T: Element>(&self, stream: &Arc<CudaStream>, name: &str, values: &[T]) -> Result<()> {
        let bytes = element::as_bytes(values);
        let array = self.module().get_global(name, stream).ok().filter(|array| array.len() == bytes.len());
        let missing =
            || Error::input(format!("{} needs a `__constant__` array `{name}` of {} bytes", self.0.file, bytes.len()));
        Ok(stream.memcpy_htod(bytes, &mut array.ok_or_else(missing)?)?)
    }

    /// The rung that it was compiled from.
    pub fn rung(&self) -> &Rung {
        &self.0.rung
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

static CACHE: Mutex<Vec<(Arc<CudaContext>, Kernel)>> = Mutex::new(Vec::new());

pub(crate) fn load_cached(rung: &Rung, context: &Arc<CudaContext>) -> Result<Kernel> {
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, kernel)) =
        cache().iter().find(|(owner, kernel)| Arc::ptr_eq(owner, context) && kernel.rung() == rung)
    {
        return Ok(kernel.clone());
    }
    release_unused_contexts();
    let kernel = load(rung, None, context)?;
    cache().push((context.clone(), kernel.clone()));
    Ok(kernel)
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

/// Compiles and loads `rung`, or the user's `replacement` for it.
pub(crate) fn load(rung: &Rung, replacement: Option<&Source>, context: &Arc<CudaContext>) -> Result<Kernel> {
    if let Some(reason) = rung.unmet_need(compute_capability(context)?) {
        return Err(Error::unavailable(format!("`{}` {reason}", rung.name())));
    }
    let file = replacement.map_or(rung.file().name, Source::name).to_owned();
    let (image, warnings) = compile(rung, replacement, context)?;
    let module = context.load_module(image).map_err(|error| match error.0 {
        CUresult::CUDA_ERROR_INVALID_PTX => Error::input(Error::from(error).to_string()).about(&file),
        _ => Error::from(error).about(&file),
    })?;
    let entry = find_function(&module, &file, rung.entry_name())?;
    Ok(Kernel(Arc::new(Loaded { rung: *rung, file, warnings, module, entry })))
}

/// The code for `context`'s device, and the compiler's warnings.
pub(crate) fn compile(rung: &Rung, replacement: Option<&Source>, context: &CudaContext) -> Result<(Ptx, String)> {
    let source = rung.source(replacement);
    cuda_emu::register_source(source.name(), source.text());
    rung.all_headers().for_each(|header| cuda_emu::register_source(header.name, header.text));

    let toolkit = toolkit_for(context)?;
    let compiled = toolkit.compile(&source)?;
    let image = match compiled.image {
        Image::Ptx(text) if text.contains('\0') => return Err(Error::input(format!("{} is not text", source.name()))),
        Image::Ptx(text) if rung.launches_children() => crate::link::with_device_runtime(context, &toolkit, text)?,
        Image::Ptx(text) => Ptx::from_src(text),
        Image::Cubin(bytes) => Ptx::from_binary(bytes),
    };
    Ok((image, compiled.log))
}

fn find_function(module: &Arc<CudaModule>, file: &str, name: &str) -> Result<CudaFunction> {
    module.load_function(name).map_err(|error| match (error, Error::from(error)) {
        (DriverError(CUresult::CUDA_ERROR_NOT_FOUND), _) => {
            Error::input(format!("{file} has no kernel `extern \"C\" __global__ void {name}(...)`"))
        }
        (_, error) => error,
    })
}

/// The compiler that suits `context`'s device and driver.
pub(crate) fn toolkit_for(context: &CudaContext) -> Result<Toolkit> {
    let target = if context.name()? == cuda_emu::DEVICE_NAME {
        Target::Emulator
    } else {
        Target::Gpu { compute_capability: compute_capability(context)?, driver_version: driver_version()? }
    };
    Ok(Toolkit::for_target(target)?)
}

pub(crate) fn compute_capability(context: &CudaContext) -> Result<(u32, u32)> {
    let (major, minor) = context.compute_capability()?;
    Ok((major.unsigned_abs(), minor.unsigned_abs()))
}

/// The newest CUDA that the driver supports, as 1000 × major + 10 × minor.
pub(crate) fn driver_version() -> Result<u32> {
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    Ok(version.unsigned_abs())
}
