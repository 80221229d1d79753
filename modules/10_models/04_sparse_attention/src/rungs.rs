//! The kernel files, and how each is compiled for a shape.

use cuda_kernels::internals::attention;
use cuda_kernels::tensor_core::joined;
use half::bf16;
use lesson::{Rung, SourceFile, rung, source};

use crate::shape::Shape;

/// How a rung shares out its work, which decides its launches.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Method {
    Naive,
    TokenTile,
    SharedKeys,
    Wgmma,
    SplitKeys,
}

const NAIVE: Rung = rung!("1_naive.cu");
pub const TOKEN_TILE: Rung = rung!("2_token_tile.cu").needs(8, 0);
const SHARED_KEYS: Rung = rung!("3_shared_keys.cu");
const GATHERED: Rung = rung!("6_gathered_backward.cu");

pub const FORWARD: [(Method, Rung); 4] = [
    (Method::Naive, NAIVE),
    (Method::TokenTile, TOKEN_TILE),
    (Method::SharedKeys, SHARED_KEYS.define("WGMMA", 0).needs(8, 0)),
    (Method::Wgmma, SHARED_KEYS.define("WGMMA", 1).only_on(9, 0).named("wgmma")),
];
pub const DECODE: [(Method, Rung); 3] =
    [FORWARD[0], FORWARD[1], (Method::SplitKeys, rung!("4_split_keys.cu").needs(8, 0))];
pub const BACKWARD: [(Method, Rung); 3] = [
    (Method::Naive, rung!("5_naive_backward.cu")),
    (Method::SharedKeys, GATHERED.define("WGMMA", 0).needs(8, 0)),
    (Method::Wgmma, GATHERED.define("WGMMA", 1).only_on(9, 0).named("wgmma_backward")),
];

/// What every rung does alike.
pub const STEPS: Rung = rung!("steps.cu").entry("compress");
pub const BACKWARD_STEPS: Rung = rung!("backward_steps.cu").entry("prepare");

const OWN_HEADERS: [SourceFile; 5] = [
    source!("layer.cuh"),
    source!("tiles.cuh"),
    source!("token_tile.cuh"),
    source!("block_tile.cuh"),
    source!("gradients.cuh"),
];
static HEADERS: [SourceFile; OWN_HEADERS.len() + attention::HEADERS.len()] = joined(&OWN_HEADERS, &attention::HEADERS);

pub fn compiled_for(rung: Rung, shape: Shape) -> Rung {
    rung.headers(&HEADERS)
        .of_type::<bf16>()
        .define("BF16", 1)
        .define("HEAD_SIZE", shape.size as i64)
        .define("HEAD", shape.size.next_multiple_of(64) as i64)
        .define("GROUP", shape.group() as i64)
        .define("GROUPS", shape.groups as i64)
}
