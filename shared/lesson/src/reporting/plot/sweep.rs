//! A sweep: the ratio to the baseline at each size, so that a cliff stands out.

use super::canvas::{Canvas, GRID, INK, Point, Text};
use crate::report::Sweep;

pub(super) const WIDTH: f64 = 640.0;
/// The sizes' names stand to the left of the axis.
const LEFT: f64 = 230.0;
const RIGHT: f64 = 590.0;
const TOP: f64 = 42.0;
const PITCH: f64 = 17.0;
/// The axis is logarithmic, and a ratio beyond it stands at its end.
const RATIOS: [f64; 5] = [0.25, 0.5, 1.0, 2.0, 4.0];
/// A point under this is a cliff, and is red.
const CLIFF: f64 = 0.7;

/// Returns its height.
pub(super) fn draw(canvas: &mut Canvas, [left, top]: Point, sweep: &Sweep) -> f64 {
    let (least, most) = (RATIOS[0], RATIOS[RATIOS.len() - 1]);
    let x = |ratio: f64| left + LEFT + (RIGHT - LEFT) * (ratio.clamp(least, most) / least).ln() / (most / least).ln();
    let y = |row: usize| top + TOP + PITCH * (row as f64 + 0.5);
    canvas.text([left, top + 14.0], Text::Heading, &sweep.summary());
    for ratio in RATIOS {
        canvas.text([x(ratio), top + TOP - 6.0], Text::FaintCentre, &format!("{ratio}×"));
        canvas.line(
            &[[x(ratio), top + TOP], [x(ratio), y(sweep.points.len()) - PITCH / 2.0]],
            if ratio == 1.0 { INK } else { GRID },
        );
    }
    canvas
        .line(&Vec::from_iter(sweep.points.iter().enumerate().map(|(row, point)| [x(point.ratio), y(row)])), "#b6d4ee");
    for (row, point) in sweep.points.iter().enumerate() {
        let size = point.case.strip_prefix(&sweep.operation).unwrap_or(&point.case);
        canvas.text([left + LEFT - 12.0, y(row) + 4.0], Text::Right, size.trim_start());
        canvas.dot([x(point.ratio), y(row)], if point.ratio < CLIFF { "#cf222e" } else { "#2f81c9" });
        canvas.text([left + RIGHT + 12.0, y(row) + 4.0], Text::FaintLeft, &format!("{:.2}×", point.ratio));
    }
    y(sweep.points.len()) - top
}
