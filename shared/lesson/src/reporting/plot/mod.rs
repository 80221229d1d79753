//! A report as a picture: the ladder, and a roofline.

mod canvas;
mod curves;
mod ladder;
mod roofline;
mod sweep;

use canvas::{Canvas, Text};
#[doc(hidden)]
pub use curves::{Chart, Curve};

use crate::report::Report;

const MARGIN: f64 = 20.0;
const HEADING: f64 = 44.0;

/// An SVG document with the ladder and the roofline of each case, or with the report's sweeps.
pub fn svg(report: &Report) -> String {
    if report.sweeps.is_empty() { draw(report, &report.cases(), true) } else { draw(report, &[], false) }
}

/// An SVG document with the ladder of one case.
pub fn ladder(report: &Report, case: &str) -> String {
    draw(report, &[case], false)
}

fn draw(report: &Report, cases: &[&str], with_roofline: bool) -> String {
    let title = format!("{} on {}", report.lesson, report.device.title());
    let mut canvas = Canvas::default();
    canvas.text([MARGIN, 28.0], Text::Title, &title);
    let (mut top, mut width) = (HEADING, ladder::WIDTH);
    for case in cases {
        let rows = report.rows(case);
        let mut height = ladder::draw(&mut canvas, [MARGIN, top], case, &rows);
        if with_roofline && roofline::draw(&mut canvas, [MARGIN + ladder::WIDTH, top], &report.device, &rows) {
            height = height.max(roofline::HEIGHT);
            width = ladder::WIDTH + roofline::WIDTH;
        }
        top += height + MARGIN;
    }
    for each in report.sweeps.iter().filter(|_| cases.is_empty()) {
        (top, width) = (top + sweep::draw(&mut canvas, [MARGIN, top], each) + MARGIN, sweep::WIDTH);
    }
    canvas.finish([width + 2.0 * MARGIN, top], &title)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Counts, Device, Point, Projection, Row, Status, Sweep, Work};

    fn report(edit: impl Fn(&mut Row)) -> Report {
        let device = Device { peak_bandwidth: Some(3000.0), peak_fp32: Some(60.0), ..Device::default() };
        let mut report = Report::new("demo", device);
        report.results =
            vec![Row::new("8x8", "a<b>&\"c\u{1}", Status::Pass), Row::new("8x8", "absent", Status::Skipped)];
        report.results[0].work = Some(Work::flops(1024, 768));
        edit(&mut report.results[0]);
        report
    }

    #[test]
    fn times_and_counts_are_both_drawn_and_text_stays_text() {
        let timed = report(|row| (row.ms, row.rate, row.unit) = (Some(1.0), Some(9.1), Some("TFLOP/s".into())));
        let mut counts = Counts::default();
        counts.global.transactions = 16_384;
        let mut estimate = Projection { estimated_rate: Some(2.0), dram_bytes: 768.0, ..Projection::default() };
        estimate.estimate.estimated_ms = 1.0;
        let counted = report(|row| (row.counts, row.estimate) = (Some(counts), Some(estimate.clone())));
        for (report, figure) in [(timed, "9.10"), (counted, "16.4 k")] {
            let svg = svg(&report);
            assert!(svg.contains(figure) && svg.contains("Roofline") && svg.contains("skipped"), "{svg}");
            assert!(svg.contains("a&lt;b&gt;&amp;&quot;c\u{fffd}"), "{svg}");
        }
    }

    #[test]
    fn a_sweep_is_drawn_in_place_of_the_ladders_and_a_cliff_is_red() {
        let point = |ratio| Point { case: "sum 10<00".into(), ratio, ..Point::default() };
        let with =
            |ratio| svg(&Report { sweeps: Vec::from_iter(Sweep::of("sum", vec![point(ratio)])), ..report(|_| {}) });
        assert!(with(0.01).contains(">10&lt;00<") && with(0.01).contains("#cf222e") && !with(0.01).contains("absent"));
        assert!(!with(0.9).contains("#cf222e"));
    }

    #[test]
    fn zeros_make_no_broken_coordinates() {
        let zero_rate = report(|row| (row.ms, row.rate) = (Some(0.0), Some(0.0)));
        for report in [zero_rate, report(|row| row.counts = Some(Counts::default())), Report::default()] {
            let svg = svg(&report);
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}
