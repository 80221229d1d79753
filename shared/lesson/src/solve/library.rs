//! Builds a user's file with nvcc, and calls its `solve`.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cudarc::driver::CudaContext;
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use toolkit::Source;

use super::{Signature, crash};
use crate::run::debug_build;
use crate::{Error, Result, SourceFile, kernel};

const SUPPORT: SourceFile = crate::source!("solve_call.cuh");
/// What the compiler's messages call the lines that we add to the user's.
const OUR_CALL: &str = "the lesson's call of solve";

type Call = unsafe extern "C" fn(pointers: *const u64, dimensions: *const i32) -> *const c_char;

/// Whether `source` has a host function called `solve`. A kernel or a device function of that name is something else.
pub(crate) fn is_defined_in(source: &Source) -> bool {
    let code = crate::signature::without_comments(source.text());
    let words = code.replace('(', " ( ").split_whitespace().collect::<Vec<_>>().join(" ");
    let is_host_code = words.contains("<<<") || !words.contains("__global__");
    words.match_indices(" solve (").any(|(at, _)| {
        let head = words[..at].rsplit([';', '{', '}']).next().unwrap_or_default();
        let is_on_device = head.contains("__global__") || head.contains("__device__");
        head.ends_with("void") && !is_on_device && (is_host_code || head.contains("extern"))
    })
}

/// A user's file, loaded for good: unloading a library that has used CUDA is not safe.
#[derive(Clone)]
pub(crate) struct Library {
    call: Call,
    end_call: unsafe extern "C" fn(),
    pub signature: Signature,
    /// The file's text, which names its kernels' parameters.
    pub text: &'static str,
    source: Source,
    debug_build: Arc<OnceLock<Option<Self>>>,
}

impl Library {
    /// On the emulator, a debug build is made beside it, so that it is in the compiler's cache when it is wanted.
    pub fn build(source: &Source, signature: Signature, context: &CudaContext, is_emulated: bool) -> Result<Self> {
        let path = std::thread::scope(|scope| {
            if let Some(debug) = unoptimised(source).filter(|_| is_emulated) {
                let signature = &signature;
                scope.spawn(move || Self::compile(&debug, signature, context));
            }
            Self::compile(source, &signature, context)
        })?;
        Self::load(&path, source, signature)
    }

    fn compile(source: &Source, signature: &Signature, context: &CudaContext) -> Result<PathBuf> {
        let call = format!(
            "extern \"C\" const char* lesson_call_solve(void** lesson_pointers, const int* lesson_dimensions) {{\n\
             return lesson_solve::guarded([&] {{ solve(\n    {}); }});\n}}\n",
            signature.arguments()
        );
        let mut whole = source.clone().followed_by(OUR_CALL, &call).header(SUPPORT.name, SUPPORT.text);
        whole =
            whole.flag(format!("--pre-include={}", SUPPORT.name)).flag("-Xlinker=--wrap=exit,--wrap=cudaDeviceReset");
        if kernel::compute_capability(context)? == (9, 0) {
            whole = whole.arch_specific();
        }
        let toolkit = kernel::toolkit_for(context)?;
        let built = toolkit.build_host_library(&whole).or_else(|error| match error.to_string() {
            // Its kernels launch kernels.
            log if log.contains("requires separate compilation") => toolkit.build_host_library(&whole.relocatable()),
            _ => Err(error),
        });
        built.map_err(|error| match error.to_string() {
            log if is_about_our_call(&log) => Error::input(format!(
                "solve in {} does not take this operation's arguments. Declare it as\n  {}",
                source.name(),
                signature.declaration("  ")
            )),
            _ => error.into(),
        })
    }

    fn load(path: &Path, source: &Source, signature: Signature) -> Result<Self> {
        crash::listen();
        let cannot_load = |error: libloading::Error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            match cause.split_once("undefined symbol: ") {
                Some((_, symbol)) => Error::input(format!(
                    "{} uses {symbol}, which nothing defines. Only the CUDA runtime is linked, and not cuBLAS or its kin",
                    source.name()
                )),
                None => Error::unavailable(format!("cannot load {}: {cause}", source.name())),
            }
        };
        let (call, end_call) = open(path).map_err(cannot_load)?;
        Ok(Self {
            call,
            end_call,
            signature,
            text: source.text().to_owned().leak(),
            source: source.clone(),
            debug_build: Arc::default(),
        })
    }

    /// The same file without optimisation.
    pub(super) fn debug_build(&self, context: &CudaContext) -> Option<Self> {
        let build = |source| Self::build(&source, self.signature.clone(), context, false).ok();
        self.debug_build.get_or_init(|| unoptimised(&self.source).and_then(build)).clone()
    }

    /// # Safety
    /// The arguments must be those of its signature. What the user's code does with them is the user's affair.
    pub(super) unsafe fn call(&self, pointers: &[u64], dimensions: &[i32], is_emulated: bool) -> Result<()> {
        // SAFETY: the caller's promise. The result is null or a C string, which lasts until the next call.
        let reason = unsafe {
            let reason = crash::watching(|| (self.call)(pointers.as_ptr(), dimensions.as_ptr()));
            reason.as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        // The emulator can say what was wrong with a launch, where a GPU has only a code.
        let cause = if is_emulated { cuda_emu::take_unchecked_error().or_else(cuda_emu::take_refusal) } else { None };
        // SAFETY: it takes no arguments.
        unsafe { (self.end_call)() };
        match (reason, cause) {
            (None, _) => Ok(()),
            (Some(reason), None) => Err(Error::failure(reason)),
            (Some(reason), Some(cause)) => Err(Error::failure(format!("{reason}\n{cause}"))),
        }
    }
}

/// `None` with Thrust or CUB, which would double a long build for code that is not the user's.
fn unoptimised(source: &Source) -> Option<Source> {
    let is_wanted = !["<thrust/", "<cub/"].iter().any(|include| source.text().contains(include));
    (is_wanted && debug_build::is_on()).then(|| source.clone().flag(debug_build::FLAG))
}

/// Whether the compiler's first error is in our lines, and so follows from no mistake in the user's.
fn is_about_our_call(log: &str) -> bool {
    let first = log.lines().find(|line| line.contains("): error"));
    first.is_some_and(|line| line.contains(OUR_CALL) || line.contains(SUPPORT.name))
}

fn open(path: &Path) -> Result<(Call, unsafe extern "C" fn()), libloading::Error> {
    // SAFETY: the user asked for this code to run, and both functions are declared so in it.
    unsafe {
        // Every symbol is bound at once, so that a missing one is an error now and not a crash later.
        let library = Box::leak(Box::new(crash::watching(|| unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL))?));
        Ok((*library.get("lesson_call_solve")?, *library.get("lesson_end_solve")?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_function_counts_as_solve() {
        let defines = |text: &str| is_defined_in(&Source::new("a.cu", text));
        assert!(defines("__global__ void k() {}\nextern \"C\" void\nsolve (float* y) { launch(k); }"));
        assert!(defines("__global__ void k() {}\nextern \"C\" {\nvoid solve(float* y) { k<<<1, 1>>>(); }\n}"));
        assert!(!defines("extern \"C\" __global__ void solve(float* y) {}"));
        assert!(!defines("__device__ inline void solve(float& x) {}\nextern \"C\" __global__ void k() { solve(x); }"));
        assert!(!defines("// extern \"C\" void solve(float* y)\n/* extern \"C\" void solve(int n) */ void resolve();"));
    }
}
