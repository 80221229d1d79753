//! The `reconstruct` command.

use std::path::{Path, PathBuf};
use std::time::Instant;

use application::{Chart, Common, Curve, Film, files, interrupt, values};
use lesson::{Error, Random, Result};
use serde_json::json;

use crate::gridding::{self, GRIDDING, Gridding, Sample};
use crate::scan;
use crate::solver::Solver;

/// The picture of the error is this much brighter.
const MAGNIFIED: f64 = 100.0;

#[derive(clap::Args)]
pub struct Reconstruct {
    /// The image's pixels along a side; by default 256 on a GPU and 64 on the emulator
    #[arg(long, value_name = "N", value_parser = values::count)]
    size: Option<usize>,
    /// The path of the simulated scan
    #[arg(long, default_value = "radial")]
    scan: scan::Path,
    /// The share of a full scan's spokes or arms
    #[arg(long, value_name = "SHARE", default_value_t = 1.0, value_parser = values::share)]
    coverage: f32,
    /// Noise to add to it, roughly in a pixel; the skull is 1
    #[arg(long, value_name = "LEVEL", default_value_t = 0.0, value_parser = values::share)]
    noise: f32,
    /// Your own samples from one coil: complex numbers, in any shape
    #[arg(long, value_name = "FILE.npy", requires_all = ["trajectory", "size"], conflicts_with_all = ["scan", "coverage", "noise"])]
    samples: Option<PathBuf>,
    /// Where each was taken: rows of kx and ky, or kx + i·ky
    #[arg(long, value_name = "FILE.npy", requires = "samples")]
    trajectory: Option<PathBuf>,
    /// The k that is half a cycle for each pixel: 3.1416 for radians, or half the size for cycles across the image
    #[arg(long, value_name = "K", default_value_t = 0.5, value_parser = values::positive, requires = "samples")]
    nyquist: f64,
    /// Steps of conjugate gradients. One is plain gridding; many also fit the noise
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = values::count)]
    steps: usize,
    /// The image's magnitude; for the phantom, between the truth and the error × 100
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
    /// Save the image: size × size × 2, with the real parts first
    #[arg(long, value_name = "FILE.npy")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Reconstruct {
    pub fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check_npy)?;
        let own = self
            .samples
            .as_deref()
            .zip(self.trajectory.as_deref())
            .map(|(values, places)| self.read(values, places))
            .transpose()?;
        let device = self.common.open()?;
        let (gpu, side) = (&device.gpu, self.size.unwrap_or(if device.is_gpu() { 256 } else { 64 }));
        let count = own.as_ref().map_or_else(
            || self.scan.shape(side.min(1 << 14), self.coverage.into()).iter().product(),
            |own| own.0.len(),
        );
        gridding::check_sizes(side, count)?;
        device.check_memory("the reconstruction", (256 * side * side + 64 * count) as f64, "lower --size")?;
        let panels = if own.is_some() { 1 } else { 3 };
        let mut film =
            self.picture.as_deref().map(|path| Film::new(path, [panels * side, side], |grey| [grey; 3])).transpose()?;
        let phantom = own.is_none().then(|| scan::phantom(side));
        let random = Random::new(self.common.seed, "noise");
        let (samples, scale) = own
            .unwrap_or_else(|| (scan::samples(side, self.scan, self.coverage.into(), self.noise.into(), random), 1.0));
        self.common.print(&format!("{side} × {side} pixels from {count} samples\n"))?;

        interrupt::catch("\nStopping after this step, to save; Ctrl-C again quits at once\n")?;
        application::doing("weighing the samples");
        let mut solver = Solver::new(gpu, Gridding::new(gpu, side, &GRIDDING.load(gpu.context())?)?, side, &samples)?;
        let (clock, mut residuals, mut errors) = (Instant::now(), Vec::new(), Vec::new());
        solver.solve(gpu, self.steps, |image, residual| {
            residuals.push(f64::from(residual));
            let mut line = format!("step {:>3}  residual {residual:.2e}", residuals.len());
            if let Some(phantom) = &phantom {
                errors.push(scan::error(&gpu.download(image)?, phantom));
                line += &format!("  error {:.3}%", 100.0 * errors[errors.len() - 1]);
            }
            self.common.print(&(line + "\n")).map(|()| !interrupt::is_asked())
        })?;
        let (image, seconds) = (
            Vec::from_iter(gpu.download(&solver.image)?.into_iter().map(|value| scale * f64::from(value))),
            clock.elapsed(),
        );
        if image.iter().any(|value| !value.is_finite()) {
            return Err(Error::failure("the solver broke down; take fewer --steps"));
        }

        self.output.iter().try_for_each(|path| files::write_npy(path, &[side, side, 2], &image))?;
        if let Some(film) = &mut film {
            film.add(draw(side, &image, phantom.as_deref()));
            film.save()?;
        }
        let curve = |name: &str, values: &[f64]| {
            Curve::new(name, (1..).zip(values).map(|(step, value)| [f64::from(step), value.log10()]).collect())
        };
        let curves = vec![curve("residual", &residuals), curve("error", &errors)];
        self.common.draw(&Chart { title: "Conjugate gradients".into(), axes: ["step", "log₁₀"], curves })?;
        let result = json!({ "size": side, "samples": count, "residuals": residuals, "error": errors.last(), "seconds": seconds.as_secs_f64() });
        self.common.report(&device, result)
    }

    /// The samples, divided by their largest value so that FP32 can square them, and that value.
    fn read(&self, values_file: &Path, places_file: &Path) -> Result<(Vec<Sample>, f64)> {
        let values = files::read_rows::<2>(values_file, "complex numbers, or their two parts")?;
        let (places, [values_file, places_file]) =
            (files::read_rows::<2>(places_file, "kx and ky")?, [values_file, places_file].map(Path::display));
        let largest =
            |rows: &[[f64; 2]]| rows.iter().flatten().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let (scale, reach) = (largest(&values), largest(&places));
        if values.len() != places.len() {
            return Err(Error::input(format!(
                "{values_file} has {} samples, and {places_file} has {} places",
                values.len(),
                places.len()
            )));
        } else if reach > 1.0001 * self.nyquist {
            return Err(Error::input(format!(
                "{places_file} reaches k = {reach}, past {}; give its unit with --nyquist",
                self.nyquist
            )));
        } else if scale == 0.0 {
            return Err(Error::input(format!("all the samples in {values_file} are 0")));
        }
        let sample = |(place, [re, im]): ([f64; 2], [f64; 2])| {
            let [kx, ky] = place.map(|k| (k / self.nyquist / 2.0).clamp(-0.5, 0.5));
            [kx, ky, re / scale, im / scale].map(|value| value as f32)
        };
        Ok((places.into_iter().zip(values).map(sample).collect(), scale))
    }
}

fn draw(side: usize, image: &[f64], phantom: Option<&[f64]>) -> Vec<u8> {
    let magnitudes = |values: &[f64]| Vec::from_iter(values.chunks(2).map(|pixel| pixel[0].hypot(pixel[1])));
    let mut panels = vec![magnitudes(image)];
    if let Some(phantom) = phantom {
        let errors = Vec::from_iter(image.iter().zip(phantom).map(|(ours, exact)| MAGNIFIED * (ours - exact)));
        panels = vec![magnitudes(phantom), magnitudes(image), magnitudes(&errors)];
    }
    let white = panels[0].iter().copied().fold(0.0, f64::max);
    let rows = (0..side).flat_map(|row| panels.iter().flat_map(move |panel| &panel[row * side..][..side]));
    rows.map(|value| (255.0 * value / white).round() as u8).collect()
}
