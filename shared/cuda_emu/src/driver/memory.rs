//! Allocating and freeing device memory and pinned host memory.

use std::sync::Weak;

use emulator::MemoryKind;

use super::actor::{Actor, Lane};
use super::queue::Work;
use super::{Driver, Handle, Out, Result, Status, check_flags, driver, pointer, queue};

/// A pitched row starts on such a boundary.
const PITCH_ALIGNMENT: usize = 512;

/// Which call made an allocation, and so which may free it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Device,
    Managed,
    Pool(Handle),
    Pinned { flags: u32 },
    Registered { flags: u32 },
}

pub(crate) struct Buffer {
    pub context: Handle,
    pub origin: Origin,
    pub bytes: usize,
    pub id: Handle,
    /// Memory allocated by a graph must outlast the graphs that use it anew at every launch.
    pub lease: Weak<()>,
    /// The program has freed it, and only its lease keeps it.
    pub is_released: bool,
    pub upload: Option<super::uploads::Upload>,
}

impl Driver {
    pub fn allocate(&mut self, context: Handle, bytes: usize, origin: Origin) -> Result<u64> {
        let kind = match origin {
            Origin::Device | Origin::Pool(_) => MemoryKind::Device,
            Origin::Managed => MemoryKind::Managed,
            Origin::Pinned { .. } | Origin::Registered { .. } => MemoryKind::Pinned,
        };
        let address = self.device.allocate(bytes, kind)?;
        self.add_buffer(address, context, bytes, origin);
        Ok(address)
    }

    fn add_buffer(&mut self, address: u64, context: Handle, bytes: usize, origin: Origin) {
        let buffer =
            Buffer { context, origin, bytes, id: Handle::new(), lease: Weak::new(), is_released: false, upload: None };
        self.buffers.insert(address, buffer);
    }

    /// The allocation that starts at `address`, if it is on the device.
    pub fn device_buffer(&self, address: u64) -> Result<&Buffer> {
        let is_on_device =
            |buffer: &&Buffer| matches!(buffer.origin, Origin::Device | Origin::Managed | Origin::Pool(_));
        let reason = || format!("{address:#x} does not start a device allocation, or was freed before");
        self.buffers.get(&address).filter(is_on_device).ok_or_else(|| Status::INVALID_VALUE.because(reason()))
    }

    pub fn free_buffer(&mut self, address: u64) -> Result {
        if let Some(buffer) = self.buffers.get_mut(&address).filter(|buffer| buffer.lease.strong_count() > 0) {
            buffer.is_released = true;
            return Ok(());
        }
        self.forget_buffer(address)
    }

    pub fn free_unleased_buffers(&mut self) -> Result {
        self.free_buffers_where(|buffer| buffer.is_released && buffer.lease.strong_count() == 0)
    }

    pub fn free_buffers_where(&mut self, is_freed: impl Fn(&Buffer) -> bool) -> Result {
        let freed: Vec<_> = self.buffers.iter().filter(|(_, buffer)| is_freed(buffer)).map(|(at, _)| *at).collect();
        freed.into_iter().try_for_each(|address| self.forget_buffer(address))
    }

    fn forget_buffer(&mut self, address: u64) -> Result {
        match self.buffers.remove(&address) {
            Some(Buffer { origin: Origin::Pool(pool), bytes, .. }) => self.pools.give_back(pool, bytes),
            Some(Buffer { origin: Origin::Managed, bytes, .. }) => {
                self.advice.retain(|page, _| !(address..address + bytes as u64).contains(page));
            }
            _ => {}
        }
        self.unguarded(|device| Ok(device.free(address)?))
    }
}

/// An allocation outside any stream's order.
pub(crate) fn allocate_now(address: Out<u64>, bytes: usize, origin: Origin) -> Result {
    let mut driver = driver()?;
    let context = driver.current()?;
    driver.forbid_during_strict_capture()?;
    address.set_with(|| if bytes == 0 { Ok(0) } else { driver.allocate(context, bytes, origin) })
}

