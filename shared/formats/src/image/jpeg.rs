//! JPEG, through libjpeg-turbo's decoder in the `mozjpeg` crate.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};

use mozjpeg::{ColorSpace, Decompress};

use super::{Header, TRUNCATED, buffer, text};

/// Each block of 8 × 8 pixels takes at least one bit.
const MOST_PIXELS_PER_BYTE: f64 = 8.0 * 64.0;

pub(super) fn header(file: impl Read) -> Result<Header, String> {
    with_decoder(file, |decoder| {
        Ok(Header {
            height: decoder.height(),
            width: decoder.width(),
            channels: if decoder.color_space() == ColorSpace::JCS_GRAYSCALE { 1 } else { 3 },
            most_pixels_per_byte: MOST_PIXELS_PER_BYTE,
        })
    })
}

pub(super) fn samples(file: impl Read) -> Result<Vec<u8>, String> {
    with_decoder(file, |decoder| {
        let colours = match decoder.color_space() {
            ColorSpace::JCS_GRAYSCALE => ColorSpace::JCS_GRAYSCALE,
            ColorSpace::JCS_CMYK | ColorSpace::JCS_YCCK => ColorSpace::JCS_CMYK,
            _ => ColorSpace::JCS_RGB,
        };
        let mut started = decoder.to_colorspace(colours).map_err(text)?;
        let mut samples = buffer(started.min_flat_buffer_size())?;
        started.read_scanlines_into(&mut samples).map_err(text)?;
        Ok(if colours == ColorSpace::JCS_CMYK { cmyk_to_rgb(&samples) } else { samples })
    })
}

/// JPEG files hold inks inverted, as the light that each lets through. Black dims the other three.
fn cmyk_to_rgb(inks: &[u8]) -> Vec<u8> {
    let dim = |light: u8, black: u8| ((u32::from(light) * u32::from(black) + 127) / 255) as u8;
    inks.as_chunks().0.iter().flat_map(|&[c, m, y, k]| [c, m, y].map(|light| dim(light, k))).collect()
}

/// libjpeg has two habits to undo: it reports an error by unwinding, and it paints the rest of a cut-off file grey.
fn with_decoder<T>(
    file: impl Read,
    action: impl FnOnce(Decompress<&mut dyn BufRead>) -> Result<T, String>,
) -> Result<T, String> {
    let ran_out = Cell::new(false);
    let mut reader = BufReader::new(Watched { file, ran_out: &ran_out });
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        action(Decompress::new_reader(&mut reader as &mut dyn BufRead).map_err(text)?)
    }));
    if ran_out.get() {
        return Err(TRUNCATED.into());
    }
    outcome.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map_or("the decoder gave up", String::as_str);
        Err(format!("it is a damaged or unsupported JPEG: {}", message.trim_start_matches("libjpeg fatal error: ")))
    })
}

/// Notices a read past the end of the file.
struct Watched<'a, R> {
    file: R,
    ran_out: &'a Cell<bool>,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(bytes)?;
        self.ran_out.set(self.ran_out.get() || len == 0);
        Ok(len)
    }
}
