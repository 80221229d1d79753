//! Copies between any two layouts, and casts between floats.

use std::marker::PhantomData;

use cuda_kernels_runtime::{ElementType, MAX_RANK, Program, grid};
use cudarc::driver::DeviceRepr;

use crate::handle::Operand;
use crate::{Element, Float, Gpu, Result, View, ViewMut};

const THREADS: u32 = 256;

/// `y = x`, whatever the strides of each. So `copy(x.t())` transposes, and a copy into a slice concatenates.
pub fn copy<'a, T: Element>(x: impl Into<View<'a, T>>) -> CopyFrom<'a, T, T> {
    CopyFrom { x: x.into(), to: PhantomData }
}

/// As [`copy`], into another type of float. It rounds to the nearest.
pub fn cast<'a, From: Float, To: Float>(x: impl Into<View<'a, From>>) -> CopyFrom<'a, From, To> {
    CopyFrom { x: x.into(), to: PhantomData }
}

/// See [`copy`] and [`cast`].
#[must_use = "nothing happens until `run`"]
pub struct CopyFrom<'a, From, To> {
    x: View<'a, From>,
    to: PhantomData<To>,
}

impl<'a, From: Element, To: Element> CopyFrom<'a, From, To> {
    /// Queues it. `y` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, To>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y.into())?);
        y.must_be(x.shape())?;
        // SAFETY: both are this call's, and have one shape.
        unsafe { queue(gpu, x, y) }?;
        call.finish()
    }
}

/// `Walk` in `strided.cu`.
#[repr(C)]
struct Walk {
    count: usize,
    extents: [usize; MAX_RANK],
    from: [usize; MAX_RANK],
    to: [usize; MAX_RANK],
}

// SAFETY: it has the layout of the kernel's struct.
unsafe impl DeviceRepr for Walk {}

/// # Safety
/// Both must be live, with one shape, and of one type or both floats. No other element may share a place of `to`'s.
pub(crate) unsafe fn queue(gpu: &Gpu, from: Operand, to: Operand) -> Result<()> {
    if from.is_empty() {
        return Ok(());
    }
    let mut walk = Walk { count: from.len(), extents: [1; MAX_RANK], from: [0; MAX_RANK], to: [0; MAX_RANK] };
    for (axis, (extent, stride)) in from.layout.dimensions().enumerate() {
        (walk.extents[axis], walk.from[axis], walk.to[axis]) = (extent, stride, to.strides()[axis]);
    }
    let kernel = gpu.load(&for_types(program!("strided.cu"), from.element, to.element))?;
    let config = grid::blocks(walk.count.div_ceil(THREADS as usize), THREADS)?;
    // SAFETY: the caller's promise.
    unsafe { launch!(gpu, kernel, config, from.address, to.address, walk) }
}

fn for_types(program: Program, from: ElementType, to: ElementType) -> Program {
    match from == to {
        true => program.define("BYTES", from.size() as i64),
        false => program.define("FROM", from.float_code()).define("TO", to.float_code()),
    }
}
