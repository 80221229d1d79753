//! Calls NVRTC, NVIDIA's compiler in a library. It needs no GPU and no driver.

use crate::{
    Compiled, Error, Image, Result, Source, Target, install::Install, source::compiler_name, standard_headers,
    standard_names,
};
use libloading::Library;
use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_int, c_void},
    path::{Path, PathBuf},
    ptr,
    sync::{Mutex, PoisonError},
};

type Status = c_int;
type Handle = *mut c_void;
type Strings = *const *const c_char;

/// The header that is read before the source, if that uses names which only nvcc knows.
const PRELUDE: &str = "names_that_nvcc_knows.h";

const SUCCESS: Status = 0;
const INVALID_OPTION: Status = 5;
const COMPILATION_FAILED: Status = 6;

/// The two calls that read one of a program's outputs.
#[derive(Clone, Copy)]
struct Output {
    size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
    copy: unsafe extern "C" fn(Handle, *mut u8) -> Status,
}

/// The functions of nvrtc.h that we use.
#[derive(Clone, Copy)]
struct Nvrtc {
    create: unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    describe: unsafe extern "C" fn(Status) -> *const c_char,
    architecture_count: unsafe extern "C" fn(*mut c_int) -> Status,
    architectures: unsafe extern "C" fn(*mut u32) -> Status,
    log: Output,
    ptx: Output,
    cubin: Output,
}

impl Nvrtc {
    /// Loads the library once, and never unloads it.
    fn of(install: &Install) -> Result<Self> {
        static LOADED: Mutex<BTreeMap<PathBuf, Nvrtc>> = Mutex::new(BTreeMap::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(nvrtc) = loaded.get(&install.nvrtc) {
            return Ok(*nvrtc);
        }
        let nvrtc = Self::load(install).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::NoToolkit(format!(
                "NVIDIA's kernel compiler does not load: {cause}\n\
                 Reinstall or delete {}, or set CUDA_HOME to another toolkit",
                install.root.display()
            ))
        })?;
        loaded.insert(install.nvrtc.clone(), nvrtc);
        Ok(nvrtc)
    }

    fn load(install: &Install) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: these are NVIDIA's libraries, each field has its function's type in nvrtc.h, and the libraries are
        // leaked, so the pointers stay valid.
        unsafe {
            // NVRTC opens its builtins by bare name, which finds them only if they are loaded already.
            std::mem::forget(Library::new(&install.builtins)?);
            let library = Box::leak(Box::new(Library::new(&install.nvrtc)?));
            let output = |name: &str| -> std::result::Result<_, libloading::Error> {
                Ok(Output { size: *library.get(format!("{name}Size").as_str())?, copy: *library.get(name)? })
            };
            Ok(Self {
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                architecture_count: *library.get("nvrtcGetNumSupportedArchs")?,
                architectures: *library.get("nvrtcGetSupportedArchs")?,
                log: output("nvrtcGetProgramLog")?,
                ptx: output("nvrtcGetPTX")?,
                cubin: output("nvrtcGetCUBIN")?,
            })
        }
    }

    fn check(&self, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static string for every status, known or not.
        let name = unsafe { CStr::from_ptr((self.describe)(status)) };
        Err(Error::NoToolkit(format!("NVIDIA's kernel compiler failed: {}", name.to_string_lossy())))
    }

    fn known_architectures(&self) -> Result<Vec<u32>> {
        let mut count = 0;
        // SAFETY: the pointer is to one integer.
        self.check(unsafe { (self.architecture_count)(&mut count) })?;
        let mut architectures = vec![0; count as usize];
        // SAFETY: the vector has the length that NVRTC asked for.
        self.check(unsafe { (self.architectures)(architectures.as_mut_ptr()) })?;
        Ok(architectures)
    }
}

/// One compilation.
struct Program {
    nvrtc: Nvrtc,
    handle: Handle,
}

impl Program {
    fn new(nvrtc: Nvrtc, source: &Source, prelude: &str) -> Result<Self> {
        let mut headers: BTreeMap<_, _> = standard_headers::all().collect();
        headers.extend(source.headers_in_effect());
        headers.insert(PRELUDE, prelude);
        // NVRTC looks for `#include "..."` in the folder that the program's name gives.
        let main = CStrings::new(source, [&source.text, &compiler_name(&source.name)])?;
        let (names, texts) = (CStrings::new(source, headers.keys())?, CStrings::new(source, headers.values())?);
        let mut handle = ptr::null_mut();
        let (text, name, count) = (main.pointers[0], main.pointers[1], headers.len() as c_int);
        // SAFETY: all strings end in NUL and outlive the call, and both arrays hold `count` of them.
        nvrtc.check(unsafe { (nvrtc.create)(&mut handle, text, name, count, texts.as_ptr(), names.as_ptr()) })?;
        Ok(Self { nvrtc, handle })
    }

