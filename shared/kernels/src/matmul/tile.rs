//! The kernels, and the tiles that each can be compiled for.

use std::fmt;
use std::ops::Range;

use super::arrays::CACHE_LINE;
use super::task::Task;
use crate::tensor_core::tensor_map::ALIGNMENT;

/// What a block may have on Hopper.
const HOPPER_SHARED_BYTES: usize = 227 << 10;
/// TMA counts a row's bytes in an `int`.
const MOST_FOR_TMA: usize = 1 << 28;
/// The most floats of a factor that are copied only for speed: 512 MiB.
const MOST_TURNED: usize = 1 << 27;
/// The elements along k in one step of the tensor cores.
const TENSOR_DEPTH: usize = 64;
/// The fewest bytes that `cp.async` moves.
const LEAST_ASYNC_COPY: usize = 4;

/// A kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// `wgmma_tiles.cu`
    Wgmma,
    /// `mma_tiles.cu`
    Mma,
    /// `fma_tiles.cu`, with the sums of one thread, and the depth of a step. 16-bit factors are widened first.
    Fma { thread: [usize; 2], depth: usize },
    /// `few_rows.cu`
    FewRows,
}

/// A kernel, and the part of C that one of its blocks computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tile {
    pub method: Method,
    pub rows: usize,
    pub cols: usize,
    /// The blocks of a cluster, down and across.
    pub cluster: [usize; 2],
    /// How many blocks a multiprocessor of an H100 runs at once.
    pub resident: usize,
    /// Whether it computes Cᵀ = Bᵀ · Aᵀ, which turns few columns into few rows.
    pub is_swapped: bool,
    /// A factor whose lines are aligned to fewer bytes than this is first copied into lines that are well aligned.
    pub pads_under: usize,
    /// Whether A and B are first transposed, so that k runs down them. FP32 tiles then load 16 bytes at a time.
    pub turns: [bool; 2],
}

impl Tile {
    const fn new(method: Method, [rows, cols]: [usize; 2], resident: usize) -> Self {
        Self { method, rows, cols, cluster: [1, 1], resident, is_swapped: false, pads_under: 0, turns: [false; 2] }
    }

    const fn fma(size: [usize; 2], thread: [usize; 2], depth: usize, resident: usize) -> Self {
        Self::new(Method::Fma { thread, depth }, size, resident)
    }

    const FMA: [Self; 10] = [
        Self::fma([128, 256], [8, 16], 8, 1),
        Self::fma([128, 128], [8, 8], 8, 2),
        Self::fma([64, 128], [8, 8], 16, 3),
        Self::fma([128, 64], [8, 8], 16, 3),
        Self::fma([64, 64], [8, 4], 16, 4),
        Self::fma([32, 128], [8, 4], 16, 4),
        Self::fma([128, 32], [8, 4], 16, 4),
        Self::fma([16, 128], [4, 4], 16, 5),
        Self::fma([32, 64], [4, 4], 16, 5),
        Self::fma([32, 32], [4, 4], 16, 8),
    ];

    /// Every tile that gives the right result for this task, the largest first.
    pub(super) fn all(task: &Task) -> Vec<Self> {
        // With nothing to add up there is nothing to read, and this loop alone can go round no times.
        if task.k == 0 {
            return vec![Self::FMA[Self::FMA.len() - 1]];
        }
        let has_tensor_cores = task.in_bytes == 2 && task.capability >= (8, 0);
        let mut tiles =
            if has_tensor_cores { [Self::wgmma(task), Self::mma(task)].concat() } else { Self::fma_tiles(task) };
        tiles.extend(Self::few_rows(task));

        let flat = Self::FMA.into_iter().filter(|tile| !has_tensor_cores && tile.rows == 16 && task.n <= 16);
        tiles.extend(flat.chain(Self::few_rows(&task.swapped())).map(|tile| Self { is_swapped: true, ..tile }));
        tiles
    }

