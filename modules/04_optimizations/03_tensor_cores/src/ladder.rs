//! The rungs.

use lesson::{SourceFile, rung, source};

use crate::Half;
use crate::launch::{HEADERS, Loop, LoopRung};

const WMMA_HEADERS: &[SourceFile] = &[HEADERS[0], source!("wmma_tile.cuh")];

/// The ladder for elements of type `T`.
pub fn rungs<T: Half>() -> [LoopRung; 6] {
    let mma_sync = rung!("3_mma_sync.cu").headers(&HEADERS);
    // The first tensor cores knew only FP16.
    let major = if T::IS_BF16 { 8 } else { 7 };
    [
        (rung!("1_wmma.cu").entry("wmma_tiled").headers(WMMA_HEADERS).needs(major, 0), Loop::Plain),
        (rung!("2_double_buffered.cu").headers(WMMA_HEADERS).needs(major, 0), Loop::Plain),
        (mma_sync.named("unswizzled").define("SWIZZLED", 0), Loop::Mma),
        (mma_sync.define("SWIZZLED", 1), Loop::Mma),
        (rung!("4_wgmma.cu").entry("wgmma_tma").headers(&HEADERS), Loop::Wgmma),
        (rung!("5_specialized.cu").headers(&HEADERS), Loop::Hopper),
    ]
    .map(|(rung, main_loop)| LoopRung::new(rung.define("BF16", T::IS_BF16.into()), main_loop))
}
