//! A model of a plan's time on an H100, in microseconds, with a cold L2 cache.
//!
//! Its constants are a least-squares fit to the times that `matmul_shapes`' example `sweep` measures. Only the order of
//! the plans matters, so it serves other GPUs too, with their own number of multiprocessors.

use super::plan::Plan;
use super::task::{Side, Task};
use super::tile::{Method, Tile};

const LAUNCH: f64 = 4.48;
const MEMORY_BYTES_PER_MICROSECOND: f64 = 2.97e6;

/// What a block costs its multiprocessor. Work adds up over the blocks that run together, and waiting does not.
#[derive(Default)]
struct Costs {
    start: f64,
    step_work: f64,
    step_wait: f64,
    tile_work: f64,
    tile_wait: f64,
}

pub(super) fn microseconds(plan: &Plan) -> f64 {
    let (tile, seen) = (plan.tile(), plan.seen());
    let costs = match tile.method {
        Method::Wgmma => wgmma(plan, &tile, &seen),
        Method::Mma => mma(&tile, &seen),
        Method::Fma { depth, .. } => fma(&tile, &seen, depth),
        Method::FewRows => few_rows(&tile, &seen),
    };
    let main_loop = soft_maximum(3.04, [busiest_multiprocessor(plan, &costs), memory(plan, &tile, &seen)]);
    LAUNCH + copies(&plan.task(), &tile) + costs.start + main_loop + fix_up(plan, &tile, &seen)
}

/// The time of things that overlap, though not perfectly. The larger the power, the better they do.
fn soft_maximum<const N: usize>(power: f64, times: [f64; N]) -> f64 {
    times.iter().map(|time| time.powf(power)).sum::<f64>().powf(power.recip())
}

/// The elements of a tile that lie in C.
fn inside(tile: &Tile, seen: &Task) -> f64 {
    (tile.rows.min(seen.m) * tile.cols.min(seen.n)) as f64
}

fn wgmma(plan: &Plan, tile: &Tile, seen: &Task) -> Costs {
    // In cycles. A narrow wgmma takes longer to read its operands than to multiply them.
    let each = (tile.cols / 2).max(16 + tile.cols / 4);
    let multiply = (4 * tile.rows.div_ceil(64) * each) as f64 / 1.81e3;
    let bytes = [tile.rows.min(seen.m), tile.cols.min(seen.n)].map(|rows| 128.0 * rows as f64);
    // A row that straddles two cache lines is two requests.
    let starts_within_lines = seen.b.is_down && !tile.cols.is_multiple_of(64) && plan.grid()[1] > 1;
    let straddles = [seen.a.straddles, seen.b.straddles || starts_within_lines];
    let weighed = |factor: f64| [0, 1].map(|side| bytes[side] * if straddles[side] { factor } else { 1.0 });
    let (arrive, ask) = ((bytes[0] + bytes[1]) / 159e3, own_share(tile, weighed(2.02)) / 536e3);
    let limits = [multiply, arrive, ask, out_of_l2(plan, tile, weighed(2.26)), 0.0606];
    let store = if plan.stores_by_tma() {
        inside(tile, seen) * seen.out_bytes as f64 / 50.7e3
    } else {
        0.355 + inside(tile, seen) / 5.25e3
    };
    Costs {
        start: if tile.blocks() > 1 { 0.0375 } else { 0.119 } + plan.blocks() as f64 * 0.00359,
        step_work: soft_maximum(3.85, limits),
        tile_work: 0.31 + store,
        ..Costs::default()
    }
}

/// What a block of a cluster fetches of tiles of these sizes.
fn own_share(tile: &Tile, [a, b]: [f64; 2]) -> f64 {
    a / tile.cluster[1] as f64 + b / tile.cluster[0] as f64
}

/// The time for all blocks to get one step's tiles, of these sizes.
fn out_of_l2(plan: &Plan, tile: &Tile, [a, b]: [f64; 2]) -> f64 {
    let (blocks, across) = (plan.blocks() as f64, plan.grid()[1]);
    if tile.blocks() > 1 {
        return blocks * own_share(tile, [a, b]) / 12.8e6;
    }
    // Without clusters, the times fit those of 16 consecutive blocks that fetch what they have in common once.
    let down = plan.band().min(16) as f64;
    let each = if plan.is_stream_k() { a + b } else { a / (16.0 / down).min(across as f64) + b / down };
    blocks * each * if plan.rounds()[0] > 1 { 1.1 } else { 1.0 } / 9.18e6
}

fn mma(tile: &Tile, seen: &Task) -> Costs {
    let singly = |rows: usize, side: Side| if side.is_aligned { 0.0 } else { rows as f64 };
    let singly = singly(tile.rows, seen.a) + singly(tile.cols, seen.b);
    Costs {
        start: 0.0,
        step_work: (tile.rows * tile.cols) as f64 / 33.7e3 + (tile.rows + tile.cols) as f64 / 3.34e3 + singly / 670.0,
        step_wait: if singly > 0.0 { 0.672 } else { 0.197 },
        tile_work: inside(tile, seen) / if seen.is_c_packed { 9e3 } else { 5e3 },
        tile_wait: 0.3,
    }
}

