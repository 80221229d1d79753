//! Managed memory. It lives on the host and never moves, so advice and prefetches are checked and then need no work.

use emulator::MemoryKind;

use super::memory::{Origin, allocate_now};
use super::{Handle, Out, Result, Status, check_flags, driver};

// The values of `CUmemAttach_flags`.
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;

/// A `CUmemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub kind: u32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: u32 = 1;
    const HOST: u32 = 2;
    const LAST_KIND: u32 = 4;

    /// Before CUDA 12.2 a location was a device's number, or -1 for the host.
    fn of_ordinal(id: i32) -> Self {
        Self { kind: if id == -1 { Self::HOST } else { Self::DEVICE }, id }
    }

    fn check(self) -> Result {
        let Self { kind, id } = self;
        require!((Self::DEVICE..=Self::LAST_KIND).contains(&kind), INVALID_VALUE, "{kind} is no kind of location");
        require!(kind != Self::DEVICE || id == 0, INVALID_DEVICE, "the emulator has only device 0, not {id}");
        Ok(())
    }
}

fn check_managed(address: u64, bytes: usize, stream: Handle) -> Result {
    let mut driver = driver()?;
    driver.stream(stream)?;
    let kind = super::pointer::allocation_of(&driver.device, address, bytes)?.kind;
    require!(kind == MemoryKind::Managed, INVALID_VALUE, "{address:#x} is not managed memory");
    Ok(())
}

entry_points!(
    fn cuMemAllocManaged(address: Out<u64>, bytes: usize, flags: u32) -> Result {
        require!(bytes > 0, INVALID_VALUE, "cannot allocate 0 bytes");
        require!([ATTACH_GLOBAL, ATTACH_HOST].contains(&flags), INVALID_VALUE, "{flags:#x} attaches to neither side");
        allocate_now(address, bytes, Origin::Managed)
    }

    fn cuMemPrefetchAsync(address: u64, bytes: usize, device: i32, stream: Handle) -> Result {
        cuMemPrefetchAsync_v2(address, bytes, Location::of_ordinal(device), 0, stream)
    }

    fn cuMemPrefetchAsync_v2(address: u64, bytes: usize, location: Location, flags: u32, stream: Handle) -> Result {
        check_flags(flags, 0)?;
        location.check()?;
        check_managed(address, bytes, stream)
    }

    fn cuMemAdvise(address: u64, bytes: usize, advice: u32, device: i32) -> Result {
        cuMemAdvise_v2(address, bytes, advice, Location::of_ordinal(device))
    }

    fn cuMemAdvise_v2(address: u64, bytes: usize, advice: u32, location: Location) -> Result {
        match advice {
            1 | 2 | 4 => {} // Setting or clearing READ_MOSTLY and clearing PREFERRED_LOCATION ignore the location.
            3 | 5 | 6 => location.check()?,
            _ => return Err(Status::INVALID_VALUE.because(format!("{advice} is no kind of advice"))),
        }
        check_managed(address, bytes, Handle::NULL)
    }

    fn cuStreamAttachMemAsync(stream: Handle, address: u64, bytes: usize, flags: u32) -> Result {
        require!(
            [ATTACH_GLOBAL, ATTACH_HOST, ATTACH_SINGLE].contains(&flags),
            INVALID_VALUE,
            "{flags:#x} is no attachment"
        );
        check_managed(address, bytes, stream)
    }
);
