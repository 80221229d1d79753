//! Chooses between a GPU and the emulator, and describes the one chosen.

use std::sync::Arc;

use cuda_emu::Card;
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
        // Unless a card is named, estimates are for the one that they have been checked against.
        let is_named = options.card.is_some() || !is_unset("CUDA_EMU_CARD");
        emulator.estimate_for =
            if is_named { Some(emulator.card) } else { "h100".parse().ok() }.filter(|_| !options.edges);
        // Lessons size their grids by this count. With a real card's, the emulator's small cases would never fill a
        // wave, and so never take the paths that a GPU takes at full size.
        if is_unset("CUDA_EMU_SMS") {
            emulator.multiprocessors = 2;
        }
    })
}

/// For a command, which wants the emulator's speed more than its checks. `choice` has the values of `--device` and
/// `--card`, and `turn` counts round the GPUs that there are.
pub fn open_for_command(choice: [Option<&str>; 2], checks: bool, turn: usize) -> Result<(Arc<CudaContext>, Device)> {
    let given = ["--device", "--card"].into_iter().zip(choice).filter_map(|(option, value)| Some([option, value?]));
    let arguments = given.flatten().map(Into::into).collect();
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
    let card = match kind {
        DeviceKind::Emulator => Some(install_emulator(options.card, adjust)?.name.to_owned()),
        DeviceKind::Gpu => prepare_gpu().map(|()| None).map_err(|error| Error::unavailable(error.to_string()))?,
    };
    let context = CudaContext::device_count().and_then(|count| CudaContext::new(turn % count.max(1) as usize));
    let context = context.map_err(|error| Error::unavailable(Error::from(error).to_string()))?;
    let device = describe(&context, kind, reason, card)?;
    Ok((context, device))
}

fn install_emulator(card: Option<&'static Card>, adjust: Adjust) -> Result<&'static Card> {
    let mut options = cuda_emu::Options::from_env().map_err(|error| Error::input(error.to_string()))?;
    let card = card.unwrap_or(options.card);
    options.card = card;
    adjust(&mut options);
    cuda_emu::install(options).map_err(|error| Error::unavailable(error.to_string()))?;
    cuda_emu::on_progress(|launch| progress::blocks(launch.blocks_done, launch.blocks));
    Ok(card)
}

fn describe(context: &CudaContext, kind: DeviceKind, reason: String, card: Option<String>) -> Result<Device> {
    let (major, minor) = kernel::compute_capability(context)?;
    let driver = kernel::driver_version()?;
    let attribute = |which| context.attribute(which).ok().filter(|&n| n > 0 && kind == DeviceKind::Gpu).map(f64::from);
    let bandwidth = || {
        let megahertz = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1e3;
        Some(peak_bandwidth(attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?, megahertz))
    };
    let fp32 = || {
        let megahertz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1e3;
        Some(peak_fp32(10 * major + minor, attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?, megahertz))
    };
    Ok(Device {
        kind,
        name: context.name()?,
        reason,
        card,
        compute_capability: format!("{major}.{minor}"),
        driver: cuda_version(driver),
        peak_bandwidth: bandwidth(),
        peak_fp32: fp32(),
    })
}

/// In GB/s. Memory moves data twice a clock.
fn peak_bandwidth(bus_bits: f64, megahertz: f64) -> f64 {
    2.0 * megahertz * bus_bits / 8.0 / 1e3
}

/// In TFLOP/s. A core does a multiply and an add each clock.
fn peak_fp32(capability: u32, multiprocessors: f64, megahertz: f64) -> f64 {
    let cores_per_sm = if matches!(capability, 60 | 70..=80) { 64.0 } else { 128.0 };
    2.0 * cores_per_sm * multiprocessors * megahertz / 1e6
}

/// The peak bandwidth and FP32 rate of a real `card`.
pub(crate) fn peaks_of(card: &Card) -> (f64, f64) {
    let [core, memory] = card.clocks.map(f64::from);
    (peak_bandwidth(card.bus_width.into(), memory), peak_fp32(card.capability, card.multiprocessors.into(), core))
}

/// 12080 is "12.8".
pub(crate) fn cuda_version(number: u32) -> String {
    format!("{}.{}", number / 1000, number % 1000 / 10)
}
