//! A matrix-vector product as an expert would time it: described and analysed once, in cuSPARSE's quickest way.

use std::ffi::c_void;

use cudarc::cusparse::sys::cudaDataType::CUDA_R_32F;
use cudarc::cusparse::sys::cusparseSpMVAlg_t::{
    self, CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2, CUSPARSE_SPMV_SELL_ALG1,
};
use cudarc::cusparse::sys::{self, cusparseDnVecDescr, cusparseSpMatDescr};
use cudarc::driver::CudaSlice;
use formats::Csr;
use lesson::cusparse_descriptors::{self as descriptors, Descriptor};
use lesson::{Error, Output, Outputs, Result, Run, Timer};

use crate::handle::{AS_IT_IS, ONE, ZERO};
use crate::{Cusparse, DeviceCsr};

/// The rows in a slice of sliced ELL, each of which is padded to its own longest row.
const SLICE: usize = 32;
/// Beyond this many times the entries, the padding cannot pay.
const MOST_PADDING: usize = 2;

struct Way {
    name: &'static str,
    algorithm: cusparseSpMVAlg_t,
    a: Descriptor<cusparseSpMatDescr>,
    /// It holds what the analysis found.
    workspace: CudaSlice<u8>,
}

/// Finishes the open row with y = A·x by the quickest of cuSPARSE's algorithms, and names that in a note. If `may_convert`,
/// sliced ELL is among them.
pub fn check_and_time(
    run: &mut Run,
    matrix: &Csr,
    x: &CudaSlice<f32>,
    y: &mut Output<f32>,
    may_convert: bool,
) -> Result<()> {
    let (stream, [rows, columns]) = (run.stream(), matrix.shape);
    let (cusparse, csr) = (Cusparse::new(stream.clone())?, DeviceCsr::upload(&stream, matrix)?);
    csr.check_operands(x.len(), y.buffers().len(), 1)?;
    let vectors =
        [descriptors::vector(columns, cusparse.address(x))?, descriptors::vector(rows, cusparse.address(y.buffers()))?];
    let prepare = |name, algorithm, a| Way::new(&cusparse, name, algorithm, a, &vectors);
    let mut ways = vec![
        prepare("CSR, algorithm 1", CUSPARSE_SPMV_CSR_ALG1, cusparse.describe(&csr)?)?,
        prepare("CSR, algorithm 2", CUSPARSE_SPMV_CSR_ALG2, cusparse.describe(&csr)?)?,
    ];
    let sliced = may_convert.then(|| sliced_ell(matrix)).flatten();
    let sliced = sliced.map(|(offsets, columns, values)| {
        (stream.clone_htod(&offsets), stream.clone_htod(&columns), stream.clone_htod(&values))
    });
    if let Some((Ok(offsets), Ok(columns), Ok(values))) = &sliced {
        let arrays = [cusparse.address(offsets), cusparse.address(columns), cusparse.address(values)];
        let a = descriptors::sliced_ell(matrix.shape, [matrix.values.len(), values.len()], SLICE, arrays)?;
        ways.push(prepare("sliced ELL", CUSPARSE_SPMV_SELL_ALG1, a)?);
    }
    let timer = Timer::new(&stream)?;
    let times = ways.iter().map(|way| Ok((timer.quickest(&mut || way.launch(&cusparse, &vectors))?, way)));
    let quickest = times.collect::<Result<Vec<_>>>()?.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    let (_, way) = quickest.ok_or_else(|| Error::failure("cuSPARSE has no way"))?;
    run.note(format!("The quickest was {}.", way.name));
    run.check_and_time(y, |_| way.launch(&cusparse, &vectors))
}

impl Way {
    fn new(
        cusparse: &Cusparse,
        name: &'static str,
        algorithm: cusparseSpMVAlg_t,
        a: Descriptor<cusparseSpMatDescr>,
        [x, y]: &[Descriptor<cusparseDnVecDescr>; 2],
    ) -> Result<Self> {
        let (raw, mut bytes) = (cusparse.raw, 0);
        // SAFETY: the descriptors match their arrays, and the workspace is as large as was asked.
        unsafe {
            sys::cusparseSpMV_bufferSize(
                raw, AS_IT_IS, ONE, a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, algorithm, &mut bytes,
            )
            .result()?;
            let workspace = cusparse.stream.alloc_zeros(bytes.max(1))?;
            let room = cusparse.address(&workspace) as *mut c_void;
            if algorithm != CUSPARSE_SPMV_SELL_ALG1 {
                sys::cusparseSpMV_preprocess(
                    raw, AS_IT_IS, ONE, a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, algorithm, room,
                )
                .result()?;
            }
            Ok(Self { name, algorithm, a, workspace })
        }
    }

    fn launch(&self, cusparse: &Cusparse, [x, y]: &[Descriptor<cusparseDnVecDescr>; 2]) -> Result<()> {
        let (raw, room) = (cusparse.raw, cusparse.address(&self.workspace) as *mut c_void);
        // SAFETY: these are the arguments that were analysed, and their arrays outlive the row.
        Ok(unsafe {
            sys::cusparseSpMV(raw, AS_IT_IS, ONE, self.a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, self.algorithm, room)
        }
        .result()?)
    }
}

/// Where each slice starts, and its columns and values, down the slice first. Padding has the column −1.
fn sliced_ell(matrix: &Csr) -> Option<(Vec<u32>, Vec<u32>, Vec<f32>)> {
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for top in (0..matrix.shape[0]).step_by(SLICE) {
        let bounds = &matrix.offsets[top..matrix.offsets.len().min(top + SLICE + 1)];
        let width = bounds.windows(2).map(|row| (row[1] - row[0]) as usize).max()?;
        if columns.len() + width * SLICE > Csr::LIMIT.min(MOST_PADDING * matrix.values.len()) {
            return None;
        }
        for (place, row) in (0..width).flat_map(|place| (0..SLICE).map(move |row| (place, row))) {
            let entry = bounds
                .get(row + 1)
                .map(|&end| (bounds[row] as usize + place, end as usize))
                .filter(|(at, end)| at < end);
            columns.push(entry.map_or(u32::MAX, |(at, _)| matrix.columns[at]));
            values.push(entry.map_or(0.0, |(at, _)| matrix.values[at]));
        }
        offsets.push(columns.len() as u32);
    }
    (!values.is_empty()).then_some((offsets, columns, values))
}
