//! Reads 16 bytes for each lane, and sorts them into four registers, in the host's vector instructions.

use crate::lanes::Lanes;

/// Word `i` of the 16 bytes at each lane's `place`, for each `i`. `None` on a host that has no quick way.
///
/// # Safety
/// Each place must be valid for 16 bytes, and aligned to them.
#[inline(always)]
pub(super) unsafe fn read_four_words(place: impl Fn(usize) -> *mut u8) -> Option<[Lanes<u32>; 4]> {
    #[cfg(target_arch = "x86_64")]
    if crate::lanes::host_has_vectors() {
        // SAFETY: the caller's promise, and the host has AVX2.
        return Some(unsafe { with_avx2(place) });
    }
    let _ = place;
    None
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn with_avx2(place: impl Fn(usize) -> *mut u8) -> [Lanes<u32>; 4] {
    use std::arch::x86_64::{
        __m256i, _mm256_setzero_si256, _mm256_unpackhi_epi32, _mm256_unpackhi_epi64, _mm256_unpacklo_epi32,
        _mm256_unpacklo_epi64,
    };

    let mut words = [[_mm256_setzero_si256(); 4]; 4];
    for first in [0, 8, 16, 24] {
        let mut rows = [_mm256_setzero_si256(); 4];
        for (lane, row) in (first..).zip(&mut rows) {
            // SAFETY: the caller's promise. A racy kernel makes host threads meet here, which Rust allows only for
            // atomics, and it has none this wide. These loads do what four relaxed ones would.
            unsafe {
                std::arch::asm!(
                    "vmovdqu {row:x}, [{low}]",
                    "vinserti128 {row}, {row}, [{high}], 1",
                    row = out(ymm_reg) *row,
                    low = in(reg) place(lane),
                    high = in(reg) place(lane + 4),
                    options(readonly, nostack, preserves_flags),
                );
            }
        }
        // A 4×4 transpose in each half.
        let low = [_mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3])];
        let high = [_mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3])];
        for (pair, [front, back]) in [low, high].into_iter().enumerate() {
            words[2 * pair][first / 8] = _mm256_unpacklo_epi64(front, back);
            words[2 * pair + 1][first / 8] = _mm256_unpackhi_epi64(front, back);
        }
    }
    // SAFETY: both are 512 bytes, of which any are valid.
    unsafe { std::mem::transmute::<[[__m256i; 4]; 4], [Lanes<u32>; 4]>(words) }
}
