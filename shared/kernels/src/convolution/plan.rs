//! The ways to compute each pass, and which is best for a layer.

use cuda_kernels_runtime::{ElementType, Program, SourceFile};

use super::cells::{self, Cell};
use super::layer::{self, Layer};
use super::tile::Tile;
use super::{channels_last, winograd};
use crate::{Gpu, pipeline, tensor_core};

const PLACES: SourceFile = source!("places.cuh");
const OWN_HEADERS: [SourceFile; 8] = [
    layer::HEADER,
    cells::HEADER,
    PLACES,
    source!("definition.cuh"),
    source!("tile.cuh"),
    source!("gathered_product.cuh"),
    source!("slices.cuh"),
    source!("winograd.cuh"),
];
/// Those of the FP32 kernels.
pub const HEADERS: [SourceFile; OWN_HEADERS.len() + pipeline::FILES.len()] =
    tensor_core::joined(&OWN_HEADERS, &pipeline::FILES);
const HALF_HEADERS: [SourceFile; 3 + tensor_core::HEADERS.len()] =
    tensor_core::joined(&[layer::HEADER, PLACES, source!("channels_last.cuh")], &tensor_core::HEADERS);

/// TMA copies 64 channels for each tap. With fewer than this, so much of that is zeros that `mma.sync` is faster.
const LEAST_CHANNELS_FOR_TMA: usize = 32;
/// The longest window, over all channels, that a thread of `5_few_channels.cu` keeps.
const MOST_TAPS_IN_REGISTERS: usize = 32;

/// What is computed, from which two arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// y from x and w.
    Forward,
    /// dx from dy and w.
    InputGradient,
    /// dw from x and dy.
    WeightGradient,
}

impl Pass {
    /// The names and shapes of its two operands and its result.
    pub fn arrays(self, layer: &Layer) -> [(&'static str, [usize; 4]); 3] {
        let (x, w, y) = (layer.x_shape(), layer.w_shape(), layer.y_shape());
        match self {
            Self::Forward => [("x", x), ("w", w), ("y", y)],
            Self::InputGradient => [("dy", y), ("w", w), ("dx", x)],
            Self::WeightGradient => [("x", x), ("dy", y), ("dw", w)],
        }
    }
}

/// A way to compute a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// In FP32, a product with the matrix of all the windows, which is never stored.
    ImplicitGemm,
    /// In FP32, with fewer multiplications, for 3 × 3 filters.
    Winograd,
    /// In FP32, y or dx for an x that has too few channels to fill a product's tile.
    FewChannels,
    /// The implicit product on tensor cores.
    MmaSync,
    /// The same, with Hopper's copy engine gathering the windows.
    TmaIm2col,
}

impl Method {
    /// The fastest in FP32.
    pub(super) fn in_fp32(pass: Pass, layer: &Layer, allows_winograd: bool) -> Self {
        if has_few_channels(pass, layer) {
            Self::FewChannels
        } else if allows_winograd && winograd::pays(layer) {
            Self::Winograd
        } else {
            Self::ImplicitGemm
        }
    }

    /// The fastest for a forward pass on tensor cores, if they can do it.
    pub(super) fn on_tensor_cores(gpu: &Gpu, layer: &Layer, element: ElementType) -> Option<Self> {
        let suits_tma = layer.channels >= LEAST_CHANNELS_FOR_TMA && fits_a_map(layer);
        match gpu.capability() {
            _ if element == ElementType::F32 || channels_last::check_size(layer).is_err() => None,
            (9, 0) if suits_tma => Some(Self::TmaIm2col),
            (8.., _) => Some(Self::MmaSync),
            _ => None,
        }
    }

    pub(super) fn uses_tensor_cores(self) -> bool {
        matches!(self, Self::MmaSync | Self::TmaIm2col)
    }
}

fn has_few_channels(pass: Pass, layer: &Layer) -> bool {
    match pass {
        Pass::Forward => (1..=MOST_TAPS_IN_REGISTERS).contains(&layer.taps()),
        Pass::InputGradient => (1..=4).contains(&layer.channels) && Cell::suits(layer),
        Pass::WeightGradient => false,
    }
}

fn fits_a_map(layer: &Layer) -> bool {
    let is_within = |values: [usize; 2], most| values.iter().all(|&value| value <= most);
    is_within(layer.stride, 8) && is_within(layer.window, 127) && is_within(layer.padding, 127)
}

