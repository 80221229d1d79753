//! Lines over a count, such as a loss over the steps of training.

use super::canvas::{Canvas, GRID, Point, Text};

const SIZE: Point = [720.0, 400.0];
/// The corners of the area inside the axes.
const TOP_LEFT: Point = [64.0, 64.0];
const BOTTOM_RIGHT: Point = [700.0, 350.0];
const LEGEND_ROW: f64 = 16.0;
const LEGEND_WIDTH: f64 = 160.0;
const COLOURS: [&str; 8] = ["#2f81c9", "#d9730d", "#2da44e", "#8250df", "#8c959f", "#cf222e", "#1b9aaa", "#9a6700"];
/// A curve with no more points than this shows each as a dot.
const MOST_DOTS: usize = 40;

/// One line of a [`Chart`].
pub struct Curve {
    /// For the legend.
    pub name: String,
    /// Each is x and y. Those that are not finite are left out.
    pub points: Vec<Point>,
    /// For each point, how far a band reaches above and below it. Empty for no band.
    pub spreads: Vec<f64>,
}

impl Curve {
    /// With no band.
    pub fn new(name: impl Into<String>, points: Vec<Point>) -> Self {
        Self { name: name.into(), points, spreads: Vec::new() }
    }

    /// The band's outline: along its top, and back along its bottom.
    fn band(&self) -> Vec<Point> {
        let edge =
            |side: f64| self.points.iter().zip(&self.spreads).map(move |([x, y], spread)| [*x, y + side * spread]);
        finite(edge(1.0).chain(edge(-1.0).rev()))
    }
}

fn finite(points: impl Iterator<Item = Point>) -> Vec<Point> {
    points.filter(|point| point.iter().all(|value| value.is_finite())).collect()
}

/// Curves on shared axes.
pub struct Chart {
    /// What it shows.
    pub title: String,
    /// What x and y measure.
    pub axes: [&'static str; 2],
    /// In the legend's order.
    pub curves: Vec<Curve>,
}

impl Chart {
    /// As an SVG document.
    pub fn svg(&self) -> String {
        let line = |curve: &Curve| finite(curve.points.iter().copied());
        let all: Vec<Point> = self.curves.iter().flat_map(|curve| [line(curve), curve.band()].concat()).collect();
        let [xs, ys] = [0, 1].map(|axis| Axis::around(all.iter().map(|point| point[axis])));
        let ([left, top], [right, bottom]) = (TOP_LEFT, BOTTOM_RIGHT);
        let place = |[x, y]: Point| [left + xs.share(x) * (right - left), bottom - ys.share(y) * (bottom - top)];

        let mut canvas = Canvas::default();
        canvas.text([20.0, 28.0], Text::Title, &self.title);
        canvas.text([20.0, top - 12.0], Text::FaintLeft, self.axes[1]);
        canvas.text([(left + right) / 2.0, bottom + 36.0], Text::FaintCentre, self.axes[0]);
        for (value, label) in xs.ticks() {
            let [x, _] = place([value, 0.0]);
            canvas.line(&[[x, top], [x, bottom]], GRID);
            canvas.text([x, bottom + 16.0], Text::FaintCentre, &label);
        }
        for (value, label) in ys.ticks() {
            let [_, y] = place([0.0, value]);
            canvas.line(&[[left, y], [right, y]], GRID);
            canvas.text([left - 6.0, y + 4.0], Text::FaintRight, &label);
        }
        let legend_top = top_of_legend(self.curves.len(), &Vec::from_iter(all.iter().copied().map(place)));
        for (row, (curve, colour)) in self.curves.iter().zip(COLOURS.iter().cycle()).enumerate() {
            let [points, band] =
                [line(curve), curve.band()].map(|points| Vec::from_iter(points.into_iter().map(place)));
            if !band.is_empty() {
                canvas.shade(&band, colour);
            }
            canvas.line(&points, colour);
            if points.len() <= MOST_DOTS {
                points.iter().for_each(|&point| canvas.dot(point, colour));
            }
            let y = legend_top + LEGEND_ROW * (row + 1) as f64;
            canvas.text([right - 24.0, y], Text::Right, &curve.name);
            canvas.dot([right - 14.0, y - 4.0], colour);
        }
        canvas.finish(SIZE, &self.title)
    }
}

/// The highest of the places along the right edge where a legend of so many rows covers the fewest points.
fn top_of_legend(rows: usize, points: &[Point]) -> f64 {
    let ([_, top], [right, bottom], height) = (TOP_LEFT, BOTTOM_RIGHT, LEGEND_ROW * (rows as f64 + 0.5));
    let tops = (0..).map(|step| top + LEGEND_ROW * f64::from(step)).take_while(|start| start + height <= bottom);
    let covered = |start: f64| {
        points.iter().filter(|[x, y]| *x > right - LEGEND_WIDTH && (start..start + height).contains(y)).count()
    };
    tops.min_by_key(|&start| covered(start)).unwrap_or(top)
}

/// A range that starts and ends at multiples of a round step.
struct Axis {
    step: f64,
    first: i64,
    last: i64,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>) -> Self {
        let range = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = range.unwrap_or_default();
        let least_step = if high > low { (high - low).max(1e-9 * high.abs()) } else { high.abs().max(1.0) } / 8.0;
        let power = 10_f64.powf(least_step.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least_step).unwrap_or(10.0);
        let first = (low / step).floor() as i64;
        Self { step, first, last: ((high / step).ceil() as i64).max(first + 1) }
    }

    fn share(&self, value: f64) -> f64 {
        (value / self.step - self.first as f64) / (self.last - self.first) as f64
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        (self.first..=self.last).map(|tick| tick as f64 * self.step).map(move |at| (at, format!("{at:.decimals$}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn svg(points: &[Point]) -> String {
        let curves = vec![Curve::new("<loss>", points.to_vec())];
        Chart { title: "a & b".into(), axes: ["step", "loss"], curves }.svg()
    }

    #[test]
    fn ticks_are_round_and_text_stays_text() {
        let svg = svg(&[[1.0, 10.9], [200.0, 3.2]]);
        assert!([">150<", ">11<", "&lt;loss&gt;", "a &amp; b"].iter().all(|part| svg.contains(part)), "{svg}");
    }

    #[test]
    fn the_legend_moves_down_past_the_curves() {
        let ([_, top], [right, _]) = (TOP_LEFT, BOTTOM_RIGHT);
        assert_eq!([0.0, right].map(|x| top_of_legend(2, &[[x, top + 20.0]])), [top, top + 2.0 * LEGEND_ROW]);
    }

    #[test]
    fn a_band_is_drawn_and_widens_the_axis() {
        let curves = vec![Curve { spreads: vec![5.0; 2], ..Curve::new("mean", vec![[0.0, 0.0], [1.0, 1.0]]) }];
        let banded = Chart { title: String::new(), axes: ["", ""], curves }.svg();
        assert!(banded.contains("<polygon") && banded.contains(">-6<") && !svg(&[[0.0; 2]]).contains("<polygon"));
    }

    #[test]
    fn no_points_one_point_and_nan_make_no_broken_coordinates() {
        for points in [&[][..], &[[0.0, 0.0]], &[[1.0, 2.0], [2.0, f64::NAN], [3.0, f64::INFINITY]]] {
            let svg = svg(points);
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}
