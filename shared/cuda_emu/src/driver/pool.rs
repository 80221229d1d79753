//! Allocation in a stream's order. Pools keep nothing back, so that a use after a free is always found.

use std::sync::Arc;

use super::device::driver_of;
use super::managed::Location;
use super::memory::Origin;
use super::node::{AllocationParameters, Step};
use super::queue::Work;
use super::{Driver, Handle, In, Out, Result, Status, Table, driver};

// The values of `CUmemPool_attribute`. Those before the threshold are three switches for reuse.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_NOW: u32 = 5;
const RESERVED_MOST: u32 = 6;
const USED_NOW: u32 = 7;
const USED_MOST: u32 = 8;

pub(crate) struct Pools {
    table: Table<Pool>,
    pub default: Handle,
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

/// A `CUmemAccessDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct AccessRule {
    location: Location,
    access: u32,
}

const READ_AND_WRITE: u32 = 3;

/// A `CUmemPoolProps`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Properties {
    allocation_type: u32,
    shareable_as: u32,
    location: Location,
    _windows_security: usize,
    capacity: usize,
    _reserved: [u64; 7],
}

impl Properties {
    const PINNED: u32 = 1;
    const USUAL: Self = Self {
        allocation_type: Self::PINNED,
        shareable_as: 0,
        location: Location { kind: Location::DEVICE, id: 0 },
        _windows_security: 0,
        capacity: 0,
        _reserved: [0; 7],
    };

    pub fn check(&self) -> Result {
        require!(self.allocation_type == Self::PINNED, INVALID_VALUE, "a pool's allocation type must be PINNED");
        let is_private = self.shareable_as == 0 && self.location.kind == Location::DEVICE;
        require!(is_private, NOT_SUPPORTED, "the emulator's pools hold device memory that is not shared");
        self.location.check()
    }
}

impl Driver {
    pub fn allocate_from(&mut self, pool: Handle, context: Handle, bytes: usize) -> Result<u64> {
        let room = self.pools.table.find(pool).map(|pool| pool.capacity - pool.used)?;
        require!(bytes <= room, OUT_OF_MEMORY, "{bytes} bytes are needed, and the pool has {room} left");
        let address = self.allocate(context, bytes, Origin::Pool(pool))?;
        let pool = self.pools.table.find_mut(pool)?;
        pool.used += bytes;
        pool.most_used = pool.most_used.max(pool.used);
        Ok(address)
    }

    /// The step of a graph that stands for a new allocation.
    pub fn lease_to_graph(&mut self, parameters: AllocationParameters) -> Step {
        let lease = Arc::new(());
        self.buffers.entry(parameters.address).and_modify(|buffer| buffer.lease = Arc::downgrade(&lease));
        Step::Allocate { parameters, _lease: lease }
    }

    /// The step of a graph that frees `address`.
    pub fn free_in_graph(&mut self, address: u64) -> Result<Step> {
        let lease = self.device_buffer(address)?.lease.upgrade();
        let lease = lease
            .ok_or_else(|| Status::INVALID_VALUE.because("a graph can free only memory that a graph allocated"))?;
        self.free_buffer(address).map(|()| Step::Free { address, _lease: lease })
    }
}

entry_points!(
    fn cuMemAllocAsync(address: Out<u64>, bytes: usize, stream: Handle) -> Result {
        let pool = driver()?.pools.chosen;
        cuMemAllocFromPoolAsync(address, bytes, pool, stream)
    }

    fn cuMemAllocFromPoolAsync(address: Out<u64>, bytes: usize, pool: Handle, stream: Handle) -> Result {
        let driver = &mut *driver()?;
        let stream = driver.stream(stream)?;
        let is_capturing = driver.is_capturing(stream)?;
        address.set(0)?;
        if bytes == 0 {
            return driver.pools.table.find(pool).map(drop);
        }
        driver.take_turn(stream)?;
        let allocated = driver.allocate_from(pool, driver.streams.find(stream)?.context, bytes)?;
        if is_capturing {
            let parameters =
                AllocationParameters { pool: Properties::USUAL, access: [0; 2], bytes, address: allocated };
            let step = driver.lease_to_graph(parameters);
            driver.add_to_capture(stream, step)?;
        }
        address.set(allocated)
    }

    /// Works after a fault, and from a thread with no context, since that is where destructors run.
    fn cuMemFreeAsync(address: u64, stream: Handle) -> Result {
        let mut driver = driver()?;
        if address == 0 {
            return Ok(());
        }
        let context = driver.device_buffer(address)?.context;
        let stream = driver.stream_in(stream, |_| Ok(context))?;
        if driver.streams.find(stream)?.capture.is_none() {
            return driver.submit(stream, Work::Free(address));
        }
        let step = driver.free_in_graph(address)?;
        driver.add_to_capture(stream, step)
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
        let (mut driver, properties) = (driver()?, properties.get()?);
        properties.check()?;
        let capacity = properties.capacity;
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

    /// The one device can always read and write its pools.
    fn cuMemPoolGetAccess(access: Out<u32>, pool: Handle, location: In<Location>) -> Result {
        driver()?.pools.table.find(pool)?;
        location.get()?.check()?;
        access.set(if location.get()?.kind == Location::DEVICE { READ_AND_WRITE } else { 0 })
    }

    fn cuMemPoolSetAccess(pool: Handle, rules: In<AccessRule>, count: usize) -> Result {
        driver()?.pools.table.find(pool)?;
        // SAFETY: the caller gave `count` as the array's length.
        for AccessRule { location, access } in unsafe { rules.to_vec(count) }? {
            location.check()?;
            let changes_nothing = location.kind == Location::DEVICE && access == READ_AND_WRITE;
            require!(
                changes_nothing,
                INVALID_VALUE,
                "a pool is read and written by its own device, and by nothing else"
            );
        }
        Ok(())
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
