//! A model of a plan's time on an H100, in microseconds, with a cold L2 cache.
//!
//! Its numbers are rates for each microsecond, fixed times, and factors, fitted by least squares to the times that
//! `matmul_shapes`' example `sweep` measures: on an H200 where rows are not aligned, and else on an H100. Only the order
//! of the plans matters, so it serves other GPUs too, with their own number of multiprocessors.

use super::arrays::CACHE_LINE;
use super::plan::Plan;
use super::task::{Side, Task};
use super::tile::{Method, Tile};

const LAUNCH: f64 = 4.39;
const MEMORY_BYTES_PER_MICROSECOND: f64 = 2.83e6;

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
    let main_loop = soft_maximum(3.68, [busiest_multiprocessor(plan, &costs), memory(plan, &tile, &seen)]);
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
    let multiply = (4 * tile.rows.div_ceil(64) * each) as f64 / 1.75e3;
    // Tiles move in lines of 128 bytes. TMA is slower at those that straddle two lines of the cache.
    let sides = [(seen.a, tile.rows.min(seen.m)), (seen.b, tile.cols.min(seen.n))];
    let starts_within_lines = seen.b.is_down && !tile.cols.is_multiple_of(64) && plan.grid()[1] > 1;
    let straddles = [seen.a.alignment < CACHE_LINE, seen.b.alignment < CACHE_LINE || starts_within_lines];
    let requests = [0, 1].map(|i| {
        let (side, rows) = sides[i];
        let each: f64 = match side.alignment {
            16 => 4.11,
            32 => 2.49,
            64 => 1.65,
            _ => 1.0,
        };
        let each = if i == 1 && starts_within_lines { each.max(2.97) } else { each };
        (each * rows.next_multiple_of(if side.is_down { 64 } else { 1 }) as f64) / tile.cluster[1 - i] as f64
    });
    let lines = sides.map(|(_, rows)| rows as f64);
    let unhindered = soft_maximum(4.35, [multiply, (lines[0] + lines[1]) / 1.07e3, 0.103]);
    let limits = [unhindered, (requests[0] + requests[1]) / 1.91e3, out_of_l2(plan, lines, straddles)];
    let store = if plan.stores_by_tma() {
        inside(tile, seen) * seen.out_bytes as f64 / 34.4e3
    } else {
        0.02 + inside(tile, seen) / 10.5e3
    };
    Costs {
        start: if tile.blocks() > 1 { 0.3 } else { 0.26 } + plan.blocks() as f64 * 0.00484,
        step_work: soft_maximum(8.0, limits),
        tile_work: 0.326 + store,
        ..Costs::default()
    }
}

/// The time for all blocks to get one step's lines of A and B. The measured times fit a GPU of eight groups of
/// multiprocessors, each of which fetches only once what its blocks have in common.
fn out_of_l2(plan: &Plan, lines: [f64; 2], straddles: [bool; 2]) -> f64 {
    let ([down, across], tile, [tiles, shares]) = (plan.grid().map(|count| count as f64), plan.tile(), plan.rounds());
    let [a, b] = [0, 1].map(|i| lines[i] * tile.cluster[i] as f64 * if straddles[i] { 1.33 } else { 1.0 });
    let (jobs, band) = ((plan.blocks() / tile.blocks()) as f64, plan.band() as f64);
    let (in_group, parts) = ((jobs / 8.0).max(1.0), if tiles > 0 { 1.0 } else { jobs / plan.shared_tiles() as f64 });
    // How many different tiles of a side a group needs, if its jobs are drawn at random from a wave.
    let matrices = (jobs / parts / (down * across)).max(1.0);
    let drawn = |in_matrix: f64| {
        let choices = in_matrix * parts * matrices;
        let is_apart = tiles == 0 && plan.is_stream_k();
        if is_apart { in_group } else { choices * (1.0 - (1.0 - choices.recip()).powf(in_group)) }
    };
    let scattered =
        a * drawn((jobs / parts / across).max(band).min(down)) + b * drawn((jobs / parts / band).clamp(1.0, across));
    if tile.blocks() > 1 {
        return scattered / 5.76e3;
    }
    // Single blocks start in runs of 16 to a group, and then drift apart.
    let height = band.min(16.0);
    let in_runs = in_group * (a / (16.0 / height).min(across) + b / height);
    let grouped = if tiles + shares > 1 || plan.is_stream_k() { scattered / 6.4e3 } else { in_runs / 4.44e3 };
    let touched = |lines: f64, side: Side| if side.alignment < CACHE_LINE { 2.0 * lines } else { lines };
    grouped.max(jobs * (touched(lines[0], plan.seen().a) + touched(lines[1], plan.seen().b)) / 116e3)
}

fn mma(tile: &Tile, seen: &Task) -> Costs {
    // What a row of a tile costs more, when it is copied in narrower pieces.
    let for_row = |side: Side| match side.elements_at_once() {
        1 => 1.0 / 477.0,
        2 => 1.0 / 1.02e3,
        4 => 1.0 / 3.14e3,
        _ => 0.0,
    };
    let narrow = tile.rows as f64 * for_row(seen.a) + tile.cols as f64 * for_row(seen.b);
    let is_copied_singly = [seen.a, seen.b].iter().any(|side| side.elements_at_once() == 1);
    Costs {
        start: 0.0,
        step_work: (tile.rows * tile.cols) as f64 / 37.6e3 + (tile.rows + tile.cols) as f64 / 1.74e3 + narrow,
        step_wait: if is_copied_singly { 0.371 } else { 0.201 } + 0.983 * narrow,
        // However little of a tile is inside C, its block has to start and end.
        tile_work: (inside(tile, seen) / if seen.is_c_packed { 9.49e3 } else { 9.09e3 }).max(0.11),
        tile_wait: 0.43,
    }
}

