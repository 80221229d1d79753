//! Copies and fills.

use super::{device, registry};
use crate::driver::copy::{End, Transfer, anywhere, on_device};
use crate::driver::{Handle, In, Result, Status, memset};

/// A `cudaMemcpyKind`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Direction(u32);

impl Direction {
    const HOST_TO_HOST: Self = Self(0);
    const HOST_TO_DEVICE: Self = Self(1);
    const DEVICE_TO_HOST: Self = Self(2);
    const DEVICE_TO_DEVICE: Self = Self(3);
    pub const DEFAULT: Self = Self(4);

    fn ends(self, to: u64, from: u64) -> Result<(End, End)> {
        Ok(match self {
            Self::HOST_TO_HOST | Self::DEFAULT => (anywhere(to), anywhere(from)),
            Self::HOST_TO_DEVICE => (on_device(to), anywhere(from)),
            Self::DEVICE_TO_HOST => (anywhere(to), on_device(from)),
            Self::DEVICE_TO_DEVICE => (on_device(to), on_device(from)),
            Self(other) => return Err(Status::INVALID_DIRECTION.because(format!("{other} is no cudaMemcpyKind"))),
        })
    }

    pub fn linear(self, to: u64, from: u64, bytes: usize) -> Result<Transfer> {
        self.ends(to, from).map(|(to, from)| Transfer::linear(to, from, bytes))
    }

    fn planar(
        self,
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        [width, height]: [usize; 2],
    ) -> Result<Transfer> {
        let pitch = to_pitch.min(from_pitch);
        if width > pitch {
            let status = if height > 1 { Status::INVALID_PITCH } else { Status::INVALID_VALUE };
            return Err(status.because(format!("rows of {width} bytes exceed the pitch of {pitch}")));
        }
        let (to, from) = self.ends(to, from)?;
        let (to, from) = (to.within([to_pitch, 0], [0; 3]), from.within([from_pitch, 0], [0; 3]));
        Ok(Transfer { to, from, size: [width, height, 1] })
    }

    pub fn write_symbol(self, symbol: usize, from: u64, bytes: usize, offset: usize) -> Result<Transfer> {
        let to = part_of(symbol, offset, bytes)?;
        let is_wrong = [Self::HOST_TO_HOST, Self::DEVICE_TO_HOST].contains(&self);
        require!(!is_wrong, INVALID_DIRECTION, "a copy to a symbol goes to the device");
        self.linear(to, from, bytes)
    }

    pub fn read_symbol(self, to: u64, symbol: usize, bytes: usize, offset: usize) -> Result<Transfer> {
        let from = part_of(symbol, offset, bytes)?;
        let is_wrong = [Self::HOST_TO_HOST, Self::HOST_TO_DEVICE].contains(&self);
        require!(!is_wrong, INVALID_DIRECTION, "a copy from a symbol comes from the device");
        self.linear(to, from, bytes)
    }
}

/// The address of a range within a variable.
fn part_of(symbol: usize, offset: usize, bytes: usize) -> Result<u64> {
    let emulator::Allocation { address, bytes: size, .. } = registry::variable(symbol)?;
    let fits = offset.saturating_add(bytes) <= size;
    require!(fits, INVALID_VALUE, "{bytes} bytes from offset {offset} overrun a variable of {size} bytes");
    Ok(address + offset as u64)
}

/// A `cudaExtent`: bytes in a row, rows and layers.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Extent(pub [usize; 3]);

/// A `cudaPitchedPtr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Pitched {
    pub address: u64,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// One end of a `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
struct End3d {
    array: usize,
    corner: [usize; 3],
    memory: Pitched,
}