fn fma(tile: &Tile, seen: &Task, depth: usize) -> Costs {
    let multiply_adds_per_microsecond = match [tile.rows, tile.cols] {
        [128, 256] => 231e3,
        [128, 128] => 217e3,
        [64, 128] | [128, 64] => 228e3,
        [64, 64] => 212e3,
        [32, 128] | [128, 32] => 200e3,
        [32, 64] => 187e3,
        [32, 32] => 181e3,
        _ => 163e3,
    };
    // A float that is copied singly costs as much as this many multiply-adds.
    let singly = |side: Side| match side {
        Side { is_down: false, .. } => 8.58,
        Side { is_aligned: false, .. } => 12.1,
        _ => 0.0,
    };
    let [rows, cols] = [tile.rows, tile.cols].map(|extent| extent as f64);
    let step_work = depth as f64 * (rows * cols + rows * singly(seen.a) + cols * singly(seen.b)) / multiply_adds_per_microsecond;
    Costs {
        start: 0.0,
        step_work,
        step_wait: 0.00249 + step_work * 1.03 / (tile.threads() / 32) as f64,
        tile_work: inside(tile, seen) / if seen.is_c_packed { 21.3e3 } else { 12.5e3 },
        tile_wait: 0.293,
    }
}

fn few_rows(tile: &Tile, seen: &Task) -> Costs {
    let (rows, depth) = (tile.rows as f64, tile.depth(seen) as f64);
    let of_a = rows * depth / if seen.a.is_aligned && !seen.a.is_down { 170e3 } else { 1.16e3 };
    let of_b = if seen.b.is_aligned { 0.0 } else { 1.17 };
    let step_work = rows * tile.cols as f64 * depth / 3.56e6 + of_a + of_b;
    Costs { start: 0.0, step_work, step_wait: 0.681, tile_work: rows * 0.0231, tile_wait: 1.02 }
}

fn busiest_multiprocessor(plan: &Plan, costs: &Costs) -> f64 {
    let ([tiles, shares], together) = (plan.rounds(), plan.tile().resident);
    let (steps, share_steps) = (plan.steps() as f64, plan.share_steps() as f64);
    let pieces = if plan.is_stream_k() { 2.0 } else { 1.0 };
    let work = tiles as f64 * (steps * costs.step_work + costs.tile_work)
        + shares as f64 * (share_steps * costs.step_work + pieces * costs.tile_work);
    // Shares that run beside whole tiles end before those do.
    let later_shares = if tiles > 0 && tiles + shares <= together { 0 } else { shares };
    work + tiles.div_ceil(together) as f64 * (steps * costs.step_wait + costs.tile_wait)
        + later_shares.div_ceil(together) as f64 * (share_steps * costs.step_wait + pieces * costs.tile_wait)
}

fn memory(plan: &Plan, tile: &Tile, seen: &Task) -> f64 {
    const L2_BYTES: f64 = 7.17e6;
    let [batch, m, n, k, bytes] = [seen.batch, seen.m, seen.n, seen.k, seen.in_bytes].map(|extent| extent as f64);
    let mut read = batch * (m + n) * k * bytes;
    if plan.is_stream_k() {
        // Its jobs are all at different places along k. So they share only what stays in L2 for long.
        let (of_shared, [rows, cols]) = (read * plan.shared_tiles() as f64 / plan.tiles() as f64, tile.span());
        let apart = (plan.shared_tiles() * (rows.min(seen.m) + cols.min(seen.n))) as f64 * k * bytes;
        read += (apart - of_shared).max(0.0) * 0.286 * (of_shared / L2_BYTES).min(1.0);
    }
    if seen.b.is_down && seen.m <= tile.rows {
        // Memory is slower in short runs.
        read *= 1.0 + if tile.method == Method::FewRows { 28.7 } else { 0.809 } / (tile.cols as f64 * bytes);
    }
    let shallow = if tile.method == Method::Mma { 1.0 + 5.0 / 100.0 } else { 1.0 };
    shallow * (read + batch * m * n * seen.out_bytes as f64) / MEMORY_BYTES_PER_MICROSECOND
}

fn fix_up(plan: &Plan, tile: &Tile, seen: &Task) -> f64 {
    let (pieces, [rows, cols]) = (plan.sharers() + if plan.is_stream_k() { plan.shared_tiles() } else { 0 }, tile.span());
    if pieces == 0 { 0.0 } else { 1.99 + (pieces * rows.min(seen.m) * cols) as f64 / 684e3 }
}

/// Padding and transposing the factors.
fn copies(task: &Task, tile: &Tile) -> f64 {
    let sides = [(task.a, task.m), (task.b, task.n)].into_iter().zip(tile.turns);
    let copied = sides.filter(|((side, _), is_turned)| *is_turned || (tile.pads && !side.is_aligned));
    let per_byte = 1.0 / if tile.pads { 1.19e6 } else { 1.81e6 };
    copied.map(|((_, rows), _)| 3.09 + (task.batch * rows) as f64 * (task.k * task.in_bytes) as f64 * per_byte).sum()
}
