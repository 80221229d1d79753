//! The integer product, C = A · Bᵀ, which must be exact.

use cudarc::cublas::CudaBlas;
use cudarc::driver::CudaSlice;
use lesson::gemm::Gemm;
use lesson::{Error, Expected, Library, Result, Run, Work, parallel, reference, rung};
use tensor_cores::launch::{self, HEADERS, Loop, LoopRung};
use tensor_cores::yardsticks::transposed;

const DP4A: LoopRung = LoopRung::new(rung!("1_dp4a.cu").headers(&HEADERS).needs(6, 1), Loop::Plain);
pub const MMA_SYNC: LoopRung = LoopRung::new(rung!("2_mma_sync.cu").headers(&HEADERS), Loop::Mma);
const HOPPER: LoopRung = LoopRung::new(rung!("3_hopper.cu").headers(&HEADERS), Loop::Hopper);

lesson::data_kinds!(pub Values { Largest = "largest" });

pub fn run(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    launch::check_size(size)?;
    let (mut a, mut b) = (run.input::<i8>("a", [m, k])?, run.input::<i8>("b", [n, k])?);
    if run.kind()? == Some(Values::Largest) {
        a[..k].fill(i8::MIN);
        b[..k].fill(i8::MIN);
        b[0] = i8::MAX;
        a[0] = i8::MAX;
    }
    let expected = Expected::exact(exact(&a, &b, size)?);

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = run.output("c", [m, n], expected)?;

    run.work(Work::flops(2 * m * n * k, m * k + n * k + size_of::<i32>() * m * n));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    for step in [DP4A, MMA_SYNC, HOPPER] {
        let Some(kernel) = run.rung(step.rung)? else { continue };
        // SAFETY: the kernel is this step's, or the user's file with the same parameters.
        run.check_and_time(&mut c, |c| unsafe { step.launch(&kernel, &stream, (&a, &b), c, size, &[]) })?;
    }
    if let Some(cublas) = Cublas::start(run, size)? {
        run.check_and_time(&mut c, |c| cublas.multiply(&a, &b, c))?;
    }
    Ok(())
}

/// A · Bᵀ in `f64`.
pub fn on_cpu<T: Copy + Into<f64> + Send + Sync>(a: &[T], b: &[T], size @ [_, n, k]: [usize; 3]) -> Vec<f64> {
    let [a, b] = [a, &transposed(b, [n, k])].map(|values| parallel::map(values.len(), |i| values[i].into()));
    reference::product(&a, &b, size)
}

/// The kernels' sums wrap, so they are right whenever the result fits, even if a partial sum did not.
pub fn exact(a: &[i8], b: &[i8], size: [usize; 3]) -> Result<Vec<i32>> {
    // These sums stay far below 2^53, so `f64` makes no error.
    let sums = on_cpu(a, b, size);
    match sums.iter().find(|&&sum| f64::from(sum as i32) != sum) {
        Some(sum) => Err(Error::input(format!("the integer product holds {sum}, which does not fit in 32 bits"))),
        None => Ok(parallel::map(sums.len(), |i| sums[i] as i32)),
    }
}

/// The baseline, at one size.
pub struct Cublas {
    blas: CudaBlas,
    size: [usize; 3],
}

impl Cublas {
    /// Starts its row. `None` means that it is not to run.
    pub fn start(run: &mut Run, size @ [_, n, k]: [usize; 3]) -> Result<Option<Self>> {
        if !run.step(lesson::Step::new("cublasGemmEx").needs(&[Library::Cublas]).baseline())? {
            return Ok(None);
        } else if n % 4 != 0 || k % 4 != 0 {
            run.skip("cuBLAS multiplies INT8 only if N and K are multiples of 4");
            return Ok(None);
        }
        Ok(Some(Self { blas: CudaBlas::new(run.stream())?, size }))
    }

    pub fn multiply(&self, a: &CudaSlice<i8>, b: &CudaSlice<i8>, c: &mut CudaSlice<i32>) -> Result<()> {
        Gemm { size: self.size, is_transposed: [false, true] }.by_cublas(&self.blas, a, b, c)
    }
}
