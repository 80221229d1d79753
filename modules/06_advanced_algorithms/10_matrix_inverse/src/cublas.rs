//! The baseline. cuBLAS sees our matrices transposed, which does no harm: the inverses come out transposed too.

use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut};
use lesson::{Library, Output, Result, Run, Step};

const MATINV: Step = Step::new("cublasSmatinvBatched").needs(&[Library::Cublas]).baseline();

pub fn compare(run: &mut Run, a: &CudaSlice<f32>, inverse: &mut Output<f32>, n: usize) -> Result<()> {
    if !run.step(MATINV)? {
        return Ok(());
    }
    let batch = a.len() / (n * n);
    if n > 32 || i32::try_from(batch).is_err() || run.data() == "singular" {
        run.skip("takes fewer than 2³¹ invertible matrices, with N up to 32");
        return Ok(());
    }
    let stream = run.stream();
    let blas = CudaBlas::new(stream.clone())?;
    // It takes a list of the matrices' addresses.
    let list = |start: u64| {
        let addresses: Vec<u64> = (0..batch).map(|i| start + (i * n * n * size_of::<f32>()) as u64).collect();
        stream.clone_htod(&addresses)
    };
    let sources = list(a.device_ptr(&stream).0)?;
    let mut targets = None;
    let mut info = stream.alloc_zeros::<i32>(batch)?;
    run.check_and_time(inverse, |inverse| -> Result<()> {
        let (start, _writing) = inverse.device_ptr_mut(&stream);
        // The first call is checked and not timed, and the output does not move.
        let targets = match &targets {
            Some(targets) => targets,
            None => &*targets.insert(list(start)?),
        };
        let (from, to) = (sources.device_ptr(&stream).0, targets.device_ptr(&stream).0);
        let (info, n) = (info.device_ptr_mut(&stream).0, n as i32);
        // SAFETY: both lists name `batch` matrices of order n, and `info` has an element for each.
        unsafe { sys::cublasSmatinvBatched(*blas.handle(), n, from as _, n, to as _, n, info as _, batch as i32) }
            .result()?;
        Ok(())
    })
}
