//! The matrices that the lesson runs on.

use formats::{Csr, matrix_market};
use lesson::{Result, Run};

/// The entries in a row of a made-up matrix, where there is room for that many.
pub const ROW_LENGTH: usize = 32;

/// The user's file, or else rows with entries at random columns.
pub fn for_product(run: &Run, shape @ [_, columns]: [usize; 2]) -> Result<Csr> {
    if let Some(path) = run.file("a") {
        return matrix_market::read(path);
    }
    let data = run.data();
    Csr::random(shape, run.random("a"), |row| match data {
        "empty" => 0,
        "uneven" if row == 1 => columns,
        "uneven" => row % 3,
        _ => ROW_LENGTH,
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
