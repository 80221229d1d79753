//! The gradient of an embedding's tables.

use cuda_kernels_runtime::{ElementType, grid};

use super::{Lookup, WARPS, blocks_of_warps};
use crate::copy::fill::clear;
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
        let positions = self.d_positions.map(|positions| call.write("d_positions", positions)).transpose()?;
        let table = call.write("d_table", d_table.into())?;
        queue(call, Lookup { table, tokens, positions, rows }, self.first_position, self.accumulates)
    }
}

fn queue<'a>(mut call: Call<'a>, lookup: Lookup, first_position: Scalar<'a, i32>, accumulates: bool) -> Result<()> {
    lookup.check(first_position)?;
    let (gpu, first) = (call.gpu(), call.scalar("first_position", first_position)?);
    let (tokens, rows, table) =
        (call.dense(lookup.tokens)?, call.dense(lookup.rows)?, call.dense_output_at(lookup.table, 1, accumulates)?);
    let positions = lookup.positions.map(|positions| call.dense_output_at(positions, 1, accumulates)).transpose()?;
    let lookup = Lookup { table, tokens, positions, rows };
    let clear_gradients = || {
        let mut overwritten = [Some(table), positions].into_iter().flatten().filter(|_| !accumulates);
        // SAFETY: they are this call's, and dense.
        overwritten.try_for_each(|gradient| unsafe { clear(gpu, gradient.address, 4 * gradient.len()) })
    };
    if rows.is_empty() {
        return clear_gradients().and_then(|()| call.finish());
    }

    let ((width, packs), count, vocabulary) = (lookup.packs(4), tokens.len(), table.shape()[0] as u32);
    let program = program!("backward.cu").entry("add_runs").define("FLOAT", rows.element.float_code());
    let add_runs = gpu.load(&program.define("WIDTH", width))?;
    let (make_pairs, add_carries) = (add_runs.function("make_pairs")?, add_runs.function("add_carries")?);
    let (chunks, slabs) = (count.div_ceil(CHUNK), packs.div_ceil(32) as usize);
    let (block_each, warp_each) =
        (blocks_of_warps(chunks * slabs)?, blocks_of_warps((chunks * slabs).div_ceil(WARPS))?);
    let by_position = positions.map(|_| blocks_of_warps((lookup.length() * slabs).div_ceil(WARPS))).transpose()?;
    let (pairs, sorted) = (Arrays::scratch(&mut call, count, true)?, Arrays::scratch(&mut call, count, true)?);
    let carries = call.scratch(4 * chunks * table.shape()[1])?;
    // No key is above `vocabulary`, so its bytes are all that the sort must look at.
    let key_bytes = vocabulary.max(1).ilog2() as i32 / 8 + 1;
    let (by_token, dy, table, n) = (grid::blocks(count.div_ceil(256), 256)?, rows.address, table.address, count as u32);
    // SAFETY: the arguments match the kernels', and the arrays are dense. `make_pairs` turns every token into a row of
    // the table or the mark for none, and `add_positions` tests each position.
    unsafe {
        launch!(gpu, make_pairs, by_token, tokens.address, n, vocabulary, pairs.keys, pairs.values)?;
        onesweep::queue(&mut call, ElementType::U32, pairs, sorted, count, key_bytes)?;
        clear_gradients()?;
        launch!(
            gpu,
            add_runs,
            warp_each,
            dy,
            sorted.keys,
            sorted.values,
            n,
            table,
            vocabulary,
            carries,
            packs,
            accumulates
        )?;
        launch!(gpu, add_carries, block_each, sorted.keys, n, table, vocabulary, carries, packs)?;
        if let Some(config) = by_position {
            let (add_positions, (positions, known)) = (add_runs.function("add_positions")?, lookup.position_table());
            launch!(gpu, add_positions, config, dy, n, lookup.length() as u32, positions, known, first, packs)?;
        }
    }
    call.finish()
}