fn fma(tile: &Tile, seen: &Task, depth: usize) -> Costs {
    let multiply_adds_per_microsecond = match [tile.rows, tile.cols] {
        [128, 256] => 225e3,
        [128, 128] => 212e3,
        [64, 128] | [128, 64] => 220e3,
        [64, 64] => 204e3,
        [32, 128] | [128, 32] => 191e3,
        [32, 64] => 178e3,
        [32, 32] => 171e3,
        _ => 152e3,
    };
    // A float that is copied singly costs as much as this many multiply-adds.
    let singly = |side: Side| match side {
        Side { is_down: false, .. } => 8.36,
        _ if !side.is_aligned() => 12.5,
        _ => 0.0,
    };
    let stored_per_microsecond = match (tile.is_swapped, seen.is_c_packed) {
        (true, _) => 1.25e3,
        (_, false) => 16.8e3,
        _ => 22.9e3,
    };
    let [rows, cols] = [tile.rows, tile.cols].map(|extent| extent as f64);
    let step_work =
        depth as f64 * (rows * cols + rows * singly(seen.a) + cols * singly(seen.b)) / multiply_adds_per_microsecond;
    Costs {
        start: 0.0,
        step_work,
        step_wait: 0.0105 + step_work * 1.1 / (tile.threads() / 32) as f64,
        tile_work: inside(tile, seen) / stored_per_microsecond,
        tile_wait: 0.257,
    }
}

fn few_rows(tile: &Tile, seen: &Task) -> Costs {
    let (rows, depth) = (tile.rows as f64, tile.depth(seen) as f64);
    let of_a = rows * depth
        / match (seen.a, seen.b) {
            (Side { is_down: false, .. }, b @ Side { is_down: false, .. }) if !b.is_aligned() => 73.9e3,
            (a, _) if a.is_aligned() && !a.is_down => 132e3,
            _ => 5.44e3,
        };
    let of_b = match seen.b {
        side if side.is_aligned() => 0.0,
        // Narrow tiles read short runs.
        Side { is_down: true, .. } => 0.105 + 3.26 / tile.cols as f64,
        _ => 0.167,
    };
    let step_work = rows * tile.cols as f64 * depth / 202e3 + of_a + of_b;
    Costs {
        start: 0.0,
        step_work,
        step_wait: 0.291 + 0.515 * of_b * rows,
        tile_work: 0.0,
        tile_wait: 2.02 + 0.296 * of_b,
    }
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
    const STAYS_IN_L2: f64 = 8.63e6;
    let [batch, m, n, k, bytes] = [seen.batch, seen.m, seen.n, seen.k, seen.in_bytes].map(|extent| extent as f64);
    let mut read = batch * (m + n) * k * bytes;
    if plan.is_stream_k() {
        // Its jobs are all at different places along k. So they share only what stays in L2 for long.
        let (of_shared, [rows, cols]) = (read * plan.shared_tiles() as f64 / plan.tiles() as f64, tile.span());
        let apart = (plan.shared_tiles() * (rows.min(seen.m) + cols.min(seen.n))) as f64 * k * bytes;
        read += (apart - of_shared).max(0.0) * 0.452 * (of_shared / STAYS_IN_L2).min(1.0);
    }
    if seen.b.is_down && seen.m <= tile.rows {
        // Memory is slower in short runs.
        read *= 1.0 + if tile.method == Method::FewRows { 20.2 } else { 4.54 } / (tile.cols as f64 * bytes);
    }
    // The ring of `mma_tiles.cu` keeps fewer bytes in flight.
    let shallow = if tile.method == Method::Mma { 1.11 } else { 1.0 };
    // Unaligned rows are written in parts of sectors, which is slow once C outgrows L2.
    let slower = match tile.method {
        Method::Wgmma if !seen.is_c_aligned => 2.0,
        Method::Mma if !seen.is_c_aligned => 0.9,
        _ => 0.0,
    };
    let written = batch * m * n * seen.out_bytes as f64;
    shallow * (read + written + slower * (written - 3.0 * STAYS_IN_L2).max(0.0)) / MEMORY_BYTES_PER_MICROSECOND
}

fn fix_up(plan: &Plan, tile: &Tile, seen: &Task) -> f64 {
    let (pieces, [rows, cols]) =
        (plan.sharers() + if plan.is_stream_k() { plan.shared_tiles() } else { 0 }, tile.span());
    if pieces == 0 { 0.0 } else { 2.36 + 0.0007 * pieces as f64 + (pieces * rows.min(seen.m) * cols) as f64 / 468e3 }
}

/// Padding and transposing the factors.
fn copies(task: &Task, tile: &Tile) -> f64 {
    let sides = [(task.a, task.m), (task.b, task.n)].into_iter().zip(tile.turns);
    let copied = sides.filter(|((side, _), is_turned)| *is_turned || side.alignment < tile.pads_under);
    let bytes = copied.map(|((_, rows), _)| (task.batch * rows) as f64 * (task.k * task.in_bytes) as f64);
    match bytes.clone().sum::<f64>() {
        0.0 => 0.0,
        // One launch pads both.
        all if tile.pads_under > 0 => 1.21 + all / 2.21e6,
        _ => bytes.map(|bytes| 2.96 + bytes / 1.7e6).sum(),
    }
}
