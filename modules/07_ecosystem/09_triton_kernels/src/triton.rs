//! Has Triton compile a kernel, picks the fastest of its settings, and launches it as any other kernel.

use std::process::Command;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use lesson::report::{DeviceKind, rounded};
use lesson::{Element, Error, Float, Output, Outputs, Result, Run, Timer, grid};
use serde::Deserialize;
use serde_json::{Value, json};
use walkthrough::tool::{self, Folder};

use crate::decisions;

/// The newest that every CUDA 13 driver, and so the emulator, reads.
const PTX_VERSION: u32 = 88;

/// An argument that is known only at the launch. Triton is told its type, and whether it is a multiple of 16.
pub struct Argument {
    name: &'static str,
    kind: String,
    /// A 32-bit parameter takes the low half.
    value: u64,
}

impl Argument {
    /// Offsets in the kernels are 32-bit, so an array may have 2³⁰ elements at most.
    pub fn array<T: Float>(name: &'static str, array: &CudaSlice<T>) -> Result<Self> {
        if array.len() > 1 << 30 {
            return Err(Error::input(format!("{name} may have 2^30 elements at most, and has {}", array.len())));
        }
        Ok(Self { name, kind: format!("*{}", T::NAME), value: array.device_ptr(array.stream()).0 })
    }

    pub fn output<T: Float>(name: &'static str, output: &mut Output<T>) -> Result<Self> {
        Self::array(name, output.buffers())
    }

    pub fn int(name: &'static str, value: usize) -> Result<Self> {
        grid::as_ints([value]).map(|_| Self { name, kind: "i32".into(), value: value as u64 })
    }
}

/// One way to compile and launch a kernel: what `triton.Config` is to Triton's autotuner.
#[derive(Clone, PartialEq)]
pub struct Choice {
    constants: Vec<(&'static str, usize)>,
    warps: usize,
    stages: usize,
    blocks: usize,
}

impl Choice {
    pub fn new(constants: impl Into<Vec<(&'static str, usize)>>, warps: usize, stages: usize, blocks: usize) -> Self {
        Self { constants: constants.into(), warps, stages, blocks }
    }

    fn describe(&self) -> String {
        let constants: String = self.constants.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        format!("{constants}num_warps={} num_stages={}", self.warps, self.stages)
    }
}

/// What compile.py says of a choice.
#[derive(Deserialize)]
pub struct Compiled {
    pub ptx: String,
    /// Triton's own form, one stage before LLVM's. It names the layouts.
    pub layouts: String,
    pub shared_bytes: usize,
    /// The global memory that each block needs, for its tensor descriptors.
    scratch_bytes: usize,
}

struct Loaded<'a> {
    choice: &'a Choice,
    compiled: Compiled,
    function: CudaFunction,
    config: LaunchConfig,
    scratch: CudaSlice<u8>,
}

impl Loaded<'_> {
    fn launch(&mut self, stream: &CudaStream, arguments: &[Argument]) -> Result<()> {
        let mut launch = stream.launch_builder(&self.function);
        arguments.iter().for_each(|argument| _ = launch.arg(&argument.value));
        // Triton adds two parameters: that scratch memory, and its profiler's.
        launch.arg(&mut self.scratch).arg(&0_u64);
        // SAFETY: the kernel was compiled for these arguments, whose arrays outlive the row.
        Ok(unsafe { launch.launch(self.config) }.map(drop)?)
    }
}

/// Finishes the open row. A GPU tries all the `choices`, and the emulator, which has no clock, the first.
pub fn run<T: Element>(
    run: &mut Run,
    function: &str,
    arguments: &[Argument],
    choices: &[Choice],
    output: &mut Output<T>,
) -> Result<()> {
    if tool::capability(run)? < 80 {
        run.skip("needs compute capability 8.0 or later, as Triton does");
        return Ok(());
    }
    let (stream, is_gpu, mut choices) = (run.stream(), run.device().kind == DeviceKind::Gpu, choices.to_vec());
    choices.dedup();
    choices.truncate(if is_gpu { usize::MAX } else { 1 });
    let (mut loaded, mut note) = (load(run, function, arguments, &choices)?, String::new());
    if loaded.len() > 1 {
        let (timer, mut timed) = (Timer::new(&stream)?, Vec::new());
        for mut kernel in loaded {
            timed.push((timer.quickest(&mut || kernel.launch(&stream, arguments))?, kernel));
        }
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        note.extend(
            timed.iter().map(|(ms, kernel)| format!("tried {}: {} ms\n", kernel.choice.describe(), rounded(*ms))),
        );
        loaded = timed.into_iter().map(|(_, kernel)| kernel).collect();
    }
    let best = loaded.first_mut().ok_or_else(|| Error::unavailable("needs more shared memory than this device has"))?;
    run.note(format!("{note}With {}, Triton decided:\n{}", best.choice.describe(), decisions::read(&best.compiled)));
    run.check_and_time(output, |_| best.launch(&stream, arguments))
}

/// Compiles the choices, and loads those whose shared memory the device has.
fn load<'a>(run: &Run, function: &str, arguments: &[Argument], choices: &'a [Choice]) -> Result<Vec<Loaded<'a>>> {
    let (folder, source, stream) = (Folder::new()?, run.step_source()?, run.stream());
    let is_gpu = run.device().kind == DeviceKind::Gpu;
    let argument =
        |each: &Argument| json!({"name": each.name, "type": each.kind, "is_round": each.value.is_multiple_of(16)});
    let choice = |each: &Choice| json!({"constants": each.constants, "warps": each.warps, "stages": each.stages});
    let request = json!({
        "file": folder.add_source(&source)?, "function": function, "capability": tool::capability(run)?,
        "arguments": Value::from_iter(arguments.iter().map(argument)),
        "choices": Value::from_iter(choices.iter().map(choice)),
        "options": if is_gpu { json!({}) } else { json!({"ptx_version": PTX_VERSION}) },
    });
    folder.write("request.json", request.to_string())?;
    let mut python = Command::new(tool::python());
    python.arg("-c").arg(include_str!("../compile.py")).arg(folder.path()).current_dir(folder.path());
    let stderr = folder.run_python(&mut python, "Python, and then `pip install triton`")?.stderr;
    let replies: Vec<Compiled> = folder.reply(&stderr).map_err(|log| tool::rejected(run, &source, &log))?;

    let most_shared = stream.context().attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize;
    let mut loaded = Vec::new();
    for (index, (choice, compiled)) in choices.iter().zip(replies).enumerate() {
        if compiled.shared_bytes <= most_shared {
            // A GPU gets what Triton's own ptxas made, as it would from Python.
            let cubin = || Ptx::from_file(folder.path().join(format!("{index}.cubin")));
            let function = tool::load(run, if is_gpu { cubin() } else { Ptx::from_src(&compiled.ptx) }, function)?;
            let config =
                grid::blocks_with_shared(&function, choice.blocks, 32 * choice.warps as u32, compiled.shared_bytes)?;
            let scratch = stream.alloc_zeros((choice.blocks * compiled.scratch_bytes).max(1))?;
            loaded.push(Loaded { choice, compiled, function, config, scratch });
        }
    }
    Ok(loaded)
}