impl End3d {
    fn place(self, end: End, [bytes, rows, layers]: [usize; 3]) -> Result<End> {
        let Pitched { pitch, height, .. } = self.memory;
        require!(self.array == 0, NOT_SUPPORTED, "the emulator has no CUDA arrays");
        require!(
            rows.max(layers) <= 1 || bytes <= pitch,
            INVALID_PITCH,
            "rows of {bytes} bytes exceed the pitch of {pitch}"
        );
        require!(layers <= 1 || rows <= height, INVALID_PITCH, "{rows} rows exceed the height of {height}");
        Ok(end.within([pitch, pitch.saturating_mul(height)], self.corner))
    }

    fn describing(End { address, strides: [pitch, layer], .. }: End, [width, rows, _]: [usize; 3]) -> Self {
        let height = layer.checked_div(pitch).unwrap_or(0).max(rows);
        Self { array: 0, corner: [0; 3], memory: Pitched { address, pitch, width, height } }
    }
}

/// A `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Copy3d {
    from: End3d,
    to: End3d,
    size: [usize; 3],
    direction: Direction,
}

impl Copy3d {
    pub fn transfer(self) -> Result<Transfer> {
        let (to, from) = self.direction.ends(self.to.memory.address, self.from.memory.address)?;
        Ok(Transfer { to: self.to.place(to, self.size)?, from: self.from.place(from, self.size)?, size: self.size })
    }

    pub fn describing(Transfer { to, from, size }: Transfer) -> Self {
        let direction = match (from.may_be_pageable, to.may_be_pageable) {
            (true, true) => Direction::DEFAULT,
            (true, false) => Direction::HOST_TO_DEVICE,
            (false, true) => Direction::DEVICE_TO_HOST,
            (false, false) => Direction::DEVICE_TO_DEVICE,
        };
        Self { from: End3d::describing(from, size), to: End3d::describing(to, size), size, direction }
    }
}

/// A `cudaMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PeerCopy3d {
    from: End3d,
    from_device: i32,
    to: End3d,
    to_device: i32,
    size: [usize; 3],
}

impl PeerCopy3d {
    fn transfer(self) -> Result<Transfer> {
        let Self { from, from_device, to, to_device, size } = self;
        device::check(from_device).and_then(|()| device::check(to_device))?;
        Copy3d { from, to, size, direction: Direction::DEVICE_TO_DEVICE }.transfer()
    }
}

