//! Loading PTX, and finding its kernels and variables.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::function::Function;
use super::link::{self, JitOptions};
use super::{Driver, Handle, In, Out, Result, Status, Text, card, driver, fatbin, limits, queue};

/// The first bytes of a cubin and of an archive.
const BINARY_FORMATS: [&[u8]; 2] = [b"\x7fELF", b"!<arch>"];

pub(crate) struct Module {
    /// Null for a `CUlibrary`, which belongs to no context.
    pub context: Handle,
    pub code: emulator::Module,
}

/// The text of an image that should be PTX, or a fatbin that holds some.
pub(crate) fn ptx_in(image: &[u8]) -> Result<String> {
    if image.starts_with(&fatbin::MAGIC) {
        return fatbin::ptx_in(image);
    }
    let is_binary = BINARY_FORMATS.iter().any(|magic| image.starts_with(magic));
    require!(
        !is_binary,
        NO_BINARY_FOR_GPU,
        "this is a cubin, and the emulator runs only PTX: ask the compiler for `ptx`, for {}",
        card()?.architecture()
    );
    let text = String::from_utf8_lossy(image.split(|&byte| byte == 0).next().unwrap_or_default());
    require!(text.contains(".version"), INVALID_IMAGE, "this is not PTX: it has no `.version` line");
    Ok(text.into_owned())
}

pub(crate) fn read_file(path: &Text) -> Result<Vec<u8>> {
    let path = OsStr::from_bytes(path.bytes()?);
    std::fs::read(path)
        .map_err(|error| Status::FILE_NOT_FOUND.because(format!("cannot read {}: {error}", path.display())))
}

/// Refuses what ptxas would.
fn check_kernel(kernel: &emulator::KernelInfo) -> Result {
    let emulator::KernelInfo { name, static_shared_bytes: shared, constant_bytes: constant, .. } = kernel;
    require!(
        *shared <= limits::SHARED_PER_BLOCK,
        INVALID_PTX,
        "`{name}` declares {shared} bytes of shared memory, past 48 KB"
    );
    require!(
        *constant <= limits::CONSTANT,
        INVALID_PTX,
        "`{name}` has {constant} bytes of constant memory, past 64 KB"
    );
    Ok(())
}

impl Driver {
    /// Loads PTX, or what `cuLinkComplete` made of several pieces of it.
    pub fn load(&mut self, context: Handle, image: &[u8]) -> Result<Handle> {
        let (text, card) = (Arc::<str>::from(ptx_in(image)?), card()?);
        self.device.settings.card = card;
        let pieces: Vec<_> = text.split(link::SEPARATOR).collect();
        let code = self.device.load(&pieces).map_err(|error| {
            let status = if error.is_version_too_new() { Status::UNSUPPORTED_PTX_VERSION } else { Status::INVALID_PTX };
            let is_missing = error.to_string().contains("is not defined, and");
            let hint = if is_missing { ". If another file defines it, build with -rdc=true" } else { "" };
            status.because(format!("{error}{hint}"))
        })?;
        let kernels = code.kernels();
        kernels.iter().try_for_each(|kernel| check_kernel(kernel.info())).inspect_err(|_| self.device.unload(&code))?;
        let module = self.modules.add(Module { context, code });
        for kernel in kernels {
            self.functions.add(Function::new(module, kernel, card, text.clone()));
        }
        Ok(module)
    }

    pub fn unload(&mut self, module: Handle) -> Result {
        self.functions.retain(|_, function| function.module != module);
        let module = self.modules.take(module)?;
        self.unguarded(|device| device.unload(&module.code));
        Ok(())
    }

    pub fn has_module(&self, module: Handle) -> bool {
        self.modules.contains_key(&module)
    }

    pub fn has_function(&self, function: Handle) -> bool {
        self.functions.contains_key(&function)
    }

    /// A module's kernels, by name.
    pub fn kernels_of(&self, module: Handle) -> HashMap<String, Handle> {
        let its_own = self.functions.iter().filter(|(_, function)| function.module == module);
        its_own.map(|(handle, function)| (function.kernel.info().name.clone(), *handle)).collect()
    }

    pub fn variable_of(&self, module: Handle, name: &str) -> Result<emulator::Allocation> {
        let variable = self.modules.find(module)?.code.variable(name);
        variable.ok_or_else(|| Status::NOT_FOUND.because(format!("there is no variable `{name}`")))
    }

