//! Filling a cache.

use cuda_kernels_runtime::grid;
use cudarc::driver::DeviceRepr;

use super::job::DIMENSIONS;
use super::position::{self, Position};
use crate::handle::{Call, Operand};
use crate::{Element, Error, Gpu, Result, Scalar, View, ViewMut};

const THREADS: u32 = 128;
const WIDEST: usize = 16;

/// Writes the keys, or the values, of the `newest` tokens into a cache, the first of them at `position`.
///
/// Both are batch × heads × tokens × head size. On the device, `position` is one number or one for each sequence, and a
/// token whose place is outside the cache is dropped.
pub fn append_to_cache<'a, T: Element>(
    newest: impl Into<View<'a, T>>,
    position: impl Into<Scalar<'a, i32>>,
) -> AppendToCache<'a, T> {
    AppendToCache { newest: newest.into(), position: position.into() }
}

/// See [`append_to_cache`].
#[must_use = "nothing happens until `run`"]
pub struct AppendToCache<'a, T> {
    newest: View<'a, T>,
    position: Scalar<'a, i32>,
}

impl<'a, T: Element> AppendToCache<'a, T> {
    /// Queues it. The cache's other tokens stay as they are.
    pub fn run(self, gpu: &'a Gpu, cache: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (newest, cache) = (call.read("newest", self.newest)?, call.write("the cache", cache.into())?);
        queue(call, newest, self.position, cache)
    }
}

/// `Strides` or `Shape` in `append.cu`.
#[repr(C)]
struct Four<T>([T; 4]);

// SAFETY: it has the layout of the kernel's structs.
unsafe impl<T: DeviceRepr> DeviceRepr for Four<T> {}

fn queue<'a>(mut call: Call<'a>, newest: Operand, position: Scalar<'a, i32>, cache: Operand) -> Result<()> {
    let ([batch, heads, tokens, head_size], [_, _, room, _]) =
        (newest.extents(DIMENSIONS)?, cache.extents(DIMENSIONS)?);
    cache.must_be([batch, heads, room, head_size])?;
    if let Scalar::Host(first) = position
        && !usize::try_from(first).is_ok_and(|first| first + tokens <= room)
    {
        let problem = format!("{tokens} tokens from position {first} do not fit a cache with room for {room}");
        return Err(Error::argument(problem));
    }
    let position = Position::new(&mut call, "the position", position, batch)?;
    if newest.is_empty() {
        return Ok(());
    }

    let in_widest = WIDEST / newest.element.size();
    let is_aligned = |array: Operand| {
        array.address.is_multiple_of(WIDEST as u64)
            && array.strides()[3] == 1
            && array.strides()[..3].iter().chain([&head_size]).all(|count| count.is_multiple_of(in_widest))
    };
    let unit = if is_aligned(newest) && is_aligned(cache) { in_widest } else { 1 };
    let strides = |array: Operand| Four([0, 1, 2, 3].map(|axis| array.strides()[axis].div_ceil(unit)));
    let [units, room] = grid::as_ints([newest.len() / unit, room]).map_err(|error| error.about("appending"))?;
    let shape = Four(grid::as_ints([batch, heads, tokens, head_size / unit])?);

    let gpu = call.gpu();
    let program = program!("append.cu").headers(&[position::HEADER]);
    let kernel = gpu.load(&program.define("BYTES", (unit * newest.element.size()) as i64))?;
    let config = grid::blocks((units as usize).div_ceil(THREADS as usize), THREADS)?;
    // SAFETY: these are the kernel's arguments, and it tests each token's place against the cache's room.
    unsafe {
        launch!(
            gpu,
            kernel,
            config,
            newest.address,
            strides(newest),
            shape,
            cache.address,
            strides(cache),
            room,
            position
        )
    }?;
    call.finish()
}
