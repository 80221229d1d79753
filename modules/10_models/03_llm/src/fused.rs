//! Launches the kernels of `2_fused.cu`: five for each layer.

use std::f64::consts::TAU;
use std::ffi::c_void;

use cuda_kernels::internals::{launch_early, untyped};
use cuda_kernels::{Array, Gpu, Result};
use cudarc::driver::{CudaFunction, LaunchConfig, result};
use lesson::{Kernel, Rung, SourceFile};
use models::generation::{CHUNK, Cursor, Decoder};

use crate::config::{Config, Shape};
use crate::weights::{Matrix, Weight, Weights, padded};

const HEADERS: &[SourceFile] = &[lesson::source!("project.cuh"), lesson::source!("attend.cuh")];
const ATTEND_THREADS: usize = 512;
/// Another block joins a head's attention for each this many keys.
const SPAN: usize = 320;

/// The threads of a block, and the rows that it takes of a matrix with this many columns.
fn tile<W: Weight>(columns: usize) -> (usize, usize) {
    let packs = padded(columns) / (16 / size_of::<W>()).min(8);
    let threads = packs.min(256).max(packs.div_ceil(4)).next_multiple_of(32).min(1024);
    // A thread holds a pack from each of 8 rows, or if rows are long, several from fewer. INT8's packs are half the size,
    // so it holds twice as many, unless rows are so short that latency matters more than bytes in flight.
    let held = if W::IS_INT8 && threads >= 256 { 16 } else { 8 };
    (threads, (held / packs.div_ceil(threads).next_power_of_two()).max(2))
}

/// The kernels for this model: for one token at a time, or for a prompt's chunks.
pub fn rung<W: Weight>(shape: Shape, for_prompts: bool) -> Rung {
    let [stream, heads, hidden] = [shape.width, shape.queries(), shape.hidden].map(tile::<W>);
    let defines = [
        ("INT8", W::IS_INT8.into()),
        ("PROMPT", for_prompts.into()),
        ("WIDTH", shape.width),
        ("HIDDEN", shape.hidden),
        ("HEADS", shape.heads),
        ("GROUPS", shape.groups),
        ("HEAD", shape.head_size),
        ("VOCABULARY", shape.vocabulary),
        ("STREAM_THREADS", stream.0),
        ("STREAM_ROWS", stream.1),
        ("HEADS_THREADS", heads.0),
        ("HEADS_ROWS", heads.1),
        ("HIDDEN_THREADS", hidden.0),
        ("HIDDEN_ROWS", hidden.1),
        ("ATTEND_THREADS", ATTEND_THREADS),
        ("SPAN", SPAN),
    ];
    let file = lesson::rung!("2_fused.cu").entry("qkv").headers(HEADERS).of_type::<W::Given>();
    defines.into_iter().fold(file, |rung, (name, value)| rung.define(name, value as i64))
}

/// The functions of a [`rung`].
pub struct Kernels([CudaFunction; 7]);

impl Kernels {
    pub fn of(file: &Kernel) -> lesson::Result<Self> {
        let [a, b, c, d, e, f, g] = ["embed", "qkv", "attend", "add_attention", "gate_up", "add_mlp", "predict"]
            .map(|name| file.function(name));
        Ok(Self([a?, b?, c?, d?, e?, f?, g?]))
    }
}

pub struct Fused<W> {
    shape: Shape,
    epsilon: f32,
    weights: Weights<W>,
    turns: Array<f64>,
    pub cache: Array<f32>,
    stream: Array<f32>,
    queries: Array<f32>,
    mixed: Array<f32>,
    hidden: Array<f32>,
    /// Tokens × heads × splits of `Part`.
    split_parts: Array<f32>,
    arrivals: Array<u32>,
    /// Whether a kernel may start while the one before still runs.
    pub starts_early: bool,
    /// Those that take one token, and those that take several.
    kernels: [Kernels; 2],
}

/// `Norm` in `project.cuh`.
#[repr(C)]
struct Norm(u64, f32);

impl<W: Weight> Fused<W> {
    pub fn new(gpu: &Gpu, config: &Config, weights: Weights<W>, room: usize, kernels: [Kernels; 2]) -> Result<Self> {
        let shape = config.shape;
        let turns: Vec<f64> = config.frequencies.iter().map(|frequency| frequency / TAU).collect();
        // No more blocks than the GPU holds at once.
        let splits = room.div_ceil(SPAN).min(2 * gpu.multiprocessors() / shape.heads).max(1);
        let rows = |width: usize| gpu.zeros([CHUNK, padded(width)]);
        Ok(Self {
            shape,
            epsilon: config.epsilon as f32,
            weights,
            turns: gpu.upload(&turns, [turns.len()])?,
            cache: gpu.zeros(shape.cache(room))?,
            stream: rows(shape.width)?,
            queries: rows(shape.queries())?,
            mixed: rows(shape.queries())?,
            hidden: rows(shape.hidden)?,
            split_parts: gpu.zeros([CHUNK, shape.heads, splits, 2 + shape.head_size])?,
            arrivals: gpu.zeros([CHUNK, shape.heads])?,
            starts_early: true,
            kernels,
        })
    }

