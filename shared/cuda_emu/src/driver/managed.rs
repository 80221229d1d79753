//! Managed memory. It lives on the host and never moves, so advice and prefetches are only noted.

use emulator::MemoryKind;

use super::memory::{Origin, allocate_now};
use super::pointer::{allocation_of, page_bytes};
use super::{Driver, Handle, In, Out, Result, Status, check_flags, driver};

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

    fn ordinal(self) -> i32 {
        if self.kind == Self::DEVICE { self.id } else { -1 }
    }

    pub fn check(self) -> Result {
        let Self { kind, id } = self;
        require!((Self::DEVICE..=Self::LAST_KIND).contains(&kind), INVALID_VALUE, "{kind} is no kind of location");
        require!(kind != Self::DEVICE || id == 0, INVALID_DEVICE, "the emulator has only device 0, not {id}");
        Ok(())
    }
}

/// What the program has said of one page. Each place is a device's number, or -1 for the host.
#[derive(Clone, Copy, Default)]
pub(crate) struct Advice {
    is_read_mostly: bool,
    preferred: Option<i32>,
    /// By the device, and by the host.
    is_accessed_by: [bool; 2],
    last_prefetched: Option<i32>,
}

impl Driver {
    /// The pages of a range of managed memory.
    fn managed_pages(&self, address: u64, bytes: usize) -> Result<impl Iterator<Item = u64> + use<>> {
        let kind = allocation_of(&self.device, address, bytes)?.kind;
        require!(kind == MemoryKind::Managed, INVALID_VALUE, "{address:#x} is not managed memory");
        Ok((address - address % page_bytes()..address + bytes as u64).step_by(page_bytes() as usize))
    }

    fn advise(&mut self, address: u64, bytes: usize, change: impl Fn(&mut Advice)) -> Result {
        self.managed_pages(address, bytes)
            .map(|pages| pages.for_each(|page| change(self.advice.entry(page).or_default())))
    }

    /// The value of a `CUmem_range_attribute`: what holds for every page of the range.
    fn range_attribute(&self, attribute: u32, address: u64, bytes: usize) -> Result<Vec<i32>> {
        let pages: Vec<_> = self
            .managed_pages(address, bytes)?
            .map(|page| self.advice.get(&page).copied().unwrap_or_default())
            .collect();
        let common = |place: fn(&Advice) -> Option<i32>| {
            pages.first().and_then(place).filter(|&first| pages.iter().all(|page| place(page) == Some(first)))
        };
        let (preferred, prefetched) = (common(|page| page.preferred), common(|page| page.last_prefetched));
        let kind = |place: Option<i32>| place.map_or(0, |place| Location::of_ordinal(place).kind as i32);
        Ok(match attribute {
            1 => vec![pages.iter().all(|page| page.is_read_mostly).into()],
            2 | 6 => vec![preferred.unwrap_or(NOWHERE)],
            3 => (0..2).filter(|&by| pages.iter().all(|page| page.is_accessed_by[by])).map(|by| -(by as i32)).collect(),
            4 | 8 => vec![prefetched.unwrap_or(NOWHERE)],
            5 => vec![kind(preferred)],
            7 => vec![kind(prefetched)],
            _ => return Err(Status::INVALID_VALUE.because(format!("{attribute} is no attribute of a range"))),
        })
    }
}

/// `CU_DEVICE_INVALID`.
const NOWHERE: i32 = -2;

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
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        if driver.is_capturing(stream)? {
            let refusal = Status::STREAM_CAPTURE_UNSUPPORTED.because("a prefetch cannot be captured");
            return Err(driver.spoil_capture_in(stream, refusal));
        }
        driver.advise(address, bytes, |page| page.last_prefetched = Some(location.ordinal()))?;
        driver.take_turn(stream)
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
        let (mut driver, place) = (driver()?, location.ordinal());
        driver.current()?;
        driver.advise(address, bytes, |page| match advice {
            1 | 2 => page.is_read_mostly = advice == 1,
            3 | 4 => page.preferred = (advice == 3).then_some(place),
            _ => page.is_accessed_by[usize::from(place < 0)] = advice == 5,
        })
    }

    fn cuMemRangeGetAttribute(data: Out<i32>, data_bytes: usize, attribute: u32, address: u64, bytes: usize) -> Result {
        let values = driver()?.range_attribute(attribute, address, bytes)?;
        let fits = data_bytes == 4 || (attribute == 3 && data_bytes > 0 && data_bytes.is_multiple_of(4));
        require!(fits, INVALID_VALUE, "this attribute does not have {data_bytes} bytes");
        // SAFETY: the caller gave `data_bytes` as the array's size.
        (0..data_bytes / 4).try_for_each(|index| unsafe { data.at(index) }.set(*values.get(index).unwrap_or(&NOWHERE)))
    }

    fn cuMemRangeGetAttributes(
        data: In<Out<i32>>,
        sizes: In<usize>,
        attributes: In<u32>,
        count: usize,
        address: u64,
        bytes: usize,
    ) -> Result {
        // SAFETY: all three arrays have `count` elements.
        (0..count).try_for_each(|index| unsafe {
            cuMemRangeGetAttribute(data.at(index)?, sizes.at(index)?, attributes.at(index)?, address, bytes)
        })
    }

    fn cuStreamAttachMemAsync(stream: Handle, address: u64, bytes: usize, flags: u32) -> Result {
        require!(
            [ATTACH_GLOBAL, ATTACH_HOST, ATTACH_SINGLE].contains(&flags),
            INVALID_VALUE,
            "{flags:#x} is no attachment"
        );
        let mut driver = driver()?;
        let stream = driver.stream(stream)?;
        driver.managed_pages(address, bytes).and_then(|_| driver.take_turn(stream))
    }
);
