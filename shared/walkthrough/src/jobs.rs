//! A matrix addition, a softmax and a matrix product.

use cuda_kernels::{Gpu, View, ViewMut};
use cudarc::cublas::CudaBlas;
use cudarc::driver::CudaSlice;
use half::f16;
use lesson::gemm::{Gemm, transposed, truncating_roundoff};
use lesson::{Expected, Library, Operation, Output, Result, Run, Step, Work, grid, parallel, reference};

/// The row of the course's own kernel.
pub const OURS: Step = Step::new("cuda_kernels");
const CUBLAS: Step = Step::new("cublasGemmEx").needs(&[Library::Cublas]).baseline();

/// The course's library, on the stream that is timed.
pub fn library(run: &Run) -> Result<Gpu> {
    Ok(Gpu::on_stream(&run.stream())?.fetching_compiler())
}

/// c = a + b.
pub struct Add {
    /// Rows and columns.
    pub shape: [usize; 2],
    /// The terms.
    pub inputs: [CudaSlice<f32>; 2],
    /// Their sum.
    pub c: Output<f32>,
}

/// The operation `add`, with the rows that `tool` runs.
pub fn add(tool: fn(&mut Run, &mut Add) -> Result<()>) -> Operation<2> {
    let body = move |run: &mut Run, shape: [usize; 2]| {
        grid::as_ints(shape)?;
        let (a, b, stream) = (run.input::<f32>("a", shape)?, run.input::<f32>("b", shape)?, run.stream());
        let c = run.output("c", shape, Expected::exact(parallel::map(a.len(), |i| a[i] + b[i])))?;
        let mut job = Add { shape, inputs: [stream.clone_htod(&a)?, stream.clone_htod(&b)?], c };
        run.work(Work::bytes(3 * size_of_val(&a[..])));
        tool(run, &mut job)?;
        if run.step(OURS)? {
            let (gpu, [a, b]) = (library(run)?, &job.inputs);
            let (a, b) = (View::new(a, shape)?, View::new(b, shape)?);
            run.check_and_time(&mut job.c, |c| cuda_kernels::add(a, b).run(&gpu, ViewMut::new(c, shape)?))?;
        }
        run.copy_baseline()
    };
    let operation = Operation::new("RxC", body).named("add").input::<f32>("a", "RxC").input::<f32>("b", "RxC");
    operation.output::<f32>("c", "RxC").on_gpu([[8192, 8192]]).on_emulator([[64, 96]]).edges([[1, 1], [67, 131]])
}

/// y = softmax(x), along each row.
pub struct Softmax {
    /// Rows and columns.
    pub shape: [usize; 2],
    /// The logits.
    pub x: CudaSlice<f32>,
    /// The probabilities.
    pub y: Output<f32>,
}

lesson::data_kinds!(Logits { Peaks = "peaks" });

/// The operation `softmax`, with the rows that `tool` runs.
pub fn softmax(tool: fn(&mut Run, &mut Softmax) -> Result<()>) -> Operation<2> {
    let body = move |run: &mut Run, shape @ [_, cols]: [usize; 2]| {
        grid::as_ints(shape)?;
        let mut x = run.input::<f32>("x", shape)?;
        let has_peaks = run.kind()? == Some(Logits::Peaks);
        if has_peaks {
            // One in each row, in another place each time. A maximum that misses it overflows.
            x.chunks_mut(cols).enumerate().for_each(|(row, x)| x[cols - 1 - row * 37 % cols] = 200.0);
        }
        let is_noise = !has_peaks && run.file("x").is_none();
        let y = run.output("y", shape, references::softmax::forward(&x, cols, is_noise, false))?;
        let mut job = Softmax { shape, x: run.stream().clone_htod(&x)?, y };
        run.work(Work::bytes(2 * job.x.num_bytes()));
        tool(run, &mut job)?;
        if run.step(OURS)? {
            let (gpu, x) = (library(run)?, View::new(&job.x, shape)?);
            run.check_and_time(&mut job.y, |y| cuda_kernels::softmax(x).run(&gpu, ViewMut::new(y, shape)?))?;
        }
        run.copy_baseline()
    };
    let operation = Operation::new("RxC", body).named("softmax").input::<f32>("x", "RxC").output::<f32>("y", "RxC");
    operation.on_gpu([[16384, 4096]]).on_emulator([[8, 1024]]).edges([[1, 1]]).edges([([35, 1301], Logits::Peaks)])
}

/// c = a · bᵀ, with sums in `f32`.
pub struct Matmul {
    /// m, n and k.
    pub size: [usize; 3],
    /// a, of m × k, and b, of n × k.
    pub inputs: [CudaSlice<f16>; 2],
    /// Their product.
    pub c: Output<f16>,
}

/// The operation `matmul`, with the rows that `tool` runs.
pub fn matmul(tool: fn(&mut Run, &mut Matmul) -> Result<()>) -> Operation<3> {
    let body = move |run: &mut Run, size @ [m, n, k]: [usize; 3]| {
        grid::as_ints(size)?;
        let (a, b, stream) = (run.input::<f16>("a", [m, k])?, run.input::<f16>("b", [n, k])?, run.stream());
        let expected = reference::matmul(&a, &transposed(&b, [n, k]), size).with_roundoff(truncating_roundoff(k));
        let inputs = [stream.clone_htod(&a)?, stream.clone_htod(&b)?];
        let mut job = Matmul { size, inputs, c: run.output("c", [m, n], expected)? };
        run.work(Work::flops(2 * m * n * k, size_of::<f16>() * (m * k + n * k + m * n)));
        tool(run, &mut job)?;
        let [a, b] = &job.inputs;
        if run.step(OURS)? {
            let (gpu, a, b) = (library(run)?, View::new(a, [m, k])?, View::new(b, [n, k])?);
            run.check_and_time(&mut job.c, |c| cuda_kernels::matmul(a, b.t()).run(&gpu, ViewMut::new(c, [m, n])?))?;
        }
        if run.step(CUBLAS)? {
            let (blas, gemm) = (CudaBlas::new(stream)?, Gemm { size, is_transposed: [false, true] });
            run.check_and_time(&mut job.c, |c| gemm.by_cublas(&blas, a, b, c))?;
        }
        Ok(())
    };
    let operation = Operation::new("MxNxK", body).named("matmul").input::<f16>("a", "MxK").input::<f16>("b", "NxK");
    let operation = operation.output::<f16>("c", "MxN").on_gpu([[4096; 3]]).on_emulator([[128, 128, 64]]);
    // Rows that are aligned to nothing; and to 16 bytes, in tiles that every edge cuts short.
    operation.edges([[67, 61, 65]]).exact_at([[131, 72, 200]])
}
