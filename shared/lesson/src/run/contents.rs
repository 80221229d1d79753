//! What an array in device memory holds at one time, in a form that can be compared with a later one.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cudarc::driver::{CudaStream, LaunchConfig, PushKernelArg, result};

use crate::{Result, Rung, SourceFile};

const CHECKSUMS: Rung = Rung::new(SourceFile::new("checksums.cu", include_str!("checksums.cu")));
const PARTS: usize = 1024;
const THREADS: u32 = 256;

pub(super) enum Contents {
    Bytes(Vec<u8>),
    /// For arrays that would take longer to copy than their rung takes to time.
    Checksums {
        bytes: usize,
        sums: Vec<u64>,
        varies: bool,
    },
}

fn part_bytes(bytes: usize) -> usize {
    bytes.div_ceil(PARTS).next_multiple_of(4)
}

impl Contents {
    /// # Safety
    /// `address` must be that of an allocation with `bytes` or more, and no work may be writing to it.
    pub unsafe fn read(stream: &Arc<CudaStream>, address: u64, bytes: usize, as_checksums: bool) -> Result<Self> {
        if !as_checksums {
            let mut contents = vec![0; bytes];
            // SAFETY: the caller's promise.
            unsafe { result::memcpy_dtoh_sync(&mut contents, address) }?;
            return Ok(Self::Bytes(contents));
        }
        let (kernel, mut sums) = (CHECKSUMS.load(stream.context())?, stream.alloc_zeros::<u64>(PARTS + 1)?);
        let config = LaunchConfig { grid_dim: (PARTS as u32, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the caller's promise, and `sums` is as the kernel asks.
        unsafe {
            stream
                .launch_builder(&kernel)
                .arg(&address)
                .arg(&bytes)
                .arg(&part_bytes(bytes))
                .arg(&mut sums)
                .launch(config)
        }?;
        let mut sums = stream.clone_dtoh(&sums)?;
        Ok(Self::Checksums { bytes, varies: sums.pop() != Some(0), sums })
    }

    /// Whether it has more than one value.
    pub fn varies(&self) -> bool {
        match self {
            Self::Bytes(bytes) => bytes.chunks(4).any(|word| !bytes.starts_with(word)),
            Self::Checksums { varies, .. } => *varies,
        }
    }

    /// The bytes within which it differs from `other`, if it does.
    pub fn difference(&self, other: &Self) -> Option<RangeInclusive<usize>> {
        fn unlike<T: PartialEq>(mine: &[T], theirs: &[T]) -> Option<RangeInclusive<usize>> {
            let differs = || mine.iter().zip(theirs).map(|(mine, theirs)| mine != theirs);
            Some(differs().position(|is_so| is_so)?..=differs().rposition(|is_so| is_so)?)
        }
        match (self, other) {
            (Self::Bytes(mine), Self::Bytes(theirs)) if mine != theirs => unlike(mine, theirs),
            (Self::Checksums { bytes, sums, .. }, Self::Checksums { sums: theirs, .. }) => {
                let (parts, each) = (unlike(sums, theirs)?, part_bytes(*bytes));
                Some(parts.start() * each..=((parts.end() + 1) * each).min(*bytes) - 1)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use cudarc::driver::{CudaContext, DevicePtr};

    use super::*;

    #[test]
    fn checksums_show_which_part_has_changed() {
        cuda_emu::test(|| {
            let stream = CudaContext::new(0)?.default_stream();
            let read = |bytes: &[u8]| {
                let array = stream.clone_htod(bytes).unwrap();
                // SAFETY: the array is that large, and nothing else uses it.
                unsafe { Contents::read(&stream, array.device_ptr(&stream).0, bytes.len(), true) }.unwrap()
            };
            let bytes: Vec<u8> = (0..20_003_u32).map(|index| (index * index % 251) as u8).collect();
            let (mut last_changed, mut swapped) = (bytes.clone(), bytes.clone());
            last_changed[20_002] ^= 1;
            swapped[40..48].rotate_left(4);
            let before = read(&bytes);
            assert_eq!(
                [&bytes, &last_changed, &swapped].map(|after| before.difference(&read(after))),
                [None, Some(20_000..=20_002), Some(40..=59)]
            );
            assert!(before.varies() && !read(&[7; 4099]).varies());
            Ok(())
        });
    }
}
