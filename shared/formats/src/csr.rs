//! A sparse matrix on the host.

use lesson::{Error, Expected, Random, Result, parallel};

/// Compressed sparse rows: the entries of row `r` are those from `offsets[r]` up to `offsets[r + 1]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    /// Its rows and its columns.
    pub shape: [usize; 2],
    /// One for each row, and one more.
    pub offsets: Vec<u32>,
    /// Each entry's column, ascending within a row.
    pub columns: Vec<u32>,
    /// Each entry's value.
    pub values: Vec<f32>,
}

impl Csr {
    /// The most rows, columns or entries: indices must fit the signed 32 bits that cuSPARSE takes.
    pub const LIMIT: usize = i32::MAX as usize;

    /// The matrix whose row `r` has the (column, value) pairs of `row(r)`, in ascending order of column.
    pub fn from_rows(shape: [usize; 2], row: impl Fn(usize) -> Vec<(u32, f32)> + Sync) -> Result<Self> {
        Self::check_limit(shape, 0)?;
        let rows = parallel::map(shape[0], row);
        let entries = rows.iter().map(Vec::len).sum();
        Self::check_limit(shape, entries)?;
        let (columns, values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        let mut matrix = Self { shape, offsets: vec![0], columns, values };
        for row in rows {
            matrix.columns.extend(row.iter().map(|entry| entry.0));
            matrix.values.extend(row.iter().map(|entry| entry.1));
            matrix.offsets.push(matrix.values.len() as u32);
        }
        Ok(matrix)
    }

    /// Random values, with `length(row)` of them spread at random along each row, as far as it has room.
    pub fn random(
        shape @ [_, columns]: [usize; 2],
        random: Random,
        length: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        Self::from_rows(shape, |row| {
            // One entry in each of `length` stretches of the row, so they are distinct and in order.
            let length = length(row).min(columns);
            let entry = |place: usize| {
                let (start, end, index) =
                    (place * columns / length, (place + 1) * columns / length, row * columns + place);
                (
                    (start + (random.bits(index) as usize) % (end - start)) as u32,
                    (2.0 * random.uniform(index) - 1.0) as f32,
                )
            };
            (0..length).map(entry).collect()
        })
    }

    pub(crate) fn check_limit(shape: [usize; 2], entries: usize) -> Result<()> {
        if shape[0].max(shape[1]).max(entries) <= Self::LIMIT {
            return Ok(());
        }
        Err(Error::input(format!("a sparse matrix may have {} rows, columns and entries at most", Self::LIMIT)))
    }

    /// The (column, value) pairs of a row.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f32)> {
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        entries.map(|entry| (self.columns[entry] as usize, self.values[entry]))
    }

    /// The CPU reference for its product with `x`, a row-major matrix of `width` columns: 1 for a vector.
    pub fn times(&self, x: &[f32], width: usize) -> Expected<f32> {
        let sums = parallel::map(self.shape[0] * width, |at| {
            let terms = self
                .row(at / width)
                .map(|(column, value)| f64::from(value) * f64::from(x[column * width + at % width]));
            terms.fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()))
        });
        let longest = (0..self.shape[0]).map(|row| self.row(row).len()).max().unwrap_or(0);
        let (values, magnitudes) = sums.into_iter().unzip();
        Expected::sums(values, magnitudes, longest.max(1))
    }
}
