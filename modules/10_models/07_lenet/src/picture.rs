//! Makes a user's picture look like one of MNIST's, which is all that the network has ever seen: bright ink on black,
//! scaled to fit 20 × 20 pixels, with its centre of mass in the middle of 28 × 28.

use std::ops::Range;

use digits::{PIXELS, SIDE};

const BOX: usize = 20;
/// The width of MNIST's strokes, roughly, in its pixels.
const STROKE: f32 = 2.3;
/// Ink must differ from the paper by this share of the range from black to white.
const LEAST_CONTRAST: f32 = 0.08;

#[derive(Clone)]
struct Plane {
    width: usize,
    values: Vec<f32>,
}

/// The 28 × 28 pixels, or `None` if the picture is blank. The arguments are those of a `formats::image::Image`.
pub fn as_mnist(samples: &[u8], width: usize, channels: usize) -> Option<Vec<f32>> {
    let mut ink = Plane::ink_of(samples, width, channels)?;
    ink.keep_large_marks();
    let (rows, columns) = ink.bounds()?;
    let mut digit = ink.crop(rows, columns);

    // A pen's line in a photograph would fade to nothing as it shrinks, so it is thickened first.
    let pixel = digit.width.max(digit.height()) as f32 / BOX as f32;
    let radius = ((STROKE * pixel - digit.stroke_width()) / 2.0).round() as usize;
    digit = digit.widened(radius).turned().widened(radius).turned();

    let scale = BOX as f32 / digit.width.max(digit.height()) as f32;
    let [width, height] = [digit.width, digit.height()].map(|side| ((side as f32 * scale).round() as usize).max(1));
    let small = digit.resized(width).turned().resized(height).turned();
    let (mass, brightest) = (small.values.iter().sum::<f32>(), small.values.iter().copied().fold(0.0, f32::max));
    let corner = |place: &dyn Fn(usize) -> usize, extent: usize| {
        let centre = small.values.iter().enumerate().map(|(at, value)| place(at) as f32 * value).sum::<f32>() / mass;
        ((SIDE as f32 / 2.0 - centre).round() as usize).min(SIDE - extent)
    };
    let (top, left, mut pixels) =
        (corner(&|at| at / width, height), corner(&|at| at % width, width), vec![0.0; PIXELS]);
    for (at, value) in small.values.iter().enumerate() {
        pixels[(top + at / width) * SIDE + left + at % width] = value / brightest;
    }
    Some(pixels)
}

impl Plane {
    /// From 0 for paper to 1 for ink, whichever of them is the darker.
    fn ink_of(samples: &[u8], width: usize, channels: usize) -> Option<Self> {
        let (colours, has_alpha) = (if channels < 3 { 1 } else { 3 }, channels.is_multiple_of(2));
        let grey = |pixel: &[u8]| {
            pixel[..colours].iter().map(|&sample| f32::from(sample)).sum::<f32>() / (255.0 * colours as f32)
        };
        let alpha = |pixel: &[u8]| if has_alpha { f32::from(pixel[colours]) / 255.0 } else { 1.0 };
        let pixels = || samples.chunks(channels);
        // Where it is transparent, the paper is the opposite of what is drawn.
        let is_light = pixels().map(|pixel| (grey(pixel) - 0.5) * alpha(pixel)).sum::<f32>() > 0.0;
        let is_mostly_clear = 2.0 * pixels().map(alpha).sum::<f32>() < pixels().len() as f32;
        let paper = f32::from(is_light != is_mostly_clear);
        let values = pixels().map(|pixel| paper + (grey(pixel) - paper) * alpha(pixel)).collect();
        let mut plane = Self { width, values };

        // The paper's own shade may change across a photograph, so it is taken from the border, as a slope.
        let [[top, bottom], [left, right]] = [plane.edges(), plane.turned().edges()];
        let (width, height, middle) = (plane.width, plane.height(), median([top, bottom, left, right].into()));
        let is_even = (top + bottom - left - right).abs() < LEAST_CONTRAST;
        for (at, value) in plane.values.iter_mut().enumerate() {
            let [y, x] = [(at / width, height), (at % width, width)]
                .map(|(place, extent)| (place as f32 + 0.5) / extent as f32 - 0.5);
            *value -= if is_even { (top + bottom) / 2.0 + y * (bottom - top) + x * (right - left) } else { middle };
        }
        let sign = plane.values.iter().map(|value| f64::from(*value).powi(3)).sum::<f64>().signum() as f32;
        let contrast = plane.values.iter().map(|value| sign * value).fold(0.0, f32::max);
        // The faintest quarter is the grain of the paper.
        plane.values.iter_mut().for_each(|value| *value = ((sign * *value / contrast - 0.25) / 0.6).clamp(0.0, 1.0));
        (contrast >= LEAST_CONTRAST).then_some(plane)
    }

