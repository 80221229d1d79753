//! The gradient of an embedding's tables.

use cuda_kernels_runtime::{ElementType, grid};

use super::{HEADERS, Lookup, Rows, WARPS, blocks_of_warps};
use crate::copy::fill;
use crate::handle::Call;
use crate::sort::onesweep::{self, Arrays};
use crate::{Float, Gpu, Result, Scalar, View, ViewMut};

/// As in `backward.cu`.
const CHUNK: usize = 32;

/// The gradient of [`embedding`](crate::embedding)'s table: each row is the sum of `dy` over its token's occurrences.
/// A token that is negative or beyond the table adds to no row.
pub fn embedding_backward<'a, T: Float>(
    dy: impl Into<View<'a, T>>,
    tokens: impl Into<View<'a, i32>>,
) -> EmbeddingBackward<'a, T> {
    let (dy, tokens) = (dy.into(), tokens.into());
    EmbeddingBackward { dy, tokens, d_positions: None, first_position: Scalar::Host(0), accumulates: false }
}

/// See [`embedding_backward`].
#[must_use = "nothing happens until `run`"]
pub struct EmbeddingBackward<'a, T> {
    dy: View<'a, T>,
    tokens: View<'a, i32>,
    d_positions: Option<ViewMut<'a, f32>>,
    first_position: Scalar<'a, i32>,
    accumulates: bool,
}

impl<'a, T: Float> EmbeddingBackward<'a, T> {
    /// Also gives the gradient of the whole [table of positions](crate::Embedding::positions).
    pub fn positions(self, d_positions: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { d_positions: Some(d_positions.into()), ..self }
    }

    /// As in [the forward pass](crate::Embedding::first_position).
    pub fn first_position(self, position: impl Into<Scalar<'a, i32>>) -> Self {
        Self { first_position: position.into(), ..self }
    }

    /// Adds to the gradients, and touches only the rows that occur.
    pub fn accumulate(self) -> Self {
        Self { accumulates: true, ..self }
    }

    /// Queues it. `d_table` is vocabulary × channels.
    pub fn run(self, gpu: &'a Gpu, d_table: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (rows, tokens) = (call.read("dy", self.dy)?, call.read("tokens", self.tokens)?);
        let positions = call.write_some("d_positions", self.d_positions)?;
        let table = call.write("d_table", d_table.into())?;
        queue(call, Lookup { table, tokens, positions, rows }, self.first_position, self.accumulates)
    }
}

fn queue<'a>(mut call: Call<'a>, lookup: Lookup, first_position: Scalar<'a, i32>, accumulates: bool) -> Result<()> {
    lookup.check(first_position)?;
    let (gpu, first) = (call.gpu(), call.scalar("first_position", first_position)?);
    let (tokens, dy) = (call.dense(lookup.tokens)?.address, Rows::read(&mut call, lookup.rows)?);
    let (table, d_table) = Rows::written(&mut call, lookup.table, accumulates)?;
    let (positions, d_positions) =
        lookup.positions.map(|d| Rows::written(&mut call, d, accumulates)).transpose()?.unzip();
    let clear_gradients = || {
        let mut overwritten = [Some(d_table), d_positions].into_iter().flatten().filter(|_| !accumulates);
        // SAFETY: they are this call's floats.
        overwritten.try_for_each(|gradient| unsafe { fill::queue(gpu, gradient, &[0; 4]) })
    };
    if lookup.rows.is_empty() {
        return clear_gradients().and_then(|()| call.finish());
    }

    let (width, packs) = lookup.packs(4, [table, positions.unwrap_or_default(), dy]);
    let program = program!("backward.cu").entry("add_runs").headers(HEADERS).define("WIDTH", width);
    let add_runs = gpu.load(&program.define("FLOAT", lookup.rows.element.float_code()))?;
    let (make_pairs, add_carries) = (add_runs.function("make_pairs")?, add_runs.function("add_carries")?);
    let (count, chunks, slabs) = (dy.count, dy.count.div_ceil(CHUNK), packs.div_ceil(32) as usize);
    let by_token = grid::blocks(count.div_ceil(256), 256)?;
    let block_each = blocks_of_warps(chunks * slabs)?;
    let warp_each = blocks_of_warps((chunks * slabs).div_ceil(WARPS))?;
    let by_position = positions.map(|_| blocks_of_warps((lookup.length() * slabs).div_ceil(WARPS))).transpose()?;
    let (pairs, sorted) = (Arrays::scratch(&mut call, count, true)?, Arrays::scratch(&mut call, count, true)?);
    let channels = lookup.table.shape()[1];
    let carries = Rows { address: call.scratch(4 * chunks * channels)?, count: chunks, pitch: channels };
    // No key is above the table's number of rows, so its bytes are all that the sort must look at.
    let key_bytes = table.count.max(1).ilog2() as i32 / 8 + 1;
    // SAFETY: the arguments match the kernels', and the rows are this call's. `make_pairs` turns every token into a row
    // of the table or the mark for none, and `add_positions` tests each position.
    unsafe {
        launch!(gpu, make_pairs, by_token, tokens, count as u32, table.count as u32, pairs.keys, pairs.values)?;
        onesweep::queue(&mut call, ElementType::U32, pairs, sorted, count, key_bytes)?;
        clear_gradients()?;
        launch!(gpu, add_runs, warp_each, dy, sorted.keys, sorted.values, table, carries, packs, accumulates)?;
        launch!(gpu, add_carries, block_each, sorted.keys, count as u32, table, carries, packs)?;
        if let Some((positions, config)) = positions.zip(by_position) {
            let add_positions = add_runs.function("add_positions")?;
            launch!(gpu, add_positions, config, dy, lookup.length() as u32, positions, first, packs)?;
        }
    }
    call.finish()
}
