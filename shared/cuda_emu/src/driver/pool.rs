//! Allocation in a stream's order. Pools keep nothing back, so that a use after a free is always found.

use std::sync::Arc;

use super::device::driver_of;
use super::managed::Location;
use super::memory::Origin;
use super::queue::Work;
use super::{Handle, In, Out, Result, Status, Table, driver};

// The values of `CUmemPool_attribute`. Those before the threshold are three switches for reuse.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_MOST: u32 = 6;
const USED_NOW: u32 = 7;
const USED_MOST: u32 = 8;

pub(crate) struct Pools {
    table: Table<Pool>,
    default: Handle,
    chosen: Handle,
}

struct Pool {
    capacity: usize,
    used: usize,
    most_used: usize,
    reuse: [i32; 3],
    release_threshold: usize,
}

impl Pool {
    fn new(capacity: usize) -> Self {
        Self { capacity, used: 0, most_used: 0, reuse: [1; 3], release_threshold: 0 }
    }
}

impl Pools {
    pub fn new() -> Self {
        let mut table = Table::new("memory pool", Status::INVALID_VALUE);
        let default = table.add(Pool::new(usize::MAX));
        Self { table, default, chosen: default }
    }

    pub fn give_back(&mut self, pool: Handle, bytes: usize) {
        self.table.entry(pool).and_modify(|pool| pool.used -= bytes);
    }
}

/// The start of a `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Properties {
    allocation_type: u32,
    shareable_as: u32,
    location: Location,
    _windows_security: usize,
    capacity: usize,
}

entry_points!(
    fn cuMemAllocAsync(address: Out<u64>, bytes: usize, stream: Handle) -> Result {
        let pool = driver()?.pools.chosen;
        cuMemAllocFromPoolAsync(address, bytes, pool, stream)
    }

    fn cuMemAllocFromPoolAsync(address: Out<u64>, bytes: usize, pool: Handle, stream: Handle) -> Result {
        let driver = &mut *driver()?;
        let stream = driver.stream(stream)?;
        let position = driver.position_in_capture(stream)?;
        address.set(0)?;
        let room = driver.pools.table.find(pool).map(|pool| pool.capacity - pool.used)?;
        require!(bytes <= room, OUT_OF_MEMORY, "{bytes} bytes are needed, and the pool has {room} left");
        if bytes == 0 {
            return Ok(());
        }
        let allocated = driver.allocate(driver.streams.find(stream)?.context, bytes, Origin::Pool(pool))?;
        let pool = driver.pools.table.find_mut(pool)?;
        pool.used += bytes;
        pool.most_used = pool.most_used.max(pool.used);
        if let Some(position) = position {
            let lease = Arc::downgrade(&driver.captures.find(position.capture)?.memory_lease);
            driver.buffers.entry(allocated).and_modify(|buffer| buffer.lease = lease);
        }
        address.set(allocated)
    }

    /// Works after a fault, and from a thread with no context, since that is where destructors run.
    fn cuMemFreeAsync(address: u64, stream: Handle) -> Result {
        let mut driver = driver()?;
        if address == 0 {
            return Ok(());
        }
        let (context, is_leased) =
            driver.device_buffer(address).map(|own| (own.context, own.lease.strong_count() > 0))?;
        let stream = driver.stream_in(stream, |_| Ok(context))?;
        if driver.streams.find(stream)?.capture.is_none() {
            return driver.submit(stream, Work::Free(address));
        }
        require!(is_leased, INVALID_VALUE, "a capture can free only memory that a capture allocated");
        driver.free_buffer(address)
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Result {
        pool.set(driver_of(device)?.pools.default)
    }

    fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Result {
        pool.set(driver_of(device)?.pools.chosen)
    }

    fn cuDeviceSetMemPool(device: i32, pool: Handle) -> Result {
        let pools = &mut driver_of(device)?.pools;
        pools.table.find(pool)?;
        pools.chosen = pool;
        Ok(())
    }

    fn cuMemPoolCreate(pool: Out<Handle>, properties: In<Properties>) -> Result {
        let Properties { allocation_type, shareable_as, location, capacity, .. } = properties.get()?;
        require!(allocation_type == 1, INVALID_VALUE, "a pool's allocation type must be PINNED");
        let is_private = shareable_as == 0 && location.kind == Location::DEVICE;
        require!(is_private, NOT_SUPPORTED, "the emulator's pools hold device memory that is not shared");
        let mut driver = driver_of(location.id)?;
        pool.set_with(|| Ok(driver.pools.table.add(Pool::new(if capacity == 0 { usize::MAX } else { capacity }))))
    }

    fn cuMemPoolDestroy(pool: Handle) -> Result {
        let pools = &mut driver()?.pools;
        require!(pool != pools.default, INVALID_VALUE, "the default pool cannot be destroyed");
        if pools.chosen == pool {
            pools.chosen = pools.default;
        }
        pools.table.take(pool).map(drop)
    }

    fn cuMemPoolTrimTo(pool: Handle, _bytes_to_keep: usize) -> Result {
        driver()?.pools.table.find(pool).map(drop)
    }

    fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<usize>) -> Result {
        let driver = driver()?;
        let pool = driver.pools.table.find(pool)?;
        match attribute {
            // SAFETY: the switches are of type `int`.
            1..RELEASE_THRESHOLD => unsafe { value.cast() }.set(pool.reuse[attribute as usize - 1]),
            RELEASE_THRESHOLD => value.set(pool.release_threshold),
            RESERVED_NOW | USED_NOW => value.set(pool.used),
            RESERVED_MOST | USED_MOST => value.set(pool.most_used),
            _ => Err(Status::INVALID_VALUE.because(format!("{attribute} is no pool attribute"))),
        }
    }

    fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: In<usize>) -> Result {
        let mut driver = driver()?;
        let pool = driver.pools.table.find_mut(pool)?;
        match attribute {
            // SAFETY: the switches are of type `int`.
            1..RELEASE_THRESHOLD => pool.reuse[attribute as usize - 1] = unsafe { value.cast() }.get()?,
            RELEASE_THRESHOLD => pool.release_threshold = value.get()?,
            RESERVED_MOST | USED_MOST if value.get()? == 0 => pool.most_used = pool.used,
            _ => return Err(Status::INVALID_VALUE.because(format!("pool attribute {attribute} cannot be set so"))),
        }
        Ok(())
    }
);
