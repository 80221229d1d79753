//! IDX, the format of MNIST's files: two zero bytes, a type, the number of dimensions, their extents, and the elements.

use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use lesson::{Error, Result};

const UNSIGNED_BYTES: u8 = 8;
/// A packed file may unpack to no more than this.
pub const MOST_BYTES: u64 = 1 << 32;

/// The contents of a file that may be packed by gzip. Its name is no guide, since browsers unpack and keep the name.
pub fn unpack(bytes: Vec<u8>) -> std::io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut unpacked = Vec::new();
    MultiGzDecoder::new(&bytes[..]).take(MOST_BYTES).read_to_end(&mut unpacked).map(|_| unpacked)
}

/// The extents and the elements of an array of bytes with `N` dimensions, which holds `what`.
pub fn read<const N: usize>(path: &Path, what: &str) -> Result<([usize; N], Vec<u8>)> {
    let wrong = |problem: String| Error::input(format!("{} {problem}", path.display()));
    let stored = std::fs::read(path).map_err(|cause| wrong(format!("cannot be read: {cause}")))?;
    let mut bytes = unpack(stored).map_err(|cause| wrong(format!("is truncated or damaged: {cause}")))?;
    let header = 4 + 4 * N;
    match bytes[..] {
        [0, 0, UNSIGNED_BYTES, dimensions, ..] if usize::from(dimensions) != N => {
            return Err(wrong(format!("has {dimensions} dimensions, and {what} have {N}")));
        }
        [0, 0, UNSIGNED_BYTES, ..] if bytes.len() >= header => {}
        [] | [0] | [0, 0] | [0, 0, UNSIGNED_BYTES, ..] => return Err(wrong("is truncated inside its header".into())),
        _ => return Err(wrong("is not an IDX file of unsigned bytes".into())),
    }
    let extents: [usize; N] = std::array::from_fn(|axis| u32::from_be_bytes(bytes.as_chunks().0[1 + axis]) as usize);
    let (promised, present) = (extents.iter().map(|&extent| extent as u128).product::<u128>(), bytes.len() - header);
    if promised != present as u128 {
        let fault = if promised > present as u128 { "is truncated" } else { "is too long" };
        return Err(wrong(format!("{fault}: its header promises {promised} bytes of {what}, and it has {present}")));
    }
    bytes.drain(..header);
    Ok((extents, bytes))
}
