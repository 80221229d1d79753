//! Choosing, configuring, waiting for and resetting the one device.

use super::registry;
use crate::driver::{In, Out, Result, Status, Text, ask, context, device, init};

/// `cudaDeviceMapHost`, which is always on.
const MAP_HOST: u32 = 8;
const SCHEDULING: u32 = 7;

/// Refuses any device but 0.
pub(super) fn check(device: i32) -> Result {
    device::driver_of(device).map(drop)
}

fn no_peer(peer: i32) -> Result {
    Err(Status::INVALID_DEVICE.because(format!("device {peer} is no peer: the emulator has only device 0")))
}

same_as_in_the_driver! {
    cudaDriverGetVersion = init::cuDriverGetVersion(version: Out<i32>);
    cudaRuntimeGetVersion = init::cuDriverGetVersion(version: Out<i32>);
    cudaProfilerStart = init::cuProfilerStart();
    cudaProfilerStop = init::cuProfilerStop();
    cudaGetDeviceCount = device::cuDeviceGetCount(count: Out<i32>);
    cudaGetDevice = context::cuCtxGetDevice(device: Out<i32>);
    cudaDeviceGetAttribute = device::cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32);
    cudaDeviceGetPCIBusId = device::cuDeviceGetPCIBusId(id: Out<u8>, capacity: i32, device: i32);
    cudaDeviceGetByPCIBusId = device::cuDeviceGetByPCIBusId(device: Out<i32>, id: Text);
    cudaDeviceCanAccessPeer = device::cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32);
    cudaDeviceSynchronize = context::cuCtxSynchronize();
    cudaDeviceGetLimit = context::cuCtxGetLimit(value: Out<usize>, limit: u32);
    cudaDeviceSetLimit = context::cuCtxSetLimit(limit: u32, value: usize);
    cudaDeviceGetCacheConfig = context::cuCtxGetCacheConfig(config: Out<u32>);
    cudaDeviceSetCacheConfig = context::cuCtxSetCacheConfig(config: u32);
    cudaDeviceGetSharedMemConfig = context::cuCtxGetSharedMemConfig(config: Out<u32>);
    cudaDeviceSetSharedMemConfig = context::cuCtxSetSharedMemConfig(config: u32);
    cudaDeviceGetStreamPriorityRange = context::cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
    cudaCtxResetPersistingL2Cache = context::cuCtxResetPersistingL2Cache();
    cudaGetDriverEntryPointByVersion = init::cuGetProcAddress_v2(
        symbol: Text, function: Out<usize>, version: i32, flags: u64, missing: Out<u32>);

    // Older names, which CUDA 13 dropped.
    cudaThreadSynchronize = context::cuCtxSynchronize();
    cudaThreadGetLimit = context::cuCtxGetLimit(value: Out<usize>, limit: u32);
    cudaThreadSetLimit = context::cuCtxSetLimit(limit: u32, value: usize);
    cudaThreadGetCacheConfig = context::cuCtxGetCacheConfig(config: Out<u32>);
    cudaThreadSetCacheConfig = context::cuCtxSetCacheConfig(config: u32);
}

runtime_functions!(
    fn cudaThreadExit() -> Result {
        cudaDeviceReset()
    }

    fn cudaRuntimeGetVersion_12(version: Out<i32>) -> Result {
        version.set(12090)
    }

    fn cudaGetDriverEntryPoint(symbol: Text, function: Out<usize>, flags: u64, missing: Out<u32>) -> Result {
        init::cuGetProcAddress_v2(symbol, function, ask(cudaRuntimeGetVersion)?, flags, missing)
    }

    fn cudaGetDriverEntryPoint_12(symbol: Text, function: Out<usize>, flags: u64, missing: Out<u32>) -> Result {
        init::cuGetProcAddress_v2(symbol, function, ask(cudaRuntimeGetVersion_12)?, flags, missing)
    }

    /// It also leaves any context that the thread made through the driver API.
    fn cudaSetDevice(device: i32) -> Result {
        let primary = device::driver_of(device)?.primary_context();
        context::cuCtxSetCurrent(primary).and_then(|()| super::start())
    }

    fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) -> Result {
        const FLAGS_ARE_VALID: u32 = 1;
        check(device)?;
        if flags == FLAGS_ARE_VALID { cudaSetDeviceFlags(device_flags) } else { crate::driver::check_flags(flags, 0) }
    }

    fn cudaChooseDevice(device: Out<i32>, wanted: In<u8>) -> Result {
        wanted.get().and_then(|_| device.set(0))
    }

    fn cudaSetValidDevices(devices: In<i32>, count: i32) -> Result {
        // SAFETY: the caller gave `count` as the array's length.
        (0..count).try_for_each(|index| check(unsafe { devices.at(index as usize) }?))
    }

    fn cudaSetDeviceFlags(flags: u32) -> Result {
        require!((flags & SCHEDULING).count_ones() <= 1, INVALID_VALUE, "{flags:#x} names several ways to wait");
        context::cuDevicePrimaryCtxSetFlags_v2(0, flags)
    }

    fn cudaGetDeviceFlags(flags: Out<u32>) -> Result {
        flags.set(ask(context::cuCtxGetFlags)? | MAP_HOST)
    }

    fn cudaDeviceReset() -> Result {
        registry::reset_device()
    }

    fn cudaDeviceEnablePeerAccess(peer: i32, _flags: u32) -> Result {
        require!(peer != 0, PEER_ACCESS_UNSUPPORTED, "a device is not its own peer");
        no_peer(peer)
    }

    fn cudaDeviceDisablePeerAccess(peer: i32) -> Result {
        no_peer(peer)
    }

    fn cudaDeviceGetP2PAttribute(_value: usize, _attribute: u32, _device: i32, peer: i32) -> Result {
        no_peer(peer)
    }
);
