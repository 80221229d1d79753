//! A kernel's struct whose members differ from one variant to another.

use cudarc::driver::DeviceRepr;

use super::{Elements, Matrix};

/// Lays members out as C does. The driver copies only as much of an argument as the kernel declares, so the room that
/// is left over does no harm.
#[repr(C)]
pub(crate) struct Members {
    words: [u64; 32],
    bytes: usize,
    is_pitched: bool,
}

// SAFETY: it is plain data, and starts with the kernel's struct.
unsafe impl DeviceRepr for Members {}

impl Members {
    /// For a variant with this value of `PITCHED`.
    pub fn new(is_pitched: bool) -> Self {
        Self { words: [0; 32], bytes: 0, is_pitched }
    }

    /// Appends a number, or a `repr(C)` struct without padding.
    pub fn with<T: Copy>(mut self, member: T) -> Self {
        let start = self.bytes.next_multiple_of(align_of::<T>());
        self.bytes = start + size_of::<T>();
        assert!(self.bytes <= size_of_val(&self.words), "no kernel has so large a struct");
        // SAFETY: it ends within the words.
        unsafe { self.words.as_mut_ptr().byte_add(start).cast::<T>().write_unaligned(member) };
        self
    }

    pub fn matrices(self, matrices: &[Matrix]) -> Self {
        matrices.iter().fold(self, |all, &one| if all.is_pitched { all.with(one) } else { all.with(one.address) })
    }

    pub fn elements(self, arrays: &[Elements]) -> Self {
        arrays.iter().fold(self, |all, &one| if all.is_pitched { all.with(one) } else { all.with(one.address) })
    }
}
