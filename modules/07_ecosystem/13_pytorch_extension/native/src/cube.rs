//! The smallest operator, step 2 of 3: its launch. One line in operators.rs leads here.

use cuda_kernels::{Error, Gpu, Result, View, ViewMut};
use cuda_kernels_runtime::{Program, SourceFile, grid};
use cudarc::driver::PushKernelArg;

const CUBE: Program = Program::new(SourceFile::new("cube.cu", include_str!("cube.cu")));

pub fn cube(gpu: &Gpu, x: View<f32>, y: ViewMut<f32>) -> Result<()> {
    let n = x.len();
    if n == 0 {
        return Ok(());
    } else if y.len() != n || (n > 1 && [x.strides(), y.strides()] != [[1]; 2]) {
        return Err(Error::shape("cube takes two dense vectors of one length"));
    }
    let (kernel, config, x, y) = (gpu.load(&CUBE)?, grid::blocks(n.div_ceil(256), 256)?, x.address(), y.address());
    // SAFETY: the arguments match the kernel's, and both vectors hold n floats.
    unsafe { gpu.stream().launch_builder(&kernel).arg(&x).arg(&y).arg(&n).launch(config) }?;
    Ok(())
}
