//! Graphs as matrices, and graphs made on the spot.

use formats::Csr;
use lesson::{Random, Result, parallel};

lesson::data_kinds!(
    /// Other than a power law, by which a few hubs have much of the edges.
    pub Degrees { Even = "even", Star = "star" }
);

/// About `degree` edges for each node.
pub fn random(nodes: usize, degree: usize, kind: Option<Degrees>, random: Random) -> Vec<[u32; 2]> {
    // The prime scatters the hubs, as real ids do.
    let node = |draw: usize, power: i32| {
        ((nodes as f64 * random.uniform(draw).powi(power)) as usize * 2_654_435_761 % nodes) as u32
    };
    match kind {
        Some(Degrees::Star) => (0..nodes as u32).map(|node| [node, nodes as u32 / 2]).collect(),
        Some(Degrees::Even) => parallel::map(nodes * degree / 2, |edge| [0, 1].map(|end| node(2 * edge + end, 1))),
        None => parallel::map(nodes * degree / 2, |edge| [0, 1].map(|end| node(2 * edge + end, 3))),
    }
}

/// What a graph convolution multiplies by. Each edge runs both ways, each node is its own neighbour, and an edge weighs
/// one over the root of its ends' degrees. So the matrix is symmetric, and does not change the features' size.
pub fn normalised(nodes: usize, edges: &[[u32; 2]]) -> Result<Csr> {
    let mut neighbours = Vec::from_iter((0..nodes as u32).map(|node| vec![node]));
    for &[a, b] in edges {
        neighbours[a as usize].push(b);
        neighbours[b as usize].push(a);
    }
    parallel::for_chunks(&mut neighbours, 1024, |_, some| {
        for own in some {
            own.sort_unstable();
            own.dedup();
        }
    });
    let weight = |a: usize, b: u32| (neighbours[a].len() as f32 * neighbours[b as usize].len() as f32).sqrt().recip();
    Csr::from_rows([nodes; 2], |node| neighbours[node].iter().map(|&other| (other, weight(node, other))).collect())
}

/// The transpose, and where each of its values lies in `matrix`.
pub fn transposed(matrix: &Csr) -> Result<(Csr, Vec<i32>)> {
    let [rows, columns] = matrix.shape;
    let mut entries = vec![Vec::new(); columns];
    for row in 0..rows {
        for (place, (column, value)) in (matrix.offsets[row] as i32..).zip(matrix.row(row)) {
            entries[column].push(((row as u32, value), place));
        }
    }
    let transpose = Csr::from_rows([columns, rows], |column| entries[column].iter().map(|entry| entry.0).collect())?;
    Ok((transpose, entries.iter().flatten().map(|entry| entry.1).collect()))
}

#[test]
fn a_path_has_the_papers_weights_however_its_edges_are_listed() {
    let matrix = normalised(3, &[[0, 1], [1, 0], [2, 1], [2, 2]]).unwrap();
    let mixed = 6_f32.sqrt().recip();
    assert_eq!(matrix.columns, [0, 1, 0, 1, 2, 1, 2]);
    assert_eq!(matrix.values, [0.5, mixed, mixed, 1.0 / 3.0, mixed, mixed, 0.5]);
    assert_eq!(transposed(&matrix).unwrap(), (matrix, vec![0, 2, 1, 3, 5, 4, 6]));
}
