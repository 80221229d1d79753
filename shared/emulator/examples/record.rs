//! Runs the conformance cases on a real GPU.
//!
//! `record instructions > instructions.gpu.txt` and `record programs > programs.gpu.txt` make the recordings in
//! `tests/cases`. `record counters` only launches, for Nsight Compute to watch.

#[path = "../tests/suite/cases.rs"]
mod cases;

use std::error::Error;

use cases::Case;
use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};

fn run(case: &Case) -> Result<Vec<u8>, DriverError> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let kernel = context.load_module(case.ptx().into())?.load_function("k")?;
    let (input, mut output) = (stream.clone_htod(&case.input)?, stream.alloc_zeros::<u8>(cases::OUT_BYTES)?);
    let (grid, block, shared_mem_bytes) = case.shape();
    let config = LaunchConfig { grid_dim: grid.into(), block_dim: block.into(), shared_mem_bytes };
    // SAFETY: every case takes these two buffers, and stays inside them.
    unsafe { stream.launch_builder(&kernel).arg(&input).arg(&mut output).launch(config) }?;
    stream.clone_dtoh(&output)
}

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: it only tries to open the driver.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err("recording needs an NVIDIA GPU and its driver".into());
    }
    // Keeps the device's context alive between cases.
    let _context = CudaContext::new(0)?;
    let cases = match std::env::args().nth(1).as_deref() {
        Some("instructions") => cases::instructions(),
        Some("programs") => cases::kernels("programs.cu"),
        Some("counters") => {
            return Ok(cases::kernels("counters.cu").iter().try_for_each(|case| run(case).map(drop))?);
        }
        _ => return Err("usage: record instructions|programs|counters".into()),
    };
    for (case, output) in cases.iter().zip(cases::each(&cases, run)) {
        println!("{}\t{}", case.name, case.summary(&output?));
    }
    Ok(())
}
