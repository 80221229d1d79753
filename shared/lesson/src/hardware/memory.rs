//! Refuses a size that memory cannot hold, before anything is allocated.

use std::fs;
use std::path::Path;

use crate::plan::Job;
use crate::report::DeviceKind;
use crate::{Error, Result, figures};

/// An output's reference and tolerance, each an `f64`.
const REFERENCE_BYTES: f64 = 16.0;
/// An input's copy as `f64`, for the reference or from the user's file.
const WIDE_COPY_BYTES: f64 = 8.0;
/// What the emulator's checks may keep for each byte of device memory.
const SHADOW_BYTES: f64 = 16.0;

/// Fails unless the job's declared arrays fit. All sums are floats, which no size can overflow.
pub(crate) fn check_job(job: &Job, kind: DeviceKind, device_free: usize) -> Result<()> {
    let (operation, size) = (job.operation, &job.case.size);
    let inputs = operation.inputs.iter().map(|(array, _)| (array, WIDE_COPY_BYTES));
    let outputs = operation.outputs.iter().map(|(array, _)| (array, REFERENCE_BYTES));
    let (mut device, mut host) = (operation.workspace.as_ref().map_or(0.0, |bytes| bytes(size)), 0.0);
    for (array, extra) in inputs.chain(outputs).filter(|(array, _)| array.is_dense) {
        let (elements, bytes) = (operation.elements(array, size), array.element.size() as f64);
        device += elements * bytes;
        host += elements * (bytes + extra);
    }
    let memory = match kind {
        DeviceKind::Gpu => "GPU memory",
        DeviceKind::Emulator => {
            host += device * (1.0 + SHADOW_BYTES);
            "the emulator's device memory (CUDA_EMU_MEMORY_MB)"
        }
    };
    check(&job.name(), memory, device, device_free as f64)?;
    check_host(&job.name(), host)
}

/// Fails, with a message about `subject`, unless the host has this many bytes to spare.
pub fn check_host(subject: &str, bytes: f64) -> Result<()> {
    check(subject, "host memory", bytes, host_free())
}

fn check(subject: &str, memory: &str, needed: f64, free: f64) -> Result<()> {
    if needed <= free {
        return Ok(());
    }
    let (needed, free) = (figures::bytes(needed), figures::bytes(free));
    Err(Error::input(format!("{subject} needs {needed} of {memory}, and {free} is free; try a smaller --size")))
}

/// What the system could give without swapping, within the limits of the process and its containers.
pub(crate) fn host_free() -> f64 {
    // The number after `key` in a file.
    let number = |file: &str, key: &str| -> Option<f64> {
        fs::read_to_string(file)
            .ok()?
            .lines()
            .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
    };
    let system = number("/proc/meminfo", "MemAvailable:").map(|kib| kib * 1024.0);
    let container = |limit: &str, stat: &str, used: &str| Some(number(limit, "")? - number(stat, used).unwrap_or(0.0));
    let own_group = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_group = own_group.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    let version_2 = Path::new(own_group).ancestors().filter_map(|group| {
        let file = |name| format!("/sys/fs/cgroup{}/{name}", group.display());
        container(&file("memory.max"), &file("memory.stat"), "anon ")
    });
    let version_1 =
        container("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss ");
    // `ulimit -v` and `ulimit -d`, less what the process has already.
    let process = [("Max address space", "VmSize:"), ("Max data size", "VmData:")].map(|(limit, used)| {
        Some(number("/proc/self/limits", limit)? - 1024.0 * number("/proc/self/status", used).unwrap_or(0.0))
    });
    let limits = [system, version_1].into_iter().chain(process).flatten().chain(version_2);
    limits.fold(isize::MAX as f64, f64::min).max(0.0)
}
