//! Kernels: launches, attributes and occupancy. A kernel is given as its host address.

#![allow(non_snake_case)] // NVIDIA's headers fix the names.

use std::cell::{Cell, RefCell};
use std::ffi::c_char;
use std::mem::ManuallyDrop;

use super::{error, registry};
use crate::driver::launch::{self, Pointers, Shape};
use crate::driver::manner::{Attributes, Manner};
use crate::driver::{Handle, In, Out, Result, Status, Text, ask, cluster, context, function, occupancy};

/// A `dim3`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Size([u32; 3]);

/// What stands between `<<<` and `>>>`. It is also the start of a `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Configuration {
    grid: Size,
    block: Size,
    dynamic_shared: usize,
    stream: Handle,
}

/// A `cudaLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Extended {
    configuration: Configuration,
    attributes: Attributes,
}

/// The start of a `cudaFuncAttributes`.
#[repr(C)]
#[derive(Clone, Copy)]
struct FunctionAttributes {
    /// Of shared, constant and local memory.
    bytes: [usize; 3],
    others: [i32; 13],
}

// Neither has a destructor, because programs launch from their own destructors as a thread ends.
thread_local! {
    /// A stack, since a launch's arguments may launch too.
    static CONFIGURATIONS: ManuallyDrop<RefCell<Vec<Configuration>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    /// Whether the next launch comes from `<<<>>>`, whose code drops the result.
    static IS_IN_CHEVRONS: Cell<bool> = const { Cell::new(false) };
}

impl Configuration {
    fn shape(self) -> Shape {
        Shape {
            grid: self.grid.0,
            block: self.block.0,
            dynamic_shared: self.dynamic_shared.try_into().unwrap_or(u32::MAX),
        }
    }

    fn launch(self, kernel: usize, arguments: Pointers, manner: Manner) -> Result {
        let is_in_chevrons = IS_IN_CHEVRONS.replace(false);
        let issue = |function| launch::issue(function, self.shape(), self.stream, arguments, In::NULL, manner);
        registry::function(kernel).and_then(issue).inspect_err(|refusal| {
            if is_in_chevrons {
                error::note_refused_launch(registry::kernel_name(kernel), refusal);
            }
        })
    }
}

extern "C" fn __cudaPushCallConfiguration(grid: Size, block: Size, dynamic_shared: usize, stream: Handle) -> Status {
    CONFIGURATIONS.with(|stack| stack.borrow_mut().push(Configuration { grid, block, dynamic_shared, stream }));
    Status::SUCCESS
}

plain_functions!(__cudaPushCallConfiguration);

same_as_in_the_driver! {
    cudaLibraryLoadData = module::cuLibraryLoadData(
        library: Out<Handle>, image: Text, options: In<u32>, values: Out<usize>, count: u32);
    cudaLibraryLoadFromFile = module::cuLibraryLoadFromFile(
        library: Out<Handle>, path: Text, options: In<u32>, values: Out<usize>, count: u32);
    cudaLibraryUnload = module::cuLibraryUnload(library: Handle);
    cudaLibraryGetKernel = module::cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: Text);
    cudaLibraryGetGlobal = module::cuLibraryGetGlobal(address: Out<u64>, bytes: Out<usize>, library: Handle, name: Text);
    cudaLibraryGetManaged = module::cuLibraryGetManaged(address: Out<u64>, bytes: Out<usize>, library: Handle, name: Text);
    cudaLibraryGetKernelCount = module::cuModuleGetFunctionCount(count: Out<u32>, library: Handle);
    cudaLibraryEnumerateKernels = module::cuModuleEnumerateFunctions(kernels: Out<Handle>, capacity: u32, library: Handle);
}

