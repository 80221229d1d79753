//! One layer on the device: its arrays, and the launches of its forward and backward passes.

use cuda_kernels::{Array, Gpu, fill};
use cudarc::driver::{CudaFunction, CudaSlice, DevicePtr, DeviceRepr};
use half::bf16;
use lesson::{Kernel, Result, grid};

use crate::reference::Inputs;
use crate::rungs::{BACKWARD_STEPS, Method, STEPS, TOKEN_TILE, compiled_for};
use crate::shape::{BLOCK, BRANCHES, Branch, Shape, compressed_by};

const WARP: usize = 32;
/// The most importance that is kept at a time, in floats.
pub const SLAB_FLOATS: usize = 1 << 26;

/// `Layer` in `layer.cuh`.
#[repr(C)]
struct LayerArgument {
    inputs: [u64; 6],
    saved: [u64; 4],
    sizes: [i32; 5],
    scale: f32,
}

/// `Slab` in `layer.cuh`.
#[repr(C)]
struct Slab(u64, [i32; 2]);

/// `Pieces` in `4_split_keys.cu`.
#[repr(C)]
struct Pieces([u64; 2], i32);

/// `Gradients` in `gradients.cuh`.
#[repr(C)]
struct Gradients([u64; 6]);

// SAFETY: each of these four has the layout of the kernels' struct.
unsafe impl DeviceRepr for LayerArgument {}
// SAFETY: as above.
unsafe impl DeviceRepr for Slab {}
// SAFETY: as above.
unsafe impl DeviceRepr for Pieces {}
// SAFETY: as above.
unsafe impl DeviceRepr for Gradients {}

/// A launch's blocks, the threads of each, and its bytes of dynamic shared memory.
type Grid = (usize, usize, usize);

fn thread_each(count: usize) -> Grid {
    (count.div_ceil(256), 256, 0)
}

/// Queues a kernel. It is as unsafe as cudarc's `launch`.
macro_rules! launch {
    ($gpu:expr, $kernel:expr, $grid:expr, $($argument:expr),+) => {{
        let (kernel, (blocks, threads, bytes)): (&CudaFunction, Grid) = (&$kernel, $grid);
        let config = grid::blocks_with_shared(kernel, blocks, threads as u32, bytes)?;
        lesson::launch!($gpu, *kernel, config, $($argument),+)?;
    }};
}

fn address<T>(array: &CudaSlice<T>) -> u64 {
    array.device_ptr(array.stream()).0
}

/// The inputs, uploaded.
pub struct Layer<'a> {
    pub gpu: &'a Gpu,
    pub shape: Shape,
    pub q: CudaSlice<bf16>,
    pub k: CudaSlice<bf16>,
    pub v: CudaSlice<bf16>,
    gates: CudaSlice<f32>,
    pooling: CudaSlice<f32>,
    /// Only when decoding.
    pub positions: Option<CudaSlice<i32>>,
}

/// The compressed keys and values, and each token's blocks.
pub type Choices<'a> = (&'a mut CudaSlice<bf16>, &'a mut CudaSlice<i32>);

/// A rung of the forward pass or of decoding, with the memory that it works in.
pub struct Forward<'a> {
    layer: &'a Layer<'a>,
    method: Method,
    kernel: Kernel,
    steps: Kernel,
    token_tile: Option<Kernel>,
    /// Each branch's output and bases, which the backward pass needs.
    pub outs: Array<bf16>,
    bases: Array<f32>,
    /// A slab: groups of the batch × queries × blocks.
    importance: Array<f32>,
    /// For `split_keys`: each piece's output and bases.
    pieces: [Array<f32>; 2],
}

/// A rung of the backward pass, with the memory that it works in.
pub struct Backward<'a> {
    forward: &'a Forward<'a>,
    method: Method,
    kernel: Kernel,
    steps: Kernel,
    terms: Array<f32>,
    sums: [Array<f32>; 2],
    marks: Array<u32>,
}

