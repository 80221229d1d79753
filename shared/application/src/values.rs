//! Ranges of options' values, for clap's `value_parser`.

/// A whole number from 1 to 2³⁰.
pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|n| (1..=1 << 30).contains(n)).ok_or("it must be a whole number from 1 to 2^30")
}

/// A finite number that is 0 or more.
pub fn not_negative(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=f32::MAX).contains(x)).ok_or("it must be a number that is 0 or more")
}

/// A number from 0 to 1.
pub fn share(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1.0).contains(x)).ok_or("it must be a number from 0 to 1")
}

/// A number above 0, and 1 at most.
pub fn rate(text: &str) -> Result<f32, &'static str> {
    share(text).ok().filter(|x| *x > 0.0).ok_or("it must be a number above 0, and 1 at most")
}

/// A finite number above 0.
pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x: &f64| x.is_finite() && *x > 0.0).ok_or("it must be a number above 0")
}
