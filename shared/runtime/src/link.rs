//! Links relocatable PTX with the device runtime, which holds the code behind a launch from a kernel.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUjitInputType, CUlinkState};
use cudarc::nvrtc::Ptx;
use toolkit::Toolkit;

use crate::{Error, Result};

struct Linker(CUlinkState);

impl Drop for Linker {
    fn drop(&mut self) {
        // SAFETY: the state is alive, and is not used again.
        unsafe { sys::cuLinkDestroy(self.0) };
    }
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
