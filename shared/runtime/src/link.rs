//! Links relocatable PTX with the device runtime, which holds the code behind a launch from a kernel.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUjitInputType, CUlinkState};
use cudarc::nvrtc::Ptx;
use toolkit::Toolkit;

use crate::{Error, ErrorKind, Result};

struct Linker(CUlinkState);

impl Drop for Linker {
    fn drop(&mut self) {
        // SAFETY: the state is alive, and is not used again.
        unsafe { sys::cuLinkDestroy(self.0) };
    }
}

/// A driver runs the machine code of a newer compiler than its own, but cannot link that compiler's PTX.
pub(crate) fn check_versions((major, minor): (u32, u32), driver: u32) -> Result<()> {
    let (its_major, its_minor) = (driver / 1000, driver % 1000 / 10);
    if (major, minor) <= (its_major, its_minor) {
        return Ok(());
    }
    let message = format!(
        "a kernel that launches others needs a driver as new as its compiler, which is CUDA {major}.{minor}: update the \
         driver, or point CUDA_HOME at a toolkit of {its_major}.{its_minor} or older"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

pub(crate) fn with_device_runtime(context: &CudaContext, toolkit: &Toolkit, ptx: String) -> Result<Ptx> {
    let text = |bytes: &[u8]| CString::new(bytes).map_err(|_| Error::compile("a NUL byte where text is needed"));
    let (ptx, runtime) = (text(ptx.as_bytes())?, text(toolkit.device_runtime()?.as_os_str().as_bytes())?);
    context.bind_to_thread()?;
    let (mut state, mut image, mut bytes) = (null_mut(), null_mut(), 0);
    // SAFETY: the strings outlive the calls, which only read them. The image belongs to the linker, so it is copied
    // before that is dropped.
    unsafe {
        sys::cuLinkCreate_v2(0, null_mut(), null_mut(), &mut state).result()?;
        let linker = Linker(state);
        let (kind, data, length) = (CUjitInputType::CU_JIT_INPUT_PTX, ptx.as_ptr().cast_mut(), ptx.count_bytes() + 1);
        sys::cuLinkAddData_v2(linker.0, kind, data.cast(), length, c"kernel".as_ptr(), 0, null_mut(), null_mut())
            .result()?;
        let kind = CUjitInputType::CU_JIT_INPUT_LIBRARY;
        sys::cuLinkAddFile_v2(linker.0, kind, runtime.as_ptr(), 0, null_mut(), null_mut()).result()?;
        sys::cuLinkComplete(linker.0, &mut image, &mut bytes).result()?;
        Ok(Ptx::from_binary(std::slice::from_raw_parts(image.cast(), bytes).to_vec()))
    }
}

#[test]
fn a_driver_older_than_the_compiler_cannot_link() {
    assert_eq!([12040, 12090, 13000].map(|driver| check_versions((12, 9), driver).is_ok()), [false, true, true]);
    assert!(check_versions((12, 9), 12040).unwrap_err().to_string().contains("a toolkit of 12.4 or older"));
}
