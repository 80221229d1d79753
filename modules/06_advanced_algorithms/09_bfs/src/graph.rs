//! Graphs on the host: the user's, the generated ones, and the CPU's search.

use std::cell::Cell;
use std::collections::VecDeque;
use std::path::Path;

use formats::edge_list::{self, EdgeList};
use formats::{Csr, matrix_market};
use lesson::{Error, Result, Run, parallel};

pub const UNSEEN: i32 = -1;
/// The mean number of edges that leave a vertex of the power-law graph, which has the most.
pub const MEAN_DEGREE: usize = 16;

lesson::data_kinds!(pub Family {
    PowerLaw = "power law",
    Grid = "grid",
    NoEdges = "no edges",
    Disconnected = "disconnected",
    Directed = "directed",
    Star = "star",
    Spokes = "spokes",
});

/// Edges, sorted by the vertex that they leave.
pub struct Adjacency {
    pub offsets: Vec<u32>,
    pub tails: Vec<u32>,
    pub heads: Vec<u32>,
}

impl Adjacency {
    fn new(vertices: usize, count: usize, edge: impl Fn(usize) -> (usize, usize) + Sync) -> Self {
        let mut edges = parallel::map(count, |i| {
            let (tail, head) = edge(i);
            (tail as u64) << 32 | head as u64
        });
        sorting::sort_wide(&mut edges);
        Self {
            offsets: parallel::map(vertices + 1, |v| edges.partition_point(|&edge| edge >> 32 < v as u64) as u32),
            tails: parallel::map(count, |i| (edges[i] >> 32) as u32),
            heads: parallel::map(count, |i| edges[i] as u32),
        }
    }

    fn from_list(vertices: usize, edges: impl Iterator<Item = (usize, usize)>) -> Self {
        let edges: Vec<_> = edges.collect();
        Self::new(vertices, edges.len(), |i| edges[i])
    }

    pub fn vertices(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn neighbours(&self, v: usize) -> &[u32] {
        &self.heads[self.offsets[v] as usize..self.offsets[v + 1] as usize]
    }

    pub fn reversed(&self) -> Self {
        Self::new(self.vertices(), self.heads.len(), |i| (self.heads[i] as usize, self.tails[i] as usize))
    }

    /// Each vertex's distance from `source`, or [`UNSEEN`].
    pub fn levels_from(&self, source: usize) -> Vec<i32> {
        let (mut levels, mut queue) = (vec![UNSEEN; self.vertices()], VecDeque::from([source]));
        levels[source] = 0;
        while let Some(v) = queue.pop_front() {
            for neighbour in self.neighbours(v).iter().map(|&neighbour| neighbour as usize) {
                if levels[neighbour] == UNSEEN {
                    levels[neighbour] = levels[v] + 1;
                    queue.push_back(neighbour);
                }
            }
        }
        levels
    }
}

thread_local! {
    /// Counting an edge list's vertices means reading all of it, so it waits here for its case.
    static COUNTED: Cell<Option<EdgeList>> = const { Cell::new(None) };
}

/// The vertices of a user's file: a Matrix Market file, or else an edge list.
pub fn vertices_in(path: &Path) -> Result<Vec<usize>> {
    if !matrix_market::is_one(path) {
        let list = edge_list::read(path)?;
        let vertices = list.ids.len();
        COUNTED.set(Some(list));
        return Ok(vec![vertices]);
    }
    match matrix_market::shape(path)?[..] {
        [rows, columns] if rows != columns => {
            Err(Error::input(format!("a graph's matrix must be square, and {} is {rows}x{columns}", path.display())))
        }
        ref shape => Ok(shape[..1].to_vec()),
    }
}

/// The case's graph of `n` vertices, and the ids of its vertices if an edge list gave them any.
pub fn for_case(run: &mut Run, n: usize) -> Result<(Adjacency, Option<Vec<u64>>)> {
    let Some(path) = run.file("graph") else { return Ok((generated(run, n)?, None)) };
    if matrix_market::is_one(path) {
        let matrix = matrix_market::read(path)?;
        let edges = (0..n).flat_map(|row| matrix.row(row).map(move |(column, _)| (row, column)));
        lesson::check_host_memory("the graph", 48.0 * matrix.columns.len() as f64)?;
        return Ok((Adjacency::from_list(n, edges), None));
    }
    let EdgeList { ids, edges, is_undirected, .. } = COUNTED.take().map_or_else(|| edge_list::read(path), Ok)?;
    if ids.len() != n {
        return Err(Error::input(format!("{} changed while it was being read", path.display())));
    }
    let ways = if is_undirected { 2 } else { 1 };
    lesson::check_host_memory("the graph", 48.0 * (ways * edges.len()) as f64)?;
    let how = if is_undirected { "both ways, as a comment says" } else { "from its first id to its second" };
    run.note(format!(
        "Each edge runs {how}. The levels are in ascending order of id, from {} to {}.",
        ids[0],
        ids[n - 1]
    ));
    let edges = edges.iter().map(|edge| edge.map(|vertex| vertex as usize));
    Ok((Adjacency::from_list(n, edges.flat_map(|[a, b]| [(a, b), (b, a)].into_iter().take(ways))), Some(ids)))
}

fn generated(run: &Run, n: usize) -> Result<Adjacency> {
    if n > Csr::LIMIT / MEAN_DEGREE {
        return Err(Error::input(format!("V may be {} at most for a generated graph", Csr::LIMIT / MEAN_DEGREE)));
    }
    lesson::check_host_memory("the graph", 32.0 * (MEAN_DEGREE * n) as f64)?;
    let both_ways = |(a, b)| [(a, b), (b, a)];
    Ok(match run.kind()? {
        Some(Family::Grid) => {
            let side = n.isqrt();
            let right = (1..n).filter(|v| v % side != 0).map(|v| (v - 1, v));
            Adjacency::from_list(n, right.chain((side..n).map(|v| (v - side, v))).flat_map(both_ways))
        }
        Some(Family::NoEdges) => Adjacency::from_list(n, std::iter::empty()),
        // Odd and even vertices never meet, and each has a loop.
        Some(Family::Disconnected) => {
            Adjacency::from_list(n, (0..n).flat_map(|v| [(v, v), (v, (v + 2) % n)]).flat_map(both_ways))
        }
        // A tree whose edges lead away from the root, except that every seventh is turned round.
        Some(Family::Directed) => {
            Adjacency::from_list(n, (1..n).map(|v| if v % 7 == 0 { (v, v / 3) } else { (v / 3, v) }))
        }
        Some(Family::Star) => Adjacency::from_list(n, (0..n).map(|v| (n / 2, v)).flat_map(both_ways)),
        // Each of the source's neighbours is the only way to one more vertex, so none may fall out of the frontier.
        Some(Family::Spokes) => Adjacency::from_list(n, (1..n).map(|v| (if 2 * v < n { n - v } else { 0 }, v))),
        Some(Family::PowerLaw) | None => power_law(run, n),
    })
}

/// Chung and Lu's model: each end of an edge is drawn by itself, and some vertices are far likelier than others.
/// Loops and repeated edges stay in.
fn power_law(run: &Run, n: usize) -> Adjacency {
    let random = run.random("graph");
    let end = |i: usize| {
        let rank = (random.uniform(i).powi(3) * n as f64) as usize;
        // A large prime scatters the hubs, and the offset keeps the largest away from the source.
        (rank * 2_654_435_761 + n / 2) % n
    };
    Adjacency::new(n, MEAN_DEGREE * n, |i| (end(i), end(i ^ 1)))
}
