//! A rung on a device. The runtime compiles and loads it; a lesson may fetch the compiler, and shows the emulator its
//! source.

use std::ops::Deref;
use std::sync::Arc;

use cuda_kernels_runtime::{self as runtime, Compiler, Observer};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, CudaStream};
use cudarc::nvrtc::Ptx;
pub(crate) use runtime::kernel::{compute_capability, driver_version};
use toolkit::{Source, Toolkit};

use crate::{Element, Error, Result, Rung, element};

/// Queues a kernel on the stream of the library's handle: `launch!(gpu, kernel, config, arguments...)`. It is as
/// `unsafe` as cudarc's `launch`.
#[doc(hidden)]
#[macro_export]
macro_rules! launch {
    ($gpu:expr, $kernel:expr, $config:expr $(, $argument:expr)* $(,)?) => {{
        use cudarc::driver::PushKernelArg;
        $gpu.stream().launch_builder(&$kernel)$(.arg(&$argument))*.launch($config).map(drop)
    }};
}

/// A rung's file, loaded on a device. It stands for the main kernel's [`CudaFunction`], so it can be given straight
/// to `launch_builder`.
#[derive(Clone, Debug)]
pub struct Kernel {
    rung: Arc<Rung>,
    loaded: runtime::Kernel,
}

impl Kernel {
    /// Another `extern "C"` kernel of the same file.
    pub fn function(&self, name: &str) -> Result<CudaFunction> {
        Ok(self.loaded.function(name)?)
    }

    /// The module, through which its `__constant__` and `__device__` variables are reached.
    pub fn module(&self) -> &Arc<CudaModule> {
        self.loaded.module()
    }

    /// Fills the file's `__constant__` array of this name, which must be exactly as large as `values`.
    pub fn set_constant<T: Element>(&self, stream: &Arc<CudaStream>, name: &str, values: &[T]) -> Result<()> {
        let (bytes, file) = (element::as_bytes(values), self.loaded.file_name());
        let array = self.module().get_global(name, stream).ok().filter(|array| array.len() == bytes.len());
        let missing = || Error::input(format!("{file} needs a `__constant__` array `{name}` of {} bytes", bytes.len()));
        Ok(stream.memcpy_htod(bytes, &mut array.ok_or_else(missing)?)?)
    }

    /// The rung that it was compiled from.
    pub fn rung(&self) -> &Rung {
        &self.rung
    }

    /// What the compiler said, which is empty for a clean file.
    pub fn warnings(&self) -> &str {
        self.loaded.warnings()
    }

    /// The same kernel as the library's launch code takes it.
    pub fn loaded(&self) -> &runtime::Kernel {
        &self.loaded
    }
}

impl Deref for Kernel {
    type Target = CudaFunction;

    fn deref(&self) -> &CudaFunction {
        &self.loaded
    }
}

/// The emulator quotes the lines that it blames, and can say more of a refusal than a code does.
pub(crate) fn listen_to_emulator() {
    Observer { on_source: |name, text| cuda_emu::register_source(name, text), refusal: cuda_emu::take_refusal }
        .install();
}

/// Compiles and loads `rung`, or the user's `replacement` for it.
pub(crate) fn load(rung: &Rung, replacement: Option<&Source>, context: &Arc<CudaContext>) -> Result<Kernel> {
    listen_to_emulator();
    let program = rung.program();
    if let Some(reason) = program.unmet_need(compute_capability(context)?) {
        return Err(Error::unavailable(format!("`{}` {reason}", rung.name())));
    }
    let loaded = match replacement {
        Some(_) => runtime::Kernel::load_afresh(&program, replacement, context, Compiler::MayBeFetched),
        None => runtime::Kernel::load(&program, context, Compiler::MayBeFetched),
    }?;
    Ok(Kernel { rung: Arc::new(*rung), loaded })
}

pub(crate) fn compile(rung: &Rung, context: &CudaContext) -> Result<Ptx> {
    listen_to_emulator();
    Ok(runtime::kernel::compile(&rung.program(), None, context, Compiler::MayBeFetched)?.0)
}

/// The compiler that suits `context`'s device and driver.
pub fn toolkit_for(context: &CudaContext) -> Result<Toolkit> {
    listen_to_emulator();
    Ok(Compiler::MayBeFetched.for_device(context)?)
}
