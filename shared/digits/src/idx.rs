//! IDX, the format of MNIST's files: two zero bytes, a type, the number of dimensions, their extents, and the elements.

use std::path::Path;

use application::files::unpack;
use lesson::{Error, Result};

const UNSIGNED_BYTES: u8 = 8;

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