/// A free outside any stream's order: it waits for the device, and so it reports a fault.
fn free_now(address: u64, owner: impl Fn(&Driver) -> Result<Handle>) -> Result {
    let mut driver = driver()?;
    if address == 0 {
        return Ok(());
    }
    driver.forbid_during_strict_capture()?;
    let context = owner(&driver)?;
    if let Some(Buffer { origin: Origin::Pool(_), .. }) = driver.buffers.get(&address) {
        // A pool's memory is the exception: a GPU frees it at once, whatever work is still using it.
        let tickets = driver.all_work_of(context);
        let mut driver = queue::let_run(driver, &tickets);
        let free = driver.schedule(context, &[], Work::Free(address), Actor::new(Lane::Host, true))?;
        return queue::wait(driver, &[free]).reveal_fault(context);
    }
    let mut driver = queue::drain(driver, context);
    driver.free_buffer(address)?;
    driver.reveal_fault(context)
}

entry_points!(
    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Result {
        let driver = driver()?;
        driver.current()?;
        free.set_if_wanted(driver.device.free_bytes());
        total.set_if_wanted(driver.device.settings.memory);
        Ok(())
    }

    fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) -> Result {
        require!(bytes > 0, INVALID_VALUE, "cannot allocate 0 bytes");
        allocate_now(address, bytes, Origin::Device)
    }

    fn cuMemAllocPitch_v2(address: Out<u64>, pitch: Out<usize>, width: usize, height: usize, element: u32) -> Result {
        require!([4, 8, 16].contains(&element), INVALID_VALUE, "the element size is {element}, not 4, 8 or 16");
        let padded = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(usize::MAX);
        pitch.set(padded)?;
        cuMemAlloc_v2(address, padded.saturating_mul(height))
    }

    fn cuMemFree_v2(address: u64) -> Result {
        free_now(address, |driver| Ok(driver.device_buffer(address)?.context))
    }

    fn cuMemAllocHost_v2(address: Out<u64>, bytes: usize) -> Result {
        cuMemHostAlloc(address, bytes, 0)
    }

    fn cuMemHostAlloc(address: Out<u64>, bytes: usize, flags: u32) -> Result {
        check_flags(flags, 0b111)?;
        allocate_now(address, bytes, Origin::Pinned { flags })
    }

    fn cuMemFreeHost(address: u64) -> Result {
        free_now(address, |driver| match driver.buffers.get(&address) {
            Some(Buffer { origin: Origin::Pinned { .. }, context, .. }) => Ok(*context),
            _ => Err(Status::INVALID_VALUE.because(format!("{address:#x} does not start a pinned allocation"))),
        })
    }

    fn cuMemHostRegister_v2(address: u64, bytes: usize, flags: u32) -> Result {
        let mut driver = driver()?;
        let context = driver.current()?;
        check_flags(flags, 0b1111)?;
        require!(bytes > 0, INVALID_VALUE, "cannot register 0 bytes");
        pointer::check_host_range(address, bytes)?;
        let before = driver.buffers.range(..address + bytes as u64).next_back();
        let is_free = before.is_none_or(|(start, buffer)| start + buffer.bytes as u64 <= address);
        require!(is_free, HOST_MEMORY_ALREADY_REGISTERED, "part of the range at {address:#x} is already known to CUDA");
        // SAFETY: by this function's contract, the caller's memory stays valid until it is unregistered.
        unsafe { driver.device.register(address as *mut u8, bytes) }?;
        driver.add_buffer(address, context, bytes, Origin::Registered { flags });
        Ok(())
    }

    fn cuMemHostUnregister(address: u64) -> Result {
        require!(address != 0, INVALID_VALUE, "the pointer is null");
        free_now(address, |driver| match driver.buffers.get(&address) {
            Some(Buffer { origin: Origin::Registered { .. }, context, .. }) => Ok(*context),
            _ => Err(Status::HOST_MEMORY_NOT_REGISTERED.because(format!("{address:#x} was not registered"))),
        })
    }
);
