//! The roofline: the speed that memory and arithmetic allow, against the work done for each byte moved.
//!
//! On a GPU a rung stands at the job's least traffic and its measured rate. On the emulator it stands at its own
//! estimated traffic to DRAM, and its estimated rate.

use cuda_emu::Card;

use super::canvas::{Canvas, GRID, INK, Point, Text, colour};
use crate::figures;
use crate::report::{Device, Row, Status};

pub(super) const WIDTH: f64 = 520.0;
pub(super) const HEIGHT: f64 = 300.0;
/// The edges of the area inside the axes. The rungs' names stand to its right.
const LEFT: f64 = 60.0;
const RIGHT: f64 = 385.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = 262.0;

/// A logarithmic axis over whole powers of ten.
struct Axis {
    powers: [i32; 2],
    pixels: Point,
}

impl Axis {
    fn covering(values: &[f64], pixels: Point) -> Self {
        let (low, high) = values.iter().fold((f64::MAX, f64::MIN_POSITIVE), |(lo, hi), &v| (lo.min(v), hi.max(v)));
        Self { powers: [(low / 1.2).log10().floor() as i32, (high * 1.2).log10().ceil() as i32], pixels }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value.log10() - f64::from(self.powers[0])) / f64::from(self.powers[1] - self.powers[0]);
        self.pixels[0] + share * (self.pixels[1] - self.pixels[0])
    }

    fn ends(&self) -> Point {
        self.powers.map(|power| 10_f64.powi(power))
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.powers[0]..=self.powers[1]).map(|power| {
            let value = 10_f64.powi(power);
            (self.place(value), if power.abs() < 5 { value.to_string() } else { format!("1e{power}") })
        })
    }
}

/// Draws the roofline, or returns false if no row has what it takes.
pub(super) fn draw(canvas: &mut Canvas, [left, top]: Point, device: &Device, rows: &[&Row]) -> bool {
    let Some(work) = rows.iter().find_map(|row| row.work.as_ref()) else { return false };
    let counted = rows.iter().any(|row| row.counts.is_some());
    let estimate = rows.iter().find_map(|row| row.estimate.as_ref());
    let card = estimate.and_then(|it| it.estimate.card.parse().ok()).unwrap_or(Card::A100);
    let peaks = if counted { Some(crate::device::peaks_of(card)) } else { device.peak_bandwidth.zip(device.peak_fp32) };
    let Some((bandwidth, fp32)) = peaks.filter(|peaks| peaks.0 > 0.0 && peaks.1 > 0.0) else { return false };
    let slope = work.in_unit(bandwidth * 1e9);
    let ceiling = match work.item.as_str() {
        "FLOP" => fp32,
        "B" => bandwidth,
        _ => f64::INFINITY,
    };
    let roof = |intensity: f64| (intensity * slope).min(ceiling);

    let place = |row: &Row| {
        let own = row.work.as_ref().filter(|own| own.item == work.item && row.status == Status::Pass)?;
        let point = match &row.estimate {
            Some(it) => {
                let amount = it.estimated_rate? / own.in_unit(1.0) * it.estimate.estimated_ms / 1e3;
                [amount / it.dram_bytes, it.estimated_rate?]
            }
            None => [own.amount / own.bytes, row.rate?],
        };
        point.iter().all(|value| value.is_normal() && *value > 0.0).then_some(point)
    };
    let dots: Vec<(&Row, Point)> = rows.iter().filter_map(|row| Some((*row, place(row)?))).collect();
    if dots.is_empty() {
        return false;
    }

    let ridge = Some([ceiling / slope, ceiling]).filter(|_| ceiling.is_finite());
    let shown: Vec<Point> = dots.iter().flat_map(|&(_, [x, y])| [[x, y], [x, roof(x)]]).chain(ridge).collect();
    let along = |axis: usize| shown.iter().map(|point| point[axis]).collect::<Vec<_>>();
    let axes =
        [Axis::covering(&along(0), [left + LEFT, left + RIGHT]), Axis::covering(&along(1), [top + BOTTOM, top + TOP])];
    let pixel = |[x, y]: Point| [axes[0].place(x), axes[1].place(y)];

    let (heading, traffic) = if let Some(it) = estimate {
        (format!("Roofline: estimated for {} at {}", it.estimate.card_in_words(), it.case), "of estimated DRAM traffic")
    } else {
        ("Roofline: measured, under this GPU's peaks".to_owned(), "that the job must move")
    };
    let peak_flops =
        if work.item == "FLOP" { format!(", {} TFLOP/s FP32", figures::rounded(fp32)) } else { String::new() };
    let item = if work.item == "B" { "useful bytes" } else { &work.item };
    let middle = left + (LEFT + RIGHT) / 2.0;
    canvas.text([left + 20.0, top + 14.0], Text::Heading, &heading);
    canvas.text([left + LEFT - 6.0, top + TOP - 12.0], Text::FaintRight, &work.unit());
    canvas.text([middle, top + TOP - 12.0], Text::FaintCentre, &format!("roof: {bandwidth:.0} GB/s{peak_flops}"));
    canvas.text([middle, top + HEIGHT - 4.0], Text::FaintCentre, &format!("{item} per byte {traffic}"));
    draw_grid(canvas, &axes);

    let ([x_low, x_high], [y_low, y_high]) = (axes[0].ends(), axes[1].ends());
    let start = x_low.max(y_low / slope);
    let end = if ridge.is_some() { x_high } else { x_high.min(y_high / slope) };
    let corners: Vec<Point> =
        [Some([start, roof(start)]), ridge, Some([end, roof(end)])].into_iter().flatten().collect();
    canvas.line(&corners.into_iter().map(pixel).collect::<Vec<_>>(), INK);

    draw_dots(canvas, dots.into_iter().map(|(row, point)| (row, pixel(point))).collect(), [left, top]);
    true
}

fn draw_grid(canvas: &mut Canvas, [across, up]: &[Axis; 2]) {
    for (x, label) in across.ticks() {
        canvas.line(&up.pixels.map(|y| [x, y]), GRID);
        canvas.text([x, up.pixels[0] + 15.0], Text::FaintCentre, &label);
    }
    for (y, label) in up.ticks() {
        canvas.line(&across.pixels.map(|x| [x, y]), GRID);
        canvas.text([across.pixels[0] - 6.0, y + 4.0], Text::FaintRight, &label);
    }
}

/// Rungs often land on one spot, so their names are spread down the right edge, each with a line to its dot.
fn draw_dots(canvas: &mut Canvas, mut dots: Vec<(&Row, Point)>, [left, top]: Point) {
    dots.reverse();
    dots.sort_by(|(_, a), (_, b)| a[1].total_cmp(&b[1]).then(b[0].total_cmp(&a[0])));
    let pitch = (BOTTOM - TOP) / dots.len().max(10) as f64;
    for (index, (row, dot)) in dots.iter().enumerate() {
        let [x, y] = [left + RIGHT + 14.0, top + TOP + pitch * (index as f64 + 0.5)];
        canvas.line(&[*dot, [x, y]], "#b6d4ee");
        canvas.text([x + 3.0, y + 4.0], Text::Left, &row.rung);
    }
    dots.iter().for_each(|(row, dot)| canvas.dot(*dot, colour(row)));
}