    fn height(&self) -> usize {
        self.values.len() / self.width
    }

    /// The usual value in its first row, and in its last.
    fn edges(&self) -> [f32; 2] {
        [0, self.height() - 1].map(|row| median(self.values[row * self.width..][..self.width].into()))
    }

    fn turned(&self) -> Self {
        let height = self.height();
        Self {
            width: height,
            values: (0..self.values.len()).map(|at| self.values[at % height * self.width + at / height]).collect(),
        }
    }

    /// Wipes specks: connected marks with under a twentieth of the largest one's ink.
    fn keep_large_marks(&mut self) {
        let (mut unseen, mut marks) = (self.values.clone(), Vec::new());
        for start in 0..unseen.len() {
            if std::mem::take(&mut unseen[start]) == 0.0 {
                continue;
            }
            let (mut mark, mut next) = (vec![start], 0);
            while let Some(&at) = mark.get(next) {
                let around = |place: usize, extent: usize| place.saturating_sub(1)..(place + 2).min(extent);
                for y in around(at / self.width, self.height()) {
                    let row = around(at % self.width, self.width).map(|x| y * self.width + x);
                    mark.extend(row.filter(|&other| std::mem::take(&mut unseen[other]) > 0.0));
                }
                next += 1;
            }
            marks.push((mark.iter().map(|&at| self.values[at]).sum::<f32>(), mark));
        }
        let most = marks.iter().map(|(ink, _)| *ink).fold(0.0, f32::max);
        marks
            .iter()
            .filter(|(ink, _)| 20.0 * ink < most)
            .flat_map(|(_, mark)| mark)
            .for_each(|&at| self.values[at] = 0.0);
    }

    /// The rows and the columns that have ink.
    fn bounds(&self) -> Option<(Range<usize>, Range<usize>)> {
        let rows = |plane: &Self| {
            let has_ink = |row: &[f32]| row.iter().any(|&value| value > 0.0);
            Some(
                plane.values.chunks(plane.width).position(has_ink)?
                    ..plane.values.chunks(plane.width).rposition(has_ink)? + 1,
            )
        };
        Some((rows(self)?, rows(&self.turned())?))
    }

    fn crop(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let values = rows.flat_map(|row| &self.values[row * self.width..][columns.clone()]).copied().collect();
        Self { width: columns.len(), values }
    }

    /// A long stroke's area is its width times half of its outline.
    fn stroke_width(&self) -> f32 {
        let crossings = |plane: &Self| -> f32 {
            let of_row = |row: &[f32]| {
                row[0] + row[row.len() - 1] + row.windows(2).map(|pair| (pair[0] - pair[1]).abs()).sum::<f32>()
            };
            plane.values.chunks(plane.width).map(of_row).sum()
        };
        // Counted along rows and columns, an outline is 4/π times too long on average.
        2.0 * self.values.iter().sum::<f32>()
            / ((crossings(self) + crossings(&self.turned())) * std::f32::consts::FRAC_PI_4)
    }

