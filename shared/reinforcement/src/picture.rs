//! Draws an episode's state, for an animation.

use crate::{Environment, Episode};

const BLACK: u8 = 0;
const RED: u8 = 1;
const FAINT_RED: u8 = 2;
const GREEN: u8 = 3;
const BLUE: u8 = 4;
const GREY: u8 = 5;

pub fn colour(pixel: u8) -> [u8; 3] {
    [[16; 3], [240, 70, 60], [120, 40, 35], [60, 200, 90], [70, 130, 240], [130; 3]][usize::from(pixel.min(GREY))]
}

/// The rows and columns of its cells, and the pixels along a cell's side.
fn cells(environment: &Environment) -> ([usize; 2], usize) {
    match (&environment.table, environment.picture) {
        (Some(table), _) => (table.finite.shape(), (240 / table.finite.shape().into_iter().fold(1, usize::max)).max(1)),
        (_, Some([_, side])) => ([side; 2], 20),
        _ => ([120, 360], 1),
    }
}

/// The width and the height.
pub fn size(environment: &Environment) -> [usize; 2] {
    let ([rows, columns], side) = cells(environment);
    [columns * side, rows * side]
}

pub fn draw(environment: &Environment, episode: &Episode) -> Vec<u8> {
    let (([rows, columns], side), seen) = (cells(environment), environment.observe([episode]));
    let colour_of = |cell: usize| match (&environment.table, environment.picture) {
        (Some(_), _) if seen[cell] > 0.0 => RED,
        (Some(table), _) => match table.finite.cell(cell) {
            b'#' => GREY,
            b'G' | b'A' | b'B' => GREEN,
            b'H' | b'C' => BLUE,
            _ => BLACK,
        },
        (_, Some(_)) => match [0, 1, 2].map(|plane| seen[plane * rows * columns + cell]) {
            [1.0, ..] => RED,
            [_, 1.0, _] => GREEN,
            [.., 1.0] => BLUE,
            [0.5, ..] => FAINT_RED,
            _ => BLACK,
        },
        // In metres from the pole's hinge.
        _ => cart_pole(
            [((cell % columns) as f64 - 180.0) / 70.0 - seen[0], (95.0 - (cell / columns) as f64) / 70.0],
            seen[2],
        ),
    };
    (0..rows * side)
        .flat_map(|y| (0..columns * side).map(move |x| y / side * columns + x / side))
        .map(colour_of)
        .collect()
}

fn cart_pole([x, y]: [f64; 2], angle: f64) -> u8 {
    let (sine, cosine) = angle.sin_cos();
    if (0.0..1.0).contains(&(x * sine + y * cosine)) && (x * cosine - y * sine).abs() < 0.03 {
        RED
    } else if x.abs() < 0.25 && (-0.2..0.0).contains(&y) {
        BLUE
    } else if (-0.23..-0.2).contains(&y) {
        GREY
    } else {
        BLACK
    }
}
