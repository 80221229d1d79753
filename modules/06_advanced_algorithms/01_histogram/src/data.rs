//! The bytes to count: made up, or from the user's array or image.

use std::path::Path;

use formats::image;
use lesson::{Error, Result, Run, parallel};

lesson::data_kinds!(pub Bytes { Uniform = "uniform", Skewed = "skewed", Equal = "equal" });

/// The bytes of one histogram.
pub struct Channel {
    pub name: &'static str,
    pub bytes: Vec<u8>,
}

/// How many bytes each channel of the user's file has. An array is one channel.
pub fn shape(path: &Path) -> Result<Vec<usize>> {
    if is_array(path) {
        return lesson::npy_shape(path);
    }
    Ok(vec![image::shape(path)?.iter().take(2).product()])
}

/// The case's channels, of `n` bytes each.
pub fn channels(run: &Run, n: usize) -> Result<Vec<Channel>> {
    if let Some(path) = run.file("x").filter(|path| !is_array(path)) {
        return channels_of_image(path, n);
    }
    let bytes = match run.kind()? {
        Some(Bytes::Equal) => vec![run.random("x").bits(0) as u8; n],
        // Like a dark photograph: half of the bytes are 0, a quarter are from 1 to 25, and the rest thin out to 255.
        Some(Bytes::Skewed) => {
            let noise = run.input::<u8>("x", [n])?;
            let darkened: [u8; 256] = std::array::from_fn(|byte| (255.0 * (byte as f64 / 255.0).powi(8)) as u8);
            parallel::map(n, |i| darkened[usize::from(noise[i])])
        }
        Some(Bytes::Uniform) | None => run.input("x", [n])?,
    };
    Ok(vec![Channel { name: "x", bytes }])
}

fn channels_of_image(path: &Path, pixels: usize) -> Result<Vec<Channel>> {
    let image = image::read(path)?;
    if image.height * image.width != pixels {
        return Err(Error::input(format!("{} changed while it was being read", path.display())));
    }
    let bytes = |channel| parallel::map(pixels, |pixel| image.samples[pixel * image.channels + channel]);
    Ok(image
        .channel_names()
        .iter()
        .enumerate()
        .map(|(channel, name)| Channel { name, bytes: bytes(channel) })
        .collect())
}

/// An array of two or three dimensions is an image.
fn is_array(path: &Path) -> bool {
    lesson::is_npy(path) && !lesson::npy_shape(path).is_ok_and(|shape| shape.len() > 1)
}
