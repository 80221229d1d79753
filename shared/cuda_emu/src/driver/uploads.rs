//! Which buffers hold what the host uploaded, so that a harness can tell a kernel's inputs from its other memory.

use super::{Driver, Handle, driver};

/// A device allocation whose last copy or fill, by the program, brought all of it from ordinary host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upload {
    /// Where it starts.
    pub address: u64,
    /// Its size.
    pub bytes: usize,
    /// Sets it apart from a later upload to the same place.
    id: usize,
}

impl Upload {
    pub(crate) fn new(address: u64, bytes: usize) -> Self {
        Self { address, bytes, id: Handle::new().0 }
    }
}

/// The uploads that have been neither freed nor written by another copy or fill. What kernels write does not count.
pub fn uploads() -> Vec<Upload> {
    let own = driver().map(|driver| driver.buffers.values().filter_map(|buffer| buffer.upload).collect());
    own.unwrap_or_else(|_| crate::relay::uploads())
}

impl Driver {
    /// Notes a copy or fill that starts at `address`. `uploaded` is its size, if it comes from ordinary host memory.
    pub fn note_write(&mut self, address: u64, uploaded: Option<usize>) {
        let Some(start) = self.device.allocation_at(address).map(|allocation| allocation.address) else { return };
        let is_on_device = self.device_buffer(start).is_ok();
        if let Some(buffer) = self.buffers.get_mut(&start) {
            let whole = uploaded.filter(|&bytes| is_on_device && bytes == buffer.bytes);
            buffer.upload = whole.map(|bytes| Upload::new(address, bytes));
        }
    }
}
