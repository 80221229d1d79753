//! A rung of a lesson's ladder: a kernel file, and its place in the report.

use std::sync::Arc;

use cuda_kernels_runtime::Program;
use cudarc::driver::CudaContext;
use cudarc::nvrtc::Ptx;

use crate::{Float, Kernel, Result, SourceFile, kernel};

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

/// One kernel file, and how to compile it. Make one with [`rung!`](crate::rung).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rung {
    program: Program,
    name: Option<&'static str>,
    baseline: bool,
}

impl Rung {
    /// A rung named after its file: `3_tiled.cu` is `tiled`, and holds an `extern "C"` kernel of that name.
    pub const fn new(file: SourceFile) -> Self {
        Self::of(Program::new(file))
    }

    /// A rung whose kernel lives in the library.
    pub const fn of(program: Program) -> Self {
        Self { program, name: None, baseline: false }
    }

    /// Gives it another name, for when one file serves several rungs. Its kernel's name stays as it was.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Names its main kernel, if that differs from the file's name.
    pub const fn entry(self, kernel: &'static str) -> Self {
        Self { program: self.program.entry(kernel), ..self }
    }

    /// Gives the lesson's own headers that it includes.
    pub const fn headers(self, headers: &'static [SourceFile]) -> Self {
        Self { program: self.program.headers(headers), ..self }
    }

    /// Gives flags for the compiler, such as `--use_fast_math`.
    pub const fn flags(self, flags: &'static [&'static str]) -> Self {
        Self { program: self.program.flags(flags), ..self }
    }

    /// Defines a macro, as `-Dname=value` does.
    ///
    /// # Panics
    /// Past twenty; put further ones in [`flags`](Self::flags).
    pub const fn define(self, name: &'static str, value: i64) -> Self {
        Self { program: self.program.define(name, value), ..self }
    }

    /// Compiles it with `T` as the `Float` of `floats.cuh`. That takes one of its defines.
    pub const fn of_type<T: Float>(self) -> Self {
        Self { program: self.program.of_type::<T>(), ..self }
    }

    /// Skips it on a device below this compute capability.
    pub const fn needs(self, major: u32, minor: u32) -> Self {
        Self { program: self.program.needs(major, minor), ..self }
    }

    /// Compiles it with the instructions that only this compute capability has (`9, 0` is `sm_90a`), and skips it on
    /// any other.
    pub const fn only_on(self, major: u32, minor: u32) -> Self {
        Self { program: self.program.only_on(major, minor), ..self }
    }

    /// Lets its kernels launch others: it is compiled as relocatable code, and linked with the device runtime.
    pub const fn launching_children(self) -> Self {
        Self { program: self.program.launching_children(), ..self }
    }

    /// Makes it the rung that the others are measured against, in a lesson that has no library to compare with.
    pub const fn baseline(self) -> Self {
        Self { baseline: true, ..self }
    }

    /// Its name in reports and for `--only`.
    pub fn name(&self) -> &'static str {
        self.name.unwrap_or_else(|| self.program.file_stem())
    }

    /// Its file.
    pub fn file(&self) -> SourceFile {
        self.program.file()
    }

    /// Whether `context`'s device has the hardware that it needs.
    pub fn runs_on(&self, context: &CudaContext) -> Result<bool> {
        Ok(self.program.runs_on(context)?)
    }

    /// Compiles it for `context`'s device and loads it. This needs no [`Run`](crate::Run), and later calls with the
    /// same context cost only a look-up, so a library function can call it before each launch.
    pub fn load(&self, context: &Arc<CudaContext>) -> Result<Kernel> {
        kernel::load(self, None, context)
    }

    /// Only compiles it for `context`'s device, for a caller that loads the module itself.
    pub fn compile(&self, context: &CudaContext) -> Result<Ptx> {
        kernel::compile(self, context)
    }

    /// What it compiles.
    pub const fn program(&self) -> Program {
        self.program
    }

    pub(crate) fn with_program(self, program: Program) -> Self {
        Self { program, ..self }
    }

    pub(crate) fn is_baseline(&self) -> bool {
        self.baseline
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
        assert_eq!((renamed.name(), renamed.program.entry_name()), ("pinned", "copy"));
    }
}
