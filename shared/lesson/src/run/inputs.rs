//! Checks that a rung leaves its inputs as it found them.
//!
//! Lessons upload their inputs with plain cudarc, so only the driver knows where they are: the emulator's own, or the relay
//! in front of a GPU's.

use std::sync::Arc;

use cuda_emu::Upload;
use cudarc::driver::{CudaStream, result};

use super::contents::Contents;
use super::launches::Launch;
use crate::Result;

/// On a GPU, a larger input is known only by its checksums.
const LARGEST_COPIED: usize = 4 << 20;

/// The open row's inputs, each with its contents before the rung ran.
pub(crate) struct Inputs {
    stream: Arc<CudaStream>,
    on_gpu: bool,
    all: Vec<Input>,
}

struct Input {
    address: u64,
    bytes: usize,
    origin: Origin,
    before: Contents,
}

#[derive(PartialEq)]
enum Origin {
    /// It is an input until the lesson copies to it or fills it, which makes it working memory.
    Upload(Upload),
    /// A parameter of a `solve`.
    Named { name: String, element_bytes: usize },
}

/// What a rung did to its inputs.
#[derive(Default)]
pub(super) struct Changes {
    pub reasons: Vec<String>,
    /// Whether one could not be put back, so that later rungs need new ones.
    pub are_lasting: bool,
}

impl Inputs {
    pub(super) fn new(stream: Arc<CudaStream>, on_gpu: bool) -> Self {
        Self { stream, on_gpu, all: Vec::new() }
    }

    pub(super) fn forget(&mut self) {
        self.all.clear();
    }

    /// Adds each upload that it does not have yet.
    pub(super) fn remember(&mut self) -> Result<()> {
        for upload @ Upload { address, bytes, .. } in cuda_emu::uploads() {
            let origin = Origin::Upload(upload);
            let is_it = |input: &Input| {
                input.origin == origin || (input.address == address && !matches!(input.origin, Origin::Upload(_)))
            };
            if !self.all.iter().any(is_it) {
                // SAFETY: an upload's allocation is alive, and that large.
                let before = unsafe { self.read(address, bytes) }?;
                // One value throughout is how a lesson starts a counter or a scratch array.
                self.all.extend(before.varies().then_some(Input { address, bytes, origin, before }));
            }
        }
        Ok(())
    }

    /// Adds an array of `bytes` at `address`, whatever it holds.
    ///
    /// # Safety
    /// It must stay allocated until the row is finished.
    pub unsafe fn add(&mut self, name: &str, element_bytes: usize, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let before = unsafe { self.read(address, bytes) }?;
        self.all.push(Input { address, bytes, origin: Origin::Named { name: name.into(), element_bytes }, before });
        Ok(())
    }

    /// # Safety
    /// `address` must be that of an allocation with `bytes` or more.
    unsafe fn read(&self, address: u64, bytes: usize) -> Result<Contents> {
        if self.on_gpu {
            self.stream.context().synchronize()?;
        }
        // SAFETY: the caller's promise. A GPU has been waited for, and the emulator finishes work as it is issued.
        unsafe { Contents::read(&self.stream, address, bytes, self.on_gpu && bytes > LARGEST_COPIED) }
    }

    /// Puts back each input that a kernel changed, so that later rungs are not blamed, and says what was changed.
    pub(super) fn restore(&self, launches: &[Launch], source: &str) -> Result<Changes> {
        let (uploads, mut changes) = (cuda_emu::uploads(), Changes::default());
        for Input { address, bytes, origin, before } in &self.all {
            if matches!(origin, Origin::Upload(upload) if !uploads.contains(upload)) {
                continue;
            }
            // SAFETY: an upload that is still listed is alive, and `add` was promised the same of the others.
            let Some(changed) = before.difference(&unsafe { self.read(*address, *bytes) }?) else { continue };
            match before {
                // SAFETY: as above.
                Contents::Bytes(before) => unsafe { result::memcpy_htod_sync(*address, before) }?,
                Contents::Checksums { .. } => changes.are_lasting = true,
            }
            let (first, last) = changed.into_inner();
            changes.reasons.push(match origin {
                Origin::Named { name, element_bytes } => format!(
                    "it changed its input {name}, first {} element {}. The caller still needs that array: write only to \
                     the outputs, and to memory from cudaMalloc",
                    if matches!(before, Contents::Bytes(_)) { "at" } else { "at or soon after" },
                    first / element_bytes
                ),
                Origin::Upload(_) => format!(
                    "it changed its input{}, between bytes {first} and {last} of {bytes}. The caller still needs that array: \
                     work in registers or shared memory, and write only to the outputs",
                    launches.iter().find_map(|launch| launch.name_of_buffer(*address, *bytes, source)).map(|name| format!(" {name}")).unwrap_or_default(),
                ),
            });
        }
        Ok(changes)
    }
}
