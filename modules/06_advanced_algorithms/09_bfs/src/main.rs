//! Breadth-first search: how far each vertex of a graph is from one of them.

mod graph;
mod search;

use std::process::ExitCode;

use cuda_kernels::internals::scan::PREFIX_HEADER;
use lesson::{Error, Expected, Operation, Result, Run, Rung, SourceFile, Work};

use graph::Family::{Directed, Disconnected, Grid, NoEdges, PowerLaw, Spokes, Star};
use graph::{MEAN_DEGREE, UNSEEN};
use search::{Search, Threads};

const RUNGS: [(Rung, Threads); 7] = [
    (lesson::rung!("1_push.cu").baseline(), Threads::Vertices),
    (lesson::rung!("2_pull.cu"), Threads::Vertices),
    (lesson::rung!("3_edge_centric.cu"), Threads::Edges),
    (lesson::rung!("4_frontier.cu"), Threads::Frontier),
    (lesson::rung!("5_privatized.cu"), Threads::Frontier),
    (lesson::rung!("6_direction_optimizing.cu"), Threads::Either),
    (lesson::rung!("7_on_device.cu"), Threads::Resident),
];
const HEADERS: &[SourceFile] = &[lesson::source!("search.cuh"), PREFIX_HEADER];

fn main() -> ExitCode {
    let operation = Operation::new("V", bfs)
        .sparse_input("graph", "V", graph::vertices_in)
        .input::<u64>("source", "1")
        .output::<i32>("levels", "V")
        .workspace(|[n]| (32.0 + 12.0 * MEAN_DEGREE as f64) * n)
        .on_gpu([([1 << 20], PowerLaw), ([1 << 18], Grid)])
        .on_emulator([([2048], PowerLaw), ([256], Grid)])
        .edges([([1], PowerLaw), ([257], PowerLaw), ([35], Grid), ([5], NoEdges)])
        // A hub whose last edge is alone in its turn.
        .edges([([130], Star)])
        // The last two overflow a block's frontier.
        .edges([([40], Disconnected), ([1000], Directed), ([2500], Star), ([4201], Spokes)]);
    lesson::run!(operation)
}

fn bfs(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let given = run.file("source").map(|_| run.input::<u64>("source", [1])).transpose()?.map(|source| source[0]);
    let (graph, ids) = graph::for_case(run, n)?;
    let source = match (given, &ids) {
        (None, _) => 0,
        (Some(id), Some(ids)) => ids
            .binary_search(&id)
            .map_err(|_| Error::input(format!("the source is {id}, which no edge has at an end")))?,
        (Some(source), None) if source < n as u64 => source as usize,
        (Some(source), None) => {
            return Err(Error::input(format!("the source is {source}, and the vertices are 0 to {}", n - 1)));
        }
    };
    let id = ids.map_or(source as u64, |ids| ids[source]);
    let expected = graph.levels_from(source);

    // As in Graph500, every rung is credited with the edges of the vertices reached, however many it looked at.
    let reached = || (0..n).filter(|&v| expected[v] != UNSEEN);
    let edges: usize = reached().map(|v| graph.neighbours(v).len()).sum();
    let (count, depth) = (reached().count(), reached().map(|v| expected[v]).max().unwrap_or(0));
    run.note(format!("Vertex {id} reaches {count} of {n} vertices and {edges} edges; the deepest level is {depth}."));
    run.work(Work::items(edges, "edges", size_of::<u32>() * (edges + 2 * n)));

    let mut levels = run.output("levels", [n], Expected::exact(expected))?;
    run.solve(
        &[
            ("offsets", &graph.offsets),
            ("neighbours", &graph.heads),
            ("source", &vec![source as u32]),
            ("levels", &"-1 where a vertex is not reached"),
        ],
        &mut levels,
    )?;
    let mut search = Search::new(run.stream(), &graph, source)?;
    for (rung, threads) in RUNGS {
        let Some(kernel) = run.rung(rung.headers(HEADERS))? else { continue };
        let pull = (threads == Threads::Either).then(|| kernel.function("pull")).transpose()?;
        run.check_and_time(&mut levels, |levels| search.run(threads, &kernel, pull.as_ref(), levels))?;
    }
    Ok(())
}