runtime_functions!(
    fn __cudaPopCallConfiguration(
        grid: Out<Size>,
        block: Out<Size>,
        shared: Out<usize>,
        stream: Out<Handle>,
    ) -> Result {
        let missing = || Status::MISSING_CONFIGURATION.because("a kernel was called without `<<<>>>`");
        let configuration = CONFIGURATIONS.with(|stack| stack.borrow_mut().pop()).ok_or_else(missing)?;
        IS_IN_CHEVRONS.set(true);
        grid.set(configuration.grid)?;
        block.set(configuration.block)?;
        shared.set(configuration.dynamic_shared)?;
        stream.set(configuration.stream)
    }

    /// nvcc's code keeps the answer for good, and only the host address outlasts a reset.
    fn __cudaGetKernel(handle: Out<usize>, kernel: usize) -> Result {
        handle.set(kernel)
    }

    fn __cudaLaunchKernel(
        kernel: usize,
        grid: Size,
        block: Size,
        arguments: Pointers,
        shared: usize,
        stream: Handle,
    ) -> Result {
        cudaLaunchKernel(kernel, grid, block, arguments, shared, stream)
    }

    fn cudaLaunchKernel(
        kernel: usize,
        grid: Size,
        block: Size,
        arguments: Pointers,
        shared: usize,
        stream: Handle,
    ) -> Result {
        Configuration { grid, block, dynamic_shared: shared, stream }.launch(kernel, arguments, Manner::default())
    }

    fn cudaLaunchCooperativeKernel(
        kernel: usize,
        grid: Size,
        block: Size,
        arguments: Pointers,
        dynamic_shared: usize,
        stream: Handle,
    ) -> Result {
        Configuration { grid, block, dynamic_shared, stream }.launch(
            kernel,
            arguments,
            Manner { cooperative: true, ..Manner::default() },
        )
    }

    fn cudaLaunchKernelExC(extended: In<Extended>, kernel: usize, arguments: Pointers) -> Result {
        let Extended { configuration, attributes } = extended.get()?;
        configuration.launch(kernel, arguments, attributes.read()?)
    }

    fn cudaOccupancyMaxActiveClusters(count: Out<u32>, kernel: usize, extended: In<Extended>) -> Result {
        let Extended { configuration, attributes } = extended.get()?;
        cluster::count_active(count, registry::function(kernel)?, configuration.shape(), attributes.read()?)
    }

    fn cudaOccupancyMaxPotentialClusterSize(blocks: Out<u32>, kernel: usize, extended: In<Extended>) -> Result {
        cluster::find_largest(blocks, registry::function(kernel)?, extended.get()?.configuration.shape())
    }

    fn cudaGetKernel(function: Out<Handle>, kernel: usize) -> Result {
        function.set(registry::function(kernel)?)
    }

    fn cudaGetFuncBySymbol(function: Out<Handle>, kernel: usize) -> Result {
        cudaGetKernel(function, kernel)
    }

    fn cudaFuncGetAttributes(attributes: Out<FunctionAttributes>, kernel: usize) -> Result {
        let function = registry::function(kernel)?;
        let value = |attribute| ask(|value| function::cuFuncGetAttribute(value, attribute, function));
        let bytes = [value(1)? as usize, value(2)? as usize, value(3)? as usize];
        let mut others = [0; 13];
        for (place, attribute) in others.iter_mut().zip([0].into_iter().chain(4..=13).chain([15, 14])) {
            *place = value(attribute)?;
        }
        attributes.set(FunctionAttributes { bytes, others })
    }

    fn cudaFuncSetAttribute(kernel: usize, attribute: u32, value: i32) -> Result {
        function::cuFuncSetAttribute(registry::function(kernel)?, attribute, value)
    }

    fn cudaKernelSetAttributeForDevice(kernel: usize, attribute: u32, value: i32, device: i32) -> Result {
        super::device::check(device).and_then(|()| cudaFuncSetAttribute(kernel, attribute, value))
    }

    fn cudaFuncSetCacheConfig(kernel: usize, config: u32) -> Result {
        function::cuFuncSetCacheConfig(registry::function(kernel)?, config)
    }

    fn cudaFuncSetSharedMemConfig(kernel: usize, config: u32) -> Result {
        registry::function(kernel).and_then(|_| context::cuCtxSetSharedMemConfig(config))
    }

    fn cudaFuncGetName(name: Out<*const c_char>, kernel: usize) -> Result {
        function::cuFuncGetName(name, registry::function(kernel)?)
    }

    fn cudaFuncGetParamInfo(kernel: usize, index: usize, offset: Out<usize>, bytes: Out<usize>) -> Result {
        function::cuFuncGetParamInfo(registry::function(kernel)?, index, offset, bytes)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        kernel: usize,
        threads: i32,
        shared: usize,
    ) -> Result {
        cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, 0)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        kernel: usize,
        threads: i32,
        shared: usize,
        flags: u32,
    ) -> Result {
        let function = registry::function(kernel)?;
        occupancy::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, flags)
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<usize>,
        kernel: usize,
        blocks: i32,
        threads: i32,
    ) -> Result {
        occupancy::cuOccupancyAvailableDynamicSMemPerBlock(bytes, registry::function(kernel)?, blocks, threads)
    }
);
