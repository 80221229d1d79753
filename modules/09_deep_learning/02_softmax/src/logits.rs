//! The kinds of data that the cases run on.

use lesson::{Float, Result, Run, parallel};

/// The user's file or noise, changed as the case's name says.
pub fn logits<T: Float>(run: &Run, name: &str, shape @ [_, cols]: [usize; 2]) -> Result<Vec<T>> {
    let (noise, data) = (run.input::<T>(name, shape)?, run.data());
    if data.is_empty() {
        return Ok(noise);
    }
    Ok(parallel::map(noise.len(), |i| {
        let (row, col, x) = (i / cols, i % cols, noise[i].to_f64());
        T::from_f64(match (data, row % 6) {
            // Rows near 1e4, near -1e4, and spread between the two.
            ("large", 0 | 3) => 1e4 + 8.0 * x,
            ("large", 1 | 4) => -1e4 + 8.0 * x,
            ("large", _) => 1e4 * x,
            // A mask over the start, over the end, over half of the elements, over all, and over all but one.
            ("masked", 0) if col < cols / 2 => f64::NEG_INFINITY,
            ("masked", 1) if col > cols / 3 => f64::NEG_INFINITY,
            ("masked", 2) if x < 0.0 => f64::NEG_INFINITY,
            ("masked", 3) => f64::NEG_INFINITY,
            ("masked", 4) if col + 1 < cols => f64::NEG_INFINITY,
            ("special", 0) if col == cols / 2 => f64::NAN,
            ("special", 1) if col == cols / 2 => f64::INFINITY,
            // The mask that some models use in place of -inf.
            ("special", 2) => f32::MIN.into(),
            ("special", 3) => f64::from(f32::MAX) * x,
            // In a long row, an element lost at either end would otherwise be lost in rounding too.
            ("ends", _) if col < 8 || col + 8 >= cols => x + (cols as f64).ln(),
            _ => x,
        })
    }))
}
