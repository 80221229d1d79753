//! Fatbins, in which nvcc keeps a file's device code: machine code and PTX, for any number of targets.

use std::io::Read;

use super::{Refusal, Result, Status, card};

pub(crate) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const HEADER_BYTES: usize = 16;

/// The kind of an entry that is PTX.
const PTX: usize = 1;
// An entry's flags for how it is compressed.
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
/// The flag of an entry for a target such as `compute_90a`.
const ARCHITECTURE_SPECIFIC: usize = 0x10_0000;

/// A `__fatBinC_Wrapper_t`, through which a program's host code knows its fatbin.
#[repr(C)]
pub(crate) struct Wrapper {
    _magic: u32,
    version: u32,
    fatbin: *const u8,
    /// In version 2, from `-rdc=true`: the fatbins of the files that were linked, and then null.
    linked: *const *const u8,
}

impl Wrapper {
    /// The fatbins of the files that make up its module.
    ///
    /// # Safety
    /// It must be one that nvcc made, in a library that stays loaded meanwhile.
    pub unsafe fn fatbins(&self) -> Vec<&[u8]> {
        // SAFETY: each pointer is to a fatbin, and the list ends with null.
        unsafe {
            if self.version != 2 {
                return vec![whole(self.fatbin)];
            }
            let linked = (0..).map(|index| *self.linked.add(index)).take_while(|fatbin| !fatbin.is_null());
            linked.map(|fatbin| whole(fatbin)).collect()
        }
    }
}

/// The fatbin that `start` is the first bytes of, or the wrapper of.
///
/// # Safety
/// If `start` begins as one of those does, all of it must be there.
pub(super) unsafe fn at(start: &[u8]) -> Option<&[u8]> {
    // SAFETY: as above.
    unsafe {
        match *start.first_chunk()? {
            MAGIC => Some(whole(start.as_ptr())),
            WRAPPER_MAGIC => Some(whole(start.as_ptr().cast::<Wrapper>().read_unaligned().fatbin)),
            _ => None,
        }
    }
}

/// # Safety
/// A fatbin must start at `start`.
unsafe fn whole<'a>(start: *const u8) -> &'a [u8] {
    // SAFETY: its header ends with the size of the rest.
    unsafe { std::slice::from_raw_parts(start, HEADER_BYTES + start.add(8).cast::<usize>().read_unaligned()) }
}

/// The code for one target.
struct Entry<'a> {
    is_ptx: bool,
    target: u32,
    flags: usize,
    bytes: &'a [u8],
    unpacked_bytes: usize,
}

fn damaged(why: impl std::fmt::Display) -> Refusal {
    Status::INVALID_IMAGE.because(format!("the fatbin is damaged: {why}"))
}

/// The entry at the start of `bytes`, and what follows it.
fn split_entry(bytes: &[u8]) -> Option<(Entry<'_>, &[u8])> {
    let field = |at: usize, size| Some(bytes.get(at..at + size)?.iter().rfold(0, |sum, &b| sum << 8 | usize::from(b)));
    let (header, padded, packed, flags) = (field(4, 4)?.max(64), field(8, 8)?, field(16, 4)?, field(40, 8)?);
    let (body, rest) = bytes.get(header..)?.split_at_checked(padded)?;
    let bytes = if flags & (LZ4 | ZSTD) == 0 { body } else { body.get(..packed)? };
    let (is_ptx, target, unpacked_bytes) = (field(0, 2)? == PTX, field(28, 4)? as u32, field(56, 4)?);
    Some((Entry { is_ptx, target, flags, bytes, unpacked_bytes }, rest))
}

impl Entry<'_> {
    fn text(&self) -> Result<String> {
        let mut text = Vec::new();
        if self.flags & ZSTD != 0 {
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(self.bytes).map_err(damaged)?;
            decoder.read_to_end(&mut text).map_err(damaged)?;
        } else if self.flags & LZ4 != 0 {
            text = lz4_flex::decompress(self.bytes, self.unpacked_bytes).map_err(damaged)?;
        } else {
            text.extend(self.bytes);
        }
        Ok(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned())
    }

    fn name(&self) -> String {
        let target = self.target;
        if self.is_ptx { format!("PTX for compute_{target}") } else { format!("machine code for sm_{target}") }
    }
}

/// The PTX for the newest target that the emulator runs.
pub(crate) fn ptx_in(fatbin: &[u8]) -> Result<String> {
    let (mut entries, mut rest) = (Vec::new(), fatbin.get(HEADER_BYTES..).unwrap_or_default());
    while !rest.is_empty() {
        let (entry, after) = split_entry(rest).ok_or_else(|| damaged("it is cut short"))?;
        entries.push(entry);
        rest = after;
    }
    let card = card()?;
    let usable = entries.iter().filter(|entry| entry.is_ptx && entry.target <= card.capability);
    // `-arch=sm_90a` gives two for one target, and only the one with the `a` has all its instructions.
    if let Some(entry) = usable.max_by_key(|entry| (entry.target, entry.flags & ARCHITECTURE_SPECIFIC)) {
        return entry.text();
    }
    let found: Vec<_> = entries.iter().map(Entry::name).collect();
    let target = card.architecture();
    Err(Status::NO_BINARY_FOR_GPU.because(format!(
        "the device code holds {}, and the emulated {card} runs only PTX for {target} or older. Rebuild it with \
         `nvcc -arch={target} -cudart shared -lineinfo`, add `-gencode arch={target},code={target}`, or choose another `--card`",
        if found.is_empty() { "nothing".to_owned() } else { found.join(" and ") }
    )))
}
