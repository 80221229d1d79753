//! Sums of two arrays.

use cuda_kernels_runtime::Program;

use crate::pitch::{DIVISOR, Flat, PITCH};
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};

const THREADS: u32 = 256;
const PROGRAM: Program = program!("accumulate.cu").headers(&[DIVISOR, PITCH]).define("THREADS", THREADS as i64);

/// `y = base + scale · x`. `base` and `y` have the type of `x`, or are `f32`. A broadcast row costs no copy.
pub fn add<'a, T: Float, Total: Float>(
    base: impl Into<View<'a, Total>>,
    x: impl Into<View<'a, T>>,
) -> Add<'a, T, Total> {
    Add { base: Some(base.into()), ..add_in_place(x) }
}

/// `y += scale · x`. Keep a running total in `f32`: one of 16 bits loses the terms that are small beside it.
pub fn add_in_place<'a, T: Float, Total: Float>(x: impl Into<View<'a, T>>) -> Add<'a, T, Total> {
    Add { base: None, x: x.into(), scale: Scalar::Host(1.0) }
}

/// See [`add`] and [`add_in_place`].
#[derive(Clone, Copy)]
#[must_use = "nothing happens until `run`"]
pub struct Add<'a, T, Total> {
    base: Option<View<'a, Total>>,
    x: View<'a, T>,
    scale: Scalar<'a, f32>,
}

impl<'a, T: Float, Total: Float> Add<'a, T, Total> {
    /// The kernel of a dense sum in place, with a scale that the host knows.
    #[doc(hidden)]
    pub const PROGRAM: Program = Self::variant(false);

    /// Multiplies `x`. It is 1 unless set.
    pub fn scale(self, scale: impl Into<Scalar<'a, f32>>) -> Self {
        Self { scale: scale.into(), ..self }
    }

    /// Queues it. `y` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, Total>>) -> Result<()> {
        if Total::NAME != T::NAME && Total::NAME != f32::NAME {
            let (term, total) = (T::NAME, Total::NAME);
            return Err(Error::argument(format!("x is {term} and y is {total}, which must be the same or fp32")));
        }
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y.into())?);
        let (base, scale, n) = (call.read_some("base", self.base)?, call.scalar("scale", self.scale)?, x.len());
        base.iter().chain([&y]).try_for_each(|array| array.must_be(x.shape()))?;
        if n == 0 {
            return Ok(());
        }
        let mut flat = Flat::in_order_of(y);
        let (x, y) = (flat.input(&mut call, x)?, flat.output(&mut call, y, base.is_none())?);
        let base = base.map(|base| flat.input(&mut call, base)).transpose()?;
        let (tiles, config) = flat.grid(THREADS as usize * 16 / size_of::<Total>(), THREADS)?;
        if let (None, Scalar::Host(scale), false) = (base, self.scale, flat.is_pitched) {
            let kernel = gpu.load(&Self::PROGRAM)?;
            // SAFETY: the arguments match the kernel's. The arrays have one shape, and are aligned if there are tiles.
            unsafe { launch!(gpu, kernel, config, y, x, scale, tiles, n) }?;
        } else {
            let (kernel, base) = (gpu.load(&Self::variant(flat.is_pitched).entry("add"))?, base.unwrap_or(y));
            // SAFETY: likewise.
            unsafe { launch!(gpu, kernel, config, y, base, x, scale, tiles, n) }?;
        }
        call.finish()
    }

    const fn variant(is_pitched: bool) -> Program {
        let is_wide = size_of::<Total>() > size_of::<T>();
        PROGRAM.of_type::<T>().define("WIDE", is_wide as i64).define("PITCHED", is_pitched as i64)
    }
}
