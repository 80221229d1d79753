//! Numbers as people read them.

use cuda_emu::explain::figures::with_prefix;
pub(crate) use cuda_emu::explain::figures::{count, rounded};

/// An amount of memory: 812 B, 4.29 GB.
pub fn bytes(value: f64) -> String {
    match value {
        ..1e3 => format!("{value:.0} B"),
        ..1e21 => with_prefix(value) + "B",
        _ => format!("{value:.2e} B"),
    }
}

/// A size as `--size` takes it: 512x384.
pub(crate) fn size(dimensions: &[usize]) -> String {
    dimensions.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.04123, 15.14, 3049.4, 0.0].map(rounded), ["0.0412", "15.1", "3049", "0"]);
        assert_eq!([812, 16_384, 1_048_576].map(count), ["812", "16.4 k", "1.05 M"]);
        assert_eq!([812.0, 4.295e9, 1.2e30].map(bytes), ["812 B", "4.29 GB", "1.20e30 B"]);
    }
}
