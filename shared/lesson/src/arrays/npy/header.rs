//! The start of a `.npy` file: a magic string, a version, and a Python dictionary that describes the array.

use std::io::Read;

use crate::element::ElementType::{self, *};
use crate::figures;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// A plain array's dictionary takes about a hundred bytes.
const LONGEST_DICTIONARY: u64 = 1 << 20;

#[rustfmt::skip]
const TYPE_CODES: [(&str, ElementType); 14] = [
    ("f2", F16), ("f4", F32), ("f8", F64),
    ("i1", I8), ("i2", I16), ("i4", I32), ("i8", I64),
    ("u1", U8), ("u2", U16), ("u4", U32), ("u8", U64), ("b1", U8),
    ("c8", F32), ("c16", F64),
];

/// What the elements of a `.npy` file are, whatever their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NpyKind {
    /// They are read as 0 and 1.
    Boolean,
    /// Signed or not.
    Integer,
    /// Real numbers.
    Float,
    /// They are read as pairs of floats, in one more dimension.
    Complex,
}

#[derive(Debug)]
pub(super) struct Header {
    pub kind: NpyKind,
    pub element: ElementType,
    /// Whether the bytes of an element are in the opposite order to this machine's.
    pub swapped: bool,
    pub shape: Vec<usize>,
    pub data_bytes: usize,
    fortran_order: bool,
}

impl Header {
    /// Reads the header of a file of `file_bytes`, and makes sure that the file is as long as it claims.
    pub fn read(file: &mut dyn Read, file_bytes: u64) -> Result<Self, String> {
        let mut consumed = 0;
        let mut take = |count: u64| {
            let mut bytes = Vec::new();
            consumed += file.take(count).read_to_end(&mut bytes).map_err(|error| error.to_string())? as u64;
            Ok::<_, String>(bytes)
        };
        let cut_short = || "it is truncated, inside its header".to_owned();
        let length_bytes = match take(8)?.as_slice() {
            [] => return Err("it is empty".into()),
            [b'P', b'K', ..] => return Err("it is a zip or .npz archive; save one array with numpy.save".into()),
            start if !MAGIC.starts_with(&start[..start.len().min(MAGIC.len())]) => {
                return Err("it is not a .npy file; save the array with numpy.save".into());
            }
            [_, _, _, _, _, _, 1, _] => 2,
            [_, _, _, _, _, _, 2 | 3, _] => 4,
            [_, _, _, _, _, _, major, minor] => return Err(format!(".npy version {major}.{minor} is unknown")),
            _ => return Err(cut_short()),
        };
        let length = take(length_bytes)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
        if 8 + length_bytes + length > file_bytes {
            return Err(cut_short());
        } else if length > LONGEST_DICTIONARY {
            return Err(format!("its header claims to be {length} bytes long"));
        }
        let header = Self::parse(&String::from_utf8_lossy(&take(length)?))?;
        let (needed, held) = (header.data_bytes, file_bytes.saturating_sub(consumed));
        if held < needed as u64 {
            let (shape, name) = (figures::size(&header.shape), header.element.name());
            return Err(format!("it is truncated: {shape} {name} values take {needed} bytes, and it has {held}"));
        }
        Ok(header)
    }

