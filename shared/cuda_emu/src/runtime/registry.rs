//! The kernels and variables that nvcc's code registers before `main`. A program names each by a host address.
//!
//! A file's device code is loaded into a context when it is first used there.

#![allow(non_snake_case)] // NVIDIA's headers fix the names.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use emulator::Allocation;

use crate::driver::fatbin::{self, Wrapper};
use crate::driver::{Call, Driver, Handle, Out, Refusal, Result, Status, Text, context, driver, link, queue};
use crate::lock;

/// Locked before the driver, never after it.
static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { binaries: BTreeMap::new(), kernels: BTreeMap::new(), variables: BTreeMap::new() });

struct Registry {
    /// By the address of the wrapper, which also serves as the handle that nvcc's code holds.
    binaries: BTreeMap<usize, Binary>,
    kernels: BTreeMap<usize, Symbol>,
    variables: BTreeMap<usize, Symbol>,
}

/// The device code of one file, or of all the files that `-rdc=true` linked.
#[derive(Default)]
struct Binary {
    /// By context.
    loaded: BTreeMap<Handle, Loaded>,
    managed: Vec<Managed>,
}

struct Loaded {
    module: Handle,
    kernels: HashMap<String, Handle>,
    /// Why one of its files was left out.
    lacking: Option<Refusal>,
}

#[derive(Clone)]
struct Symbol {
    binary: usize,
    name: String,
}

/// A `__managed__` variable, which host code reaches through a pointer that the runtime sets.
struct Managed {
    pointer: Out<u64>,
    name: String,
}

// SAFETY: the pointer is a static variable of the program, valid in every thread until its binary is unregistered.
unsafe impl Send for Managed {}

/// The PTX of a binary's files, and why the first that has none for the emulator has none. That alone is no failure:
/// `-rdc=true` links in NVIDIA's device runtime, which is such a file, and the emulator has its own.
fn ptx_in(fatbins: Vec<&[u8]>) -> (Vec<String>, Option<Refusal>) {
    let mut lacking = None;
    let usable = |fatbin| fatbin::ptx_in(fatbin).map_err(|refusal| _ = lacking.get_or_insert(refusal)).ok();
    (fatbins.into_iter().filter_map(usable).collect(), lacking)
}

impl Registry {
    /// A binary's code in the calling thread's context.
    fn load(&mut self, driver: &mut Driver, wrapper: usize) -> Result<&Loaded> {
        let (context, binary) = (driver.current()?, self.binaries.get_mut(&wrapper).ok_or(Status::INVALID_HANDLE)?);
        binary.loaded.retain(|_, loaded| driver.has_module(loaded.module));
        if !binary.loaded.contains_key(&context) {
            // SAFETY: nvcc's code registered this wrapper, and unregisters it before its library is closed.
            let (pieces, lacking) = ptx_in(unsafe { (*(wrapper as *const Wrapper)).fatbins() });
            if let Some(refusal) = lacking.as_ref().filter(|_| pieces.is_empty()) {
                return Err(refusal.clone());
            }
            let module = driver.load(context, pieces.join(link::SEPARATOR).as_bytes())?;
            for Managed { pointer, name } in &binary.managed {
                pointer.set(driver.variable_of(module, name)?.address)?;
            }
            binary.loaded.insert(context, Loaded { module, kernels: driver.kernels_of(module), lacking });
        }
        Ok(&binary.loaded[&context])
    }
}

/// The driver's function for a kernel's host address. A `cudaKernel_t` is one already.
pub(super) fn function(kernel: usize) -> Result<Handle> {
    let (mut registry, mut driver) = (lock(&REGISTRY), driver()?);
    let Some(Symbol { binary, name }) = registry.kernels.get(&kernel).cloned() else {
        require!(kernel != 0, INVALID_DEVICE_FUNCTION, "the kernel is a null pointer");
        require!(driver.has_function(Handle(kernel)), INVALID_HANDLE, "{kernel:#x} is no `__global__` function");
        return Ok(Handle(kernel));
    };
    let Loaded { kernels, lacking, .. } = registry.load(&mut driver, binary)?;
    let missing = || Status::INVALID_DEVICE_FUNCTION.because(format!("the device code has no kernel `{name}`"));
    kernels.get(&name).copied().ok_or_else(|| lacking.clone().unwrap_or_else(missing))
}

/// The inverse of [`function`].
pub(super) fn host_address(function: Handle) -> usize {
    let registry = lock(&REGISTRY);
    let is_it = |Symbol { binary, name }: &Symbol| {
        registry.binaries[binary].loaded.values().any(|loaded| loaded.kernels.get(name) == Some(&function))
    };
    registry.kernels.iter().find(|(_, symbol)| is_it(symbol)).map_or(function.0, |(address, _)| *address)
}

/// A kernel's name in the PTX.
pub(super) fn kernel_name(kernel: usize) -> String {
    lock(&REGISTRY).kernels.get(&kernel).map(|symbol| symbol.name.clone()).unwrap_or_default()
}

