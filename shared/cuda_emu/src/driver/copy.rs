//! Copies of one, two and three dimensions.

use std::ops::Range;

use emulator::{Device, Footprint, MemoryKind, Use};

use super::pointer::{allocation_of, check_host_range};
use super::queue::{self, Work};
use super::{Handle, In, Result, Status, driver};

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub address: u64,
    /// Bytes from one row to the next, and from one layer to the next.
    pub strides: [usize; 2],
    /// Whether it may be the program's ordinary memory, which the device knows nothing of.
    pub may_be_pageable: bool,
}

pub(crate) fn on_device(address: u64) -> End {
    End { address, strides: [0; 2], may_be_pageable: false }
}

pub(crate) fn anywhere(address: u64) -> End {
    End { may_be_pageable: true, ..on_device(address) }
}

impl End {
    /// The end that starts at a corner within this one's array.
    pub fn within(self, strides: [usize; 2], [x, y, z]: [usize; 3]) -> Self {
        let offset = z.saturating_mul(strides[1]).saturating_add(y.saturating_mul(strides[0])).saturating_add(x);
        Self { address: self.address.saturating_add(offset as u64), strides, ..self }
    }

    /// Checks that a box of `size` lies in memory, and says whether that memory is pageable.
    fn check(&self, device: &Device, [width, height, depth]: [usize; 3]) -> Result<bool> {
        let [row, layer] = self.strides;
        require!(height == 1 || width <= row, INVALID_VALUE, "rows of {width} bytes exceed the pitch of {row}");
        let bytes =
            layer.saturating_mul(depth - 1).saturating_add(row.saturating_mul(height - 1)).saturating_add(width);
        let is_pageable = self.may_be_pageable && device.allocation_at(self.address).is_none();
        if is_pageable {
            check_host_range(self.address, bytes)?;
        } else {
            allocation_of(device, self.address, bytes)?;
        }
        Ok(is_pageable)
    }

    /// The bytes of each row of a box of `size`.
    pub fn rows(self, [width, height, depth]: [usize; 3]) -> impl Iterator<Item = Range<u64>> {
        (0..depth).flat_map(move |z| (0..height).map(move |y| self.row(y, z)..self.row(y, z) + width as u64))
    }

    fn row(&self, y: usize, z: usize) -> u64 {
        self.address + (y * self.strides[0] + z * self.strides[1]) as u64
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub to: End,
    pub from: End,
    /// Bytes in a row, rows and layers.
    pub size: [usize; 3],
}

impl Transfer {
    pub fn linear(to: End, from: End, bytes: usize) -> Self {
        Self { to, from, size: [bytes, 1, 1] }
    }

    /// Says whether the destination and the source are pageable.
    pub fn check(&self, device: &Device) -> Result<(bool, bool)> {
        let check = |name: &str, end: End, other: End| {
            end.check(device, self.size).map_err(|refusal| {
                let is_known = |end: End| device.allocation_at(end.address).is_some();
                let is_on_host = !is_known(end) && check_host_range(end.address, 1).is_ok();
                let reason = if end.may_be_pageable || !is_on_host {
                    refusal.reason.unwrap_or_default()
                } else if other.may_be_pageable && is_known(other) {
                    "it is host memory, and the other end the device's. Is the direction the wrong way round, or are \
                     the pointers? The destination comes first"
                        .into()
                } else {
                    "it is host memory, where the copy needs device memory".into()
                };
                refusal.status.because(format!("the {name}: {reason}"))
            })
        };
        Ok((check("destination", self.to, self.from)?, check("source", self.from, self.to)?))
    }

    pub fn run(&self, device: &mut Device) -> Result<Footprint> {
        // A graph may be launched long after its copy was captured, so the memory is checked again.
        let pageable = self.check(device)?;
        let [width, height, depth] = self.size;
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            let (to, from) = (self.to.row(y, z), self.from.row(y, z));
            // SAFETY: a pageable row is mapped, and the caller gave it to be read or written by this copy.
            unsafe {
                match pageable {
                    (false, false) => device.copy(to, from, width)?,
                    (false, true) => device.write(to, std::slice::from_raw_parts(from as *const u8, width))?,
                    (true, false) => device.read(from, std::slice::from_raw_parts_mut(to as *mut u8, width))?,
                    (true, true) => std::ptr::copy(from as *const u8, to as *mut u8, width),
                }
            }
        }
        let ends = [(Use::Write, self.to, pageable.0), (Use::Read, self.from, pageable.1)];
        let known = ends.into_iter().filter(|&(.., is_pageable)| !is_pageable);
        Ok(Footprint::of_ranges(known.flat_map(|(how, end, _)| end.rows(self.size).map(move |row| (how, row)))))
    }

    /// Copies in the order of `stream`; with none, in the default stream's, as a call without `Async` does.
    pub fn issue(self, stream: Option<Handle>) -> Result {
        let mut driver = driver()?;
        let resolved = driver.stream(stream.unwrap_or(Handle::NULL))?;
        if self.size.contains(&0) {
            return Ok(());
        }
        let (to_pageable, from_pageable) = self.check(&driver.device)?;
        driver.note_write(self.to.address, from_pageable.then_some(self.size[0]));
        let [to, from] = [self.to, self.from].map(|end| driver.kind_of_memory(end.address));
        let is_on_host = |kind| matches!(kind, None | Some(MemoryKind::Pinned));
        if is_on_host(to) || is_on_host(from) {
            crate::monitor::copied_with_host();
        }
        let waits = match stream {
            None => [to, from] != [Some(MemoryKind::Device); 2],
            Some(_) => to_pageable || (is_on_host(to) && is_on_host(from)),
        };
        if !(waits || from_pageable) || (stream.is_some() && driver.is_capturing(resolved)?) {
            return driver.submit(resolved, Work::Transfer(self));
        }
        let (context, _) = driver.outstanding(resolved)?;
        let copy = [driver.submit_after(resolved, Vec::new(), Work::Transfer(self))?];
        // The caller may reuse pageable memory as soon as the call returns, so such a copy cannot be left for later.
        if waits { queue::wait(driver, &copy) } else { queue::let_run(driver, &copy) }.reveal_fault(context)
    }
}

