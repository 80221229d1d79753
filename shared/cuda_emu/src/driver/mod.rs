//! The CUDA driver API. Each file holds one group of cuda.h's functions, under their names there.
//!
//! One lock guards all the state, and work runs inside the call that issues it; `queue` has the one exception.

#[macro_use]
mod status;
#[macro_use]
mod abi;

mod capture;
mod context;
mod copy;
mod device;
mod event;
mod function;
mod graph;
mod handles;
mod init;
mod launch;
mod limits;
mod link;
mod managed;
mod memory;
mod memset;
mod module;
mod occupancy;
mod pointer;
mod pool;
mod queue;
mod stream;
pub(crate) mod uploads;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub(crate) use abi::answer;
use abi::{In, Out, Text, check_flags};
use handles::{Handle, Table};
pub(crate) use status::Status;
use status::{Refusal, Result};

use crate::{Options, lock, monitor};

/// Everything that the driver knows.
struct Driver {
    device: emulator::Device,
    contexts: Table<context::Context>,
    primary: context::Primary,
    modules: Table<module::Module>,
    functions: Table<function::Function>,
    links: Table<link::Link>,
    /// Allocations by address.
    buffers: BTreeMap<u64, memory::Buffer>,
    pools: pool::Pools,
    streams: Table<stream::Stream>,
    events: Table<event::Event>,
    queue: queue::Queue,
    captures: Table<capture::Capture>,
    graphs: Table<graph::Graph>,
    executables: Table<graph::Graph>,
}

/// Empty until `cuInit`.
static DRIVER: OnceLock<Mutex<Driver>> = OnceLock::new();

type Locked = MutexGuard<'static, Driver>;

impl Driver {
    fn new(options: &Options) -> Self {
        let mut settings = emulator::Settings::default();
        settings.memory = options.memory;
        Self {
            device: emulator::Device::new(settings),
            contexts: Table::new("context", Status::INVALID_CONTEXT),
            primary: context::Primary::new(),
            modules: Table::new("module", Status::INVALID_HANDLE),
            functions: Table::new("function", Status::INVALID_HANDLE),
            links: Table::new("linker state", Status::INVALID_HANDLE),
            buffers: BTreeMap::new(),
            pools: pool::Pools::new(),
            streams: Table::new("stream", Status::INVALID_HANDLE),
            events: Table::new("event", Status::INVALID_HANDLE),
            queue: queue::Queue::default(),
            captures: Table::new("capture", Status::ILLEGAL_STATE),
            graphs: Table::new("graph", Status::INVALID_VALUE),
            executables: Table::new("executable graph", Status::INVALID_VALUE),
        }
    }
}

/// Locks the driver for one call.
fn driver() -> Result<Locked> {
    require!(!queue::is_in_host_function(), NOT_PERMITTED, "a host function must not call CUDA");
    DRIVER.get().map(lock).ok_or_else(|| Status::NOT_INITIALIZED.because("cuInit has not been called"))
}

fn options() -> Result<Options> {
    monitor::options().map_err(|error| Status::INVALID_VALUE.because(error.to_string()))
}

fn multiprocessors() -> Result<u32> {
    Ok(options()?.multiprocessors.clamp(1, 1024))
}

/// See [`crate::recover`].
pub(crate) fn recover() -> bool {
    let Ok(mut driver) = driver() else { return false };
    driver.abandon_captures(|_| true);
    driver.contexts.values_mut().filter_map(|context| context.fault.take()).count() > 0
}

/// The addresses of the driver's functions, by name.
pub(crate) struct EntryPoints(HashMap<&'static str, usize>);

impl EntryPoints {
    pub fn new() -> Self {
        let groups = [
            capture::ENTRY_POINTS,
            context::ENTRY_POINTS,
            copy::ENTRY_POINTS,
            device::ENTRY_POINTS,
            event::ENTRY_POINTS,
            function::ENTRY_POINTS,
            graph::ENTRY_POINTS,
            init::ENTRY_POINTS,
            launch::ENTRY_POINTS,
            link::ENTRY_POINTS,
            managed::ENTRY_POINTS,
            memory::ENTRY_POINTS,
            memset::ENTRY_POINTS,
            module::ENTRY_POINTS,
            occupancy::ENTRY_POINTS,
            pointer::ENTRY_POINTS,
            pool::ENTRY_POINTS,
            stream::ENTRY_POINTS,
        ];
        Self(groups.into_iter().flatten().map(|&(name, function)| (name, function as usize)).collect())
    }

    /// A plain name means its `_v2`, unless it has a function of its own because its arguments differ.
    pub fn find(&self, symbol: &str) -> Option<usize> {
        let name = symbol.trim_end_matches("_ptds").trim_end_matches("_ptsz");
        self.0.get(name).or_else(|| self.0.get(format!("{name}_v2").as_str())).copied()
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().copied()
    }
}
