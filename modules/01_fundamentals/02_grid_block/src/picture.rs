//! Draws who signed each element: a letter for the block, and a digit for the thread.

use crate::layout::Layout;

/// Each block gets one of 26 letters.
const MOST_BLOCKS: usize = 26;
const MOST_CELLS_ACROSS: usize = 32;

pub fn fits(layout: &Layout) -> bool {
    let cells_across = layout.array[0].saturating_mul(layout.array[2]);
    cells_across <= MOST_CELLS_ACROSS && layout.grid.into_iter().fold(1, usize::saturating_mul) <= MOST_BLOCKS
}

/// A heading and the array's rows, with its layers side by side.
pub fn draw(rung: &str, layout: &Layout, blocks: &[u32], threads: &[u32]) -> String {
    let [width, height, depth] = layout.array;
    let cell = |i: usize| {
        let gap = if (i % width).is_multiple_of(layout.block[0]) { "  " } else { " " };
        match (('A'..='Z').nth(blocks[i] as usize), char::from_digit(threads[i], 10)) {
            (Some(letter), Some(digit)) => format!("{gap}{letter}{digit}"),
            _ => format!("{gap}??"),
        }
    };
    let mut text = format!("{rung}: gridDim {:?}, blockDim {:?}\n", layout.grid, layout.block);
    for row in 0..height {
        let of_layer = |layer| (0..width).map(|column| cell((layer * height + row) * width + column)).collect();
        text += &(0..depth).map(of_layer).collect::<Vec<String>>().join("  |");
        text += "\n";
    }
    text
}