/// Where one end of a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D` lies.
#[repr(C)]
#[derive(Clone, Copy)]
struct Memory {
    kind: u32,
    host: u64,
    device: u64,
    _array: usize,
}

impl Memory {
    fn end(&self, corner: [usize; 3], strides: [usize; 2]) -> Result<End> {
        let end = match self.kind {
            1 => anywhere(self.host),
            2 => on_device(self.device),
            3 => return Err(Status::NOT_SUPPORTED.because("the emulator has no CUDA arrays")),
            4 => anywhere(self.device),
            kind => return Err(Status::INVALID_VALUE.because(format!("{kind} is no memory type"))),
        };
        Ok(end.within(strides, corner))
    }
}

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct End2d {
    corner: [usize; 2],
    memory: Memory,
    pitch: usize,
}

/// One end of a `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct End3d {
    corner: [usize; 3],
    _level_of_detail: usize,
    memory: Memory,
    _reserved: usize,
    pitch: usize,
    height: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Described<E, const N: usize> {
    from: E,
    to: E,
    size: [usize; N],
}

fn transfer_2d(description: In<Described<End2d, 2>>) -> Result<Transfer> {
    let Described { from, to, size: [width, height] } = description.get()?;
    let end = |End2d { corner: [x, y], memory, pitch }| memory.end([x, y, 0], [pitch, 0]);
    Ok(Transfer { to: end(to)?, from: end(from)?, size: [width, height, 1] })
}

/// A `CUDA_MEMCPY3D`.
pub(crate) type Copy3d = Described<End3d, 3>;

impl Copy3d {
    pub fn transfer(self) -> Result<Transfer> {
        let Self { from, to, size } = self;
        let end = |End3d { corner, memory, pitch, height, .. }| {
            require!(
                size[2] <= 1 || size[1] <= height,
                INVALID_VALUE,
                "{} rows exceed the height of {height}",
                size[1]
            );
            memory.end(corner, [pitch, pitch.saturating_mul(height)])
        };
        Ok(Transfer { to: end(to)?, from: end(from)?, size })
    }

    pub fn describing(Transfer { to, from, size }: Transfer) -> Self {
        let end = |End { address, strides: [pitch, layer], may_be_pageable }| {
            let memory =
                Memory { kind: if may_be_pageable { 4 } else { 2 }, host: address, device: address, _array: 0 };
            let height = layer.checked_div(pitch).unwrap_or(0);
            End3d { corner: [0; 3], _level_of_detail: 0, memory, _reserved: 0, pitch, height }
        };
        Self { from: end(from), to: end(to), size }
    }
}

entry_points!(
    fn cuMemcpy(to: u64, from: u64, bytes: usize) -> Result {
        Transfer::linear(anywhere(to), anywhere(from), bytes).issue(None)
    }

    fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle) -> Result {
        Transfer::linear(anywhere(to), anywhere(from), bytes).issue(Some(stream))
    }

    fn cuMemcpyHtoD_v2(to: u64, from: u64, bytes: usize) -> Result {
        Transfer::linear(on_device(to), anywhere(from), bytes).issue(None)
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> Result {
        Transfer::linear(on_device(to), anywhere(from), bytes).issue(Some(stream))
    }

    fn cuMemcpyDtoH_v2(to: u64, from: u64, bytes: usize) -> Result {
        Transfer::linear(anywhere(to), on_device(from), bytes).issue(None)
    }

    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> Result {
        Transfer::linear(anywhere(to), on_device(from), bytes).issue(Some(stream))
    }

    fn cuMemcpyDtoD_v2(to: u64, from: u64, bytes: usize) -> Result {
        cuMemcpyDtoDAsync_v2(to, from, bytes, Handle::NULL)
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) -> Result {
        Transfer::linear(on_device(to), on_device(from), bytes).issue(Some(stream))
    }

    fn cuMemcpyPeer(to: u64, to_context: Handle, from: u64, from_context: Handle, bytes: usize) -> Result {
        cuMemcpyPeerAsync(to, to_context, from, from_context, bytes, Handle::NULL)
    }

    fn cuMemcpyPeerAsync(
        to: u64,
        to_context: Handle,
        from: u64,
        from_context: Handle,
        bytes: usize,
        stream: Handle,
    ) -> Result {
        driver()
            .and_then(|driver| driver.contexts.find(to_context).and(driver.contexts.find(from_context)).map(drop))?;
        cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
    }

    fn cuMemcpy2D_v2(description: In<Described<End2d, 2>>) -> Result {
        transfer_2d(description)?.issue(None)
    }

    fn cuMemcpy2DUnaligned_v2(description: In<Described<End2d, 2>>) -> Result {
        cuMemcpy2D_v2(description)
    }

    fn cuMemcpy2DAsync_v2(description: In<Described<End2d, 2>>, stream: Handle) -> Result {
        transfer_2d(description)?.issue(Some(stream))
    }

    fn cuMemcpy3D_v2(description: In<Copy3d>) -> Result {
        description.get()?.transfer()?.issue(None)
    }

    fn cuMemcpy3DAsync_v2(description: In<Copy3d>, stream: Handle) -> Result {
        description.get()?.transfer()?.issue(Some(stream))
    }
);
