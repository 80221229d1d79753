//! What lies at an address.

use emulator::{Allocation, Device, MemoryKind};

use super::memory::{Buffer, Origin};
use super::{Driver, Handle, In, Out, Result, Status, check_flags, driver};

/// The allocation or module variable that holds all of a range.
pub(crate) fn allocation_of(device: &Device, address: u64, bytes: usize) -> Result<Allocation> {
    let outside = || Status::INVALID_VALUE.because(format!("{address:#x} is in no live allocation"));
    let allocation = device.allocation_at(address).ok_or_else(outside)?;
    let (offset, size) = ((address - allocation.address) as usize, allocation.bytes);
    let fits = bytes <= size.saturating_sub(offset);
    require!(fits, INVALID_VALUE, "{bytes} bytes from offset {offset} overrun an allocation of {size} bytes");
    Ok(allocation)
}

pub(crate) fn page_bytes() -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Refuses a range that the process has not mapped, which a null or freed device pointer taken for a host one is.
pub(crate) fn check_host_range(address: u64, bytes: usize) -> Result {
    let start = address - address % page_bytes();
    let length = address.checked_add(bytes as u64).map(|end| (end - start) as usize);
    // SAFETY: with `MS_ASYNC`, Linux's `msync` does nothing but check that the range is mapped.
    let is_mapped = length.is_some_and(|length| unsafe { libc::msync(start as *mut _, length, libc::MS_ASYNC) } == 0);
    require!(address != 0 && is_mapped, INVALID_VALUE, "{bytes} bytes at {address:#x} are not host memory");
    Ok(())
}

/// The value of a `CUpointer_attribute`, which is one of two sizes.
enum Value {
    Int(u32),
    Word(u64),
}

impl Driver {
    pub fn kind_of_memory(&self, address: u64) -> Option<MemoryKind> {
        self.device.allocation_at(address).map(|allocation| allocation.kind)
    }

    fn buffer_at(&self, address: u64) -> Option<&Buffer> {
        self.buffers.get(&self.device.allocation_at(address)?.address)
    }

    fn host_flags(&self, address: u64) -> Result<u32> {
        match self.buffer_at(address).map(|buffer| buffer.origin) {
            Some(Origin::Pinned { flags } | Origin::Registered { flags }) => Ok(flags),
            _ => Err(Status::INVALID_VALUE.because(format!("{address:#x} is not pinned host memory"))),
        }
    }

    /// An address that CUDA does not know has zero for every attribute.
    fn pointer_attribute(&self, attribute: u32, address: u64) -> Result<Value> {
        let (allocation, buffer) = (self.device.allocation_at(address), self.buffer_at(address));
        let is = |kind| allocation.is_some_and(|allocation| allocation.kind == kind);
        let if_known = |value: u32| Value::Int(if allocation.is_some() { value } else { 0 });
        // A module's variables have no buffer.
        let context = buffer.map(|buffer| buffer.context).or(allocation.and(self.current().ok()));
        Ok(match (attribute, buffer.map(|buffer| buffer.origin)) {
            (1, _) => Value::Word(context.unwrap_or(Handle::NULL).0 as u64), // CONTEXT
            (2, _) => if_known(if is(MemoryKind::Pinned) { 1 } else { 2 }),  // MEMORY_TYPE: HOST or DEVICE
            (3, _) => Value::Word(allocation.map_or(0, |_| address)),        // DEVICE_POINTER
            (4, _) => Value::Word(if is(MemoryKind::Device) { 0 } else { address }), // HOST_POINTER
            (7, _) => Value::Word(buffer.map_or(0, |buffer| buffer.id.0 as u64)), // BUFFER_ID
            (8, _) => Value::Int(is(MemoryKind::Managed).into()),            // IS_MANAGED
            (11 | 19, _) => Value::Word(allocation.map_or(0, |all| all.address)), // RANGE_START_ADDR, MAPPING_BASE_ADDR
            (12 | 18, _) => Value::Word(allocation.map_or(0, |all| all.bytes as u64)), // RANGE_SIZE, MAPPING_SIZE
            (13, _) => if_known(1),                                          // MAPPED
            (16, _) => if_known(3),                                          // ACCESS_FLAGS: READWRITE
            (17, Some(Origin::Pool(pool))) => Value::Word(pool.0 as u64),    // MEMPOOL_HANDLE
            (14 | 17, _) => Value::Word(0),                                  // no handle types, no pool
            (6 | 9 | 10 | 15, _) => Value::Int(0), // SYNC_MEMOPS, DEVICE_ORDINAL, and sharing by IPC or RDMA
            _ => {
                return Err(Status::INVALID_VALUE.because(format!("the emulator has no pointer attribute {attribute}")));
            }
        })
    }
}

impl Value {
    fn give(self, place: Out<u64>) -> Result {
        match self {
            // SAFETY: `pointer_attribute` gives `Int` for the attributes whose type has four bytes.
            Self::Int(value) => unsafe { place.cast() }.set(value),
            Self::Word(value) => place.set(value),
        }
    }
}

/// Whether `address` is in an allocation that the host cannot reach. It never waits, so a signal's handler may ask.
pub(crate) fn is_device_memory(address: u64) -> bool {
    let Some(Ok(driver)) = super::DRIVER.get().map(std::sync::Mutex::try_lock) else { return false };
    let is_on_host = |buffer: &super::memory::Buffer| !matches!(buffer.origin, Origin::Device | Origin::Pool(_));
    let nearest = driver.buffers.range(..=address).next_back();
    nearest.is_some_and(|(start, buffer)| address - start <= buffer.bytes as u64 && !is_on_host(buffer))
}

entry_points!(
    fn cuPointerGetAttribute(value: Out<u64>, attribute: u32, address: u64) -> Result {
        let driver = driver()?;
        // Programs ask this to learn whether a pointer is CUDA's, so a no is not worth a message.
        let kind = driver.device.allocation_at(address).ok_or(Status::INVALID_VALUE)?.kind;
        if attribute == 4 && kind == MemoryKind::Device {
            return Err(Status::INVALID_VALUE.into());
        }
        driver.pointer_attribute(attribute, address)?.give(value)
    }

    fn cuPointerGetAttributes(count: u32, attributes: In<u32>, values: In<Out<u64>>, address: u64) -> Result {
        let driver = driver()?;
        (0..count as usize).try_for_each(|index| {
            // SAFETY: both arrays have `count` elements.
            let (attribute, value) = unsafe { (attributes.at(index)?, values.at(index)?) };
            driver.pointer_attribute(attribute, address)?.give(value)
        })
    }

    fn cuMemGetAddressRange_v2(start: Out<u64>, bytes: Out<usize>, address: u64) -> Result {
        let allocation = driver()?.device.allocation_at(address).ok_or(Status::NOT_FOUND)?;
        start.set_if_wanted(allocation.address);
        bytes.set_if_wanted(allocation.bytes);
        Ok(())
    }

    fn cuMemHostGetDevicePointer_v2(on_device: Out<u64>, address: u64, flags: u32) -> Result {
        check_flags(flags, 0)?;
        driver()?.host_flags(address).and_then(|_| on_device.set(address))
    }

    fn cuMemHostGetFlags(flags: Out<u32>, address: u64) -> Result {
        flags.set(driver()?.host_flags(address)?)
    }
);
