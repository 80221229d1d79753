//! The `simulate` command.

use std::path::{Path, PathBuf};
use std::time::Instant;

use application::{Chart, Common, Curve, Film, files, interrupt, values};
use lesson::{Error, Random, Result};
use serde_json::json;

use crate::bodies::{self, Body, MASS};
use crate::gravity::{LEAPFROG, Method};
use crate::system::System;
use crate::{MOST_BODIES, OPENING};

const SIDE: usize = 360;
/// With no more bodies than this, each is drawn large, and forces are hardly softened.
const FEW: usize = 100;
/// Past this many, the tree is several times as fast.
const MOST_IN_PAIRS: usize = 1 << 16;

#[derive(clap::ValueEnum, Clone, Copy)]
enum Start {
    Galaxies,
    Cluster,
    Orbit,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Forces {
    Pairs,
    Tree,
}

#[derive(clap::Args)]
pub struct Simulate {
    /// What to start from
    #[arg(long, default_value = "galaxies")]
    start: Start,
    /// How many; by default 65,536 on a GPU and 512 on the emulator
    #[arg(long, value_name = "N", value_parser = values::count)]
    bodies: Option<usize>,
    /// Your own bodies, in any units: rows of x, y, z, the velocity, and the mass
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["start", "bodies"])]
    input: Option<PathBuf>,
    /// The constant of gravitation in those units
    #[arg(long, value_name = "G", default_value_t = 1.0, value_parser = values::positive, requires = "input")]
    gravity: f64,
    /// Steps of leapfrog
    #[arg(long, value_name = "N", default_value_t = 1500, value_parser = values::count)]
    steps: usize,
    /// The time of one; by default 0.3% of √(size³ / G · mass), or 1% for 100 bodies or fewer
    #[arg(long, value_name = "TIME", value_parser = values::positive)]
    dt: Option<f64>,
    /// The distance within which gravity stops growing; by default 2% of the size, or 0.01% for 100 bodies or fewer
    #[arg(long, value_name = "LENGTH", value_parser = values::not_negative)]
    softening: Option<f32>,
    /// By default the tree for over 65,536 bodies
    #[arg(long)]
    forces: Option<Forces>,
    /// The tree opens a group whose radius is this share of its distance
    #[arg(long, value_name = "SHARE", default_value_t = OPENING, value_parser = values::share)]
    opening: f32,
    /// An animation, seen along z
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
    /// How often to draw and to measure the energy; 1 draws only the end
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    frames: u16,
    /// Save the bodies at the end, as --input takes them
    #[arg(long, value_name = "FILE.npy")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// FP32 cannot cube a distance in metres. So the device works in units in which the size, the mass and G are all 1.
struct Units {
    origin: Body,
    scale: Body,
    time: f64,
}

impl Units {
    fn of(bodies: &[Body], gravity: f64) -> Self {
        let (([x, y, z], length), mass) =
            (bodies::middle_and_size(bodies), bodies.iter().map(|body| body[MASS]).sum::<f64>());
        let speed = (gravity * mass / length).sqrt();
        Self {
            origin: [x, y, z, 0.0, 0.0, 0.0, 0.0],
            scale: [length, length, length, speed, speed, speed, mass],
            time: length / speed,
        }
    }

    fn inward(&self, body: &Body) -> Body {
        std::array::from_fn(|part| (body[part] - self.origin[part]) / self.scale[part])
    }

    fn outward(&self, body: &Body) -> Body {
        std::array::from_fn(|part| body[part] * self.scale[part] + self.origin[part])
    }
}

