//! Matrix-vector operations: each uses a value of the matrix once or twice, so memory sets the speed.

mod cublas;
mod products;
mod reference;
mod updates;

use std::process::ExitCode;

use cudarc::driver::LaunchConfig;
use lesson::Operation;

use updates::Update;

/// One; primes; a tile less one, exact and plus one; whole tiles beside partial ones, with rows aligned and not.
const SQUARE_EDGES: [[usize; 1]; 8] = [[1], [2], [31], [127], [128], [129], [261], [324]];
/// The same, and very flat and very tall.
const EDGES: [[usize; 2]; 8] = [[1, 1], [2, 3], [15, 255], [16, 256], [17, 257], [67, 516], [1, 9001], [1031, 1]];

fn main() -> ExitCode {
    let gemv = Operation::new("MxN", products::general).named("gemv");
    let gemv =
        product(gemv, "MxN", "M").on_gpu([[16384; 2]]).on_emulator([[64, 2048]]).edges(EDGES).exact_at([[3, 4099]]);

    let gbmv = product(Operation::new("NxW", products::banded).named("gbmv"), "NxW", "N")
        // A wide band: on a long, narrow one cuBLAS is so slow that it is no yardstick.
        .on_gpu([[16384, 4095]])
        .on_emulator([[1024, 63]])
        // A diagonal; tridiagonal; each number of lanes; a band wider than the matrix; bands on one side only.
        .edges([[1, 1], [257, 1], [255, 3], [131, 9], [67, 32], [67, 33], [131, 128], [300, 259], [5, 31]])
        .edges([([67, 12], products::Band::Lower), ([67, 12], products::Band::Upper)]);

    let [symv, trmv] = [
        Operation::new("N", products::symmetric).named("symv"),
        Operation::new("N", products::triangular).named("trmv"),
    ]
    .map(|operation| {
        product(operation, "NxN", "N").on_gpu([[16384]]).on_emulator([[512]]).edges(SQUARE_EDGES).exact_at([[131]])
    });

    let ger = Operation::new("MxN", |run, size| updates::run(run, Update::General, size)).named("ger");
    let ger = update(ger, "MxN", "M").input::<f32>("y", "N").on_gpu([[8192; 2]]).on_emulator([[128, 512]]).edges(EDGES);

    let [syr, syr2] = [("syr", Update::Symmetric), ("syr2", Update::SymmetricRank2)].map(|(name, kind)| {
        let operation = Operation::new("N", move |run, [n]| updates::run(run, kind, [n, n])).named(name);
        update(operation, "NxN", "N").on_gpu([[8192]]).on_emulator([[512]]).edges(SQUARE_EDGES)
    });
    lesson::run!(gemv, gbmv, symv, trmv, ger, syr, syr2.input::<f32>("y", "N"))
}

/// Declares the arrays of y = A·x, given the shapes of A and y.
fn product<const D: usize>(operation: Operation<D>, a: &'static str, y: &'static str) -> Operation<D> {
    operation.input::<f32>("a", a).input::<f32>("x", "N").output::<f32>("y", y)
}

/// Declares the arrays that every update has, given the shapes of A and x.
fn update<const D: usize>(operation: Operation<D>, a: &'static str, x: &'static str) -> Operation<D> {
    operation.input::<f32>("a", a).input::<f32>("x", x).output::<f32>("a", a)
}

/// A row of `count` blocks, each `width` × `height` threads.
fn blocks(count: usize, [width, height]: [usize; 2]) -> LaunchConfig {
    LaunchConfig { grid_dim: (count as u32, 1, 1), block_dim: (width as u32, height as u32, 1), shared_mem_bytes: 0 }
}
