//! The host's half of `slices.cuh`: how BatchNorm's blocks share the channels.

use cuda_kernels_runtime::{ElementType, Program, grid};
use cudarc::driver::{DeviceRepr, LaunchConfig};

use super::THREADS;
use crate::{Error, Result};

/// Shorter planes are read across channels.
const LEAST_LONG_PLANE: usize = 8;
/// The elements for which a thread has registers, along with their places.
const MOST_HELD: usize = 32;

/// `Shape` in channels.cuh.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Channels {
    batch: usize,
    channels: i32,
    plane: i32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Channels {}

/// A variant of a kernel that works in slices.
pub(super) struct Sliced {
    pub program: Program,
    /// Of each channel.
    pub slices: usize,
    pub config: LaunchConfig,
}

impl Channels {
    /// From the batch, the channels and the elements of a plane.
    pub fn new([batch, channels, plane]: [usize; 3]) -> Result<Self> {
        let [channels, plane] = grid::as_ints([channels, plane])?;
        Ok(Self { batch, channels, plane })
    }

    /// Fails as PyTorch does, because one value has no unbiased variance.
    pub fn check_for_training(&self) -> Result<()> {
        if self.batch == 1 && self.plane == 1 {
            return Err(Error::shape("training BatchNorm needs more than one value in each channel"));
        }
        Ok(())
    }

    /// The variant of `program` for dense arrays at these addresses. If it `may_grow`, a thread takes more where that
    /// makes a channel one slice.
    pub(super) fn slice(
        &self,
        program: Program,
        element: ElementType,
        addresses: &[u64],
        may_grow: bool,
    ) -> Result<Sliced> {
        let (channels, plane) = (self.channels as usize, self.plane as usize);
        // The widest pack divides a plane's bytes and every address.
        let all_bits = addresses.iter().fold((plane * element.size()) as u64 | 16, |bits, address| bits | address);
        let width = (1 << all_bits.trailing_zeros()) / element.size();
        let short_plane = if plane < LEAST_LONG_PLANE { plane } else { 0 };
        let packs = match (width, plane) {
            (4.., _) => 4,
            (_, 1) => 16,
            _ => 8,
        };
        let block_channels = if short_plane > 0 { channels.next_power_of_two().min(32) } else { 1 };
        let packs_in_channel = (self.batch * plane).div_ceil(THREADS as usize / block_channels * width);
        let grows = may_grow && packs_in_channel * width <= MOST_HELD;
        let packs = if grows { packs_in_channel.next_multiple_of(packs).max(packs) } else { packs };
        let slices = packs_in_channel.div_ceil(packs);

        let program = program
            .define("FLOAT", element.float_code())
            .define("THREADS", THREADS.into())
            .define("WIDTH", width as i64)
            .define("PACKS", packs as i64)
            .define("BLOCK_CHANNELS", block_channels as i64)
            .define("SHORT_PLANE", short_plane as i64);
        Ok(Sliced { program, slices, config: grid::blocks(slices * channels.div_ceil(block_channels), THREADS)? })
    }
}