    fn functions_of(&self, module: Handle) -> Result<Vec<Handle>> {
        self.modules.find(module).map(|_| self.functions.handles_where(|function| function.module == module))
    }
}

fn load_in_context(module: Out<Handle>, image: &[u8]) -> Result {
    let mut driver = driver()?;
    let context = driver.current()?;
    module.set_with(|| driver.load(context, image))
}

entry_points!(
    fn cuModuleLoad(module: Out<Handle>, path: Text) -> Result {
        load_in_context(module, &read_file(&path)?)
    }

    fn cuModuleLoadData(module: Out<Handle>, image: Text) -> Result {
        load_in_context(module, image.image()?)
    }

    fn cuModuleLoadFatBinary(module: Out<Handle>, image: Text) -> Result {
        cuModuleLoadData(module, image)
    }

    fn cuModuleLoadDataEx(
        module: Out<Handle>,
        image: Text,
        count: u32,
        options: In<u32>,
        values: Out<usize>,
    ) -> Result {
        JitOptions::read(count, options, values)?.log(cuModuleLoadData(module, image))
    }

    fn cuModuleUnload(module: Handle) -> Result {
        let driver = driver()?;
        let context = driver.modules.find(module)?.context;
        queue::drain(driver, context).unload(module)
    }

    fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Result {
        let (driver, name) = (driver()?, name.get()?);
        let all = driver.functions_of(module)?;
        let name_of = |function: &Handle| driver.functions[function].kernel.info().name.as_str();
        let Some(found) = all.iter().find(|function| name_of(function) == name) else {
            let names = all.iter().map(|function| format!("`{}`", name_of(function))).collect::<Vec<_>>().join(", ");
            let hint = if names.contains("`_Z") { "; is `extern \"C\"` missing?" } else { "" };
            let names = if all.is_empty() { "none" } else { &names };
            return Err(Status::NOT_FOUND.because(format!("there is no kernel `{name}`; the module has {names}{hint}")));
        };
        function.set(*found)
    }

    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle) -> Result {
        count.set(driver()?.functions_of(module)?.len() as u32)
    }

    fn cuModuleEnumerateFunctions(functions: Out<Handle>, capacity: u32, module: Handle) -> Result {
        let all = driver()?.functions_of(module)?.into_iter().take(capacity as usize);
        // SAFETY: the caller gave `capacity` as the array's length.
        all.enumerate().try_for_each(|(index, function)| unsafe { functions.at(index) }.set(function))
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, bytes: Out<usize>, module: Handle, name: Text) -> Result {
        let variable = driver()?.variable_of(module, &name.get()?)?;
        address.set_if_wanted(variable.address);
        bytes.set_if_wanted(variable.bytes);
        Ok(())
    }

    fn cuModuleGetLoadingMode(mode: Out<u32>) -> Result {
        const EAGER: u32 = 1;
        mode.set(EAGER)
    }

    // With one device, a library is a module and a kernel is a function.

    fn cuLibraryLoadData(
        library: Out<Handle>,
        image: Text,
        options: In<u32>,
        values: Out<usize>,
        count: u32,
    ) -> Result {
        JitOptions::read(count, options, values)?.log(library.set_with(|| driver()?.load(Handle::NULL, image.image()?)))
    }

    fn cuLibraryLoadFromFile(
        library: Out<Handle>,
        path: Text,
        options: In<u32>,
        values: Out<usize>,
        count: u32,
    ) -> Result {
        let image = read_file(&path)?;
        JitOptions::read(count, options, values)?.log(library.set_with(|| driver()?.load(Handle::NULL, &image)))
    }

    fn cuLibraryUnload(library: Handle) -> Result {
        cuModuleUnload(library)
    }

    fn cuLibraryGetModule(module: Out<Handle>, library: Handle) -> Result {
        driver()?.modules.find(library).and_then(|_| module.set(library))
    }

    fn cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: Text) -> Result {
        cuModuleGetFunction(kernel, library, name)
    }

    fn cuLibraryGetGlobal(address: Out<u64>, bytes: Out<usize>, library: Handle, name: Text) -> Result {
        cuModuleGetGlobal_v2(address, bytes, library, name)
    }

    fn cuLibraryGetManaged(address: Out<u64>, bytes: Out<usize>, library: Handle, name: Text) -> Result {
        cuModuleGetGlobal_v2(address, bytes, library, name)
    }

    fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle) -> Result {
        driver()?.functions.find(kernel).and_then(|_| function.set(kernel))
    }
);
