//! Starting the driver, naming errors and looking functions up.

use std::ffi::c_char;
use std::sync::Mutex;

use super::{DRIVER, Driver, Out, Result, Status, Text, check_flags};
use crate::library;

/// CUDA 13.0.
const VERSION: i32 = 13000;

/// Functions whose arguments changed: from that CUDA version on, the name means the one with that suffix. For every
/// other function, the plain name takes the arguments of the newest.
const CHANGED_ARGUMENTS: &[(&str, i32, &str)] = &[
    ("cuCtxCreate", 11040, "_v3"),
    ("cuCtxCreate", 12050, "_v4"),
    ("cuCtxGetDevice", 13000, "_v2"),
    ("cuCtxSynchronize", 13000, "_v2"),
    ("cuGetProcAddress", 12000, "_v2"),
    ("cuGraphAddDependencies", 12030, "_v2"),
    ("cuGraphAddKernelNode", 12000, "_v2"),
    ("cuGraphAddNode", 12030, "_v2"),
    ("cuGraphExecKernelNodeSetParams", 12000, "_v2"),
    ("cuGraphExecUpdate", 12000, "_v2"),
    ("cuGraphGetEdges", 12030, "_v2"),
    ("cuGraphKernelNodeGetParams", 12000, "_v2"),
    ("cuGraphKernelNodeSetParams", 12000, "_v2"),
    ("cuGraphNodeGetDependencies", 12030, "_v2"),
    ("cuGraphNodeGetDependentNodes", 12030, "_v2"),
    ("cuGraphRemoveDependencies", 12030, "_v2"),
    ("cuMemAdvise", 12020, "_v2"),
    ("cuMemPrefetchAsync", 12020, "_v2"),
    ("cuStreamGetCaptureInfo", 11030, "_v2"),
    ("cuStreamGetCaptureInfo", 12030, "_v3"),
    ("cuStreamGetCtx", 12050, "_v2"),
    ("cuStreamUpdateCaptureDependencies", 12030, "_v2"),
];

entry_points!(
    fn cuInit(flags: u32) -> Result {
        check_flags(flags, 0)?;
        let options = super::options()?;
        DRIVER.get_or_init(|| Mutex::new(Driver::new(&options)));
        Ok(())
    }

    fn cuDriverGetVersion(version: Out<i32>) -> Result {
        version.set(VERSION)
    }

    fn cuGetErrorName(status: Status, name: Out<*const c_char>) -> Result {
        name.set(std::ptr::null())?;
        name.set(status.texts().ok_or(Status::INVALID_VALUE)?.0.as_ptr())
    }

    fn cuGetErrorString(status: Status, description: Out<*const c_char>) -> Result {
        description.set(std::ptr::null())?;
        description.set(status.texts().ok_or(Status::INVALID_VALUE)?.1.as_ptr())
    }

    fn cuGetProcAddress(symbol: Text, function: Out<usize>, version: i32, flags: u64) -> Result {
        let found = look_up(&symbol.get()?, version, flags);
        function.set(found.unwrap_or(0))?;
        found.map(drop).ok_or(Status::NOT_FOUND.into())
    }

    fn cuGetProcAddress_v2(symbol: Text, function: Out<usize>, version: i32, flags: u64, missing: Out<u32>) -> Result {
        let found = look_up(&symbol.get()?, version, flags);
        missing.set_if_wanted(found.is_none().into());
        function.set(found.unwrap_or(0))
    }

    /// The way into the driver's undocumented parts. What a no means depends on who asks.
    fn cuGetExportTable(_table: usize, _id: usize) -> Result {
        crate::launcher::foreign::asked_for_a_table();
        Err(Status::NOT_SUPPORTED.into())
    }

    /// There is no profiler to tell, as on a GPU when none is attached.
    fn cuProfilerStart() -> Result {
        super::driver()?.current().map(drop)
    }

    fn cuProfilerStop() -> Result {
        cuProfilerStart()
    }
);

fn look_up(name: &str, version: i32, flags: u64) -> Option<usize> {
    const PER_THREAD_DEFAULT_STREAM: u64 = 2;
    let change = CHANGED_ARGUMENTS.iter().rfind(|&&(changed, since, _)| changed == name && since <= version);
    let name = format!("{name}{}", change.map_or("", |change| change.2));
    let exported = library::exported(&name)?;
    let per_thread = || super::entry_points().find(&format!("{name}_ptsz"), super::spellings);
    Some((flags == PER_THREAD_DEFAULT_STREAM).then(per_thread).flatten().unwrap_or(exported))
}
