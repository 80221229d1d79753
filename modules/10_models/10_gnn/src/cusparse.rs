//! cuSPARSE's SpMM as the baseline: each of its algorithms for CSR, prepared before it is timed.

use std::ffi::c_void;

use cuda_kernels::{Array, Gpu, ViewMut};
use cudarc::cusparse::sys::cudaDataType::CUDA_R_32F;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as AS_IT_IS;
use cudarc::cusparse::sys::{self, cusparseSpMMAlg_t};
use formats::Csr;
use lesson::{Library, Output, Result, Run, Step, cusparse_descriptors as describe};

const ALGORITHMS: [(&str, cusparseSpMMAlg_t); 3] = [
    ("cusparse_alg1", cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG1),
    ("cusparse_alg2", cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG2),
    ("cusparse_alg3", cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG3),
];

struct Handle(sys::cusparseHandle_t);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        unsafe { sys::cusparseDestroy(self.0) };
    }
}

pub fn baselines(run: &mut Run, gpu: &Gpu, graph: &Csr, x: &Array<f32>, y: &mut Output<f32>) -> Result<()> {
    let (shape, edges) = ([x.shape()[0], x.shape()[1]], [graph.values.len()]);
    let [one, zero]: [*const c_void; 2] = [&1.0_f32, &0.0].map(|scale| std::ptr::from_ref(scale).cast());
    for (name, algorithm) in ALGORITHMS {
        if !run.step(Step::new(name).needs(&[Library::Cusparse]).baseline())? {
            continue;
        }
        let (handle, offsets) =
            (Handle(cudarc::cusparse::result::create()?), gpu.upload(&graph.offsets, [shape[0] + 1])?);
        let (columns, values) = (gpu.upload(&graph.columns, edges)?, gpu.upload(&graph.values, edges)?);
        let a = describe::csr(graph.shape, edges[0], [offsets.address(), columns.address(), values.address()])?;
        let (x, mut workspace) = (describe::dense(shape, x.address())?, None::<Array<u8>>);
        run.check_and_time(y, |y| -> Result<()> {
            let y = describe::dense(shape, ViewMut::new(y, shape)?.address())?;
            macro_rules! call {
                ($function:ident, $last:expr) => {
                    sys::$function(
                        handle.0, AS_IT_IS, AS_IT_IS, one, a.raw, x.raw, zero, y.raw, CUDA_R_32F, algorithm, $last,
                    )
                    .result()
                };
            }
            // SAFETY: the descriptors match their arrays, which outlive the call, and the workspace is as large as asked.
            unsafe {
                if workspace.is_none() {
                    let mut bytes = 0;
                    sys::cusparseSetStream(handle.0, gpu.stream().cu_stream().cast()).result()?;
                    call!(cusparseSpMM_bufferSize, &mut bytes)?;
                    call!(cusparseSpMM_preprocess, workspace.insert(gpu.zeros([bytes])?).address() as _)?;
                }
                Ok(call!(cusparseSpMM, workspace.as_ref().map_or(0, Array::address) as _)?)
            }
        })?;
    }
    Ok(())
}
