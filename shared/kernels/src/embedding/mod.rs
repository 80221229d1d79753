//! Looks tokens up in a table.

mod backward;
mod rows;

use cuda_kernels_runtime::{SourceFile, grid};
use cudarc::driver::LaunchConfig;

pub use backward::{EmbeddingBackward, embedding_backward};

use crate::copy::WALK;
use crate::handle::{Call, Operand};
use crate::sort::onesweep::MAX_KEYS;
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};
use rows::Rows;

const HEADERS: &[SourceFile] = &[source!("table.cuh"), WALK];
/// The warps of a block, in all the kernels.
const WARPS: usize = 8;

/// `y[..., :] = table[tokens[...], :]`, where `table` is vocabulary × channels. A token that is negative or beyond the
/// table has a row of zeros. There may be 2³⁰ − 1 tokens, in any shape.
pub fn embedding<'a, T: Float>(table: impl Into<View<'a, T>>, tokens: impl Into<View<'a, i32>>) -> Embedding<'a, T> {
    Embedding { table: table.into(), tokens: tokens.into(), positions: None, first_position: Scalar::Host(0) }
}

/// See [`embedding`].
#[must_use = "nothing happens until `run`"]
pub struct Embedding<'a, T> {
    table: View<'a, T>,
    tokens: View<'a, i32>,
    positions: Option<View<'a, T>>,
    first_position: Scalar<'a, i32>,
}

impl<'a, T: Float> Embedding<'a, T> {
    /// Adds a row of this table, positions × channels, for each token's place along the tokens' last dimension.
    pub fn positions(self, table: impl Into<View<'a, T>>) -> Self {
        Self { positions: Some(table.into()), ..self }
    }

    /// The position of each sequence's first token, which is 0 otherwise. If it is on the device, a position that the
    /// table lacks has a row of zeros.
    pub fn first_position(self, position: impl Into<Scalar<'a, i32>>) -> Self {
        Self { first_position: position.into(), ..self }
    }

    /// Queues it. `y` has the tokens' shape, and then the channels.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (table, tokens) = (call.read("table", self.table)?, call.read("tokens", self.tokens)?);
        let positions = call.read_some("positions", self.positions)?;
        let rows = call.write("y", y.into())?;
        queue(call, Lookup { table, tokens, positions, rows }, self.first_position)
    }
}

/// The arrays of either pass. In the backward one, all but the tokens are gradients.
#[derive(Clone, Copy)]
struct Lookup {
    table: Operand,
    tokens: Operand,
    positions: Option<Operand>,
    /// One for each token.
    rows: Operand,
}

impl Lookup {
    fn check(&self, first_position: Scalar<i32>) -> Result<()> {
        let [vocabulary, channels] = self.table.extents("vocabulary x channels")?;
        grid::as_ints([vocabulary, channels]).map_err(|error| error.about(self.table.name))?;
        self.rows.must_be([self.tokens.shape(), &[channels]].concat())?;
        if self.tokens.len() > MAX_KEYS {
            return Err(Error::shape(format!("there are {} tokens, and may be {MAX_KEYS}", self.tokens.len())));
        }
        let Some(positions) = self.positions else { return Ok(()) };
        let [known, _] = positions.extents("positions x channels")?;
        positions.must_be([known, channels])?;
        match first_position {
            Scalar::Host(first) if usize::try_from(first).map_or(true, |first| first + self.length() > known) => {
                let (name, length) = (positions.name, self.length());
                Err(Error::argument(format!("{name} has {known} rows, and so not {length} from position {first} on")))
            }
            _ => Ok(()),
        }
    }

    /// The tokens of a sequence.
    fn length(&self) -> usize {
        self.tokens.shape().last().copied().unwrap_or(1)
    }

    /// The elements of a pack, which are `full` if the rows allow that, and the packs of a row.
    fn packs(&self, full: usize, [table, positions, rows]: [Rows; 3]) -> (i64, u32) {
        let (channels, size) = (self.table.shape()[1], self.table.element.size());
        let tables_fit = table.starts_at_packs(full, size) && positions.starts_at_packs(full, size);
        let is_packed =
            channels.is_multiple_of(full) && tables_fit && rows.starts_at_packs(full, self.rows.element.size());
        let width = if is_packed { full } else { 1 };
        (width as i64, (channels / width) as u32)
    }
}

fn blocks_of_warps(blocks: usize) -> Result<LaunchConfig> {
    Ok(LaunchConfig { block_dim: (32, WARPS as u32, 1), ..grid::blocks(blocks, 1)? })
}

fn queue<'a>(mut call: Call<'a>, lookup: Lookup, first_position: Scalar<'a, i32>) -> Result<()> {
    lookup.check(first_position)?;
    let (gpu, first) = (call.gpu(), call.scalar("first_position", first_position)?);
    if lookup.rows.is_empty() {
        return Ok(());
    }
    let (table, tokens) = (Rows::read(&mut call, lookup.table)?, call.dense(lookup.tokens)?.address);
    let positions = lookup.positions.map_or(Ok(Rows::default()), |table| Rows::read(&mut call, table))?;
    let (y, Operand { element, .. }) = Rows::written(&mut call, lookup.rows, false)?;
    let (width, packs) = lookup.packs(16 / element.size(), [table, positions, y]);
    let program = program!("embedding.cu").headers(HEADERS).define("FLOAT", element.float_code());
    let (kernel, config) = (gpu.load(&program.define("WIDTH", width))?, blocks_of_warps(y.count.div_ceil(WARPS))?);
    // SAFETY: the arguments match the kernel's, the rows are this call's, and it tests each token and position.
    unsafe { launch!(gpu, kernel, config, table, tokens, positions, first, lookup.length() as u32, y, packs) }?;
    call.finish()
}