    fn bytes(&self, output: Output) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive.
        self.nvrtc.check(unsafe { (output.size)(self.handle, &mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: the buffer has the size that NVRTC asked for.
        self.nvrtc.check(unsafe { (output.copy)(self.handle, bytes.as_mut_ptr()) })?;
        Ok(bytes)
    }

    fn text(&self, output: Output) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(output)?).trim_end_matches('\0').to_owned())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle came from nvrtcCreateProgram, and is not used again.
        unsafe { (self.nvrtc.destroy)(&mut self.handle) };
    }
}

/// An array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new(source: &Source, strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self> {
        let owners: std::result::Result<Vec<_>, _> = strings.into_iter().map(|s| CString::new(s.as_ref())).collect();
        let reason = "a name or a flag holds a NUL byte".into();
        let owners = owners.map_err(|_| Error::BadSource { name: source.name.clone(), reason })?;
        Ok(Self { pointers: owners.iter().map(|string| string.as_ptr()).collect(), _owners: owners })
    }

    fn as_ptr(&self) -> Strings {
        self.pointers.as_ptr()
    }
}

/// The flags that do not depend on asking NVRTC anything, so that they can be part of the cache's key.
pub(crate) fn flags(install: &Install, source: &Source) -> Vec<String> {
    let mut flags = vec!["-lineinfo".to_owned()];
    if source.relocatable {
        flags.push("-rdc=true".into());
    }
    flags.extend(source.flags.iter().cloned());
    // For `#include <name>`. A source has a folder here only if it could not be made self-contained.
    flags.extend(source.folder().map(|folder| format!("-I{}", Path::new(".").join(folder).display())));
    flags.extend(install.include_folders.iter().map(|folder| format!("-I{}", folder.display())));
    flags
}

/// Compiles `source`, and again with each standard name that the compiler missed. Defining only those means that none
/// can clash with the source's own.
pub(crate) fn compile(install: &Install, target: Target, source: &Source) -> Result<Compiled> {
    let mut prelude = String::new();
    loop {
        let outcome = compile_after(&prelude, install, target, source);
        let Err(Error::Compile { log, .. }) = &outcome else { return outcome };
        let known = prelude.len();
        for definition in standard_names::missed_in(log) {
            if !prelude.contains(&definition) {
                prelude += &definition;
            }
        }
        if prelude.len() == known {
            return outcome;
        }
    }
}

fn compile_after(prelude: &str, install: &Install, target: Target, source: &Source) -> Result<Compiled> {
    let nvrtc = Nvrtc::of(install)?;
    let architecture = target.architecture(&nvrtc.known_architectures()?, source.arch_specific)?;
    // A driver refuses PTX from a newer compiler than its own, but accepts that compiler's machine code.
    let cubin = architecture.native && !source.relocatable;
    let arch_flag = format!("-arch={}_{}", if cubin { "sm" } else { "compute" }, architecture.name);
    let prelude_flag = (!prelude.is_empty()).then(|| format!("--pre-include={PRELUDE}"));
    let flags = CStrings::new(source, [arch_flag].into_iter().chain(prelude_flag).chain(flags(install, source)))?;

    let program = Program::new(nvrtc, source, prelude)?;
    // SAFETY: the program is alive, and the array holds that many strings.
    let status = unsafe { (nvrtc.compile)(program.handle, flags.pointers.len() as c_int, flags.as_ptr()) };
    // CUDA 12.9 says this of every kernel for a GPU before Turing. No change to the source would silence it.
    let about_source = |line: &&str| !line.starts_with("nvrtc: warning: Architectures prior to");
    let log = program.text(nvrtc.log)?.lines().filter(about_source).collect::<Vec<_>>().join("\n").trim().to_owned();
    if matches!(status, COMPILATION_FAILED | INVALID_OPTION) {
        return Err(Error::Compile { name: source.name.clone(), log });
    }
    nvrtc.check(status)?;
    let image = if cubin { Image::Cubin(program.bytes(nvrtc.cubin)?) } else { Image::Ptx(program.text(nvrtc.ptx)?) };
    Ok(Compiled { image, log })
}
