//! Asks the driver how many blocks of a launch fit on one SM, and works out what keeps more from fitting.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, LaunchConfig};
use lesson::report::DeviceKind;
use lesson::{Kernel, Result};

const LANES: u32 = 32;
/// Shared memory is handed out in multiples of this many bytes.
const SHARED_UNIT: u32 = 128;

pub fn heading(kind: DeviceKind) -> String {
    let caveat = match kind {
        DeviceKind::Gpu => "",
        DeviceKind::Emulator => {
            "The emulator estimates registers, and so any limit that they set: only a GPU's compiler knows.\n"
        }
    };
    format!("{caveat}rung              threads  registers  shared KiB  blocks/SM  occupancy  limited by")
}

/// A line of the table under [`heading`].
pub fn line(context: &CudaContext, kernel: &Kernel, config: LaunchConfig) -> Result<String> {
    let limit = |attribute| context.attribute(attribute).map(i32::unsigned_abs);
    let (threads, dynamic_shared) = (config.block_dim.0, config.shared_mem_bytes);
    let shared = kernel.shared_size_bytes()?.unsigned_abs() + dynamic_shared;
    let blocks = kernel.occupancy_max_active_blocks_per_multiprocessor(threads, dynamic_shared as usize, None)?;

    // An SM hands out its threads a warp at a time.
    let (warps, most_warps) =
        (threads.div_ceil(LANES), limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? / LANES);
    let shared_taken =
        (shared + limit(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?).next_multiple_of(SHARED_UNIT);

    // What would one more block run out of?
    let limited_by = if (blocks + 1) * warps > most_warps {
        "threads"
    } else if blocks + 1 > limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)? {
        "blocks"
    } else if (blocks + 1) * shared_taken > limit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)? {
        "shared memory"
    } else {
        "registers"
    };
    let (name, registers, percent) = (kernel.rung().name(), kernel.num_regs()?, 100 * blocks * warps / most_warps);
    Ok(format!("{name:16}{threads:9}{registers:11}{:12}{blocks:11}{percent:10}%  {limited_by}", shared.div_ceil(1024)))
}
