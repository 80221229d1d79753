//! Memory that operations borrow for the length of one call.
//!
//! A call takes blocks as from a stack, and the next call takes the same ones again, which the stream's order makes
//! safe. A block grows when a call needs more, so after one pass over a model's shapes none does.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use cuda_kernels_runtime::Allocation;
use cudarc::driver::CudaStream;

use crate::Result;

pub(super) struct Scratch {
    allocate: fn(&Arc<CudaStream>, usize) -> Result<Allocation>,
    blocks: RefCell<Vec<Option<Arc<Allocation>>>>,
    /// How many blocks the calls under way have taken.
    pub taken: Cell<usize>,
}

impl Scratch {
    pub fn undefined() -> Self {
        Self { allocate: Allocation::new, blocks: RefCell::default(), taken: Cell::new(0) }
    }

    /// Its users must leave it as they found it.
    pub fn zeroed() -> Self {
        Self { allocate: Allocation::zeroed, ..Self::undefined() }
    }

    /// The next block, and whether it is kept for later calls. Memory that is allocated during a capture exists only
    /// while that graph runs, so it is not.
    pub fn take(&self, stream: &Arc<CudaStream>, bytes: usize, is_capturing: bool) -> Result<(Arc<Allocation>, bool)> {
        let (mut blocks, index) = (self.blocks.borrow_mut(), self.taken.replace(self.taken.get() + 1));
        if blocks.len() <= index {
            blocks.resize(index + 1, None);
        }
        match &mut blocks[index] {
            Some(block) if block.bytes() >= bytes => Ok((block.clone(), true)),
            _ if is_capturing => Ok((Arc::new((self.allocate)(stream, bytes)?), false)),
            block => {
                *block = None; // First, so that its memory can serve the larger one.
                Ok((block.insert(Arc::new((self.allocate)(stream, bytes)?)).clone(), true))
            }
        }
    }
}
