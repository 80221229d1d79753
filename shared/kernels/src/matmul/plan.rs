//! Deals a product's tiles out to blocks: the host's half of `schedule.cuh`.

use std::cell::RefCell;
use std::collections::HashMap;

use super::estimate;
use super::task::Task;
use super::tile::{Method, Tile};

/// A tile, and how its work is dealt out. Every plan that can be made gives the right result for its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    task: Task,
    tile: Tile,
    sharers: usize,
}

impl Plan {
    /// A plan for each tile that suits `task`, the largest first. In each, a block does whole tiles.
    pub fn whole_tiles(task: &Task) -> Vec<Self> {
        Tile::all(task).into_iter().map(|tile| Self { task: *task, tile, sharers: 0 }).collect()
    }

    /// Split-K: the same, but each tile of the last wave is cut along k into equal parts. One plan for each number of
    /// parts that is worth trying.
    pub fn split_k(self) -> impl Iterator<Item = Self> {
        let (left, workers) = (self.left_over(), self.workers());
        let filling = (1..=self.tile.resident).map(move |blocks| blocks * workers / left.max(1));
        let most = filling.clone().max().unwrap_or(0).min(self.steps());
        let few = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256];
        let mut parts: Vec<usize> = few.into_iter().chain(filling).filter(|parts| (2..=most).contains(parts)).collect();
        parts.sort_unstable();
        parts.dedup();
        parts.into_iter().filter_map(move |parts| self.shared_by(left * parts))
    }

    /// Stream-K: the steps of the last wave's tiles are shared equally among all multiprocessors.
    pub fn stream_k(self) -> impl Iterator<Item = Self> {
        let sharers = (1..=self.tile.resident).map(move |blocks| blocks * self.workers());
        let sharers = sharers.chain((self.most_sharers() < self.workers()).then(|| self.most_sharers()));
        sharers.filter(move |sharers| !sharers.is_multiple_of(self.left_over())).filter_map(move |n| self.shared_by(n))
    }

    /// All plans that the library considers.
    pub fn all(task: &Task) -> impl Iterator<Item = Self> + use<> {
        Self::whole_tiles(task)
            .into_iter()
            .flat_map(|plan| [plan].into_iter().chain(plan.split_k()).chain(plan.stream_k()))
    }

    /// The one of these that should take least time.
    pub fn quickest_of(plans: impl IntoIterator<Item = Self>) -> Option<Self> {
        let timed = plans.into_iter().map(|plan| (plan.estimated_microseconds(), plan));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, plan)| plan)
    }

    /// The library's choice. There are a thousand plans to weigh, so it is kept for the next call.
    pub fn quickest(task: &Task) -> Self {
        const MOST_KEPT: usize = 4096;
        thread_local!(static CHOSEN: RefCell<HashMap<Task, Plan>> = RefCell::default());
        CHOSEN.with_borrow_mut(|chosen| {
            if chosen.len() > MOST_KEPT {
                chosen.clear();
            }
            *chosen.entry(*task).or_insert_with(|| Self::quickest_of(Self::all(task)).expect("every task has a tile"))
        })
    }

    /// The choice for a handle that makes one call, and so would have to allocate any scratch memory.
    pub fn quickest_once(task: &Task) -> Self {
        const TO_ALLOCATE: f64 = 100.0;
        let quickest = Self::quickest(task);
        let needs_none = |plan: &Self| plan.sharers == 0 && plan.tile.turns == [false; 2];
        if needs_none(&quickest) {
            return quickest;
        }
        let whole = Self::quickest_of(Self::whole_tiles(task).into_iter().filter(needs_none));
        let is_near = |whole: &Self| whole.estimated_microseconds() < quickest.estimated_microseconds() + TO_ALLOCATE;
        whole.filter(is_near).unwrap_or(quickest)
    }

    fn shared_by(self, sharers: usize) -> Option<Self> {
        let (left, steps) = (self.left_over(), self.left_over() * self.steps());
        (left > 0
            && (left..=steps.min(self.most_sharers())).contains(&sharers)
            && u32::try_from(steps * sharers).is_ok())
        .then_some(Self { sharers, ..self })
    }

    /// A GPU starts a kernel by giving each multiprocessor a run of consecutive blocks, as long as the grid can fill. If
    /// shares made those runs longer, some multiprocessors would get all the whole tiles, and the others none.
    fn most_sharers(&self) -> usize {
        let full_waves = self.tiles() / self.workers();
        if (1..self.tile.resident).contains(&full_waves) { self.workers() - 1 } else { usize::MAX }
    }

    /// Its time on an H100, by a model.
    pub fn estimated_microseconds(&self) -> f64 {
        estimate::microseconds(self)
    }

    pub fn task(&self) -> Task {
        self.task
    }

    pub fn tile(&self) -> Tile {
        self.tile
    }

    /// The task as the kernel sees it.
    pub(super) fn seen(&self) -> Task {
        self.tile.seen(&self.task)
    }

    /// The multiprocessors, or with clusters the groups of them, that each work on one tile.
    pub fn workers(&self) -> usize {
        self.task.multiprocessors / self.tile.blocks()
    }

    /// The tiles down and across one matrix. A cluster's count as one.
    pub(super) fn grid(&self) -> [usize; 2] {
        let (Task { m, n, .. }, [rows, cols]) = (self.seen(), self.tile.span());
        [m.div_ceil(rows), n.div_ceil(cols)]
    }

    pub fn tiles(&self) -> usize {
        self.task.batch * self.grid().iter().product::<usize>()
    }

    /// Of each tile, along k.
    pub fn steps(&self) -> usize {
        self.task.k.div_ceil(self.tile.depth(&self.seen()))
    }

    /// The tiles that do not make a full wave.
    fn left_over(&self) -> usize {
        self.tiles() % self.workers()
    }

    /// The tiles that several jobs share.
    pub fn shared_tiles(&self) -> usize {
        if self.sharers > 0 { self.left_over() } else { 0 }
    }

    pub fn sharers(&self) -> usize {
        self.sharers
    }

    /// The jobs of the busiest worker: whole tiles, and shares.
    pub(super) fn rounds(&self) -> [usize; 2] {
        [self.tiles() - self.shared_tiles(), self.sharers].map(|jobs| jobs.div_ceil(self.workers()))
    }

    /// The steps of the busiest worker.
    pub fn most_steps(&self) -> usize {
        let [tiles, shares] = self.rounds();
        tiles * self.steps() + shares * self.share_steps()
    }

    pub(super) fn share_steps(&self) -> usize {
        (self.shared_tiles() * self.steps()).div_ceil(self.sharers.max(1))
    }

    /// Whether shares run on from one tile into the next.
    pub(super) fn is_stream_k(&self) -> bool {
        !self.sharers.is_multiple_of(self.shared_tiles())
    }

    /// `C_BY_TMA` in `wgmma_tiles.cu`.
    pub(super) fn stores_by_tma(&self) -> bool {
        self.seen().is_c_aligned && self.tile.cols >= 16
    }

    pub(super) fn jobs(&self) -> usize {
        self.tiles() - self.shared_tiles() + self.sharers
    }

    /// Hopper's blocks stay for many jobs.
    pub(super) fn blocks(&self) -> usize {
        if self.tile.method == Method::Wgmma {
            self.jobs().min(self.workers()) * self.tile.blocks()
        } else {
            self.jobs()
        }
    }

    /// The rows of tiles in a band: as many as make the tiles that run together a square.
    pub(super) fn band(&self) -> usize {
        let ([rows, cols], together) = (self.tile.span(), self.workers() * self.tile.resident);
        (together * cols / rows).isqrt().clamp(1, self.grid()[0])
    }
}

#[cfg(test)]
mod tests;
