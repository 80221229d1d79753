//! The launches of each way to draw. Weights count by their magnitude; they must be finite, and not all zero.

use cuda_kernels::{Array, Gpu, View, ViewMut, copy, fill, scan, sort_pairs};
use lesson::{Kernel, Result, Rung, SourceFile, grid, launch, rung, source};

const HEADERS: [SourceFile; 2] = [source!("units.cuh"), source!("race.cuh")];
pub const UNIFORM: Rung = rung!("1_uniform.cu");
pub const PREFIX_SEARCH: Rung = rung!("2_prefix_search.cu").headers(&HEADERS);
pub const ALIAS: Rung = rung!("3_alias.cu").headers(&HEADERS);
pub const SORT_ALL: Rung = rung!("4_sort_all.cu").headers(&HEADERS);
pub const CUT_OFF: Rung = rung!("5_cut_off.cu").headers(&HEADERS);

/// As in the kernels.
const THREADS: usize = 256;
const TILE: usize = 16 * THREADS;
const BINS: usize = 1 << 13;

/// With replacement.
pub struct Proportional {
    file: Kernel,
    parts: Array<f64>,
    /// A row of running sums; for an alias table two.
    sums: Array<u64>,
    totals: Array<u64>,
    buckets: Option<Array<u64>>,
}

impl Proportional {
    /// `file` is that of [`ALIAS`] or [`PREFIX_SEARCH`].
    pub fn new(gpu: &Gpu, items: usize, file: &Kernel, is_alias: bool) -> Result<Self> {
        let rows = 1 + usize::from(is_alias);
        Ok(Self {
            file: file.clone(),
            parts: gpu.zeros([THREADS])?,
            sums: gpu.zeros([rows, items])?,
            totals: gpu.zeros([rows, items.div_ceil(TILE)])?,
            buckets: is_alias.then(|| gpu.zeros([items])).transpose()?,
        })
    }

    /// Makes the table for these weights, which are as many as it was made for, and draws from it.
    pub fn draw(&mut self, gpu: &Gpu, weights: &Array<f32>, seed: u64, picks: ViewMut<i32>) -> Result<()> {
        let (file, [items, draws]) = (&self.file, grid::as_ints([weights.len(), picks.len()])?);
        let [weights, parts, sums, totals] =
            [weights.address(), self.parts.address(), self.sums.address(), self.totals.address()];
        let mut tiles = grid::blocks(self.totals.shape()[1], THREADS as u32)?;
        tiles.grid_dim.1 = self.totals.shape()[0] as u32;
        let table = self.buckets.as_ref().map_or(sums, Array::address);
        // SAFETY: the arguments match the kernels', and the arrays were made for this many items.
        unsafe {
            launch!(gpu, file.function("add_weights")?, grid::blocks(THREADS, THREADS as u32)?, weights, items, parts)?;
            launch!(gpu, file.function("sum_tiles")?, tiles, weights, parts, items, sums, totals)?;
            launch!(gpu, file.function("join_tiles")?, tiles, totals, items, sums)?;
            if self.buckets.is_some() {
                launch!(
                    gpu,
                    file.function("fill_buckets")?,
                    grid::thread_for_each(items as usize)?,
                    sums,
                    items,
                    table
                )?;
            }
            launch!(gpu, *file, grid::thread_for_each(picks.len())?, table, seed, items, picks.address(), draws)?;
        }
        Ok(())
    }
}

/// Without replacement.
pub struct Distinct {
    file: Kernel,
    /// The keys and the items that are sorted, and then the same in order.
    runners: [(Array<u32>, Array<i32>); 2],
    cut_off: Option<CutOff>,
}

struct CutOff {
    all_keys: Array<u32>,
    cut: Array<u32>,
    /// Each of these two is followed by its running sum.
    histogram: [Array<u32>; 2],
    counts: [Array<u32>; 2],
}

impl Distinct {
    /// `file` is that of [`CUT_OFF`] or [`SORT_ALL`].
    pub fn new(gpu: &Gpu, [items, draws]: [usize; 2], file: &Kernel, cuts_off: bool) -> Result<Self> {
        let room = if cuts_off { items.min(draws + draws / 8 + 256) } else { items };
        let runners = || -> Result<_> { Ok((gpu.zeros([room])?, gpu.zeros([room])?)) };
        let cut_off = || -> Result<_> {
            let twice = |len: usize| -> Result<_> { Ok([gpu.zeros([len])?, gpu.zeros([len])?]) };
            let warps = items.div_ceil(TILE) * THREADS / 32;
            Ok(CutOff {
                all_keys: gpu.zeros([items])?,
                cut: gpu.zeros([1])?,
                histogram: twice(BINS)?,
                counts: twice(warps)?,
            })
        };
        Ok(Self { file: file.clone(), runners: [runners()?, runners()?], cut_off: cuts_off.then(cut_off).transpose()? })
    }

    /// Writes the items in the order of their drawing, and −1 once only zeros are left. The weights are dense, and both
    /// arrays as long as it was made for. `seed` has one element.
    pub fn draw(&mut self, gpu: &Gpu, weights: View<f32>, seed: &Array<u64>, picks: ViewMut<i32>) -> Result<()> {
        let (file, [(keys, names), (sorted_keys, sorted_names)]) = (&self.file, &mut self.runners);
        let (count, [items, draws, room]) = (weights.len(), grid::as_ints([weights.len(), picks.len(), keys.len()])?);
        let (weights, seed) = (weights.address(), seed.address());
        if let Some(CutOff { all_keys, cut, histogram: [histogram, arrived], counts: [counts, starts] }) =
            &mut self.cut_off
        {
            let (all_keys, cut, blocks) =
                (all_keys.address(), cut.address(), |count| grid::blocks(count, THREADS as u32));
            let (tiles, resident) = (count.div_ceil(TILE), grid::resident_blocks(gpu.context(), file, THREADS as u32)?);
            fill(0).run(gpu, &mut *histogram)?;
            fill(u32::MAX).run(gpu, &mut *keys)?;
            fill(-1).run(gpu, &mut *names)?;
            // SAFETY: the arguments match the kernels', and the arrays were made for these sizes.
            unsafe {
                launch!(gpu, *file, blocks(tiles.min(resident))?, weights, seed, items, all_keys, histogram.address())?;
                scan(&*histogram).run(gpu, &mut *arrived)?;
                launch!(gpu, file.function("find_cut")?, blocks(1)?, arrived.address(), draws, cut)?;
                launch!(gpu, file.function("count_early")?, blocks(tiles)?, all_keys, items, cut, counts.address())?;
                scan(&*counts).exclusive().run(gpu, &mut *starts)?;
                let [starts, keys, names] = [starts.address(), keys.address(), names.address()];
                launch!(
                    gpu,
                    file.function("keep_early")?,
                    blocks(tiles)?,
                    all_keys,
                    items,
                    cut,
                    starts,
                    room,
                    keys,
                    names
                )?;
            }
        } else {
            // SAFETY: as above.
            unsafe {
                launch!(
                    gpu,
                    *file,
                    grid::thread_for_each(count)?,
                    weights,
                    seed,
                    items,
                    keys.address(),
                    names.address()
                )
            }?;
        }
        sort_pairs(&*keys, &*names).run(gpu, sorted_keys, &mut *sorted_names)?;
        Ok(copy(sorted_names.view().slice(0, 0..picks.len())?).run(gpu, picks)?)
    }
}
