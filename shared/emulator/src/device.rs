//! The emulated device: the crate's way in.

use std::num::NonZero;

use crate::memory::Memory;
use crate::{
    Allocation, Card, Kernel, Launch, LaunchAttributes, LaunchError, LoadError, MemoryError, MemoryKind, Module,
    Outcome, load, run,
};

pub(crate) const DEFAULT_BUDGET: u64 = 100_000_000;

/// How the device runs kernels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Look for races, undefined values and misused barriers. Bounds, alignment, deadlock and the budget are always checked.
    pub checks: bool,
    /// The host threads that run blocks.
    pub threads: usize,
    /// How many warp instructions may run without a block finishing, before that is taken for an endless loop.
    /// From the default up, it starts again when a loop gets nearer its end, and it also limits the time taken.
    pub budget: u64,
    /// Bytes of device memory.
    pub memory: usize,
    /// The multiprocessors that kernels see, which also limit how many blocks can wait for each other.
    pub multiprocessors: u32,
    /// Decides the PTX that loads, and the limits of a launch.
    pub card: &'static Card,
}

impl Default for Settings {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { checks: true, threads, budget: DEFAULT_BUDGET, memory: 4 << 30, multiprocessors: 108, card: Card::A100 }
    }
}

/// An emulated GPU. Every call finishes before it returns.
pub struct Device {
    /// May be changed between calls.
    pub settings: Settings,
    memory: Memory,
}

impl Device {
    /// A device with nothing allocated.
    pub fn new(settings: Settings) -> Self {
        Self { settings, memory: Memory::default() }
    }

    /// Returns the address of new memory. `Device` memory starts uninitialized.
    pub fn allocate(&mut self, bytes: usize, kind: MemoryKind) -> Result<u64, MemoryError> {
        self.memory.allocate(bytes, kind, None, self.settings.memory)
    }

    /// Lets kernels reach the caller's own memory, as `Pinned`, until it is passed to [`free`](Self::free).
    ///
    /// # Safety
    /// The bytes must stay valid to read and write until then.
    pub unsafe fn register(&mut self, host: *mut u8, bytes: usize) -> Result<u64, MemoryError> {
        // SAFETY: the caller promises the same.
        unsafe { self.memory.register(host, bytes) }
    }

    /// Frees the allocation that starts at `address`.
    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        self.memory.free(address)
    }

    /// The live allocation that holds `address`.
    pub fn allocation_at(&self, address: u64) -> Option<Allocation> {
        self.memory
            .holding(address, 0)
            .ok()
            .map(|region| region.allocation)
            .filter(|found| address == found.address || address - found.address < found.bytes as u64)
    }

    /// An address as a report gives it: "offset 8 of the global variable `total` (16 bytes)".
    pub fn describe(&self, address: u64) -> String {
        self.memory
            .holding(address, 1)
            .map_or_else(|_| format!("{address:#x}"), |region| run::place_in(&region, address))
    }

    /// The device memory that is not allocated.
    pub fn free_bytes(&self) -> usize {
        self.settings.memory.saturating_sub(self.memory.used())
    }

    /// Copies from the host.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.memory.write(address, bytes)
    }

    /// Copies to the host.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.memory.read(address, bytes)
    }

    /// Copies within the device. Uninitialized bytes stay so.
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<(), MemoryError> {
        self.memory.copy(to, from, bytes)
    }

    /// Writes `pattern` `count` times.
    pub fn fill(&mut self, address: u64, pattern: &[u8], count: usize) -> Result<(), MemoryError> {
        self.memory.fill(address, pattern, count)
    }

    /// Loads PTX texts as one module: what one declares `.extern`, another may define. `printf`, `assert`, `malloc`
    /// and child launches are built in.
    pub fn load(&mut self, ptx: &[&str]) -> Result<Module, LoadError> {
        load::load(ptx, &self.memory, &self.settings, true)
    }

    /// Loads another build of the source that `original` came from, such as a debug build. The two share their variables.
    #[doc(hidden)]
    pub fn load_beside(&mut self, original: &Module, ptx: &str) -> Result<Module, LoadError> {
        load::load_beside(original, ptx, &self.memory, &self.settings)
    }

    /// Frees the module's variables.
    pub fn unload(&mut self, module: &Module) {
        for &address in module.allocations.iter() {
            // One that is gone already needs no freeing.
            let _ = self.memory.free(address);
        }
    }

    /// Runs a kernel. `progress(blocks done, blocks in all)` is called as blocks finish, from any thread.
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Outcome, LaunchError> {
        self.launch_with(kernel, launch, LaunchAttributes::default(), progress)
    }

    /// As [`launch`](Self::launch), with clusters.
    pub fn launch_with(
        &mut self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        attributes: LaunchAttributes<'_>,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Outcome, LaunchError> {
        run::launch(kernel, launch, attributes, &self.memory, &self.settings, progress)
    }
}
