//! PNG, through the `png` crate.

use std::io::{BufRead, ErrorKind, Seek};

use png::{Decoder, DecodingError, Reader, Transformations};

use super::{Header, TRUNCATED, buffer};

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
