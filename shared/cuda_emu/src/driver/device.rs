//! The one device, and what it says of itself.

use emulator::Card;

use super::limits::*;
use super::{Locked, Out, Result, Text, card, driver, multiprocessors};
use crate::DEVICE_NAME;

const PCI_BUS_ID: &str = "0000:00:00.0";
/// The last `CUdevice_attribute` of CUDA 13.0.
const LAST_ATTRIBUTE: u32 = 147;

/// Locks the driver for a call that names a device.
pub(crate) fn driver_of(device: i32) -> Result<Locked> {
    let driver = driver()?;
    require!(device == 0, INVALID_DEVICE, "the emulator has only device 0, not {device}");
    Ok(driver)
}

entry_points!(
    fn cuDeviceGetCount(count: Out<i32>) -> Result {
        driver().and_then(|_| count.set(1))
    }

    fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Result {
        driver_of(ordinal).and_then(|_| device.set(0))
    }

    fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) -> Result {
        driver_of(device).and_then(|_| give_text(DEVICE_NAME, name, capacity))
    }

    fn cuDeviceGetPCIBusId(id: Out<u8>, capacity: i32, device: i32) -> Result {
        driver_of(device).and_then(|_| give_text(PCI_BUS_ID, id, capacity))
    }

    fn cuDeviceGetByPCIBusId(device: Out<i32>, id: Text) -> Result {
        cuDeviceGet(device, if id.get()? == PCI_BUS_ID { 0 } else { -1 })
    }

    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Result {
        driver_of(device).and_then(|_| uuid.set(*b"cuda_emu device0"))
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Result {
        bytes.set(driver_of(device)?.device.settings.memory)
    }

    fn cuDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: i32) -> Result {
        driver_of(device).and_then(|_| major.set(card()?.capability / 10))?;
        minor.set(card()?.capability % 10)
    }

    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Result {
        drop(driver_of(device)?);
        driver_of(peer).and_then(|_| can.set(0))
    }

    fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) -> Result {
        drop(driver_of(device)?);
        require!((1..=LAST_ATTRIBUTE).contains(&attribute), INVALID_VALUE, "{attribute} is no device attribute");
        value.set(value_of(attribute, card()?, multiprocessors()?))
    }
);

fn give_text(text: &str, buffer: Out<u8>, capacity: i32) -> Result {
    require!(capacity > 0 && !buffer.is_null(), INVALID_VALUE, "there is no room for the text");
    // SAFETY: the caller gave this capacity with this buffer.
    unsafe { buffer.set_text(text, capacity as usize) };
    Ok(())
}

/// The comments give each attribute's name in cuda.h. What the emulator lacks (textures, surfaces, virtual
/// memory management, sharing between processes) reads as 0.
pub(crate) fn value_of(attribute: u32, card: &Card, multiprocessors: u32) -> i32 {
    match attribute {
        1 => THREADS_PER_BLOCK as i32,
        2..=4 => BLOCK[attribute as usize - 2] as i32,
        5..=7 => GRID[attribute as usize - 5] as i32,
        8 => SHARED_PER_BLOCK as i32,
        9 => CONSTANT as i32,
        10 => WARP as i32,
        11 => i32::MAX,                     // MAX_PITCH
        12 | 82 => REGISTERS_PER_SM as i32, // MAX_REGISTERS_PER_BLOCK, MAX_REGISTERS_PER_MULTIPROCESSOR
        13 => 1000 * card.clocks[0] as i32, // CLOCK_RATE, in kHz
        14 | 30 => 512,                     // TEXTURE_ALIGNMENT, SURFACE_ALIGNMENT
        16 => multiprocessors as i32,
        36 => 1000 * card.clocks[1] as i32, // MEMORY_CLOCK_RATE, in kHz
        37 => card.bus_width as i32,        // GLOBAL_MEMORY_BUS_WIDTH
        38 => card.l2_cache as i32,
        39 => card.threads_per_sm as i32,
        40 => 3,  // ASYNC_ENGINE_COUNT
        51 => 32, // TEXTURE_PITCH_ALIGNMENT
        75 => card.capability as i32 / 10,
        76 => card.capability as i32 % 10,
        81 => card.shared_per_sm() as i32,
        87 => card.double_ratio as i32, // SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
        97 => card.shared_per_block as i32,
        106 => card.blocks_per_sm as i32,
        108 if card.capability >= 80 => (card.l2_cache / 8 * 5) as i32, // MAX_PERSISTING_L2_CACHE_SIZE
        109 if card.capability >= 80 => (128 << 20) - 4096,             // MAX_ACCESS_POLICY_WINDOW_SIZE
        111 => card.shared_reserved() as i32,
        120 | 127 => card.is_hopper().into(), // CLUSTER_LAUNCH, TENSOR_MAP_ACCESS_SUPPORTED
        131 => -1,                            // NUMA_ID
        15 | 31 | 78 => 1,                    // GPU_OVERLAP, CONCURRENT_KERNELS, STREAM_PRIORITIES_SUPPORTED
        19 | 41 => 1,                         // CAN_MAP_HOST_MEMORY, UNIFIED_ADDRESSING
        79 | 80 => 1,                         // GLOBAL_L1_CACHE_SUPPORTED, LOCAL_L1_CACHE_SUPPORTED
        83 | 89 => 1,                         // MANAGED_MEMORY, CONCURRENT_MANAGED_ACCESS
        90 | 95 => 1,                         // COMPUTE_PREEMPTION_SUPPORTED, COOPERATIVE_LAUNCH
        91 | 99 => 1,                         // CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, HOST_REGISTER_SUPPORTED
        115 | 126 => 1,                       // MEMORY_POOLS_SUPPORTED, MEM_SYNC_DOMAIN_COUNT
        _ => 0,
    }
}