    fn fma_tiles(task: &Task) -> Vec<Self> {
        let can_turn = [(task.a, task.m), (task.b, task.n)].map(|(side, rows)| {
            !side.is_down && task.in_bytes == 4 && rows >= 128 && task.batch * rows <= MOST_TURNED / task.k
        });
        let turns = [[true, false], [false, true], [true, true]].into_iter();
        let turns = turns.filter(|turns| (0..2).all(|side| can_turn[side] || !turns[side]));
        let turned = turns.flat_map(|turns| Self::FMA[..4].iter().map(move |tile| Self { turns, ..*tile }));
        Self::FMA.into_iter().chain(turned).collect()
    }

    fn wgmma(task: &Task) -> Vec<Self> {
        if task.capability != (9, 0) || task.m.max(task.n).max(task.k) > MOST_FOR_TMA {
            return Vec::new();
        }
        let flattest = task.m.next_power_of_two().max(8);
        let heights = [128, 192, 256, 64].into_iter().chain((flattest < 64 && !task.a.is_down).then_some(flattest));
        let mut tiles = Vec::new();
        for rows in heights {
            // Three consumers have 160 registers each, and four have 112.
            let widest = match rows {
                192 => 192,
                256 => 128,
                _ => 256,
            };
            for cols in (16..=widest).rev().step_by(16).chain([8]) {
                let alone = Self { pads_under: ALIGNMENT, ..Self::new(Method::Wgmma, [rows, cols], 1) };
                let can_pair =
                    task.multiprocessors >= 2 && (64..=task.m).contains(&rows) && (64..=task.n).contains(&cols);
                tiles.extend((can_pair && task.m > rows).then_some(Self { cluster: [2, 1], ..alone }));
                tiles.extend((can_pair && task.n > cols).then_some(Self { cluster: [1, 2], ..alone }));
                tiles.push(alone);
            }
        }
        tiles
    }

    fn mma(task: &Task) -> Vec<Self> {
        let sizes = [(128, 2), (64, 3), (32, 4)].map(|(side, resident)| Self::new(Method::Mma, [side; 2], resident));
        let padded_under = |bytes| sizes.map(|tile| Self { pads_under: bytes, ..tile });
        let has_side =
            |alignments: Range<usize>| [task.a, task.b].iter().any(|side| alignments.contains(&side.alignment));
        let mut tiles = padded_under(ALIGNMENT).to_vec();
        if has_side(LEAST_ASYNC_COPY..ALIGNMENT) {
            tiles.extend(padded_under(LEAST_ASYNC_COPY));
        }
        // Single elements pass through registers, of which the largest tile has none to spare.
        if has_side(0..LEAST_ASYNC_COPY) {
            tiles.extend(&sizes[1..]);
        }
        tiles
    }

    /// Past a few rows, or where neighbouring threads would read only short runs of B, the other kernels are faster.
    /// This one is then left for the 16-bit factors that they would first have to copy.
    fn few_rows(task: &Task) -> Vec<Self> {
        let (rows, is_wide) = (task.m.next_power_of_two().min(8), task.in_bytes == 4);
        let saves_a_copy = !is_wide && (!task.b.is_aligned() || task.capability < (8, 0));
        let widths: &[usize] = match (task.m, task.b.is_down) {
            (..=4, false) if saves_a_copy => &[32, 16, 8, 4],
            (..=4, false) => &[16, 8, 4],
            (..=16, false) if saves_a_copy || (is_wide && !task.a.is_down) => &[16],
            (..=4, true) if is_wide => &[16],
            (..=4, true) if saves_a_copy => &[256, 128, 32],
            (..=16, true) if saves_a_copy => &[128, 32],
            _ => &[],
        };
        widths.iter().map(|&cols| Self::new(Method::FewRows, [rows, cols], if rows <= 4 { 3 } else { 2 })).collect()
    }

