//! Kernels and their attributes.

use std::ffi::{CString, c_char};

use super::context::check_cache_config;
use super::{Handle, Out, Result, Status, driver, limits, occupancy};

// The values of `CUfunction_attribute` that can be set.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;

pub(crate) struct Function {
    pub module: Handle,
    pub kernel: emulator::Kernel,
    pub max_dynamic_shared: usize,
    /// The percentage of an SM's shared memory that it would like, or -1 for no preference.
    pub carveout: i32,
    name: CString,
}

impl Function {
    pub fn new(module: Handle, kernel: emulator::Kernel) -> Self {
        let max_dynamic_shared = limits::SHARED_PER_BLOCK - kernel.info().static_shared_bytes;
        let name = CString::new(kernel.info().name.as_str()).unwrap_or_default();
        Self { module, kernel, max_dynamic_shared, carveout: -1, name }
    }

    /// The most threads in a block that its source allows.
    pub fn declared_max_threads(&self) -> u32 {
        self.kernel.info().max_threads.unwrap_or(u32::MAX).min(limits::THREADS_PER_BLOCK)
    }

    /// The most threads in a block that its source and its registers allow.
    pub fn max_threads(&self) -> u32 {
        self.declared_max_threads().min(limits::WARP * occupancy::warps_by_registers(self.kernel.info().registers))
    }
}

entry_points!(
    fn cuFuncGetAttribute(value: Out<i32>, attribute: u32, function: Handle) -> Result {
        let driver = driver()?;
        let function = driver.functions.find(function)?;
        let info = function.kernel.info();
        value.set(match attribute {
            0 => function.max_threads() as i32,
            1 => info.static_shared_bytes as i32,
            2 => info.constant_bytes as i32,
            3 => info.local_bytes as i32,
            4 => info.registers as i32,
            5 => info.target as i32, // PTX_VERSION, which despite its name is the target
            6 => limits::COMPUTE_CAPABILITY as i32, // BINARY_VERSION
            7 | 10..=15 => 0,        // CACHE_MODE_CA, and those of clusters
            MAX_DYNAMIC_SHARED => function.max_dynamic_shared as i32,
            CARVEOUT => function.carveout,
            _ => return Err(Status::INVALID_VALUE.because(format!("{attribute} is no function attribute"))),
        })
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) -> Result {
        let mut driver = driver()?;
        let function = driver.functions.find_mut(function)?;
        match attribute {
            MAX_DYNAMIC_SHARED => {
                let most = limits::SHARED_PER_BLOCK_OPT_IN - function.kernel.info().static_shared_bytes;
                let fits = (0..=most as i32).contains(&value);
                require!(
                    fits,
                    INVALID_VALUE,
                    "this kernel can have {most} bytes of dynamic shared memory, not {value}"
                );
                function.max_dynamic_shared = value as usize;
            }
            CARVEOUT => {
                require!((-1..=100).contains(&value), INVALID_VALUE, "a carveout of {value} is no percentage");
                function.carveout = value;
            }
            _ => return Err(Status::INVALID_VALUE.because(format!("function attribute {attribute} cannot be set"))),
        }
        Ok(())
    }

    fn cuKernelGetAttribute(value: Out<i32>, attribute: u32, kernel: Handle, _device: i32) -> Result {
        cuFuncGetAttribute(value, attribute, kernel)
    }

    fn cuKernelSetAttribute(attribute: u32, value: i32, kernel: Handle, _device: i32) -> Result {
        cuFuncSetAttribute(kernel, attribute, value)
    }

    fn cuFuncSetCacheConfig(function: Handle, config: u32) -> Result {
        driver()?.functions.find(function).and_then(|_| check_cache_config(config))
    }

    fn cuFuncGetModule(module: Out<Handle>, function: Handle) -> Result {
        module.set(driver()?.functions.find(function)?.module)
    }

    fn cuFuncGetName(name: Out<*const c_char>, function: Handle) -> Result {
        name.set(driver()?.functions.find(function)?.name.as_ptr())
    }

    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, bytes: Out<usize>) -> Result {
        let driver = driver()?;
        // Programs count parameters by asking until this fails, so it is not worth a message.
        let parameter =
            driver.functions.find(function)?.kernel.info().parameters.get(index).ok_or(Status::INVALID_VALUE)?;
        bytes.set_if_wanted(parameter.len());
        offset.set(parameter.start)
    }

    fn cuFuncLoad(function: Handle) -> Result {
        driver()?.functions.find(function).map(drop)
    }

    fn cuFuncIsLoaded(is_loaded: Out<u32>, function: Handle) -> Result {
        cuFuncLoad(function).and_then(|()| is_loaded.set(1))
    }
);