runtime_functions!(
    fn cudaMemcpy(to: u64, from: u64, bytes: usize, direction: Direction) -> Result {
        direction.linear(to, from, bytes)?.issue(None)
    }

    fn cudaMemcpyAsync(to: u64, from: u64, bytes: usize, direction: Direction, stream: Handle) -> Result {
        direction.linear(to, from, bytes)?.issue(Some(stream))
    }

    fn cudaMemcpyPeer(to: u64, to_device: i32, from: u64, from_device: i32, bytes: usize) -> Result {
        cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, Handle::NULL)
    }

    fn cudaMemcpyPeerAsync(
        to: u64,
        to_device: i32,
        from: u64,
        from_device: i32,
        bytes: usize,
        stream: Handle,
    ) -> Result {
        device::check(from_device).and_then(|()| device::check(to_device))?;
        cudaMemcpyAsync(to, from, bytes, Direction::DEVICE_TO_DEVICE, stream)
    }

    fn cudaMemcpy2D(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: Direction,
    ) -> Result {
        direction.planar(to, to_pitch, from, from_pitch, [width, height])?.issue(None)
    }

    fn cudaMemcpy2DAsync(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: Direction,
        stream: Handle,
    ) -> Result {
        direction.planar(to, to_pitch, from, from_pitch, [width, height])?.issue(Some(stream))
    }

    fn cudaMemcpy3D(copy: In<Copy3d>) -> Result {
        copy.get()?.transfer()?.issue(None)
    }

    fn cudaMemcpy3DAsync(copy: In<Copy3d>, stream: Handle) -> Result {
        copy.get()?.transfer()?.issue(Some(stream))
    }

    fn cudaMemcpy3DPeer(copy: In<PeerCopy3d>) -> Result {
        copy.get()?.transfer()?.issue(None)
    }

    fn cudaMemcpy3DPeerAsync(copy: In<PeerCopy3d>, stream: Handle) -> Result {
        copy.get()?.transfer()?.issue(Some(stream))
    }

    fn cudaMemcpyToSymbol(symbol: usize, from: u64, bytes: usize, offset: usize, direction: Direction) -> Result {
        direction.write_symbol(symbol, from, bytes, offset)?.issue(None)
    }

    fn cudaMemcpyToSymbolAsync(
        symbol: usize,
        from: u64,
        bytes: usize,
        offset: usize,
        direction: Direction,
        stream: Handle,
    ) -> Result {
        direction.write_symbol(symbol, from, bytes, offset)?.issue(Some(stream))
    }

    fn cudaMemcpyFromSymbol(to: u64, symbol: usize, bytes: usize, offset: usize, direction: Direction) -> Result {
        direction.read_symbol(to, symbol, bytes, offset)?.issue(None)
    }

    fn cudaMemcpyFromSymbolAsync(
        to: u64,
        symbol: usize,
        bytes: usize,
        offset: usize,
        direction: Direction,
        stream: Handle,
    ) -> Result {
        direction.read_symbol(to, symbol, bytes, offset)?.issue(Some(stream))
    }

    /// Its attributes only allow more than the stream's order, which is always right.
    fn cudaMemcpyBatchAsync(
        to: In<u64>,
        from: In<u64>,
        sizes: In<usize>,
        count: usize,
        _attributes: usize,
        _their_starts: usize,
        _attribute_count: usize,
        stream: Handle,
    ) -> Result {
        // SAFETY: all three arrays have `count` elements.
        (0..count).try_for_each(|index| unsafe {
            cudaMemcpyAsync(to.at(index)?, from.at(index)?, sizes.at(index)?, Direction::DEFAULT, stream)
        })
    }

    fn cudaMemcpyBatchAsync_12() -> Result {
        Err(Status::NOT_SUPPORTED.because("the emulator has this function only as CUDA 13 declares it"))
    }

    fn cudaMemset(address: u64, value: i32, bytes: usize) -> Result {
        memset::cuMemsetD8_v2(address, value as u8, bytes)
    }

    fn cudaMemsetAsync(address: u64, value: i32, bytes: usize, stream: Handle) -> Result {
        memset::cuMemsetD8Async(address, value as u8, bytes, stream)
    }

    fn cudaMemset2D(address: u64, pitch: usize, value: i32, width: usize, height: usize) -> Result {
        memset::cuMemsetD2D8_v2(address, pitch, value as u8, width, height)
    }

    fn cudaMemset2DAsync(
        address: u64,
        pitch: usize,
        value: i32,
        width: usize,
        height: usize,
        stream: Handle,
    ) -> Result {
        memset::cuMemsetD2D8Async(address, pitch, value as u8, width, height, stream)
    }

    fn cudaMemset3D(array: Pitched, value: i32, extent: Extent) -> Result {
        layers(array, extent)?.try_for_each(|at| cudaMemset2D(at, array.pitch, value, extent.0[0], extent.0[1]))
    }

    fn cudaMemset3DAsync(array: Pitched, value: i32, extent: Extent, stream: Handle) -> Result {
        let Extent([width, height, _]) = extent;
        layers(array, extent)?.try_for_each(|at| cudaMemset2DAsync(at, array.pitch, value, width, height, stream))
    }
);

/// Where each layer of a box starts.
fn layers(array: Pitched, Extent([width, rows, layers]): Extent) -> Result<impl Iterator<Item = u64>> {
    let Pitched { address, pitch, height, .. } = array;
    require!(layers <= 1 || rows <= height, INVALID_VALUE, "{rows} rows exceed the height of {height}");
    let layers = if width == 0 || rows == 0 { 0 } else { layers };
    Ok((0..layers).map(move |layer| address.saturating_add(layer.saturating_mul(pitch).saturating_mul(height) as u64)))
}