impl<'a> Layer<'a> {
    pub fn upload(gpu: &'a Gpu, inputs: &Inputs, positions: Option<&[i32]>) -> Result<Self> {
        let stream = gpu.stream();
        Ok(Self {
            gpu,
            shape: inputs.shape,
            q: stream.clone_htod(&inputs.q)?,
            k: stream.clone_htod(&inputs.k)?,
            v: stream.clone_htod(&inputs.v)?,
            gates: stream.clone_htod(&inputs.gates)?,
            pooling: stream.clone_htod(&inputs.pooling)?,
            positions: positions.map(|positions| stream.clone_htod(positions)).transpose()?,
        })
    }

    /// The groups of the whole batch.
    fn groups(&self) -> usize {
        self.shape.batch * self.shape.groups
    }

    /// The bytes of this many rows in tiles.
    fn tile_bytes(&self, rows: usize) -> usize {
        rows * self.shape.size.next_multiple_of(64) * size_of::<bf16>()
    }

    /// A warp for each 16 heads of each group of each query, times `pieces`.
    fn token_tiles(&self, pieces: usize) -> Grid {
        (self.groups() * self.shape.queries * self.shape.group().div_ceil(16) * pieces, WARP, self.tile_bytes(2 * 32))
    }

    /// A block for each `rows` rows of each group, with this many rows of tiles.
    fn bands(&self, rows: usize, tile_rows: usize) -> Grid {
        (self.groups() * (self.shape.queries * self.shape.group()).div_ceil(rows), 2 * rows, self.tile_bytes(tile_rows))
    }
}

impl<'a> Forward<'a> {
    /// `kernel` is the file of the rung that works by this method.
    pub fn new(layer: &'a Layer, method: Method, kernel: Kernel) -> Result<Self> {
        let (gpu, shape) = (layer.gpu, layer.shape);
        let load = |rung| compiled_for(rung, shape).load(gpu.stream().context());
        // At most half of the queries at a time, so that small cases take several slabs as large ones do.
        let slab = (SLAB_FLOATS / (layer.groups() * shape.blocks())).min(shape.queries / 2);
        let slab = slab.max(1).next_multiple_of(BLOCK).min(shape.queries);
        // Enough pieces for a dozen warps on each multiprocessor.
        let pieces = (12 * grid::multiprocessors(gpu.stream().context())? / layer.token_tiles(1).0).clamp(1, WARP);
        let pieces = if method == Method::SplitKeys { pieces } else { 0 };
        Ok(Self {
            layer,
            method,
            kernel,
            steps: load(STEPS)?,
            token_tile: (method > Method::TokenTile).then(|| load(TOKEN_TILE)).transpose()?,
            outs: gpu.zeros([BRANCHES.len(), shape.batch * shape.queries, shape.heads * shape.size])?,
            bases: gpu.zeros([BRANCHES.len(), shape.rows()])?,
            importance: gpu.zeros([layer.groups(), slab, shape.blocks()])?,
            pieces: [gpu.zeros([pieces, shape.rows(), shape.size])?, gpu.zeros([pieces, shape.rows()])?],
        })
    }

    /// Queues the whole pass. When decoding, `compressed` is a cache, to which this adds what the new token completes.
    pub fn run(&mut self, choices: Choices, out: &mut CudaSlice<bf16>) -> Result<()> {
        let (gpu, shape, layer) = (self.layer.gpu, self.layer.shape, &self.argument(choices)?);
        assert_eq!(out.len(), self.layer.q.len());
        let new_keys = if self.layer.positions.is_some() { 1 } else { shape.of_compressed()[2] };
        let packs = shape.size / 8;
        // SAFETY: each launch here and below has its kernel's arguments and the grid that its comment asks for, and
        // every array has the shape that `layer` gives it.
        unsafe {
            let threads = 2 * self.layer.groups() * new_keys * packs;
            launch!(gpu, self.steps.function("compress")?, thread_each(threads), *layer);
            self.attend(layer, Branch::Compressed)?;
            self.select(layer)?;
            self.attend(layer, Branch::Selected)?;
            self.attend(layer, Branch::Window)?;
            launch!(gpu, self.steps.function("mix_branches")?, thread_each(shape.rows() * packs), *layer, *out);
        }
        Ok(())
    }

