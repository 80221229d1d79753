//! Allocating every kind of memory, and asking about it.

use emulator::MemoryKind;

use super::copy::{Extent, Pitched};
use super::registry;
use crate::driver::managed::{self, Location};
use crate::driver::memory::{self, Origin};
use crate::driver::pool::{AccessRule, Properties};
use crate::driver::{Handle, In, Out, Result, ask, driver, pointer};

/// The start of a `cudaPointerAttributes`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PointerAttributes {
    kind: u32,
    device: i32,
    on_device: u64,
    on_host: u64,
}

/// A `cudaChannelFormatDesc`.
#[repr(C)]
struct ChannelFormat([i32; 5]);

/// It only builds a struct and cannot refuse, so it is the use of the result that fails.
#[allow(non_snake_case)] // NVIDIA's headers fix the name.
extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> ChannelFormat {
    ChannelFormat([x, y, z, w, kind])
}

plain_functions!(cudaCreateChannelDesc);

same_as_in_the_driver! {
    cudaMemGetInfo = memory::cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>);
    cudaMallocHost = memory::cuMemAllocHost_v2(address: Out<u64>, bytes: usize);
    cudaHostAlloc = memory::cuMemHostAlloc(address: Out<u64>, bytes: usize, flags: u32);
    cudaFreeHost = memory::cuMemFreeHost(address: u64);
    cudaHostRegister = memory::cuMemHostRegister_v2(address: u64, bytes: usize, flags: u32);
    cudaHostUnregister = memory::cuMemHostUnregister(address: u64);
    cudaHostGetDevicePointer = pointer::cuMemHostGetDevicePointer_v2(on_device: Out<u64>, address: u64, flags: u32);

    cudaMemPrefetchAsync = managed::cuMemPrefetchAsync_v2(
        address: u64, bytes: usize, location: Location, flags: u32, stream: Handle);
    cudaMemPrefetchAsync_12 = managed::cuMemPrefetchAsync(address: u64, bytes: usize, device: i32, stream: Handle);
    cudaMemAdvise = managed::cuMemAdvise_v2(address: u64, bytes: usize, advice: u32, location: Location);
    cudaMemAdvise_12 = managed::cuMemAdvise(address: u64, bytes: usize, advice: u32, device: i32);
    cudaMemRangeGetAttribute = managed::cuMemRangeGetAttribute(
        data: Out<i32>, data_bytes: usize, attribute: u32, address: u64, bytes: usize);
    cudaMemRangeGetAttributes = managed::cuMemRangeGetAttributes(
        data: In<Out<i32>>, sizes: In<usize>, attributes: In<u32>, count: usize, address: u64, bytes: usize);
    cudaStreamAttachMemAsync = managed::cuStreamAttachMemAsync(stream: Handle, address: u64, bytes: usize, flags: u32);

    cudaMallocAsync = pool::cuMemAllocAsync(address: Out<u64>, bytes: usize, stream: Handle);
    cudaMallocFromPoolAsync = pool::cuMemAllocFromPoolAsync(address: Out<u64>, bytes: usize, pool: Handle, stream: Handle);
    cudaFreeAsync = pool::cuMemFreeAsync(address: u64, stream: Handle);
    cudaDeviceGetDefaultMemPool = pool::cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32);
    cudaDeviceGetMemPool = pool::cuDeviceGetMemPool(pool: Out<Handle>, device: i32);
    cudaDeviceSetMemPool = pool::cuDeviceSetMemPool(device: i32, pool: Handle);
    cudaMemPoolCreate = pool::cuMemPoolCreate(pool: Out<Handle>, properties: In<Properties>);
    cudaMemPoolDestroy = pool::cuMemPoolDestroy(pool: Handle);
    cudaMemPoolGetAccess = pool::cuMemPoolGetAccess(access: Out<u32>, pool: Handle, location: In<Location>);
    cudaMemPoolSetAccess = pool::cuMemPoolSetAccess(pool: Handle, rules: In<AccessRule>, count: usize);
    cudaMemPoolTrimTo = pool::cuMemPoolTrimTo(pool: Handle, bytes_to_keep: usize);
    cudaMemPoolGetAttribute = pool::cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<usize>);
    cudaMemPoolSetAttribute = pool::cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<usize>);
}

runtime_functions!(
    fn cudaMalloc(address: Out<u64>, bytes: usize) -> Result {
        memory::allocate_now(address, bytes, Origin::Device)
    }

    fn cudaFree(address: u64) -> Result {
        super::check_for_fault().and_then(|()| memory::cuMemFree_v2(address))
    }

    fn cudaHostGetFlags(flags: Out<u32>, address: u64) -> Result {
        const MAPPED: u32 = 2;
        flags.set(ask(|flags| pointer::cuMemHostGetFlags(flags, address))? | MAPPED)
    }

    fn cudaMallocManaged(address: Out<u64>, bytes: usize, flags: u32) -> Result {
        if bytes == 0 { address.set(0) } else { managed::cuMemAllocManaged(address, bytes, flags) }
    }

    fn cudaMallocPitch(address: Out<u64>, pitch: Out<usize>, width: usize, height: usize) -> Result {
        if width == 0 || height == 0 {
            return pitch.set(0).and_then(|()| address.set(0));
        }
        memory::cuMemAllocPitch_v2(address, pitch, width, height, 4)
    }

    fn cudaMalloc3D(array: Out<Pitched>, extent: Extent) -> Result {
        array.set_with(|| {
            let (mut address, Extent([width, height, depth])) = (0, extent);
            let rows = height.saturating_mul(depth);
            let pitch = ask(|pitch| ask(|at| cudaMallocPitch(at, pitch, width, rows)).map(|at| address = at))?;
            Ok(Pitched { address, pitch, width, height })
        })
    }

    fn cudaGetSymbolAddress(address: Out<u64>, symbol: usize) -> Result {
        address.set(registry::variable(symbol)?.address)
    }

    fn cudaGetSymbolSize(bytes: Out<usize>, symbol: usize) -> Result {
        bytes.set(registry::variable(symbol)?.bytes)
    }

    fn cudaPointerGetAttributes(attributes: Out<PointerAttributes>, address: u64) -> Result {
        const NO_DEVICE: i32 = -2;
        let (kind, device, on_device, on_host) = match driver()?.kind_of_memory(address) {
            None => (0, NO_DEVICE, 0, address),
            Some(MemoryKind::Pinned) => (1, 0, address, address),
            Some(MemoryKind::Device) => (2, 0, address, 0),
            Some(MemoryKind::Managed) => (3, 0, address, address),
        };
        attributes.set(PointerAttributes { kind, device, on_device, on_host })
    }
);
