//! A kernel file, and how to compile it.

use std::hash::{Hash, Hasher};

use cudarc::driver::CudaContext;

use crate::{Float, Result, kernel};

const MAX_DEFINES: usize = 24;

/// The device headers that every kernel may `#include`.
pub const SHARED_HEADERS: &[SourceFile] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// A source file that is part of the binary, so that an installed program needs no checkout.
#[derive(Clone, Copy, Debug, Eq)]
pub struct SourceFile {
    /// The file's name, without a folder.
    pub name: &'static str,
    /// Its contents.
    pub text: &'static str,
}

impl SourceFile {
    /// A file of this name and text.
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self { name, text }
    }
}

impl PartialEq for SourceFile {
    // Every launch looks its kernel up, and nearly always with the very same text.
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && (std::ptr::eq(self.text, other.text) || self.text == other.text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hardware {
    AtLeast(u32, u32),
    Exactly(u32, u32),
}

/// One kernel file, and how to compile it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program {
    file: SourceFile,
    entry: Option<&'static str>,
    headers: &'static [SourceFile],
    flags: &'static [&'static str],
    // A fixed array keeps `Program` a `Copy` constant that can still be specialised at run time.
    defines: [Option<(&'static str, i64)>; MAX_DEFINES],
    hardware: Hardware,
    launches_children: bool,
}

impl Program {
    /// Its main kernel is `extern "C"`, and named after the file: `tiled.cu` and `3_tiled.cu` hold `tiled`.
    pub const fn new(file: SourceFile) -> Self {
        Self {
            file,
            entry: None,
            headers: &[],
            flags: &[],
            defines: [None; MAX_DEFINES],
            hardware: Hardware::AtLeast(0, 0),
            launches_children: false,
        }
    }

    /// Names its main kernel, if that differs from the file's name.
    pub const fn entry(self, kernel: &'static str) -> Self {
        Self { entry: Some(kernel), ..self }
    }

    /// Gives the headers that it includes, beyond the shared ones.
    pub const fn headers(self, headers: &'static [SourceFile]) -> Self {
        Self { headers, ..self }
    }

    /// Gives flags for the compiler, such as `--use_fast_math`.
    pub const fn flags(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }

    /// Defines a macro, as `-Dname=value` does.
    ///
    /// # Panics
    /// Past 24; put further ones in [`flags`](Self::flags).
    pub const fn define(mut self, name: &'static str, value: i64) -> Self {
        let mut free = 0;
        while self.defines[free].is_some() {
            free += 1;
            assert!(free < MAX_DEFINES, "a program takes at most 24 defines");
        }
        self.defines[free] = Some((name, value));
        self
    }

    /// Compiles it with `T` as the `Float` of `floats.cuh`. That takes one of its defines.
    pub const fn of_type<T: Float>(self) -> Self {
        self.define("FLOAT", T::CODE)
    }

    /// Refuses a device below this compute capability.
    pub const fn needs(self, major: u32, minor: u32) -> Self {
        Self { hardware: Hardware::AtLeast(major, minor), ..self }
    }

    /// Compiles it with the instructions that only this compute capability has (`9, 0` is `sm_90a`), and refuses
    /// any other.
    pub const fn only_on(self, major: u32, minor: u32) -> Self {
        Self { hardware: Hardware::Exactly(major, minor), ..self }
    }

    /// Lets its kernels launch others: it is compiled as relocatable code, and linked with the device runtime.
    pub const fn launching_children(self) -> Self {
        Self { launches_children: true, ..self }
    }

    pub(crate) fn launches_children(&self) -> bool {
        self.launches_children
    }

    /// Its file.
    pub const fn file(&self) -> SourceFile {
        self.file
    }

    /// Whether `context`'s device has the hardware that it needs.
    pub fn runs_on(&self, context: &CudaContext) -> Result<bool> {
        Ok(self.unmet_need(kernel::compute_capability(context)?).is_none())
    }

    /// Its main kernel.
    pub fn entry_name(&self) -> &'static str {
        self.entry.unwrap_or_else(|| self.file_stem())
    }

    /// The oldest compute capability that it runs on.
    pub fn least_capability(&self) -> (u32, u32) {
        let (Hardware::AtLeast(major, minor) | Hardware::Exactly(major, minor)) = self.hardware;
        (major, minor)
    }

    /// Why it cannot run on a device of this compute capability.
    pub fn unmet_need(&self, device: (u32, u32)) -> Option<String> {
        let (major, minor) = self.least_capability();
        let or_later = match self.hardware {
            Hardware::AtLeast(..) if device < (major, minor) => " or later",
            Hardware::Exactly(..) if device != (major, minor) => "",
            _ => return None,
        };
        Some(format!(
            "needs compute capability {major}.{minor}{or_later}, and this device has {}.{}",
            device.0, device.1
        ))
    }

    /// What to compile: its own file, or `replacement` with the same headers and flags.
    pub fn source(&self, replacement: Option<&toolkit::Source>) -> toolkit::Source {
        let mut source = replacement.cloned().unwrap_or_else(|| toolkit::Source::new(self.file.name, self.file.text));
        for header in self.all_headers() {
            source = source.header(header.name, header.text);
        }
        for flag in self.flags {
            source = source.flag(*flag);
        }
        for (name, value) in self.defines.iter().flatten() {
            source = source.flag(format!("-D{name}={value}"));
        }
        if self.launches_children {
            source = source.relocatable();
        }
        if matches!(self.hardware, Hardware::Exactly(..)) { source.arch_specific() } else { source }
    }

    pub(crate) fn all_headers(&self) -> impl Iterator<Item = &'static SourceFile> {
        SHARED_HEADERS.iter().chain(self.headers)
    }

    /// Its file's name, less a leading number and the ending.
    pub fn file_stem(&self) -> &'static str {
        let stem = self.file.name.rsplit_once('.').map_or(self.file.name, |(stem, _)| stem);
        match stem.split_once('_') {
            Some((number, rest)) if number.bytes().all(|byte| byte.is_ascii_digit()) => rest,
            _ => stem,
        }
    }
}

impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.file.name, self.flags).hash(state);
        self.defines.iter().flatten().for_each(|(_, value)| value.hash(state));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(file: &'static str) -> Program {
        Program::new(SourceFile::new(file, ""))
    }

    #[test]
    fn hardware_needs_are_a_floor_or_an_exact_match() {
        let runs =
            |program: Program| [(7, 5), (8, 0), (9, 0), (10, 0)].map(|device| program.unmet_need(device).is_none());
        assert_eq!(runs(program("a.cu")), [true; 4]);
        assert_eq!(runs(program("a.cu").needs(8, 0)), [false, true, true, true]);
        assert_eq!(runs(program("a.cu").only_on(9, 0)), [false, false, true, false]);
    }
}
