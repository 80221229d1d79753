//! CUTLASS: the parts of a fast GEMM as C++ templates, which nvcc builds for the types and the epilogue that you name.

mod cutlass;
mod fused;

use std::ffi::{CStr, c_char};
use std::process::ExitCode;

use cudarc::driver::sys::CUstream;
use cutlass::{address, build, check, gemm};
use lesson::report::Status;
use lesson::{Result, Run, SourceFile, Step, source};
use toolkit::Source;
use walkthrough::{Matmul, Softmax};

const CUTE: Step = Step::new("cute").written_in(source!("3_cute.cu"));
const LAYOUTS: SourceFile = source!("layouts.cu");

/// As in 3_cute.cu.
const THREADS: usize = 256;
const MOST_FOR_EACH_THREAD: usize = 128;

fn main() -> ExitCode {
    lesson::run!(walkthrough::matmul(matmul), fused::operation(), walkthrough::softmax(softmax))
}

fn matmul(run: &mut Run, Matmul { size, inputs, c }: &mut Matmul) -> Result<()> {
    gemm(run, *size, inputs, None, c)?;
    // The drawing is the same at every size. A row that has passed shows that CUTLASS is there.
    if run.is_first_case() && run.rows().iter().any(|row| row.status == Status::Pass) {
        build(run, Source::new(LAYOUTS.name, LAYOUTS.text))?;
        // SAFETY: that is its declaration, and its string lasts until the next call.
        let drawing = unsafe { CStr::from_ptr(run.symbol::<unsafe extern "C" fn() -> *const c_char>("drawing")?()) };
        run.note(drawing.to_string_lossy());
    }
    Ok(())
}

fn softmax(run: &mut Run, Softmax { shape: [rows, columns], x, y }: &mut Softmax) -> Result<()> {
    let each = columns.div_ceil(THREADS).next_power_of_two().max(8);
    if !run.step(CUTE)? {
        return Ok(());
    } else if each > MOST_FOR_EACH_THREAD {
        run.skip(format!("it keeps a row in registers, which hold {} columns", THREADS * MOST_FOR_EACH_THREAD));
        return Ok(());
    }
    build(run, run.step_source()?.flag(format!("-DEACH={each}")))?;
    // SAFETY: that is its declaration.
    let softmax =
        unsafe { run.symbol::<unsafe extern "C" fn(u64, u64, i32, i32, CUstream) -> *const c_char>("softmax") }?;
    let (stream, rows, columns) = (run.stream(), *rows as i32, *columns as i32);
    // SAFETY: both arrays have that shape, and the result is null or a constant string.
    run.check_and_time(y, |y| unsafe { check(softmax(address(x), address(y), rows, columns, stream.cu_stream())) })
}
