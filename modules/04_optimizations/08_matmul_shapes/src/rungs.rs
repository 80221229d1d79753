//! Each rung is a way to choose a plan: a tile, and how its work is dealt out to the multiprocessors.

use cuda_kernels::internals::{Method, Plan, Task};

pub const LIBRARY: &str = "library";

type Choose = fn(&Task) -> Plan;

/// The last is all that `matmul(a, b).run(..)` does: it weighs every plan, and takes the quickest.
pub const RUNGS: [(&str, Choose); 5] = [
    ("one_tile", one_tile),
    ("fitted_tile", fitted_tile),
    ("split_k", split_k),
    ("stream_k", stream_k),
    (LIBRARY, Plan::quickest),
];

/// The large tile that is best at 8192³, whatever the shape.
fn one_tile(task: &Task) -> Plan {
    Plan::whole_tiles(task)[0]
}

/// The tile that wastes least: smaller ones hang less over the edges and fill more multiprocessors, but load more.
fn fitted_tile(task: &Task) -> Plan {
    Plan::quickest_of(tiles(task)).unwrap_or_else(|| one_tile(task))
}

/// Cuts the tiles of the last wave into equal parts along k, even where that costs more than it saves.
fn split_k(task: &Task) -> Plan {
    Plan::quickest_of(tiles(task).flat_map(Plan::split_k)).unwrap_or_else(|| fitted_tile(task))
}

/// Gives every multiprocessor an equal share of the last wave's steps, wherever the tiles end.
fn stream_k(task: &Task) -> Plan {
    Plan::quickest_of(tiles(task).flat_map(Plan::stream_k)).unwrap_or_else(|| split_k(task))
}

/// The kernel for few rows is left to the last rung.
fn tiles(task: &Task) -> impl Iterator<Item = Plan> + use<> {
    Plan::whole_tiles(task).into_iter().filter(|plan| plan.tile().method != Method::FewRows)
}