    fn attend(&self, layer: &LayerArgument, branch: Branch) -> Result<()> {
        let (gpu, shape, number) = (self.layer.gpu, self.layer.shape, branch as i32);
        // SAFETY: see `run`.
        unsafe {
            match self.method {
                Method::Naive => launch!(gpu, self.kernel, thread_each(shape.rows()), *layer, number),
                Method::SharedKeys | Method::Wgmma if branch != Branch::Selected => {
                    launch!(gpu, self.kernel, self.layer.bands(128, 128 + 4 * 64), *layer, number)
                }
                Method::SplitKeys => {
                    let count = self.pieces[0].shape()[0];
                    let pieces = Pieces(self.pieces.each_ref().map(Array::address), count as i32);
                    launch!(gpu, self.kernel, self.layer.token_tiles(count), *layer, number, pieces);
                    let grid = (shape.rows(), shape.size.next_multiple_of(64), 0);
                    launch!(gpu, self.kernel.function("merge_pieces")?, grid, *layer, number, pieces)
                }
                _ => launch!(gpu, self.token_tile(), self.layer.token_tiles(1), *layer, number),
            }
        }
        Ok(())
    }

    /// Scores the blocks and picks the best, for one slab of queries after another.
    fn select(&self, layer: &LayerArgument) -> Result<()> {
        let (gpu, shape, groups) = (self.layer.gpu, self.layer.shape, self.layer.groups());
        let (blocks, most) = (shape.blocks(), self.importance.shape()[1]);
        for first in (0..shape.queries).step_by(most) {
            let count = most.min(shape.queries - first);
            let slab = Slab(self.importance.address(), grid::as_ints([first, count])?);
            let (file, grid) = match self.method {
                Method::Naive => (&self.kernel, thread_each(groups * count * blocks)),
                Method::TokenTile | Method::SplitKeys => {
                    (self.token_tile(), (groups * count * blocks.div_ceil(7), WARP, self.layer.tile_bytes(32)))
                }
                Method::SharedKeys | Method::Wgmma => {
                    let tiles = groups * count.div_ceil(BLOCK) * blocks.div_ceil(31);
                    (&self.kernel, (tiles, 128, self.layer.tile_bytes(128 + 2 * BLOCK)))
                }
            };
            // SAFETY: see `run`.
            unsafe {
                launch!(gpu, file.function("score_blocks")?, grid, *layer, slab);
                launch!(gpu, self.steps.function("pick_blocks")?, thread_each(groups * count * WARP), *layer, slab);
            }
        }
        Ok(())
    }

    /// The rungs above `token_tile` leave some of their work to it.
    fn token_tile(&self) -> &Kernel {
        self.token_tile.as_ref().unwrap_or(&self.kernel)
    }

    fn argument(&self, (compressed, blocks): Choices) -> Result<LayerArgument> {
        let Layer { shape, q, k, v, gates, pooling, positions, .. } = self.layer;
        assert_eq!(compressed.len(), shape.of_compressed().iter().product::<usize>());
        assert_eq!(blocks.len(), shape.of_blocks().iter().product::<usize>());
        let positions = positions.as_ref().map_or(0, address);
        Ok(LayerArgument {
            inputs: [address(q), address(k), address(v), address(gates), address(pooling), positions],
            saved: [address(compressed), address(blocks), self.outs.address(), self.bases.address()],
            sizes: grid::as_ints([shape.batch, shape.queries, shape.tokens, shape.picks, shape.window])?,
            scale: shape.scale() as f32,
        })
    }
}

