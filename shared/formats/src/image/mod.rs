//! PNG, JPEG and `.npy` files, as 8-bit samples the right way up. docs/formats.md says what becomes of each kind.

mod jpeg;
mod orientation;
mod png;

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use lesson::{Error, Result};

use orientation::Orientation;

/// Where Pillow, too, takes a file for a decompression bomb.
const MAX_PIXELS: usize = 178_956_970;
const TRUNCATED: &str = "it ends before the image does";

/// A decoded image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its rows.
    pub height: usize,
    /// The pixels in a row.
    pub width: usize,
    /// The samples in a pixel: 1 is grey, 2 grey and alpha, 3 RGB, and 4 RGBA.
    pub channels: usize,
    /// Row after row from the top, with each pixel's samples together.
    pub samples: Vec<u8>,
}

impl Image {
    /// The names of its channels, in their order.
    pub fn channel_names(&self) -> &'static [&'static str] {
        match self.channels {
            1 => &["grey"],
            2 => &["grey", "alpha"],
            3 => &["red", "green", "blue"],
            _ => &["red", "green", "blue", "alpha"],
        }
    }
}

/// The height, width and channels that [`read`] gives, found without decoding the pixels.
pub fn shape(path: &Path) -> Result<Vec<usize>> {
    if lesson::is_npy(path) {
        return Ok(shape_of_array(path)?.into());
    }
    let (_, _, header, orientation) = open(path).map_err(|cause| bad_file(path, cause))?;
    let [height, width] = orientation.upright_size(header.height, header.width);
    Ok(vec![height, width, header.channels])
}

/// Decodes a PNG or a JPEG, whatever the file is called, and turns it as its EXIF data says. An array is taken as it is.
pub fn read(path: &Path) -> Result<Image> {
    if lesson::is_npy(path) {
        let shape @ [height, width, channels] = shape_of_array(path)?;
        return Ok(Image { height, width, channels, samples: lesson::npy_values(path, &shape)? });
    }
    let decode = || {
        let (format, file, Header { height, width, channels, .. }, orientation) = open(path)?;
        let samples = match format {
            Format::Png => png::samples(from_start(&file)?),
            Format::Jpeg => jpeg::samples(from_start(&file)?),
        }?;
        if samples.len() != height * width * channels {
            return Err("its pixels do not match its header".to_owned());
        }
        Ok(orientation.set_upright(Image { height, width, channels, samples }))
    };
    decode().map_err(|cause| bad_file(path, cause))
}

/// The contents of a PNG file of these 8-bit samples. `shape` is the height, the width and, unless there is just one,
/// the channels. `path` is where it is to be saved, and must end in `.png`.
pub fn encode_png(samples: &[u8], shape: &[usize], path: &Path) -> Result<Vec<u8>> {
    let is_png = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
    let contents = match *shape {
        _ if !is_png => Err("an image is saved as .png or .npy".to_owned()),
        [height, width] => png::encode(samples, [height, width, 1]),
        [height, width, channels] => png::encode(samples, [height, width, channels]),
        _ => Err("an image has two or three dimensions".to_owned()),
    };
    contents.map_err(|cause| Error::input(cause).about(format_args!("cannot write {}", path.display())))
}

fn shape_of_array(path: &Path) -> Result<[usize; 3]> {
    match lesson::npy_shape(path)?[..] {
        [height, width] => Ok([height, width, 1]),
        [height, width, channels @ 1..=4] => Ok([height, width, channels]),
        ref shape => {
            Err(bad_file(path, format!("its shape is {shape:?}, and an image is HxW, or HxWxC with C from 1 to 4")))
        }
    }
}

#[derive(Clone, Copy)]
enum Format {
    Png,
    Jpeg,
}

/// An image as it is stored.
struct Header {
    height: usize,
    width: usize,
    channels: usize,
    /// The most that the format's compression can achieve.
    most_pixels_per_byte: f64,
}

/// Reads the header, and refuses one that claims too much.
fn open(path: &Path) -> Result<(Format, File, Header, Orientation), String> {
    // A device could be read for ever.
    let metadata = path.metadata().map_err(text)?;
    if !metadata.is_file() {
        return Err(format!("it is {}", if metadata.is_dir() { "a folder" } else { "not a regular file" }));
    }
    let file = File::open(path).map_err(text)?;
    let (format, header) = match from_start(&file)?.fill_buf().map_err(text)? {
        [0x89, b'P', b'N', b'G', ..] => (Format::Png, png::header(from_start(&file)?)?),
        [0xff, 0xd8, ..] => (Format::Jpeg, jpeg::header(from_start(&file)?)?),
        [] => return Err("it is empty".into()),
        _ => return Err("it is neither a PNG nor a JPEG".into()),
    };

    let pixels = header.height as f64 * header.width as f64;
    let claim = format!("its header claims {} x {} pixels", header.width, header.height);
    if pixels > MAX_PIXELS as f64 {
        return Err(format!("{claim}, and an image may have {MAX_PIXELS}"));
    } else if pixels > header.most_pixels_per_byte * metadata.len() as f64 {
        return Err(format!("{claim}, which its {} bytes cannot hold", metadata.len()));
    }
    let orientation = Orientation::of(from_start(&file)?);
    Ok((format, file, header, orientation))
}

fn from_start(mut file: &File) -> Result<BufReader<&File>, String> {
    file.rewind().map_err(text)?;
    Ok(BufReader::new(file))
}

/// Zeroed bytes, or an error where `vec!` would abort.
fn buffer(len: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| format!("there is not enough memory for its {len} bytes of pixels"))?;
    bytes.resize(len, 0);
    Ok(bytes)
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

fn bad_file(path: &Path, cause: String) -> Error {
    Error::input(cause).about(format_args!("cannot use {}", path.display()))
}
