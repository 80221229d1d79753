//! Finds out whether a real GPU works, without cudarc: that panics if there is no driver, and keeps the first one that
//! it opens, which would shut the emulator out.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

use crate::device::cuda_version;

const OLDEST_DRIVER: c_int = 12000;
const OLDEST_MAJOR: c_int = 5;
const CAPABILITY_MAJOR: c_int = 75;
const NO_DEVICE: c_int = 100;

/// Calls a driver function by name, giving `Err` with the cause if it is absent or fails.
macro_rules! call {
    ($driver:expr, $name:literal $(, $argument:expr => $type:ty)*) => {
        // SAFETY: the argument types are those of the driver API's header, and every pointer is to a live local.
        match unsafe { $driver.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).map(|f| f($($argument),*)) } {
            Ok(0) => Ok(()),
            Ok(code) => Err(failure($driver, $name, code)),
            Err(_) => Err(format!("the NVIDIA driver is too old: it lacks {}", $name)),
        }
    };
}

/// A GPU that has proved able to make a context. The context is held meanwhile, so cudarc need not make it again.
pub(crate) struct Gpu {
    driver: &'static Library,
    device: c_int,
}

impl Gpu {
    /// The error says why there is none.
    pub fn probe() -> Result<Self, String> {
        // cudarc asks for "libcuda.so", so that name stays free for the emulator.
        // SAFETY: the driver's initialisers are sound to run, and it is never unloaded.
        let driver =
            unsafe { Library::new("libcuda.so.1") }.map_err(|_| "no NVIDIA driver (libcuda.so.1) was found")?;
        let driver: &'static Library = Box::leak(Box::new(driver));

        let (mut version, mut count, mut device, mut major) = (0, 0, 0, 0);
        call!(driver, "cuDriverGetVersion", &mut version => *mut c_int)?;
        if version < OLDEST_DRIVER {
            let supported = cuda_version(version.unsigned_abs());
            return Err(format!(
                "the NVIDIA driver is too old: it supports CUDA {supported}, and 12.0 (driver 525) is needed"
            ));
        }
        call!(driver, "cuInit", 0 => c_uint)?;
        call!(driver, "cuDeviceGetCount", &mut count => *mut c_int)?;
        if count == 0 {
            return Err(failure(driver, "cuDeviceGetCount", NO_DEVICE));
        }
        call!(driver, "cuDeviceGet", &mut device => *mut c_int, 0 => c_int)?;

        let mut name = [0_u8; 256];
        call!(driver, "cuDeviceGetName", name.as_mut_ptr().cast() => *mut c_char, 255 => c_int, device => c_int)?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        if name == cuda_emu::DEVICE_NAME {
            return Err("the driver is the emulator itself".into());
        }
        call!(driver, "cuDeviceGetAttribute", &mut major => *mut c_int, CAPABILITY_MAJOR => c_int, device => c_int)?;
        if major < OLDEST_MAJOR {
            return Err(format!("{name} is too old: compute capability {OLDEST_MAJOR}.0 is needed"));
        }
        let mut context = std::ptr::null_mut();
        call!(driver, "cuDevicePrimaryCtxRetain", &mut context => *mut *mut c_void, device => c_int)?;
        Ok(Self { driver, device })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let _ = call!(self.driver, "cuDevicePrimaryCtxRelease_v2", self.device => c_int);
    }
}

fn failure(driver: &Library, function: &str, code: c_int) -> String {
    if code == NO_DEVICE {
        return "the NVIDIA driver sees no GPU".into();
    }
    let mut text: *const c_char = std::ptr::null();
    // SAFETY: this is the function's signature, and it gives null or a string that lives as long as the driver.
    let text = unsafe {
        let _ = driver
            .get::<unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int>("cuGetErrorString")
            .map(|f| f(code, &mut text));
        if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }
    };
    format!("the NVIDIA driver's {function} gave error {code} ({})", text.to_string_lossy())
}
