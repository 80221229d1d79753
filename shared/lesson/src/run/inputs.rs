//! Checks that a rung leaves its inputs as it found them.
//!
//! Lessons upload their inputs with plain cudarc, so only the emulator's driver knows where they are. On a GPU a changed
//! input shows when the last timed run is checked.

use cuda_emu::Upload;
use cudarc::driver::result;

use super::launches::Launch;
use crate::Result;

/// The buffers that the lesson uploaded before a rung ran, each with its contents then.
#[derive(Default)]
pub(super) struct Inputs(Vec<(Upload, Vec<u8>)>);

impl Inputs {
    /// Takes a copy of each upload that it does not have yet.
    pub fn remember(&mut self) -> Result<()> {
        for upload in cuda_emu::uploads() {
            if self.0.iter().all(|(known, _)| *known != upload) {
                let contents = download(upload)?;
                // One value throughout is how a lesson starts a counter or a scratch array.
                if contents.chunks(4).any(|word| !contents.starts_with(word)) {
                    self.0.push((upload, contents));
                }
            }
        }
        Ok(())
    }

    /// Puts back each input that a kernel changed, so that later rungs are not blamed, and says what was changed. A
    /// buffer that the lesson has since copied to or filled is its working memory, and no input.
    pub fn restore(&self, launches: &[Launch], source: &str) -> Result<Vec<String>> {
        let (untouched_by_lesson, mut changes) = (cuda_emu::uploads(), Vec::new());
        for (upload, before) in self.0.iter().filter(|(upload, _)| untouched_by_lesson.contains(upload)) {
            let after = download(*upload)?;
            if after == *before {
                continue;
            }
            // SAFETY: the allocation is alive, and as large as its copy.
            unsafe { result::memcpy_htod_sync(upload.address, before) }?;
            let differs = |(before, after): (&u8, &u8)| before != after;
            let pairs = || before.iter().zip(&after).map(differs);
            let (first, last) = (pairs().position(|is_so| is_so), pairs().rposition(|is_so| is_so));
            let name = launches.iter().find_map(|launch| launch.name_of_buffer(upload.address, upload.bytes, source));
            changes.push(format!(
                "it changed its input{}, between bytes {} and {} of {}. The caller still needs that array: work in \
                 registers or shared memory, and write only to the outputs",
                name.map(|name| format!(" {name}")).unwrap_or_default(),
                first.unwrap_or_default(),
                last.unwrap_or_default(),
                upload.bytes
            ));
        }
        Ok(changes)
    }
}

fn download(upload: Upload) -> Result<Vec<u8>> {
    let mut contents = vec![0; upload.bytes];
    // SAFETY: the allocation is alive, and that large.
    unsafe { result::memcpy_dtoh_sync(&mut contents, upload.address) }?;
    Ok(contents)
}
