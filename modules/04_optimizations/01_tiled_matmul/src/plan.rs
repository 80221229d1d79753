//! Chooses the last rung's tiles.
//!
//! Large tiles do the most arithmetic for each value that they load, but blocks run in waves, and a wave takes as long
//! with one multiprocessor busy as with all. On the 132 of an H100, a 1024 × 1024 product has only 32 large tiles. A
//! 4097 × 4097 one has 561: four full waves, and a fifth for the sake of one row and one column.

use std::ops::Range;

/// The part of C that one block computes, and the block's threads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tile {
    pub rows: usize,
    pub cols: usize,
    pub threads: (u32, u32, u32),
}

/// A kernel of `8_pipelined.cu`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    pub kernel: &'static str,
    pub tile: Tile,
    /// Its speed against the large shape's, as measured on an H200 with all multiprocessors busy.
    speed: f64,
}

pub(crate) const LARGE: Shape =
    Shape { kernel: "pipelined", tile: Tile { rows: 128, cols: 256, threads: (256, 1, 1) }, speed: 1.0 };
pub(crate) const MEDIUM: Shape =
    Shape { kernel: "pipelined_medium", tile: Tile { rows: 64, cols: 128, threads: (128, 1, 1) }, speed: 0.96 };
pub(crate) const SMALL: Shape =
    Shape { kernel: "pipelined_small", tile: Tile { rows: 32, cols: 32, threads: (64, 1, 1) }, speed: 0.62 };

/// The multiply-adds that one multiprocessor could do in the few microseconds that a launch takes.
const LAUNCH_COST: f64 = 500_000.0;

/// A rectangle of C, and the kernel that computes it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub shape: Shape,
    pub rows: Range<usize>,
    pub cols: Range<usize>,
}

impl Part {
    /// Its time, in multiply-adds of the busiest multiprocessor.
    fn cost(&self, k: usize, multiprocessors: usize) -> f64 {
        let Tile { rows, cols, .. } = self.shape.tile;
        let tiles = self.rows.len().div_ceil(rows) * self.cols.len().div_ceil(cols);
        let waves = tiles.div_ceil(multiprocessors);
        LAUNCH_COST + waves as f64 * (rows * cols) as f64 * k as f64 / self.shape.speed
    }
}

/// The quickest way to cover C. Each shape is tried with its last tiles hanging over the edges, and with the odd rows,
/// the odd columns or both left to strips of small tiles.
pub(crate) fn plan([m, n, k]: [usize; 3], multiprocessors: usize) -> Vec<Part> {
    let candidates = [LARGE, MEDIUM, SMALL].into_iter().flat_map(|shape| {
        let (whole_rows, whole_cols) = (m - m % shape.tile.rows, n - n % shape.tile.cols);
        [[m, n], [whole_rows, n], [m, whole_cols], [whole_rows, whole_cols]].map(|body| split(shape, body, [m, n]))
    });
    let cost = |parts: &[Part]| parts.iter().map(|part| part.cost(k, multiprocessors)).sum::<f64>();
    candidates.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or_default()
}

/// Gives the top left `rows` × `cols` of C to `shape`, and the strips to its right and below it to small tiles.
pub(crate) fn split(shape: Shape, [rows, cols]: [usize; 2], [m, n]: [usize; 2]) -> Vec<Part> {
    let parts = [
        Part { shape, rows: 0..rows, cols: 0..cols },
        Part { shape: SMALL, rows: 0..rows, cols: cols..n },
        Part { shape: SMALL, rows: rows..m, cols: 0..n },
    ];
    parts.into_iter().filter(|part| !part.rows.is_empty() && !part.cols.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_h100_gets_tiles_that_fill_its_waves() {
        let whole = |shape, size| vec![Part { shape, rows: 0..size, cols: 0..size }];
        assert_eq!(plan([256; 3], 132), whole(SMALL, 256));
        assert_eq!(plan([1024; 3], 132), whole(MEDIUM, 1024));
        assert_eq!(plan([4095; 3], 132), whole(LARGE, 4095));
        assert_eq!(plan([8192; 3], 132), whole(LARGE, 8192));
        // 33 × 16 tiles are exactly four waves, so only the odd column needs a strip.
        assert_eq!(plan([4097; 3], 132), split(LARGE, [4097, 4096], [4097, 4097]));
    }

    #[test]
    fn the_parts_cover_c_exactly_once() {
        let sizes = [1, 31, 128, 129, 257, 1000, 4097, 1 << 30];
        for (m, n) in sizes.into_iter().flat_map(|m| sizes.map(|n| (m, n))) {
            for multiprocessors in [1, 4, 132] {
                let parts = plan([m, n, 512], multiprocessors);
                assert_eq!(parts.iter().map(|part| part.rows.len() * part.cols.len()).sum::<usize>(), m * n);
                for (i, part) in parts.iter().enumerate() {
                    assert!(part.rows.end <= m && part.cols.end <= n);
                    assert!(part.cols.start == 0 || (part.shape == SMALL && part.cols.start % 4 == 0));
                    assert!(parts[..i].iter().all(|p| p.rows.end <= part.rows.start || p.cols.end <= part.cols.start));
                }
            }
        }
    }
}
