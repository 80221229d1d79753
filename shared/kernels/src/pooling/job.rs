//! Checks the arrays of a pooling pass, and launches it.

use cuda_kernels_runtime::{ElementType, Program, SourceFile, grid};

use crate::Result;
use crate::convolution::cells::{self, Cell};
use crate::convolution::channels_last::channels_last;
use crate::convolution::layer::{self, IMAGES, Layer, Sliding, extents, launch, thread_each};
use crate::handle::{Call, Operand};

const HEADERS: &[SourceFile] = &[layer::HEADER, cells::HEADER, source!("pooling.cuh")];

const FIXED_THREADS: usize = 256;

/// How many planes a thread takes when the channels are first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Planes {
    One = 1,
    Many = 16,
}

/// Which kind of pooling, and which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// y and the winners' indices from x.
    Max,
    /// dx from dy and the indices.
    MaxBackward,
    /// y from x.
    Average,
    /// dx from dy.
    AverageBackward,
}

impl Kind {
    pub fn is_backward(self) -> bool {
        matches!(self, Self::MaxBackward | Self::AverageBackward)
    }

    pub fn is_max(self) -> bool {
        matches!(self, Self::Max | Self::MaxBackward)
    }

    /// `pooling.cuh` says what the settings mean.
    pub fn program(self, element: ElementType, planes: usize, is_channels_last: bool) -> Program {
        let file = if self.is_max() { program!("max_pool.cu") } else { program!("average_pool.cu") };
        (file.headers(HEADERS).entry(if self.is_backward() { "backward" } else { "forward" }))
            .define("FLOAT", element.float_code())
            .define("PLANES", planes as i64)
            .define("CHANNELS_LAST", is_channels_last.into())
    }

    /// The rung `fixed_window` and its blocks, if it suits this layer with the channels first.
    pub fn fixed_window(self, element: ElementType, layer: &Layer, counts_padding: bool) -> Option<(Program, usize)> {
        let ([rows, cols], planes) = (layer.input, layer.images * layer.channels);
        // Of heights that waste equally little below the plane, the tallest shares the most loads.
        let cells = [8, 7, 6, 5, 4].map(|height| Cell::at_least([height, 1], layer));
        let cell = cells.into_iter().min_by_key(|cell| rows.next_multiple_of(cell.0[0]) * 8 / rows.max(1))?;
        let (across, pixels_in_band) = (cols.div_ceil(cell.0[1]), cell.0[0] * cols);
        let bands = (FIXED_THREADS / across.max(1)).max(1);
        // A thread's strips and their height, which give it a few dozen loads.
        let (each, tall) = match (layer.window[0] > layer.stride[0], layer.window[0] * layer.window[1]) {
            (true, _) if layer.stride[0] == 1 => (1, cell.0[0]),
            (true, _) => (1, 4),
            (false, ..=4) if !self.is_max() => (8, 1),
            (false, ..=9) => (4, 1),
            (false, _) => (1, 1),
        };
        let strips = planes * layer.output[0].div_ceil(tall) * layer.output[1];
        let settings = [
            ("THREADS", FIXED_THREADS),
            ("EACH", each),
            ("TALL", tall),
            ("BANDS", bands),
            ("ACROSS", across),
            ("IN_ROWS", rows),
            ("IN_COLS", cols),
            ("OUT_ROWS", layer.output[0]),
            ("OUT_COLS", layer.output[1]),
            ("MAXIMUM", self.is_max().into()),
            ("COUNTS_PADDING", counts_padding.into()),
            ("PLANES", 1),
        ];
        let (entry, blocks) = match self.is_backward() {
            true => ("backward", (planes * rows.div_ceil(cell.0[0])).div_ceil(bands)),
            false => ("forward", strips.div_ceil(FIXED_THREADS * each)),
        };
        let program = program!("fixed_window.cu").headers(HEADERS).entry(entry).define("FLOAT", element.float_code());
        let program = settings.into_iter().fold(program, |program, (name, value)| program.define(name, value as i64));
        let fits = Cell::suits(layer) && bands * pixels_in_band * element.size() <= 48 << 10;
        fits.then(|| (cell.specialize(program, layer), blocks))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub sliding: Sliding,
    pub counts_padding: bool,
    /// `None` leaves the kernel to the library.
    pub planes: Option<Planes>,
}

impl Options {
    pub const fn new(window: [usize; 2]) -> Self {
        Self { sliding: Sliding::new(window, window), counts_padding: true, planes: None }
    }

    /// The layer whose x, or its gradient, has this name and shape.
    pub(super) fn layer_of(&self, name: &str, shape: &[usize]) -> Result<Layer> {
        self.sliding.pooling(extents(name, shape, IMAGES)?)
    }

    /// The arrays must be the call's. There are `indices` for [`Kind::MaxBackward`], and perhaps for [`Kind::Max`].
    pub(super) fn queue(
        &self,
        mut call: Call,
        kind: Kind,
        [from, to]: [Operand; 2],
        indices: Option<Operand>,
    ) -> Result<()> {
        let [x, y] = if kind.is_backward() { [to, from] } else { [from, to] };
        let layer = self.layer_of(x.name, x.shape())?;
        indices.iter().chain([&y]).try_for_each(|array| array.must_be(layer.y_shape()))?;
        if x.is_empty() {
            return Ok(());
        }

        // x is the largest array, so the others follow its layout.
        let is_last = !x.layout.is_dense() && x.strides()[1] == 1;
        let planes = if is_last {
            (16 / x.element.size()).min(1 << layer.channels.trailing_zeros())
        } else {
            self.planes.unwrap_or(Planes::Many) as usize
        };
        let mut address_of = |array: Operand, is_output: bool| -> Result<u64> {
            let (array, alignment) =
                if is_last { (channels_last(array)?, planes * array.element.size()) } else { (array, 1) };
            let dense =
                if is_output { call.dense_output_at(array, alignment, false) } else { call.dense_at(array, alignment) };
            Ok(dense?.address)
        };
        let mut arrays = vec![address_of(from, false)?, address_of(to, true)?];
        if kind.is_max() {
            arrays.push(indices.map_or(Ok(0), |indices| address_of(indices, kind == Kind::Max))?);
        }
        if let Some((program, blocks)) =
            kind.fixed_window(x.element, &layer, self.counts_padding).filter(|_| self.planes.is_none() && !is_last)
        {
            let (gpu, config) = (call.gpu(), grid::blocks(blocks, FIXED_THREADS as u32)?);
            arrays.resize(3, 0);
            // SAFETY: these are the kernel's arguments, the arrays have the layer's shapes, and no index is followed.
            unsafe { launch(gpu, &*gpu.load(&program)?, config, &layer.for_kernels(), &arrays, &[]) }?;
            return call.finish();
        }
        let ints: &[i32] = if kind.is_max() { &[] } else { &[self.counts_padding.into()] };

        let kernel = call.gpu().load(&kind.program(x.element, planes, is_last))?;
        let config = thread_each((layer.images * layer.channels).div_ceil(planes) * to.shape()[2] * to.shape()[3])?;
        // SAFETY: these are the kernel's arguments, the arrays have the layer's shapes, and no index is followed.
        unsafe { launch(call.gpu(), &kernel, config, &layer.for_kernels(), &arrays, ints) }?;
        call.finish()
    }
}
