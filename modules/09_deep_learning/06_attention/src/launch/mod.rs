//! The rungs, and how each is launched.

#![allow(missing_docs)]

mod arguments;
mod backward;
mod decode;
mod forward;
mod naive;

use cudarc::driver::CudaContext;
use lesson::{Float, Result, Rung, SourceFile, source};
use tensor_cores::launch::HEADERS as MATMUL;

pub use backward::{Backward, BackwardPlan};
pub(crate) use decode::append;
pub use decode::{Decode, DecodePlan};
pub use forward::Forward;
pub use naive::Naive;

use crate::Attention;

const HEADERS: &[SourceFile] = &[
    MATMUL[0],
    MATMUL[1],
    MATMUL[2],
    MATMUL[3],
    source!("attention.cuh"),
    source!("backward.cuh"),
    source!("fragments.cuh"),
    source!("mma_tiles.cuh"),
    source!("plain_tiles.cuh"),
    source!("ring.cuh"),
    source!("tma_tiles.cuh"),
    source!("wgmma_tiles.cuh"),
];

/// All that a Hopper block may have. Those kernels run one block a multiprocessor, whatever they take of it.
const HOPPER_SHARED_BYTES: usize = 227 << 10;

/// The best unit for the products.
#[derive(Clone, Copy)]
enum Cores {
    Plain,
    Mma,
    Wgmma,
}

impl Cores {
    fn best<T: Float>(context: &CudaContext) -> Result<Self> {
        Ok(match context.compute_capability()? {
            _ if size_of::<T>() > 2 => Self::Plain,
            (9, 0) => Self::Wgmma,
            (8.., _) => Self::Mma,
            _ => Self::Plain,
        })
    }
}

fn specialize<T: Float>(rung: Rung, attention: &Attention) -> Rung {
    let is_bf16 = T::NAME == half::bf16::NAME;
    rung.headers(HEADERS).of_type::<T>().define("BF16", is_bf16.into()).define("HEAD", attention.head_size as i64)
}

/// The bytes of this many `Row`s of `plain_tiles.cuh`.
fn plain_bytes(rows: usize, attention: &Attention) -> usize {
    rows * (attention.head_size + 4) * size_of::<f32>()
}

/// The bytes of this many rows in `Tile`s of `fragments.cuh`.
fn tile_bytes(rows: usize, attention: &Attention) -> usize {
    rows * attention.head_size * size_of::<u16>()
}
