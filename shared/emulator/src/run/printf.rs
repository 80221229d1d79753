//! Device `printf`. As with a GPU, the host's C library formats the numbers.

use std::ffi::CString;

use super::Fallible;
use super::interpreter::Interpreter;
use crate::isa::Type;

/// Text past this is dropped, as a GPU drops what does not fit its buffer.
const MAX_PRINTED_BYTES: usize = 16 << 20;
const MAX_FIELD_BYTES: usize = 4096;

/// One lane's arguments, each at a multiple of its own size.
struct Arguments {
    lane: usize,
    next: u64,
    count: u64,
}

impl Interpreter<'_> {
    /// The bytes up to the first zero, at most `limit` of them.
    pub(super) fn read_string(&mut self, lane: usize, address: u64, limit: usize) -> Fallible<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            match self.load_one(lane, address.wrapping_add(bytes.len() as u64), Type::Unsigned(8))? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }

    /// Returns how many arguments were used.
    pub(super) fn printf(&mut self, lane: usize, format: u64, arguments: u64) -> Fallible<u64> {
        let format = self.read_string(lane, format, usize::MAX)?;
        let mut arguments = Arguments { lane, next: arguments, count: 0 };
        let (mut text, mut rest) = (Vec::new(), &format[..]);
        while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
            text.extend(&rest[..start]);
            rest = &rest[start..];
            let end = 1 + rest[1..].iter().take_while(|byte| b"-+ #0123456789.*hlzjt".contains(byte)).count();
            let Some(&conversion) = rest.get(end) else { break };
            text.extend(
                self.format_field(&rest[1..end], conversion, &mut arguments)?.unwrap_or_else(|| rest[..=end].to_vec()),
            );
            rest = &rest[end + 1..];
        }
        text.extend(rest);

        self.worker.printed_bytes += text.len();
        if self.worker.printed_bytes <= MAX_PRINTED_BYTES {
            self.worker.harvest.printed.push((self.block.index, String::from_utf8_lossy(&text).into_owned()));
        }
        Ok(arguments.count)
    }

    fn next_argument(&mut self, arguments: &mut Arguments, ty: Type) -> Fallible<u64> {
        let size = ty.bytes() as u64;
        let address = arguments.next.wrapping_add(size - 1) / size * size;
        (arguments.next, arguments.count) = (address.wrapping_add(size), arguments.count + 1);
        self.load_one(arguments.lane, address, ty)
    }

    /// The text of one `%` field, or `None` if it is not valid.
    fn format_field(&mut self, options: &[u8], conversion: u8, arguments: &mut Arguments) -> Fallible<Option<Vec<u8>>> {
        let (mut layout, mut bits) = (String::new(), 32);
        for &option in options {
            match option {
                b'*' => layout += &(self.next_argument(arguments, Type::S32)? as i32).to_string(),
                b'h' => bits = (bits / 2).max(8),
                b'l' | b'z' | b'j' | b't' => bits = 64,
                _ => layout.push(option.into()),
            }
        }
        // Only flags, a width and a precision may reach the C library, and none so large that it takes long.
        let sizes = layout.trim_start_matches(['-', '+', ' ', '#', '0']);
        let (width, precision) =
            sizes.split_once('.').map_or((sizes, None), |(width, precision)| (width, Some(precision)));
        let size = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_digit()) && digits.len() <= 4;
        if !size(width) || !size(precision.unwrap_or("")) {
            return Ok(None);
        }
        let mut field = vec![0u8; MAX_FIELD_BYTES];
        macro_rules! format_with {
            ($length:literal, $value:expr) => {{
                let value = $value;
                let format = CString::new(format!("%{layout}{}{}", $length, conversion as char)).unwrap_or_default();
                // SAFETY: the format has one conversion, of the type of `value`, and the buffer's length is given.
                unsafe { libc::snprintf(field.as_mut_ptr().cast(), field.len(), format.as_ptr(), value) }
            }};
        }
        let passed = Type::Bits(bits.max(32));
        let length = match conversion {
            b'%' => return Ok(Some(vec![b'%'])),
            b'd' | b'i' => format_with!("ll", Type::Signed(bits).extend(self.next_argument(arguments, passed)?) as i64),
            b'u' | b'o' | b'x' | b'X' => {
                format_with!("ll", Type::Unsigned(bits).extend(self.next_argument(arguments, passed)?))
            }
            b'c' => format_with!("", self.next_argument(arguments, Type::S32)? as i32),
            b'p' => format_with!("", self.next_argument(arguments, Type::B64)? as *const u8),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                format_with!("", f64::from_bits(self.next_argument(arguments, Type::F64)?))
            }
            b's' => {
                let limit = precision.map_or(MAX_FIELD_BYTES, |digits| digits.parse().unwrap_or(0));
                let string = match self.next_argument(arguments, Type::B64)? {
                    0 => b"(null)".to_vec(),
                    address => self.read_string(arguments.lane, address, limit)?,
                };
                let string = CString::new(string).unwrap_or_default();
                format_with!("", string.as_ptr())
            }
            _ => return Ok(None),
        };
        field.truncate(usize::try_from(length).unwrap_or(0).min(MAX_FIELD_BYTES - 1));
        Ok(Some(field))
    }
}
