//! Loops that use every core, for CPU references.

use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// `[f(0), f(1), ..., f(len - 1)]`.
///
/// ```
/// assert_eq!(lesson::parallel::map(4, |i| i * i), [0, 1, 4, 9]);
/// ```
pub fn map<T: Send>(len: usize, f: impl Fn(usize) -> T + Sync) -> Vec<T> {
    // Many more pieces than cores, so that uneven work still spreads.
    let piece = (len / (16 * cores())).clamp(1, 1 << 16);
    let mut values = Vec::with_capacity(len);
    for_chunks(&mut values.spare_capacity_mut()[..len], piece, |number, chunk: &mut [MaybeUninit<T>]| {
        for (index, value) in (number * piece..).zip(chunk) {
            value.write(f(index));
        }
    });
    // SAFETY: every one of the first `len` elements was written, or else `for_chunks` has panicked.
    unsafe { values.set_len(len) };
    values
}

/// Calls `f(number, chunk)` on each chunk of `chunk_len` values, such as each row of a matrix. The last may be short.
pub fn for_chunks<T: Send>(values: &mut [T], chunk_len: usize, f: impl Fn(usize, &mut [T]) + Sync) {
    let chunks = values.chunks_mut(chunk_len.max(1)).enumerate();
    let count = chunks.len();
    let queue = Mutex::new(chunks);
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    on_cores(count, &|| {
        while let Some((number, chunk)) = next() {
            f(number, chunk);
        }
    });
}

/// Runs `worker` on up to `most` cores, this thread's among them.
fn on_cores(most: usize, worker: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        for _ in 1..cores().min(most) {
            // If the system has no more threads to give, those that did start do all the work.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
}

pub(crate) fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

#[cfg(test)]
mod tests {
    #[test]
    fn map_keeps_order_at_any_length() {
        for len in [0, 1, 33, 100_003] {
            assert_eq!(super::map(len, |i| i.to_string()), (0..len).map(|i| i.to_string()).collect::<Vec<_>>());
        }
    }
}