impl Simulate {
    pub fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check_npy)?;
        let glow = |light: u8| [1.4, 1.0, 0.6].map(|power| (255.0 * (f64::from(light) / 255.0).powf(power)) as u8);
        let mut film = self.picture.as_deref().map(|path| Film::new(path, [SIDE; 2], glow)).transpose()?;
        let (own, device) = (self.input.as_deref().map(read).transpose()?, self.common.open()?);
        let count = own.as_ref().map_or(self.bodies.unwrap_or(if device.is_gpu() { 1 << 16 } else { 512 }), Vec::len);
        if count > MOST_BODIES {
            return Err(Error::input("there may be 2^28 bodies at most"));
        }
        device.check_memory("the bodies", 200.0 * count as f64, "take fewer")?;
        lesson::check_host_memory("the bodies", 256.0 * count as f64)?;
        let (random, gpu) = (Random::new(self.common.seed, "bodies"), &device.gpu);
        let start = own.unwrap_or_else(|| match self.start {
            Start::Galaxies => bodies::galaxies(count, random),
            Start::Cluster => bodies::cluster(count, random),
            Start::Orbit => bodies::orbit(),
        });

        let (units, count) = (Units::of(&start, self.gravity), start.len());
        let (start, length) = (Vec::from_iter(start.iter().map(|body| units.inward(body))), units.scale[0]);
        // Among many bodies some will fall through a heavy one's softened core, which must take them a step or more.
        let (time_step, softening) = if count <= FEW { (0.01, 1e-4) } else { (0.003, 0.02) };
        let time_step = self.dt.map_or(time_step, |dt| dt / units.time);
        let softening = self.softening.map_or(softening, |own| (f64::from(own) / length).max(1e-9));
        let (method, name) =
            match self.forces.unwrap_or(if count > MOST_IN_PAIRS { Forces::Tree } else { Forces::Pairs }) {
                Forces::Tree => (Method::Tree { opening: self.opening }, "the tree"),
                Forces::Pairs if count <= FEW => (Method::Naive, "all pairs"),
                Forces::Pairs => (Method::SeveralBodies, "all pairs"),
            };
        let (dt, soft) = (time_step * units.time, softening * length);
        self.common
            .print(&format!("{count} bodies by {name}, in steps of {dt:.3e} with a softening of {soft:.3e}\n"))?;

        let mut system = System::new(gpu, &start, softening as f32, method, &LEAPFROG.load(gpu.context())?)?;
        let ((mut now, first), camera) = (system.download(gpu)?, Camera::on(&start));
        // The total may be near zero, and its two parts never are.
        let (scale, frames) = ((first[0] - first[1]).max(f64::MIN_POSITIVE), self.steps.min(self.frames.into()));
        let (mut done, mut seconds, mut drifts) = (0, 0.0, Vec::new());
        interrupt::catch("\nStopping at the next frame, to save; Ctrl-C again quits at once\n")?;
        for frame in (1..=frames).take_while(|&frame| frame == 1 || !interrupt::is_asked()) {
            application::doing(format!("step {done} of {}", self.steps));
            let (clock, steps) = (Instant::now(), frame * self.steps / frames - done);
            system.advance(gpu, steps, time_step as f32)?;
            gpu.synchronize()?;
            (done, seconds) = (done + steps, seconds + clock.elapsed().as_secs_f64());
            let (bodies, energies) = system.download(gpu)?;
            let drift = (energies.iter().sum::<f64>() - first.iter().sum::<f64>()) / scale;
            if !drift.is_finite() || bodies.iter().flatten().any(|value| !value.is_finite()) {
                return Err(Error::failure(format!("by step {done} the numbers overflowed; lower --dt")));
            }
            drifts.push([done as f64, drift]);
            film.iter_mut().for_each(|film| film.add(camera.see(&bodies)));
            now = bodies;
        }

        let (worst, ms) =
            (drifts.iter().fold(0.0, |worst: f64, [_, drift]| worst.max(drift.abs())), 1e3 * seconds / done as f64);
        self.common.print(&format!("{done} steps at {ms:.3} ms each; the energy held to {worst:.1e}\n"))?;
        if let Some(path) = &self.output {
            files::write_npy(
                path,
                &[count, 7],
                Vec::from_iter(now.iter().map(|body| units.outward(body))).as_flattened(),
            )?;
        }
        film.as_ref().map_or(Ok(()), Film::save)?;
        let curves = vec![Curve::new("change", drifts)];
        self.common
            .draw(&Chart { title: "Energy".into(), axes: ["step", "share of kinetic − potential"], curves })?;
        let result = json!({ "bodies": count, "steps": done, "dt": dt, "softening": soft, "energy_error": worst, "ms_per_step": ms });
        self.common.report(&device, result)
    }
}

fn read(path: &Path) -> Result<Vec<Body>> {
    let bodies = files::read_rows(path, "x, y, z, the velocity, and the mass")?;
    if bodies.iter().any(|body| body[MASS] < 0.0) || bodies.iter().all(|body| body[MASS] == 0.0) {
        return Err(Error::input(format!("the masses in {} must be 0 or more, and not all 0", path.display())));
    }
    Ok(bodies)
}

/// Looks along z, and follows the centre of mass.
struct Camera {
    reach: f64,
}

fn centre_of_mass(bodies: &[Body]) -> [f64; 3] {
    [0, 1, 2].map(|axis| bodies.iter().map(|body| body[axis] * body[MASS]).sum())
}

impl Camera {
    fn on(start: &[Body]) -> Self {
        let centre = centre_of_mass(start);
        Self { reach: 1.5 * bodies::quantile(start.iter().map(|body| bodies::distance(body, centre)), 0.9).max(1e-9) }
    }

    /// A pixel's light grows with the logarithm of its bodies.
    fn see(&self, bodies: &[Body]) -> Vec<u8> {
        let (centre, mut counts) = (centre_of_mass(bodies), vec![0_u32; SIDE * SIDE]);
        let dot = if bodies.len() <= FEW { 4 } else { 1 };
        for body in bodies {
            let [x, y] =
                [body[0] - centre[0], centre[1] - body[1]].map(|place| (place / self.reach + 1.0) * SIDE as f64 / 2.0);
            if [x, y].iter().all(|place| (0.0..(SIDE - dot) as f64).contains(place)) {
                (0..dot * dot).for_each(|at| counts[(y as usize + at / dot) * SIDE + x as usize + at % dot] += 1);
            }
        }
        let brightest = (1.0 + bodies.len() as f64 / 1000.0).ln_1p();
        // Few shades pack well.
        counts.into_iter().map(|count| (15.0 * f64::from(count).ln_1p() / brightest).min(15.0) as u8 * 17).collect()
    }
}