    fn parse(dictionary: &str) -> Result<Self, String> {
        let dictionary: String = dictionary.replace('"', "'").split_whitespace().collect();
        let damaged = |key| format!("its header has no valid '{key}'");
        let value = |key| dictionary.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or_else(|| damaged(key));
        let between = |key, open, close| {
            let inside = value(key)?.strip_prefix(open).and_then(|rest| rest.split_once(close));
            inside.map(|(inside, _)| inside).ok_or_else(|| damaged(key))
        };

        if value("descr")?.starts_with('[') {
            return Err("it holds records with named fields; save one field as a plain array".into());
        }
        let descr = between("descr", '\'', '\'')?;
        let code = descr.trim_start_matches(['<', '>', '|', '=']);
        let Some(&(_, element)) = TYPE_CODES.iter().find(|(known, _)| *known == code) else {
            return Err(format!("it holds values of type {descr:?}; save float16, 32 or 64, integers or booleans"));
        };
        let kind = match &code[..1] {
            "b" => NpyKind::Boolean,
            "c" => NpyKind::Complex,
            "f" => NpyKind::Float,
            _ => NpyKind::Integer,
        };
        let fortran_order = match value("fortran_order")? {
            text if text.starts_with("True") => true,
            text if text.starts_with("False") => false,
            _ => return Err(damaged("fortran_order")),
        };
        // Python 2 wrote an L after long integers.
        let extents = between("shape", '(', ')')?.split_terminator(',').map(|text| text.trim_end_matches('L').parse());
        let mut shape: Vec<usize> = extents.collect::<Result<_, _>>().map_err(|_| damaged("shape"))?;
        shape.extend((kind == NpyKind::Complex).then_some(2));
        let data_bytes = shape.iter().try_fold(element.size(), |bytes, &extent| bytes.checked_mul(extent));
        let data_bytes =
            data_bytes.ok_or_else(|| format!("its header claims an impossible shape, {}", figures::size(&shape)))?;
        let swapped = descr.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' });
        Ok(Self { kind, element, swapped, shape, data_bytes, fortran_order })
    }

    /// Where the element with this row-major index lies in the data.
    pub fn place_of(&self, index: usize) -> usize {
        if !self.fortran_order {
            return index;
        }
        // A complex number's two parts are neighbours in either order.
        let (parts, rank) =
            if self.kind == NpyKind::Complex { (2, self.shape.len() - 1) } else { (1, self.shape.len()) };
        let (part, mut index, mut place) = (index % parts, index / parts, 0);
        for extent in self.shape[..rank].iter().rev() {
            (index, place) = (index / extent, place * extent + index % extent);
        }
        place * parts + part
    }
}

/// A version 1.0 header, padded as NumPy pads it.
pub(super) fn encode(shape: &[usize], element: ElementType) -> Vec<u8> {
    let code = TYPE_CODES.iter().find(|(_, known)| *known == element).map_or("", |(code, _)| code);
    encode_code(shape, code)
}

/// The same, for the type that NumPy calls `code`.
pub(super) fn encode_code(shape: &[usize], code: &str) -> Vec<u8> {
    let order = match code {
        "i1" | "u1" => '|',
        _ if cfg!(target_endian = "little") => '<',
        _ => '>',
    };
    let extents = figures::size(shape).replace('x', ", ") + if shape.len() == 1 { "," } else { "" };
    let dictionary = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({extents}), }}");
    let prefix = MAGIC.len() + 4;
    let length = (prefix + dictionary.len() + 1).next_multiple_of(64) - prefix;
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), format!("{dictionary:0$}\n", length - 1).as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    fn read(bytes: &[u8]) -> Result<Header, String> {
        Header::read(&mut &*bytes, bytes.len() as u64)
    }

    #[test]
    fn other_writers_spelling_is_accepted() {
        let header = Header::parse("{\"shape\":(3L,4L),\"fortran_order\" : False,\"descr\":\"=i2\"}").unwrap();
        assert_eq!((header.element, header.shape, header.swapped), (I16, vec![3, 4], false));
    }

    #[test]
    fn every_truncation_is_called_one() {
        let file = [encode(&[2, 3], F32), vec![0; 24]].concat();
        assert_eq!(read(&file).unwrap().shape, [2, 3]);
        (1..file.len()).for_each(|len| assert!(read(&file[..len]).unwrap_err().contains("truncated"), "{len}"));
    }

    #[test]
    fn a_damaged_header_never_claims_more_than_the_file_holds() {
        let random = Random::new(0, "damage");
        for trial in 0..20_000 {
            let mut file = [encode(&[2, 3], F32), vec![0; 24]].concat();
            let [place, byte, ..] = random.bits(trial).to_le_bytes();
            file[usize::from(place) % 80] = byte;
            assert!(read(&file).ok().is_none_or(|header| header.data_bytes < file.len()));
        }
    }
}