    pub fn into_weights(self) -> Weights<W> {
        self.weights
    }
}

impl<W: Weight> Decoder for Fused<W> {
    fn read(&mut self, gpu: &Gpu, cursor: &mut Cursor, count: usize) -> Result<()> {
        let (Self { weights, shape, .. }, room) = (&*self, self.cache.shape()[3]);
        let Kernels([embed, qkv, attend, add_attention, gate_up, add_mlp, predict]) =
            &self.kernels[usize::from(count > 1)];
        let [stream, queries, mixed, hidden, parts, logits] =
            [&self.stream, &self.queries, &self.mixed, &self.hidden, &self.split_parts, &cursor.logits]
                .map(Array::address);
        let (tokens, position) = (cursor.tokens.address(), cursor.position.address());
        let (turns, arrivals) = (self.turns.address(), self.arrivals.address());
        let norm = |gains: &Array<f32>| Norm(gains.address(), self.epsilon);
        let head_grid = grid([shape.heads, self.split_parts.shape()[2], count], ATTEND_THREADS);
        let (token_grid, count) = (grid([count, 1, 1], 256), count as i32);

        macro_rules! launch {
            ($kernel:ident, $grid:expr, $early:expr; $($argument:expr),*) => {
                // SAFETY: the arguments are the kernel's, and it was compiled for these arrays' shapes. They outlive any
                // graph of these launches. The tokens are in the vocabulary and fit the cache, as `read` demands.
                unsafe { launch(gpu, $kernel, $grid, $early, &mut [$(untyped(&$argument)),*]) }?
            };
        }
        macro_rules! project {
            ($kernel:ident, $matrix:expr; $($argument:expr),*) => {
                launch!($kernel, matrix_grid($matrix), self.starts_early; addresses($matrix), $($argument),*)
            };
        }
        launch!(embed, token_grid, false; addresses(&weights.words), tokens, stream);
        for (number, layer) in weights.layers.iter().enumerate() {
            let cache =
                [self.cache.address() + (number * 2 * shape.keys() * room * size_of::<f32>()) as u64, room as u64];
            project!(qkv, &layer.qkv; norm(&layer.attention_gains), stream, count, position, turns, queries, cache);
            launch!(attend, head_grid, self.starts_early; queries, position, cache, mixed, parts, arrivals);
            project!(add_attention, &layer.out; mixed, count, stream);
            project!(gate_up, &layer.gate_up; norm(&layer.mlp_gains), stream, count, hidden);
            project!(add_mlp, &layer.down; hidden, count, stream);
        }
        project!(predict, weights.head(); norm(&weights.last_gains), stream, count, position, logits);
        Ok(())
    }
}

/// `Matrix` in `project.cuh`.
fn addresses<W: Weight>(matrix: &Matrix<W>) -> [u64; 3] {
    let or_null = |array: &Option<Array<f32>>| array.as_ref().map_or(0, Array::address);
    [matrix.values.address(), or_null(&matrix.scales), or_null(&matrix.biases)]
}

fn grid([x, y, z]: [usize; 3], threads: usize) -> LaunchConfig {
    LaunchConfig { grid_dim: (x as u32, y as u32, z as u32), block_dim: (threads as u32, 1, 1), shared_mem_bytes: 0 }
}

fn matrix_grid<W: Weight>(matrix: &Matrix<W>) -> LaunchConfig {
    let (threads, rows) = tile::<W>(matrix.values.shape()[1]);
    grid([matrix.rows().div_ceil(rows), 1, 1], threads)
}

/// # Safety
/// As for [`launch_early`].
unsafe fn launch(
    gpu: &Gpu,
    kernel: &CudaFunction,
    config: LaunchConfig,
    early: bool,
    arguments: &mut [*mut c_void],
) -> Result<()> {
    let (function, stream) = (kernel.cu_function(), gpu.stream().cu_stream());
    // SAFETY: the caller's promise.
    unsafe {
        match early {
            true => launch_early(gpu, kernel, config, arguments),
            false => Ok(result::launch_kernel(function, config.grid_dim, config.block_dim, 0, stream, arguments)?),
        }
    }
}
