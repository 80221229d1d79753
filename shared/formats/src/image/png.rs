//! PNG, through the `png` crate.

use std::io::{BufRead, ErrorKind, Seek};

use png::{ColorType, Compression, Decoder, DecodingError, Encoder, Reader, Transformations};

use super::{Header, TRUNCATED, buffer, text};

/// Deflate's best: a run of 258 bytes in two bits.
const MOST_COMPRESSION: f64 = 1032.0;

pub(super) fn header(file: impl BufRead + Seek) -> Result<Header, String> {
    let reader = start(file)?;
    let info = reader.info();
    Ok(Header {
        height: info.height as usize,
        width: info.width as usize,
        channels: reader.output_color_type().0.samples(),
        most_pixels_per_byte: MOST_COMPRESSION * 8.0 / info.bits_per_pixel() as f64,
    })
}

pub(super) fn samples(file: impl BufRead + Seek) -> Result<Vec<u8>, String> {
    let mut reader = start(file)?;
    let mut samples = buffer(reader.output_buffer_size().unwrap_or(usize::MAX))?;
    let frame = reader.next_frame(&mut samples).map_err(cause)?;
    samples.truncate(frame.buffer_size());
    Ok(samples)
}

pub(super) fn encode(samples: &[u8], [height, width, channels]: [usize; 3]) -> Result<Vec<u8>, String> {
    let colours = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    let colour = colours.into_iter().find(|colour| colour.samples() == channels);
    let extent = |pixels| i32::try_from(pixels).map(i32::unsigned_abs).map_err(|_| "it is too large for a PNG");
    let mut contents = Vec::new();
    let mut encoder = Encoder::new(&mut contents, extent(width)?, extent(height)?);
    encoder.set_color(colour.ok_or("a PNG has one to four channels")?);
    encoder.set_compression(Compression::Fast);
    let mut writer = encoder.write_header().map_err(text)?;
    writer.write_image_data(samples).map_err(text)?;
    writer.finish().map_err(text)?;
    Ok(contents)
}

fn start<R: BufRead + Seek>(file: R) -> Result<Reader<R>, String> {
    let mut decoder = Decoder::new(file);
    // Palettes and narrow samples are expanded, and 16-bit samples keep their high byte.
    decoder.set_transformations(Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.read_info().map_err(cause)
}

fn cause(error: DecodingError) -> String {
    match error {
        DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => TRUNCATED.into(),
        DecodingError::LimitsExceeded => "its header claims more than a PNG's decoder may allocate".into(),
        error => format!("it is a damaged PNG: {error}"),
    }
}
