//! cuSPARSE's SpMM as the baseline: the fastest of its algorithms for CSR, prepared before it is timed.

use std::ffi::c_void;

use cuda_kernels::{Array, Gpu, ViewMut};
use cudarc::cusparse::sys::cudaDataType::CUDA_R_32F;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as AS_IT_IS;
use cudarc::cusparse::sys::{self, cusparseSpMMAlg_t};
use formats::Csr;
use lesson::{Library, Output, Result, Run, Step, cusparse_descriptors as describe};

const ALGORITHMS: [(&str, cusparseSpMMAlg_t); 3] = [
    ("CSR_ALG1", cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG1),
    ("CSR_ALG2", cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG2),
    ("CSR_ALG3", cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG3),
];

struct Handle(sys::cusparseHandle_t);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        unsafe { sys::cusparseDestroy(self.0) };
    }
}

pub fn baseline(run: &mut Run, gpu: &Gpu, graph: &Csr, x: &Array<f32>, y: &mut Output<f32>) -> Result<()> {
    if !run.step(Step::new("cusparse").needs(&[Library::Cusparse]).baseline())? {
        return Ok(());
    }
    let (shape, edges) = ([x.shape()[0], x.shape()[1]], [graph.values.len()]);
    let [one, zero]: [*const c_void; 2] = [&1.0_f32, &0.0].map(|scale| std::ptr::from_ref(scale).cast());
    let (handle, offsets) = (Handle(cudarc::cusparse::result::create()?), gpu.upload(&graph.offsets, [shape[0] + 1])?);
    let (columns, values) = (gpu.upload(&graph.columns, edges)?, gpu.upload(&graph.values, edges)?);
    let (x, for_trials) = (describe::dense(shape, x.address())?, gpu.zeros::<f32>(shape)?);
    // SAFETY: the stream outlives the handle.
    unsafe { sys::cusparseSetStream(handle.0, gpu.stream().cu_stream().cast()) }.result()?;
    macro_rules! call {
        ($function:ident, $algorithm:expr, $a:expr, $y:expr, $last:expr) => {{
            let (a, y, last) = ($a.raw, describe::dense(shape, $y)?, $last);
            // SAFETY: the descriptors match their arrays, which outlive the call, and a workspace is as large as asked.
            unsafe {
                sys::$function(handle.0, AS_IT_IS, AS_IT_IS, one, a, x.raw, zero, y.raw, CUDA_R_32F, $algorithm, last)
            }
            .result()?
        }};
    }

    let mut ways = Vec::new();
    for (name, algorithm) in ALGORITHMS {
        let (a, mut bytes) =
            (describe::csr(graph.shape, edges[0], [offsets.address(), columns.address(), values.address()])?, 0);
        call!(cusparseSpMM_bufferSize, algorithm, a, for_trials.address(), &raw mut bytes);
        let workspace = gpu.zeros::<u8>([bytes])?;
        call!(cusparseSpMM_preprocess, algorithm, a, for_trials.address(), workspace.address() as _);
        ways.push((name, (algorithm, a, workspace)));
    }
    let multiply = |(algorithm, a, workspace): &(_, describe::Descriptor<_>, Array<u8>), y: u64| -> Result<()> {
        call!(cusparseSpMM, *algorithm, a, y, workspace.address() as _);
        Ok(())
    };
    let best = application::fastest(run, ways, |way| multiply(way, for_trials.address()))?;
    run.check_and_time(y, |y| multiply(&best, ViewMut::new(y, shape)?.address()))
}