/// dq, dk and dv; and the gradients of the gates and of the pooling weights.
pub type GradientArrays<'a> = ([&'a mut CudaSlice<bf16>; 3], [&'a mut CudaSlice<f32>; 2]);

impl<'a> Backward<'a> {
    /// `kernel` is the file of the rung that works by this method.
    pub fn new(forward: &'a Forward, method: Method, kernel: Kernel) -> Result<Self> {
        let Layer { gpu, shape, .. } = *forward.layer;
        Ok(Self {
            forward,
            method,
            kernel,
            steps: compiled_for(BACKWARD_STEPS, shape).load(gpu.stream().context())?,
            terms: gpu.zeros([BRANCHES.len(), shape.rows(), 4])?,
            sums: [gpu.zeros(shape.of_k())?, gpu.zeros(shape.of_k())?],
            marks: gpu.zeros([forward.layer.groups(), shape.blocks(), shape.tokens.div_ceil(32)])?,
        })
    }

    /// Queues the whole pass.
    ///
    /// # Safety
    /// `choices` must hold what the forward pass wrote, since its blocks are used as indices. Each gradient must have
    /// the shape of its input.
    pub unsafe fn run(&mut self, choices: Choices, d_out: &CudaSlice<bf16>, arrays: GradientArrays) -> Result<()> {
        let ([dq, dk, dv], [d_gates, d_pooling]) = arrays;
        let (Layer { gpu, shape, .. }, layer) = (self.forward.layer, &self.forward.argument(choices)?);
        let [key_sums, value_sums] = self.sums.each_ref().map(Array::address);
        let gradients =
            Gradients([address(d_out), address(dq), self.terms.address(), key_sums, value_sums, self.marks.address()]);
        self.sums.iter_mut().try_for_each(|sums| fill(0.0).run(gpu, sums))?;
        fill(0).run(gpu, &mut self.marks)?;
        gpu.stream().memset_zeros(d_pooling)?;

        // SAFETY: each launch has its kernel's arguments and the grid that its comment asks for. The caller promises
        // the rest.
        unsafe {
            launch!(gpu, self.steps.function("prepare")?, thread_each(16 * shape.rows()), *layer, gradients, *d_gates);
            if self.method == Method::Naive {
                launch!(gpu, self.kernel, thread_each(shape.rows()), *layer, gradients);
            } else {
                self.on_tensor_cores(layer, &gradients)?;
            }
            let threads = 2 * dk.len() / 8;
            launch!(gpu, self.steps.function("finish_keys")?, thread_each(threads), *layer, gradients, *dk, *dv);
            let run = shape.of_compressed()[2].isqrt();
            let threads = d_pooling.len() * shape.of_compressed()[2].div_ceil(run) * self.forward.layer.groups();
            let kernel = self.steps.function("pooling_gradient")?;
            launch!(gpu, kernel, thread_each(threads), *layer, gradients, *d_pooling, run as i32);
        }
        Ok(())
    }

    /// # Safety
    /// As for `run`, whose arguments these must be.
    unsafe fn on_tensor_cores(&self, layer: &LayerArgument, gradients: &Gradients) -> Result<()> {
        let (arrays, file) = (self.forward.layer, &self.kernel);
        let Layer { gpu, shape, .. } = *arrays;
        let passing = if self.method == Method::Wgmma { 64 } else { 32 };
        let tile_rows = 2 * 64 + 4 * passing;
        // `KeyShared`, whose parts are padded to KiB: tiles, two stages' terms, the list and its counts.
        let key_bytes = arrays.tile_bytes(tile_rows) + (2 + 8 + 1) * 1024;
        // Shorter spans share the work out more evenly, and cost more atomics.
        let span = (shape.tokens / 16).next_multiple_of(32).clamp(64, 4096);
        // SAFETY: see `run`.
        unsafe {
            let picks = shape.of_blocks().iter().product();
            launch!(gpu, file.function("mark_tokens")?, thread_each(picks), *layer, *gradients);
            for branch in BRANCHES {
                let number = branch as i32;
                if branch == Branch::Selected {
                    launch!(gpu, file.function("selected_dq")?, arrays.token_tiles(1), *layer, *gradients);
                } else {
                    launch!(gpu, file.function("band_dq")?, arrays.bands(64, tile_rows), *layer, *gradients, number);
                }
                let keys = if branch == Branch::Compressed { compressed_by(shape.tokens) } else { shape.tokens };
                let blocks = arrays.groups() * shape.tokens.div_ceil(span) * keys.div_ceil(64);
                if blocks > 0 {
                    launch!(gpu, file, (blocks, 128, key_bytes), *layer, *gradients, number, span as i32);
                }
            }
        }
        Ok(())
    }
}
