//! The tensor cores' instructions and Hopper's copy engine, each wrapped once, and the main loops built on them.

#![allow(missing_docs)]

pub mod tensor_map;

use cuda_kernels_runtime::SourceFile;

use crate::Float;

/// All of this folder's headers.
pub const HEADERS: [SourceFile; 8] = [
    source!("product.cuh"),
    source!("mma_loop.cuh"),
    source!("tma.cuh"),
    source!("wgmma.cuh"),
    source!("wgmma_shapes.cuh"),
    source!("ring.cuh"),
    source!("boxes.cuh"),
    source!("hopper_loop.cuh"),
];

/// Two lists of headers as one, of `N` in all.
pub const fn joined<const N: usize>(first: &[SourceFile], second: &[SourceFile]) -> [SourceFile; N] {
    assert!(first.len() + second.len() == N);
    let (mut all, mut index) = ([SourceFile::new("", ""); N], 0);
    while index < N {
        all[index] = if index < first.len() { first[index] } else { second[index - first.len()] };
        index += 1;
    }
    all
}

/// [`f16`](half::f16) or [`bf16`](half::bf16).
pub trait Half: Float {
    #[doc(hidden)]
    const IS_BF16: bool;
}

impl Half for half::f16 {
    const IS_BF16: bool = false;
}

impl Half for half::bf16 {
    const IS_BF16: bool = true;
}
