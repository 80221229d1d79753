//! The few SVG shapes that the plots need.

use crate::report::Row;

pub(super) type Point = [f64; 2];

pub(super) const INK: &str = "#24292f";
pub(super) const GRID: &str = "#d8dee4";
const FAINT: &str = "#656d76";

/// The colour of a row's bar and dot.
pub(super) fn colour(row: &Row) -> &'static str {
    if row.baseline { "#8c959f" } else { "#2f81c9" }
}

#[derive(Clone, Copy)]
pub(super) enum Text {
    Title,
    Heading,
    Left,
    Right,
    FaintLeft,
    FaintCentre,
    FaintRight,
}

#[derive(Default)]
pub(super) struct Canvas {
    shapes: String,
}

impl Canvas {
    pub fn text(&mut self, [x, y]: Point, style: Text, text: &str) {
        let (size, weight, anchor, fill) = match style {
            Text::Title => (17, "bold", "start", INK),
            Text::Heading => (13, "bold", "start", INK),
            Text::Left => (12, "normal", "start", INK),
            Text::Right => (12, "normal", "end", INK),
            Text::FaintLeft => (11, "normal", "start", FAINT),
            Text::FaintCentre => (11, "normal", "middle", FAINT),
            Text::FaintRight => (11, "normal", "end", FAINT),
        };
        let look = format!(r#"font-size="{size}" font-weight="{weight}" text-anchor="{anchor}" fill="{fill}""#);
        self.add(format!(r#"<text x="{x:.1}" y="{y:.1}" {look}>{}</text>"#, escape(text)));
    }

    pub fn bar(&mut self, [x, y]: Point, [width, height]: Point, fill: &str) {
        self.add(format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"/>"#));
    }

    pub fn dot(&mut self, [x, y]: Point, fill: &str) {
        self.add(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" fill="{fill}" stroke="white"/>"#));
    }

    pub fn line(&mut self, points: &[Point], stroke: &str) {
        self.add(format!(r#"<polyline points="{}" fill="none" stroke="{stroke}"/>"#, list(points)));
    }

    pub fn shade(&mut self, outline: &[Point], fill: &str) {
        self.add(format!(r#"<polygon points="{}" fill="{fill}" fill-opacity="0.2"/>"#, list(outline)));
    }

    /// The document. It paints its own background, so that it reads on a dark page too.
    pub fn finish(self, [width, height]: Point, title: &str) -> String {
        let size = format!(r#"width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}""#);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"Helvetica, Arial, sans-serif\">\n\
             <title>{}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
            escape(title),
            self.shapes
        )
    }

    fn add(&mut self, shape: String) {
        self.shapes += &shape;
        self.shapes.push('\n');
    }
}

fn list(points: &[Point]) -> String {
    Vec::from_iter(points.iter().map(|[x, y]| format!("{x:.1},{y:.1}"))).join(" ")
}

fn escape(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    // XML has no way at all to write these.
    escaped.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
