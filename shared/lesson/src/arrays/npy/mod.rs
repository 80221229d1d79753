//! NumPy's `.npy` files, in and out.

mod header;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use header::Header;
pub use header::NpyKind;

use crate::element::{self, Element, ElementType, Numeric};
use crate::{Error, Result, figures, memory, parallel};

/// The shape of the array in a `.npy` file, once the file is known to hold all of it.
pub fn shape(path: &Path) -> Result<Vec<usize>> {
    match header_of(path)? {
        Header { kind: NpyKind::Complex, .. } => {
            Err(bad_file(path, "it holds complex numbers; save float16, 32 or 64, integers or booleans".into()))
        }
        header => Ok(header.shape),
    }
}

/// As [`shape`], for a batch of signals: batch × points × 2. Complex numbers are their own last dimension, and one
/// signal of them is a batch.
pub fn complex_shape(path: &Path) -> Result<Vec<usize>> {
    let Header { kind, shape, .. } = header_of(path)?;
    Ok(if kind == NpyKind::Complex && shape.len() == 2 { [&[1], &shape[..]].concat() } else { shape })
}

/// What a `.npy` file's elements are.
pub fn kind(path: &Path) -> Result<NpyKind> {
    Ok(header_of(path)?.kind)
}

/// Whether a file starts as a `.npy` file does, or else is named as one.
pub fn is_npy(path: &Path) -> bool {
    let mut start = [0; header::MAGIC.len()];
    let was_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    (was_read && start == header::MAGIC) || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy"))
}

/// The row-major elements of a `.npy` file that has this shape.
pub fn values<T: Element>(path: &Path, shape: &[usize]) -> Result<Vec<T>> {
    let bytes = shape.iter().map(|&extent| extent as f64).product::<f64>() * (size_of::<T>() + size_of::<f64>()) as f64;
    memory::check_host(&path.display().to_string(), bytes)?;
    let mut values = vec![T::default(); shape.iter().product()];
    read(path, shape, T::TYPE, element::as_bytes_mut(&mut values)).map(|()| values)
}

fn header_of(path: &Path) -> Result<Header> {
    open(path).map(|(header, _)| header).map_err(|cause| bad_file(path, cause))
}

/// Reads an array of this shape into `values`, row-major and as `element`s. Dimensions of 1 may be left out.
pub(crate) fn read(path: &Path, shape: &[usize], element: ElementType, values: &mut [u8]) -> Result<()> {
    let read = |values| {
        let (header, mut file) = open(path)?;
        let matters = |extent: &&usize| **extent != 1;
        if !header.shape.iter().filter(matters).eq(shape.iter().filter(matters)) {
            return Err(format!(
                "its shape is {}, and {} is needed",
                figures::size(&header.shape),
                figures::size(shape)
            ));
        }
        let mut data = vec![0; header.data_bytes];
        file.read_exact(&mut data).map_err(|error| error.to_string())?;
        convert(&header, &data, element, values)
    };
    read(values).map_err(|cause| bad_file(path, cause))
}

/// Writes a row-major array. NumPy has no `bf16`, so that is written as `f32`.
pub fn write(file: &mut dyn Write, shape: &[usize], element: ElementType, values: &[u8]) -> io::Result<()> {
    if element == ElementType::BF16 {
        let wide: Vec<f32> = element::from_bytes::<half::bf16>(values).iter().map(|x| x.to_f32()).collect();
        return write(file, shape, ElementType::F32, element::as_bytes(&wide));
    }
    file.write_all(&header::encode(shape, element))?;
    file.write_all(values)
}

/// The contents of a file of `complex64`, from `f32`s whose last dimension is the two parts.
pub(crate) fn encode_complex(values: &[u8], shape: &[usize], _: &Path) -> Result<Vec<u8>> {
    Ok([&header::encode_code(&shape[..shape.len() - 1], "c8"), values].concat())
}

