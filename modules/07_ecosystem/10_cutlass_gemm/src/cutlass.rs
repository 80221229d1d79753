//! Finds CUTLASS's headers, builds a file against them, and calls it.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use cudarc::driver::sys::CUstream;
use cudarc::driver::{CudaSlice, DevicePtr};
use half::f16;
use lesson::{Error, Output, Result, Run, Step, source};
use toolkit::Source;
use walkthrough::tool;

const AMPERE: Step = Step::new("ampere").written_in(source!("1_ampere.cu"));
const HOPPER: Step = Step::new("hopper").written_in(source!("2_hopper.cu"));

/// A checkout of CUTLASS, to use in place of the wheel.
const VARIABLE: &str = "CUTLASS_PATH";

type Gemm = unsafe extern "C" fn(u64, u64, u64, u64, i32, i32, i32, CUstream) -> *const c_char;

static HEADERS: LazyLock<Result<PathBuf>> = LazyLock::new(|| {
    let in_wheel = || {
        let find = "import importlib.util as u; print(u.find_spec('cutlass_library').submodule_search_locations[0])";
        let output =
            Command::new(tool::python()).args(["-c", find]).output().ok().filter(|ran| ran.status.success())?;
        Some(Path::new(OsStr::from_bytes(output.stdout.trim_ascii_end())).join("source"))
    };
    let root = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from).or_else(in_wheel);
    let missing = || {
        Error::unavailable(format!(
            "needs CUTLASS; `pip install nvidia-cutlass==4.2.0.0` installs it, or {VARIABLE} names a checkout"
        ))
    };
    let headers = root.ok_or_else(missing)?.join("include");
    let is_there = headers.join("cutlass/cutlass.h").is_file();
    let empty = || Error::unavailable(format!("needs CUTLASS, and {} lacks cutlass/cutlass.h", headers.display()));
    headers.canonicalize().ok().filter(|_| is_there).ok_or_else(empty)
});

/// Makes `source`'s functions the run's symbols. The first build takes up to a minute, and is cached.
pub fn build(run: &mut Run, source: Source) -> Result<()> {
    let headers = HEADERS.as_ref().map_err(Clone::clone)?;
    // CUTLASS's assertions would keep ptxas from overlapping its wgmmas.
    let flags = ["-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG"];
    run.build_against(&flags.into_iter().fold(source, Source::flag), headers)
}

/// Runs both GEMMs. With a `bias` they are built with the fused epilogue.
pub fn gemm(
    run: &mut Run,
    size @ [_, n, k]: [usize; 3],
    [a, b]: &[CudaSlice<f16>; 2],
    bias: Option<&CudaSlice<f16>>,
    c: &mut Output<f16>,
) -> Result<()> {
    let (capability, alignment) = (tool::capability(run)?, if n % 8 + k % 8 == 0 { 8 } else { 1 });
    for (step, is_hopper) in [(AMPERE, false), (HOPPER, true)] {
        if !run.step(step)? {
            continue;
        } else if is_hopper && capability != 90 {
            run.skip("needs compute capability 9.0; --card h100 emulates it");
        } else if capability < 80 {
            run.skip("needs compute capability 8.0 or later; --card a100 emulates it");
        } else if is_hopper && alignment < 8 {
            run.skip("a tensor copy takes only rows of a multiple of 16 bytes");
        } else {
            let source = run.step_source()?.flag(format!("-DALIGNMENT={alignment}"));
            let source = if bias.is_some() { source.flag("-DFUSED") } else { source };
            build(run, if is_hopper { source.arch_specific() } else { source })?;
            // SAFETY: both files declare it so.
            let (gemm, stream, [m, n, k]) =
                (unsafe { run.symbol::<Gemm>("gemm") }?, run.stream(), size.map(|n| n as i32));
            let (a, b, bias) = (address(a), address(b), bias.map_or(0, address));
            // SAFETY: the arrays have these sizes, and the result is null or a constant string.
            run.check_and_time(c, |c| unsafe { check(gemm(a, b, bias, address(c), m, n, k, stream.cu_stream())) })?;
        }
    }
    Ok(())
}

/// For a launch on the array's own stream.
pub fn address<T>(array: &CudaSlice<T>) -> u64 {
    array.device_ptr(array.stream()).0
}

/// # Safety
/// `problem` must be null or a C string.
pub unsafe fn check(problem: *const c_char) -> Result<()> {
    if problem.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    Err(Error::failure(format!("CUTLASS says: {}", unsafe { CStr::from_ptr(problem) }.to_string_lossy())))
}
