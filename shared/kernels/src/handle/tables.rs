//! Tables that depend only on a size, such as an FFT's filter. They are worked out once and kept.

use std::cell::RefCell;
use std::sync::Arc;

use cuda_kernels_runtime::Allocation;

use super::Call;
use crate::Result;

/// A program that meets ever new sizes must not fill the device with their tables.
const MOST_KEPT: usize = 8;

/// A table's name, and the size that it is for.
type Key = (&'static str, usize);

/// The one that was used last is last.
#[derive(Default)]
pub(super) struct Tables(RefCell<Vec<(Key, Arc<Allocation>)>>);

impl Call<'_> {
    /// The address of a table of this many bytes, which `fill` writes unless an earlier call has.
    pub(crate) fn table(
        &mut self,
        key: Key,
        bytes: usize,
        fill: impl FnOnce(&mut Self, u64) -> Result<()>,
    ) -> Result<u64> {
        let gpu = self.gpu();
        let known = gpu.tables.0.borrow_mut().extract_if(.., |(other, _)| *other == key).next();
        let memory = match known {
            Some((_, memory)) => memory,
            // What is captured has not run, so a later call could not rely on it.
            None if gpu.is_capturing()? => {
                let address = self.scratch(bytes)?;
                return fill(self, address).map(|()| address);
            }
            None => {
                let memory = Arc::new(Allocation::new(gpu.stream(), bytes)?);
                // Later calls skip this, and must find their scratch blocks in the same places of the stack.
                let taken = gpu.scratch.taken.get();
                fill(self, memory.address())?;
                gpu.scratch.taken.set(taken);
                memory
            }
        };
        let mut tables = gpu.tables.0.borrow_mut();
        if tables.len() == MOST_KEPT {
            tables.remove(0);
        }
        tables.push((key, memory.clone()));
        gpu.keep_for_graph(&memory).map(|()| memory.address())
    }
}
