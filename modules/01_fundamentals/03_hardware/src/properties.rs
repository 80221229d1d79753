//! Asks the driver about the device, and shows how its peak speeds follow from the answers.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use lesson::Result;
use lesson::report::{Device, DeviceKind, rounded};

/// What to call an attribute, which it is, and what to divide it by.
type Property = (&'static str, CUdevice_attribute, i32);

/// What decides whether a launch is allowed, and how many blocks run at once. The emulator has these too.
const LIMITS: [Property; 10] = [
    ("multiprocessors (SMs)", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1),
    ("threads in a warp", CU_DEVICE_ATTRIBUTE_WARP_SIZE, 1),
    ("most threads in a block", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1),
    ("most threads on an SM", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1),
    ("most blocks on an SM", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 1),
    ("registers on an SM", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 1),
    ("shared memory on an SM, KiB", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 1 << 10),
    ("shared memory for a block, KiB", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 1 << 10),
    ("  if the kernel opts in, KiB", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 1 << 10),
    ("constant memory, KiB", CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 1 << 10),
];

/// What decides speed. The emulator gives answers for these, so that programs run, but they describe nothing.
const SILICON: [Property; 4] = [
    ("L2 cache, KiB", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 10),
    ("core clock, MHz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000),
    ("memory clock, MHz", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1000),
    ("memory bus, bits", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 1),
];

pub fn describe(context: &CudaContext, device: &Device) -> Result<String> {
    let on_gpu = device.kind == DeviceKind::Gpu;
    let mut text = format!("{}, compute capability {}\n", device.title(), device.compute_capability);
    let mut add = |name: &str, value: usize| text += &format!("  {name:32}{value:>8}\n");
    add("global memory, MiB", context.total_mem()? >> 20);
    for (name, attribute, unit) in LIMITS.into_iter().chain(SILICON.into_iter().filter(|_| on_gpu)) {
        add(name, (context.attribute(attribute)? / unit) as usize);
    }
    Ok(text + &if on_gpu { peaks(context, device)? } else { EMULATED.to_owned() })
}

const EMULATED: &str =
    "These are the emulator's settings. It has no clocks, cache or memory bus, and so no peak speeds.";

fn peaks(context: &CudaContext, device: &Device) -> Result<String> {
    let (Some(bandwidth), Some(fp32)) = (device.peak_bandwidth, device.peak_fp32) else {
        return Ok("The driver does not give this GPU's clocks, so its peak speeds are unknown.".into());
    };
    let gigahertz = |clock| context.attribute(clock).map(|kilohertz| f64::from(kilohertz) / 1e6);
    let (core, memory) =
        (gigahertz(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?, gigahertz(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?);
    let bus_bytes = context.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8;
    let sms = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    // No attribute gives an SM's cores. `lesson` knows them by compute capability, and they are part of its peak.
    let cores = fp32 * 1e3 / (2.0 * core * f64::from(sms));
    Ok(format!(
        "Peak bandwidth: {bus_bytes} bytes × 2 transfers a clock × {memory} GHz = {} GB/s\n\
         Peak FP32: {sms} SMs × {cores:.0} cores × 2 operations a clock × {core} GHz = {} TFLOP/s\n\
         So memory is the limit for a kernel that does fewer than {:.0} operations for each byte that it moves.",
        rounded(bandwidth),
        rounded(fp32),
        fp32 * 1e3 / bandwidth,
    ))
}
