//! Linking pieces of PTX, and the logs that loading and linking write.
//!
//! The "cubin" that a link returns is its inputs joined into one string, which only this driver can load.

use std::ffi::CString;

use super::module::{ptx_in, read_file};
use super::{Handle, In, Out, Refusal, Result, Status, Text, driver};

/// Stands between the pieces. It is ASCII's record separator, which PTX never holds.
pub(crate) const SEPARATOR: &str = "\x1e";

/// The `CUjitInputType` of an archive.
const LIBRARY: u32 = 4;

// The values of `CUjit_option` that give a log's buffer. The option after each gives its size.
const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

/// What the emulator takes from a list of `CUjit_option`: the rest only tune machine code.
pub(crate) struct JitOptions {
    error_log: Option<Log>,
}

struct Log {
    buffer: Out<u8>,
    capacity: usize,
    length: Out<usize>,
}

// SAFETY: the caller keeps its logs valid until it destroys the link, whichever thread it goes on in.
unsafe impl Send for Log {}

impl Log {
    fn write(&self, text: &str) {
        // SAFETY: the caller gave this capacity with this buffer.
        self.length.set_if_wanted(unsafe { self.buffer.set_text(text, self.capacity) });
    }
}

impl JitOptions {
    /// Reads the options, and empties the logs.
    pub fn read(count: u32, options: In<u32>, values: Out<usize>) -> Result<Self> {
        // SAFETY: both arrays have `count` elements.
        let pairs = (0..count as usize).map(|index| unsafe { Ok((options.at(index)?, values.at(index))) });
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let value_of = |wanted| pairs.iter().find(|(option, _)| *option == wanted).map(|(_, value)| *value);
        let empty_log = |option| {
            let (Some(buffer), Some(length)) = (value_of(option), value_of(option + 1)) else { return Ok(None) };
            // SAFETY: a log's value is a pointer to its bytes.
            let buffer = unsafe { buffer.cast::<Out<u8>>() }.get()?;
            let log = Log { buffer, capacity: length.get()? as u32 as usize, length };
            log.write("");
            Ok::<_, Refusal>(Some(log))
        };
        empty_log(INFO_LOG)?;
        Ok(Self { error_log: empty_log(ERROR_LOG)? })
    }

    /// Passes `result` on, with a failure's reason written to the error log.
    pub fn log<T>(&self, result: Result<T>) -> Result<T> {
        if let (Err(Refusal { reason: Some(reason), .. }), Some(log)) = (&result, &self.error_log) {
            log.write(reason);
        }
        result
    }
}

pub(crate) struct Link {
    options: JitOptions,
    pieces: Vec<String>,
    /// The caller may read it until the link is destroyed.
    image: CString,
}

fn add(link: Handle, kind: u32, input: &[u8], name: &str) -> Result {
    let mut driver = driver()?;
    let link = driver.links.find_mut(link)?;
    // The emulator has the device runtime built in.
    let is_runtime = || name.contains("cudadevrt") || input.windows(8).any(|word| word == b"cudaCDP2");
    if kind == LIBRARY && is_runtime() {
        return Ok(());
    }
    link.options.log(ptx_in(input)).map(|ptx| link.pieces.push(ptx))
}

entry_points!(
    fn cuLinkCreate_v2(count: u32, options: In<u32>, values: Out<usize>, link: Out<Handle>) -> Result {
        let mut driver = driver()?;
        driver.current()?;
        let options = JitOptions::read(count, options, values)?;
        link.set_with(|| Ok(driver.links.add(Link { options, pieces: Vec::new(), image: CString::default() })))
    }

    fn cuLinkAddData_v2(link: Handle, kind: u32, data: In<u8>, bytes: usize, name: Text) -> Result {
        // SAFETY: the caller gave `bytes` as the data's size.
        add(link, kind, unsafe { data.bytes(bytes) }?, &name.get().unwrap_or_default())
    }

    fn cuLinkAddFile_v2(link: Handle, kind: u32, path: Text) -> Result {
        add(link, kind, &read_file(&path)?, &path.get()?)
    }

    fn cuLinkComplete(link: Handle, image: Out<usize>, bytes: Out<usize>) -> Result {
        let mut driver = driver()?;
        let joined = driver.links.find(link)?.pieces.join(SEPARATOR);
        // A trial load finds undefined functions now, when a linker would.
        let trial = driver.load(Handle::NULL, joined.as_bytes()).and_then(|module| driver.unload(module));
        let link = driver.links.find_mut(link)?;
        link.options.log(trial)?;
        link.image = CString::new(joined).map_err(|_| Status::INVALID_PTX)?;
        bytes.set_if_wanted(link.image.as_bytes_with_nul().len());
        image.set(link.image.as_ptr() as usize)
    }

    fn cuLinkDestroy(link: Handle) -> Result {
        driver()?.links.take(link).map(drop)
    }
);
