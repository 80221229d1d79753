//! Bodies on the host, and some to start from. G is 1, and so is the total mass.

use std::f64::consts::TAU;

use lesson::Random;

/// x, y and z; the velocity; and the mass.
pub type Body = [f64; 7];
pub const MASS: usize = 6;

/// Each body as the kernels' `float4`.
pub fn places(bodies: &[Body]) -> Vec<f32> {
    bodies.iter().flat_map(|&[x, y, z, .., mass]| [x, y, z, mass].map(|value| value as f32)).collect()
}

/// The value that this share of them do not exceed.
pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let place = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

pub fn distance(body: &Body, to: [f64; 3]) -> f64 {
    (body[0] - to[0]).hypot(body[1] - to[1]).hypot(body[2] - to[2])
}

/// Medians, on which a few distant bodies have no effect.
pub fn middle_and_size(bodies: &[Body]) -> ([f64; 3], f64) {
    let middle = [0, 1, 2].map(|axis| quantile(bodies.iter().map(|body| body[axis]), 0.5));
    let away = Vec::from_iter(bodies.iter().map(|body| distance(body, middle)).filter(|&distance| distance > 0.0));
    (middle, if away.is_empty() { 1.0 } else { quantile(away.into_iter(), 0.5) })
}

/// Plummer's model of a cluster of stars: dense in the middle, and roughly in balance.
pub fn cluster(count: usize, random: Random) -> Vec<Body> {
    lesson::parallel::map(count, |body| {
        let draw = |number: usize| random.uniform(8 * body + number);
        let direction = |first: usize| {
            let (z, angle) = (2.0 * draw(first) - 1.0, TAU * draw(first + 1));
            [(1.0 - z * z).sqrt() * angle.cos(), (1.0 - z * z).sqrt() * angle.sin(), z]
        };
        let radius = ((0.001 + 0.99 * draw(0)).powf(-2.0 / 3.0) - 1.0).sqrt().recip();
        // The mean square of the speed is a quarter of that of escape.
        let speed = (draw(1) / (1.0 + radius * radius).sqrt()).sqrt();
        let ([x, y, z], [u, v, w]) = (direction(2).map(|x| x * radius), direction(4).map(|x| x * speed));
        [x, y, z, u, v, w, (0.5 + draw(6)) / count as f64]
    })
}

/// Two discs, each round a heavy core, that pass close by each other and throw out tails.
pub fn galaxies(count: usize, random: Random) -> Vec<Body> {
    const CORE: f64 = 0.45;
    lesson::parallel::map(count, |body| {
        let (side, outwards, angle) =
            ([1.0, -1.0][body % 2], random.uniform(2 * body), TAU * random.uniform(2 * body + 1));
        let [x, y, u, v] = [-1.6, -0.9, 0.42, -0.02].map(|value| side * value);
        if body < 2 {
            return [x, y, 0.0, u, v, 0.0, CORE];
        }
        let (radius, (tilt_sin, tilt_cos)) = (0.15 + 0.6 * outwards, (0.3 * (1.0 - side)).sin_cos());
        let (speed, (sin, cos)) = (((CORE + (0.5 - CORE) * outwards) / radius).sqrt(), angle.sin_cos());
        let (place, velocity) = ([radius * cos, radius * sin], [-speed * sin, speed * cos]);
        let mass = (1.0 - 2.0 * CORE) / (count - 2) as f64;
        let tilted = |[across, up]: [f64; 2]| [across, up * tilt_cos, up * tilt_sin];
        let ([dx, dy, z], [du, dv, w]) = (tilted(place), tilted(velocity));
        [x + dx, y + dy, z, u + du, v + dv, w, mass]
    })
}

/// Two bodies at the far end of an ellipse of eccentricity 0.5, which takes them a time of 2π. It lies in no plane of two axes.
pub fn orbit() -> Vec<Body> {
    let ([x, y, z], [u, v, w]) = ([1.2, 0.72, 0.54], [-0.6, 0.64, 0.48].map(|part| part / 3_f64.sqrt()));
    [(0.25, 0.75), (-0.75, 0.25)].map(|(s, mass)| [s * x, s * y, s * z, s * u, s * v, s * w, mass]).into()
}
