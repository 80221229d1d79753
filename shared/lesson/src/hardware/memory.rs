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

/// What a usual case may take of the free memory, which changes before the case runs.
const SHARE_OF_FREE: f64 = 0.9;
/// Smaller dimensions, but for the first, tend to be a model's constants and not amounts of work.
const LEAST_HALVED: usize = 1024;

/// The bytes that the job's declared arrays take on the device and on the host. They are floats, which no size can overflow.
fn needs(job: &Job) -> [f64; 2] {
    let (operation, size) = (job.operation, &job.case.size);
    let inputs = operation.inputs.iter().map(|(array, _)| (array, WIDE_COPY_BYTES));
    let outputs = operation.outputs.iter().map(|(array, _)| (array, REFERENCE_BYTES));
    let (mut device, mut host) = (operation.workspace.as_ref().map_or(0.0, |bytes| bytes(size)), 0.0);
    for (array, extra) in inputs.chain(outputs).filter(|(array, _)| array.is_dense) {
        let (elements, bytes) = (operation.elements(array, size), array.element.size() as f64);
        device += elements * bytes;
        host += elements * (bytes + extra);
    }
    [device, host]
}

/// The job, and then ever smaller ones, each with the dimension halved that saves the most.
pub(crate) fn ever_smaller<'a>(job: &Job<'a>) -> impl Iterator<Item = Job<'a>> + use<'a> {
    let total = |job: &Job| needs(job).iter().sum::<f64>();
    std::iter::successors(Some(job.clone()), move |last| {
        let can_halve = |&axis: &usize| last.case.size[axis] >= if axis == 0 { 2 } else { LEAST_HALVED };
        let halved = (0..last.case.size.len()).filter(can_halve).map(|axis| {
            let mut smaller = last.clone();
            smaller.case.size[axis] /= 2;
            smaller
        });
        halved.min_by(|a, b| total(a).total_cmp(&total(b))).filter(|smaller| total(smaller) < total(last))
    })
}

/// Whether a job fits a GPU and its host with room to spare.
pub(crate) fn fits_easily(job: &Job, free: [f64; 2]) -> bool {
    needs(job).into_iter().zip(free).all(|(needed, free)| needed <= SHARE_OF_FREE * free)
}

/// Fails unless the job's declared arrays fit.
pub(crate) fn check_job(job: &Job, kind: DeviceKind, device_free: usize) -> Result<()> {
    let [device, mut host] = needs(job);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Operation;
    use crate::operation::Declaration;

    #[test]
    fn a_case_shrinks_along_its_work_until_it_fits() {
        let copy =
            Operation::new("BxTxD", |_, _: [usize; 3]| Ok(())).input::<f32>("x", "BxTxD").output::<f32>("y", "BxTxD");
        let operation: Declaration = copy.on_gpu([[4, 1 << 19, 128]]).into();
        let job = Job { operation: &operation, case: operation.gpu[0].clone() };
        let fitted = |free| ever_smaller(&job).find(|job| fits_easily(job, free)).map(|job| job.name());
        assert_eq!(fitted([80e9, 128e9]).unwrap(), "4x524288x128");
        assert_eq!(fitted([6e9, 5e9]).unwrap(), "2x524288x128");
        assert_eq!(fitted([2e8, 128e9]).unwrap(), "1x131072x128");
        assert_eq!(fitted([1e3, 1e3]), None);
    }
}