fn bad_file(path: &Path, cause: String) -> Error {
    Error::input(cause).about(format_args!("cannot use {}", path.display()))
}

/// Reads the header, and leaves the file at the start of the data.
fn open(path: &Path) -> Result<(Header, File), String> {
    // A device could be read for ever.
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err(format!("it is {}", if metadata.is_dir() { "a folder" } else { "not a regular file" }));
    }
    let mut file = File::open(path).map_err(|error| error.to_string())?;
    Ok((Header::read(&mut file, metadata.len())?, file))
}

fn convert(header: &Header, data: &[u8], element: ElementType, values: &mut [u8]) -> Result<(), String> {
    const CHUNK: usize = 1 << 16;
    let size = header.element.size();
    let number = |index: usize| {
        let mut raw = [0; 8];
        raw[..size].copy_from_slice(&data[header.place_of(index) * size..][..size]);
        if header.swapped {
            raw[..size].reverse();
        }
        header.element.read(&raw)
    };
    let first_misfit = AtomicUsize::new(usize::MAX);
    parallel::for_chunks(values, CHUNK * element.size(), |chunk_number, chunk| {
        for (index, value) in (chunk_number * CHUNK..).zip(chunk.chunks_mut(element.size())) {
            if element.write(number(index), value).is_none() {
                first_misfit.fetch_min(index, Ordering::Relaxed);
                return;
            }
        }
    });
    match first_misfit.into_inner() {
        usize::MAX => Ok(()),
        index => {
            let place = element::coordinates(index, &header.shape);
            Err(format!("element {place:?} is {}, which does not fit in {}", number(index), element.name()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load<T: Element>(header: &str, data: &[u8], shape: &[usize]) -> Result<Vec<T>> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&crate::testing::npy_bytes(header, data)).unwrap();
        let mut values = vec![T::default(); shape.iter().product()];
        read(file.path(), shape, T::TYPE, element::as_bytes_mut(&mut values)).map(|()| values)
    }

    #[test]
    fn fortran_order_is_undone_in_three_dimensions() {
        let header = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3, 2), }";
        let values = load::<i32>(header, &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11], &[2, 3, 2]).unwrap();
        assert_eq!(values, (0..12).collect::<Vec<_>>());
    }

    #[test]
    fn a_complex_numbers_parts_stay_together_in_fortran_order() {
        let data = [0.0, 1.0, 4.0, 5.0, 2.0, 3.0, 6.0, 7.0].map(f64::to_be_bytes).concat();
        let values = load::<u8>("{'descr': '>c16', 'fortran_order': True, 'shape': (2, 2), }", &data, &[2, 2, 2]);
        assert_eq!(values.unwrap(), [0, 1, 2, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn a_value_that_does_not_fit_is_named() {
        let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (2,), }";
        let data = |x: f64| [1.0, x].map(f64::to_le_bytes).concat();
        assert_eq!(load::<u8>(header, &data(255.0), &[2]).unwrap(), [1, 255]);
        for x in [256.0, -1.0, 0.5, f64::NAN, f64::INFINITY] {
            assert!(load::<u8>(header, &data(x), &[2]).unwrap_err().to_string().contains("element [1] is"), "{x}");
        }
        assert_eq!(load::<f32>(header, &data(f64::INFINITY), &[2]).unwrap(), [1.0, f32::INFINITY]);
        assert!(
            load::<f32>(header, &data(1e300), &[2])
                .unwrap_err()
                .to_string()
                .ends_with("1e300, which does not fit in f32")
        );
    }

    #[test]
    fn what_is_written_is_what_numpy_writes() {
        let mut file = Vec::new();
        write(&mut file, &[1], ElementType::BF16, &half::bf16::from_f32(1.5).to_ne_bytes()).unwrap();
        let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }");
        assert_eq!(file, [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &1.5_f32.to_le_bytes()].concat());
    }
}
