//! The kinds of data that the cases run on.

use lesson::{Float, Result, Run, parallel};

lesson::data_kinds!(pub Logits { Large = "large", Masked = "masked", Special = "special", Ends = "ends", Peaks = "peaks" });

/// The user's file or noise, changed as the case's name says.
pub fn logits<T: Float>(run: &Run, name: &str, shape @ [_, cols]: [usize; 2]) -> Result<Vec<T>> {
    let noise = run.input::<T>(name, shape)?;
    let Some(data) = run.kind()? else { return Ok(noise) };
    Ok(parallel::map(noise.len(), |i| {
        let (row, col, x) = (i / cols, i % cols, noise[i].to_f64());
        T::from_f64(match (data, row % 6) {
            // Rows near 1e4, near -1e4, and spread between the two.
            (Logits::Large, 0 | 3) => 1e4 + 8.0 * x,
            (Logits::Large, 1 | 4) => -1e4 + 8.0 * x,
            (Logits::Large, _) => 1e4 * x,
            // A mask over the start, over the end, over half of the elements, over all, and over all but one.
            (Logits::Masked, 0) if col < cols / 2 => f64::NEG_INFINITY,
            (Logits::Masked, 1) if col > cols / 3 => f64::NEG_INFINITY,
            (Logits::Masked, 2) if x < 0.0 => f64::NEG_INFINITY,
            (Logits::Masked, 3) => f64::NEG_INFINITY,
            (Logits::Masked, 4) if col + 1 < cols => f64::NEG_INFINITY,
            (Logits::Special, 0) if col == cols / 2 => f64::NAN,
            (Logits::Special, 1) if col == cols / 2 => f64::INFINITY,
            // The mask that some models use in place of -inf.
            (Logits::Special, 2) => f32::MIN.into(),
            (Logits::Special, 3) => f64::from(f32::MAX) * x,
            // In a long row, an element lost at either end would otherwise be lost in rounding too.
            (Logits::Ends, _) if col < 8 || col + 8 >= cols => x + (cols as f64).ln(),
            // Any number near the largest would do as well as it. This one overflows the sum if the search for it
            // skips a lane, a warp or a vector's component, and steps of 33 take it through all of them.
            (Logits::Peaks, _) if col == 33 * row % cols => 200.0,
            _ => x,
        })
    }))
}
