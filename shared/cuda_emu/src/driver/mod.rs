//! The CUDA driver API. Each file holds one group of cuda.h's functions, under their names there.
//!
//! One lock guards all the state, and work runs inside the call that issues it; `queue` has the one exception.

#[macro_use]
mod status;
#[macro_use]
mod abi;

mod actor;
pub(crate) mod capture;
pub(crate) mod cluster;
pub(crate) mod context;
pub(crate) mod copy;
pub(crate) mod debug_build;
mod deprecated;
pub(crate) mod device;
pub(crate) mod dot;
pub(crate) mod event;
pub(crate) mod executable;
pub(crate) mod fatbin;
pub(crate) mod function;
pub(crate) mod graph;
mod guard;
mod handles;
mod host_races;
mod in_flight;
pub(crate) mod init;
pub(crate) mod launch;
pub(crate) mod limits;
pub(crate) mod link;
pub(crate) mod managed;
pub(crate) mod manner;
pub(crate) mod memory;
pub(crate) mod memset;
pub(crate) mod module;
pub(crate) mod node;
pub(crate) mod occupancy;
mod order;
pub(crate) mod pointer;
pub(crate) mod pool;
pub(crate) mod queue;
mod races;
pub(crate) mod stream;
mod tensor_map;
pub(crate) mod uploads;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub(crate) use abi::{Call, EntryPoint, In, Out, Text, answer, ask, check_flags};
pub(crate) use handles::Handle;
use handles::Table;
pub(crate) use status::{Refusal, Result, Status};

use crate::{Options, lock, monitor};

/// Everything that the driver knows.
pub(crate) struct Driver {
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
    executables: Table<executable::Executable>,
    ledger: in_flight::Ledger,
    /// What the program has said of managed memory, by the address of each page.
    advice: BTreeMap<u64, managed::Advice>,
    streams_created: usize,
    /// A module, and the build that runs in its place for now.
    debug_build: Option<(Handle, emulator::Module)>,
}

/// Empty until `cuInit`.
static DRIVER: OnceLock<Mutex<Driver>> = OnceLock::new();

pub(crate) type Locked = MutexGuard<'static, Driver>;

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
            ledger: in_flight::Ledger::default(),
            advice: BTreeMap::new(),
            streams_created: 0,
            debug_build: None,
        }
    }
}

/// Locks the driver for one call.
pub(crate) fn driver() -> Result<Locked> {
    require!(!queue::is_in_host_function(), NOT_PERMITTED, "a host function must not call CUDA");
    DRIVER.get().map(lock).ok_or_else(|| Status::NOT_INITIALIZED.because("cuInit has not been called"))
}

fn options() -> Result<Options> {
    monitor::options().map_err(|error| Status::INVALID_VALUE.because(error.to_string()))
}

pub(crate) fn card() -> Result<&'static emulator::Card> {
    Ok(options()?.card)
}

pub(crate) fn multiprocessors() -> Result<u32> {
    Ok(options()?.multiprocessors.clamp(1, 1024))
}

/// See [`crate::recover`].
pub(crate) fn recover() -> bool {
    let Ok(mut driver) = driver() else { return false };
    driver.abandon_captures(|_| true);
    let everything = driver.ledger.issued.clone();
    driver.host_learns([&everything]);
    driver.contexts.values_mut().filter_map(|context| context.fault.take()).count() > 0
}

/// Reports the host's races with the device that have been caught since the last call to the driver.
pub(crate) fn report_trespasses() {
    if let Some(driver) = DRIVER.get().filter(|_| guard::has_trespasses()) {
        lock(driver).report_trespasses();
    }
}

/// The addresses of a library's functions, by name.
pub(crate) struct EntryPoints(HashMap<&'static str, [usize; 2]>);

impl EntryPoints {
    pub fn new(groups: &[&[EntryPoint]]) -> Self {
        let all = groups.iter().copied().flatten();
        Self(all.map(|&(name, forms)| (name, forms.map(|function| function as usize))).collect())
    }

    /// The function that is defined under the first of the `spellings` of a name. A symbol that ends in `_ptds` or
    /// `_ptsz` gets the form that takes stream 0 to be the thread's own.
    pub fn find(&self, symbol: &str, spellings: impl Fn(&str) -> Vec<String>) -> Option<usize> {
        let name = symbol.trim_end_matches("_ptds").trim_end_matches("_ptsz");
        let forms = spellings(name).iter().find_map(|spelling| self.0.get(spelling.as_str()))?;
        Some(forms[usize::from(name != symbol)])
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().copied()
    }
}

pub(crate) fn entry_points() -> EntryPoints {
    EntryPoints::new(&[
        capture::ENTRY_POINTS,
        cluster::ENTRY_POINTS,
        context::ENTRY_POINTS,
        copy::ENTRY_POINTS,
        deprecated::ENTRY_POINTS,
        device::ENTRY_POINTS,
        dot::ENTRY_POINTS,
        event::ENTRY_POINTS,
        executable::ENTRY_POINTS,
        function::ENTRY_POINTS,
        graph::ENTRY_POINTS,
        init::ENTRY_POINTS,
        launch::ENTRY_POINTS,
        link::ENTRY_POINTS,
        managed::ENTRY_POINTS,
        memory::ENTRY_POINTS,
        memset::ENTRY_POINTS,
        module::ENTRY_POINTS,
        node::ENTRY_POINTS,
        occupancy::ENTRY_POINTS,
        pointer::ENTRY_POINTS,
        pool::ENTRY_POINTS,
        stream::ENTRY_POINTS,
        tensor_map::ENTRY_POINTS,
    ])
}

/// A plain name means its `_v2`, unless it has a function of its own because its arguments differ.
pub(crate) fn spellings(name: &str) -> Vec<String> {
    vec![name.to_owned(), format!("{name}_v2")]
}
