//! cuBLAS's two ways to invert a batch. It sees our matrices transposed, which does no harm: the inverses come out
//! transposed too.

use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, DevicePtr};
use lesson::{Error, Expected, Library, Output, Outputs, Result, Run, Step};

const MATINV: Step = Step::new("matinvBatched").needs(&[Library::Cublas]);
const FACTORISE_AND_INVERT: Step = Step::new("getrf+getriBatched").needs(&[Library::Cublas]).baseline();

pub fn compare(run: &mut Run, a: &CudaSlice<f32>, inverse: &mut Output<f32>, n: usize) -> Result<()> {
    for (step, factorises) in [(MATINV, false), (FACTORISE_AND_INVERT, true)] {
        if !run.step(step)? {
            continue;
        } else if run.kind()? == Some(crate::Matrices::Singular) {
            run.skip("leaves the inverse of a singular matrix undefined");
        } else if i32::try_from(a.len()).is_err() {
            run.skip("is run on fewer than 2³¹ entries only");
        } else if n > 32 && !factorises {
            run.skip("needs N to be 32 at most");
        } else {
            invert(run, a, inverse, n, factorises)?;
        }
    }
    Ok(())
}

fn invert(run: &mut Run, a: &CudaSlice<f32>, inverse: &mut Output<f32>, n: usize, factorises: bool) -> Result<()> {
    let (stream, batch) = (run.stream(), a.len() / (n * n));
    let blas = CudaBlas::new(stream.clone())?;
    // It takes lists of the matrices' addresses.
    let list = |matrices: &CudaSlice<f32>| {
        let start = matrices.device_ptr(&stream).0;
        stream.clone_htod(&(0..batch).map(|i| start + (i * n * n * size_of::<f32>()) as u64).collect::<Vec<_>>())
    };
    // The factors overwrite their matrices, so those are restored before each launch, off the clock.
    let are_finite = |factors: &[f32]| match factors.iter().all(|factor| factor.is_finite()) {
        true => Ok(0.0),
        false => Err(Error::failure("a factor is not finite")),
    };
    let mut work = run.in_place("factors", [a.len()], &stream.clone_dtoh(a)?, Expected::judged_by(are_finite))?;
    let (pivots, info) = (stream.alloc_zeros::<i32>(batch * n)?, stream.alloc_zeros::<i32>(batch)?);
    let (sources, targets) = (list(work.buffers())?, list(inverse.buffers())?);

    run.check_and_time_with(inverse, &mut work, || -> Result<()> {
        let [from, to] = [&sources, &targets].map(|list| list.device_ptr(&stream).0);
        let [pivots, info] = [&pivots, &info].map(|array| array.device_ptr(&stream).0 as *mut i32);
        let (handle, n, batch) = (*blas.handle(), n as i32, batch as i32);
        if factorises {
            // SAFETY: both lists name `batch` matrices of order n, for each of which there are n pivots and an `info`.
            unsafe {
                sys::cublasSgetrfBatched(handle, n, from as _, n, pivots, info, batch).result()?;
                sys::cublasSgetriBatched(handle, n, from as _, n, pivots, to as _, n, info, batch).result()?;
            }
        } else {
            // SAFETY: as above.
            unsafe { sys::cublasSmatinvBatched(handle, n, from as _, n, to as _, n, info, batch) }.result()?;
        }
        Ok(())
    })
}
