//! A picture, or an animation that any browser plays, as one PNG file.

use std::path::{Path, PathBuf};

use lesson::Result;
use png::{ColorType, Encoder, EncodingError};

use crate::{files, say};

const FRAMES_A_SECOND: u16 = 15;

/// Frames of one size. Each pixel is a byte, which names one of 256 colours.
pub struct Film {
    path: PathBuf,
    size: [u32; 2],
    palette: Vec<u8>,
    frames: Vec<Vec<u8>>,
}

impl Film {
    /// Checks that `path` can be written. `colour` gives each byte's red, green and blue.
    pub fn new(path: &Path, [width, height]: [usize; 2], colour: impl Fn(u8) -> [u8; 3]) -> Result<Self> {
        files::check_as(path, "a picture", "png")?;
        let palette = (0..=u8::MAX).flat_map(colour).collect();
        Ok(Self { path: path.into(), size: [width as u32, height as u32], palette, frames: Vec::new() })
    }

    /// Adds a frame, row after row from the top.
    pub fn add(&mut self, pixels: Vec<u8>) {
        self.frames.push(pixels);
    }

    /// Writes the file.
    pub fn save(&self) -> Result<()> {
        files::write_with(&self.path, &|file| Ok(self.encode(file)?))?;
        say(&format!("Saved the picture to {}", self.path.display()));
        Ok(())
    }

    fn encode(&self, file: &mut dyn std::io::Write) -> Result<(), EncodingError> {
        let mut encoder = Encoder::new(file, self.size[0], self.size[1]);
        encoder.set_color(ColorType::Indexed);
        encoder.set_palette(&self.palette[..]);
        // Differences between neighbours' numbers in a palette mean nothing, and would pack worse.
        encoder.set_filter(png::Filter::NoFilter);
        if self.frames.len() > 1 {
            encoder.set_animated(self.frames.len() as u32, 0)?;
            encoder.set_frame_delay(1, FRAMES_A_SECOND)?;
        }
        let mut writer = encoder.write_header()?;
        self.frames.iter().try_for_each(|frame| writer.write_image_data(frame))?;
        writer.finish()
    }
}

#[test]
fn frames_come_back_in_their_order_and_colours() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("film.png");
    let mut film = Film::new(&path, [2, 1], |byte| [byte, 0, 9]).unwrap();
    film.add(vec![1, 2]);
    film.add(vec![3, 4]);
    film.save().unwrap();
    let mut decoder = png::Decoder::new(std::io::Cursor::new(std::fs::read(&path).unwrap()));
    decoder.set_transformations(png::Transformations::EXPAND);
    let (mut reader, mut frame) = (decoder.read_info().unwrap(), [0; 6]);
    for expected in [[1, 0, 9, 2, 0, 9], [3, 0, 9, 4, 0, 9]] {
        reader.next_frame(&mut frame).unwrap();
        assert_eq!(frame, expected);
    }
    assert!(Film::new(&path.with_extension("gif"), [1, 1], |_| [0; 3]).is_err());
}
