//! Which kernel files there are, and how each is compiled for a call.

use cuda_kernels_runtime::{ElementType, Program, SourceFile};

use super::position;
use crate::{Float, Gpu, tensor_core};

const OWN_HEADERS: [SourceFile; 9] = [
    source!("attention.cuh"),
    source!("backward.cuh"),
    source!("fragments.cuh"),
    source!("mma_tiles.cuh"),
    source!("plain_tiles.cuh"),
    source!("split_tiles.cuh"),
    source!("tma_tiles.cuh"),
    source!("wgmma_tiles.cuh"),
    position::HEADER,
];
/// All that these kernels include. The lesson `sparse_attention` builds on them too.
pub static HEADERS: [SourceFile; OWN_HEADERS.len() + tensor_core::HEADERS.len()] =
    tensor_core::joined(&OWN_HEADERS, &tensor_core::HEADERS);

/// All that a Hopper block may have. Those kernels run one block a multiprocessor, whatever they take of it.
pub const HOPPER_SHARED_BYTES: usize = 227 << 10;

/// The rows in the `Shared` of `7_mma_backward.cu`.
pub(super) const MMA_BACKWARD_ROWS: usize = 2 * (64 + 2 * 32);

/// `BLOCK_ROWS` of `plain_tiles.cuh`.
pub(super) fn plain_rows(gpu: &Gpu) -> usize {
    if gpu.capability() >= (7, 0) { 24 } else { 12 }
}

/// What does the products, slowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cores {
    Plain,
    Mma,
    Wgmma,
}

impl Cores {
    pub fn best(gpu: &Gpu, variant: Variant) -> Self {
        match gpu.capability() {
            (9, 0) if variant.element.size() == 2 => Self::Wgmma,
            (8.., _) if variant.tile_bytes(MMA_BACKWARD_ROWS) <= gpu.most_shared_bytes() => Self::Mma,
            _ => Self::Plain,
        }
    }
}

/// What a kernel is compiled for. `attention.cuh` says what the flags mean.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub(super) element: ElementType,
    /// 64 or 128.
    pub(super) head_size: usize,
    pub(super) is_masked: bool,
    pub(super) group: usize,
    pub(super) has_offset: bool,
    pub(super) has_own_strides: bool,
}

impl Variant {
    /// For plain multi-head attention, with arrays that lie alike.
    pub fn new<T: Float>(head_size: usize, is_masked: bool) -> Self {
        Self { element: T::TYPE, head_size, is_masked, group: 1, has_offset: false, has_own_strides: false }
    }

    /// For a test that compiles the kernels which this device cannot run.
    pub fn with_every_option(self) -> Self {
        Self { group: 2, has_offset: true, has_own_strides: true, ..self }
    }

    pub fn forward(self, cores: Cores) -> Program {
        match cores {
            Cores::Plain => self.specialize(program!("2_tiled.cu")),
            Cores::Mma => self.specialize(program!("3_mma_sync.cu").needs(8, 0)),
            // Its tensor maps hold the strides.
            Cores::Wgmma => Self { has_own_strides: false, ..self }
                .specialize(program!("5_overlapped.cu").only_on(9, 0).define("MASKED", self.is_masked.into())),
        }
    }

    pub fn backward(self, cores: Cores) -> Program {
        self.specialize(match cores {
            Cores::Plain => program!("6_tiled_backward.cu"),
            Cores::Mma => program!("7_mma_backward.cu").needs(8, 0),
            Cores::Wgmma => program!("8_wgmma_backward.cu").only_on(9, 0),
        })
    }

    pub fn decode(self) -> Program {
        self.specialize(program!("9_decode.cu").define("SHARING", self.sharing() as i64))
    }

    pub fn specialize(self, program: Program) -> Program {
        program
            .headers(&HEADERS)
            .define("FLOAT", self.element.float_code())
            .define("BF16", (self.element == ElementType::BF16).into())
            .define("HEAD", self.head_size as i64)
            .define("GROUPED", (self.group > 1).into())
            .define("OFFSET", self.has_offset.into())
            .define("OWN_STRIDES", self.has_own_strides.into())
    }

    /// The heads of a group that one block decodes. More than eight would not fit its registers.
    pub(super) fn sharing(self) -> usize {
        (1..=8).rfind(|&heads| self.group.is_multiple_of(heads)).unwrap_or(1)
    }

    /// The bytes of this many `Row`s of `plain_tiles.cuh`.
    pub(super) fn plain_bytes(self, rows: usize) -> usize {
        rows * (self.head_size + 4) * size_of::<f32>()
    }

    /// The bytes of this many rows in `Tile`s of `fragments.cuh`.
    pub(super) fn tile_bytes(self, rows: usize) -> usize {
        rows * self.head_size * self.element.size()
    }
}
