//! Kernels and their attributes.

use std::ffi::{CString, c_char};
use std::sync::{Arc, OnceLock};

use emulator::Card;

use super::context::check_cache_config;
use super::{Handle, Out, Result, Status, driver, limits, occupancy};
use crate::launcher::journal;
use crate::options::target_of;

// The values of `CUfunction_attribute` that can be set.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const LARGE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;

pub(crate) struct Function {
    pub module: Handle,
    pub kernel: emulator::Kernel,
    pub max_dynamic_shared: usize,
    /// The percentage of an SM's shared memory that it would like, or -1 for no preference.
    pub carveout: i32,
    /// The card that it was loaded on.
    pub card: &'static Card,
    /// Zeros if it requires none.
    pub required_cluster: [u32; 3],
    pub allows_large_clusters: bool,
    cluster_policy: i32,
    name: CString,
    /// Its module's text, and the registers that ptxas finds in that.
    ptx: Arc<str>,
    registers: OnceLock<Option<u32>>,
}

impl Function {
    pub fn new(module: Handle, kernel: emulator::Kernel, card: &'static Card, ptx: Arc<str>) -> Self {
        let max_dynamic_shared = limits::SHARED_PER_BLOCK - kernel.info().static_shared_bytes;
        let name = CString::new(kernel.info().name.as_str()).unwrap_or_default();
        let (required_cluster, registers) = (kernel.info().required_cluster.unwrap_or_default(), OnceLock::new());
        Self {
            module,
            kernel,
            max_dynamic_shared,
            carveout: -1,
            card,
            required_cluster,
            allows_large_clusters: false,
            cluster_policy: 0,
            name,
            ptx,
            registers,
        }
    }

    /// Its registers by ptxas, if that is at hand and they could limit its block. ptxas can take seconds.
    pub fn counted_registers(&self) -> Option<u32> {
        // With launch bounds, ptxas keeps the registers low enough for the block.
        let info = self.kernel.info();
        (info.max_threads.is_none() && info.required_block.is_none()).then(|| self.ask_ptxas()).flatten()
    }

    fn ask_ptxas(&self) -> Option<u32> {
        *self.registers.get_or_init(|| toolkit::registers_of(&self.kernel.info().name, &self.ptx, target_of(self.card)))
    }

    /// The count, or else an estimate. The launcher's programs may print it, so they get the count for any kernel.
    pub fn registers(&self) -> u32 {
        let counted = if journal::is_kept() { self.ask_ptxas() } else { self.counted_registers() };
        counted.unwrap_or(self.kernel.info().registers)
    }

    /// The most threads in a block that its source allows.
    pub fn declared_max_threads(&self) -> u32 {
        self.kernel.info().max_threads.unwrap_or(u32::MAX).min(limits::THREADS_PER_BLOCK)
    }

    /// The most threads in a block that its source and its registers allow.
    pub fn max_threads(&self) -> u32 {
        let registers = self.counted_registers().unwrap_or(self.kernel.info().registers);
        self.declared_max_threads().min(limits::WARP * occupancy::warps_by_registers(registers))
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
            4 => function.registers() as i32,
            5 => info.target as i32, // PTX_VERSION, which despite its name is the target
            6 => function.card.capability as i32, // BINARY_VERSION
            7 => 0,                  // CACHE_MODE_CA
            10 => info.needs_cluster.into(),
            CLUSTER_WIDTH..=CLUSTER_DEPTH => function.required_cluster[(attribute - CLUSTER_WIDTH) as usize] as i32,
            LARGE_CLUSTERS => function.allows_large_clusters.into(),
            CLUSTER_POLICY => function.cluster_policy,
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
                let most = function.card.shared_per_block - function.kernel.info().static_shared_bytes;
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
            CLUSTER_WIDTH..=CLUSTER_DEPTH if function.card.is_hopper() => {
                let is_free = function.kernel.info().required_cluster.is_none();
                require!(is_free, NOT_PERMITTED, "this kernel's source fixes the size of its clusters");
                require!(value >= 0, INVALID_VALUE, "a cluster cannot have {value} blocks on a side");
                function.required_cluster[(attribute - CLUSTER_WIDTH) as usize] = value as u32;
            }
            LARGE_CLUSTERS if function.card.is_hopper() => function.allows_large_clusters = value != 0,
            CLUSTER_POLICY if function.card.is_hopper() => function.cluster_policy = value,
            // Triton tries one of a later CUDA, and then does without. That is not worth a message.
            16.. => return Err(Status::INVALID_VALUE.into()),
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
