//! Draws histograms as text.

use crate::BINS;

const BINS_PER_BAR: usize = 4;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A line of bars for each named histogram, scaled to its own tallest, above an axis.
pub fn draw<'a>(histograms: impl Iterator<Item = (&'a str, &'a [u32; BINS])>) -> String {
    let mut lines: Vec<String> = histograms.map(|(name, counts)| format!("{name:5} |{}|", bars(counts))).collect();
    lines.push(format!("{:7}0{:>width$}", "value", BINS - 1, width = BINS / BINS_PER_BAR - 1));
    lines.join("\n")
}

fn bars(counts: &[u32; BINS]) -> String {
    let totals: Vec<u64> = counts.chunks(BINS_PER_BAR).map(|bins| bins.iter().copied().map(u64::from).sum()).collect();
    let tallest = totals.iter().copied().fold(1, u64::max);
    // Rounding up keeps the rarest values visible.
    totals.iter().map(|total| BARS[(total * (BARS.len() as u64 - 1)).div_ceil(tallest) as usize]).collect()
}
