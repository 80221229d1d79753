//! Shows how well each plan loads the GPU.

use cuda_kernels::internals::{Plan, Task};
use lesson::Run;

use crate::rungs::LIBRARY;

/// Adds a table of the plans to the report, and the last rung's speed beside the faster baseline's.
pub fn explain(run: &mut Run, plans: &[(&str, Plan)]) {
    let mut lines = Vec::new();
    for (rung, plan) in plans {
        let (inside, busy, tiles, tile) = (100.0 * inside(plan), 100.0 * busy(plan), plan.tiles(), plan.tile());
        let sharing = match plan.shared_tiles() {
            0 => String::new(),
            shared => format!("; {} jobs share {shared} of them", plan.sharers()),
        };
        lines.push(format!("{rung:<12}{inside:>8.0}%{busy:>6.0}%  {tiles} of {tile}{sharing}"));
    }
    if let Some((_, plan)) = plans.first() {
        let count = plan.task().multiprocessors;
        lines.insert(0, format!("{:<12}{:>9}{:>7}  tiles, on {count} multiprocessors", "", "inside C", "busy"));
    }

    let rows = run.rows();
    let ours = rows.iter().find(|row| row.rung == LIBRARY).and_then(|row| row.ms);
    let theirs = rows.iter().filter(|row| row.baseline).filter_map(|row| row.ms).reduce(f64::min);
    lines
        .extend(ours.zip(theirs).map(|(ours, theirs)| format!("{LIBRARY}: {:.2}× the faster baseline", theirs / ours)));
    if !lines.is_empty() {
        run.note(lines.join("\n"));
    }
}

/// Tile quantisation: the share of the tiles' area that lies inside C.
fn inside(plan: &Plan) -> f64 {
    let (Task { batch, m, n, .. }, [rows, cols]) = (plan.task(), plan.tile().span());
    (batch * m * n) as f64 / (plan.tiles() * rows * cols) as f64
}

/// Wave quantisation: the mean number of steps that a multiprocessor takes, as a share of the most that one does.
fn busy(plan: &Plan) -> f64 {
    (plan.tiles() * plan.steps()) as f64 / (plan.workers() * plan.most_steps()) as f64
}
