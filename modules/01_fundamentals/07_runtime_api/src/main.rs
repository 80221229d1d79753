//! One job in the two ways to drive a GPU: the runtime API of the books, and the driver API of this course.

mod with_cudarc;

use std::process::ExitCode;

use lesson::{Error, Expected, Operation, Result, Run, Rung, Step, Work, grid, parallel};

const TEXTBOOK: Step = Step::new("textbook").built_from(lesson::source!("textbook.cu"));
const CUDARC: Rung = lesson::rung!("saxpy.cu").named("cudarc").baseline();
const A: f32 = 2.0;

/// `saxpy_on_device` in textbook.cu, which returns a `cudaError_t`.
type SaxpyOnDevice = unsafe extern "C" fn(a: f32, x: *const f32, y: *mut f32, n: i32) -> i32;

fn main() -> ExitCode {
    let operation = Operation::new("N", saxpy).input::<f32>("x", "N").input::<f32>("y", "N").output::<f32>("y", "N");
    lesson::run!(operation.on_gpu([[1 << 24]]).on_emulator([[1 << 14]]).edges([[1], [255], [256], [257], [10007]]))
}

fn saxpy(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let [count] = grid::as_ints([n])?;
    let (x, first_y) = (run.input::<f32>("x", [n])?, run.input::<f32>("y", [n])?);
    // Doubling is exact, so the result is the same whether or not the compiler fuses the multiply and the add.
    let expected = || Expected::exact(parallel::map(n, |i| A.mul_add(x[i], first_y[i])));
    let (stream, mut y) = (run.stream(), run.host_output("y", [n], expected())?);
    run.work(Work::bytes(3 * size_of_val(&x[..])));
    run.solve(&[("x", &x), ("y", &first_y), ("a", &A)], &mut run.in_place("y", [n], &first_y, expected())?)?;

    if run.step(TEXTBOOK)? {
        // SAFETY: that is the type which the C++ declares.
        let saxpy_on_device: SaxpyOnDevice = unsafe { run.symbol("saxpy_on_device") }?;
        run.check_and_time(&mut y, |y| {
            y.copy_from_slice(&first_y);
            // SAFETY: both arrays hold that many floats.
            match unsafe { saxpy_on_device(A, x.as_ptr(), y.as_mut_ptr(), count) } {
                0 => Ok(()),
                code => Err(Error::failure(format!("the runtime returned error {code}"))),
            }
        })?;
    }

    let Some(kernel) = run.rung(CUDARC)? else { return Ok(()) };
    run.check_and_time(&mut y, |y| {
        y.copy_from_slice(&first_y);
        with_cudarc::saxpy_on_device(&stream, &kernel, A, &x, y)
    })
}
