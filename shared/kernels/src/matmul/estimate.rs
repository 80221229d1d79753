//! A model of a plan's time.

use super::plan::Plan;
use super::tile::Method;

pub(super) fn microseconds(plan: &Plan) -> f64 {
    let (task, tile, seen) = (plan.task(), plan.tile(), plan.seen());
    let (area, depth) = ((tile.rows * tile.cols) as f64, tile.depth(&seen) as f64);
    let [a, b] = tile.slot_bytes(&seen).map(|bytes| bytes as f64);
    let (step, latency, end) = match tile.method {
        Method::Wgmma => {
            let multiply = (tile.rows.max(64) * tile.cols.max(48)) as f64 * depth / 3.4e6;
            let feed = (a * (0.5 + 0.5 / tile.cluster[1] as f64) + b * (0.5 + 0.5 / tile.cluster[0] as f64)) / 90e3;
            (multiply.hypot(0.6 * feed).max(feed), 0.0, 0.1 + area / 40e3)
        }
        Method::Mma if seen.a.is_aligned && seen.b.is_aligned => (area * depth / 2e6 + (a + b) / 150e3, 0.25, 1.0),
        Method::Mma => ((a + b) / 30e3, 0.8, 1.0),
        Method::Fma { .. } => (depth * (area + 8.0 * (tile.rows + tile.cols) as f64) / 215e3, 0.25, 1.0 + area / 15e3),
        Method::FewRows => (area * depth / 120e3, 0.5, 1.0),
    };
    let (workers, shared, sharers) = (plan.workers(), plan.shared_tiles(), plan.sharers());
    let (rounds, shares) = ((plan.tiles() - shared).div_ceil(workers), sharers.div_ceil(workers));
    let steps = rounds * plan.steps() + shares * (shared * plan.steps()).div_ceil(sharers.max(1));
    let together = (rounds + shares).min(tile.resident) as f64;
    let busy = steps as f64 * f64::max(step, latency / together) + (rounds + shares) as f64 * end / together;
    let [batch, m, n, k] = [task.batch, task.m, task.n, task.k].map(|extent| extent as f64);
    let memory = batch * ((m + n) * k * task.in_bytes as f64 + m * n * task.out_bytes as f64) / 4e6;
    let pieces = sharers + if sharers.is_multiple_of(shared) { 0 } else { shared };
    let fix_up = if sharers > 0 { 1.5 + pieces as f64 * area * tile.blocks() as f64 * 8.0 / 5e6 } else { 0.0 };
    let pad = [(task.a, m), (task.b, n)].into_iter().filter(|(side, _)| tile.pads && !side.is_aligned);
    5.0 + busy.max(memory)
        + 0.15 * busy.min(memory)
        + fix_up
        + pad.map(|(_, rows)| 2.0 + batch * rows * k * 4.0 / 2.5e6).sum::<f64>()
}
