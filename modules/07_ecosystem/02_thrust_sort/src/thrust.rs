//! Safe functions over the C interface in `kernels/thrust.cu`.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Result, Run, Step};

const STEP: Step = Step::new("thrust").built_from(lesson::source!("thrust.cu"));

type OnOne = unsafe extern "C" fn(CUdeviceptr, usize, CUstream) -> *const c_char;
type OnTwo = unsafe extern "C" fn(CUdeviceptr, CUdeviceptr, usize, CUstream) -> *const c_char;
type ToHost = unsafe extern "C" fn(CUdeviceptr, *mut u64, usize, CUstream) -> *const c_char;

pub struct Thrust {
    stream: Arc<CudaStream>,
    sort: OnOne,
    sort_by_key: OnTwo,
    sum: ToHost,
    square: OnTwo,
    scan: OnTwo,
}

impl Thrust {
    /// Starts the row `thrust`, which has nvcc build the file or takes it from the cache. `None` if it is not to run.
    pub fn start(run: &mut Run) -> Result<Option<Self>> {
        if !run.step(STEP)? {
            return Ok(None);
        }
        // SAFETY: each field has the type that the C++ declares.
        Ok(Some(unsafe {
            Self {
                stream: run.stream(),
                sort: run.symbol("thrust_sort")?,
                sort_by_key: run.symbol("thrust_sort_by_key")?,
                sum: run.symbol("thrust_sum")?,
                square: run.symbol("thrust_square")?,
                scan: run.symbol("thrust_scan")?,
            }
        }))
    }

    pub fn sort(&self, keys: &mut CudaSlice<u32>) -> Result<()> {
        let (n, (keys, _writing)) = (keys.len(), keys.device_ptr_mut(&self.stream));
        // SAFETY: the array holds n keys, and the result is that of the interface.
        unsafe { outcome((self.sort)(keys, n, self.stream.cu_stream())) }
    }

    pub fn sort_by_key(&self, keys: &mut CudaSlice<u32>, values: &mut CudaSlice<u32>) -> Result<()> {
        let n = keys.len().min(values.len());
        let ((keys, _keys), (values, _values)) =
            (keys.device_ptr_mut(&self.stream), values.device_ptr_mut(&self.stream));
        // SAFETY: as in `sort`, for both arrays.
        unsafe { outcome((self.sort_by_key)(keys, values, n, self.stream.cu_stream())) }
    }

    pub fn sum(&self, x: &CudaSlice<u32>) -> Result<u64> {
        let (n, (x, _reading), mut sum) = (x.len(), x.device_ptr(&self.stream), 0);
        // SAFETY: as in `sort`; the sum is written before the call returns.
        unsafe { outcome((self.sum)(x, &mut sum, n, self.stream.cu_stream())) }?;
        Ok(sum)
    }

    pub fn square(&self, x: &CudaSlice<u32>, y: &mut CudaSlice<u32>) -> Result<()> {
        self.map(self.square, x, y)
    }

    pub fn scan(&self, x: &CudaSlice<u32>, y: &mut CudaSlice<u32>) -> Result<()> {
        self.map(self.scan, x, y)
    }

    fn map(&self, function: OnTwo, x: &CudaSlice<u32>, y: &mut CudaSlice<u32>) -> Result<()> {
        let n = x.len().min(y.len());
        let ((x, _reading), (y, _writing)) = (x.device_ptr(&self.stream), y.device_ptr_mut(&self.stream));
        // SAFETY: as in `sort`, for both arrays.
        unsafe { outcome(function(x, y, n, self.stream.cu_stream())) }
    }
}

/// # Safety
/// `message` must be null or a C string.
unsafe fn outcome(message: *const c_char) -> Result<()> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    Err(Error::failure(format!("Thrust: {}", unsafe { CStr::from_ptr(message) }.to_string_lossy())))
}
