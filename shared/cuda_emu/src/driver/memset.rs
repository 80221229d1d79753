//! Filling memory with a value of one, two or four bytes.

use emulator::{Device, Footprint, MemoryKind, Use};

use super::copy::on_device;
use super::pointer::allocation_of;
use super::queue::{self, Work};
use super::{Handle, Result, driver};

/// A `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct FillParameters {
    address: u64,
    pitch: usize,
    value: u32,
    value_bytes: u32,
    /// Values in a row.
    width: usize,
    height: usize,
}

/// A fill that has been checked.
#[derive(Clone)]
pub(crate) struct Fill(pub FillParameters);

impl Fill {
    pub fn new(device: &Device, parameters: FillParameters) -> Result<Self> {
        let FillParameters { address, pitch, value_bytes, width, height, .. } = parameters;
        let (size, row) = (value_bytes as usize, width.saturating_mul(value_bytes as usize));
        require!([1, 2, 4].contains(&size), INVALID_VALUE, "a value has 1, 2 or 4 bytes, not {size}");
        require!(width > 0 && height > 0, INVALID_VALUE, "there is nothing to fill");
        let is_aligned = (address as usize).is_multiple_of(size) && (height == 1 || pitch.is_multiple_of(size));
        require!(is_aligned, INVALID_VALUE, "the address and the pitch must be multiples of {size}");
        require!(height == 1 || row <= pitch, INVALID_VALUE, "rows of {row} bytes exceed the pitch of {pitch}");
        allocation_of(device, address, pitch.saturating_mul(height - 1).saturating_add(row)).map(|_| Self(parameters))
    }

    pub fn run(&self, device: &mut Device) -> Result<Footprint> {
        let FillParameters { address, pitch, value, value_bytes, width, height } = self.0;
        let value = &value.to_le_bytes()[..value_bytes as usize];
        let rows = || on_device(address).within([pitch, 0], [0; 3]).rows([width * value.len(), height, 1]);
        rows().try_for_each(|row| device.fill(row.start, value, width))?;
        Ok(Footprint::of_ranges(rows().map(|row| (Use::Write, row))))
    }
}

/// Fills in the order of `stream`; with none, in the default stream's, as a call without `Async` does.
fn fill<T: Into<u32>>(
    address: u64,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    stream: Option<Handle>,
) -> Result {
    let mut driver = driver()?;
    let resolved = driver.stream(stream.unwrap_or(Handle::NULL))?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    let (value, value_bytes) = (value.into(), size_of::<T>() as u32);
    let fill = Fill::new(&driver.device, FillParameters { address, pitch, value, value_bytes, width, height })?;
    driver.note_write(address, None);
    driver.submit(resolved, Work::Fill(fill))?;
    if stream.is_some() || driver.kind_of_memory(address) == Some(MemoryKind::Device) {
        return Ok(());
    }
    let (context, tickets) = driver.outstanding(resolved)?;
    queue::wait(driver, &tickets).reveal_fault(context)
}

entry_points!(
    fn cuMemsetD8_v2(address: u64, value: u8, count: usize) -> Result {
        fill(address, 0, value, count, 1, None)
    }

    fn cuMemsetD2D8_v2(address: u64, pitch: usize, value: u8, width: usize, height: usize) -> Result {
        fill(address, pitch, value, width, height, None)
    }

    fn cuMemsetD8Async(address: u64, value: u8, count: usize, stream: Handle) -> Result {
        fill(address, 0, value, count, 1, Some(stream))
    }

    fn cuMemsetD2D8Async(address: u64, pitch: usize, value: u8, width: usize, height: usize, stream: Handle) -> Result {
        fill(address, pitch, value, width, height, Some(stream))
    }

    fn cuMemsetD16_v2(address: u64, value: u16, count: usize) -> Result {
        fill(address, 0, value, count, 1, None)
    }

    fn cuMemsetD2D16_v2(address: u64, pitch: usize, value: u16, width: usize, height: usize) -> Result {
        fill(address, pitch, value, width, height, None)
    }

    fn cuMemsetD16Async(address: u64, value: u16, count: usize, stream: Handle) -> Result {
        fill(address, 0, value, count, 1, Some(stream))
    }

    fn cuMemsetD2D16Async(
        address: u64,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, value, width, height, Some(stream))
    }

    fn cuMemsetD32_v2(address: u64, value: u32, count: usize) -> Result {
        fill(address, 0, value, count, 1, None)
    }

    fn cuMemsetD2D32_v2(address: u64, pitch: usize, value: u32, width: usize, height: usize) -> Result {
        fill(address, pitch, value, width, height, None)
    }

    fn cuMemsetD32Async(address: u64, value: u32, count: usize, stream: Handle) -> Result {
        fill(address, 0, value, count, 1, Some(stream))
    }

    fn cuMemsetD2D32Async(
        address: u64,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, value, width, height, Some(stream))
    }
);