/// One method for one pass of one layer, whose operands are of one type.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub pass: Pass,
    pub method: Method,
    pub layer: Layer,
    pub element: ElementType,
}

impl Plan {
    /// Why its method cannot do it, if it cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        let is_half_forward = self.pass == Pass::Forward && self.element != ElementType::F32;
        match self.method {
            method if method.uses_tensor_cores() && !is_half_forward => Some("only for a forward pass in 16 bits"),
            Method::Winograd if !winograd::fits(&self.layer) => Some("only for 3x3 filters and a stride of 1"),
            Method::FewChannels if !has_few_channels(self.pass, &self.layer) => Some(match self.pass {
                Pass::Forward => "only for filters of up to 32 weights",
                _ => "only for the gradient of up to 4 channels, with a window up to 7 and a stride up to 4",
            }),
            Method::TmaIm2col if !fits_a_map(&self.layer) => {
                Some("needs a stride up to 8, and a window and padding up to 127")
            }
            _ => None,
        }
    }

    /// Its kernel file, with a tile to suit the layer.
    pub fn program(&self) -> Program {
        use {Method::*, Pass::*};
        let tiled = |program: Program, entry| self.tile().specialize(program.entry(entry).headers(&HEADERS));
        let typed = |program: Program, entry| {
            (program.entry(entry).headers(&HALF_HEADERS))
                .define("FLOAT", self.element.float_code())
                .define("BF16", (self.element == ElementType::BF16).into())
        };
        match (self.pass, self.method) {
            (Forward, ImplicitGemm) => tiled(program!("3_implicit_gemm.cu"), "implicit_gemm"),
            (InputGradient, ImplicitGemm) => tiled(program!("dx_2_implicit_gemm.cu"), "implicit_gemm"),
            (WeightGradient, ImplicitGemm) => tiled(program!("dw_2_implicit_gemm.cu"), "implicit_gemm"),
            (Forward, Winograd) => winograd::FORWARD,
            (InputGradient, Winograd) => winograd::TURN,
            (WeightGradient, Winograd) => tiled(program!("dw_3_winograd.cu"), "winograd"),
            (Forward, FewChannels) => (program!("5_few_channels.cu").headers(&HEADERS))
                .define("CHANNELS", self.layer.channels as i64)
                .define("WINDOW_ROWS", self.layer.window[0] as i64)
                .define("WINDOW_COLS", self.layer.window[1] as i64),
            (_, FewChannels) => {
                let program = program!("dx_4_few_channels.cu").entry("few_channels").headers(&HEADERS);
                self.cell().specialize(program.define("CHANNELS", self.layer.channels as i64), &self.layer)
            }
            (_, MmaSync) => typed(program!("half_1_mma_sync.cu").needs(8, 0), "mma_sync"),
            (_, TmaIm2col) => {
                let [pixels, filters] = channels_last::hopper_tile(&self.layer);
                let program = typed(program!("half_2_tma_im2col.cu").only_on(9, 0), "tma_im2col");
                program.define("PIXELS", pixels as i64).define("FILTERS", filters as i64)
            }
        }
    }

    /// That of its product.
    pub(super) fn tile(&self) -> Tile {
        match self.pass {
            Pass::Forward => Tile::for_whole_depth(self.product(), 1),
            Pass::InputGradient => Tile::for_whole_depth(self.product(), self.layer.stride.iter().product()),
            Pass::WeightGradient => Tile::for_product(self.product()),
        }
    }

    /// What a thread takes in [`Method::FewChannels`].
    pub(super) fn cell(&self) -> Cell {
        Cell::at_least([4, 2], &self.layer)
    }

    /// The rows and columns of the product in its own file. For dx, that is the largest phase's.
    pub(super) fn product(&self) -> [usize; 2] {
        let layer @ Layer { images, channels, filters, input, stride, .. } = self.layer;
        match (self.pass, self.method) {
            (Pass::Forward, _) => [filters, layer.pixels()],
            (Pass::InputGradient, _) => {
                [channels, images * input[0].div_ceil(stride[0]) * input[1].div_ceil(stride[1])]
            }
            (Pass::WeightGradient, Method::Winograd) => [filters, channels],
            (Pass::WeightGradient, _) => [filters, layer.taps()],
        }
    }
}
