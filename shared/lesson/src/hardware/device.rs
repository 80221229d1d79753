//! Chooses between a GPU and the emulator, and describes the one chosen.

use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::*;

use crate::options::{self, DeviceChoice, Options};
use crate::probe::Gpu;
use crate::report::{Device, DeviceKind};
use crate::{Error, Result, kernel, progress};

pub(crate) fn open(options: &Options) -> Result<(Arc<CudaContext>, Device)> {
    open_with(options, 0, cuda_emu::relay::install, &|emulator| {
        // Both go into the report.
        emulator.print_findings = false;
        emulator.capture_printf = true;
        // Lessons size their grids by this count. With a real card's, the emulator's small cases would never fill a
        // wave, and so never take the paths that a GPU takes at full size.
        if is_unset("CUDA_EMU_SMS") {
            emulator.multiprocessors = 2;
        }
    })
}

/// For a command, which wants the emulator's speed more than its checks. `device` is the value of `--device`, and
/// `turn` counts round the GPUs that there are.
pub fn open_for_command(device: Option<&str>, checks: bool, turn: usize) -> Result<(Arc<CudaContext>, Device)> {
    let arguments = device.into_iter().flat_map(|device| ["--device".into(), device.into()]).collect();
    let options = Options::parse(arguments, std::env::var_os(options::DEVICE_VARIABLE))?;
    kernel::listen_to_emulator();
    open_with(&options, turn, || Ok(()), &|emulator| {
        emulator.checks = checks || (emulator.checks && !is_unset("CUDA_EMU_CHECKS"));
        if is_unset("CUDA_EMU_SMS") {
            emulator.multiprocessors = emulator.threads as u32;
        }
    })
}

fn is_unset(variable: &str) -> bool {
    std::env::var_os(variable).is_none_or(|value| value.is_empty())
}

type Adjust<'a> = &'a dyn Fn(&mut cuda_emu::Options);

/// `prepare_gpu` runs once a GPU is chosen, before cudarc opens its driver.
fn open_with(
    options: &Options,
    turn: usize,
    prepare_gpu: fn() -> std::result::Result<(), cuda_emu::Error>,
    adjust: Adjust,
) -> Result<(Arc<CudaContext>, Device)> {
    let asked = format!("asked for by {}", options.device_chosen_by);
    let (gpu, reason) = match options.device {
        DeviceChoice::Emulator => (None, asked),
        DeviceChoice::Gpu => match Gpu::probe() {
            Ok(gpu) => (Some(gpu), asked),
            Err(cause) => {
                return Err(Error::unavailable(format!(
                    "no GPU can be used, because {cause}. --device emulator needs none"
                )));
            }
        },
        DeviceChoice::Auto => match Gpu::probe() {
            Ok(gpu) => (Some(gpu), "the first GPU that the driver offers".to_owned()),
            Err(cause) => (None, format!("no GPU can be used, because {cause}")),
        },
    };
    let kind = if gpu.is_some() { DeviceKind::Gpu } else { DeviceKind::Emulator };
    match kind {
        DeviceKind::Emulator => install_emulator(adjust)?,
        DeviceKind::Gpu => prepare_gpu().map_err(|error| Error::unavailable(error.to_string()))?,
    }
    let context = CudaContext::device_count().and_then(|count| CudaContext::new(turn % count.max(1) as usize));
    let context = context.map_err(|error| Error::unavailable(Error::from(error).to_string()))?;
    let device = describe(&context, kind, reason)?;
    Ok((context, device))
}

fn install_emulator(adjust: Adjust) -> Result<()> {
    let mut options = cuda_emu::Options::from_env().map_err(|error| Error::input(error.to_string()))?;
    adjust(&mut options);
    cuda_emu::install(options).map_err(|error| Error::unavailable(error.to_string()))?;
    cuda_emu::on_progress(|launch| progress::blocks(launch.blocks_done, launch.blocks));
    Ok(())
}

fn describe(context: &CudaContext, kind: DeviceKind, reason: String) -> Result<Device> {
    let (major, minor) = kernel::compute_capability(context)?;
    let driver = kernel::driver_version()?;
    let attribute = |which| context.attribute(which).ok().filter(|&n| n > 0 && kind == DeviceKind::Gpu).map(f64::from);
    // Clocks are in kHz. Memory moves data twice a clock, and a core does a multiply and an add.
    let bandwidth = || {
        let bus_bytes = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8.0;
        Some(2.0 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? * bus_bytes / 1e6)
    };
    let fp32 = || {
        let cores_per_sm = if matches!((major, minor), (6, 0) | (7, _) | (8, 0)) { 64.0 } else { 128.0 };
        let cores = cores_per_sm * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Some(2.0 * cores * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1e9)
    };
    Ok(Device {
        kind,
        name: context.name()?,
        reason,
        compute_capability: format!("{major}.{minor}"),
        driver: cuda_version(driver),
        peak_bandwidth: bandwidth(),
        peak_fp32: fp32(),
    })
}

/// 12080 is "12.8".
pub(crate) fn cuda_version(number: u32) -> String {
    format!("{}.{}", number / 1000, number % 1000 / 10)
}
