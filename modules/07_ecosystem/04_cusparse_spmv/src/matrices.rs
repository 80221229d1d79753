//! The matrices that the lesson runs on.

use formats::{Csr, matrix_market};
use lesson::{Result, Run};

/// The entries in a row of a made-up matrix, where there is room for that many.
pub const ROW_LENGTH: usize = 32;

lesson::data_kinds!(pub Rows { Empty = "empty", Uneven = "uneven" });

/// The user's file, or else rows with entries at random columns.
pub fn for_product(run: &Run, shape @ [_, columns]: [usize; 2]) -> Result<Csr> {
    if let Some(path) = run.file("a") {
        return matrix_market::read(path);
    }
    let kind = run.kind()?;
    Csr::random(shape, run.random("a"), |row| match kind {
        Some(Rows::Empty) => 0,
        Some(Rows::Uneven) if row == 1 => columns,
        Some(Rows::Uneven) => row % 3,
        None => ROW_LENGTH,
    })
}

/// A matrix in which each element is nonzero with this probability.
pub fn with_density(run: &Run, shape @ [_, columns]: [usize; 2], density: f64) -> Result<Csr> {
    let (places, values) = (run.random("places"), run.random("values"));
    Csr::from_rows(shape, |row| {
        let kept = (0..columns).filter(|column| places.uniform(row * columns + column) < density);
        kept.map(|column| (column as u32, (2.0 * values.uniform(row * columns + column) - 1.0) as f32))
            .filter(|entry| entry.1 != 0.0 || density == 1.0)
            .collect()
    })
}
