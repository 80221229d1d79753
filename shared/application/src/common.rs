//! The options that every command has, and the device that they choose.

use std::path::PathBuf;

use cuda_kernels::Gpu;
use lesson::report::{self, DeviceKind};
use lesson::{Error, Result, parts};
use serde_json::{Value, json};

use crate::{Chart, files, say};

/// The version of what `--json` prints. Fields are added, never renamed or removed.
const FORMAT: u32 = 1;

/// The options of every command.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Options of every command", about = None, long_about = None)]
pub struct Common {
    /// Where to run; auto takes a GPU if one works (also CUDA_KERNELS_DEVICE)
    #[arg(long, value_name = "auto|gpu|emulator")]
    device: Option<String>,
    /// Run on the emulator as a gtx1080, t4, a100, rtx4090, h100 or h200 (also CUDA_EMU_CARD)
    #[arg(long, value_name = "NAME")]
    card: Option<String>,
    /// On the emulator, look for races and undefined values too, which is slower
    #[arg(long)]
    checks: bool,
    /// Other random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The result as JSON, alone on stdout
    #[arg(long)]
    pub json: bool,
    /// A picture of the result
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

/// A GPU or the emulator.
pub struct Device {
    /// The library's handle.
    pub gpu: Gpu,
    /// Its name and kind.
    pub facts: report::Device,
}

impl Common {
    /// Checks the options, opens the device, and says which it is.
    pub fn open(&self) -> Result<Device> {
        let device = self.open_for_rank(0)?;
        say(&format!("Running on {} ({})", device.facts.title(), device.facts.reason));
        Ok(device)
    }

    /// As [`open`](Self::open), in silence, for one of several processes on this machine. They take its GPUs in turn.
    pub fn open_for_rank(&self, local_rank: usize) -> Result<Device> {
        if let Some(path) = &self.plot {
            if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
                return Err(Error::input("--plot draws SVG, so its file should end in .svg"));
            }
            files::check(path)?;
        }
        let (context, facts) =
            parts::open_for_command([self.device.as_deref(), self.card.as_deref()], self.checks, local_rank)?;
        Ok(Device { gpu: Gpu::on_stream(&context.new_stream()?)?.fetching_compiler(), facts })
    }

    /// Writes to stdout at once, unless that is kept for `--json`.
    pub fn print(&self, text: &str) -> Result<()> {
        parts::end_activity();
        if self.json { Ok(()) } else { parts::print(text) }
    }

    /// Under `--json`, prints the fields of `result` with the format, the seed and the device.
    pub fn report(&self, device: &Device, mut result: Value) -> Result<()> {
        if !self.json {
            return Ok(());
        }
        (result["format"], result["seed"], result["device"]) = (json!(FORMAT), json!(self.seed), json!(device.facts));
        parts::end_activity();
        parts::print(&format!("{result:#}\n"))
    }

    /// Under `--plot`, saves the chart.
    pub fn draw(&self, chart: &Chart) -> Result<()> {
        self.plot.as_ref().map_or(Ok(()), |path| files::write(path, chart.svg().as_bytes()))
    }
}

impl Device {
    /// Whether it is real hardware.
    pub fn is_gpu(&self) -> bool {
        self.facts.kind == DeviceKind::Gpu
    }

    /// Fails, with a message about `subject` that ends in `advice`, unless this many bytes are free.
    pub fn check_memory(&self, subject: &str, bytes: f64, advice: &str) -> Result<()> {
        let free = self.gpu.context().mem_get_info()?.0 as f64;
        if bytes > free {
            let memory = if self.is_gpu() { "GPU memory" } else { "the emulator's memory (CUDA_EMU_MEMORY_MB)" };
            let (needed, free) = (parts::bytes(bytes), parts::bytes(free));
            return Err(Error::input(format!("{subject} needs {needed} of {memory}, and {free} is free; {advice}")));
        }
        if self.is_gpu() { Ok(()) } else { lesson::check_host_memory(subject, bytes) }
    }
}

/// Fails if the emulator has found a bug. It has printed each as it happened.
pub(crate) fn no_findings() -> Result<()> {
    match cuda_emu::take_launches().iter().map(|launch| launch.outcome.findings.len()).sum() {
        0 => Ok(()),
        count => Err(Error::failure(format!("the emulator found bugs in the kernels ({count}, shown above)"))),
    }
}