/// The device's variable for a host address.
pub(super) fn variable(symbol: usize) -> Result<Allocation> {
    let (mut registry, mut driver) = (lock(&REGISTRY), driver()?);
    let managed = || {
        let mut all =
            registry.binaries.iter().flat_map(|(&at, binary)| binary.managed.iter().map(move |own| (at, own)));
        let (binary, found) = all.find(|(_, own)| own.pointer.get().is_ok_and(|at| at != 0 && at == symbol as u64))?;
        Some(Symbol { binary, name: found.name.clone() })
    };
    let Some(Symbol { binary, name }) = registry.variables.get(&symbol).cloned().or_else(managed) else {
        let reason =
            "this is no `__device__` or `__constant__` variable: pass the variable itself, not its address or name";
        return Err(Status::INVALID_SYMBOL.because(reason));
    };
    let module = registry.load(&mut driver, binary)?.module;
    driver.variable_of(module, &name).map_err(|refusal| Refusal { status: Status::INVALID_SYMBOL, ..refusal })
}

/// Resets the primary context. `__managed__` variables belong to no context, so they are made anew with their values.
pub(super) fn reset_device() -> Result {
    // A host function that is still to run may use them, and a fault does not stop a reset.
    let primary = driver()?.primary_context();
    drop(queue::drain(driver()?, primary));

    let (mut registry, mut values) = (lock(&REGISTRY), Vec::new());
    for (&wrapper, binary) in &registry.binaries {
        let Some(loaded) = binary.loaded.get(&primary) else { continue };
        for Managed { pointer, name } in &binary.managed {
            let Ok(Allocation { address, bytes, .. }) = driver()?.variable_of(loaded.module, name) else { continue };
            // SAFETY: a managed variable's address is the host's too.
            values.push((
                wrapper,
                *pointer,
                unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }.to_vec(),
            ));
        }
    }
    context::cuDevicePrimaryCtxReset_v2(0)?;
    for (wrapper, pointer, value) in values {
        super::start()?;
        registry.load(&mut *driver()?, wrapper)?;
        // SAFETY: the pointer now leads to the same variable in the new module.
        unsafe { (pointer.get()? as *mut u8).copy_from_nonoverlapping(value.as_ptr(), value.len()) };
    }
    Ok(())
}

extern "C" fn __cudaRegisterFatBinary(wrapper: usize) -> usize {
    lock(&REGISTRY).binaries.insert(wrapper, Binary::default());
    wrapper
}

extern "C" fn __cudaRegisterFatBinaryEnd(_binary: usize) {}

extern "C" fn __cudaUnregisterFatBinary(binary: usize) {
    let mut registry = lock(&REGISTRY);
    registry.kernels.retain(|_, symbol| symbol.binary != binary);
    registry.variables.retain(|_, symbol| symbol.binary != binary);
    let Some(Binary { loaded, managed }) = registry.binaries.remove(&binary) else { return };
    // Destructors that run later may still read `__managed__` variables.
    for loaded in loaded.values().filter(|_| managed.is_empty()) {
        // It is gone already if its context is.
        let _ = driver().and_then(|mut driver| driver.unload(loaded.module));
    }
}

fn symbol(binary: usize, name: Text) -> Symbol {
    Symbol { binary, name: name.get().unwrap_or_default().into_owned() }
}

extern "C" fn __cudaRegisterFunction(binary: usize, host: usize, _device: usize, name: Text) {
    // Every file that uses a template's kernel registers it, under one address.
    lock(&REGISTRY).kernels.entry(host).or_insert_with(|| symbol(binary, name));
}

extern "C" fn __cudaRegisterVar(binary: usize, host: usize, _device: usize, name: Text) {
    lock(&REGISTRY).variables.entry(host).or_insert_with(|| symbol(binary, name));
}

extern "C" fn __cudaRegisterManagedVar(binary: usize, pointer: Out<u64>, _device: usize, name: Text) {
    let name = symbol(binary, name).name;
    lock(&REGISTRY).binaries.entry(binary).and_modify(|binary| binary.managed.push(Managed { pointer, name }));
}

/// Host code calls this before it first touches a `__managed__` variable.
extern "C" fn __cudaInitModule(binary: usize) -> bool {
    let load = || lock(&REGISTRY).load(&mut *driver()?, binary).map(drop);
    if super::answer(Call::named("loading `__managed__` variables"), &load) != Status::SUCCESS {
        // The caller ignores the result, and would crash on a null pointer.
        std::process::exit(1);
    }
    true
}

plain_functions!(
    __cudaRegisterFatBinary,
    __cudaRegisterFatBinaryEnd,
    __cudaUnregisterFatBinary,
    __cudaRegisterFunction,
    __cudaRegisterVar,
    __cudaRegisterManagedVar,
    __cudaInitModule
);
