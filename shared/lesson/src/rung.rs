//! A rung of a lesson's ladder: one kernel file, and how to compile it.

use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::nvrtc::Ptx;

use crate::{Float, Kernel, Result, kernel};

const MAX_DEFINES: usize = 12;

/// The device headers that every kernel may `#include`.
const SHARED_HEADERS: &[SourceFile] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

pub(crate) fn is_shared_header(name: &str) -> bool {
    SHARED_HEADERS.iter().any(|header| header.name == name)
}

/// Embeds a file of the calling crate's `kernels/` folder as a [`SourceFile`].
#[macro_export]
macro_rules! source {
    ($file:literal) => {
        $crate::SourceFile::new($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $file)))
    };
}

/// Embeds a `.cu` or `.ptx` file of the calling crate's `kernels/` folder as a [`Rung`].
#[macro_export]
macro_rules! rung {
    ($file:literal) => {
        $crate::Rung::new($crate::source!($file))
    };
}

/// A source file that is part of the binary, so that an installed lesson needs no checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The file's name, without a folder.
    pub name: &'static str,
    /// Its contents.
    pub text: &'static str,
}

impl SourceFile {
    /// A file of this name and text. [`source!`](crate::source) is the usual way to make one.
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self { name, text }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hardware {
    AtLeast(u32, u32),
    Exactly(u32, u32),
}

/// One kernel file, and how to compile it. Make one with [`rung!`](crate::rung).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rung {
    file: SourceFile,
    name: Option<&'static str>,
    entry: Option<&'static str>,
    headers: &'static [SourceFile],
    flags: &'static [&'static str],
    // A fixed array keeps `Rung` a `Copy` constant that a lesson can still specialise at run time.
    defines: [Option<(&'static str, i64)>; MAX_DEFINES],
    hardware: Hardware,
    baseline: bool,
    launches_children: bool,
}

impl Rung {
    /// A rung named after its file: `3_tiled.cu` is `tiled`, and holds an `extern "C"` kernel of that name.
    pub const fn new(file: SourceFile) -> Self {
        Self {
            file,
            name: None,
            entry: None,
            headers: &[],
            flags: &[],
            defines: [None; MAX_DEFINES],
            hardware: Hardware::AtLeast(0, 0),
            baseline: false,
            launches_children: false,
        }
    }

    /// Gives it another name, for when one file serves several rungs. Its kernel's name stays as it was.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Names its main kernel, if that differs from the file's name.
    pub const fn entry(self, kernel: &'static str) -> Self {
        Self { entry: Some(kernel), ..self }
    }

    /// Gives the lesson's own headers that it includes.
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
    /// On the thirteenth; put further ones in [`flags`](Self::flags).
    pub const fn define(mut self, name: &'static str, value: i64) -> Self {
        let mut free = 0;
        while self.defines[free].is_some() {
            free += 1;
            assert!(free < MAX_DEFINES, "a rung takes at most 12 defines");
        }
        self.defines[free] = Some((name, value));
        self
    }

    /// Compiles it with `T` as the `Float` of `floats.cuh`. That takes one of its defines.
    pub const fn of_type<T: Float>(self) -> Self {
        self.define("FLOAT", T::CODE)
    }

    /// Skips it on a device below this compute capability.
    pub const fn needs(self, major: u32, minor: u32) -> Self {
        Self { hardware: Hardware::AtLeast(major, minor), ..self }
    }

    /// Compiles it with the instructions that only this compute capability has (`9, 0` is `sm_90a`), and skips it on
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

    /// Makes it the rung that the others are measured against, in a lesson that has no library to compare with.
    pub const fn baseline(self) -> Self {
        Self { baseline: true, ..self }
    }

    /// Its name in reports and for `--only`.
    pub fn name(&self) -> &'static str {
        self.name.unwrap_or_else(|| self.file_stem())
    }

    /// Its file.
    pub fn file(&self) -> SourceFile {
        self.file
    }

    /// Whether `context`'s device has the hardware that it needs.
    pub fn runs_on(&self, context: &CudaContext) -> Result<bool> {
        Ok(self.unmet_need(kernel::compute_capability(context)?).is_none())
    }

    /// Compiles it for `context`'s device and loads it. This needs no [`Run`](crate::Run), and later calls with the
    /// same context cost only a look-up, so a library function can call it before each launch.
    pub fn load(&self, context: &Arc<CudaContext>) -> Result<Kernel> {
        kernel::load_cached(self, context)
    }

    /// Only compiles it for `context`'s device, for a caller that loads the module itself.
    pub fn compile(&self, context: &CudaContext) -> Result<Ptx> {
        kernel::compile(self, None, context).map(|(image, _)| image)
    }

    pub(crate) fn entry_name(&self) -> &'static str {
        self.entry.unwrap_or_else(|| self.file_stem())
    }

    pub(crate) fn is_baseline(&self) -> bool {
        self.baseline
    }

    /// The oldest compute capability that it runs on.
    pub(crate) fn least_capability(&self) -> (u32, u32) {
        let (Hardware::AtLeast(major, minor) | Hardware::Exactly(major, minor)) = self.hardware;
        (major, minor)
    }

    /// Why it cannot run on a device of this compute capability.
    pub(crate) fn unmet_need(&self, device: (u32, u32)) -> Option<String> {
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
    pub(crate) fn source(&self, replacement: Option<&toolkit::Source>) -> toolkit::Source {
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

    fn file_stem(&self) -> &'static str {
        let stem = self.file.name.rsplit_once('.').map_or(self.file.name, |(stem, _)| stem);
        match stem.split_once('_') {
            Some((number, rest)) if number.bytes().all(|byte| byte.is_ascii_digit()) => rest,
            _ => stem,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rung(file: &'static str) -> Rung {
        Rung::new(SourceFile::new(file, ""))
    }

    #[test]
    fn the_name_is_the_files_less_its_number() {
        let names = ["3_tiled.cu", "12_tile_2d.cu", "warp_sum.ptx", "4_2d_tiles.cu"].map(|file| rung(file).name());
        assert_eq!(names, ["tiled", "tile_2d", "warp_sum", "2d_tiles"]);
        let renamed = rung("1_copy.cu").named("pinned");
        assert_eq!((renamed.name(), renamed.entry_name()), ("pinned", "copy"));
    }

    #[test]
    fn hardware_needs_are_a_floor_or_an_exact_match() {
        let runs = |rung: Rung| [(7, 5), (8, 0), (9, 0), (10, 0)].map(|device| rung.unmet_need(device).is_none());
        assert_eq!(runs(rung("a.cu")), [true; 4]);
        assert_eq!(runs(rung("a.cu").needs(8, 0)), [false, true, true, true]);
        assert_eq!(runs(rung("a.cu").only_on(9, 0)), [false, false, true, false]);
    }
}
