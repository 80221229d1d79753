//! The `predict` command.

use std::path::PathBuf;

use application::{Chart, Common, Curve, say};
use digits::{CLASSES, Network, PIXELS, SIDE};
use lesson::{Error, Result, reference};
use serde_json::json;

use crate::layers::{LayerByLayer, Ours, layout};
use crate::picture;

#[derive(clap::Args)]
pub struct Predict {
    /// PNG or JPEG files of one digit each, dark on light or light on dark
    #[arg(required = true)]
    pictures: Vec<PathBuf>,
    /// What `train --output` saved
    #[arg(long, value_name = "FILE.safetensors")]
    model: PathBuf,
    /// Draw each picture as the network sees it
    #[arg(long)]
    show: bool,
    #[command(flatten)]
    common: Common,
}

impl Predict {
    pub fn run(&self) -> Result<()> {
        let (weights, count, mut images) = (layout().load(&self.model)?, self.pictures.len(), Vec::new());
        for path in &self.pictures {
            let blank =
                || Error::input(format!("{} is blank: nothing in it stands out from its border", path.display()));
            let image = formats::image::read(path)?;
            images.extend(picture::as_mnist(&image.samples, image.width, image.channels).ok_or_else(blank)?);
        }
        let device = self.common.open()?;
        let (gpu, mut network) = (&device.gpu, LayerByLayer::new(&device.gpu, count, Ours)?);
        let scores =
            network.score(gpu, &gpu.upload(&images, [count, PIXELS])?, &gpu.upload(&weights, [weights.len()])?)?;
        let mut probabilities: Vec<f64> = gpu.download(scores)?.into_iter().map(f64::from).collect();
        reference::softmax_in_place(&mut probabilities, CLASSES);

        let (mut predictions, mut curves) = (Vec::new(), Vec::new());
        for ((path, image), row) in self.pictures.iter().zip(images.chunks(PIXELS)).zip(probabilities.chunks(CLASSES)) {
            if self.show {
                let shade = |value: &f32| ["  ", "░░", "▒▒", "▓▓", "██"][(value * 4.0).round() as usize];
                image.chunks(SIDE).for_each(|row| say(row.iter().map(shade).collect::<String>().trim_end()));
            }
            let (name, digit) =
                (path.display().to_string(), (0..CLASSES).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0));
            self.common.print(&format!("{digit}  {:5.1}%  {name}\n", 100.0 * row[digit]))?;
            predictions.push(json!({ "file": name, "digit": digit, "probabilities": row }));
            curves.push(Curve::new(name, (0..).zip(row).map(|(digit, &p)| [f64::from(digit), p]).collect()));
        }
        self.common.draw(&Chart { title: "What LeNet reads".into(), axes: ["digit", "probability"], curves })?;
        self.common.report(&device, json!({ "predictions": predictions }))
    }
}
