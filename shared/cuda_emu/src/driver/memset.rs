//! Filling memory with a value of one, two or four bytes.

use emulator::Device;

use super::pointer::allocation_of;
use super::queue::Work;
use super::{Handle, Result, driver};

#[derive(Clone)]
pub(crate) struct Fill {
    address: u64,
    pitch: usize,
    value: Vec<u8>,
    /// Values in a row.
    width: usize,
    height: usize,
}

impl Fill {
    pub fn run(&self, device: &mut Device) -> Result {
        let fill_row = |y| device.fill(self.address + (y * self.pitch) as u64, &self.value, self.width);
        Ok((0..self.height).try_for_each(fill_row)?)
    }
}

fn fill(address: u64, pitch: usize, value: &[u8], width: usize, height: usize, stream: Handle) -> Result {
    let mut driver = driver()?;
    let stream = driver.stream(stream)?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    let (size, row) = (value.len(), width.saturating_mul(value.len()));
    let is_aligned = (address as usize).is_multiple_of(size) && (height == 1 || pitch.is_multiple_of(size));
    require!(is_aligned, INVALID_VALUE, "the address and the pitch must be multiples of {size}");
    require!(height == 1 || row <= pitch, INVALID_VALUE, "rows of {row} bytes exceed the pitch of {pitch}");
    allocation_of(&driver.device, address, pitch.saturating_mul(height - 1).saturating_add(row))?;
    driver.note_write(address, None);
    driver.submit(stream, Work::Fill(Fill { address, pitch, value: value.to_vec(), width, height }))
}

entry_points!(
    fn cuMemsetD8_v2(address: u64, value: u8, count: usize) -> Result {
        fill(address, 0, &value.to_le_bytes(), count, 1, Handle::NULL)
    }

    fn cuMemsetD2D8_v2(address: u64, pitch: usize, value: u8, width: usize, height: usize) -> Result {
        fill(address, pitch, &value.to_le_bytes(), width, height, Handle::NULL)
    }

    fn cuMemsetD8Async(address: u64, value: u8, count: usize, stream: Handle) -> Result {
        fill(address, 0, &value.to_le_bytes(), count, 1, stream)
    }

    fn cuMemsetD2D8Async(address: u64, pitch: usize, value: u8, width: usize, height: usize, stream: Handle) -> Result {
        fill(address, pitch, &value.to_le_bytes(), width, height, stream)
    }

    fn cuMemsetD16_v2(address: u64, value: u16, count: usize) -> Result {
        fill(address, 0, &value.to_le_bytes(), count, 1, Handle::NULL)
    }

    fn cuMemsetD2D16_v2(address: u64, pitch: usize, value: u16, width: usize, height: usize) -> Result {
        fill(address, pitch, &value.to_le_bytes(), width, height, Handle::NULL)
    }

    fn cuMemsetD16Async(address: u64, value: u16, count: usize, stream: Handle) -> Result {
        fill(address, 0, &value.to_le_bytes(), count, 1, stream)
    }

    fn cuMemsetD2D16Async(
        address: u64,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, &value.to_le_bytes(), width, height, stream)
    }

    fn cuMemsetD32_v2(address: u64, value: u32, count: usize) -> Result {
        fill(address, 0, &value.to_le_bytes(), count, 1, Handle::NULL)
    }

    fn cuMemsetD2D32_v2(address: u64, pitch: usize, value: u32, width: usize, height: usize) -> Result {
        fill(address, pitch, &value.to_le_bytes(), width, height, Handle::NULL)
    }

    fn cuMemsetD32Async(address: u64, value: u32, count: usize, stream: Handle) -> Result {
        fill(address, 0, &value.to_le_bytes(), count, 1, stream)
    }

    fn cuMemsetD2D32Async(
        address: u64,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, &value.to_le_bytes(), width, height, stream)
    }
);