    /// `task` as this tile's kernel sees it.
    pub(super) fn seen(&self, task: &Task) -> Task {
        let mut seen = if self.is_swapped { task.swapped() } else { *task };
        for (side, is_turned) in [&mut seen.a, &mut seen.b].into_iter().zip(self.turns) {
            if is_turned || side.alignment < self.pads_under {
                side.alignment = CACHE_LINE;
            }
            side.is_down |= is_turned;
        }
        seen
    }

    pub(super) fn blocks(&self) -> usize {
        self.cluster[0] * self.cluster[1]
    }

    /// The rows and columns of a whole cluster.
    pub fn span(&self) -> [usize; 2] {
        [self.rows * self.cluster[0], self.cols * self.cluster[1]]
    }

    pub(super) fn threads(&self) -> usize {
        match self.method {
            Method::Wgmma => 128 * (1 + self.rows.div_ceil(64)),
            Method::Mma => 128,
            Method::Fma { thread: [rows, cols], .. } => self.rows * self.cols / (rows * cols),
            Method::FewRows => 256,
        }
    }

    /// The elements along k in one step.
    pub(super) fn depth(&self, seen: &Task) -> usize {
        match self.method {
            Method::Wgmma | Method::Mma => TENSOR_DEPTH,
            Method::Fma { depth, .. } => depth,
            // Each thread reads 64 bytes.
            Method::FewRows => self.threads() * 64 / seen.in_bytes / self.cols,
        }
    }

    /// The bytes of A and of B in one slot of a tensor core kernel's ring. Panels are whole even if the tile is not.
    pub(super) fn slot_bytes(&self, seen: &Task) -> [usize; 2] {
        [(self.rows, seen.a), (self.cols, seen.b)]
            .map(|(rows, side)| rows.next_multiple_of(if side.is_down { 64 } else { 1 }) * TENSOR_DEPTH * 2)
    }

    fn barriers_and_boxes(&self, turns: usize) -> usize {
        1024 + self.rows.div_ceil(64) * turns * (8 << 10)
    }

    /// `BOX_TURNS` in `wgmma_tiles.cu`: two, unless that would leave the ring under four slots.
    pub(super) fn box_turns(&self, seen: &Task) -> usize {
        let slot: usize = self.slot_bytes(seen).iter().sum();
        if 4 * slot + self.barriers_and_boxes(2) > HOPPER_SHARED_BYTES { 1 } else { 2 }
    }

    /// The slots of its ring, and its dynamic shared memory.
    pub(super) fn ring(&self, seen: &Task) -> (usize, usize) {
        let slot: usize = self.slot_bytes(seen).iter().sum();
        match self.method {
            Method::Wgmma => {
                let rest = self.barriers_and_boxes(self.box_turns(seen));
                let slots = ((HOPPER_SHARED_BYTES - rest) / slot).min(16);
                (slots, slots * slot + rest)
            }
            Method::Mma => {
                let slots = if seen.a.alignment.min(seen.b.alignment) < LEAST_ASYNC_COPY {
                    2
                } else if self.rows == 128 {
                    3
                } else {
                    4
                };
                (slots, slots * slot)
            }
            Method::Fma { depth, .. } => (if (self.rows + self.cols) * depth > 2560 { 3 } else { 4 }, 0),
            Method::FewRows => (0, 0),
        }
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = match self.method {
            Method::Wgmma => "wgmma",
            Method::Mma => "mma",
            Method::Fma { .. } => "fma",
            Method::FewRows => "few_rows",
        };
        write!(f, "{kernel} {}x{}", self.rows, self.cols)?;
        if self.blocks() > 1 {
            write!(f, " in clusters of {}x{}", self.cluster[0], self.cluster[1])?;
        }
        f.write_str(match (self.is_swapped, self.turns) {
            (true, _) => " of Cᵀ",
            (_, [true, true]) => " after transposing A and B",
            (_, [true, _]) => " after transposing A",
            (_, [_, true]) => " after transposing B",
            _ => "",
        })
    }
}