    /// With its ink spread this far to the left and the right.
    fn widened(&self, radius: usize) -> Self {
        let (old, width) = (self.width, self.width + 2 * radius);
        let values = lesson::parallel::map(width * self.height(), |at| {
            let reach = (at % width).saturating_sub(2 * radius)..(at % width + 1).min(old);
            self.values[at / width * old..][reach].iter().copied().fold(0.0, f32::max)
        });
        Self { width, values }
    }

    /// Each new pixel is the mean of what it covers of its row.
    fn resized(&self, width: usize) -> Self {
        let span = self.width as f32 / width as f32;
        let mean = |row: &[f32], x: usize| {
            let (start, end) = (x as f32 * span, (x + 1) as f32 * span);
            let covered = start as usize..(end.ceil() as usize).min(row.len());
            covered.map(|old| row[old] * (end.min(old as f32 + 1.0) - start.max(old as f32))).sum::<f32>() / span
        };
        Self {
            width,
            values: self.values.chunks(self.width).flat_map(|row| (0..width).map(move |x| mean(row, x))).collect(),
        }
    }
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    values[values.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 7 of this height and pen, off centre. `paint` gets whether there is ink, and the place from 0 to 1 across.
    fn seven<const CHANNELS: usize>(size: usize, pen: f32, paint: impl Fn(bool, f32) -> [u8; CHANNELS]) -> Vec<f32> {
        let pixel = |at: usize| {
            let [y, x] = [at / (3 * size), at % (3 * size)].map(|place| place as f32 / size as f32 - 0.3);
            let in_bar = y.abs() < pen && (0.0..0.7).contains(&x);
            let in_stem = (x - 0.7 + 0.4 * y).abs() < pen && (0.0..1.0).contains(&y);
            paint(in_bar || in_stem || at == 5 * size * size, x / 3.0)
        };
        let samples: Vec<u8> = (0..6 * size * size).flat_map(pixel).collect();
        as_mnist(&samples, 3 * size, CHANNELS).unwrap()
    }

    #[test]
    fn a_digit_looks_the_same_in_any_ink_size_and_light() {
        let plain = seven(100, 0.06, |is_ink, _| [255 * u8::from(is_ink)]);
        let rows_with_ink = plain.chunks(SIDE).filter(|row| row.iter().any(|&value| value > 0.0)).count();
        assert_eq!(rows_with_ink, BOX);
        let dot = |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f32>();
        let likeness = |other: &[f32]| dot(&plain, other) / (dot(&plain, &plain) * dot(other, other)).sqrt();
        for (name, other) in [
            ("dark on light", seven(100, 0.06, |is_ink, _| [255 * u8::from(!is_ink)])),
            ("a thin pen", seven(300, 0.005, |is_ink, _| if is_ink { [20, 30, 160] } else { [250, 245, 230] })),
            ("a shadow", seven(100, 0.06, |is_ink, x| [(if is_ink { 40.0 } else { 200.0 } - 100.0 * x) as u8])),
            ("black on nothing", seven(100, 0.06, |is_ink, _| [0, 0, 0, 255 * u8::from(is_ink)])),
            ("white on nothing", seven(60, 0.06, |is_ink, _| [255, 255 * u8::from(is_ink)])),
        ] {
            assert!(likeness(&other) > 0.75, "{name}: {}", likeness(&other));
        }
        assert!(likeness(&Vec::from_iter(plain.chunks(SIDE).rev().flatten().copied())) < 0.5);
    }

    #[test]
    fn the_least_pictures_are_blank_or_a_mark() {
        let grey = |width: usize, samples: &[u8]| as_mnist(samples, width, 1);
        assert_eq!(grey(1, &[9]), None);
        assert!(grey(3, &[0, 0, 0, 0, 255, 0, 0, 0, 0]).is_some_and(|pixels| pixels.contains(&1.0)));
    }
}
