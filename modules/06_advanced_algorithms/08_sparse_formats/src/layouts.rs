//! The formats other than CSR, made on the host.

use formats::Csr;
use lesson::parallel;

/// The column of an ELL place that holds nothing.
const PADDING: u32 = u32::MAX;

fn length(matrix: &Csr, row: usize) -> usize {
    matrix.row(row).len()
}

pub fn longest_row(matrix: &Csr) -> usize {
    (0..matrix.shape[0]).map(|row| length(matrix, row)).max().unwrap_or(0)
}

/// The width for a hybrid's ELL part: the most entries that at least half the rows have.
pub fn median_row(matrix: &Csr) -> usize {
    let mut lengths = parallel::map(matrix.shape[0], |row| length(matrix, row));
    *lengths.select_nth_unstable(matrix.shape[0] / 2).1
}

/// Each entry's row, column and value, leaving out the first `skipped` entries of every row.
pub fn coo(matrix: &Csr, skipped: usize) -> (Vec<u32>, Vec<u32>, Vec<f32>) {
    let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (row, bounds) in matrix.offsets.windows(2).enumerate() {
        let entries = (bounds[0] as usize + skipped).min(bounds[1] as usize)..bounds[1] as usize;
        rows.resize(rows.len() + entries.len(), row as u32);
        columns.extend_from_slice(&matrix.columns[entries.clone()]);
        values.extend_from_slice(&matrix.values[entries]);
    }
    (rows, columns, values)
}

/// The columns and values of the first `width` entries of every row: all the first ones, then all the second ones.
pub fn ell(matrix: &Csr, width: usize) -> (Vec<u32>, Vec<f32>) {
    let rows = matrix.shape[0];
    let entry =
        |at: usize| (at / rows < length(matrix, at % rows)).then(|| matrix.offsets[at % rows] as usize + at / rows);
    let columns = parallel::map(rows * width, |at| entry(at).map_or(PADDING, |entry| matrix.columns[entry]));
    (columns, parallel::map(rows * width, |at| entry(at).map_or(0.0, |entry| matrix.values[entry])))
}

pub struct Jds {
    /// The rows, longest first.
    pub order: Vec<u32>,
    /// Where the first entries start, and the second ones, and so on; then the end, twice.
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
}

pub fn jds(matrix: &Csr) -> Jds {
    let mut by_length = parallel::map(matrix.shape[0], |row| (!(length(matrix, row) as u32), row as u32));
    by_length.sort_unstable();
    let mut starts = vec![0];
    for place in 0..=!by_length[0].0 {
        let reaching = by_length.partition_point(|&(negated_length, _)| !negated_length > place);
        starts.push(starts[place as usize] + reaching as u32);
    }
    let order: Vec<u32> = by_length.into_iter().map(|(_, row)| row).collect();
    let entries = parallel::map(matrix.values.len(), |at| {
        let place = starts.partition_point(|&start| start as usize <= at) - 1;
        matrix.offsets[order[at - starts[place] as usize] as usize] + place as u32
    });
    let columns = parallel::map(entries.len(), |at| matrix.columns[entries[at] as usize]);
    Jds { order, starts, columns, values: parallel::map(entries.len(), |at| matrix.values[entries[at] as usize]) }
}
